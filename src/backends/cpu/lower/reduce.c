// sum, mean, var, amax and amin over any dimensions.
#include <math.h>

#include "backends/cpu/lower/lowerer.h"

enum { X, DIMS, CORRECTION };

static bool knows(const wk_op *op) {
  return op == &wk_op_sum || op == &wk_op_mean || op == &wk_op_amax || op == &wk_op_amin || op == &wk_op_var;
}

static double correction_of(const wk_graph *g, const wk_node *n) {
  double correction = 1;
  return wk_is_none(n->in[CORRECTION]) || wk_known_number(g, n->in[CORRECTION], &correction) ? correction : NAN;
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  double correction = n->op == &wk_op_var ? correction_of(g, n) : 0;
  WK_REQUIRE_SUPPORT(why, correction == 0 || correction == 1, "the correction is %g; needs 0 or 1", correction);
  return wk_cpu_needs_float32(g, n, why);
}

static uint32_t mode_of(const wk_graph *g, const wk_node *n) {
  if (n->op == &wk_op_var) return correction_of(g, n) == 0 ? WK_CPU_VARIANCE : WK_CPU_SAMPLE_VARIANCE;
  if (n->op == &wk_op_amax || n->op == &wk_op_amin) return n->op == &wk_op_amax ? WK_CPU_MAX : WK_CPU_MIN;
  return n->op == &wk_op_sum ? WK_CPU_SUM : WK_CPU_MEAN;
}

void wk_cpu_reduce(wk_cpu_lowerer *l, const wk_node *n, uint32_t mode, uint32_t dims) {
  wk_cpu_view x = wk_cpu_view_of(l, n->in[X]);
  int rank = x.type.rank, by_memory[WK_MAX_RANK], order[WK_MAX_RANK], outer = 0;
  wk_cpu_order_of(l->sym, &x, by_memory);
  // The kept dimensions that lie inside all the reduced ones go across the lanes.
  int inner = rank;
  while (inner > 0 && !(dims >> by_memory[inner - 1] & 1)) inner--;
  memcpy(order, by_memory, (size_t)rank * sizeof *order);
  for (int i = 0; i < inner; i++)
    if (!(dims >> by_memory[i] & 1)) order[outer++] = by_memory[i];
  for (int i = 0, at = outer; i < inner; i++)
    if (dims >> by_memory[i] & 1) order[at++] = by_memory[i];

  x = wk_cpu_permuted(x, order);
  wk_type kept = x.type;
  for (int i = outer; i < inner; i++) kept.size[i] = 1;
  wk_dim a = wk_cpu_product(l->sym, &kept, 0, outer), b = wk_cpu_product(l->sym, &kept, inner, rank);
  x = wk_cpu_as_rows(l, x, &WK_CPU_FLOATS(a, wk_cpu_product(l->sym, &x.type, outer, inner), b));
  wk_cpu_view y = wk_cpu_new(l, &WK_CPU_FLOATS(a, b), NULL);
  WK_CPU_STEP(l, reduce, wk_short_name(l->job, n), &mode, x, y);
  y = wk_cpu_unpermuted(wk_cpu_reshaped(l, y, &kept), order);
  wk_cpu_bind(l, n->out[0], wk_cpu_reshaped(l, y, &n->out[0]->type));
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  wk_val list = n->in[DIMS];
  uint32_t dims = list->count ? 0 : UINT32_MAX;
  for (int i = 0; i < list->count; i++) dims |= 1U << wk_cpu_dim(list->item[i], n->in[X]->type.rank);
  wk_cpu_reduce(l, n, mode_of(l->graph, n), dims);
}

const wk_cpu_family wk_cpu_reductions = {knows, supports, lower};
