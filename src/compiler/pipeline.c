#include "compiler/pipeline.h"

#include "compiler/bounds.h"
#include "compiler/delegation.h"
#include "compiler/output.h"
#include "compiler/port_grids.h"
#include "compiler/quantising.h"
#include "passes/channels_last.h"
#include "passes/complex.h"
#include "passes/dequantise.h"
#include "passes/functionalise.h"
#include "passes/simplify.h"
#include "passes/sizes.h"

typedef struct {
  const wick_compile_options *options;
  int stages_done;
  const wk_quantisation_report *quantisation;
} stage_log;

static void finish_stage(stage_log *log, const wk_graph *g, const char *stage) {
  if (log->options->dump_dir) wk_dump_graph(g, log->options->dump_dir, ++log->stages_done, stage);
  wk_verify(g, stage);
}

static void dump_for_backend(void *user, const wk_graph *g, const char *extension, const void *data,
                             size_t bytes) {
  stage_log *log = user;
  if (log->options->dump_dir)
    wk_dump_bytes(g, log->options->dump_dir, ++log->stages_done, extension, data, bytes);
}

static void apply_backend_rules(wk_graph *g, const wk_target *target) {
  for (size_t i = 0; i < target->backend_count; i++) {
    if (target->backends[i]->rules) wk_rewrite(g, target->backends[i]->rules);
  }
}

static void simplify(wk_graph *g, const wk_target *target, stage_log *log) {
  finish_stage(log, g, "functionalise");
  wk_settle_bounds(g, log->options, target->stock_only);

  wk_rewrite(g, wk_complex_rules);
  wk_simplify(g);
  finish_stage(log, g, "simplify");
}

static void quantise(wk_graph *const *graphs, size_t count, const wk_target *target, stage_log *log) {
  for (size_t i = 0; i < count; i++) apply_backend_rules(graphs[i], target);
  log->quantisation = wk_quantise_methods(graphs, count, target, log->options);
  for (size_t i = 0; i < count; i++) finish_stage(log, graphs[i], "quantise");
}

static wk_why_not lower_method(wk_graph *g, const wk_target *target, const wk_lowering *lowering,
                               stage_log *log) {
  if (lowering->options->channels_last) wk_make_ports_channels_last(g);
  wk_dequantise_for_each_use(g);
  apply_backend_rules(g, target);
  wk_target fitted = wk_target_for(g, *target);
  wk_decompose_for(g, &fitted);
  wk_compute_data_sizes(g);
  finish_stage(log, g, "decompose");

  wk_why_not why_not = wk_delegate_to(g, &fitted, lowering);
  if (lowering->options->strict) wk_require_all_delegated(g->job, &why_not, target);
  wk_dequantise_loose_weights(g);
  wk_compute_all_sizes(g);
  if (target->stock_only) wk_require_stock_kernels(g);
  finish_stage(log, g, "partition");
  return why_not;
}

// The methods as pure graphs.
static wk_graph **functionalise(const wk_imports *imports, stage_log *log) {
  size_t count = imports->methods.count;
  for (size_t i = 0; i < count; i++) finish_stage(log, imports->methods.at[i].graph, "import");
  wk_graph **made = wk_functionalise(imports->job, imports->methods.at, count);
  wk_graph **graphs = WK_ARRAY(imports->job, wk_graph *, count + imports->pure.count);
  for (size_t i = 0; i < count; i++) graphs[i] = made[i];
  for (size_t i = 0; i < imports->pure.count; i++) graphs[count + i] = imports->pure.at[i];
  return graphs;
}

static void lower_and_emit(wk_graph *const *graphs, size_t count, const wk_target *target, stage_log *log,
                           const wk_sink *program, const wk_sink *weights) {
  wk_job *job = graphs[0]->job;
  wk_lowering lowering = {wk_store_new(job), log->options, dump_for_backend, log};
  wk_emitted_method *methods = WK_ARRAY(job, wk_emitted_method, count);
  for (size_t i = 0; i < count; i++)
    methods[i] = (wk_emitted_method){graphs[i], lower_method(graphs[i], target, &lowering, log)};
  wk_emit(job, &(wk_emission){methods, count, lowering.store, target->name, log->options->strip,
                              target->stock_only, program, weights, .quantisation = log->quantisation});
}

void wk_compile(const wk_imports *imports, const wk_sink *program, const wk_sink *weights) {
  wk_job *job = imports->job;
  const wick_compile_options *options = imports->options;
  wk_target target = wk_find_target(job, options->target);
  wk_check_target_options(job, &target, options);
  wk_check_quantising(job, options);
  stage_log log = {options, 0};

  size_t count = imports->methods.count + imports->pure.count;
  wk_graph **graphs = functionalise(imports, &log);
  wk_check_bounds(graphs, count, options);
  for (size_t i = 0; i < count; i++) {
    wk_progress(job, "optimising", (double)i / (double)count);
    simplify(graphs[i], &target, &log);
  }
  if (options->quantize) quantise(graphs, count, &target, &log);
  if (options->int8_io) graphs = wk_with_integer_ports(graphs, &count);
  lower_and_emit(graphs, count, &target, &log, program, weights);
}

wick_program *wk_build_for_cpu(wk_graph *const *graphs, size_t count) {
  static const wick_compile_options plain = {sizeof plain, .strip = true, .small = true};
  wk_job *job = graphs[0]->job;
  wk_target target = wk_find_target(job, "cpu");
  wk_sink program = wk_memory_sink(job);
  lower_and_emit(graphs, count, &target, &(stage_log){&plain}, &program, NULL);
  return wk_program_from_sink(job, &program);
}
