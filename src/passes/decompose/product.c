// Matrix products in all their spellings.
#include "passes/decompose/network.h"

// A matrix that is stored, or is the transpose of something, serves `linear` as a weight at no cost.
static bool is_weight(wk_val matrix) {
  return matrix->type.rank == 2 && (matrix->constant || wk_made_by(matrix, &wk_op_permute));
}

static wk_val product(wk_builder *b, wk_val x, wk_val y);

// (p + iq)(r + is) = pr - qs + i(ps + qr)
static wk_val complex_product(wk_builder *b, wk_val x, wk_val y) {
  wk_val p = WK_ATEN(b, "real", x), q = WK_ATEN(b, "imag", x), r = WK_ATEN(b, "real", y),
         s = WK_ATEN(b, "imag", y);
  return WK_ATEN(b, "complex", wk_sub(b, product(b, p, r), product(b, q, s)),
                 wk_add(b, product(b, p, s), product(b, q, r)));
}

static wk_val product(wk_builder *b, wk_val x, wk_val y) {
  if (x->type.rank == 0 || y->type.rank == 0) wk_refuse(b, "a factor has no dimensions");
  if (wk_is_complex(x->type.dtype)) return complex_product(b, x, y);
  if (is_weight(y)) return WK_OP(b, linear, x, wk_transpose(b, y, 0, 1));
  if (y->type.rank == 1) return wk_squeeze(b, product(b, x, wk_unsqueeze(b, y, 1)), -1);
  if (x->type.rank == 1) return wk_squeeze(b, product(b, wk_unsqueeze(b, x, 0), y), -2);
  return WK_OP(b, matmul, x, y);
}

static wk_val matmul(wk_builder *b, const wk_val *in) { return product(b, in[0], in[1]); }

static wk_val conjugate(wk_builder *b, wk_val x) {
  return wk_is_complex(x->type.dtype) ? WK_ATEN(b, "conj", x) : x;
}

static wk_val vdot(wk_builder *b, const wk_val *in) { return product(b, conjugate(b, in[0]), in[1]); }

static wk_val vecdot(wk_builder *b, const wk_val *in) {
  return WK_OP(b, sum, wk_mul(b, conjugate(b, in[0]), in[1]), WK_LIST_OF(b, in[2]));
}

static wk_val int_mm(wk_builder *b, const wk_val *in) {
  return product(b, wk_cast(b, in[0], WICK_INT32), wk_cast(b, in[1], WICK_INT32));
}

static bool is_bias_for(wk_val bias, wk_dim width) {
  return bias->type.rank == 1 && bias->type.size[0] == width;
}

static wk_val linear(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], weight = in[1], bias = in[2];
  if (weight->type.rank == 2 && !wk_is_complex(x->type.dtype) &&
      (wk_is_none(bias) || is_bias_for(bias, weight->type.size[0])))
    return WK_OP(b, linear, x, weight, bias);
  wk_val y = product(b, x, wk_transpose(b, weight, 0, -1));
  return wk_is_none(bias) ? y : wk_add(b, y, bias);
}

static wk_val scaled(wk_builder *b, wk_val x, wk_val factor) {
  if (wk_is_exactly(b, factor, 1)) return x;
  bool truncates = wk_dtype_category(x->type.dtype) < wk_dtype_category(WICK_FLOAT32);
  return wk_mul(b, x, truncates ? WK_OP(b, scalar_tensor, factor, x->type.dtype) : factor);
}

// beta * self + alpha * term. A beta of zero leaves self unread, so that its NaNs do not spread.
enum { SELF, FIRST, SECOND, BETA, ALPHA, USE_GELU };
static wk_val added_to_self(wk_builder *b, const wk_val *in, wk_val term) {
  wick_dtype dtype = wk_promote(in[SELF]->type.dtype, in[FIRST]->type.dtype);
  dtype = wk_promote(dtype, in[SECOND]->type.dtype);
  term = scaled(b, term, in[ALPHA]);
  if (!wk_is_exactly(b, in[BETA], 0))
    term = wk_add(b, term, scaled(b, wk_cast(b, in[SELF], term->type.dtype), in[BETA]));
  return wk_cast(b, term, dtype);
}

// Half floats are rounded only after the sum.
static wk_val add_product(wk_builder *b, const wk_val *in) {
  if (is_weight(in[SECOND]) && is_bias_for(in[SELF], in[SECOND]->type.size[1]) &&
      wk_is_exactly(b, in[BETA], 1) && wk_is_exactly(b, in[ALPHA], 1))
    return WK_ATEN(b, "linear", in[FIRST], wk_transpose(b, in[SECOND], 0, 1), in[SELF]);
  return added_to_self(b, in, product(b, wk_widen_half(b, in[FIRST]), wk_widen_half(b, in[SECOND])));
}

static wk_val addmm_activation(wk_builder *b, const wk_val *in) {
  wk_val y = add_product(b, in);
  return wk_static_int(b, in[USE_GELU]) ? WK_OP(b, gelu, y) : WK_OP(b, relu, y);
}

static wk_val addbmm(wk_builder *b, const wk_val *in) {
  wk_val each = product(b, wk_widen_half(b, in[FIRST]), wk_widen_half(b, in[SECOND]));
  return added_to_self(b, in, WK_OP(b, sum, each, WK_LIST_OF(b, 0), false, each->type.dtype));
}

static wk_val outer(wk_builder *b, const wk_val *in) { return wk_mul(b, wk_unsqueeze(b, in[0], 1), in[1]); }

static wk_val addr(wk_builder *b, const wk_val *in) {
  wk_val column = wk_cast(b, in[FIRST], wk_promote(in[FIRST]->type.dtype, in[SELF]->type.dtype));
  return added_to_self(b, in, outer(b, (wk_val[]){wk_widen_half(b, column), in[SECOND]}));
}

// Takes first the pair that does away with the largest inner size, which keeps the matrices between small.
static wk_val chain(wk_builder *b, const wk_val *factors, int count) {
  if (count == 1) return factors[0];
  int split = 1;
  for (int i = 2; i < count; i++)
    if (wk_dim_example(b->sym, wk_size(b, factors[i], 0)) <=
        wk_dim_example(b->sym, wk_size(b, factors[split], 0)))
      split = i;
  if (factors[0]->type.rank == 1) split = count - 1;
  if (factors[count - 1]->type.rank == 1) split = 1;
  return product(b, chain(b, factors, split), chain(b, factors + split, count - split));
}

static wk_val multi_dot(wk_builder *b, const wk_val *in) {
  enum { MAX_FACTORS = 256 };
  if (in[0]->count < 1 || in[0]->count > MAX_FACTORS)
    wk_refuse(b, "there are %d factors; needs 1 to %d", in[0]->count, MAX_FACTORS);
  return chain(b, in[0]->item, in[0]->count);
}

// A mixture of experts: each matrix of the stack multiplies its own run of rows, and `ends` says where the runs
// end. Rows past the last run give zeros.
static wk_val grouped_product(wk_builder *b, const wk_val *in) {
  enum { MAX_GROUPS = 4096 };
  wk_val x = in[0], stack = in[1], ends = in[2];
  if (wk_is_none(ends)) return product(b, x, stack);
  if (x->type.rank != 2 || stack->type.rank != 3)
    wk_refuse(b, "with offsets it needs a matrix and a stack of matrices");
  int64_t groups = wk_static_int(b, wk_int(b, stack->type.size[0]));
  if (groups > MAX_GROUPS)
    wk_refuse(b, "there are %lld groups; needs at most %d", (long long)groups, MAX_GROUPS);
  wk_val y = wk_zeros(b, &(wk_type){x->type.dtype, 2, {x->type.size[0], stack->type.size[2]}}),
         start = wk_int(b, 0);
  for (int64_t group = 0; group < groups; group++) {
    wk_val end = WK_OP(b, item, WK_OP(b, select, ends, 0, group));
    wk_val part = product(b, WK_OP(b, slice, x, 0, start, end), WK_OP(b, select, stack, 0, group));
    y = WK_OP(b, slice_scatter, y, part, 0, start, end);
    start = end;
  }
  return y;
}

static wk_val grouped_mm(wk_builder *b, const wk_val *in) {
  if (!wk_is_none(in[3])) wk_refuse(b, "it has a bias; needs none");
  wk_val y = grouped_product(b, in);
  return wk_is_none(in[4]) ? y : wk_cast(b, y, (wick_dtype)wk_static_int(b, in[4]));
}

// Rows are variables and columns observations. Either kind of weight may be None.
static wk_val covariance(wk_builder *b, wk_val data, wk_val correction, wk_val counts, wk_val importance) {
  wk_val x = wk_to_compute(b, data);
  if (x->type.rank < 2) x = WK_RESHAPE(b, x, 1, wk_size(b, x, 0));
  wk_val weight = wk_full(b, &(wk_type){x->type.dtype, 1, {wk_size(b, x, 1)}}, wk_int(b, 1)), all = wk_none(b);
  if (!wk_is_none(counts)) weight = wk_mul(b, weight, counts);
  if (!wk_is_none(importance)) weight = wk_mul(b, weight, importance);
  wk_val total = WK_OP(b, sum, weight, all), share = correction;
  if (!wk_is_none(importance))
    share = wk_mul(b, wk_div(b, WK_OP(b, sum, wk_mul(b, weight, importance), all), total), correction);
  x = wk_sub(b, x, wk_div(b, WK_OP(b, sum, wk_mul(b, x, weight), WK_LIST_OF(b, 1), true), total));
  wk_val sums = product(b, x, wk_transpose(b, wk_mul(b, x, weight), 0, 1));
  wk_val result = wk_div(b, sums, WK_OP(b, relu, wk_sub(b, total, share)));
  return wk_size(b, x, 0) == 1 ? wk_reshape(b, result, (wk_dim[]){0}, 0) : result;
}

static wk_val cov(wk_builder *b, const wk_val *in) {
  return wk_cast(b, covariance(b, in[0], in[1], in[2], in[3]), wk_to_float(b, in[0])->type.dtype);
}

static wk_val corrcoef(wk_builder *b, const wk_val *in) {
  wk_val c = covariance(b, in[0], wk_int(b, 1), wk_none(b), wk_none(b));
  if (c->type.rank == 0) return wk_cast(b, wk_div(b, c, c), wk_to_float(b, in[0])->type.dtype);
  wk_val deviation = WK_OP(b, sqrt, WK_OP(b, diagonal, c, 0, 0, 1));
  c = wk_div(b, wk_div(b, c, wk_unsqueeze(b, deviation, 1)), deviation);
  return wk_cast(b, WK_OP(b, clamp, c, -1, 1), wk_to_float(b, in[0])->type.dtype);
}

#define PAIR(second) "(Tensor self, Tensor " second ") -> Tensor"
#define ADDING(first, second) \
  "(Tensor self, Tensor " first ", Tensor " second ", *, Scalar beta=1, Scalar alpha=1"
const wk_composite wk_product_composites[] = {
    {"aten::matmul", PAIR("other"), matmul},
    {"aten::linalg_matmul", PAIR("other"), matmul},
    {"aten::mm", PAIR("mat2"), matmul},
    {"aten::bmm", PAIR("mat2"), matmul},
    {"aten::mv", PAIR("vec"), matmul},
    {"aten::dot", PAIR("tensor"), matmul},
    {"aten::vdot", PAIR("other"), vdot},
    {"aten::_int_mm", PAIR("mat2"), int_mm},
    {"aten::outer", PAIR("vec2"), outer},
    {"aten::ger", PAIR("vec2"), outer},
    {"aten::linalg_vecdot", "(Tensor x, Tensor y, *, int dim=-1) -> Tensor", vecdot},
    {"aten::linear", "(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", linear},
    {"aten::addmm", ADDING("mat1", "mat2") ") -> Tensor", add_product},
    {"aten::addmv", ADDING("mat", "vec") ") -> Tensor", add_product},
    {"aten::baddbmm", ADDING("batch1", "batch2") ") -> Tensor", add_product},
    {"aten::addbmm", ADDING("batch1", "batch2") ") -> Tensor", addbmm},
    {"aten::addr", ADDING("vec1", "vec2") ") -> Tensor", addr},
    {"aten::_addmm_activation", ADDING("mat1", "mat2") ", bool use_gelu=False) -> Tensor", addmm_activation},
    {"aten::_grouped_mm",
     "(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, ScalarType? out_dtype=None) -> Tensor",
     grouped_mm},
    {"transformers::grouped_mm_fallback", "(Tensor input, Tensor weight, Tensor offs) -> Tensor",
     grouped_product},
    {"aten::linalg_multi_dot", "(Tensor[] tensors) -> Tensor", multi_dot},
    {"aten::chain_matmul", "(Tensor[] matrices) -> Tensor", multi_dot},
    {"aten::cov", "(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor",
     cov},
    {"aten::corrcoef", "(Tensor self) -> Tensor", corrcoef},
    {0},
};

// ---- Into ExecuTorch's kernels ----

static wk_dim leading_count(wk_builder *b, wk_type type, int kept) {
  type.rank -= kept;
  return wk_numel(b->sym, &type);
}

static wk_val as_rows(wk_builder *b, wk_val x) {
  return WK_RESHAPE(b, x, leading_count(b, x->type, 1), wk_size(b, x, -1));
}

// ExecuTorch leaves a sum of no terms unwritten, so one that may be empty gets a term of zero.
static void give_a_term(wk_builder *b, wk_val *x, wk_val *y) {
  wk_dim depth = wk_size(b, *x, -1);
  if (depth != 0 && !wk_dim_needs_data(b->sym, depth)) return;
  *x = WK_OP(b, constant_pad, *x, WK_LIST_OF(b, 0, 1));
  *y = WK_OP(b, constant_pad, *y, WK_LIST_OF(b, 0, 0, 0, 1));
}

static wk_val linear_as_addmm(wk_builder *b, const wk_node *n) {
  wk_val rows = as_rows(b, n->in[0]), columns = wk_transpose(b, n->in[1], 0, 1), bias = n->in[2];
  give_a_term(b, &rows, &columns);
  if (wk_is_none(bias)) return wk_as_type_of(b, WK_OP(b, mm, rows, columns), n->out[0]);
  return wk_as_type_of(b, WK_OP(b, addmm, bias, rows, columns), n->out[0]);
}

static wk_val as_stack(wk_builder *b, wk_val x, wk_type batch) {
  wk_dim rows = wk_size(b, x, -2), columns = wk_size(b, x, -1);
  batch.size[batch.rank - 2] = rows;
  batch.size[batch.rank - 1] = columns;
  return WK_RESHAPE(b, wk_expand_as(b, x, &batch), leading_count(b, batch, 2), rows, columns);
}

static wk_val matmul_as_bmm(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], y = n->in[1];
  give_a_term(b, &x, &y);
  if (y->type.rank == 2) return wk_as_type_of(b, WK_OP(b, mm, as_rows(b, x), y), n->out[0]);
  return wk_as_type_of(b, WK_OP(b, bmm, as_stack(b, x, n->out[0]->type), as_stack(b, y, n->out[0]->type)),
                       n->out[0]);
}

const wk_rule wk_product_decompositions[] = {
    {"linear -> addmm", &wk_op_linear, linear_as_addmm},
    {"matmul -> bmm", &wk_op_matmul, matmul_as_bmm},
    {0},
};
