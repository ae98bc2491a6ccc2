// What the steps on images share.
#pragma once

#include "backends/cpu/run/kernels/rows.h"

enum { BATCH, HEIGHT, WIDTH, CHANNELS };

static inline bool wk_cpu_are_images(const wk_tensor *x, const wk_tensor *y) {
  return wk_cpu_is_rows(x, 4) && wk_cpu_is_rows(y, 4) && x->type.size[BATCH] == y->type.size[BATCH];
}

// How many groups the panels have, or 0 if that does not divide the channels of both images.
static inline int64_t wk_cpu_groups_of(const wk_tensor *x, const wk_tensor *panels, const wk_tensor *y) {
  int64_t groups = panels->type.rank == 4 ? panels->type.size[0] : 0;
  return groups > 0 && x->type.size[CHANNELS] % groups == 0 && y->type.size[CHANNELS] % groups == 0 ? groups
                                                                                                    : 0;
}

static inline bool wk_cpu_is_filter(const wk_cpu_filter *f) {
  return wk_cpu_is_axis(&f->down) && wk_cpu_is_axis(&f->across) && wk_cpu_is_activation(&f->activation);
}

static inline int64_t wk_cpu_taps(const wk_cpu_filter *f) { return (int64_t)f->down.taps * f->across.taps; }

// Where in the input a tap of an output lies. It may be outside.
static inline int64_t wk_cpu_tap_at(const wk_cpu_axis *axis, int64_t output, int64_t tap) {
  return output * axis->stride + tap * axis->dilation - axis->padding;
}

static inline bool wk_cpu_is_inside(int64_t at, int64_t size) { return (uint64_t)at < (uint64_t)size; }

static inline float *wk_cpu_image_row(const wk_tensor *t, int64_t image, int64_t row) {
  return (float *)t->data + image * t->stride[BATCH] + row * t->stride[HEIGHT];
}

// Whether all pixels are one stride apart, and if so which.
static inline bool wk_cpu_has_pixel_stride(const wk_tensor *t, int64_t *stride) {
  int64_t pixels = 1;
  for (int d = WIDTH; d >= BATCH && !wk_cpu_is_absent(t); d--) {
    if (pixels == 1) *stride = t->stride[d];
    if (t->type.size[d] > 1 && t->stride[d] != pixels * *stride) return false;
    pixels *= t->type.size[d];
  }
  return true;
}
