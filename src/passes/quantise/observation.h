// What calibration learns of one tensor, in the same memory however many samples there are.
#pragma once

#include "graph/quantised.h"

enum { WK_HISTOGRAM_BINS = 4096 };

// The sums over all but one dimension: what bias correction needs of a layer's input.
typedef struct {
  int axis;
  int64_t channels, count; // `count` elements in each sum
  double *sums; // NULL if nothing needs them
} wk_channel_sums;

typedef struct {
  bool was_seen;
  bool is_unbounded; // it held an infinity, a NaN or a mask's stand-in for one
  float least, most; // 0 lies between them
  // Equal bins over [-reach, reach), which is a power of two. Zeros are on every grid, and are not counted.
  float reach;
  uint64_t counts[WK_HISTOGRAM_BINS];
  wk_channel_sums planes, columns; // for the convolutions and the linear layers that read it
} wk_observation;

// `values` is float32 and dense.
void wk_observe(wk_observation *o, const wk_tensor *values);
void wk_merge_observation(wk_observation *into, const wk_observation *other);

// The int8 grid that covers [least, most], which includes 0.
wk_grid wk_grid_covering(double least, double most);
// The one with the least squared error: it may clip rare extremes to make the steps finer.
wk_grid wk_best_grid(const wk_observation *o);
