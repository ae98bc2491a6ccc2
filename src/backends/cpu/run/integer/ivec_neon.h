// 64-bit Arm's integer vectors: plain, with dotprod, and with i8mm too. Include ivec.h instead.
#pragma once

#define IV_UNSIGNED 0
#define IV_HAS_PAIRS 0

WK_INLINE vi32 iv_dot_halves(vi16 a, vi16 b) {
  return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

#ifdef __ARM_FEATURE_DOTPROD
#define IV_HAS_DOT 1
WK_INLINE vi32 iv_dot(vi32 sum, vi32 x, vi32 w) { return vdotq_s32(sum, (int8x16_t)x, (int8x16_t)w); }
#else
#define IV_HAS_DOT 0
// One product fits 16 bits. Two may not: each can be -128 * -128.
WK_INLINE vi32 iv_dot(vi32 sum, vi32 x, vi32 w) {
  int16x8_t low = vmull_s8(vget_low_s8((int8x16_t)x), vget_low_s8((int8x16_t)w));
  return sum + vpaddq_s32(vpaddlq_s16(low), vpaddlq_s16(vmull_high_s8((int8x16_t)x, (int8x16_t)w)));
}
#endif

#ifdef __ARM_FEATURE_MATMUL_INT8
#define IV_HAS_MATRIX 1
// `x` is two rows and `w` two columns of eight signed bytes. Adds their four products, row by row.
WK_INLINE vi32 iv_matrix(vi32 sum, vi32 x, vi32 w) { return vmmlaq_s32(sum, (int8x16_t)x, (int8x16_t)w); }
#endif

WK_INLINE vi32 iv_round(vf32 x) { return vcvtnq_s32_f32(x); }
WK_INLINE vi32 iv_narrow(const vi32 *v, vi16 shift) {
  int16x8_t halves[2];
  WK_EACH(i, 2, halves[i] = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(v[2 * i]), v[2 * i + 1]), shift));
  return (vi32)vqmovn_high_s16(vqmovn_s16(halves[0]), halves[1]);
}
WK_INLINE vi32 iv_max_bytes(vi32 a, vi32 b) { return (vi32)vmaxq_s8((int8x16_t)a, (int8x16_t)b); }
