#include "ops/cortex_m/filter.h"

#include <string.h>

enum { CHUNK = 192 }; // of a window's elements, which are gathered on the stack

static void check_scales(wk_filter *f) {
  wk_requantiser *r = &f->requantiser;
  r->only_shrinks = true;
  for (ptrdiff_t c = 0; c < (f->shares_scale ? 1 : f->out.size[WK_C]); c++)
    r->only_shrinks &= wk_only_shrinks(r->multipliers[c], r->shifts[c]);
}

static wk_requantiser requantiser_from(const wk_filter *f, ptrdiff_t channel) {
  static const int32_t no_biases[WK_BLOCK];
  wk_requantiser r = f->requantiser;
  r.biases = r.biases ? r.biases + channel : no_biases;
  if (!f->shares_scale) r.multipliers += channel, r.shifts += channel;
  return r;
}

// The input's row or column under a tap of the window for the result's `place`; -1 where there is none.
static inline ptrdiff_t source_of(const wk_filter *f, int axis, ptrdiff_t place, ptrdiff_t tap) {
  const wk_plane_window *w = &f->window;
  ptrdiff_t reach = tap * w->dilation[axis] - w->before[axis], at;
  if (f->transposed)
    at = (place - reach) % w->stride[axis] ? -1 : (place - reach) / w->stride[axis];
  else
    at = place * w->stride[axis] + reach;
  return at >= 0 && at < f->in.size[WK_H + axis] ? at : -1;
}

// Copies `count` elements of the window for `p`, from element `first` on. Padding is the zero point.
static const int8_t *gather(const wk_filter *f, wk_pixel p, ptrdiff_t group, ptrdiff_t first, ptrdiff_t count,
                            int8_t *patch) {
  ptrdiff_t size = f->group_size, step = f->in.step[WK_C], width = f->window.kernel[1];
  bool taps_adjoin = !f->transposed && f->window.dilation[1] == 1 && f->in.step[WK_W] == size * step;
  ptrdiff_t channel = first % size, row = first / size / width, column = first / size % width;
  for (int8_t *to = patch; count > 0; channel = 0) {
    wk_pixel from = {p.n, source_of(f, 0, p.y, row), source_of(f, 1, p.x, column)};
    bool inside = from.y >= 0 && from.x >= 0;
    ptrdiff_t taps = from.y < 0              ? width - column
                     : inside && taps_adjoin ? wk_least(width - column, f->in.size[WK_W] - from.x)
                                             : 1;
    ptrdiff_t length = wk_least(taps * size - channel, count);
    const int8_t *x = inside ? wk_pixel_data(&f->in, from) + (group * size + channel) * step : NULL;
    if (!inside)
      memset(to, -f->input_offset, (size_t)length);
    else if (step == 1)
      memcpy(to, x, (size_t)length);
    else
      for (ptrdiff_t i = 0; i < length; i++) to[i] = x[i * step];
    to += length, count -= length;
    if ((column += taps) == width) column = 0, row++;
  }
  return patch;
}

static void add_weight_offset(int32_t sums[][WK_BLOCK], const wk_row_product *p, int32_t offset) {
  for (int row = 0; row < p->row_count; row++) {
    int32_t share = 0;
    for (ptrdiff_t k = 0; k < p->depth; k++) share = wk_add32(share, (p->rows[row][k] + p->offset) * offset);
    for (int c = 0; c < p->channels; c++) sums[row][c] = wk_add32(sums[row][c], share);
  }
}

// Whether each window is one pixel's channels, which can be read where they are.
static bool is_pointwise(const wk_filter *f) {
  const wk_plane_window *w = &f->window;
  return !f->transposed && f->in.step[WK_C] == 1 && w->kernel[0] == 1 && w->kernel[1] == 1 &&
         !(w->before[0] | w->before[1] | w->after[0] | w->after[1]);
}

static void filter_tile(const wk_filter *f, const wk_pixel *pixels, int count, ptrdiff_t group,
                        ptrdiff_t channels) {
  int8_t patches[WK_BLOCK_ROWS][CHUNK];
  int32_t sums[WK_BLOCK_ROWS][WK_BLOCK];
  ptrdiff_t depth = f->window.kernel[0] * f->window.kernel[1] * f->group_size;
  wk_row_product p = {.weight_step = depth, .row_count = count, .offset = f->input_offset};
  bool in_place = is_pointwise(f);
  for (int row = 0; in_place && row < count; row++) {
    wk_pixel from = {pixels[row].n, pixels[row].y * f->window.stride[0], pixels[row].x * f->window.stride[1]};
    p.rows[row] = wk_pixel_data(&f->in, from) + group * depth;
  }
  for (ptrdiff_t done = 0; done < channels; done += WK_BLOCK) {
    ptrdiff_t channel = group * channels + done;
    p.channels = (int)wk_least(WK_BLOCK, channels - done);
    memset(sums, 0, (size_t)count * sizeof *sums);
    for (ptrdiff_t k = 0; k < depth; k += p.depth) {
      p.depth = in_place ? depth : wk_least(CHUNK, depth - k);
      p.weights = f->weights + channel * depth + k;
      bool gathered = in_place || (done > 0 && depth <= CHUNK);
      for (int row = 0; !gathered && row < count; row++)
        p.rows[row] = gather(f, pixels[row], group, k, p.depth, patches[row]);
      wk_multiply_rows(sums, &p);
      if (f->weight_offset) add_weight_offset(sums, &p, f->weight_offset);
    }
    wk_requantiser r = requantiser_from(f, channel);
    ptrdiff_t step = f->out.step[WK_C];
    for (int row = 0; row < count; row++)
      wk_requantise(wk_pixel_data(&f->out, pixels[row]) + channel * step, step, sums[row], p.channels, &r);
  }
}

void wk_apply_filter(wk_filter *f) {
  check_scales(f);
  ptrdiff_t groups = f->in.size[WK_C] / f->group_size;
  wk_pixel next = {0}, pixels[WK_BLOCK_ROWS];
  for (bool more = true; more;) {
    int count = 0;
    for (; more && count < WK_BLOCK_ROWS; more = wk_next_pixel(&f->out, &next)) pixels[count++] = next;
    for (ptrdiff_t group = 0; group < groups; group++)
      filter_tile(f, pixels, count, group, f->out.size[WK_C] / groups);
  }
}

void wk_apply_depthwise(wk_filter *f) {
  check_scales(f);
  ptrdiff_t channels = f->out.size[WK_C], multiplier = channels / f->in.size[WK_C], step = f->out.step[WK_C];
  wk_int8_taps taps = wk_taps_over(&f->in, &f->window);
  taps.w_column = channels;
  taps.w_row = channels * f->window.kernel[1];
  taps.offset = f->input_offset;
  if (multiplier > 1) taps.x_channel = 0; // then a block is of channels that read the same one
  for (ptrdiff_t first = 0; first < channels; first += taps.channels) {
    taps.channels =
        (int)wk_least(WK_BLOCK, multiplier > 1 ? multiplier - first % multiplier : channels - first);
    wk_requantiser r = requantiser_from(f, first);
    ptrdiff_t source = first / multiplier * f->in.step[WK_C];
    wk_pixel p = {0};
    do {
      int32_t sums[WK_BLOCK];
      if (wk_clip_window(&f->in, &f->window, p, f->weights + first, &taps)) {
        taps.x += source;
        wk_sum_taps(sums, &taps);
      } else {
        memset(sums, 0, sizeof sums);
      }
      wk_requantise(wk_pixel_data(&f->out, p) + first * step, step, sums, taps.channels, &r);
    } while (wk_next_pixel(&f->out, &p));
  }
}
