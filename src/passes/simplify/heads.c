// Grouped heads: attention shares a head of keys among query heads by itself, so their copies are not needed.
#include "ops/attention.h"
#include "passes/simplify/rules.h"

// Whether `many` repeats `few` along `axis` and nowhere else.
static bool repeats_along(const wk_type *few, const wk_type *many, int axis) {
  wk_type widened = *few;
  widened.size[axis] = many->size[axis];
  return few->size[axis] == 1 && wk_same_sizes(&widened, many);
}

// If `v` holds each slice along `axis` several times in a row, the slices once each. Else NULL.
static wk_val unrepeated(wk_builder *b, wk_val v, int axis) {
  const wk_node *n = v->producer;
  if (!n) return NULL;
  wk_val x = n->in[0];
  if (n->op == &wk_op_permute) {
    wk_val few =
        wk_made_by(x, n->op) ? NULL : unrepeated(b, x, wk_axis(b, n->in[1]->item[axis]->i, x->type.rank));
    return few ? WK_OP(b, permute, few, n->in[1]) : NULL;
  }
  if (n->op == &wk_op_expand) return repeats_along(&x->type, &v->type, axis) ? x : NULL;
  const wk_node *expand = n->op == &wk_op_view ? wk_made_by(x, &wk_op_expand) : NULL;
  if (!expand || x->type.rank != v->type.rank + 1 || !repeats_along(&expand->in[0]->type, &x->type, axis + 1))
    return NULL;
  wk_type few = v->type;
  few.size[axis] = x->type.size[axis];
  for (int d = 0; d < few.rank; d++)
    if (few.size[d] != x->type.size[d + (d > axis)]) return NULL;
  wk_also_replaces(b, n);
  wk_also_replaces(b, expand);
  return wk_reshape_as(b, expand->in[0], &few);
}

static wk_val share_heads(wk_builder *b, const wk_node *n) {
  int heads = n->in[KEY]->type.rank - 3;
  if (heads < 0) return WK_KEEP;
  wk_val *in = wk_copy_operands(b, n);
  for (int i = KEY; i <= VALUE; i++) {
    in[i] = unrepeated(b, in[i], heads);
    if (!in[i] || in[i]->type.size[heads] != in[KEY]->type.size[heads]) return WK_KEEP;
  }
  return wk_call_again(b, n, in);
}

const wk_rule wk_head_rules[] = {{"share repeated heads", &wk_op_attention, share_heads}, {0}};
