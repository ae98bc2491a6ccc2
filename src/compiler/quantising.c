#include "compiler/quantising.h"

#include "compiler/calibration.h"
#include "compiler/exemptions.h"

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
  if (options->sample_count) return;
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

// The backend that is first in line decides.
static wk_quantisation plan_for(wk_graph *g, wk_scheme scheme, const wk_target *target, wk_map *weights) {
  const wk_backend *backend = target->backend_count ? target->backends[0] : &(const wk_backend){0};
  wk_quantisation plan = {scheme, backend->wants_int8 ? backend->wants_int8 : wk_int8_where_it_pays,
                          !backend->wants_int8, backend->packs_halves, .weights = weights};
  if (scheme == WK_SCHEME_INT8 && backend->wants_int8)
    wk_rewrite_some(g, wk_all_decompositions,
                    &(wk_rewrite_filter){is_unwanted, is_wanted, &(fitting){g, plan.wants_int8}});
  plan.stays_float = WK_ARRAY(g->job, bool, g->node_count);
  return plan;
}

void wk_quantise_methods(wk_graph *const *graphs, size_t count, const wk_target *target,
                         const wick_compile_options *options) {
  wk_job *job = graphs[0]->job;
  wk_scheme scheme = scheme_named(job, options->quantize);
  wk_map weights = {0};
  wk_quantisation *plans = WK_ARRAY(job, wk_quantisation, count);
  for (size_t i = 0; i < count; i++) plans[i] = plan_for(graphs[i], scheme, target, &weights);
  wk_exempt_modules(graphs, plans, count, options);
  if (scheme == WK_SCHEME_INT8) wk_calibrate(graphs, plans, count, options);
  for (size_t i = 0; i < count; i++) wk_exempt_unfit(graphs[i], &plans[i]);
  for (size_t i = 0; i < count; i++) {
    wk_progress(job, "quantising", (double)i / (double)count);
    wk_quantise_graph(graphs[i], &plans[i]);
  }
}
