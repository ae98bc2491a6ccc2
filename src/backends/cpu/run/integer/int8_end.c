// From exact sums to the result: scales, bias, residual, activation and rounding.
#include "backends/cpu/run/integer/int8_product.h"

// What a chunk of columns does to the sums of rows of one grid.
typedef struct {
  wrapping excess[PARTS]; // that x's zero point added; a damaged file's may be anything
  vf32 scale[PARTS];
} scaling;

WK_INLINE scaling scaling_of(wk_cpu_sum_kind kind, const wk_cpu_sums *s, int64_t row, int64_t column) {
  scaling f = {0};
  WK_EACH(j, PARTS, f.scale[j] = s->row_scales[row] * v_load(s->scales + column + j * VL));
  if (kind != WK_CPU_CENTRED)
    WK_EACH(j, PARTS,
            f.excess[j] = (uint32_t)s->row_zeros[row] * (wrapping)iv_load(s->totals + column + j * VL));
  return f;
}

WK_INLINE void add_residual(vf32 *v, const char *from, bool bytes, int64_t count, const reader *r) {
  vf32 residual[PARTS];
  if (bytes)
    read_bytes(residual, (const uint8_t *)from, count, r);
  else
    read_floats(residual, (const float *)from, count);
  WK_EACH(j, PARTS, v[j] += residual[j]);
}

// Moves to a block's corner, and turns the stride into bytes.
static wk_cpu_real_rows at_corner(wk_cpu_real_rows rows, int64_t row, int64_t column) {
  if (!rows.data) return rows;
  int64_t size = rows.dtype == WICK_FLOAT32 ? sizeof(float) : 1;
  return (wk_cpu_real_rows){rows.data + (row * rows.stride + column) * size, rows.stride * size, rows.dtype};
}

// `count` columns from `column` on. `to` is at their corner, and is written with any clamp applied.
WK_INLINE void end_chunk(wk_cpu_sum_kind kind, const wk_cpu_sums *s, const wk_cpu_int8_target *t,
                         wk_cpu_real_rows to, int64_t column, int64_t count) {
  const wk_cpu_ending *e = t->ending;
  const wk_cpu_range range = wk_cpu_range_of(&e->activation);
  const bool to_bytes = to.dtype != WICK_FLOAT32, clamps = e->activation.opcode == WK_CPU_CLAMP;
  wk_cpu_real_rows residual = at_corner(t->residual, s->first_row, s->first_column + column);
  const reader r = residual.data ? reader_of(residual.dtype, &e->residual) : (reader){0};
  const writer w = to_bytes ? writer_of(to.dtype, &e->y, range) : (writer){0};
  scaling f = scaling_of(kind, s, 0, column);
  vf32 bias[PARTS] = {0}, v[PARTS];
  if (t->bias) read_floats(bias, t->bias + s->first_column + column, count);
  const int32_t *sums = (const int32_t *)s->at + column;
  for (int64_t row = 0, rows = s->rows; row < rows; row++, sums += BLOCK_COLUMNS) {
    if (kind == WK_CPU_ROW_GRIDS) f = scaling_of(kind, s, row, column);
    WK_EACH(j, PARTS, vi32 sum = iv_load(sums + j * VL);
            v[j] = kind == WK_CPU_CENTRED ? (vf32)sum : iv_to_float((vi32)((wrapping)sum - f.excess[j])));
    WK_EACH(j, PARTS, v[j] = v[j] * f.scale[j] + bias[j]);
    if (kind != WK_CPU_CENTRED && residual.data)
      add_residual(v, residual.data + row * residual.stride, residual.dtype != WICK_FLOAT32, count, &r);
    char *y = to.data + row * to.stride;
    if (to_bytes) {
      write_bytes((uint8_t *)y, v, count, &w);
      continue;
    }
    if (clamps) WK_EACH(j, PARTS, v[j] = v_clamp(v[j], range.low, range.high));
    write_floats((float *)y, v, count);
  }
}

#define END(name, kind)                                                                          \
  static void name(const wk_cpu_sums *s, const wk_cpu_int8_target *t, wk_cpu_real_rows corner) { \
    EACH_CHUNK(s->columns, wk_cpu_real_rows to = corner;                                         \
               to.data += i * (int64_t)(to.dtype == WICK_FLOAT32 ? sizeof(float) : 1);           \
               end_chunk(kind, s, t, to, i, lanes));                                             \
  }
END(end_one_grid, WK_CPU_ONE_GRID)
END(end_row_grids, WK_CPU_ROW_GRIDS)
END(end_centred, WK_CPU_CENTRED)

void wk_cpu_int8_end(const wk_cpu_sums *sums, const wk_cpu_int8_target *target) {
  static void (*const by_kind[])(const wk_cpu_sums *, const wk_cpu_int8_target *, wk_cpu_real_rows) = {
      end_one_grid, end_row_grids, end_centred};
  const wk_cpu_function *activation = &target->ending->activation;
  wk_cpu_real_rows y = at_corner(target->y, sums->first_row, sums->first_column);
  if (activation->opcode <= WK_CPU_CLAMP || y.dtype == WICK_FLOAT32) {
    by_kind[sums->kind](sums, target, y);
    if (y.dtype == WICK_FLOAT32)
      wk_cpu_activate(activation, (float *)y.data, sums->columns, sums->rows, target->y.stride);
    return;
  }
  // One chunk of columns can close up as it goes, and its rows are then one run.
  float *floats = sums->at;
  int64_t stride = sums->columns <= CHUNK ? sums->columns : BLOCK_COLUMNS;
  by_kind[sums->kind](sums, target,
                      (wk_cpu_real_rows){sums->at, stride * (int64_t)sizeof *floats, WICK_FLOAT32});
  wk_cpu_activate(activation, floats, sums->columns, sums->rows, stride);
  const writer w = writer_of(y.dtype, &target->ending->y, ANY_RANGE);
  int64_t together = stride == sums->columns && stride == y.stride ? sums->rows : 1;
  for (int64_t row = 0; row < sums->rows; row += together)
    write_row_of_bytes((uint8_t *)y.data + row * y.stride, floats + row * stride, together * sums->columns, &w);
}
