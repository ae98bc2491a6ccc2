// Each report as its JSON, its text and its page. None of them touches a model's own methods or state.
#include "compiler/output.h"
#include "inspect/inspect.h"
#include "inspect/table.h"
#include "native/binding.h"

typedef struct {
  FILE *stream;
  char *text;
  size_t length;
} text_buffer;

typedef struct {
  const wk_records *records;
  const char *title, *method;
  wk_report report;
  text_buffer *text, *page;

  wk_build builds[3]; // A, B and B again; a profile has only the first
  double seconds, threshold_db;
  const char *trace_path, *etdump_path;
} reporting;

static void close_buffer(void *user) {
  text_buffer *buffer = user;
  if (buffer->stream) (void)fclose(buffer->stream);
  free(buffer->text);
}

static text_buffer *open_buffer(wk_job *job) {
  text_buffer *buffer = WK_NEW(job, text_buffer);
  wk_defer(job, close_buffer, buffer);
  buffer->stream = open_memstream(&buffer->text, &buffer->length);
  if (!buffer->stream) wk_stop(job, WICK_NO_MEMORY, "no memory for the report");
  return buffer;
}

static PyObject *text_in(wk_job *job, text_buffer *buffer) {
  if (fflush(buffer->stream) != 0 || ferror(buffer->stream))
    wk_stop(job, WICK_NO_MEMORY, "no memory for the report");
  return wk_py_str(job, buffer->text);
}

static PyObject *make(wk_job *job, reporting *r, void (*write)(wk_job *job, void *r)) {
  r->text = open_buffer(job);
  r->page = open_buffer(job);
  wk_py_without_gil(job, write, r);
  return wk_py_build(job, "(OOO)", wk_py_str(job, wk_report_json(r->report, false)), text_in(job, r->text),
                     text_in(job, r->page));
}

static void write_page(const reporting *r, wk_report profile, wk_report diff) {
  wk_write_page(r->records, r->title, r->method, profile, diff, r->page->stream);
}

static void write_inspection(wk_job *job, void *user) {
  reporting *r = user;
  r->report = wk_inspect(r->records, r->method);
  wk_print_inspection(r->report, r->text->stream);
  write_page(r, (wk_report){job}, (wk_report){job});
}

static void write_explanation(wk_job *job, void *user) {
  reporting *r = user;
  r->report = wk_explain(r->records, r->method);
  wk_print_explanation(r->report, r->text->stream);
  write_page(r, (wk_report){job}, (wk_report){job});
}

static PyObject *report_on_file(wk_job *job, PyObject *args, void (*write)(wk_job *job, void *r)) {
  PyObject *capsule;
  reporting r = {0};
  wk_py_parse(job, args, "Oyz", &capsule, &r.title, &r.method);
  r.records = wk_read_records(job, wk_py_model_in(job, capsule)->program);
  return make(job, &r, write);
}

PyObject *wk_py_inspect(wk_job *job, PyObject *args) { return report_on_file(job, args, write_inspection); }
PyObject *wk_py_explain(wk_job *job, PyObject *args) { return report_on_file(job, args, write_explanation); }

// Each run has its own copy of the inputs, since a model may write to them.
static wk_build open_build(wk_job *job, const wk_py_model *model, const wk_trail *trail, PyObject *bind) {
  wick_method *method = wk_py_fresh_method(job, model, trail->name);
  size_t count = wick_input_count(method);
  wick_value *inputs = WK_ARRAY(job, wick_value, count);
  wk_py_ask_for_inputs(job, method, bind, &(wk_input_copies){job}, inputs);
  return (wk_build){model->program, trail, {method, inputs, count}};
}

static void save_events(wk_job *job, const char *path, const wk_profile *profile,
                        void (*write)(wk_job *job, const wk_profile *profile, FILE *out)) {
  if (!path) return;
  if (profile->is_estimate)
    wk_stop(job, WICK_BAD_INPUT, "%s needs a run, and an NPU's profile is an estimate", path);
  wk_sink file = wk_file_sink(job, path);
  write(job, profile, wk_stream_of(&file));
  wk_commit_file_sink(job, &file);
  if (profile->events.count == WK_MAX_EVENTS)
    wk_py_warn(NULL, wk_printf(job, "%s has only the run's first %d events", path, WK_MAX_EVENTS));
}

static void write_profile(wk_job *job, void *user) {
  reporting *r = user;
  const wk_build *build = &r->builds[0];
  wk_profile profile = wk_has_estimates(build->trail)
                           ? wk_estimate_profile(job, build->trail)
                           : wk_measure_profile(job, build->trail, &build->invocation, r->seconds);
  save_events(job, r->trace_path, &profile, wk_write_trace);
  save_events(job, r->etdump_path, &profile, wk_write_etdump);
  r->report = wk_report_profile(job, &profile);
  wk_print_profile(r->report, WK_USUAL_ROWS, r->text->stream);
  write_page(r, r->report, (wk_report){job});
}

PyObject *wk_py_profile(wk_job *job, PyObject *args) {
  PyObject *capsule, *bind, *trace, *etdump;
  reporting r = {0};
  wk_py_parse(job, args, "OysOdOO", &capsule, &r.title, &r.method, &bind, &r.seconds, &trace, &etdump);
  r.trace_path = wk_py_text(job, trace);
  r.etdump_path = wk_py_text(job, etdump);
  const wk_py_model *model = wk_py_model_in(job, capsule);
  r.records = wk_read_records(job, model->program);
  const wk_trail *trail = r.builds[0].trail = wk_trail_named(r.records, r.method);
  if (!wk_has_estimates(trail)) r.builds[0] = open_build(job, model, trail, bind);
  return make(job, &r, write_profile);
}

static void write_diff(wk_job *job, void *user) {
  reporting *r = user;
  r->report = wk_diff(job, &r->builds[0], &r->builds[1], &r->builds[2], r->threshold_db);
  wk_print_diff(r->report, WK_USUAL_ROWS, r->text->stream);
  write_page(r, (wk_report){job}, r->report);
}

PyObject *wk_py_diff(wk_job *job, PyObject *args) {
  PyObject *capsule_a, *capsule_b, *bind, *threshold;
  reporting r = {0};
  wk_py_parse(job, args, "OOysOO", &capsule_a, &capsule_b, &r.title, &r.method, &bind, &threshold);
  const wk_py_model *a = wk_py_model_in(job, capsule_a), *b = wk_py_model_in(job, capsule_b);
  const wk_records *records_a = wk_read_records(job, a->program);
  r.records = wk_read_records(job, b->program);
  r.threshold_db = wk_usual_threshold_db(records_a, r.records);
  if (threshold != Py_None) wk_py_check(job, PyArg_Parse(threshold, "d", &r.threshold_db));
  r.builds[0] = open_build(job, a, wk_trail_named(records_a, r.method), bind);
  for (size_t i = 1; i < WK_COUNT(r.builds); i++)
    r.builds[i] = open_build(job, b, wk_trail_named(r.records, r.method), bind);
  return make(job, &r, write_diff);
}
