// What must be known of a graph before it is quantised, and what that rules out.
#include "ops/all.h"
#include "passes/quantise/roles.h"
#include "passes/quantise/weights.h"

static const float LARGEST_FLOAT16 = 65504, LARGEST_WEIGHT = 1e30f, MILDEST_MASK = -9e3f;

typedef struct {
  const wk_graph *g;
  wk_quantisation *q;
  const wk_node *node; // being looked at
  const char *flaw; // of that node
} survey;

static void add_observation(void *user, wk_val v) {
  const survey *s = user;
  if (!v->constant && !s->q->observed[v->id]) s->q->observed[v->id] = WK_NEW(s->g->job, wk_observation);
}

static void ask_for_sums(const survey *s, const wk_node *layer) {
  wk_val x = layer->in[WK_LAYER_INPUT];
  if (x->constant) return;
  bool is_linear = layer->op == &wk_op_linear;
  wk_channel_sums *sums = is_linear ? &s->q->observed[x->id]->columns : &s->q->observed[x->id]->planes;
  int axis = is_linear ? x->type.rank - 1 : 1;
  wk_dim channels = x->type.size[axis];
  if (!wk_dim_is_symbolic(s->g->sym, channels))
    *sums = (wk_channel_sums){axis, channels, 0, WK_ARRAY(s->g->job, double, channels)};
}

static void plan_node(void *user, wk_node *n) {
  const survey *s = user;
  if (s->q->why_float[n->id] || wk_int8_wish_for(s->g, s->q, n) == WK_IN_FLOAT) return;
  wk_each_gridded(n, add_observation, user);
  if (wk_weight_position(n) == WK_LAYER_WEIGHT) ask_for_sums(s, n);
}

void wk_plan_observations(const wk_graph *g, wk_quantisation *q) {
  q->observed = WK_ARRAY(g->job, wk_observation *, g->value_count);
  wk_each_node(&g->body, plan_node, &(survey){g, q});
}

// Zeros give no range. Other values that are zero usually stay so, as after a layer whose weights are.
static bool is_blank_input(const wk_node *n, wk_val v, const wk_observation *o) {
  return o->least == o->most && (!v->producer || (wk_is_layer(n) && v->producer != n));
}

// Scores with a mask such as -1e9 among them: on a grid that holds it, all the others would round to 0.
static bool is_swamped(const wk_observation *o) {
  return o->least <= MILDEST_MASK && o->most > 0 && o->most < -o->least / (2 * UINT8_MAX);
}

static void check_value(void *user, wk_val v) {
  survey *s = user;
  const wk_observation *o = s->q->observed[v->id];
  if (v->constant ? wk_largest_magnitude(s->g->job, v) >= LARGEST_WEIGHT : o->is_unbounded)
    s->flaw = "a value that is infinite, NaN or beyond 1e30";
  else if (!v->constant && !o->was_seen)
    s->flaw = "no sample that runs it";
  else if (!v->constant && is_swamped(o))
    s->flaw = "a mask so far below the other values that they would round to 0";
  else if (!v->constant && is_blank_input(s->node, v, o))
    s->flaw = "an input that is zero on every sample";
}

static void check_weight(survey *s, wk_val weight) {
  float largest = wk_largest_magnitude(s->g->job, weight);
  if (largest >= LARGEST_WEIGHT)
    s->flaw = "a weight that is infinite, NaN or beyond 1e30";
  else if (s->q->scheme == WK_SCHEME_FLOAT16 && largest > LARGEST_FLOAT16)
    s->flaw = "a weight beyond 65504, the largest float16";
}

static void check_node(void *user, wk_node *n) {
  survey *s = user;
  if (s->q->why_float[n->id]) return;
  bool is_quantisable = wk_is_quantisable(s->g, s->q, n);
  s->node = n;
  s->flaw = NULL;
  if (s->q->scheme == WK_SCHEME_INT8 && wk_int8_wish_for(s->g, s->q, n) != WK_IN_FLOAT)
    wk_each_gridded(n, check_value, s);
  if (is_quantisable && wk_weight_position(n) >= 0) check_weight(s, n->in[wk_weight_position(n)]);
  s->q->why_float[n->id] = s->flaw;
}

void wk_exempt_unfit(const wk_graph *g, wk_quantisation *q) {
  wk_each_node(&g->body, check_node, &(survey){g, q});
}
