// Operators that only change strides. They cost a copy only when a reshape cannot be read from the old ones.
#include "backends/cpu/lower/lowerer.h"

enum { X, DIM, WINDOW_STEP = 3 };
enum { ALONG, START, END, STEP, INDEX = START }; // of a place

static bool knows(const wk_op *op) {
  return op == &wk_op_view || op == &wk_op_permute || op == &wk_op_slice || op == &wk_op_select ||
         op == &wk_op_expand || op == &wk_op_clone || op == &wk_op_unfold;
}

wick_status wk_cpu_needs_place(const wk_graph *g, wk_val x, const wk_val *place, bool selects,
                               wick_error *why) {
  if (!selects) return wk_cpu_needs_small(g, place[STEP], "the step", why);
  const wk_type *type = &x->type;
  wk_dim size = type->size[wk_cpu_dim(place[ALONG], type->rank)], index = place[INDEX]->i;
  WK_REQUIRE_SUPPORT(
      why,
      wk_dim_less(g->sym, index, size) == 1 && wk_dim_less(g->sym, wk_dim_add(g->sym, index, size), 0) == 0,
      "index %s may be outside a dimension of size %s; needs one that is surely inside",
      wk_dim_text(g->sym, index).text, wk_dim_text(g->sym, size).text);
  return WICK_OK;
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  if (n->op == &wk_op_slice || n->op == &wk_op_select)
    return wk_cpu_needs_place(g, n->in[X], n->in + DIM, n->op == &wk_op_select, why);
  if (n->op == &wk_op_unfold) {
    const wk_type *windows = &n->out[0]->type;
    WK_TRY(wk_cpu_needs_rank(n->in[X], 1, WK_MAX_RANK, why));
    WK_REQUIRE_SUPPORT(why,
                       wk_dim_range(g->sym, windows->size[wk_cpu_dim(n->in[DIM], windows->rank - 1)]).min > 0,
                       "its window may be longer than the input; needs one that surely fits");
    return wk_cpu_needs_small(g, n->in[WINDOW_STEP], "the step", why);
  }
  return WICK_OK;
}

// A Python index or bound, as a position in [0, size].
static wk_dim position(wk_symbols *sym, wk_val bound, wk_dim size, wk_dim absent) {
  if (wk_is_none(bound)) return absent;
  if (bound->i == INT64_MAX) return size;
  wk_dim from_end = wk_dim_max(sym, wk_dim_add(sym, bound->i, size), 0);
  return wk_dim_choose(sym, wk_dim_less(sym, bound->i, 0), from_end, wk_dim_min(sym, bound->i, size));
}

wk_cpu_view wk_cpu_place_in(wk_symbols *sym, wk_cpu_view x, const wk_val *place, bool selects) {
  int dim = wk_cpu_dim(place[ALONG], x.type.rank);
  wk_dim size = x.type.size[dim], start = position(sym, place[START], size, 0);
  if (selects) return wk_cpu_without(wk_cpu_sliced(sym, x, dim, start, 1, 1), dim);
  wk_dim length = wk_dim_max(sym, wk_dim_sub(sym, position(sym, place[END], size, size), start), 0);
  return wk_cpu_sliced(sym, x, dim, start, wk_dim_div_up(sym, length, place[STEP]->i), place[STEP]->i);
}

static wk_cpu_view viewed(wk_cpu_lowerer *l, const wk_node *n, wk_cpu_view x) {
  const wk_type *type = &n->out[0]->type;
  if (n->op == &wk_op_clone) return x;
  if (n->op == &wk_op_view) return wk_cpu_reshaped_image(l, x, type);
  if (n->op == &wk_op_expand) return wk_cpu_stretched(l->sym, x, type);
  if (n->op == &wk_op_permute) {
    int order[WK_MAX_RANK];
    for (int d = 0; d < type->rank; d++) order[d] = wk_cpu_dim(n->in[1]->item[d], type->rank);
    return wk_cpu_permuted(x, order);
  }
  if (n->op == &wk_op_unfold) {
    int dim = wk_cpu_dim(n->in[DIM], x.type.rank);
    x.stride[x.type.rank] = x.stride[dim];
    x.stride[dim] = wk_dim_mul(l->sym, x.stride[dim], n->in[WINDOW_STEP]->i);
  } else {
    x = wk_cpu_place_in(l->sym, x, n->in + DIM, n->op == &wk_op_select);
  }
  x.type = *type;
  return x;
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  wk_cpu_bind(l, n->out[0], viewed(l, n, wk_cpu_view_of(l, n->in[X])));
}

const wk_cpu_family wk_cpu_views = {knows, supports, lower};
