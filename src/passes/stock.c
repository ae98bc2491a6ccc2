// Ways around the tensor kernels that ExecuTorch 1.6 gets wrong, and the arguments that it refuses.
#include "passes/stock.h"

#include <math.h>

#include "passes/formula.h"

// ---- Division. Of ExecuTorch's, only fmod of floats and floor division of ints are always right. ----

static wk_val floor_quotient_of_ints(wk_builder *b, wk_val x, wk_val y) {
  return WK_OP(b, div_mode, x, y, "floor");
}

// Where rounding the quotient down and towards zero differ, given what either leaves over.
static wk_val roundings_differ(wk_builder *b, wk_val x, wk_val y, wk_val rest) {
  return WK_OP(b, logical_and, WK_OP(b, ne, rest, 0), WK_OP(b, ne, WK_OP(b, lt, x, 0), WK_OP(b, lt, y, 0)));
}

// The stock kernel gives ints the dividend's sign, and rounds float64 to float32.
static wk_val remainder_in_parts(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], y = n->in[1];
  if (x->type.dtype == WICK_FLOAT32) return WK_KEEP;
  if (!wk_is_float(x->type.dtype)) return wk_sub(b, x, wk_mul(b, floor_quotient_of_ints(b, x, y), y));
  wk_val rest = WK_OP(b, fmod, x, y);
  return wk_where(b, roundings_differ(b, x, y, rest), wk_add(b, rest, y), rest);
}

// The stock kernels go through double, which drops the low bits of a large int64.
static wk_val truncated_quotient(wk_builder *b, wk_val x, wk_val y) {
  wk_val quotient = floor_quotient_of_ints(b, x, y);
  return wk_add(b, quotient, roundings_differ(b, x, y, wk_sub(b, x, wk_mul(b, quotient, y))));
}

static wk_val fmod_of_int64(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], y = n->in[1];
  return x->type.dtype == WICK_INT64 ? wk_sub(b, x, wk_mul(b, truncated_quotient(b, x, y), y)) : WK_KEEP;
}

// For floats the stock kernel leaves the quotient short of whole, and gives 0 // 0 as infinity.
static wk_val rounded_quotient(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], y = n->in[1];
  const char *mode = n->op == &wk_op_floor_divide ? "floor" : n->in[2]->s;
  if (!mode) return wk_div(b, x, y);
  if (strcmp(mode, "trunc") == 0) return x->type.dtype == WICK_INT64 ? truncated_quotient(b, x, y) : WK_KEEP;
  if (!wk_is_float(x->type.dtype)) return WK_KEEP;
  wk_val rest = WK_OP(b, fmod, x, y);
  wk_val borrow = wk_cast(b, roundings_differ(b, x, y, rest), x->type.dtype);
  wk_val quotient = WK_OP(b, round, wk_sub(b, wk_div(b, wk_sub(b, x, rest), y), borrow));
  return wk_where(b, WK_OP(b, eq, y, 0), wk_div(b, x, y), quotient);
}

// Likewise through double.
static wk_val power_by_squaring(wk_builder *b, const wk_node *n) {
  wk_val square = n->in[0], product = NULL;
  double known;
  if (square->type.dtype != WICK_INT64 || !wk_known_number(b->graph, n->in[1], &known) || known < 2)
    return WK_KEEP;
  for (int64_t exponent = n->in[1]->i; exponent > 0; exponent /= 2) {
    if (exponent % 2) product = product ? wk_mul(b, product, square) : square;
    square = wk_mul(b, square, square);
  }
  return product;
}

static wk_val has_bits_left(wk_builder *b, const wk_val *carried, void *user) {
  (void)user;
  return WK_OP(b, any, WK_OP(b, gt, carried[2], 0));
}

// Carries the product, the base squared so far, and the exponent's remaining bits.
static wk_val take_lowest_bit(wk_builder *b, const wk_val *carried, void *user) {
  (void)user;
  wk_val is_set = WK_OP(b, ne, WK_OP(b, bitwise_and, carried[2], 1), 0);
  wk_val product = wk_where(b, is_set, wk_mul(b, carried[0], carried[1]), carried[0]);
  return WK_LIST_OF(b, product, wk_mul(b, carried[1], carried[1]),
                    floor_quotient_of_ints(b, carried[2], wk_int(b, 2)));
}

static wk_val power_in_a_loop(wk_builder *b, const wk_node *n) {
  const wk_type *type = &n->out[0]->type;
  if (type->dtype != WICK_INT64) return WK_KEEP;
  wk_val base = wk_expand_as(b, n->in[0], type);
  wk_val start = WK_LIST_OF(b, wk_full(b, type, wk_int(b, 1)), base, WK_OP(b, abs, n->in[1]));
  wk_val power = wk_while(b, start, has_bits_left, take_lowest_bit, NULL)->item[0];
  wk_val is_fraction = WK_OP(b, logical_and, WK_OP(b, lt, n->in[1], 0), WK_OP(b, ne, WK_OP(b, abs, base), 1));
  return wk_where(b, is_fraction, 0, power);
}

// ---- Sums and pooling ----

// ExecuTorch's optimised library does a sum over one dimension in float32, whatever the dtype.
static wk_val sum_over_two_dimensions(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], dims = n->in[1];
  if (x->type.dtype == WICK_FLOAT32 || dims->count != 1 || x->type.rank == 0) return WK_KEEP;
  wk_val both = WK_LIST_OF(b, wk_axis(b, wk_static_int(b, dims->item[0]), x->type.rank), x->type.rank);
  wk_val sum = WK_OP(b, sum, wk_unsqueeze(b, x, -1), both, wk_bool(b, false), n->in[3]);
  return wk_reshape_as(b, sum, &n->out[0]->type);
}

static const char keep_nans[] = "portable: pool the NaNs too";

// The stock kernel passes over a NaN.
static wk_val pool_with_nans(wk_builder *b, const wk_node *n) {
  for (const wk_trace *frame = n->trace; frame; frame = frame->earlier)
    if (frame->rule == keep_nans) return WK_KEEP;
  if (!wk_is_float(n->in[0]->type.dtype)) return WK_KEEP;
  wk_val *in = wk_copy_operands(b, n);
  const wk_val *numbers = wk_call_again(b, n, in)->item;
  in[0] = wk_cast(b, WK_OP(b, isnan, in[0]), WICK_UINT8);
  const wk_val *nans = wk_call_again(b, n, in)->item;
  wk_val has_nan = wk_cast(b, nans[0], WICK_BOOL);
  return WK_LIST_OF(b, wk_where(b, has_nan, (double)NAN, numbers[0]),
                    wk_where(b, has_nan, nans[1], numbers[1]));
}

// ---- Arguments ----

// For kernels that cannot find dimension 0 of a 0-d tensor.
static wk_val as_one_dimension(wk_builder *b, const wk_node *n) {
  if (n->in[0]->type.rank > 0) return WK_KEEP;
  wk_val *in = wk_copy_operands(b, n);
  in[0] = wk_flatten(b, in[0]);
  wk_val result = wk_call_again(b, n, in);
  if (n->out_count == 1) return wk_reshape_as(b, result, &n->out[0]->type);
  return WK_LIST_OF(b, wk_reshape(b, result->item[0], n->out[0]->type.size, 0),
                    wk_reshape(b, result->item[1], n->out[1]->type.size, 0));
}

static wk_val index_as_int64(wk_builder *b, const wk_node *n) {
  enum { INDEX = 2 };
  if (n->in[INDEX]->type.dtype == WICK_INT64) return WK_KEEP;
  wk_val *in = wk_copy_operands(b, n);
  in[INDEX] = wk_cast(b, in[INDEX], WICK_INT64);
  return wk_call_again(b, n, in);
}

// For flags that change nothing in a dense graph, but that the kernel refuses.
static wk_val default_flags(wk_builder *b, const wk_node *n) {
  wk_val *in = wk_copy_operands(b, n);
  bool changed = false;
  for (int i = 1; i < n->in_count; i++) {
    const wk_param *param = &n->signature->params[i];
    bool is_set = param->optional ? !wk_is_none(in[i]) : param->type == WK_PARAM_BOOL && in[i]->i;
    if (is_set) in[i] = NULL;
    changed |= is_set;
  }
  return changed ? wk_call_again(b, n, in) : WK_KEEP;
}

// The stock kernel refuses the negative amounts that crop.
static wk_val pad_then_crop(wk_builder *b, const wk_node *n) {
  wk_symbols *sym = b->sym;
  wk_val x = n->in[0], pad = n->in[1];
  wk_dim *grow = WK_ARRAY(b->job, wk_dim, pad->count);
  bool crops = false;
  for (int i = 0; i < pad->count; i++) {
    crops |= wk_dim_range(sym, pad->item[i]->i).min < 0;
    grow[i] = wk_dim_max(sym, pad->item[i]->i, 0);
  }
  if (!crops) return WK_KEEP;
  x = WK_OP(b, constant_pad, x, wk_ints(b, grow, pad->count), n->in[2]);
  for (int i = 0; i < pad->count; i += 2) {
    int dim = x->type.rank - 1 - i / 2;
    wk_dim start = wk_dim_sub(sym, grow[i], pad->item[i]->i);
    x = wk_slice(b, x, dim, start, wk_dim_add(sym, start, n->out[0]->type.size[dim]));
  }
  return x;
}

#define NEEDS_A_DIMENSION(op) \
  { "portable: 0-d as 1-d", &wk_op_##op, as_one_dimension }

const wk_rule wk_stock_rules[] = {
    {"portable: remainder in parts", &wk_op_remainder, remainder_in_parts},
    {"portable: exact fmod", &wk_op_fmod, fmod_of_int64},
    {"portable: exact quotient", &wk_op_div_mode, rounded_quotient},
    {"portable: exact quotient", &wk_op_floor_divide, rounded_quotient},
    {"portable: power by squaring", &wk_op_pow_scalar, power_by_squaring},
    {"portable: power by squaring", &wk_op_pow, power_in_a_loop},
    {"portable: sum in the operand's dtype", &wk_op_sum, sum_over_two_dimensions},
    {keep_nans, &wk_op_max_pool2d_with_indices, pool_with_nans},
    NEEDS_A_DIMENSION(sum),
    NEEDS_A_DIMENSION(mean),
    NEEDS_A_DIMENSION(prod),
    NEEDS_A_DIMENSION(var),
    NEEDS_A_DIMENSION(var_mean),
    NEEDS_A_DIMENSION(amax),
    NEEDS_A_DIMENSION(amin),
    NEEDS_A_DIMENSION(any),
    NEEDS_A_DIMENSION(argmax),
    NEEDS_A_DIMENSION(argmin),
    NEEDS_A_DIMENSION(max_dim),
    NEEDS_A_DIMENSION(min_dim),
    NEEDS_A_DIMENSION(cumsum),
    NEEDS_A_DIMENSION(cummin),
    NEEDS_A_DIMENSION(topk),
    NEEDS_A_DIMENSION(unfold),
    NEEDS_A_DIMENSION(softmax),
    NEEDS_A_DIMENSION(log_softmax),
    {"portable: an int64 index", &wk_op_gather, index_as_int64},
    {"portable: an int64 index", &wk_op_scatter, index_as_int64},
    {"portable: an int64 index", &wk_op_scatter_value, index_as_int64},
    {"portable: an int64 index", &wk_op_scatter_add, index_as_int64},
    {"portable: default flags", &wk_op_cast, default_flags},
    {"portable: default flags", &wk_op_clone, default_flags},
    {"portable: default flags", &wk_op_expand, default_flags},
    {"portable: pad, then crop", &wk_op_constant_pad, pad_then_crop},
    {0},
};
