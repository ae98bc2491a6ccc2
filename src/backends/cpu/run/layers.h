// What the steps share whose outputs are each a linear layer of their first input.
#pragma once

#include "backends/cpu/run/step.h"

static inline uint64_t wk_cpu_flops_of_layers(const wk_cpu_call *c) {
  uint64_t results = 0;
  for (int i = 0; i < c->out_count; i++) results += (uint64_t)wk_cpu_count(&c->out[i]);
  return 2 * results * (uint64_t)c->in->type.size[1];
}
