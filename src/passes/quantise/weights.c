#include "passes/quantise/weights.h"

#include <math.h>

#include "graph/constant.h"
#include "passes/formula.h"
#include "passes/quantise/roles.h"

static const float LEAST_SCALE = 0x1p-60f;
static const double LARGEST_INTEGER_BIAS = 0x1p30; // leaves half of an int32 for the products

// Give the data back to the job.
static wk_tensor borrow_floats(wk_job *job, wk_val constant) {
  wk_type type = constant->type;
  type.dtype = WICK_FLOAT32;
  wk_tensor floats = wk_dense(&type, wk_borrow(job, wk_type_bytes(&type)));
  wk_write_constant(job, constant, WICK_FLOAT32, floats.data);
  return floats;
}

static float largest_of(const float *x, int64_t count, float largest) {
  for (int64_t i = 0; i < count; i++) largest = fabsf(x[i]) > largest ? fabsf(x[i]) : largest;
  return largest;
}

float wk_largest_magnitude(wk_job *job, wk_val constant) {
  wk_tensor floats = borrow_floats(job, constant);
  const float *x = floats.data;
  int64_t count = wk_numel(NULL, &floats.type);
  float largest = largest_of(x, count, 0);
  for (int64_t i = 0; i < count; i++)
    if (isnan(x[i])) largest = INFINITY;
  wk_give_back(job, floats.data);
  return largest;
}

// A weight as [outer, channels, inner], with the scale of each channel.
typedef struct {
  wk_val weight;
  float *values, *scales;
  int axis;
  int64_t outer, channels, inner;
} channels;

static channels read_channels(wk_job *job, const wk_node *layer) {
  wk_val weight = layer->in[wk_weight_position(layer)];
  channels w = {weight, borrow_floats(job, weight).data, .axis = wk_is_transposed(layer)};
  w.outer = w.axis ? weight->type.size[0] : 1;
  w.channels = weight->type.size[w.axis];
  w.inner = wk_numel(NULL, &weight->type) / w.outer / w.channels;
  w.scales = wk_borrow(job, (size_t)w.channels * sizeof(float));
  for (int64_t c = 0; c < w.channels; c++) {
    float largest = 0;
    for (int64_t o = 0; o < w.outer; o++)
      largest = largest_of(w.values + (o * w.channels + c) * w.inner, w.inner, largest);
    w.scales[c] = largest > 0 ? fmaxf(largest / INT8_MAX, LEAST_SCALE) : 1.0f / INT8_MAX;
  }
  return w;
}

static void give_back_channels(wk_job *job, const channels *w) {
  wk_give_back(job, w->values);
  wk_give_back(job, w->scales);
}

// A filter's taps see neighbouring inputs, which are alike, so their errors add up. This rounds those that were
// closest calls the other way, until the sum is within half a step.
static void balance_taps(const float *values, float scale, int8_t *integers, int64_t taps) {
  float sum = 0;
  for (int64_t i = 0; i < taps; i++) sum += values[i] / scale - (float)integers[i];
  int sign = sum > 0 ? 1 : -1;
  for (int64_t moves = (int64_t)rintf(fabsf(sum)); moves > 0; moves--) {
    int64_t closest = -1;
    float most = 0;
    for (int64_t i = 0; i < taps; i++) {
      float error = (float)sign * (values[i] / scale - (float)integers[i]);
      if (error <= most || sign * integers[i] == INT8_MAX) continue;
      most = error;
      closest = i;
    }
    if (closest >= 0) integers[closest] = (int8_t)(integers[closest] + sign);
  }
}

// A transposed convolution's taps go to different outputs. The search is too slow for a vast filter.
static void balance_filters(const channels *w, int8_t *integers) {
  enum { MOST_TAPS = 1024 };
  int64_t taps = w->inner / w->weight->type.size[1];
  if (w->axis != 0 || taps == 1 || taps > MOST_TAPS) return;
  for (int64_t at = 0; at < w->channels * w->inner; at += taps)
    balance_taps(w->values + at, w->scales[at / w->inner], integers + at, taps);
}

typedef struct {
  wk_tensor integers, scales;
} rounded_weight;

// The same weight and scales give the same memory, by which the file knows to store them once.
static const rounded_weight *rounded(wk_job *job, const wk_quantisation *q, const channels *w) {
  size_t scale_bytes = (size_t)w->channels * sizeof(float);
  const uint64_t key[] = {(uintptr_t)wk_constant_identity(w->weight), (uint64_t)w->axis,
                          wk_hash(0, w->scales, scale_bytes)};
  void **slot = wk_map_slot(job, q->weights, key, sizeof key);
  if (*slot) return *slot;
  wk_type type = w->weight->type;
  type.dtype = WICK_INT8;
  int8_t *integers = wk_alloc(job, wk_type_bytes(&type), 1);
  for (int64_t row = 0; row < w->outer * w->channels; row++) {
    float scale = w->scales[row % w->channels];
    for (int64_t i = row * w->inner; i < (row + 1) * w->inner; i++)
      integers[i] = (int8_t)rintf(w->values[i] / scale);
  }
  balance_filters(w, integers);
  rounded_weight made = {wk_dense(&type, integers), wk_dense(&(wk_type){WICK_FLOAT32, 1, {w->channels}},
                                                             wk_duplicate(job, w->scales, scale_bytes))};
  return *slot = wk_duplicate(job, &made, sizeof made);
}

static wk_val weight_of(wk_builder *b, const channels *w, const rounded_weight *r) {
  wk_quantised_weight parts = {.axis = w->axis, .bits = 8};
  parts.integers = wk_constant_new(b->graph, &r->integers, w->weight->name);
  parts.scales = wk_constant_new(b->graph, &r->scales, NULL);
  return wk_weight_from(b, &parts);
}

wk_val wk_int8_weight(wk_builder *b, const wk_quantisation *q, const wk_node *layer) {
  channels w = read_channels(b->job, layer);
  wk_val weight = weight_of(b, &w, rounded(b->job, q, &w));
  give_back_channels(b->job, &w);
  return weight;
}

// x86 without VNNI multiplies small weights fastest, since their sums cannot saturate. A channel whose weights
// fill the grid evenly has precision to spare: at this spread, rounding still costs it only -41 dB.
static void limit_spread(channels *w) {
  enum { MOST_STEPS = 32, LEAST_INPUTS = 16 }; // a first layer has none to spare, and a depthwise one no gain
  if (w->outer > 1 || w->weight->type.size[1] < LEAST_INPUTS) return;
  for (int64_t c = 0; c < w->channels; c++) {
    double squares = 0;
    for (int64_t i = c * w->inner; i < (c + 1) * w->inner; i++) squares += (double)w->values[i] * w->values[i];
    w->scales[c] = fmaxf(w->scales[c], (float)(sqrt(squares / (double)w->inner) / MOST_STEPS));
  }
}

// An integer kernel holds the bias in steps of both scales. A channel whose weights have all but died needs a
// coarser scale for its bias to fit.
static void make_room_for_bias(channels *w, const float *bias, int64_t count, float input_scale) {
  for (int64_t i = 0; i < count; i++) {
    float least = (float)(fabsf(bias[i]) / (LARGEST_INTEGER_BIAS * input_scale));
    if (isfinite(least)) w->scales[i % w->channels] = fmaxf(w->scales[i % w->channels], least);
  }
}

// Adds the mean of (weight - rounded weight) . input to each channel's bias.
static void correct_bias(const wk_node *layer, const channels *w, const int8_t *integers,
                         const wk_channel_sums *input, float *bias) {
  int64_t groups = wk_groups_of(layer);
  int64_t inputs = w->weight->type.size[1], taps = w->inner / inputs;
  for (int64_t c = 0, at = 0; c < w->channels; c++) {
    const double *sums = input->sums + c / (w->channels / groups) * inputs;
    double shift = 0;
    for (int64_t i = 0; i < inputs; i++)
      for (int64_t t = 0; t < taps; t++, at++)
        shift += (w->values[at] - (double)integers[at] * w->scales[c]) * sums[i];
    bias[c] += (float)(shift / (double)input->count);
  }
}

static const wk_channel_sums *sums_of_input(const wk_quantisation *q, const wk_node *layer) {
  wk_val input = layer->in[WK_LAYER_INPUT];
  if (input->constant || wk_is_transposed(layer)) return NULL;
  const wk_observation *o = q->observed[input->id];
  const wk_channel_sums *sums = layer->op == &wk_op_linear ? &o->columns : &o->planes;
  return sums->sums && sums->count ? sums : NULL;
}

wk_int8_layer wk_fit_layer(wk_builder *b, const wk_quantisation *q, const wk_node *layer, wk_grid input) {
  wk_val bias = layer->in[WK_LAYER_BIAS];
  const wk_type *result = &layer->out[0]->type;
  wk_type type = {WICK_FLOAT32, 1, {result->size[layer->op == &wk_op_linear ? result->rank - 1 : 1]}};
  if (!wk_is_none(bias) && (!bias->constant || !wk_same_sizes(&bias->type, &type)))
    return (wk_int8_layer){wk_int8_weight(b, q, layer), bias};

  float *biases = WK_ARRAY(b->job, float, type.size[0]);
  if (bias->constant) wk_write_constant(b->job, bias, WICK_FLOAT32, biases);
  channels w = read_channels(b->job, layer);
  if (q->prefers_small_filters && layer->op == &wk_op_convolution) limit_spread(&w);
  make_room_for_bias(&w, biases, type.size[0], input.scale);
  const rounded_weight *r = rounded(b->job, q, &w);
  const wk_channel_sums *sums = sums_of_input(q, layer);
  if (sums) correct_bias(layer, &w, r->integers.data, sums, biases);
  wk_int8_layer fitted = {weight_of(b, &w, r)};
  fitted.bias = wk_literal_tensor(b, &type, biases);
  give_back_channels(b->job, &w);
  return fitted;
}

wk_grid wk_grid_for_constant(wk_job *job, wk_val constant) {
  wk_tensor floats = borrow_floats(job, constant);
  const float *x = floats.data;
  float least = 0, most = 0;
  for (int64_t i = wk_numel(NULL, &floats.type); i-- > 0;) {
    least = fminf(least, x[i]);
    most = fmaxf(most, x[i]);
  }
  wk_give_back(job, floats.data);
  return wk_grid_covering(least, most);
}

wk_val wk_int8_operand(wk_builder *b, wk_val constant, wk_grid grid) {
  return wk_dequantise(b, wk_quantise(b, wk_cast(b, constant, WICK_FLOAT32), grid), grid);
}

wk_val wk_float16_weight(wk_builder *b, const wk_quantisation *q, wk_val weight) {
  wk_val halves = wk_cast(b, weight, WICK_FLOAT16);
  if (q->packs_halves) return wk_cast(b, halves, WICK_FLOAT32);
  // The builder would fold a cast of a constant. So it gets a blank, which becomes the constant afterwards.
  wk_val blank = wk_value_new(b->graph, WK_TENSOR);
  blank->type = halves->type;
  wk_val widened = wk_cast(b, blank, WICK_FLOAT32);
  blank->constant = halves->constant;
  blank->name = weight->name;
  return widened;
}
