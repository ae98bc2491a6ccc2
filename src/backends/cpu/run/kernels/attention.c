// The attention step: what it accepts, and which of its two forms runs.
#include "backends/cpu/run/kernels/attention.h"

static bool is_mask(const wk_tensor *mask, const wk_cpu_call *c) {
  return mask->type.rank == 4 && (mask->type.dtype == WICK_BOOL || mask->type.dtype == WICK_FLOAT32) &&
         wk_cpu_same_leading_sizes(mask, c->out, 3) && mask->type.size[3] == c->in[KEY].type.size[2];
}

static bool is_absent_or_bounds(const wk_tensor *t, const wk_tensor *y) {
  return wk_cpu_is_absent(t) || (t->type.rank == 2 && t->type.dtype == WICK_INT64 &&
                                 t->type.size[0] == y->type.size[0] && t->type.size[1] == y->type.size[2]);
}

static bool accepts(const wk_cpu_call *c) {
  const wk_tensor *query = &c->in[QUERY], *key = &c->in[KEY], *value = &c->in[VALUE], *y = c->out;
  if (!wk_cpu_is_rows(query, 4) || !wk_cpu_is_rows(key, 4) || !wk_cpu_is_rows(value, 4) ||
      !wk_cpu_is_rows(y, 4))
    return false;
  int64_t depth = key->type.size[3], width = y->type.size[3], heads = y->type.size[1];
  return wk_cpu_same_leading_sizes(query, y, 3) && wk_cpu_same_leading_sizes(key, value, 3) &&
         key->type.size[0] == y->type.size[0] && query->type.size[3] == depth && value->type.size[3] == width &&
         depth > 0 && depth <= WK_CPU_MAX_HEAD && width <= WK_CPU_MAX_HEAD &&
         (heads == 0 || (key->type.size[1] > 0 && heads % key->type.size[1] == 0)) &&
         (wk_cpu_is_absent(&c->in[MASK]) || is_mask(&c->in[MASK], c)) &&
         is_absent_or_bounds(&c->in[FIRST], y) && is_absent_or_bounds(&c->in[LAST], y);
}

static uint64_t flops_over(const wk_cpu_call *c, wk_cpu_span keys) {
  return 2 * (uint64_t)(keys.end - keys.begin) * (uint64_t)(wk_cpu_count(&c->in[QUERY]) + wk_cpu_count(c->out));
}

static uint64_t flops(const wk_cpu_call *c) {
  return wk_cpu_count(c->out) > 0 ? flops_over(c, wk_cpu_keys_in_use(c)) : 0;
}

static wick_status run(const wk_cpu_call *c) {
  wk_cpu_span keys = wk_cpu_keys_in_use(c);
  double cycles = (double)flops_over(c, keys) / (2 * VL);
  if (c->out->type.size[2] <= MOST_SINGLE_QUERIES)
    wk_cpu_attend_singly(c, keys, 2 * cycles);
  else
    wk_cpu_attend_in_bands(c, keys, cycles);
  return WICK_OK;
}

const wk_cpu_kernel WK_ISA(wk_cpu_attention) = {6, 1, WK_CPU_WORDS(wk_cpu_attending), accepts, run, flops};
