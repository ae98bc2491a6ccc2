// What the compiler must know of ExecuTorch's quantised layers.
#pragma once

#include <stdbool.h>

// The detail of an embedding kernel. Entries narrower than a byte are stored plus half their range.
typedef struct {
  int bits;
  bool names_dtype;
} wk_packed_table;

// Where in its byte an entry lies: the first of two is high, but the first of four is low.
static inline int wk_packed_shift(int bits, int place) { return bits == 4 ? 4 - 4 * place : bits * place; }

#define WK_SCALED_WEIGHT "Tensor weight, Tensor weight_scales, Tensor? weight_zero_points"
#define WK_TABLE_PARAMETERS WK_SCALED_WEIGHT ", int weight_quant_min, int weight_quant_max, Tensor indices"
#define WK_TABLE_SCHEMA "(" WK_TABLE_PARAMETERS ") -> Tensor"
#define WK_TABLE_AS_SCHEMA "(" WK_TABLE_PARAMETERS ", *, ScalarType? dtype=None) -> Tensor"
#define WK_MIXED_SCHEMA(more) "(Tensor input, " WK_SCALED_WEIGHT more ") -> Tensor"
#define WK_GRID_PARAMETERS(of) \
  "float " of "_scale, int " of "_zero_point, int " of "_quant_min, int " of "_quant_max"
#define WK_QUANTISED_ADD_SCHEMA                                                                         \
  "(Tensor a, " WK_GRID_PARAMETERS("a") ", Tensor b, " WK_GRID_PARAMETERS("b") ", " WK_GRID_PARAMETERS( \
      "out") ") -> Tensor"
