// Depthwise convolution, with channels across the lanes.
#include "backends/cpu/run/kernels/depthwise.h"

enum { X, PANELS, BIAS };
enum { SPAN = 7, MAX_UNROLLED_TAPS = 7 }; // neighbouring outputs that share their loads

WK_INLINE const float *filter_of(const wk_cpu_depthwise_line *l, int64_t channel) {
  return l->panels + channel / WK_CPU_PANEL * wk_cpu_taps(l->filter) * WK_CPU_PANEL + channel % WK_CPU_PANEL;
}

// SPAN outputs of one vector of channels. Each input is loaded once and added to every output that it touches.
// Bit i of `inside` says whether input column `first` + i exists.
WK_INLINE void span(int taps, int stride, uint32_t inside, const wk_cpu_depthwise_line *l, int64_t first,
                    int64_t channel, vf32 *sums) {
  const float *weights = filter_of(l, channel);
  const int64_t step = l->stride;
  WK_UNROLL
  for (int i = 0; i < SPAN; i++) sums[i] = v_load(l->bias + channel);
  for (int down = 0; down < l->filter->down.taps; down++, weights += (int64_t)taps * WK_CPU_PANEL) {
    const float *row = l->rows[down];
    if (!row) continue;
    vf32 w[MAX_UNROLLED_TAPS];
    WK_UNROLL
    for (int64_t t = 0; t < taps; t++) w[t] = v_load(weights + t * WK_CPU_PANEL);
    int64_t at = first * step + channel;
    if (inside != UINT32_MAX) WK_OPAQUE(inside);
    WK_UNROLL
    for (int i = 0; i < (SPAN - 1) * stride + taps; i++, at += step) {
      WK_OPAQUE(at);
      if (!(inside >> i & 1)) continue;
      vf32 x = v_load(row + at);
      WK_UNROLL
      for (int t = i % stride; t < taps; t += stride) {
        int output = (i - t) / stride;
        if (t <= i && output < SPAN) sums[output] = v_accumulate(sums[output], x, w[t]);
      }
    }
  }
}

WK_INLINE void spans(int taps, int stride, uint32_t inside, int64_t count, const wk_cpu_depthwise_line *l,
                     int64_t column) {
  wk_cpu_range range = wk_cpu_range_of(&l->filter->activation);
  int64_t first = wk_cpu_tap_at(&l->filter->across, column, 0), y_stride = l->y_stride;
  for (int64_t channel = 0; channel + VL <= l->channels; channel += VL) {
    vf32 sums[SPAN];
    span(taps, stride, inside, l, first, channel, sums);
    float *y = l->y + column * y_stride + channel;
    WK_UNROLL
    for (int i = 0; i < SPAN; i++) {
      if (i < count) v_store(y + i * y_stride, v_clamp(sums[i], range.low, range.high));
    }
  }
}

WK_INLINE void unrolled_row(int taps, int stride, const wk_cpu_depthwise_line *l) {
  const int64_t reach = (SPAN - 1) * stride + taps;
  for (int64_t column = 0; column < l->y_width; column += SPAN) {
    int64_t first = wk_cpu_tap_at(&l->filter->across, column, 0), count = l->y_width - column;
    int64_t begin = wk_cpu_min(reach, wk_cpu_max(0, -first));
    int64_t end = wk_cpu_max(begin, wk_cpu_min(reach, l->width - first));
    if (end - begin == reach && count >= SPAN)
      spans(taps, stride, UINT32_MAX, SPAN, l, column);
    else
      spans(taps, stride, (1U << end) - (1U << begin), count, l, column);
  }
}

#define EACH_UNROLLED(X) X(3, 1) X(3, 2) X(5, 1) X(5, 2) X(7, 1)
#define DEFINE(taps, stride) \
  static void row_##taps##_##stride(const wk_cpu_depthwise_line *l) { unrolled_row(taps, stride, l); }
EACH_UNROLLED(DEFINE)

// Any filter, on the channels from `channel` on.
static void plain_row(const wk_cpu_depthwise_line *l, int64_t channel) {
  const wk_cpu_filter *f = l->filter;
  wk_cpu_range range = wk_cpu_range_of(&f->activation);
  for (; channel < l->channels; channel += VL) {
    int64_t lanes = l->channels - channel;
    for (int64_t column = 0; column < l->y_width; column++) {
      const float *weights = filter_of(l, channel);
      vf32 sum = v_load_up_to(l->bias + channel, lanes);
      for (int down = 0; down < f->down.taps; down++)
        for (int across = 0; across < f->across.taps; across++, weights += WK_CPU_PANEL) {
          int64_t at = wk_cpu_tap_at(&f->across, column, across);
          if (l->rows[down] && wk_cpu_is_inside(at, l->width))
            sum = v_fma(v_load_up_to(l->rows[down] + at * l->stride + channel, lanes), v_load(weights), sum);
        }
      v_store_up_to(l->y + column * l->y_stride + channel, v_clamp(sum, range.low, range.high), lanes);
    }
  }
}

// Every `dilation`th output, from `phase` on, is an undilated filter's over every `dilation`th input.
static void dilated_row(void (*row)(const wk_cpu_depthwise_line *l), const wk_cpu_depthwise_line *whole) {
  const int64_t dilation = whole->filter->across.dilation;
  wk_cpu_filter f = *whole->filter;
  wk_cpu_depthwise_line l = *whole;
  f.across.dilation = 1;
  l.filter = &f;
  l.stride *= dilation;
  l.y_stride *= dilation;
  for (int64_t phase = 0; phase < dilation && phase < whole->y_width; phase++, l.y += whole->y_stride) {
    int64_t start = wk_cpu_tap_at(&whole->filter->across, phase, 0),
            first = (start % dilation + dilation) % dilation;
    f.across.padding = (int32_t)((first - start) / dilation);
    l.width = wk_cpu_div_up(whole->width - first, dilation);
    l.y_width = wk_cpu_div_up(whole->y_width - phase, dilation);
    for (int down = 0; down < f.down.taps; down++)
      l.rows[down] = whole->rows[down] && l.width > 0 ? whole->rows[down] + first * whole->stride : NULL;
    row(&l);
  }
}

void wk_cpu_depthwise_row(const wk_cpu_depthwise_line *line) {
#define ENTRY(taps, stride) {taps, stride, row_##taps##_##stride},
  static const struct {
    int taps, stride;
    void (*row)(const wk_cpu_depthwise_line *l);
  } unrolled[] = {EACH_UNROLLED(ENTRY)};
  const wk_cpu_axis *across = &line->filter->across;
  int64_t done = 0;
  for (size_t i = 0; i < WK_COUNT(unrolled); i++) {
    if (across->taps != unrolled[i].taps || across->stride != unrolled[i].stride ||
        (across->dilation > 1 && across->stride > 1))
      continue;
    if (across->dilation > 1)
      dilated_row(unrolled[i].row, line);
    else
      unrolled[i].row(line);
    done = line->channels / VL * VL;
  }
  plain_row(line, done);
  wk_cpu_activate(&line->filter->activation, line->y, line->channels, line->y_width, line->y_stride);
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_filter *f = c->params;
  const wk_tensor *x = &c->in[X];
  if (!wk_cpu_are_images(x, c->out) || !wk_cpu_is_filter(f)) return false;
  int64_t channels = x->type.size[CHANNELS];
  return f->down.taps <= WK_CPU_MAX_DEPTHWISE_TAPS && c->out->type.size[CHANNELS] == channels &&
         wk_cpu_is_panels(&c->in[PANELS], 3, wk_cpu_taps(f), channels) && !wk_cpu_is_absent(&c->in[BIAS]) &&
         wk_cpu_is_absent_or_holds(&c->in[BIAS], channels);
}

static void run_rows(const void *user, int64_t begin, int64_t end, float *workspace) {
  const wk_cpu_call *c = user;
  const wk_tensor *x = &c->in[X], *y = c->out;
  (void)workspace;
  wk_cpu_depthwise_line l = {.filter = c->params,
                             .width = x->type.size[WIDTH],
                             .stride = x->stride[WIDTH],
                             .channels = x->type.size[CHANNELS],
                             .panels = c->in[PANELS].data,
                             .bias = c->in[BIAS].data,
                             .y_width = y->type.size[WIDTH],
                             .y_stride = y->stride[WIDTH]};
  for (int64_t line = begin; line < end; line++) {
    int64_t image = line / y->type.size[HEIGHT], row = line % y->type.size[HEIGHT];
    for (int down = 0; down < l.filter->down.taps; down++) {
      int64_t at = wk_cpu_tap_at(&l.filter->down, row, down);
      l.rows[down] = wk_cpu_is_inside(at, x->type.size[HEIGHT]) ? wk_cpu_image_row(x, image, at) : NULL;
    }
    l.y = wk_cpu_image_row(y, image, row);
    wk_cpu_depthwise_row(&l);
  }
}

static uint64_t flops(const wk_cpu_call *c) {
  return 2 * (uint64_t)wk_cpu_count(c->out) * (uint64_t)wk_cpu_taps(c->params);
}

static wick_status run(const wk_cpu_call *c) {
  wk_cpu_parallel(c, wk_cpu_leading_count(c->out, 2), (double)flops(c) / (2 * VL), run_rows, c);
  return WICK_OK;
}

const wk_cpu_kernel WK_ISA(wk_cpu_depthwise) = {3, 1, WK_CPU_WORDS(wk_cpu_filter), accepts, run, flops};
