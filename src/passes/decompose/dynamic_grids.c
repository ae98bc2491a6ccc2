// Grids chosen at run time, step by step: ExecuTorch's own kernels would choose slightly different ones.
#include "ops/quantise.h"
#include "passes/decompose/grids.h"

typedef struct {
  wk_val scale, zero_point;
} row_grids;

static row_grids grids_for(wk_builder *b, wk_val rows, wk_range range, double eps, wk_mapping_kind mapping) {
  wk_val low = WK_OP(b, clamp, WK_OP(b, amin, rows, -1, (bool)true), NULL, 0);
  wk_val high = WK_OP(b, clamp, WK_OP(b, amax, rows, -1, (bool)true), 0, NULL);
  double steps = (double)(range.max - range.min);
  wk_val step = mapping == WK_ASYMMETRIC ? wk_div(b, wk_sub(b, high, low), steps)
                : mapping == WK_SYMMETRIC
                    ? wk_div(b, WK_OP(b, maximum, WK_OP(b, neg, low), high), steps / 2)
                    : WK_OP(b, maximum, wk_div(b, low, range.min), wk_div(b, high, range.max));
  wk_val scale = WK_OP(b, clamp, step, eps, NULL);
  if (mapping != WK_ASYMMETRIC)
    return (row_grids){scale, wk_full(b, &scale->type, wk_int(b, wk_middle_of(range)))};
  wk_val zero_point = wk_sub(b, range.min, WK_OP(b, round, wk_div(b, low, scale)));
  return (row_grids){scale, WK_OP(b, clamp, zero_point, range.min, range.max)};
}

static wk_val choose_row_grids(wk_builder *b, const wk_node *n) {
  wk_val const *in = n->in;
  row_grids g =
      grids_for(b, in[0], (wk_range){in[1]->i, in[2]->i}, wk_static_real(b, in[3]), (wk_mapping_kind)in[4]->i);
  return WK_LIST_OF(b, wk_flatten(b, g.scale), wk_flatten(b, g.zero_point));
}

static wk_val round_dynamically(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0];
  int64_t span = wk_static_int(b, n->in[1]);
  bool symmetric = n->in[2]->i;
  if (wk_numel(b->sym, &x->type) == 0) return x;
  wk_val rows = span == WK_SPAN_ROW      ? x
                : span == WK_SPAN_TENSOR ? wk_flatten(b, x)
                                         : WK_RESHAPE(b, x, -1, span);
  wk_range range = {symmetric ? -127 : -128, 127};
  row_grids g = grids_for(b, rows, range, FLT_MIN, symmetric ? WK_SYMMETRIC : WK_ASYMMETRIC);
  wk_val steps = WK_OP(b, round, wk_mul(b, rows, WK_OP(b, reciprocal, g.scale)));
  if (!symmetric) steps = wk_add(b, steps, g.zero_point);
  steps = WK_OP(b, clamp, steps, range.min, range.max);
  if (!symmetric) steps = wk_sub(b, steps, g.zero_point);
  return wk_reshape_as(b, wk_mul(b, steps, g.scale), &x->type);
}

const wk_rule wk_dynamic_grid_decompositions[] = {
    {"choose each row's grid", &wk_op_choose_row_grids, choose_row_grids},
    {"round dynamically", &wk_op_round_dynamically, round_dynamically},
    {0},
};
