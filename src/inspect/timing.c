#include "inspect/timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LEAST_RUNS = 5, KEPT_TIMES = 2048 };

double wk_invoke(wk_job *job, const wk_invocation *invocation) {
  double start = wk_now_ms();
  wk_check(job, wick_run(invocation->method, invocation->inputs, invocation->input_count, wk_job_error(job)));
  return wk_now_ms() - start;
}

static int by_size(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

double wk_median(double *values, size_t count) {
  qsort(values, count, sizeof *values, by_size);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

// Only an even spread of the times is kept, so that a fast model's millions of runs do not show in its memory.
wk_timing wk_time_runs(wk_job *job, const wk_invocation *invocation, double seconds) {
  double times[KEPT_TIMES], end = wk_now_ms() + 1e3 * seconds;
  wk_timing timing = {.min_ms = INFINITY};
  size_t kept = 0;
  for (int64_t every = 1; timing.runs < LEAST_RUNS || wk_now_ms() < end; timing.runs++) {
    double ms = wk_invoke(job, invocation);
    timing.min_ms = fmin(timing.min_ms, ms);
    if (timing.runs % every == 0) times[kept++] = ms;
    if (kept < KEPT_TIMES) continue;
    for (kept = 0; kept < KEPT_TIMES / 2; kept++) times[kept] = times[2 * kept];
    every *= 2;
  }
  timing.median_ms = wk_median(times, kept);
  return timing;
}

// getrusage would not do: its peak includes that of the process that started this one.
double wk_peak_resident_mb(wk_job *job) {
  static const char path[] = "/proc/self/status", key[] = "VmHWM:";
  FILE *status = fopen(path, "r");
  if (!status) wk_stop(job, WICK_IO_FAILED, "cannot measure memory without %s", path);
  double kilobytes = 0;
  for (char line[256]; fgets(line, sizeof line, status);)
    if (strncmp(line, key, sizeof key - 1) == 0) kilobytes = strtod(line + sizeof key - 1, NULL);
  fclose(status);
  return kilobytes / 1024;
}
