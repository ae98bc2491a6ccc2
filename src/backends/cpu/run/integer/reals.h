// Between floats and the bytes of a grid, a chunk of four vectors at a time.
#pragma once

#include "backends/cpu/payload_int8.h"
#include "backends/cpu/run/integer/ivec.h"
#include "backends/cpu/run/kernels/rows.h"

enum { PARTS = 4, CHUNK = PARTS * VL, SIGN = 0x80 };

static inline bool wk_cpu_is_byte(wick_dtype dtype) { return dtype == WICK_INT8 || dtype == WICK_UINT8; }
static inline int32_t wk_cpu_least_byte(wick_dtype dtype) { return dtype == WICK_INT8 ? INT8_MIN : 0; }

// Whether the tensor is float32, or bytes that the grid is within.
static inline bool wk_cpu_are_reals(const wk_tensor *t, const wk_cpu_grid *g) {
  int32_t least = wk_cpu_least_byte(t->type.dtype), most = least + UINT8_MAX;
  return t->type.dtype == WICK_FLOAT32 ||
         (wk_cpu_is_byte(t->type.dtype) && least <= g->min && g->min <= g->max && g->max <= most &&
          least <= g->zero_point && g->zero_point <= most);
}
// Of this rank, with a contiguous last dimension.
static inline bool wk_cpu_has_rows(const wk_tensor *t, int rank) {
  wk_tensor floats = *t;
  floats.type.dtype = WICK_FLOAT32;
  return wk_cpu_is_rows(&floats, rank);
}
static inline bool wk_cpu_are_real_rows(const wk_tensor *t, int rank, const wk_cpu_grid *g) {
  return wk_cpu_has_rows(t, rank) && wk_cpu_are_reals(t, g);
}
static inline bool wk_cpu_are_byte_rows(const wk_tensor *t, int rank, const wk_cpu_grid *g) {
  return wk_cpu_are_real_rows(t, rank, g) && wk_cpu_is_byte(t->type.dtype);
}

// ---- Copying ----

// Copies a run of at least `width` bytes in vectors of that many, the last of which may overlap.
#define COPY_BY(width)                                                                  \
  do {                                                                                  \
    typedef uint8_t piece __attribute__((vector_size(width), aligned(1)));              \
    for (int64_t i = 0; i < count - (width); i += (width))                              \
      *(piece *)(to + i) = *(const piece *)(from + i) ^ mask;                           \
    *(piece *)(to + count - (width)) = *(const piece *)(from + count - (width)) ^ mask; \
  } while (0)

// Copies bytes, each exclusive-ored with `mask`. Most runs are too short to be worth a call.
WK_INLINE void copy_bytes(uint8_t *to, const uint8_t *from, int64_t count, uint8_t mask) {
  if (count >= CHUNK)
    COPY_BY(CHUNK);
  else if (count >= 16)
    COPY_BY(16);
  else if (count >= 8)
    COPY_BY(8);
  else
    WK_EACH(i, 7, if (i < count) to[i] = from[i] ^ mask);
}

// ---- Reading ----

// A byte, exclusive-ored with the mask, is the float 2^23 + (q - the least byte).
typedef struct {
  vi32 mask;
  vf32 zero, scale;
} reader;

WK_INLINE reader reader_of(wick_dtype dtype, const wk_cpu_grid *g) {
  int32_t least = wk_cpu_least_byte(dtype), zero = wk_cpu_is_byte(dtype) ? g->zero_point - least : 0;
  return (reader){(vi32)v_splat(0x1p23F) - least, v_splat(0x1p23F + (float)zero), v_splat(g->scale)};
}

// q - zero_point of a chunk, or of `count` bytes if those are fewer. The other lanes are like any byte's.
WK_INLINE void read_steps(vf32 *steps, const uint8_t *from, int64_t count, const reader *r) {
  uint8_t few[CHUNK];
  if (count < CHUNK) {
    iv_store(few, iv_splat(0));
    copy_bytes(few, from, count, 0);
    from = few;
  }
  WK_EACH(j, PARTS, steps[j] = (vf32)(v_load_bytes(from + j * VL) ^ r->mask) - r->zero);
}

WK_INLINE void read_bytes(vf32 *v, const uint8_t *from, int64_t count, const reader *r) {
  read_steps(v, from, count, r);
  WK_EACH(j, PARTS, v[j] *= r->scale);
}

WK_INLINE void read_floats(vf32 *v, const float *from, int64_t count) {
  if (count >= CHUNK)
    WK_EACH(j, PARTS, v[j] = v_load(from + j * VL));
  else
    WK_EACH(j, PARTS, v[j] = count > j * VL ? v_load_up_to(from + j * VL, count - j * VL) : v_splat(0));
}

// ---- Writing ----

// It works in int8, and exclusive-ors the mask in last.
typedef struct {
  vf32 inverse, most_steps;
  vi16 zero;
  vi32 least, mask;
} writer;

// Rounding keeps the order of numbers, so a clamp to `range` is one to a narrower grid.
WK_INLINE writer writer_of(wick_dtype dtype, const wk_cpu_grid *g, wk_cpu_range range) {
  int32_t shift = wk_cpu_least_byte(dtype) - INT8_MIN, zero = g->zero_point - shift;
  float inverse = 1 / g->scale, low = (float)(g->min - g->zero_point), high = (float)(g->max - g->zero_point);
  vf32 ends = (vf32){range.low < range.high ? range.low : range.high, range.high} * inverse;
  vi32 steps = iv_round(v_at_least(v_at_most(v_splat(high), ends), v_splat(low)));
  return (writer){v_splat(inverse), v_splat((float)steps[1]), (vi16){0} + (int16_t)zero,
                  (vi32)((vi8){0} + (int8_t)(steps[0] + zero)), (vi32)((vu8){0} + (uint8_t)shift)};
}
#define ANY_RANGE ((wk_cpu_range){-INFINITY, INFINITY})

WK_INLINE void store_bytes(uint8_t *to, vi32 bytes, int64_t count) {
  if (count >= CHUNK) {
    iv_store(to, bytes);
    return;
  }
  uint8_t few[CHUNK];
  iv_store(few, bytes);
  copy_bytes(to, few, count, 0);
}

// A NaN becomes the greatest byte.
WK_INLINE void write_bytes(uint8_t *to, const vf32 *v, int64_t count, const writer *w) {
  vi32 steps[PARTS];
  WK_EACH(j, PARTS, steps[j] = iv_round(v_at_most(w->most_steps, v[j] * w->inverse)));
  store_bytes(to, iv_max_bytes(iv_narrow(steps, w->zero), w->least) ^ w->mask, count);
}

WK_INLINE void write_floats(float *to, const vf32 *v, int64_t count) {
  if (count >= CHUNK)
    WK_EACH(j, PARTS, v_store(to + j * VL, v[j]));
  else
    WK_EACH(j, PARTS, if (count > j * VL) v_store_up_to(to + j * VL, v[j], count - j * VL));
}

// Runs statements for each chunk of `count` elements, with `i` at its start and `lanes` its length.
#define EACH_CHUNK(count, ...) WK_EACH_PIECE(CHUNK, count, __VA_ARGS__)

WK_INLINE void write_row_of_bytes(uint8_t *to, const float *from, int64_t count, const writer *w) {
  vf32 v[PARTS];
  EACH_CHUNK(count, read_floats(v, from + i, lanes); write_bytes(to + i, v, lanes, w));
}
