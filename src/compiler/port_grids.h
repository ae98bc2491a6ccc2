// --int8-io, and how the caller learns what the integers stand for.
#pragma once

#include "graph/graph.h"

// Makes every method's ports integers. Returns the methods, followed by one that gives each scale and each zero
// point, and updates `*count`.
wk_graph **wk_with_integer_ports(wk_graph **graphs, size_t *count);
