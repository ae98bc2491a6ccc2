// Elementwise operators that are formulas over the kernels.
#include <float.h>

#include "passes/decompose/numeric.h"

static wk_val rsub(wk_builder *b, const wk_val *in) { return WK_OP(b, sub, in[1], in[0], in[2]); }
static wk_val square(wk_builder *b, const wk_val *in) { return WK_OP(b, pow_scalar, in[0], 2); }
static wk_val frac(wk_builder *b, const wk_val *in) { return wk_sub(b, in[0], WK_OP(b, trunc, in[0])); }
static wk_val deg2rad(wk_builder *b, const wk_val *in) { return wk_mul(b, in[0], WK_PI / 180); }
static wk_val rad2deg(wk_builder *b, const wk_val *in) { return wk_mul(b, in[0], 180 / WK_PI); }
static wk_val power_of_two(wk_builder *b, const wk_val *in) { return WK_OP(b, pow, 2.0, in[0]); }
static wk_val clamp_min(wk_builder *b, const wk_val *in) { return WK_OP(b, clamp, in[0], in[1]); }
static wk_val clamp_max(wk_builder *b, const wk_val *in) { return WK_OP(b, clamp, in[0], wk_none(b), in[1]); }
static wk_val floor_divide(wk_builder *b, const wk_val *in) {
  return WK_OP(b, div_mode, in[0], in[1], "floor");
}

static wk_val div_mode(wk_builder *b, const wk_val *in) {
  return wk_is_none(in[2]) ? wk_div(b, in[0], in[1]) : WK_OP(b, div_mode, in[0], in[1], in[2]);
}

static wk_val where_numbers(wk_builder *b, const wk_val *in) {
  wick_dtype dtype = wk_common_dtype(in[1], in[2]);
  return wk_where(b, in[0], wk_tensor_of(b, in[1], dtype), wk_tensor_of(b, in[2], dtype));
}

static wk_val float_power(wk_builder *b, const wk_val *in) {
  wk_val base = wk_tensor_of(b, in[0], WICK_FLOAT64);
  if (in[1]->kind != WK_TENSOR) return WK_OP(b, pow_scalar, base, in[1]);
  return WK_OP(b, pow, base, wk_cast(b, in[1], WICK_FLOAT64));
}

// In float64, where the power of two does not overflow before the product does.
static wk_val scale_by_power_of_two(wk_builder *b, const wk_val *in) {
  wk_val scale = WK_ATEN(b, "exp2", wk_cast(b, in[1], WICK_FLOAT64));
  return wk_cast(b, wk_mul(b, wk_cast(b, in[0], WICK_FLOAT64), scale), (wick_dtype)in[2]->i);
}

static wk_val split_exponent(wk_builder *b, const wk_val *in) {
  return WK_LIST_OF(b, WK_OP(b, mantissa, in[0]), wk_cast(b, WK_OP(b, exponent, in[0]), WICK_INT32));
}

static wk_val round_decimals(wk_builder *b, const wk_val *in) {
  double decimals = (double)wk_static_int(b, in[1]), scale = pow(10, fabs(decimals));
  if (decimals == 0) return WK_OP(b, round, in[0]);
  if (decimals < 0) return wk_mul(b, WK_OP(b, round, wk_div(b, in[0], scale)), scale);
  return wk_div(b, WK_OP(b, round, wk_mul(b, in[0], scale)), scale);
}

static wk_val angle(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], half_turns = wk_cast(b, WK_OP(b, lt, x, 0), x->type.dtype);
  return wk_where(b, WK_OP(b, isnan, x), x, wk_mul(b, half_turns, WK_PI));
}

static wk_val has_sign_bit(wk_builder *b, const wk_val *in) {
  return WK_OP(b, lt, wk_is_float(in[0]->type.dtype) ? WK_OP(b, copysign, 1.0, in[0]) : in[0], 0);
}

static wk_val heaviside(wk_builder *b, const wk_val *in) {
  wk_val step = wk_cast(b, WK_OP(b, gt, in[0], 0), in[0]->type.dtype);
  return wk_where(b, WK_OP(b, eq, in[0], 0), in[1], step);
}

static wk_val lcm(wk_builder *b, const wk_val *in) {
  wk_val x = wk_cast(b, in[0], WICK_INT64), y = wk_cast(b, in[1], WICK_INT64), divisor = WK_OP(b, gcd, x, y);
  wk_val part = WK_OP(b, div_mode, x, wk_where(b, WK_OP(b, eq, divisor, 0), 1, divisor), "trunc");
  return WK_OP(b, abs, wk_mul(b, part, y));
}

// fmax and fmin: the extreme, unless one side is NaN.
static wk_val extreme_of_numbers(wk_builder *b, const wk_val *in) {
  wk_val extreme = wk_call_op(b, b->detail, in, 2);
  if (!wk_is_float(extreme->type.dtype)) return extreme;
  wk_val x = wk_cast(b, in[0], extreme->type.dtype), y = wk_cast(b, in[1], extreme->type.dtype);
  return wk_where(b, WK_OP(b, isnan, x), y, wk_where(b, WK_OP(b, isnan, y), x, extreme));
}

static wk_val is_finite(wk_builder *b, const wk_val *in) {
  return WK_OP(b, lt, WK_OP(b, abs, wk_to_float(b, in[0])), INFINITY);
}
static wk_val is_plus_infinity(wk_builder *b, const wk_val *in) { return WK_OP(b, eq, in[0], INFINITY); }
static wk_val is_minus_infinity(wk_builder *b, const wk_val *in) { return WK_OP(b, eq, in[0], -INFINITY); }

static wk_val is_real(wk_builder *b, const wk_val *in) {
  if (wk_is_complex(in[0]->type.dtype)) return WK_OP(b, eq, WK_ATEN(b, "imag", in[0]), 0);
  return WK_OP(b, full, wk_sizes_of(b, in[0]), wk_bool(b, true), WICK_BOOL);
}

static wk_val is_close(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], y = in[1], rtol = in[2], atol = in[3], close = WK_OP(b, eq, x, y);
  if (wk_static_int(b, in[4]))
    close = WK_OP(b, logical_or, close, WK_OP(b, logical_and, WK_OP(b, isnan, x), WK_OP(b, isnan, y)));
  if (wk_static_real(b, rtol) == 0 && wk_static_real(b, atol) == 0) return close;
  wk_val allowed = wk_add(b, WK_OP(b, abs, wk_mul(b, wk_to_float(b, y), rtol)), atol);
  wk_val error = WK_OP(b, abs, wk_sub(b, wk_to_float(b, x), wk_to_float(b, y)));
  return WK_OP(b, logical_or, close,
               WK_OP(b, logical_and, WK_ATEN(b, "isfinite", error), WK_OP(b, le, error, allowed)));
}

static double largest_float(wick_dtype dtype) {
  switch (dtype) {
    case WICK_FLOAT16: return 0x1.ffcp15;
    case WICK_BFLOAT16: return 0x1.fep127;
    case WICK_FLOAT32: return FLT_MAX;
    default: return DBL_MAX;
  }
}

static wk_val nan_to_num(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], result = x;
  wick_dtype dtype = x->type.dtype;
  if (wk_dtype_category(dtype) < wk_dtype_category(WICK_FLOAT32)) return x;
  const wk_val found[] = {WK_OP(b, isnan, x), is_plus_infinity(b, in), is_minus_infinity(b, in)};
  const double usual[] = {0, largest_float(dtype), -largest_float(dtype)};
  for (int i = 0; i < 3; i++) {
    wk_val value = wk_is_none(in[1 + i]) ? wk_float(b, usual[i]) : in[1 + i];
    result = wk_where(b, found[i], wk_tensor_of(b, value, dtype), result);
  }
  return result;
}

// Measured from the nearer end, so that both ends are exact.
static wk_val lerp(wk_builder *b, const wk_val *in) {
  wk_val start = in[0], end = in[1], weight = wk_tensor_of(b, in[2], start->type.dtype);
  wk_val near_start = WK_OP(b, lt, WK_OP(b, abs, weight), 0.5);
  wk_val share = wk_where(b, near_start, weight, wk_sub(b, weight, 1.0));
  return wk_add(b, wk_where(b, near_start, start, end), wk_mul(b, share, wk_sub(b, end, start)));
}

static wk_val scaled(wk_builder *b, wk_val x, wk_val factor) {
  if (wk_is_exactly(b, factor, 1)) return x;
  return wk_mul(b, x, wk_tensor_of(b, factor, x->type.dtype));
}
static wk_val addcmul(wk_builder *b, const wk_val *in) {
  return wk_add(b, in[0], wk_mul(b, scaled(b, in[1], in[3]), in[2]));
}
static wk_val addcdiv(wk_builder *b, const wk_val *in) {
  return wk_add(b, in[0], wk_div(b, scaled(b, in[1], in[3]), in[2]));
}

// log(e^x + e^y), with `unit` the natural logarithm of the base.
static wk_val log_of_sum(wk_builder *b, wk_val x, wk_val y, double unit) {
  wk_val gap = wk_where(b, WK_OP(b, eq, x, y), 0.0, WK_OP(b, abs, wk_sub(b, x, y))); // equal infinities too
  wk_val excess = WK_OP(b, log1p, WK_OP(b, exp, wk_mul(b, gap, -unit)));
  return wk_add(b, WK_OP(b, maximum, x, y), wk_div(b, excess, unit));
}
static wk_val logaddexp(wk_builder *b, const wk_val *in) { return log_of_sum(b, in[0], in[1], 1); }
static wk_val logaddexp2(wk_builder *b, const wk_val *in) { return log_of_sum(b, in[0], in[1], log(2)); }

// x * logarithm, but 0 where x is 0 and y is a number.
static wk_val times_logarithm(wk_builder *b, wk_val x, wk_val y, wk_val logarithm) {
  wk_val vanishes = WK_OP(b, logical_and, WK_OP(b, eq, x, 0), WK_OP(b, eq, y, y));
  return wk_where(b, vanishes, 0.0, wk_mul(b, x, logarithm));
}
static wk_val xlogy(wk_builder *b, const wk_val *in) {
  return times_logarithm(b, in[0], in[1], WK_OP(b, log, in[1]));
}
static wk_val xlog1py(wk_builder *b, const wk_val *in) {
  return times_logarithm(b, in[0], in[1], WK_OP(b, log1p, in[1]));
}

static wk_val entropy(wk_builder *b, const wk_val *in) {
  return wk_where(b, WK_OP(b, lt, in[0], 0), -INFINITY,
                  WK_OP(b, neg, WK_ATEN(b, "xlogy.Tensor", in[0], in[0])));
}

static wk_val sinc(wk_builder *b, const wk_val *in) {
  wk_val turn = wk_mul(b, in[0], WK_PI);
  return wk_where(b, WK_OP(b, eq, in[0], 0), 1.0, wk_div(b, WK_OP(b, sin, turn), turn));
}

#define ADDC "Tensor self, Tensor tensor1, Tensor tensor2, *, Scalar value=1"

const wk_composite wk_elementwise_composites[] = {
    WK_ROW("rsub.Tensor", WK_SELF_OTHER ", *, Scalar alpha=1", rsub),
    WK_ROW("rsub.Scalar", WK_SELF_NUMBER ", Scalar alpha=1", rsub),
    WK_ROW("square", WK_SELF, square),
    WK_ROW("frac", WK_SELF, frac),
    WK_ROW("deg2rad", WK_SELF, deg2rad),
    WK_ROW("rad2deg", WK_SELF, rad2deg),
    WK_FLOAT_ROW("exp2", WK_SELF, power_of_two),
    WK_ROW("clamp_min", "Tensor self, Scalar min", clamp_min),
    WK_ROW("clamp_max", "Tensor self, Scalar max", clamp_max),
    WK_ROW("floor_divide", WK_SELF_OTHER, floor_divide),
    WK_ROW("positive", "Tensor(a) self", wk_first_argument),
    WK_ROW("div.Tensor_mode", WK_SELF_OTHER ", *, str? rounding_mode", div_mode),
    WK_ROW("where.Scalar", "Tensor condition, Scalar self, Scalar other", where_numbers),
    WK_ROW("float_power.Tensor_Tensor", "Tensor self, Tensor exponent", float_power),
    WK_ROW("float_power.Tensor_Scalar", "Tensor self, Scalar exponent", float_power),
    WK_ROW("float_power.Scalar", "Scalar self, Tensor exponent", float_power),
    WK_ROW("ldexp.Tensor", WK_SELF_OTHER ", OutType type", scale_by_power_of_two),
    {"aten::frexp.Tensor", "(Tensor self) -> (Tensor, Tensor)", split_exponent},
    WK_PROMOTED_ROW("round.decimals", "Tensor self, *, int decimals", round_decimals),
    WK_FLOAT_ROW("angle", WK_SELF, angle),
    WK_ROW("signbit", WK_SELF, has_sign_bit),
    WK_PROMOTED_ROW("heaviside", "Tensor self, Tensor values", heaviside),
    WK_PROMOTED_ROW("lcm", WK_SELF_OTHER, lcm),
    WK_ROW("fmax", WK_SELF_OTHER, extreme_of_numbers, &wk_op_maximum),
    WK_ROW("fmin", WK_SELF_OTHER, extreme_of_numbers, &wk_op_minimum),
    WK_ROW("isfinite", WK_SELF, is_finite),
    WK_ROW("isposinf", WK_SELF, is_plus_infinity),
    WK_ROW("isneginf", WK_SELF, is_minus_infinity),
    WK_ROW("isreal", WK_SELF, is_real),
    WK_ROW("isclose", WK_SELF_OTHER ", float rtol=1e-05, float atol=1e-08, bool equal_nan=False", is_close),
    WK_ROW("nan_to_num", "Tensor self, float? nan=None, float? posinf=None, float? neginf=None", nan_to_num),
    WK_FLOAT_ROW("lerp.Scalar", "Tensor self, Tensor end, Scalar weight", lerp),
    WK_FLOAT_ROW("lerp.Tensor", "Tensor self, Tensor end, Tensor weight", lerp),
    WK_PROMOTED_ROW("addcmul", ADDC, addcmul),
    WK_FLOAT_ROW("addcdiv", ADDC, addcdiv),
    WK_FLOAT_ROW("logaddexp", WK_SELF_OTHER, logaddexp),
    WK_FLOAT_ROW("logaddexp2", WK_SELF_OTHER, logaddexp2),
    WK_FLOAT_ROW("xlogy.Tensor", WK_SELF_OTHER, xlogy),
    WK_SYNONYM("xlogy.Scalar_Self", WK_NUMBER_OTHER, "xlogy.Tensor"),
    WK_SYNONYM("xlogy.Scalar_Other", WK_SELF_NUMBER, "xlogy.Tensor"),
    WK_SYNONYM("special_xlogy", WK_SELF_OTHER, "xlogy.Tensor"),
    WK_SYNONYM("special_xlogy.self_scalar", WK_NUMBER_OTHER, "xlogy.Tensor"),
    WK_SYNONYM("special_xlogy.other_scalar", WK_SELF_NUMBER, "xlogy.Tensor"),
    WK_FLOAT_ROW("special_xlog1py", WK_SELF_OTHER, xlog1py),
    WK_SYNONYM("special_xlog1py.self_scalar", WK_NUMBER_OTHER, "special_xlog1py"),
    WK_SYNONYM("special_xlog1py.other_scalar", WK_SELF_NUMBER, "special_xlog1py"),
    WK_FLOAT_ROW("special_entr", WK_SELF, entropy),
    WK_FLOAT_ROW("sinc", WK_SELF, sinc),
    {0}};

// ---- For targets that have only ExecuTorch's kernels ----

// Dividing by it finds the sign of a zero. That of a NaN is lost.
static wk_val copysign_by_division(wk_builder *b, const wk_node *n) {
  wk_val size = WK_OP(b, abs, wk_cast(b, n->in[0], n->out[0]->type.dtype)), sign = wk_to_float(b, n->in[1]);
  wk_val negative = WK_OP(b, lt, wk_add(b, sign, WK_OP(b, reciprocal, sign)), 0);
  return wk_where(b, negative, WK_OP(b, neg, size), size);
}

// large * sqrt(1 + (small / large)^2), which does not overflow on the way.
static wk_val hypot_by_ratio(wk_builder *b, const wk_node *n) {
  wick_dtype dtype = n->out[0]->type.dtype;
  wk_val x = WK_OP(b, abs, wk_widen_half(b, wk_cast(b, n->in[0], dtype)));
  wk_val y = WK_OP(b, abs, wk_widen_half(b, wk_cast(b, n->in[1], dtype)));
  wk_val large = WK_OP(b, maximum, x, y);
  wk_val ratio = wk_where(b, WK_OP(b, eq, x, y), 1.0, wk_div(b, WK_OP(b, minimum, x, y), large));
  wk_val length = wk_mul(b, large, WK_OP(b, sqrt, wk_add(b, wk_mul(b, ratio, ratio), 1.0)));
  return wk_cast(b, wk_where(b, WK_OP(b, logical_or, WK_OP(b, isinf, x), WK_OP(b, isinf, y)), INFINITY, length),
                 dtype);
}

const wk_rule wk_elementwise_decompositions[] = {
    {"copysign by division", &wk_op_copysign, copysign_by_division},
    {"hypot by ratio", &wk_op_hypot, hypot_by_ratio},
    {0}};
