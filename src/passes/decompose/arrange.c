#include "passes/decompose/arrange.h"

void wk_require_size(wk_builder *b, wk_dim holds, const char *message) {
  if (holds == 0) wk_refuse(b, "%s", message);
  if (!wk_dim_is_symbolic(b->sym, holds)) return;
  if (wk_dim_needs_data(b->sym, holds)) {
    WK_OP(b, assert, WK_OP(b, scalar_eq, holds, 1), message);
  } else {
    WK_PUSH(b->job, b->graph->guards, ((wk_guard){holds, message}));
  }
}

void wk_fail_if_any(wk_builder *b, wk_val faults, const char *message) {
  wk_val found = WK_ATEN(b, "any", wk_cast(b, faults, WICK_BOOL));
  WK_ATEN(b, "_assert_async.msg", WK_OP(b, logical_not, found), message);
}

void wk_require_rank(wk_builder *b, wk_val x, int least, int most) {
  if (x->type.rank < least) wk_refuse(b, "needs at least %d dimensions, got %d", least, x->type.rank);
  if (x->type.rank > most) wk_refuse(b, "needs at most %d dimensions, got %d", most, x->type.rank);
}

wk_val *wk_new_values(wk_builder *b, int64_t count) {
  enum { MOST = 1 << 20 };
  if (count < 0 || count > MOST)
    wk_refuse(b, "would make %lld tensors; the most is %d", (long long)count, MOST);
  return WK_ARRAY(b->job, wk_val, count);
}

wk_val wk_with_rank(wk_builder *b, wk_val x, int rank) {
  wk_dim ones[WK_MAX_RANK];
  for (int d = 0; d < WK_MAX_RANK; d++) ones[d] = 1;
  return rank > x->type.rank ? wk_regroup(b, x, 0, 0, ones, rank - x->type.rank) : x;
}

wk_val wk_regroup(wk_builder *b, wk_val x, int first, int count, const wk_dim *sizes, int size_count) {
  wk_require_rank(b, x, first < 0 ? -first : first + count, WK_MAX_RANK + count - size_count);
  if (first < 0) first += x->type.rank;
  wk_type shape = {0};
  for (int d = 0; d < first; d++) shape.size[shape.rank++] = x->type.size[d];
  for (int i = 0; i < size_count; i++) shape.size[shape.rank++] = sizes[i];
  for (int d = first + count; d < x->type.rank; d++) shape.size[shape.rank++] = x->type.size[d];
  return wk_reshape_as(b, x, &shape);
}

void wk_broadcast_shape(wk_builder *b, wk_type *shape, const wk_type *other) {
  wick_error why;
  if (wk_broadcast(b->sym, shape, other, &why) != WICK_OK) wk_refuse(b, "%s", why.text);
}

wk_val wk_join(wk_builder *b, wk_val first, wk_val second, int64_t dim) {
  return WK_ATEN(b, "cat", WK_LIST_OF(b, first, second), dim);
}

wk_val wk_pad_dim(wk_builder *b, wk_val x, int64_t dim, wk_dim before, wk_dim after) {
  if (before == 0 && after == 0) return x;
  wk_require_rank(b, x, 1, WK_MAX_RANK);
  wk_dim pads[2 * WK_MAX_RANK] = {0};
  int count = 2 * (x->type.rank - wk_axis(b, dim, x->type.rank));
  pads[count - 2] = before;
  pads[count - 1] = after;
  return WK_OP(b, constant_pad, x, wk_ints(b, pads, count));
}

wk_val wk_resize_dim(wk_builder *b, wk_val x, int64_t dim, wk_dim size) {
  wk_dim old = wk_size(b, x, dim);
  if (wk_dim_less(b->sym, size, old) == 1) return wk_slice(b, x, dim, 0, size);
  return wk_pad_dim(b, x, dim, 0, wk_dim_sub(b->sym, size, old));
}

wk_val wk_index_at(wk_builder *b, wk_val index, int dim) {
  wk_val indices[WK_MAX_RANK];
  for (int d = 0; d < dim; d++) indices[d] = wk_none(b);
  indices[dim] = index;
  return wk_list(b, indices, dim + 1);
}

wk_val wk_window_positions(wk_builder *b, wk_dim count, wk_dim step, wk_dim width, wk_dim spacing) {
  wk_val starts = wk_mul(b, wk_iota(b, count), step);
  return wk_add(b, wk_unsqueeze(b, starts, 1), wk_mul(b, wk_iota(b, width), spacing));
}

wk_val wk_scalar_like(wk_builder *b, wk_val x, wk_val scalar) {
  return wk_full(b, &(wk_type){x->type.dtype}, scalar);
}

wk_val wk_keep_where(wk_builder *b, wk_val mask, wk_val x) {
  return wk_where(b, mask, x, wk_scalar_like(b, x, wk_int(b, 0)));
}
