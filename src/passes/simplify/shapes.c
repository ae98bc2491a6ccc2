// Fewer changes of shape, and products on their operands' own shapes.
#include "passes/simplify/rules.h"

// For operators that give their operand back whenever they give its type.
static wk_val drop_if_same_type(wk_builder *b, const wk_node *n) {
  (void)b;
  return wk_same_type(n->in[0], n->out[0]) ? n->in[0] : WK_KEEP;
}

static wk_val merge_views(wk_builder *b, const wk_node *n) {
  const wk_node *inner = wk_made_by(n->in[0], &wk_op_view);
  return inner ? wk_reshape_as(b, inner->in[0], &n->out[0]->type) : WK_KEEP;
}

static int source_axis(wk_builder *b, const wk_node *permute, int axis) {
  return wk_axis(b, permute->in[1]->item[axis]->i, permute->out[0]->type.rank);
}

static wk_val merge_permutes(wk_builder *b, const wk_node *n) {
  const wk_node *inner = wk_made_by(n->in[0], &wk_op_permute);
  if (!inner) return WK_KEEP;
  int64_t order[WK_MAX_RANK] = {0};
  for (int d = 0; d < n->out[0]->type.rank; d++) order[d] = source_axis(b, inner, source_axis(b, n, d));
  return wk_permute(b, inner->in[0], order);
}

static wk_val permute_to_view(wk_builder *b, const wk_node *n) {
  int last_moved = -1;
  for (int d = 0; d < n->out[0]->type.rank; d++) {
    if (n->out[0]->type.size[d] == 1) continue;
    if (source_axis(b, n, d) < last_moved) return WK_KEEP;
    last_moved = source_axis(b, n, d);
  }
  return wk_reshape_as(b, n->in[0], &n->out[0]->type);
}

static wk_val drop_lone_cat(wk_builder *b, const wk_node *n) {
  (void)b;
  return n->in[0]->count == 1 && wk_same_type(n->in[0]->item[0], n->out[0]) ? n->in[0]->item[0] : WK_KEEP;
}

// For operators that broadcast their operands anyway.
static wk_val drop_expands(wk_builder *b, const wk_node *n) {
  int matrix_rank = n->op == &wk_op_matmul ? 2 : 0;
  for (int i = 0; i < n->in_count; i++) {
    const wk_node *expand = wk_made_by(n->in[i], &wk_op_expand);
    wk_val small = expand ? expand->in[0] : NULL;
    bool fits =
        small && small->type.rank > 0 && small->type.rank >= matrix_rank; // 0-d would promote differently
    for (int d = -matrix_rank; fits && d < 0; d++) fits = wk_size(b, small, d) == wk_size(b, n->in[i], d);
    if (!fits) continue;
    wk_val *in = wk_copy_operands(b, n);
    in[i] = small;
    wk_val result = wk_call_again(b, n, in);
    if (wk_same_type(result, n->out[0])) return result;
  }
  return WK_KEEP;
}

// The operand of a view that only regroups the dimensions before the last `kept`, else NULL.
static wk_val ungrouped(wk_builder *b, wk_val v, int kept) {
  const wk_node *view = wk_made_by(v, &wk_op_view);
  if (!view || view->in[0]->type.rank <= v->type.rank || v->type.rank < kept) return NULL;
  for (int d = -kept; d < 0; d++) {
    if (wk_size(b, view->in[0], d) != wk_size(b, v, d)) return NULL;
  }
  return view->in[0];
}

// Core ATen flattens a linear layer's input to a matrix, and a batched product's operands to rank 3.
static wk_val ungroup_linear(wk_builder *b, const wk_node *n) {
  wk_val x = ungrouped(b, n->in[0], 1);
  if (!x || n->in[2]->type.rank > 1 || wk_dim_range(b->sym, wk_size(b, x, -1)).min == 0) return WK_KEEP;
  return wk_reshape_as(b, WK_OP(b, linear, x, n->in[1], n->in[2]), &n->out[0]->type);
}

static wk_val ungroup_linear_result(wk_builder *b, const wk_node *view) {
  const wk_node *linear = wk_sole_use_of(view->in[0], &wk_op_linear);
  wk_type input = view->out[0]->type;
  if (!linear || linear->in[1]->type.rank != 2 || linear->in[2]->type.rank > 1 ||
      input.rank <= view->in[0]->type.rank || wk_size(b, view->in[0], -1) != input.size[input.rank - 1] ||
      wk_size(b, view->in[0], -1) == 0) {
    return WK_KEEP;
  }
  input.size[input.rank - 1] = wk_size(b, linear->in[0], -1);
  wk_also_replaces(b, linear);
  return WK_OP(b, linear, wk_reshape_as(b, linear->in[0], &input), linear->in[1], linear->in[2]);
}

static wk_val ungroup_matmul(wk_builder *b, const wk_node *n) {
  wk_val x = ungrouped(b, n->in[0], 2), y = ungrouped(b, n->in[1], 2);
  if (!x || !y || n->out[0]->type.rank != 3 || x->type.rank != y->type.rank ||
      wk_numel(b->sym, &x->type) == 0 ||
      memcmp(x->type.size, y->type.size, (size_t)(x->type.rank - 2) * sizeof(wk_dim)) != 0) {
    return WK_KEEP;
  }
  return wk_reshape_as(b, WK_OP(b, matmul, x, y), &n->out[0]->type);
}

static wk_val matmul_to_linear(wk_builder *b, const wk_node *n) {
  wk_val weight = n->in[1];
  if (!weight->constant || weight->type.rank != 2) return WK_KEEP;
  return WK_OP(b, linear, n->in[0], wk_transpose(b, weight, 0, 1));
}

const wk_rule wk_shape_rules[] = {
    {"drop a view that changes nothing", &wk_op_view, drop_if_same_type},
    {"drop an expand that changes nothing", &wk_op_expand, drop_if_same_type},
    {"drop a whole slice", &wk_op_slice, drop_if_same_type},
    {"drop a clone", &wk_op_clone, drop_if_same_type},
    {"drop a cast that changes nothing", &wk_op_cast, drop_if_same_type},
    {"drop a cat of one", &wk_op_cat, drop_lone_cat},
    {"merge views", &wk_op_view, merge_views},
    {"merge permutes", &wk_op_permute, merge_permutes},
    {"permute of ones -> view", &wk_op_permute, permute_to_view},
    {"broadcast, not expand", &wk_op_add, drop_expands},
    {"broadcast, not expand", &wk_op_sub, drop_expands},
    {"broadcast, not expand", &wk_op_mul, drop_expands},
    {"broadcast, not expand", &wk_op_div, drop_expands},
    {"broadcast, not expand", &wk_op_where, drop_expands},
    {"broadcast, not expand", &wk_op_matmul, drop_expands},
    {"linear on the unflattened input", &wk_op_linear, ungroup_linear},
    {"linear on the unflattened input", &wk_op_view, ungroup_linear_result},
    {"matmul on the unflattened operands", &wk_op_matmul, ungroup_matmul},
    {"matmul by a constant -> linear", &wk_op_matmul, matmul_to_linear},
    {0},
};
