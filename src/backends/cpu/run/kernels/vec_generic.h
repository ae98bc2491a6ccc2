// Vectors in portable C, which also say what every instruction set's must do. Include vec.h instead.
#pragma once

enum { VL = 4, TILE_ROWS = 4 };
typedef float vf32 __attribute__((vector_size(VL * 4)));
typedef int32_t vi32 __attribute__((vector_size(VL * 4)));

WK_INLINE vf32 v_accumulate(vf32 sum, vf32 a, vf32 b) { return a * b + sum; } // v_fma, in place
WK_INLINE vf32 v_splat(float x) { return (vf32){x, x, x, x}; }
WK_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return a * b + c; }
WK_INLINE vf32 v_sqrt(vf32 x) { return (vf32){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
WK_INLINE vf32 v_select(vi32 mask, vf32 yes, vf32 no) {
  return (vf32)((mask & (vi32)yes) | (~mask & (vi32)no));
}
// These two pass a NaN in `x` on, and ignore one in the bound.
WK_INLINE vf32 v_at_least(vf32 x, vf32 low) { return v_select(low > x, low, x); }
WK_INLINE vf32 v_at_most(vf32 x, vf32 high) { return v_select(high < x, high, x); }
// These three take a count below VL. Lanes past it load as zeros, and their memory is not touched.
WK_INLINE vi32 v_first_lanes(int64_t count) { return (vi32){0, 1, 2, 3} < (int32_t)count; }
WK_INLINE vf32 v_load_few(const float *from, int64_t count) {
  return (vf32){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
WK_INLINE void v_store_few(float *to, vf32 x, int64_t count) {
  WK_UNROLL
  for (int i = 0; i < VL - 1; i++)
    if (i < count) to[i] = x[i];
}
WK_INLINE vi32 v_load_bytes(const uint8_t *from) { return (vi32){from[0], from[1], from[2], from[3]}; }
// VL unsigned numbers of 16 bits, and VL float16s.
WK_INLINE vi32 v_load_halves(const void *from) {
  typedef uint16_t halves __attribute__((vector_size(VL * 2), aligned(1), may_alias));
  return __builtin_convertvector(*(const halves *)from, vi32);
}
WK_INLINE vf32 v_load_float16(const void *from) {
  vi32 half = v_load_halves(from), size = half & 0x7fff;
  vf32 normal = (vf32)((size << 13) + (112 << 23) + ((size >= 0x7c00) & 112 << 23));
  vf32 small = __builtin_convertvector(size, vf32) * 0x1p-24F;
  return (vf32)((vi32)v_select(size < 0x400, small, normal) | ((half > 0x7fff) & INT32_MIN));
}
// Swaps the lanes of VL vectors with their order.
WK_INLINE void v_transpose(vf32 *v) {
  vf32 rows[VL] = {v[0], v[1], v[2], v[3]};
  WK_UNROLL
  for (int i = 0; i < VL; i++) v[i] = (vf32){rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
}
