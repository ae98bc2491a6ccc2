// Rewrites that let views, concatenation and padding move bytes rather than floats.
#include "backends/cpu/lower/int8.h"
#include "graph/quantised.h"

enum { X, PAD_VALUE = 2, MOST_MOVES = 8, MOST_OPERANDS = 5 };

bool wk_cpu_keeps_grid(const wk_node *dequantise, const wk_node *quantise) {
  wk_grid from = wk_grid_of(dequantise), to = wk_grid_of(quantise);
  return from.dtype == to.dtype && from.scale == to.scale && from.zero_point == to.zero_point &&
         from.min >= to.min && from.max <= to.max;
}

static bool converts_bytes(const wk_graph *g, const wk_node *n) {
  return n && wk_cpu_int8_maps.supports(g, n, NULL) == WICK_OK;
}

static bool is_move(const wk_graph *g, const wk_node *n) {
  double fill;
  if (!n || n->out_count != 1 || n->out[0]->uses != 1) return false;
  if (n->op == &wk_op_constant_pad) return wk_known_number(g, n->in[PAD_VALUE], &fill) && fill == 0;
  return (n->op == &wk_op_cat || wk_cpu_views.knows(n->op)) && n->in_count <= MOST_OPERANDS;
}

// Whether `v` is dequantised bytes, after at most so many moves.
static bool comes_from_bytes(const wk_graph *g, wk_val v, int moves) {
  if (v->kind == WK_LIST) {
    for (int i = 0; i < v->count; i++)
      if (!comes_from_bytes(g, v->item[i], moves)) return false;
    return true;
  }
  return converts_bytes(g, wk_made_by(v, &wk_op_dequantise)) ||
         (moves > 0 && is_move(g, v->producer) && comes_from_bytes(g, v->producer->in[X], moves - 1));
}

static wk_val quantise_each(wk_builder *b, wk_val v, wk_grid grid) {
  if (v->kind != WK_LIST) return wk_quantise(b, v, grid);
  wk_val *items = WK_ARRAY(b->job, wk_val, v->count);
  for (int i = 0; i < v->count; i++) items[i] = wk_quantise(b, v->item[i], grid);
  return wk_list(b, items, v->count);
}

// quantise(move(x)) = move(quantise(x)), until the quantise meets a dequantise and perhaps undoes it.
wk_val wk_cpu_quantise_sooner(wk_builder *b, const wk_node *n) {
  const wk_node *before = n->in[X]->producer;
  if (!converts_bytes(b->graph, n) || !comes_from_bytes(b->graph, n->in[X], MOST_MOVES)) return WK_KEEP;
  if (before->op == &wk_op_dequantise) return wk_cpu_keeps_grid(before, n) ? before->in[X] : WK_KEEP;
  wk_grid grid = wk_grid_of(n);
  if (grid.zero_point < grid.min || grid.zero_point > grid.max) return WK_KEEP;
  wk_val operands[MOST_OPERANDS];
  for (int i = 0; i < before->in_count; i++) operands[i] = before->in[i];
  operands[X] = quantise_each(b, before->in[X], grid);
  if (before->op == &wk_op_constant_pad) operands[PAD_VALUE] = wk_int(b, grid.zero_point);
  wk_also_replaces(b, before);
  return wk_call_op(b, before->op, operands, before->in_count);
}
