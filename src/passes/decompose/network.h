// What the formulas of network layers share.
#pragma once

#include "passes/formula.h"

// For rows that differ only in their number of spatial axes: &wk_axis_counts[n] is their `detail`.
extern const int wk_axis_counts[4];
static inline int wk_spatial_axes(const wk_builder *b) { return *(const int *)b->detail; }

// A list of one int, or of one for each of `spatial` axes, as the latter.
wk_val wk_per_axis(wk_builder *b, wk_val list, int spatial);
// Gives `x` a batch of one if it has only channels and `spatial` axes, and takes it from the result again.
wk_val wk_with_batch(wk_builder *b, wk_val x, int spatial);
wk_val wk_batched_like(wk_builder *b, wk_val result, wk_val x);
// `x` with the dimensions from `first` on joined into one.
wk_val wk_join_from(wk_builder *b, wk_val x, int first);

// `x` with the sizes and dtype of `wanted`.
wk_val wk_as_type_of(wk_builder *b, wk_val x, wk_val wanted);
