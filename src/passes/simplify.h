// Rewrites that every target wants: each gives the same numbers, up to rounding, with less work.
#pragma once

#include "graph/rewrite.h"

void wk_simplify(wk_graph *g);
// Only its merging of duplicates, views and permutes, for after a pass that makes more of them.
void wk_merge_moves(wk_graph *g);
