// The module wick._native: its functions, and the exceptions that their failures become.
#include "native/binding.h"

typedef struct {
  wk_py_function *function;
  PyObject *args, *result;
} request;

static void serve(wk_job *job, void *user) {
  request *r = user;
  r->result = Py_NewRef(r->function(job, r->args));
}

static const char *status_name(wick_status status) {
  switch (status) {
    case WICK_OK: break;
    case WICK_BAD_FILE: return "bad_file";
    case WICK_BAD_INPUT: return "bad_input";
    case WICK_UNSUPPORTED: return "unsupported";
    case WICK_NO_MEMORY: return "no_memory";
    case WICK_IO_FAILED: return "io_failed";
    case WICK_NOT_FOUND: return "not_found";
    case WICK_RUN_FAILED: return "run_failed";
    case WICK_UNKNOWN_BACKEND: return "unknown_backend";
    case WICK_UNKNOWN_OPTION: return "unknown_option";
    case WICK_WRONG_TYPE: return "wrong_type";
    case WICK_OUT_OF_RANGE: return "out_of_range";
    case WICK_CANCELLED: return "cancelled";
  }
  return "ok";
}

static PyObject *call(wk_py_function *function, PyObject *args) {
  request r = {function, args};
  wick_error error;
  wick_status status = wk_run_job(serve, &r, &error);
  if (status == WICK_OK || PyErr_Occurred()) return r.result;
  return PyObject_CallMethod(wk_py_hooks, "fail", "ys", error.text, status_name(status));
}

// clang-format off
#define EACH_FUNCTION(X)                                                                              \
  X(compile) X(open_program) X(program_files) X(open_model) X(describe) X(run) X(reset) X(get_state) \
  X(set_state) X(options) X(kernels) X(dtypes) X(inspect) X(explain) X(profile) X(diff)              \
  X(open_conversation) X(generate) X(reset_conversation)
// clang-format on

#define DEFINE_ENTRY(name)                                          \
  static PyObject *enter_##name(PyObject *module, PyObject *args) { \
    (void)module;                                                   \
    return call(wk_py_##name, args);                                \
  }
#define LIST_ENTRY(name) {#name, enter_##name, METH_VARARGS, NULL},

EACH_FUNCTION(DEFINE_ENTRY)

static PyObject *create(wk_job *job, PyObject *unused) {
  static PyMethodDef functions[] = {EACH_FUNCTION(LIST_ENTRY){0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "wick._native", NULL, -1, functions};
  (void)unused;
  wk_py_import_numpy(job);
  PyObject *module = wk_py_own(job, PyModule_Create(&definition));
  wk_py_check(job, PyModule_AddStringConstant(module, "VERSION", WICK_VERSION) == 0);
  return module;
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void) {
  wk_py_hooks = PyImport_ImportModule("wick._hooks");
  return wk_py_hooks ? call(create, NULL) : NULL;
}
