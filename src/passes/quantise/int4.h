// 4-bit weights for linear layers and embeddings, in the form of graph/quantised.h. It needs no calibration.
#pragma once

#include "graph/map.h"
#include "graph/quantised.h"
#include "graph/rewrite.h"

// Quantises the nodes that `filter`, which may be NULL, wants. `chosen` starts as {0} and keeps each weight's
// scales: pass the same one for all the graphs of a job, so that they share both the search and the weights.
void wk_quantise_int4(wk_graph *g, const wk_rewrite_filter *filter, wk_map *chosen);

// So many neighbours along the depth share a scale, in a weight and in its layer's input.
enum { WK_INT4_GROUP = 32 };

// A float32 matrix as integers of 4, 6 or 8 bits. Its rows are whole groups. NULL if it is not finite.
wk_val wk_in_groups(wk_builder *b, wk_val weight, int bits, wk_map *chosen);
