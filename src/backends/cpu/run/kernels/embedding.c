// Looks rows up in a table.
#include "backends/cpu/run/kernels/vec.h"
#include "backends/cpu/run/look_up.h"

enum { TABLE };

static void look_up(const void *user, int64_t begin, int64_t end, float *workspace) {
  const wk_cpu_call *c = user;
  const wk_tensor *table = &c->in[TABLE];
  int64_t width = c->out->type.size[1], step = table->type.rank == 2 ? 1 : WK_CPU_PANEL;
  (void)workspace;
  for (int64_t i = begin; i < end; i++) {
    int64_t row = wk_cpu_index_at(c, i);
    const void *from = wk_element(table, row / step * table->stride[0] + row % step);
    float *y = (float *)c->out->data + i * c->out->stride[0];
    if (table->type.dtype != WICK_FLOAT32) {
      for (int64_t k = 0; k < width; k++) y[k] = (float)wk_load_real(table->type.dtype, from, k * step);
    } else if (step == 1) {
      memmove(y, from, (size_t)width * sizeof *y);
    } else {
      for (int64_t k = 0; k < width; k++) y[k] = ((const float *)from)[k * step];
    }
  }
}

static bool accepts(const wk_cpu_call *c) {
  if (!wk_cpu_is_look_up(c)) return false;
  wk_tensor table = wk_cpu_as_widened(&c->in[TABLE]);
  int64_t rows = wk_cpu_table_rows(c), width = c->out->type.size[1];
  if (wk_cpu_is_rows(&table, 2)) return table.type.size[0] == rows && table.type.size[1] == width;
  return wk_cpu_is_panels(&table, 3, width, rows);
}

static wick_status run(const wk_cpu_call *c) {
  WK_TRY(wk_cpu_check_indices(c));
  wk_cpu_parallel(c, c->out->type.size[0], (double)wk_cpu_count(c->out), look_up, c);
  return WICK_OK;
}

const wk_cpu_kernel WK_ISA(wk_cpu_embedding) = {2, 1, 1, accepts, run};
