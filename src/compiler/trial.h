// A build of the model for the cpu backend, in memory, that the compiler itself runs on the user's samples.
#pragma once

#include "graph/graph.h"

typedef struct {
  wk_job *job;
  const wick_compile_options *options; // with the samples
  wk_graph *const *graphs;
  size_t method_count;
  wick_program *program;
  wick_registry *registry;
  wick_method **methods; // each opened on first use
  wick_method *state_holder; // the first of those
} wk_trial;

// Uses the graphs up. `kernel`, which may be NULL, is one more that they call.
wk_trial *wk_open_trial(wk_graph *const *graphs, size_t count, const wick_compile_options *options,
                        const wk_op *kernel);
void wk_restart_trial(wk_trial *trial); // as if no sample had run
void wk_close_trial(wk_trial *trial); // else it is closed when the job ends

// The index of the method that a sample calls.
size_t wk_method_of_sample(const wk_trial *trial, size_t index);
// Runs sample `index`, and returns the method that holds its outputs. State passes from each call to the next.
const wick_method *wk_run_sample(wk_trial *trial, size_t index);
