// What the files of this room share, and no other room needs.
#pragma once

#include "graph/builder.h"
#include "graph/map.h"

// Visits a node's own operands, lists by their items. Regions are visited as values, not entered.
void wk_each_operand(const wk_node *node, void (*visit)(void *user, wk_val *slot), void *user);
// Adds `change` to the uses of all that a node, and any node in its regions, reads.
void wk_count_uses(wk_node *node, int change);
void wk_redirect(void *unused, wk_val *slot); // follows replacements
// Whether a result's size or value depends on data. Later sizes may rest on such a node without naming it.
bool wk_has_data_sizes(const wk_graph *g, const wk_node *node);

// A call of the node's operator, ready for its shape rule. Tensors have types, but no strides or data.
wk_call wk_call_for(wk_job *job, const wk_node *node, void **borrowed);
// The constants of every method of the job, by what decides their contents.
wk_map *wk_library_constants(wk_library *library);
const wk_node *wk_weight_recipe(wk_val constant); // of a quantised weight; else NULL
// The result of `node` as a quantised weight, or NULL if it is none.
wk_val wk_fold_quantised(wk_builder *b, const wk_node *node);
wk_complex_lowering *wk_library_complex_lowering(const wk_library *library); // NULL if there is none

// Where a builder's new nodes wait until it closes: its own list, or a region that it is building.
typedef struct wk_scope {
  wk_region *region;
  bool keeps_order; // its nodes came from inner builders, in the program's order
} wk_scope;

struct wk_building {
  wk_region waiting;
  wk_scope *scope;
  wk_region *region;
  wk_node *before;
  const wk_node *served;
  const char *rule;
  int depth;
  const wk_op *unfolded; // within wk_call_unfolded
  WK_VEC(const wk_origin *) origins;
  WK_VEC(wk_side_write) writes;
};

// The driver tries many rules on each node, and most build nothing, so it opens every builder in one place.
typedef struct {
  wk_builder builder;
  struct wk_building state;
  wk_scope scope;
} wk_builder_memory;
wk_builder *wk_open_in(wk_builder_memory *memory, wk_graph *g, wk_region *region, wk_node *before,
                       const wk_node *served, const char *rule);

wk_node *wk_node_new(wk_builder *b, const wk_op *op, const wk_val *in, int in_count, int out_count);
wk_val wk_result_new(wk_node *node, wk_graph *g, int index, wk_kind kind);
// Puts the scope's nodes in the order that `result` needs them, and drops those that it does not.
void wk_settle(wk_graph *g, const wk_scope *scope, wk_val result);
// Gives every argument the kind that its parameter asks for.
wk_val *wk_bind_arguments(wk_builder *b, const wk_signature *signature, const wk_val *args, int count);
// Makes a call on a 0-d tensor and a number as one on a vector, where only that keeps the number's value. NULL
// for any other call.
wk_val wk_call_with_wide_number(wk_builder *b, const wk_signature *signature, const wk_val *args, int count);

wk_node *wk_empty_node(wk_graph *g); // all zeros but its id
