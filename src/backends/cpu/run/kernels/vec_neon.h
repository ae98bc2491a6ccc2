// 64-bit Arm's vectors. Include vec.h instead.
#pragma once

#include <arm_neon.h>

enum { VL = 4, TILE_ROWS = 8 };
typedef float vf32 __attribute__((vector_size(VL * 4)));
typedef int32_t vi32 __attribute__((vector_size(VL * 4)));

WK_INLINE vf32 v_splat(float x) { return vdupq_n_f32(x); }
WK_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return vfmaq_f32(c, a, b); }
// Left to itself, gcc loads so far ahead of a tile's sums that they spill.
WK_INLINE vf32 v_accumulate(vf32 sum, vf32 a, vf32 b) {
  __asm__ volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
  return sum;
}
WK_INLINE vf32 v_sqrt(vf32 x) { return vsqrtq_f32(x); }
WK_INLINE vf32 v_select(vi32 mask, vf32 yes, vf32 no) { return vbslq_f32((uint32x4_t)mask, yes, no); }
// Neither fmax nor fmaxnm treats a NaN in `x` and one in the bound differently.
WK_INLINE vf32 v_at_least(vf32 x, vf32 low) { return v_select(low > x, low, x); }
WK_INLINE vf32 v_at_most(vf32 x, vf32 high) { return v_select(high < x, high, x); }
WK_INLINE vi32 v_first_lanes(int64_t count) { return (vi32){0, 1, 2, 3} < (int32_t)count; }
WK_INLINE vf32 v_load_few(const float *from, int64_t count) {
  float32x4_t x = vdupq_n_f32(0);
  if (count > 0) x = vld1q_lane_f32(from, x, 0);
  if (count > 1) x = vld1q_lane_f32(from + 1, x, 1);
  if (count > 2) x = vld1q_lane_f32(from + 2, x, 2);
  return x;
}
WK_INLINE void v_store_few(float *to, vf32 x, int64_t count) {
  if (count > 0) vst1q_lane_f32(to, x, 0);
  if (count > 1) vst1q_lane_f32(to + 1, x, 1);
  if (count > 2) vst1q_lane_f32(to + 2, x, 2);
}
WK_INLINE vi32 v_load_bytes(const uint8_t *from) {
  uint32_t four;
  memcpy(&four, from, sizeof four);
  return (vi32)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(four))));
}
WK_INLINE vi32 v_load_halves(const void *from) { return (vi32)vmovl_u16(vreinterpret_u16_u8(vld1_u8(from))); }
WK_INLINE vf32 v_load_float16(const void *from) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from))); }
WK_INLINE void v_transpose(vf32 *v) {
  float32x4x2_t even = vzipq_f32(v[0], v[2]), odd = vzipq_f32(v[1], v[3]);
  WK_EACH(i, 2, v[2 * i] = vzip1q_f32(even.val[i], odd.val[i]);
          v[2 * i + 1] = vzip2q_f32(even.val[i], odd.val[i]));
}
