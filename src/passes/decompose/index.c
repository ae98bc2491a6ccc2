// Reading and writing through indices and masks.
#include "passes/decompose/arrange.h"

static wk_val unsafe_index(wk_builder *b, const wk_val *in) { return WK_OP(b, index, in[0], in[1]); }

static wk_val masked_fill(wk_builder *b, const wk_val *in) {
  wk_val x = in[0];
  wk_val value = in[2]->kind == WK_TENSOR ? wk_cast(b, in[2], x->type.dtype) : wk_scalar_like(b, x, in[2]);
  return wk_where(b, in[1], value, x);
}

// The only index, if it is a mask, shaped to broadcast with `x`. Else NULL.
static wk_val sole_mask(wk_builder *b, wk_val x, wk_val indices) {
  int dim = 0;
  while (dim < indices->count && wk_is_none(indices->item[dim])) dim++;
  if (dim != indices->count - 1 || indices->item[dim]->type.dtype != WICK_BOOL) return NULL;
  wk_val mask = indices->item[dim];
  for (int rank = dim + mask->type.rank; rank < x->type.rank; rank++) mask = wk_unsqueeze(b, mask, -1);
  return mask;
}

static wk_val index_put(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], values = wk_cast(b, in[2], x->type.dtype), mask = sole_mask(b, x, in[1]);
  if (mask && !in[3]->i && wk_numel(b->sym, &values->type) == 1)
    return wk_where(b, mask, wk_reshape(b, values, NULL, 0), x);
  return WK_OP(b, index_put, x, in[1], values, in[3]);
}

// self[:, ..., index] = values, for arguments that start (self, dim, index).
static wk_val put_slices(wk_builder *b, const wk_val *in, wk_val values, bool accumulates) {
  wk_val indices = wk_index_at(b, wk_flatten(b, in[2]), wk_axis(b, in[1]->i, in[0]->type.rank));
  return wk_reshape_as(b, WK_ATEN(b, "index_put", wk_with_rank(b, in[0], 1), indices, values, accumulates),
                       &in[0]->type);
}

static wk_val index_copy(wk_builder *b, const wk_val *in) {
  wk_val y =
      WK_OP(b, index_copy, wk_with_rank(b, in[0], 1), in[1], wk_flatten(b, in[2]), wk_with_rank(b, in[3], 1));
  return wk_reshape_as(b, y, &in[0]->type);
}

static wk_val index_copy_as_put(wk_builder *b, const wk_node *n) {
  return put_slices(b, n->in, n->in[3], false);
}

const wk_rule wk_index_decompositions[] = {{"index_copy -> index_put", &wk_op_index_copy, index_copy_as_put},
                                           {0}};

// Unlike index_put, it does not count from the end: a -1 that stands for padding must not reach the last slice.
static wk_val index_add(wk_builder *b, const wk_val *in) {
  wk_fail_if_any(b, WK_OP(b, lt, in[2], 0), "index_add: an index is negative");
  bool scales = !wk_is_exactly(b, in[4], 1);
  return put_slices(b, in, scales ? wk_mul(b, in[3], wk_scalar_like(b, in[0], in[4])) : in[3], true);
}

static wk_val index_fill(wk_builder *b, const wk_val *in) {
  return put_slices(b, in, in[3]->kind == WK_TENSOR ? in[3] : wk_scalar_like(b, in[0], in[3]), false);
}

static wk_val put(wk_builder *b, const wk_val *in) {
  wk_val places = WK_LIST_OF(b, wk_flatten(b, in[1]));
  return wk_reshape_as(b, WK_ATEN(b, "index_put", wk_flatten(b, in[0]), places, wk_flatten(b, in[2]), in[3]),
                       &in[0]->type);
}

static wk_val as_strided_scatter(wk_builder *b, const wk_val *in) {
  wk_val places = WK_OP(b, as_strided, wk_iota(b, wk_numel(b->sym, &in[0]->type)), in[2], in[3], in[4]);
  return WK_ATEN(b, "put", in[0], places, in[1]);
}

static wk_val take(wk_builder *b, const wk_val *in) {
  return wk_reshape_as(b, WK_OP(b, index, wk_flatten(b, in[0]), WK_LIST_OF(b, wk_flatten(b, in[1]))),
                       &in[1]->type);
}

static wk_val take_along_dim(wk_builder *b, const wk_val *in) {
  if (wk_is_none(in[2])) return wk_flatten(b, take(b, in));
  wk_val x = in[0], index = in[1];
  int dim = wk_axis(b, in[2]->i, x->type.rank);
  wk_dim size = wk_size(b, x, dim);
  wk_type source = x->type, picks = index->type;
  source.size[dim] = picks.size[dim];
  wk_broadcast_shape(b, &picks, &source);
  source = picks;
  source.size[dim] = size;
  index = wk_where(b, WK_OP(b, lt, index, 0), wk_add(b, index, size), index);
  return WK_OP(b, gather, wk_expand_as(b, x, &source), dim, wk_expand_as(b, index, &picks));
}

static wk_val argwhere(wk_builder *b, const wk_val *in) { return WK_OP(b, nonzero, in[0]); }

static wk_val nonzero_by_dim(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "unbind.int", WK_OP(b, nonzero, wk_with_rank(b, in[0], 1)), 1);
}

static wk_val nonzero_static(wk_builder *b, const wk_val *in) {
  wk_val found = WK_OP(b, nonzero, in[0]);
  return WK_OP(b, constant_pad, found,
               WK_LIST_OF(b, 0, 0, 0, wk_dim_sub(b->sym, in[1]->i, wk_size(b, found, 0))), in[2]);
}

// A scatter, so that a class out of range is an error.
static wk_val one_hot(wk_builder *b, const wk_val *in) {
  wk_val index = wk_unsqueeze(b, in[0], -1);
  wk_type type = index->type;
  wk_dim classes = in[1]->i;
  if (classes == -1)
    classes = wk_dim_add(b->sym, wk_dim_max(b->sym, WK_OP(b, item, WK_ATEN(b, "max", in[0]))->i, 0), 1);
  type.size[type.rank - 1] = classes;
  return WK_ATEN(b, "scatter.value", wk_zeros(b, &type), -1, index, 1);
}

// What is masked out may be out of range.
static wk_val clamp_indices(wk_builder *b, wk_val x, wk_val indices) {
  wk_val *clamped = wk_new_values(b, indices->count);
  for (int i = 0; i < indices->count; i++) {
    wk_val index = indices->item[i];
    wk_dim size = wk_size(b, x, i);
    clamped[i] = wk_is_none(index)
                     ? index
                     : WK_OP(b, clamp, index, wk_dim_sub(b->sym, 0, size), wk_dim_sub(b->sym, size, 1));
  }
  return wk_list(b, clamped, indices->count);
}

static wk_val masked_index(wk_builder *b, const wk_val *in) {
  wk_val picked = WK_OP(b, index, in[0], clamp_indices(b, in[0], in[2]));
  return wk_where(b, in[1], picked, wk_scalar_like(b, picked, in[3]));
}

static wk_val masked_accumulate(wk_builder *b, const wk_val *in) {
  return WK_ATEN(b, "index_put", in[0], clamp_indices(b, in[0], in[2]), wk_keep_where(b, in[1], in[3]), true);
}

#define PUT "(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor"

const wk_composite wk_index_composites[] = {
    {"aten::_unsafe_index.Tensor", "(Tensor self, Tensor?[] indices) -> Tensor", unsafe_index},
    {"aten::_unsafe_masked_index", "(Tensor self, Tensor mask, Tensor?[] indices, Scalar fill) -> Tensor",
     masked_index},
    {"aten::_unsafe_masked_index_put_accumulate",
     "(Tensor self, Tensor mask, Tensor?[] indices, Tensor values) -> Tensor", masked_accumulate},
    {"aten::masked_fill.Scalar", "(Tensor self, Tensor mask, Scalar value) -> Tensor", masked_fill},
    {"aten::masked_fill.Tensor", "(Tensor self, Tensor mask, Tensor value) -> Tensor", masked_fill},
    {"aten::index_put", PUT, index_put},
    {"aten::_unsafe_index_put", PUT, index_put},
    {"aten::index_copy", "(Tensor self, int dim, Tensor index, Tensor source) -> Tensor", index_copy},
    {"aten::index_add", "(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor",
     index_add},
    {"aten::index_fill.int_Scalar", "(Tensor self, int dim, Tensor index, Scalar value) -> Tensor", index_fill},
    {"aten::index_fill.int_Tensor", "(Tensor self, int dim, Tensor index, Tensor value) -> Tensor", index_fill},
    {"aten::put", "(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor", put},
    {"aten::as_strided_scatter",
     "(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor",
     as_strided_scatter},
    {"aten::take", "(Tensor self, Tensor index) -> Tensor", take},
    {"aten::take_along_dim", "(Tensor self, Tensor indices, int? dim=None) -> Tensor", take_along_dim},
    {"aten::argwhere", "(Tensor self) -> Tensor", argwhere},
    {"aten::nonzero_numpy", "(Tensor self) -> Tensor[]", nonzero_by_dim},
    {"aten::where", "(Tensor condition) -> Tensor[]", nonzero_by_dim},
    {"aten::nonzero_static", "(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor", nonzero_static},
    {"aten::one_hot", "(Tensor self, int num_classes=-1) -> Tensor", one_hot},
    {0}};
