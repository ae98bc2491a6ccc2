// AVX-512's vectors. Include vec.h instead.
#pragma once

#ifdef WK_CPU_SIMDE // the same intrinsics in portable C, to test this file on other machines
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#else
#include <immintrin.h>
#endif

enum { VL = 16, TILE_ROWS = 8 };
typedef float vf32 __attribute__((vector_size(VL * 4)));
typedef int32_t vi32 __attribute__((vector_size(VL * 4)));

WK_INLINE vf32 v_splat(float x) { return _mm512_set1_ps(x); }
WK_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return _mm512_fmadd_ps(a, b, c); }
WK_INLINE vf32 v_accumulate(vf32 sum, vf32 a, vf32 b) { return v_fma(a, b, sum); }
WK_INLINE vf32 v_sqrt(vf32 x) { return _mm512_sqrt_ps(x); }
WK_INLINE vf32 v_select(vi32 mask, vf32 yes, vf32 no) {
  return (vf32)((mask & (vi32)yes) | (~mask & (vi32)no)); // one vpternlog
}
WK_INLINE vf32 v_at_least(vf32 x, vf32 low) { return _mm512_max_ps(low, x); }
WK_INLINE vf32 v_at_most(vf32 x, vf32 high) { return _mm512_min_ps(high, x); }
WK_INLINE vi32 v_lane_numbers(void) { return (vi32){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; }
WK_INLINE vi32 v_first_lanes(int64_t count) { return v_lane_numbers() < (int32_t)count; }
#ifdef WK_CPU_SIMDE // Debian's release lacks these
WK_INLINE vf32 v_load_few(const float *from, int64_t count) {
  vf32 x = {0};
  if (count > 0) memcpy(&x, from, (size_t)count * sizeof *from);
  return x;
}
WK_INLINE void v_store_few(float *to, vf32 x, int64_t count) {
  if (count > 0) memcpy(to, &x, (size_t)count * sizeof *to);
}
WK_INLINE vi32 v_load_bytes(const uint8_t *from) {
  typedef uint8_t bytes __attribute__((vector_size(VL), aligned(1)));
  return __builtin_convertvector(*(const bytes *)from, vi32);
}
WK_INLINE vi32 v_load_halves(const void *from) {
  typedef uint16_t halves __attribute__((vector_size(VL * 2), aligned(1), may_alias));
  return __builtin_convertvector(*(const halves *)from, vi32);
}
WK_INLINE vf32 v_load_float16(const void *from) {
  vf32 x;
  WK_EACH(i, VL, x[i] = (float)wk_load_real(WICK_FLOAT16, from, i));
  return x;
}
#else
WK_INLINE __mmask16 v_first_bits(int64_t count) { return (__mmask16)(count > 0 ? (1U << count) - 1 : 0); }
WK_INLINE vf32 v_load_few(const float *from, int64_t count) {
  return _mm512_maskz_loadu_ps(v_first_bits(count), from);
}
WK_INLINE void v_store_few(float *to, vf32 x, int64_t count) {
  _mm512_mask_storeu_ps(to, v_first_bits(count), x);
}
WK_INLINE vi32 v_load_bytes(const uint8_t *from) {
  return (vi32)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}
WK_INLINE vi32 v_load_halves(const void *from) { return (vi32)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from)); }
WK_INLINE vf32 v_load_float16(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
#endif
// Each round interleaves the first half of the vectors with the second.
WK_INLINE void v_transpose(vf32 *v) {
  vi32 low = (v_lane_numbers() >> 1) + (v_lane_numbers() & 1) * VL, high = low + VL / 2;
  WK_UNROLL
  for (int round = 1; round < VL; round *= 2) {
    vf32 from[VL];
    WK_EACH(i, VL, from[i] = v[i]);
    WK_EACH(i, VL,
            v[i] = _mm512_permutex2var_ps(from[i / 2], (__m512i)(i % 2 ? high : low), from[(i + VL) / 2]));
  }
}
