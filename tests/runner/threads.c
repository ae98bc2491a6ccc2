// threads MODEL.pte: several threads open, run, cancel and close methods of one program and one registry, for
// TSan to watch. The model takes tokens and positions, and has a little state: see test_hardships.py.
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "wick/wick.h"

enum { THREADS = 4, ROUNDS = 6, CALLS = 3, TOKENS = 24, LOGITS = 720 };
enum { CALM, WAITING, CANCELLED };

typedef struct {
  pthread_t thread;
  int asks_left; // before it waits to be cancelled
  atomic_int phase;
  wick_method *last; // which the main thread takes over
} worker;

static wick_program *program;
static wick_registry *registry;
static uint32_t want[CALLS][LOGITS]; // the floats' bits
static atomic_int working = THREADS, cancellations;

static void require(bool ok, const char *text) {
  if (ok) return;
  (void)fprintf(stderr, "%s\n", text);
  _Exit(1);
}

static bool is_cancelled(void *user) {
  worker *w = user;
  if (--w->asks_left != 0) return false;
  atomic_store(&w->phase, WAITING);
  while (atomic_load(&w->phase) != CANCELLED) sched_yield();
  return true;
}

static wick_method *open_method(worker *w) {
  wick_method_options options = {sizeof options, registry, .is_cancelled = w ? is_cancelled : NULL, .user = w};
  wick_method *method;
  wick_error error;
  require(wick_method_open(program, NULL, &options, &method, &error) == WICK_OK, error.text);
  return method;
}

// A cancelled call is made again.
static const void *logits_of(wick_method *method, int call) {
  int64_t ids[TOKENS], sizes[] = {1, TOKENS - call};
  for (int i = 0; i < TOKENS; i++) ids[i] = i + call;
  wick_value inputs[] = {{.tensor = {WICK_INT64, 2, sizes, ids}}, {.tensor = {WICK_INT64, 1, sizes + 1, ids}}};
  wick_error error;
  wick_status status;
  while ((status = wick_run(method, inputs, 2, &error)) == WICK_CANCELLED) atomic_fetch_add(&cancellations, 1);
  require(status == WICK_OK, error.text);
  return wick_output(method, 0).tensor.data;
}

static void check_calls(wick_method *method) {
  for (int call = 0; call < CALLS; call++)
    require(memcmp(logits_of(method, call), want[call], sizeof want[call]) == 0, "a thread got other numbers");
}

static void *work(void *user) {
  worker *w = user;
  for (int round = 0; round < ROUNDS; round++) {
    wick_method_close(w->last);
    w->last = open_method(w);
    w->asks_left = 1 + 3 * round;
    check_calls(w->last);
  }
  atomic_fetch_sub(&working, 1);
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  wick_error error;
  wick_option threads = {"cpu", "threads", {WICK_KIND_INT, .i = 2}};
  require(wick_program_open(argv[1], NULL, &program, &error) == WICK_OK &&
              wick_registry_open(&registry, &error) == WICK_OK &&
              wick_registry_set_options(registry, &threads, 1, &error) == WICK_OK,
          error.text);
  wick_method *alone = open_method(NULL);
  for (int call = 0; call < CALLS; call++) memcpy(want[call], logits_of(alone, call), sizeof want[call]);
  wick_method_close(alone);

  static worker workers[THREADS];
  for (worker *w = workers; w < workers + THREADS; w++)
    require(pthread_create(&w->thread, NULL, work, w) == 0, "cannot start a thread");
  for (int turn = 0; atomic_load(&working) > 0; turn = (turn + 1) % THREADS) {
    atomic_compare_exchange_strong(&workers[turn].phase, &(int){WAITING}, CANCELLED);
    sched_yield();
  }
  for (worker *w = workers; w < workers + THREADS; w++) {
    pthread_join(w->thread, NULL);
    wick_reset(w->last);
    check_calls(w->last);
    wick_method_close(w->last);
  }
  require(atomic_load(&cancellations) == THREADS * ROUNDS, "not every round was cancelled once");
  wick_registry_close(registry);
  wick_program_close(program);
  return 0;
}
