// --quantize: chooses what to quantise, calibrates, and runs the pass on each method.
#pragma once

#include "compiler/targets.h"
#include "emit/quantisation_record.h"

// Refuses options that do not go together. It is quick, so it comes before any work.
void wk_check_quantising(wk_job *job, const wick_compile_options *options);
const wk_quantisation_report *wk_quantise_methods(wk_graph *const *graphs, size_t count,
                                                  const wk_target *target, const wick_compile_options *options);
