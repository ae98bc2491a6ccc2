// Reductions that are formulas over the kernels: truth, statistics and vector norms.
#include "passes/decompose/numeric.h"

static wk_val every_dim(wk_builder *b) { return wk_list(b, NULL, 0); }

static wk_val whole_as(wk_builder *b, const wk_val *in) {
  return wk_call_op(b, b->detail, WK_VALUES(b, in[0], every_dim(b), wk_bool(b, false), in[1]), 4);
}
static wk_val whole(wk_builder *b, const wk_val *in) { return wk_call_op(b, b->detail, in, 1); }

static wk_val any(wk_builder *b, const wk_val *in) {
  return WK_OP(b, any, in[0], in[1]->kind == WK_INT ? WK_LIST_OF(b, in[1]) : in[1], in[2]);
}

static wk_val all(wk_builder *b, const wk_val *in) {
  wk_val truth = WK_OP(b, logical_not, any(b, (const wk_val[]){WK_OP(b, logical_not, in[0]), in[1], in[2]}));
  return in[0]->type.dtype == WICK_UINT8 ? wk_cast(b, truth, WICK_UINT8) : truth;
}

static wk_val aminmax(wk_builder *b, const wk_val *in) {
  wk_val dims = wk_dim_list(b, in[1]);
  return WK_LIST_OF(b, WK_OP(b, amin, in[0], dims, in[2]), WK_OP(b, amax, in[0], dims, in[2]));
}

static wk_val count_nonzero(wk_builder *b, const wk_val *in) {
  return wk_sum(b, WK_OP(b, ne, in[0], 0), in[1]->kind == WK_LIST ? in[1] : wk_dim_list(b, in[1]), false);
}

static wk_val nansum(wk_builder *b, const wk_val *in) {
  wk_val x = wk_is_float(in[0]->type.dtype) ? wk_where(b, WK_OP(b, isnan, in[0]), 0.0, in[0]) : in[0];
  return WK_OP(b, sum, x, in[1], in[2], in[3]);
}

static wk_val nanmean(wk_builder *b, const wk_val *in) {
  return wk_div(b, nansum(b, in), WK_OP(b, sum, WK_OP(b, eq, in[0], in[0]), in[1], in[2]));
}

static wk_val sum_to_size(wk_builder *b, const wk_val *in) {
  wk_val x = in[0];
  wk_dim sizes[WK_MAX_RANK], summed[WK_MAX_RANK];
  int rank = wk_read_dims(b, in[1], sizes), extra = x->type.rank - rank, count = 0;
  for (int d = 0; d < x->type.rank; d++)
    if (d < extra || (sizes[d - extra] == 1 && x->type.size[d] != 1)) summed[count++] = d;
  return count ? wk_reshape(b, wk_sum(b, x, wk_ints(b, summed, count), true), sizes, rank) : x;
}

static wk_val logsumexp(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], dims = in[1];
  if (wk_numel(b->sym, &x->type) == 0) return WK_OP(b, log, WK_OP(b, sum, x, dims, in[2]));
  wk_val peak = WK_OP(b, amax, x, dims, wk_bool(b, true));
  peak = wk_where(b, WK_OP(b, isinf, peak), 0.0, peak);
  wk_val total = WK_OP(b, sum, WK_OP(b, exp, wk_sub(b, x, peak)), dims, in[2]);
  return wk_add(b, WK_OP(b, log, total), wk_reshape_as(b, peak, &total->type));
}

// ---- Variance ----

typedef struct {
  bool takes_root, with_mean;
} spread_kind;

static wk_val spread(wk_builder *b, const wk_val *in) {
  const spread_kind *kind = b->detail;
  wk_val dims = in[1], correction = in[2]->kind == WK_BOOL ? wk_int(b, in[2]->i) : in[2], keepdim = in[3];
  wk_val result = WK_OP(b, var, kind->takes_root ? wk_widen_half(b, in[0]) : in[0], dims, correction, keepdim);
  if (kind->takes_root) result = wk_cast(b, WK_OP(b, sqrt, result), in[0]->type.dtype);
  return kind->with_mean ? WK_LIST_OF(b, result, WK_OP(b, mean, in[0], dims, keepdim)) : result;
}

// ---- Norms ----

static wk_val norm_of(wk_builder *b, wk_val x, double order, wk_val dims, wk_val keepdim) {
  wk_val size = WK_OP(b, abs, x);
  if (order == 0) return WK_OP(b, sum, wk_cast(b, WK_OP(b, ne, size, 0), size->type.dtype), dims, keepdim);
  if (order == 1 || (order == INFINITY && wk_numel(b->sym, &x->type) == 0))
    return WK_OP(b, sum, size, dims, keepdim);
  if (isinf(order))
    return wk_call_op(b, order > 0 ? &wk_op_amax : &wk_op_amin,
                      WK_VALUES(b, size, wk_is_none(dims) ? every_dim(b) : dims, keepdim), 3);
  if (order != 2)
    return WK_OP(b, pow_scalar, WK_OP(b, sum, WK_OP(b, pow_scalar, size, order), dims, keepdim), 1 / order);
  if (!wk_is_complex(x->type.dtype)) size = x;
  return WK_OP(b, sqrt, WK_OP(b, sum, wk_mul(b, size, size), dims, keepdim));
}

static wk_val vector_norm(wk_builder *b, const wk_val *in) {
  wk_val x = wk_cast(b, in[0], wk_dtype_or(in[4], in[0]->type.dtype));
  wk_val norm = norm_of(b, wk_widen_half(b, x), wk_is_none(in[1]) ? 2 : wk_static_real(b, in[1]), in[2], in[3]);
  return wk_is_float(x->type.dtype) ? wk_cast(b, norm, x->type.dtype) : norm;
}

static wk_val frobenius_norm(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "linalg_vector_norm", in[0], 2, in[1], in[2]);
}
static wk_val distance(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "linalg_vector_norm", wk_sub(b, in[0], in[1]), in[2]);
}

static wk_val renorm(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], most = in[3];
  wk_dim others[WK_MAX_RANK];
  int dim = wk_axis(b, wk_static_int(b, in[2]), x->type.rank), count = 0;
  for (int d = 0; d < x->type.rank; d++)
    if (d != dim) others[count++] = d;
  wk_val norm = norm_of(b, x, wk_static_real(b, in[1]), wk_ints(b, others, count), wk_bool(b, true));
  return wk_mul(b, x, wk_where(b, WK_OP(b, gt, norm, most), wk_div(b, most, wk_add(b, norm, 1e-7)), 1.0));
}

// The overloads of an operator share the parameters of its longest, with the defaults that the others imply.
#define KEEPDIM ", bool keepdim=False"
#define DTYPE ", *, ScalarType? dtype=None"
#define ANY_DIM "Tensor self, int? dim=None" KEEPDIM
#define ANY_DIMS "Tensor self, int[1]? dim=None" KEEPDIM
#define NORM "Tensor self, Scalar? p=2, int[1]? dim=None" KEEPDIM DTYPE
#define SPREAD(name, parameters, results, ...)                                                    \
  {                                                                                               \
    "aten::" name, "(Tensor self, int[1]? dim=None, " parameters KEEPDIM ") -> " results, spread, \
        &(const spread_kind) {                                                                    \
      __VA_ARGS__                                                                                 \
    }                                                                                             \
  }
#define SPREADS(name, results, ...)                                    \
  SPREAD(name, "bool unbiased=True", results, __VA_ARGS__),            \
      SPREAD(name ".dim", "bool unbiased=True", results, __VA_ARGS__), \
      SPREAD(name ".correction", "Scalar? correction=None", results, __VA_ARGS__)

const wk_composite wk_reduce_composites[] = {
    WK_ROW("sum", WK_SELF DTYPE, whole_as, &wk_op_sum),
    WK_ROW("mean", WK_SELF DTYPE, whole_as, &wk_op_mean),
    WK_ROW("max", WK_SELF, whole, &wk_op_amax),
    WK_ROW("min", WK_SELF, whole, &wk_op_amin),
    WK_ROW("any", ANY_DIM, any),
    WK_ROW("any.dim", ANY_DIM, any),
    WK_ROW("_is_any_true", ANY_DIM, any),
    WK_ROW("all", ANY_DIM, all),
    WK_ROW("all.dim", ANY_DIM, all),
    WK_ROW("all.dims", ANY_DIMS, all),
    WK_ROW("_is_all_true", ANY_DIM, all),
    {"aten::aminmax", "(" ANY_DIM ") -> (Tensor, Tensor)", aminmax},
    WK_ROW("count_nonzero", "Tensor self, int? dim=None", count_nonzero),
    WK_ROW("count_nonzero.dim_IntList", "Tensor self, int[] dim", count_nonzero),
    WK_ROW("nansum", ANY_DIMS DTYPE, nansum),
    WK_ROW("nanmean", ANY_DIMS DTYPE, nanmean),
    WK_ROW("sum_to_size", "Tensor(a?) self, SymInt[] size", sum_to_size),
    WK_FLOAT_ROW("logsumexp", "Tensor self, int[1] dim" KEEPDIM, logsumexp),
    WK_SYNONYM("special_logsumexp", "Tensor self, int[1] dim" KEEPDIM, "logsumexp"),
    WK_SYNONYM("_logcumsumexp", "Tensor self, int dim" DTYPE, "logcumsumexp"),
    SPREADS("var", "Tensor", false, false),
    SPREADS("std", "Tensor", true, false),
    SPREADS("var_mean", "(Tensor, Tensor)", false, true),
    SPREADS("std_mean", "(Tensor, Tensor)", true, true),
    WK_ROW("linalg_vector_norm", "Tensor self, Scalar ord=2, int[1]? dim=None" KEEPDIM DTYPE, vector_norm),
    WK_ROW("norm.Scalar", NORM, vector_norm),
    WK_ROW("norm.ScalarOpt_dim", NORM, vector_norm),
    WK_ROW("norm.ScalarOpt_dtype", NORM, vector_norm),
    WK_ROW("norm.ScalarOpt_dim_dtype", NORM, vector_norm),
    WK_ROW("frobenius_norm.dim", "Tensor self, int[1] dim" KEEPDIM, frobenius_norm),
    WK_ROW("dist", WK_SELF_OTHER ", Scalar p=2", distance),
    WK_FLOAT_ROW("renorm", "Tensor self, Scalar p, int dim, Scalar maxnorm", renorm),
    {0}};
