// Reading and writing along one dimension at the positions that a tensor holds.
#include <string.h>

#include "ops/move.h"

enum { SELF, DIM, INDEX, SOURCE, REDUCTION };

// Copies slices of `self` along `dim`. In `out`, the dimensions of `index` take the place of that one.
static wick_status take_slices(wk_call *c, const wk_tensor *out, const wk_tensor *self, int dim,
                               const wk_tensor *index) {
  if (!wk_has_elements(out)) return WICK_OK;
  wk_tensor places = *index, slice = *out;
  for (int d = 0; d < index->type.rank; d++) {
    places.stride[d] = out->stride[dim + d];
    slice = wk_at(&slice, dim, 0);
  }
  wk_tensor first = wk_at(self, dim, 0);
  wk_mover mover = wk_mover_of(&slice, &first, WK_REPLACE);
  int64_t at[WK_MAX_RANK] = {0}, size = self->type.size[dim];
  do {
    int64_t i = wk_load_int(index->type.dtype, index->data, wk_offset(index, at));
    if (i < 0 || i >= size) return wk_index_out_of_range(c, i, dim, size);
    wk_move_block(&mover, wk_offset(&places, at), i * self->stride[dim]);
  } while (wk_next_index(at, &index->type));
  return WICK_OK;
}

enum { WEIGHT, TOKENS };

static wick_status embedding_shape(wk_call *c) {
  const wk_type *weight = &c->arg[WEIGHT].tensor.type;
  wk_type t = c->arg[TOKENS].tensor.type;
  WK_REQUIRE(c->err, weight->rank == 2, "the weight must be a matrix, got %s",
             wk_type_text(c->sym, weight).text);
  WK_TRY(wk_check_index_dtype(c, &t));
  WK_TRY(wk_insert_dim(c, &t, t.rank, weight->size[1]));
  t.dtype = weight->dtype;
  return wk_set_result(c, 0, &t);
}

static wick_status embedding_run(wk_call *c) {
  return take_slices(c, &c->out[0].tensor, &c->arg[WEIGHT].tensor, 0, &c->arg[TOKENS].tensor);
}

const wk_op wk_op_embedding = {
    "aten::embedding", "aten::embedding.out",
    "(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, "
    "bool sparse=False) -> Tensor",
    embedding_shape, embedding_run};

static wick_status index_select_shape(wk_call *c) {
  const wk_type *index = &c->arg[INDEX].tensor.type;
  wk_type t = c->arg[SELF].tensor.type;
  WK_TRY(wk_wrap_dim(&c->arg[DIM].i, t.rank, c->err));
  WK_TRY(wk_check_index_dtype(c, index));
  wk_dim count = wk_numel(c->sym, index);
  WK_REQUIRE(c->err, index->rank <= 1 && (t.rank > 0 || wk_dim_may_equal(c->sym, count, 1)),
             "the index %s does not suit %s", wk_type_text(c->sym, index).text, wk_type_text(c->sym, &t).text);
  if (t.rank > 0) t.size[c->arg[DIM].i] = count;
  return wk_set_result(c, 0, &t);
}

static wick_status index_select_run(wk_call *c) {
  wk_tensor out = wk_at_least_1d(&c->out[0].tensor), self = wk_at_least_1d(&c->arg[SELF].tensor);
  wk_tensor index = wk_at_least_1d(&c->arg[INDEX].tensor);
  return take_slices(c, &out, &self, (int)c->arg[DIM].i, &index);
}

const wk_op wk_op_index_select = {"aten::index_select", "aten::index_select.out",
                                  "(Tensor self, int dim, Tensor index) -> Tensor", index_select_shape,
                                  index_select_run};

// The index must have the rank of `other` and, but along `free_dim`, no greater sizes. 0-d counts as 1-d.
static wick_status check_index_within(wk_call *c, const wk_tensor *other, int64_t free_dim) {
  wk_type index = wk_at_least_1d(&c->arg[INDEX].tensor).type, outer = wk_at_least_1d(other).type;
  if (wk_numel(c->sym, &index) == 0) return WICK_OK;
  WK_TRY(wk_check_index_dtype(c, &index));
  bool fits = index.rank == outer.rank;
  for (int d = 0; fits && d < index.rank; d++)
    fits = d == free_dim || wk_dim_may_be_at_most(c->sym, index.size[d], outer.size[d]);
  WK_REQUIRE(c->err, fits, "the index %s does not fit within %s", wk_type_text(c->sym, &index).text,
             wk_type_text(c->sym, &other->type).text);
  return WICK_OK;
}

// Each element of the index pairs its own place in one tensor with the place that it names in the other.
static wick_status move_by_index(wk_call *c, const wk_tensor *to, const wk_tensor *from, bool scatters,
                                 wk_merge merge) {
  wk_tensor index = wk_at_least_1d(&c->arg[INDEX].tensor);
  if (!wk_has_elements(&index)) return WICK_OK;
  wk_tensor named = wk_at_least_1d(scatters ? to : from), plain = wk_at_least_1d(scatters ? from : to);
  wk_mover mover = wk_element_mover(to, from, merge);
  int dim = (int)c->arg[DIM].i, last = index.type.rank - 1;
  int64_t size = named.type.size[dim], step = named.stride[dim], length = index.type.size[last];
  int64_t at[WK_MAX_RANK] = {0};
  named.stride[dim] = 0;
  index.type.size[last] = 1;
  do {
    int64_t index_row = wk_offset(&index, at), named_row = wk_offset(&named, at),
            plain_row = wk_offset(&plain, at);
    for (int64_t j = 0; j < length; j++) {
      int64_t i = wk_load_int(index.type.dtype, index.data, index_row + j * index.stride[last]);
      if (i < 0 || i >= size) return wk_index_out_of_range(c, i, dim, size);
      int64_t there = named_row + j * named.stride[last] + i * step, here = plain_row + j * plain.stride[last];
      wk_move_block(&mover, scatters ? there : here, scatters ? here : there);
    }
  } while (wk_next_index(at, &index.type));
  return WICK_OK;
}

static wick_status gather_shape(wk_call *c) {
  WK_TRY(wk_wrap_dim(&c->arg[DIM].i, c->arg[SELF].tensor.type.rank, c->err));
  WK_TRY(check_index_within(c, &c->arg[SELF].tensor, c->arg[DIM].i));
  wk_type t = c->arg[INDEX].tensor.type;
  t.dtype = c->arg[SELF].tensor.type.dtype;
  return wk_set_result(c, 0, &t);
}

static wick_status gather_run(wk_call *c) {
  return move_by_index(c, &c->out[0].tensor, &c->arg[SELF].tensor, false, WK_REPLACE);
}

const wk_op wk_op_gather = {"aten::gather", "aten::gather.out",
                            "(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor",
                            gather_shape, gather_run};

static wick_status scatter_shape(wk_call *c) {
  WK_TRY(wk_wrap_dim(&c->arg[DIM].i, c->arg[SELF].tensor.type.rank, c->err));
  WK_TRY(check_index_within(c, &c->arg[SELF].tensor, c->arg[DIM].i));
  if (c->arg[SOURCE].kind == WK_TENSOR) WK_TRY(check_index_within(c, &c->arg[SOURCE].tensor, -1));
  return wk_shape_of_self(c);
}

static wick_status scatter_with(wk_call *c, const wk_tensor *source, wk_merge merge) {
  const wk_tensor *out = &c->out[0].tensor;
  WK_TRY(wk_check_mergeable(c, merge));
  wk_copy(out, &c->arg[SELF].tensor);
  return move_by_index(c, out, source, true, merge);
}

static wick_status scatter_run(wk_call *c) { return scatter_with(c, &c->arg[SOURCE].tensor, WK_REPLACE); }

static wick_status scatter_add_run(wk_call *c) {
  return scatter_with(c, &c->arg[SOURCE].tensor, WK_ACCUMULATE);
}

static wick_status scatter_value_run(wk_call *c) {
  double room[2];
  wk_tensor value = {{c->out[0].tensor.type.dtype}, .data = room};
  wk_copy_scalar(&value, &c->arg[SOURCE]);
  value = wk_stretch(&value, &c->arg[INDEX].tensor.type);
  return scatter_with(c, &value, WK_REPLACE);
}

#define SCATTER_SCHEMA "(Tensor self, int dim, Tensor index, Tensor src) -> Tensor"
const wk_op wk_op_scatter = {
    "aten::scatter.src", "aten::scatter.src_out", SCATTER_SCHEMA, scatter_shape, scatter_run, WK_IN_PLACE};
const wk_op wk_op_scatter_add = {"aten::scatter_add", "aten::scatter_add.out", SCATTER_SCHEMA,
                                 scatter_shape,       scatter_add_run,         WK_IN_PLACE};
const wk_op wk_op_scatter_value = {"aten::scatter.value",
                                   "aten::scatter.value_out",
                                   "(Tensor self, int dim, Tensor index, Scalar value) -> Tensor",
                                   scatter_shape,
                                   scatter_value_run,
                                   WK_IN_PLACE};

// WK_REPLACE if the name is unknown.
static wk_merge merge_named(const char *name) {
  if (strcmp(name, "prod") == 0) return WK_MULTIPLY;
  if (strcmp(name, "amax") == 0) return WK_KEEP_GREATER;
  return strcmp(name, "amin") == 0 ? WK_KEEP_LESSER : WK_REPLACE;
}

static wick_status scatter_merge_shape(wk_call *c) {
  WK_REQUIRE(c->err, merge_named(c->arg[REDUCTION].s) != WK_REPLACE, "needs prod, amax or amin, got '%s'",
             c->arg[REDUCTION].s);
  return scatter_shape(c);
}

static wick_status scatter_merge_run(wk_call *c) {
  return scatter_with(c, &c->arg[SOURCE].tensor, merge_named(c->arg[REDUCTION].s));
}

const wk_op wk_op_scatter_merge = {"wick::scatter_merge",
                                   "wick::scatter_merge.out",
                                   "(Tensor self, int dim, Tensor index, Tensor src, str reduce) -> Tensor",
                                   scatter_merge_shape,
                                   scatter_merge_run,
                                   WK_IN_PLACE};
