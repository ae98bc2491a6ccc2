// What --target can name.
#pragma once

#include "emit/delegate.h"

enum { WK_MOST_BACKENDS = 8 };

typedef struct {
  const char *name;
  const wk_backend *backends[WK_MOST_BACKENDS]; // in order of preference
  size_t backend_count;
  bool stock_only; // what no backend takes must be a kernel that ExecuTorch has
} wk_target;

// `names` is joined by commas; NULL means the default.
wk_target wk_find_target(wk_job *job, const char *names);
// Whether any backend that is named does. A name that this build lacks is passed over.
bool wk_target_groups_refusals(const char *names);
// Stops the job at an option that no backend of the target would heed.
void wk_check_target_options(wk_job *job, const wk_target *target, const wick_compile_options *options);
// The target with each backend's stand-in, if the method is quantised.
wk_target wk_target_for(const wk_graph *g, wk_target target);
