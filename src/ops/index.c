// NumPy's advanced indexing: x[i, :, mask] and x[i, :, mask] = values.
//
// The indices broadcast to one shape, the "picks". A mask counts as a list of its true places. The picks'
// dimensions replace the indexed ones if those are adjacent, and else come first.
#include "ops/move.h"

enum { SELF, INDICES, VALUES, ACCUMULATE };

typedef struct {
  wk_type picks;
  wk_type selection; // the type of x[indices]
  int first_pick; // where the picks' dimensions start in it
  bool indexed[WK_MAX_RANK];
} indexing;

static bool is_absent(const wk_tensor *index) { return index->type.rank < 0; }

static bool is_mask(const wk_tensor *index) {
  return !is_absent(index) && (index->type.dtype == WICK_BOOL || index->type.dtype == WICK_UINT8);
}

static int dims_taken(const wk_tensor *index) { return is_mask(index) ? index->type.rank : 1; }

static wick_status check_index(wk_call *c, const wk_tensor *index, int dim) {
  const wk_type *self = &c->arg[SELF].tensor.type, *type = &index->type;
  WK_REQUIRE(c->err, dim + dims_taken(index) <= self->rank, "too many indices for %s",
             wk_type_text(c->sym, self).text);
  if (is_absent(index)) return WICK_OK;
  if (!is_mask(index)) {
    WK_REQUIRE(c->err, wk_is_integer(type->dtype), "indices must be integers or bools, got %s",
               wk_dtype_name(type->dtype));
    return WICK_OK;
  }
  bool fits = type->rank > 0;
  for (int d = 0; fits && d < type->rank; d++)
    fits = wk_dim_may_equal(c->sym, type->size[d], self->size[dim + d]);
  WK_REQUIRE(c->err, fits, "the mask %s does not match %s from dimension %d", wk_type_text(c->sym, type).text,
             wk_type_text(c->sym, self).text, dim);
  return WICK_OK;
}

// In the compiler, all masks together give the last of the picks one unknown size, unless other indices fix it.
static void add_unknown_picks(wk_symbols *sym, wk_type *picks, wk_dim most) {
  if (picks->rank == 0) *picks = (wk_type){picks->dtype, 1, {1}};
  wk_dim *last = &picks->size[picks->rank - 1];
  if (*last == 1) {
    *last = wk_dim_unknown(sym, 0, most);
  } else if (wk_dim_may_equal(sym, *last, 1)) {
    *last = wk_dim_unknown(sym, 0, wk_dim_max(sym, most, *last));
  }
}

static wick_status find_picks(wk_call *c, indexing *plan) {
  wk_dim most_true = -1;
  for (int i = 0, dim = 0; i < c->arg[INDICES].list.count; i++) {
    const wk_tensor *index = &c->arg[INDICES].list.tensors[i];
    WK_TRY(check_index(c, index, dim));
    for (int d = 0; d < dims_taken(index); d++) plan->indexed[dim++] = !is_absent(index);
    if (is_absent(index)) continue;
    if (!is_mask(index)) {
      WK_TRY(wk_broadcast(c->sym, &plan->picks, &index->type, c->err));
    } else if (c->sym) {
      most_true = wk_dim_max(c->sym, most_true, wk_numel(c->sym, &index->type));
    } else {
      WK_TRY(wk_broadcast(NULL, &plan->picks, &(wk_type){WICK_INT64, 1, {wk_count_nonzero(index)}}, c->err));
    }
  }
  if (most_true != -1) add_unknown_picks(c->sym, &plan->picks, most_true);
  return WICK_OK;
}

static wick_status plan_indexing(wk_call *c, indexing *plan) {
  const wk_type *self = &c->arg[SELF].tensor.type;
  *plan = (indexing){.picks = {WICK_INT64}, .selection = {self->dtype}};
  WK_TRY(find_picks(c, plan));
  int runs = 0;
  for (int d = 0; d < self->rank; d++) {
    if (!plan->indexed[d]) {
      plan->selection.size[plan->selection.rank++] = self->size[d];
    } else if (d == 0 || !plan->indexed[d - 1]) {
      plan->first_pick = runs++ == 0 ? d : 0;
    }
  }
  for (int d = 0; d < plan->picks.rank; d++)
    WK_TRY(wk_insert_dim(c, &plan->selection, plan->first_pick + d, plan->picks.size[d]));
  return WICK_OK;
}

// The offset in `target` of the mask's next true place after `*position`. It wraps round, as broadcasting asks.
static int64_t next_true(const wk_tensor *mask, int64_t *position, const wk_tensor *target, int dim) {
  int64_t count = wk_numel(NULL, &mask->type);
  for (int64_t tried = 0; tried < count; tried++) {
    *position = *position + 1 < count ? *position + 1 : 0;
    if (wk_is_nonzero_at(mask, wk_offset_of_nth(mask, *position))) break;
  }
  wk_tensor covered = *mask;
  for (int d = 0; d < mask->type.rank; d++) covered.stride[d] = target->stride[dim + d];
  return wk_offset_of_nth(&covered, *position);
}

static int64_t index_at(const wk_tensor *index, const int64_t *pick, int pick_rank) {
  int64_t offset = 0;
  for (int d = 0, missing = pick_rank - index->type.rank; d < index->type.rank; d++)
    if (index->type.size[d] != 1) offset += pick[missing + d] * index->stride[d];
  return wk_load_int(index->type.dtype, index->data, offset);
}

// The offset in `target` that the indices name at `pick`. `positions` holds how far each mask has been read.
static wick_status locate(wk_call *c, const wk_tensor *target, const int64_t *pick, int pick_rank,
                          int64_t *positions, int64_t *offset) {
  *offset = 0;
  for (int i = 0, dim = 0; i < c->arg[INDICES].list.count; i++) {
    const wk_tensor *index = &c->arg[INDICES].list.tensors[i];
    if (is_mask(index)) {
      *offset += next_true(index, &positions[i], target, dim);
    } else if (!is_absent(index)) {
      int64_t at = index_at(index, pick, pick_rank), size = target->type.size[dim];
      if (at < -size || at >= size) return wk_index_out_of_range(c, at, dim, size);
      *offset += (at < 0 ? at + size : at) * target->stride[dim];
    }
    dim += dims_taken(index);
  }
  return WICK_OK;
}

// Moves data between the indexed places of `target` and `selection`, which has the sizes of target[indices].
static wick_status move_picks(wk_call *c, const indexing *plan, const wk_tensor *target,
                              const wk_tensor *selection, bool writes, wk_merge merge) {
  if (!wk_has_elements(selection)) return WICK_OK;
  wk_tensor target_block = *target, block = *selection, places = {plan->picks};
  for (int d = target->type.rank - 1; d >= 0; d--)
    if (plan->indexed[d]) target_block = wk_at(&target_block, d, 0);
  for (int d = 0; d < plan->picks.rank; d++) {
    places.stride[d] = selection->stride[plan->first_pick + d];
    block = wk_at(&block, plan->first_pick, 0);
  }
  wk_mover mover =
      writes ? wk_mover_of(&target_block, &block, merge) : wk_mover_of(&block, &target_block, merge);
  int64_t pick[WK_MAX_RANK] = {0}, positions[WK_MAX_RANK];
  for (int i = 0; i < WK_MAX_RANK; i++) positions[i] = -1;
  do {
    int64_t there, here = wk_offset(&places, pick);
    WK_TRY(locate(c, target, pick, plan->picks.rank, positions, &there));
    wk_move_block(&mover, writes ? there : here, writes ? here : there);
  } while (wk_next_index(pick, &plan->picks));
  return WICK_OK;
}

static wick_status index_shape(wk_call *c) {
  indexing plan;
  WK_TRY(plan_indexing(c, &plan));
  return wk_set_result(c, 0, &plan.selection);
}

static wick_status index_run(wk_call *c) {
  indexing plan;
  WK_TRY(plan_indexing(c, &plan));
  return move_picks(c, &plan, &c->arg[SELF].tensor, &c->out[0].tensor, false, WK_REPLACE);
}

const wk_op wk_op_index = {"aten::index.Tensor", "aten::index.Tensor_out",
                           "(Tensor self, Tensor?[] indices) -> Tensor", index_shape, index_run};

static wick_status index_put_shape(wk_call *c) {
  indexing plan;
  WK_TRY(plan_indexing(c, &plan));
  WK_TRY(wk_check_assignable(c, &plan.selection, &c->arg[VALUES].tensor.type));
  return wk_shape_of_self(c);
}

static wick_status index_put_run(wk_call *c) {
  indexing plan;
  wk_merge merge = c->arg[ACCUMULATE].i ? WK_ACCUMULATE : WK_REPLACE;
  WK_TRY(wk_check_mergeable(c, merge));
  WK_TRY(plan_indexing(c, &plan));
  wk_copy(&c->out[0].tensor, &c->arg[SELF].tensor);
  wk_tensor values = wk_drop_leading_ones(&c->arg[VALUES].tensor, plan.selection.rank);
  values = wk_stretch(&values, &plan.selection);
  return move_picks(c, &plan, &c->out[0].tensor, &values, true, merge);
}

#define PUT_SCHEMA "(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor"
const wk_op wk_op_index_put = {"aten::index_put", "aten::index_put.out", PUT_SCHEMA,
                               index_put_shape,   index_put_run,         WK_IN_PLACE};
// An exported aten::index_put_ is derived from aten::index_put, so this one goes by another name.
const wk_op wk_op_index_put_ = {"executorch::index_put_", "aten::index_put_", PUT_SCHEMA,
                                index_put_shape,          index_put_run,      WK_WRITES_SELF};

// Unlike index_put, it takes no negative index.
enum { COPY_DIM = 1, COPY_INDEX, COPY_SOURCE };

static wick_status index_copy_shape(wk_call *c) {
  wk_type slices = c->arg[SELF].tensor.type;
  const wk_type *index = &c->arg[COPY_INDEX].tensor.type, *source = &c->arg[COPY_SOURCE].tensor.type;
  WK_REQUIRE(c->err, slices.rank > 0, "needs a tensor with at least one dimension");
  WK_TRY(wk_wrap_dim(&c->arg[COPY_DIM].i, slices.rank, c->err));
  WK_REQUIRE(c->err, index->rank == 1 && wk_is_integer(index->dtype),
             "needs a vector of integers as index, got %s", wk_type_text(c->sym, index).text);
  slices.size[c->arg[COPY_DIM].i] = index->size[0];
  WK_REQUIRE(c->err, wk_sizes_may_match(c->sym, source, &slices), "%s does not fit the place %s",
             wk_type_text(c->sym, source).text, wk_type_text(c->sym, &slices).text);
  return wk_shape_of_self(c);
}

static wick_status index_copy_run(wk_call *c) {
  const wk_tensor *out = &c->out[0].tensor, *index = &c->arg[COPY_INDEX].tensor,
                  *source = &c->arg[COPY_SOURCE].tensor;
  int dim = (int)c->arg[COPY_DIM].i;
  wk_copy(out, &c->arg[SELF].tensor);
  for (int64_t i = 0; i < index->type.size[0]; i++) {
    int64_t at = index_at(index, &i, 1);
    if (at < 0 || at >= out->type.size[dim]) return wk_index_out_of_range(c, at, dim, out->type.size[dim]);
    if (!wk_has_elements(source)) continue;
    wk_tensor to = wk_at(out, dim, at), from = wk_at(source, dim, i);
    wk_copy(&to, &from);
  }
  return WICK_OK;
}

const wk_op wk_op_index_copy = {
    "aten::index_copy", "wick::index_copy.out", "(Tensor self, int dim, Tensor index, Tensor source) -> Tensor",
    index_copy_shape,   index_copy_run,         WK_IN_PLACE};
