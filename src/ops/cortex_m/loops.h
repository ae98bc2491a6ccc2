// The inner loops of the cortex_m:: kernels. The compiler's feature macros choose among Helium (helium.c), and
// the DSP extension or plain C (loops.c). All give the same bits. Sums wrap, as PyTorch's int32 does.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__ARM_FEATURE_MVE) && !defined(WICK_PLAIN_C)
#define WK_HELIUM 1
#else
#define WK_HELIUM 0
#endif

enum { WK_BLOCK_ROWS = 4, WK_BLOCK = 32 }; // the most rows and channels in one call

static inline int32_t wk_add32(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }
static inline int32_t wk_clamp32(int32_t x, int32_t min, int32_t max) {
  return x < min ? min : x > max ? max : x;
}

// x * multiplier * 2^(shift - 31), rounded twice as CMSIS-NN does: half up, then half away from zero.
int32_t wk_rescale_any(int32_t x, int32_t multiplier, int32_t shift);
static inline bool wk_only_shrinks(int32_t multiplier, int32_t shift) {
  return shift <= 0 && shift >= -31 && multiplier != INT32_MIN;
}
static inline int32_t wk_shrink(int32_t x, int32_t multiplier, int32_t shift) {
  int32_t high = (int32_t)(((int64_t)x * multiplier + (1 << 30)) >> 31);
  uint32_t mask = (1U << -shift) - 1;
  return (high >> -shift) + (((uint32_t)high & mask) > (mask >> 1) + (high < 0));
}
static inline int32_t wk_rescale(int32_t x, int32_t multiplier, int32_t shift) {
  return wk_only_shrinks(multiplier, shift) ? wk_shrink(x, multiplier, shift)
                                            : wk_rescale_any(x, multiplier, shift);
}

// How a channel's sum becomes int8: clamp(rescale(sum + bias) + offset, min, max).
typedef struct {
  const int32_t *biases, *multipliers, *shifts; // of a block's channels
  int32_t offset, min, max;
  bool only_shrinks; // in every channel
} wk_requantiser;
void wk_requantise(int8_t *to, ptrdiff_t step, const int32_t *sums, int count, const wk_requantiser *how);

// sums[r][c] += the dot product of rows[r] + offset and weights[c * weight_step ...]
typedef struct {
  const int8_t *rows[WK_BLOCK_ROWS], *weights;
  ptrdiff_t weight_step, depth; // the depth is not 0
  int row_count, channels;
  int32_t offset;
} wk_row_product;
void wk_multiply_rows(int32_t sums[][WK_BLOCK], const wk_row_product *p);

// The part of a window that lies within an image, which is not empty, and a weight for each tap and channel.
typedef struct {
  const int8_t *x, *w;
  ptrdiff_t x_row, x_column, x_channel, w_row, w_column; // steps
  int rows, columns, channels;
  int32_t offset;
} wk_int8_taps;
void wk_sum_taps(int32_t *sums, const wk_int8_taps *t); // of (x + offset) * w
void wk_max_taps(int8_t *to, ptrdiff_t step, const wk_int8_taps *t, int32_t min, int32_t max);

// One side of an addition or a product. Its value is rescale((x + offset) << 20), or in a product x + offset.
typedef struct {
  const int8_t *x;
  ptrdiff_t step;
  int32_t offset, multiplier, shift;
} wk_term;
typedef struct {
  wk_term a, b;
  bool is_product;
  int32_t multiplier, shift, offset, min, max;
} wk_combination;
enum { WK_ADDITION_SHIFT = 20 };
void wk_combine(int8_t *to, ptrdiff_t step, ptrdiff_t count, const wk_combination *c);

// ---- Helium does what fills its vectors, and returns how many channels or elements that was ----
int wk_helium_requantise(int8_t *to, const int32_t *sums, int count, const wk_requantiser *how);
void wk_helium_multiply_rows(int32_t sums[][WK_BLOCK], const wk_row_product *p);
int wk_helium_sum_taps(int32_t *sums, const wk_int8_taps *t);
int wk_helium_max_taps(int8_t *to, const wk_int8_taps *t, int32_t min, int32_t max);
ptrdiff_t wk_helium_combine(int8_t *to, ptrdiff_t count, const wk_combination *c);
