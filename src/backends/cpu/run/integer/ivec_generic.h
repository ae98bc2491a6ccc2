// Integer vectors in portable C, which also say what every instruction set's must do. Include ivec.h instead.
#pragma once

// IV_UNSIGNED: whether iv_dot takes its first bytes as unsigned, as x86 does, or as signed, as Arm does.
// IV_HAS_DOT: whether iv_dot is one instruction.
// IV_HAS_PAIRS: whether there is iv_pairs, which is then the cheaper way for small products.
#define IV_UNSIGNED 1
#define IV_HAS_DOT 0
#define IV_HAS_PAIRS 0

// Each lane gets the sum of the products of its two halves.
WK_INLINE vi32 iv_dot_halves(vi16 a, vi16 b) {
  vi32 sum = {0};
  WK_EACH(i, VL, sum[i] = a[2 * i] * b[2 * i] + a[2 * i + 1] * b[2 * i + 1]);
  return sum;
}

// Adds to each lane the four products of its bytes, exactly. Those of `w` are signed.
WK_INLINE vi32 iv_dot(vi32 sum, vi32 x, vi32 w) {
  vi32 even = (vi32)(iv_even_unsigned(x) * iv_even_signed(w)),
       odd = (vi32)(iv_odd_unsigned(x) * iv_odd_signed(w));
  const vi16 ones = (vi16){0} + 1;
  return sum + iv_dot_halves((vi16)even, ones) + iv_dot_halves((vi16)odd, ones);
}

// To the nearest integer, and to the even one of two. `x` is at most 2^22. Below -2^22 the result is too.
WK_INLINE vi32 iv_round(vf32 x) {
  const vf32 rounder = v_splat(0x1.8p23F);
  return (vi32)(v_at_least(x, v_splat(-0x1p22F)) + rounder) - (vi32)rounder;
}

// The lanes of four vectors in turn, plus `shift`, as int8 that saturates.
WK_INLINE vi32 iv_narrow(const vi32 *v, vi16 shift) {
  vi8 bytes = {0};
  for (int i = 0; i < 4 * VL; i++)
    bytes[i] = (int8_t)wk_cpu_min(wk_cpu_max(v[i / VL][i % VL] + shift[0], INT8_MIN), INT8_MAX);
  return (vi32)bytes;
}

// Of signed bytes.
WK_INLINE vi32 iv_max_bytes(vi32 a, vi32 b) {
  vi32 greater = (vi32)((vi8)a > (vi8)b);
  return (a & greater) | (b & ~greater);
}
