// Writes a FlatBuffer, children before their parents. Equal strings and vtables are stored once.
//
//   wk_ref point = WK_TABLE(&w, WK_SCALAR_FIELD(X, int32_t, 3), WK_STRING_FIELD(NAME, "origin"));
//
// Fields only describe their strings and vectors, which the table then writes in order. Do not nest one table
// in another's arguments: C leaves their order open, and it would show in the bytes.
#pragma once

#include "graph/map.h"

typedef uint32_t wk_ref; // something already written; 0 means absent
typedef WK_VEC(wk_ref) wk_refs;

typedef struct {
  wk_job *job;
  uint8_t *memory; // filled from its end
  size_t capacity, used;
  wk_map strings, vtables;
} wk_flat_writer; // set `job` and leave the rest zero

typedef struct {
  enum { WK_FIELD_SCALAR, WK_FIELD_REF, WK_FIELD_STRING, WK_FIELD_VECTOR, WK_FIELD_REFS } form;
  int slot;
  const void *data;
  size_t count, size;
  bool keep_zero;
} wk_field;

// A scalar is left out when it is zero, so a field whose default is not zero needs WK_KEPT_FIELD.
#define WK_SCALAR_FIELD(slot, type, value) \
  { WK_FIELD_SCALAR, slot, &(type){(type)(value)}, 1, sizeof(type), false }
#define WK_KEPT_FIELD(slot, type, value) \
  { WK_FIELD_SCALAR, slot, &(type){(type)(value)}, 1, sizeof(type), true }
#define WK_REF_FIELD(slot, ref) \
  { WK_FIELD_REF, slot, &(wk_ref){ref}, 1, sizeof(wk_ref), false }
#define WK_STRING_FIELD(slot, text) \
  { WK_FIELD_STRING, slot, text, 0, 1, false } // left out if NULL
// Vectors, of scalars and of things already written. They are present even when empty.
#define WK_VECTOR_FIELD(slot, items, count) \
  { WK_FIELD_VECTOR, slot, items, (size_t)(count), sizeof *(items), false }
#define WK_REFS_FIELD(slot, refs, count) \
  { WK_FIELD_REFS, slot, refs, (size_t)(count), sizeof(wk_ref), false }

enum { WK_MAX_SLOTS = 32 };
wk_ref wk_put_table(wk_flat_writer *w, const wk_field *fields, size_t count);
#define WK_TABLE(w, ...) \
  wk_put_table(w, (const wk_field[]){__VA_ARGS__}, sizeof((const wk_field[]){__VA_ARGS__}) / sizeof(wk_field))

wk_ref wk_put_string(wk_flat_writer *w, const char *text);
wk_ref wk_put_strings(wk_flat_writer *w, const char *const *texts, size_t count); // NULL is written as ""
wk_ref wk_put_vector(wk_flat_writer *w, const void *items, size_t count, size_t size);
wk_ref wk_put_aligned_bytes(wk_flat_writer *w, const void *data, size_t bytes); // a vector, aligned to 8
const void *wk_items_of(const wk_flat_writer *w, wk_ref vector); // until the next write
wk_ref wk_put_refs(wk_flat_writer *w, const wk_ref *refs, size_t count);

typedef struct {
  uint8_t *data; // lives as long as the job
  size_t bytes;
} wk_flat_bytes;

// `identifier` has four characters, or is NULL. `header_bytes` of zeros follow it, for the caller to fill.
wk_flat_bytes wk_finish_flat(wk_flat_writer *w, wk_ref root, const char *identifier, size_t header_bytes);
// The form that starts with its own length.
wk_flat_bytes wk_finish_sized_flat(wk_flat_writer *w, wk_ref root, const char *identifier);
