#include "passes/functionalise/views.h"

// Sizes and strides with every dimension of 1 dropped and neighbours merged where they can be: equal for two
// tensors just when they walk memory in the same way.
typedef struct {
  int rank;
  wk_dim size[WK_MAX_RANK], stride[WK_MAX_RANK];
} walk;

// At the example's sizes, which is what PyTorch decided by, and at a guess for those that depend on data.
static walk walk_of(wk_symbols *sym, wk_val v) {
  walk w = {0};
  for (int d = 0; d < v->type.rank; d++) {
    wk_dim size = wk_dim_example(sym, v->type.size[d]);
    if (size == 0) return (walk){0}; // with no elements to go by, assume a view
    wk_dim stride = wk_dim_example(sym, v->layout->stride[d]);
    if (size == 1) continue;
    if (w.rank && w.stride[w.rank - 1] == wk_dim_mul(NULL, stride, size))
      size = wk_dim_mul(NULL, size, w.size[--w.rank]);
    w.size[w.rank] = size;
    w.stride[w.rank++] = stride;
  }
  w.size[0] = 0; // it follows from the count of elements, which two guesses need not agree on
  return w;
}

static bool asks_for_copy(const wk_node *node) {
  for (int i = 0; i < node->signature->param_count; i++) {
    const wk_param *param = &node->signature->params[i];
    if (param->name_length == 4 && strncmp(param->name, "copy", 4) == 0) return node->in[i] && node->in[i]->i;
  }
  return false;
}

int wk_viewed_position(const wk_node *node) {
  for (int i = 0; node->signature && i < node->signature->param_count; i++)
    if (node->signature->params[i].aliasing != WK_NEVER_VIEW) return i;
  return -1;
}

wk_val wk_viewed_operand(const wk_node *node, int index) {
  wk_val operand = node->in[wk_viewed_position(node)];
  if (!operand || operand->kind != WK_LIST) return operand;
  return index < operand->count ? operand->item[index] : NULL;
}

wk_aliasing wk_aliasing_of(wk_symbols *sym, const wk_node *node, int index) {
  int position = wk_viewed_position(node);
  if (position < 0 || node->exported_as & WK_EXPORTED_COPYING) return WK_NEVER_VIEW;
  const wk_param *param = &node->signature->params[position];
  wk_val base = wk_viewed_operand(node, index), result = node->out[index];
  if (!base || !base->layout || !result->layout) return WK_NEVER_VIEW;
  if (param->aliasing == WK_ALWAYS_VIEW || param->is_list) return param->aliasing; // einsum views in any order
  if (base->type.dtype != result->type.dtype || asks_for_copy(node)) return WK_NEVER_VIEW;
  walk a = walk_of(sym, base), b = walk_of(sym, result);
  size_t bytes = (size_t)a.rank * sizeof(wk_dim);
  bool walks_alike =
      a.rank == b.rank && memcmp(a.size, b.size, bytes) == 0 && memcmp(a.stride, b.stride, bytes) == 0;
  return walks_alike ? WK_MAYBE_VIEW : WK_NEVER_VIEW;
}

bool wk_is_view_chain(wk_val view, wk_val base) {
  while (view != base && view->producer && view->producer->op->view && view->type.dtype == base->type.dtype) {
    view = view->producer->in[0];
  }
  return view == base;
}

// The view operator of `step`, on another operand.
static wk_val replay(wk_builder *b, const wk_node *step, wk_val x) {
  wk_val *in = wk_copy_operands(b, step);
  in[0] = x;
  return wk_call_again(b, step, in);
}

// Any view can be inverted by taking it of the elements' positions.
static wk_val scatter_by_position(wk_builder *b, const wk_node *step, wk_val base, wk_val update) {
  const wk_type *type = &base->type;
  wk_val positions = replay(b, step, wk_reshape_as(b, wk_iota(b, wk_numel(b->sym, type)), type));
  wk_val flat =
      WK_OP(b, index_put, wk_flatten(b, base), WK_LIST_OF(b, wk_flatten(b, positions)), wk_flatten(b, update));
  return wk_reshape_as(b, flat, type);
}

static wk_val invert(wk_builder *b, const wk_node *step, wk_val base, wk_val update, bool *is_exact) {
  wk_val const *in = step->in;
  if (step->op == &wk_op_view) return wk_reshape_as(b, update, &base->type);
  if (step->op == &wk_op_slice) return WK_OP(b, slice_scatter, base, update, in[1], in[2], in[3], in[4]);
  if (step->op == &wk_op_select) return WK_OP(b, select_scatter, base, update, in[1], in[2]);
  if (step->op == &wk_op_permute) {
    int64_t back[WK_MAX_RANK] = {0};
    for (int d = 0; d < in[1]->count; d++) back[wk_axis(b, in[1]->item[d]->i, base->type.rank)] = d;
    return wk_permute(b, update, back);
  }
  *is_exact = false;
  return scatter_by_position(b, step, base, update);
}

wk_val wk_rebase_view(wk_builder *b, wk_val base, wk_val stand_in, wk_val view) {
  return view == stand_in ? base
                          : replay(b, view->producer, wk_rebase_view(b, base, stand_in, view->producer->in[0]));
}

wk_val wk_write_through(wk_builder *b, wk_val base, wk_val stand_in, wk_val view, wk_val update,
                        bool *is_exact) {
  for (; view != stand_in; view = view->producer->in[0]) {
    update =
        invert(b, view->producer, wk_rebase_view(b, base, stand_in, view->producer->in[0]), update, is_exact);
  }
  return update;
}
