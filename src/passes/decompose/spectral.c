// QR, singular values, symmetric eigenvalues, and what follows from them: ranks, pseudo-inverses and matrix
// norms. A singular vector or eigenvector is defined only up to its sign, which may differ from PyTorch's.
#include <float.h>
#include <math.h>
#include <string.h>

#include "passes/decompose/linalg.h"

// ---- QR ----

enum { VECTORS, SCALES };

// The first `columns` of Q.
static wk_val q_of(wk_builder *b, const wk_val *qr, wk_dim columns) {
  wk_val identity = wk_identity(b, qr[VECTORS], wk_size(b, qr[VECTORS], -2), columns);
  return WK_OP(b, reflect, qr[VECTORS], qr[SCALES], identity, false);
}

static wk_val r_of(wk_builder *b, const wk_val *qr, wk_dim rows) {
  return WK_ATEN(b, "triu", wk_slice(b, qr[VECTORS], -2, 0, rows));
}

static wk_val geqrf(wk_builder *b, const wk_val *in) {
  const wk_val *qr = WK_OP(b, qr, wk_matrices(b, in[0]))->item;
  return WK_LIST_OF(b, wk_narrowed(b, qr[VECTORS], in[0]), wk_narrowed(b, qr[SCALES], in[0]));
}

static wk_val qr(wk_builder *b, const wk_val *in) {
  const wk_val *factors = WK_OP(b, qr, wk_matrices(b, in[0]))->item;
  wk_dim side = strcmp(in[1]->s, "complete") == 0 ? wk_size(b, in[0], -2) : wk_shorter_side(b, in[0]);
  wk_val q = strcmp(in[1]->s, "r") == 0 ? wk_absent_result(b, in[0]->type.dtype) : q_of(b, factors, side);
  return WK_LIST_OF(b, wk_narrowed(b, q, in[0]), wk_narrowed(b, r_of(b, factors, side), in[0]));
}

static wk_val householder_product(wk_builder *b, const wk_val *in) {
  wk_val factors[] = {wk_matrices(b, in[0]), wk_cast(b, in[1], WICK_FLOAT64)};
  return wk_narrowed(b, q_of(b, factors, wk_size(b, in[0], -1)), in[0]);
}

// C Q is (Q' C')'.
static wk_val ormqr(wk_builder *b, const wk_val *in) {
  bool right = !in[3]->i;
  wk_val other = wk_turned_if(b, right, wk_matrices(b, in[2]));
  wk_val product =
      WK_OP(b, reflect, wk_matrices(b, in[0]), wk_cast(b, in[1], WICK_FLOAT64), other, in[4]->i != right);
  return wk_narrowed(b, wk_turned_if(b, right, product), in[2]);
}

// ---- Singular values and eigenvalues ----

enum { ROTATED, VALUES, ROTATIONS };

typedef struct {
  wk_val u, s, vh;
} svd_factors;

// Completes orthogonal columns, of which the last may be zero, to an orthonormal basis.
static wk_val normalise_columns(wk_builder *b, wk_val columns) {
  const wk_val *factors = WK_OP(b, qr, columns)->item;
  wk_val basis = q_of(b, factors, wk_size(b, columns, -1));
  wk_val flipped = wk_unsqueeze(b, WK_OP(b, lt, WK_ATEN(b, "linalg_diagonal", factors[VECTORS]), 0), -2);
  return wk_where(b, flipped, WK_OP(b, neg, basis), basis);
}

// A tall A is Q R, and rotations J make the rows of J R orthogonal: A = (Q J') S V'. A wide A is turned first.
static svd_factors svd_of(wk_builder *b, wk_val a, bool full) {
  wk_dim wide = wk_dim_less(b->sym, wk_size(b, a, -2), wk_size(b, a, -1));
  bool is_wide = wk_dim_example(b->sym, wide) != 0;
  wk_require_size(b, wk_dim_equal(b->sym, wide, is_wide), "a matrix is wide, or not, as it was in the export");
  a = wk_turned_if(b, is_wide, wk_matrices(b, a));
  wk_dim rows = wk_size(b, a, -2), columns = wk_size(b, a, -1);
  const wk_val *factors = WK_OP(b, qr, a)->item,
               *jacobi = WK_OP(b, jacobi, r_of(b, factors, columns), false)->item;
  wk_val q = q_of(b, factors, full ? rows : columns);
  wk_val u = wk_times(b, wk_slice(b, q, -1, 0, columns), wk_turned(b, jacobi[ROTATIONS]));
  if (full) u = wk_join(b, u, wk_slice(b, q, -1, columns, rows), -1);
  wk_val v = normalise_columns(b, wk_turned(b, jacobi[ROTATED]));
  return (svd_factors){is_wide ? v : u, jacobi[VALUES], wk_turned(b, is_wide ? u : v)};
}

static wk_val svd(wk_builder *b, const wk_val *in) {
  svd_factors f = svd_of(b, in[0], in[1]->i);
  return WK_LIST_OF(b, wk_narrowed(b, f.u, in[0]), wk_narrowed(b, f.s, in[0]), wk_narrowed(b, f.vh, in[0]));
}

static wk_val svd_or_values(wk_builder *b, const wk_val *in) {
  wk_val all = svd(b, in);
  return in[2]->i ? all
                  : WK_LIST_OF(b, wk_absent_result(b, in[0]->type.dtype), all->item[1],
                               wk_absent_result(b, in[0]->type.dtype));
}

static wk_val old_svd(wk_builder *b, const wk_val *in) {
  const wk_val *f = WK_ATEN(b, "linalg_svd", in[0], !in[1]->i || !in[2]->i)->item;
  if (in[2]->i) return WK_LIST_OF(b, f[0], f[1], wk_turned(b, f[2]));
  return WK_LIST_OF(b, wk_zeros(b, &f[0]->type), f[1], wk_zeros(b, &f[2]->type));
}

static wk_val singular_values(wk_builder *b, const wk_val *in) {
  return wk_narrowed(b, svd_of(b, in[0], false).s, in[0]);
}

static wk_val from_triangle(wk_builder *b, wk_val a, bool upper) {
  a = wk_turned_if(b, upper, a);
  return wk_add(b, WK_ATEN(b, "tril", a), wk_turned(b, WK_ATEN(b, "tril", a, -1)));
}

static wk_val eigh(wk_builder *b, const wk_val *in) {
  bool upper = in[1]->s[0] == 'U' || in[1]->s[0] == 'u';
  const wk_val *jacobi = WK_OP(b, jacobi, from_triangle(b, wk_matrices(b, in[0]), upper), true)->item;
  return WK_LIST_OF(b, wk_narrowed(b, jacobi[VALUES], in[0]),
                    wk_narrowed(b, wk_turned(b, jacobi[ROTATIONS]), in[0]));
}

static wk_val eigenvalues(wk_builder *b, const wk_val *in) { return eigh(b, in)->item[0]; }

static wk_val eigh_or_values(wk_builder *b, const wk_val *in) {
  return in[2]->i ? eigh(b, in) : WK_LIST_OF(b, eigenvalues(b, in), wk_absent_result(b, in[0]->type.dtype));
}

// left diag(scales) right
static wk_val compose(wk_builder *b, wk_val left, wk_val scales, wk_val right) {
  return wk_times(b, wk_mul(b, left, wk_unsqueeze(b, scales, -2)), right);
}

// Eigenvalues that rounding has made negative count as zero.
static wk_val square_root(wk_builder *b, const wk_val *in) {
  const wk_val *eigen = WK_ATEN(b, "linalg_eigh", wk_matrices(b, in[0]))->item;
  wk_val roots = WK_OP(b, sqrt, WK_OP(b, clamp, eigen[0], 0));
  return wk_narrowed(b, compose(b, eigen[1], roots, wk_turned(b, eigen[1])), in[0]);
}

static wk_val polar(wk_builder *b, const wk_val *in) {
  svd_factors f = svd_of(b, in[0], false);
  return WK_LIST_OF(b, wk_narrowed(b, wk_times(b, f.u, f.vh), in[0]),
                    wk_narrowed(b, compose(b, wk_turned(b, f.vh), f.s, f.vh), in[0]));
}

// ---- Ranks and pseudo-inverses ----

enum { MATRIX, ABSOLUTE, RELATIVE, SYMMETRIC };

static wk_val tolerance_of(wk_builder *b, wk_val s, wk_val given) {
  if (given->kind == WK_TENSOR) return wk_unsqueeze(b, wk_narrowed(b, given, s), -1);
  return wk_scalar_like(b, s, wk_is_none(given) ? wk_int(b, 0) : given);
}

// The factors, and which singular values pass the tolerances.
static wk_val significant_values(wk_builder *b, const wk_val *in, svd_factors *f) {
  wk_val a = in[MATRIX];
  *f = svd_of(b, in[SYMMETRIC]->i ? from_triangle(b, a, false) : a, false);
  wk_val absolute = tolerance_of(b, f->s, in[ABSOLUTE]), relative = tolerance_of(b, f->s, in[RELATIVE]);
  if (wk_is_none(in[RELATIVE])) {
    wk_val side = wk_scalar_like(b, f->s, wk_int(b, wk_dim_max(b->sym, wk_size(b, a, -2), wk_size(b, a, -1))));
    wk_val rounding = wk_mul(b, side, a->type.dtype == WICK_FLOAT64 ? DBL_EPSILON : FLT_EPSILON);
    relative = wk_keep_where(b, WK_OP(b, le, absolute, 0), rounding);
  }
  return WK_OP(b, gt, f->s, WK_OP(b, maximum, absolute, wk_mul(b, relative, wk_slice(b, f->s, -1, 0, 1))));
}

static wk_val matrix_rank(wk_builder *b, const wk_val *in) {
  svd_factors f;
  return WK_OP(b, sum, significant_values(b, in, &f), WK_LIST_OF(b, -1));
}

static wk_val pseudo_inverse(wk_builder *b, const wk_val *in) {
  svd_factors f;
  wk_val counts = significant_values(b, in, &f), scales = wk_keep_where(b, counts, WK_OP(b, reciprocal, f.s));
  return wk_narrowed(b, compose(b, wk_turned(b, f.vh), scales, wk_turned(b, f.u)), in[MATRIX]);
}

static wk_val rank_above(wk_builder *b, const wk_val *in) {
  return matrix_rank(b, WK_VALUES(b, in[0], in[1], 0, in[2]));
}

static wk_val pseudo_inverse_by_ratio(wk_builder *b, const wk_val *in) {
  return pseudo_inverse(b, WK_VALUES(b, in[0], 0, in[1], in[2]));
}

// The solution of least norm. The default driver gives no residuals and no singular values.
static wk_val least_squares(wk_builder *b, const wk_val *in) {
  if (!wk_is_none(in[3]) && strcmp(in[3]->s, "gelsy") != 0)
    wk_refuse(b, "has the driver '%s'; needs the default, gelsy", in[3]->s);
  const wk_val *cutoff = WK_VALUES(b, in[0], 0, in[2], false);
  wk_val sides = wk_as_columns(b, in[0], in[1]), x = wk_times(b, pseudo_inverse(b, cutoff), sides);
  return WK_LIST_OF(b, sides == in[1] ? x : wk_squeeze(b, x, -1), wk_absent_result(b, x->type.dtype),
                    matrix_rank(b, cutoff), wk_absent_result(b, x->type.dtype));
}

// ---- Norms ----

// The greatest along the last dimension if `order` is positive, else the least. That of nothing is zero.
static wk_val extreme(wk_builder *b, wk_val x, double order) {
  const wk_op *op = wk_size(b, x, -1) == 0 ? &wk_op_sum : order > 0 ? &wk_op_amax : &wk_op_amin;
  return wk_call_op(b, op, WK_VALUES(b, x, WK_LIST_OF(b, -1)), 2);
}

static wk_val norm_of_last_two(wk_builder *b, wk_val a, wk_val ord) {
  if (ord->kind == WK_STRING && strcmp(ord->s, "nuc") != 0)
    return WK_ATEN(b, "linalg_vector_norm", a, 2, WK_LIST_OF(b, -2, -1));
  if (ord->kind == WK_STRING) return WK_OP(b, sum, singular_values(b, &a), WK_LIST_OF(b, -1));
  double order = wk_static_real(b, ord);
  if (fabs(order) == 2) return extreme(b, singular_values(b, &a), order);
  if (fabs(order) != 1 && !isinf(order))
    wk_refuse(b, "has the order %g; needs 1, 2 or infinity, of either sign", order);
  return extreme(b, WK_OP(b, sum, WK_OP(b, abs, a), WK_LIST_OF(b, isinf(order) ? -1 : -2)), order);
}

enum { ORDER = 1, DIMS, KEEPDIM, DTYPE };

static wk_val matrix_norm(wk_builder *b, const wk_val *in) {
  wk_val x = wk_is_none(in[DTYPE]) ? in[0] : wk_cast(b, in[0], (wick_dtype)in[DTYPE]->i);
  wk_val norms =
      norm_of_last_two(b, WK_ATEN(b, "movedim.intlist", x, in[DIMS], WK_LIST_OF(b, -2, -1)), in[ORDER]);
  wk_type kept = x->type;
  for (int i = 0; i < 2; i++) kept.size[wk_axis(b, in[DIMS]->item[i]->i, kept.rank)] = 1;
  return in[KEEPDIM]->i ? wk_reshape_as(b, norms, &kept) : norms;
}

static wk_val vector_or_matrix_norm(wk_builder *b, const wk_val *in) {
  if (wk_is_none(in[ORDER]))
    return WK_ATEN(b, "linalg_vector_norm", in[0], 2, in[DIMS], in[KEEPDIM], in[DTYPE]);
  if (in[ORDER]->kind != WK_STRING && (wk_is_none(in[DIMS]) ? in[0]->type.rank : in[DIMS]->count) != 2)
    return WK_ATEN(b, "linalg_vector_norm", in[0], in[ORDER], in[DIMS], in[KEEPDIM], in[DTYPE]);
  wk_val dims = wk_is_none(in[DIMS]) ? WK_LIST_OF(b, 0, 1) : in[DIMS];
  return matrix_norm(b, WK_VALUES(b, in[0], in[ORDER], dims, in[KEEPDIM], in[DTYPE]));
}

static wk_val nuclear_norm(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "linalg_norm.ord_str", in[0], "nuc", wk_none(b), in[1]);
}

static wk_val nuclear_norm_along(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "linalg_norm.ord_str", in[0], "nuc", in[1], in[2]);
}

static wk_val condition_number(wk_builder *b, const wk_val *in) {
  wk_val a = wk_matrices(b, in[0]);
  double order = wk_is_none(in[1]) ? 2 : in[1]->kind == WK_STRING ? 0 : wk_static_real(b, in[1]);
  if (wk_shorter_side(b, a) == 0) return WK_OP(b, sum, in[0], WK_LIST_OF(b, -2, -1));
  if (fabs(order) == 2) {
    wk_val s = singular_values(b, &a);
    return wk_narrowed(b, wk_div(b, extreme(b, s, order), extreme(b, s, -order)), in[0]);
  }
  const wk_val *inverse = WK_ATEN(b, "linalg_inv_ex", a)->item;
  wk_val is_singular = WK_OP(b, ne, inverse[1], 0);
  wk_val finite = wk_keep_where(b, WK_OP(b, logical_not, wk_unsqueeze(b, wk_unsqueeze(b, is_singular, -1), -1)),
                                inverse[0]);
  wk_val product = wk_mul(b, norm_of_last_two(b, a, in[1]), norm_of_last_two(b, finite, in[1]));
  return wk_narrowed(b, wk_where(b, is_singular, INFINITY, product), in[0]);
}

#define TOLERANCES(kind) ", *, " kind "? atol=None, " kind "? rtol=None, bool hermitian=False" WK_GIVES_ONE
#define HERMITIAN ", bool hermitian=False" WK_GIVES_ONE
#define NORM_OPTIONS ", bool keepdim=False, *, ScalarType? dtype=None" WK_GIVES_ONE
#define DRIVER ", *, str? driver=None"

const wk_composite wk_spectral_composites[] = {
    {"aten::geqrf", "(Tensor self" WK_GIVES_TWO, geqrf},
    {"aten::linalg_qr", "(Tensor A, str mode='reduced'" WK_GIVES_TWO, qr},
    {"aten::linalg_householder_product", "(Tensor input, Tensor tau" WK_GIVES_ONE, householder_product},
    {"aten::orgqr", "(Tensor self, Tensor input2" WK_GIVES_ONE, householder_product},
    {"aten::ormqr",
     "(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False" WK_GIVES_ONE, ormqr},
    {"aten::linalg_svd", "(Tensor A, bool full_matrices=True" DRIVER WK_GIVES_THREE, svd},
    {"aten::_linalg_svd", "(Tensor A, bool full_matrices=False, bool compute_uv=True" DRIVER WK_GIVES_THREE,
     svd_or_values},
    {"aten::svd", "(Tensor self, bool some=True, bool compute_uv=True" WK_GIVES_THREE, old_svd},
    {"aten::linalg_svdvals", "(Tensor A" DRIVER WK_GIVES_ONE, singular_values},
    {"aten::linalg_eigh", "(Tensor self, str UPLO='L'" WK_GIVES_TWO, eigh},
    {"aten::_linalg_eigh", "(Tensor A, str UPLO='L', bool compute_v=True" WK_GIVES_TWO, eigh_or_values},
    {"aten::linalg_eigvalsh", "(Tensor self, str UPLO='L'" WK_GIVES_ONE, eigenvalues},
    {"aten::linalg_matrix_sqrth", "(Tensor self" WK_GIVES_ONE, square_root},
    {"aten::linalg_polar", "(Tensor A" WK_GIVES_TWO, polar},
    {"aten::linalg_matrix_rank.atol_rtol_tensor", "(Tensor input" TOLERANCES("Tensor"), matrix_rank},
    {"aten::linalg_matrix_rank.atol_rtol_float", "(Tensor self" TOLERANCES("float"), matrix_rank},
    {"aten::linalg_matrix_rank", "(Tensor self, float tol" HERMITIAN, rank_above},
    {"aten::linalg_matrix_rank.tol_tensor", "(Tensor input, Tensor tol" HERMITIAN, rank_above},
    {"aten::linalg_pinv.atol_rtol_tensor", "(Tensor self" TOLERANCES("Tensor"), pseudo_inverse},
    {"aten::linalg_pinv.atol_rtol_float", "(Tensor self" TOLERANCES("float"), pseudo_inverse},
    {"aten::linalg_pinv", "(Tensor self, float rcond" HERMITIAN, pseudo_inverse_by_ratio},
    {"aten::linalg_pinv.rcond_tensor", "(Tensor self, Tensor rcond" HERMITIAN, pseudo_inverse_by_ratio},
    {"aten::linalg_lstsq", "(Tensor self, Tensor b, float? rcond=None" DRIVER WK_GIVES_FOUR, least_squares},
    {"aten::pinverse", "(Tensor self, float rcond=1e-15" HERMITIAN, pseudo_inverse_by_ratio},
    {"aten::linalg_matrix_norm", "(Tensor self, Scalar ord, int[] dim=[-2,-1]" NORM_OPTIONS, matrix_norm},
    {"aten::linalg_matrix_norm.str_ord", "(Tensor self, str ord='fro', int[] dim=[-2,-1]" NORM_OPTIONS,
     matrix_norm},
    {"aten::linalg_norm", "(Tensor self, Scalar? ord=None, int[1]? dim=None" NORM_OPTIONS,
     vector_or_matrix_norm},
    {"aten::linalg_norm.ord_str", "(Tensor self, str ord, int[1]? dim=None" NORM_OPTIONS,
     vector_or_matrix_norm},
    {"aten::nuclear_norm", "(Tensor self, bool keepdim=False" WK_GIVES_ONE, nuclear_norm},
    {"aten::nuclear_norm.dim", "(Tensor self, int[2] dim, bool keepdim=False" WK_GIVES_ONE, nuclear_norm_along},
    {"aten::linalg_cond", "(Tensor self, Scalar? p=None" WK_GIVES_ONE, condition_number},
    {"aten::linalg_cond.p_str", "(Tensor self, str p" WK_GIVES_ONE, condition_number},
    {0}};
