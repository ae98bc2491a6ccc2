#include "runtime/checksums.h"

#include <string.h>

#include "base/crc.h"

static uint32_t u32_at(const uint8_t *data) { return (uint32_t)wk_read_le(data, 4); }
static bool is_mark(const uint8_t *data) { return memcmp(data, WK_SUMS_MARK, WK_SUMS_MARK_BYTES) == 0; }

static const uint8_t *entry_of(const wk_checksums *sums, uint32_t index) {
  return sums->record + WK_SUMS_RANGES_AT + (size_t)index * WK_RANGE_BYTES;
}

wk_file_range wk_range_at(const wk_checksums *sums, uint32_t index) {
  const uint8_t *entry = entry_of(sums, index);
  return (wk_file_range){index ? wk_read_size(entry - WK_RANGE_BYTES + WK_RANGE_END_AT) : 0,
                         wk_read_size(entry + WK_RANGE_END_AT), (wk_role)entry[WK_RANGE_ROLE_AT]};
}

bool wk_is_range_sound(const wk_checksums *sums, uint32_t index) {
  wk_file_range range = wk_range_at(sums, index);
  if (range.start > range.end || range.end > (size_t)(sums->record - sums->file)) return false;
  return wk_is_skipped(sums, range) || wk_crc32c(0, sums->file + range.start, range.end - range.start) ==
                                           u32_at(entry_of(sums, index) + WK_RANGE_CRC_AT);
}

uint32_t wk_first_damaged_range(const wk_checksums *sums) {
  uint32_t index = 0;
  while (index < sums->range_count && wk_is_range_sound(sums, index)) index++;
  return index;
}

uint32_t wk_checksums_field(const wk_checksums *sums, int at) {
  return sums->record ? u32_at(sums->record + at) : 0;
}

wick_status wk_find_checksums(const uint8_t *file, size_t bytes, wk_checksums *sums, wick_error *err) {
  if (bytes < WK_SUMS_HEADER_END) return WICK_OK;
  // A damaged first mark is then caught with the rest of the first range.
  if (!is_mark(file + WK_SUMS_MARK_AT) && !is_mark(file + bytes - WK_SUMS_MARK_BYTES)) return WICK_OK;
  size_t at = wk_read_size(file + WK_SUMS_OFFSET_AT);
  WK_REQUIRE_FILE(err, at <= bytes - WK_SUMS_BARE_BYTES,
                  "the file is cut short, or its header is damaged: it has %zu bytes, and its checksums should "
                  "start at byte %zu",
                  bytes, at);
  const uint8_t *record = file + at;
  uint32_t length = u32_at(record + WK_SUMS_BYTES_AT);
  WK_REQUIRE_FILE(
      err,
      length >= WK_SUMS_BARE_BYTES && length <= bytes - at &&
          wk_crc32c(0, record + WK_SUMS_BYTES_AT, length - WK_SUMS_BYTES_AT) == u32_at(record + WK_SUMS_CRC_AT),
      "the file is damaged or cut short: its checksums are not whole at byte %zu", at);
  unsigned version = u32_at(record + WK_SUMS_VERSION_AT);
  WK_REQUIRE_SUPPORT(err, version == WK_SUMS_VERSION,
                     "a newer Wick wrote this file: its %s has version %u, and this Wick reads %d", WK_SUMS_KEY,
                     version, WK_SUMS_VERSION);
  sums->file = file;
  sums->record = record;
  sums->range_count = (length - WK_SUMS_BARE_BYTES) / WK_RANGE_BYTES;
  return WICK_OK;
}
