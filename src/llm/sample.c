#include "llm/sample.h"

#include <math.h>

#include "llm/queue.h"
#include "ops/random.h"

// The passes are written with the compiler's own vectors, which every target has.
typedef float floats __attribute__((vector_size(16)));
typedef int32_t ints __attribute__((vector_size(16)));
enum { LANES = 4, WAYS = 4, BLOCK = 256 };

// Lanes past `count` hold -inf.
static inline floats load(const float *values, int32_t at, int32_t count) {
  floats v = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  if (at + LANES <= count)
    memcpy(&v, values + at, sizeof v);
  else
    for (int32_t i = at; i < count; i++) v[i - at] = values[i];
  return v;
}

static inline floats only_where(ints mask, floats v) { return (floats)(mask & (ints)v); }
static inline floats larger(floats a, floats b) {
  ints first = a > b;
  return (floats)((first & (ints)a) | (~first & (ints)b));
}

// The largest of a block's values, or NaN if one is NaN.
static float block_peak(const float *values, int32_t count) {
  floats peaks[WAYS] = {load(values, 0, 0), load(values, 0, 0), load(values, 0, 0), load(values, 0, 0)};
  ints ordered = ~(ints){0};
  for (int32_t at = 0; at < count; at += WAYS * LANES) {
#pragma GCC unroll 4
    for (int way = 0; way < WAYS; way++) {
      floats v = load(values, at + way * LANES, count);
      ordered &= v <= INFINITY;
      peaks[way] = larger(v, peaks[way]);
    }
  }
  floats peak = larger(larger(peaks[0], peaks[1]), larger(peaks[2], peaks[3]));
  float most = peak[0];
  for (int lane = 1; lane < LANES; lane++) most = peak[lane] > most ? peak[lane] : most;
  return ordered[0] & ordered[1] & ordered[2] & ordered[3] ? most : NAN;
}

static int32_t block_size(int32_t at, int32_t count) { return count - at < BLOCK ? count - at : BLOCK; }

// The first of the largest, or -1 if that is not finite.
static int32_t most_likely(const float *logits, int32_t count) {
  float most = -INFINITY;
  int32_t best = 0;
  for (int32_t at = 0; at < count; at += BLOCK) {
    float peak = block_peak(logits + at, block_size(at, count));
    if (isnan(peak)) return -1;
    if (peak > most) most = peak, best = at;
  }
  while (logits[best] != most) best++;
  return isfinite(most) ? best : -1;
}

// 2^x for x <= 0, to a few parts in a million; 0 below 2^-100.
static inline floats power_of_two(floats x) {
  const float ROUNDER = 0x1.8p23F; // adding it leaves the nearest integer in the low bits
  floats shifted = x + ROUNDER, y = (x - (shifted - ROUNDER)) * (float)M_LN2;
  floats series = 1 + y * (1 + y * (1 / 2.F + y * (1 / 6.F + y * (1 / 24.F + y * (1 / 120.F)))));
  return only_where(x > -100, series * (floats)(((((ints)shifted & 0xff) + 127) & 0xff) << 23));
}

// Writes whole vectors, so `weights` has room for LANES more. It may be `logits` itself.
static void weigh(const float *logits, int32_t count, float most, double temperature, float *weights) {
  float scale = (float)fmin(M_LOG2E / temperature, 1e30);
  for (int32_t at = 0; at < count; at += LANES) {
    floats v = power_of_two((load(logits, at, count) - most) * scale);
    memcpy(weights + at, &v, sizeof v);
  }
}

static double block_mass(const float *weights, int32_t count, float floor) {
  floats sums[WAYS] = {0};
  for (int32_t at = 0; at < count; at += WAYS * LANES) {
#pragma GCC unroll 4
    for (int way = 0; way < WAYS; way++) {
      floats v = load(weights, at + way * LANES, count);
      sums[way] += only_where(v > floor, v);
    }
  }
  floats sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  return (double)sum[0] + sum[1] + sum[2] + sum[3];
}

static double mass_above(const float *weights, int32_t count, float floor) {
  double mass = 0;
  for (int32_t at = 0; at < count; at += BLOCK) mass += block_mass(weights + at, block_size(at, count), floor);
  return mass;
}

// Among the weights above `floor`, the one where their running sum passes `target`.
static int32_t find_by_mass(const float *weights, int32_t count, float floor, double target) {
  int32_t start = 0, found = 0;
  double left = target;
  for (int32_t at = 0; at < count && target >= 0; at += BLOCK) {
    double mass = block_mass(weights + at, block_size(at, count), floor);
    if (mass > 0) start = at, left = target;
    target -= mass;
  }
  for (int32_t i = start; i < start + block_size(start, count) && left >= 0; i++)
    if (weights[i] > floor) found = i, left -= weights[i];
  return found;
}

// Top-p by rejection. A token is in the nucleus if those above it weigh less than p. If it is not, neither is
// any below it, so each new draw is from about half as much.
static int32_t draw(const wk_sampler *s, int32_t count) {
  float floor = 0;
  double mass = mass_above(s->weights, count, floor), nucleus = s->top_p * mass;
  for (;;) {
    double uniform = ldexp((double)(wk_random_bits(s->random) >> 11), -53);
    int32_t drawn = find_by_mass(s->weights, count, floor, uniform * mass);
    if (s->top_p >= 1) return drawn;
    floor = s->weights[drawn];
    mass = mass_above(s->weights, count, floor);
    if (mass < nucleus) return drawn;
  }
}

static uint64_t key_of(float logit, int32_t id) {
  uint32_t bits;
  memcpy(&bits, &logit, sizeof bits);
  return (uint64_t)(logit < 0 ? ~bits : bits | 1U << 31) << 32 | ~(uint32_t)id;
}

static int32_t id_of(uint64_t key) { return (int32_t) ~(uint32_t)key; }

static void select_top_k(const wk_sampler *s, const float *logits) {
  wk_queue best = {s->best};
  int32_t id = 0;
  for (; id < s->top_k; id++) wk_enqueue(&best, key_of(logits[id], id));
  for (float least = logits[id_of(s->best[0])]; id < s->count; id++) {
    if (logits[id] <= least) continue;
    wk_dequeue(&best);
    wk_enqueue(&best, key_of(logits[id], id));
    least = logits[id_of(s->best[0])];
  }
}

void wk_prepare_sampler(wk_job *job, wk_sampler *s) {
  if (s->temperature == 0) return;
  if (s->top_k >= s->count) s->top_k = 0;
  s->weights = WK_ARRAY(job, float, (s->top_k ? s->top_k : s->count) + LANES);
  s->best = WK_ARRAY(job, uint64_t, s->top_k);
}

int32_t wk_sample(const wk_sampler *s, const float *logits) {
  int32_t best = most_likely(logits, s->count);
  if (best < 0 || s->temperature == 0) return best;
  if (s->top_k == 0) {
    weigh(logits, s->count, logits[best], s->temperature, s->weights);
    return draw(s, s->count);
  }
  select_top_k(s, logits);
  for (int32_t i = 0; i < s->top_k; i++) s->weights[i] = logits[id_of(s->best[i])];
  weigh(s->weights, (int32_t)s->top_k, logits[best], s->temperature, s->weights);
  return id_of(s->best[draw(s, (int32_t)s->top_k)]);
}
