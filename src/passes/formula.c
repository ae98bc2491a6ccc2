#include "passes/formula.h"

int wk_axis(wk_builder *b, int64_t dim, int rank) {
  wick_error err;
  if (wk_wrap_dim(&dim, rank, &err) != WICK_OK) wk_refuse(b, "%s", err.text);
  return (int)dim;
}

bool wk_is_last_axis(wk_builder *b, wk_val dim, wk_val of) {
  if (dim->kind == WK_LIST && dim->count == 1) dim = dim->item[0];
  return dim->kind == WK_INT && wk_axis(b, dim->i, of->type.rank) == of->type.rank - 1;
}

wk_dim wk_size(wk_builder *b, wk_val x, int64_t dim) {
  int axis = wk_axis(b, dim, x->type.rank);
  return x->type.rank ? x->type.size[axis] : 1;
}

int64_t wk_static_int(wk_builder *b, wk_val v) {
  if ((v->kind != WK_INT && v->kind != WK_BOOL) || wk_dim_is_symbolic(b->sym, v->i)) {
    wk_refuse(b, "an integer argument must be known at compile time");
  }
  return v->i;
}

double wk_static_real(wk_builder *b, wk_val v) {
  double number;
  if (!wk_known_number(b->graph, v, &number)) wk_refuse(b, "a numeric argument must be known at compile time");
  return number;
}

bool wk_is_exactly(const wk_builder *b, wk_val v, double number) {
  double known;
  return wk_known_number(b->graph, v, &known) && known == number;
}

static void require_rank(wk_builder *b, int rank) {
  if (rank > WK_MAX_RANK) wk_refuse(b, "rank %d is over the limit of %d", rank, WK_MAX_RANK);
}

int wk_read_dims(wk_builder *b, wk_val list, wk_dim *dims) {
  require_rank(b, list->count);
  for (int i = 0; i < list->count; i++) dims[i] = list->item[i]->i;
  return list->count;
}

wick_dtype wk_common_dtype(wk_val x, wk_val y) {
  wk_arg args[] = {{.kind = x->kind, .tensor.type = x->type}, {.kind = y->kind, .tensor.type = y->type}};
  return wk_result_dtype(args, 2);
}

wk_val wk_cast(wk_builder *b, wk_val x, wick_dtype dtype) {
  return x->type.dtype == dtype ? x : WK_OP(b, cast, x, (bool)false, wk_none(b), dtype);
}

wk_val wk_to_float(wk_builder *b, wk_val x) {
  return wk_is_float(x->type.dtype) || wk_is_complex(x->type.dtype) ? x : wk_cast(b, x, WICK_FLOAT32);
}

wk_val wk_to_compute(wk_builder *b, wk_val x) { return wk_cast(b, x, wk_promote(x->type.dtype, WICK_FLOAT32)); }

wk_val wk_widen_half(wk_builder *b, wk_val x) {
  return x->kind == WK_TENSOR && wk_is_float(x->type.dtype) ? wk_to_compute(b, x) : x;
}

// A view or expand to `sizes`, unless that gives the sizes that `x` has.
static wk_val resized(wk_builder *b, const wk_op *op, wk_val x, const wk_dim *sizes, int rank) {
  wk_val result = wk_call_op(b, op, WK_VALUES(b, x, wk_ints(b, sizes, rank)), 2);
  return wk_same_sizes(&result->type, &x->type) ? x : result;
}

wk_val wk_reshape(wk_builder *b, wk_val x, const wk_dim *sizes, int rank) {
  return resized(b, &wk_op_view, x, sizes, rank);
}
wk_val wk_expand(wk_builder *b, wk_val x, const wk_dim *sizes, int rank) {
  return resized(b, &wk_op_expand, x, sizes, rank);
}
wk_val wk_reshape_as(wk_builder *b, wk_val x, const wk_type *shape) {
  return wk_reshape(b, x, shape->size, shape->rank);
}

wk_val wk_expand_as(wk_builder *b, wk_val x, const wk_type *shape) {
  return wk_expand(b, x, shape->size, shape->rank);
}

wk_val wk_flatten(wk_builder *b, wk_val x) { return WK_RESHAPE(b, x, wk_numel(b->sym, &x->type)); }

wk_val wk_permute(wk_builder *b, wk_val x, const int64_t *dims) {
  int64_t order[WK_MAX_RANK];
  bool moves = false;
  for (int d = 0; d < x->type.rank; d++) {
    order[d] = wk_axis(b, dims[d], x->type.rank);
    moves |= order[d] != d;
  }
  return moves ? WK_OP(b, permute, x, wk_ints(b, order, x->type.rank)) : x;
}

wk_val wk_transpose(wk_builder *b, wk_val x, int64_t dim0, int64_t dim1) {
  int first = wk_axis(b, dim0, x->type.rank), second = wk_axis(b, dim1, x->type.rank);
  int64_t order[WK_MAX_RANK] = {0};
  for (int d = 0; d < x->type.rank; d++) order[d] = d == first ? second : d == second ? first : d;
  return wk_permute(b, x, order);
}

wk_val wk_move_dim(wk_builder *b, wk_val x, int64_t from, int64_t to) {
  int source = wk_axis(b, from, x->type.rank), target = wk_axis(b, to, x->type.rank);
  int64_t order[WK_MAX_RANK] = {0};
  for (int d = 0, other = 0; d < x->type.rank; d++) {
    other += d != target && other == source;
    order[d] = d == target ? source : other++;
  }
  return wk_permute(b, x, order);
}

wk_val wk_slice(wk_builder *b, wk_val x, int64_t dim, wk_dim start, wk_dim end) {
  wk_val part = WK_OP(b, slice, x, wk_axis(b, dim, x->type.rank), start, end, 1);
  return wk_same_sizes(&part->type, &x->type) ? x : part;
}

wk_val wk_unsqueeze(wk_builder *b, wk_val x, int64_t dim) {
  int rank = x->type.rank + 1, axis = wk_axis(b, dim, rank);
  require_rank(b, rank);
  wk_dim sizes[WK_MAX_RANK];
  for (int d = 0; d < rank; d++) sizes[d] = d == axis ? 1 : x->type.size[d - (d > axis)];
  return wk_reshape(b, x, sizes, rank);
}

wk_val wk_squeeze(wk_builder *b, wk_val x, int64_t dim) {
  int axis = wk_axis(b, dim, x->type.rank);
  if (x->type.rank == 0) return x;
  wk_dim sizes[WK_MAX_RANK] = {0};
  for (int d = 0; d < x->type.rank - 1; d++) sizes[d] = x->type.size[d + (d >= axis)];
  return wk_reshape(b, x, sizes, x->type.rank - 1);
}

wk_val wk_full(wk_builder *b, const wk_type *type, wk_val scalar) {
  return WK_OP(b, full, wk_ints(b, type->size, type->rank), scalar, type->dtype);
}

wk_val wk_zeros(wk_builder *b, const wk_type *type) { return wk_full(b, type, wk_int(b, 0)); }

wk_val wk_iota(wk_builder *b, wk_dim count) { return WK_OP(b, arange, 0, count, 1, WICK_INT64); }

wk_val wk_absent_result(wk_builder *b, wick_dtype dtype) { return wk_zeros(b, &(wk_type){dtype, 1, {0}}); }

bool wk_is_among(const wk_op *op, const wk_op *const *ops) {
  while (*ops && *ops != op) ops++;
  return *ops != NULL;
}

wk_val wk_first_argument(wk_builder *b, const wk_val *in) {
  (void)b;
  return in[0];
}
