// The windows of a pool, in any dtype.
#pragma once

#include "backends/cpu/run/kernels/image.h"

// The taps of one output that lie inside the input, and how many lie inside the padded input.
typedef struct {
  int64_t first, count, step, padded_count;
} wk_cpu_window;

static inline wk_cpu_window wk_cpu_window_of(const wk_cpu_pooling *p, const wk_cpu_axis *axis, int64_t index,
                                             int64_t size, int64_t outputs) {
  if (p->mode == WK_CPU_POOL_ADAPTIVE) {
    int64_t first = index * size / outputs, count = wk_cpu_div_up((index + 1) * size, outputs) - first;
    return (wk_cpu_window){first, count, 1, count};
  }
  wk_cpu_window w = {wk_cpu_tap_at(axis, index, 0), axis->taps, axis->dilation, 0};
  w.padded_count = wk_cpu_min(w.count, size + axis->padding - w.first);
  for (; w.count > 0 && w.first < 0; w.count--) w.first += w.step;
  while (w.count > 0 && w.first + (w.count - 1) * w.step >= size) w.count--;
  return w;
}

static inline float wk_cpu_divisor_of(const wk_cpu_pooling *p, wk_cpu_window down, wk_cpu_window across) {
  return p->divisor                           ? (float)p->divisor
         : p->mode == WK_CPU_POOL_PADDED_MEAN ? (float)down.padded_count * (float)across.padded_count
                                              : (float)down.count * (float)across.count;
}

// Of two images.
static inline bool wk_cpu_is_pooling(const wk_cpu_pooling *p, const wk_tensor *x, const wk_tensor *y) {
  for (int d = HEIGHT; d <= WIDTH; d++)
    if (x->type.size[d] > INT32_MAX || y->type.size[d] > INT32_MAX) return false;
  return x->type.size[BATCH] == y->type.size[BATCH] && x->type.size[CHANNELS] == y->type.size[CHANNELS] &&
         p->mode <= WK_CPU_POOL_ADAPTIVE && wk_cpu_is_axis(&p->down) && wk_cpu_is_axis(&p->across);
}

static inline double wk_cpu_pool_reads(const wk_cpu_pooling *p, const wk_tensor *x, const wk_tensor *y) {
  return (double)wk_cpu_count(y) * p->down.taps * p->across.taps + (double)wk_cpu_count(x);
}
