// Finds the residual add and the activation that a product can do as it stores.
#include "backends/cpu/lower/lowerer.h"

static wk_val residual_in(const wk_graph *g, const wk_node *n, wk_val v) {
  double alpha;
  if (n->op != &wk_op_add || !wk_known_number(g, n->in[2], &alpha) || alpha != 1) return NULL;
  wk_val other = n->in[n->in[0] == v];
  return other->type.dtype == WICK_FLOAT32 && wk_same_sizes(&other->type, &v->type) ? other : NULL;
}

bool wk_cpu_keeps_rows(const wk_node *n) {
  const wk_type *from = &n->in[0]->type, *to = &n->out[0]->type;
  return n->op == &wk_op_view && from->rank > 0 && to->rank > 0 &&
         from->size[from->rank - 1] == to->size[to->rank - 1];
}

wk_cpu_epilogue wk_cpu_fuse_epilogue(wk_cpu_lowerer *l, wk_cpu_group *group, unsigned flags) {
  wk_cpu_epilogue e = {.result = group->last->out[0], .suffix = ""};
  for (bool activated = false; !activated;) {
    const wk_node *next = flags & WK_CPU_THROUGH_VIEWS ? wk_cpu_free_user(l, e.result, &wk_cpu_views) : NULL;
    if (!next || !wk_cpu_keeps_rows(next)) {
      next = wk_cpu_free_user(l, e.result, &wk_cpu_elementwise);
      if (!next) break;
      wk_val residual =
          flags & WK_CPU_WITH_RESIDUAL && !e.residual ? residual_in(l->graph, next, e.result) : NULL;
      activated = wk_cpu_function_of(l->graph, next, &e.activation);
      if (!residual && !activated) break;
      if (residual) e.residual = residual;
      e.suffix = wk_printf(l->job, "%s+%s", e.suffix, wk_short_name(l->job, next));
    }
    wk_cpu_join(l, group, next);
    e.result = next->out[0];
  }
  return e;
}
