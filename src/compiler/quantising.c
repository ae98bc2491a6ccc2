#include "compiler/quantising.h"

#include "compiler/calibration.h"
#include "compiler/distance.h"
#include "compiler/exemptions.h"
#include "compiler/least_sqnr.h"
#include "graph/constant.h"
#include "passes/quantise/roles.h"

extern const wk_rule *const wk_all_decompositions[];

static wk_scheme scheme_named(wk_job *job, const char *name) {
  static const char *const names[] = {[WK_SCHEME_INT8] = "int8",
                                      [WK_SCHEME_INT8_DYNAMIC] = "int8-dynamic",
                                      [WK_SCHEME_INT4] = "int4",
                                      [WK_SCHEME_FLOAT16] = "float16"};
  for (size_t i = 0; i < WK_COUNT(names); i++)
    if (strcmp(name, names[i]) == 0) return (wk_scheme)i;
  wk_stop(job, WICK_BAD_INPUT, "--quantize takes int8, int8-dynamic, int4 or float16, not \"%s\"", name);
}

void wk_check_quantising(wk_job *job, const wick_compile_options *options) {
  if (!options->quantize) {
    if (options->sample_count || options->keep_float_count || options->min_sqnr_db != 0)
      wk_stop(job, WICK_BAD_INPUT, "--calibrate, --keep-float and --min-sqnr need --quantize");
    return;
  }
  wk_scheme scheme = scheme_named(job, options->quantize);
  if (!(options->min_sqnr_db >= 0 && options->min_sqnr_db <= WK_MOST_DB))
    wk_stop(job, WICK_BAD_INPUT, "--min-sqnr takes 0 to %d dB, not %g", WK_MOST_DB, options->min_sqnr_db);
  if (options->sample_count && options->samples) return;
  if (scheme == WK_SCHEME_INT8)
    wk_stop(job, WICK_BAD_INPUT,
            "--quantize int8 needs samples, since it must know the range of each layer's values. Add "
            "--calibrate DIR, with images or call*/in*.npy, or try --quantize int8-dynamic, which needs none");
  if (options->min_sqnr_db != 0)
    wk_stop(job, WICK_BAD_INPUT, "--min-sqnr needs samples to measure on: add --calibrate DIR");
}

typedef struct {
  const wk_graph *graph;
  wk_int8_wisher *wants_int8;
} fitting;

static bool is_wanted(void *user, const wk_node *n) {
  const fitting *f = user;
  return n->signature && f->wants_int8(f->graph, n) == WK_IN_INT8;
}

static bool is_unwanted(void *user, const wk_node *n) {
  const fitting *f = user;
  return n->signature && f->wants_int8(f->graph, n) == WK_IN_FLOAT;
}

// The backend that is first in line decides, and one with kernels of its own speaks for the rest.
static wk_quantisation plan_for(wk_graph *g, wk_scheme scheme, const wk_target *target, wk_map *weights) {
  const wk_backend *backend = target->backend_count ? target->backends[0] : &(const wk_backend){0};
  const wk_backend *last = target->backend_count ? target->backends[target->backend_count - 1] : backend;
  if (last->call_kernels && !backend->wants_int8) backend = last;
  wk_quantisation plan = {scheme,
                          backend->wants_int8 ? backend->wants_int8 : wk_int8_where_it_pays,
                          !backend->wants_int8,
                          !backend->wants_int8,
                          backend->packs_halves,
                          .weights = weights};
  if (scheme == WK_SCHEME_INT8 && backend->wants_int8)
    wk_rewrite_some(g, wk_all_decompositions,
                    &(wk_rewrite_filter){is_unwanted, is_wanted, &(fitting){g, plan.wants_int8}});
  if (last->call_kernels) plan.leftovers_in_int8 = last->wants_int8;
  plan.why_float = WK_ARRAY(g->job, const char *, g->node_count);
  return plan;
}

typedef struct {
  const wk_float_model *model;
  wk_quantisation_report *report;
  size_t method;
  wk_map counted; // constants, by identity
  wk_map told; // reasons
} census;

static void count_constant(void *user, wk_val v) {
  census *c = user;
  const void *identity = v->constant ? wk_constant_identity(v) : NULL;
  if (identity && wk_map_add(c->model->job, &c->counted, (const void *)&identity, sizeof identity))
    c->report->float_bytes += wk_type_bytes(&v->type);
}

// A reason that is not one of the user's flags is news, so it is also a note.
static void add_float_layer(census *c, const wk_node *n, const char *reason) {
  wk_job *job = c->model->job;
  WK_PUSH(job, c->report->float_layers, (wk_float_layer){c->method, n->origins[0], reason});
  if (reason[0] != '-' && wk_map_add(job, &c->told, reason, strlen(reason)))
    wk_tell(job, wk_printf(job, "in %s, %s at %s stays in float32, as does any other layer with %s",
                           c->model->graphs[c->method]->name, n->origins[0]->op,
                           wk_source_of(job, n->origins[0]), reason));
}

static void count_node(void *user, wk_node *n) {
  census *c = user;
  const wk_quantisation *plan = &c->model->plans[c->method];
  wk_each_input(n, count_constant, c);
  bool is_layer = wk_weight_position(n) >= 0;
  c->report->layers += is_layer;
  if (!wk_is_quantisable(c->model->graphs[c->method], plan, n)) return;
  if (plan->why_float[n->id])
    add_float_layer(c, n, plan->why_float[n->id]);
  else
    c->report->quantised_layers += is_layer;
}

static const wk_quantisation_report *report_on(wk_float_model *model) {
  wk_quantisation_report *report = WK_NEW(model->job, wk_quantisation_report);
  report->scheme = model->options->quantize;
  for (census c = {model, report}; c.method < model->count; c.method++)
    wk_each_node(&model->graphs[c.method]->body, count_node, &c);
  if (report->layers > 0 && report->quantised_layers + report->float_layers.count == 0)
    wk_tell(model->job,
            wk_printf(model->job, "--quantize %s suits none of the model's layers (try int8 for convolutions)",
                      report->scheme));
  if (model->options->sample_count == 0) return report;
  wk_accuracy accuracy = wk_measure_accuracy(model, SIZE_MAX);
  for (size_t i = 0; i < accuracy.outputs.count; i++)
    WK_PUSH(model->job, report->outputs, accuracy.outputs.at[i]);
  wk_close_trial(model->in_float);
  return report;
}

const wk_quantisation_report *wk_quantise_methods(wk_graph *const *graphs, size_t count,
                                                  const wk_target *target,
                                                  const wick_compile_options *options) {
  wk_job *job = graphs[0]->job;
  wk_scheme scheme = scheme_named(job, options->quantize);
  wk_map weights = {0};
  wk_quantisation *plans = WK_ARRAY(job, wk_quantisation, count);
  for (size_t i = 0; i < count; i++) plans[i] = plan_for(graphs[i], scheme, target, &weights);
  wk_exempt_modules(graphs, plans, count, options);
  if (scheme == WK_SCHEME_INT8) wk_calibrate(graphs, plans, count, options);
  for (size_t i = 0; i < count; i++) wk_exempt_unfit(graphs[i], &plans[i]);

  wk_float_model model = {job, options, graphs, plans, count};
  if (options->min_sqnr_db > 0) wk_reach_least_sqnr(&model);
  const wk_quantisation_report *report = report_on(&model);
  for (size_t i = 0; i < count; i++) {
    wk_progress(job, "quantising", (double)i / (double)count);
    wk_quantise_graph(graphs[i], &plans[i]);
  }
  return report;
}
