// How a target tells --quantize int8 what to quantise. graph/quantised.h has the form that results.
#pragma once

#include "graph/graph.h"

typedef enum {
  WK_IN_FLOAT,
  WK_INT8_IF_CHEAP, // only between other int8 nodes, where it saves two conversions
  WK_IN_INT8,
} wk_int8_wish;

// Asked of a node that is still in float. If it is quantised, each float operand becomes a dequantise of its
// own (of an int8 constant, for a constant), but a layer's weight a quantised weight, and its bias stays float.
// What only moves or picks elements gets one grid for its operands and results, and so does an average pool.
typedef wk_int8_wish wk_int8_wisher(const wk_graph *g, const wk_node *n);
