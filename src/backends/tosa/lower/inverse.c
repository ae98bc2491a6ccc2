// Reciprocals and inverse roots of int32. The value is shifted up until its leading byte can index a table, and
// the table's entry is shifted up to match.
#include <math.h>

#include "backends/tosa/lower/recipe.h"

// An Ethos-U55 has only the shift that rounds, so half is taken off first.
static tosa_view shifted_down(tosa_view x, int bits) {
  x = tosa_with_number(TOSA_ARITHMETIC_RIGHT_SHIFT, tosa_with_number(TOSA_SUB, x, 1 << (bits - 1)), bits);
  TOSA_WITH(x.w, x.tensor, TOSA_FLAG_FIELD(true));
  return x;
}

// The entry for the `first + i`th bucket of 2^bits is 255 at `one`, and falls as the power -1 or -1/2.
static tosa_view look_up(tosa_view shifted, int bits, int first, double one, bool is_root) {
  int8_t entries[TOSA_TABLE_SIZE];
  for (int i = 0; i < TOSA_TABLE_SIZE; i++) {
    double ratio = fmin(one / (first + i + 0.5), 1);
    entries[i] = (int8_t)(nearbyint(UINT8_MAX * (is_root ? sqrt(ratio) : ratio)) + INT8_MIN);
  }
  tosa_view bucket = shifted_down(shifted, bits);
  if (first) bucket = tosa_with_number(TOSA_SUB, bucket, first);
  return tosa_convert(tosa_table(tosa_convert(bucket, INT8_MIN), entries), INT8_MIN);
}

static tosa_view spare_bits(tosa_view x) { return tosa_with_number(TOSA_SUB, tosa_unary(TOSA_CLZ, x), 1); }
static tosa_view shifted_up(tosa_view x, tosa_view bits) {
  return tosa_binary(TOSA_LOGICAL_LEFT_SHIFT, x, bits);
}

// x * 2^bits is in [2^30, 2^31).
tosa_view tosa_integer_reciprocal(tosa_view x) {
  tosa_view bits = spare_bits(x);
  return shifted_up(look_up(shifted_up(x, bits), 22, 256, 256, false), bits);
}

// x * 4^pairs is in [2^29, 2^31).
tosa_view tosa_integer_rsqrt(tosa_view x) {
  tosa_view pairs = shifted_down(spare_bits(x), 1);
  return shifted_up(look_up(shifted_up(x, tosa_add(pairs, pairs)), 23, 0, 64, true), pairs);
}
