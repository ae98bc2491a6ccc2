// wick_compile, with its options from a dictionary whose keys are their names in C.
#include "native/binding.h"

typedef struct {
  const char *source, *output;
  wick_compile_options options;
  PyObject *on_progress, *load_sample;
  wk_input_copies sample; // the one that was loaded last
} compiling;

static PyObject *setting(wk_job *job, PyObject *settings, const char *name) {
  return wk_py_own(job, PyMapping_GetItemString(settings, name));
}

// Counts a list's items, and makes room for as many of `bytes` each.
static void *room_for(wk_job *job, PyObject *list, size_t bytes, size_t *count) {
  wk_py_check(job, PyList_Size(list) >= 0);
  *count = (size_t)PyList_Size(list);
  return wk_alloc(job, *count, bytes);
}

static PyObject *item(PyObject *list, size_t index) { return PyList_GetItem(list, (Py_ssize_t)index); }

static const char *const *read_texts(wk_job *job, PyObject *list, size_t *count) {
  const char **texts = room_for(job, list, sizeof *texts, count);
  for (size_t i = 0; i < *count; i++) wk_py_check(job, PyArg_Parse(item(list, i), "s", &texts[i]));
  return texts;
}

static const wick_method_source *read_methods(wk_job *job, PyObject *list, size_t *count) {
  wick_method_source *methods = room_for(job, list, sizeof *methods, count);
  for (size_t i = 0; i < *count; i++) wk_py_parse(job, item(list, i), "sy", &methods[i].name, &methods[i].path);
  return methods;
}

static const wick_bound *read_bounds(wk_job *job, PyObject *list, size_t *count) {
  wick_bound *bounds = room_for(job, list, sizeof *bounds, count);
  for (size_t i = 0; i < *count; i++) {
    long long max;
    wk_py_parse(job, item(list, i), "siL", &bounds[i].input, &bounds[i].dim, &max);
    bounds[i].max = max;
  }
  return bounds;
}

static const wick_sample *read_samples(wk_job *job, PyObject *list, size_t *count) {
  const char *const *methods = read_texts(job, list, count);
  wick_sample *samples = WK_ARRAY(job, wick_sample, *count);
  for (size_t i = 0; i < *count; i++) samples[i].method = methods[i];
  return samples;
}

static bool read_switch(wk_job *job, PyObject *object) {
  int is_on = false;
  wk_py_check(job, PyArg_Parse(object, "p", &is_on));
  return is_on;
}

static void read_options(wk_job *job, PyObject *settings, wick_compile_options *o) {
#define SETTING(name) setting(job, settings, #name)
  o->target = wk_py_text(job, SETTING(target));
  o->methods = read_methods(job, SETTING(methods), &o->method_count);
  o->bounds = read_bounds(job, SETTING(bounds), &o->bound_count);
  o->custom_ops = read_texts(job, SETTING(custom_ops), &o->custom_op_count);
  o->weights_path = wk_py_text(job, SETTING(weights_path));
  o->source_weights_path = wk_py_text(job, SETTING(source_weights_path));
  o->dump_dir = wk_py_text(job, SETTING(dump_dir));
  o->strict = read_switch(job, SETTING(strict));
  o->strip = read_switch(job, SETTING(strip));
  o->small = read_switch(job, SETTING(small));
  o->channels_last = read_switch(job, SETTING(channels_last));
  o->quantize = wk_py_text(job, SETTING(quantize));
  o->samples = read_samples(job, SETTING(samples), &o->sample_count);
  o->keep_float = read_texts(job, SETTING(keep_float), &o->keep_float_count);
  wk_py_check(job, PyArg_Parse(SETTING(min_sqnr_db), "d", &o->min_sqnr_db));
  o->int8_io = read_switch(job, SETTING(int8_io));
  o->memory_mode = wk_py_text(job, SETTING(memory_mode));
  long long sram_bytes;
  wk_py_check(job, PyArg_Parse(SETTING(sram_bytes), "L", &sram_bytes));
  o->sram_bytes = sram_bytes;
  o->vela_flags = read_texts(job, SETTING(vela_flags), &o->vela_flag_count);
#undef SETTING
}

typedef struct {
  compiling *compiling;
  size_t index;
  const wick_method *method;
  wick_value *inputs;
} loading;

// A job of its own, so that each sample is let go once it is copied.
static void read_sample(wk_job *job, void *user) {
  const loading *l = user;
  wk_py_check(job, !PyErr_Occurred());
  PyObject *bind = wk_py_own(job, PyObject_CallFunction(l->compiling->load_sample, "n", (Py_ssize_t)l->index));
  wk_py_ask_for_inputs(job, l->method, bind, &l->compiling->sample, l->inputs);
}

static wick_status load_sample(void *user, size_t index, const wick_method *method, wick_value *inputs,
                               wick_error *error) {
  PyGILState_STATE gil = PyGILState_Ensure();
  wick_status status = wk_run_job(read_sample, &(loading){user, index, method, inputs}, error);
  PyGILState_Release(gil);
  return status;
}

static void show_progress(void *user, const char *stage, double fraction) {
  const compiling *c = user;
  PyGILState_STATE gil = PyGILState_Ensure();
  if (!PyErr_Occurred()) wk_py_end_callback(PyObject_CallFunction(c->on_progress, "sd", stage, fraction));
  PyGILState_Release(gil);
}

static void compile(wk_job *job, void *user) {
  const compiling *c = user;
  wk_check(job, wick_compile(c->source, c->output, &c->options, wk_job_error(job)));
}

PyObject *wk_py_compile(wk_job *job, PyObject *args) {
  compiling c = {.options = {.size = sizeof c.options,
                             .load_sample = load_sample,
                             .on_note = wk_py_warn,
                             .is_cancelled = wk_py_is_interrupted,
                             .user = &c},
                 .sample = {job}};
  PyObject *settings;
  wk_py_parse(job, args, "yyOOO", &c.source, &c.output, &settings, &c.load_sample, &c.on_progress);
  read_options(job, settings, &c.options);
  if (c.on_progress != Py_None) c.options.on_progress = show_progress;
  wk_py_without_gil(job, compile, &c);
  return Py_None;
}
