#include "runtime/program.h"

#include <string.h>

#include "base/records.h"

enum { FILE_ALIGNMENT = 16 };

static wk_table root_of(const wk_container *container, wk_flat *flat) {
  return wk_record_root((wk_bytes){container->file.data, container->table_bytes}, flat);
}

wk_table wk_program_root(const wick_program *program, wk_flat *flat) { return root_of(&program->pte, flat); }

wk_table wk_record_root(wk_bytes record, wk_flat *flat) {
  wk_table root = wk_flat_root(flat, record.data ? (const void *)record.data : "", record.bytes);
  flat->damaged &= record.data != NULL;
  return root;
}

wick_status wk_container_segment(const wk_container *container, uint32_t index, wk_bytes *segment,
                                 wick_error *err) {
  wk_flat flat;
  wk_table table = wk_flat_item(root_of(container, &flat), container->segments_slot, index);
  size_t offset = wk_flat_size(table, WK_PTE_SEGMENT_OFFSET), size = wk_flat_size(table, WK_PTE_SEGMENT_SIZE);
  size_t room = container->file.bytes - container->segment_base;
  if (size == 0) offset = 0;
  WK_REQUIRE_FILE(err, !flat.damaged && offset <= room && size <= room - offset,
                  "segment %u is not within the file, which is damaged or cut short", (unsigned)index);
  *segment = (wk_bytes){container->file.data + container->segment_base + offset, size};
  return WICK_OK;
}

wk_table wk_container_find(const wk_container *container, wk_flat *flat, const char *key, uint32_t *hint) {
  wk_vector entries = wk_flat_tables(root_of(container, flat), container->named_slot);
  for (uint32_t i = 0; i < entries.count; i++) {
    uint32_t index = ((hint ? *hint : 0) + i) % entries.count;
    wk_table entry = wk_table_at(entries, index);
    if (strcmp(wk_flat_string(entry, WK_PTE_NAMED_KEY), key) != 0) continue;
    if (hint) *hint = index;
    return entry;
  }
  return (wk_table){flat, 0};
}

wick_status wk_program_named_data(const wick_program *program, const char *key, uint32_t *hint, wk_bytes *data,
                                  wick_error *err) {
  wk_flat flat;
  const wk_container *container = &program->pte;
  wk_table entry = wk_container_find(container, &flat, key, hint);
  if (!entry.at) entry = wk_container_find(container = &program->ptd, &flat, key, hint);
  WK_REQUIRE_OR(WICK_NOT_FOUND, err, entry.at, "the data \"%s\" is not in the program%s", key,
                container->file.data ? " or in its .ptd" : "; give the .ptd file that holds its weights");
  return wk_container_segment(container, wk_flat_u32(entry, WK_PTE_NAMED_SEGMENT), data, err);
}

wick_status wk_program_payload(const wick_program *program, wk_table delegate, wk_bytes *payload,
                               wick_error *err) {
  wk_table reference = wk_flat_table(delegate, WK_PTE_DELEGATE_PAYLOAD);
  uint32_t index = wk_flat_u32(reference, WK_PTE_PAYLOAD_INDEX);
  if (wk_flat_bool(reference, WK_PTE_PAYLOAD_IS_SEGMENT))
    return wk_container_segment(&program->pte, index, payload, err);
  wk_flat flat;
  wk_vector payloads = wk_flat_tables(wk_program_root(program, &flat), WK_PTE_PROGRAM_INLINE_PAYLOADS);
  wk_vector bytes = wk_flat_vector(wk_table_at(payloads, index), WK_PTE_BYTES_DATA, 1);
  WK_REQUIRE_FILE(err, !flat.damaged, "payload %u is not within the file", (unsigned)index);
  *payload = (wk_bytes){wk_vector_data(bytes), bytes.count};
  return WICK_OK;
}

// Both headers have the segments' base, and perhaps their size, as two numbers at `base_at`.
static wick_status read_header(wk_container *container, const char *magic, uint32_t base_at, wick_error *err) {
  wk_bytes file = container->file;
  container->table_bytes = container->segment_base = file.bytes;
  if (file.bytes < base_at + 8 || memcmp(file.data + WK_PTE_HEADER_AT, magic, 4) != 0) return WICK_OK;
  uint32_t header_end = WK_PTE_HEADER_AT + (uint32_t)wk_read_le(file.data + WK_PTE_HEADER_LENGTH_AT, 4);
  WK_REQUIRE_FILE(err, header_end >= base_at + 8 && header_end <= file.bytes, "the file's header is damaged");
  size_t base = wk_read_size(file.data + base_at);
  size_t size = header_end >= base_at + 16 ? wk_read_size(file.data + base_at + 8) : 0;
  if (size == 0 && (base == 0 || base > file.bytes))
    return WICK_OK; // no segment has bytes, or each will say so
  WK_REQUIRE_FILE(err, base <= file.bytes && size <= file.bytes - base,
                  "the file is cut short: it has %zu bytes of %llu", file.bytes,
                  (unsigned long long)base + size);
  container->table_bytes = container->segment_base = base;
  return WICK_OK;
}

// Each is checked again when it is used, which is enough for firmware.
static wick_status check_segments(const wk_container *container, wk_table root, wick_error *err) {
  wk_vector segments = wk_flat_tables(root, container->segments_slot);
  wk_vector entries = wk_flat_tables(root, container->named_slot);
  wk_bytes segment;
  for (uint32_t i = 0; i < segments.count; i++) WK_TRY(wk_container_segment(container, i, &segment, err));
  for (uint32_t i = 0; i < entries.count; i++) {
    wk_table entry = wk_table_at(entries, i);
    wk_flat_string(entry, WK_PTE_NAMED_KEY);
    wk_table_at(segments, wk_flat_u32(entry, WK_PTE_NAMED_SEGMENT));
  }
  return WICK_OK;
}

wick_status wk_container_start(wk_container *container, const char *magic, uint32_t base_at, wick_error *err) {
  WK_TRY(read_header(container, magic, base_at, err));
  WK_REQUIRE(err, (uintptr_t)container->file.data % FILE_ALIGNMENT == 0,
             "the file's bytes must start at a multiple of %d", FILE_ALIGNMENT);
  wk_flat flat;
  wk_table root = root_of(container, &flat);
  unsigned version = wk_flat_u32(root, WK_PTE_PROGRAM_VERSION);
  if (!WK_SMALL) WK_TRY(check_segments(container, root, err));
  WK_REQUIRE_FILE(err, !flat.damaged, "the file's tables are damaged or cut short");
  WK_REQUIRE_SUPPORT(err, version == 0, "the file has format version %u; this Wick reads version 0", version);
  return WICK_OK;
}

static wick_status check_plans(const wick_program *program, wick_error *err) {
  wk_flat flat;
  wk_vector plans = wk_flat_tables(wk_program_root(program, &flat), WK_PTE_PROGRAM_PLANS);
  for (uint32_t i = 0; !WK_SMALL && i < plans.count; i++)
    wk_flat_string(wk_table_at(plans, i), WK_PTE_PLAN_NAME);
  WK_REQUIRE_FILE(err, !flat.damaged && plans.count > 0, "the file's list of methods is damaged or empty");
  if (!program->meta.data) return WICK_OK;
  wk_table meta = wk_record_root(program->meta, &flat);
  unsigned version = wk_flat_u32(meta, WK_META_FORMAT);
  WK_REQUIRE_SUPPORT(err, flat.damaged || version <= WK_META_VERSION,
                     "a newer Wick wrote this file: its %s has version %u, and this Wick reads %d", WK_META_KEY,
                     version, WK_META_VERSION);
  WK_REQUIRE_FILE(err, wk_flat_tables(meta, WK_META_METHODS).count == plans.count && !flat.damaged,
                  "the file's %s record is damaged", WK_META_KEY);
  return WICK_OK;
}

wick_status wk_program_start_checked(wk_bytes pte, wk_damage_search *search, bool skip_weights,
                                     wk_allocator allocator, wick_program **program, wick_error *err) {
  *program = NULL;
  WK_REQUIRE_FILE(err, pte.data && wk_flat_is(pte.data, pte.bytes, WK_PTE_IDENTIFIER), "not a .pte program");
  wick_program *p;
  WK_ALLOCATE(p, 1, &allocator, err);
  p->allocator = allocator;
  p->pte.file = pte;
  p->pte.segments_slot = WK_PTE_PROGRAM_SEGMENTS;
  p->pte.named_slot = WK_PTE_PROGRAM_NAMED_DATA;
  p->pte.sums.skip_weights = skip_weights;
  WK_TRY(wk_container_check(&p->pte, search, err));
  WK_TRY(wk_container_start(&p->pte, WK_PTE_HEADER_MAGIC, WK_PTE_SEGMENT_BASE_AT, err));
  // A stock file has neither record.
  (void)wk_program_named_data(p, WK_META_KEY, NULL, &p->meta, NULL);
  if (!WK_SMALL) (void)wk_program_named_data(p, WK_DEBUG_KEY, NULL, &p->debug, NULL);
  WK_REQUIRE_FILE(
      err, !search || p->pte.sums.record || (!p->meta.data && (WK_SMALL || !p->debug.data)),
      "the file has Wick's records but not its checksums: it is damaged, or another tool rewrote it");
  WK_TRY(check_plans(p, err));
  *program = p;
  return WICK_OK;
}

wick_status wk_program_start(wk_bytes pte, wk_allocator allocator, wick_program **program, wick_error *err) {
  return wk_program_start_checked(pte, NULL, false, allocator, program, err);
}

wick_status wick_program_load(const void *pte, size_t bytes, const wick_program_options *options,
                              wick_memory *memory, wick_program **program, wick_error *error) {
  *program = NULL;
  wick_program_options all;
  WK_TRY(wk_copy_sized(&all, sizeof all, options, error));
  size_t used = memory->used;
  wick_status status =
      wk_program_start_checked((wk_bytes){pte, bytes}, wk_first_damaged_range, all.skip_weight_checksums,
                               wk_fixed_allocator(memory), program, error);
  if (status != WICK_OK) memory->used = used;
  return status;
}

void wick_program_close(wick_program *program) {
  if (!program) return;
  wick_program_close(program->fallback);
  wk_release(program->allocator);
}

size_t wick_program_method_count(const wick_program *program) {
  wk_flat flat;
  return wk_flat_tables(wk_program_root(program, &flat), WK_PTE_PROGRAM_PLANS).count;
}

const char *wick_program_method_name(const wick_program *program, size_t index) {
  wk_flat flat;
  wk_vector plans = wk_flat_tables(wk_program_root(program, &flat), WK_PTE_PROGRAM_PLANS);
  return index < plans.count ? wk_flat_string(wk_table_at(plans, index), WK_PTE_PLAN_NAME) : NULL;
}
