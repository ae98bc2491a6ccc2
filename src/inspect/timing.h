// Runs a method under the clock.
#pragma once

#include "base/tensor.h"
#include "graph/job.h"
#include "host/clock.h"

typedef struct {
  wick_method *method;
  const wick_value *inputs;
  size_t input_count;
} wk_invocation;

typedef struct {
  double median_ms, min_ms;
  int64_t runs;
} wk_timing;

// Runs once, and returns how many milliseconds that took.
double wk_invoke(wk_job *job, const wk_invocation *invocation);
// Runs for `seconds`, and a few times at least.
wk_timing wk_time_runs(wk_job *job, const wk_invocation *invocation, double seconds);
// Sorts `values`, of which there must be some.
double wk_median(double *values, size_t count);
double wk_peak_resident_mb(wk_job *job);
