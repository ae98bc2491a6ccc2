// What the parts of functionalising share while they convert one method.
#pragma once

#include "graph/exported.h"
#include "graph/map.h"
#include "passes/formula.h"

// A tensor or scalar of the exported graph, and the pure value that it holds now.
typedef struct wk_variable {
  wk_val exported, pure;
  struct wk_variable *root; // owns the memory; itself, unless this is a view
  struct wk_variable *base; // what a view was taken of, as result `index` of `made_by`
  const wk_node *made_by;
  int index, depth;
  uint32_t version; // a root counts its writes; a view holds the count at which `pure` was right
  int nesting; // how many regions it was made within
} wk_variable;

typedef struct {
  wk_map names; // of stored tensors that are written
  bool grew;
} wk_state_names;

typedef struct {
  const wk_exported *method;
  wk_state_names *states;
  wk_graph *graph;
  wk_variable **variables; // by exported value id
  WK_VEC(wk_variable *) state_variables;
  wk_map storages; // -> the first wk_variable that was stored there
  wk_map pieces; // the id of an exported split -> its results on a stand-in
  bool *is_used; // by exported value id; NULL until it is needed
  wk_builder *enclosing; // of the region being built; NULL in the method's body
  int nesting;
} wk_conversion;

// ---- variables.c ----
wk_variable *wk_define_variable(wk_conversion *c, wk_val exported, wk_val pure);
wk_variable *wk_variable_of(wk_conversion *c, wk_val exported);
wk_val wk_current_value(wk_conversion *c, wk_variable *v);
wk_val wk_read_variable(wk_conversion *c, wk_val exported); // or a list of them
void wk_write_variable(wk_conversion *c, const wk_node *node, wk_variable *v, wk_val value);
// A builder at the end of the region that is being converted.
wk_builder *wk_open_for(wk_conversion *c, const wk_node *node, const char *rule);
wk_val wk_result_at(wk_builder *b, wk_val results, int index);
// Whether result `index` of `node` comes from `base` by view operators alone, even if `base` is a constant.
bool wk_only_views(wk_conversion *c, const wk_node *node, int index, wk_val base);

// ---- layout.c ----

// Whether the node works on all the memory that its first operand lies in, as as_strided does.
bool wk_addresses_memory(const wk_node *node);
// The exported node's operator, on pure operands.
wk_val wk_call_exported(wk_conversion *c, wk_builder *b, const wk_node *node, wk_val *in);

// ---- calls.c ----
void wk_convert_call(wk_conversion *c, const wk_node *node);
// Checks the results against the record, and notes which exported values they equal.
void wk_finish_results(wk_builder *b, const wk_node *node, wk_val results, uint32_t first_new_id);

// ---- flow.c ----
void wk_convert_nodes(wk_conversion *c, const wk_region *region);
