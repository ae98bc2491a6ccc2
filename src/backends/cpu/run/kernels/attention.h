// What the two forms of attention share. Both walk blocks of keys with a running maximum and sum, so the scores
// never leave the cache, and neither looks at keys outside all its queries' spans.
#pragma once

#include "backends/cpu/run/kernels/vec.h"

#define wk_cpu_head_of WK_ISA(wk_cpu_head_of)
#define wk_cpu_span_of WK_ISA(wk_cpu_span_of)
#define wk_cpu_keys_in_use WK_ISA(wk_cpu_keys_in_use)
#define wk_cpu_visible_keys WK_ISA(wk_cpu_visible_keys)
#define wk_cpu_add_mask_row WK_ISA(wk_cpu_add_mask_row)
#define wk_cpu_add_mask_band WK_ISA(wk_cpu_add_mask_band)
#define wk_cpu_cap_scores WK_ISA(wk_cpu_cap_scores)
#define wk_cpu_attend_singly WK_ISA(wk_cpu_attend_singly)
#define wk_cpu_attend_one WK_ISA(wk_cpu_attend_one)
#define wk_cpu_attend_in_bands WK_ISA(wk_cpu_attend_in_bands)

enum { QUERY, KEY, VALUE, MASK, FIRST, LAST };
enum {
  KEY_BLOCK = 144,
  BAND = 2 * VL, // queries that are computed together
  MOST_SINGLE_QUERIES = 2, // so few are faster one at a time
  LINE = 16, // floats in a cache line
};

// One head's rows.
typedef struct {
  const wk_cpu_call *call;
  const wk_cpu_attending *params;
  int64_t batch, queries, keys, depth, width; // of a key, and of a value
  const float *query, *key, *value;
  const char *mask; // may be NULL
  float *y;
} wk_cpu_head;

wk_cpu_head wk_cpu_head_of(const wk_cpu_call *c, int64_t index);

typedef struct {
  int64_t begin, end;
  bool averaged; // the query's own span is empty, so it weighs these keys alike
} wk_cpu_span;

static inline void wk_cpu_cover(wk_cpu_span *all, wk_cpu_span part) {
  if (part.begin == part.end) return;
  *all = all->begin == all->end
             ? part
             : (wk_cpu_span){wk_cpu_min(all->begin, part.begin), wk_cpu_max(all->end, part.end)};
}

wk_cpu_span wk_cpu_span_of(const wk_cpu_call *c, int64_t batch, int64_t query);
wk_cpu_span wk_cpu_keys_in_use(const wk_cpu_call *c); // covers every query's span

// Some queries against at most KEY_BLOCK keys.
typedef struct {
  int64_t query, queries, key, keys;
} wk_cpu_patch;

// Drops the keys at either end that the mask hides from all its queries. Returns whether the rest need the
// mask.
bool wk_cpu_visible_keys(const wk_cpu_head *h, wk_cpu_patch *patch);
// Adds the mask to one query's scores, which have room for whole vectors.
void wk_cpu_add_mask_row(const wk_cpu_head *h, const wk_cpu_patch *patch, float *scores);
// Adds it to scores that are a row of BAND floats for each key, with room for a multiple of VL keys.
void wk_cpu_add_mask_band(const wk_cpu_head *h, const wk_cpu_patch *patch, float *scores);
void wk_cpu_cap_scores(const wk_cpu_attending *params, float *scores, int64_t count);

void wk_cpu_attend_in_bands(const wk_cpu_call *c, wk_cpu_span keys, double cycles);
// For when a head has too few queries to fill a vector.
void wk_cpu_attend_singly(const wk_cpu_call *c, wk_cpu_span keys, double cycles);
void wk_cpu_attend_one(const wk_cpu_head *h, int64_t query, float *workspace); // likewise, on this thread

// The place may be outside the tensor. Inlined, since gcc drops calls of a function that only prefetches.
WK_INLINE void wk_cpu_prefetch_at(const float *start, int64_t offset) {
  __builtin_prefetch((const void *)((uintptr_t)start +
                                    (uintptr_t)offset * sizeof *start)); // NOLINT(performance-no-int-to-ptr)
}
