// What functionalising needs to know about views: which results alias their operand, and how to write through
// one.
#pragma once

#include "graph/exported.h"
#include "passes/formula.h"

// Which operand an exported node's results may be views of; -1 if none.
int wk_viewed_position(const wk_node *node);
// That operand, or its item for result `index`. May be NULL.
wk_val wk_viewed_operand(const wk_node *node, int index);

// Whether PyTorch made result `index` of an exported node a view, by its schema and the recorded strides.
// WK_MAYBE_VIEW means that it did if the operator's formula takes nothing but views.
wk_aliasing wk_aliasing_of(wk_symbols *sym, const wk_node *node, int index);

// Whether `view` is made from `base` by view operators alone.
bool wk_is_view_chain(wk_val view, wk_val base);
// What such a chain on `stand_in` gives when it starts from `base`.
wk_val wk_rebase_view(wk_builder *b, wk_val base, wk_val stand_in, wk_val view);

// The new value of `base` once `update` is written through a view of it. The view is given as a chain on
// `stand_in`, a value of the same type as `base`. `*is_exact` says whether the view now reads as `update`,
// which it may not if its elements overlap.
wk_val wk_write_through(wk_builder *b, wk_val base, wk_val stand_in, wk_val view, wk_val update,
                        bool *is_exact);
