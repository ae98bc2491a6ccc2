// What this build has: backends with their options, kernels and dtypes.
#include "native/binding.h"
#include "ops/op.h"
#include "wick/backend.h"

void wk_py_set_options(wk_job *job, wick_registry *registry, PyObject *options) {
  for (Py_ssize_t i = 0; i < PyList_Size(options); i++) {
    wick_option option;
    PyObject *value;
    wk_py_parse(job, PyList_GetItem(options, i), "ssO", &option.backend, &option.key, &value);
    if (!wk_py_read_scalar(job, value, &option.value))
      wk_stop(job, WICK_WRONG_TYPE, "option %s.%s must be an int, a float, a bool or a str", option.backend,
              option.key);
    wk_check(job, wick_registry_set_options(registry, &option, 1, wk_job_error(job)));
  }
}

static PyObject *values_of(wk_job *job, const wick_registry *registry, const wick_backend *backend) {
  PyObject *values = wk_py_own(job, PyDict_New());
  for (size_t i = 0; i < backend->option_count; i++) {
    const char *key = backend->options[i].key;
    wick_value value;
    wk_check(job, wick_registry_get_option(registry, backend->name, key, &value, wk_job_error(job)));
    wk_py_check(job, PyDict_SetItemString(values, key, wk_py_value(job, value)) == 0);
  }
  return values;
}

static void close_registry(void *registry) { wick_registry_close(registry); }

PyObject *wk_py_options(wk_job *job, PyObject *args) {
  PyObject *options;
  wk_py_parse(job, args, "O!", &PyList_Type, &options);
  wick_registry *registry;
  wk_check(job, wick_registry_open(&registry, wk_job_error(job)));
  wk_defer(job, close_registry, registry);
  wk_py_set_options(job, registry, options);
  PyObject *all = wk_py_own(job, PyDict_New());
  const wick_backend *backend;
  for (size_t i = 0; (backend = wick_registry_backend(registry, i)) != NULL; i++)
    wk_py_check(job, PyDict_SetItemString(all, backend->name, values_of(job, registry, backend)) == 0);
  return all;
}

PyObject *wk_py_kernels(wk_job *job, PyObject *args) {
  (void)args;
  PyObject *names = wk_py_own(job, PyList_New(0));
  for (const wk_op *const *op = wk_all_ops; *op; op++)
    if ((*op)->kernel) wk_py_append(job, names, wk_py_str(job, (*op)->kernel));
  return names;
}

PyObject *wk_py_dtypes(wk_job *job, PyObject *args) {
  (void)args;
  PyObject *all = wk_py_own(job, PyDict_New());
  for (int number = 0; number <= INT8_MAX; number++) { // a .pte keeps one in a signed byte
    wick_dtype dtype = (wick_dtype)number;
    if (wk_dtype_size(dtype) == 0) continue;
    PyObject *facts = wk_py_build(job, "(in)", number, (Py_ssize_t)wk_dtype_size(dtype));
    wk_py_check(job, PyDict_SetItemString(all, wk_dtype_name(dtype), facts) == 0);
  }
  return all;
}
