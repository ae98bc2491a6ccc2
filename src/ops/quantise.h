// The arithmetic of quantisation, which tuned kernels must match bit for bit.
#pragma once

#include <float.h>

#include "ops/arithmetic.h"
#include "ops/op.h"

// An int8 grid chosen at run time. x becomes q = clamp(nearbyintf(x * (1 / scale)) + zero_point, min, 127),
// which stands for (q - zero_point) * scale.
typedef struct {
  float scale, zero_point, min;
} wk_dynamic_grid;

// The grid for values in [low, high], where low <= 0 <= high.
static inline wk_dynamic_grid wk_dynamic_grid_for(float low, float high, bool symmetric) {
  float scale = symmetric ? (-low > high ? -low : high) / 127 : (high - low) / 255;
  if (scale < FLT_MIN) scale = FLT_MIN; // so that it has an inverse
  if (symmetric) return (wk_dynamic_grid){scale, 0, -127};
  float zero_point = -128 - nearbyintf(low / scale);
  return (wk_dynamic_grid){scale, zero_point > 127 ? 127 : zero_point, -128};
}

// How wk_op_choose_row_grids fits a range of integers to a row, as torchao does.
typedef enum { WK_ASYMMETRIC, WK_SYMMETRIC, WK_SYMMETRIC_UNCLIPPED } wk_mapping_kind;
static inline int64_t wk_middle_of(wk_range range) { return (range.min + range.max + 1) / 2; }

// ---- For the reference kernels ----

static inline wk_real wk_real_clamp(wk_real x, wk_real min, wk_real max) {
  return wk_real_min(wk_real_max(x, min), max);
}

// Gives scales and zero points to a tensor's elements in row-major order: each pair serves `run` neighbours,
// and after the last pair comes the first again.
typedef struct {
  wk_tensor scales, zero_points;
  int64_t run;
  wick_dtype precision; // of the arithmetic
} wk_grids;

// `scales` and `zero_points` are tensors or numbers, and the second may be None. They must outlive the result.
wk_grids wk_grids_of(wk_arg *scales, wk_arg *zero_points, int64_t run);
// Checks that there are `count` of each.
wick_status wk_check_grids(wk_call *c, const wk_arg *scales, const wk_arg *zero_points, wk_dim count);
// Checks that `dtype` is an integer that holds [min, max].
wick_status wk_check_quantised_range(wk_call *c, wick_dtype dtype, wk_dim min, wk_dim max);
// Reads an optional argument that names a float dtype. None leaves `*dtype` as it is.
wick_status wk_read_float_dtype(wk_call *c, const wk_arg *arg, wick_dtype *dtype);
