// XNNPACK's quantised values. Nodes are read in float, between a dequantise and a quantise.
#include <math.h>

#include "import/xnnpack.h"
#include "passes/decompose/grids.h"

enum { PER_CHANNEL = 1, PER_TENSOR, PER_TOKEN, PER_GROUP };
enum { TENSOR_SCALE, TENSOR_ZERO_POINT };
enum { TOKEN_DIMS };
enum { CHANNEL_SCALES, CHANNEL_AXIS, CHANNEL_BUFFER, GROUP_SIZE = 2, GROUP_BUFFER = 4 };

static wk_grid grid_of(wk_xnn *x, const wk_xnn_value *v, wick_dtype dtype) {
  wk_grid grid = {wk_flat_f32(v->grid, TENSOR_SCALE), wk_flat_i32(v->grid, TENSOR_ZERO_POINT),
                  (int32_t)wk_dtype_min(dtype), (int32_t)wk_dtype_max(dtype), dtype};
  wk_xnn_require_sound(x, v->grid_kind == PER_TENSOR && isnormal(grid.scale) && grid.scale > 0 &&
                              grid.zero_point >= grid.min && grid.zero_point <= grid.max);
  return grid;
}

static wk_val scales_of(wk_xnn *x, const wk_xnn_value *v, wk_dim count) {
  bool grouped = v->grid_kind == PER_GROUP;
  uint32_t buffer = wk_flat_u32(v->grid, grouped ? GROUP_BUFFER : CHANNEL_BUFFER);
  wk_vector listed = wk_flat_vector(v->grid, CHANNEL_SCALES, sizeof(float));
  wk_bytes bytes = buffer ? wk_xnn_constant_bytes(x, buffer)
                          : (wk_bytes){wk_vector_data(listed), listed.count * sizeof(float)};
  return wk_xnn_constant(x, &(wk_type){grouped && buffer ? WICK_BFLOAT16 : WICK_FLOAT32, 1, {count}}, bytes);
}

// Each row starts on a whole byte, and the first of two entries is the low half.
static wk_val four_bit_weight(wk_xnn *x, const wk_type *type, wk_bytes bytes) {
  wk_xnn_require_sound(x, type->rank >= 2 && type->size[0] > 0);
  wk_dim depth = wk_numel(NULL, type) / type->size[0];
  wk_val pairs = wk_xnn_constant(x, &(wk_type){WICK_UINT8, 2, {type->size[0], depth / 2 + depth % 2}}, bytes);
  wk_val rows = wk_slice(x->b, wk_unpacked(x->b, pairs, 4, (const int[]){0, 4}), 1, 0, depth);
  return wk_reshape(x->b, rows, type->size, type->rank);
}

wk_val wk_xnn_real_constant(wk_xnn *x, const wk_xnn_value *v, const wk_type *type, wk_bytes bytes) {
  wk_builder *b = x->b;
  wk_val integers = v->bits == 4 ? four_bit_weight(x, type, bytes) : wk_xnn_constant(x, type, bytes);
  if (v->grid_kind != PER_CHANNEL && v->grid_kind != PER_GROUP) return wk_xnn_real(x, v, integers);
  int64_t axis = wk_flat_i32(v->grid, CHANNEL_AXIS), max = v->bits == 4 ? 7 : wk_dtype_max(type->dtype);
  wk_xnn_require_sound(x, axis >= 0 && axis < type->rank);
  if (v->grid_kind == PER_CHANNEL) {
    wk_val in[] = {integers,
                   scales_of(x, v, type->size[axis]),
                   wk_none(b),
                   wk_int(b, axis),
                   wk_int(b, -max - 1),
                   wk_int(b, max),
                   wk_int(b, type->dtype)};
    return wk_call_named(b, "quantized_decomposed::dequantize_per_channel", in, WK_COUNT(in));
  }
  int64_t group = wk_flat_i32(v->grid, GROUP_SIZE);
  wk_xnn_require_sound(x, axis == 0 && group > 0);
  wk_val scales = scales_of(x, v, wk_dim_div(NULL, wk_numel(NULL, type), group));
  return wk_call_named(b, "quantized_decomposed::dequantize_per_channel_group",
                       WK_VALUES(b, integers, scales, NULL, -max - 1, max, type->dtype, group), 7);
}

wk_val wk_xnn_real(wk_xnn *x, const wk_xnn_value *v, wk_val held) {
  if (!v->grid_kind || v->grid_kind == PER_TOKEN) return held;
  wk_xnn_require_sound(x, wk_is_integer(held->type.dtype) && wk_dtype_size(held->type.dtype) <= 4);
  wk_grid grid = grid_of(x, v, held->type.dtype);
  return wk_call_named(x->b, "quantized_decomposed::dequantize_per_tensor",
                       WK_VALUES(x->b, held, grid.scale, grid.zero_point, grid.min, grid.max, grid.dtype), 6);
}

// A grid serves the last few of XNNPACK's dimensions: a row, or a whole image.
static wk_xnn_tensor rounded_dynamically(wk_xnn *x, wk_xnn_tensor t, int dims) {
  wk_builder *b = x->b;
  int rank = t.value->type.rank;
  wk_xnn_require_sound(x, dims >= 1 && dims <= rank);
  if (dims < 3) t = (wk_xnn_tensor){wk_xnn_plain(x, t)};
  wk_val real = wk_cast(b, t.value, WICK_FLOAT32);
  wk_type rows = real->type;
  for (; rows.rank > rank - dims + 1; rows.rank--)
    rows.size[rows.rank - 2] = wk_dim_mul(b->sym, rows.size[rows.rank - 2], rows.size[rows.rank - 1]);
  wk_val rounded =
      WK_OP(b, round_dynamically, wk_reshape(b, real, rows.size, rows.rank), WK_SPAN_ROW, (bool)false);
  return (wk_xnn_tensor){wk_reshape(b, rounded, real->type.size, rank), t.raised};
}

wk_xnn_tensor wk_xnn_held(wk_xnn *x, const wk_xnn_value *v, wk_xnn_tensor real, wick_dtype dtype) {
  if (v->grid_kind == PER_TOKEN) return rounded_dynamically(x, real, wk_flat_i32(v->grid, TOKEN_DIMS));
  real.value = v->grid_kind ? wk_quantise(x->b, wk_cast(x->b, real.value, WICK_FLOAT32), grid_of(x, v, dtype))
                            : wk_cast(x->b, real.value, dtype);
  return real;
}
