// Arithmetic on complex tensors, as formulas over their parts.
#include <math.h>

#include "ops/move.h"
#include "passes/complex.h"
#include "passes/decompose/arrange.h"

static bool is_complex(wk_val v) { return v->kind == WK_TENSOR && wk_is_complex(v->type.dtype); }

// The parts of operand `i` of a binary operator, in the dtype of its result.
static wk_parts operand(wk_builder *b, const wk_val *in, int i) {
  return wk_parts_of(b, wk_cast(b, in[i], wk_common_dtype(in[0], in[1])));
}

static wk_val number(wk_builder *b, wk_val re, wk_val im) { return wk_from_parts(b, (wk_parts){re, im}); }

static wk_val scaled(wk_builder *b, wk_parts z, const wk_op *op, wk_val factor) {
  factor = wk_cast(b, factor, z.re->type.dtype);
  return number(b, wk_call_op(b, op, WK_VALUES(b, z.re, factor), 2),
                wk_call_op(b, op, WK_VALUES(b, z.im, factor), 2));
}

static wk_val add_or_subtract(wk_builder *b, const wk_op *op, const wk_val *in) {
  wk_parts x = operand(b, in, 0), y = operand(b, in, 1);
  return number(b, wk_call_op(b, op, WK_VALUES(b, x.re, y.re, in[2]), 3),
                wk_call_op(b, op, WK_VALUES(b, x.im, y.im, in[2]), 3));
}

static wk_val add(wk_builder *b, const wk_val *in) { return add_or_subtract(b, &wk_op_add, in); }

static wk_val subtract(wk_builder *b, const wk_val *in) { return add_or_subtract(b, &wk_op_sub, in); }

static wk_val multiply(wk_builder *b, const wk_val *in) {
  wk_parts x = operand(b, in, 0), y = operand(b, in, 1);
  if (!is_complex(in[0])) return scaled(b, y, &wk_op_mul, in[0]);
  if (!is_complex(in[1])) return scaled(b, x, &wk_op_mul, in[1]);
  return number(b, wk_sub(b, wk_mul(b, x.re, y.re), wk_mul(b, x.im, y.im)),
                wk_add(b, wk_mul(b, x.re, y.im), wk_mul(b, x.im, y.re)));
}

static wk_val magnitude(wk_builder *b, const wk_val *in) {
  wk_parts z = wk_parts_of(b, in[0]);
  return WK_OP(b, hypot, z.re, z.im);
}

static wk_val angle(wk_builder *b, const wk_val *in) {
  wk_parts z = wk_parts_of(b, in[0]);
  return WK_OP(b, atan2, z.im, z.re);
}

// The magnitude, but 1 for zero.
static wk_val divisor_of(wk_builder *b, wk_val z) {
  wk_val size = WK_OP(b, abs, z);
  return wk_where(b, WK_OP(b, eq, size, 0), 1, size);
}

static wk_val sign(wk_builder *b, const wk_val *in) { return wk_div(b, in[0], divisor_of(b, in[0])); }

// x / y = x conj(sign y) / |y|, which squares nothing and so does not overflow. Zero counts as having the
// sign 1.
static wk_val divide(wk_builder *b, const wk_val *in) {
  if (!is_complex(in[1])) return scaled(b, operand(b, in, 0), &wk_op_div, in[1]);
  wk_val y = wk_from_parts(b, operand(b, in, 1)), size = WK_OP(b, abs, y);
  wk_val unit = wk_where(b, WK_OP(b, eq, size, 0), 1, sign(b, &y));
  return wk_div(b, wk_mul(b, wk_from_parts(b, operand(b, in, 0)), WK_ATEN(b, "conj", unit)), size);
}

static wk_val reciprocal(wk_builder *b, const wk_val *in) { return wk_div(b, 1, in[0]); }

static wk_val negate(wk_builder *b, const wk_val *in) {
  wk_parts z = wk_parts_of(b, in[0]);
  return number(b, WK_OP(b, neg, z.re), WK_OP(b, neg, z.im));
}

static wk_val conjugate(wk_builder *b, const wk_val *in) {
  wk_parts z = wk_parts_of(b, in[0]);
  return number(b, z.re, WK_OP(b, neg, z.im));
}

// As in C, a length of zero makes any angle harmless, and an angle of zero any length.
static wk_val exponential(wk_builder *b, const wk_val *in) {
  wk_parts z = wk_parts_of(b, in[0]);
  wk_val length = WK_OP(b, exp, z.re), turn = wk_keep_where(b, WK_OP(b, ne, z.re, -INFINITY), z.im);
  wk_parts result = wk_parts_of(b, WK_ATEN(b, "polar", length, turn));
  return number(b, result.re, wk_where(b, WK_OP(b, eq, turn, 0), turn, result.im));
}

static wk_val logarithm(wk_builder *b, const wk_val *in) {
  return number(b, WK_OP(b, log, magnitude(b, in)), angle(b, in));
}

static wk_val real_power(wk_builder *b, wk_val z, wk_val exponent) {
  return WK_ATEN(b, "polar", WK_OP(b, pow_scalar, magnitude(b, &z), exponent),
                 wk_mul(b, angle(b, &z), exponent));
}

static wk_val square_root(wk_builder *b, const wk_val *in) { return real_power(b, in[0], wk_float(b, 0.5)); }

static wk_val power_of_number(wk_builder *b, const wk_val *in) {
  if (wk_is_exactly(b, in[1], 2)) return wk_mul(b, in[0], in[0]);
  return real_power(b, in[0], in[1]);
}

static wk_val power(wk_builder *b, const wk_val *in) {
  return WK_OP(b, exp, wk_mul(b, WK_OP(b, log, wk_from_parts(b, operand(b, in, 0))), in[1]));
}

static wk_val sine(wk_builder *b, const wk_val *in) {
  wk_parts z = wk_parts_of(b, in[0]);
  return number(b, wk_mul(b, WK_OP(b, sin, z.re), WK_OP(b, cosh, z.im)),
                wk_mul(b, WK_OP(b, cos, z.re), WK_OP(b, sinh, z.im)));
}

static wk_val cosine(wk_builder *b, const wk_val *in) {
  wk_parts z = wk_parts_of(b, in[0]);
  wk_val im = wk_mul(b, WK_OP(b, sin, z.re), WK_OP(b, sinh, z.im));
  return number(b, wk_mul(b, WK_OP(b, cos, z.re), WK_OP(b, cosh, z.im)), WK_OP(b, neg, im));
}

static wk_val differs(wk_builder *b, const wk_val *in) {
  wk_parts x = operand(b, in, 0), y = operand(b, in, 1);
  return WK_OP(b, logical_or, WK_OP(b, ne, x.re, y.re), WK_OP(b, ne, x.im, y.im));
}

static wk_val equals(wk_builder *b, const wk_val *in) { return WK_OP(b, logical_not, differs(b, in)); }

static wk_val is_nan(wk_builder *b, const wk_val *in) { return WK_OP(b, ne, in[0], in[0]); }

static wk_val where(wk_builder *b, const wk_val *in) {
  wk_parts x = operand(b, in + 1, 0), y = operand(b, in + 1, 1);
  return number(b, wk_where(b, in[0], x.re, y.re), wk_where(b, in[0], x.im, y.im));
}

static wk_val cast(wk_builder *b, const wk_val *in) {
  wick_dtype dtype = (wick_dtype)in[3]->i, part = wk_part_dtype(dtype);
  if (dtype == WICK_BOOL) return WK_OP(b, ne, in[0], 0);
  wk_parts z = wk_parts_of(b, in[0]);
  return dtype == part ? wk_cast(b, z.re, part) : number(b, wk_cast(b, z.re, part), wk_cast(b, z.im, part));
}

// An operator that is linear in its complex arguments acts on each part alone. A ScalarType must then be
// absent.
static wk_val linear(wk_builder *b, const wk_signature *signature, const wk_val *in) {
  wk_val *re = wk_new_values(b, signature->param_count), *im = wk_new_values(b, signature->param_count);
  for (int i = 0; i < signature->param_count; i++) {
    wk_parts parts = is_complex(in[i]) ? wk_parts_of(b, in[i]) : (wk_parts){in[i], in[i]};
    if (strncmp(signature->params[i].name, "dtype", strlen("dtype")) == 0 && !wk_is_none(in[i])) {
      if (!wk_is_complex((wick_dtype)in[i]->i)) wk_refuse(b, "reduces complex numbers to a real dtype");
      parts.re = parts.im = wk_int(b, wk_part_dtype((wick_dtype)in[i]->i));
    }
    re[i] = parts.re;
    im[i] = parts.im;
  }
  return number(b, wk_call_signature(b, signature, re, signature->param_count),
                wk_call_signature(b, signature, im, signature->param_count));
}

static const struct {
  const char *name;
  wk_val (*lower)(wk_builder *b, const wk_val *in); // NULL if the operator is linear
} lowerings[] = {{"aten::add.Tensor", add},
                 {"aten::sub.Tensor", subtract},
                 {"aten::mul.Tensor", multiply},
                 {"aten::div.Tensor", divide},
                 {"aten::reciprocal", reciprocal},
                 {"aten::neg", negate},
                 {"aten::abs", magnitude},
                 {"aten::angle", angle},
                 {"aten::sgn", sign},
                 {"aten::conj", conjugate},
                 {"aten::_conj", conjugate},
                 {"aten::conj_physical", conjugate},
                 {"aten::_conj_physical", conjugate},
                 {"aten::exp", exponential},
                 {"aten::log", logarithm},
                 {"aten::sqrt", square_root},
                 {"aten::pow.Tensor_Scalar", power_of_number},
                 {"aten::pow.Tensor_Tensor", power},
                 {"aten::sin", sine},
                 {"aten::cos", cosine},
                 {"aten::eq.Tensor", equals},
                 {"aten::ne.Tensor", differs},
                 {"aten::isnan", is_nan},
                 {"aten::where.self", where},
                 {"aten::sum.dim_IntList"},
                 {"aten::mean.dim"},
                 {"aten::cumsum"},
                 {"aten::scatter_add"}};

extern const wk_composite wk_reshape_composites[], wk_split_composites[], wk_join_composites[],
    wk_shuffle_composites[], wk_index_composites[], wk_diagonal_composites[], wk_synonym_composites[],
    wk_complex_composites[], wk_fourier_composites[];

// Whether a formula holds for complex numbers as it stands. Another might lack a conjugate, or cast to a real
// dtype.
static bool holds_for_complex(const wk_composite *composite) {
  static const wk_composite *const families[] = {
      wk_reshape_composites, wk_split_composites,   wk_join_composites,
      wk_shuffle_composites, wk_index_composites,   wk_diagonal_composites,
      wk_synonym_composites, wk_complex_composites, wk_fourier_composites};
  static const char others[] =
      " to _to_copy type_as zero fill zeros_like ones_like empty_like full_like new_zeros new_ones new_empty "
      "new_full"
      " sym_size sym_numel _assert_tensor_metadata isreal rsub square sum mean sum_to_size diff scatter"
      " matmul linalg_matmul mm bmm mv dot vdot outer linalg_vecdot linear addmm baddbmm einsum tensordot"
      " norm linalg_vector_norm linalg_cross ";
  for (size_t i = 0; i < WK_COUNT(families); i++)
    for (const wk_composite *row = families[i]; row->name; row++)
      if (row == composite) return true;
  const char *name = strrchr(composite->name, ':');
  wk_text word;
  if (name) wk_format(word.text, sizeof word.text, " %.*s ", (int)strcspn(name + 1, "."), name + 1);
  return name && strstr(others, word.text);
}

// A kernel that is not lowered here either moves data or refuses complex numbers itself.
wk_val wk_lower_complex(wk_builder *b, const wk_signature *signature, const wk_val *in, bool is_outermost) {
  if (signature->op == &wk_op_cast) return cast(b, in);
  if (signature->op == &wk_op_index_put && in[3]->i) return linear(b, signature, in);
  for (size_t i = 0; i < WK_COUNT(lowerings); i++)
    if (strcmp(signature->name, lowerings[i].name) == 0)
      return lowerings[i].lower ? lowerings[i].lower(b, in) : linear(b, signature, in);
  if (is_outermost && signature->composite && !holds_for_complex(signature->composite))
    wk_refuse(b, "needs real numbers, got complex ones (try it on the .real and .imag parts)");
  return NULL;
}
