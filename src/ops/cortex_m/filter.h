// Weights applied to an image: what the cortex_m:: convolutions and matrix products come down to.
#pragma once

#include "ops/cortex_m/image.h"

typedef struct {
  wk_int8_image in, out; // of which the second is not empty
  wk_plane_window window;
  bool transposed;
  const int8_t *weights;
  ptrdiff_t group_size; // how many of the input's channels each of the result's reads
  int32_t input_offset, weight_offset;
  wk_requantiser requantiser; // `biases` may be NULL, and `only_shrinks` need not be set
  bool shares_scale; // the multipliers and shifts are WK_BLOCK copies of one each
} wk_filter;

void wk_apply_filter(wk_filter *f); // weights are [out channels, kernel height, kernel width, group_size]
void wk_apply_depthwise(wk_filter *f); // weights are [kernel height, kernel width, out channels]
