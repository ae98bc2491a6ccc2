#include "host/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

enum { CACHE_LINE = 64, SPINS_BEFORE_YIELD = 128 };

static atomic_uint forks;

static void count_fork(void) { atomic_fetch_add(&forks, 1); }
unsigned wk_fork_count(void) { return atomic_load_explicit(&forks, memory_order_relaxed); }

wick_status wk_count_forks(wick_error *err) {
  static atomic_bool is_counting; // two threads may both start it, and then a fork counts twice
  if (atomic_load(&is_counting)) return WICK_OK;
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, pthread_atfork(NULL, NULL, count_fork) == 0,
                "no memory to watch for forks");
  atomic_store(&is_counting, true);
  return WICK_OK;
}

typedef struct {
  // The unclaimed tasks of its share: the first in the low half, the end in the high half.
  _Alignas(CACHE_LINE) _Atomic uint64_t tasks;
  _Alignas(CACHE_LINE) wk_pool *pool;
  pthread_t thread;
  int index;
} worker;

struct wk_pool {
  int threads, started;
  unsigned forks; // wk_fork_count when its workers were started
  int64_t spin_ns;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  atomic_int sleepers;
  atomic_bool closing;
  // A job cannot end while one of its tasks is claimed, so a claim makes `task` and `user` safe to read.
  _Alignas(CACHE_LINE) atomic_uint job;
  wk_task_fn *task;
  const void *user;
  _Alignas(CACHE_LINE) atomic_uint unfinished;
  worker workers[];
};

#if defined(__x86_64__)
enum { FLUSH_BITS = 0x8040 }; // MXCSR's flush-to-zero and denormals-are-zero
static uint64_t float_mode(void) { return _mm_getcsr(); }
void wk_restore_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
static void relax(void) { _mm_pause(); }
#elif defined(__aarch64__)
enum { FLUSH_BITS = 1 << 24 }; // FPCR.FZ
static uint64_t float_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void wk_restore_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
static void relax(void) { __asm__ volatile("yield"); }
#else
enum { FLUSH_BITS = 0 };
static uint64_t float_mode(void) { return 0; }
void wk_restore_float_mode(uint64_t mode) { (void)mode; }
static void relax(void) {}
#endif

uint64_t wk_flush_denormals(void) {
  uint64_t mode = float_mode();
  wk_restore_float_mode(mode | FLUSH_BITS);
  return mode;
}

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

// One turn of a wait. Now and then it offers the core, and says so: the thread it waits for may need it.
static bool spin(unsigned turn) {
  if (turn % SPINS_BEFORE_YIELD != 0) {
    relax();
    return false;
  }
  sched_yield();
  return true;
}

// A share's owner takes from its front and helpers from its back.
static bool claim(worker *from, bool own, uint32_t *task) {
  uint64_t tasks = atomic_load_explicit(&from->tasks, memory_order_relaxed);
  for (;;) {
    uint32_t first = (uint32_t)tasks, end = (uint32_t)(tasks >> 32);
    if (first >= end) return false;
    *task = own ? first : end - 1;
    if (atomic_compare_exchange_weak(&from->tasks, &tasks, own ? tasks + 1 : tasks - (UINT64_C(1) << 32)))
      return true;
  }
}

static void work(wk_pool *pool, int self) {
  unsigned done = 0;
  for (int i = 0; i < pool->threads; i++)
    for (uint32_t task; claim(&pool->workers[(self + i) % pool->threads], i == 0, &task); done++)
      pool->task(pool->user, task, self);
  if (done) atomic_fetch_sub(&pool->unfinished, done);
}

static void sleep_through(wk_pool *pool, unsigned job) {
  pthread_mutex_lock(&pool->lock);
  atomic_fetch_add(&pool->sleepers, 1);
  while (atomic_load(&pool->job) == job) pthread_cond_wait(&pool->wake, &pool->lock);
  atomic_fetch_sub(&pool->sleepers, 1);
  pthread_mutex_unlock(&pool->lock);
}

static unsigned await_job_after(wk_pool *pool, unsigned job) {
  int64_t deadline = now_ns() + pool->spin_ns;
  for (unsigned turn = 1; atomic_load(&pool->job) == job; turn++)
    if (pool->spin_ns == 0 || (spin(turn) && now_ns() > deadline)) sleep_through(pool, job);
  return atomic_load(&pool->job);
}

static void announce_job(wk_pool *pool) {
  atomic_fetch_add(&pool->job, 1);
  if (atomic_load(&pool->sleepers) == 0) return;
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->wake);
  pthread_mutex_unlock(&pool->lock);
}

static void *serve(void *argument) {
  const worker *self = argument;
  wk_flush_denormals();
  for (unsigned job = 0;;) {
    job = await_job_after(self->pool, job);
    if (atomic_load(&self->pool->closing)) return NULL;
    work(self->pool, self->index);
  }
}

// Linux may queue a new thread behind its maker for milliseconds while other cores idle. This moves it once,
// and then leaves it free.
static void move_to_another_core(pthread_t thread) {
#ifdef __GLIBC__
  cpu_set_t all, others;
  int here = sched_getcpu();
  if (here < 0 || sched_getaffinity(0, sizeof all, &all) != 0) return;
  others = all;
  CPU_CLR(here, &others);
  if (pthread_setaffinity_np(thread, sizeof others, &others) == 0)
    (void)pthread_setaffinity_np(thread, sizeof all, &all);
#endif
  (void)thread;
}

// Workers start with every signal blocked, which leaves signals to the application's own threads. After a fork
// the old ones are gone, and may have been anywhere, so all that they shared is made anew.
static int start_workers(wk_pool *pool) {
  pool->forks = wk_fork_count();
  pool->started = 1;
  atomic_store(&pool->job, 0);
  atomic_store(&pool->sleepers, 0);
  for (int i = 0; i < pool->threads; i++) atomic_store(&pool->workers[i].tasks, 0);
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->wake, NULL);
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int failure = 0;
  while (!failure && pool->started < pool->threads) {
    worker *next = &pool->workers[pool->started];
    next->pool = pool;
    next->index = pool->started;
    failure = pthread_create(&next->thread, NULL, serve, next);
    if (!failure) move_to_another_core(next->thread);
    pool->started += !failure;
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return failure;
}

void wk_pool_run(wk_pool *pool, uint32_t count, wk_task_fn *task, const void *user) {
  if (pool->threads == 1 || count <= 1) {
    for (uint32_t i = 0; i < count; i++) task(user, i, 0);
    return;
  }
  if (pool->forks != wk_fork_count()) (void)start_workers(pool); // the others do the share of any that fails
  pool->task = task;
  pool->user = user;
  atomic_store_explicit(&pool->unfinished, count, memory_order_relaxed);
  uint64_t threads = (uint64_t)pool->threads, first = 0;
  for (uint64_t i = 0; i < threads; i++) {
    uint64_t end = (count * (i + 1) + threads - 1) / threads;
    atomic_store_explicit(&pool->workers[i].tasks, end << 32 | first, memory_order_release);
    first = end;
  }
  announce_job(pool);
  work(pool, 0);
  for (unsigned turn = 1; atomic_load(&pool->unfinished) != 0; turn++) spin(turn);
}

wick_status wk_pool_open(int threads, int64_t spin_us, wk_pool **pool, wick_error *err) {
  WK_REQUIRE(err, threads >= 1 && threads <= WK_MAX_THREADS, "a pool takes 1 to %d threads, got %d",
             WK_MAX_THREADS, threads);
  WK_TRY(wk_count_forks(err));
  size_t bytes = sizeof(wk_pool) + (size_t)threads * sizeof(worker);
  wk_pool *made = aligned_alloc(CACHE_LINE, bytes);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, made, "no memory for a pool of %d threads", threads);
  memset(made, 0, bytes);
  made->threads = threads;
  made->spin_ns = spin_us * 1000;
  int failure = start_workers(made);
  if (failure) {
    wk_pool_close(made);
    return wk_fail(err, WICK_NO_MEMORY, "cannot start %d threads: %s", threads, strerror(failure));
  }
  *pool = made;
  return WICK_OK;
}

static void stop_workers(wk_pool *pool) {
  atomic_store(&pool->closing, true);
  announce_job(pool);
  for (int i = 1; i < pool->started; i++) pthread_join(pool->workers[i].thread, NULL);
  pthread_cond_destroy(&pool->wake);
  pthread_mutex_destroy(&pool->lock);
}

void wk_pool_close(wk_pool *pool) {
  if (pool && pool->forks == wk_fork_count()) stop_workers(pool);
  free(pool);
}
