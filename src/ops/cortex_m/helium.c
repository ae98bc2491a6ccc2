#include "ops/cortex_m/loops.h"

#if WK_HELIUM
#include <arm_mve.h>

// As wk_shrink. The shift rounds half up, so a negative number first goes down by one, unless nothing shifts.
static inline int32x4_t shrink(int32x4_t x, int32x4_t multiplier, int32x4_t shift) {
  x = vqrdmulhq_s32(x, multiplier);
  return vrshlq_s32(vqaddq_s32(x, vshrq_n_s32(vandq_s32(x, shift), 31)), shift);
}

static inline void store(int8_t *to, int32x4_t x, int32_t offset, int32x4_t min, int32x4_t max) {
  vstrbq_s32(to, vminq_s32(vmaxq_s32(vaddq_n_s32(x, offset), min), max));
}

int wk_helium_requantise(int8_t *to, const int32_t *sums, int count, const wk_requantiser *how) {
  const wk_requantiser r = *how;
  int32x4_t min = vdupq_n_s32(r.min), max = vdupq_n_s32(r.max);
  for (int c = 0; c < (count & ~3); c += 4) {
    int32x4_t sum = vaddq_s32(vldrwq_s32(sums + c), vldrwq_s32(r.biases + c));
    store(to + c, shrink(sum, vldrwq_s32(r.multipliers + c), vldrwq_s32(r.shifts + c)), r.offset, min, max);
  }
  return count & ~3;
}

// The dot products are in assembly, since gcc makes no loop with tail predication. The offset's share of each
// is offset * (the sum of the weights).
#define BEGIN_LOOP "dlstp.8 lr, %[depth]\n1:\nvldrb.8 q0, [%[w]], #16\nvaddva.s8 %[total], q0\n"
#define ADD_DOT(sum, row) "vldrb.8 q1, [%[" #row "]], #16\nvmlava.s8 %[" #sum "], q0, q1\n"
#define END_LOOP "letp lr, 1b"

static void multiply_four(int32_t sums[][WK_BLOCK], const wk_row_product *p) {
  for (int c = 0; c < p->channels; c++) {
    const int8_t *w = p->weights + c * p->weight_step, *x0 = p->rows[0], *x1 = p->rows[1], *x2 = p->rows[2],
                 *x3 = p->rows[3];
    int32_t total = 0, s0 = sums[0][c], s1 = sums[1][c], s2 = sums[2][c], s3 = sums[3][c];
    __asm__ volatile(BEGIN_LOOP ADD_DOT(s0, x0) ADD_DOT(s1, x1) ADD_DOT(s2, x2) ADD_DOT(s3, x3) END_LOOP
                     : [total] "+Te"(total), [s0] "+Te"(s0), [s1] "+Te"(s1), [s2] "+Te"(s2), [s3] "+Te"(s3),
                       [w] "+r"(w), [x0] "+r"(x0), [x1] "+r"(x1), [x2] "+r"(x2), [x3] "+r"(x3)
                     : [depth] "r"(p->depth)
                     : "q0", "q1", "lr", "memory");
    int32_t share = (int32_t)((uint32_t)total * (uint32_t)p->offset);
    sums[0][c] = wk_add32(s0, share), sums[1][c] = wk_add32(s1, share);
    sums[2][c] = wk_add32(s2, share), sums[3][c] = wk_add32(s3, share);
  }
}

static void multiply_one(int32_t *sums, const int8_t *row, const wk_row_product *p) {
  for (int c = 0; c < p->channels; c++) {
    const int8_t *w = p->weights + c * p->weight_step, *x = row;
    int32_t total = 0, sum = sums[c];
    __asm__ volatile(BEGIN_LOOP ADD_DOT(sum, x) END_LOOP
                     : [total] "+Te"(total), [sum] "+Te"(sum), [w] "+r"(w), [x] "+r"(x)
                     : [depth] "r"(p->depth)
                     : "q0", "q1", "lr", "memory");
    sums[c] = wk_add32(sum, (int32_t)((uint32_t)total * (uint32_t)p->offset));
  }
}

void wk_helium_multiply_rows(int32_t sums[][WK_BLOCK], const wk_row_product *p) {
  if (p->row_count == WK_BLOCK_ROWS)
    multiply_four(sums, p);
  else
    for (int row = 0; row < p->row_count; row++) multiply_one(sums[row], p->rows[row], p);
}

// Eight channels, each with its own x.
static inline void sum_eight(int32_t *sums, const wk_int8_taps *t, int c) {
  int32x4_t even = vdupq_n_s32(0), odd = even;
  for (int row = 0; row < t->rows; row++) {
    const int8_t *x = t->x + row * t->x_row + c, *w = t->w + row * t->w_row + c;
    for (int left = t->columns; left > 0; left--, x += t->x_column, w += t->w_column) {
      int16x8_t xs = vaddq_n_s16(vldrbq_s16(x), (int16_t)t->offset), ws = vldrbq_s16(w);
      even = vaddq_s32(even, vmullbq_int_s16(xs, ws));
      odd = vaddq_s32(odd, vmulltq_int_s16(xs, ws));
    }
  }
  uint32x4_t places = vidupq_n_u32(0, 2);
  vstrwq_scatter_shifted_offset_s32(sums + c, places, even);
  vstrwq_scatter_shifted_offset_s32(sums + c + 1, places, odd);
}

// Sixteen channels that share one x.
static inline void sum_sixteen(int32_t *sums, const wk_int8_taps *t, int c) {
  int32x4_t s0 = vdupq_n_s32(0), s1 = s0, s2 = s0, s3 = s0;
  for (int row = 0; row < t->rows; row++) {
    const int8_t *x = t->x + row * t->x_row, *w = t->w + row * t->w_row + c;
    for (int left = t->columns; left > 0; left--, x += t->x_column, w += t->w_column) {
      int32_t value = *x + t->offset;
      s0 = vmlaq_n_s32(s0, vldrbq_s32(w), value), s1 = vmlaq_n_s32(s1, vldrbq_s32(w + 4), value);
      s2 = vmlaq_n_s32(s2, vldrbq_s32(w + 8), value), s3 = vmlaq_n_s32(s3, vldrbq_s32(w + 12), value);
    }
  }
  vstrwq_s32(sums + c, s0), vstrwq_s32(sums + c + 4, s1);
  vstrwq_s32(sums + c + 8, s2), vstrwq_s32(sums + c + 12, s3);
}

int wk_helium_sum_taps(int32_t *sums, const wk_int8_taps *taps) {
  const wk_int8_taps t = *taps;
  int c = 0;
  for (; t.x_channel == 1 && c + 8 <= t.channels; c += 8) sum_eight(sums, &t, c);
  for (; t.x_channel == 0 && c + 16 <= t.channels; c += 16) sum_sixteen(sums, &t, c);
  return c;
}

int wk_helium_max_taps(int8_t *to, const wk_int8_taps *t, int32_t min, int32_t max) {
  for (int c = 0; c < t->channels; c += 16) {
    mve_pred16_t present = vctp8q((uint32_t)(t->channels - c));
    int8x16_t most = vdupq_n_s8((int8_t)min);
    for (int row = 0; row < t->rows; row++)
      for (int column = 0; column < t->columns; column++)
        most = vmaxq_s8(most, vldrbq_z_s8(t->x + row * t->x_row + column * t->x_column + c, present));
    vstrbq_p_s8(to + c, vminq_s8(most, vdupq_n_s8((int8_t)max)), present);
  }
  return t->channels;
}

static inline int32x4_t values_of(const wk_term *t, ptrdiff_t i) {
  return vaddq_n_s32(t->step ? vldrbq_s32(t->x + i) : vdupq_n_s32(*t->x), t->offset);
}

static inline int32x4_t addends(const wk_term *t, ptrdiff_t i) {
  return shrink(vshlq_n_s32(values_of(t, i), WK_ADDITION_SHIFT), vdupq_n_s32(t->multiplier),
                vdupq_n_s32(t->shift));
}

static bool suits(const wk_term *t) {
  return (t->step == 0 || t->step == 1) && wk_only_shrinks(t->multiplier, t->shift);
}

ptrdiff_t wk_helium_combine(int8_t *to, ptrdiff_t count, const wk_combination *c) {
  const wk_combination k = *c;
  if (!suits(&k.a) || !suits(&k.b) || !wk_only_shrinks(k.multiplier, k.shift)) return 0;
  for (ptrdiff_t i = 0; i < (count & ~3); i += 4) {
    int32x4_t both = k.is_product ? vmulq_s32(values_of(&k.a, i), values_of(&k.b, i))
                                  : vaddq_s32(addends(&k.a, i), addends(&k.b, i));
    store(to + i, shrink(both, vdupq_n_s32(k.multiplier), vdupq_n_s32(k.shift)), k.offset, vdupq_n_s32(k.min),
          vdupq_n_s32(k.max));
  }
  return count & ~3;
}
#endif
