// What the run side needs to know of a TOSA graph. The reference model checks the rest.
#pragma once

#include <stdio.h>

#include "backends/tosa/format.h"
#include "base/tensor.h"
#include "wick/backend.h"

typedef struct {
  const char *name;
  wk_type type;
} tosa_port;

// A tensor that holds a step's result: see TOSA_RESULT_PREFIX.
typedef struct {
  size_t port;
  int32_t step, zero_point;
  float scale;
  wk_type type; // only its logical sizes
  int64_t stride[TOSA_MAX_RANK];
} tosa_result;

typedef struct {
  const void *payload;
  size_t bytes;
  size_t outputs_at; // where the block has the offset of its list of outputs
  tosa_port *ports; // the inputs, the outputs, and the names of the other results
  size_t input_count, argument_count, port_count;
  tosa_result *results;
  size_t result_count;
} tosa_graph;

wick_status tosa_read_graph(wick_context *context, const void *payload, size_t bytes, tosa_graph *graph);
// Writes the payload, with the first `port_count` ports, less the inputs, as its outputs.
void tosa_write_graph(const tosa_graph *graph, size_t port_count, FILE *file);
