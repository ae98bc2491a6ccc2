// Checks a file against its checksums: see base/checksums_format.h.
#pragma once

#include "base/checksums_format.h"
#include "base/flat.h"

typedef struct {
  const uint8_t *file;
  const uint8_t *record; // NULL if the file shows no sign of one
  uint32_t range_count;
  bool skip_weights;
} wk_checksums;

typedef struct {
  size_t start, end; // in the file, but only if it is sound
  wk_role role;
} wk_file_range;

wk_file_range wk_range_at(const wk_checksums *sums, uint32_t index);
static inline bool wk_is_skipped(const wk_checksums *sums, wk_file_range range) {
  return sums->skip_weights && range.role >= WK_ROLE_CONSTANTS;
}
bool wk_is_range_sound(const wk_checksums *sums, uint32_t index); // or skipped
// One of the record's own fields, or 0 if there is no record.
uint32_t wk_checksums_field(const wk_checksums *sums, int at);

// Returns the first range that is not sound, or `range_count`. The host has a faster one for its files.
typedef uint32_t wk_damage_search(const wk_checksums *sums);
wk_damage_search wk_first_damaged_range;

// Finds the record and checks it, but not yet its ranges.
wick_status wk_find_checksums(const uint8_t *file, size_t bytes, wk_checksums *sums, wick_error *err);
