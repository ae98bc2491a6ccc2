// Quantising operators as formulas.
#include <float.h>

#include "graph/quantised.h"
#include "passes/formula.h"

// wk_dynamic_grid_for, step by step: ExecuTorch's own kernels would choose slightly different grids.
static wk_val round_dynamically(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0];
  int64_t span = wk_static_int(b, n->in[1]);
  bool symmetric = n->in[2]->i;
  if (wk_numel(b->sym, &x->type) == 0) return x;
  wk_val rows = span == WK_SPAN_ROW      ? x
                : span == WK_SPAN_TENSOR ? wk_flatten(b, x)
                                         : WK_RESHAPE(b, x, -1, span);
  wk_val low = WK_OP(b, clamp, WK_OP(b, amin, rows, -1, (bool)true), NULL, 0);
  wk_val high = WK_OP(b, clamp, WK_OP(b, amax, rows, -1, (bool)true), 0, NULL);
  wk_val step = symmetric ? wk_div(b, WK_OP(b, maximum, WK_OP(b, neg, low), high), 127)
                          : wk_div(b, wk_sub(b, high, low), 255);
  wk_val scale = WK_OP(b, clamp, step, FLT_MIN, NULL);
  wk_val steps = WK_OP(b, round, wk_mul(b, rows, WK_OP(b, reciprocal, scale)));
  if (symmetric) {
    steps = WK_OP(b, clamp, steps, -127, 127);
  } else {
    wk_val zero_point = WK_OP(b, clamp, wk_sub(b, -128, WK_OP(b, round, wk_div(b, low, scale))), NULL, 127);
    steps = wk_sub(b, WK_OP(b, clamp, wk_add(b, steps, zero_point), -128, 127), zero_point);
  }
  return wk_reshape(b, wk_mul(b, steps, scale), x->type.size, x->type.rank);
}

const wk_rule wk_quantised_decompositions[] = {
    {"round dynamically", &wk_op_round_dynamically, round_dynamically},
    {0},
};
