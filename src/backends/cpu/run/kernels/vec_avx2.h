// AVX2's vectors. Include vec.h instead.
#pragma once

#include <immintrin.h>

enum { VL = 8, TILE_ROWS = 6 }; // a product's tile is TILE_ROWS by two vectors
typedef float vf32 __attribute__((vector_size(VL * 4)));
typedef int32_t vi32 __attribute__((vector_size(VL * 4)));

// Given the choice of three forms of the instruction, gcc moves a tile's sums about until they spill.
WK_INLINE vf32 v_accumulate(vf32 sum, vf32 a, vf32 b) {
  __asm__ volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
  return sum;
}
WK_INLINE vf32 v_splat(float x) { return _mm256_set1_ps(x); }
WK_INLINE vf32 v_fma(vf32 a, vf32 b, vf32 c) { return _mm256_fmadd_ps(a, b, c); }
WK_INLINE vf32 v_sqrt(vf32 x) { return _mm256_sqrt_ps(x); }
WK_INLINE vf32 v_select(vi32 mask, vf32 yes, vf32 no) { return _mm256_blendv_ps(no, yes, (vf32)mask); }
WK_INLINE vf32 v_at_least(vf32 x, vf32 low) { return _mm256_max_ps(low, x); }
WK_INLINE vf32 v_at_most(vf32 x, vf32 high) { return _mm256_min_ps(high, x); }
WK_INLINE vi32 v_first_lanes(int64_t count) { return (vi32){0, 1, 2, 3, 4, 5, 6, 7} < (int32_t)count; }
WK_INLINE vf32 v_load_few(const float *from, int64_t count) {
  return _mm256_maskload_ps(from, (__m256i)v_first_lanes(count));
}
WK_INLINE void v_store_few(float *to, vf32 x, int64_t count) {
  _mm256_maskstore_ps(to, (__m256i)v_first_lanes(count), x);
}
WK_INLINE vi32 v_load_bytes(const uint8_t *from) { return (vi32)_mm256_cvtepu8_epi32(_mm_loadu_si64(from)); }
WK_INLINE vi32 v_load_halves(const void *from) { return (vi32)_mm256_cvtepu16_epi32(_mm_loadu_si128(from)); }
WK_INLINE vf32 v_load_float16(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
WK_INLINE void v_transpose(vf32 *v) {
  vf32 pairs[VL], quads[VL];
  WK_UNROLL
  for (int i = 0; i < VL; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(v[i], v[i + 1]);
    pairs[i + 1] = _mm256_unpackhi_ps(v[i], v[i + 1]);
  }
  WK_UNROLL
  for (int i = 0; i < VL; i += 2) {
    int from = (i & 4) + (i & 2) / 2;
    quads[i] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0x44);
    quads[i + 1] = _mm256_shuffle_ps(pairs[from], pairs[from + 2], 0xee);
  }
  WK_UNROLL
  for (int i = 0; i < 4; i++) {
    v[i] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x20);
    v[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
  }
}
