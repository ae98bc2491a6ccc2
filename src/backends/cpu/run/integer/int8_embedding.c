// Looks rows up in a table of int8.
#include "backends/cpu/run/integer/int8_product.h"
#include "backends/cpu/run/look_up.h"

enum { PIECE = 256 };

static void widen(float *y, const uint8_t *bytes, int64_t count, const void *scale) {
  wk_cpu_grid grid = {0};
  memcpy(&grid.scale, scale, sizeof grid.scale);
  const reader r = reader_of(WICK_INT8, &grid);
  vf32 v[PARTS];
  EACH_CHUNK(count, read_bytes(v, bytes + i, lanes, &r); write_floats(y + i, v, lanes));
}

static void read_column(float *y, const uint8_t *panel, int64_t column, int64_t depth) {
  const uint8_t *quad = panel + sizeof(wk_cpu_int8_head) + column * 4;
  for (int64_t done = 0; done < depth; done += PIECE) {
    uint8_t bytes[PIECE];
    int64_t count = wk_cpu_min(PIECE, depth - done);
    for (int64_t k = 0; k < count; k += 4, quad += WK_CPU_LINE) memcpy(bytes + k, quad, 4);
    widen(y + done, bytes, count, panel + column * sizeof(float));
  }
}

static void look_up(const void *user, int64_t begin, int64_t end, float *workspace) {
  const wk_cpu_call *c = user;
  const wk_tensor *table = c->in;
  (void)workspace;
  for (int64_t i = begin, width = c->out->type.size[1]; i < end; i++) {
    int64_t row = wk_cpu_index_at(c, i);
    float *y = wk_element(c->out, i * c->out->stride[0]);
    if (table->type.dtype == WICK_INT8) {
      const uint8_t *scale = wk_element(table, row * table->stride[0]);
      widen(y, scale + sizeof(float), width, scale);
    } else {
      read_column(y, wk_element(table, row / WK_CPU_PANEL * table->stride[0]), row % WK_CPU_PANEL, width);
    }
  }
}

static bool accepts(const wk_cpu_call *c) {
  if (!wk_cpu_is_look_up(c)) return false;
  const wk_type *table = &c->in->type;
  int64_t rows = wk_cpu_table_rows(c), width = c->out->type.size[1];
  return wk_cpu_are_int8_weights(c->in, 2, width, rows) ||
         (wk_cpu_has_rows(c->in, 2) && table->dtype == WICK_INT8 && table->size[0] == rows &&
          table->size[1] == width + (int64_t)sizeof(float));
}

static wick_status run(const wk_cpu_call *c) {
  WK_TRY(wk_cpu_check_indices(c));
  wk_cpu_parallel(c, c->out->type.size[0], (double)wk_cpu_count(c->out) / 2, look_up, c);
  return WICK_OK;
}

const wk_cpu_kernel WK_SET(wk_cpu_int8_embedding) = {2, 1, 1, accepts, run};
