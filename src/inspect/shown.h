// The values that a run shows to a tracer, as the numbers that they stand for.
#pragma once

#include "base/tensor.h"
#include "inspect/trail.h"

typedef struct {
  wk_tensor stored; // in the run's own memory
  float scale, zero_point; // of its integers; the scale is 0 unless they stand for reals
  wk_tensor numbers;
} wk_shown;

// Result `index` of a row. False if it is neither a tensor nor a number.
bool wk_read_shown(wk_job *job, const wk_row *row, size_t index, const wick_value *value, wk_shown *shown);
void wk_release_shown(wk_job *job, wk_shown *shown);
// Makes the run go on with `numbers`, which have its shape, as nearly as it can hold them.
void wk_overwrite_shown(const wk_shown *shown, const wk_tensor *numbers);

bool wk_has_nan(const wk_tensor *t);
// Its largest magnitude over the geometric mean of those that are not 0, which outliers hardly move.
double wk_peak_ratio(const wk_tensor *t);
