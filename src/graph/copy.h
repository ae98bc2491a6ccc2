// A second graph that passes may change without touching the first.
#pragma once

#include "graph/graph.h"

// Values and nodes keep their ids, so one side table serves both. Origins, symbols and the contents of
// constants are shared.
wk_graph *wk_copy_graph(const wk_graph *g);
