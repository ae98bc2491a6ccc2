#include "compiler/accuracy.h"

#include <math.h>

#include "base/cursor.h"
#include "compiler/distance.h"
#include "graph/copy.h"

typedef struct {
  wk_distance distance;
  wk_output_accuracy accuracy;
} tally;

// Classes lie along an image's channels, and else along the last dimension. Integers are choices already.
static wk_tensor as_rows(const wk_tensor *t, int64_t *length) {
  wk_tensor rows = t->type.rank > 3 ? wk_swap_dims(t, 1, t->type.rank - 1) : *t;
  *length = wk_is_float(t->type.dtype) && t->type.rank > 0 ? rows.type.size[t->type.rank - 1] : 1;
  return rows;
}

static wk_real next_choice(wk_cursor *from, int64_t length) {
  wk_real x[WK_CHUNK], largest = -INFINITY;
  int64_t place = 0;
  for (int64_t at = 0; at < length; at += WK_CHUNK) {
    int count = length - at < WK_CHUNK ? (int)(length - at) : WK_CHUNK;
    wk_read_real(from, x, count);
    for (int i = 0; i < count; i++) {
      if (!(x[i] > largest)) continue;
      largest = x[i];
      place = at + i;
    }
  }
  return length == 1 ? largest : (wk_real)place;
}

static void count_choices(wk_output_accuracy *a, const wk_tensor *right, const wk_tensor *other) {
  int64_t length, other_length;
  wk_tensor x = as_rows(right, &length), y = as_rows(other, &other_length);
  if (length == 0 || (a->is_real && length == 1)) return;
  a->choices += (uint64_t)(wk_numel(NULL, &x.type) / length);
  if (!wk_same_sizes(&x.type, &y.type)) return;
  for (wk_cursor from_x = wk_walk(&x, &x.type), from_y = wk_walk(&y, &y.type); from_x.left > 0;)
    a->same_choices += next_choice(&from_x, length) == next_choice(&from_y, length);
}

static void add_outputs(tally *tallies, const wick_method *right, const wick_method *other) {
  for (size_t i = 0; i < wick_output_count(right); i++) {
    wick_value right_value = wick_output(right, i), other_value = wick_output(other, i);
    wk_tensor x, y;
    if (!wk_tensor_of_value(&right_value, &x) || !wk_tensor_of_value(&other_value, &y)) continue;
    wk_output_accuracy *a = &tallies[i].accuracy;
    a->samples++;
    a->is_real = wk_is_float(x.type.dtype) || wk_is_complex(x.type.dtype);
    count_choices(a, &x, &y);
    x = wk_as_reals(x);
    y = wk_as_reals(y);
    if (a->is_real) wk_add_distance(&tallies[i].distance, &x, &y);
  }
}

static wk_trial *open_copy(const wk_float_model *m, bool quantised) {
  wk_graph **copies = WK_ARRAY(m->job, wk_graph *, m->count);
  for (size_t i = 0; i < m->count; i++) {
    copies[i] = wk_copy_graph(m->graphs[i]);
    if (quantised) wk_quantise_graph(copies[i], &m->plans[i]);
  }
  return wk_open_trial(copies, m->count, m->options, NULL);
}

static void add_method(const wk_float_model *m, size_t method, tally *tallies, wk_accuracy *all) {
  for (size_t i = 0; i < (size_t)m->graphs[method]->body.result_count; i++) {
    wk_output_accuracy a = tallies[i].accuracy;
    if (a.samples == 0) continue;
    a.method = method;
    a.output = i;
    a.sqnr_db = wk_sqnr_db(tallies[i].distance.signal, tallies[i].distance.noise);
    all->worst_db = fmin(all->worst_db, a.sqnr_db);
    WK_PUSH(m->job, all->outputs, a);
  }
}

wk_accuracy wk_measure_accuracy(wk_float_model *m, size_t most_samples) {
  if (!m->in_float) m->in_float = open_copy(m, false);
  wk_restart_trial(m->in_float);
  wk_trial *quantised = open_copy(m, true);
  tally **tallies = WK_ARRAY(m->job, tally *, m->count);
  for (size_t i = 0; i < m->count; i++) tallies[i] = WK_ARRAY(m->job, tally, m->graphs[i]->body.result_count);
  size_t total = m->options->sample_count, count = total < most_samples ? total : most_samples;
  for (size_t i = 0; i < count; i++) {
    wk_progress(m->job, "measuring", (double)i / (double)count);
    size_t index = i * total / count;
    const wick_method *right = wk_run_sample(m->in_float, index);
    add_outputs(tallies[wk_method_of_sample(quantised, index)], right, wk_run_sample(quantised, index));
  }
  wk_close_trial(quantised);
  wk_accuracy all = {.worst_db = WK_MOST_DB};
  for (size_t i = 0; i < m->count; i++) add_method(m, i, tallies[i], &all);
  return all;
}
