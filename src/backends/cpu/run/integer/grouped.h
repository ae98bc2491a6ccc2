// Products with a matrix in groups: weights of 4, 6 or 8 bits, with a scale for each 32 or more.
// Each result is one sum in order of depth, however the work is shared out.
#pragma once

#include "backends/cpu/payload_grouped.h"
#include "backends/cpu/run/integer/ivec.h"
#include "backends/cpu/run/kernels/gemm.h"

#define wk_cpu_is_in_groups WK_SET(wk_cpu_is_in_groups)
#define wk_cpu_stage_row WK_SET(wk_cpu_stage_row)
#define wk_cpu_grouped_row WK_SET(wk_cpu_grouped_row)
#define wk_cpu_grouped_float_row WK_SET(wk_cpu_grouped_float_row)
#define wk_cpu_grouped_rows WK_SET(wk_cpu_grouped_rows)
#define wk_cpu_widen_blocks WK_SET(wk_cpu_widen_blocks)

enum {
  PANEL_VECTORS = WK_CPU_PANEL / VL,
  QUADS = WK_CPU_BLOCK / 4,
  STAGED_ROWS = VL == 16  ? 8
                : VL == 8 ? 6
                          : 4, // of a tile
};

// Some neighbouring panels of a matrix.
typedef struct {
  const uint8_t *bytes;
  int64_t count, stride; // of panels
  int64_t blocks; // of each
  wk_cpu_grouping grouping;
} wk_cpu_grouped_panels;

bool wk_cpu_is_in_groups(const wk_tensor *t, const wk_cpu_grouping *grouping, int64_t depth, int64_t columns);

// A block of x, rounded. The rows of a tile are interleaved: [blocks][rows].
typedef struct {
  int8_t integers[WK_CPU_BLOCK];
  float scale, sum;
} wk_cpu_staged;

// Writes every `step`th block of `to`, and returns the real value of the row's integer 0.
float wk_cpu_stage_row(const float *x, int64_t depth, wk_cpu_rounding rounding, wk_cpu_staged *to,
                       int64_t step);

// How many distant panels one row should read together, since one stream does not fill the memory's pipe.
enum { STREAMS = 2 };
// One row by the first `length` panels of each stream, into sums [streams][length][16]. Streams start `apart`.
void wk_cpu_grouped_row(const wk_cpu_grouped_panels *w, int64_t apart, int64_t length, const wk_cpu_staged *x,
                        float *sums);
// One row, padded to whole blocks, by all the panels, into sums [panels][16].
void wk_cpu_grouped_float_row(const wk_cpu_grouped_panels *w, const float *x, float *sums);
// Tiles of rows by the first panel, into sums [rows][16].
void wk_cpu_grouped_rows(const wk_cpu_grouped_panels *w, const wk_cpu_staged *x, int64_t rows, float *sums);
// Some blocks of the first panel as floats [depth][16].
void wk_cpu_widen_blocks(const wk_cpu_grouped_panels *w, int64_t first, int64_t count, float *to);

// ---- Reading a panel ----

// Where a block and its grids are, in bytes from the panel's start.
typedef struct {
  int64_t grids, block, blocks_left;
} block_place;

WK_INLINE block_place place_of_block(const wk_cpu_grouping *g, int64_t index) {
  int64_t grids = index / g->blocks * wk_cpu_group_bytes(g), within = index % g->blocks;
  return (block_place){grids, grids + wk_cpu_grid_bytes(g) + within * wk_cpu_block_bytes(g),
                       g->blocks - within};
}

WK_INLINE void next_block(const wk_cpu_grouping *g, block_place *at) {
  at->block += wk_cpu_block_bytes(g);
  if (--at->blocks_left == 0) *at = (block_place){at->block, at->block + wk_cpu_grid_bytes(g), g->blocks};
}

// Stored bits n stand for (n - zero) * scale.
typedef struct {
  vf32 scale, zero;
} lane_grids;

// Short of registers, gcc builds a constant vector anew, in three instructions, for each use. These stay in
// memory.
typedef struct {
  _Alignas(vi32) int32_t scale_bits[16], least_scale[16], ones[16], sixteens[16];
} constants;
WK_INLINE const constants *numbers(void) {
#define FOUR(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
  static const constants all = {
      {FOUR(FOUR(0xfff))}, {FOUR(FOUR(WK_CPU_LEAST_SCALE))}, {FOUR(FOUR(0x10001))}, {FOUR(FOUR(0x100010))}};
#undef FOUR
  const constants *unknown = &all;
  WK_OPAQUE(unknown);
  return unknown;
}

// Of the columns of one vector.
WK_INLINE lane_grids grids_at(const wk_cpu_grouping *g, const uint8_t *grids, int64_t vector) {
  const int32_t middle = 1 << (g->bits - 1);
  if (g->long_grids) {
    vi32 raised = v_load_bytes(grids + WK_CPU_PANEL * sizeof(float) + vector * VL) ^ 128;
    return (lane_grids){(vf32)iv_load(grids + vector * VL * sizeof(float)),
                        iv_to_float(raised + (middle - 128))};
  }
  vi32 both = v_load_halves(grids + vector * VL * sizeof(uint16_t));
  vi32 scale = ((both & iv_load(numbers()->scale_bits)) + iv_load(numbers()->least_scale)) << 16;
  vf32 zero = iv_to_float(both >> 12);
  return (lane_grids){(vf32)scale, g->bits == 4 ? zero : zero + v_splat((float)(middle - 8))};
}

// Bytes [i] of a block, for the columns of one vector.
WK_INLINE vi32 packed_at(const uint8_t *block, int64_t i, int64_t vector) {
  return iv_load(block + (i * PANEL_VECTORS + vector) * VL * 4);
}
WK_INLINE vi32 nibbles_of(vi32 packed, int64_t high) { return (high ? packed >> 4 : packed) & 0x0f0f0f0f; }

// The stored bits of a quad of depths, a byte for each.
WK_INLINE vi32 levels_at(const wk_cpu_grouping *g, const uint8_t *block, int64_t quad, int64_t vector) {
  if (g->bits == 8) return packed_at(block, quad, vector);
  if (g->bits == 4) return nibbles_of(packed_at(block, quad / 2, vector), quad % 2);
  if (quad % 4 < 3) return packed_at(block, quad - quad / 4, vector) & 0x3f3f3f3f;
  vi32 levels = {0};
  WK_EACH(i, 3,
          levels |= (vi32)((vu16)(packed_at(block, quad / 4 * 3 + i, vector) & ~0x3f3f3f3f) >> (6 - 2 * i)));
  return levels;
}

// A block's worth of bytes, `ahead` of one. They may lie past the matrix's end.
WK_INLINE void fetch_ahead(const wk_cpu_grouping *g, const uint8_t *block, int64_t ahead) {
  enum { LINE = 64 };
  WK_EACH(i, g->bits + 1, __builtin_prefetch((const void *)((uintptr_t)block + (uintptr_t)(ahead + i * LINE))));
}

// Runs a statement with `g` a copy of a grouping whose bits are a constant.
#define FOR_BITS(grouping, ...)                                                \
  do {                                                                         \
    if ((grouping).bits == 4) {                                                \
      const wk_cpu_grouping g = {4, (grouping).blocks, (grouping).long_grids}; \
      __VA_ARGS__;                                                             \
    } else if ((grouping).bits == 6) {                                         \
      const wk_cpu_grouping g = {6, (grouping).blocks, (grouping).long_grids}; \
      __VA_ARGS__;                                                             \
    } else {                                                                   \
      const wk_cpu_grouping g = {8, (grouping).blocks, (grouping).long_grids}; \
      __VA_ARGS__;                                                             \
    }                                                                          \
  } while (0)
