// A wk_ref is a distance from the buffer's end. Scalars are copied as they are: hosts are little-endian.
#include "emit/flat_writer.h"

#include "emit/numbering.h"

enum { LARGEST_SCALAR = 8, FIRST_CAPACITY = 4096 };

static uint8_t *address(const wk_flat_writer *w, size_t ref) { return w->memory + w->capacity - ref; }

// Adds `bytes` of zeros in front, starting on a multiple of `alignment`.
static uint8_t *grow(wk_flat_writer *w, size_t bytes, size_t alignment) {
  if (bytes > INT32_MAX || w->used + bytes + alignment > INT32_MAX)
    wk_stop(w->job, WICK_UNSUPPORTED, "the file's tables pass 2 GB, the most that a FlatBuffer holds");
  size_t used = (w->used + bytes + alignment - 1) / alignment * alignment;
  if (!w->memory || used > w->capacity) {
    size_t capacity = FIRST_CAPACITY;
    while (capacity < used) capacity *= 2;
    uint8_t *memory = wk_borrow(w->job, capacity);
    if (w->memory) {
      memcpy(memory + capacity - w->used, address(w, w->used), w->used);
      wk_give_back(w->job, w->memory);
    }
    w->memory = memory;
    w->capacity = capacity;
  }
  memset(address(w, used), 0, used - w->used);
  w->used = used;
  return address(w, used);
}

static wk_ref put_bytes(wk_flat_writer *w, const void *data, size_t bytes, size_t alignment) {
  uint8_t *to = grow(w, bytes, alignment);
  if (bytes) memcpy(to, data, bytes);
  return (wk_ref)w->used;
}

static wk_ref put_u32(wk_flat_writer *w, size_t value) {
  return put_bytes(w, &(uint32_t){(uint32_t)value}, 4, 4);
}

static wk_ref put_offset(wk_flat_writer *w, wk_ref target) {
  grow(w, 0, 4);
  return put_u32(w, w->used + 4 - target);
}

wk_ref wk_put_vector(wk_flat_writer *w, const void *items, size_t count, size_t size) {
  put_bytes(w, items, count * size, size == LARGEST_SCALAR ? LARGEST_SCALAR : 4);
  return put_u32(w, count);
}

wk_ref wk_put_aligned_bytes(wk_flat_writer *w, const void *data, size_t bytes) {
  put_bytes(w, data, bytes, LARGEST_SCALAR);
  return put_u32(w, bytes);
}

const void *wk_items_of(const wk_flat_writer *w, wk_ref vector) { return address(w, vector) + 4; }

wk_ref wk_put_refs(wk_flat_writer *w, const wk_ref *refs, size_t count) {
  for (size_t i = count; i-- > 0;) put_offset(w, refs[i]);
  return put_u32(w, count);
}

wk_ref wk_put_string(wk_flat_writer *w, const char *text) {
  if (!text) return 0;
  size_t length = strlen(text);
  int32_t *known = wk_number_of(w->job, &w->strings, text, length + 1);
  if (*known < 0) {
    put_bytes(w, text, length + 1, 4);
    *known = (int32_t)put_u32(w, length);
  }
  return (wk_ref)*known;
}

wk_ref wk_put_strings(wk_flat_writer *w, const char *const *texts, size_t count) {
  wk_ref *refs = WK_ARRAY(w->job, wk_ref, count);
  for (size_t i = 0; i < count; i++) refs[i] = wk_put_string(w, texts[i] ? texts[i] : "");
  return wk_put_refs(w, refs, count);
}

static wk_ref put_child(wk_flat_writer *w, const wk_field *field) {
  switch (field->form) {
    case WK_FIELD_REF: return *(const wk_ref *)field->data;
    case WK_FIELD_STRING: return wk_put_string(w, field->data);
    case WK_FIELD_VECTOR: return wk_put_vector(w, field->data, field->count, field->size);
    case WK_FIELD_REFS: return wk_put_refs(w, field->data, field->count);
    default: return 0;
  }
}

static bool is_stored_scalar(const wk_field *field) {
  static const uint8_t zeros[LARGEST_SCALAR];
  return field->form == WK_FIELD_SCALAR && (field->keep_zero || memcmp(field->data, zeros, field->size) != 0);
}

// Ends a table whose fields lie at `places`, by slot, and began when `start` bytes were used.
static wk_ref put_vtable(wk_flat_writer *w, const wk_ref *places, size_t start) {
  wk_ref table = put_u32(w, 0);
  size_t slots = WK_MAX_SLOTS;
  while (slots > 0 && !places[slots - 1]) slots--;
  uint16_t vtable[2 + WK_MAX_SLOTS] = {(uint16_t)(2 * (2 + slots)), (uint16_t)(table - start)};
  for (size_t i = 0; i < slots; i++) vtable[2 + i] = places[i] ? (uint16_t)(table - places[i]) : 0;
  int32_t *known = wk_number_of(w->job, &w->vtables, vtable, vtable[0]);
  if (*known < 0) *known = (int32_t)put_bytes(w, vtable, vtable[0], 2);
  memcpy(address(w, table), &(int32_t){*known - (int32_t)table}, 4);
  return table;
}

wk_ref wk_put_table(wk_flat_writer *w, const wk_field *fields, size_t count) {
  wk_ref children[WK_MAX_SLOTS] = {0}, places[WK_MAX_SLOTS] = {0};
  for (size_t i = 0; i < count; i++) children[fields[i].slot] = put_child(w, &fields[i]);
  grow(w, 0, 4);
  size_t start = w->used;
  for (size_t size = LARGEST_SCALAR; size > 0; size /= 2) { // widest first, which needs the least padding
    for (size_t i = 0; i < count; i++) {
      const wk_field *field = &fields[i];
      if (size == 4 && children[field->slot]) places[field->slot] = put_offset(w, children[field->slot]);
      if (size == field->size && is_stored_scalar(field))
        places[field->slot] = put_bytes(w, field->data, size, size);
    }
  }
  return put_vtable(w, places, start);
}

// Adds, in front: `before` zeros, the root's offset, the identifier and `after` zeros.
static wk_flat_bytes finish(wk_flat_writer *w, wk_ref root, const char *identifier, size_t before,
                            size_t after) {
  uint8_t *data = grow(w, before + 8 + after, LARGEST_SCALAR);
  memcpy(data + before, &(uint32_t){(uint32_t)(w->used - before - root)}, 4);
  if (identifier) memcpy(data + before + 4, identifier, 4);
  return (wk_flat_bytes){data, w->used};
}

wk_flat_bytes wk_finish_flat(wk_flat_writer *w, wk_ref root, const char *identifier, size_t header_bytes) {
  return finish(w, root, identifier, 0, header_bytes);
}

wk_flat_bytes wk_finish_sized_flat(wk_flat_writer *w, wk_ref root, const char *identifier) {
  wk_flat_bytes flat = finish(w, root, identifier, 4, 0);
  memcpy(flat.data, &(uint32_t){(uint32_t)(flat.bytes - 4)}, 4);
  return flat;
}
