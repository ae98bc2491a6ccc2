// Arithmetic between tensors, comparisons and logic.
#include <float.h>
#include <math.h>

#include "backends/tosa/lower/layer.h"

enum { ALPHA = 2 };
// Terms meet on a grid this much finer than the coarser of theirs, and a constant factor has this many steps.
static const double FINER = 0x1p19, FACTOR_STEPS = 0x1p14;
static const double FAR = 0x1p10; // times as coarse as the result

static double alpha_of(const wk_node *n) { return n->in_count > ALPHA ? tosa_real(n->in[ALPHA]) : 1; }

// ---- In float ----

static tosa_view as_float(tosa_view x) {
  if (x.type.dtype != WICK_BOOL) return x;
  return tosa_select(x, tosa_number(x.w, WICK_FLOAT32, 1), tosa_number(x.w, WICK_FLOAT32, 0));
}

static tosa_view negation(tosa_view x) { return tosa_unary(TOSA_LOGICAL_NOT, x); }
static tosa_view as_result(const tosa_call *c, tosa_view x) {
  return c->n->out[0]->type.dtype == WICK_BOOL ? tosa_as_bool(x) : as_float(x);
}
static tosa_view real_in(const tosa_call *c, int index) { return as_float(tosa_in(c, index)); }

static tosa_view arithmetic(const tosa_call *c) {
  tosa_view other = real_in(c, 1);
  if (alpha_of(c->n) != 1) other = tosa_with_number(TOSA_MUL, other, alpha_of(c->n));
  return as_result(c, tosa_binary((tosa_op)c->detail, real_in(c, 0), other));
}

// On a grid, a 0 may be anything under half a step, and is taken for that.
static tosa_view reciprocal(tosa_view x) {
  if (!tosa_is_constant(x)) return tosa_unary(TOSA_RECIPROCAL, x);
  wk_type type = x.tensor->type;
  type.dtype = WICK_FLOAT32;
  void *data;
  tosa_tensor *inverses = tosa_new_constant(x.w, &type, &data);
  for (int64_t i = 0, count = tosa_count(x); i < count; i++) {
    double value = tosa_real_at(x, i);
    ((float *)data)[i] = 1 / (float)(value == 0 && x.scale ? x.scale / 2 : value);
  }
  x.tensor = inverses;
  x.type.dtype = WICK_FLOAT32;
  return tosa_on_grid(x, 0, 0);
}

static tosa_view divide(const tosa_call *c) { return tosa_mul(real_in(c, 0), reciprocal(real_in(c, 1))); }

static tosa_view clamp(const tosa_call *c) {
  tosa_view x = real_in(c, 0);
  if (!wk_is_none(c->n->in[1])) x = tosa_binary(TOSA_MAXIMUM, x, real_in(c, 1));
  return wk_is_none(c->n->in[2]) ? x : tosa_binary(TOSA_MINIMUM, x, real_in(c, 2));
}

static tosa_view compare(const tosa_call *c) {
  return tosa_binary((tosa_op)c->detail, real_in(c, 0), real_in(c, 1));
}
static tosa_view swapped(const tosa_call *c) {
  return tosa_binary((tosa_op)c->detail, real_in(c, 1), real_in(c, 0));
}
static tosa_view unequal(const tosa_call *c) { return negation(compare(c)); }
static tosa_view is_nan(const tosa_call *c) {
  tosa_view x = real_in(c, 0);
  return negation(tosa_binary(TOSA_EQUAL, x, x));
}
static tosa_view is_infinite(const tosa_call *c) {
  return tosa_with_number(TOSA_EQUAL, tosa_unary(TOSA_ABS, real_in(c, 0)), INFINITY);
}

static tosa_view logic(const tosa_call *c) {
  return tosa_binary((tosa_op)c->detail, tosa_as_bool(tosa_in(c, 0)), tosa_as_bool(tosa_in(c, 1)));
}
static tosa_view logical_not(const tosa_call *c) { return negation(tosa_as_bool(tosa_in(c, 0))); }
static tosa_view cast(const tosa_call *c) { return as_result(c, tosa_in(c, 0)); }

static tosa_view choice(const tosa_call *c, wk_val v) {
  return c->is_integer ? tosa_like_result(c, v) : as_result(c, tosa_operand(c, v));
}
static tosa_view where(const tosa_call *c) {
  return tosa_select(tosa_in(c, 0), choice(c, c->n->in[1]), choice(c, c->n->in[2]));
}
static tosa_view masked_fill(const tosa_call *c) {
  tosa_view value = tosa_number(c->w, WICK_FLOAT32, tosa_real(c->n->in[2]));
  value = c->is_integer ? tosa_narrow_to(value, c->grid) : as_result(c, value);
  return tosa_select(tosa_in(c, 1), value, choice(c, c->n->in[0]));
}

// ---- In integers ----

// The step of an int8 grid that would hold `x`.
static double step_of(tosa_view x) { return tosa_is_constant(x) ? tosa_reach(x) / UINT8_MAX : x.scale; }

// `x` times a positive factor, in steps of `scale`.
static tosa_view widen_times(tosa_view x, double factor, double scale) {
  return tosa_on_grid(tosa_widen(x, scale / factor), scale, 0);
}

// Of `a`, and `b` times a positive weight.
static tosa_view in_common_steps(tosa_op op, tosa_view a, tosa_view b, double weight) {
  double scale = fmax(fmax(step_of(a), step_of(b) * weight), FLT_MIN) / FINER;
  return tosa_on_grid(tosa_binary(op, tosa_widen(a, scale), widen_times(b, weight, scale)), scale, 0);
}

static tosa_view integer_terms(const tosa_call *c) {
  double alpha = alpha_of(c->n);
  tosa_op op = (c->detail == TOSA_ADD) == (alpha > 0) ? TOSA_ADD : TOSA_SUB;
  return in_common_steps(op, tosa_in(c, 0), tosa_in(c, 1), fabs(alpha));
}

// Saturating keeps order. So a side that reaches far past the result's grid moves onto it, rather than make the
// common one coarse.
static tosa_view contender(const tosa_call *c, int index) {
  tosa_view x = tosa_in(c, index);
  return step_of(x) > FAR * c->grid.scale ? tosa_narrow_to(x, c->grid) : x;
}

static tosa_view integer_extreme(const tosa_call *c) {
  return in_common_steps((tosa_op)c->detail, contender(c, 0), contender(c, 1), 1);
}

static tosa_view factor_of(tosa_view x) {
  return tosa_widen(x, x.scale ? x.scale : fmax(tosa_reach(x), FLT_MIN) / FACTOR_STEPS);
}

static tosa_view integer_product(tosa_view a, tosa_view b) {
  if (tosa_is_constant(a) && !tosa_is_constant(b)) return integer_product(b, a);
  if (a.scale && tosa_is_constant(b) && tosa_count(b) == 1 && tosa_real_at(b, 0) > 0)
    return tosa_on_grid(a, a.scale * tosa_real_at(b, 0), a.zero_point);
  a = factor_of(a);
  b = factor_of(b);
  return tosa_on_grid(tosa_mul(a, b), a.scale * b.scale, 0);
}

static tosa_view integer_mul(const tosa_call *c) { return integer_product(tosa_in(c, 0), tosa_in(c, 1)); }

// a / b = a * sign(b) * (unit / |b|) / unit. Dividing by 0 is dividing by half a step.
static tosa_view integer_divide(const tosa_call *c) {
  enum { FRACTION_BITS = 7, DROPPED_BITS = 16 };
  tosa_view a = tosa_in(c, 0), b = tosa_in(c, 1);
  if (tosa_is_constant(b)) return integer_product(a, reciprocal(b));
  a = factor_of(a);
  int8_t signs[TOSA_TABLE_SIZE];
  for (int i = 0; i < TOSA_TABLE_SIZE; i++) signs[i] = i + INT8_MIN < b.zero_point ? -1 : 1;
  tosa_view size = tosa_unary(TOSA_ABS, tosa_widen(b, ldexp(b.scale, -FRACTION_BITS - 1)));
  tosa_view inverse = tosa_integer_reciprocal(tosa_with_number(TOSA_MAXIMUM, size, 1 << FRACTION_BITS));
  tosa_view y = tosa_mul_shift(tosa_mul(a, tosa_convert(tosa_table(b, signs), 0)), inverse, DROPPED_BITS);
  return tosa_on_grid(y, ldexp(a.scale / b.scale, FRACTION_BITS + 1 + DROPPED_BITS) / TOSA_RECIPROCAL_UNIT, 0);
}

// A bool among the numbers has no grid, and a layer that gives bools has no quantise.
static wick_status check_numbers(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  int mask = n->op == &wk_op_where ? 0 : n->op == &wk_op_masked_fill ? 1 : -1;
  WK_REQUIRE_SUPPORT(why, mask < 0 || n->in[mask]->type.dtype == WICK_BOOL,
                     "the condition is %s; needs bool (call .bool() on it)",
                     wk_dtype_name(n->in[mask]->type.dtype));
  for (int i = 0; is_integer && i < n->in_count; i++)
    WK_REQUIRE_SUPPORT(why, i == mask || n->in[i]->kind != WK_TENSOR || n->in[i]->type.dtype != WICK_BOOL,
                       "an operand is bool; the integer profile needs quantised floats (use torch.where)");
  bool adds = n->op == &wk_op_add || n->op == &wk_op_sub;
  WK_REQUIRE_SUPPORT(why, !is_integer || !adds || (alpha_of(n) != 0 && isfinite(alpha_of(n))),
                     "alpha is %g; needs a finite number other than 0 (leave the term out)", alpha_of(n));
  return WICK_OK;
}

static wick_status check_logic(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  WK_REQUIRE_SUPPORT(
      why, !is_integer || tosa_is_free_of_floats(n),
      "an operand is float32; in the integer profile logic needs bools (pass the mask as an input)");
  return WICK_OK;
}

#define LOGIC(name, lowering, tosa) \
  { &wk_op_##name, lowering, lowering, check_logic, TOSA_BOOLS, TOSA_##tosa }
#define ARITHMETIC(name, in_integers, tosa) \
  { &wk_op_##name, arithmetic, in_integers, check_numbers, TOSA_BOOLS, TOSA_##tosa }
#define COMPARISON(name, lowering, tosa) \
  { &wk_op_##name, lowering, NULL, NULL, TOSA_BOOLS, TOSA_##tosa }

const tosa_recipe tosa_binary_recipes[] = {
    ARITHMETIC(add, integer_terms, ADD),
    ARITHMETIC(sub, integer_terms, SUB),
    ARITHMETIC(maximum, integer_extreme, MAXIMUM),
    ARITHMETIC(minimum, integer_extreme, MINIMUM),
    ARITHMETIC(mul, integer_mul, MUL),
    {&wk_op_div, divide, integer_divide, check_numbers, TOSA_BOOLS},
    {&wk_op_where, where, where, check_numbers, TOSA_BOOLS},
    {&wk_op_masked_fill, masked_fill, masked_fill, check_numbers, TOSA_BOOLS},
    {&wk_op_clamp_tensor, clamp},
    COMPARISON(eq, compare, EQUAL),
    COMPARISON(ne, unequal, EQUAL),
    COMPARISON(gt, compare, GREATER),
    COMPARISON(ge, compare, GREATER_EQUAL),
    COMPARISON(lt, swapped, GREATER),
    COMPARISON(le, swapped, GREATER_EQUAL),
    LOGIC(logical_and, logic, LOGICAL_AND),
    LOGIC(logical_or, logic, LOGICAL_OR),
    LOGIC(logical_xor, logic, LOGICAL_XOR),
    LOGIC(bitwise_and, logic, LOGICAL_AND),
    LOGIC(bitwise_or, logic, LOGICAL_OR),
    LOGIC(bitwise_xor, logic, LOGICAL_XOR),
    LOGIC(logical_not, logical_not, LOGICAL_NOT),
    LOGIC(bitwise_not, logical_not, LOGICAL_NOT),
    {&wk_op_isnan, is_nan, .flags = TOSA_BOOLS},
    {&wk_op_isinf, is_infinite, .flags = TOSA_BOOLS},
    {&wk_op_cast, cast, .flags = TOSA_BOOLS},
    {0},
};
