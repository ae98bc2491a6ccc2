#include "passes/dequantise.h"

#include "graph/quantised.h"
#include "passes/formula.h"

typedef void operand_rule(wk_graph *g, wk_node *user, wk_val *operand);

typedef struct {
  wk_graph *graph;
  operand_rule *apply;
} operand_walk;

static void visit_operands(void *user, wk_node *node) {
  const operand_walk *walk = user;
  for (int i = 0; i < node->in_count; i++) {
    walk->apply(walk->graph, node, &node->in[i]);
    for (int j = 0; j < node->in[i]->count; j++) walk->apply(walk->graph, node, &node->in[i]->item[j]);
  }
}

static void apply_to_operands(wk_graph *g, operand_rule *apply) {
  uint32_t nodes_before = g->node_count;
  wk_each_node(&g->body, visit_operands, &(operand_walk){g, apply});
  if (g->node_count != nodes_before) wk_tidy(g);
}

static void repeat_dequantise(wk_graph *g, wk_node *user, wk_val *operand) {
  wk_val shared = *operand;
  const wk_node *made = wk_made_by(shared, &wk_op_dequantise);
  if (!made || shared->uses < 2) return;
  wk_builder *b = wk_open(g, user->region, user, made, NULL);
  wk_val own = *operand = wk_call_op(b, made->op, made->in, made->in_count);
  own->type = shared->type;
  own->equals = shared->equals;
  own->equals_result = shared->equals_result;
  wk_close(b, own);
}

void wk_dequantise_for_each_use(wk_graph *g) { apply_to_operands(g, repeat_dequantise); }

// ---- Weights ----

static bool packs_in_pairs(const wk_quantised_weight *w) {
  return w->bits == 4 && w->integers->type.rank == 2 && w->integers->type.size[1] % 2 == 0;
}

// Some rows of a matrix whose axis is 0.
static wk_val rows_of(wk_builder *b, const wk_quantised_weight *w, wk_val indices) {
  wk_val zero_points = w->zero_points ? wk_cast(b, w->zero_points, WICK_FLOAT64) : NULL;
  if (zero_points)
    zero_points = wk_cast(b, zero_points, WICK_FLOAT32); // straight from int8 it would be a weight
  indices = wk_cast(b, indices, WICK_INT64);
  if (!packs_in_pairs(w))
    return WK_AT_RUN_TIME(b, embedding_byte, w->integers, w->scales, zero_points, -128, 127, indices);
  wk_val even = WK_OP(b, slice, w->integers, 1, 0, NULL, 2), odd = WK_OP(b, slice, w->integers, 1, 1, NULL, 2);
  wk_val pairs =
      wk_add(b, wk_cast(b, WK_OP(b, add, odd, even, 16), WICK_UINT8), 8 * 16 + 8); // all of which wraps
  pairs->name = w->integers->name;
  return WK_AT_RUN_TIME(b, embedding_4bit, pairs, w->scales, zero_points, -8, 7, indices);
}

static wk_val dequantised(wk_builder *b, wk_val weight) {
  wk_quantised_weight w;
  wk_is_quantised_weight(weight, &w);
  // A matrix is always stored by channels, so that one that is also an embedding is stored once.
  if (weight->type.rank == 2 && w.axis == 1)
    return wk_transpose(b, dequantised(b, wk_transpose(b, weight, 0, 1)), 0, 1);
  if (wk_is_unscaled_weight(b, weight))
    return WK_AT_RUN_TIME(b, cast, w.integers, (bool)false, NULL, WICK_FLOAT32);
  if (w.group || packs_in_pairs(&w)) return rows_of(b, &w, wk_iota(b, weight->type.size[0]));
  wk_val zero_points = w.zero_points ? wk_cast(b, w.zero_points, WICK_INT64) : NULL;
  return WK_AT_RUN_TIME(b, dequantise_channels, w.integers, w.scales, zero_points, w.axis, -128, 127,
                        WICK_INT8);
}

// The node stays the same object, since a backend's refusal points at it.
static void look_up_integers(wk_builder *b, wk_node *embedding, const wk_quantised_weight *w) {
  wk_val rows = rows_of(b, w, embedding->in[1]);
  wk_node *made = rows->producer;
  wk_close(b, rows);
  embedding->op = made->op;
  embedding->signature = made->signature;
  embedding->in = made->in;
  embedding->in_count = made->in_count;
}

static void dequantise_weight(wk_graph *g, wk_node *user, wk_val *operand) {
  wk_quantised_weight w;
  if (!wk_is_quantised_weight(*operand, &w)) return;
  wk_builder *b = wk_open(g, user->region, user, user, "dequantise a weight");
  if (user->op == &wk_op_embedding && w.axis == 0 && user->in[1]->type.rank > 0 &&
      !wk_is_unscaled_weight(b, *operand))
    look_up_integers(b, user, &w);
  else
    wk_close(b, *operand = dequantised(b, *operand));
}

void wk_dequantise_loose_weights(wk_graph *g) { apply_to_operands(g, dequantise_weight); }
