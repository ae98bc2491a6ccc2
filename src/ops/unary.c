// Elementwise functions of one tensor.
#include "ops/elementwise.h"

#define WK_REAL_OP(id, function) WK_UNARY_OP(id, .flags = WK_MAKES_FLOAT, .real1 = (function))

static wk_real reciprocal(wk_real x) { return 1 / x; }
static wk_real reciprocal_sqrt(wk_real x) { return 1 / sqrt(x); }

WK_REAL_OP(acos, acos);
WK_REAL_OP(acosh, acosh);
WK_REAL_OP(asin, asin);
WK_REAL_OP(asinh, asinh);
WK_REAL_OP(atan, atan);
WK_REAL_OP(atanh, atanh);
WK_REAL_OP(cos, cos);
WK_REAL_OP(cosh, cosh);
WK_REAL_OP(erf, erf);
WK_REAL_OP(exp, exp);
WK_REAL_OP(expm1, expm1);
WK_REAL_OP(log, log);
WK_REAL_OP(log10, log10);
WK_REAL_OP(log1p, log1p);
WK_REAL_OP(log2, log2);
WK_REAL_OP(sin, sin);
WK_REAL_OP(sinh, sinh);
WK_REAL_OP(sqrt, sqrt);
WK_REAL_OP(tan, tan);
WK_REAL_OP(tanh, tanh);
WK_REAL_OP(reciprocal, reciprocal);
WK_REAL_OP(rsqrt, reciprocal_sqrt);

static int64_t unchanged(int64_t x) { return x; }

WK_UNARY_OP(ceil, .real1 = ceil, .int1 = unchanged);
WK_UNARY_OP(floor, .real1 = floor, .int1 = unchanged);
WK_UNARY_OP(round, .real1 = nearbyint, .int1 = unchanged);
WK_UNARY_OP(trunc, .real1 = trunc, .int1 = unchanged);

static wk_real real_neg(wk_real x) { return -x; }
static int64_t int_abs(int64_t x) { return x < 0 ? wk_int_neg(x) : x; }
static wk_real real_sign(wk_real x) { return (x > 0) - (x < 0); }
static int64_t int_sign(int64_t x) { return (x > 0) - (x < 0); }

WK_UNARY_OP(neg, .real1 = real_neg, .int1 = wk_int_neg);
WK_UNARY_OP(abs, .real1 = fabs, .int1 = int_abs);
WK_UNARY_OP(sign, .real1 = real_sign, .int1 = int_sign);

static wk_real is_nan(wk_real x) { return isnan(x) != 0; }
static wk_real is_inf(wk_real x) { return isinf(x) != 0; }

WK_UNARY_OP(isnan, .flags = WK_MAKES_BOOL | WK_MAKES_FLOAT, .real1 = is_nan);
WK_UNARY_OP(isinf, .flags = WK_MAKES_BOOL | WK_MAKES_FLOAT, .real1 = is_inf);

static wk_real logit(wk_real x) { return log(x / (1 - x)); }
static wk_real logit_within(wk_real x, wk_real low, wk_real high) {
  return logit(low < 0 ? x : x < low ? low : x > high ? high : x);
}
// PyTorch rounds 1 - eps to the dtype, which shows in the result: logit(1) is infinite for a tiny eps.
static wk_real float_logit(wk_real x, wk_real eps) { return logit_within(x, (float)eps, 1 - (float)eps); }
static wk_real double_logit(wk_real x, wk_real eps) { return logit_within(x, eps, 1 - eps); }
static wick_status choose_logit(const wk_call *c, const wk_formula **formula) {
  static const wk_formula plain = {1, .flags = WK_MAKES_FLOAT, .real1 = logit};
  static const wk_formula single = {2, .unpromoted = 2, .flags = WK_MAKES_FLOAT, .real2 = float_logit};
  static const wk_formula wide = {2, .unpromoted = 2, .real2 = double_logit};
  *formula = c->arg[1].kind == WK_NONE ? &plain : c->arg[0].tensor.type.dtype == WICK_FLOAT64 ? &wide : &single;
  return WICK_OK;
}
WK_ELEMENTWISE_OP(logit, "aten::logit", "aten::logit.out", "Tensor self, float? eps=None",
                  WK_FORMULA(.choose = choose_logit));

// The two results of frexp, the second still as a float.
static wk_real mantissa(wk_real x) { return frexp(x, &(int){0}); }
static wk_real exponent(wk_real x) { return x != 0 && isfinite(x) ? logb(x) + 1 : 0; }
WK_ELEMENTWISE_OP(mantissa, "wick::mantissa", "wick::mantissa.out", "Tensor self",
                  WK_FORMULA(1, .real1 = mantissa));
WK_ELEMENTWISE_OP(exponent, "wick::exponent", "wick::exponent.out", "Tensor self",
                  WK_FORMULA(1, .real1 = exponent));
