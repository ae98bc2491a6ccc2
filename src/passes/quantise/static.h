// int8 with grids that calibration fixed.
#pragma once

#include "passes/quantise/quantise.h"

void wk_quantise_statically(wk_graph *g, const wk_quantisation *q);
