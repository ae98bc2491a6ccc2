#include "ops/cortex_m/image.h"

wk_int8_image wk_int8_image_of(const wk_call *c, const wk_tensor *t) {
  wk_int8_image image = {t->data};
  for (int axis = WK_N; axis <= WK_C; axis++) {
    image.size[axis] = (ptrdiff_t)t->type.size[wk_image_dim(c, axis)];
    image.step[axis] = (ptrdiff_t)t->stride[wk_image_dim(c, axis)];
  }
  if (image.size[WK_C] == 1) image.step[WK_C] = 1;
  return image;
}

wick_status wk_read_pair(wk_call *c, const char *what, const wk_dim *items, int count, int min,
                         int32_t pair[2]) {
  WK_REQUIRE(c->err, count == 1 || count == 2, "%s has %d items; needs 1 or 2", what, count);
  for (int i = 0; i < 2; i++) {
    wk_dim value = items[i % count];
    WK_REQUIRE(c->err, value >= min && value <= WK_MOST_IN_WINDOW, "%s is %s; needs %d to %d", what,
               wk_dim_text(c->sym, value).text, min, WK_MOST_IN_WINDOW);
    pair[i] = (int32_t)value;
  }
  return WICK_OK;
}

wick_status wk_read_padding(wk_call *c, int index, wk_plane_window *w) {
  const wk_dim *items = c->arg[index].list.ints;
  int count = c->arg[index].list.count, second = count == 4 ? 2 : 0;
  WK_TRY(wk_read_pair(c, "padding", items, count - second, 0, w->before));
  return wk_read_pair(c, "padding", items + second, count - second, 0, w->after);
}

wick_status wk_start_image(wk_call *c) {
  WK_TRY(wk_expect_tensor(c, 0, WICK_INT8, 4));
  const wk_type *type = &c->arg[0].tensor.type;
  WK_REQUIRE(c->err, type->size[1] != 0 && type->size[2] != 0 && type->size[3] != 0,
             "input is %s; only its batch may be empty", wk_type_text(c->sym, type).text);
  return wk_set_result(c, 0, type);
}

wick_status wk_slide_over_image(wk_call *c, const wk_plane_window *w, bool ceil_mode) {
  for (int i = 0; i < 2; i++) {
    wk_dim *size = &c->out[0].tensor.type.size[wk_image_dim(c, WK_H + i)];
    int32_t extent = w->dilation[i] * (w->kernel[i] - 1) + 1;
    // The last window may overhang the padding, but must start before it.
    int32_t overhang = ceil_mode ? (int32_t)wk_least(w->stride[i] - 1, extent - w->after[i] - 1) : 0;
    wk_dim room = wk_dim_add(c->sym, *size, w->before[i] + w->after[i] - extent + overhang);
    WK_REQUIRE(c->err, wk_dim_may_be_at_most(c->sym, 0, room), "a window of %d does not fit in a size of %s",
               (int)extent, wk_dim_text(c->sym, *size).text);
    *size = wk_dim_add(c->sym, wk_dim_div(c->sym, room, w->stride[i]), 1);
  }
  return WICK_OK;
}

wk_int8_taps wk_taps_over(const wk_int8_image *image, const wk_plane_window *w) {
  // A dilation past the image leaves one tap, and then a step that might overflow is never taken.
  return (wk_int8_taps){.x_row = wk_least(w->dilation[0], image->size[WK_H]) * image->step[WK_H],
                        .x_column = wk_least(w->dilation[1], image->size[WK_W]) * image->step[WK_W],
                        .x_channel = image->step[WK_C]};
}

// Moves `*at` from a place of the result to the first tap within `size`, and returns how many taps are.
static inline int clip(const wk_plane_window *w, int axis, ptrdiff_t size, ptrdiff_t *at, int *skipped) {
  ptrdiff_t start = *at * w->stride[axis] - w->before[axis], dilation = w->dilation[axis];
  *skipped = start < 0 ? (int)((dilation - 1 - start) / dilation) : 0;
  *at = start + *skipped * dilation;
  return *at < size ? (int)wk_least(w->kernel[axis] - *skipped, (size - *at + dilation - 1) / dilation) : 0;
}

bool wk_clip_window(const wk_int8_image *image, const wk_plane_window *w, wk_pixel p, const int8_t *weights,
                    wk_int8_taps *taps) {
  int above, left;
  taps->rows = clip(w, 0, image->size[WK_H], &p.y, &above);
  taps->columns = clip(w, 1, image->size[WK_W], &p.x, &left);
  if (taps->rows <= 0 || taps->columns <= 0) return false;
  taps->x = wk_pixel_data(image, p);
  taps->w = weights + above * taps->w_row + left * taps->w_column;
  return true;
}
