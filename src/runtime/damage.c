// Refuses a file that fails its checksums, and names the damaged part.
#include "runtime/program.h"

// The key of the named data that holds a byte of the file, or "". The tables must be sound.
static const char *key_at(wk_container container, size_t offset) {
  bool is_ptd = container.segments_slot == WK_PTD_SEGMENTS;
  container.segment_base =
      wk_read_size(container.file.data + (is_ptd ? WK_PTD_SEGMENT_BASE_AT : WK_PTE_SEGMENT_BASE_AT));
  if (container.segment_base > container.file.bytes) return "";
  wk_flat flat;
  container.table_bytes = container.segment_base;
  wk_vector entries =
      wk_flat_tables(wk_flat_root(&flat, container.file.data, container.table_bytes), container.named_slot);
  for (uint32_t i = 0; i < entries.count; i++) {
    wk_table entry = wk_table_at(entries, i);
    wk_bytes data;
    if (wk_container_segment(&container, wk_flat_u32(entry, WK_PTE_NAMED_SEGMENT), &data, NULL) == WICK_OK &&
        offset - (size_t)(data.data - container.file.data) < data.bytes)
      return wk_flat_string(entry, WK_PTE_NAMED_KEY);
  }
  return "";
}

static wk_text describe_range(const wk_container *container, uint32_t index) {
  static const char *const roles[] = {"header or tables", "delegate's payload", "states' initial values",
                                      "record"};
  wk_file_range range = wk_range_at(&container->sums, index);
  const char *key = index ? key_at(*container, range.start) : "";
  wk_text text;
  wk_format(text.text, sizeof text.text,
            *key ? "bytes %zu to %zu, the %s \"%.*s\"," : "bytes %zu to %zu, the %s,", range.start, range.end,
            range.role < WK_COUNT(roles) ? roles[range.role] : "weights", 60, key);
  return text;
}

wick_status wk_container_check(wk_container *container, wk_damage_search *search, wick_error *err) {
  if (!search) return WICK_OK;
  WK_TRY(wk_find_checksums(container->file.data, container->file.bytes, &container->sums, err));
  uint32_t damaged = container->sums.record ? search(&container->sums) : 0;
  WK_REQUIRE_FILE(err, damaged == container->sums.range_count, "the file is damaged: %s fail their checksum",
                  describe_range(container, damaged).text);
  return WICK_OK;
}
