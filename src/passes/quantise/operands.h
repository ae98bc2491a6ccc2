// Puts new nodes between values and their readers, which a rewrite cannot: it replaces a value for all of them.
#pragma once

#include "graph/builder.h"

typedef struct {
  const wk_node *reader; // NULL for a result of the region
  int position; // among the reader's operands; a list's items all have the list's
  wk_region *region;
} wk_use;

// Returns what this use reads instead of `v`, or `v`. `b->detail` is the caller's.
typedef wk_val wk_operand_replacer(wk_builder *b, const wk_use *use, wk_val v);

// Visits each use of a tensor in run order, but not those of nodes from `first_new_node` on.
void wk_replace_operands(wk_graph *g, uint32_t first_new_node, const char *rule, wk_operand_replacer *replace,
                         const void *detail);
