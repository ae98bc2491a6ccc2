// linear and matmul.
#include "backends/cpu/lower/lowerer.h"

enum { X, WEIGHT, BIAS };

static bool knows(const wk_op *op) { return op == &wk_op_linear || op == &wk_op_matmul; }

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_TRY(wk_cpu_needs_float32(g, n, why));
  if (n->op == &wk_op_matmul) return wk_cpu_needs_rank(n->out[0], 2, WK_MAX_RANK - 1, why);
  WK_REQUIRE_SUPPORT(why, wk_is_none(n->in[BIAS]) || n->in[BIAS]->type.rank <= 1,
                     "the bias has %d dimensions; needs 1", n->in[BIAS]->type.rank);
  return wk_cpu_needs_rank(n->in[WEIGHT], 2, 2, why);
}

static void fuse(wk_cpu_lowerer *l, wk_cpu_group *group) {
  const wk_node *n = group->last;
  bool linear = n->op == &wk_op_linear;
  wk_cpu_epilogue e =
      wk_cpu_fuse_epilogue(l, group, WK_CPU_WITH_RESIDUAL | (linear ? WK_CPU_THROUGH_VIEWS : 0));
  group->detail = wk_duplicate(l->job, &e, sizeof e);
  if (linear && n->in[WEIGHT]->constant) wk_cpu_note_held(l, &l->packed, n->in[WEIGHT]);
}

static bool is_projection(const wk_cpu_group *group) {
  const wk_node *n = group->nodes.at[0];
  const wk_cpu_epilogue *e = group->detail;
  return group->family == &wk_cpu_products && n->op == &wk_op_linear && e && wk_cpu_is_projection(n, e) &&
         n->in[WEIGHT]->constant && n->in[WEIGHT]->type.size[0] > 0;
}

// Lowers a projection together with the others of its input, if there are any, and clears their details.
static bool lower_projections(wk_cpu_lowerer *l, const wk_cpu_group *first) {
  enum { MOST_USERS = 8 };
  wk_val x = first->nodes.at[0]->in[X];
  const wk_node *const *users;
  size_t user_count = wk_cpu_users(l, x, &users), count = 0;
  wk_cpu_group *groups[MOST_USERS];
  if (!is_projection(first) || user_count > MOST_USERS) return false;
  for (size_t i = 0; i < user_count; i++) {
    wk_cpu_group *group = wk_cpu_group_of(l, users[i]);
    if (group->nodes.at[0] == users[i] && is_projection(group)) groups[count++] = group;
  }
  if (count < 2) return false;
  wk_cpu_view views[1 + 3 * MOST_USERS] = {wk_cpu_as_matrix(l, wk_cpu_view_of(l, x))};
  wk_cpu_function activations[MOST_USERS];
  const char *name = NULL;
  for (size_t i = 0; i < count; i++) {
    const wk_node *n = groups[i]->nodes.at[0];
    const wk_cpu_epilogue *e = groups[i]->detail;
    views[1 + 2 * i] = wk_cpu_linear_panels(l, n->in[WEIGHT]);
    views[2 + 2 * i] = wk_cpu_linear_bias(l, n);
    views[1 + 2 * count + i] = wk_cpu_as_matrix(l, wk_cpu_new_rows(l, e->result));
    activations[i] = e->activation;
    name = wk_printf(l->job, "%s%slinear%s", name ? name : "", name ? " | " : "", e->suffix);
    groups[i]->detail = NULL;
  }
  wk_cpu_add_step(l, WK_CPU_STEP_projections, name, views, 1 + 2 * count, count, activations,
                  count * sizeof *activations);
  return true;
}

static void lower_linear(wk_cpu_lowerer *l, const wk_node *n, const wk_cpu_epilogue *e, wk_cpu_view y) {
  wk_val weight = n->in[WEIGHT];
  wk_cpu_view x = wk_cpu_as_matrix(l, wk_cpu_view_of(l, n->in[X]));
  wk_cpu_view panels = weight->constant
                           ? wk_cpu_linear_panels(l, weight)
                           : wk_cpu_packed(l, wk_cpu_permuted(wk_cpu_view_of(l, weight), (int[]){1, 0}));
  wk_cpu_view bias = wk_cpu_linear_bias(l, n);
  wk_cpu_view residual = wk_cpu_as_matrix(l, wk_cpu_view_of(l, e->residual));
  y = wk_cpu_as_matrix(l, y);
  WK_CPU_STEP(l, matmul, wk_printf(l->job, "linear%s", e->suffix), &e->activation, x, panels, bias, residual,
              y);
}

// Broadcasts all but the last `kept` dimensions to the result's batch.
static wk_cpu_view over_batch(wk_symbols *sym, wk_cpu_view view, int kept, const wk_type *result) {
  wk_type shape = *result;
  shape.rank += kept - 2;
  for (int i = 1; i <= kept; i++) shape.size[shape.rank - i] = view.type.size[view.type.rank - i];
  return wk_cpu_stretched(sym, view, &shape);
}

static wk_cpu_view rows_of(wk_cpu_lowerer *l, wk_val v) {
  return v ? wk_cpu_as_rows(l, wk_cpu_view_of(l, v), &v->type) : WK_CPU_NO_VIEW;
}

static void lower_matmul(wk_cpu_lowerer *l, const wk_node *n, const wk_cpu_epilogue *e, wk_cpu_view y) {
  wk_cpu_view x = over_batch(l->sym, rows_of(l, n->in[X]), 2, &y.type);
  wk_cpu_view panels = over_batch(l->sym, wk_cpu_packed(l, wk_cpu_view_of(l, n->in[WEIGHT])), 3, &y.type);
  wk_cpu_view residual = rows_of(l, e->residual);
  WK_CPU_STEP(l, matmul, wk_printf(l->job, "matmul%s", e->suffix), &e->activation, x, panels, WK_CPU_NO_VIEW,
              residual, y);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->nodes.at[0];
  const wk_cpu_epilogue *e = group->detail;
  if (!e || lower_projections(l, group)) return;
  (n->op == &wk_op_linear ? lower_linear : lower_matmul)(l, n, e, wk_cpu_new_rows(l, e->result));
}

const wk_cpu_family wk_cpu_products = {knows, supports, lower, fuse};
