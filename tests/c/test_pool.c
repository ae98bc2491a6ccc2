#include <float.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "host/pool.h"
#include "support/check.h"

enum { MAX_TASKS = 40 };

typedef struct {
  int runs[MAX_TASKS]; // plain, so that a sanitizer sees any missing order between a task and its caller
  int threads;
  atomic_int busy[WK_MAX_THREADS], clashes;
} tally;

static void count(const void *user, uint32_t task, int thread) {
  tally *t = (tally *)user;
  if (thread >= t->threads || atomic_exchange(&t->busy[thread], 1)) atomic_fetch_add(&t->clashes, 1);
  t->runs[task]++;
  atomic_store(&t->busy[thread], 0);
}

static void every_task_runs_once(void **state) {
  static const struct { int threads, spin_us; } pools[] = {{1, 100}, {2, 100}, {3, 0}, {8, 100}, {8, 0}};
  (void)state;
  for (size_t i = 0; i < WK_COUNT(pools); i++) {
    wk_pool *pool;
    assert_int_equal(wk_pool_open(pools[i].threads, pools[i].spin_us, &pool, NULL), WICK_OK);
    for (int job = 0; job < 1000; job++) {
      tally t = {.threads = pools[i].threads};
      wk_pool_run(pool, (uint32_t)(job % MAX_TASKS), count, &t);
      for (int task = 0; task < MAX_TASKS; task++) assert_int_equal(t.runs[task], task < job % MAX_TASKS);
      assert_int_equal(atomic_load(&t.clashes), 0);
    }
    wk_pool_close(pool);
  }
}

static bool keeps_denormals(void) {
  volatile float least = FLT_MIN;
  volatile float half = least / 2;
  return half != 0;
}

typedef struct {
  atomic_int arrived;
  bool kept[2];
} meeting;

// Neither task ends until both have begun, so they are on different threads.
static void meet(const void *user, uint32_t task, int thread) {
  meeting *m = (meeting *)user;
  (void)task;
  atomic_fetch_add(&m->arrived, 1);
  for (time_t start = time(NULL); atomic_load(&m->arrived) < 2 && time(NULL) < start + 30;) continue;
  m->kept[thread] = keeps_denormals();
}

static void a_sleeping_worker_wakes_and_flushes_denormals(void **state) {
  (void)state;
  wk_pool *pool;
  assert_int_equal(wk_pool_open(2, 0, &pool, NULL), WICK_OK);
  nanosleep(&(struct timespec){0, 5000000}, NULL);
  meeting m = {.kept = {false, true}};
  wk_pool_run(pool, 2, meet, &m);
  wk_pool_close(pool);
  assert_true(m.kept[0]);
  assert_false(m.kept[1]);
}

static atomic_bool is_busy, forks_are_done;

static void *keep_busy(void *pool) {
  while (!atomic_load(&forks_are_done)) {
    wk_pool_run(pool, MAX_TASKS, count, &(tally){.threads = 2});
    atomic_store(&is_busy, true);
  }
  return NULL;
}

// Whether a worker took a task. The last pool is only closed.
static bool works_in_child(wk_pool *const *pools, size_t used) {
  alarm(120);
  bool works = true;
  for (size_t i = 0; i < used; i++) {
    meeting m = {.kept = {false, true}};
    wk_pool_run(pools[i], 2, meet, &m);
    works &= m.kept[0] && !m.kept[1];
  }
  for (size_t i = 0; i <= used; i++) wk_pool_close(pools[i]);
  return works;
}

static void pools_work_after_a_fork_whether_asleep_or_busy(void **state) {
  (void)state;
  wk_pool *pools[3];
  for (size_t i = 0; i < WK_COUNT(pools); i++) assert_int_equal(wk_pool_open(2, 0, &pools[i], NULL), WICK_OK);
  meeting started[WK_COUNT(pools)] = {0}; // a sanitizer holds locks while a thread starts
  for (size_t i = 0; i < WK_COUNT(pools); i++) wk_pool_run(pools[i], 2, meet, &started[i]);
  pthread_t other;
  assert_int_equal(pthread_create(&other, NULL, keep_busy, pools[0]), 0);
  while (!atomic_load(&is_busy)) continue;
  for (int i = 0; i < 10; i++) {
    pid_t child = fork();
    if (child == 0) _exit(!works_in_child(pools, 2));
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
  }
  atomic_store(&forks_are_done, true);
  pthread_join(other, NULL);
  for (size_t i = 0; i < WK_COUNT(pools); i++) wk_pool_close(pools[i]);
}

static void the_float_mode_is_restored(void **state) {
  (void)state;
  uint64_t mode = wk_flush_denormals();
  bool kept = keeps_denormals();
  wk_restore_float_mode(mode);
  assert_false(kept);
  assert_true(keeps_denormals());
}

static void too_many_threads_are_refused(void **state) {
  (void)state;
  wk_pool *pool;
  wick_error error;
  assert_int_equal(wk_pool_open(WK_MAX_THREADS + 1, 0, &pool, &error), WICK_BAD_INPUT);
  assert_non_null(strstr(error.text, "1 to 256 threads, got 257"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_task_runs_once), cmocka_unit_test(a_sleeping_worker_wakes_and_flushes_denormals),
      cmocka_unit_test(pools_work_after_a_fork_whether_asleep_or_busy),
      cmocka_unit_test(the_float_mode_is_restored), cmocka_unit_test(too_many_threads_are_refused)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
