// Folds what scales or shifts a layer's channels into its weight and bias.
#include "graph/narrow.h"
#include "graph/quantised.h"
#include "passes/simplify/rules.h"

enum { INPUT, WEIGHT, BIAS, TRANSPOSED = 6, GROUPS = 8 };

// Each fold copies the layer's origins and weight, so an endless chain of them would be quadratic.
enum { MOST_ORIGINS = 64 };

// The convolution or linear layer that makes `v` for one reader, if its weight and bias are constants.
static const wk_node *layer_of(wk_val v) {
  const wk_node *layer = v->uses == 1 ? v->producer : NULL;
  if (!layer || (layer->op != &wk_op_convolution && layer->op != &wk_op_linear) || !wk_is_wide_float(v))
    return NULL;
  if (layer->origin_count > MOST_ORIGINS) return NULL;
  wk_val weight = layer->in[WEIGHT], bias = layer->in[BIAS];
  bool has_plain_bias = wk_is_none(bias) || (bias->constant && bias->type.rank == 1);
  return weight->constant && weight->type.rank >= 2 && wk_numel(NULL, &weight->type) > 0 && has_plain_bias
             ? layer
             : NULL;
}

static int channel_axis(const wk_node *layer) {
  return layer->op == &wk_op_linear ? layer->out[0]->type.rank - 1 : 1;
}

static wk_val for_each_channel(wk_builder *b, const wk_node *layer, wk_val v) {
  return wk_expand(b, wk_flatten(b, v), &layer->out[0]->type.size[channel_axis(layer)], 1);
}

static wk_val scaled_weight(wk_builder *b, const wk_node *layer, wk_val scale) {
  wk_val weight = layer->in[WEIGHT];
  // A weight is [out, ...], but a transposed convolution's is [in, out / groups, ...].
  if (layer->op == &wk_op_convolution && layer->in[TRANSPOSED]->i) {
    wk_dim groups = layer->in[GROUPS]->i, inputs = weight->type.size[0] / groups,
           outputs = weight->type.size[1];
    wk_val grouped = wk_mul(b, WK_RESHAPE(b, weight, groups, inputs, outputs, -1),
                            WK_RESHAPE(b, scale, groups, 1, outputs, 1));
    return wk_reshape_as(b, grouped, &weight->type);
  }
  wk_dim sizes[WK_MAX_RANK];
  for (int d = 0; d < weight->type.rank; d++) sizes[d] = d == 0 ? -1 : 1;
  return wk_mul(b, weight, wk_reshape(b, scale, sizes, weight->type.rank));
}

// Reading half the bytes gains a linear layer more than a folded scale does.
static bool is_narrow(wk_builder *b, wk_val weight) {
  return wk_narrowest_float(b->job, weight) != weight->type.dtype;
}

// layer * scale + shift. Either may be NULL.
static wk_val refit(wk_builder *b, const wk_node *layer, wk_val scale, wk_val shift) {
  wk_val *in = wk_copy_operands(b, layer);
  if (scale) {
    if (in[WEIGHT]->uses > 1) return WK_KEEP; // it would be stored twice
    // A quantised weight keeps the scales that it came with.
    if (wk_is_quantised_weight(in[WEIGHT], NULL) && !wk_is_unscaled_weight(b, in[WEIGHT])) return WK_KEEP;
    scale = for_each_channel(b, layer, scale);
    in[WEIGHT] = scaled_weight(b, layer, scale);
    if (layer->op == &wk_op_linear && is_narrow(b, layer->in[WEIGHT]) && !is_narrow(b, in[WEIGHT]))
      return WK_KEEP;
    if (!wk_is_none(in[BIAS])) in[BIAS] = wk_mul(b, in[BIAS], scale);
  }
  if (shift) {
    shift = for_each_channel(b, layer, shift);
    in[BIAS] = wk_is_none(in[BIAS]) ? shift : wk_add(b, in[BIAS], shift);
  }
  wk_also_replaces(b, layer);
  return wk_call_again(b, layer, in);
}

static wk_val fold_batch_norm(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], weight = n->in[1], bias = n->in[2], mean = n->in[3], variance = n->in[4], eps = n->in[5];
  const wk_node *layer = layer_of(x);
  if (!layer || channel_axis(layer) != 1 || !wk_is_literal(eps)) return WK_KEEP;
  wk_val deviation = WK_OP(b, sqrt, wk_add(b, variance, eps));
  wk_val scale = wk_is_none(weight) ? WK_OP(b, reciprocal, deviation) : wk_div(b, weight, deviation);
  wk_val shift = WK_OP(b, neg, wk_mul(b, mean, scale));
  if (!wk_is_none(bias)) shift = wk_add(b, shift, bias);
  bool is_sound = scale->type.dtype == x->type.dtype && wk_is_per_channel(b, scale, scale, 0) &&
                  wk_is_per_channel(b, shift, scale, 0);
  return is_sound ? refit(b, layer, scale, shift) : WK_KEEP;
}

static wk_val fold_arithmetic(wk_builder *b, const wk_node *n) {
  bool commutes = n->op == &wk_op_add || n->op == &wk_op_mul;
  if (n->in_count > 2 && !wk_is_exactly(b, n->in[2], 1)) return WK_KEEP;
  for (int side = 0; side <= commutes; side++) {
    const wk_node *layer = layer_of(n->in[side]);
    wk_val by = n->in[1 - side];
    if (!layer || !by->constant || !wk_same_type(n->in[side], n->out[0])) continue;
    by = wk_cast(b, by, n->out[0]->type.dtype);
    if (n->op == &wk_op_div) by = WK_OP(b, reciprocal, by);
    if (n->op == &wk_op_sub) by = WK_OP(b, neg, by);
    if (!wk_is_per_channel(b, by, n->out[0], channel_axis(layer))) continue;
    return n->in_count > 2 ? refit(b, layer, NULL, by) : refit(b, layer, by, NULL);
  }
  return WK_KEEP;
}

const wk_rule wk_weight_rules[] = {
    {"fold batch norm", &wk_op_batch_norm, fold_batch_norm},
    {"fold a scale into weights", &wk_op_mul, fold_arithmetic},
    {"fold a scale into weights", &wk_op_div, fold_arithmetic},
    {"fold a shift into the bias", &wk_op_add, fold_arithmetic},
    {"fold a shift into the bias", &wk_op_sub, fold_arithmetic},
    {0},
};
