// Chooses each group's scale and zero point, and rounds its weights. Every sum has one order and only basic
// float arithmetic is used, so any machine chooses alike.
#include <float.h>
#include <math.h>

#include "graph/constant.h"
#include "passes/quantise/int4.h"

enum { GROUP = WK_INT4_GROUP, TRIALS = 32 };

typedef struct {
  float scale, zero_point;
} grid;

static float at_least(float x, float low) { return x > low ? x : low; }
static float at_most(float x, float high) { return x < high ? x : high; }
static float nearest(float x) { return x + 0x1.8p23F - 0x1.8p23F; } // of a small `x`

static float level_of(float steps, float low, float high) {
  return nearest(at_most(at_least(steps, low), high));
}

// A scale has bfloat16's precision, which lets a backend keep it in few bits.
static float coarse(float scale) {
  uint32_t bits;
  scale = at_least(scale, FLT_MIN);
  memcpy(&bits, &scale, sizeof bits);
  bits = (bits + 0x8000) & 0xffff0000;
  memcpy(&scale, &bits, sizeof scale);
  return scale;
}

// Tries grids from a little wider than the group to some steps narrower, each with the two zero points that
// come nearest to centring it. A zero point is from -8 to 7, so with more bits a lopsided group needs more
// room.
static grid least_error_grid(const float *w, int bits, float low, float high) {
  const float half = (float)(1 << (bits - 1)), steps_in_all = 2 * half - 1;
  const float span = at_least(high - low, at_least(-low, high) * (steps_in_all / (half + 7)));
  float scale[TRIALS], inverse[TRIALS], least[TRIALS], most[TRIALS], error[TRIALS] = {0};
  for (int t = 0; t < TRIALS; t++) {
    int width = t / 2;
    scale[t] = coarse(span / (steps_in_all - 1 + 0.2F * (float)width));
    inverse[t] = 1 / scale[t];
    least[t] = level_of((low + high) / 2 * inverse[t] - half + (float)(t % 2), -half - 7, 8 - half);
    most[t] = least[t] + steps_in_all;
  }
  for (int k = 0; k < GROUP; k++)
    for (int t = 0; t < TRIALS; t++) {
      float steps = w[k] * inverse[t], miss = steps - level_of(steps, least[t], most[t]);
      error[t] += miss * miss;
    }
  int best = 0;
  for (int t = 0; t < TRIALS; t++) {
    float relative = scale[t] * inverse[0];
    error[t] *= relative * relative;
    if (error[t] < error[best]) best = t;
  }
  return (grid){scale[best], -half - least[best]};
}

static bool choose_grid(const float *w, int bits, grid *chosen) {
  float low = 0, high = 0;
  bool finite = true;
  for (int k = 0; k < GROUP; k++) {
    low = at_most(w[k], low);
    high = at_least(w[k], high);
    finite &= fabsf(w[k]) <= FLT_MAX / 2;
  }
  if (!finite || low == high)
    *chosen = (grid){1, 0};
  else
    *chosen = bits < 8 ? least_error_grid(w, bits, low, high) : (grid){coarse(at_least(-low, high) / 127), 0};
  return finite;
}

static void read_group(const wk_tensor *weight, int64_t index, float *w) {
  int64_t groups = weight->type.size[1] / GROUP, step = weight->stride[1];
  const float *from =
      (const float *)weight->data + index / groups * weight->stride[0] + index % groups * GROUP * step;
  for (int k = 0; k < GROUP; k++) w[k] = from[k * step];
}

typedef struct {
  wk_tensor scales, zero_points;
  bool finite;
} grids;

static const grids *choose_grids(wk_job *job, wk_val weight, int bits) {
  wk_type type = {WICK_FLOAT32, 2, {weight->type.size[0], weight->type.size[1] / GROUP}};
  int64_t count = wk_numel(NULL, &type);
  float *scales = WK_ARRAY(job, float, count);
  int8_t *zero_points = WK_ARRAY(job, int8_t, count);
  grids made = {wk_dense(&type, scales), wk_dense(&type, zero_points), true};
  made.zero_points.type.dtype = WICK_INT8;
  wk_elements elements = wk_read_constant(job, weight);
  for (int64_t i = 0; i < count && made.finite; i++) {
    float w[GROUP];
    grid chosen;
    read_group(&elements.tensor, i, w);
    made.finite = choose_grid(w, bits, &chosen);
    scales[i] = chosen.scale;
    zero_points[i] = (int8_t)chosen.zero_point;
  }
  wk_release_constant(job, &elements);
  return wk_duplicate(job, &made, sizeof made);
}

// The rounding is an operator so that the integers are a recipe, and take memory only while they are read.
// It always folds, and so reaches no file.
enum { WEIGHT, SCALES, ZERO_POINTS, BITS };

static wick_status integers_shape(wk_call *c) {
  wk_type type = c->arg[WEIGHT].tensor.type;
  type.dtype = WICK_INT8;
  return wk_set_result(c, 0, &type);
}

static wick_status integers_run(wk_call *c) {
  const wk_tensor *scales = &c->arg[SCALES].tensor;
  float most = (float)((1 << (c->arg[BITS].i - 1)) - 1);
  int8_t *to = c->out[0].tensor.data;
  for (int64_t i = 0, count = wk_numel(NULL, &scales->type); i < count; i++, to += GROUP) {
    float w[GROUP], inverse = 1 / ((const float *)scales->data)[i];
    float zero_point = ((const int8_t *)c->arg[ZERO_POINTS].tensor.data)[i];
    read_group(&c->arg[WEIGHT].tensor, i, w);
    for (int k = 0; k < GROUP; k++) to[k] = (int8_t)level_of(w[k] * inverse + zero_point, -most - 1, most);
  }
  return WICK_OK;
}

static const wk_op integers_op = {"wick::round_in_groups", "wick::round_in_groups.out",
                                  "(Tensor weight, Tensor scales, Tensor zero_points, int bits) -> Tensor",
                                  integers_shape, integers_run};

wk_val wk_in_groups(wk_builder *b, wk_val weight, int bits, wk_map *chosen) {
  const intptr_t key[] = {(intptr_t)wk_constant_identity(weight), bits};
  void **slot = wk_map_slot(b->job, chosen, key, sizeof key);
  if (!*slot) *slot = (void *)choose_grids(b->job, weight, bits);
  const grids *found = *slot;
  if (!found->finite) return NULL;
  wk_val scales = wk_constant_new(b->graph, &found->scales, NULL);
  wk_val zero_points = wk_constant_new(b->graph, &found->zero_points, NULL);
  wk_val integers = wk_call_op(b, &integers_op, WK_VALUES(b, weight, scales, zero_points, bits), 4);
  integers->name = weight->name;
  return wk_weight_from(
      b, &(wk_quantised_weight){integers, scales, bits < 8 ? zero_points : NULL, 0, GROUP, bits});
}
