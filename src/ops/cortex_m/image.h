// Images and sliding windows, for the cortex_m:: convolutions and pools.
#pragma once

#include "ops/cortex_m/kernels.h"

// Each such operator comes twice: for sizes [N, C, H, W], and as NAME_nhwc for [N, H, W, C].
#define WK_NCHW_OP(id, name, parameters, shape, run) \
  WK_CORTEX_M_OP(id, name, parameters, shape, run, 0, &(const bool){false})
#define WK_NHWC_OP(id, name, parameters, shape, run) \
  WK_CORTEX_M_OP(id, name "_nhwc", parameters, shape, run, 0, &(const bool){true})

enum { WK_N, WK_H, WK_W, WK_C };
// Where `axis` is among the call's dimensions.
static inline int wk_image_dim(const wk_call *c, int axis) {
  return *(const bool *)c->op->detail || axis == WK_N ? axis : axis == WK_C ? 1 : axis + 1;
}

typedef struct {
  int8_t *data;
  ptrdiff_t size[4], step[4]; // by WK_N and so on
} wk_int8_image;
wk_int8_image wk_int8_image_of(const wk_call *c, const wk_tensor *t);

typedef struct {
  ptrdiff_t n, y, x;
} wk_pixel;
static inline int8_t *wk_pixel_data(const wk_int8_image *image, wk_pixel p) {
  return image->data + p.n * image->step[WK_N] + p.y * image->step[WK_H] + p.x * image->step[WK_W];
}
// In row-major order; false after the last.
static inline bool wk_next_pixel(const wk_int8_image *image, wk_pixel *p) {
  if (++p->x < image->size[WK_W]) return true;
  p->x = 0;
  if (++p->y < image->size[WK_H]) return true;
  p->y = 0;
  return ++p->n < image->size[WK_N];
}

enum { WK_MOST_IN_WINDOW = 32767 }; // of any of its numbers, so that their products fit in 32 bits

// Each for the height, then the width.
typedef struct {
  int32_t kernel[2], stride[2], dilation[2], before[2], after[2];
} wk_plane_window;
#define WK_POINT_WINDOW ((wk_plane_window){{1, 1}, {1, 1}, {1, 1}})

// Reads a list of one or two numbers, each at least `min`.
wick_status wk_read_pair(wk_call *c, const char *what, const wk_dim *items, int count, int min,
                         int32_t pair[2]);
static inline wick_status wk_read_pair_arg(wk_call *c, const char *what, int index, int min, int32_t pair[2]) {
  return wk_read_pair(c, what, c->arg[index].list.ints, c->arg[index].list.count, min, pair);
}
// A padding of four numbers is top, left, bottom and right.
wick_status wk_read_padding(wk_call *c, int index, wk_plane_window *w);
// Checks that argument 0 is an int8 image that has pixels, and starts the result as one like it.
wick_status wk_start_image(wk_call *c);
// Turns the result's height and width into the numbers of places that the window takes.
wick_status wk_slide_over_image(wk_call *c, const wk_plane_window *w, bool ceil_mode);

// Points `taps` at the part of the window for the result's pixel `p` that lies within `image`, with weights
// [kernel height, kernel width] from `weights` on. Its steps must be set. False if there is no such part.
bool wk_clip_window(const wk_int8_image *image, const wk_plane_window *w, wk_pixel p, const int8_t *weights,
                    wk_int8_taps *taps);
wk_int8_taps wk_taps_over(const wk_int8_image *image, const wk_plane_window *w);
