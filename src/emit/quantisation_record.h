// What --quantize did and what it cost, for the debug record.
#pragma once

#include "emit/flat_writer.h"
#include "graph/graph.h"

// One output of one method, against the float model's, over that method's samples.
typedef struct {
  size_t method, output, samples;
  bool is_real; // else it has no signal-to-noise ratio
  double sqnr_db;
  uint64_t choices, same_choices; // rows and those with the same largest element; for integers, elements
} wk_output_accuracy;

typedef struct {
  size_t method;
  const wk_origin *origin;
  const char *reason;
} wk_float_layer;

typedef struct {
  const char *scheme;
  uint64_t float_bytes; // of the constants before
  size_t layers, quantised_layers;
  WK_VEC(wk_output_accuracy) outputs;
  WK_VEC(wk_float_layer) float_layers; // those that the scheme would have taken
} wk_quantisation_report;

wk_ref wk_put_quantisation(wk_flat_writer *w, const wk_quantisation_report *report);
