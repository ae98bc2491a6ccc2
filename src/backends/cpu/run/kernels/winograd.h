// Winograd's transforms for a filter of 3, along one axis and then over a square. See payload.h for the points.
// The divisors of Lagrange's interpolation are in the output's transform, where they cost nothing.
#pragma once

#include "backends/cpu/run/kernels/vec.h"

enum { MAX_SIDE = 6 };

#define ROOT_HALF 0.70710678F
#define ROOT_TWO 1.41421356F

WK_INLINE vf32 plus_times(vf32 a, float factor, vf32 b) { return v_fma(v_splat(factor), b, a); }

// even + p odd and even - p odd: a polynomial at p and at -p.
WK_INLINE void at_both_signs(vf32 even, float p, vf32 odd, vf32 *to) {
  to[0] = p == 1 ? even + odd : plus_times(even, p, odd);
  to[1] = p == 1 ? even - odd : plus_times(even, -p, odd);
}

WK_INLINE void transform_input(int tile, const vf32 *d, vf32 *to) {
  if (tile == 2) {
    to[0] = d[0] - d[2];
    at_both_signs(d[2], 1, d[1], &to[1]);
    to[3] = d[3] - d[1];
    return;
  }
  to[0] = plus_times(d[0] + d[4], -2.5F, d[2]);
  at_both_signs(plus_times(d[4], -2, d[2]), ROOT_HALF, plus_times(d[3], -2, d[1]), &to[1]);
  at_both_signs(plus_times(d[4], -0.5F, d[2]), ROOT_TWO, plus_times(d[3], -0.5F, d[1]), &to[3]);
  to[5] = plus_times(d[1] + d[5], -2.5F, d[3]);
}

WK_INLINE void transform_filter(int tile, const vf32 *g, vf32 *to) {
  to[0] = g[0];
  to[tile + 1] = g[2];
  if (tile == 2) {
    at_both_signs(g[0] + g[2], 1, g[1], &to[1]);
    return;
  }
  at_both_signs(plus_times(g[0], 0.5F, g[2]), ROOT_HALF, g[1], &to[1]);
  at_both_signs(plus_times(g[0], 2, g[2]), ROOT_TWO, g[1], &to[3]);
}

WK_INLINE void transform_output(int tile, const vf32 *m, vf32 *to) {
  vf32 sum = m[1] + m[2], difference = m[1] - m[2];
  if (tile == 2) {
    to[0] = plus_times(m[0], 0.5F, sum);
    to[1] = plus_times(m[3], 0.5F, difference);
    return;
  }
  const float near = -1 / 1.5F, far = 1 / 6.0F;
  vf32 far_sum = m[3] + m[4], far_difference = m[3] - m[4];
  to[0] = plus_times(plus_times(m[0], near, sum), far, far_sum);
  to[1] = plus_times(near * ROOT_HALF * difference, far * ROOT_TWO, far_difference);
  to[2] = plus_times(near / 2 * sum, far * 2, far_sum);
  to[3] = plus_times(plus_times(m[5], near * ROOT_HALF / 2, difference), far * ROOT_TWO * 2, far_difference);
}

// Transforms a square of side `from` into one of side `to`: down its columns, then along its rows.
// `load` is an expression for the element at row i and column j, and `store` a statement that takes `value`.
#define TRANSFORM_SQUARE(transform, tile, from, to, load, store)   \
  do {                                                             \
    vf32 line[MAX_SIDE], made[MAX_SIDE], half[MAX_SIDE][MAX_SIDE]; \
    WK_UNROLL                                                      \
    for (int j = 0; j < (from); j++) {                             \
      WK_UNROLL                                                    \
      for (int i = 0; i < (from); i++) line[i] = load;             \
      transform(tile, line, made);                                 \
      WK_UNROLL                                                    \
      for (int i = 0; i < (to); i++) half[i][j] = made[i];         \
    }                                                              \
    WK_UNROLL                                                      \
    for (int i = 0; i < (to); i++) {                               \
      transform(tile, half[i], made);                              \
      WK_UNROLL                                                    \
      for (int j = 0; j < (to); j++) {                             \
        vf32 value = made[j];                                      \
        store;                                                     \
      }                                                            \
    }                                                              \
  } while (0)
