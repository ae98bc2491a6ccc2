// What the formulas of linear algebra share. They compute in float64 and round once, at the end.
#pragma once

#include "passes/decompose/arrange.h"

wk_val wk_matrices(wk_builder *b, wk_val x); // checked and widened
wk_val wk_narrowed(wk_builder *b, wk_val result, wk_val input); // to the dtype of `input`
wk_val wk_identity(wk_builder *b, wk_val like, wk_dim rows,
                   wk_dim columns); // with the dtype and batch of `like`

// The right-hand sides of a system with the matrices `a`: if they are vectors, as matrices of one column.
wk_val wk_as_columns(wk_builder *b, wk_val a, wk_val sides);
// Each is a batch of matrices, unless its `own_rank` is 1. Expands them all to one batch.
void wk_share_batch(wk_builder *b, wk_val *tensors, const int *own_rank, int count);

static inline wk_val wk_turned(wk_builder *b, wk_val x) { return wk_transpose(b, x, -2, -1); }
static inline wk_val wk_turned_if(wk_builder *b, bool turns, wk_val x) { return turns ? wk_turned(b, x) : x; }
static inline wk_val wk_times(wk_builder *b, wk_val x, wk_val y) { return WK_ATEN(b, "matmul", x, y); }
static inline wk_dim wk_shorter_side(wk_builder *b, wk_val x) {
  return wk_dim_min(b->sym, wk_size(b, x, -2), wk_size(b, x, -1));
}
