// Sums a file as it is streamed: see base/checksums_format.h.
#pragma once

#include "base/checksums_format.h"
#include "emit/emit.h"

typedef struct {
  wk_job *job;
  const wk_sink *sink;
  uint8_t *record;
  size_t record_bytes, range_count;
  uint64_t written, range_start;
  uint32_t crc; // of the range so far
  wk_role role;
} wk_summer;

// The ranges of a segment. The tables are one.
size_t wk_ranges_in(uint64_t segment_bytes);
size_t wk_checksums_bytes(size_t range_count);

wk_summer wk_start_summing(wk_job *job, const wk_sink *sink, size_t record_bytes);
// Writes the tables or a segment, in any number of calls, after `role` has been set. Ending closes its range.
void wk_write_summed(wk_summer *summer, const void *data, size_t bytes);
void wk_end_range(wk_summer *summer);
// Writes the record, and returns its CRC, which stands for the whole file.
uint32_t wk_write_checksums(wk_summer *summer, uint32_t weights_crc);
