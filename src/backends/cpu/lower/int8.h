// What the lowerings of int8 steps share. They read the form of graph/quantised.h.
#pragma once

#include "backends/cpu/lower/layer.h"
#include "backends/cpu/payload_int8.h"

// ---- Operands and results (int8_map.c) ----

// Bytes on a grid, or float32.
typedef struct {
  wk_val value;
  wk_cpu_grid grid;
} wk_cpu_reals;

// The node that makes `v` from bytes, if there is one. It may be in another partition.
const wk_node *wk_cpu_dequantiser_of(wk_val v);
// What to read for `v`, which may be NULL: the bytes behind it if their dequantise can join the group.
wk_cpu_reals wk_cpu_take_operand(wk_cpu_lowerer *l, wk_cpu_group *group, wk_val v);
// What to write for `v`, likewise.
wk_cpu_reals wk_cpu_take_result(wk_cpu_lowerer *l, wk_cpu_group *group, wk_val v);
// Takes the conversions around an epilogue too, and points it at their bytes.
wk_cpu_ending wk_cpu_take_ending(wk_cpu_lowerer *l, wk_cpu_group *group, wk_cpu_epilogue *e);

// ---- Rewrites (int8_rules.c) ----

// Whether the quantise would give back the bytes that the dequantise read.
bool wk_cpu_keeps_grid(const wk_node *dequantise, const wk_node *quantise);
wk_val wk_cpu_quantise_sooner(wk_builder *b, const wk_node *n);

// ---- Weights (int8_weights.c) ----

// That it is a quantised weight that integer sums can use: one scale for each position along `axis`.
wick_status wk_cpu_needs_int8_weight(wk_val weight, int axis, int64_t depth, wick_error *why);
// [groups, panels, bytes]
wk_cpu_view wk_cpu_int8_panels(wk_cpu_lowerer *l, wk_val weight, wk_cpu_matrices matrices);
// The same without groups, of a linear layer's [columns, depth].
wk_cpu_view wk_cpu_int8_linear_panels(wk_cpu_lowerer *l, wk_val weight);
// An embedding's: those panels if a linear layer has them, and else rows.
wk_cpu_view wk_cpu_int8_table(wk_cpu_lowerer *l, wk_val weight);
// The elements of a constant at each place of the walks, as [groups, columns, depth 0, depth 1, depth 2].
// With an `axis` of 0 or more the constant is a vector along it, and walks along other dimensions have one
// place.
wk_cpu_view wk_cpu_walked(wk_cpu_lowerer *l, wk_val constant, int axis, wk_cpu_matrices matrices);

// Writes the schedules of a panel's `quads` lines right after them (int8_schedule.c).
void wk_cpu_schedule(int8_t *lines, int64_t quads);
// And their allowances after those (int8_allowances.c).
void wk_cpu_write_allowances(int8_t *lines, int64_t quads);
