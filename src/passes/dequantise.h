// Places dequantising nodes around partitioning.
#pragma once

#include "graph/graph.h"

// Gives each use of a dequantised value a node of its own, right before it.
void wk_dequantise_for_each_use(wk_graph *g);
// Stores as integers each quantised weight that no delegate took, with ExecuTorch's kernels to read it.
void wk_dequantise_loose_weights(wk_graph *g);
