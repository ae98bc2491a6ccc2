// Sorts, searches and scans for targets that have only ExecuTorch's kernels.
#include "passes/decompose/numeric.h"

// How often the longest that `length` can be halves before nothing is left.
static int halvings(wk_builder *b, wk_dim length) {
  int count = 0;
  for (int64_t left = wk_dim_range(b->sym, length).max; left > 0; left /= 2) count++;
  return count;
}

// ExecuTorch's topk leaves the order of equal elements open. So a second one orders the indices
// within each run of them.
static wk_val sort_by_topk(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], dim = n->in[2];
  int axis = wk_axis(b, wk_static_int(b, dim), x->type.rank);
  wk_dim length = wk_size(b, x, axis);
  wk_val sorted = WK_OP(b, topk, x, length, dim, n->in[3]), values = sorted->item[0], indices = sorted->item[1];
  if (n->out[1]->uses == 0 || length == 0 || length == 1) return sorted;
  wk_val earlier = wk_previous(b, values, axis);
  wk_val has_number = WK_OP(b, logical_or, WK_OP(b, eq, values, values), WK_OP(b, eq, earlier, earlier));
  wk_val run = WK_OP(b, cumsum, WK_OP(b, logical_and, WK_OP(b, ne, values, earlier), has_number), dim);
  wk_val offset = wk_mul(b, run, length);
  indices =
      wk_sub(b, WK_OP(b, topk, wk_add(b, offset, indices), length, dim, wk_bool(b, false))->item[0], offset);
  return WK_LIST_OF(b, WK_OP(b, gather, x, dim, indices), indices);
}

// The kernel's bisection, for every element at once. A last boundary is added to keep each index in range.
static wk_val search_by_gather(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], boundaries = WK_OP(b, constant_pad, n->in[1], WK_LIST_OF(b, 0, 1));
  const wk_op *stops = n->in[3]->i ? &wk_op_gt : &wk_op_ge;
  wk_dim length = wk_size(b, n->in[1], -1);
  wk_val start = WK_OP(b, full, wk_sizes_of(b, x), 0, WICK_INT64), end = wk_add(b, start, length);
  for (int steps = halvings(b, length); steps > 0; steps--) {
    wk_val middle = WK_OP(b, bitwise_right_shift, wk_add(b, start, end), 1);
    wk_val stopped = wk_call_op(b, stops, WK_VALUES(b, WK_OP(b, gather, boundaries, -1, middle), x), 2);
    start = wk_where(b, stopped, start, WK_OP(b, minimum, wk_add(b, middle, 1), end));
    end = wk_where(b, stopped, middle, end);
  }
  return wk_cast(b, start, n->out[0]->type.dtype);
}

// Hillis and Steele's scan: each step combines an element with the one twice as far back as before.
static wk_val scan_by_doubling(wk_builder *b, const wk_node *n) {
  wick_dtype dtype = n->out[0]->type.dtype;
  if (n->in[0]->type.rank == 0) return wk_cast(b, n->in[0], dtype);
  int64_t dim = wk_static_int(b, n->in[1]);
  wk_val x = wk_move_dim(b, wk_widen_half(b, wk_cast(b, n->in[0], dtype)), dim, -1);
  wk_val position = wk_iota(b, wk_size(b, x, -1));
  for (int step = 0, steps = halvings(b, wk_dim_sub(b->sym, wk_size(b, x, -1), 1)); step < steps; step++) {
    wk_val source = wk_sub(b, position, INT64_C(1) << step);
    wk_val earlier = WK_OP(b, index_select, x, -1, WK_OP(b, clamp, source, 0));
    x = wk_where(b, WK_OP(b, lt, source, 0), x, wk_call_named(b, b->detail, WK_VALUES(b, earlier, x), 2));
  }
  return wk_cast(b, wk_move_dim(b, x, -1, dim), dtype);
}

// cummin of the mirror image. For integers that is the complement, which cannot overflow.
static wk_val cummax_by_cummin(wk_builder *b, const wk_node *n) {
  const wk_op *mirror = wk_is_float(n->in[0]->type.dtype) ? &wk_op_neg : &wk_op_bitwise_not;
  const wk_val *least = WK_OP(b, cummin, wk_call_op(b, mirror, n->in, 1), n->in[1])->item;
  return WK_LIST_OF(b, wk_call_op(b, mirror, least, 1), least[1]);
}

const wk_rule wk_row_decompositions[] = {
    {"sort by topk", &wk_op_sort, sort_by_topk},
    {"search by gather", &wk_op_bucketize_rows, search_by_gather},
    {"cumprod by doubling", &wk_op_cumprod, scan_by_doubling, "aten::mul.Tensor"},
    {"logcumsumexp by doubling", &wk_op_logcumsumexp, scan_by_doubling, "aten::logaddexp"},
    {"cummax by cummin", &wk_op_cummax, cummax_by_cummin},
    {0}};
