// Quantised views: moving between grids, and tables. What is done to a constant is done at once.
#pragma once

#include "backends/tosa/lower/view.h"
#include "graph/quantised.h"

static inline tosa_view tosa_on_grid(tosa_view x, double scale, int32_t zero_point) {
  x.scale = scale;
  x.zero_point = zero_point;
  return x;
}

// What element `index` of a constant stands for, counted in the order of memory.
double tosa_real_at(tosa_view constant, int64_t index);
// The largest magnitude that a constant, or any int8 view on its grid, can stand for.
double tosa_reach(tosa_view x);
double tosa_steps_on(wk_grid grid, double real); // the nearest integer of the grid

// The same reals, as int8 on `grid` (not held to its min and max), or as int32 with no zero point.
tosa_view tosa_narrow_to(tosa_view x, wk_grid grid);
tosa_view tosa_widen(tosa_view x, double scale);
// int32 sums whose innermost axis in memory has a scale for each channel.
tosa_view tosa_narrow_channels(tosa_view sums, const double *scales, wk_grid grid);
// The integers of an int8 view less `offset`, as int32, or those of an int32 view plus `offset`, as int8.
tosa_view tosa_convert(tosa_view x, int32_t offset);

// `entries[q + 128]` for each int8 q.
enum { TOSA_TABLE_SIZE = 256 };
tosa_view tosa_table(tosa_view x, const int8_t *entries);
