// Whether two ranges of memory share a byte.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline bool wk_overlap(const void *a, size_t a_bytes, const void *b, size_t b_bytes) {
  uintptr_t x = (uintptr_t)a, y = (uintptr_t)b;
  return x < y + b_bytes && y < x + a_bytes && a_bytes > 0 && b_bytes > 0;
}
