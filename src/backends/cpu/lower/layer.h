// What the ways to lower a convolution share.
#pragma once

#include "backends/cpu/lower/lowerer.h"

enum { BATCH, HEIGHT, WIDTH, CHANNELS };

// A convolution or a max pool, with what is fused before and after it.
typedef struct {
  const wk_node *node, *pad; // `pad` may be NULL
  wk_val x;
  wk_cpu_filter filter;
  wk_cpu_epilogue epilogue;
  wk_val gate; // NULL, or the [batch, channels, 1, 1] that multiplies `x`, as in squeeze-excite
} wk_cpu_layer;

// Of a convolution node (convolution.c).
bool wk_cpu_is_depthwise(const wk_node *n);
bool wk_cpu_is_pointwise(const wk_node *n);
bool wk_cpu_has_few_channels(const wk_node *n);
wk_cpu_layer wk_cpu_layer_of(wk_cpu_lowerer *l, const wk_node *n); // without its epilogue
wk_cpu_matrices wk_cpu_filter_matrices(wk_val weight, int64_t groups);
wk_cpu_view wk_cpu_layer_panels(wk_cpu_lowerer *l, const wk_node *n); // of one group, or depthwise
wk_cpu_view wk_cpu_layer_bias(wk_cpu_lowerer *l, const wk_node *n);
// Joins the layer's nodes to the group, and finds its epilogue.
void wk_cpu_take_layer(wk_cpu_lowerer *l, wk_cpu_group *group, wk_cpu_layer *layer);
const char *wk_cpu_layer_name(wk_job *job, const wk_cpu_layer *layer);
// Lowers a transposed convolution as plain ones, each of which makes some of its pixels.
typedef void wk_cpu_phase_fn(wk_cpu_lowerer *l, const wk_cpu_layer *layer, const wk_cpu_filter *filter,
                             wk_cpu_matrices matrices, wk_cpu_view residual, wk_cpu_view y);
void wk_cpu_lower_transposed(wk_cpu_lowerer *l, const wk_cpu_layer *layer, wk_cpu_phase_fn *add_step);

// Counting from the last: a 1-d pool has only the axis across (pool.c).
wk_cpu_axis wk_cpu_pool_axis(const wk_node *n, int from_last);
wk_cpu_pooling wk_cpu_pooling_of(const wk_node *n);

// How many neighbouring groups are better run as one, and the filters of `count` groups so merged
// (merged_groups.c).
int64_t wk_cpu_groups_to_merge(wk_val weight, int64_t groups);
wk_val wk_cpu_merged_filters(wk_cpu_lowerer *l, wk_val weight, int64_t groups, int64_t first, int64_t count,
                             int64_t merged);

// Adds a Winograd step for a convolution, if that is cheaper (winograd.c). `views` holds the image, a place for
// the panels, the bias, the residual and the result.
bool wk_cpu_try_winograd(wk_cpu_lowerer *l, wk_val weight, const wk_cpu_filter *filter, const char *suffix,
                         wk_cpu_view *views);

// Fills in the layers after the first that can run with it by bands of rows (band.c).
enum { WK_CPU_BAND_LAYERS = 3 };
void wk_cpu_fuse_band(wk_cpu_lowerer *l, wk_cpu_group *group, wk_cpu_layer *layers);
void wk_cpu_lower_band(wk_cpu_lowerer *l, const wk_cpu_layer *layers);
