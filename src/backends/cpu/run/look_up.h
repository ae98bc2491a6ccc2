// What the embedding steps share. Their second input is the indices, and their first word the slot of the
// table's rows.
#pragma once

#include "backends/cpu/run/step.h"

// Whether the indices, the result and that word are sound.
bool wk_cpu_is_look_up(const wk_cpu_call *c);
wick_status wk_cpu_check_indices(const wk_cpu_call *c);

static inline int64_t wk_cpu_table_rows(const wk_cpu_call *c) { return c->slots[*(const uint32_t *)c->params]; }
static inline int64_t wk_cpu_index_at(const wk_cpu_call *c, int64_t i) {
  return wk_load_int(c->in[1].type.dtype, c->in[1].data, i * c->in[1].stride[0]);
}
