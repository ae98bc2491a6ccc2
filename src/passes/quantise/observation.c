#include "passes/quantise/observation.h"

#include <math.h>

enum { HALF = WK_HISTOGRAM_BINS / 2, STEPS = INT8_MAX - INT8_MIN, CANDIDATES = 256, SEARCH_ROUNDS = 3 };
static const float LARGEST = 1e30f; // beyond it lies finfo.min, with which models mask
// Clipping always errs one way, so later sums do not average it out as they do rounding; and new inputs reach
// further than the samples.
static const double CLIPPING_WEIGHT = 8;
static const float LEAST_REACH = 0x1p-60f;

static void widen(wk_observation *o, float magnitude) {
  if (o->reach == 0) o->reach = LEAST_REACH;
  int doublings = 0;
  while (magnitude >= ldexpf(o->reach, doublings)) doublings++;
  if (doublings == 0) return;
  o->reach = ldexpf(o->reach, doublings);
  for (int i = 1; i < HALF; i++) { // outwards, since each bin moves towards the middle
    int to = doublings < 31 ? i >> doublings : 0;
    o->counts[HALF + to] += o->counts[HALF + i];
    o->counts[HALF - 1 - to] += o->counts[HALF - 1 - i];
    o->counts[HALF + i] = o->counts[HALF - 1 - i] = 0;
  }
}

static void add_sums(wk_channel_sums *s, const wk_tensor *values) {
  if (!s->sums) return;
  const float *x = values->data;
  int64_t inner = 1, total = wk_numel(NULL, &values->type);
  for (int d = s->axis + 1; d < values->type.rank; d++) inner *= values->type.size[d];
  for (const float *end = x + total; x < end; s->count += inner)
    for (int64_t c = 0; c < s->channels; c++)
      for (int64_t i = 0; i < inner; i++) s->sums[c] += *x++;
}

void wk_observe(wk_observation *o, const wk_tensor *values) {
  const float *x = values->data;
  int64_t count = wk_numel(NULL, &values->type);
  float least = o->least, most = o->most;
  bool is_bounded = !o->is_unbounded;
  for (int64_t i = 0; i < count; i++) {
    least = x[i] < least ? x[i] : least;
    most = x[i] > most ? x[i] : most;
    is_bounded &= fabsf(x[i]) < LARGEST;
  }
  o->was_seen |= count > 0;
  o->is_unbounded = !is_bounded;
  if (!is_bounded || count == 0) return;
  o->least = least;
  o->most = most;
  widen(o, fmaxf(-least, most));
  float bins_per_unit = HALF / o->reach;
  for (int64_t i = 0; i < count; i++) o->counts[HALF + (int)(x[i] * bins_per_unit) - (x[i] < 0)] += x[i] != 0;
  add_sums(&o->planes, values);
  add_sums(&o->columns, values);
}

void wk_merge_observation(wk_observation *into, const wk_observation *other) {
  wk_observation alike = *other;
  into->least = fminf(into->least, other->least);
  into->most = fmaxf(into->most, other->most);
  widen(into, fmaxf(-into->least, into->most));
  widen(&alike, fmaxf(-into->least, into->most));
  for (int i = 0; i < WK_HISTOGRAM_BINS; i++) into->counts[i] += alike.counts[i];
}

wk_grid wk_grid_covering(double least, double most) {
  double step = most > least ? fmax((most - least) / STEPS, LEAST_REACH) : 1.0 / STEPS;
  return (wk_grid){(float)step, INT8_MIN + (int32_t)nearbyint(-least / step), INT8_MIN, INT8_MAX, WICK_INT8};
}

// Running sums of 1, x and x squared over one side's bins, from the outermost in.
typedef struct {
  double extreme, bin_width;
  double count[HALF + 1], sum[HALF + 1], squares[HALF + 1];
} tail;

static void sum_tail(tail *t, const wk_observation *o, bool negative) {
  *t = (tail){negative ? -o->least : o->most, o->reach / HALF};
  for (int i = HALF - 1; i >= 0; i--) {
    double count = (double)o->counts[negative ? HALF - 1 - i : HALF + i];
    double x = fmin((i + 0.5) * t->bin_width, t->extreme);
    t->count[i] = t->count[i + 1] + count;
    t->sum[i] = t->sum[i + 1] + count * x;
    t->squares[i] = t->squares[i + 1] + count * x * x;
  }
}

// Of the values on one side: a twelfth of the step squared for each, and the distance of those beyond `limit`.
static double error_of(const tail *t, double limit, double step) {
  int first = (int)(limit / t->bin_width + 0.5);
  double clipping = t->squares[first] - 2 * limit * t->sum[first] + limit * limit * t->count[first];
  return CLIPPING_WEIGHT * clipping + t->count[0] * step * step / 12;
}

// The best limit for one side while the other's stays. Between the two lie at least a few of the old steps.
static double best_limit(const tail *side, const tail *other, double other_limit) {
  double best = side->extreme, least_error = INFINITY;
  for (int i = CANDIDATES; i >= CANDIDATES / 16; i--) {
    double limit = side->extreme * i / CANDIDATES, step = (limit + other_limit) / STEPS;
    double error = error_of(side, limit, step) + error_of(other, other_limit, step);
    if (error >= least_error) continue;
    least_error = error;
    best = limit;
  }
  return best;
}

wk_grid wk_best_grid(const wk_observation *o) {
  if (o->least == o->most) return wk_grid_covering(0, 0);
  tail below, above;
  sum_tail(&below, o, true);
  sum_tail(&above, o, false);
  double depth = below.extreme, height = above.extreme;
  for (int round = 0; round < SEARCH_ROUNDS; round++) {
    height = best_limit(&above, &below, depth);
    depth = best_limit(&below, &above, height);
  }
  return wk_grid_covering(-depth, height);
}
