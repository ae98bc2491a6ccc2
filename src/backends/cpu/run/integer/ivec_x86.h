// The integer vectors of AVX2 and AVX-512, with and without VNNI. Include ivec.h instead.
#pragma once

#if defined(WK_CPU_SIMDE)
#define IV_X86(name) simde_mm512_##name
typedef simde__m512i iv_x86;
#elif defined(__AVX512F__)
#define IV_X86(name) _mm512_##name
typedef __m512i iv_x86;
#else
#define IV_X86(name) _mm256_##name
typedef __m256i iv_x86;
#endif

#if defined(WK_CPU_SIMDE) || defined(__AVX512F__)
// Packing works within each 128 bits. This puts the quads back in order.
WK_INLINE vi32 iv_unscramble(iv_x86 x) {
  return (vi32)IV_X86(permutexvar_epi32)((iv_x86)(v_lane_numbers() % 4 * 4 + v_lane_numbers() / 4), x);
}
// A bit for each byte, set if it is zero.
WK_INLINE uint64_t iv_zero_bytes(vi32 x) { return IV_X86(cmpeq_epi8_mask)((iv_x86)x, (iv_x86)iv_splat(0)); }
#else
WK_INLINE vi32 iv_unscramble(iv_x86 x) {
  return (vi32)_mm256_permutevar8x32_epi32(x, (iv_x86)(vi32){0, 4, 1, 5, 2, 6, 3, 7});
}
WK_INLINE uint64_t iv_zero_bytes(vi32 x) { return (uint32_t)_mm256_movemask_epi8((iv_x86)((vu8)x == 0)); }
#endif

#define IV_UNSIGNED 1
#ifdef WK_CPU_VNNI
#define IV_HAS_DOT 1
#define IV_HAS_PAIRS 0
#else
#define IV_HAS_DOT 0
#define IV_HAS_PAIRS 1
#endif

WK_INLINE vi32 iv_dot_halves(vi16 a, vi16 b) { return (vi32)IV_X86(madd_epi16)((iv_x86)a, (iv_x86)b); }

// Each 16 bits get the sum of two products of an unsigned and a signed byte. It saturates: see that it cannot.
WK_INLINE vi16 iv_pairs(vi32 x, vi32 w) { return (vi16)IV_X86(maddubs_epi16)((iv_x86)x, (iv_x86)w); }
WK_INLINE vi32 iv_add_pairs(vi32 sum, vi16 pairs) { return sum + iv_dot_halves(pairs, (vi16){0} + 1); }
// The same for a loop with no register left for the ones.
#if defined(WK_CPU_SIMDE) || defined(__AVX512F__)
#define iv_add_pairs_sparingly iv_add_pairs
#else
WK_INLINE vi32 iv_add_pairs_sparingly(vi32 sum, vi16 pairs) {
  static const vi16 ones = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
  __asm__("vpmaddwd %1, %0, %0" : "+x"(pairs) : "m"(ones));
  return sum + (vi32)pairs;
}
#endif

#if !IV_HAS_DOT
WK_INLINE vi32 iv_dot(vi32 sum, vi32 x, vi32 w) {
  return sum + iv_dot_halves(iv_even_unsigned(x), iv_even_signed(w)) +
         iv_dot_halves(iv_odd_unsigned(x), iv_odd_signed(w));
}
#elif defined(__AVX512VNNI__) || defined(WK_CPU_SIMDE)
WK_INLINE vi32 iv_dot(vi32 sum, vi32 x, vi32 w) {
  return (vi32)_mm512_dpbusd_epi32((iv_x86)sum, (iv_x86)x, (iv_x86)w);
}
#elif defined(__AVXVNNI__)
WK_INLINE vi32 iv_dot(vi32 sum, vi32 x, vi32 w) {
  return (vi32)_mm256_dpbusd_avx_epi32((iv_x86)sum, (iv_x86)x, (iv_x86)w);
}
#else // to test this set on a machine with only AVX2
#include <simde/x86/avx512/dpbusd.h>
WK_INLINE vi32 iv_dot(vi32 sum, vi32 x, vi32 w) {
  return (vi32)simde_mm256_dpbusd_epi32((iv_x86)sum, (iv_x86)x, (iv_x86)w);
}
#endif

#ifdef WK_CPU_SIMDE // Debian's release lacks the conversion
WK_INLINE vi32 iv_round(vf32 x) {
  return (vi32)(v_at_least(x, v_splat(-0x1p22F)) + 0x1.8p23F) - (vi32)v_splat(0x1.8p23F);
}
#else
WK_INLINE vi32 iv_round(vf32 x) { return (vi32)IV_X86(cvtps_epi32)(x); }
#endif

WK_INLINE vi32 iv_narrow(const vi32 *v, vi16 shift) {
  iv_x86 halves[2];
  WK_EACH(i, 2,
          halves[i] =
              IV_X86(adds_epi16)(IV_X86(packs_epi32)((iv_x86)v[2 * i], (iv_x86)v[2 * i + 1]), (iv_x86)shift));
  return iv_unscramble(IV_X86(packs_epi16)(halves[0], halves[1]));
}
WK_INLINE vi32 iv_max_bytes(vi32 a, vi32 b) { return (vi32)IV_X86(max_epi8)((iv_x86)a, (iv_x86)b); }
// Each byte of `order` says which of its own 16 bytes of `x` to take.
WK_INLINE vi32 iv_shuffle(vi32 x, vi32 order) { return (vi32)IV_X86(shuffle_epi8)((iv_x86)x, (iv_x86)order); }
