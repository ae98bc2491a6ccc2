#include "host/pool.h"
#include "native/binding.h"

enum { SIGNAL_PERIOD_US = 50000 };

bool wk_py_turns_are_stale(const wk_py_turns *turns) { return !turns->turn || turns->forks != wk_fork_count(); }

void wk_py_renew_turns(wk_job *job, wk_py_turns *turns) {
  wk_check(job, wk_count_forks(wk_job_error(job)));
  // The old locks may be held by threads that are gone, and so cannot even be freed.
  wk_py_turns fresh = {PyThread_allocate_lock(), PyThread_allocate_lock(), 0, wk_fork_count()};
  if (!fresh.gate || !fresh.turn) {
    wk_py_free_turns(&fresh);
    wk_stop(job, WICK_NO_MEMORY, "out of memory for a lock");
  }
  *turns = fresh;
}

void wk_py_free_turns(wk_py_turns *turns) {
  if (turns->forks != wk_fork_count()) return;
  if (turns->gate) PyThread_free_lock(turns->gate);
  if (turns->turn) PyThread_free_lock(turns->turn);
}

// False if a signal's handler raised an exception first.
static bool acquire(PyThread_type_lock lock) {
  for (bool has_it = PyThread_acquire_lock(lock, NOWAIT_LOCK); !has_it;) {
    if (PyErr_CheckSignals() != 0) return false;
    PyThreadState *thread = PyEval_SaveThread();
    has_it = PyThread_acquire_lock_timed(lock, SIGNAL_PERIOD_US, 0) == PY_LOCK_ACQUIRED;
    PyEval_RestoreThread(thread);
  }
  return true;
}

static void end_turn(void *user) {
  wk_py_turns *turns = user;
  turns->holder = 0;
  PyThread_release_lock(turns->turn);
}

// With one lock, a thread that calls in a loop would take it again before the one that waits had woken.
void wk_py_take_turn(wk_job *job, wk_py_turns *turns) {
  unsigned long self = PyThread_get_thread_ident();
  if (turns->holder == self) wk_stop(job, WICK_BAD_INPUT, "the model is called from within its own call");
  wk_py_check(job, acquire(turns->gate));
  bool has_turn = acquire(turns->turn);
  PyThread_release_lock(turns->gate);
  wk_py_check(job, has_turn);
  turns->holder = self;
  wk_defer(job, end_turn, turns);
}
