// Rounds activations to int8, as round_dynamically does. The compiler vectorises the loops over one block.
#include "backends/cpu/run/integer/grouped.h"
#include "ops/quantise.h"

_Static_assert(sizeof(wk_cpu_staged) == 10 * sizeof(float), "as wk_cpu_staged_floats has it");

#define ROUNDER 0x1.8p23F // adding it leaves the nearest integer in a float's low bits

WK_INLINE uint32_t bits_of(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

// Sizes order as their bits do, and a NaN is the largest.
WK_INLINE float largest_size(const float *x) {
  uint32_t most = 0;
  for (int k = 0; k < WK_CPU_BLOCK; k++) {
    uint32_t size = bits_of(x[k]) & INT32_MAX;
    most = size > most ? size : most;
  }
  float size;
  memcpy(&size, &most, sizeof size);
  return size;
}

// A symmetric grid needs no clamp.
WK_INLINE void stage_block(const float *restrict x, wk_dynamic_grid grid, bool clamps,
                           wk_cpu_staged *restrict to) {
  float inverse = 1 / grid.scale;
  int32_t sum = 0;
  for (int k = 0; k < WK_CPU_BLOCK; k++) {
    float level = x[k] * inverse + ROUNDER;
    if (clamps) {
      level += grid.zero_point;
      level = level < ROUNDER + 127 ? level : ROUNDER + 127;
      level = level > ROUNDER - 128 ? level : ROUNDER - 128;
    }
    to->integers[k] = (int8_t)bits_of(level);
    sum += (int16_t)bits_of(level);
  }
  to->scale = grid.scale;
  to->sum = (float)sum;
}

static wk_dynamic_grid grid_of_row(const float *x, int64_t depth, bool symmetric) {
  vf32 below = v_splat(0), above = below;
  WK_EACH_VECTOR(depth, vf32 values = v_load_up_to(x + i, lanes); below = v_max(below, -values);
                 above = v_max(above, values));
  return wk_dynamic_grid_for(-v_max_of_lanes(below), v_max_of_lanes(above), symmetric);
}

float wk_cpu_stage_row(const float *x, int64_t depth, wk_cpu_rounding rounding, wk_cpu_staged *to,
                       int64_t step) {
  const float *end = x + depth / WK_CPU_BLOCK * WK_CPU_BLOCK;
  if (rounding == WK_CPU_ROUND_BLOCKS) {
    for (; x < end; x += WK_CPU_BLOCK, to += step)
      stage_block(x, wk_dynamic_grid_for(0, largest_size(x), true), false, to);
    return 0;
  }
  wk_dynamic_grid grid = grid_of_row(x, depth, rounding == WK_CPU_ROUND_ROWS);
  for (; x < end; x += WK_CPU_BLOCK, to += step) stage_block(x, grid, true, to);
  float offset = -grid.zero_point * grid.scale, last[WK_CPU_BLOCK];
  if (depth % WK_CPU_BLOCK == 0) return offset;
  for (int k = 0; k < WK_CPU_BLOCK; k++) last[k] = k < depth % WK_CPU_BLOCK ? x[k] : offset;
  stage_block(last, grid, true, to);
  return offset;
}
