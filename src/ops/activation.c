// Activation functions and clamping.
#include <string.h>

#include "ops/elementwise.h"

enum { ALL_BUT_SELF = 0xe };

static wk_real real_relu(wk_real x) { return wk_real_max(x, 0); }
static int64_t int_relu(int64_t x) { return wk_int_max(x, 0); }
static wk_real sigmoid(wk_real x) { return 1 / (1 + exp(-x)); }
static wk_real silu(wk_real x) { return x / (1 + exp(-x)); }
static wk_real hardsigmoid(wk_real x) { return wk_real_min(wk_real_max(x + 3, 0), 6) / 6; }
static wk_real hardswish(wk_real x) { return x * hardsigmoid(x); }
static wk_real leaky_relu(wk_real x, wk_real slope) { return x > 0 ? x : x * slope; }

WK_UNARY_OP(relu, .real1 = real_relu, .int1 = int_relu);
WK_UNARY_OP(sigmoid, .flags = WK_MAKES_FLOAT, .real1 = sigmoid);
WK_OWN_ELEMENTWISE_OP(silu, "silu", "Tensor self", 1, .real1 = silu);
WK_OWN_ELEMENTWISE_OP(hardsigmoid, "hardsigmoid", "Tensor self", 1, .real1 = hardsigmoid);
WK_OWN_ELEMENTWISE_OP(hardswish, "hardswish", "Tensor self", 1, .real1 = hardswish);
WK_ELEMENTWISE_OP(leaky_relu, "aten::leaky_relu", "aten::leaky_relu.out",
                  "Tensor self, Scalar negative_slope=0.01", WK_FORMULA(2, ALL_BUT_SELF, .real2 = leaky_relu));

static wk_real elu(const wk_real *x) {
  wk_real self = x[0], alpha = x[1], scale = x[2], input_scale = x[3];
  return scale * (self > 0 ? self : alpha * expm1(self * input_scale));
}
WK_ELEMENTWISE_OP(elu, "aten::elu", "aten::elu.out",
                  "Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1",
                  WK_FORMULA(4, ALL_BUT_SELF, .reals = elu));

static wk_real exact_gelu(wk_real x) { return x * erfc(-x * WK_SQRT_HALF) / 2; }
static wk_real tanh_gelu(wk_real x) { return x * (1 + tanh(sqrt(2 / WK_PI) * (x + 0.044715 * x * x * x))) / 2; }
static wick_status choose_gelu(const wk_call *c, const wk_formula **formula) {
  static const wk_formula exact = {1, .real1 = exact_gelu}, by_tanh = {1, .real1 = tanh_gelu};
  const char *approximate = c->arg[1].s;
  bool is_exact = strcmp(approximate, "none") == 0;
  WK_REQUIRE(c->err, is_exact || strcmp(approximate, "tanh") == 0,
             "approximate is '%s'; needs 'none' or 'tanh'", approximate);
  *formula = is_exact ? &exact : &by_tanh;
  return WICK_OK;
}
WK_ELEMENTWISE_OP(gelu, "aten::gelu", "aten::gelu.out", "Tensor self, *, str approximate='none'",
                  WK_FORMULA(.choose = choose_gelu));

static wk_real real_at_most(const wk_real *x) { return wk_real_min(x[0], x[2]); }
static int64_t int_at_most(const int64_t *x) { return wk_int_min(x[0], x[2]); }
static wk_real real_between(const wk_real *x) { return wk_real_min(wk_real_max(x[0], x[1]), x[2]); }
static int64_t int_between(const int64_t *x) { return wk_int_min(wk_int_max(x[0], x[1]), x[2]); }

// Beside integers, a bound that is an int is read as it is: one that the dtype cannot hold must not wrap.
static bool has_int_bounds(const wk_call *c) {
  bool all_ints = wk_is_integer(c->arg[0].tensor.type.dtype);
  for (int i = 1; i <= 2; i++) all_ints &= c->arg[i].kind == WK_INT || c->arg[i].kind == WK_NONE;
  return all_ints;
}

static wick_status choose_clamp(const wk_call *c, const wk_formula **formula) {
  static const wk_formula promoted[] = {{2, .real2 = wk_real_max, .int2 = wk_int_max},
                                        {3, .reals = real_at_most, .ints = int_at_most},
                                        {3, .reals = real_between, .ints = int_between}};
  static const wk_formula by_ints[] = {{2, ALL_BUT_SELF, .int2 = wk_int_max},
                                       {3, ALL_BUT_SELF, .ints = int_at_most},
                                       {3, ALL_BUT_SELF, .ints = int_between}};
  bool has_min = c->arg[1].kind != WK_NONE, has_max = c->arg[2].kind != WK_NONE;
  WK_REQUIRE(c->err, has_min || has_max, "needs a min or a max");
  *formula = &(has_int_bounds(c) ? by_ints : promoted)[!has_max ? 0 : !has_min ? 1 : 2];
  return WICK_OK;
}
WK_ELEMENTWISE_OP(clamp, "aten::clamp", "aten::clamp.out", "Tensor self, Scalar? min=None, Scalar? max=None",
                  WK_FORMULA(.choose = choose_clamp));
WK_ELEMENTWISE_OP(clamp_tensor, "aten::clamp.Tensor", "aten::clamp.Tensor_out",
                  "Tensor self, Tensor? min=None, Tensor? max=None", WK_FORMULA(.choose = choose_clamp));
WK_ELEMENTWISE_OP(hardtanh, "aten::hardtanh", "aten::hardtanh.out",
                  "Tensor self, Scalar min_val=-1, Scalar max_val=1",
                  WK_FORMULA(3, ALL_BUT_SELF, .reals = real_between, .ints = int_between));

static wick_status glu_shape(wk_call *c) {
  wk_type type = c->arg[0].tensor.type;
  WK_REQUIRE(c->err, wk_is_float(type.dtype) && type.rank > 0, "needs floats with a dimension to halve, got %s",
             wk_type_text(c->sym, &type).text);
  WK_TRY(wk_wrap_dim(&c->arg[1].i, type.rank, c->err));
  wk_dim *size = &type.size[c->arg[1].i];
  WK_REQUIRE(c->err, wk_dim_may_equal(c->sym, wk_dim_mod(c->sym, *size, 2), 0), "size %s is odd",
             wk_dim_text(c->sym, *size).text);
  *size = wk_dim_div(c->sym, *size, 2);
  return wk_set_result(c, 0, &type);
}

static wk_real gate(wk_real x, wk_real opening) { return x * sigmoid(opening); }

static wick_status glu_run(wk_call *c) {
  static const wk_formula formula = {2, .real2 = gate};
  static const wk_op gating = {.detail = &formula};
  const wk_tensor *x = &c->arg[0].tensor;
  int dim = (int)c->arg[1].i;
  int64_t half = x->type.size[dim] / 2;
  wk_arg halves[] = {{WK_TENSOR, .tensor = wk_narrow(x, dim, 0, half)},
                     {WK_TENSOR, .tensor = wk_narrow(x, dim, half, half)}};
  return wk_elementwise_run(&(wk_call){&gating, halves, c->out, 1, .err = c->err});
}

const wk_op wk_op_glu = {"aten::glu", "aten::glu.out", "(Tensor self, int dim=-1) -> Tensor", glu_shape,
                         glu_run};
