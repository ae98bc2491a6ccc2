// Layer norm, RMS norm and softmax: the operators that work on whole rows.
#include "backends/cpu/lower/lowerer.h"

enum { X, SHAPE, WEIGHT, BIAS, DIM = 1 };

static bool is_softmax(const wk_op *op) { return op == &wk_op_softmax || op == &wk_op_log_softmax; }
static bool knows(const wk_op *op) {
  return op == &wk_op_layer_norm || op == &wk_op_rms_norm || is_softmax(op);
}

// Views the operand and a new result as rows made of dimensions [first, end). The rest keep their order in
// memory.
static void find_rows(wk_cpu_lowerer *l, const wk_node *n, int first, int end, wk_cpu_view *x, wk_cpu_view *y) {
  *x = wk_cpu_view_of(l, n->in[X]);
  int rank = x->type.rank, order[WK_MAX_RANK], outer = 0;
  wk_cpu_order_of(l->sym, x, order);
  for (int i = 0; i < rank; i++)
    if (order[i] < first || order[i] >= end) order[outer++] = order[i];
  bool in_order = outer == rank - 1 && first == outer;
  for (int i = 1; i < outer; i++) in_order &= order[i - 1] < order[i];
  for (int i = outer; i < rank; i++) order[i] = first++;
  *y = in_order && rank > 0 ? wk_cpu_new_rows(l, n->out[0]) : wk_cpu_new(l, &x->type, order);
  wk_cpu_bind(l, n->out[0], *y);
  *x = wk_cpu_permuted(*x, order);
  wk_type rows =
      WK_CPU_FLOATS(wk_cpu_product(l->sym, &x->type, 0, outer), wk_cpu_product(l->sym, &x->type, outer, rank));
  *x = wk_cpu_as_rows(l, *x, &rows);
  *y = wk_cpu_reshaped(l, wk_cpu_permuted(*y, order), &rows);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  const char *name = wk_short_name(l->job, n);
  int rank = n->in[X]->type.rank;
  wk_cpu_view x, y;
  if (is_softmax(n->op)) {
    int dim = wk_cpu_dim(n->in[DIM], rank);
    uint32_t logarithm = n->op == &wk_op_log_softmax;
    find_rows(l, n, dim, dim + 1, &x, &y);
    WK_CPU_STEP(l, softmax, name, &logarithm, x, y);
    return;
  }
  wk_cpu_normalising p = {(float)n->in[n->in_count - 1]->f, n->op == &wk_op_layer_norm};
  find_rows(l, n, rank - n->in[SHAPE]->count, rank, &x, &y);
  wk_cpu_view weight = wk_cpu_made_dense(l, wk_cpu_view_of(l, n->in[WEIGHT]));
  wk_cpu_view bias = wk_cpu_made_dense(l, wk_cpu_view_of(l, p.centred ? n->in[BIAS] : NULL));
  WK_CPU_STEP(l, norm, name, &p, x, weight, bias, y);
}

const wk_cpu_family wk_cpu_norms = {knows, wk_cpu_needs_float32, lower};
