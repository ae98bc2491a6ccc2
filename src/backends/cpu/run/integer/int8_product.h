// The integer product under int8 linear layers and convolutions. A block of rows of x is packed, passes the
// panels to give exact sums, and those are ended: scaled, activated and stored.
#pragma once

#include "backends/cpu/run/integer/reals.h"
#include "backends/cpu/run/kernels/gemm.h"

#define wk_cpu_int8_multiply WK_SET(wk_cpu_int8_multiply)
#define wk_cpu_int8_sum WK_SET(wk_cpu_int8_sum)
#define wk_cpu_int8_survey WK_SET(wk_cpu_int8_survey)
#define wk_cpu_int8_sum_by_runs WK_SET(wk_cpu_int8_sum_by_runs)
#define wk_cpu_int8_winograd WK_SET(wk_cpu_int8_winograd)
#define wk_cpu_int8_end WK_SET(wk_cpu_int8_end)

// Packed bytes are of the kind that iv_dot takes.
#define PACKED_DTYPE (IV_UNSIGNED ? WICK_UINT8 : WICK_INT8)
static inline uint8_t wk_cpu_packing_mask(wick_dtype dtype) { return dtype == PACKED_DTYPE ? 0 : SIGN; }
static inline int32_t wk_cpu_packed_zero(wick_dtype dtype, int32_t zero_point) {
  return zero_point - wk_cpu_least_byte(dtype) + wk_cpu_least_byte(PACKED_DTYPE);
}

typedef uint32_t wrapping __attribute__((vector_size(VL * 4)));

// Left to itself, gcc regroups a tile's additions until its sums spill.
#if IV_HAS_PAIRS && !defined(WK_CPU_SIMDE)
#define SETTLE(x) __asm__ volatile("" : "+v"(x))
#else
#define SETTLE(x) (void)(x)
#endif

enum { BLOCK_ROWS = 64, BLOCK_PANELS = 4, BLOCK_COLUMNS = BLOCK_PANELS * WK_CPU_PANEL };
// A block's rows are best a multiple of this.
enum { ROW_GRAIN = IV_HAS_PAIRS ? VL / 2 : IV_HAS_DOT || !IV_UNSIGNED ? 6 : 2 };

// ---- Ending (int8_end.c) ----

typedef struct {
  char *data; // NULL if absent
  int64_t stride; // between rows, in elements
  wick_dtype dtype;
} wk_cpu_real_rows;

// The rows that start `offset` elements into the tensor and run along `dim`.
static inline wk_cpu_real_rows wk_cpu_rows_at(const wk_tensor *t, int64_t offset, int dim) {
  if (wk_cpu_is_absent(t)) return (wk_cpu_real_rows){0};
  return (wk_cpu_real_rows){wk_element(t, offset), t->stride[dim], t->type.dtype};
}

typedef struct {
  const wk_cpu_ending *ending;
  const float *bias; // may be NULL
  wk_cpu_real_rows residual, y;
} wk_cpu_int8_target;

static inline bool wk_cpu_is_ending(const wk_cpu_ending *e, const wk_tensor *bias, const wk_tensor *residual,
                                    const wk_tensor *y, int rank) {
  return wk_cpu_are_real_rows(y, rank, &e->y) && wk_cpu_is_activation(&e->activation) &&
         wk_cpu_is_absent_or_holds(bias, y->type.size[rank - 1]) &&
         (!residual || wk_cpu_is_absent(residual) ||
          (wk_cpu_are_real_rows(residual, rank, &e->residual) && wk_same_sizes(&residual->type, &y->type)));
}

typedef enum {
  WK_CPU_ONE_GRID, // the sums are int32, over packed bytes, and the first row's grid is every row's
  WK_CPU_ROW_GRIDS,
  WK_CPU_CENTRED, // the sums are float32, over x - its zero point, with one grid
} wk_cpu_sum_kind;

typedef struct {
  wk_cpu_sum_kind kind;
  void *at; // [rows][BLOCK_COLUMNS]; ending spoils them
  int64_t first_row, rows, first_column, columns;
  const float *row_scales;
  const int32_t *row_zeros;
  float scales[BLOCK_COLUMNS];
  int32_t totals[BLOCK_COLUMNS];
} wk_cpu_sums;

void wk_cpu_int8_end(const wk_cpu_sums *sums, const wk_cpu_int8_target *target);

// ---- Summing (int8_tile.c) ----

typedef struct wk_cpu_survey wk_cpu_survey;

typedef struct {
  const uint8_t *x; // packed; each row can be read to the end of its last cache line
  int64_t x_stride, rows, quads;
  const uint8_t *lines; // of the first panel
  int64_t panel_bytes, panels;
  int32_t *sums; // [BLOCK_ROWS][BLOCK_COLUMNS]
  int32_t *totals; // those of wk_cpu_sums, cleared where the sums are over x - its zero point
  void *spare; // SPARE_BYTES, aligned
  wk_cpu_survey *survey; // of the rows; may be NULL
} wk_cpu_int8_block;
enum { SPARE_BYTES = 192 << 10 };

void wk_cpu_int8_sum(const wk_cpu_int8_block *block);

// ---- Summing by runs, only where IV_HAS_PAIRS (int8_runs.c) ----

// Measures rows of one grid, into `spare`. Returns NULL if they are too few, too shallow or too deep.
wk_cpu_survey *wk_cpu_int8_survey(const wk_cpu_int8_block *block, int32_t zero);
// Does nothing, and returns false, if too many rows pass the panel's allowances.
bool wk_cpu_int8_sum_by_runs(const wk_cpu_int8_block *block, int64_t panel);

// ---- The driver (int8_product.c) ----

// Whether the last two dimensions are the weights of a `depth` by `columns` matrix.
static inline bool wk_cpu_are_int8_weights(const wk_tensor *t, int rank, int64_t depth, int64_t columns) {
  return t->type.rank == rank && t->type.dtype == WICK_UINT8 && wk_is_dense(t) && depth > 0 &&
         depth <= WK_CPU_INT8_DEPTH && t->type.size[rank - 2] == wk_cpu_div_up(columns, WK_CPU_PANEL) &&
         t->type.size[rank - 1] == wk_cpu_int8_panel_bytes(depth);
}

typedef struct {
  const uint8_t *weights;
  int64_t columns;
  wk_cpu_int8_target target;
} wk_cpu_int8_layer;

typedef struct {
  uint8_t *bytes;
  int64_t stride;
  float scales[BLOCK_ROWS];
  int32_t zeros[BLOCK_ROWS];
} wk_cpu_packed_rows;

// `parts` products of one shape. In each, all the layers share one x.
typedef struct wk_cpu_int8_product wk_cpu_int8_product;
struct wk_cpu_int8_product {
  const wk_cpu_call *call;
  int64_t parts, rows, depth;
  const wk_cpu_int8_layer *layers;
  int layer_count;
  wk_cpu_sum_kind kind;
  void (*pack)(const wk_cpu_int8_product *p, int64_t part, int64_t first, int64_t count,
               wk_cpu_packed_rows *to);
  // Turns a copy of a layer into that of a later part. NULL if there is one part.
  void (*move)(const wk_cpu_int8_product *p, int64_t part, wk_cpu_int8_layer *layer);
  const void *user;
  // Left at zero, a packed row is the depth's bytes, and a block is summed and ended as it is.
  int64_t row_bytes, row_grain;
  void (*multiply)(const wk_cpu_int8_product *p, const wk_cpu_int8_block *block, const wk_cpu_sums *sums,
                   const wk_cpu_int8_target *target);
};

void wk_cpu_int8_multiply(const wk_cpu_int8_product *p);

// Does a convolution's product in Winograd's form, if that is cheaper. The results are the same
// (int8_winograd.c).
bool wk_cpu_int8_winograd(wk_cpu_int8_product direct, const wk_tensor *residual);
