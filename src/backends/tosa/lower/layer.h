// Finding the quantised layer that a node belongs to.
#pragma once

#include "backends/tosa/lower/recipe.h"

typedef struct {
  const wk_node *main; // NULL if the quantise reads a dequantise, with at most clamps between them
  const wk_node *first; // the main node, or else that dequantise
  const wk_node *quantise; // NULL if the result is not quantised
  double min, max; // what the clamps leave of the main node's result
} tosa_layer;

// The layer that `n` is in, or would be in. `first` is NULL for a conversion that serves no one node.
tosa_layer tosa_layer_of(const wk_graph *g, const wk_node *n);
// Whether it reads and writes no floats, and so stands alone in the integer profile.
bool tosa_is_free_of_floats(const wk_node *n);
// The bounds of a relu or clamp, if it is one and they are known numbers.
bool tosa_clamp_bounds(const wk_graph *g, const wk_node *n, double *min, double *max);
