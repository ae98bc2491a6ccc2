// The compiler's IR: one method as a list of nodes in run order, each calling an operator on values.
// After functionalising it is pure, and every tensor is logically dense and row-major.
#pragma once

#include <stdio.h>

#include "graph/job.h"
#include "graph/symbols.h"
#include "ops/op.h"

typedef struct wk_value *wk_val;
typedef struct wk_node wk_node;
typedef struct wk_region wk_region;
typedef struct wk_graph wk_graph;
typedef struct wk_library wk_library;
typedef struct wk_signature wk_signature;
typedef struct wk_constant wk_constant;
typedef struct wk_delegate wk_delegate;

// One node of the exported graph. It never changes once its handle is set, so nodes share it freely.
// Strings are NULL where the export had none.
typedef struct {
  uint32_t handle;
  uint32_t index; // in the graph's origins
  const char *node, *op, *torch_fn, *module, *module_class, *custom;
  const char *ancestor; // what identifies its greatest ancestor; origins with the same one share a handle
  const char *file, *text; // the user's own frame
  uint32_t line;
  const char **frames; // "file:line in function: text", outermost first
  size_t frame_count;
} wk_origin;

// The rules that made a node, newest first. Nodes share the older part.
typedef struct wk_trace {
  const char *rule;
  const struct wk_trace *earlier;
} wk_trace;

// How a kernel's integers stand for an exported value: its elements, rounded, in any shape.
typedef struct {
  wk_val meant;
  float scale;
  int32_t zero_point;
  bool channels_last; // they are in the order that has its dimension 1 last
} wk_rounding;

struct wk_value {
  wk_kind kind;
  uint32_t id; // below the graph's value_count, for side tables
  wk_type type; // a tensor
  wk_dim i; // an int, or a bool as 0 or 1. Even a literal's may be symbolic: see passes/sizes.h
  double f; // a float literal
  const char *s;
  wk_val *item; // a list
  int count;
  wk_region *region; // also of a region's parameter

  wk_node *producer; // NULL for literals, constants and parameters
  bool is_parameter; // a method's input or state, or a region's parameter
  const wk_constant *constant; // a tensor known at compile time: see graph/constant.h
  const char *name; // of an input, a state or a stored weight; else NULL
  int uses; // as an operand or a region's result, lists' items included
  wk_val replacement; // set by a rewrite, until the driver has redirected the uses
  // The exported value that this one equals, if any: result `equals_result` of that origin. Diffs match on it.
  const wk_origin *equals;
  int equals_result;
  const wk_rounding *rounds; // NULL unless a target without delegates made it
  const struct wk_layout *layout; // as imported only: see graph/exported.h
};

struct wk_node {
  const wk_op *op; // NULL only as imported, for a composite
  const wk_signature *signature; // NULL for control flow and delegates
  wk_val *in; // one for each parameter of the schema, defaults filled in
  int in_count;
  wk_val *out;
  int out_count;
  const wk_origin **origins; // at least one
  int origin_count;
  const wk_trace *trace;
  uint32_t id; // below the graph's node_count, for side tables
  unsigned exported_as; // as imported only: see graph/exported.h
  const wk_delegate *delegate;
  bool has_effect; // a delegate call that took over a node with an effect
  wk_region *region; // NULL once it is removed
  wk_node *prev, *next;
};

// A list of nodes. It may use any value that is defined before its owner, constants included.
struct wk_region {
  wk_node *first, *last;
  wk_val *params;
  int param_count;
  wk_val *results;
  int result_count;
  wk_node *owner; // NULL for a method's body
};

// cond(predicate, then, else): the predicate is a bool, or a bool tensor of one element. Neither region has
// parameters.
extern const wk_op wk_flow_cond;
// while(test, body, [carried]): each region has its own parameters for the carried values. The test gives a
// predicate, the body the next carried values, and the node the last ones. Carried tensors keep their types.
extern const wk_op wk_flow_while;
// A call of `node->delegate` on its operands.
extern const wk_op wk_flow_delegate;

// A buffer that the model writes, and so keeps between calls.
typedef struct {
  wk_val value; // a parameter, named as in the model: what it holds when a call starts
  wk_val initial; // a constant
} wk_state;

// A condition on the inputs: `holds` must not be 0.
typedef struct {
  wk_dim holds;
  const char *text;
} wk_guard;

struct wk_graph {
  wk_job *job;
  wk_symbols *sym;
  wk_library *library;
  const char *name;

  // Its parameters are the method's inputs; a scalar that the export froze is a named literal. Every input
  // symbol is, bare, some input's dimension or value.
  // Its results are the final value of each state, then of each written input, then the model's outputs.
  wk_region body;
  WK_VEC(wk_state) states;
  WK_VEC(int) written_inputs;
  WK_VEC(const char *) output_names;
  WK_VEC(wk_guard) guards;
  const char *in_spec, *out_spec; // the pytrees, as JSON
  const char *tuple_fields; // of the named tuples in those, as JSON; NULL if there are none
  WK_VEC(const char *) argument_names; // of the Python function, if they are known

  WK_VEC(wk_origin *) origins;
  uint32_t value_count, node_count;
};

// Of a method as it was exported, and of all that the compiler makes for it on the way.
enum { WK_MOST_NODES = 1000000, WK_MOST_MADE_NODES = 16000000 };
void wk_check_node_count(wk_job *job, size_t count); // stops the job past the first

#define WK_EACH_NODE(node, region) for (wk_node *node = (region)->first; node; node = node->next)

wk_graph *wk_graph_new(wk_job *job, wk_symbols *sym, wk_library *library, const char *name);
wk_val wk_value_new(wk_graph *g, wk_kind kind);

// A number, string or None that needs no node. An int literal may still be symbolic.
static inline bool wk_is_literal(wk_val v) {
  return v->kind != WK_TENSOR && v->kind != WK_LIST && v->kind != WK_REGION && !v->producer && !v->is_parameter;
}
static inline bool wk_is_none(wk_val v) { return v->kind == WK_NONE; }
// Whether `v` is a number known now: a literal that is not symbolic, or a constant tensor of one element.
bool wk_known_number(const wk_graph *g, wk_val v, double *number);
// The node that makes `v`, if it calls `op`; the second also asks that `v` has just one use.
wk_node *wk_made_by(wk_val v, const wk_op *op);
wk_node *wk_sole_use_of(wk_val v, const wk_op *op);

// Whether it, or anything inside it, asserts or draws random numbers.
bool wk_has_effect(const wk_node *node);

// Visits what `node` reads: its operands, lists by their items, and what its regions use from outside them.
void wk_each_input(const wk_node *node, void (*visit)(void *user, wk_val v), void *user);
// Visits the nodes of `region` in order, each followed by those of its own regions.
void wk_each_node(const wk_region *region, void (*visit)(void *user, wk_node *node), void *user);

// For passes that move nodes, such as partitioning. They leave `uses` alone: call wk_tidy afterwards.
void wk_unlink(wk_node *node);
void wk_link_before(wk_region *region, wk_node *before, wk_node *node); // NULL `before` means at the end
// Redirects replaced values, counts uses afresh, and drops the nodes that nothing needs.
void wk_tidy(wk_graph *g);

// Gives a handle to each origin that has none: its ancestor's if that has one, else the next number. The walk
// is breadth-first over regions.
void wk_number_handles(wk_graph *g);

const char *wk_source_of(wk_job *job, const wk_origin *origin); // "file:line", or "-"
const char *wk_node_name(const wk_node *node); // its operator's name, or its composite's
void wk_print_graph(const wk_graph *g, FILE *file);
// Stops the job, naming `stage`, if a value is used before it is made or a node has no origin.
void wk_verify(const wk_graph *g, const char *stage);
