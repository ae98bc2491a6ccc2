#include "graph/narrow.h"

#include <math.h>

#include "graph/constant.h"

enum { LEAST_ELEMENTS = 1024 };

static uint32_t bits_of(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return bits;
}

static bool is_bfloat16(float x) { return (bits_of(x) & 0xffff) == 0; }

// Eleven significant bits, none of them below 2^-24.
static bool is_float16(float x) {
  float size = fabsf(x), steps = size * 0x1p24F;
  return (bits_of(x) & 0x1fff) == 0 && (size <= 65504 ? steps == (float)(int64_t)steps : isinf(x));
}

static inline bool all_are(const wk_tensor *t, bool (*is_exact)(float)) {
  int last = t->type.rank - 1;
  wk_tensor inner = t->stride[0] < t->stride[last] ? wk_swap_dims(t, 0, last) : *t,
            lines = wk_at(&inner, last, 0);
  int64_t index[WK_MAX_RANK] = {0};
  do {
    const float *line = wk_element(&lines, wk_offset(&lines, index));
    for (int64_t i = 0; i < inner.type.size[last]; i++)
      if (!is_exact(line[i * inner.stride[last]])) return false;
  } while (wk_next_index(index, &lines.type));
  return true;
}

wick_dtype wk_narrowest_float(wk_job *job, wk_val v) {
  if (!v->constant || v->type.dtype != WICK_FLOAT32 || wk_numel(NULL, &v->type) < LEAST_ELEMENTS)
    return v->type.dtype;
  wk_elements elements = wk_read_constant(job, v);
  wick_dtype dtype = all_are(&elements.tensor, is_bfloat16)  ? WICK_BFLOAT16
                     : all_are(&elements.tensor, is_float16) ? WICK_FLOAT16
                                                             : WICK_FLOAT32;
  wk_release_constant(job, &elements);
  return dtype;
}
