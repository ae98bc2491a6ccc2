// Convolutions in one and two dimensions.
#include "backends/cpu/lower/layer.h"
#include "graph/quantised.h"

enum { X, WEIGHT, BIAS, STRIDE, PADDING, DILATION, TRANSPOSED, OUTPUT_PADDING, GROUPS };
enum { MAX_TAPS = 1 << 16, MAX_PHASES = 32, FEW_CHANNELS = 8 };

static bool knows(const wk_op *op) { return op == &wk_op_convolution; }

// Counting from the last: a 1-d convolution has only the axis across.
static wk_cpu_axis axis_of(const wk_node *n, int from_last) {
  int axis = n->in[X]->type.rank - 3 - from_last;
  if (axis < 0) return (wk_cpu_axis){1, 1, 1, 0};
  return (wk_cpu_axis){(int32_t)n->in[WEIGHT]->type.size[2 + axis], (int32_t)n->in[STRIDE]->item[axis]->i,
                       (int32_t)n->in[DILATION]->item[axis]->i, (int32_t)n->in[PADDING]->item[axis]->i};
}

static wick_status supports_transposed(wk_cpu_axis axis, wick_error *why) {
  WK_REQUIRE_SUPPORT(
      why, axis.stride <= axis.taps && axis.stride <= MAX_PHASES && axis.dilation == 1,
      "it is transposed with %d taps, stride %d and dilation %d; needs dilation 1 and a stride of at "
      "most its taps and %d",
      (int)axis.taps, (int)axis.stride, (int)axis.dilation, MAX_PHASES);
  return WICK_OK;
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_TRY(wk_cpu_needs_float32(g, n, why));
  WK_TRY(wk_cpu_needs_rank(n->in[X], 3, 4, why));
  WK_REQUIRE_SUPPORT(why, n->in[WEIGHT]->constant, "the weight is computed at run time; needs a constant");
  const wk_type *weight = &n->in[WEIGHT]->type;
  WK_REQUIRE_SUPPORT(
      why, wk_numel(NULL, weight) > 0 && wk_cpu_product(NULL, weight, 2, weight->rank) <= MAX_TAPS,
      "the weight is %s; needs a filter of 1 to %d taps", wk_type_text(NULL, weight).text, MAX_TAPS);
  WK_TRY(wk_cpu_needs_small(g, n->in[STRIDE], "the stride", why));
  WK_TRY(wk_cpu_needs_small(g, n->in[PADDING], "the padding", why));
  WK_TRY(wk_cpu_needs_small(g, n->in[DILATION], "the dilation", why));
  for (int i = 0; i < 2 && n->in[TRANSPOSED]->i; i++) WK_TRY(supports_transposed(axis_of(n, i), why));
  return wk_cpu_needs_small(g, n->in[GROUPS], "the number of groups", why);
}

bool wk_cpu_is_depthwise(const wk_node *n) {
  const wk_dim *weight = n->in[WEIGHT]->type.size;
  return !n->in[TRANSPOSED]->i && weight[1] == 1 && weight[0] == n->in[GROUPS]->i && weight[0] > 1 &&
         axis_of(n, 1).taps <= WK_CPU_MAX_DEPTHWISE_TAPS;
}

bool wk_cpu_has_few_channels(const wk_node *n) {
  return !n->in[TRANSPOSED]->i && n->in[GROUPS]->i == 1 && n->in[WEIGHT]->type.size[1] < FEW_CHANNELS;
}

bool wk_cpu_is_pointwise(const wk_node *n) {
  wk_cpu_axis down = axis_of(n, 1), across = axis_of(n, 0);
  return !n->in[TRANSPOSED]->i && n->in[GROUPS]->i == 1 && down.taps * down.stride == 1 &&
         across.taps * across.stride == 1 && down.padding == 0 && across.padding == 0;
}

// Zero padding that is an operator of its own, as in models from TensorFlow, becomes the filter's.
static bool can_absorb(wk_cpu_lowerer *l, const wk_node *pad, const wk_node *convolution) {
  double value;
  return pad && pad->op == &wk_op_constant_pad && wk_known_number(l->graph, pad->in[2], &value) && value == 0 &&
         !convolution->in[TRANSPOSED]->i && !wk_cpu_is_pointwise(convolution) &&
         pad->out[0] == convolution->in[X] && pad->in[1]->count <= 2 * (pad->out[0]->type.rank - 2) &&
         wk_cpu_free_user(l, pad->in[0], &wk_cpu_joins) == pad && pad->out[0]->uses == 1 &&
         wk_cpu_needs_small(l->graph, pad->in[1], "", NULL) == WICK_OK &&
         axis_of(convolution, 0).padding + axis_of(convolution, 1).padding == 0;
}

wk_cpu_layer wk_cpu_layer_of(wk_cpu_lowerer *l, const wk_node *n) {
  wk_cpu_layer layer = {n, NULL, n->in[X], {axis_of(n, 1), axis_of(n, 0)}};
  if (!can_absorb(l, layer.x->producer, n)) return layer;
  layer.pad = layer.x->producer;
  layer.x = layer.pad->in[0];
  wk_val pads = layer.pad->in[1];
  if (pads->count > 0) layer.filter.across.padding = (int32_t)pads->item[0]->i;
  if (pads->count > 2) layer.filter.down.padding = (int32_t)pads->item[2]->i;
  return layer;
}

void wk_cpu_take_layer(wk_cpu_lowerer *l, wk_cpu_group *group, wk_cpu_layer *layer) {
  if (!wk_cpu_group_of(l, layer->node)) wk_cpu_join(l, group, layer->node);
  if (layer->pad) wk_cpu_join(l, group, layer->pad);
  layer->epilogue = wk_cpu_fuse_epilogue(l, group, wk_cpu_is_depthwise(layer->node) ? 0 : WK_CPU_WITH_RESIDUAL);
  layer->filter.activation = layer->epilogue.activation;
}

const char *wk_cpu_layer_name(wk_job *job, const wk_cpu_layer *layer) {
  const wk_node *n = layer->node;
  const char *kind = n->in[TRANSPOSED]->i ? "transposed conv" : wk_cpu_is_depthwise(n) ? "depthwise" : "conv";
  return wk_printf(job, "%s%s %dx%d%s", layer->gate ? "gated " : "", kind, (int)layer->filter.down.taps,
                   (int)layer->filter.across.taps, layer->epilogue.suffix);
}

static wk_cpu_walk all_taps(const wk_type *weight, int from_last) {
  int dim = weight->rank - 1 - from_last;
  return dim < 2 ? WK_CPU_ONCE : (wk_cpu_walk){dim, weight->size[dim], 0, 1};
}

wk_cpu_matrices wk_cpu_filter_matrices(wk_val weight, int64_t groups) {
  const wk_type *type = &weight->type;
  int64_t columns = type->size[0] / groups;
  return (wk_cpu_matrices){{0, groups, 0, columns},
                           {0, columns, 0, 1},
                           {all_taps(type, 1), all_taps(type, 0), {1, type->size[1], 0, 1}}};
}

wk_cpu_view wk_cpu_layer_panels(wk_cpu_lowerer *l, const wk_node *n) {
  return wk_cpu_without(wk_cpu_panels(l, n->in[WEIGHT], wk_cpu_filter_matrices(n->in[WEIGHT], 1)), 0);
}

wk_cpu_view wk_cpu_layer_bias(wk_cpu_lowerer *l, const wk_node *n) {
  return wk_cpu_bias(l, n->in[BIAS], n->out[0]->type.size[1]);
}

// With few channels a tap is too short a run. Once the image's rows are padded, a filter's whole row is one.
static wk_cpu_view with_padded_rows(wk_cpu_lowerer *l, const wk_cpu_layer *layer, wk_cpu_axis *across) {
  wk_cpu_view image = wk_cpu_as_image(wk_cpu_view_of(l, layer->x));
  wk_dim width = image.type.size[WIDTH], before = across->padding, end = wk_dim_add(l->sym, width, before);
  wk_dim after = layer->pad && layer->pad->in[1]->count > 0 ? layer->pad->in[1]->item[1]->i : before;
  if (before == 0 && after == 0) return wk_cpu_made_dense(l, image);
  wk_type type = image.type;
  type.size[WIDTH] = wk_dim_add(l->sym, end, after);
  wk_cpu_view padded = wk_cpu_new(l, &type, NULL);
  wk_cpu_copy(l, "copy to channels last", image, wk_cpu_sliced(l->sym, padded, WIDTH, before, width, 1));
  wk_cpu_copy(l, "pad", WK_CPU_NO_VIEW, wk_cpu_sliced(l->sym, padded, WIDTH, 0, before, 1));
  wk_cpu_copy(l, "pad", WK_CPU_NO_VIEW, wk_cpu_sliced(l->sym, padded, WIDTH, end, after, 1));
  across->padding = 0;
  return padded;
}

typedef struct {
  wk_cpu_view x, bias, residual, y;
} operands;

static void add_product(wk_cpu_lowerer *l, const wk_cpu_layer *layer, const wk_cpu_filter *f, wk_val weight,
                        int64_t groups, const operands *o) {
  if (!wk_is_quantised_weight(weight, NULL) &&
      wk_cpu_try_winograd(l, weight, f, layer->epilogue.suffix,
                          (wk_cpu_view[]){o->x, WK_CPU_NO_VIEW, o->bias, o->residual, o->y}))
    return;
  wk_cpu_view panels = wk_cpu_narrow_panels(l, weight, wk_cpu_filter_matrices(weight, groups)),
              gate = wk_cpu_view_of(l, layer->gate);
  if (layer->gate) gate = wk_cpu_as_rows(l, gate, &WK_CPU_FLOATS(gate.type.size[0], gate.type.size[1]));
  WK_CPU_STEP(l, convolution, wk_cpu_layer_name(l->job, layer), f, o->x, panels, o->bias, o->residual, gate,
              o->y);
}

static wk_cpu_view some_groups(wk_symbols *sym, wk_cpu_view view, int64_t width, int64_t first, int64_t count) {
  if (view.buffer == WK_CPU_ABSENT) return view;
  return wk_cpu_sliced(sym, view, view.type.rank - 1, first * width, count * width, 1);
}

// Groups that are left over make a second step.
static void add_merged_products(wk_cpu_lowerer *l, const wk_cpu_layer *layer, const wk_cpu_filter *f,
                                int64_t merged, const operands *o) {
  wk_val weight = layer->node->in[WEIGHT];
  int64_t groups = layer->node->in[GROUPS]->i, columns = weight->type.size[0] / groups;
  for (int64_t first = 0, count; first < groups; first += count, merged = groups - first) {
    count = (groups - first) / merged * merged;
    operands part = {some_groups(l->sym, o->x, weight->type.size[1], first, count),
                     some_groups(l->sym, o->bias, columns, first, count),
                     some_groups(l->sym, o->residual, columns, first, count),
                     some_groups(l->sym, o->y, columns, first, count)};
    add_product(l, layer, f, wk_cpu_merged_filters(l, weight, groups, first, count, merged), count / merged,
                &part);
  }
}

static void lower_plain(wk_cpu_lowerer *l, const wk_cpu_layer *layer) {
  const wk_node *n = layer->node;
  const wk_cpu_epilogue *e = &layer->epilogue;
  wk_cpu_filter f = layer->filter;
  bool few = wk_cpu_has_few_channels(n) && f.across.taps > 1 && f.across.dilation == 1;
  wk_cpu_view x = few ? with_padded_rows(l, layer, &f.across) : wk_cpu_image_of(l, layer->x);
  wk_cpu_view bias = wk_cpu_layer_bias(l, n), residual = wk_cpu_image_of(l, e->residual);
  wk_cpu_view y = wk_cpu_new_image(l, e->result);
  int64_t groups = n->in[GROUPS]->i, merged = wk_cpu_groups_to_merge(n->in[WEIGHT], groups);
  if (wk_cpu_is_depthwise(n)) {
    wk_cpu_view panels = wk_cpu_layer_panels(l, n);
    WK_CPU_STEP(l, depthwise, wk_cpu_layer_name(l->job, layer), &f, x, panels, bias, y);
  } else if (merged > 1 && !wk_is_quantised_weight(n->in[WEIGHT], NULL)) {
    add_merged_products(l, layer, &f, merged, &(operands){x, bias, residual, y});
  } else {
    add_product(l, layer, &f, n->in[WEIGHT], groups, &(operands){x, bias, residual, y});
  }
}

// Outputs `phase`, `phase` + stride, ... of a transposed convolution are a plain one, by every stride-th tap in
// reverse. `taps` comes in as all of them.
static wk_cpu_axis phase_of(const wk_cpu_axis *axis, int32_t phase, wk_cpu_walk *taps) {
  int32_t lowest = (phase + axis->padding) % axis->stride, count = (axis->taps - 1 - lowest) / axis->stride + 1;
  *taps = (wk_cpu_walk){taps->dim, count, lowest + (count - 1) * axis->stride, -axis->stride};
  return (wk_cpu_axis){count, 1, 1, count - 1 - (phase + axis->padding) / axis->stride};
}

static wk_cpu_view every_stride(wk_symbols *sym, wk_cpu_view image, int dim, int32_t phase, int32_t stride) {
  if (image.buffer == WK_CPU_ABSENT) return image;
  wk_dim count = wk_dim_div_up(sym, wk_dim_sub(sym, image.type.size[dim], phase), stride);
  return wk_cpu_sliced(sym, image, dim, phase, count, stride);
}

static void add_phase(wk_cpu_lowerer *l, const wk_cpu_layer *layer, const wk_cpu_filter *filter,
                      wk_cpu_matrices matrices, wk_cpu_view residual, wk_cpu_view y) {
  wk_cpu_view x = wk_cpu_image_of(l, layer->x), bias = wk_cpu_layer_bias(l, layer->node);
  wk_cpu_view panels = wk_cpu_narrow_panels(l, layer->node->in[WEIGHT], matrices);
  WK_CPU_STEP(l, convolution, wk_cpu_layer_name(l->job, layer), filter, x, panels, bias, residual,
              WK_CPU_NO_VIEW, y);
}

void wk_cpu_lower_transposed(wk_cpu_lowerer *l, const wk_cpu_layer *layer, wk_cpu_phase_fn *add_step) {
  const wk_node *n = layer->node;
  const wk_type *weight = &n->in[WEIGHT]->type;
  const wk_cpu_axis *down = &layer->filter.down, *across = &layer->filter.across;
  int64_t groups = n->in[GROUPS]->i, channels = weight->size[0] / groups;
  wk_cpu_view whole[2];
  whole[0] = wk_cpu_image_of(l, layer->epilogue.residual);
  whole[1] = wk_cpu_new_image(l, layer->epilogue.result);
  for (int32_t i = 0; i < down->stride; i++)
    for (int32_t j = 0; j < across->stride; j++) {
      wk_cpu_matrices m = {{0, groups, 0, channels},
                           {1, weight->size[1], 0, 1},
                           {all_taps(weight, 1), all_taps(weight, 0), {0, channels, 0, 1}}};
      wk_cpu_filter f = {phase_of(down, i, &m.depth[0]), phase_of(across, j, &m.depth[1]),
                         layer->filter.activation};
      wk_cpu_view part[2];
      for (int k = 0; k < 2; k++)
        part[k] = every_stride(l->sym, every_stride(l->sym, whole[k], HEIGHT, i, down->stride), WIDTH, j,
                               across->stride);
      add_step(l, layer, &f, m, part[0], part[1]);
    }
}

static void absorb_gate(wk_cpu_lowerer *l, wk_cpu_group *group, wk_cpu_layer *layer) {
  const wk_node *mul = wk_sole_use_of(layer->x, &wk_op_mul);
  for (int side = 0; mul && side < 2 && wk_cpu_is_pointwise(layer->node); side++) {
    wk_val x = mul->in[side], gate = mul->in[1 - side];
    const wk_type *type = &gate->type;
    if (wk_cpu_free_user(l, gate, &wk_cpu_elementwise) != mul ||
        wk_cpu_needs_float32(l->graph, mul, NULL) != WICK_OK || !wk_same_sizes(&x->type, &layer->x->type) ||
        type->rank != x->type.rank || type->size[0] != x->type.size[0] || type->size[1] != x->type.size[1] ||
        wk_cpu_product(l->sym, type, 2, type->rank) != 1)
      continue;
    wk_cpu_join(l, group, mul);
    layer->x = x;
    layer->gate = gate;
    return;
  }
}

static void fuse(wk_cpu_lowerer *l, wk_cpu_group *group) {
  wk_cpu_layer *layers = group->detail = WK_ARRAY(l->job, wk_cpu_layer, WK_CPU_BAND_LAYERS);
  layers[0] = wk_cpu_layer_of(l, group->last);
  wk_cpu_take_layer(l, group, layers);
  wk_cpu_fuse_band(l, group, layers);
  if (!layers[1].node) absorb_gate(l, group, layers);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_cpu_layer *layers = group->detail;
  if (layers[1].node)
    wk_cpu_lower_band(l, layers);
  else if (layers->node->in[TRANSPOSED]->i)
    wk_cpu_lower_transposed(l, layers, add_phase);
  else
    lower_plain(l, layers);
}

const wk_cpu_family wk_cpu_convolutions = {knows, supports, lower, fuse};
