// Turns a float graph into the form of graph/quantised.h. Running the model, to calibrate it or to see what was
// lost, is the compiler's part: see compiler/quantising.h.
#pragma once

#include "graph/int8_wish.h"
#include "graph/map.h"
#include "passes/quantise/observation.h"

typedef enum { WK_SCHEME_INT8, WK_SCHEME_INT8_DYNAMIC, WK_SCHEME_INT4, WK_SCHEME_FLOAT16 } wk_scheme;

// How to quantise one method. Its tables go by id, so they serve the copies of a graph as well.
typedef struct {
  wk_scheme scheme;
  wk_int8_wisher *wants_int8;
  // The target's layers finish in float: they add a residual and apply any activation before they round, and
  // round only for an int8 reader.
  bool fuses_layers;
  bool prefers_small_filters; // the target is faster if int8 filters do not fill their grid
  bool packs_halves; // the target stores float32 weights in 16 bits where that is exact
  const char **why_float; // for each node, why it is exempt; NULL if it is not
  wk_observation **observed; // for each value; NULL for those that no choice of nodes would quantise
  wk_map *weights; // those made so far, which methods and copies share
  wk_int8_wisher *leftovers_in_int8; // of a target that takes what the first leaves; may be NULL
} wk_quantisation;

// Layers always, and what lies between them; not norms, softmax or attention.
wk_int8_wisher wk_int8_where_it_pays;

// Whether the scheme would quantise the node for its own sake, were it not exempt.
bool wk_is_quantisable(const wk_graph *g, const wk_quantisation *q, const wk_node *n);
// Fills `q->observed` with empty observations of the values that int8 needs to know.
void wk_plan_observations(const wk_graph *g, wk_quantisation *q);
// Exempts the nodes whose weights or observed values the scheme cannot hold.
void wk_exempt_unfit(const wk_graph *g, wk_quantisation *q);
void wk_quantise_graph(wk_graph *g, const wk_quantisation *q);
