#include "backends/cpu/run/look_up.h"

bool wk_cpu_is_look_up(const wk_cpu_call *c) {
  const wk_type *indices = &c->in[1].type;
  return wk_cpu_is_rows(c->out, 2) && indices->rank == 1 && indices->size[0] == c->out->type.size[0] &&
         wk_is_integer(indices->dtype) && *(const uint32_t *)c->params < c->slot_count &&
         wk_cpu_table_rows(c) >= 0 && wk_cpu_table_rows(c) <= INT32_MAX;
}

wick_status wk_cpu_check_indices(const wk_cpu_call *c) {
  for (int64_t i = 0; i < c->out->type.size[0]; i++)
    WK_REQUIRE_OR(WICK_RUN_FAILED, c->err,
                  wk_cpu_index_at(c, i) >= 0 && wk_cpu_index_at(c, i) < wk_cpu_table_rows(c),
                  "index %lld is out of range for an embedding of %lld rows", (long long)wk_cpu_index_at(c, i),
                  (long long)wk_cpu_table_rows(c));
  return WICK_OK;
}
