// The one form that quantisation has in a graph, whether Wick chose the scales or a file brought them.
//
// Operators stay in float, and what surrounds them says that a backend may run them in integers:
//   static:   quantise(OP(dequantise(q), ..., weight, float bias)), with any relu or clamp before the quantise
//   dynamic:  linear(round_dynamically(x), weight, float bias)
// So a backend that knows none of this still computes the right numbers. A value has one dequantise for each
// use, so that each goes with its user when the graph is partitioned.
#pragma once

#include "graph/builder.h"
#include "ops/all.h"

// An integer q in [min, max] stands for (q - zero_point) * scale.
typedef struct {
  float scale;
  int32_t zero_point, min, max;
  wick_dtype dtype;
} wk_grid;

// wk_op_quantise and wk_op_dequantise are ExecuTorch's per-tensor kernels, with literal parameters. A
// dequantise is never folded.
wk_val wk_quantise(wk_builder *b, wk_val x, wk_grid grid);
wk_val wk_dequantise(wk_builder *b, wk_val integers, wk_grid grid);
wk_grid wk_grid_of(const wk_node *n); // of a call of either

// round_dynamically(x, span, symmetric): x in float32, rounded to an int8 grid that each span gets from its own
// extremes. A positive span is that many neighbours along the last dimension.
enum { WK_SPAN_TENSOR = -1, WK_SPAN_ROW = 0 };

// A quantised weight is a float32 constant that remembers the integers it is made from.
typedef struct {
  wk_val integers; // an int8 constant of the weight's shape, within the range of `bits`
  wk_val scales; // a float32 constant: [size along axis], or [size along axis, groups] for a grouped matrix
  wk_val zero_points; // an int8 constant like `scales`, or NULL if all are 0
  int axis; // of the output channels
  int64_t group; // how many neighbours along a matrix's depth share a scale; 0 for a whole channel
  int bits; // 8 or 4, or in groups 6
} wk_quantised_weight;
wk_val wk_weight_from(wk_builder *b, const wk_quantised_weight *weight);
bool wk_is_quantised_weight(wk_val v, wk_quantised_weight *weight);
// Whether it is a quantised weight that is merely its integers, as a cast of an int8 matrix is.
bool wk_is_unscaled_weight(wk_builder *b, wk_val v);

// Like WK_OP, but the node stays even if its operands are constants.
#define WK_AT_RUN_TIME(b, op, ...) \
  wk_call_unfolded(b, &wk_op_##op, WK_VALUES(b, __VA_ARGS__), WK_ARITY(__VA_ARGS__))
wk_val wk_call_unfolded(wk_builder *b, const wk_op *op, const wk_val *args, int count);
