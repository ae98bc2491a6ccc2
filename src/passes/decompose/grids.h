// What the formulas of quantising operators share.
#pragma once

#include "graph/quantised.h"
#include "passes/formula.h"

// Integers as a file has them, in any dtype.
typedef struct {
  wk_val integers, scales;
  wk_val zero_points; // may be None
  int axis;
  int64_t group;
  int64_t min, max; // what the file says of the integers
} wk_stored_weight;

// The float32 quantised weight that they make, or NULL if they are not constants that fit one.
wk_val wk_weight_of_stored(wk_builder *b, const wk_stored_weight *stored);
bool wk_holds_int8(wk_builder *b, wk_val constant);
// A cast of a weight that leaves it quantised, by waiting for run time.
wk_val wk_cast_weight(wk_builder *b, wk_val weight, wick_dtype dtype);
// Bytes as rows of int8. Each holds 8 / bits entries plus half their range, at `shifts`.
wk_val wk_unpacked(wk_builder *b, wk_val bytes, int bits, const int *shifts);
