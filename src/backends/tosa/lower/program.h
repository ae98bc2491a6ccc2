// TOSA for any backend that builds on it: which nodes it can express, and the program for a partition of them.
//
// In the integer profile the thing taken or refused is a layer: one float node, the dequantise of each operand,
// any relu or clamp after it, and the quantise of its result. A layer becomes one step, on int8 tensors.
#pragma once

#include "emit/delegate.h"
#include "emit/flat_writer.h"

// A device's own limits, on top of TOSA's. It is asked about a layer's float node, or about a node that only
// moves integers or bools, and only once TOSA's checks have passed: sizes are fixed and arguments are literals.
typedef wick_status wk_tosa_limits(const wk_graph *g, const wk_node *n, wick_error *why);

// These fit the fields of a wk_backend. `limits` may be NULL.
extern const wk_rule wk_tosa_rules[];
wick_status wk_tosa_supports_float(const wk_graph *g, const wk_node *n, wick_error *why);
wick_status wk_tosa_supports_integer(const wk_graph *g, const wk_node *n, wk_tosa_limits *limits,
                                     wick_error *why);
wick_status wk_tosa_is_worthwhile(const wk_partition *partition, wick_error *why);
// Whether the integer profile would take a float node, were it quantised.
wick_status wk_tosa_could_be_integer(const wk_graph *g, const wk_node *n, wk_tosa_limits *limits,
                                     wick_error *why);

typedef struct {
  // The block's inputs and outputs are the partition's, in order and row-major. A 0-d tensor has shape [1].
  wk_flat_bytes bytes;
  WK_VEC(size_t) step_of_operator; // by index in the block, CONSTs counted: an index in the delegate's steps
} wk_tosa_program;

enum {
  // Writes a TRANSPOSE as that of one matrix where it can: one pass on an Ethos-U55, but far slower on a U85.
  WK_TOSA_TRANSPOSES_MATRICES = 1,
};

// Also fills in the delegate's steps, and writes the program to the folder of --dump.
wk_tosa_program wk_tosa_lower(const wk_lowering *lowering, const wk_partition *partition, unsigned flags,
                              wk_delegate *delegate);
