// Vectors. Everything in this folder is compiled once for each instruction set, and only vec*.h know which.
// A vf32 holds VL floats and takes C's operators; a comparison gives a vi32 of all ones or zeros in each lane.
#pragma once

#include <math.h>
#include <string.h>

#include "backends/cpu/run/step.h"

// Each name that other files of this folder can see ends in the instruction set's: WK_ISA(f) is f_avx2.
#ifndef WK_CPU_ISA
#define WK_CPU_ISA generic
#endif
#define WK_ISA(name) WK_ISA_EXPAND(name, WK_CPU_ISA)
#define WK_ISA_EXPAND(name, isa) WK_ISA_JOIN(name, isa)
#define WK_ISA_JOIN(name, isa) name##_##isa

#define WK_CPU_DECLARE_KERNEL(name) extern const wk_cpu_kernel WK_ISA(wk_cpu_##name);
WK_CPU_EACH_KIND(WK_CPU_DECLARE_KERNEL)

// Loops with constant bounds must unroll, and their callers inline, for arrays of vectors to stay in registers.
#ifdef WK_FUZZING // where instrumenting each copy would take most of the build's time
#define WK_UNROLL
#define WK_INLINE static inline
#else
#define WK_UNROLL _Pragma("GCC unroll 32")
#define WK_INLINE static inline __attribute__((always_inline))
#endif
// Runs statements for each `index` below a constant count.
#define WK_EACH(index, count, ...)                      \
  do {                                                  \
    WK_UNROLL                                           \
    for (int64_t index = 0; index < (count); index++) { \
      __VA_ARGS__;                                      \
    }                                                   \
  } while (0)
// The heights that a tile may have, on any instruction set.
#define WK_EACH_HEIGHT(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
// Keeps a pointer or an index as one running register, where the compiler would derive a table of them.
#define WK_OPAQUE(x) __asm__("" : "+r"(x))

#if defined(__AVX512F__) || defined(WK_CPU_SIMDE)
#include "backends/cpu/run/kernels/vec_avx512.h"
#elif defined(__AVX2__) && defined(__FMA__)
#include "backends/cpu/run/kernels/vec_avx2.h"
#elif defined(WK_CPU_NEON)
#include "backends/cpu/run/kernels/vec_neon.h"
#else
#include "backends/cpu/run/kernels/vec_generic.h"
#endif

typedef float vf32_anywhere __attribute__((vector_size(VL * 4), aligned(4)));
WK_INLINE vf32 v_load(const float *from) { return *(const vf32_anywhere *)from; }
WK_INLINE void v_store(float *to, vf32 x) { *(vf32_anywhere *)to = x; }

// The first `count` lanes, or all of them if there are fewer.
WK_INLINE vf32 v_load_up_to(const float *from, int64_t count) {
  return count >= VL ? v_load(from) : v_load_few(from, count);
}
WK_INLINE void v_store_up_to(float *to, vf32 x, int64_t count) {
  if (count >= VL)
    v_store(to, x);
  else
    v_store_few(to, x, count);
}
// `x` in those lanes, and `rest` in the others.
WK_INLINE vf32 v_pad(vf32 x, int64_t count, float rest) {
  return count >= VL ? x : v_select(v_first_lanes(count), x, v_splat(rest));
}

// Runs a statement for each `width` of `count` elements, with `i` at its start and `lanes` its length.
#define WK_EACH_PIECE(width, count, ...)           \
  do {                                             \
    int64_t i = 0;                                 \
    for (; i + (width) <= (count); i += (width)) { \
      const int64_t lanes = width;                 \
      __VA_ARGS__;                                 \
    }                                              \
    if (i < (count)) {                             \
      const int64_t lanes = (count)-i;             \
      __VA_ARGS__;                                 \
    }                                              \
  } while (0)
#define WK_EACH_VECTOR(count, ...) WK_EACH_PIECE(VL, count, __VA_ARGS__)

WK_INLINE vf32 v_abs(vf32 x) { return (vf32)((vi32)x & INT32_MAX); }
WK_INLINE vf32 v_with_sign_of(vf32 magnitude, vf32 x) {
  return (vf32)((vi32)magnitude | ((vi32)x & INT32_MIN));
}
WK_INLINE vf32 v_clamp(vf32 x, float low, float high) {
  return v_at_most(v_at_least(x, v_splat(low)), v_splat(high));
}
WK_INLINE vf32 v_truth(vi32 mask) { return (vf32)(mask & (vi32)v_splat(1)); } // 1 or 0
// As in PyTorch, a NaN on either side gives a NaN.
WK_INLINE vi32 v_is_nan(vf32 x) { return x != x; } // NOLINT(misc-redundant-expression)
WK_INLINE vf32 v_max(vf32 a, vf32 b) { return (vf32)((vi32)v_at_least(a, b) | v_is_nan(b)); }
WK_INLINE vf32 v_min(vf32 a, vf32 b) { return (vf32)((vi32)v_at_most(a, b) | v_is_nan(b)); }

WK_INLINE float v_sum_of_lanes(vf32 x) {
  float lane[VL];
  v_store(lane, x);
  WK_UNROLL
  for (int half = VL / 2; half > 0; half /= 2) {
    WK_UNROLL
    for (int i = 0; i < half; i++) lane[i] += lane[i + half];
  }
  return lane[0];
}
WK_INLINE float v_max_of_lanes(vf32 x) {
  vf32 most = x;
  WK_UNROLL
  for (int i = 1; i < VL; i++) most = v_max(most, v_splat(x[i]));
  return most[0];
}
