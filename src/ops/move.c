#include "ops/move.h"

#include <string.h>

#include "ops/arithmetic.h"

wick_status wk_sizes_from_list(wk_call *c, const wk_arg *list, wk_type *type) {
  WK_REQUIRE(c->err, list->list.count <= WK_MAX_RANK, "%d dimensions are asked for; the most is %d",
             list->list.count, WK_MAX_RANK);
  type->rank = list->list.count;
  for (int d = 0; d < type->rank; d++) type->size[d] = list->list.ints[d];
  return WICK_OK;
}

wick_status wk_check_sizes(wk_call *c, const wk_type *type) {
  for (int d = 0; d < type->rank; d++)
    WK_REQUIRE(c->err, wk_dim_may_be_at_most(c->sym, 0, type->size[d]), "dimension %d would have the size %s",
               d, wk_dim_text(c->sym, type->size[d]).text);
  return WICK_OK;
}

wick_status wk_check_index_dtype(wk_call *c, const wk_type *index) {
  WK_REQUIRE(c->err, index->dtype == WICK_INT64 || index->dtype == WICK_INT32,
             "indices must be int64 or int32, got %s", wk_dtype_name(index->dtype));
  return WICK_OK;
}

wick_status wk_insert_dim(wk_call *c, wk_type *type, int dim, wk_dim size) {
  WK_REQUIRE(c->err, type->rank < WK_MAX_RANK, "the result would have more than %d dimensions", WK_MAX_RANK);
  for (int d = type->rank++; d > dim; d--) type->size[d] = type->size[d - 1];
  type->size[dim] = size;
  return WICK_OK;
}

void wk_remove_dim(wk_type *type, int dim) {
  type->rank--;
  for (int d = dim; d < type->rank; d++) type->size[d] = type->size[d + 1];
}

wick_status wk_check_assignable(wk_call *c, const wk_type *to, const wk_type *from) {
  for (int back = 1; back <= from->rank; back++) {
    wk_dim size = from->size[from->rank - back], target = back <= to->rank ? to->size[to->rank - back] : 1;
    WK_REQUIRE(c->err, wk_dim_may_equal(c->sym, size, 1) || wk_dim_may_equal(c->sym, size, target),
               "%s does not broadcast to %s", wk_type_text(c->sym, from).text, wk_type_text(c->sym, to).text);
  }
  return WICK_OK;
}

wick_status wk_shape_of_self(wk_call *c) { return wk_set_result(c, 0, &c->arg[0].tensor.type); }

wk_tensor wk_at_least_1d(const wk_tensor *t) {
  if (t->type.rank > 0) return *t;
  return (wk_tensor){{t->type.dtype, 1, {1}}, {1}, t->data};
}

wk_tensor wk_drop_leading_ones(const wk_tensor *t, int rank) {
  wk_tensor rest = *t;
  while (rest.type.rank > rank) rest = wk_at(&rest, 0, 0);
  return rest;
}

wk_tensor wk_reversed(const wk_tensor *t, int dim) {
  wk_tensor view = *t;
  view.data = wk_element(t, (t->type.size[dim] - 1) * t->stride[dim]);
  view.stride[dim] = -t->stride[dim];
  return view;
}

int64_t wk_offset_of_nth(const wk_tensor *t, int64_t position) {
  int64_t offset = 0;
  for (int d = t->type.rank - 1; d > 0; d--) {
    offset += position % t->type.size[d] * t->stride[d];
    position /= t->type.size[d];
  }
  return t->type.rank > 0 ? offset + position * t->stride[0] : 0;
}

bool wk_is_nonzero_at(const wk_tensor *t, int64_t offset) {
  wick_dtype dtype = t->type.dtype;
  if (!wk_is_complex(dtype)) return wk_load_real(dtype, t->data, offset) != 0;
  wick_dtype part = wk_part_dtype(dtype);
  return wk_load_real(part, t->data, 2 * offset) != 0 || wk_load_real(part, t->data, 2 * offset + 1) != 0;
}

int64_t wk_count_nonzero(const wk_tensor *t) {
  int64_t count = 0, index[WK_MAX_RANK] = {0};
  for (bool more = wk_has_elements(t); more; more = wk_next_index(index, &t->type))
    count += wk_is_nonzero_at(t, wk_offset(t, index));
  return count;
}

wick_status wk_copy_self(wk_call *c) {
  wk_copy(&c->out[0].tensor, &c->arg[0].tensor);
  return WICK_OK;
}

wick_status wk_copy_view(wk_call *c) {
  wk_tensor view;
  if (wk_has_elements(&c->out[0].tensor) && c->op->view(c, &view)) wk_copy(&c->out[0].tensor, &view);
  return WICK_OK;
}

// `t`, which is dense, with the sizes of `shape`.
static wk_tensor dense_like(const wk_tensor *t, const wk_type *shape) {
  wk_type type = *shape;
  type.dtype = t->type.dtype;
  return wk_dense(&type, t->data);
}

void wk_copy_reshaped(const wk_tensor *to, const wk_tensor *from) {
  int64_t count = wk_numel(NULL, &to->type);
  if (count == 0) return;
  if (wk_is_dense(from)) {
    wk_tensor source = dense_like(from, &to->type);
    wk_copy(to, &source);
  } else if (wk_is_dense(to)) {
    wk_tensor target = dense_like(to, &from->type);
    wk_copy(&target, from);
  } else {
    wk_mover mover = wk_element_mover(to, from, WK_REPLACE);
    for (int64_t i = 0; i < count; i++)
      wk_move_block(&mover, wk_offset_of_nth(to, i), wk_offset_of_nth(from, i));
  }
}

void wk_copy_scalar(const wk_tensor *to, const wk_arg *scalar) {
  union {
    int64_t i;
    double parts[2];
  } value = {.parts = {0, 0}};
  if (scalar->kind == WK_FLOAT) {
    wk_store_real(to->type.dtype, &value, 0, scalar->f);
  } else {
    wk_store_int(to->type.dtype, &value, 0, scalar->i);
  }
  wk_copy(to, &(wk_tensor){{to->type.dtype}, .data = &value});
}

wk_mover wk_mover_of(const wk_tensor *to, const wk_tensor *from, wk_merge merge) {
  wk_mover mover = {*to, *from, merge, wk_dtype_size(to->type.dtype), 0};
  if (merge == WK_REPLACE && to->type.dtype == from->type.dtype && wk_is_dense(to) && wk_is_dense(from))
    mover.run_bytes = wk_type_bytes(&to->type);
  return mover;
}

wk_mover wk_element_mover(const wk_tensor *to, const wk_tensor *from, wk_merge merge) {
  wk_tensor target = {{to->type.dtype}, .data = to->data}, source = {{from->type.dtype}, .data = from->data};
  return wk_mover_of(&target, &source, merge);
}

wick_status wk_check_mergeable(wk_call *c, wk_merge merge) {
  WK_REQUIRE_SUPPORT(c->err, merge == WK_REPLACE || !wk_is_complex(c->out[0].tensor.type.dtype),
                     "cannot accumulate complex values");
  return WICK_OK;
}

static wk_real merge_reals(wk_merge merge, wk_real old, wk_real given) {
  switch (merge) {
    case WK_ACCUMULATE: return old + given;
    case WK_MULTIPLY: return old * given;
    case WK_KEEP_GREATER: return wk_real_max(old, given);
    default: return wk_real_min(old, given);
  }
}

static int64_t merge_ints(wk_merge merge, int64_t old, int64_t given) {
  switch (merge) {
    case WK_ACCUMULATE: return wk_int_add(old, given);
    case WK_MULTIPLY: return wk_int_mul(old, given);
    case WK_KEEP_GREATER: return wk_int_max(old, given);
    default: return wk_int_min(old, given);
  }
}

static void merge_element(const wk_mover *m, int64_t to, int64_t from) {
  wick_dtype dtype = m->to.type.dtype, source = m->from.type.dtype;
  void *data = m->to.data;
  if (wk_is_float(dtype)) {
    wk_real given = wk_load_real(source, m->from.data, from);
    wk_store_real(dtype, data, to, merge_reals(m->merge, wk_load_real(dtype, data, to), given));
  } else {
    int64_t given = wk_load_int(source, m->from.data, from);
    wk_store_int(dtype, data, to, merge_ints(m->merge, wk_load_int(dtype, data, to), given));
  }
}

void wk_move_block(const wk_mover *mover, int64_t to_offset, int64_t from_offset) {
  if (mover->run_bytes) {
    char *to = (char *)mover->to.data + to_offset * (int64_t)mover->element_bytes;
    const char *from = (const char *)mover->from.data + from_offset * (int64_t)mover->element_bytes;
    memmove(to, from, mover->run_bytes);
  } else if (mover->merge == WK_REPLACE) {
    wk_tensor to = mover->to, from = mover->from;
    to.data = wk_element(&to, to_offset);
    from.data = wk_element(&from, from_offset);
    wk_copy(&to, &from);
  } else if (mover->to.type.rank == 0) {
    merge_element(mover, to_offset, from_offset);
  } else {
    int64_t index[WK_MAX_RANK] = {0};
    for (bool more = wk_has_elements(&mover->to); more; more = wk_next_index(index, &mover->to.type))
      merge_element(mover, to_offset + wk_offset(&mover->to, index),
                    from_offset + wk_offset(&mover->from, index));
  }
}

wick_status wk_index_out_of_range(wk_call *c, int64_t index, int dim, int64_t size) {
  return wk_fail(c->err, WICK_BAD_INPUT, "index %lld is out of range for dimension %d of size %lld",
                 (long long)index, dim, (long long)size);
}
