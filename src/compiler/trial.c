#include "compiler/trial.h"

#include "compiler/pipeline.h"
#include "runtime/method.h"
#include "runtime/registry.h"

static void close_trial(void *trial) { wk_close_trial(trial); }

void wk_restart_trial(wk_trial *trial) {
  for (size_t i = 0; i < trial->method_count; i++) {
    if (trial->methods[i] != trial->state_holder) wick_method_close(trial->methods[i]);
    trial->methods[i] = NULL;
  }
  wick_method_close(trial->state_holder);
  trial->state_holder = NULL;
}

void wk_close_trial(wk_trial *trial) {
  wk_restart_trial(trial);
  wick_registry_close(trial->registry);
  wick_program_close(trial->program);
  *trial = (wk_trial){0};
}

static void add_kernel(const wk_trial *trial, const wk_op *kernel) {
  const wk_op **list = WK_ARRAY(trial->job, const wk_op *, 2);
  list[0] = kernel;
  wk_kernels kernels = {list, NULL, trial->registry->kernels};
  trial->registry->kernels = wk_duplicate(trial->job, &kernels, sizeof kernels);
}

wk_trial *wk_open_trial(wk_graph *const *graphs, size_t count, const wick_compile_options *options,
                        const wk_op *kernel) {
  wk_job *job = graphs[0]->job;
  wk_trial *trial = WK_NEW(job, wk_trial);
  *trial = (wk_trial){job, options, graphs, count, .methods = WK_ARRAY(job, wick_method *, count)};
  wk_defer(job, close_trial, trial);
  wk_report_to(job, NULL); // its notes and progress would pass for the real build's
  trial->program = wk_build_for_cpu(graphs, count);
  wk_report_to(job, options);
  wk_check(job, wick_registry_open(&trial->registry, wk_job_error(job)));
  if (kernel) add_kernel(trial, kernel);
  return trial;
}

size_t wk_method_of_sample(const wk_trial *trial, size_t index) {
  const char *name = trial->options->samples[index].method;
  if (!name) name = "forward";
  for (size_t i = 0; i < trial->method_count; i++)
    if (strcmp(trial->graphs[i]->name, name) == 0) return i;
  wk_stop(trial->job, WICK_NOT_FOUND, "there are samples for a method \"%s\", which the model lacks", name);
}

static wick_method *method_at(wk_trial *trial, size_t index) {
  if (trial->methods[index]) return trial->methods[index];
  wick_method_options options = {sizeof options, trial->registry, .share_state_with = trial->state_holder,
                                 .is_cancelled = trial->options->is_cancelled, .user = trial->options->user};
  wick_error *err = wk_job_error(trial->job);
  wick_status status =
      wick_method_open(trial->program, trial->graphs[index]->name, &options, &trial->methods[index], err);
  wk_check(trial->job, wk_note(err, status, "when the model is run on its samples"));
  if (!trial->state_holder && wk_state_of(trial->methods[index])) trial->state_holder = trial->methods[index];
  return trial->methods[index];
}

// The model may write to an input, which must stay as it was for the next trial.
static void *copy_input(wk_job *job, wick_value *input) {
  if (input->kind != WICK_KIND_TENSOR) return NULL;
  wk_tensor given = wk_tensor_from(&input->tensor);
  wk_tensor copy = wk_dense(&given.type, wk_borrow(job, wk_type_bytes(&given.type)));
  wk_copy(&copy, &given);
  input->tensor.strides = NULL;
  return input->tensor.data = copy.data;
}

static wick_status run_on_copies(const wk_graph *g, wick_method *method, wick_value *inputs, size_t count) {
  wick_error *err = wk_job_error(g->job);
  WK_TRY(wk_check_inputs(method, inputs, count, err));
  void **copies = WK_ARRAY(g->job, void *, g->written_inputs.count);
  for (size_t i = 0; i < g->written_inputs.count; i++)
    copies[i] = copy_input(g->job, &inputs[g->written_inputs.at[i]]);
  wick_status status = wick_run(method, inputs, count, err);
  for (size_t i = 0; i < g->written_inputs.count; i++) wk_give_back(g->job, copies[i]);
  return status;
}

const wick_method *wk_run_sample(wk_trial *trial, size_t index) {
  const wick_compile_options *options = trial->options;
  wk_job *job = trial->job;
  const wick_sample *sample = &options->samples[index];
  size_t which = wk_method_of_sample(trial, index);
  wick_method *method = method_at(trial, which);
  bool is_loaded = !sample->inputs && options->load_sample;
  size_t count = is_loaded ? wick_input_count(method) : sample->inputs ? sample->input_count : 0;
  wick_value *inputs = WK_ARRAY(job, wick_value, count);
  for (size_t i = 0; !is_loaded && i < count; i++) inputs[i] = sample->inputs[i];
  wick_error *err = wk_job_error(job);
  wick_status status = is_loaded ? options->load_sample(options->user, index, method, inputs, err) : WICK_OK;
  if (status == WICK_OK) status = run_on_copies(trial->graphs[which], method, inputs, count);
  if (sample->name) wk_check(job, wk_note(err, status, "in the sample %s", sample->name));
  wk_check(job, wk_note(err, status, "in sample %zu", index));
  return method;
}
