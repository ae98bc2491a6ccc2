// Recognises layer norm and RMS norm over the last dimension, written out.
#include "passes/simplify/rules.h"

static wk_val operand_of(wk_builder *b, wk_val v, const wk_op *op) {
  if (!v || !wk_made_by(v, op)) return NULL;
  wk_also_replaces(b, v->producer);
  return v->producer->in[0];
}

static wk_val base_of_power(wk_builder *b, wk_val v, double exponent) {
  return wk_made_by(v, &wk_op_pow_scalar) && wk_is_about(b, v->producer->in[1], exponent)
             ? operand_of(b, v, &wk_op_pow_scalar)
             : NULL;
}

static wk_val under_root(wk_builder *b, wk_val v) {
  return !v ? NULL : wk_made_by(v, &wk_op_sqrt) ? operand_of(b, v, &wk_op_sqrt) : base_of_power(b, v, 0.5);
}

static wk_val under_inverse_root(wk_builder *b, wk_val v) {
  if (wk_made_by(v, &wk_op_rsqrt)) return operand_of(b, v, &wk_op_rsqrt);
  return wk_made_by(v, &wk_op_reciprocal) ? under_root(b, operand_of(b, v, &wk_op_reciprocal))
                                          : base_of_power(b, v, -0.5);
}

static wk_val under_square(wk_builder *b, wk_val v) {
  if (!v) return NULL;
  return wk_made_by(v, &wk_op_mul) && v->producer->in[0] == v->producer->in[1] ? operand_of(b, v, &wk_op_mul)
                                                                               : base_of_power(b, v, 2);
}

// The operand of a reduction by `op` of just the last dimension, which it keeps.
static wk_val under_reduction(wk_builder *b, wk_val v, const wk_op *op) {
  const wk_node *n = wk_made_by(v, op);
  if (!n || v->type.rank == 0 || v->type.rank != n->in[0]->type.rank) return NULL;
  return wk_is_last_axis(b, n->in[1], v) && v->type.dtype == n->in[0]->type.dtype ? operand_of(b, v, op) : NULL;
}

// x, if `v` is x - mean(x).
static wk_val under_centring(wk_builder *b, wk_val v) {
  const wk_node *n = wk_made_by(v, &wk_op_sub);
  if (!n || !wk_is_exactly(b, n->in[2], 1) || under_reduction(b, n->in[1], &wk_op_mean) != n->in[0])
    return NULL;
  return operand_of(b, v, &wk_op_sub);
}

// top / sqrt(spread)
static wk_val recognise_quotient(wk_builder *b, const wk_node *n, wk_val top, wk_val spread) {
  double eps;
  wk_val moment = spread ? wk_beside_number(b, wk_made_by(spread, &wk_op_add), &eps) : NULL;
  if (!moment || !wk_is_wide_float(top) || !wk_same_type(top, n->out[0]) || top->type.rank == 0) return WK_KEEP;
  wk_also_replaces(b, spread->producer);
  wk_val shape = WK_LIST_OF(b, wk_size(b, top, -1)), none = wk_none(b), x = under_centring(b, top);
  bool is_mean_square = under_square(b, under_reduction(b, moment, &wk_op_mean)) == top;
  bool is_variance =
      x && under_reduction(b, moment, &wk_op_var) == x && wk_is_about(b, moment->producer->in[2], 0);
  if (x && (is_mean_square || is_variance)) return WK_OP(b, layer_norm, x, shape, none, none, eps);
  return is_mean_square ? WK_OP(b, rms_norm, top, shape, none, eps) : WK_KEEP;
}

static wk_val recognise_division(wk_builder *b, const wk_node *n) {
  return recognise_quotient(b, n, n->in[0], under_root(b, n->in[1]));
}

static wk_val recognise_product(wk_builder *b, const wk_node *n) {
  wk_val norm = recognise_quotient(b, n, n->in[0], under_inverse_root(b, n->in[1]));
  return norm ? norm : recognise_quotient(b, n, n->in[1], under_inverse_root(b, n->in[0]));
}

// A constant that scales a bare norm becomes its weight, and one that shifts a layer norm its bias.
static wk_val absorb_affine(wk_builder *b, const wk_node *n) {
  enum { SHAPE = 1, WEIGHT, BIAS };
  int slot = n->op == &wk_op_mul ? WEIGHT : BIAS;
  if (slot == BIAS && !wk_plain_sum(b, n->out[0])) return WK_KEEP;
  for (int side = 0; side < 2; side++) {
    wk_val x = n->in[side], by = n->in[1 - side];
    const wk_node *norm = wk_sole_use_of(x, &wk_op_layer_norm);
    if (norm ? !wk_is_none(norm->in[BIAS]) : slot == BIAS) continue;
    if (!norm) norm = wk_sole_use_of(x, &wk_op_rms_norm);
    if (!norm || norm->in[SHAPE]->count != 1 || !wk_is_none(norm->in[slot]) || !wk_is_wide_float(x)) continue;
    if (!wk_is_per_channel(b, by, x, x->type.rank - 1) || wk_numel(NULL, &by->type) != wk_size(b, x, -1))
      continue;
    wk_val *in = wk_copy_operands(b, norm);
    in[slot] = wk_flatten(b, by);
    wk_also_replaces(b, norm);
    return wk_call_again(b, norm, in);
  }
  return WK_KEEP;
}

const wk_rule wk_norm_rules[] = {
    {"recognise a norm", &wk_op_div, recognise_division},
    {"recognise a norm", &wk_op_mul, recognise_product},
    {"fold a scale into a norm", &wk_op_mul, absorb_affine},
    {"fold a shift into a norm", &wk_op_add, absorb_affine},
    {0},
};
