// Pooling in one and two dimensions.
#include "backends/cpu/lower/layer.h"

enum { X, KERNEL, STRIDE, PADDING, DILATION, COUNT_PADDING = 5, DIVISOR };

static bool knows(const wk_op *op) {
  return op == &wk_op_max_pool || op == &wk_op_avg_pool || op == &wk_op_adaptive_avg_pool;
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_TRY(wk_cpu_needs_float32(g, n, why));
  WK_TRY(wk_cpu_needs_rank(n->in[X], 3, 4, why));
  for (int i = KERNEL; i < n->in_count && n->op != &wk_op_adaptive_avg_pool; i++)
    WK_TRY(wk_cpu_needs_small(g, n->in[i], "a measure of the window", why));
  return WICK_OK;
}

wk_cpu_axis wk_cpu_pool_axis(const wk_node *n, int from_last) {
  int axis = n->in[X]->type.rank - 3 - from_last;
  if (axis < 0 || n->op == &wk_op_adaptive_avg_pool) return (wk_cpu_axis){1, 1, 1, 0};
  return (wk_cpu_axis){(int32_t)n->in[KERNEL]->item[axis]->i, (int32_t)n->in[STRIDE]->item[axis]->i,
                       n->op == &wk_op_max_pool ? (int32_t)n->in[DILATION]->item[axis]->i : 1,
                       (int32_t)n->in[PADDING]->item[axis]->i};
}

wk_cpu_pooling wk_cpu_pooling_of(const wk_node *n) {
  wk_cpu_pooling p = {wk_cpu_pool_axis(n, 1), wk_cpu_pool_axis(n, 0), WK_CPU_POOL_MAX, 0};
  if (n->op == &wk_op_adaptive_avg_pool) {
    p.mode = WK_CPU_POOL_ADAPTIVE;
  } else if (n->op == &wk_op_avg_pool) {
    p.mode = n->in[COUNT_PADDING]->i ? WK_CPU_POOL_PADDED_MEAN : WK_CPU_POOL_MEAN;
    p.divisor = wk_is_none(n->in[DIVISOR]) ? 0 : (int32_t)n->in[DIVISOR]->i;
  }
  return p;
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  const wk_type *type = &n->out[0]->type;
  wk_cpu_pooling p = wk_cpu_pooling_of(n);
  if (p.mode == WK_CPU_POOL_ADAPTIVE && wk_cpu_product(l->sym, type, 2, type->rank) == 1) {
    wk_cpu_reduce(l, n, WK_CPU_MEAN, (1U << type->rank) - 4);
    return;
  }
  wk_cpu_view x = wk_cpu_image_of(l, n->in[X]), y = wk_cpu_new_image(l, n->out[0]);
  WK_CPU_STEP(l, pool, wk_short_name(l->job, n), &p, x, y);
}

const wk_cpu_family wk_cpu_pools = {knows, supports, lower};
