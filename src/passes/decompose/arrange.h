// Shorthand for formulas that cut, join and index tensors. Dimensions may be negative.
#pragma once

#include "passes/formula.h"

// Refuses unless `holds` can be true, and has the program check it if it is symbolic.
void wk_require_size(wk_builder *b, wk_dim holds, const char *message);
// Has the program fail with `message` if any element of `faults` is not zero.
void wk_fail_if_any(wk_builder *b, wk_val faults, const char *message);
void wk_require_rank(wk_builder *b, wk_val x, int least, int most);

wk_val *wk_new_values(wk_builder *b, int64_t count);

wk_val wk_with_rank(wk_builder *b, wk_val x, int rank); // adds leading ones up to `rank`
// Replaces `count` dimensions, from `first` on, by the given sizes: WK_REGROUP(b, x, 1, 2, rows * columns)
wk_val wk_regroup(wk_builder *b, wk_val x, int first, int count, const wk_dim *sizes, int size_count);
#define WK_REGROUP(b, x, first, count, ...) \
  wk_regroup(b, x, first, count, (const wk_dim[]){__VA_ARGS__}, WK_ARITY(__VA_ARGS__))
// Widens the sizes of `shape` to broadcast with those of `other`.
void wk_broadcast_shape(wk_builder *b, wk_type *shape, const wk_type *other);

wk_val wk_join(wk_builder *b, wk_val first, wk_val second, int64_t dim);
wk_val wk_pad_dim(wk_builder *b, wk_val x, int64_t dim, wk_dim before, wk_dim after); // with zeros
wk_val wk_resize_dim(wk_builder *b, wk_val x, int64_t dim, wk_dim size); // cuts, or pads with zeros, at the end
// The list of indices for x[:, ..., index], with `index` at `dim`.
wk_val wk_index_at(wk_builder *b, wk_val index, int dim);
// [count, width]: the position i * step + j * spacing of element j of window i.
wk_val wk_window_positions(wk_builder *b, wk_dim count, wk_dim step, wk_dim width, wk_dim spacing);

wk_val wk_scalar_like(wk_builder *b, wk_val x, wk_val scalar); // 0-d, in the dtype of `x`
wk_val wk_keep_where(wk_builder *b, wk_val mask, wk_val x); // zero elsewhere
