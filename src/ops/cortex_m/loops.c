#include "ops/cortex_m/loops.h"

#include <string.h>

#define INLINE static inline __attribute__((always_inline))

#if WK_HELIUM
#define DONE_BY_HELIUM(suits, call) ((suits) ? wk_helium_##call : 0)
#else
#define DONE_BY_HELIUM(suits, call) 0
#endif

#if defined(__ARM_FEATURE_DSP) && !defined(WICK_PLAIN_C)
#include <arm_acle.h>
#define HAS_DSP 1

// Four int8 as two pairs of int16.
typedef struct {
  int32_t even, odd;
} quad;

// In assembly, since gcc does not fold a rotation into these instructions.
INLINE quad load_quad(const int8_t *at) {
  quad q;
  memcpy(&q.even, at, 4);
  __asm__("sxtb16 %0, %1, ror #8" : "=r"(q.odd) : "r"(q.even));
  return (quad){__sxtb16(q.even), q.odd};
}

INLINE quad load_quad_plus(const int8_t *at, int32_t offsets) {
  quad q;
  memcpy(&q.even, at, 4);
  __asm__("sxtab16 %0, %1, %2, ror #8" : "=r"(q.odd) : "r"(offsets), "r"(q.even));
  return (quad){__sxtab16(offsets, q.even), q.odd};
}

INLINE int32_t twice(int32_t half) { return (int32_t)((uint16_t)half * 0x10001U); }
INLINE int32_t add_dot(int32_t sum, quad a, quad b) {
  return __smlad(a.odd, b.odd, __smlad(a.even, b.even, sum));
}
#else
#define HAS_DSP 0
#endif

int32_t wk_rescale_any(int32_t x, int32_t multiplier, int32_t shift) {
  int left = wk_clamp32(shift, 0, 63), right = -wk_clamp32(shift, -62, 0);
  int64_t high = (int64_t)(((uint64_t)x << left) * (uint64_t)multiplier + (1U << 30)) >> 31;
  return (int32_t)(right ? (high + (INT64_C(1) << (right - 1)) - (high < 0)) >> right : high);
}

void wk_requantise(int8_t *to, ptrdiff_t step, const int32_t *sums, int count, const wk_requantiser *how) {
  const wk_requantiser r = *how;
  for (int c = DONE_BY_HELIUM(step == 1 && r.only_shrinks, requantise(to, sums, count, how)); c < count; c++) {
    int32_t sum = wk_add32(sums[c], r.biases[c]);
    sum = r.only_shrinks ? wk_shrink(sum, r.multipliers[c], r.shifts[c])
                         : wk_rescale_any(sum, r.multipliers[c], r.shifts[c]);
    to[c * step] = (int8_t)wk_clamp32(wk_add32(sum, r.offset), r.min, r.max);
  }
}

#if WK_HELIUM
void wk_multiply_rows(int32_t sums[][WK_BLOCK], const wk_row_product *p) { wk_helium_multiply_rows(sums, p); }
#else
// One or two rows by two channels. An odd last channel is computed twice, and its twin is never read.
INLINE void multiply_block(int32_t sums[][WK_BLOCK], const wk_row_product *p, int row, int c, bool two_rows) {
  const int8_t *x = p->rows[row], *y = p->rows[row + two_rows], *end = x + p->depth;
  const int8_t *v = p->weights + c * p->weight_step, *w = c + 1 < p->channels ? v + p->weight_step : v;
  int32_t *first = &sums[row][c], *second = &sums[row + two_rows][c];
  int32_t xv = first[0], xw = first[1], yv = second[0], yw = second[1];
#if HAS_DSP
  int32_t offsets = twice(p->offset);
  for (const int8_t *whole = x + (p->depth & ~3); x != whole; x += 4, y += 4, v += 4, w += 4) {
    quad vs = load_quad(v), ws = load_quad(w), xs = load_quad_plus(x, offsets);
    xv = add_dot(xv, xs, vs), xw = add_dot(xw, xs, ws);
    if (!two_rows) continue;
    quad ys = load_quad_plus(y, offsets);
    yv = add_dot(yv, ys, vs), yw = add_dot(yw, ys, ws);
  }
#endif
  for (int32_t offset = p->offset; x != end; x++, y++, v++, w++) {
    xv = wk_add32(xv, (*x + offset) * *v), xw = wk_add32(xw, (*x + offset) * *w);
    if (two_rows) yv = wk_add32(yv, (*y + offset) * *v), yw = wk_add32(yw, (*y + offset) * *w);
  }
  first[0] = xv, first[1] = xw;
  if (two_rows) second[0] = yv, second[1] = yw;
}

void wk_multiply_rows(int32_t sums[][WK_BLOCK], const wk_row_product *p) {
  int row = 0;
  for (; row + 2 <= p->row_count; row += 2)
    for (int c = 0; c < p->channels; c += 2) multiply_block(sums, p, row, c, true);
  for (int c = 0; row < p->row_count && c < p->channels; c += 2) multiply_block(sums, p, row, c, false);
}
#endif

// `width` is 1 or 4 channels, and `x_channel` a constant wherever that is fast.
INLINE void sum_channels(int32_t *sums, const wk_int8_taps *t, int c, int width, ptrdiff_t x_channel) {
  int32_t sum[4] = {0};
  for (int row = 0; row < t->rows; row++) {
    const int8_t *x = t->x + row * t->x_row + c * x_channel, *w = t->w + row * t->w_row + c;
    for (int left = t->columns;; x += t->x_column, w += t->w_column) {
#if HAS_DSP
      if (width == 4 && x_channel == 1) {
        quad xs = load_quad_plus(x, twice(t->offset)), ws = load_quad(w);
        sum[0] = __smlabb(xs.even, ws.even, sum[0]), sum[1] = __smlabb(xs.odd, ws.odd, sum[1]);
        sum[2] = __smlatt(xs.even, ws.even, sum[2]), sum[3] = __smlatt(xs.odd, ws.odd, sum[3]);
      } else
#endif
      {
#pragma GCC unroll 4
        for (int i = 0; i < width; i++) sum[i] = wk_add32(sum[i], (x[i * x_channel] + t->offset) * w[i]);
      }
      if (--left == 0) break;
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < width; i++) sums[c + i] = sum[i];
}

void wk_sum_taps(int32_t *sums, const wk_int8_taps *t) {
  int c = DONE_BY_HELIUM(t->x_channel == 0 || t->x_channel == 1, sum_taps(sums, t));
  for (; t->x_channel == 1 && c + 4 <= t->channels; c += 4) sum_channels(sums, t, c, 4, 1);
  for (; t->x_channel == 0 && c + 4 <= t->channels; c += 4) sum_channels(sums, t, c, 4, 0);
  for (; c < t->channels; c++) sum_channels(sums, t, c, 1, t->x_channel);
}

void wk_max_taps(int8_t *to, ptrdiff_t step, const wk_int8_taps *t, int32_t min, int32_t max) {
  for (int c = DONE_BY_HELIUM(step == 1 && t->x_channel == 1, max_taps(to, t, min, max)); c < t->channels;
       c++) {
    int32_t most = min;
    for (int row = 0; row < t->rows; row++) {
      const int8_t *x = t->x + row * t->x_row + c * t->x_channel;
      for (int column = 0; column < t->columns; column++)
        if (x[column * t->x_column] > most) most = (int32_t)x[column * t->x_column];
    }
    to[c * step] = (int8_t)(most < max ? most : max);
  }
}

INLINE int32_t value_of(const wk_term *t, ptrdiff_t i) { return t->x[i * t->step] + t->offset; }
INLINE int32_t addend(const wk_term *t, ptrdiff_t i) {
  return wk_rescale(value_of(t, i) * (1 << WK_ADDITION_SHIFT), t->multiplier, t->shift);
}

void wk_combine(int8_t *to, ptrdiff_t step, ptrdiff_t count, const wk_combination *c) {
  const wk_combination k = *c;
  for (ptrdiff_t i = DONE_BY_HELIUM(step == 1, combine(to, count, c)); i < count; i++) {
    int32_t both =
        k.is_product ? value_of(&k.a, i) * value_of(&k.b, i) : wk_add32(addend(&k.a, i), addend(&k.b, i));
    to[i * step] =
        (int8_t)wk_clamp32(wk_add32(wk_rescale(both, k.multiplier, k.shift), k.offset), k.min, k.max);
  }
}
