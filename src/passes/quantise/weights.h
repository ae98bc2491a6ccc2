// Constants in fewer bits.
#pragma once

#include "passes/quantise/quantise.h"

// The largest magnitude in a float constant, or infinity if it holds a NaN.
float wk_largest_magnitude(wk_job *job, wk_val constant);

// The layer's weight in int8, with a scale for each output channel.
wk_val wk_int8_weight(wk_builder *b, const wk_quantisation *q, const wk_node *layer);
// For a layer whose input is on `input`: the same, and the bias that makes up for the rounding on average.
typedef struct {
  wk_val weight, bias;
} wk_int8_layer;
wk_int8_layer wk_fit_layer(wk_builder *b, const wk_quantisation *q, const wk_node *layer, wk_grid input);

// A constant as a dequantise of integers that stays in the graph.
wk_val wk_int8_operand(wk_builder *b, wk_val constant, wk_grid grid);
wk_grid wk_grid_for_constant(wk_job *job, wk_val constant);

wk_val wk_float16_weight(wk_builder *b, const wk_quantisation *q, wk_val weight);
