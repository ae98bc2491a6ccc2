#pragma once

#include <time.h>

static inline double wk_clock_ms(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline double wk_now_ms(void) { return wk_clock_ms(CLOCK_MONOTONIC); }
