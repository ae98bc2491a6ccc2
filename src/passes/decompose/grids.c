#include "passes/decompose/grids.h"

#include <math.h>

#include "base/cursor.h"
#include "graph/constant.h"

// The least and greatest elements of a constant; all of int64 if any is not a small whole number.
static wk_range range_of(wk_builder *b, wk_val constant) {
  wk_elements elements = wk_read_constant(b->job, constant);
  wk_cursor from = wk_walk(&elements.tensor, &constant->type);
  wk_real x[WK_CHUNK], min = INT32_MAX, max = INT32_MIN;
  bool is_whole = true;
  for (int count; (count = wk_next_chunk(&from)) > 0;) {
    wk_read_real(&from, x, count);
    for (int i = 0; i < count; i++) {
      is_whole = is_whole && fabs(x[i]) < INT32_MAX && x[i] == (int32_t)x[i];
      min = x[i] < min ? x[i] : min;
      max = x[i] > max ? x[i] : max;
    }
  }
  wk_release_constant(b->job, &elements);
  return is_whole ? (wk_range){(int64_t)min, (int64_t)max} : (wk_range){INT64_MIN, INT64_MAX};
}

static bool fits(wk_range range, int64_t shift, int bits) {
  return range.min >= shift - (1 << (bits - 1)) && range.max < shift + (1 << (bits - 1));
}

bool wk_holds_int8(wk_builder *b, wk_val constant) { return fits(range_of(b, constant), 0, 8); }

static wk_val shifted(wk_builder *b, wk_val x, int64_t shift) {
  return wk_cast(b, shift ? wk_sub(b, x, shift) : x, WICK_INT8); // a uint8 wraps, and the cast wraps back
}

wk_val wk_weight_of_stored(wk_builder *b, const wk_stored_weight *s) {
  const wk_type *type = &s->integers->type;
  bool has_zero_points = !wk_is_none(s->zero_points);
  if (!s->integers->constant || !s->scales->constant || (has_zero_points && !s->zero_points->constant) ||
      !wk_is_integer(type->dtype) || type->rank < 2 || wk_numel(NULL, type) == 0)
    return NULL;
  wk_quantised_weight w = {.axis = s->axis, .group = s->group, .bits = s->max <= 15 && s->min >= -8 ? 4 : 8};
  // A file's word is not taken for what its dtype does not ensure.
  wk_range range = w.bits == 8 && wk_dtype_size(type->dtype) == 1
                       ? (wk_range){wk_dtype_min(type->dtype), wk_dtype_max(type->dtype)}
                       : range_of(b, s->integers);
  int64_t shift = w.bits == 4 && s->max > 7 ? 8 : 0;
  if (w.bits == 8 || !fits(range, shift, 4)) {
    w.bits = 8;
    shift = range.max > INT8_MAX ? 128 : 0;
  }
  wk_range zero_points = has_zero_points ? range_of(b, s->zero_points) : (wk_range){0, 0};
  if (!fits(range, shift, w.bits) || !fits(zero_points, shift, 8)) return NULL;

  if (type->rank == 2 && w.group == type->size[1 - w.axis]) w.group = 0;
  wk_dim sizes[] = {type->size[w.axis], -1};
  w.integers = shifted(b, s->integers, shift);
  w.integers->name = s->integers->name;
  w.scales = wk_reshape(b, wk_cast(b, s->scales, WICK_FLOAT32), sizes, w.group ? 2 : 1);
  if (zero_points.min != shift || zero_points.max != shift) {
    wk_val all = has_zero_points ? s->zero_points : wk_zeros(b, &w.scales->type);
    w.zero_points = wk_reshape(b, shifted(b, all, shift), sizes, w.scales->type.rank);
  }
  return wk_weight_from(b, &w);
}

wk_val wk_cast_weight(wk_builder *b, wk_val weight, wick_dtype dtype) {
  if (dtype == weight->type.dtype) return weight;
  return WK_AT_RUN_TIME(b, cast, weight, (bool)false, wk_none(b), dtype);
}

wk_val wk_unpacked(wk_builder *b, wk_val bytes, int bits, const int *shifts) {
  uint8_t divisors[8];
  for (int i = 0; i < 8 / bits; i++) divisors[i] = (uint8_t)(1 << shifts[i]);
  wk_val each = WK_ATEN(b, "floor_divide", wk_unsqueeze(b, bytes, -1),
                        wk_literal_tensor(b, &(wk_type){WICK_UINT8, 1, {8 / bits}}, divisors));
  wk_val entries = shifted(b, WK_OP(b, bitwise_and, each, (1 << bits) - 1), 1 << (bits - 1));
  return WK_RESHAPE(b, entries, wk_size(b, bytes, 0), wk_dim_mul(b->sym, wk_size(b, bytes, 1), 8 / bits));
}
