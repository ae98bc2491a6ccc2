// Rewrites into the operators that have tuned steps.
#include "backends/cpu/lower/int8.h"
#include "passes/formula.h"

// A vector with one value for each channel, shaped to broadcast over `x`.
static wk_val per_channel(wk_builder *b, wk_val vector, wk_val x) {
  wk_dim size[WK_MAX_RANK] = {vector->type.size[0]};
  for (int d = 1; d < x->type.rank - 1; d++) size[d] = 1;
  return WK_OP(b, view, vector, wk_ints(b, size, x->type.rank - 1));
}

static wk_val number(wk_builder *b, float value) {
  return wk_literal_tensor(b, &(wk_type){WICK_FLOAT32}, &value);
}

// x scale + (bias - mean scale), where scale = weight / sqrt(variance + epsilon)
static wk_val batch_norm_as_scale_and_shift(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], weight = n->in[1], bias = n->in[2], mean = n->in[3], variance = n->in[4],
         epsilon = n->in[5];
  if (wk_cpu_needs_float32(b->graph, n, NULL) != WICK_OK || !wk_is_literal(epsilon)) return WK_KEEP;
  wk_val scale = WK_OP(b, rsqrt, WK_OP(b, add, variance, number(b, (float)epsilon->f)));
  if (!wk_is_none(weight)) scale = WK_OP(b, mul, scale, weight);
  wk_val shift = WK_OP(b, sub, wk_is_none(bias) ? number(b, 0) : bias, WK_OP(b, mul, mean, scale));
  return WK_OP(b, add, WK_OP(b, mul, x, per_channel(b, scale, x)), per_channel(b, shift, x));
}

// Statistics are taken for each channel, which is fast in any layout, and then combined within each group.
static wk_val group_norm_by_channels(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], weight = n->in[2], bias = n->in[3], epsilon = n->in[4];
  int rank = x->type.rank;
  wk_dim groups = n->in[1]->i, batch = x->type.size[0], channels = x->type.size[1], dims[WK_MAX_RANK];
  if (wk_cpu_needs_float32(b->graph, n, NULL) != WICK_OK || !wk_is_literal(epsilon) || rank < 3 ||
      wk_numel(b->sym, &x->type) == 0 || wk_dim_is_symbolic(b->sym, groups))
    return WK_KEEP;
  for (int d = 2; d < rank; d++) dims[d - 2] = d;
  wk_val area = wk_ints(b, dims, rank - 2), last = WK_LIST_OF(b, 2), own_mean = WK_OP(b, mean, x, area, 1);
  const wk_dim grouped[] = {batch, groups, wk_dim_div(b->sym, channels, groups)};
  wk_val means = wk_reshape(b, own_mean, grouped, 3), mean = WK_OP(b, mean, means, last, 1);
  wk_val within = WK_OP(b, mean, wk_reshape(b, WK_OP(b, var, x, area, 0, 1), grouped, 3), last, 1);
  wk_val variance = wk_add(b, within, WK_OP(b, var, means, last, 0, 1));
  wk_val scale = WK_OP(b, rsqrt, wk_add(b, variance, number(b, (float)epsilon->f)));
  mean = wk_reshape(b, wk_expand(b, mean, grouped, 3), own_mean->type.size, rank);
  scale = wk_reshape(b, wk_expand(b, scale, grouped, 3), own_mean->type.size, rank);
  if (!wk_is_none(weight)) scale = wk_mul(b, scale, per_channel(b, weight, x));
  wk_val y = wk_mul(b, wk_sub(b, x, mean), scale);
  return wk_is_none(bias) ? y : wk_add(b, y, per_channel(b, bias, x));
}

static wk_val flip_by_indices(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], dims = n->in[1];
  if (x->type.dtype != WICK_FLOAT32 || x->type.rank == 0 || dims->count == 0) return WK_KEEP;
  for (int i = 0; i < dims->count; i++) {
    wk_dim dim = dims->item[i]->i, last = wk_dim_sub(b->sym, wk_size(b, x, dim), 1);
    x = WK_OP(b, index_select, x, dim, WK_OP(b, arange, last, -1, -1, WICK_INT64));
  }
  return x;
}

// What pads one end: `count` copies of the element at `edge`, or a reflection that runs from `first` down.
static wk_val border(wk_builder *b, wk_val x, int dim, wk_dim count, wk_dim edge, wk_dim first) {
  const bool *reflects = b->detail;
  if (*reflects)
    return WK_OP(b, index_select, x, dim,
                 WK_OP(b, arange, first, wk_dim_sub(b->sym, first, count), -1, WICK_INT64));
  wk_type type = x->type;
  type.size[dim] = count;
  return wk_expand(b, wk_slice(b, x, dim, edge, wk_dim_add(b->sym, edge, 1)), type.size, type.rank);
}

// A reflection that is too wide for its input still fails, by an index that is out of range.
static wk_val edge_pad_as_cat(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], pads = n->in[1];
  if (x->type.dtype != WICK_FLOAT32) return WK_KEEP;
  for (int i = 0, dim = x->type.rank - 1; i < pads->count; i += 2, dim--) {
    wk_dim before = pads->item[i]->i, after = pads->item[i + 1]->i,
           last = wk_dim_sub(b->sym, x->type.size[dim], 1);
    if (wk_dim_is_symbolic(b->sym, before) || wk_dim_is_symbolic(b->sym, after) || before < 0 || after < 0 ||
        wk_dim_may_be_less(b->sym, last, 0))
      return WK_KEEP;
    wk_val parts[3];
    int count = 0;
    if (before > 0) parts[count++] = border(b, x, dim, before, 0, before);
    parts[count++] = x;
    if (after > 0) parts[count++] = border(b, x, dim, after, last, wk_dim_sub(b->sym, last, 1));
    x = WK_OP(b, cat, wk_list(b, parts, count), dim);
  }
  return x;
}

static const bool reflecting = true, replicating = false;

const wk_rule wk_cpu_rules[] = {
    {"group norm by channels", &wk_op_group_norm, group_norm_by_channels},
    {"flip by indices", &wk_op_flip, flip_by_indices},
    {"edge padding as a concatenation", &wk_op_reflection_pad1d, edge_pad_as_cat, &reflecting},
    {"edge padding as a concatenation", &wk_op_reflection_pad2d, edge_pad_as_cat, &reflecting},
    {"edge padding as a concatenation", &wk_op_reflection_pad3d, edge_pad_as_cat, &reflecting},
    {"edge padding as a concatenation", &wk_op_replication_pad1d, edge_pad_as_cat, &replicating},
    {"edge padding as a concatenation", &wk_op_replication_pad2d, edge_pad_as_cat, &replicating},
    {"edge padding as a concatenation", &wk_op_replication_pad3d, edge_pad_as_cat, &replicating},
    {"batch norm as a scale and a shift", &wk_op_batch_norm, batch_norm_as_scale_and_shift},
    {"move bytes rather than floats", &wk_op_quantise, wk_cpu_quantise_sooner},
    {0}};
