// The rotary embedding.
#include "backends/cpu/lower/lowerer.h"

enum { X, COSINES, SINES, INTERLEAVED };

static bool knows(const wk_op *op) { return op == &wk_op_rotary; }

// With three dimensions of rows, in `order`, which has the columns last.
static wk_cpu_view as_rows(wk_cpu_lowerer *l, wk_cpu_view view, const wk_type *x, const int *order) {
  wk_type shape = *x;
  int last = shape.rank - 1;
  shape.size[last] = view.type.size[view.type.rank - 1];
  view = wk_cpu_permuted(wk_cpu_stretched(l->sym, view, &shape), order);
  const wk_dim *size = view.type.size;
  return wk_cpu_as_rows(
      l, view,
      &WK_CPU_FLOATS(wk_cpu_product(l->sym, &view.type, 0, last - 2), last > 1 ? size[last - 2] : 1,
                     last > 0 ? size[last - 1] : 1, size[last]));
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  const wk_type *type = &n->out[0]->type;
  wk_cpu_view rows = wk_cpu_without(wk_cpu_view_of(l, n->in[X]), type->rank - 1), views[4];
  int order[WK_MAX_RANK];
  wk_cpu_order_of(l->sym, &rows, order);
  order[type->rank - 1] = type->rank - 1;
  for (int i = X; i <= SINES; i++) views[i] = as_rows(l, wk_cpu_view_of(l, n->in[i]), type, order);
  wk_cpu_bind(l, n->out[0], wk_cpu_new(l, type, order));
  views[3] = as_rows(l, wk_cpu_view_of(l, n->out[0]), type, order);
  uint32_t interleaved = n->in[INTERLEAVED]->i != 0;
  wk_cpu_add_step(l, WK_CPU_STEP_rotary, "rotary", views, 3, 1, &interleaved, sizeof interleaved);
}

const wk_cpu_family wk_cpu_rotaries = {knows, wk_cpu_needs_float32, lower};
