// The matrix product under linear layers, convolutions and attention.
// Each result is one chain of multiply-adds in order of depth, however the work is blocked or shared out.
#pragma once

#include "backends/cpu/run/kernels/rows.h"

#define wk_cpu_cut_product WK_ISA(wk_cpu_cut_product)
#define wk_cpu_multiply WK_ISA(wk_cpu_multiply)
#define wk_cpu_multiply_all WK_ISA(wk_cpu_multiply_all)
#define wk_cpu_multiply_block WK_ISA(wk_cpu_multiply_block)
#define wk_cpu_multiply_row WK_ISA(wk_cpu_multiply_row)

// y = activation(x panels + bias + residual). A row of x is `taps` runs of `run` floats.
typedef struct wk_cpu_product wk_cpu_product;
struct wk_cpu_product {
  int64_t rows, columns, taps, run;
  const float *x;
  int64_t x_stride; // between rows
  // NULL for a plain matrix, which has one tap. Else it finds one tap of `count` rows, and gives NULL for
  // zeros.
  void (*locate)(const wk_cpu_product *p, int64_t tap, int64_t first_row, int64_t count, const float **runs);
  const void *user;
  int64_t first_row; // of x
  const int32_t *offsets; // NULL, or where each float of a plain matrix's row is, from the row's start
  const void *panels;
  wick_dtype dtype; // of the panels: bfloat16, float16, or anything else for float32
  int64_t panel_stride; // in elements; 0 means taps * run * WK_CPU_PANEL
  const float *gate; // NULL, or a factor for each float of a row of x, which then has one tap
  const float *bias, *residual; // may be NULL
  int64_t residual_stride;
  wk_cpu_function activation;
  float *y;
  int64_t y_stride;
};

static inline const void *wk_cpu_weight_at(const wk_cpu_product *p, int64_t index) {
  return (const char *)p->panels + index * (wk_cpu_is_narrow(p->dtype) ? 2 : 4);
}

// On this thread.
void wk_cpu_multiply(const wk_cpu_product *p);

// Into how many parts a result is cut, each way, to make about `parts` tasks. Tasks count along its rows.
typedef struct {
  int64_t row_parts, column_parts;
} wk_cpu_cuts;
wk_cpu_cuts wk_cpu_cut_product(const wk_cpu_call *c, int64_t parts, int64_t rows, int64_t columns,
                               int64_t column_grain);

// Shares `count` products of the shape of `first` among the threads. Unless `count` is 1, `move` turns a copy
// of `first` into the product at `index`.
typedef void wk_cpu_move_fn(wk_cpu_product *p, int64_t index);
void wk_cpu_multiply_all(const wk_cpu_call *c, const wk_cpu_product *first, int64_t count,
                         wk_cpu_move_fn *move);

// ---- Between the driver and the tiles ----

enum {
  TILE_COLUMNS = 2 * VL,
  COLUMN_GRAIN = (int)TILE_COLUMNS > WK_CPU_PANEL ? (int)TILE_COLUMNS : WK_CPU_PANEL, // whole tiles and panels
};

// At most TILE_COLUMNS columns of some rows, over some of the depth.
typedef struct {
  int64_t rows, columns, taps, run;
  const float *const *runs; // [taps][rows]; NULL for one tap of a plain matrix
  const float *x;
  int64_t x_stride;
  const int32_t *offsets; // NULL if runs are contiguous; else there is one tap
  const void *weights; // float32, except for wk_cpu_multiply_row
  int64_t panel_stride;
  const float *start; // what the sums start from: y itself, or a bias with a stride of 0
  int64_t start_stride;
  const float *residual; // may be NULL
  int64_t residual_stride;
  wk_cpu_range range;
  float *y;
  int64_t y_stride;
  const void *next_weights; // fetched into the cache meanwhile
} wk_cpu_block;

WK_INLINE void wk_cpu_fetch_to_l2(uintptr_t address) { __builtin_prefetch((const void *)address, 0, 2); }

void wk_cpu_multiply_block(const wk_cpu_block *block);
// One contiguous row of a plain matrix, by ROW_COLUMNS columns.
enum { ROW_COLUMNS = VL < 8 ? 2 * WK_CPU_PANEL : 4 * WK_CPU_PANEL };
void wk_cpu_multiply_row(const wk_cpu_block *b, wick_dtype dtype);

// A vector of weights, `index` elements on.
WK_INLINE vf32 v_load_weights(wick_dtype dtype, const void *weights, int64_t index) {
  if (!wk_cpu_is_narrow(dtype)) return v_load((const float *)weights + index);
  const uint16_t *from = (const uint16_t *)weights + index;
  typedef uint32_t bits __attribute__((vector_size(VL * 4)));
  return dtype == WICK_FLOAT16 ? v_load_float16(from) : (vf32)((bits)v_load_halves(from) << 16);
}
// Runs a statement with `known` a constant that stands for `dtype`.
#define WK_FOR_DTYPE(dtype, ...)              \
  do {                                        \
    if ((dtype) == WICK_BFLOAT16) {           \
      const wick_dtype known = WICK_BFLOAT16; \
      __VA_ARGS__;                            \
    } else if ((dtype) == WICK_FLOAT16) {     \
      const wick_dtype known = WICK_FLOAT16;  \
      __VA_ARGS__;                            \
    } else {                                  \
      const wick_dtype known = WICK_FLOAT32;  \
      __VA_ARGS__;                            \
    }                                         \
  } while (0)
