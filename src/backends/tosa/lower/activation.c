// Functions of one tensor: formulas in float, and tables in integers.
#include <math.h>

#include "backends/tosa/lower/layer.h"
#include "passes/formula.h"

enum { LARGEST_POWER = 16 };

static tosa_view times(tosa_view x, double factor) {
  return factor == 1 ? x : tosa_with_number(TOSA_MUL, x, factor);
}
static tosa_view plus(tosa_view x, double term) { return tosa_with_number(TOSA_ADD, x, term); }
static tosa_view is_positive(tosa_view x) { return tosa_with_number(TOSA_GREATER, x, 0); }
static tosa_view square_root(tosa_view x) { return tosa_unary(TOSA_RECIPROCAL, tosa_unary(TOSA_RSQRT, x)); }

static tosa_view direct(const tosa_call *c) { return tosa_unary((tosa_op)c->detail, tosa_in(c, 0)); }
static tosa_view sqrt_of(const tosa_call *c) { return square_root(tosa_in(c, 0)); }
static tosa_view logarithm(const tosa_call *c) {
  return times(tosa_unary(TOSA_LOG, tosa_in(c, 0)), c->detail == 2 ? M_LOG2E : M_LOG10E);
}

static tosa_view clamp(const tosa_call *c) {
  double min, max;
  (void)tosa_clamp_bounds(c->g, c->n, &min, &max);
  return tosa_clamp(tosa_in(c, 0), min, max);
}

static wick_status check_clamp(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)is_integer;
  double min, max;
  WK_REQUIRE_SUPPORT(why, tosa_clamp_bounds(g, n, &min, &max),
                     "a bound is NaN; needs numbers (leave that bound out)");
  return WICK_OK;
}

static tosa_view hard_gate(tosa_view x) { return times(tosa_clamp(plus(x, 3), 0, 6), 1.0 / 6); }
static tosa_view hardsigmoid(const tosa_call *c) { return hard_gate(tosa_in(c, 0)); }
static tosa_view hardswish(const tosa_call *c) { return tosa_mul(tosa_in(c, 0), hard_gate(tosa_in(c, 0))); }
static tosa_view silu(const tosa_call *c) {
  return tosa_mul(tosa_in(c, 0), tosa_unary(TOSA_SIGMOID, tosa_in(c, 0)));
}

// x / 2 * (1 + erf(x / sqrt 2)), or with tanh(sqrt(2 / pi) * (x + 0.044715 x^3)) for the erf
static tosa_view gelu(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0), gate = tosa_unary(TOSA_ERF, times(x, M_SQRT1_2));
  if (strcmp(c->n->in[1]->s, "tanh") == 0) {
    tosa_view cubic = tosa_add(x, times(tosa_mul(tosa_mul(x, x), x), 0.044715));
    gate = tosa_unary(TOSA_TANH, times(cubic, M_2_SQRTPI * M_SQRT1_2));
  }
  return tosa_mul(times(x, 0.5), plus(gate, 1));
}

static tosa_view leaky_relu(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0);
  return tosa_select(is_positive(x), x, times(x, tosa_real(c->n->in[1])));
}

// exp(x) - 1 = 2 t / (1 - t), with t = tanh(x / 2), keeps its digits near 0. It is for x of at most 0.
static tosa_view exp_less_one(tosa_view x) {
  tosa_view t = tosa_unary(TOSA_TANH, times(x, 0.5));
  return tosa_mul(t, tosa_unary(TOSA_RECIPROCAL, plus(times(t, -0.5), 0.5)));
}

static tosa_view expm1_of(tosa_view x) {
  return tosa_select(tosa_with_number(TOSA_GREATER, x, 1), plus(tosa_unary(TOSA_EXP, x), -1), exp_less_one(x));
}

static tosa_view exponential_less_one(const tosa_call *c) { return expm1_of(tosa_in(c, 0)); }

static tosa_view elu(const tosa_call *c) {
  enum { ALPHA = 1, SCALE, INPUT_SCALE };
  const wk_val *in = c->n->in;
  tosa_view x = tosa_in(c, 0), below = expm1_of(times(x, tosa_real(in[INPUT_SCALE])));
  return times(tosa_select(is_positive(x), x, times(below, tosa_real(in[ALPHA]))), tosa_real(in[SCALE]));
}

// Near 0, where 1 + x would lose the digits of x, three terms of the series.
static tosa_view logarithm_of_one_plus(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0), series = tosa_mul(x, plus(tosa_mul(x, plus(times(x, 1.0 / 3), -0.5)), 1));
  return tosa_select(tosa_with_number(TOSA_GREATER, tosa_unary(TOSA_ABS, x), 0.02),
                     tosa_unary(TOSA_LOG, plus(x, 1)), series);
}

static tosa_view truncated(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0);
  return tosa_select(is_positive(x), tosa_unary(TOSA_FLOOR, x), tosa_unary(TOSA_CEIL, x));
}

// Halves go to the even neighbour.
static tosa_view rounded(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0), below = tosa_unary(TOSA_FLOOR, x), fraction = tosa_sub(x, below);
  tosa_view nearest = tosa_select(tosa_with_number(TOSA_GREATER, fraction, 0.5), plus(below, 1), below);
  tosa_view even = times(tosa_unary(TOSA_CEIL, times(below, 0.5)), 2);
  return tosa_select(tosa_with_number(TOSA_EQUAL, fraction, 0.5), even, nearest);
}

static tosa_view sign(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0), zero = tosa_number(c->w, WICK_FLOAT32, 0);
  tosa_view rest = tosa_select(tosa_binary(TOSA_GREATER, zero, x), tosa_number(c->w, WICK_FLOAT32, -1), zero);
  return tosa_select(is_positive(x), tosa_number(c->w, WICK_FLOAT32, 1), rest);
}

static tosa_view whole_power(tosa_view x, int power) {
  if (power == 1) return x;
  tosa_view half = whole_power(x, power / 2), square = tosa_mul(half, half);
  return power % 2 ? tosa_mul(square, x) : square;
}

// TOSA's POW is undefined for a negative base, so it is not used.
static tosa_view power(const tosa_call *c) {
  double exponent = tosa_real(c->n->in[1]);
  tosa_view x = tosa_in(c, 0);
  if (fabs(exponent) == 0.5) return exponent > 0 ? square_root(x) : tosa_unary(TOSA_RSQRT, x);
  if (exponent != floor(exponent)) {
    // log(-inf) is NaN, but -inf to such a power is what +inf gives.
    x = tosa_select(tosa_with_number(TOSA_EQUAL, x, -INFINITY), tosa_number(c->w, WICK_FLOAT32, INFINITY), x);
    return tosa_unary(TOSA_EXP, times(tosa_unary(TOSA_LOG, x), exponent));
  }
  return whole_power(exponent < 0 ? tosa_unary(TOSA_RECIPROCAL, x) : x, (int)fabs(exponent));
}

static wick_status check_power(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  double exponent = tosa_real(n->in[1]);
  WK_REQUIRE_SUPPORT(why, is_integer || (exponent != 0 && fabs(exponent) <= LARGEST_POWER),
                     "the exponent is %g; the limit is %d either way, and not 0 (take the power in steps)",
                     exponent, LARGEST_POWER);
  return WICK_OK;
}

// The node's own kernel works out the entries.
static tosa_view table(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0);
  float reals[TOSA_TABLE_SIZE];
  for (int i = 0; i < TOSA_TABLE_SIZE; i++) reals[i] = (float)(i + INT8_MIN - x.zero_point) * (float)x.scale;
  wk_builder *b = wk_open(c->g, c->n->region, NULL, c->n, NULL);
  wk_val *args = wk_copy_operands(b, c->n);
  args[0] = wk_literal_tensor(b, &(wk_type){WICK_FLOAT32, 1, {TOSA_TABLE_SIZE}}, reals);
  tosa_view results = tosa_constant(c, wk_call_op(b, c->n->op, args, c->n->in_count), WICK_FLOAT32);
  wk_close(b, NULL);
  int8_t entries[TOSA_TABLE_SIZE];
  for (int i = 0; i < TOSA_TABLE_SIZE; i++)
    entries[i] = (int8_t)tosa_steps_on(c->grid, tosa_real_at(results, i));
  return tosa_on_grid(tosa_table(x, entries), c->grid.scale, c->grid.zero_point);
}

#define DIRECT(name, tosa) \
  { &wk_op_##name, direct, table, .detail = TOSA_##tosa }
#define TABLE_ONLY(name) \
  { &wk_op_##name, NULL, table }

const tosa_recipe tosa_activation_recipes[] = {
    {&wk_op_relu, clamp, table},
    {&wk_op_clamp, clamp, table, check_clamp},
    {&wk_op_hardtanh, clamp, table, check_clamp},
    {&wk_op_hardsigmoid, hardsigmoid, table},
    {&wk_op_hardswish, hardswish, table},
    {&wk_op_silu, silu, table},
    {&wk_op_gelu, gelu, table},
    {&wk_op_leaky_relu, leaky_relu, table},
    {&wk_op_elu, elu, table},
    {&wk_op_sqrt, sqrt_of, table},
    {&wk_op_expm1, exponential_less_one, table},
    {&wk_op_log1p, logarithm_of_one_plus, table},
    {&wk_op_log2, logarithm, table, .detail = 2},
    {&wk_op_log10, logarithm, table, .detail = 10},
    {&wk_op_trunc, truncated, table},
    {&wk_op_round, rounded, table},
    {&wk_op_sign, sign, table},
    {&wk_op_pow_scalar, power, table, check_power},
    DIRECT(abs, ABS),
    DIRECT(ceil, CEIL),
    DIRECT(cos, COS),
    DIRECT(erf, ERF),
    DIRECT(exp, EXP),
    DIRECT(floor, FLOOR),
    DIRECT(log, LOG),
    DIRECT(neg, NEGATE),
    DIRECT(reciprocal, RECIPROCAL),
    DIRECT(rsqrt, RSQRT),
    DIRECT(sigmoid, SIGMOID),
    DIRECT(sin, SIN),
    DIRECT(tanh, TANH),
    TABLE_ONLY(acos),
    TABLE_ONLY(acosh),
    TABLE_ONLY(asin),
    TABLE_ONLY(asinh),
    TABLE_ONLY(atan),
    TABLE_ONLY(atanh),
    TABLE_ONLY(cosh),
    TABLE_ONLY(erfc),
    TABLE_ONLY(logit),
    TABLE_ONLY(sinh),
    TABLE_ONLY(tan),
    {0},
};
