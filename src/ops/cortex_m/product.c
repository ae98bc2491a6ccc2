// The cortex_m:: matrix products, each as a filter of one tap over its rows.
#include "ops/cortex_m/filter.h"

// Dimensions before the last four must be row-major.
static wk_int8_image as_rows(const wk_tensor *t) {
  wk_int8_image rows = {t->data, {1, 1, 1, 1}};
  for (int d = 0; d < t->type.rank; d++) {
    int axis = d + 4 - t->type.rank < 0 ? WK_N : d + 4 - t->type.rank;
    rows.size[axis] *= (ptrdiff_t)t->type.size[d];
    if (t->type.size[d] != 1 || axis == WK_C) rows.step[axis] = (ptrdiff_t)t->stride[d];
  }
  return rows;
}

static wick_status product_shape(wk_call *c, int weights, int rank) {
  WK_TRY(wk_expect_tensor(c, weights, WICK_INT8, rank));
  const wk_type *left = &c->arg[0].tensor.type, *right = &c->arg[weights].tensor.type;
  bool fits = left->rank > 0 && right->size[rank - 1] != 0 &&
              wk_dim_may_equal(c->sym, left->size[left->rank - 1], right->size[rank - 1]) &&
              (rank == 2 || wk_dim_may_equal(c->sym, left->size[0], right->size[0]));
  WK_REQUIRE(c->err, fits, "cannot multiply %s by the transpose of %s", wk_type_text(c->sym, left).text,
             wk_type_text(c->sym, right).text);
  wk_set_result(c, 0, left);
  c->out[0].tensor.type.size[left->rank - 1] = right->size[rank - 2];
  return WICK_OK;
}

// With `batched`, each of the first dimension's items has weights of its own.
static wick_status multiply(wk_call *c, wk_filter f, int32_t multiplier, int32_t shift, bool batched) {
  const wk_tensor *in = &c->arg[0].tensor, *out = &c->out[0].tensor;
  WK_TRY(wk_expect_result(c, WICK_INT8));
  WK_REQUIRE_SUPPORT(c->err, in->type.rank <= 4 || (wk_is_dense(in) && wk_is_dense(out)),
                     "a tensor of %d dimensions is not row-major", in->type.rank);
  if (wk_numel(NULL, &out->type) == 0) return WICK_OK;
  int32_t multipliers[WK_BLOCK], shifts[WK_BLOCK];
  for (int i = 0; i < WK_BLOCK; i++) multipliers[i] = multiplier, shifts[i] = shift;
  f.requantiser.multipliers = multipliers;
  f.requantiser.shifts = shifts;
  f.shares_scale = true;
  f.window = WK_POINT_WINDOW;
  f.in = as_rows(in);
  f.out = as_rows(out);
  f.group_size = f.in.size[WK_C];
  ptrdiff_t batch = batched ? f.in.size[WK_H] : 1;
  if (batched) f.in.size[WK_H] = f.out.size[WK_H] = 1;
  for (;; f.weights += f.out.size[WK_C] * f.group_size, f.in.data += f.in.step[WK_H],
          f.out.data += f.out.step[WK_H]) {
    wk_apply_filter(&f);
    if (--batch == 0) return WICK_OK;
  }
}

enum {
  INPUT,
  WEIGHTS,
  BIAS,
  KERNEL_SUM,
  INPUT_OFFSET,
  FILTER_OFFSET,
  OUTPUT_OFFSET,
  MULTIPLIERS,
  SHIFTS,
  MAX,
  MIN
};

static wick_status linear_shape(wk_call *c) {
  WK_TRY(wk_expect_tensor(c, INPUT, WICK_INT8, -1));
  WK_TRY(product_shape(c, WEIGHTS, 2));
  for (int i = BIAS; i <= KERNEL_SUM; i++)
    WK_TRY(wk_expect_channels(c, i, c->arg[WEIGHTS].tensor.type.size[0]));
  for (int i = INPUT_OFFSET; i <= FILTER_OFFSET; i++) WK_TRY(wk_expect_offset(c, i));
  WK_TRY(wk_expect_int8(c, OUTPUT_OFFSET));
  for (int i = MULTIPLIERS; i <= SHIFTS; i++) {
    const wk_arg *list = &c->arg[i];
    WK_REQUIRE(c->err,
               list->list.count > 0 && list->list.ints[0] >= INT32_MIN && list->list.ints[0] <= INT32_MAX,
               "needs a multiplier and a shift that fit in int32");
  }
  return wk_expect_clamp(c, MIN, MAX);
}

// A kernel sum holds the bias, and all that the input's offset adds. Only the first multiplier counts.
static wick_status linear_run(wk_call *c) {
  WK_TRY(wk_expect_row_major(c, 1 << WEIGHTS | 1 << BIAS | 1 << KERNEL_SUM));
  bool has_sum = c->arg[KERNEL_SUM].kind == WK_TENSOR;
  const wk_arg *bias = &c->arg[has_sum ? KERNEL_SUM : BIAS];
  wk_filter f = {.weights = c->arg[WEIGHTS].tensor.data,
                 .input_offset = has_sum ? 0 : wk_int_arg(c, INPUT_OFFSET),
                 .weight_offset = wk_int_arg(c, FILTER_OFFSET),
                 .requantiser = {bias->kind == WK_TENSOR ? bias->tensor.data : NULL,
                                 .offset = wk_int_arg(c, OUTPUT_OFFSET), .min = wk_int_arg(c, MIN),
                                 .max = wk_int_arg(c, MAX)}};
  return multiply(c, f, (int32_t)c->arg[MULTIPLIERS].list.ints[0], (int32_t)c->arg[SHIFTS].list.ints[0], false);
}

WK_CORTEX_M_OP(cortex_m_linear, "quantized_linear",
               "Tensor input, Tensor weights, Tensor? bias, Tensor? kernel_sum, int input_offset, "
               "int filter_offset, int output_offset, int[] requantize_multipliers, int[] requantize_shifts, "
               "int activation_max, int activation_min",
               linear_shape, linear_run);

// The operands' "zero points" are offsets.
enum { LEFT, LEFT_OFFSET, RIGHT, RIGHT_OFFSET, ZERO_POINT, MULTIPLIER, SHIFT };

static wick_status batch_shape(wk_call *c) {
  WK_TRY(wk_expect_tensor(c, LEFT, WICK_INT8, 3));
  WK_TRY(wk_expect_offset(c, LEFT_OFFSET));
  WK_TRY(wk_expect_offset(c, RIGHT_OFFSET));
  WK_TRY(wk_expect_int8(c, ZERO_POINT));
  WK_TRY(wk_expect_int32s(c, MULTIPLIER, 2));
  return product_shape(c, RIGHT, 3);
}

static wick_status batch_run(wk_call *c) {
  WK_TRY(wk_expect_row_major(c, 1 << RIGHT));
  wk_filter f = {.weights = c->arg[RIGHT].tensor.data,
                 .input_offset = wk_int_arg(c, LEFT_OFFSET),
                 .weight_offset = wk_int_arg(c, RIGHT_OFFSET),
                 .requantiser = {.offset = wk_int_arg(c, ZERO_POINT), .min = INT8_MIN, .max = INT8_MAX}};
  return multiply(c, f, wk_int_arg(c, MULTIPLIER), wk_int_arg(c, SHIFT), true);
}

WK_CORTEX_M_OP(cortex_m_batch_matmul, "quantized_batch_matmul",
               "Tensor lhs, int lhs_zero_point, Tensor rhs_transposed, int rhs_zero_point, "
               "int output_zero_point, int output_multiplier, int output_shift, Tensor scratch",
               batch_shape, batch_run);
