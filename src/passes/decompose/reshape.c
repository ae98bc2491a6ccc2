// Operators that only rename or reorder dimensions, and copies.
#include "passes/decompose/arrange.h"

static wk_val reshape(wk_builder *b, const wk_val *in) {
  wk_dim sizes[WK_MAX_RANK];
  int rank = wk_read_dims(b, in[1], sizes);
  return wk_reshape(b, in[0], sizes, rank);
}

static wk_val reshape_as(wk_builder *b, const wk_val *in) { return wk_reshape_as(b, in[0], &in[1]->type); }

static wk_val ravel(wk_builder *b, const wk_val *in) { return wk_flatten(b, in[0]); }

static wk_val flatten(wk_builder *b, const wk_val *in) {
  const wk_type *type = &in[0]->type;
  int first = wk_axis(b, in[1]->i, type->rank), last = wk_axis(b, in[2]->i, type->rank);
  if (first > last) wk_refuse(b, "start_dim %d comes after end_dim %d", first, last);
  if (type->rank == 0) return wk_flatten(b, in[0]);
  wk_dim size = 1;
  for (int d = first; d <= last; d++) size = wk_dim_mul(b->sym, size, type->size[d]);
  return WK_REGROUP(b, in[0], first, last - first + 1, size);
}

// The -1 is worked out here, since the other dimensions may be empty.
static wk_val unflatten(wk_builder *b, const wk_val *in) {
  wk_dim sizes[WK_MAX_RANK], known = 1;
  int dim = wk_axis(b, in[1]->i, in[0]->type.rank), count = wk_read_dims(b, in[2], sizes);
  for (int i = 0; i < count; i++)
    if (sizes[i] != -1) known = wk_dim_mul(b->sym, known, sizes[i]);
  for (int i = 0; i < count; i++)
    if (sizes[i] == -1) sizes[i] = wk_dim_div(b->sym, wk_size(b, in[0], dim), known);
  return wk_regroup(b, in[0], dim, 1, sizes, count);
}

static wk_val unsqueeze(wk_builder *b, const wk_val *in) { return wk_unsqueeze(b, in[0], in[1]->i); }

// A symbolic size stays, as the export assumed. Were it 1, PyTorch would give another rank.
static wk_val squeeze_listed(wk_builder *b, wk_val x, const wk_dim *dims, int count) {
  bool listed[WK_MAX_RANK] = {false};
  for (int i = 0; i < count; i++) listed[wk_axis(b, dims[i], x->type.rank)] = true;
  wk_type shape = {0};
  for (int d = 0; d < x->type.rank; d++)
    if (!listed[d] || x->type.size[d] != 1) shape.size[shape.rank++] = x->type.size[d];
  return wk_reshape_as(b, x, &shape);
}

static wk_val squeeze_all(wk_builder *b, const wk_val *in) {
  wk_dim dims[WK_MAX_RANK];
  for (int d = 0; d < WK_MAX_RANK; d++) dims[d] = d;
  return squeeze_listed(b, in[0], dims, in[0]->type.rank);
}

static wk_val squeeze_dim(wk_builder *b, const wk_val *in) { return squeeze_listed(b, in[0], &in[1]->i, 1); }

static wk_val squeeze_dims(wk_builder *b, const wk_val *in) {
  wk_dim dims[WK_MAX_RANK];
  int count = wk_read_dims(b, in[1], dims);
  return squeeze_listed(b, in[0], dims, count);
}

static wk_val at_least_one(wk_builder *b, wk_val x) {
  int rank = *(const int *)b->detail;
  if (rank < 3 || x->type.rank >= 3) return wk_with_rank(b, x, rank);
  return wk_unsqueeze(b, wk_with_rank(b, x, 2), 2);
}

static wk_val at_least(wk_builder *b, const wk_val *in) {
  if (in[0]->kind == WK_TENSOR) return at_least_one(b, in[0]);
  wk_val *results = wk_new_values(b, in[0]->count);
  for (int i = 0; i < in[0]->count; i++) results[i] = at_least_one(b, in[0]->item[i]);
  return wk_list(b, results, in[0]->count);
}

static wk_val transpose(wk_builder *b, const wk_val *in) { return wk_transpose(b, in[0], in[1]->i, in[2]->i); }

static wk_val reverse_dims(wk_builder *b, const wk_val *in) {
  int64_t order[WK_MAX_RANK];
  for (int d = 0; d < in[0]->type.rank; d++) order[d] = in[0]->type.rank - 1 - d;
  return wk_permute(b, in[0], order);
}

static wk_val transpose_matrices(wk_builder *b, const wk_val *in) {
  return in[0]->type.rank == 0 ? in[0] : wk_transpose(b, in[0], -2, -1);
}

static wk_val adjoint(wk_builder *b, const wk_val *in) { return WK_ATEN(b, "conj", transpose_matrices(b, in)); }

static wk_val move_dim(wk_builder *b, const wk_val *in) { return wk_move_dim(b, in[0], in[1]->i, in[2]->i); }

static wk_val move_dims(wk_builder *b, const wk_val *in) {
  wk_dim from[WK_MAX_RANK], to[WK_MAX_RANK];
  int rank = in[0]->type.rank, count = wk_read_dims(b, in[1], from);
  if (wk_read_dims(b, in[2], to) != count) wk_refuse(b, "source and destination differ in length");
  int64_t order[WK_MAX_RANK];
  bool moved[WK_MAX_RANK] = {false}, taken[WK_MAX_RANK] = {false};
  for (int i = 0; i < count; i++) {
    int source = wk_axis(b, from[i], rank), place = wk_axis(b, to[i], rank);
    if (moved[source] || taken[place]) wk_refuse(b, "a dimension is listed twice");
    order[place] = source;
    moved[source] = taken[place] = true;
  }
  for (int place = 0, source = 0; place < rank; place++) {
    if (taken[place]) continue;
    while (moved[source]) source++;
    order[place] = source++;
  }
  return wk_permute(b, in[0], order);
}

static wk_val broadcast_to(wk_builder *b, const wk_val *in) { return WK_OP(b, expand, in[0], in[1]); }

static wk_val expand_as(wk_builder *b, const wk_val *in) { return wk_expand_as(b, in[0], &in[1]->type); }

static wk_val broadcast_tensors(wk_builder *b, const wk_val *in) {
  wk_type shape = {0};
  for (int i = 0; i < in[0]->count; i++) wk_broadcast_shape(b, &shape, &in[0]->item[i]->type);
  wk_val *results = wk_new_values(b, in[0]->count);
  for (int i = 0; i < in[0]->count; i++) results[i] = wk_expand_as(b, in[0]->item[i], &shape);
  return wk_list(b, results, in[0]->count);
}

static wk_val copy(wk_builder *b, const wk_val *in) {
  wk_val source = wk_cast(b, in[1], in[0]->type.dtype);
  while (source->type.rank > in[0]->type.rank) source = wk_squeeze(b, source, 0);
  return wk_expand_as(b, source, &in[0]->type);
}

static wk_val fill(wk_builder *b, const wk_val *in) { return wk_full(b, &in[0]->type, in[1]); }

static const int ranks[] = {1, 2, 3};

#define VIEW "(Tensor(a) self) -> Tensor"
#define COPY "(Tensor self) -> Tensor"
#define VIEWS_OF_ITEMS "(Tensor(a)[] tensors) -> Tensor[]"

const wk_composite wk_reshape_composites[] = {
    {"aten::alias", VIEW, wk_first_argument},
    {"aten::detach", VIEW, wk_first_argument},
    {"aten::lift_fresh", COPY, wk_first_argument},
    {"aten::lift_fresh_copy", COPY, wk_first_argument},
    {"aten::lift", COPY, wk_first_argument},
    {"aten::clone", COPY, wk_first_argument},
    {"prims::copy_strided", "(Tensor a, SymInt[] stride) -> Tensor", wk_first_argument},
    {"aten::contiguous", "(Tensor(a?) self) -> Tensor", wk_first_argument},
    {"aten::copy", "(Tensor self, Tensor src) -> Tensor", copy},
    {"aten::fill.Tensor", "(Tensor self, Tensor value) -> Tensor", copy},
    {"aten::fill.Scalar", "(Tensor self, Scalar value) -> Tensor", fill},
    {"aten::reshape", "(Tensor(a?) self, SymInt[] shape) -> Tensor", reshape},
    {"aten::_unsafe_view", "(Tensor(a) self, SymInt[] size) -> Tensor", reshape},
    {"aten::_reshape_copy", "(Tensor self, SymInt[] size) -> Tensor", reshape},
    {"aten::_reshape_alias", "(Tensor(a) self, SymInt[] size, SymInt[] stride) -> Tensor", reshape},
    {"aten::reshape_as", "(Tensor(a?) self, Tensor other) -> Tensor", reshape_as},
    {"aten::view_as", "(Tensor(a) self, Tensor other) -> Tensor", reshape_as},
    {"aten::ravel", "(Tensor(a?) self) -> Tensor", ravel},
    {"aten::flatten.using_ints", "(Tensor(a?) self, int start_dim=0, int end_dim=-1) -> Tensor", flatten},
    {"aten::unflatten.int", "(Tensor(a) self, int dim, SymInt[] sizes) -> Tensor", unflatten},
    {"aten::unsqueeze", "(Tensor(a) self, int dim) -> Tensor", unsqueeze},
    {"aten::squeeze", VIEW, squeeze_all},
    {"aten::squeeze.dim", "(Tensor(a) self, int dim) -> Tensor", squeeze_dim},
    {"aten::squeeze.dims", "(Tensor(a) self, int[] dim) -> Tensor", squeeze_dims},
    {"aten::atleast_1d", VIEW, at_least, &ranks[0]},
    {"aten::atleast_2d", VIEW, at_least, &ranks[1]},
    {"aten::atleast_3d", VIEW, at_least, &ranks[2]},
    {"aten::atleast_1d.Sequence", VIEWS_OF_ITEMS, at_least, &ranks[0]},
    {"aten::atleast_2d.Sequence", VIEWS_OF_ITEMS, at_least, &ranks[1]},
    {"aten::atleast_3d.Sequence", VIEWS_OF_ITEMS, at_least, &ranks[2]},
    {"aten::transpose.int", "(Tensor(a) self, int dim0, int dim1) -> Tensor", transpose},
    {"aten::swapdims", "(Tensor(a) self, int dim0, int dim1) -> Tensor", transpose},
    {"aten::swapaxes", "(Tensor(a) self, int axis0, int axis1) -> Tensor", transpose},
    {"aten::t", VIEW, reverse_dims},
    {"aten::numpy_T", VIEW, reverse_dims},
    {"aten::mT", VIEW, transpose_matrices},
    {"aten::mH", VIEW, adjoint},
    {"aten::matrix_H", VIEW, adjoint},
    {"aten::adjoint", VIEW, adjoint},
    {"aten::movedim.int", "(Tensor(a) self, int source, int destination) -> Tensor", move_dim},
    {"aten::moveaxis.int", "(Tensor(a) self, int source, int destination) -> Tensor", move_dim},
    {"aten::movedim.intlist", "(Tensor(a) self, int[] source, int[] destination) -> Tensor", move_dims},
    {"aten::moveaxis.intlist", "(Tensor(a) self, int[] source, int[] destination) -> Tensor", move_dims},
    {"aten::broadcast_to", "(Tensor(a) self, SymInt[] size) -> Tensor", broadcast_to},
    {"aten::expand_as", "(Tensor(a) self, Tensor other) -> Tensor", expand_as},
    {"aten::broadcast_tensors", VIEWS_OF_ITEMS, broadcast_tensors},
    {0}};
