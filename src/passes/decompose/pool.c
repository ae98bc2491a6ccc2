// Every pooling becomes a kernel that takes a batch and lists in full.
#include "passes/decompose/network.h"

enum { SELF, KERNEL, STRIDE, PADDING };
enum { OUTPUT_SIZE = SELF + 1 };
enum { DILATION = PADDING + 1, MAXIMUM_CEIL_MODE };
enum { MEAN_CEIL_MODE = PADDING + 1, COUNT_INCLUDE_PAD, DIVISOR };

// Copies `count` arguments, of which `lists` after the first have a size for each axis, and calls `op`.
static wk_val windowed(wk_builder *b, const wk_op *op, const wk_val *in, int lists, int count) {
  int spatial = wk_spatial_axes(b);
  wk_val args[DIVISOR + 1] = {wk_with_batch(b, in[SELF], spatial)};
  for (int i = KERNEL; i < count; i++)
    args[i] = i > lists ? in[i] : wk_per_axis(b, in[i == STRIDE && in[i]->count == 0 ? KERNEL : i], spatial);
  return wk_batched_like(b, wk_call_op(b, op, args, count), in[SELF]);
}

static wk_val max_pool(wk_builder *b, const wk_val *in) {
  return windowed(b, &wk_op_max_pool, in, DILATION, MAXIMUM_CEIL_MODE + 1);
}

// The values have a node of their own, so that unused indices cost nothing.
static wk_val max_pool_with_indices(wk_builder *b, const wk_val *in) {
  return WK_LIST_OF(b, max_pool(b, in),
                    windowed(b, &wk_op_max_pool_with_indices, in, DILATION, MAXIMUM_CEIL_MODE + 1)->item[1]);
}

static wk_val avg_pool(wk_builder *b, const wk_val *in) {
  return windowed(b, &wk_op_avg_pool, in, PADDING, DIVISOR + 1);
}

static wk_val avg_pool1d(wk_builder *b, const wk_val *in) {
  return avg_pool(b, (wk_val[]){in[0], in[1], in[2], in[3], in[4], in[5], wk_none(b)});
}

static wk_val adaptive_avg_pool(wk_builder *b, const wk_val *in) {
  return windowed(b, &wk_op_adaptive_avg_pool, in, OUTPUT_SIZE, OUTPUT_SIZE + 1);
}

static wk_val each_axis(wk_builder *b, wk_dim value, int spatial) {
  return wk_per_axis(b, WK_LIST_OF(b, value), spatial);
}

static wk_val tiled_maximum(wk_builder *b, const wk_op *op, wk_val x, const wk_dim *kernel) {
  int spatial = x->type.rank - 2;
  wk_val sizes = wk_ints(b, kernel, spatial);
  return wk_call_op(b, op,
                    WK_VALUES(b, x, sizes, sizes, each_axis(b, 0, spatial), each_axis(b, 1, spatial), false),
                    MAXIMUM_CEIL_MODE + 1);
}

// Where the windows tile the input, this is a plain pool, which backends have.
static wk_val adaptive_max_pool(wk_builder *b, const wk_val *in) {
  int spatial = wk_spatial_axes(b);
  wk_val both = windowed(b, &wk_op_adaptive_max_pool, in, OUTPUT_SIZE, OUTPUT_SIZE + 1);
  wk_dim kernel[3];
  for (int axis = 0; axis < spatial; axis++) {
    wk_dim from = wk_size(b, in[SELF], axis - spatial), to = wk_size(b, both->item[0], axis - spatial);
    if (to == 0 || wk_dim_mod(b->sym, from, to) != 0) return both;
    kernel[axis] = wk_dim_div(b->sym, from, to);
  }
  wk_val values = tiled_maximum(b, &wk_op_max_pool, wk_with_batch(b, in[SELF], spatial), kernel);
  return WK_LIST_OF(b, wk_batched_like(b, values, in[SELF]), both->item[1]);
}

// Where each of `count` windows starts, out of 0 to `last`, given a sample in [0, 1) for each plane.
static wk_val fractional_starts(wk_builder *b, wk_val sample, wk_dim last, wk_dim count) {
  wick_dtype dtype = sample->type.dtype;
  wk_val steps = wk_iota(b, count), final = wk_int(b, wk_dim_sub(b->sym, count, 1));
  wk_val pace = wk_div(b, WK_OP(b, scalar_tensor, last, dtype), wk_dim_max(b->sym, final->i, 1));
  wk_val start = wk_sub(b, wk_cast(b, wk_mul(b, wk_add(b, wk_cast(b, steps, dtype), sample), pace), WICK_INT64),
                        wk_cast(b, wk_mul(b, sample, pace), WICK_INT64));
  return wk_where(b, WK_OP(b, eq, steps, final), last, start);
}

// Pools at every position, and then picks.
static wk_val fractional_max_pool(wk_builder *b, const wk_val *in) {
  int spatial = wk_spatial_axes(b);
  wk_val x = wk_with_batch(b, in[SELF], spatial), sizes = wk_per_axis(b, in[2], spatial),
         ones = each_axis(b, 1, spatial);
  wk_val all = WK_OP(b, max_pool_with_indices, x, wk_per_axis(b, in[KERNEL], spatial), ones,
                     each_axis(b, 0, spatial), ones, false);
  wk_val values = all->item[0], indices = all->item[1], samples = wk_slice(b, in[3], 0, 0, wk_size(b, x, 0));
  for (int axis = 0; axis < spatial; axis++) {
    int which = spatial == 2 ? 1 - axis : axis; // in two dimensions the width's sample comes first
    wk_type type = values->type, line = {WICK_INT64, type.rank, {type.size[0], type.size[1], 1, 1, 1}};
    wk_val starts = fractional_starts(b, wk_slice(b, samples, 2, which, which + 1),
                                      wk_dim_sub(b->sym, type.size[2 + axis], 1), sizes->item[axis]->i);
    type.size[2 + axis] = line.size[2 + axis] = sizes->item[axis]->i;
    starts = wk_expand_as(b, wk_reshape(b, starts, line.size, line.rank), &type);
    values = WK_OP(b, gather, values, 2 + axis, starts);
    indices = WK_OP(b, gather, indices, 2 + axis, starts);
  }
  return wk_batched_like(b, WK_LIST_OF(b, values, indices), in[SELF]);
}

static wk_val max_unpool(wk_builder *b, const wk_val *in) {
  int spatial = wk_spatial_axes(b);
  wk_val x = wk_with_batch(b, in[SELF], spatial), sizes = wk_per_axis(b, in[2], spatial);
  wk_type type = x->type;
  for (int axis = 0; axis < spatial; axis++) type.size[2 + axis] = sizes->item[axis]->i;
  wk_val y = WK_OP(b, scatter, wk_join_from(b, wk_zeros(b, &type), 2), 2,
                   wk_join_from(b, wk_with_batch(b, in[1], spatial), 2), wk_join_from(b, x, 2));
  return wk_batched_like(b, wk_reshape_as(b, y, &type), in[SELF]);
}

#define WINDOW(n) "(Tensor self, int[" #n "] kernel_size, int[" #n "] stride=[], int[" #n "] padding=0, "
#define MAXIMUM(n) WINDOW(n) "int[" #n "] dilation=1, bool ceil_mode=False)"
#define MEAN(n) WINDOW(n) "bool ceil_mode=False, bool count_include_pad=True"
#define ADAPTIVE(n) "(Tensor self, SymInt[" #n "] output_size)"
#define FRACTIONAL(n) "(Tensor self, int[" #n "] kernel_size, int[" #n "] output_size, Tensor random_samples)"
#define ONE " -> Tensor"
#define TWO " -> (Tensor, Tensor)"

const wk_composite wk_pool_composites[] = {
    {"aten::max_pool1d", MAXIMUM(1) ONE, max_pool, &wk_axis_counts[1]},
    {"aten::max_pool2d", MAXIMUM(2) ONE, max_pool, &wk_axis_counts[2]},
    {"aten::max_pool3d", MAXIMUM(3) ONE, max_pool, &wk_axis_counts[3]},
    {"aten::max_pool1d_with_indices", MAXIMUM(1) TWO, max_pool_with_indices, &wk_axis_counts[1]},
    {"aten::max_pool2d_with_indices", MAXIMUM(2) TWO, max_pool_with_indices, &wk_axis_counts[2]},
    {"aten::max_pool3d_with_indices", MAXIMUM(3) TWO, max_pool_with_indices, &wk_axis_counts[3]},
    {"aten::avg_pool1d", MEAN(1) ")" ONE, avg_pool1d, &wk_axis_counts[1]},
    {"aten::avg_pool2d", MEAN(2) ", int? divisor_override=None)" ONE, avg_pool, &wk_axis_counts[2]},
    {"aten::avg_pool3d", MEAN(3) ", int? divisor_override=None)" ONE, avg_pool, &wk_axis_counts[3]},
    {"aten::adaptive_avg_pool1d", ADAPTIVE(1) ONE, adaptive_avg_pool, &wk_axis_counts[1]},
    {"aten::adaptive_avg_pool2d", ADAPTIVE(2) ONE, adaptive_avg_pool, &wk_axis_counts[2]},
    {"aten::adaptive_avg_pool3d", ADAPTIVE(3) ONE, adaptive_avg_pool, &wk_axis_counts[3]},
    {"aten::_adaptive_avg_pool2d", ADAPTIVE(2) ONE, adaptive_avg_pool, &wk_axis_counts[2]},
    {"aten::_adaptive_avg_pool3d", ADAPTIVE(3) ONE, adaptive_avg_pool, &wk_axis_counts[3]},
    {"aten::adaptive_max_pool1d", ADAPTIVE(1) TWO, adaptive_max_pool, &wk_axis_counts[1]},
    {"aten::adaptive_max_pool2d", ADAPTIVE(2) TWO, adaptive_max_pool, &wk_axis_counts[2]},
    {"aten::adaptive_max_pool3d", ADAPTIVE(3) TWO, adaptive_max_pool, &wk_axis_counts[3]},
    {"aten::fractional_max_pool2d", FRACTIONAL(2) TWO, fractional_max_pool, &wk_axis_counts[2]},
    {"aten::fractional_max_pool3d", FRACTIONAL(3) TWO, fractional_max_pool, &wk_axis_counts[3]},
    {"aten::max_unpool2d", "(Tensor self, Tensor indices, SymInt[2] output_size)" ONE, max_unpool,
     &wk_axis_counts[2]},
    {"aten::max_unpool3d",
     "(Tensor self, Tensor indices, SymInt[3] output_size, int[3] stride, int[3] padding)" ONE, max_unpool,
     &wk_axis_counts[3]},
    {0},
};

// ---- Into ExecuTorch's kernels, which pool planes ----

// Pools the planes `x` with the node's lists from `axis`. With only `one_axis`, each column is left as it is.
static wk_val pool_planes(wk_builder *b, const wk_node *n, wk_val x, int axis, bool one_axis, wk_val divisor) {
  const wk_op *op = b->detail;
  wk_val args[DIVISOR + 1] = {x};
  for (int i = KERNEL; i < n->in_count; i++) {
    args[i] = i == DIVISOR ? divisor : n->in[i];
    if (args[i]->kind != WK_LIST) continue;
    wk_dim neutral = op == &wk_op_adaptive_avg_pool2d ? wk_size(b, x, -1) : i != PADDING;
    args[i] = WK_LIST_OF(b, args[i]->item[axis], one_axis ? wk_int(b, neutral) : args[i]->item[axis + 1]);
  }
  return wk_call_op(b, op, args, n->in_count);
}

// A volume is pooled layer by layer, and then along its depth, with each layer as a row.
static wk_val volume_as_planes(wk_builder *b, const wk_node *n, wk_val x, wk_val divisor) {
  const wk_dim *size = x->type.size;
  x = WK_RESHAPE(b, x, wk_dim_mul(b->sym, size[0], size[1]), size[2], size[3], size[4]);
  wk_val layers = pool_planes(b, n, x, 1, false, wk_is_none(divisor) ? divisor : wk_int(b, 1));
  x = wk_join_from(b, layers->kind == WK_LIST ? layers->item[0] : layers, 2);
  wk_val pooled = pool_planes(b, n, x, 0, true, divisor);
  if (pooled->kind != WK_LIST) return pooled;
  wk_val at = wk_join_from(b, pooled->item[1], 1), layer = WK_OP(b, div_mode, at, wk_size(b, x, -1), "floor");
  wk_val within = WK_OP(b, gather, wk_join_from(b, layers->item[1], 1), 1, at);
  return WK_LIST_OF(b, pooled->item[0],
                    wk_add(b, wk_mul(b, layer, wk_dim_mul(b->sym, size[3], size[4])), within));
}

static wk_val as_planes(wk_builder *b, const wk_node *n) {
  wk_val x = wk_widen_half(b, n->in[SELF]), divisor = n->in_count > DIVISOR ? n->in[DIVISOR] : wk_none(b), y;
  bool averages = b->detail != &wk_op_max_pool2d_with_indices;
  if (x->type.rank == 5 && averages && wk_is_none(divisor) && !wk_is_float(x->type.dtype)) return WK_KEEP;
  if (x->type.rank == 5)
    y = volume_as_planes(b, n, x, divisor);
  else
    y = pool_planes(b, n, x->type.rank == 3 ? wk_unsqueeze(b, x, -1) : x, 0, x->type.rank == 3, divisor);
  wk_val values = wk_as_type_of(b, averages ? y : y->item[0], n->out[0]);
  return n->out_count == 1 ? values : WK_LIST_OF(b, values, wk_as_type_of(b, y->item[1], n->out[1]));
}

// Lays the windows side by side, a short one repeating its last element, and pools that.
static wk_val adaptive_as_tiles(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[SELF];
  wk_type plane = {WICK_INT64, x->type.rank, {1, 1, x->type.size[2], x->type.size[3], x->type.size[4]}};
  wk_val origins = wk_reshape_as(b, wk_iota(b, wk_numel(b->sym, &plane)), &plane);
  wk_dim kernel[3];
  for (int d = 2; d < plane.rank; d++) {
    wk_dim from = plane.size[d], to = n->out[0]->type.size[d];
    if (to == 0) return WK_KEEP;
    kernel[d - 2] = wk_dim_add(b->sym, wk_dim_div_up(b->sym, from, to), 1);
    wk_val edge = wk_unsqueeze(b, wk_mul(b, wk_iota(b, to), from), 1);
    wk_val first = WK_OP(b, div_mode, edge, to, "floor");
    wk_val last = WK_OP(b, div_mode, wk_add(b, edge, wk_dim_sub(b->sym, from, 1)), to, "floor");
    wk_val picks = wk_flatten(b, WK_OP(b, minimum, wk_add(b, first, wk_iota(b, kernel[d - 2])), last));
    x = WK_OP(b, index_select, x, d, picks);
    origins = WK_OP(b, index_select, origins, d, picks);
  }
  wk_val both = tiled_maximum(b, &wk_op_max_pool_with_indices, x, kernel);
  wk_val indices = WK_OP(b, index_select, wk_flatten(b, origins), 0, wk_flatten(b, both->item[1]));
  return WK_LIST_OF(b, both->item[0], wk_as_type_of(b, indices, n->out[1]));
}

const wk_rule wk_pool_decompositions[] = {
    {"max_pool -> max_pool2d", &wk_op_max_pool, as_planes, &wk_op_max_pool2d_with_indices},
    {"max_pool -> max_pool2d", &wk_op_max_pool_with_indices, as_planes, &wk_op_max_pool2d_with_indices},
    {"avg_pool -> avg_pool2d", &wk_op_avg_pool, as_planes, &wk_op_avg_pool2d},
    {"adaptive_avg_pool -> adaptive_avg_pool2d", &wk_op_adaptive_avg_pool, as_planes,
     &wk_op_adaptive_avg_pool2d},
    {"adaptive_max_pool -> max_pool", &wk_op_adaptive_max_pool, adaptive_as_tiles},
    {0},
};
