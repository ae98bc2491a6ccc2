// Layer, RMS, group and batch norms.
#include <float.h>
#include <math.h>

#include "backends/tosa/lower/recipe.h"

enum { LAYER, RMS, GROUP };
enum { WEIGHT = 2, BIAS, LONGEST_ROW = 1 << 18 };

// A norm's input, with the dimensions that it normalises over.
typedef struct {
  tosa_view x;
  unsigned dims;
  double eps;
} rows;

static int64_t row_length(const wk_node *n) {
  const wk_type *type = &n->in[0]->type;
  if (n->op == &wk_op_group_norm) return wk_numel(NULL, type) / type->size[0] / n->in[1]->i;
  return tosa_reduced_count(type, ~0U << (type->rank - n->in[1]->count));
}

static rows rows_of(const tosa_call *c) {
  const wk_node *n = c->n;
  tosa_view x = tosa_in(c, 0);
  double eps = tosa_real(n->in[n->in_count - 1]);
  if (c->detail != GROUP) return (rows){x, ~0U << (x.type.rank - n->in[1]->count), eps};
  int64_t groups = n->in[1]->i, channels = x.type.size[1] / groups;
  return (rows){TOSA_RESHAPED(x, x.type.size[0], groups, channels, row_length(n) / channels), ~0U << 2, eps};
}

// A parameter with a value for each channel, shaped to broadcast with the input.
static tosa_view along_channels(const tosa_call *c, int index) {
  tosa_view x = tosa_in(c, index);
  int64_t sizes[TOSA_MAX_RANK] = {tosa_count(x), 1, 1, 1, 1, 1};
  return tosa_reshape(x, sizes, c->n->in[0]->type.rank - 1);
}

// The weight or bias, or else `absent` as a constant.
static tosa_view parameter(const tosa_call *c, int index, double absent) {
  if ((index == BIAS && c->detail == RMS) || wk_is_none(c->n->in[index]))
    return tosa_number(c->w, WICK_FLOAT32, absent);
  return c->detail == GROUP ? along_channels(c, index) : tosa_in(c, index);
}

static bool is_just(tosa_view x, double number) {
  return tosa_is_constant(x) && tosa_count(x) == 1 && tosa_real_at(x, 0) == number;
}

static tosa_view in_input_shape(const tosa_call *c, tosa_view y) {
  return tosa_reshape(y, c->n->in[0]->type.size, c->n->in[0]->type.rank);
}

static tosa_view inverse_deviation(tosa_view variance, double eps) {
  return tosa_unary(TOSA_RSQRT, tosa_with_number(TOSA_ADD, variance, eps));
}

static tosa_view float_norm(const tosa_call *c) {
  rows r = rows_of(c);
  tosa_view x = c->detail == RMS ? r.x : tosa_sub(r.x, tosa_mean(r.x, r.dims));
  tosa_view y = in_input_shape(c, tosa_mul(x, inverse_deviation(tosa_mean(tosa_mul(x, x), r.dims), r.eps)));
  tosa_view weight = parameter(c, WEIGHT, 1), bias = parameter(c, BIAS, 0);
  if (!is_just(weight, 1)) y = tosa_mul(y, weight);
  return is_just(bias, 0) ? y : tosa_add(y, bias);
}

// y * weight + bias, for an int32 y within 2^16. The product and the bias each stay within 2^29.
static tosa_view integer_affine(tosa_view y, tosa_view weight, tosa_view bias) {
  if (is_just(weight, 1) && is_just(bias, 0)) return y;
  double step = fmax(fmax(tosa_reach(weight) / 0x1p13, tosa_reach(bias) / 0x1p29 / y.scale), FLT_MIN);
  double scale = y.scale * step;
  y = tosa_mul(y, tosa_widen(weight, step));
  return tosa_on_grid(is_just(bias, 0) ? y : tosa_add(y, tosa_widen(bias, scale)), scale, 0);
}

// Values get 7 more bits, which the mean needs. Their squares drop as many as keep the sum within int32.
static tosa_view integer_norm(const tosa_call *c) {
  enum { EXTRA_BITS = 7 };
  rows r = rows_of(c);
  double count = (double)row_length(c->n), step = ldexp(r.x.scale, -EXTRA_BITS);
  tosa_view x = tosa_widen(r.x, step);
  if (c->detail != RMS) {
    tosa_view sums = tosa_reduce(TOSA_REDUCE_SUM, tosa_widen(r.x, r.x.scale), r.dims);
    x = tosa_sub(x, tosa_widen(tosa_on_grid(sums, r.x.scale / count, 0), step));
  }
  double eps = r.eps * count / (step * step), largest = count * (c->detail == RMS ? 0x1p30 : 0x1p28) + eps;
  int dropped = 0;
  while (ldexp(largest, -dropped) > 0x1p30 && dropped < 62) dropped += 2;
  tosa_view squares = tosa_reduce(TOSA_REDUCE_SUM, tosa_mul_shift(x, x, dropped), r.dims);
  squares = tosa_with_number(TOSA_ADD, squares, fmin(fmax(nearbyint(ldexp(eps, -dropped)), 1), 0x1p30));
  // |x| / sqrt(squares) is at most about 2^(dropped / 2), so y is within 2^16.
  tosa_view y = tosa_mul_shift(x, tosa_integer_rsqrt(squares), dropped / 2 + 8);
  y = tosa_on_grid(in_input_shape(c, y), 0x1p8 * sqrt(count) / TOSA_RSQRT_UNIT, 0);
  return integer_affine(y, parameter(c, WEIGHT, 1), parameter(c, BIAS, 0));
}

static wick_status check_norm(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  WK_REQUIRE_SUPPORT(why, !is_integer || row_length(n) <= LONGEST_ROW,
                     "it normalises %lld elements together; the limit in int32 is %d (use more groups)",
                     (long long)row_length(n), LONGEST_ROW);
  return WICK_OK;
}

static tosa_view batch_norm(const tosa_call *c) {
  enum { GAIN = 1, OFFSET, MEAN, VARIANCE, EPS };
  tosa_view factor = inverse_deviation(along_channels(c, VARIANCE), tosa_real(c->n->in[EPS]));
  if (!wk_is_none(c->n->in[GAIN])) factor = tosa_mul(factor, along_channels(c, GAIN));
  tosa_view y = tosa_mul(tosa_sub(tosa_in(c, 0), along_channels(c, MEAN)), factor);
  return wk_is_none(c->n->in[OFFSET]) ? y : tosa_add(y, along_channels(c, OFFSET));
}

const tosa_recipe tosa_norm_recipes[] = {
    {&wk_op_layer_norm, float_norm, integer_norm, check_norm, .detail = LAYER},
    {&wk_op_rms_norm, float_norm, integer_norm, check_norm, .detail = RMS},
    {&wk_op_group_norm, float_norm, integer_norm, check_norm, .detail = GROUP},
    {&wk_op_batch_norm, batch_norm},
    {0},
};
