// The inner loop of matrix products, convolution and attention: a small block of sums that they add to.
#pragma once

#include "base/tensor.h"

enum { WK_TILE_ROWS = 8, WK_TILE_COLUMNS = 16 };

#define WK_ZERO_COLUMN INT64_MIN

typedef struct {
  int rows, columns;
  bool integral;
  union {
    wk_real real[WK_TILE_ROWS][WK_TILE_COLUMNS];
    uint64_t whole[WK_TILE_ROWS][WK_TILE_COLUMNS]; // unsigned, so that sums wrap
  };
} wk_tile;

// Element (i, k) is at i * row_stride + k * depth_stride.
typedef struct {
  wick_dtype dtype;
  const void *data;
  int64_t row_stride, depth_stride;
} wk_tile_rows;

// Element (k, j) is at offset[j] + k * depth_stride, or is zero if offset[j] is WK_ZERO_COLUMN.
typedef struct {
  wick_dtype dtype;
  const void *data;
  int64_t offset[WK_TILE_COLUMNS], depth_stride;
} wk_tile_columns;

// Zeros for as many of `rows` and `columns` as fit.
void wk_tile_start(wk_tile *tile, wick_dtype dtype, int64_t rows, int64_t columns);
// tile[i][j] += sum over k < depth of a(i, k) * b(k, j)
void wk_tile_add(wk_tile *tile, const wk_tile_rows *a, const wk_tile_columns *b, int64_t depth);
// The same, for the rows of the matrix `a` from `row` and the columns of the matrix `b` from `column`.
void wk_tile_add_matrices(wk_tile *tile, const wk_tensor *a, int64_t row, const wk_tensor *b, int64_t column);
// Stores tile[i][j] at `offset` in `out`, plus the element of `bias` at `bias_offset` unless that is NULL.
void wk_tile_store(const wk_tile *tile, int i, int j, const wk_tensor *out, int64_t offset,
                   const wk_tensor *bias, int64_t bias_offset);
