// Brings a model that was quantised elsewhere into the forms of graph/quantised.h.
#include "ops/quantise.h"
#include "passes/decompose/grids.h"
#include "passes/simplify/rules.h"

enum { INPUT, SCALE, ZERO_POINT };

// ---- Static grids ----

static wk_grid as_int8(wk_grid grid) {
  return (wk_grid){grid.scale, grid.zero_point - 128, grid.min - 128, grid.max - 128, WICK_INT8};
}

static bool is_byte_grid(const wk_node *n) {
  wk_grid grid = wk_grid_of(n);
  return wk_dtype_size(grid.dtype) == 1 && grid.zero_point >= wk_dtype_min(grid.dtype) &&
         grid.zero_point <= wk_dtype_max(grid.dtype);
}

static wk_val to_int8(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[INPUT];
  const wk_node *made = wk_made_by(x, &wk_op_quantise);
  if (x->type.dtype != WICK_UINT8 || !is_byte_grid(n) || !(made ? is_byte_grid(made) : x->constant != NULL))
    return WK_KEEP;
  if (made) wk_also_replaces(b, made);
  wk_val integers = made ? wk_quantise(b, made->in[INPUT], as_int8(wk_grid_of(made)))
                         : wk_cast(b, wk_sub(b, x, 128), WICK_INT8);
  return wk_dequantise(b, integers, as_int8(wk_grid_of(n)));
}

// The range of what makes the integers must lie within the new one, since dequantising does not clamp.
static wk_val drop_round_trip(wk_builder *b, const wk_node *n) {
  (void)b;
  const wk_node *inner = wk_made_by(n->in[INPUT], &wk_op_dequantise);
  if (!inner || !is_byte_grid(n)) return WK_KEEP;
  wk_grid from = wk_grid_of(inner), to = wk_grid_of(n);
  const wk_node *first = wk_made_by(inner->in[INPUT], &wk_op_quantise);
  wk_range held = first ? (wk_range){wk_grid_of(first).min, wk_grid_of(first).max}
                        : (wk_range){wk_dtype_min(from.dtype), wk_dtype_max(from.dtype)};
  bool is_same = from.dtype == to.dtype && from.scale == to.scale && isnormal(to.scale * 256) &&
                 isnormal(to.scale) && from.zero_point == to.zero_point && to.min <= held.min &&
                 held.max <= to.max;
  return is_same ? inner->in[INPUT] : WK_KEEP;
}

// So that a dequantise stands right before the operator that computes.
static wk_val move_integers(wk_builder *b, const wk_node *n) {
  enum { FILL = 2 };
  const wk_node *inner = wk_made_by(n->in[INPUT], &wk_op_dequantise);
  if (!inner || n->out[0]->type.dtype != WICK_FLOAT32) return WK_KEEP;
  wk_val *in = wk_copy_operands(b, n);
  in[INPUT] = inner->in[INPUT];
  if (n->op == &wk_op_constant_pad) {
    if (!wk_is_about(b, in[FILL], 0) || !is_byte_grid(inner)) return WK_KEEP;
    in[FILL] = inner->in[ZERO_POINT];
  }
  return wk_dequantise(b, wk_call_again(b, n, in), wk_grid_of(inner));
}

// ---- Weights ----

enum { TRANSPOSED = 6 };

static int weight_operand(const wk_node *layer) { return layer->op != &wk_op_embedding; }

static wk_val with_weight(wk_builder *b, const wk_node *layer, wk_val *in, wk_val weight) {
  in[weight_operand(layer)] = weight;
  return wk_call_again(b, layer, in);
}

static wk_val spread_scale(wk_builder *b, const wk_node *layer) {
  const wk_node *made = wk_made_by(layer->in[weight_operand(layer)], &wk_op_dequantise);
  if (!made || !made->in[INPUT]->constant || made->in[INPUT]->type.rank < 2) return WK_KEEP;
  wk_val integers = made->in[INPUT];
  if (layer->op == &wk_op_matmul && integers->type.rank != 2) return WK_KEEP;
  int axis = layer->op == &wk_op_matmul || (layer->op == &wk_op_convolution && layer->in[TRANSPOSED]->i);
  wk_type each = {WICK_FLOAT32, 1, {integers->type.size[axis]}};
  wk_grid grid = wk_grid_of(made);
  wk_val weight = wk_weight_of_stored(
      b, &(wk_stored_weight){integers, wk_full(b, &each, made->in[SCALE]),
                             wk_full(b, &each, made->in[ZERO_POINT]), axis, 0, grid.min, grid.max});
  return weight ? with_weight(b, layer, wk_copy_operands(b, layer), weight) : WK_KEEP;
}

// A layer of a model in 16-bit floats.
static wk_val widen_layer(wk_builder *b, const wk_node *layer) {
  const wk_node *cast = wk_made_by(layer->in[weight_operand(layer)], &wk_op_cast);
  if (!cast || !wk_is_quantised_weight(cast->in[0], NULL) || wk_is_wide_float(layer->out[0])) return WK_KEEP;
  wk_val *in = wk_copy_operands(b, layer);
  for (int i = 0; i < layer->in_count; i++)
    if (in[i]->kind == WK_TENSOR && wk_is_float(in[i]->type.dtype)) {
      const wk_node *narrowed = wk_made_by(in[i], &wk_op_cast);
      bool is_rounded = narrowed && wk_made_by(narrowed->in[0], &wk_op_round_dynamically);
      in[i] = is_rounded ? narrowed->in[0] : wk_cast(b, in[i], WICK_FLOAT32);
    }
  return wk_cast(b, with_weight(b, layer, in, cast->in[0]), layer->out[0]->type.dtype);
}

// ---- Dynamic grids ----

static wk_val before(wk_val v, const wk_op *also) {
  while (v->producer && (v->producer->op == &wk_op_view || v->producer->op == also)) v = v->producer->in[0];
  return v;
}

static wk_val before_views(wk_val v) { return before(v, &wk_op_view); }
static wk_val before_casts(wk_val v) { return before(v, &wk_op_cast); }

// How many neighbours share a grid; 0 if they are not neighbours.
static wk_dim span_of(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[INPUT];
  if (n->op == &wk_op_quantise_by_tensors || n->op == &wk_op_dequantise_by_tensors ||
      n->op == &wk_op_choose_grid)
    return wk_numel(b->sym, &x->type);
  bool has_axis = n->op == &wk_op_quantise_channels || n->op == &wk_op_dequantise_channels;
  return has_axis && (x->type.rank != 2 || n->in[ZERO_POINT + 1]->i != 0) ? 0 : wk_size(b, x, -1);
}

static bool spans_a_byte(const wk_val *range, bool symmetric) {
  return symmetric ? range[0]->i >= -128 && range[0]->i <= -127 && range[1]->i == 127
                   : (range[0]->i == -128 && range[1]->i == 127) || (range[0]->i == 0 && range[1]->i == 255);
}

// Whether `n` takes its grids from `chooser`. Those of a symmetric one need no zero point.
static bool follows(wk_builder *b, const wk_node *n, const wk_node *chooser, bool symmetric) {
  wk_val zero_point = n->in[ZERO_POINT];
  bool is_zero = wk_is_none(zero_point) || wk_is_exactly(b, zero_point, 0);
  return before_casts(n->in[SCALE]) == chooser->out[0] && span_of(b, n) == span_of(b, chooser) &&
         (before_casts(zero_point) == chooser->out[1] || (symmetric && is_zero));
}

static wk_val round_dynamically(wk_builder *b, const wk_node *n) {
  enum { RANGE = 1, MAPPING = 4 };
  const wk_node *made = before_views(n->in[INPUT])->producer, *chooser = before_casts(n->in[SCALE])->producer;
  if (!made || !chooser || n->out[0]->type.rank == 0) return WK_KEEP;
  bool has_axis = made->op == &wk_op_quantise_channels, by_rows = chooser->op == &wk_op_choose_row_grids;
  if ((!has_axis && made->op != &wk_op_quantise_by_tensors && made->op != &wk_op_quantise_tokens) ||
      (!by_rows && chooser->op != &wk_op_choose_grid && chooser->op != &wk_op_choose_token_grids))
    return WK_KEEP;
  bool symmetric = by_rows && chooser->in[MAPPING]->i != WK_ASYMMETRIC;
  const wk_val *range = &made->in[ZERO_POINT + 1 + has_axis];
  wk_dim least = chooser->op == &wk_op_choose_token_grids ? -128 : chooser->in[RANGE]->i;
  if (!spans_a_byte(range, symmetric) || least != range[0]->i ||
      (chooser->op != &wk_op_choose_token_grids && !spans_a_byte(&chooser->in[RANGE], symmetric)) ||
      !follows(b, made, chooser, symmetric) || !follows(b, n, chooser, symmetric) ||
      before_casts(made->in[INPUT]) != before_casts(chooser->in[INPUT]))
    return WK_KEEP;

  wk_val x = wk_cast(b, made->in[INPUT], WICK_FLOAT32);
  const wk_type *type = &n->out[0]->type;
  bool is_whole = span_of(b, n) == wk_numel(b->sym, type) && span_of(b, n) != wk_size(b, n->out[0], -1);
  wk_also_replaces(b, made);
  wk_also_replaces(b, chooser);
  return wk_cast(b,
                 WK_OP(b, round_dynamically, wk_reshape_as(b, x, type), is_whole ? WK_SPAN_TENSOR : WK_SPAN_ROW,
                       symmetric),
                 type->dtype);
}

// So that the rounding stands right before its layer.
static wk_val round_after_view(wk_builder *b, const wk_node *view) {
  const wk_node *inner = wk_made_by(view->in[0], &wk_op_round_dynamically);
  const wk_type *type = &view->out[0]->type;
  if (!inner || type->rank == 0) return WK_KEEP;
  wk_dim span = inner->in[1]->i, row = type->size[type->rank - 1];
  if (span != WK_SPAN_TENSOR) {
    if (span == WK_SPAN_ROW) span = wk_size(b, view->in[0], -1);
    if (span == row)
      span = WK_SPAN_ROW;
    else if (span == wk_numel(b->sym, type))
      span = WK_SPAN_TENSOR;
    else if (wk_dim_is_symbolic(b->sym, span) || span < 1 || wk_dim_mod(b->sym, row, span) != 0)
      return WK_KEEP;
  }
  wk_also_replaces(b, inner);
  return WK_OP(b, round_dynamically, wk_reshape_as(b, inner->in[0], type), span, inner->in[2]);
}

// torchao's 8-bit layers multiply in int32, and scale the rows of the result.
static wk_val scale_before_product(wk_builder *b, const wk_node *n) {
  const wk_node *cast = wk_made_by(n->in[0], &wk_op_cast);
  const wk_node *layer = cast ? wk_made_by(cast->in[0], &wk_op_linear) : NULL;
  const wk_node *widened = layer ? wk_made_by(layer->in[0], &wk_op_cast) : NULL;
  wk_val scales = n->in[1];
  if (!widened || n->out[0]->type.dtype != WICK_FLOAT32 || !wk_same_type(n->in[0], n->out[0])) return WK_KEEP;
  wk_val x = widened->in[0], weight = layer->in[1];
  if (x->type.dtype != WICK_INT8 || weight->type.dtype != WICK_INT32 || !weight->constant ||
      weight->type.size[1] >= INT32_MAX / (128 * 128) || !wk_is_none(layer->in[2]) ||
      scales->type.dtype != WICK_FLOAT32 || wk_size(b, scales, -1) != 1 ||
      wk_numel(b->sym, &scales->type) != wk_dim_div(b->sym, wk_numel(b->sym, &x->type), weight->type.size[1]) ||
      !wk_holds_int8(b, weight))
    return WK_KEEP;
  wk_val rows = WK_OP(b, dequantise_channels, WK_RESHAPE(b, x, -1, weight->type.size[1]), wk_flatten(b, scales),
                      NULL, 0, -128, 127, WICK_INT8);
  wk_also_replaces(b, layer);
  return WK_OP(b, linear, wk_reshape_as(b, rows, &x->type),
               wk_cast(b, wk_cast(b, weight, WICK_INT8), WICK_FLOAT32));
}

const wk_rule wk_quantised_rules[] = {
    {"uint8 -> int8", &wk_op_dequantise, to_int8},
    {"quantise(dequantise(q)) -> q", &wk_op_quantise, drop_round_trip},
    {"move the integers", &wk_op_view, move_integers},
    {"move the integers", &wk_op_permute, move_integers},
    {"move the integers", &wk_op_constant_pad, move_integers},
    {"a scale for each channel", &wk_op_linear, spread_scale},
    {"a scale for each channel", &wk_op_matmul, spread_scale},
    {"a scale for each channel", &wk_op_convolution, spread_scale},
    {"a scale for each channel", &wk_op_embedding, spread_scale},
    {"a quantised layer in float32", &wk_op_linear, widen_layer},
    {"a quantised layer in float32", &wk_op_convolution, widen_layer},
    {"a quantised layer in float32", &wk_op_embedding, widen_layer},
    {"dynamic quantisation", &wk_op_dequantise_by_tensors, round_dynamically},
    {"dynamic quantisation", &wk_op_dequantise_channels, round_dynamically},
    {"dynamic quantisation", &wk_op_dequantise_tokens, round_dynamically},
    {"round after the view", &wk_op_view, round_after_view},
    {"scale before the product", &wk_op_mul, scale_before_product},
    {0},
};
