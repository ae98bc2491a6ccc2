// The cortex_m:: pools.
#include <string.h>

#include "ops/cortex_m/image.h"

enum { INPUT, KERNEL, STRIDE, PADDING };
enum { CEIL_MODE = PADDING + 1, ZERO_POINT, MULTIPLIER, SHIFT }; // of an average
enum { DILATION = PADDING + 1, MAX_CEIL_MODE, INPUT_ZERO, OUTPUT_ZERO, MIN, MAX };

static wick_status read_window(wk_call *c, wk_plane_window *w) {
  *w = WK_POINT_WINDOW;
  WK_TRY(wk_read_pair_arg(c, "kernel_size", KERNEL, 1, w->kernel));
  WK_TRY(wk_read_pair_arg(c, "stride", c->arg[STRIDE].list.count ? STRIDE : KERNEL, 1, w->stride));
  WK_TRY(wk_read_padding(c, PADDING, w));
  for (int i = 0; i < 2; i++)
    WK_REQUIRE(c->err, w->before[i] == w->after[i] && 2 * w->before[i] <= w->kernel[i],
               "padding is %d and %d; needs them equal, and at most half of the kernel size %d",
               (int)w->before[i], (int)w->after[i], (int)w->kernel[i]);
  return WICK_OK;
}

static wick_status pool_shape(wk_call *c, bool ceil_mode) {
  wk_plane_window w;
  WK_TRY(wk_start_image(c));
  WK_TRY(read_window(c, &w));
  return wk_slide_over_image(c, &w, ceil_mode);
}

typedef void pool_fn(const wk_call *c, int8_t *to, ptrdiff_t step, const wk_int8_taps *taps);

static wick_status pool(wk_call *c, int32_t offset, pool_fn *block) {
  wk_plane_window w;
  WK_TRY(read_window(c, &w));
  WK_TRY(wk_expect_result(c, WICK_INT8));
  wk_int8_image in = wk_int8_image_of(c, &c->arg[INPUT].tensor), out = wk_int8_image_of(c, &c->out[0].tensor);
  int8_t ones[WK_BLOCK];
  memset(ones, 1, sizeof ones);
  wk_int8_taps taps = wk_taps_over(&in, &w);
  taps.offset = offset;
  wk_pixel p = {0};
  for (bool more = out.size[WK_N] > 0; more; more = wk_next_pixel(&out, &p)) {
    wk_clip_window(&in, &w, p, ones, &taps); // with so little padding it is never empty
    const int8_t *x = taps.x;
    for (ptrdiff_t first = 0; first < out.size[WK_C]; first += WK_BLOCK) {
      taps.x = x + first * taps.x_channel;
      taps.channels = (int)wk_least(WK_BLOCK, out.size[WK_C] - first);
      block(c, wk_pixel_data(&out, p) + first * out.step[WK_C], out.step[WK_C], &taps);
    }
  }
  return WICK_OK;
}

static wick_status average_shape(wk_call *c) {
  WK_TRY(wk_expect_int8(c, ZERO_POINT));
  WK_TRY(wk_expect_int(c, MULTIPLIER, 1, INT32_MAX));
  WK_TRY(wk_expect_int(c, SHIFT, -64, 64));
  return pool_shape(c, c->arg[CEIL_MODE].i);
}

// As the reference has it: dequantise, add up in float32, divide, and quantise.
static int32_t average_in_floats(const wk_int8_taps *t, int channel, float scale) {
  float sum = 0;
  for (int row = 0; row < t->rows; row++)
    for (int column = 0; column < t->columns; column++)
      sum += (float)(t->x[row * t->x_row + column * t->x_column + channel * t->x_channel] + t->offset) * scale;
  return wk_round_within(sum / (float)(t->rows * t->columns) / scale, INT8_MIN + t->offset,
                         INT8_MAX + t->offset, 0);
}

// The floats' error is under (count + 4) / 2^16 steps, so only that near to a tie can it change the result.
static void average(const wk_call *c, int8_t *to, ptrdiff_t step, const wk_int8_taps *t) {
  enum { MOST_COUNTED = 1 << 15 };
  int32_t sums[WK_BLOCK], count = t->rows * t->columns;
  int32_t doubt = count < MOST_COUNTED ? count * (count + 4) >> 15 : count;
  float scale = wk_real_scale(wk_int_arg(c, MULTIPLIER), wk_int_arg(c, SHIFT));
  wk_sum_taps(sums, t);
  for (int i = 0; i < t->channels; i++) {
    int32_t sign = sums[i] < 0 ? -1 : 1, past_tie = 2 * sign * (sums[i] % count) - count;
    bool in_doubt = past_tie >= -doubt && past_tie <= doubt;
    int32_t mean = in_doubt ? average_in_floats(t, i, scale) : sums[i] / count + (past_tie > 0 ? sign : 0);
    to[i * step] = (int8_t)(mean - t->offset);
  }
}

static wick_status average_run(wk_call *c) { return pool(c, -wk_int_arg(c, ZERO_POINT), average); }

#define WINDOW "Tensor input, int[] kernel_size, int[] stride, int[] padding, "
#define AVERAGE WINDOW "bool ceil_mode, int zero_point, int multiplier, int shift, Tensor scratch"
WK_NCHW_OP(cortex_m_average, "quantized_avg_pool2d", AVERAGE, average_shape, average_run);
WK_NHWC_OP(cortex_m_average_nhwc, "quantized_avg_pool2d", AVERAGE, average_shape, average_run);

static wick_status max_shape(wk_call *c) {
  int32_t dilation[2];
  WK_TRY(wk_read_pair_arg(c, "dilation", DILATION, 1, dilation));
  WK_REQUIRE_SUPPORT(c->err, dilation[0] == 1 && dilation[1] == 1, "dilation is %d by %d; needs 1",
                     (int)dilation[0], (int)dilation[1]);
  WK_TRY(wk_expect_int(c, OUTPUT_ZERO, c->arg[INPUT_ZERO].i, c->arg[INPUT_ZERO].i));
  WK_TRY(wk_expect_clamp(c, MIN, MAX));
  return pool_shape(c, c->arg[MAX_CEIL_MODE].i);
}

static void greatest(const wk_call *c, int8_t *to, ptrdiff_t step, const wk_int8_taps *t) {
  wk_max_taps(to, step, t, wk_int_arg(c, MIN), wk_int_arg(c, MAX));
}

static wick_status max_run(wk_call *c) { return pool(c, 0, greatest); }

#define MAXIMUM                                                                                       \
  WINDOW                                                                                              \
  "int[] dilation, bool ceil_mode, int input_zero_point, int output_zero_point, int activation_min, " \
  "int activation_max"
WK_NCHW_OP(cortex_m_max_pool, "quantized_max_pool2d", MAXIMUM, max_shape, max_run);
WK_NHWC_OP(cortex_m_max_pool_nhwc, "quantized_max_pool2d", MAXIMUM, max_shape, max_run);
