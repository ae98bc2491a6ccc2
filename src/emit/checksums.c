#include "emit/checksums.h"

#include "base/crc.h"

enum { LONGEST_RANGE = 2 << 20 }; // a reader's threads share out ranges, and hold one each in memory

static void set_u32(uint8_t *to, uint32_t value) { memcpy(to, &value, sizeof value); }

size_t wk_ranges_in(uint64_t segment_bytes) {
  return (size_t)((segment_bytes + LONGEST_RANGE - 1) / LONGEST_RANGE);
}

size_t wk_checksums_bytes(size_t range_count) { return WK_SUMS_BARE_BYTES + range_count * WK_RANGE_BYTES; }

wk_summer wk_start_summing(wk_job *job, const wk_sink *sink, size_t record_bytes) {
  return (wk_summer){job, sink, WK_ARRAY(job, uint8_t, record_bytes), record_bytes};
}

void wk_end_range(wk_summer *summer) {
  if (summer->written == summer->range_start) return;
  uint8_t *range = summer->record + WK_SUMS_RANGES_AT + summer->range_count++ * WK_RANGE_BYTES;
  memcpy(range + WK_RANGE_END_AT, &summer->written, sizeof summer->written);
  set_u32(range + WK_RANGE_CRC_AT, summer->crc);
  set_u32(range + WK_RANGE_ROLE_AT, summer->role);
  summer->range_start = summer->written;
  summer->crc = 0;
}

void wk_write_summed(wk_summer *summer, const void *data, size_t bytes) {
  for (const uint8_t *at = data; bytes > 0;) {
    size_t room = summer->role == WK_ROLE_TABLES
                      ? SIZE_MAX
                      : LONGEST_RANGE - (size_t)(summer->written - summer->range_start);
    size_t taken = bytes < room ? bytes : room;
    summer->crc = wk_crc32c(summer->crc, at, taken);
    summer->sink->write(summer->job, summer->sink->user, at, taken);
    summer->written += taken;
    if (taken == room) wk_end_range(summer);
    at += taken;
    bytes -= taken;
  }
}

uint32_t wk_write_checksums(wk_summer *summer, uint32_t weights_crc) {
  uint8_t *record = summer->record;
  size_t bytes = summer->record_bytes;
  set_u32(record + WK_SUMS_BYTES_AT, (uint32_t)bytes);
  set_u32(record + WK_SUMS_VERSION_AT, WK_SUMS_VERSION);
  set_u32(record + WK_SUMS_WEIGHTS_CRC_AT, weights_crc);
  memcpy(record + bytes - WK_SUMS_MARK_BYTES, WK_SUMS_MARK, WK_SUMS_MARK_BYTES);
  uint32_t crc = wk_crc32c(0, record + WK_SUMS_BYTES_AT, bytes - WK_SUMS_BYTES_AT);
  set_u32(record + WK_SUMS_CRC_AT, crc);
  summer->sink->write(summer->job, summer->sink->user, record, bytes);
  return crc;
}
