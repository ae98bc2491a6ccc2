// Integer vectors. Everything in this folder is compiled once for each instruction set, of which several share
// one build of the float kernels. WK_SET(f) is f_avx_vnni where WK_ISA(f) is f_avx2.
//
// Bytes travel in a vi32, a "quad" of four to each lane. ivec_generic.h says what every set provides.
#pragma once

#include "backends/cpu/run/kernels/vec.h"

#ifndef WK_CPU_SET
#define WK_CPU_SET generic
#endif
#define WK_SET(name) WK_ISA_EXPAND(name, WK_CPU_SET)

#define WK_CPU_DECLARE_INTEGER_KERNEL(name) extern const wk_cpu_kernel WK_SET(wk_cpu_##name);
WK_CPU_EACH_INTEGER_KIND(WK_CPU_DECLARE_INTEGER_KERNEL)

typedef int16_t vi16 __attribute__((vector_size(VL * 4)));
typedef uint16_t vu16 __attribute__((vector_size(VL * 4)));
typedef int8_t vi8 __attribute__((vector_size(VL * 4)));
typedef uint8_t vu8 __attribute__((vector_size(VL * 4)));

WK_INLINE vi32 iv_load(const void *from) {
  vi32 x;
  memcpy(&x, from, sizeof x);
  return x;
}
WK_INLINE void iv_store(void *to, vi32 x) { memcpy(to, &x, sizeof x); }
WK_INLINE vi32 iv_splat(int32_t x) { return (vi32){0} + x; }
WK_INLINE vi32 iv_splat_quad(const void *from) {
  int32_t quad;
  memcpy(&quad, from, sizeof quad);
  return iv_splat(quad);
}
WK_INLINE vf32 iv_to_float(vi32 x) { return __builtin_convertvector(x, vf32); }

// The even or the odd bytes, each widened to 16 bits.
WK_INLINE vi16 iv_even_signed(vi32 x) { return (vi16)((vu16)x << 8) >> 8; }
WK_INLINE vi16 iv_odd_signed(vi32 x) { return (vi16)x >> 8; }
WK_INLINE vi16 iv_even_unsigned(vi32 x) { return (vi16)x & 0xff; }
WK_INLINE vi16 iv_odd_unsigned(vi32 x) { return (vi16)((vu16)x >> 8); }

#if defined(__AVX512F__) || defined(WK_CPU_SIMDE) || (defined(__AVX2__) && defined(__FMA__))
#include "backends/cpu/run/integer/ivec_x86.h"
#elif defined(WK_CPU_NEON)
#include "backends/cpu/run/integer/ivec_neon.h"
#else
#include "backends/cpu/run/integer/ivec_generic.h"
#endif
