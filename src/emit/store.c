#include "emit/store.h"

#include <stdlib.h>

#include "base/pte_format.h"
#include "emit/checksums.h"
#include "emit/tables.h"
#include "graph/constant.h"

enum { ALIGNMENT = 64 };

static uint64_t aligned(uint64_t offset) { return offset + -offset % ALIGNMENT; }

wk_store *wk_store_new(wk_job *job) {
  wk_store *store = WK_NEW(job, wk_store);
  store->job = job;
  return store;
}

typedef struct {
  size_t index;
  int64_t whole_reads;
} blob_uses;

static wk_named_blob *count_whole_reads(wk_store *store, blob_uses *uses, int change) {
  wk_named_blob *named = &store->blobs.at[uses->index];
  uses->whole_reads += change;
  named->role = uses->whole_reads > 0 ? WK_ROLE_WEIGHTS : WK_ROLE_LOOKUP_TABLE;
  return named;
}

const char *wk_store_add(wk_store *store, wk_blob blob, const void *identity, size_t identity_bytes) {
  void **uses = wk_map_slot(store->job, &store->by_identity, identity, identity_bytes);
  if (!*uses) {
    const char *key = wk_printf(store->job, "wick.%zu", store->blobs.count);
    *uses = wk_duplicate(store->job, &(blob_uses){store->blobs.count}, sizeof(blob_uses));
    *wk_map_text_slot(store->job, &store->by_key, key) = *uses;
    WK_PUSH(store->job, store->blobs, (wk_named_blob){key, blob});
  }
  return count_whole_reads(store, *uses, 1)->key;
}

void wk_store_note_lookup(wk_store *store, const char *key) {
  count_whole_reads(store, wk_map_get_text(&store->by_key, key), -1);
}

typedef struct {
  const void *data;
  size_t bytes;
} span;

static void fill_from_span(wk_job *job, const void *user, void *to) {
  (void)job;
  const span *from = user;
  memcpy(to, from->data, from->bytes);
}

wk_blob wk_blob_of_bytes(wk_job *job, const void *data, size_t bytes) {
  return (wk_blob){bytes, fill_from_span, wk_duplicate(job, &(span){data, bytes}, sizeof(span))};
}

static void fill_from_constant(wk_job *job, const void *user, void *to) {
  wk_val constant = (wk_val)user;
  wk_write_constant(job, constant, constant->type.dtype, to);
}

wk_blob wk_blob_of_constant(wk_val constant) {
  return (wk_blob){wk_type_bytes(&constant->type), fill_from_constant, constant};
}

uint64_t wk_add_piece(wk_job *job, wk_segment *segment, wk_blob blob) {
  uint64_t offset = aligned(segment->bytes);
  WK_PUSH(job, segment->pieces, (wk_piece){blob, offset});
  segment->bytes = offset + blob.bytes;
  return offset;
}

uint32_t wk_add_segment(wk_file *file, wk_segment *segment) {
  WK_PUSH(file->job, file->segments, segment);
  return (uint32_t)file->segments.count - 1;
}

uint32_t wk_add_blob_segment(wk_file *file, wk_blob blob, wk_role role) {
  wk_segment *segment = WK_NEW(file->job, wk_segment);
  segment->role = role;
  wk_add_piece(file->job, segment, blob);
  return wk_add_segment(file, segment);
}

typedef struct {
  const char *key;
  wk_ref table;
} entry;

static int by_key(const void *a, const void *b) {
  return strcmp(((const entry *)a)->key, ((const entry *)b)->key);
}

static wk_ref put_layout(wk_flat_writer *w, const wk_type *type) {
  wk_file_shape shape = wk_shape_in_file(NULL, type);
  return WK_TABLE(w, WK_SCALAR_FIELD(WK_PTD_LAYOUT_DTYPE, uint8_t, type->dtype),
                  WK_VECTOR_FIELD(WK_PTD_LAYOUT_SIZES, shape.sizes, type->rank),
                  WK_VECTOR_FIELD(WK_PTD_LAYOUT_DIM_ORDER, shape.order, type->rank));
}

static entry put_entry(wk_file *file, const wk_named_blob *named) {
  uint32_t segment = wk_add_blob_segment(file, named->blob, named->role);
  wk_ref layout = named->type ? put_layout(&file->tables, named->type) : 0;
  return (entry){named->key, WK_TABLE(&file->tables, WK_STRING_FIELD(WK_PTE_NAMED_KEY, named->key),
                                      WK_SCALAR_FIELD(WK_PTE_NAMED_SEGMENT, uint32_t, segment),
                                      WK_REF_FIELD(WK_PTD_NAMED_LAYOUT, layout))};
}

// Only its size: streaming the rest of the file gives its bytes.
static wk_named_blob room_for_checksums(const wk_file *file) {
  size_t ranges = 1;
  for (size_t i = 0; i < file->segments.count; i++) ranges += wk_ranges_in(file->segments.at[i]->bytes);
  return (wk_named_blob){WK_SUMS_KEY, {wk_checksums_bytes(ranges)}, WK_ROLE_RECORD};
}

wk_ref wk_put_named_data(wk_file *file, wk_named_blobs blobs) {
  size_t count = blobs.count + 1;
  entry *entries = WK_ARRAY(file->job, entry, count);
  for (size_t i = 0; i < blobs.count; i++) entries[i] = put_entry(file, &blobs.at[i]);
  wk_named_blob checksums = room_for_checksums(file);
  entries[blobs.count] = put_entry(file, &checksums);
  qsort(entries, count, sizeof *entries, by_key);
  wk_ref *tables = WK_ARRAY(file->job, wk_ref, count);
  for (size_t i = 0; i < count; i++) tables[i] = entries[i].table;
  return wk_put_refs(&file->tables, tables, count);
}

wk_ref wk_put_segments(wk_file *file) {
  wk_ref *tables = WK_ARRAY(file->job, wk_ref, file->segments.count);
  for (size_t i = 0; i < file->segments.count; i++) {
    uint64_t offset = aligned(file->segment_bytes), size = file->segments.at[i]->bytes;
    tables[i] = WK_TABLE(&file->tables, WK_SCALAR_FIELD(WK_PTE_SEGMENT_OFFSET, uint64_t, offset),
                         WK_SCALAR_FIELD(WK_PTE_SEGMENT_SIZE, uint64_t, size));
    file->segment_bytes = offset + size;
  }
  return wk_put_refs(&file->tables, tables, file->segments.count);
}

uint64_t wk_segment_base(wk_flat_bytes tables) { return aligned(tables.bytes); }

static void stream_padded(wk_summer *summer, const void *data, size_t bytes) {
  static const uint8_t zeros[ALIGNMENT];
  wk_write_summed(summer, data, bytes);
  wk_write_summed(summer, zeros, (size_t)(aligned(bytes) - bytes));
}

static void stream_blob(wk_job *job, wk_summer *summer, wk_blob blob) {
  if (blob.bytes == 0) return;
  void *bytes = wk_borrow(job, blob.bytes);
  memset(bytes, 0, blob.bytes);
  blob.fill(job, blob.user, bytes);
  stream_padded(summer, bytes, blob.bytes);
  wk_give_back(job, bytes);
}

uint32_t wk_stream_file(const wk_file *file, wk_flat_bytes tables, uint32_t weights_crc, const wk_sink *sink) {
  size_t last = file->segments.count - 1, record_bytes = (size_t)file->segments.at[last]->bytes;
  uint64_t file_bytes = wk_segment_base(tables) + file->segment_bytes, record_at = file_bytes - record_bytes;
  memcpy(tables.data + WK_SUMS_MARK_AT, WK_SUMS_MARK, WK_SUMS_MARK_BYTES);
  memcpy(tables.data + WK_SUMS_OFFSET_AT, &record_at, sizeof record_at);
  sink->begin(file->job, sink->user, file_bytes);
  wk_summer summer = wk_start_summing(file->job, sink, record_bytes);
  summer.role = WK_ROLE_TABLES;
  stream_padded(&summer, tables.data, tables.bytes);
  wk_end_range(&summer);
  for (size_t s = 0; s < last; s++) {
    const wk_segment *segment = file->segments.at[s];
    summer.role = segment->role;
    for (size_t p = 0; p < segment->pieces.count; p++)
      stream_blob(file->job, &summer, segment->pieces.at[p].blob);
    wk_end_range(&summer);
  }
  return wk_write_checksums(&summer, weights_crc);
}
