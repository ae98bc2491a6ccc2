// A layer's harm is the noise in the outputs when it alone is quantised, since a layer's own error says little
// of what reaches them. Each such figure takes a build. But noises roughly add, so the worst layer is found by
// halving: measure runs of layers, and always split the noisiest run.
#include "compiler/least_sqnr.h"

#include <math.h>

#include "graph/constant.h"
#include "passes/quantise/roles.h"

enum { RANKING_SAMPLES = 8 };
static const char REASON[] = "--min-sqnr";
static const double HOPELESS = 4; // an estimate of so many times the noise allowed is not worth a check

// What is exempted as one: the nodes that share a weight, in any method, or one node with none.
typedef struct {
  WK_VEC(const char **) reasons; // their places in the plans
  bool is_kept;
} layer;

typedef struct {
  size_t first, end;
  double noise; // as a share of the signal
} run;

typedef struct {
  wk_float_model *model;
  size_t method; // being listed
  wk_map by_weight;
  WK_VEC(layer *) layers;
  WK_VEC(run) runs; // they hold each layer that is not kept
  WK_VEC(layer *) kept; // the worst first
} search;

static void list_layer(void *user, wk_node *n) {
  search *s = user;
  wk_job *job = s->model->job;
  const wk_quantisation *plan = &s->model->plans[s->method];
  if (plan->why_float[n->id] || !wk_is_quantisable(s->model->graphs[s->method], plan, n)) return;
  const void *key = wk_weight_position(n) < 0 ? n : wk_constant_identity(n->in[wk_weight_position(n)]);
  void **slot = wk_map_slot(job, &s->by_weight, (const void *)&key, sizeof key);
  if (!*slot) {
    *slot = WK_NEW(job, layer);
    WK_PUSH(job, s->layers, *slot);
  }
  layer *found = *slot;
  WK_PUSH(job, found->reasons, &plan->why_float[n->id]);
}

// Plans to quantise the layers from `first` to `end` that are not kept, and no others.
static void choose(const search *s, size_t first, size_t end) {
  for (size_t i = 0; i < s->layers.count; i++) {
    const layer *l = s->layers.at[i];
    for (size_t j = 0; j < l->reasons.count; j++)
      *l->reasons.at[j] = l->is_kept || i < first || i >= end ? REASON : NULL;
  }
}

static double noise_at(double db) { return pow(10, -db / 10); }

static void add_run(search *s, size_t first, size_t end) {
  choose(s, first, end);
  run measured = {first, end, noise_at(wk_measure_accuracy(s->model, RANKING_SAMPLES).worst_db)};
  WK_PUSH(s->model->job, s->runs, measured);
}

static run take_noisiest(search *s) {
  size_t worst = 0;
  for (size_t i = 1; i < s->runs.count; i++)
    if (s->runs.at[i].noise > s->runs.at[worst].noise) worst = i;
  run taken = s->runs.at[worst];
  s->runs.at[worst] = s->runs.at[--s->runs.count];
  return taken;
}

static void keep_worst_layer(search *s) {
  run r = take_noisiest(s);
  for (; r.end - r.first > 1; r = take_noisiest(s)) {
    add_run(s, r.first, (r.first + r.end) / 2);
    add_run(s, (r.first + r.end) / 2, r.end);
  }
  s->layers.at[r.first]->is_kept = true;
  WK_PUSH(s->model->job, s->kept, s->layers.at[r.first]);
}

static bool is_good_enough(const search *s) {
  choose(s, 0, s->layers.count);
  wk_accuracy accuracy = wk_measure_accuracy(s->model, SIZE_MAX);
  for (size_t i = 0; i < accuracy.outputs.count; i++)
    if (accuracy.outputs.at[i].is_real) return accuracy.worst_db >= s->model->options->min_sqnr_db;
  wk_stop(s->model->job, WICK_BAD_INPUT, "--min-sqnr has nothing to measure, since no output is a float");
}

static bool may_be_good_enough(const search *s) {
  double noise = 0;
  for (size_t i = 0; i < s->runs.count; i++) noise += s->runs.at[i].noise;
  return noise <= HOPELESS * noise_at(s->model->options->min_sqnr_db);
}

void wk_reach_least_sqnr(wk_float_model *model) {
  search s = {model};
  for (; s.method < model->count; s.method++) wk_each_node(&model->graphs[s.method]->body, list_layer, &s);
  if (s.layers.count == 0 || is_good_enough(&s)) return;
  WK_PUSH(model->job, s.runs, (run){0, s.layers.count});
  do keep_worst_layer(&s);
  while (s.runs.count && !(may_be_good_enough(&s) && is_good_enough(&s)));
  // Noises do not quite add, so one that was kept may not be needed now that the later ones are.
  for (size_t i = s.kept.count; i-- > 0;) {
    s.kept.at[i]->is_kept = false;
    s.kept.at[i]->is_kept = !is_good_enough(&s);
  }
  choose(&s, 0, s.layers.count);
}
