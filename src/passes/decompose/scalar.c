// The operators on numbers that ExecuTorch lacks, as formulas over those that it has; and a model's own checks.
#include "passes/decompose/numeric.h"

enum { MOST_UNROLLED_POWER = 8, WIDEST_SHIFT = 62 };

static bool is_known_int(wk_builder *b, wk_val v, int64_t min, int64_t max) {
  return v->kind == WK_INT && !wk_dim_is_symbolic(b->sym, v->i) && v->i >= min && v->i <= max;
}

// Calls a tensor kernel on two numbers.
static wk_val through_tensors(wk_builder *b, const wk_op *op, const wk_val *in, wick_dtype dtype) {
  return WK_OP(
      b, item,
      wk_call_op(b, op, WK_VALUES(b, wk_tensor_of(b, in[0], dtype), wk_tensor_of(b, in[1], dtype)), 2));
}

static wk_val not_equal(wk_builder *b, const wk_val *in) {
  return WK_OP(b, scalar_not, WK_OP(b, scalar_eq, in[0], in[1]));
}

static wk_val modulo(wk_builder *b, const wk_val *in) {
  if (in[0]->kind == WK_FLOAT || in[1]->kind == WK_FLOAT)
    return through_tensors(b, &wk_op_remainder, in, WICK_FLOAT64);
  if (is_known_int(b, in[1], 1, INT64_MAX)) return wk_int(b, wk_dim_mod(b->sym, in[0]->i, in[1]->i));
  return WK_OP(b, scalar_sub, in[0], WK_OP(b, scalar_mul, WK_OP(b, scalar_floordiv, in[0], in[1]), in[1]));
}

static wk_val power(wk_builder *b, const wk_val *in) {
  if (is_known_int(b, in[1], 0, MOST_UNROLLED_POWER)) {
    wk_val product = in[0]->kind == WK_FLOAT ? wk_float(b, 1) : wk_int(b, 1);
    for (int i = 0; i < in[1]->i; i++) product = WK_OP(b, scalar_mul, product, in[0]);
    return product;
  }
  bool is_whole = in[0]->kind != WK_FLOAT && in[1]->kind != WK_FLOAT && wk_dim_range(b->sym, in[1]->i).max >= 0;
  return through_tensors(b, &wk_op_pow, in, is_whole ? WICK_INT64 : WICK_FLOAT64);
}

static wk_val square_root(wk_builder *b, const wk_val *in) {
  return WK_OP(b, item, WK_OP(b, sqrt, wk_tensor_of(b, in[0], WICK_FLOAT64)));
}

static wk_val round_down(wk_builder *b, const wk_val *in) {
  return WK_OP(b, scalar_neg, WK_OP(b, scalar_ceil, WK_OP(b, scalar_neg, in[0])));
}

static wk_val both(wk_builder *b, const wk_val *in) {
  if (in[0]->kind == WK_BOOL && in[1]->kind == WK_BOOL)
    return WK_OP(b, scalar_ite, in[0], in[1], wk_bool(b, false));
  return through_tensors(b, &wk_op_bitwise_and, in, WICK_INT64);
}

static wk_val either(wk_builder *b, const wk_val *in) {
  if (in[0]->kind == WK_BOOL && in[1]->kind == WK_BOOL)
    return WK_OP(b, scalar_ite, in[0], wk_bool(b, true), in[1]);
  return through_tensors(b, &wk_op_bitwise_or, in, WICK_INT64);
}

static wk_val shift_left(wk_builder *b, const wk_val *in) {
  if (is_known_int(b, in[1], 0, WIDEST_SHIFT)) return WK_OP(b, scalar_mul, in[0], INT64_C(1) << in[1]->i);
  return through_tensors(b, &wk_op_bitwise_left_shift, in, WICK_INT64);
}

static wk_val shift_right(wk_builder *b, const wk_val *in) {
  if (is_known_int(b, in[1], 0, WIDEST_SHIFT)) return WK_OP(b, scalar_floordiv, in[0], INT64_C(1) << in[1]->i);
  return through_tensors(b, &wk_op_bitwise_right_shift, in, WICK_INT64);
}

static wk_val size(wk_builder *b, const wk_val *in) {
  return wk_int(b, wk_size(b, in[0], wk_static_int(b, in[1])));
}
static wk_val numel(wk_builder *b, const wk_val *in) { return wk_int(b, wk_numel(b->sym, &in[0]->type)); }
static wk_val is_nonzero(wk_builder *b, const wk_val *in) {
  return WK_OP(b, item, wk_cast(b, in[0], WICK_BOOL));
}

static wk_val all_equal(wk_builder *b, const wk_val *in) {
  if (!wk_sizes_may_match(b->sym, &in[0]->type, &in[1]->type)) return wk_bool(b, false);
  if (!wk_same_sizes(&in[0]->type, &in[1]->type))
    wk_refuse(b, "needs sizes that are surely equal or surely not");
  return WK_OP(b, item, WK_ATEN(b, "all", WK_OP(b, eq, in[0], in[1])));
}

static wk_val all_close(wk_builder *b, const wk_val *in) {
  return WK_OP(b, item, WK_ATEN(b, "all", wk_call_named(b, "aten::isclose", in, 5)));
}

// ---- Checks ----

static wk_val check(wk_builder *b, wk_val condition, const char *message) {
  bool holds = condition->kind != WK_FLOAT && wk_dim_equal(b->sym, condition->i, 0) == 0;
  if (!holds) WK_OP(b, assert, condition, message);
  return wk_none(b);
}

static wk_val assert_number(wk_builder *b, const wk_val *in) { return check(b, in[0], in[1]->s); }
static wk_val assert_tensor(wk_builder *b, const wk_val *in) { return check(b, is_nonzero(b, in), in[1]->s); }

static wk_val constrain_range(wk_builder *b, const wk_val *in) {
  if (!wk_is_none(in[1]))
    check(b, WK_OP(b, scalar_ge, in[0], in[1]), "a number is below the minimum that the model sets for it");
  if (!wk_is_none(in[2]))
    check(b, WK_OP(b, scalar_le, in[0], in[2]), "a number is above the maximum that the model sets for it");
  return wk_none(b);
}

static wk_val constrain_size(wk_builder *b, const wk_val *in) {
  return constrain_range(b, (const wk_val[]){in[0], wk_is_none(in[1]) ? wk_int(b, 0) : in[1], in[2]});
}

// Strides are not checked: they are Wick's to choose.
static wk_val assert_metadata(wk_builder *b, const wk_val *in) {
  wk_type expected = in[0]->type;
  if (!wk_is_none(in[1])) expected.rank = wk_read_dims(b, in[1], expected.size);
  expected.dtype = wk_dtype_or(in[3], expected.dtype);
  if (expected.dtype != in[0]->type.dtype || !wk_sizes_may_match(b->sym, &expected, &in[0]->type))
    wk_refuse(b, "expected %s, got %s", wk_type_text(b->sym, &expected).text,
              wk_type_text(b->sym, &in[0]->type).text);
  return wk_none(b);
}

#define ONE "(Scalar a) -> Scalar"
#define TWO "(Scalar a, Scalar b) -> Scalar"
#define RANGE "(Scalar size, *, int? min=None, int? max=None) -> ()"

const wk_composite wk_scalar_composites[] = {
    {"_operator.pos", ONE, wk_first_argument},
    {"_operator.ne", TWO, not_equal},
    {"_operator.mod", TWO, modulo},
    {"_operator.pow", TWO, power},
    {"_operator.and_", TWO, both},
    {"_operator.or_", TWO, either},
    {"_operator.lshift", TWO, shift_left},
    {"_operator.rshift", TWO, shift_right},
    {"torch._sym_sqrt", ONE, square_root},
    {"torch.sym_sqrt", ONE, square_root},
    {"math.floor", "(Scalar x) -> Scalar", round_down},
    {"aten::sym_size.int", "(Tensor self, int dim) -> Scalar", size},
    {"aten::sym_numel", "(Tensor self) -> Scalar", numel},
    {"aten::item", "(Tensor self) -> Scalar", wk_call_synonym, "aten::_local_scalar_dense"},
    {"aten::is_nonzero", "(Tensor self) -> Scalar", is_nonzero},
    {"aten::equal", "(Tensor self, Tensor other) -> Scalar", all_equal},
    {"aten::allclose",
     "(Tensor self, Tensor other, float rtol=1e-05, float atol=1e-08, bool equal_nan=False) -> Scalar",
     all_close},
    {"aten::_assert_scalar", "(Scalar self, str assert_msg) -> ()", assert_number},
    {"aten::_assert_async", "(Tensor self, str assert_msg='an assertion failed') -> ()", assert_tensor},
    {"aten::_assert_async.msg", "(Tensor self, str assert_msg) -> ()", assert_tensor},
    {"aten::sym_constrain_range", RANGE, constrain_range},
    {"aten::sym_constrain_range_for_size", RANGE, constrain_size},
    {"aten::_assert_tensor_metadata",
     "(Tensor a, SymInt[]? size=None, SymInt[]? stride=None, ScalarType? dtype=None) -> ()", assert_metadata},
    {0}};
