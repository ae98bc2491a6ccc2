// What ExecuTorch's cortex_m:: operators share. Their reference is its Python definitions, bit for bit.
// They use neither libm nor their `scratch` arguments. Activations may have any strides, and are fast with the
// channels last; weights and other parameters must be row-major.
#pragma once

#include "ops/cortex_m/loops.h"
#include "ops/op.h"

#define WK_CORTEX_M_OP(id, name, parameters, ...)                                                      \
  const wk_op wk_op_##id = {"cortex_m::" name, "cortex_m::" name ".out", "(" parameters ") -> Tensor", \
                            __VA_ARGS__}

// ---- For shape rules ----

// `rank` is -1 for any.
wick_status wk_expect_tensor(wk_call *c, int index, wick_dtype dtype, int rank);
wick_status wk_expect_int(wk_call *c, int index, int64_t min, int64_t max);
wick_status wk_expect_int8(wk_call *c, int index);
// Of an offset, which is a zero point negated.
static inline wick_status wk_expect_offset(wk_call *c, int index) { return wk_expect_int(c, index, -127, 128); }
wick_status wk_expect_clamp(wk_call *c, int min_index, int max_index);
wick_status wk_expect_int32s(wk_call *c, int first, int count);
// None, or one int32 for each channel.
wick_status wk_expect_channels(wk_call *c, int index, wk_dim channels);

// ---- For kernels ----

// A file may plan a result in another dtype than its shape rule gave.
wick_status wk_expect_result(wk_call *c, wick_dtype dtype);
// Of the arguments that `mask` has a bit for, if they are tensors.
wick_status wk_expect_row_major(wk_call *c, unsigned mask);
static inline int32_t wk_int_arg(const wk_call *c, int index) { return (int32_t)c->arg[index].i; }
static inline ptrdiff_t wk_least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

// To the nearest integer, ties to even, and within [min, max]. NaN gives `otherwise`.
static inline int32_t wk_round_within(float x, int32_t min, int32_t max, int32_t otherwise) {
  const float no_fraction = 0x1.8p23F;
  if (x > (float)min && x < (float)max) return (int32_t)(x + no_fraction - no_fraction);
  return x >= (float)max ? max : x <= (float)min ? min : otherwise;
}
// multiplier * 2^(shift - 31), for a shift within [-95, 95].
static inline float wk_real_scale(int32_t multiplier, int32_t shift) {
  float scale = (float)multiplier * 0x1p-31F;
  for (; shift < 0; shift++) scale /= 2;
  for (; shift > 0; shift--) scale *= 2;
  return scale;
}

// A stretch of a result, and the same stretch of up to two operands. Steps are in elements.
typedef struct {
  void *at[3];
  ptrdiff_t step[3], count;
} wk_stretch_of;
typedef void wk_stretch_fn(const wk_stretch_of *s, const void *user);
// Covers `out` in the order of its memory. The operands, which may be NULL, are broadcast to it.
void wk_each_stretch(const wk_tensor *out, const wk_tensor *a, const wk_tensor *b, wk_stretch_fn *visit,
                     const void *user);
