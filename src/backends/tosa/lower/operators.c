// TOSA's simple operators, on views.
#include "backends/tosa/lower/view.h"

enum { MOST_OPERANDS = 3 };

tosa_view tosa_pad(tosa_view x, const int64_t *before, const int64_t *after, double value) {
  int rank = x.type.rank;
  int64_t amounts[2 * TOSA_MAX_RANK], start[TOSA_MAX_RANK], sizes[TOSA_MAX_RANK];
  wk_type type = tosa_type_in(&x.type, x.order);
  for (int64_t axis = 0; axis < rank; axis++) {
    int d = x.order.at[axis];
    type.size[axis] += amounts[2 * axis] = before[d] > 0 ? before[d] : 0;
    type.size[axis] += amounts[2 * axis + 1] = after[d] > 0 ? after[d] : 0;
    start[d] = amounts[2 * axis] - before[d];
    sizes[d] = x.type.size[d] + before[d] + after[d];
  }
  if (wk_numel(NULL, &type) > tosa_count(x)) {
    tosa_tensor *padded =
        TOSA_OPERATOR(x.w, TOSA_PAD, &type, tosa_arrange(x, x.order), tosa_shape(x.w, amounts, 2 * rank),
                      tosa_scalar(x.w, type.dtype, value));
    x = tosa_view_like(x, padded, x.order, rank);
  }
  return tosa_slice(x, start, sizes);
}

tosa_view tosa_tile(tosa_view x, const int64_t *sizes) {
  wk_type type = tosa_type_in(&x.type, x.order);
  int64_t times[TOSA_MAX_RANK];
  for (int axis = 0; axis < x.type.rank; axis++) {
    times[axis] = sizes[x.order.at[axis]] / type.size[axis];
    type.size[axis] *= times[axis];
  }
  if (wk_numel(NULL, &type) == tosa_count(x)) return x;
  tosa_tensor *tiled =
      TOSA_OPERATOR(x.w, TOSA_TILE, &type, tosa_arrange(x, x.order), tosa_shape(x.w, times, type.rank));
  return tosa_view_like(x, tiled, x.order, type.rank);
}

tosa_view tosa_concat(const tosa_view *parts, int count, int dim) {
  if (count == 1) return parts[0];
  if (count > TOSA_MAX_LIST) {
    tosa_view halves[] = {tosa_concat(parts, count / 2, dim),
                          tosa_concat(parts + count / 2, count - count / 2, dim)};
    return tosa_concat(halves, 2, dim);
  }
  tosa_order order = tosa_shared_order(parts, count);
  tosa_tensor *in[TOSA_MAX_LIST];
  wk_type type = parts[0].type;
  type.size[dim] = 0;
  for (int i = 0; i < count; i++) {
    in[i] = tosa_arrange(parts[i], order);
    type.size[dim] += parts[i].type.size[dim];
  }
  type = tosa_type_in(&type, order);
  tosa_writer *w = parts[0].w;
  tosa_tensor *whole = tosa_operator(w, TOSA_CONCAT, &type, in, count);
  return tosa_view_like(parts[0], TOSA_WITH(w, whole, TOSA_NUMBER_FIELD(tosa_axis(order, dim))), order,
                        type.rank);
}

// `last` is one more operand, which does not broadcast, or NULL.
static tosa_view elementwise(tosa_op op, wick_dtype dtype, tosa_view *operands, int count, tosa_tensor *last) {
  wk_type type = {dtype};
  for (int i = 0; i < count; i++) (void)wk_broadcast(NULL, &type, &operands[i].type, NULL);
  for (int i = 0; i < count; i++) operands[i] = tosa_to_rank(operands[i], type.rank);
  tosa_order order = tosa_shared_order(operands, count);
  tosa_tensor *in[MOST_OPERANDS + 1];
  for (int i = 0; i < count; i++) in[i] = tosa_arrange(operands[i], order);
  in[count] = last;
  wk_type placed = tosa_type_in(&type, order);
  tosa_writer *w = operands[0].w;
  return (tosa_view){w, tosa_operator(w, op, &placed, in, count + (last != NULL)), type, order};
}

tosa_view tosa_unary(tosa_op op, tosa_view x) {
  if (op != TOSA_NEGATE) return elementwise(op, x.type.dtype, &x, 1, NULL);
  tosa_tensor *in = tosa_arrange(x, x.order), *zero_point = tosa_scalar(x.w, x.type.dtype, 0);
  x.tensor = TOSA_OPERATOR(x.w, op, &in->type, in, zero_point, zero_point);
  return x;
}

tosa_view tosa_mul_shift(tosa_view a, tosa_view b, int shift) {
  return elementwise(TOSA_MUL, a.type.dtype, (tosa_view[]){a, b}, 2, tosa_scalar(a.w, WICK_INT8, shift));
}

tosa_view tosa_binary(tosa_op op, tosa_view a, tosa_view b) {
  if (op == TOSA_MUL) return tosa_mul_shift(a, b, 0);
  bool compares = op == TOSA_EQUAL || op == TOSA_GREATER || op == TOSA_GREATER_EQUAL;
  tosa_view y = elementwise(op, compares ? WICK_BOOL : a.type.dtype, (tosa_view[]){a, b}, 2, NULL);
  if (op == TOSA_MAXIMUM || op == TOSA_MINIMUM) TOSA_WITH(y.w, y.tensor, TOSA_NUMBER_FIELD(TOSA_PROPAGATE_NAN));
  return y;
}

tosa_view tosa_with_number(tosa_op op, tosa_view x, double number) {
  return tosa_binary(op, x, tosa_number(x.w, x.type.dtype, number));
}

tosa_view tosa_as_bool(tosa_view x) {
  return x.type.dtype == WICK_BOOL ? x : tosa_unary(TOSA_LOGICAL_NOT, tosa_with_number(TOSA_EQUAL, x, 0));
}

tosa_view tosa_select(tosa_view condition, tosa_view a, tosa_view b) {
  tosa_view y = elementwise(TOSA_SELECT, a.type.dtype, (tosa_view[]){condition, a, b}, 3, NULL);
  return tosa_view_like(a, y.tensor, y.order, y.type.rank);
}

tosa_view tosa_clamp(tosa_view x, double min, double max) {
  tosa_field least = {TOSA_BYTES}, most = {TOSA_BYTES};
  wk_store_real(x.type.dtype, least.at, 0, min);
  wk_store_real(x.type.dtype, most.at, 0, max);
  tosa_tensor *in = x.tensor; // in whatever shape it has, so that it stays next to what made it
  x.tensor = TOSA_WITH(x.w, TOSA_OPERATOR(x.w, TOSA_CLAMP, &in->type, in), least, most,
                       TOSA_NUMBER_FIELD(TOSA_PROPAGATE_NAN));
  return x;
}

tosa_view tosa_reduce(tosa_op op, tosa_view x, unsigned dims) {
  for (int axis = 0; axis < x.type.rank; axis++) {
    int d = x.order.at[axis];
    if (!(dims >> d & 1) || x.type.size[d] == 1) continue;
    tosa_tensor *in = tosa_arrange(x, x.order);
    x.type.size[d] = 1;
    wk_type type = tosa_type_in(&x.type, x.order);
    tosa_field fields[] = {TOSA_NUMBER_FIELD(axis), TOSA_NUMBER_FIELD(TOSA_PROPAGATE_NAN)};
    x.tensor = tosa_with_fields(x.w, TOSA_OPERATOR(x.w, op, &type, in), fields,
                                op == TOSA_REDUCE_MAX || op == TOSA_REDUCE_MIN ? 2 : 1);
  }
  return x;
}
