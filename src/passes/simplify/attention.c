// Recognises attention, written out: softmax(scale * q k^T + masks) v.
#include <math.h>

#include "ops/attention.h"
#include "passes/simplify/rules.h"

enum { MOST_MASKS = 3, MOST_SCALINGS = 5 };

// Looks through a node, for which the result will also answer.
static const wk_node *through(wk_builder *b, wk_val v, const wk_op *op) {
  const wk_node *n = wk_made_by(v, op);
  if (n) wk_also_replaces(b, n);
  return n;
}

// Whether `flags` marks the rows of `scores` that are not all -inf: any(scores != -inf).
static bool marks_open_rows(wk_builder *b, wk_val flags, wk_val scores) {
  const wk_node *any = through(b, flags, wk_made_by(flags, &wk_op_any) ? &wk_op_any : &wk_op_any_dim);
  if (!any || !wk_is_last_axis(b, any->in[1], scores) || !any->in[2]->i) return false;
  const wk_node *negation = through(b, any->in[0], &wk_op_logical_not);
  const wk_node *test = negation ? through(b, negation->in[0], &wk_op_eq) : through(b, any->in[0], &wk_op_ne);
  double number;
  return test && test->in[0] == scores && wk_known_number(b->graph, test->in[1], &number) &&
         number == -INFINITY;
}

// The scores under a softmax. `*zeroes_hidden_rows` says whether a row with nothing to see gives 0, not NaN.
static wk_val scores_of(wk_builder *b, wk_val weights, bool *zeroes_hidden_rows) {
  const wk_node *choice = weights->uses == 1 ? through(b, weights, &wk_op_where) : NULL;
  const wk_node *negation = choice ? through(b, choice->in[0], &wk_op_logical_not) : NULL;
  if (choice) weights = choice->in[negation ? 2 : 1];
  const wk_node *softmax = weights->uses == 1 ? through(b, weights, &wk_op_softmax) : NULL;
  if (!softmax || !wk_same_type(softmax->in[0], weights) || !wk_is_last_axis(b, softmax->in[1], weights))
    return NULL;
  *zeroes_hidden_rows = choice != NULL;
  if (!choice) return softmax->in[0];
  double fill;
  bool is_safe = wk_is_filled_with(b, choice->in[negation ? 1 : 2], &fill) && fill == 0 &&
                 marks_open_rows(b, (negation ? negation : choice)->in[0], softmax->in[0]);
  return is_safe ? softmax->in[0] : NULL;
}

static bool leads_to_product(const wk_builder *b, wk_val v, int depth) {
  const wk_node *n = v->producer;
  if (!n || depth == 0 || n->op == &wk_op_matmul) return n && n->op == &wk_op_matmul;
  if (n->op != &wk_op_add && n->op != &wk_op_mul && n->op != &wk_op_div && n->op != &wk_op_where &&
      n->op != &wk_op_tanh)
    return false;
  for (int i = 0; i < n->in_count; i++) {
    if (n->in[i]->uses == 1 && wk_same_type(n->in[i], v) && leads_to_product(b, n->in[i], depth - 1))
      return true;
  }
  return false;
}

// What is added to the scores, or else what replaces them on one side of a `where`.
typedef struct {
  wk_val added;
  const wk_node *choice;
  int side; // of the choice, that has the scores
  double fill;
} masking;

// Takes one mask off the scores. Returns whether there was one.
static bool peel_mask(wk_builder *b, wk_val *scores, masking *m) {
  const wk_node *sum = wk_plain_sum(b, *scores), *n = sum ? sum : wk_made_by(*scores, &wk_op_where);
  for (int side = 0; n && side < 2; side++) {
    wk_val rest = n->in[!sum + side], other = n->in[!sum + 1 - side];
    double fill = 0;
    if (rest->uses != 1 || !wk_same_type(rest, *scores) ||
        !leads_to_product(b, rest, MOST_MASKS + MOST_SCALINGS))
      continue;
    if (!sum && !(wk_is_filled_with(b, other, &fill) && fill <= WK_SWALLOWING_SCORE)) continue;
    wk_also_replaces(b, n);
    *scores = rest;
    *m = sum ? (masking){wk_cast(b, other, rest->type.dtype)} : (masking){NULL, n, side, fill};
    return true;
  }
  return false;
}

// Shifted windows split the batch of the scores to add their mask, and then merge it again.
static bool peel_mask_of_view(wk_builder *b, wk_val *scores, masking *m) {
  const wk_node *merge = wk_made_by(*scores, &wk_op_view);
  const wk_node *sum = merge && merge->in[0]->uses == 1 ? wk_plain_sum(b, merge->in[0]) : NULL;
  const wk_node *split = sum ? wk_sole_use_of(sum->in[0], &wk_op_view) : NULL;
  if (!split || split->in[0]->uses != 1 || !wk_same_type(split->in[0], *scores) ||
      !wk_same_type(sum->in[0], sum->out[0]))
    return false;
  wk_also_replaces(b, merge);
  wk_also_replaces(b, sum);
  wk_also_replaces(b, split);
  *scores = split->in[0];
  const wk_type *apart = &sum->out[0]->type, *merged = &(*scores)->type;
  wk_val mask = wk_expand_as(b, wk_cast(b, sum->in[1], merged->dtype), apart);
  *m = (masking){wk_reshape_as(b, mask, merged)};
  return true;
}

// Takes up to `most` masks off the scores, and returns what they make of scores of zero, or NULL if there are
// none. That is not their sum: a fill replaces the masks before it.
static wk_val peel_masks(wk_builder *b, wk_val *scores, int most) {
  masking m;
  if (most == 0 || !(wk_made_by(*scores, &wk_op_view) ? peel_mask_of_view : peel_mask)(b, scores, &m))
    return NULL;
  wk_val earlier = peel_masks(b, scores, most - 1);
  if (m.added) return earlier ? wk_add(b, earlier, m.added) : m.added;
  wk_type scalar = {(*scores)->type.dtype};
  wk_val hidden = wk_full(b, &scalar, wk_float(b, m.fill)), shown = earlier ? earlier : wk_zeros(b, &scalar);
  return wk_where(b, m.choice->in[0], m.side ? hidden : shown, m.side ? shown : hidden);
}

static bool have_one_batch(wk_val x, wk_val y) {
  return x->type.dtype == y->type.dtype && x->type.rank == y->type.rank &&
         memcmp(x->type.size, y->type.size, (size_t)(x->type.rank - 2) * sizeof(wk_dim)) == 0;
}

// Attention gives 0 for a row with nothing to see, where a plain softmax gives NaN: -inf * 0 restores that.
static wk_val poison_hidden_rows(wk_builder *b, wk_val result, wk_val mask, wk_dim keys) {
  wk_spans spans;
  if (wk_find_spans(b, mask, keys, &spans) && !spans.rest) { // which spares making the mask
    if (spans.hidden != -INFINITY) return result;
    wk_val first = spans.first ? WK_OP(b, maximum, spans.first, 0) : wk_int(b, 0);
    wk_val last = WK_OP(b, scalar_tensor, wk_dim_sub(b->sym, keys, 1), WICK_INT64);
    wk_val sees = WK_OP(b, ge, spans.last ? WK_OP(b, minimum, spans.last, last) : last, first);
    return wk_where(b, sees, result, NAN);
  }
  wk_val poison = wk_mul(b, WK_OP(b, amax, mask, WK_LIST_OF(b, -1), 1), 0);
  double number;
  return wk_is_uniform(b, poison, &number) && number == 0 ? result : wk_add(b, result, poison);
}

static wk_val recognise(wk_builder *b, const wk_node *n) {
  wk_val value = n->in[1];
  bool zeroes_hidden_rows;
  wk_val scores =
      wk_is_wide_float(value) && value->type.rank >= 3 ? scores_of(b, n->in[0], &zeroes_hidden_rows) : NULL;
  if (!scores || !have_one_batch(scores, value) || scores->uses > 1 + zeroes_hidden_rows) return WK_KEEP;
  wk_val mask = peel_masks(b, &scores, MOST_MASKS);
  double scale = 1;
  scores = wk_unscaled(b, scores, &scale);
  wk_val cap = NULL;
  if (scale > 0 && isnormal((float)scale) && through(b, scores, &wk_op_tanh)) { // cap tanh(scores / cap)
    cap = wk_float(b, scale);
    scores = wk_unscaled(b, scores->producer->in[0], &scale);
  }
  const wk_node *product = through(b, scores, &wk_op_matmul);
  if (!product || !have_one_batch(product->in[0], value) || !have_one_batch(product->in[1], value))
    return WK_KEEP;
  if (wk_dim_range(b->sym, wk_size(b, value, -2)).max == 0) return WK_KEEP;

  wk_val query = wk_unscaled(b, product->in[0], &scale);
  wk_val key = wk_transpose(b, wk_unscaled(b, product->in[1], &scale), -1, -2);
  while (mask && mask->type.rank < 2) mask = wk_unsqueeze(b, mask, 0);
  wk_val result = WK_OP(b, attention, query, key, value, mask, 0, scale, NULL, NULL, NULL, cap);
  return mask && !zeroes_hidden_rows ? poison_hidden_rows(b, result, mask, wk_size(b, value, -2)) : result;
}

static wk_val simplify_mask(wk_builder *b, const wk_node *n) {
  const wk_node *made = n->in[MASK]->producer;
  wk_val *in = wk_copy_operands(b, n);
  double shown, hidden;
  if (wk_is_uniform(b, in[MASK], &shown) && shown == (in[MASK]->type.dtype == WICK_BOOL)) {
    in[MASK] = wk_none(b);
  } else if (made && made->op == &wk_op_expand && made->in[0]->type.rank >= 2) {
    in[MASK] = made->in[0];
  } else if (made && made->op == &wk_op_where && made->in[0]->type.rank >= 2 &&
             made->in[0]->type.dtype == WICK_BOOL && wk_is_filled_with(b, made->in[1], &shown) && shown == 0 &&
             wk_is_filled_with(b, made->in[2], &hidden) && hidden == -INFINITY) {
    in[MASK] = made->in[0];
  } else {
    return WK_KEEP;
  }
  return wk_call_again(b, n, in);
}

const wk_rule wk_attention_rules[] = {
    {"recognise attention", &wk_op_matmul, recognise},
    {"simplify an attention mask", &wk_op_attention, simplify_mask},
    {0},
};
