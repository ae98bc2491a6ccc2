// A program's methods, opened as they are needed, with one set of options and one state.
#include "native/binding.h"
#include "runtime/method.h"

static const char MODEL[] = "model";

// A method that a fork caught in the middle of a call may be in any condition, so it is left as it is.
static bool forget_methods_cut_short(wk_py_model *model) {
  if (model->turns.holder == 0) return false;
  memset((void *)model->methods, 0, model->method_count * sizeof(wick_method *));
  model->state_owner = NULL;
  return true;
}

static void close_model(PyObject *capsule) {
  wk_py_model *model = PyCapsule_GetPointer(capsule, MODEL);
  forget_methods_cut_short(model);
  for (size_t i = 0; i < model->method_count; i++)
    if (model->methods[i] != model->state_owner) wick_method_close(model->methods[i]);
  wick_method_close(model->state_owner);
  wick_registry_close(model->registry);
  wk_py_free_turns(&model->turns);
  Py_DecRef(model->program_capsule);
  free(model);
}

PyObject *wk_py_open_model(wk_job *job, PyObject *args) {
  PyObject *program_capsule, *options, *capsule, *names = wk_py_own(job, PyList_New(0));
  unsigned long long seed, loop_limit;
  wk_py_parse(job, args, "OO!KK", &program_capsule, &PyList_Type, &options, &seed, &loop_limit);
  const wick_program *program = wk_py_program(job, program_capsule);
  size_t count = 0;
  for (const char *name; (name = wk_py_method_name(program, count)) != NULL; count++)
    wk_py_append(job, names, wk_py_str(job, name));
  wk_py_model *model =
      wk_py_new_capsule(job, MODEL, sizeof *model + count * sizeof(wick_method *), close_model, &capsule);
  model->program_capsule = Py_NewRef(program_capsule);
  model->program = program;
  model->method_count = count;
  wk_check(job, wick_registry_open(&model->registry, wk_job_error(job)));
  wk_py_set_options(job, model->registry, options);
  model->options = (wick_method_options){.size = sizeof model->options,
                                         .registry = model->registry,
                                         .seed = seed,
                                         .loop_limit = loop_limit,
                                         .is_cancelled = wk_py_is_interrupted};
  return wk_py_build(job, "(OO)", capsule, names);
}

wk_py_model *wk_py_model_in(wk_job *job, PyObject *capsule) { return wk_py_in_capsule(job, capsule, MODEL); }

wk_py_model *wk_py_take_model(wk_job *job, PyObject *capsule) {
  wk_py_model *model = wk_py_model_in(job, capsule);
  if (wk_py_turns_are_stale(&model->turns)) {
    bool has_state = wk_py_has_state(job, model);
    if (forget_methods_cut_short(model) && has_state) model->has_lost_state = true;
    wk_py_renew_turns(job, &model->turns);
  }
  wk_py_take_turn(job, &model->turns);
  return model;
}

typedef struct {
  const wick_program *program;
  const char *name;
  wick_method_options options;
  wick_method *method;
} opening;

static void open_method(wk_job *job, void *user) {
  opening *o = user;
  wk_check(job, wick_method_open(o->program, o->name, &o->options, &o->method, wk_job_error(job)));
}

// Only in a file that Wick wrote do the methods have one layout of the state.
wick_method *wk_py_method(wk_job *job, wk_py_model *taken, Py_ssize_t index) {
  if (index < 0 || (size_t)index >= taken->method_count)
    wk_stop(job, WICK_NOT_FOUND, "there is no such method");
  if (taken->methods[index]) return taken->methods[index];
  opening o = {taken->program, wk_py_method_name(taken->program, (size_t)index), taken->options};
  bool shares = taken->program->meta.data && (size_t)index < wick_program_method_count(taken->program);
  if (shares) o.options.share_state_with = taken->state_owner;
  wk_py_without_gil(job, open_method, &o);
  if (shares && !taken->state_owner && wk_state_of(o.method)) taken->state_owner = o.method;
  return taken->methods[index] = o.method;
}

static void close_method(void *method) { wick_method_close(method); }

wick_method *wk_py_fresh_method(wk_job *job, const wk_py_model *model, const char *name) {
  opening o = {model->program, name, model->options};
  wk_py_without_gil(job, open_method, &o);
  wk_defer(job, close_method, o.method);
  return o.method;
}

PyObject *wk_py_describe(wk_job *job, PyObject *args) {
  PyObject *capsule;
  Py_ssize_t index;
  wk_py_parse(job, args, "On", &capsule, &index);
  return wk_py_description(job, wk_py_method(job, wk_py_take_model(job, capsule), index));
}

static void run(wk_job *job, void *user) {
  const wk_invocation *call = user;
  wk_check(job, wick_run(call->method, call->inputs, call->input_count, wk_job_error(job)));
}

PyObject *wk_py_run(wk_job *job, PyObject *args) {
  PyObject *capsule, *inputs;
  Py_ssize_t index;
  wk_py_parse(job, args, "OnO", &capsule, &index, &inputs);
  wk_py_model *model = wk_py_take_model(job, capsule);
  wk_py_require_state(job, model);
  wk_invocation call = wk_py_view_inputs(job, wk_py_method(job, model, index), inputs);
  wk_py_without_gil(job, run, &call);
  PyObject *outputs = wk_py_own(job, PyList_New(0));
  for (size_t i = 0; i < wick_output_count(call.method); i++)
    wk_py_append(job, outputs, wk_py_value(job, wick_output(call.method, i)));
  return outputs;
}
