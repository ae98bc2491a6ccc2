// Linear systems, inverses and determinants, by way of the LU and Cholesky factors.
#include "passes/decompose/linalg.h"

#define SINGULAR "the matrix is singular"

// ---- Triangular systems ----

static wk_val substitute(wk_builder *b, wk_val triangle, wk_val sides, bool upper, bool unit_diagonal) {
  wk_val system[] = {wk_matrices(b, triangle), wk_matrices(b, sides)};
  wk_share_batch(b, system, (const int[]){2, 2}, 2);
  return WK_OP(b, substitute, system[0], system[1], upper, unit_diagonal);
}

// X A = B is A' X' = B'.
static wk_val solve_triangular(wk_builder *b, const wk_val *in) {
  bool right = !in[3]->i;
  wk_val x =
      substitute(b, wk_turned_if(b, right, in[0]), wk_turned_if(b, right, in[1]), in[2]->i != right, in[4]->i);
  return wk_narrowed(b, wk_turned_if(b, right, x), in[1]);
}

static wk_val triangular_solve(wk_builder *b, const wk_val *in) {
  wk_val system[] = {in[0], in[1]};
  wk_share_batch(b, system, (const int[]){2, 2}, 2);
  wk_val x = substitute(b, wk_turned_if(b, in[3]->i, in[1]), in[0], in[2]->i != in[3]->i, in[4]->i);
  return WK_LIST_OF(b, wk_narrowed(b, x, in[0]), system[1]);
}

// ---- Cholesky ----

static wk_val factor_cholesky(wk_builder *b, wk_val a, bool upper, bool checks) {
  wk_val factors = WK_OP(b, cholesky, wk_turned_if(b, upper, wk_matrices(b, a)));
  if (checks) wk_fail_if_any(b, factors->item[1], "the matrix is not positive definite");
  return WK_LIST_OF(b, wk_narrowed(b, wk_turned_if(b, upper, factors->item[0]), a),
                    wk_cast(b, factors->item[1], WICK_INT32));
}

static wk_val cholesky_ex(wk_builder *b, const wk_val *in) {
  return factor_cholesky(b, in[0], in[1]->i, in[2]->i);
}

static wk_val cholesky(wk_builder *b, const wk_val *in) {
  return factor_cholesky(b, in[0], in[1]->i, true)->item[0];
}

static wk_val cholesky_solve(wk_builder *b, const wk_val *in) {
  wk_val lower = wk_turned_if(b, in[2]->i, in[1]);
  return wk_narrowed(
      b, substitute(b, wk_turned(b, lower), substitute(b, lower, in[0], false, false), true, false), in[0]);
}

static wk_val identity_for(wk_builder *b, wk_val a) {
  return wk_identity(b, a, wk_size(b, a, -2), wk_size(b, a, -2));
}

static wk_val cholesky_inverse(wk_builder *b, const wk_val *in) {
  wk_fail_if_any(b, WK_OP(b, eq, WK_ATEN(b, "linalg_diagonal", in[0]), 0), SINGULAR);
  return WK_ATEN(b, "cholesky_solve", identity_for(b, in[0]), in[0], in[1]);
}

// ---- LU ----

enum { FACTORS, PIVOTS, INFO };

static wk_val factor_lu(wk_builder *b, wk_val a, bool checks) {
  wk_val lu = WK_OP(b, lu, wk_matrices(b, a));
  if (checks) wk_fail_if_any(b, lu->item[INFO], SINGULAR);
  return lu;
}

// The factors in the dtypes that PyTorch gives them.
static wk_val lu_results(wk_builder *b, wk_val lu, wk_val a) {
  return WK_LIST_OF(b, wk_narrowed(b, lu->item[FACTORS], a), wk_cast(b, lu->item[PIVOTS], WICK_INT32),
                    wk_cast(b, lu->item[INFO], WICK_INT32));
}

static wk_val lu_factor_ex(wk_builder *b, const wk_val *in) {
  if (!in[1]->i) wk_refuse(b, "has pivot=False; needs pivoting");
  return lu_results(b, factor_lu(b, in[0], in[2]->i), in[0]);
}

static wk_val lu_with_info(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "linalg_lu_factor_ex", in[0], in[1], false);
}

static wk_val lu_factor(wk_builder *b, const wk_val *in) {
  return wk_list(b, WK_ATEN(b, "linalg_lu_factor_ex", in[0], in[1], true)->item, 2);
}

static wk_val lu_unpack(wk_builder *b, const wk_val *in) {
  wk_val lu = in[0], nothing = wk_absent_result(b, lu->type.dtype);
  wk_dim side = wk_shorter_side(b, lu);
  wk_val order =
      WK_OP(b, pivot_rows, identity_for(b, wk_matrices(b, lu)), wk_cast(b, in[1], WICK_FLOAT64), true);
  wk_val lower = WK_ATEN(b, "tril", wk_slice(b, lu, -1, 0, side), -1);
  lower = wk_add(b, lower, wk_identity(b, lu, wk_size(b, lu, -2), side));
  wk_val upper = WK_ATEN(b, "triu", wk_slice(b, lu, -2, 0, side));
  return WK_LIST_OF(b, in[3]->i ? wk_narrowed(b, order, lu) : nothing, in[2]->i ? lower : nothing,
                    in[2]->i ? upper : nothing);
}

static wk_val lu(wk_builder *b, const wk_val *in) {
  wk_val factors = lu_with_info(b, in);
  return WK_ATEN(b, "lu_unpack", factors->item[FACTORS], factors->item[PIVOTS]);
}

// With A = P L U, solves A X = B, or A' X = B if `turned`.
static wk_val solve_factored(wk_builder *b, wk_val factors, wk_val pivots, wk_val sides, bool turned) {
  wk_val system[] = {wk_matrices(b, factors), wk_cast(b, pivots, WICK_FLOAT64), wk_matrices(b, sides)};
  wk_share_batch(b, system, (const int[]){2, 1, 2}, 3);
  wk_val triangles = wk_turned_if(b, turned, system[FACTORS]), x = system[2];
  if (!turned) x = WK_OP(b, pivot_rows, x, system[PIVOTS], false);
  x = substitute(b, triangles, substitute(b, triangles, x, false, !turned), true, turned);
  return turned ? WK_OP(b, pivot_rows, x, system[PIVOTS], true) : x;
}

static wk_val lu_solve(wk_builder *b, const wk_val *in) {
  bool right = !in[3]->i;
  wk_val x = solve_factored(b, in[0], in[1], wk_turned_if(b, right, in[2]), in[4]->i != right);
  return wk_narrowed(b, wk_turned_if(b, right, x), in[2]);
}

static wk_val lu_solve_sides_first(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "linalg_lu_solve", in[1], in[2], in[0]);
}

static wk_val ldl_solve(wk_builder *b, const wk_val *in) {
  wk_val system[] = {wk_matrices(b, in[0]), wk_cast(b, in[1], WICK_FLOAT64), wk_matrices(b, in[2])};
  wk_share_batch(b, system, (const int[]){2, 1, 2}, 3);
  return wk_narrowed(b, wk_call_op(b, &wk_op_ldl_solve, system, 3), in[2]);
}

// ---- General systems ----

// The solution, and then the factors, pivots and info.
static wk_val solve_in_full(wk_builder *b, const wk_val *in) {
  wk_val factors = factor_lu(b, in[0], in[3]->i), *results = lu_results(b, factors, in[0])->item;
  wk_val sides = wk_as_columns(b, in[0], in[1]);
  wk_val x = WK_ATEN(b, "linalg_lu_solve", factors->item[FACTORS], factors->item[PIVOTS], sides, in[2]);
  return WK_LIST_OF(b, sides == in[1] ? x : wk_squeeze(b, x, -1), results[FACTORS], results[PIVOTS],
                    results[INFO]);
}

static wk_val solve_ex(wk_builder *b, const wk_val *in) {
  wk_val results = solve_in_full(b, in);
  return WK_LIST_OF(b, results->item[0], results->item[1 + INFO]);
}

static wk_val solve(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "_linalg_solve_ex", in[0], in[1], in[2], true)->item[0];
}

static wk_val inverse_ex(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "linalg_solve_ex", in[0], identity_for(b, in[0]), true, in[1]);
}

static wk_val inverse(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "linalg_inv_ex", in[0], true)->item[0];
}

// The sizes of `x` from `first` on, and then those before it up to `end`.
static wk_type rotated_sizes(wk_builder *b, wk_val x, int64_t first, int64_t end) {
  if (first < 0 || first > x->type.rank)
    wk_refuse(b, "cannot part %d dimensions at %lld", x->type.rank, (long long)first);
  wk_type shape = {0};
  for (int64_t d = first; d < x->type.rank + end; d++)
    shape.size[shape.rank++] = x->type.size[d % x->type.rank];
  return shape;
}

static wk_val tensor_inverse(wk_builder *b, const wk_val *in) {
  wk_type tail = rotated_sizes(b, in[0], in[1]->i, 0), shape = rotated_sizes(b, in[0], in[1]->i, in[1]->i);
  wk_dim side = wk_numel(b->sym, &tail);
  return wk_reshape_as(b, WK_ATEN(b, "linalg_inv", WK_RESHAPE(b, in[0], side, side)), &shape);
}

static wk_val tensor_solve(wk_builder *b, const wk_val *in) {
  wk_dim places[WK_MAX_RANK];
  int moved = wk_read_dims(b, in[2], places);
  for (int i = 0; i < moved; i++) places[i] = i - moved;
  wk_val a = moved ? WK_ATEN(b, "movedim.intlist", in[0], in[2], wk_ints(b, places, moved)) : in[0];
  wk_type shape = rotated_sizes(b, a, in[1]->type.rank, 0);
  wk_dim side = wk_numel(b->sym, &shape);
  return wk_reshape_as(b, WK_ATEN(b, "linalg_solve", WK_RESHAPE(b, a, side, side), wk_flatten(b, in[1])),
                       &shape);
}

// ---- Determinants ----

// The numbers whose product is the determinant: U's diagonal, negated wherever rows were swapped.
static wk_val determinant_terms(wk_builder *b, wk_val factors) {
  wk_val diagonal = WK_ATEN(b, "linalg_diagonal", factors->item[FACTORS]);
  wk_val stayed = WK_OP(b, eq, factors->item[PIVOTS], wk_add(b, wk_iota(b, wk_size(b, diagonal, -1)), 1));
  return wk_where(b, stayed, diagonal, WK_OP(b, neg, diagonal));
}

static wk_val det_in_full(wk_builder *b, const wk_val *in) {
  wk_val factors = factor_lu(b, in[0], false), *results = lu_results(b, factors, in[0])->item;
  wk_val product = WK_OP(b, prod, determinant_terms(b, factors), -1);
  return WK_LIST_OF(b, wk_narrowed(b, product, in[0]), results[FACTORS], results[PIVOTS]);
}

static wk_val det(wk_builder *b, const wk_val *in) { return det_in_full(b, in)->item[0]; }

static wk_val slogdet_in_full(wk_builder *b, const wk_val *in) {
  wk_val factors = factor_lu(b, in[0], false), *results = lu_results(b, factors, in[0])->item;
  wk_val terms = determinant_terms(b, factors), sign = WK_OP(b, prod, WK_OP(b, sign, terms), -1);
  wk_val logarithm = WK_OP(b, sum, WK_OP(b, log, WK_OP(b, abs, terms)), WK_LIST_OF(b, -1));
  return WK_LIST_OF(b, wk_narrowed(b, sign, in[0]), wk_narrowed(b, logarithm, in[0]), results[FACTORS],
                    results[PIVOTS]);
}

static wk_val slogdet(wk_builder *b, const wk_val *in) { return wk_list(b, slogdet_in_full(b, in)->item, 2); }

// The logarithm of the sign is NaN, minus infinity or zero, as each case needs.
static wk_val logdet(wk_builder *b, const wk_val *in) {
  wk_val parts = slogdet_in_full(b, in);
  return wk_add(b, WK_OP(b, log, parts->item[0]), parts->item[1]);
}

static wk_val check_errors(wk_builder *b, const wk_val *in) {
  wk_fail_if_any(b, in[0], wk_printf(b->job, "%s: the matrix cannot be factorised", in[1]->s));
  return wk_none(b);
}

#define SYSTEM "(Tensor A, Tensor B, *, bool left=True"
#define CHECKS ", bool check_errors=False"

const wk_composite wk_solve_composites[] = {
    {"aten::linalg_solve_triangular",
     "(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False" WK_GIVES_ONE,
     solve_triangular},
    {"aten::triangular_solve",
     "(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False" WK_GIVES_TWO,
     triangular_solve},
    {"aten::linalg_cholesky_ex", "(Tensor self, *, bool upper=False" CHECKS WK_GIVES_TWO, cholesky_ex},
    {"aten::linalg_cholesky", "(Tensor self, *, bool upper=False" WK_GIVES_ONE, cholesky},
    {"aten::cholesky", "(Tensor self, bool upper=False" WK_GIVES_ONE, cholesky},
    {"aten::cholesky_solve", "(Tensor self, Tensor input2, bool upper=False" WK_GIVES_ONE, cholesky_solve},
    {"aten::cholesky_inverse", "(Tensor self, bool upper=False" WK_GIVES_ONE, cholesky_inverse},
    {"aten::linalg_lu_factor_ex", "(Tensor A, *, bool pivot=True" CHECKS WK_GIVES_THREE, lu_factor_ex},
    {"aten::_lu_with_info", "(Tensor self, bool pivot=True, bool check_errors=True" WK_GIVES_THREE,
     lu_with_info},
    {"aten::linalg_lu_factor", "(Tensor A, *, bool pivot=True" WK_GIVES_TWO, lu_factor},
    {"aten::linalg_lu", "(Tensor A, *, bool pivot=True" WK_GIVES_THREE, lu},
    {"aten::lu_unpack",
     "(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True" WK_GIVES_THREE,
     lu_unpack},
    {"aten::linalg_lu_solve",
     "(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False" WK_GIVES_ONE, lu_solve},
    {"aten::lu_solve", "(Tensor self, Tensor LU_data, Tensor LU_pivots" WK_GIVES_ONE, lu_solve_sides_first},
    {"aten::linalg_ldl_solve", "(Tensor LD, Tensor pivots, Tensor B, *, bool hermitian=False" WK_GIVES_ONE,
     ldl_solve},
    {"aten::_linalg_solve_ex", SYSTEM CHECKS WK_GIVES_FOUR, solve_in_full},
    {"aten::linalg_solve_ex", SYSTEM CHECKS WK_GIVES_TWO, solve_ex},
    {"aten::linalg_solve", SYSTEM WK_GIVES_ONE, solve},
    {"aten::linalg_inv_ex", "(Tensor A, *" CHECKS WK_GIVES_TWO, inverse_ex},
    {"aten::linalg_inv", "(Tensor A" WK_GIVES_ONE, inverse},
    {"aten::inverse", "(Tensor self" WK_GIVES_ONE, inverse},
    {"aten::linalg_tensorinv", "(Tensor self, int ind=2" WK_GIVES_ONE, tensor_inverse},
    {"aten::linalg_tensorsolve", "(Tensor self, Tensor other, int[]? dims=None" WK_GIVES_ONE, tensor_solve},
    {"aten::_linalg_det", "(Tensor A" WK_GIVES_THREE, det_in_full},
    {"aten::linalg_det", "(Tensor A" WK_GIVES_ONE, det},
    {"aten::det", "(Tensor self" WK_GIVES_ONE, det},
    {"aten::_linalg_slogdet", "(Tensor A" WK_GIVES_FOUR, slogdet_in_full},
    {"aten::linalg_slogdet", "(Tensor A" WK_GIVES_TWO, slogdet},
    {"aten::slogdet", "(Tensor self" WK_GIVES_TWO, slogdet},
    {"aten::logdet", "(Tensor self" WK_GIVES_ONE, logdet},
    {"aten::_linalg_check_errors", "(Tensor info, str api_name, *, bool is_matrix) -> ()", check_errors},
    {0}};
