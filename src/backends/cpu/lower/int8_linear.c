// Linear layers with int8 weights, whose input is bytes or is rounded at run time.
#include "backends/cpu/lower/int8.h"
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
  wk_cpu_note_held(l, &l->packed_in_int8, n->in[WEIGHT]);
}

static bool same_input(const plan *a, const plan *b) {
  return a->x == b->x && a->input.by_rows == b->input.by_rows && a->input.symmetric == b->input.symmetric &&
         a->input.x.scale == b->input.x.scale && a->input.x.zero_point == b->input.x.zero_point;
}

// Adds the other projections of the first plan's input. Returns how many plans there are then.
static size_t add_siblings(wk_cpu_lowerer *l, plan **plans) {
  wk_cpu_groups readers = wk_cpu_readers_of(l, plans[0]->x, &wk_cpu_int8_linears);
  size_t count = 1;
  for (size_t i = 0; i < readers.count && count < WK_CPU_INT8_LAYERS; i++) {
    plan *p = readers.at[i]->detail;
    if (p != plans[0] && !p->lowered && wk_cpu_is_projection(p->linear, &p->epilogue) &&
        same_input(p, plans[0]))
      plans[count++] = p;
  }
  return count;
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  plan *first = group->detail, *plans[WK_CPU_INT8_LAYERS] = {first};
  if (first->lowered) return;
  size_t count = wk_cpu_is_projection(first->linear, &first->epilogue) ? add_siblings(l, plans) : 1;
  struct {
    wk_cpu_int8_input input;
    wk_cpu_ending endings[WK_CPU_INT8_LAYERS];
  } params = {first->input};
  wk_cpu_view views[1 + 4 * WK_CPU_INT8_LAYERS] = {wk_cpu_as_matrix(l, wk_cpu_view_of(l, first->x))};
  const char *name = "int8";
  for (size_t i = 0; i < count; i++) {
    plan *p = plans[i];
    p->lowered = true;
    views[1 + 3 * i] = wk_cpu_int8_linear_panels(l, p->linear->in[WEIGHT]);
    views[2 + 3 * i] = wk_cpu_linear_bias(l, p->linear);
    views[3 + 3 * i] = wk_cpu_as_matrix(l, wk_cpu_view_of(l, p->epilogue.residual));
    views[1 + 3 * count + i] = wk_cpu_as_matrix(l, wk_cpu_new_rows(l, p->epilogue.result));
    params.endings[i] = p->ending;
    name = wk_printf(l->job, "%s %slinear%s", name, i ? "| " : "", p->epilogue.suffix);
  }
  wk_cpu_add_step(l, WK_CPU_STEP_int8_linear, name, views, 1 + 3 * count, count, &params,
                  sizeof params.input + count * sizeof *params.endings);
}

const wk_cpu_family wk_cpu_int8_linears = {knows, supports, lower, fuse};
