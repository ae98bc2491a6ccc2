// Decides which results are stored over an operand that nothing reads afterwards.
#pragma once

#include "graph/graph.h"

// By value id. For a kernel's result: it takes the bytes of operand 0. For a loop's result: the loop carries it
// in the bytes of its initial value. For a delegate's: it takes the bytes of the input that it updates.
bool *wk_find_reuse(wk_graph *g, bool stock_runtime);

// The operand that a delegate call changes in place to make this result. NULL for other results and nodes.
wk_val wk_updated_operand(const wk_node *node, int result);

// The input or state that the method's result at `index` is written back to, or NULL for one of its outputs.
wk_val wk_home_of_result(const wk_graph *g, int index);
