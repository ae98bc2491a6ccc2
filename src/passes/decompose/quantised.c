// PyTorch's and ExecuTorch's quantized_decomposed operators, in the forms of graph/quantised.h where they fit.

#include "ops/quantise.h"
#include "ops/quantised_layers.h"
#include "passes/decompose/grids.h"
#include "passes/decompose/numeric.h"

enum { INPUT, SCALE, ZERO_POINT, MIN, MAX, DTYPE, OUT_DTYPE };

// `*scale` and `*zero_point` become literals if both are known, and otherwise tensors.
static bool settle_grid(wk_builder *b, wk_val *scale, wk_val *zero_point) {
  double s, z;
  bool is_known = wk_known_number(b->graph, *scale, &s) && wk_known_number(b->graph, *zero_point, &z) &&
                  z >= INT32_MIN && z <= INT32_MAX;
  *scale = is_known ? wk_float(b, s) : wk_tensor_of(b, *scale, WICK_FLOAT64);
  *zero_point = is_known ? wk_int(b, (int64_t)z) : wk_tensor_of(b, *zero_point, WICK_INT64);
  return is_known;
}

static wk_val bound(wk_builder *b, wk_val v) {
  return v->kind == WK_TENSOR ? wk_int(b, (int64_t)wk_real_clamp(wk_static_real(b, v), INT32_MIN, INT32_MAX))
                              : v;
}

static wk_val quantise(wk_builder *b, const wk_val *in) {
  wk_val scale = in[SCALE], zero_point = in[ZERO_POINT];
  const wk_op *op = settle_grid(b, &scale, &zero_point) ? &wk_op_quantise : &wk_op_quantise_by_tensors;
  return wk_call_op(b, op,
                    WK_VALUES(b, wk_to_compute(b, in[INPUT]), scale, zero_point, bound(b, in[MIN]),
                              bound(b, in[MAX]), in[DTYPE]),
                    6);
}

static wk_val dequantise(wk_builder *b, const wk_val *in) {
  wk_val x = in[INPUT], scale = in[SCALE], zero_point = in[ZERO_POINT];
  wick_dtype dtype = wk_dtype_or(in[OUT_DTYPE], WICK_FLOAT32);
  const wk_op *op = &wk_op_dequantise;
  // A wide constant is a bias, which belongs in float. Only the other kernel folds.
  bool is_bias = x->constant && wk_dtype_size(x->type.dtype) > 1;
  if (!settle_grid(b, &scale, &zero_point) || is_bias || dtype == WICK_FLOAT64) {
    op = &wk_op_dequantise_by_tensors;
    scale = wk_tensor_of(b, scale, WICK_FLOAT64);
    zero_point = wk_tensor_of(b, zero_point, WICK_INT64);
  }
  wk_val wide = dtype == WICK_FLOAT64 ? in[OUT_DTYPE] : wk_none(b);
  return wk_cast(
      b,
      wk_call_op(b, op,
                 WK_VALUES(b, x, scale, zero_point, bound(b, in[MIN]), bound(b, in[MAX]), x->type.dtype, wide),
                 7),
      dtype);
}

static wk_val dequantise_channels(wk_builder *b, const wk_val *in) {
  enum { AXIS = 3 };
  const wk_val *range = in + 1;
  wk_val plain = wk_call_op(b, &wk_op_dequantise_channels, in, OUT_DTYPE + 2);
  wk_stored_weight stored = {
      in[INPUT], in[SCALE],     in[ZERO_POINT], wk_axis(b, in[AXIS]->i, plain->type.rank),
      0,         range[MIN]->i, range[MAX]->i};
  wk_val weight = wk_weight_of_stored(b, &stored);
  return weight ? wk_cast_weight(b, weight, plain->type.dtype) : plain;
}

// ---- Groups ----

// A group wider than a row is the row.
static wk_dim group_size(wk_builder *b, wk_val x, wk_val size) {
  wk_dim depth = wk_size(b, x, -1), group = wk_dim_min(b->sym, wk_static_int(b, size), depth);
  if (x->type.rank != 2 || size->i < 1 || wk_dim_mod(b->sym, depth, group) != 0)
    wk_refuse(b, "%s has no groups of %lld", wk_type_text(b->sym, &x->type).text, (long long)size->i);
  return group;
}

static wk_val quantise_groups(wk_builder *b, const wk_val *in) {
  enum { GROUP = DTYPE + 1 };
  wk_val x = in[INPUT], rows = WK_RESHAPE(b, x, -1, group_size(b, x, in[GROUP]));
  return wk_reshape(b, WK_OP(b, quantise_tokens, rows, in[SCALE], in[ZERO_POINT], in[MIN], in[MAX], in[DTYPE]),
                    x->type.size, 2);
}

static wk_val real_matrix(wk_builder *b, const wk_stored_weight *s, wick_dtype dtype) {
  wk_val weight = wk_dim_is_symbolic(b->sym, s->group) ? NULL : wk_weight_of_stored(b, s);
  if (weight) return wk_cast_weight(b, weight, dtype);
  wk_val x = wk_to_float(b, WK_RESHAPE(b, s->integers, -1, s->group));
  if (!wk_is_none(s->zero_points)) x = wk_sub(b, x, WK_RESHAPE(b, s->zero_points, -1, 1));
  x = wk_mul(b, x, WK_RESHAPE(b, s->scales, -1, 1));
  return wk_cast(b, wk_reshape(b, x, s->integers->type.size, 2), dtype);
}

static wk_val dequantise_groups(wk_builder *b, const wk_val *in) {
  enum { GROUP = DTYPE + 1, GROUPS_DTYPE };
  wk_stored_weight stored = {in[INPUT],  in[SCALE], in[ZERO_POINT], 0, group_size(b, in[INPUT], in[GROUP]),
                             in[MIN]->i, in[MAX]->i};
  return real_matrix(b, &stored, wk_dtype_or(in[GROUPS_DTYPE], WICK_FLOAT32));
}

// ---- Layers ----
// Each first calls its kernel, which checks the arguments and stays if the weight is not a constant.

static wk_dim groups_in(wk_val scales) { return scales->type.rank == 2 ? scales->type.size[1] : 1; }

static wk_val embedding(wk_builder *b, const wk_val *in) {
  enum { INDICES = MAX + 1 };
  const wk_op *op = b->detail;
  const wk_packed_table *packing = op->detail;
  wk_val plain = wk_call_op(b, op, in, INDICES + 1 + packing->names_dtype), table = in[INPUT];
  if (!table->constant || plain->constant) return plain;
  int bits = packing->bits, shifts[4];
  for (int i = 0; i < 8 / bits; i++) shifts[i] = wk_packed_shift(bits, i);
  if (bits < 8) (table = wk_unpacked(b, table, bits, shifts))->name = in[INPUT]->name;
  wk_stored_weight stored = {
      table, in[SCALE], in[ZERO_POINT], 0, table->type.size[1] / groups_in(in[SCALE]), in[MIN]->i, in[MAX]->i};
  wk_val weight = wk_weight_of_stored(b, &stored);
  return weight ? wk_cast(b, WK_OP(b, embedding, weight, in[INDICES]), plain->type.dtype) : plain;
}

enum { WEIGHT = 1, WEIGHT_SCALES, WEIGHT_ZERO_POINTS, PRODUCT_DTYPE };

static wk_val mixed_linear(wk_builder *b, const wk_val *in) {
  wk_val plain = wk_call_op(b, &wk_op_mixed_linear, in, PRODUCT_DTYPE + 1);
  wk_dim depth = in[WEIGHT]->type.size[1], groups = groups_in(in[WEIGHT_SCALES]);
  if (!in[WEIGHT]->constant || !in[WEIGHT_SCALES]->constant || depth % groups != 0) return plain;
  wk_val weight =
      wk_weight_of_stored(b, &(wk_stored_weight){in[WEIGHT], in[WEIGHT_SCALES], in[WEIGHT_ZERO_POINTS], 0,
                                                 depth / groups, INT8_MIN, INT8_MAX});
  return weight ? wk_cast(b, WK_OP(b, linear, wk_cast(b, in[INPUT], WICK_FLOAT32), weight), plain->type.dtype)
                : plain;
}

// Its scales go along the depth, so they can as well scale the input.
static wk_val mixed_mm(wk_builder *b, const wk_val *in) {
  wk_val plain = wk_call_op(b, &wk_op_mixed_mm, in, PRODUCT_DTYPE);
  if (!wk_is_none(in[WEIGHT_ZERO_POINTS]) || in[WEIGHT_SCALES]->type.rank != 1) return plain;
  wk_val x = wk_mul(b, wk_cast(b, in[INPUT], WICK_FLOAT32), wk_cast(b, in[WEIGHT_SCALES], WICK_FLOAT32));
  return wk_cast(b, WK_OP(b, linear, x, wk_cast(b, wk_transpose(b, in[WEIGHT], 0, 1), WICK_FLOAT32)),
                 plain->type.dtype);
}

static wk_val add(wk_builder *b, const wk_val *in) {
  enum { SECOND = MAX + 1, SUM = SECOND + MAX };
  wk_val dtype = wk_int(b, in[INPUT]->type.dtype), sides[2];
  for (int i = 0; i < 2; i++) {
    const wk_val *side = i ? in + SECOND : in;
    sides[i] = dequantise(
        b, WK_VALUES(b, side[INPUT], side[SCALE], side[ZERO_POINT], side[MIN], side[MAX], dtype, wk_none(b)));
  }
  const wk_val *sum = in + SUM;
  return quantise(
      b, WK_VALUES(b, wk_add(b, sides[0], sides[1]), sum[SCALE], sum[ZERO_POINT], sum[MIN], sum[MAX], dtype));
}

static wk_val converted(wk_builder *b, const wk_val *in) {
  return wk_cast(b, in[INPUT], (wick_dtype)wk_static_int(b, in[1]));
}

static wk_val choose_token_grids(wk_builder *b, const wk_val *in) {
  return wk_call_op(b, &wk_op_choose_token_grids, in, 2);
}

// Its zero point is in the middle of the dtype, not of the range.
static wk_val choose_symmetric_grid(wk_builder *b, const wk_val *in) {
  enum { LEAST = 1, MOST, EPS, INTEGERS };
  wk_val grid = WK_OP(b, choose_row_grids, WK_RESHAPE(b, wk_cast(b, in[INPUT], WICK_FLOAT32), 1, -1), in[LEAST],
                      in[MOST], in[EPS], WK_SYMMETRIC);
  return WK_LIST_OF(
      b, wk_cast(b, grid->item[0], WICK_FLOAT64),
      wk_full(b, &(wk_type){WICK_INT64, 1, {1}}, wk_int(b, in[INTEGERS]->i == WICK_UINT8 ? 128 : 0)));
}

#define NAME(name) "quantized_decomposed::" name
#define ON_GRID(grid, rest) "(Tensor input, " grid ", ScalarType dtype" rest ") -> Tensor"
#define RANGE ", int quant_min, int quant_max"
#define NUMBERS "float scale, int zero_point" RANGE
#define TENSORS "Tensor scale, Tensor zero_point" RANGE
#define ONLY_TENSORS "Tensor scale, Tensor zero_point, Tensor quant_min, Tensor quant_max"
#define TO_FLOAT ", *, ScalarType? out_dtype=None"

const wk_composite wk_quantised_composites[] = {
    {NAME("quantize_per_tensor"), ON_GRID(NUMBERS, ""), quantise},
    {NAME("quantize_per_tensor.tensor"), ON_GRID(TENSORS, ""), quantise},
    {NAME("quantize_per_tensor.tensor2"), ON_GRID(ONLY_TENSORS, ""), quantise},
    {NAME("dequantize_per_tensor"), ON_GRID(NUMBERS, TO_FLOAT), dequantise},
    {NAME("dequantize_per_tensor.tensor"), ON_GRID(TENSORS, TO_FLOAT), dequantise},
    {NAME("dequantize_per_tensor.tensor2"), ON_GRID(ONLY_TENSORS, TO_FLOAT), dequantise},
    {NAME("dequantize_per_channel"), ON_GRID("Tensor scales, Tensor? zero_points, int axis" RANGE, TO_FLOAT),
     dequantise_channels},
    {NAME("quantize_per_channel_group"),
     ON_GRID("Tensor scales, Tensor zero_points" RANGE, ", int group_size=128"), quantise_groups},
    {NAME("dequantize_per_channel_group"),
     ON_GRID("Tensor scales, Tensor? zero_points" RANGE, ", int group_size=128, ScalarType? output_dtype=None"),
     dequantise_groups},
    {NAME("choose_qparams_symmetric.tensor"),
     "(Tensor input" RANGE ", float eps, ScalarType dtype) -> (Tensor, Tensor)", choose_symmetric_grid},
    {NAME("_choose_qparams_per_token_asymmetric_impl"), "(Tensor input, ScalarType dtype) -> (Tensor, Tensor)",
     choose_token_grids},
    {NAME("convert_element_type.no_fuse"), "(Tensor input, ScalarType dtype) -> Tensor", converted},
    {NAME("embedding_byte"), WK_TABLE_SCHEMA, embedding, &wk_op_embedding_byte},
    {NAME("embedding_4bit"), WK_TABLE_SCHEMA, embedding, &wk_op_embedding_4bit},
    {NAME("embedding_2bit"), WK_TABLE_SCHEMA, embedding, &wk_op_embedding_2bit},
    {NAME("embedding_byte.dtype"), WK_TABLE_AS_SCHEMA, embedding, &wk_op_embedding_byte_as},
    {NAME("embedding_4bit.dtype"), WK_TABLE_AS_SCHEMA, embedding, &wk_op_embedding_4bit_as},
    {NAME("embedding_2bit.dtype"), WK_TABLE_AS_SCHEMA, embedding, &wk_op_embedding_2bit_as},
    {NAME("mixed_mm"), WK_MIXED_SCHEMA(""), mixed_mm},
    {NAME("mixed_linear"), WK_MIXED_SCHEMA(", ScalarType? dtype=None"), mixed_linear},
    {NAME("add"), WK_QUANTISED_ADD_SCHEMA, add},
    {0},
};
