// Convolutions of bytes by quantised weights.
#include "backends/cpu/lower/int8.h"
#include "graph/quantised.h"

enum { X, WEIGHT, BIAS, TRANSPOSED = 6, GROUPS = 8 };

typedef struct {
  wk_cpu_layer layer; // first, so that it leads here
  wk_cpu_grid x;
  wk_cpu_ending ending;
} plan;

static bool knows(const wk_op *op) { return op == &wk_op_convolution; }

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_TRY(wk_cpu_convolutions.supports(g, n, why));
  WK_REQUIRE_SUPPORT(why, wk_cpu_dequantiser_of(n->in[X]), "the input is not quantised");
  const wk_type *weight = &n->in[WEIGHT]->type;
  bool transposed = n->in[TRANSPOSED]->i;
  int64_t channels = transposed ? weight->size[0] / n->in[GROUPS]->i : weight->size[1];
  return wk_cpu_needs_int8_weight(n->in[WEIGHT], transposed,
                                  channels * wk_cpu_product(NULL, weight, 2, weight->rank), why);
}

static void fuse(wk_cpu_lowerer *l, wk_cpu_group *group) {
  const wk_node *n = group->last;
  wk_cpu_reals x = wk_cpu_take_operand(l, group, n->in[X]);
  if (x.value == n->in[X]) {
    group->family = &wk_cpu_convolutions;
    group->family->fuse(l, group);
    return;
  }
  plan *p = group->detail = WK_NEW(l->job, plan);
  p->layer = wk_cpu_layer_of(l, n);
  wk_cpu_take_layer(l, group, &p->layer);
  p->layer.x = x.value;
  p->x = x.grid;
  p->ending = wk_cpu_take_ending(l, group, &p->layer.epilogue);
}

static wk_cpu_view bias_of(wk_cpu_lowerer *l, const wk_node *n) {
  return wk_is_none(n->in[BIAS]) ? WK_CPU_NO_VIEW : wk_cpu_layer_bias(l, n);
}

static const char *name_of(wk_job *job, const wk_cpu_layer *layer) {
  return wk_printf(job, "int8 %s", wk_cpu_layer_name(job, layer));
}

static void add_step(wk_cpu_lowerer *l, const wk_cpu_layer *layer, const wk_cpu_filter *filter,
                     wk_cpu_matrices matrices, wk_cpu_view residual, wk_cpu_view y) {
  const plan *p = (const plan *)layer;
  wk_cpu_int8_filter f = {filter->down, filter->across, p->x, p->ending};
  wk_cpu_view x = wk_cpu_image_of(l, layer->x),
              weights = wk_cpu_int8_panels(l, layer->node->in[WEIGHT], matrices);
  wk_cpu_view bias = bias_of(l, layer->node);
  WK_CPU_STEP(l, int8_convolution, name_of(l->job, layer), &f, x, weights, bias, residual, y);
}

// `m` has the channels as columns. They become the last walk, so that they lie side by side.
static void add_depthwise(wk_cpu_lowerer *l, const plan *p, wk_cpu_matrices m, wk_cpu_view y) {
  const wk_cpu_layer *layer = &p->layer;
  wk_quantised_weight w;
  wk_is_quantised_weight(layer->node->in[WEIGHT], &w);
  m.depth[2] = m.column;
  m.column = WK_CPU_ONCE;
  wk_cpu_int8_filter f = {layer->filter.down, layer->filter.across, p->x, p->ending};
  wk_cpu_view x = wk_cpu_image_of(l, layer->x),
              weights = wk_cpu_as_matrix(l, wk_cpu_walked(l, w.integers, -1, m));
  wk_cpu_view scales = wk_cpu_view_of(l, w.scales), bias = bias_of(l, layer->node);
  WK_CPU_STEP(l, int8_depthwise, name_of(l->job, layer), &f, x, weights, scales, bias, y);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const plan *p = group->detail;
  const wk_cpu_layer *layer = &p->layer;
  if (layer->node->in[TRANSPOSED]->i) {
    wk_cpu_lower_transposed(l, layer, add_step);
    return;
  }
  const wk_node *n = layer->node;
  wk_cpu_view residual = wk_cpu_image_of(l, layer->epilogue.residual),
              y = wk_cpu_new_image(l, layer->epilogue.result);
  if (wk_cpu_is_depthwise(n) && wk_cpu_fits_int8_depthwise(&layer->filter.down, &layer->filter.across))
    add_depthwise(l, p, wk_cpu_filter_matrices(n->in[WEIGHT], 1), y);
  else
    add_step(l, layer, &layer->filter, wk_cpu_filter_matrices(n->in[WEIGHT], n->in[GROUPS]->i), residual, y);
}

const wk_cpu_family wk_cpu_int8_convolutions = {knows, supports, lower, fuse};
