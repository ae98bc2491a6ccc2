// Winograd's products where the file holds plain filters, which are transformed as they are needed.
#pragma once

#include "backends/cpu/run/kernels/gemm.h"

#define wk_cpu_multiply_cached WK_ISA(wk_cpu_multiply_cached)

enum { CACHED_DEPTH = WK_CPU_CACHED_WINOGRAD_GRAIN };

// At most COLUMN_GRAIN columns of some tiles, at every point.
typedef struct {
  int tile;
  int64_t tiles, channels, columns;
  const void *panels; // each is [channels][9][16]
  wick_dtype dtype;
  const float *inputs; // [channels / CACHED_DEPTH][points] of [tiles][CACHED_DEPTH]
  float *products; // [points] of [tiles][COLUMN_GRAIN]
  int64_t input_stride, product_stride; // from one point to the next
} wk_cpu_cached_products;

void wk_cpu_multiply_cached(const wk_cpu_cached_products *p);
