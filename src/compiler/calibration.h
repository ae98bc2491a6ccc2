// Runs the float model on the samples, and observes the values that int8 needs grids for.
#pragma once

#include "passes/quantise/quantise.h"

// Fills the `observed` of each method's plan.
void wk_calibrate(wk_graph *const *graphs, wk_quantisation *plans, size_t count,
                  const wick_compile_options *options);
