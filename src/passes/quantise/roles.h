// What an operator does to the numbers that pass through it, which decides how it is quantised.
#pragma once

#include "passes/quantise/quantise.h"

enum { WK_LAYER_INPUT, WK_LAYER_WEIGHT, WK_LAYER_BIAS };

bool wk_is_layer(const wk_node *n); // a convolution or a linear layer
// Where a convolution, linear layer or embedding has its weight, if that is a float32 constant that is not yet
// quantised; else -1.
int wk_weight_position(const wk_node *n);
bool wk_is_transposed(const wk_node *layer);
int64_t wk_groups_of(const wk_node *layer);
// Each element of its result is one of its operands', or 0.
bool wk_moves_data(const wk_graph *g, const wk_node *n);
// A relu or clamp, which integer kernels apply as they saturate.
bool wk_is_clamp(const wk_node *n);
bool wk_is_activation(const wk_node *n);
// Whether `v`, which is `n`'s operand at `position` or an item of it, gets a grid if `n` runs in int8.
bool wk_needs_grid(const wk_node *n, int position, wk_val v);
// Visits those operands, and then the float results.
void wk_each_gridded(const wk_node *n, void (*visit)(void *user, wk_val v), void *user);
// The target's wish, or float for a node that has no int8 form.
wk_int8_wish wk_int8_wish_for(const wk_graph *g, const wk_quantisation *q, const wk_node *n);
