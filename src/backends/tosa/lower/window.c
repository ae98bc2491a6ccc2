// Sliding windows, which convolution and pooling share.
#include "backends/tosa/lower/recipe.h"

static int64_t extent(const tosa_window *window, int axis) {
  return window->dilation[axis] * (window->kernel[axis] - 1) + 1;
}

wick_status tosa_check_window(const tosa_window *window, wick_error *why) {
  for (int64_t axis = 0; axis < 2; axis++) {
    int64_t sizes[] = {window->dilation[axis] * window->kernel[axis], window->stride[axis],
                       window->padding[2 * axis]};
    const char *names[] = {"kernel, times its dilation,", "stride", "padding"};
    for (size_t i = 0; i < WK_COUNT(sizes); i++)
      WK_REQUIRE_SUPPORT(why, sizes[i] <= TOSA_MAX_WINDOW,
                         "the %s is %lld; the limit is %d (use two smaller layers)", names[i],
                         (long long)sizes[i], TOSA_MAX_WINDOW);
  }
  return WICK_OK;
}

tosa_view tosa_fit_window(tosa_view image, tosa_window *window, const int64_t *out) {
  int64_t before[4] = {0}, after[4] = {0};
  for (int64_t axis = 0; axis < 2; axis++) {
    int64_t *padding = &window->padding[2 * axis], size = image.type.size[2 + axis];
    padding[1] = (out[axis] - 1) * window->stride[axis] + extent(window, (int)axis) - padding[0] - size;
    if (padding[1] >= 0) continue;
    after[2 + axis] = padding[1];
    padding[1] = 0;
    if (size + after[2 + axis] > 0) continue;
    before[2 + axis] = padding[0]; // the windows see nothing but padding
    padding[0] = 0;
  }
  image = tosa_view_like(image, tosa_arrange(image, TOSA_CHANNELS_LAST), TOSA_CHANNELS_LAST, 4);
  return tosa_pad(image, before, after, image.zero_point);
}

tosa_field tosa_ints(const int64_t *values, int count) {
  tosa_field field = {TOSA_INTS, count};
  for (int i = 0; i < count; i++) field.at[i] = (int32_t)values[i];
  return field;
}

// A transposed convolution's padding is what it adds to its result.
static void fit_transposed(tosa_view image, tosa_window *window, const int64_t *out) {
  for (int64_t axis = 0; axis < 2; axis++) {
    int64_t *padding = &window->padding[2 * axis];
    padding[0] = -padding[0];
    padding[1] =
        out[axis] - padding[0] - (image.type.size[2 + axis] - 1) * window->stride[axis] - window->kernel[axis];
  }
}

tosa_view tosa_convolve(tosa_op op, tosa_view image, tosa_tensor *weight, tosa_tensor *bias, tosa_window window,
                        const int64_t *out) {
  tosa_writer *w = image.w;
  if (op == TOSA_TRANSPOSE_CONV2D)
    fit_transposed(image, &window, out);
  else
    image = tosa_fit_window(image, &window, out);
  wick_dtype dtype = image.type.dtype;
  wk_type type = {bias->type.dtype, 4, {image.type.size[0], out[0], out[1], bias->type.size[0]}};
  tosa_tensor *sums = TOSA_OPERATOR(w, op, &type, tosa_arrange(image, TOSA_CHANNELS_LAST), weight, bias,
                                    tosa_scalar(w, dtype, image.zero_point), tosa_scalar(w, dtype, 0));
  tosa_field padding = tosa_ints(window.padding, 4), stride = tosa_ints(window.stride, 2);
  tosa_field local_bound = TOSA_FLAG_FIELD(false);
  tosa_field accumulator = TOSA_NUMBER_FIELD(dtype == WICK_INT8 ? TOSA_INT32 : TOSA_FP32);
  if (op == TOSA_TRANSPOSE_CONV2D)
    TOSA_WITH(w, sums, padding, stride, local_bound, accumulator);
  else
    TOSA_WITH(w, sums, padding, stride, tosa_ints(window.dilation, 2), local_bound, accumulator);
  return tosa_on_grid(tosa_view_like(image, sums, TOSA_CHANNELS_LAST, 4), image.scale, 0);
}

tosa_view tosa_window_sums(tosa_view image, tosa_window window, const int64_t *out) {
  int64_t channels = image.type.size[1];
  wk_type weight = {WICK_INT8, 4, {window.kernel[0], window.kernel[1], channels, 1}},
          bias = {WICK_INT32, 1, {channels}};
  void *ones, *zeros;
  tosa_tensor *weights = tosa_new_constant(image.w, &weight, &ones),
              *biases = tosa_new_constant(image.w, &bias, &zeros);
  memset(ones, 1, wk_type_bytes(&weight));
  memset(zeros, 0, wk_type_bytes(&bias));
  return tosa_convolve(TOSA_DEPTHWISE_CONV2D, image, weights, biases, window, out);
}
