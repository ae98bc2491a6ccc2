// Between the graph's grids and the kernels' fixed-point numbers and tables.
#include <math.h>

#include "backends/cortex_m/lower/lower.h"
#include "graph/constant.h"

enum { TABLE_SIZE = 256 };

wk_int8s wk_integers_of(wk_val dequantised) {
  wk_val q = dequantised->producer->in[0];
  while (q->replacement) q = q->replacement;
  return (wk_int8s){q, wk_grid_of(dequantised->producer)};
}

int32_t wk_step_of(double x, wk_grid grid) {
  return (int32_t)fmin(fmax(nearbyintf((float)x * (1 / grid.scale)) + (double)grid.zero_point, grid.min),
                       grid.max);
}

wk_fixed_scale wk_fixed_scale_of(double scale) {
  int shift;
  double multiplier = nearbyint(ldexp(frexp(fmin(scale, TABLE_SIZE), &shift), 31));
  if (fabs(multiplier) > INT32_MAX) multiplier /= 2, shift++;
  if (shift < -31) return (wk_fixed_scale){0, 0}; // it takes every int32 to 0
  return (wk_fixed_scale){(int32_t)multiplier, shift};
}

wk_grid wk_with_full_range(wk_grid grid) {
  return (wk_grid){grid.scale, grid.zero_point, INT8_MIN, INT8_MAX, WICK_INT8};
}

wk_val wk_table_inputs(wk_builder *b, wk_grid grid) {
  float numbers[TABLE_SIZE];
  for (int i = 0; i < TABLE_SIZE; i++) numbers[i] = (float)(i + INT8_MIN - grid.zero_point) * grid.scale;
  return wk_literal_tensor(b, &(wk_type){WICK_FLOAT32, 1, {TABLE_SIZE}}, numbers);
}

static wk_val apply_table(wk_builder *b, wk_val q, const int8_t *table) {
  wk_val image = wk_made_channels_first(q);
  if (image) return wk_channels_first(b, apply_table(b, image, table));
  return WK_OP(b, cortex_m_table, q, wk_literal_tensor(b, &(wk_type){WICK_INT8, 1, {TABLE_SIZE}}, table));
}

// Only the inputs within `from`'s range can occur.
static wk_val look_up_unless_same(wk_builder *b, wk_int8s from, wk_val table_outputs, wk_grid wanted) {
  float numbers[TABLE_SIZE];
  int8_t table[TABLE_SIZE];
  wk_write_constant(b->job, table_outputs, WICK_FLOAT32, numbers);
  bool changes = false;
  for (int i = 0; i < TABLE_SIZE; i++) {
    int q = i + INT8_MIN;
    table[i] = (int8_t)wk_step_of(isnan(numbers[i]) ? 0 : numbers[i], wanted);
    changes |= table[i] != q && q >= from.grid.min && q <= from.grid.max;
  }
  return changes ? apply_table(b, from.q, table) : from.q;
}

wk_val wk_look_up(wk_builder *b, wk_val q, wk_val table_outputs, wk_grid wanted) {
  return look_up_unless_same(b, (wk_int8s){q, wk_with_full_range(wanted)}, table_outputs, wanted);
}

wk_val wk_regrid(wk_builder *b, wk_int8s x, wk_grid wanted) {
  return look_up_unless_same(b, x, wk_table_inputs(b, x.grid), wanted);
}

wk_val wk_dense_literal(wk_builder *b, wk_val constant) {
  void *elements = wk_alloc(b->job, wk_type_bytes(&constant->type), 1);
  wk_write_constant(b->job, constant, constant->type.dtype, elements);
  wk_tensor dense = wk_dense(&constant->type, elements);
  return wk_constant_new(b->graph, &dense, constant->name);
}

wk_val wk_no_scratch(wk_builder *b) { return wk_literal_tensor(b, &(wk_type){WICK_UINT8, 1, {0}}, ""); }
