// A quantised weight stays one when its elements are only moved, as long as each scale still has a whole
// channel. An int8 matrix that is cast to float and scaled, as hand-written layers do, becomes one.
#include "graph/constant.h"
#include "graph/internal.h"
#include "graph/quantised.h"

static int axis_named(wk_val dim, wk_val of) { return (int)(dim->i < 0 ? dim->i + of->type.rank : dim->i); }

// The node's operator, on the integers.
static wk_val moved(wk_builder *b, const wk_node *n, wk_quantised_weight w, int axis) {
  wk_val *in = wk_duplicate(b->job, n->in, (size_t)n->in_count * sizeof(wk_val));
  in[0] = w.integers;
  w.integers = wk_call_op(b, n->op, in, n->in_count);
  w.axis = axis;
  return w.integers->constant ? wk_weight_from(b, &w) : NULL;
}

static wk_val permuted(wk_builder *b, const wk_node *n, wk_quantised_weight w) {
  int axis = 0;
  while (axis_named(n->in[1]->item[axis], n->in[0]) != w.axis) axis++;
  return moved(b, n, w, axis);
}

static wk_val reshaped(wk_builder *b, const wk_node *n, wk_quantised_weight w) {
  const wk_type *from = &n->in[0]->type, *to = &n->out[0]->type;
  if (wk_same_sizes(from, to)) return wk_weight_from(b, &w);
  if (w.group || wk_numel(NULL, from) != wk_numel(NULL, to)) return NULL;
  int64_t before = 1, passed = 1;
  for (int d = 0; d < w.axis; d++) before *= from->size[d];
  for (int d = 0; d < to->rank; passed *= to->size[d++]) {
    if (passed == before && to->size[d] == from->size[w.axis]) return moved(b, n, w, d);
  }
  return NULL;
}

static wk_val sliced(wk_builder *b, const wk_node *n, wk_quantised_weight w) {
  wk_val *in = n->in;
  if (axis_named(in[1], in[0]) != w.axis) return w.group ? NULL : moved(b, n, w, w.axis);
  w.scales = WK_OP(b, slice, w.scales, 0, in[2], in[3], in[4]);
  if (w.zero_points) w.zero_points = WK_OP(b, slice, w.zero_points, 0, in[2], in[3], in[4]);
  return moved(b, n, w, w.axis);
}

static wk_val selected(wk_builder *b, const wk_node *n, wk_quantised_weight w) {
  int dim = axis_named(n->in[1], n->in[0]);
  return w.group || dim == w.axis ? NULL : moved(b, n, w, w.axis - (dim < w.axis));
}

static wk_val joined(wk_builder *b, const wk_node *n) {
  wk_val parts = n->in[0];
  wk_quantised_weight whole, w;
  if (!wk_is_quantised_weight(parts->item[0], &whole) || axis_named(n->in[1], n->out[0]) != whole.axis)
    return NULL;
  wk_val integers = wk_list(b, parts->item, parts->count), scales = wk_list(b, parts->item, parts->count),
         zero_points = wk_list(b, parts->item, parts->count);
  for (int i = 0; i < parts->count; i++) {
    if (!wk_is_quantised_weight(parts->item[i], &w) || w.axis != whole.axis || w.group != whole.group ||
        w.bits != whole.bits || !w.zero_points != !whole.zero_points)
      return NULL;
    integers->item[i] = w.integers;
    scales->item[i] = w.scales;
    zero_points->item[i] = w.zero_points;
  }
  whole.integers = WK_OP(b, cat, integers, whole.axis);
  whole.scales = WK_OP(b, cat, scales, 0);
  if (whole.zero_points) whole.zero_points = WK_OP(b, cat, zero_points, 0);
  return wk_weight_from(b, &whole);
}

// They take no memory, and have one identity for each count.
static wk_val ones(wk_builder *b, wk_dim count) {
  static const float one = 1;
  return wk_constant_new(b->graph, &(wk_tensor){{WICK_FLOAT32, 1, {count}}, {0}, (void *)&one}, NULL);
}

bool wk_is_unscaled_weight(wk_builder *b, wk_val v) {
  wk_quantised_weight w;
  return wk_is_quantised_weight(v, &w) && !w.zero_points && !w.group &&
         wk_constant_identity(w.scales) == wk_constant_identity(ones(b, v->type.size[w.axis]));
}

static wk_val widened(wk_builder *b, wk_val integers) {
  wk_val scales = ones(b, integers->type.size[0]);
  return wk_weight_from(b, &(wk_quantised_weight){integers, scales, .bits = 8});
}

static wk_val scaled(wk_builder *b, const wk_node *n, wk_quantised_weight w) {
  wk_val by = n->in[1];
  wk_dim count = wk_numel(b->sym, &by->type);
  if (!by->constant || by->type.dtype != WICK_FLOAT32 || by->type.rank == 0 || by->type.rank > 2 ||
      n->in[0]->type.rank != 2 || !wk_is_unscaled_weight(b, n->in[0]))
    return NULL;
  w.axis = by->type.rank == 1 || by->type.size[0] != count;
  if (count != n->in[0]->type.size[w.axis] || !wk_same_sizes(&n->in[0]->type, &n->out[0]->type) ||
      by->type.size[by->type.rank == 2 && w.axis] != count)
    return NULL;
  w.scales = WK_OP(b, view, by, WK_LIST_OF(b, count));
  return wk_weight_from(b, &w);
}

static bool has_only_literals(const wk_builder *b, const wk_val *values, int count) {
  for (int i = 0; i < count; i++) {
    wk_val v = values[i];
    if (v->kind == WK_LIST ? !has_only_literals(b, v->item, v->count)
                           : !wk_is_literal(v) || wk_dim_is_symbolic(b->sym, v->i))
      return false;
  }
  return true;
}

wk_val wk_fold_quantised(wk_builder *b, const wk_node *n) {
  if (n->out_count != 1 || n->in_count == 0 || n->out[0]->kind != WK_TENSOR ||
      n->out[0]->type.dtype != WICK_FLOAT32)
    return NULL;
  wk_val self = n->in[0];
  wk_quantised_weight w;
  if (wk_numel(b->sym, &n->out[0]->type) == 0) return NULL;
  if (n->op == &wk_op_mul) return wk_is_quantised_weight(self, &w) ? scaled(b, n, w) : NULL;
  if (!has_only_literals(b, n->in + 1, n->in_count - 1)) return NULL;
  if (n->op == &wk_op_cat) return joined(b, n);
  if (n->op == &wk_op_cast && self->constant && self->type.dtype == WICK_INT8 && self->type.rank == 2)
    return widened(b, self);
  if (!wk_is_quantised_weight(self, &w)) return NULL;
  if (n->op == &wk_op_clone || n->op == &wk_op_cast) return wk_weight_from(b, &w);
  if (n->op == &wk_op_view || n->op == &wk_op_expand) return reshaped(b, n, w);
  if (n->op == &wk_op_permute) return permuted(b, n, w);
  if (n->op == &wk_op_slice) return sliced(b, n, w);
  return n->op == &wk_op_select ? selected(b, n, w) : NULL;
}
