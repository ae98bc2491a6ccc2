// The cortex_m:: convolutions: plain or grouped, depthwise, and transposed.
#include "ops/cortex_m/filter.h"

enum { INPUT, WEIGHT, BIAS, STRIDE, PADDING, OUTPUT_PADDING };
enum { INPUT_OFFSET, OUTPUT_OFFSET, MULTIPLIERS, SHIFTS, MIN, MAX }; // from `rest_of` on

typedef enum { PLAIN, DEPTHWISE, TRANSPOSED } variant;

static int rest_of(variant v) { return v == PLAIN ? 6 : 7; }

static wick_status read_window(wk_call *c, variant v, wk_plane_window *w) {
  WK_TRY(wk_read_pair(c, "the kernel's size", &c->arg[WEIGHT].tensor.type.size[1], 2, 1, w->kernel));
  WK_TRY(wk_read_pair_arg(c, "stride", STRIDE, 1, w->stride));
  WK_TRY(wk_read_pair_arg(c, "dilation", PADDING + 1 + (v == TRANSPOSED), 1, w->dilation));
  return wk_read_padding(c, PADDING, w);
}

static wick_status check_channels(wk_call *c, variant v, wk_dim in, wk_dim out) {
  const wk_type *weight = &c->arg[WEIGHT].tensor.type;
  wk_dim group_size = weight->size[v == DEPTHWISE ? 0 : 3], groups = wk_dim_div(c->sym, in, group_size);
  bool divides = wk_dim_may_equal(c->sym, wk_dim_mul(c->sym, groups, group_size), in) &&
                 wk_dim_may_equal(c->sym, wk_dim_mod(c->sym, out, groups), 0);
  bool fits = v == PLAIN || wk_dim_may_equal(c->sym, v == DEPTHWISE ? group_size : groups, 1);
  WK_REQUIRE(c->err, divides && fits, "the weight %s does not fit an input of %s channels",
             wk_type_text(c->sym, weight).text, wk_dim_text(c->sym, in).text);
  WK_TRY(wk_expect_channels(c, BIAS, out));
  WK_TRY(wk_expect_channels(c, rest_of(v) + MULTIPLIERS, out));
  return wk_expect_channels(c, rest_of(v) + SHIFTS, out);
}

static wick_status spread_over_image(wk_call *c, const wk_plane_window *w) {
  int32_t extra[2];
  WK_TRY(wk_read_pair_arg(c, "output_padding", OUTPUT_PADDING, 0, extra));
  for (int i = 0; i < 2; i++) {
    wk_dim *size = &c->out[0].tensor.type.size[wk_image_dim(c, WK_H + i)];
    int32_t rest =
        w->dilation[i] * (w->kernel[i] - 1) + 1 + extra[i] - w->before[i] - w->after[i] - w->stride[i];
    *size = wk_dim_add(c->sym, wk_dim_mul(c->sym, *size, w->stride[i]), rest);
    WK_REQUIRE(c->err, wk_dim_may_be_less(c->sym, 0, *size), "the padding leaves a size of %s",
               wk_dim_text(c->sym, *size).text);
  }
  return WICK_OK;
}

static wick_status convolution_shape(wk_call *c, variant v) {
  int rest = rest_of(v);
  wk_plane_window w;
  WK_TRY(wk_start_image(c));
  WK_TRY(wk_expect_tensor(c, WEIGHT, WICK_INT8, 4));
  WK_TRY(wk_expect_offset(c, rest + INPUT_OFFSET));
  WK_TRY(wk_expect_int8(c, rest + OUTPUT_OFFSET));
  WK_TRY(wk_expect_clamp(c, rest + MIN, rest + MAX));
  WK_TRY(read_window(c, v, &w));
  wk_dim *channels = &c->out[0].tensor.type.size[wk_image_dim(c, WK_C)], in = *channels;
  *channels = c->arg[WEIGHT].tensor.type.size[v == DEPTHWISE ? 3 : 0];
  WK_TRY(check_channels(c, v, in, *channels));
  return v == TRANSPOSED ? spread_over_image(c, &w) : wk_slide_over_image(c, &w, false);
}

static wick_status convolve(wk_call *c, variant v, void (*apply)(wk_filter *f)) {
  int rest = rest_of(v);
  WK_TRY(wk_expect_result(c, WICK_INT8));
  WK_TRY(wk_expect_row_major(c, 1 << WEIGHT | 1 << BIAS | (1U << MULTIPLIERS | 1U << SHIFTS) << rest));
  const wk_arg *bias = &c->arg[BIAS];
  wk_filter f = {
      .in = wk_int8_image_of(c, &c->arg[INPUT].tensor),
      .out = wk_int8_image_of(c, &c->out[0].tensor),
      .transposed = v == TRANSPOSED,
      .weights = c->arg[WEIGHT].tensor.data,
      .group_size = (ptrdiff_t)c->arg[WEIGHT].tensor.type.size[3],
      .input_offset = wk_int_arg(c, rest + INPUT_OFFSET),
      .requantiser = {bias->kind == WK_TENSOR ? bias->tensor.data : NULL,
                      c->arg[rest + MULTIPLIERS].tensor.data, c->arg[rest + SHIFTS].tensor.data,
                      wk_int_arg(c, rest + OUTPUT_OFFSET), wk_int_arg(c, rest + MIN),
                      wk_int_arg(c, rest + MAX)},
  };
  WK_TRY(read_window(c, v, &f.window));
  if (f.out.size[WK_N] > 0 && f.out.size[WK_C] > 0) apply(&f);
  return WICK_OK;
}

static wick_status plain_shape(wk_call *c) { return convolution_shape(c, PLAIN); }
static wick_status plain_run(wk_call *c) { return convolve(c, PLAIN, wk_apply_filter); }
static wick_status depthwise_shape(wk_call *c) { return convolution_shape(c, DEPTHWISE); }
static wick_status depthwise_run(wk_call *c) { return convolve(c, DEPTHWISE, wk_apply_depthwise); }
static wick_status transposed_shape(wk_call *c) { return convolution_shape(c, TRANSPOSED); }
static wick_status transposed_run(wk_call *c) { return convolve(c, TRANSPOSED, wk_apply_filter); }

#define PARAMETERS(middle)                                                                           \
  "Tensor input, Tensor weight, Tensor? bias, int[] stride, int[] padding, " middle                  \
  ", int input_offset, int output_offset, Tensor requantize_multipliers, Tensor requantize_shifts, " \
  "int activation_min, int activation_max, Tensor scratch"
#define OF_PLAIN PARAMETERS("int[] dilation")
#define OF_DEPTHWISE PARAMETERS("int[] dilation, int depth_multiplier") // which the sizes say too
#define OF_TRANSPOSED PARAMETERS("int[] output_padding, int[] dilation") ", Tensor output_scratch"

WK_NCHW_OP(cortex_m_conv, "quantized_conv2d", OF_PLAIN, plain_shape, plain_run);
WK_NHWC_OP(cortex_m_conv_nhwc, "quantized_conv2d", OF_PLAIN, plain_shape, plain_run);
WK_NCHW_OP(cortex_m_depthwise, "quantized_depthwise_conv2d", OF_DEPTHWISE, depthwise_shape, depthwise_run);
WK_NHWC_OP(cortex_m_depthwise_nhwc, "quantized_depthwise_conv2d", OF_DEPTHWISE, depthwise_shape, depthwise_run);
WK_NCHW_OP(cortex_m_transposed_conv, "quantized_transpose_conv2d", OF_TRANSPOSED, transposed_shape,
           transposed_run);
WK_NHWC_OP(cortex_m_transposed_conv_nhwc, "quantized_transpose_conv2d", OF_TRANSPOSED, transposed_shape,
           transposed_run);
