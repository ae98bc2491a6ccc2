// Seeded numbers that are the same on every machine.
#pragma once

#include <stdint.h>

// In [0, limit), for a limit of at most 2^31.
static inline int64_t random_below(uint64_t *state, int64_t limit) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (int64_t)(*state >> 33) % limit;
}
