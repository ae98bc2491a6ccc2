// Resizing the last two dimensions of [batch, channel, height, width].
#include "ops/resize.h"

#include "ops/arithmetic.h"
#include "ops/batch.h"

// Taps are worked out once for this many channels.
enum { CHANNELS = 8 };

static int64_t clamped(wk_real position, int64_t max) {
  return position >= (wk_real)max ? max : position > 0 ? (int64_t)position : 0;
}

// Positions are rounded as PyTorch's are, since an error in the last place can choose another pixel.
static wk_real rounded(const wk_resize_axis *axis, wk_real x) {
  return axis->dtype == WICK_FLOAT64 ? x : (float)x;
}

static wk_real step_of(const wk_resize_axis *axis) {
  if (axis->align_corners)
    return axis->to > 1 ? rounded(axis, (wk_real)(axis->from - 1) / (wk_real)(axis->to - 1)) : 0;
  return rounded(axis, axis->factor > 0 ? 1 / axis->factor : (wk_real)axis->from / (wk_real)axis->to);
}

wk_real wk_cubic(wk_real x, wk_real a) {
  x = fabs(x);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

static wk_real sinc(wk_real x) {
  wk_real angle = x * WK_PI;
  return x == 0 ? 1 : sin(angle) / angle;
}

wk_real wk_tap_weight(const wk_resize_axis *axis, const wk_taps *taps, int64_t k) {
  wk_real distance = ((wk_real)(taps->first + k) - taps->centre) * taps->shrink;
  switch (axis->mode) {
    case WK_RESIZE_CUBIC: return wk_cubic(distance, -0.75);
    case WK_RESIZE_CUBIC_ANTIALIASED: return wk_cubic(distance, -0.5) / taps->total;
    case WK_RESIZE_LANCZOS_ANTIALIASED:
      return fabs(distance) < 3 ? sinc(distance) * sinc(distance / 3) / taps->total : 0;
    default: return fabs(distance) < 1 ? (1 - fabs(distance)) / taps->total : 0;
  }
}

int64_t wk_tap_index(const wk_resize_axis *axis, const wk_taps *taps, int64_t k) {
  int64_t index = taps->first + k;
  return index < 0 ? 0 : index < axis->from ? index : axis->from - 1;
}

static wk_taps single_tap(int64_t index) { return (wk_taps){index, 1, (wk_real)index, 1, 1}; }

// When shrinking, the filter widens to cover every input. Its weights are made to sum to 1.
static wk_taps antialiased_taps(const wk_resize_axis *axis, wk_real step, wk_real middle) {
  int lobes = 1 + (int)axis->mode - WK_RESIZE_LINEAR_ANTIALIASED;
  wk_real widening = step > 1 ? step : 1, reach = lobes * widening;
  wk_taps taps = {clamped(middle - reach + 0.5, axis->from), 0, middle - 0.5, 1 / widening, 1};
  taps.count = clamped(middle + reach + 0.5, axis->from) - taps.first;
  wk_real total = 0;
  for (int64_t k = 0; k < taps.count; k++) total += wk_tap_weight(axis, &taps, k);
  if (total != 0) taps.total = total;
  return taps;
}

wk_taps wk_taps_of(const wk_resize_axis *axis, int64_t output) {
  int64_t last = axis->from - 1;
  wk_real step = step_of(axis), start = rounded(axis, step * (wk_real)output);
  wk_real middle = rounded(axis, step * ((wk_real)output + 0.5));
  wk_real centre = axis->align_corners ? start : rounded(axis, middle - 0.5);
  if (step == 1 && axis->mode < WK_RESIZE_LINEAR) return single_tap(output < last ? output : last);
  switch (axis->mode) {
    case WK_RESIZE_NEAREST: return single_tap(clamped((float)start, last));
    case WK_RESIZE_NEAREST_EXACT: return single_tap(clamped((float)middle, last));
    case WK_RESIZE_LINEAR:
      if (axis->from == axis->to) return single_tap(output);
      centre = fmin(fmax(centre, 0), (wk_real)axis->from);
      return (wk_taps){clamped(centre, last), 2, centre, 1, 1};
    case WK_RESIZE_CUBIC:
      centre = fmin(centre, (wk_real)axis->from);
      return (wk_taps){clamped(centre + 1, axis->from) - 2, 4, centre, 1, 1};
    default: return antialiased_taps(axis, step, middle);
  }
}

wk_dim wk_scaled_size(wk_symbols *sym, wk_dim size, double factor) {
  if (!wk_dim_is_symbolic(sym, size)) return clamped((wk_real)size * factor, INT64_MAX / 2);
  // With a short binary fraction the product is exact, so it has a formula.
  for (int64_t denominator = 1; denominator <= 1 << 16; denominator *= 2) {
    double numerator = factor * (double)denominator;
    if (numerator == floor(numerator) && numerator <= INT32_MAX)
      return wk_dim_div(sym, wk_dim_mul(sym, size, (int64_t)numerator), denominator);
  }
  wk_range range = wk_dim_range(sym, size);
  return wk_dim_unknown(sym, wk_scaled_size(NULL, range.min, factor),
                        range.max == INT64_MAX ? INT64_MAX : wk_scaled_size(NULL, range.max, factor));
}

static void copy_pixel(const wk_tensor *out, int64_t to, const wk_tensor *input, int64_t from) {
  for (int64_t channel = 0; channel < out->type.size[0]; channel++) {
    int64_t source = from + channel * input->stride[0], target = to + channel * out->stride[0];
    if (wk_is_float(input->type.dtype))
      wk_store_real(out->type.dtype, out->data, target, wk_load_real(input->type.dtype, input->data, source));
    else
      wk_store_int(out->type.dtype, out->data, target, wk_load_int(input->type.dtype, input->data, source));
  }
}

// PyTorch blends bytes in fixed point, along each row and then down the columns, and rounds after each.
// Where taps repeat the edge, the first of them has all their weight.
static wk_real merged_weight(const wk_resize_axis *axis, const wk_taps *taps, int64_t k) {
  int64_t index = wk_tap_index(axis, taps, k);
  if (k > 0 && wk_tap_index(axis, taps, k - 1) == index) return 0;
  wk_real sum = 0;
  for (; k < taps->count && wk_tap_index(axis, taps, k) == index; k++) sum += wk_tap_weight(axis, taps, k);
  return sum;
}

// The largest power of two that keeps every weight within an int16.
static wk_real fixed_point_unit(const wk_resize_axis *axis) {
  wk_real largest = 0, unit = 1;
  for (int64_t i = 0; i < axis->to; i++) {
    wk_taps taps = wk_taps_of(axis, i);
    for (int64_t k = 0; k < taps.count; k++) largest = fmax(largest, merged_weight(axis, &taps, k));
  }
  while (unit < 1 << 22 && largest * unit * 2 + 0.5 < 1 << 15) unit *= 2;
  return unit;
}

typedef struct {
  wk_resize_axis axis;
  wk_real unit; // of the fixed point; 0 for floats
  wk_taps taps;
} filter;

static wk_real weight_of(const filter *f, int64_t k) {
  if (f->unit == 0) return wk_tap_weight(&f->axis, &f->taps, k);
  return round(merged_weight(&f->axis, &f->taps, k) * f->unit) / f->unit;
}

static wk_real settled(const filter *f, wk_real sum) {
  return f->unit == 0 ? sum : (wk_real)clamped(sum + 0.5, UINT8_MAX);
}

static void blend_pixel(const wk_tensor *out, int64_t to, const wk_tensor *input, const filter *down,
                        const filter *across) {
  wk_real sums[CHANNELS] = {0};
  int64_t channels = out->type.size[0];
  for (int64_t i = 0; i < down->taps.count; i++) {
    wk_real row_sums[CHANNELS] = {0}, row_weight = weight_of(down, i);
    int64_t row = wk_tap_index(&down->axis, &down->taps, i) * input->stride[1];
    for (int64_t j = 0; j < across->taps.count; j++) {
      wk_real weight = weight_of(across, j);
      int64_t from = row + wk_tap_index(&across->axis, &across->taps, j) * input->stride[2];
      for (int64_t channel = 0; channel < channels; channel++)
        row_sums[channel] +=
            weight * wk_load_real(input->type.dtype, input->data, from + channel * input->stride[0]);
    }
    for (int64_t channel = 0; channel < channels; channel++)
      sums[channel] += row_weight * settled(across, row_sums[channel]);
  }
  for (int64_t channel = 0; channel < channels; channel++)
    wk_store_real(out->type.dtype, out->data, to + channel * out->stride[0], settled(down, sums[channel]));
}

// Both are [at most CHANNELS, height, width].
static void resize_channels(const wk_tensor *out, const wk_tensor *input, filter *down, filter *across) {
  for (int64_t y = 0; y < down->axis.to; y++) {
    down->taps = wk_taps_of(&down->axis, y);
    for (int64_t x = 0; x < across->axis.to; x++) {
      across->taps = wk_taps_of(&across->axis, x);
      int64_t to = y * out->stride[1] + x * out->stride[2];
      if (down->axis.mode < WK_RESIZE_LINEAR)
        copy_pixel(out, to, input, down->taps.first * input->stride[1] + across->taps.first * input->stride[2]);
      else
        blend_pixel(out, to, input, down, across);
    }
  }
}

// Where an operator's schema has each argument, or 0 if it has none.
typedef struct {
  wk_resize_mode fixed_mode;
  int align_corners, factors, scales, mode;
} resize_parameters;

enum { INPUT, OUTPUT_SIZE };

static int64_t mode_of(const wk_call *c) {
  const resize_parameters *at = c->op->detail;
  return at->mode ? c->arg[at->mode].i : (int64_t)at->fixed_mode;
}

static wick_status read_factor(wk_call *c, int axis, double *factor) {
  const resize_parameters *at = c->op->detail;
  const wk_arg *arg = &c->arg[at->factors ? at->factors : at->scales + axis];
  *factor = 0;
  if (arg->kind == WK_NONE) return WICK_OK;
  WK_REQUIRE(c->err, !at->factors || arg->list.count == 2, "scale_factors needs 2 items, got %d",
             arg->list.count);
  if (arg->unknown) return WICK_OK;
  *factor = at->factors ? arg->list.floats[axis] : arg->f;
  WK_REQUIRE(c->err, isfinite(*factor) && (*factor > 0 || !at->factors), "cannot scale by %g", *factor);
  return WICK_OK;
}

static wick_status resize_shape(wk_call *c) {
  const resize_parameters *at = c->op->detail;
  const wk_arg *sizes = &c->arg[OUTPUT_SIZE];
  wk_type type = c->arg[INPUT].tensor.type;
  WK_TRY(wk_expect_numbers(c, "the input", &type));
  WK_TRY(wk_expect_rank(c, "the input", &type, 4, 4));
  WK_REQUIRE(c->err, mode_of(c) >= 0 && mode_of(c) < WK_RESIZE_MODE_COUNT, "unknown mode");
  if (mode_of(c) >= WK_RESIZE_LINEAR && type.dtype != WICK_UINT8)
    WK_TRY(wk_expect_floats(c, "blending", &type));
  WK_REQUIRE(c->err, !at->factors || (sizes->kind == WK_NONE) != (c->arg[at->factors].kind == WK_NONE),
             "needs exactly one of output_size and scale_factors");
  WK_REQUIRE(c->err, sizes->kind == WK_NONE || sizes->list.count == 2, "output_size needs 2 items, got %d",
             sizes->list.count);
  for (int axis = 0; axis < 2; axis++) {
    double factor;
    WK_TRY(read_factor(c, axis, &factor));
    wk_dim from = type.size[2 + axis];
    wk_dim to = sizes->kind == WK_NONE ? wk_scaled_size(c->sym, from, factor) : sizes->list.ints[axis];
    WK_REQUIRE(c->err, wk_dim_may_be_less(c->sym, 0, from) && wk_dim_may_be_less(c->sym, 0, to),
               "cannot resize %s to %s", wk_dim_text(c->sym, from).text, wk_dim_text(c->sym, to).text);
    type.size[2 + axis] = to;
  }
  return wk_set_result(c, 0, &type);
}

static wick_status resize_run(wk_call *c) {
  const resize_parameters *at = c->op->detail;
  const wk_tensor *input = &c->arg[INPUT].tensor, *out = &c->out[0].tensor;
  if (wk_is_empty(out)) return WICK_OK;
  filter filters[2];
  for (int i = 0; i < 2; i++) {
    wk_resize_axis axis = {(wk_resize_mode)mode_of(c),
                           input->type.size[2 + i],
                           out->type.size[2 + i],
                           0,
                           at->align_corners && c->arg[at->align_corners].i,
                           input->type.dtype};
    WK_TRY(read_factor(c, i, &axis.factor));
    bool fixed_point = axis.dtype == WICK_UINT8 && axis.mode >= WK_RESIZE_LINEAR;
    if (fixed_point) axis.dtype = WICK_FLOAT64;
    if (fixed_point && axis.from == axis.to) axis.factor = 1;
    filters[i] = (filter){axis, fixed_point ? fixed_point_unit(&axis) : 0};
  }
  for (int64_t item = 0; item < out->type.size[0]; item++) {
    wk_tensor image = wk_at(input, 0, item), resized = wk_at(out, 0, item);
    for (int64_t first = 0, all = out->type.size[1]; first < all; first += CHANNELS) {
      int64_t count = all - first < CHANNELS ? all - first : CHANNELS;
      wk_tensor from = wk_narrow(&image, 0, first, count), to = wk_narrow(&resized, 0, first, count);
      resize_channels(&to, &from, &filters[0], &filters[1]);
    }
  }
  return WICK_OK;
}

#define WK_RESIZE_OP(id, exported, kernel, schema, ...)                    \
  static const resize_parameters id##_layout = {__VA_ARGS__};              \
  const wk_op wk_op_##id = {exported,     kernel,     schema " -> Tensor", \
                            resize_shape, resize_run, .detail = &id##_layout};
#define SIZED \
  "(Tensor self, SymInt[2] output_size, bool align_corners, float? scales_h=None, float? scales_w=None)"

// clang-format off
WK_RESIZE_OP(upsample_nearest2d, "aten::upsample_nearest2d.vec", "aten::upsample_nearest2d.vec_out",
             "(Tensor input, SymInt[]? output_size, float[]? scale_factors)", WK_RESIZE_NEAREST, .factors = 2)
WK_RESIZE_OP(upsample_bilinear2d, "aten::upsample_bilinear2d.vec", "aten::upsample_bilinear2d.vec_out",
             "(Tensor input, SymInt[]? output_size, bool align_corners, float[]? scale_factors)", WK_RESIZE_LINEAR,
             .align_corners = 2, .factors = 3)
WK_RESIZE_OP(upsample_bilinear2d_aa, "aten::_upsample_bilinear2d_aa", "aten::_upsample_bilinear2d_aa.out",
             SIZED, WK_RESIZE_LINEAR_ANTIALIASED, .align_corners = 2, .scales = 3)
WK_RESIZE_OP(upsample_bicubic2d_aa, "aten::_upsample_bicubic2d_aa", "aten::_upsample_bicubic2d_aa.out",
             SIZED, WK_RESIZE_CUBIC_ANTIALIASED, .align_corners = 2, .scales = 3)
WK_RESIZE_OP(resize, "wick::resize", "wick::resize.out",
             "(Tensor self, SymInt[]? output_size, bool align_corners, float? scales_h, float? scales_w, int mode)",
             .align_corners = 2, .scales = 3, .mode = 5)
// clang-format on
