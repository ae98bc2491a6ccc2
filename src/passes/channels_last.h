// --channels-last: a method takes and gives each 4-d tensor as [batch, height, width, channel].
#pragma once

#include "graph/graph.h"

// Permutes at the method's edge, inside any conversion to or from integers there, where a backend can take
// them.
void wk_make_ports_channels_last(wk_graph *g);
