// A profile from the estimates that an NPU's compiler left in the file, since nothing here can run it.
#include "base/records.h"
#include "inspect/inspect.h"

static double clock_of(const wk_row *call) { return wk_flat_f64(call->record, WK_STEP_CLOCK_HZ); }

bool wk_has_estimates(const wk_trail *trail) {
  for (size_t i = 0; i < trail->rows.count; i++)
    if (clock_of(&trail->rows.at[i]) > 0) return true;
  return false;
}

wk_profile wk_estimate_profile(wk_job *job, const wk_trail *trail) {
  wk_profile profile = {
      .trail = trail, .costs = WK_ARRAY(job, wk_cost, trail->rows.count), .is_estimate = true};
  for (size_t i = 0; i < trail->rows.count; i++) {
    const wk_row *row = &trail->rows.at[i];
    double hz = clock_of(wk_row_at(trail, row->instruction, -1));
    if (row->step < 0 || !(hz > 0)) continue;
    uint64_t cycles = (uint64_t)wk_flat_i64(row->record, WK_STEP_CYCLES);
    profile.costs[i] = (wk_cost){.ms = 1e3 * (double)cycles / hz, .calls = 1, .cycles = cycles};
    profile.ms += profile.costs[i].ms;
  }
  return profile;
}
