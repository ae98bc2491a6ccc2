// ExecuTorch's kernels for many grids abort on float32 scales and float zero points, and choose_qparams ignores
// its eps. So these are spelt out.
#include "ops/quantise.h"
#include "passes/formula.h"
#include "passes/stock.h"

enum { INPUT, SCALES, ZERO_POINTS, AXIS };

static bool has_axis(const wk_node *n) {
  return n->op == &wk_op_quantise_channels || n->op == &wk_op_dequantise_channels;
}

static wick_dtype precision_of(const wk_node *n) { return wk_promote(n->in[SCALES]->type.dtype, WICK_FLOAT32); }

// Scales or zero points, shaped to broadcast with the input.
static wk_val spread(wk_builder *b, const wk_node *n, int operand) {
  wk_type type = n->in[INPUT]->type;
  int axis = wk_axis(b, has_axis(n) ? n->in[AXIS]->i : -1, type.rank);
  for (int d = 0; d < type.rank; d++)
    if ((d == axis) != has_axis(n)) type.size[d] = 1;
  return wk_reshape_as(b, wk_cast(b, n->in[operand], precision_of(n)), &type);
}

static wk_val quantise(wk_builder *b, const wk_node *n) {
  const wk_val *range = &n->in[AXIS + has_axis(n)];
  wk_val steps =
      wk_mul(b, wk_cast(b, n->in[INPUT], precision_of(n)), WK_OP(b, reciprocal, spread(b, n, SCALES)));
  wk_val zero_points = spread(b, n, ZERO_POINTS);
  steps = has_axis(n) ? wk_add(b, WK_OP(b, round, steps), zero_points)
                      : WK_OP(b, round, wk_add(b, steps, zero_points));
  return wk_cast(b, WK_OP(b, clamp, steps, range[0], range[1]), n->out[0]->type.dtype);
}

static wk_val dequantise(wk_builder *b, const wk_node *n) {
  wk_val steps = wk_cast(b, n->in[INPUT], precision_of(n));
  if (!wk_is_none(n->in[ZERO_POINTS])) steps = wk_sub(b, steps, spread(b, n, ZERO_POINTS));
  return wk_cast(b, wk_mul(b, steps, spread(b, n, SCALES)), n->out[0]->type.dtype);
}

static wk_val choose(wk_builder *b, const wk_node *n) {
  wk_val row = WK_RESHAPE(b, wk_cast(b, n->in[INPUT], WICK_FLOAT32), 1, -1);
  wk_val grid = WK_OP(b, choose_row_grids, row, n->in[1], n->in[2], n->in[3], WK_ASYMMETRIC);
  return WK_LIST_OF(b, wk_cast(b, grid->item[0], WICK_FLOAT64), wk_cast(b, grid->item[1], WICK_INT64));
}

const wk_rule wk_stock_grid_rules[] = {
    {"portable: quantise by formula", &wk_op_quantise_channels, quantise},
    {"portable: quantise by formula", &wk_op_quantise_tokens, quantise},
    {"portable: dequantise by formula", &wk_op_dequantise_channels, dequantise},
    {"portable: dequantise by formula", &wk_op_dequantise_tokens, dequantise},
    {"portable: choose a grid by formula", &wk_op_choose_grid, choose},
    {0},
};
