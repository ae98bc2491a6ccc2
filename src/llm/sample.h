// Chooses the next token from the logits, in a few passes over them and with no sort.
#pragma once

#include "graph/job.h"

typedef struct {
  double temperature; // 0 for the most likely token
  int64_t top_k; // 0 for no limit
  double top_p; // 1 for no limit
  uint64_t *random;
  int32_t count; // of logits
  float *weights;
  uint64_t *best; // with top_k: the candidates, each as its logit's rank << 32 | ~id
} wk_sampler;

// Gives a sampler whose first five fields are set the memory that it needs.
void wk_prepare_sampler(wk_job *job, wk_sampler *sampler);
// -1 if a logit is NaN or +inf, or if all are -inf.
int32_t wk_sample(const wk_sampler *sampler, const float *logits);
