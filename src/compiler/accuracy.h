// What quantising costs, found by running the float and the quantised model side by side on the samples.
#pragma once

#include "compiler/trial.h"
#include "emit/quantisation_record.h"
#include "passes/quantise/quantise.h"

// The methods of one compile, still in float, each with its plan.
typedef struct {
  wk_job *job;
  const wick_compile_options *options;
  wk_graph *const *graphs;
  wk_quantisation *plans;
  size_t count;
  wk_trial *in_float; // opened on first use
} wk_float_model;

typedef struct {
  WK_VEC(wk_output_accuracy) outputs; // of the methods that have samples
  double worst_db;
} wk_accuracy;

// Of the plans as they stand, on `most_samples` that are evenly spread. It leaves the graphs as they are.
wk_accuracy wk_measure_accuracy(wk_float_model *model, size_t most_samples);
