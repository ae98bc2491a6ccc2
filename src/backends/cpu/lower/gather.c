// gather, index_select, and indexing by one integer tensor.
#include "backends/cpu/lower/lowerer.h"

enum { X, DIM, INDICES, INDEX_LIST = 1 };

static bool knows(const wk_op *op) {
  return op == &wk_op_gather || op == &wk_op_index_select || op == &wk_op_index;
}

wk_val wk_cpu_sole_index(wk_val list, int *dim) {
  wk_val found = NULL;
  for (int i = 0; i < list->count; i++) {
    if (wk_is_none(list->item[i])) continue;
    if (found) return NULL;
    found = list->item[i];
    *dim = i;
  }
  return found;
}

static wk_val indices_of(const wk_node *n, int *dim) {
  if (n->op == &wk_op_index) return wk_cpu_sole_index(n->in[INDEX_LIST], dim);
  *dim = wk_cpu_dim(n->in[DIM], n->in[X]->type.rank);
  return n->in[INDICES];
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  (void)g;
  int dim, rank = n->in[X]->type.rank;
  wk_val indices = indices_of(n, &dim);
  WK_REQUIRE_SUPPORT(why, indices && (indices->type.dtype == WICK_INT64 || indices->type.dtype == WICK_INT32),
                     "it is indexed by a mask or by several tensors; needs one of integers");
  if (n->op == &wk_op_gather) WK_TRY(wk_cpu_needs_rank(indices, rank, rank, why));
  return wk_cpu_needs_rank(n->in[X], 1, WK_MAX_RANK, why);
}

// The same indices for every position along the other dimensions.
static wk_cpu_view along(wk_cpu_lowerer *l, wk_cpu_view indices, const wk_type *x, int dim) {
  wk_cpu_view flat = wk_cpu_reshaped(l, indices, &WK_CPU_FLOATS(wk_numel(l->sym, &indices.type)));
  wk_cpu_view spread = {flat.buffer, *x, flat.offset};
  spread.type.dtype = flat.type.dtype;
  spread.type.size[dim] = flat.type.size[0];
  spread.stride[dim] = flat.stride[0];
  return spread;
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  int dim = 0, order[WK_MAX_RANK];
  wk_cpu_view x = wk_cpu_view_of(l, n->in[X]);
  wk_cpu_view indices = wk_cpu_view_of(l, indices_of(n, &dim));
  if (n->op != &wk_op_gather) indices = along(l, indices, &x.type, dim);
  wk_type type = indices.type;
  type.dtype = x.type.dtype;
  wk_cpu_order_of(l->sym, &x, order);
  wk_cpu_view y = wk_cpu_new(l, &type, x.type.size[dim] == 1 ? NULL : order);
  wk_cpu_gathering p = {(uint32_t)dim, n->op == &wk_op_index};
  WK_CPU_STEP(l, gather, wk_short_name(l->job, n), &p, x, indices, y);
  wk_cpu_bind(l, n->out[0], wk_cpu_reshaped(l, y, &n->out[0]->type));
}

const wk_cpu_family wk_cpu_gathers = {knows, supports, lower};
