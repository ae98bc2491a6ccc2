// Operators that give a tensor back with a part of it replaced, as a cache is written. Each is a copy and then
// a write into that copy, which in_place.c may drop.
#include "backends/cpu/lower/lowerer.h"

enum { X, SOURCE, PLACE, DIM = 1, INDICES, VALUES, INDEX_LIST = 1, LISTED_VALUES, ACCUMULATE };

static bool is_scatter(const wk_op *op) { return op == &wk_op_slice_scatter || op == &wk_op_select_scatter; }
static bool knows(const wk_op *op) {
  return is_scatter(op) || op == &wk_op_index_put || op == &wk_op_index_copy;
}

static wk_val indices_of(const wk_node *n, int *dim) {
  if (n->op == &wk_op_index_put) return wk_cpu_sole_index(n->in[INDEX_LIST], dim);
  *dim = wk_cpu_dim(n->in[DIM], n->in[X]->type.rank);
  return n->in[INDICES];
}

static wk_val source_of(const wk_node *n) {
  return n->in[is_scatter(n->op) ? SOURCE : n->op == &wk_op_index_put ? LISTED_VALUES : VALUES];
}

static wick_status supports_put(const wk_graph *g, const wk_node *n, wick_error *why) {
  int dim = 0;
  wk_val indices = indices_of(n, &dim);
  WK_REQUIRE_SUPPORT(why, indices && indices->type.dtype == WICK_INT64,
                     "it is indexed by a mask, by narrow integers or by several tensors; needs one of int64");
  WK_REQUIRE_SUPPORT(why, n->op == &wk_op_index_copy || n->in[ACCUMULATE]->i == 0,
                     "it adds to what is there; needs to replace it");
  WK_REQUIRE_SUPPORT(why, wk_dim_range(g->sym, n->in[X]->type.size[dim]).min > 0,
                     "the indexed dimension may be empty; needs at least one place");
  return wk_cpu_needs_rank(source_of(n), 0, n->in[X]->type.rank + indices->type.rank - 1, why);
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  wick_dtype dtype = n->in[X]->type.dtype, given = source_of(n)->type.dtype;
  WK_REQUIRE_SUPPORT(why, given == dtype, "it writes %s into %s; needs one dtype", wk_dtype_name(given),
                     wk_dtype_name(dtype));
  if (!is_scatter(n->op)) return supports_put(g, n, why);
  return wk_cpu_needs_place(g, n->in[X], n->in + PLACE, n->op == &wk_op_select_scatter, why);
}

// Whether `part` is the very place that `scatter` writes.
static bool is_place_of(const wk_node *scatter, wk_val part) {
  const wk_node *view = wk_made_by(part, scatter->op == &wk_op_slice_scatter ? &wk_op_slice : &wk_op_select);
  if (!view || view->in[X] != scatter->in[X]) return false;
  for (int i = 1; i < view->in_count; i++) {
    wk_val read = view->in[i], written = scatter->in[PLACE + i - 1];
    if (read->kind != written->kind || read->i != written->i) return false;
  }
  return true;
}

// x[layer][:, positions] = keys is an update of a part, which is then scattered back: it is one write.
static void fuse(wk_cpu_lowerer *l, wk_cpu_group *group) {
  for (const wk_node *n = group->last; is_scatter(n->op);) {
    const wk_node *inner = n->in[SOURCE]->producer;
    const wk_node *const *users;
    if (!inner || !knows(inner->op) || n->in[SOURCE]->uses != 1 || !is_place_of(n, inner->in[X])) return;
    // The inner one is in this partition if that is where its operand is read.
    size_t count = wk_cpu_users(l, inner->in[X], &users), at = 0;
    while (at < count && users[at] != inner) at++;
    if (at == count || wk_cpu_family_of(l->graph, inner, NULL) != &wk_cpu_updates) return;
    wk_cpu_join(l, group, inner);
    n = inner;
  }
}

static void put(wk_cpu_lowerer *l, const wk_node *n, wk_cpu_view into) {
  int dim = 0;
  wk_cpu_view indices = wk_cpu_view_of(l, indices_of(n, &dim));
  wk_type selection = {into.type.dtype}, merged = into.type;
  for (int d = 0; d < into.type.rank; d++) {
    if (d != dim) selection.size[selection.rank++] = into.type.size[d];
    for (int i = 0; d == dim && i < indices.type.rank; i++)
      selection.size[selection.rank++] = indices.type.size[i];
  }
  merged.size[dim] = wk_numel(l->sym, &indices.type);
  wk_cpu_view values = wk_cpu_view_of(l, source_of(n));
  if (n->op == &wk_op_index_put)
    values = wk_cpu_reshaped(l, wk_cpu_stretched(l->sym, values, &selection), &merged);
  indices = wk_cpu_reshaped(l, indices, &WK_CPU_FLOATS(merged.size[dim]));
  wk_cpu_gathering p = {(uint32_t)dim, n->op == &wk_op_index_put};
  WK_CPU_STEP(l, put, wk_short_name(l->job, n), &p, values, indices, into);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *outer = group->last, *inner = group->nodes.at[group->nodes.count - 1];
  wk_cpu_view y = wk_cpu_new(l, &outer->out[0]->type, NULL), part = y;
  wk_cpu_copy(l, "copy", wk_cpu_view_of(l, outer->in[X]), y);
  l->steps.at[l->steps.count - 1].spares_original = true;
  for (size_t i = 0; i < group->nodes.count && is_scatter(group->nodes.at[i]->op); i++) {
    const wk_node *n = group->nodes.at[i];
    part = wk_cpu_place_in(l->sym, part, n->in + PLACE, n->op == &wk_op_select_scatter);
  }
  if (is_scatter(inner->op))
    wk_cpu_copy(l, wk_short_name(l->job, inner), wk_cpu_view_of(l, inner->in[SOURCE]), part);
  else
    put(l, inner, part);
  wk_cpu_bind(l, outer->out[0], y);
}

const wk_cpu_family wk_cpu_updates = {knows, supports, lower, fuse, .backwards = true};
