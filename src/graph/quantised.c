#include "graph/quantised.h"

#include "graph/internal.h"

enum { INTEGERS, SCALES, ZERO_POINTS, AXIS, GROUP, BITS };

wk_val wk_quantise(wk_builder *b, wk_val x, wk_grid grid) {
  return WK_OP(b, quantise, x, grid.scale, grid.zero_point, grid.min, grid.max, grid.dtype);
}

wk_val wk_dequantise(wk_builder *b, wk_val integers, wk_grid grid) {
  return WK_OP(b, dequantise, integers, grid.scale, grid.zero_point, grid.min, grid.max, grid.dtype);
}

wk_grid wk_grid_of(const wk_node *n) {
  wk_val integers = n->op == &wk_op_quantise ? n->out[0] : n->in[0];
  return (wk_grid){(float)n->in[1]->f, (int32_t)n->in[2]->i, (int32_t)n->in[3]->i, (int32_t)n->in[4]->i,
                   integers->type.dtype};
}

wk_val wk_weight_from(wk_builder *b, const wk_quantised_weight *w) {
  wk_val weight =
      WK_OP(b, quantised_weight, w->integers, w->scales, w->zero_points, w->axis, w->group, w->bits);
  weight->name = w->integers->name;
  return weight;
}

bool wk_is_quantised_weight(wk_val v, wk_quantised_weight *weight) {
  const wk_node *recipe = v->constant ? wk_weight_recipe(v) : NULL;
  if (recipe && weight) {
    wk_val *in = recipe->in;
    *weight = (wk_quantised_weight){
        in[INTEGERS],     in[SCALES],   wk_is_none(in[ZERO_POINTS]) ? NULL : in[ZERO_POINTS],
        (int)in[AXIS]->i, in[GROUP]->i, (int)in[BITS]->i};
  }
  return recipe != NULL;
}

wk_val wk_call_unfolded(wk_builder *b, const wk_op *op, const wk_val *args, int count) {
  b->state->unfolded = op;
  wk_val result = wk_call_op(b, op, args, count);
  b->state->unfolded = NULL;
  return result;
}
