// Linear layers with int8 weights, whose input is bytes or is rounded at run time.
#include "backends/cpu/lower/int8.h"
#include "graph/constant.h"
#include "graph/quantised.h"

enum { X, WEIGHT, BIAS, SPAN = 1, SYMMETRIC };

typedef struct {
  const wk_node *linear;
  wk_val x; // before its rounding or its dequantise
  wk_cpu_int8_input input;
  wk_cpu_epilogue epilogue;
  wk_cpu_ending ending;
  bool lowered;
} plan;

static bool knows(const wk_op *op) { return op == &wk_op_linear; }

static const wk_node *rounding_of(wk_val v) {
  const wk_node *n = wk_made_by(v, &wk_op_round_dynamically);
  bool is_plain = n && wk_is_literal(n->in[SPAN]) && wk_is_literal(n->in[SYMMETRIC]) &&
                  (n->in[SPAN]->i == WK_SPAN_ROW || n->in[SPAN]->i == WK_SPAN_TENSOR);
  return is_plain ? n : NULL;
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_TRY(wk_cpu_products.supports(g, n, why));
  WK_REQUIRE_SUPPORT(why, wk_cpu_dequantiser_of(n->in[X]) || rounding_of(n->in[X]),
                     "the input is not quantised");
  return wk_cpu_needs_int8_weight(n->in[WEIGHT], 0, n->in[WEIGHT]->type.size[1], why);
}

// The rounding needs no step of its own if only such layers read it. Says whether it is in this partition.
static bool take_rounding(wk_cpu_lowerer *l, wk_cpu_group *group, const wk_node *rounding) {
  if (wk_cpu_group_of(l, rounding)) return true;
  if (!wk_cpu_is_free(l, rounding, &wk_cpu_references)) return false;
  const wk_node *const *users;
  wk_val rounded = rounding->out[0];
  size_t count = wk_cpu_users(l, rounded, &users), layers = 0;
  for (size_t i = 0; i < count; i++)
    layers +=
        wk_cpu_family_of(l->graph, users[i], NULL) == &wk_cpu_int8_linears && users[i]->in[BIAS] != rounded;
  if (layers == (size_t)rounded->uses) wk_cpu_join(l, group, rounding);
  return true;
}

static void fuse(wk_cpu_lowerer *l, wk_cpu_group *group) {
  const wk_node *n = group->last, *rounding = rounding_of(n->in[X]);
  wk_cpu_reals x = wk_cpu_take_operand(l, group, n->in[X]);
  plan p = {n, x.value, {x.grid}};
  if (rounding && take_rounding(l, group, rounding)) {
    p.x = rounding->in[X];
    p.input.by_rows = rounding->in[SPAN]->i == WK_SPAN_ROW;
    p.input.symmetric = rounding->in[SYMMETRIC]->i != 0;
  }
  if (p.x == n->in[X]) {
    group->family = &wk_cpu_products;
    group->family->fuse(l, group);
    return;
  }
  p.epilogue = wk_cpu_fuse_epilogue(l, group, WK_CPU_WITH_RESIDUAL | WK_CPU_THROUGH_VIEWS);
  p.ending = wk_cpu_take_ending(l, group, &p.epilogue);
  group->detail = wk_duplicate(l->job, &p, sizeof p);
  const void *identity = wk_constant_identity(n->in[WEIGHT]);
  *wk_map_slot(l->job, &l->packed_in_int8, (const void *)&identity, sizeof identity) = n->in[WEIGHT];
}

// Whether it needs nothing but its input, and so can be done as soon as that is there.
static bool is_projection(const plan *p) {
  return !p->epilogue.residual && (wk_is_none(p->linear->in[BIAS]) || p->linear->in[BIAS]->constant);
}

typedef struct {
  plan *plans[WK_CPU_INT8_LAYERS];
  size_t count;
} siblings;

// Adds the projections of the first plan's input among the readers of `v`, or of its rounding.
static void find_siblings(wk_cpu_lowerer *l, wk_val v, siblings *found) {
  enum { MOST_USERS = 16 };
  const plan *first = found->plans[0];
  const wk_node *const *users;
  size_t count = wk_cpu_users(l, v, &users);
  for (size_t i = 0; i < count && count <= MOST_USERS; i++) {
    const wk_cpu_group *group = wk_cpu_group_of(l, users[i]);
    if (v == first->x && users[i]->op == &wk_op_round_dynamically) find_siblings(l, users[i]->out[0], found);
    plan *p = group->family == &wk_cpu_int8_linears ? group->detail : NULL;
    if (!p || p->lowered || !is_projection(p) || p->x != first->x || found->count == WK_COUNT(found->plans) ||
        p->input.by_rows != first->input.by_rows || p->input.symmetric != first->input.symmetric ||
        p->input.x.scale != first->input.x.scale || p->input.x.zero_point != first->input.x.zero_point)
      continue;
    p->lowered = true;
    found->plans[found->count++] = p;
  }
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  siblings all = {{group->detail}, 1};
  plan *first = all.plans[0];
  if (first->lowered) return;
  first->lowered = true;
  if (is_projection(first)) find_siblings(l, first->x, &all);
  struct {
    wk_cpu_int8_input input;
    wk_cpu_ending endings[WK_CPU_INT8_LAYERS];
  } params = {first->input};
  wk_cpu_view views[1 + 4 * WK_CPU_INT8_LAYERS] = {wk_cpu_as_matrix(l, wk_cpu_view_of(l, first->x))};
  const char *name = "int8";
  for (size_t i = 0; i < all.count; i++) {
    const plan *p = all.plans[i];
    wk_val weight = p->linear->in[WEIGHT], bias = p->linear->in[BIAS];
    views[1 + 3 * i] = wk_cpu_int8_linear_panels(l, weight);
    views[2 + 3 * i] = wk_is_none(bias) ? WK_CPU_NO_VIEW : wk_cpu_bias(l, bias, weight->type.size[0]);
    views[3 + 3 * i] = wk_cpu_as_matrix(l, wk_cpu_view_of(l, p->epilogue.residual));
    views[1 + 3 * all.count + i] = wk_cpu_as_matrix(l, wk_cpu_new_rows(l, p->epilogue.result));
    params.endings[i] = p->ending;
    name = wk_printf(l->job, "%s %slinear%s", name, i ? "| " : "", p->epilogue.suffix);
  }
  wk_cpu_add_step(l, WK_CPU_STEP_int8_linear, name, views, 1 + 3 * all.count, all.count, &params,
                  sizeof params.input + all.count * sizeof *params.endings);
}

const wk_cpu_family wk_cpu_int8_linears = {knows, supports, lower, fuse};
