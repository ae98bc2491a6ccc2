// Python's references, exceptions, GIL and signals, as a job meets them.
#include "native/binding.h"

#include <math.h>

static const double SIGNAL_PERIOD_MS = 50;

PyObject *wk_py_hooks;

// When this thread's work without the GIL next looks for signals; 0 until it first asks.
static _Thread_local double next_look_ms;

void wk_py_check(wk_job *job, bool ok) {
  if (!ok) wk_stop(job, WICK_BAD_INPUT, "Python raised an exception");
}

static void drop(void *object) { Py_DecRef(object); }

PyObject *wk_py_own(wk_job *job, PyObject *made) {
  wk_py_check(job, made != NULL);
  wk_defer(job, drop, made);
  return made;
}

void wk_py_append(wk_job *job, PyObject *list, PyObject *item) {
  wk_py_check(job, PyList_Append(list, item) == 0);
}

PyObject *wk_py_str(wk_job *job, const char *text) {
  return wk_py_own(job, PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace"));
}

const char *wk_py_text(wk_job *job, PyObject *text) {
  if (text == Py_None) return NULL;
  const char *at = NULL;
  wk_py_check(job, PyArg_Parse(text, PyBytes_Check(text) ? "y" : "s", &at));
  return at;
}

void *wk_py_new_capsule(wk_job *job, const char *name, size_t bytes, PyCapsule_Destructor close,
                        PyObject **capsule) {
  void *memory = calloc(1, bytes);
  if (!memory) wk_stop(job, WICK_NO_MEMORY, "out of memory for a %s", name);
  *capsule = PyCapsule_New(memory, name, close);
  if (!*capsule) free(memory);
  wk_py_own(job, *capsule);
  return PyCapsule_GetPointer(*capsule, name);
}

void *wk_py_in_capsule(wk_job *job, PyObject *capsule, const char *name) {
  void *memory = PyCapsule_GetPointer(capsule, name);
  wk_py_check(job, memory != NULL);
  return memory;
}

static void take_gil_back(void *user) {
  PyThreadState **thread = user;
  if (*thread) PyEval_RestoreThread(*thread);
  *thread = NULL;
}

// If the work stops the job, the GIL is back before any reference from before it is dropped.
void wk_py_without_gil(wk_job *job, void (*work)(wk_job *job, void *user), void *user) {
  PyThreadState **thread = WK_NEW(job, PyThreadState *);
  wk_defer(job, take_gil_back, (void *)thread);
  next_look_ms = 0;
  *thread = PyEval_SaveThread();
  work(job, user);
  take_gil_back((void *)thread);
  wk_py_check(job, !PyErr_Occurred());
}

// Taking the GIL can mean waiting for another thread, so only the one that gets the signals goes on looking.
static bool look_for_signals(void) {
  if (PyErr_Occurred() || PyErr_CheckSignals() != 0) return true;
  PyObject *is_main = PyObject_CallMethod(wk_py_hooks, "is_main_thread", NULL);
  if (!is_main) return true;
  next_look_ms = is_main == Py_True ? wk_now_ms() + SIGNAL_PERIOD_MS : INFINITY;
  Py_DecRef(is_main);
  return false;
}

bool wk_py_is_interrupted(void *unused) {
  (void)unused;
  double now = wk_now_ms();
  if (next_look_ms == 0) next_look_ms = now + SIGNAL_PERIOD_MS;
  if (now < next_look_ms) return false;
  PyGILState_STATE gil = PyGILState_Ensure();
  bool is_interrupted = look_for_signals();
  PyGILState_Release(gil);
  return is_interrupted;
}

void wk_py_end_callback(PyObject *result) {
  if (!result) next_look_ms = -INFINITY;
  Py_DecRef(result);
}

void wk_py_warn(void *unused, const char *note) {
  (void)unused;
  PyGILState_STATE gil = PyGILState_Ensure();
  if (!PyErr_Occurred()) wk_py_end_callback(PyObject_CallMethod(wk_py_hooks, "warn", "y", note));
  PyGILState_Release(gil);
}
