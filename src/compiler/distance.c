#include "compiler/distance.h"

#include <math.h>

#include "base/cursor.h"

static void add_pair(wk_distance *d, wk_real x, wk_real y) {
  if (!isfinite(x) || !isfinite(y)) {
    if (x != y && !(isnan(x) && isnan(y))) d->noise = d->max_error = INFINITY;
    return;
  }
  d->signal += x * x;
  d->noise += (x - y) * (x - y);
  if (fabs(x - y) > d->max_error) d->max_error = fabs(x - y);
}

void wk_add_distance(wk_distance *d, const wk_tensor *right, const wk_tensor *other) {
  if (!wk_same_sizes(&right->type, &other->type)) {
    d->noise = d->max_error = INFINITY;
    return;
  }
  wk_cursor from_right = wk_walk(right, &right->type), from_other = wk_walk(other, &right->type);
  wk_real x[WK_CHUNK], y[WK_CHUNK];
  for (int n; (n = wk_next_chunk(&from_right)) > 0;) {
    wk_read_real(&from_right, x, n);
    wk_read_real(&from_other, y, n);
    for (int i = 0; i < n; i++) add_pair(d, x[i], y[i]);
  }
}

double wk_sqnr_db(double signal, double noise) {
  return noise <= 0 ? WK_MOST_DB : fmin(fmax(10 * log10(signal / noise), -WK_MOST_DB), WK_MOST_DB);
}

wk_tensor wk_as_reals(wk_tensor t) {
  if (!wk_is_complex(t.type.dtype) || t.type.rank == WK_MAX_RANK) return t;
  t.type.dtype = t.type.dtype == WICK_COMPLEX64 ? WICK_FLOAT32 : WICK_FLOAT64;
  for (int d = 0; d < t.type.rank; d++) t.stride[d] *= 2;
  t.stride[t.type.rank] = 1;
  t.type.size[t.type.rank++] = 2;
  return t;
}
