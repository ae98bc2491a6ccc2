// Lets the caller pass and receive the integers that a quantised method works in, and so skip its conversions.
#pragma once

#include "graph/quantised.h"

// A port that is now integers.
typedef struct {
  bool is_input;
  int index; // among the method's inputs, or the model's own outputs
  wk_grid grid;
} wk_integer_port;
typedef WK_VEC(wk_integer_port) wk_integer_ports;

// Changes every float input and output. Stops the job at one that is not simply a quantised tensor.
wk_integer_ports wk_make_ports_integer(wk_graph *g);
