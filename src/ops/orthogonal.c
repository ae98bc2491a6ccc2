// Orthogonal factorisations: QR by Householder's reflections, and singular values and eigenvalues by Jacobi's
// rotations.
#include <float.h>
#include <math.h>

#include "ops/matrices.h"

// Applies I - tau v v' to the columns of `m` from `first` on. v is 1 at row k, then column k of `vectors`.
static void reflect_once(wk_matrix m, int64_t first, wk_matrix vectors, int64_t k, double tau) {
  for (int64_t j = first; j < m.columns; j++) {
    double along = WK_AT(m, k, j);
    for (int64_t i = k + 1; i < m.rows; i++) along += WK_AT(vectors, i, k) * WK_AT(m, i, j);
    WK_AT(m, k, j) -= tau * along;
    for (int64_t i = k + 1; i < m.rows; i++) WK_AT(m, i, j) -= tau * along * WK_AT(vectors, i, k);
  }
}

static wick_status qr_shape(wk_call *c) {
  wk_dim sizes[2];
  WK_TRY(wk_matrix_argument(c, 0, 2, sizes));
  wk_shape_of_self(c);
  return wk_set_batch_result(c, 1, 1, (wk_dim[]){wk_dim_min(c->sym, sizes[0], sizes[1])});
}

// R with the reflections' vectors below it, and their scales, with LAPACK's signs.
static wick_status qr(wk_call *c, const wk_matrix *in, const wk_matrix *out) {
  (void)c;
  wk_matrix a = out[0], tau = out[1];
  wk_copy_matrix(a, in[0]);
  for (int64_t k = 0; k < tau.rows; k++) {
    double head = WK_AT(a, k, k), tail = 0;
    for (int64_t i = k + 1; i < a.rows; i++) tail = hypot(tail, WK_AT(a, i, k));
    WK_AT(tau, k, 0) = 0;
    if (tail == 0) continue;
    double target = -copysign(hypot(head, tail), head);
    for (int64_t i = k + 1; i < a.rows; i++) WK_AT(a, i, k) /= head - target;
    WK_AT(a, k, k) = target;
    WK_AT(tau, k, 0) = (target - head) / target;
    reflect_once(a, k + 1, a, k, WK_AT(tau, k, 0));
  }
  return WICK_OK;
}

WK_MATRIX_OP(qr, "(Tensor self) -> (Tensor, Tensor)", 1, qr_shape, qr);

enum { VECTORS, SCALES, OTHER, TRANSPOSE };

static wick_status reflect_shape(wk_call *c) {
  wk_dim vectors[2], count, other[2];
  WK_TRY(wk_matrix_argument(c, VECTORS, 2, vectors));
  WK_TRY(wk_matrix_argument(c, SCALES, 1, &count));
  WK_TRY(wk_matrix_argument(c, OTHER, 2, other));
  WK_REQUIRE(c->err,
             wk_dim_may_equal(c->sym, vectors[0], other[0]) &&
                 wk_dim_may_be_at_most(c->sym, count, wk_dim_min(c->sym, vectors[0], vectors[1])),
             "%s reflections in %s do not suit %s", wk_dim_text(c->sym, count).text,
             wk_type_text(c->sym, &c->arg[VECTORS].tensor.type).text,
             wk_type_text(c->sym, &c->arg[OTHER].tensor.type).text);
  return wk_set_batch_result(c, 0, 2, other);
}

static wick_status reflect(wk_call *c, const wk_matrix *in, const wk_matrix *out) {
  wk_copy_matrix(out[0], in[OTHER]);
  for (int64_t step = 0, count = in[SCALES].rows; step < count; step++) {
    int64_t k = c->arg[TRANSPOSE].i ? step : count - 1 - step;
    reflect_once(out[0], 0, in[VECTORS], k, WK_AT(in[SCALES], k, 0));
  }
  return WICK_OK;
}

WK_MATRIX_OP(reflect, "(Tensor vectors, Tensor tau, Tensor other, bool transpose) -> Tensor", 3, reflect_shape,
             reflect);

enum { MOST_SWEEPS = 60 }; // they converge quadratically, in about ten
enum { ROTATED, VALUES, ROTATIONS };

static wick_status jacobi_shape(wk_call *c) {
  wk_dim side;
  WK_TRY(wk_square_argument(c, 0, &side));
  wk_shape_of_self(c);
  wk_set_batch_result(c, VALUES, 1, &side);
  return wk_set_result(c, ROTATIONS, &c->arg[0].tensor.type);
}

// Copies the matrix, divided by 2 to the `*exponent` so that no square overflows, and starts with no rotation.
static wick_status start_jacobi(wk_call *c, wk_matrix a, const wk_matrix *out, int *exponent) {
  double largest = 0;
  for (int64_t i = 0; i < a.rows; i++) {
    for (int64_t j = 0; j < a.rows; j++) {
      WK_REQUIRE(c->err, isfinite(WK_AT(a, i, j)), "the matrix holds a value that is not finite");
      largest = fmax(largest, fabs(WK_AT(a, i, j)));
    }
  }
  (void)frexp(largest, exponent);
  for (int64_t i = 0; i < a.rows; i++) {
    for (int64_t j = 0; j < a.rows; j++) {
      WK_AT(out[ROTATED], i, j) = ldexp(WK_AT(a, i, j), -*exponent);
      WK_AT(out[ROTATIONS], i, j) = i == j;
    }
  }
  return WICK_OK;
}

static double dot_rows(wk_matrix m, int64_t p, int64_t q) {
  double sum = 0;
  for (int64_t j = 0; j < m.columns; j++) sum += WK_AT(m, p, j) * WK_AT(m, q, j);
  return sum;
}

static void rotate_rows(wk_matrix m, int64_t p, int64_t q, double tangent) {
  double cosine = 1 / hypot(1, tangent), sine = cosine * tangent;
  for (int64_t j = 0; j < m.columns; j++) {
    double u = WK_AT(m, p, j), v = WK_AT(m, q, j);
    WK_AT(m, p, j) = cosine * u - sine * v;
    WK_AT(m, q, j) = sine * u + cosine * v;
  }
}

// Rotates each pair of rows until they are orthogonal or, if `both_sides`, their shared entry is zero.
static bool sweep(wk_matrix a, wk_matrix rotations, bool both_sides) {
  bool rotated = false;
  for (int64_t p = 0; p < a.rows; p++) {
    for (int64_t q = p + 1; q < a.rows; q++) {
      double pp = both_sides ? WK_AT(a, p, p) : dot_rows(a, p, p),
             qq = both_sides ? WK_AT(a, q, q) : dot_rows(a, q, q);
      double pq = both_sides ? WK_AT(a, p, q) : dot_rows(a, p, q);
      if (fabs(pq) <= DBL_EPSILON * sqrt((double)a.rows * fabs(pp * qq)) + DBL_MIN) continue;
      double ratio = (qq - pp) / (2 * pq), tangent = copysign(1, ratio) / (fabs(ratio) + hypot(1, ratio));
      rotate_rows(a, p, q, tangent);
      rotate_rows(rotations, p, q, tangent);
      if (both_sides) {
        rotate_rows(wk_transposed(a), p, q, tangent);
        WK_AT(a, p, q) = WK_AT(a, q, p) = 0;
      }
      rotated = true;
    }
  }
  return rotated;
}

// Sorts the values, and the rows of the other two results with them.
static void sort_rows(const wk_matrix *out, bool ascending) {
  wk_matrix values = out[VALUES];
  for (int64_t i = 0; i < values.rows; i++) {
    int64_t best = i;
    for (int64_t k = i + 1; k < values.rows; k++) {
      double gain = WK_AT(values, k, 0) - WK_AT(values, best, 0);
      if (ascending ? gain < 0 : gain > 0) best = k;
    }
    for (int result = ROTATED; result <= ROTATIONS; result++) wk_swap_rows(out[result], i, best);
  }
}

enum { SYMMETRIC = 1 };

// If symmetric, the rows of ROTATIONS are the eigenvectors of the ascending VALUES, and ROTATED is workspace.
// Else ROTATIONS * self = ROTATED, whose rows are orthogonal and have the descending VALUES as lengths; it is
// scaled.
static wick_status jacobi(wk_call *c, const wk_matrix *in, const wk_matrix *out) {
  bool symmetric = c->arg[SYMMETRIC].i;
  wk_matrix a = out[ROTATED];
  int exponent;
  WK_TRY(start_jacobi(c, in[0], out, &exponent));
  for (int sweeps = 0; sweeps < MOST_SWEEPS; sweeps++)
    if (!sweep(a, out[ROTATIONS], symmetric)) break;
  for (int64_t i = 0; i < a.rows; i++)
    WK_AT(out[VALUES], i, 0) = ldexp(symmetric ? WK_AT(a, i, i) : sqrt(dot_rows(a, i, i)), exponent);
  sort_rows(out, symmetric);
  return WICK_OK;
}

WK_MATRIX_OP(jacobi, "(Tensor self, bool symmetric) -> (Tensor, Tensor, Tensor)", 1, jacobi_shape, jacobi);
