// ExecuTorch's kernels that compute straight from stored integers.
#include "ops/quantised_layers.h"

#include "ops/batch.h"
#include "ops/quantise.h"
#include "ops/rows.h"

// Checks scales and zero points that are [rows] or [rows, groups], and gives the number of groups.
static wick_status check_row_grids(wk_call *c, const wk_arg *scales, wk_dim rows, wk_dim *groups) {
  const wk_type *type = &scales->tensor.type;
  WK_REQUIRE(c->err, (type->rank == 1 || type->rank == 2) && wk_dim_may_equal(c->sym, type->size[0], rows),
             "the scales %s do not suit %s rows", wk_type_text(c->sym, type).text,
             wk_dim_text(c->sym, rows).text);
  *groups = type->rank == 2 ? type->size[1] : 1;
  WK_REQUIRE(c->err, wk_dim_may_be_less(c->sym, 0, *groups), "the scales have no groups");
  return wk_check_grids(c, scales, scales + 1, wk_numel(c->sym, type));
}

static wk_real nth(const wk_tensor *t, int64_t position) {
  return wk_load_real(t->type.dtype, t->data, wk_offset_of_nth(t, position));
}

// The zero points follow the scales among the arguments.
static wk_real zero_point_at(const wk_arg *scales, int64_t position) {
  return scales[1].kind == WK_TENSOR ? nth(&scales[1].tensor, position) : 0;
}

// ---- Embeddings ----

enum { TABLE, TABLE_SCALES, TABLE_MIN = 3, TABLE_MAX, INDICES, TABLE_DTYPE };

static const wk_packed_table *packing_of(const wk_call *c) { return c->op->detail; }

static wick_status embedding_shape(wk_call *c) {
  const wk_type *table = &c->arg[TABLE].tensor.type;
  int bits = packing_of(c)->bits;
  WK_REQUIRE(c->err,
             table->rank == 2 && (table->dtype == WICK_UINT8 || (table->dtype == WICK_INT8 && bits == 8)),
             "the weight must be a matrix of %s, got %s", bits == 8 ? "int8 or uint8" : "uint8",
             wk_type_text(c->sym, table).text);
  wk_dim width = wk_dim_mul(c->sym, table->size[1], 8 / bits), groups;
  WK_TRY(check_row_grids(c, &c->arg[TABLE_SCALES], table->size[0], &groups));
  WK_REQUIRE(c->err, wk_dim_may_equal(c->sym, wk_dim_mod(c->sym, width, groups), 0),
             "%s groups do not divide rows of %s", wk_dim_text(c->sym, groups).text,
             wk_dim_text(c->sym, width).text);
  wk_type t = c->arg[INDICES].tensor.type;
  WK_TRY(wk_check_index_dtype(c, &t));
  WK_TRY(wk_insert_dim(c, &t, t.rank, width));
  t.dtype = c->arg[TABLE_SCALES].tensor.type.dtype;
  if (packing_of(c)->names_dtype) WK_TRY(wk_read_float_dtype(c, &c->arg[TABLE_DTYPE], &t.dtype));
  return wk_set_result(c, 0, &t);
}

static int64_t table_entry(const wk_tensor *table, int bits, int64_t row, int64_t column) {
  int per_byte = 8 / bits;
  int64_t byte = wk_load_int(table->type.dtype, table->data,
                             row * table->stride[0] + column / per_byte * table->stride[1]);
  if (bits == 8) return byte;
  return (byte >> wk_packed_shift(bits, (int)(column % per_byte)) & ((1 << bits) - 1)) - (1 << (bits - 1));
}

static wick_status embedding_run(wk_call *c) {
  const wk_tensor *table = &c->arg[TABLE].tensor, *indices = &c->arg[INDICES].tensor, *out = &c->out[0].tensor;
  const wk_arg *scales = &c->arg[TABLE_SCALES];
  int64_t groups = scales->tensor.type.rank == 2 ? scales->tensor.type.size[1] : 1;
  int64_t group = out->type.size[out->type.rank - 1] / groups;
  wk_cursor from = wk_walk(indices, &indices->type), to = wk_walk(out, &out->type);
  while (to.left) {
    int64_t row;
    wk_read_int(&from, &row, 1);
    if (row < 0 || row >= table->type.size[0]) return wk_index_out_of_range(c, row, 0, table->type.size[0]);
    for (int64_t g = 0; g < groups; g++) {
      wk_real scale = nth(&scales->tensor, row * groups + g),
              zero_point = zero_point_at(scales, row * groups + g);
      for (int64_t done = 0; done < group; done += WK_CHUNK) {
        wk_real x[WK_CHUNK];
        int count = wk_chunk_of(group - done);
        for (int i = 0; i < count; i++)
          x[i] = ((wk_real)table_entry(table, packing_of(c)->bits, row, g * group + done + i) - zero_point) *
                 scale;
        wk_write_real(&to, x, count);
      }
    }
  }
  return WICK_OK;
}

#define WK_TABLE_OP(id, name, kernel, schema, bits, names_dtype) \
  const wk_op wk_op_##id = {"quantized_decomposed::" name,       \
                            "quantized_decomposed::" kernel,     \
                            schema,                              \
                            embedding_shape,                     \
                            embedding_run,                       \
                            .detail = &(const wk_packed_table){bits, names_dtype}}

WK_TABLE_OP(embedding_byte, "embedding_byte", "embedding_byte.out", WK_TABLE_SCHEMA, 8, false);
WK_TABLE_OP(embedding_4bit, "embedding_4bit", "embedding_4bit.out", WK_TABLE_SCHEMA, 4, false);
WK_TABLE_OP(embedding_2bit, "embedding_2bit", "embedding_2bit.out", WK_TABLE_SCHEMA, 2, false);
WK_TABLE_OP(embedding_byte_as, "embedding_byte.dtype", "embedding_byte.dtype_out", WK_TABLE_AS_SCHEMA, 8, true);
WK_TABLE_OP(embedding_4bit_as, "embedding_4bit.dtype", "embedding_4bit.dtype_out", WK_TABLE_AS_SCHEMA, 4, true);
WK_TABLE_OP(embedding_2bit_as, "embedding_2bit.dtype", "embedding_2bit.dtype_out", WK_TABLE_AS_SCHEMA, 2, true);

// ---- Products of floats and integers ----
// Scales go with the weight's rows, which are its outputs in mixed_linear and its depth in mixed_mm.

enum { INPUT, WEIGHT, SCALES, PRODUCT_DTYPE = 4 };

static int depth_axis(const wk_call *c) { return *(const int *)c->op->detail; }

static wick_status product_shape(wk_call *c) {
  wk_type t = c->arg[INPUT].tensor.type;
  const wk_type *weight = &c->arg[WEIGHT].tensor.type;
  WK_TRY(wk_expect_floats(c, "the input", &t));
  WK_REQUIRE(c->err,
             t.rank == 2 && weight->rank == 2 && weight->dtype == WICK_INT8 &&
                 wk_dim_may_equal(c->sym, t.size[1], weight->size[depth_axis(c)]),
             "cannot multiply %s by the weight %s", wk_type_text(c->sym, &t).text,
             wk_type_text(c->sym, weight).text);
  wk_dim groups;
  WK_TRY(check_row_grids(c, &c->arg[SCALES], weight->size[0], &groups));
  t.size[1] = weight->size[1 - depth_axis(c)];
  if (depth_axis(c) == 1) WK_TRY(wk_read_float_dtype(c, &c->arg[PRODUCT_DTYPE], &t.dtype));
  return wk_set_result(c, 0, &t);
}

// The last group of a row may be short.
static wk_real weight_at(const wk_call *c, const int64_t *at) {
  const wk_tensor *weight = &c->arg[WEIGHT].tensor, *scales = &c->arg[SCALES].tensor;
  int64_t groups = scales->type.rank == 2 ? scales->type.size[1] : 1;
  int64_t position = at[0] * groups + at[1] / wk_dim_div_up(NULL, weight->type.size[1], groups);
  wk_real integer = wk_load_real(WICK_INT8, weight->data, wk_offset(weight, at));
  return (integer - zero_point_at(&c->arg[SCALES], position)) * nth(scales, position);
}

static wick_status product_run(wk_call *c) {
  const wk_tensor *x = &c->arg[INPUT].tensor, *out = &c->out[0].tensor;
  if (!wk_has_elements(out)) return WICK_OK;
  int64_t place[2] = {0}, at[2];
  do {
    wk_real sum = 0;
    at[1 - depth_axis(c)] = place[1];
    for (int64_t k = 0; k < x->type.size[1]; k++) {
      at[depth_axis(c)] = k;
      sum +=
          wk_load_real(x->type.dtype, x->data, place[0] * x->stride[0] + k * x->stride[1]) * weight_at(c, at);
    }
    wk_store_real(out->type.dtype, out->data, wk_offset(out, place), sum);
  } while (wk_next_index(place, &out->type));
  return WICK_OK;
}

const wk_op wk_op_mixed_mm = {"quantized_decomposed::mixed_mm",
                              "quantized_decomposed::mixed_mm.out",
                              WK_MIXED_SCHEMA(""),
                              product_shape,
                              product_run,
                              .detail = &(const int){0}};
const wk_op wk_op_mixed_linear = {"quantized_decomposed::mixed_linear",
                                  "quantized_decomposed::mixed_linear.out",
                                  WK_MIXED_SCHEMA(", ScalarType? dtype=None"),
                                  product_shape,
                                  product_run,
                                  .detail = &(const int){1}};

// ---- Addition ----

enum { FIRST, SECOND = 5, SUM = 9 };
enum { SCALE = 1, ZERO_POINT, MIN, MAX }; // from each of those

static wick_status add_shape(wk_call *c) {
  wk_type t = c->arg[FIRST].tensor.type;
  const wk_type *other = &c->arg[SECOND].tensor.type;
  WK_REQUIRE(c->err, t.dtype == other->dtype, "cannot add %s and %s", wk_dtype_name(t.dtype),
             wk_dtype_name(other->dtype));
  WK_TRY(wk_check_quantised_range(c, t.dtype, c->arg[SUM + MIN].i, c->arg[SUM + MAX].i));
  WK_TRY(wk_broadcast(c->sym, &t, other, c->err));
  return wk_set_result(c, 0, &t);
}

static float real_of(wk_real integer, const wk_arg *grid) {
  return (float)(integer - (wk_real)grid[ZERO_POINT].i) * (float)grid[SCALE].f;
}

static wick_status add_run(wk_call *c) {
  const wk_type *type = &c->out[0].tensor.type;
  const wk_arg *grid = &c->arg[SUM];
  wk_cursor to = wk_walk(&c->out[0].tensor, type);
  wk_cursor first = wk_walk(&c->arg[FIRST].tensor, type), second = wk_walk(&c->arg[SECOND].tensor, type);
  float inverse = (float)(1 / grid[SCALE].f);
  wk_real x[WK_CHUNK], y[WK_CHUNK];
  for (int count; (count = wk_next_chunk(&to)) > 0;) {
    wk_read_real(&first, x, count);
    wk_read_real(&second, y, count);
    for (int i = 0; i < count; i++) {
      float sum = real_of(x[i], &c->arg[FIRST]) + real_of(y[i], &c->arg[SECOND]);
      x[i] = wk_real_clamp(nearbyintf(sum * inverse) + (wk_real)grid[ZERO_POINT].i, (wk_real)grid[MIN].i,
                           (wk_real)grid[MAX].i);
    }
    wk_write_real(&to, x, count);
  }
  return WICK_OK;
}

const wk_op wk_op_quantised_add = {"quantized_decomposed::add", "quantized_decomposed::add.out",
                                   WK_QUANTISED_ADD_SCHEMA, add_shape, add_run};
