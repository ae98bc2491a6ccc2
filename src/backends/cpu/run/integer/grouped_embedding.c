// Looks rows up in a table that is stored in groups, as a linear layer's weight is.
#include "backends/cpu/run/integer/grouped.h"
#include "backends/cpu/run/look_up.h"

static void look_up(const void *user, int64_t begin, int64_t end, float *workspace) {
  const wk_cpu_call *c = user;
  const wk_cpu_grouped_table *p = c->params;
  const wk_tensor *table = c->in;
  int64_t width = c->out->type.size[1];
  for (int64_t i = begin; i < end; i++) {
    int64_t row = wk_cpu_index_at(c, i);
    wk_cpu_grouped_panels w = {.bytes = (const uint8_t *)table->data + row / WK_CPU_PANEL * table->stride[0],
                               .grouping = p->grouping};
    float *y = (float *)c->out->data + i * c->out->stride[0];
    for (int64_t k = 0; k < width; k++) {
      if (k % WK_CPU_BLOCK == 0) wk_cpu_widen_blocks(&w, k / WK_CPU_BLOCK, 1, workspace);
      y[k] = workspace[k % WK_CPU_BLOCK * WK_CPU_PANEL + row % WK_CPU_PANEL];
    }
  }
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_grouped_table *p = c->params;
  return wk_cpu_is_look_up(c) &&
         wk_cpu_is_in_groups(c->in, &p->grouping, c->out->type.size[1], wk_cpu_table_rows(c));
}

static wick_status run(const wk_cpu_call *c) {
  enum { CYCLES_FOR_EACH = 8 };
  WK_TRY(wk_cpu_check_indices(c));
  wk_cpu_parallel(c, c->out->type.size[0], (double)wk_cpu_count(c->out) * CYCLES_FOR_EACH, look_up, c);
  return WICK_OK;
}

const wk_cpu_kernel WK_SET(wk_cpu_grouped_embedding) = {2, 1, WK_CPU_WORDS(wk_cpu_grouped_table), accepts, run};
