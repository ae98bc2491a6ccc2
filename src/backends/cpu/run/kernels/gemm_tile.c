// The product's inner loops: a tile of sums in registers, activations broadcast, weights loaded.
#include "backends/cpu/run/kernels/gemm.h"

enum { UNROLL = 4, LINE = 64 };

// Where a block's next tile is.
typedef struct {
  const float *x, *const *runs, *start, *residual;
  float *y;
  uintptr_t ahead, ahead_step; // in the next block's weights; not a pointer, since it may pass their end
} progress;

WK_INLINE void add_products(int rows, int vectors, vf32 sums[][2], const float *const *x, int64_t k,
                            const float *weights, int64_t second) {
  vf32 w[2];
  WK_UNROLL
  for (int j = 0; j < vectors; j++) w[j] = v_load(weights + j * second);
  WK_UNROLL
  for (int i = 0; i < rows; i++) {
    vf32 a = v_splat(x[i][k]);
    WK_UNROLL
    for (int j = 0; j < vectors; j++) sums[i][j] = v_accumulate(sums[i][j], a, w[j]);
  }
}

// Returns the weights that follow.
WK_INLINE const float *add_run(int rows, int vectors, vf32 sums[][2], const float *const *x,
                               const wk_cpu_block *b, const float *weights, progress *at) {
  const int64_t second = (int)VL < WK_CPU_PANEL ? VL : b->panel_stride, run = b->run, whole = run & -UNROLL;
  if (b->offsets) {
    for (const int32_t *k = b->offsets; k < b->offsets + run; k++, weights += WK_CPU_PANEL)
      add_products(rows, vectors, sums, x, *k, weights, second);
    return weights;
  }
  uintptr_t ahead = at->ahead;
  int64_t k = 0;
  for (; k < whole; k += UNROLL, ahead += at->ahead_step) {
    WK_OPAQUE(k);
    wk_cpu_fetch_to_l2(ahead);
    WK_UNROLL
    for (int u = 0; u < UNROLL; u++, weights += WK_CPU_PANEL)
      add_products(rows, vectors, sums, x, k + u, weights, second);
  }
  for (; k < run; k++, weights += WK_CPU_PANEL) {
    WK_OPAQUE(k);
    add_products(rows, vectors, sums, x, k, weights, second);
  }
  at->ahead = ahead;
  return weights;
}

// One loop serves both kinds of x: given two copies of it, gcc allocates the registers of one badly.
WK_INLINE void accumulate(int rows, int vectors, vf32 sums[][2], const wk_cpu_block *b, progress *at) {
  const float *x[TILE_ROWS], *weights = b->weights, *const *runs = at->runs;
  int64_t taps = b->taps;
  do {
    WK_OPAQUE(runs);
    if (runs) {
      WK_UNROLL
      for (int i = 0; i < rows; i++) x[i] = runs[i];
      runs += b->rows;
    } else {
      WK_UNROLL
      for (int i = 0; i < rows; i++) x[i] = i ? x[i - 1] + b->x_stride : at->x;
      at->x = x[rows - 1] + b->x_stride;
    }
    weights = add_run(rows, vectors, sums, x, b, weights, at);
  } while (--taps > 0);
  if (runs) at->runs += rows;
}

// Runs a statement for each vector of a tile in memory, with `address` at it. Moves `pointer` past the tile.
#define EACH_ADDRESS(type, pointer, stride, statement) \
  do {                                                 \
    type *line = pointer;                              \
    const int64_t step = stride;                       \
    WK_UNROLL                                          \
    for (int i = 0; i < rows; i++, line += step) {     \
      WK_OPAQUE(line);                                 \
      WK_UNROLL                                        \
      for (int j = 0; j < vectors; j++) {              \
        type *address = line + j * VL;                 \
        statement;                                     \
      }                                                \
    }                                                  \
    pointer = line;                                    \
  } while (0)

#define EACH_SUM(statement)                        \
  do {                                             \
    WK_UNROLL                                      \
    for (int i = 0; i < rows; i++) {               \
      WK_UNROLL                                    \
      for (int j = 0; j < vectors; j++) statement; \
    }                                              \
  } while (0)

WK_INLINE void fetch_rows(int rows, const float *line, int64_t stride) {
  WK_UNROLL
  for (int i = 0; i < rows; i++, line += stride) __builtin_prefetch(line);
}

// `lanes` is how much of each vector lies inside y.
WK_INLINE void tile(int rows, int vectors, int64_t lanes, const wk_cpu_block *b, progress *at) {
  vf32 sums[TILE_ROWS][2];
  EACH_ADDRESS(const float, at->start, b->start_stride, sums[i][j] = v_load_up_to(address, lanes));
  fetch_rows(rows, at->y, b->y_stride);
  if (at->residual) fetch_rows(rows, at->residual, b->residual_stride);
  accumulate(rows, vectors, sums, b, at);
  if (at->residual)
    EACH_ADDRESS(const float, at->residual, b->residual_stride, sums[i][j] += v_load_up_to(address, lanes));
  // A comparison takes a multiplier's turn, so none is made against an infinite bound.
  if (b->range.low != -INFINITY) EACH_SUM(sums[i][j] = v_at_least(sums[i][j], v_splat(b->range.low)));
  if (b->range.high != INFINITY) EACH_SUM(sums[i][j] = v_at_most(sums[i][j], v_splat(b->range.high)));
  EACH_ADDRESS(float, at->y, b->y_stride, v_store_up_to(address, sums[i][j], lanes));
}

typedef void tile_fn(const wk_cpu_block *b, progress *at, int count);

// Each tile reads the block afresh: there are no registers to keep it in.
#define TILES(name, rows, vectors, lanes)                            \
  static void name(const wk_cpu_block *b, progress *at, int count) { \
    for (; count > 0 && (rows) <= TILE_ROWS; count--) {              \
      WK_OPAQUE(b);                                                  \
      WK_OPAQUE(at);                                                 \
      tile(rows, vectors, lanes, b, at);                             \
    }                                                                \
  }
#define HEIGHT(rows)              \
  TILES(wide_##rows, rows, 2, VL) \
  TILES(narrow_##rows, rows, 1, b->columns)
WK_EACH_HEIGHT(HEIGHT)

// Rows are shared evenly among the tiles, since a short tile has too few sums to hide their latency.
static void run_tiles(const wk_cpu_block *b) {
#define PAIR(rows) {narrow_##rows, wide_##rows},
  static tile_fn *const by_height[][2] = {WK_EACH_HEIGHT(PAIR)};
  _Static_assert(TILE_ROWS <= WK_COUNT(by_height), "every height needs its functions");
  int tiles = ((int)b->rows + TILE_ROWS - 1) / TILE_ROWS, height = (int)b->rows / tiles;
  int taller = (int)b->rows % tiles, wide = b->columns == TILE_COLUMNS;
  // Together the tiles walk once through the next weights.
  progress at = {b->x,
                 b->runs,
                 b->start,
                 b->residual,
                 b->y,
                 (uintptr_t)b->next_weights,
                 (uintptr_t)(tiles < UNROLL ? LINE : (UNROLL * LINE + tiles - 1) / tiles)};
  if (taller) by_height[height][wide](b, &at, taller);
  by_height[height - 1][wide](b, &at, tiles - taller);
}

void wk_cpu_multiply_block(const wk_cpu_block *block) {
  if (block->columns == TILE_COLUMNS || block->columns <= VL) {
    run_tiles(block);
    return;
  }
  wk_cpu_block half = *block;
  half.columns = VL;
  run_tiles(&half);
  half.columns = block->columns - VL;
  half.weights = (const float *)half.weights + ((int)VL < WK_CPU_PANEL ? VL : block->panel_stride);
  half.start += VL;
  half.y += VL;
  if (half.residual) half.residual += VL;
  run_tiles(&half);
}

// One row has too few sums for one panel to hide their latency, and one stream does not fill the memory's pipe.
WK_INLINE void multiply_row(const wk_cpu_block *b, wick_dtype dtype) {
  enum { VECTORS = ROW_COLUMNS / VL };
  vf32 sums[VECTORS];
  WK_UNROLL
  for (int j = 0; j < VECTORS; j++) sums[j] = v_load(b->start + j * VL);
  const char *weights = b->weights;
  for (int64_t k = 0; k < b->run; k++, weights += wk_cpu_is_narrow(dtype) ? LINE / 2 : LINE) {
    vf32 a = v_splat(b->x[k]);
    WK_UNROLL
    for (int j = 0; j < VECTORS; j++)
      sums[j] = v_fma(
          a, v_load_weights(dtype, weights, j * VL / WK_CPU_PANEL * b->panel_stride + j * VL % WK_CPU_PANEL),
          sums[j]);
  }
  WK_UNROLL
  for (int j = 0; j < VECTORS; j++) {
    if (b->residual) sums[j] += v_load(b->residual + j * VL);
    v_store(b->y + j * VL, v_clamp(sums[j], b->range.low, b->range.high));
  }
}

void wk_cpu_multiply_row(const wk_cpu_block *b, wick_dtype dtype) {
  WK_FOR_DTYPE(dtype, multiply_row(b, known));
}
