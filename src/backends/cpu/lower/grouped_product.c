// Linear layers whose weights have 4 bits, or more in groups, with the rounding of their input.
#include "backends/cpu/lower/grouped_weights.h"

#include "graph/quantised.h"

enum { X, WEIGHT, BIAS, SPAN = 1, SYMMETRIC };

typedef struct {
  wk_val x;
  wk_cpu_rounding rounding;
} input;

typedef struct {
  const wk_node *linear;
  wk_cpu_function activation;
} layer;

// What a group is. `up` is the second layer of a gated one.
typedef struct {
  input in;
  const wk_node *linear, *up;
  wk_cpu_epilogue epilogue;
  bool lowered;
} plan;

static bool knows(const wk_op *op) { return op == &wk_op_linear; }

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  // With one scale for a channel, 8 bits have faster steps if the input has integers too.
  bool has_integers = wk_made_by(n->in[X], &wk_op_dequantise) || wk_made_by(n->in[X], &wk_op_round_dynamically);
  WK_TRY(wk_cpu_products.supports(g, n, why));
  return wk_cpu_needs_groups(n->in[WEIGHT], !has_integers, why);
}

static bool is_inside(wk_cpu_lowerer *l, const wk_node *n) {
  const wk_node *const *users;
  for (size_t i = wk_cpu_users(l, n->in[X], &users); i-- > 0;)
    if (users[i] == n) return true;
  return false;
}

static bool is_layer(wk_cpu_lowerer *l, const wk_node *n) {
  return n->op == &wk_op_linear && wk_cpu_family_of(l->graph, n, NULL) == &wk_cpu_grouped_products;
}

static input input_of(wk_cpu_lowerer *l, const wk_node *linear) {
  const wk_node *round = wk_made_by(linear->in[X], &wk_op_round_dynamically);
  if (round && is_inside(l, round)) {
    bool symmetric = round->in[SYMMETRIC]->i;
    if (round->in[SPAN]->i == WK_SPAN_ROW)
      return (input){round->in[X], symmetric ? WK_CPU_ROUND_ROWS : WK_CPU_ROUND_ROWS_ASYMMETRICALLY};
    if (round->in[SPAN]->i == WK_CPU_BLOCK && symmetric) return (input){round->in[X], WK_CPU_ROUND_BLOCKS};
  }
  return (input){linear->in[X], WK_CPU_UNROUNDED};
}

static bool same_input(input a, input b) { return a.x == b.x && a.rounding == b.rounding; }

// The rounding needs no step of its own if only such layers read it.
static void take_rounding(wk_cpu_lowerer *l, wk_cpu_group *group, const wk_node *linear) {
  wk_val rounded = linear->in[X];
  if (input_of(l, linear).x == rounded || wk_cpu_group_of(l, rounded->producer)) return;
  const wk_node *const *users;
  size_t count = wk_cpu_users(l, rounded, &users);
  for (size_t i = 0; i < count; i++)
    if (!is_layer(l, users[i]) || users[i]->in[BIAS] == rounded) return;
  if (count == (size_t)rounded->uses) wk_cpu_join(l, group, rounded->producer);
}

// A layer and its activation, if they make `v` for one elementwise reader alone.
static layer branch_to(wk_cpu_lowerer *l, wk_val v) {
  layer found = {v->producer};
  if (!found.linear || !wk_cpu_free_user(l, v, &wk_cpu_elementwise)) return (layer){0};
  if (found.linear->in_count > 0 &&
      wk_cpu_free_user(l, found.linear->in[X], &wk_cpu_elementwise) == found.linear &&
      wk_cpu_function_of(l->graph, found.linear, &found.activation))
    found.linear = found.linear->in[X]->producer;
  return found.linear && is_layer(l, found.linear) && is_inside(l, found.linear) ? found : (layer){0};
}

// activation(gate(x)) * up(x), where the group's layer is the first of the two.
static bool fuse_gate(wk_cpu_lowerer *l, wk_cpu_group *group, plan *p) {
  const wk_node *own = p->linear, *mul = wk_cpu_free_user(l, own->out[0], &wk_cpu_elementwise);
  if (mul && mul->op != &wk_op_mul) mul = wk_cpu_free_user(l, mul->out[0], &wk_cpu_elementwise);
  if (!mul || mul->op != &wk_op_mul || !wk_same_sizes(&mul->in[0]->type, &mul->in[1]->type)) return false;
  int up_side = wk_made_by(mul->in[1], &wk_op_linear) != NULL;
  layer gate = branch_to(l, mul->in[1 - up_side]), up = branch_to(l, mul->in[up_side]);
  const wk_node *other = gate.linear == own ? up.linear : up.linear == own ? gate.linear : NULL;
  if (!other || up.linear != mul->in[up_side]->producer || wk_cpu_group_of(l, other) ||
      !same_input(input_of(l, other), p->in))
    return false;
  const wk_node *activation = mul->in[1 - up_side]->producer;
  bool activates = activation != gate.linear;
  wk_cpu_join(l, group, other);
  take_rounding(l, group, other);
  if (activates) wk_cpu_join(l, group, activation);
  wk_cpu_join(l, group, mul);
  const char *suffix = activates ? wk_printf(l->job, "+%s", wk_short_name(l->job, activation)) : "";
  *p = (plan){p->in, gate.linear, up.linear, {NULL, gate.activation, mul->out[0], suffix}};
  return true;
}

static void fuse(wk_cpu_lowerer *l, wk_cpu_group *group) {
  plan *p = group->detail = WK_NEW(l->job, plan);
  *p = (plan){input_of(l, group->last), group->last};
  take_rounding(l, group, p->linear);
  if (!fuse_gate(l, group, p))
    p->epilogue = wk_cpu_fuse_epilogue(l, group, WK_CPU_WITH_RESIDUAL | WK_CPU_THROUGH_VIEWS);
}

static bool is_projection(const plan *p) {
  return !p->lowered && !p->up && wk_cpu_is_projection(p->linear, &p->epilogue);
}

// Adds the other projections of the first plan's input. Returns how many plans there are then.
static size_t add_siblings(wk_cpu_lowerer *l, plan **plans) {
  wk_cpu_groups readers = wk_cpu_readers_of(l, plans[0]->in.x, &wk_cpu_grouped_products);
  size_t count = 1;
  for (size_t i = 0; i < readers.count && count < WK_CPU_MAX_GROUPED_LAYERS; i++) {
    plan *p = readers.at[i]->detail;
    if (p != plans[0] && is_projection(p) && same_input(p->in, plans[0]->in)) plans[count++] = p;
  }
  return count;
}

typedef struct {
  WK_VEC(wk_cpu_view) views;
  wk_cpu_grouped_layers params;
  size_t layers;
  const char *name;
} draft;

static void add_layer(wk_cpu_lowerer *l, draft *d, layer added, const char *joint, const char *suffix) {
  struct wk_cpu_grouped_layer *params = &d->params.layers[d->layers++];
  wk_val weight = added.linear->in[WEIGHT];
  wk_cpu_view own[] = {wk_cpu_in_groups(l, weight, &params->grouping), WK_CPU_NO_VIEW, WK_CPU_NO_VIEW};
  own[1] = wk_cpu_linear_bias(l, added.linear);
  if (d->params.rounding == WK_CPU_ROUND_ROWS_ASYMMETRICALLY) own[2] = wk_cpu_column_sums(l, weight);
  for (size_t i = 0; i < WK_COUNT(own); i++) WK_PUSH(l->job, d->views, own[i]);
  params->activation = added.activation;
  d->name = wk_printf(l->job, "%s%slinear w%u%s", d->name, joint, params->grouping.bits, suffix);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  plan *first = group->detail, *plans[WK_CPU_MAX_GROUPED_LAYERS] = {first};
  if (first->lowered) return;
  size_t count = is_projection(first) ? add_siblings(l, plans) : 1;
  draft d = {.params = {first->in.rounding, first->up != NULL}, .name = ""};
  wk_cpu_view x = wk_cpu_as_matrix(l, wk_cpu_view_of(l, first->in.x));
  WK_PUSH(l->job, d.views, x);
  WK_PUSH(l->job, d.views, wk_cpu_as_matrix(l, wk_cpu_view_of(l, first->epilogue.residual)));
  for (size_t i = 0; i < count; i++) {
    plan *p = plans[i];
    add_layer(l, &d, (layer){p->linear, p->epilogue.activation}, i ? " | " : "", p->epilogue.suffix);
    p->lowered = true;
  }
  if (first->up) add_layer(l, &d, (layer){first->up}, " * ", "");
  size_t inputs = d.views.count;
  for (size_t i = 0; i < count; i++)
    WK_PUSH(l->job, d.views, wk_cpu_as_matrix(l, wk_cpu_new_rows(l, plans[i]->epilogue.result)));
  if (first->in.rounding != WK_CPU_UNROUNDED)
    WK_PUSH(l->job, d.views,
            wk_cpu_new(l, &WK_CPU_FLOATS(x.type.size[0], wk_cpu_staged_floats(x.type.size[1])), NULL));
  wk_cpu_add_step(l, WK_CPU_STEP_grouped, d.name, d.views.at, inputs, d.views.count - inputs, &d.params,
                  wk_cpu_grouped_bytes(d.layers));
}

const wk_cpu_family wk_cpu_grouped_products = {knows, supports, lower, fuse};
