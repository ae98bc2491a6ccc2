// Chooses the nodes that run in int8, gives their values grids, and puts the conversions around them.
#include "passes/quantise/static.h"

#include "ops/all.h"
#include "passes/quantise/operands.h"
#include "passes/quantise/roles.h"
#include "passes/quantise/weights.h"

#define RULE "quantise to int8"

typedef struct value_plan {
  bool feeds_sure_node, feeds_int8_node;
  bool is_inner; // between a node and what it absorbs, so it has no grid
  struct value_plan *shares_with; // leads to the one value that holds the grid of them all
  wk_observation *merged; // there: of all that share it
  wk_grid grid; // has no scale until it is chosen
  wk_val integers;
} value_plan;

typedef struct {
  size_t place; // in run order
  wk_int8_wish wish;
  bool is_int8;
  bool ends_layer; // a layer that finishes in float, or what it absorbs
} node_plan;

typedef struct {
  wk_graph *g;
  const wk_quantisation *q;
  WK_VEC(wk_node *) order;
  node_plan *nodes;
  value_plan *values;
  const wk_node *node; // being visited
  bool verdict;
} plan;

// ---- Which nodes ----

static bool is_made_in_int8(const plan *p, wk_val v) {
  return v->producer && p->nodes[v->producer->id].is_int8;
}
static bool is_operand(const plan *p, wk_val v) { return v->producer != p->node; }

static void visit(plan *p, const wk_node *n, void (*each)(void *user, wk_val v)) {
  p->node = n;
  wk_each_gridded(n, each, p);
}

static void mark_feeds_sure_node(void *user, wk_val v) {
  plan *p = user;
  p->values[v->id].feeds_sure_node |= is_operand(p, v);
}

static void mark_feeds_int8_node(void *user, wk_val v) {
  plan *p = user;
  p->values[v->id].feeds_int8_node |= is_operand(p, v);
}

static void require_at_hand(void *user, wk_val v) {
  plan *p = user;
  if (is_operand(p, v) && !v->constant) p->verdict &= is_made_in_int8(p, v) || p->values[v->id].feeds_sure_node;
}

static void add_node(void *user, wk_node *n) {
  plan *p = user;
  p->nodes[n->id].place = p->order.count;
  WK_PUSH(p->g->job, p->order, n);
  p->nodes[n->id].wish = p->q->why_float[n->id] ? WK_IN_FLOAT : wk_int8_wish_for(p->g, p->q, n);
  if (p->nodes[n->id].wish == WK_IN_INT8) visit(p, n, mark_feeds_sure_node);
}

// A cheap node is int8 if its operands are at hand as integers and a later int8 node wants its result.
static void choose_nodes(plan *p) {
  wk_each_node(&p->g->body, add_node, p);
  for (size_t i = 0; i < p->order.count; i++) {
    node_plan *node = &p->nodes[p->order.at[i]->id];
    p->verdict = node->wish != WK_IN_FLOAT;
    if (node->wish == WK_INT8_IF_CHEAP) visit(p, p->order.at[i], require_at_hand);
    node->is_int8 = p->verdict;
  }
  for (size_t i = p->order.count; i-- > 0;) {
    const wk_node *n = p->order.at[i];
    node_plan *node = &p->nodes[n->id];
    if (node->wish == WK_INT8_IF_CHEAP) node->is_int8 &= p->values[n->out[0]->id].feeds_int8_node;
    if (node->is_int8) visit(p, n, mark_feeds_int8_node);
  }
}

static bool is_private_result(const plan *p, wk_val x, const wk_node *reader) {
  return x->uses == 1 && is_made_in_int8(p, x) && x->producer->region == reader->region;
}

// Of two layers that meet in a sum, the later takes it.
static wk_val layer_before_sum(const plan *p, const wk_node *add) {
  double alpha;
  wk_val best = NULL;
  if (!wk_known_number(p->g, add->in[2], &alpha) || alpha != 1 ||
      !wk_same_sizes(&add->in[0]->type, &add->in[1]->type))
    return NULL;
  for (int side = 0; side < 2; side++) {
    wk_val x = add->in[side];
    if (!is_private_result(p, x, add) || !wk_is_layer(x->producer) || wk_groups_of(x->producer) != 1) continue;
    if (!best || p->nodes[x->producer->id].place > p->nodes[best->producer->id].place) best = x;
  }
  return best;
}

static wk_val result_before_activation(const plan *p, const wk_node *activation) {
  wk_val x = activation->in[0];
  if (!is_private_result(p, x, activation) || wk_is_activation(x->producer)) return NULL;
  if (p->nodes[x->producer->id].ends_layer) return x;
  return wk_is_clamp(activation) && !wk_moves_data(p->g, x->producer) ? x : NULL;
}

// Joins `n` to the node before it, if the two need no rounding between them.
static void absorb(plan *p, const wk_node *n) {
  node_plan *node = &p->nodes[n->id];
  node->ends_layer = p->q->fuses_layers && node->is_int8 && wk_is_layer(n);
  wk_val inner = NULL;
  if (n->op == &wk_op_add && node->is_int8 && p->q->fuses_layers) inner = layer_before_sum(p, n);
  if (wk_is_activation(n) && node->wish != WK_IN_FLOAT) inner = result_before_activation(p, n);
  if (!inner) return;
  node->is_int8 = p->values[inner->id].is_inner = true;
  node->ends_layer = p->nodes[inner->producer->id].ends_layer;
}

// ---- Which grids ----

static value_plan *holder_of(value_plan *v) {
  for (; v->shares_with; v = v->shares_with)
    if (v->shares_with->shares_with) v->shares_with = v->shares_with->shares_with;
  return v;
}

// An NPU averages a window in half the time if it need not rescale the result.
static bool keeps_grid(const plan *p, const wk_node *n) {
  bool averages = n->op == &wk_op_avg_pool || n->op == &wk_op_adaptive_avg_pool;
  return wk_moves_data(p->g, n) || (averages && !p->q->fuses_layers);
}

static void share_with_result(void *user, wk_val v) {
  plan *p = user;
  value_plan *own = holder_of(&p->values[v->id]), *result = holder_of(&p->values[p->node->out[0]->id]);
  if (own != result && !v->constant) own->shares_with = result;
}

// A constant among them needs no count of its own, since it shows in the result.
static void merge_observations(plan *p) {
  for (uint32_t id = 0; id < p->g->value_count; id++) {
    if (!p->values[id].shares_with) continue;
    const wk_observation *own = p->q->observed[id];
    value_plan *holder = holder_of(&p->values[id]);
    if (!holder->merged) {
      holder->merged = wk_borrow(p->g->job, sizeof *own);
      *holder->merged = *p->q->observed[holder - p->values];
    }
    wk_merge_observation(holder->merged, own);
  }
}

static wk_grid grid_of(const plan *p, wk_val v) {
  value_plan *holder = holder_of(&p->values[v->id]);
  if (holder->grid.scale == 0) {
    holder->grid = wk_best_grid(holder->merged ? holder->merged : p->q->observed[holder - p->values]);
    wk_give_back(p->g->job, holder->merged);
  }
  return holder->grid;
}

// ---- The new nodes ----

static void quantise_result(void *user, wk_val v) {
  plan *p = user;
  const value_plan *value = &p->values[v->id];
  if (is_operand(p, v) || value->is_inner || (p->nodes[p->node->id].ends_layer && !value->feeds_int8_node))
    return;
  wk_builder *b = wk_open(p->g, p->node->region, p->node->next, p->node, RULE);
  wk_close(b, p->values[v->id].integers = wk_quantise(b, v, grid_of(p, v)));
}

static void fit_layer(const plan *p, wk_node *layer) {
  if (layer->op == &wk_op_embedding || wk_weight_position(layer) < 0) return;
  wk_val x = layer->in[WK_LAYER_INPUT];
  wk_builder *b = wk_open(p->g, layer->region, layer, layer, RULE);
  wk_grid input = x->constant ? wk_grid_for_constant(b->job, x) : grid_of(p, x);
  wk_int8_layer fitted = wk_fit_layer(b, p->q, layer, input);
  layer->in[WK_LAYER_WEIGHT] = fitted.weight;
  layer->in[WK_LAYER_BIAS] = fitted.bias;
}

static wk_val convert_operand(wk_builder *b, const wk_use *use, wk_val v) {
  const plan *p = b->detail;
  const wk_node *reader = use->reader;
  bool wants_grid = reader && p->nodes[reader->id].is_int8 && wk_needs_grid(reader, use->position, v);
  if (v->constant) {
    if (!wants_grid) return v;
    return wk_int8_operand(
        b, v, wk_moves_data(p->g, reader) ? grid_of(p, reader->out[0]) : wk_grid_for_constant(b->job, v));
  }
  value_plan *value = &p->values[v->id];
  if (is_made_in_int8(p, v) ? !value->integers : !wants_grid) return v;
  bool is_in_reach =
      is_made_in_int8(p, v) || (value->integers && value->integers->producer->region == use->region);
  if (!is_in_reach) value->integers = wk_quantise(b, v, grid_of(p, v));
  return wk_dequantise(b, value->integers, grid_of(p, v));
}

void wk_quantise_statically(wk_graph *g, const wk_quantisation *q) {
  uint32_t node_count = g->node_count;
  plan p = {g, q, .nodes = WK_ARRAY(g->job, node_plan, node_count)};
  p.values = WK_ARRAY(g->job, value_plan, g->value_count);
  choose_nodes(&p);
  for (size_t i = 0; i < p.order.count; i++) {
    const wk_node *n = p.order.at[i];
    absorb(&p, n);
    if (p.nodes[n->id].is_int8 && keeps_grid(&p, n)) visit(&p, n, share_with_result);
  }
  merge_observations(&p);
  for (size_t i = 0; i < p.order.count; i++) {
    if (!p.nodes[p.order.at[i]->id].is_int8) continue;
    visit(&p, p.order.at[i], quantise_result);
    fit_layer(&p, p.order.at[i]);
  }
  wk_replace_operands(g, node_count, RULE, convert_operand, &p);
}
