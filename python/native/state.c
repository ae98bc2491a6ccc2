// What a model remembers between calls: its buffers, and where its random numbers have got to.
#include "native/binding.h"
#include "runtime/method.h"

typedef WK_VEC(const wk_span *) spans;

// The memory of the buffers that the method owns. A stock file may keep them anywhere.
static spans state_of(wk_job *job, const wick_method *method) {
  spans found = {0};
  if (!method || method->state_owner != method) return found;
  if (method->program->meta.data) {
    const wk_span *arena = wk_state_of(method);
    if (arena && arena->capacity > 0) WK_PUSH(job, found, arena);
    return found;
  }
  for (const wk_slot *slot = method->slots; slot < method->slots + method->slot_count; slot++)
    if (slot->kind == WK_TENSOR && slot->tensor->own.is_state) WK_PUSH(job, found, &slot->tensor->own);
  return found;
}

bool wk_py_has_state(wk_job *job, const wk_py_model *model) {
  for (size_t i = 0; i < model->method_count; i++)
    if (state_of(job, model->methods[i]).count > 0) return true;
  return false;
}

void wk_py_require_state(wk_job *job, const wk_py_model *model) {
  if (model->has_lost_state)
    wk_stop(job, WICK_RUN_FAILED,
            "the process forked while another thread was updating the model's buffers, so it needs a reset");
}

PyObject *wk_py_reset(wk_job *job, PyObject *args) {
  PyObject *capsule;
  wk_py_parse(job, args, "O", &capsule);
  wk_py_model *model = wk_py_take_model(job, capsule);
  for (size_t i = 0; i < model->method_count; i++)
    if (model->methods[i]) wick_reset(model->methods[i]);
  model->has_lost_state = false;
  return Py_None;
}

static PyObject *save(wk_job *job, const wick_method *method, size_t index) {
  if (method->mid_update)
    wk_stop(job, WICK_RUN_FAILED,
            "the model's buffers are half updated, so it needs a reset before it is copied");
  spans state = state_of(job, method);
  PyObject *buffers = wk_py_own(job, PyList_New(0));
  for (size_t i = 0; i < state.count; i++)
    wk_py_append(job, buffers, wk_py_build(job, "y#", state.at[i]->data, (Py_ssize_t)state.at[i]->capacity));
  return wk_py_build(job, "(nKO)", (Py_ssize_t)index, (unsigned long long)method->random, buffers);
}

// The owner of the shared state comes first, so that it is the owner again when they are opened in order.
PyObject *wk_py_get_state(wk_job *job, PyObject *args) {
  PyObject *capsule, *states = wk_py_own(job, PyList_New(0));
  wk_py_parse(job, args, "O", &capsule);
  const wk_py_model *model = wk_py_take_model(job, capsule);
  wk_py_require_state(job, model);
  for (size_t i = 0; i < model->method_count; i++) {
    const wick_method *method = model->methods[i];
    Py_ssize_t place = method == model->state_owner ? 0 : PY_SSIZE_T_MAX;
    if (method) wk_py_check(job, PyList_Insert(states, place, save(job, method, i)) == 0);
  }
  return states;
}

static void restore(wk_job *job, wk_py_model *model, PyObject *saved) {
  Py_ssize_t index;
  unsigned long long random;
  PyObject *buffers;
  wk_py_parse(job, saved, "nKO!", &index, &random, &PyList_Type, &buffers);
  wick_method *method = wk_py_method(job, model, index);
  method->random = random;
  spans state = state_of(job, method);
  bool fits = (size_t)PyList_Size(buffers) == state.count;
  for (size_t i = 0; fits && i < state.count; i++) {
    PyObject *bytes = PyList_GetItem(buffers, (Py_ssize_t)i);
    fits = PyBytes_Check(bytes) && (size_t)PyBytes_Size(bytes) == state.at[i]->capacity;
    if (fits) memcpy(state.at[i]->data, PyBytes_AsString(bytes), state.at[i]->capacity);
  }
  if (!fits) wk_stop(job, WICK_BAD_FILE, "the saved buffers do not fit the model");
}

PyObject *wk_py_set_state(wk_job *job, PyObject *args) {
  PyObject *capsule, *states;
  wk_py_parse(job, args, "OO!", &capsule, &PyList_Type, &states);
  wk_py_model *model = wk_py_take_model(job, capsule);
  for (Py_ssize_t i = 0; i < PyList_Size(states); i++) restore(job, model, PyList_GetItem(states, i));
  return Py_None;
}
