// How far one result is from another that is taken to be right.
#pragma once

#include "base/tensor.h"

enum { WK_MOST_DB = 300 }; // stands for equal, and its negative for unrelated: JSON has no infinity

// Starts as {0}, and adds up over any number of pairs.
typedef struct {
  double signal, noise; // sums of squares. The noise is infinite if shapes differ, or only one side is finite
  double max_error;
} wk_distance;

void wk_add_distance(wk_distance *d, const wk_tensor *right, const wk_tensor *other);
double wk_sqnr_db(double signal, double noise);

// A complex tensor as pairs of reals, where there is a dimension to spare.
wk_tensor wk_as_reals(wk_tensor t);
