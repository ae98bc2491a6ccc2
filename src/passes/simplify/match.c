#include <math.h>

#include "base/cursor.h"
#include "graph/constant.h"
#include "passes/simplify/rules.h"

bool wk_is_about(const wk_builder *b, wk_val v, double expected) {
  double number;
  return wk_known_number(b->graph, v, &number) && fabs(number - expected) <= 2e-7 * fabs(expected);
}

bool wk_is_uniform(wk_builder *b, wk_val v, double *number) {
  if (!v->constant || wk_numel(NULL, &v->type) == 0 || wk_is_complex(v->type.dtype)) return false;
  wk_elements elements = wk_read_constant(b->job, v);
  wk_cursor cursor = wk_walk(&elements.tensor, &v->type);
  wk_read_real(&cursor, number, 1);
  wk_real next = *number;
  while (cursor.left && next == *number) wk_read_real(&cursor, &next, 1);
  wk_release_constant(b->job, &elements);
  return next == *number;
}

bool wk_is_filled_with(wk_builder *b, wk_val v, double *number) {
  const wk_node *n = v->producer;
  if (n && (n->op == &wk_op_full || n->op == &wk_op_expand)) v = n->in[n->op == &wk_op_full];
  return wk_known_number(b->graph, v, number) || wk_is_uniform(b, v, number);
}

static bool has_unit_alpha(const wk_builder *b, const wk_node *n) {
  return n->in_count < 3 || wk_is_exactly(b, n->in[2], 1);
}

wk_node *wk_plain_sum(const wk_builder *b, wk_val v) {
  wk_node *sum = wk_made_by(v, &wk_op_add);
  return sum && has_unit_alpha(b, sum) ? sum : NULL;
}

bool wk_same_type(wk_val x, wk_val y) {
  return x->kind == y->kind && x->type.dtype == y->type.dtype && wk_same_sizes(&x->type, &y->type);
}

bool wk_is_wide_float(wk_val v) { return v->type.dtype == WICK_FLOAT32 || v->type.dtype == WICK_FLOAT64; }

wk_val wk_beside_number(const wk_builder *b, const wk_node *n, double *number) {
  if (!n || !has_unit_alpha(b, n)) return NULL;
  int sides = n->op == &wk_op_div || n->op == &wk_op_sub ? 1 : 2;
  for (int side = 0; side < sides; side++) {
    if (wk_same_type(n->in[side], n->out[0]) && wk_known_number(b->graph, n->in[1 - side], number))
      return n->in[side];
  }
  return NULL;
}

wk_val wk_unscaled(wk_builder *b, wk_val v, double *scale) {
  for (int depth = 0; depth < 8 && (wk_made_by(v, &wk_op_mul) || wk_made_by(v, &wk_op_div)); depth++) {
    double number;
    wk_val rest = wk_beside_number(b, v->producer, &number);
    if (!rest || !isnormal(number)) break;
    *scale = v->producer->op == &wk_op_mul ? *scale * number : *scale / number;
    wk_also_replaces(b, v->producer);
    v = rest;
  }
  return v;
}

bool wk_is_per_channel(wk_builder *b, wk_val v, wk_val like, int axis) {
  int skipped = like->type.rank - v->type.rank;
  if (!v->constant || v->type.dtype != like->type.dtype || skipped < 0) return false;
  for (int d = 0; d < v->type.rank; d++) {
    if (v->type.size[d] != 1 && (d + skipped != axis || v->type.size[d] != like->type.size[axis])) return false;
  }
  int64_t count = wk_numel(NULL, &v->type);
  double *elements = WK_ARRAY(b->job, double, count);
  wk_write_constant(b->job, v, WICK_FLOAT64, elements);
  for (int64_t i = 0; i < count; i++) {
    if (!isfinite(elements[i])) return false;
  }
  return true;
}
