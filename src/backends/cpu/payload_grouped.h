// The part of the payload that describes weights in groups, and their steps.
#pragma once

#include <stddef.h>

#include "backends/cpu/payload.h"

// A matrix "in groups" has weights of 4, 6 or 8 bits, and is bytes [ceil(N / 16), a panel's bytes]. Its depth
// is padded to blocks of 32. A panel is a run of groups; a group is 16 grids, one for each column, and its
// blocks. A block holds each integer + 2^(bits - 1), as bytes [bits][16][4]. With 8 bits, byte [i][column][j]
// has depth 4 i + j. With 4, it has depth 8 i + j in its low half and 8 i + 4 + j in its high half. With 6,
// three lines hold 16 depths: the first 12 in their low bits as with 8, and the last four in their top two,
// lowest first. A short grid is 16 bits: 4 of the zero point + 8, over 12 of the bfloat16 scale less
// WK_CPU_LEAST_SCALE. Long grids are 16 float32 scales and then 16 int8 zero points.
typedef struct {
  uint32_t bits;
  uint32_t blocks; // of a group
  uint32_t long_grids;
} wk_cpu_grouping;
enum { WK_CPU_BLOCK = 32, WK_CPU_MAX_GROUPED_DEPTH = 1 << 17 };
enum { WK_CPU_LEAST_SCALE = (127 - 27) << 7 }; // 2^-27 in bfloat16

static inline int64_t wk_cpu_grid_bytes(const wk_cpu_grouping *g) { return g->long_grids ? 80 : 32; }
static inline int64_t wk_cpu_block_bytes(const wk_cpu_grouping *g) {
  return (int64_t)g->bits * WK_CPU_BLOCK * WK_CPU_PANEL / 8;
}
static inline int64_t wk_cpu_group_bytes(const wk_cpu_grouping *g) {
  return wk_cpu_grid_bytes(g) + g->blocks * wk_cpu_block_bytes(g);
}

// grouped: (x [M, K], residual? like y, then for each layer its matrix in groups, bias? and column sums?) ->
// y [M, N] for each layer, then unless x stays in float a staging area [M, wk_cpu_staged_floats(K)].
// y = activation(x matrix + bias + residual). A gated step has two layers and one y, their product. The sums
// are of the weights' real values; an asymmetric rounding needs them.
typedef enum {
  WK_CPU_UNROUNDED,
  WK_CPU_ROUND_BLOCKS, // to int8, symmetrically, as round_dynamically does
  WK_CPU_ROUND_ROWS,
  WK_CPU_ROUND_ROWS_ASYMMETRICALLY,
} wk_cpu_rounding;
enum { WK_CPU_MAX_GROUPED_LAYERS = 8 };
typedef struct {
  uint32_t rounding, gated;
  struct wk_cpu_grouped_layer {
    wk_cpu_grouping grouping;
    wk_cpu_function activation;
  } layers[WK_CPU_MAX_GROUPED_LAYERS]; // the words end after the last one in use
} wk_cpu_grouped_layers;

static inline size_t wk_cpu_grouped_bytes(size_t layers) {
  return offsetof(wk_cpu_grouped_layers, layers) + layers * sizeof(struct wk_cpu_grouped_layer);
}
static inline int64_t wk_cpu_staged_floats(int64_t depth) {
  return (depth + WK_CPU_BLOCK - 1) / WK_CPU_BLOCK * 10 + 1;
}

// grouped_embedding: (matrix in groups, indices [n]) -> y [n, C], as `embedding`: a row is a column of the
// matrix.
typedef struct {
  uint32_t rows; // a slot
  wk_cpu_grouping grouping;
} wk_cpu_grouped_table;
