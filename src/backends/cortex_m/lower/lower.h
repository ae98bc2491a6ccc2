// The cortex-m target has no delegate. It turns each quantise(OP(dequantise(...))) into calls of ExecuTorch's
// cortex_m:: operators, with images channels-last between them.
#pragma once

#include "graph/quantised.h"
#include "passes/formula.h"

// An int8 tensor and what it stands for.
typedef struct {
  wk_val q;
  wk_grid grid;
} wk_int8s;

typedef struct {
  const wk_op *op; // NULL for a kind that `check` itself recognises
  // What can be said of a node whether it is quantised yet or not.
  wick_status (*check)(const wk_graph *g, const wk_node *n, wick_error *why);
  // Optional: the rest, once its operands are known to be dequantised.
  wick_status (*check_numbers)(const wk_graph *g, const wk_node *n, wick_error *why);
  // The result on any grid, but best on `wanted`, whose range has any clamp in it.
  wk_int8s (*lower)(wk_builder *b, const wk_node *n, wk_grid wanted);
} wk_int8_rule;

extern const wk_int8_rule wk_int8_layer_rules[], wk_int8_pool_rules[], wk_int8_arithmetic_rules[]; // end in {0}
extern const wk_int8_rule wk_int8_table_rule, wk_int8_move_rule;
bool wk_is_int8_table(const wk_graph *g, const wk_node *n);
bool wk_is_int8_move(const wk_graph *g, const wk_node *n);

// ---- grids.c ----

wk_int8s wk_integers_of(wk_val dequantised);
int32_t wk_step_of(double x, wk_grid grid); // the integer nearest to x within the grid's range
// scale = multiplier * 2^(shift - 31). One past 256 is cut to that, which saturates all but 0 and overflows
// less.
typedef struct {
  int32_t multiplier, shift;
} wk_fixed_scale;
wk_fixed_scale wk_fixed_scale_of(double scale);
wk_grid wk_with_full_range(wk_grid grid);
// The 256 numbers that `grid` stands for, as a constant, and a look-up of what a formula made of them.
wk_val wk_table_inputs(wk_builder *b, wk_grid grid);
wk_val wk_look_up(wk_builder *b, wk_val q, wk_val table_outputs, wk_grid wanted);
wk_val wk_regrid(wk_builder *b, wk_int8s x, wk_grid wanted);
wk_val wk_dense_literal(wk_builder *b, wk_val constant);
wk_val wk_no_scratch(wk_builder *b);

// ---- layers.c ----

// Calls one of the NHWC convolutions. `window` lists its arguments from the stride up to the input's offset.
wk_val wk_call_filter(wk_builder *b, const wk_op *op, wk_int8s image, wk_val weight, wk_val biases,
                      wk_val window, wk_val multipliers, wk_val shifts, wk_grid to);

// ---- layout.c ----

// Between [N, C, ...] and [N, ..., C]. The first undoes the second without a node.
wk_val wk_channels_last(wk_builder *b, wk_val x);
wk_val wk_channels_first(wk_builder *b, wk_val x);
// What wk_channels_first made `x` of, else NULL.
wk_val wk_made_channels_first(wk_val x);
// As an image [N, H, W, C], with a height of 1 if it has one spatial dimension; and back to `rank`.
wk_val wk_to_image(wk_builder *b, wk_val x);
wk_val wk_from_image(wk_builder *b, wk_val image, int rank);
// One of a window's lists for such an image, with `filler` for a missing height.
wk_val wk_image_pair(wk_builder *b, wk_val list, int spatial, wk_dim filler);
// Checks that each item is known, and small enough for the kernels.
wick_status wk_check_window_list(const wk_graph *g, const char *what, wk_val list, wick_error *why);
extern const wk_rule wk_cortex_m_layout_rules[], wk_cortex_m_last_rules[];
