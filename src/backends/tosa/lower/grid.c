#include "backends/tosa/lower/grid.h"

#include <math.h>

enum { MULTIPLIER_BITS = 31, LARGEST_SHIFT = 62 };
// With this factor any step saturates an int8. A larger one would leave RESCALE's input less room.
static const double SATURATING_FACTOR = 256;

double tosa_real_at(tosa_view constant, int64_t index) {
  double stored = wk_load_real(constant.type.dtype, constant.tensor->data, index);
  return constant.scale ? (stored - constant.zero_point) * constant.scale : stored;
}

double tosa_reach(tosa_view x) {
  if (!tosa_is_constant(x)) return x.scale * fmax(x.zero_point - INT8_MIN, INT8_MAX - x.zero_point);
  double reach = 0;
  for (int64_t i = 0, count = tosa_count(x); i < count; i++) reach = fmax(reach, fabs(tosa_real_at(x, i)));
  return reach;
}

double tosa_steps_on(wk_grid grid, double real) {
  return fmin(fmax(nearbyint(real / grid.scale) + grid.zero_point, grid.min), grid.max);
}

static tosa_view rescale_constant(tosa_view x, wick_dtype dtype, double scale, int32_t zero_point) {
  wk_type type = x.tensor->type;
  type.dtype = dtype;
  void *data;
  tosa_tensor *constant = tosa_new_constant(x.w, &type, &data);
  double min = (double)wk_dtype_min(dtype), max = (double)wk_dtype_max(dtype);
  for (int64_t i = 0, count = tosa_count(x); i < count; i++)
    wk_store_real(dtype, data, i, fmin(fmax(nearbyint(tosa_real_at(x, i) / scale) + zero_point, min), max));
  x.tensor = constant;
  x.type.dtype = dtype;
  return tosa_on_grid(x, scale, zero_point);
}

// factor = multiplier / 2^shift
static void split_factor(double factor, int32_t *multiplier, int8_t *shift) {
  int exponent;
  (void)frexp(factor, &exponent);
  int bits = MULTIPLIER_BITS - exponent < LARGEST_SHIFT ? MULTIPLIER_BITS - exponent : LARGEST_SHIFT;
  *multiplier = (int32_t)fmin(round(ldexp(factor, bits)), INT32_MAX);
  *shift = (int8_t)bits;
}

// `scales` are those of the input's channels, or its only one.
static tosa_view rescale(tosa_view x, const double *scales, int64_t count, wick_dtype dtype, double scale,
                         int32_t zero_point) {
  void *multipliers, *shifts;
  tosa_tensor *multiplier = tosa_new_constant(x.w, &(wk_type){WICK_INT32, 1, {count}}, &multipliers);
  tosa_tensor *shift = tosa_new_constant(x.w, &(wk_type){WICK_INT8, 1, {count}}, &shifts);
  for (int64_t c = 0; c < count; c++) {
    double factor = scales[c] / scale;
    split_factor(dtype == WICK_INT8 ? fmin(factor, SATURATING_FACTOR) : factor, (int32_t *)multipliers + c,
                 (int8_t *)shifts + c);
  }
  // Vela fuses a RESCALE with its neighbour only if no RESHAPE is between them.
  tosa_tensor *in = dtype == WICK_INT8 ? x.tensor : tosa_arrange(x, x.order);
  wk_type type = in->type;
  type.dtype = dtype;
  tosa_tensor *out =
      TOSA_OPERATOR(x.w, TOSA_RESCALE, &type, in, multiplier, shift,
                    tosa_scalar(x.w, x.type.dtype, x.zero_point), tosa_scalar(x.w, dtype, zero_point));
  x.tensor = TOSA_WITH(x.w, out, TOSA_FLAG_FIELD(true), TOSA_NUMBER_FIELD(TOSA_SINGLE_ROUND),
                       TOSA_FLAG_FIELD(count > 1));
  x.type.dtype = dtype;
  return tosa_on_grid(x, scale, zero_point);
}

static tosa_view move_to(tosa_view x, wick_dtype dtype, double scale, int32_t zero_point) {
  if (x.type.dtype == dtype && x.scale == scale && x.zero_point == zero_point) return x;
  if (tosa_is_constant(x)) return rescale_constant(x, dtype, scale, zero_point);
  return rescale(x, &x.scale, 1, dtype, scale, zero_point);
}

tosa_view tosa_narrow_to(tosa_view x, wk_grid grid) {
  return move_to(x, WICK_INT8, grid.scale, grid.zero_point);
}
tosa_view tosa_widen(tosa_view x, double scale) { return move_to(x, WICK_INT32, scale, 0); }

tosa_view tosa_narrow_channels(tosa_view sums, const double *scales, wk_grid grid) {
  const wk_type *type = &sums.tensor->type;
  return rescale(sums, scales, type->size[type->rank - 1], WICK_INT8, grid.scale, grid.zero_point);
}

tosa_view tosa_convert(tosa_view x, int32_t offset) {
  if (x.type.dtype == WICK_INT8) return tosa_widen(tosa_on_grid(x, 1, offset), 1);
  return move_to(tosa_on_grid(x, 1, 0), WICK_INT8, 1, offset);
}

tosa_view tosa_table(tosa_view x, const int8_t *entries) {
  void *data;
  tosa_tensor *table = tosa_new_constant(x.w, &(wk_type){WICK_INT8, 1, {TOSA_TABLE_SIZE}}, &data);
  memcpy(data, entries, TOSA_TABLE_SIZE);
  x.tensor = TOSA_OPERATOR(x.w, TOSA_TABLE, &x.tensor->type, x.tensor, table);
  return x;
}
