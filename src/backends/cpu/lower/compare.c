// Comparisons of int64 tensors.
#include "backends/cpu/lower/lowerer.h"

static uint32_t outcomes_of(const wk_op *op) {
  return (op == &wk_op_lt || op == &wk_op_le || op == &wk_op_ne ? WK_CPU_IF_LESS : 0U) |
         (op == &wk_op_eq || op == &wk_op_le || op == &wk_op_ge ? WK_CPU_IF_EQUAL : 0U) |
         (op == &wk_op_gt || op == &wk_op_ge || op == &wk_op_ne ? WK_CPU_IF_GREATER : 0U);
}

static bool knows(const wk_op *op) { return outcomes_of(op) != 0; }

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  (void)g;
  for (int i = 0; i < 2; i++)
    WK_REQUIRE_SUPPORT(why, n->in[i]->type.dtype == WICK_INT64, "an operand is %s; needs int64",
                       wk_dtype_name(n->in[i]->type.dtype));
  return WICK_OK;
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  wk_cpu_view a = wk_cpu_stretched(l->sym, wk_cpu_view_of(l, n->in[0]), &n->out[0]->type);
  wk_cpu_view b = wk_cpu_stretched(l->sym, wk_cpu_view_of(l, n->in[1]), &n->out[0]->type);
  wk_cpu_view y = wk_cpu_new(l, &n->out[0]->type, NULL);
  uint32_t outcomes = outcomes_of(n->op);
  WK_CPU_STEP(l, compare, wk_short_name(l->job, n), &outcomes, a, b, y);
  wk_cpu_bind(l, n->out[0], y);
}

const wk_cpu_family wk_cpu_comparisons = {knows, supports, lower};
