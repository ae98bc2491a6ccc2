// Python's values as a method's inputs, and its outputs as Python's.
#include "native/binding.h"
#include "runtime/method.h"

// NumPy's array interface, as `__array_struct__` has it. With it the build needs no header of NumPy's.
typedef struct {
  int two, rank;
  char kind;
  int item_bytes, flags;
  const intptr_t *sizes, *byte_strides;
  void *data;
} array_struct;
enum { ALIGNED = 0x100, NOT_SWAPPED = 0x200, WRITEABLE = 0x400 };

enum { LONG_COPY_BYTES = 1 << 20 }; // worth letting other threads run

static struct {
  wick_dtype dtype;
  char kind;
  PyObject *object;
} dtypes[] = {{WICK_FLOAT32, 'f'},   {WICK_INT64, 'i'},  {WICK_BOOL, 'b'},   {WICK_UINT8, 'u'},
              {WICK_INT8, 'i'},      {WICK_INT16, 'i'},  {WICK_INT32, 'i'},  {WICK_FLOAT16, 'f'},
              {WICK_FLOAT64, 'f'},   {WICK_UINT16, 'u'}, {WICK_UINT32, 'u'}, {WICK_COMPLEX64, 'c'},
              {WICK_COMPLEX128, 'c'}};

static PyObject *array_type, *make_empty, *struct_name;

void wk_py_import_numpy(wk_job *job) {
  PyObject *numpy = wk_py_own(job, PyImport_ImportModule("numpy"));
  array_type = Py_NewRef(wk_py_own(job, PyObject_GetAttrString(numpy, "ndarray")));
  make_empty = Py_NewRef(wk_py_own(job, PyObject_GetAttrString(numpy, "empty")));
  struct_name = Py_NewRef(wk_py_own(job, PyUnicode_InternFromString("__array_struct__")));
  for (size_t i = 0; i < WK_COUNT(dtypes); i++)
    dtypes[i].object =
        Py_NewRef(wk_py_own(job, PyObject_CallMethod(numpy, "dtype", "s", wk_dtype_name(dtypes[i].dtype))));
}

// It keeps the array alive until the job ends.
static const array_struct *struct_of(wk_job *job, PyObject *array) {
  return wk_py_in_capsule(job, wk_py_own(job, PyObject_GetAttr(array, struct_name)), NULL);
}

// ---- In ----

bool wk_py_read_scalar(wk_job *job, PyObject *object, wick_value *value) {
  if (object == Py_None) {
    *value = (wick_value){.kind = WICK_KIND_NONE};
  } else if (PyBool_Check(object)) {
    *value = (wick_value){.kind = WICK_KIND_BOOL, .b = object == Py_True};
  } else if (PyLong_Check(object)) {
    int overflow;
    *value = (wick_value){.kind = WICK_KIND_INT, .i = PyLong_AsLongLongAndOverflow(object, &overflow)};
    if (overflow) wk_stop(job, WICK_BAD_INPUT, "an integer is too large for 64 bits");
  } else if (PyFloat_Check(object)) {
    *value = (wick_value){.kind = WICK_KIND_FLOAT, .f = PyFloat_AsDouble(object)};
  } else if (PyUnicode_Check(object)) {
    *value = (wick_value){.kind = WICK_KIND_STRING, .s = wk_py_text(job, object)};
  } else {
    return false;
  }
  return true;
}

// False if the elements cannot be read where they are.
static bool view(const array_struct *array, wk_tensor *tensor) {
  size_t row = 0;
  while (row < WK_COUNT(dtypes) &&
         (dtypes[row].kind != array->kind || wk_dtype_size(dtypes[row].dtype) != (size_t)array->item_bytes))
    row++;
  if (row == WK_COUNT(dtypes) || array->rank > WK_MAX_RANK || (~array->flags & (ALIGNED | NOT_SWAPPED)))
    return false;
  *tensor = (wk_tensor){.type = {dtypes[row].dtype, array->rank}, .data = array->data};
  for (int d = 0; d < array->rank; d++) {
    if (array->sizes[d] > 1 && array->byte_strides[d] % array->item_bytes != 0) return false;
    tensor->type.size[d] = array->sizes[d];
    tensor->stride[d] = array->byte_strides[d] / array->item_bytes;
  }
  return true;
}

static wk_tensor read_tensor(wk_job *job, PyObject *object, const wick_port *port, bool is_written) {
  wk_tensor tensor;
  const array_struct *array = Py_TYPE(object) == (PyTypeObject *)array_type ? struct_of(job, object) : NULL;
  int is_bfloat16 = false, is_copy = false;
  if (!array || !view(array, &tensor)) {
    wk_py_parse(job, wk_py_call_hook(job, "as_array", "Oy", object, port->name), "Opp", &object, &is_bfloat16,
                &is_copy);
    array = struct_of(job, object);
    if (!view(array, &tensor))
      wk_stop(job, WICK_BAD_INPUT, "input %s has %d dimensions; the limit is %d", port->name, array->rank,
              WK_MAX_RANK);
  }
  if (is_bfloat16) tensor.type.dtype = WICK_BFLOAT16;
  wick_dtype wanted = port->value.tensor.dtype;
  if (is_written && (is_copy || !(array->flags & WRITEABLE) || tensor.type.dtype != wanted))
    wk_stop(job, WICK_BAD_INPUT,
            "the model changes input %s in place, so that must be a writable array of %s in this machine's "
            "byte order",
            port->name, wk_dtype_name(wanted));
  return tensor;
}

static wick_value *read_inputs(wk_job *job, const wick_method *method, PyObject *values, bool may_write) {
  size_t count = wick_input_count(method);
  if (!PyTuple_Check(values) || (size_t)PyTuple_Size(values) != count)
    wk_stop(job, WICK_BAD_INPUT, "expected a tuple of %zu inputs", count);
  wick_value *inputs = WK_ARRAY(job, wick_value, count);
  for (size_t i = 0; i < count; i++) {
    const wick_port *port = wick_input_port(method, i);
    PyObject *object = PyTuple_GetItem(values, (Py_ssize_t)i);
    if (!wk_py_read_scalar(job, object, &inputs[i])) {
      wk_tensor tensor = read_tensor(job, object, port, may_write && method->inputs[i].written);
      inputs[i] = wk_tensor_value(job, &tensor);
    }
    const char *note;
    inputs[i] = wk_fit_input(job, "the value given", inputs[i], port, &note);
    if (note) wk_py_call_hook(job, "warn", "y", note);
  }
  return inputs;
}

wk_invocation wk_py_view_inputs(wk_job *job, wick_method *method, PyObject *values) {
  return (wk_invocation){method, read_inputs(job, method, values, true), wick_input_count(method)};
}

void wk_py_ask_for_inputs(wk_job *job, const wick_method *method, PyObject *bind, wk_input_copies *copies,
                          wick_value *to) {
  PyObject *values = wk_py_own(job, PyObject_CallFunctionObjArgs(bind, wk_py_description(job, method), NULL));
  wk_copy_inputs(copies, to, read_inputs(job, method, values, false), wick_input_count(method));
}

// ---- Out ----

static void copy_second_to_first(wk_job *job, void *user) {
  (void)job;
  const wk_tensor *pair = user;
  wk_copy(&pair[0], &pair[1]);
}

static PyObject *new_array(wk_job *job, const wick_tensor *from) {
  wk_tensor pair[2] = {[1] = wk_tensor_from(from)};
  wk_type type = pair[1].type;
  if (type.dtype == WICK_BFLOAT16) type.dtype = WICK_FLOAT32; // which NumPy lacks
  size_t row = 0;
  while (dtypes[row].dtype != type.dtype)
    if (++row == WK_COUNT(dtypes)) wk_stop(job, WICK_UNSUPPORTED, "NumPy has no %s", wk_dtype_name(type.dtype));
  PyObject *shape = wk_py_own(job, PyTuple_New(type.rank));
  for (int d = 0; d < type.rank; d++) {
    PyObject *size = PyLong_FromLongLong(type.size[d]);
    wk_py_check(job, size && PyTuple_SetItem(shape, d, size) == 0);
  }
  PyObject *array = wk_py_own(job, PyObject_CallFunctionObjArgs(make_empty, shape, dtypes[row].object, NULL));
  pair[0] = wk_dense(&type, struct_of(job, array)->data);
  if (wk_type_bytes(&type) < LONG_COPY_BYTES)
    copy_second_to_first(job, pair);
  else
    wk_py_without_gil(job, copy_second_to_first, pair);
  return array;
}

PyObject *wk_py_value(wk_job *job, wick_value value) {
  switch (value.kind) {
    case WICK_KIND_TENSOR: return new_array(job, &value.tensor);
    case WICK_KIND_INT: return wk_py_own(job, PyLong_FromLongLong(value.i));
    case WICK_KIND_FLOAT: return wk_py_own(job, PyFloat_FromDouble(value.f));
    case WICK_KIND_BOOL: return value.b ? Py_True : Py_False;
    case WICK_KIND_STRING: return wk_py_str(job, value.s);
    default: return Py_None;
  }
}
