// A checked FlatBuffers reader. No read leaves the buffer: one that would gives the default, an absent table or
// an empty vector, and sets `damaged`. So read on freely, and test that flag before trusting the result.
#pragma once

#include "base/error.h"

// Tables and vectors point back at this, so it must outlive them. Each thread reads through its own copy.
typedef struct {
  const uint8_t *data;
  uint32_t bytes;
  bool damaged;
} wk_flat;

typedef struct {
  wk_flat *flat;
  uint32_t at; // 0 if it is absent; then every field reads as its default
} wk_table;

typedef struct {
  wk_flat *flat;
  uint32_t at; // of the first item
  uint32_t count;
} wk_vector;

// A little-endian number of `width` bytes at any alignment.
uint64_t wk_read_le(const void *data, size_t width);
size_t wk_read_size(const void *data); // a u64, saturated
// Whether the four bytes at offset 4, where a FlatBuffer names its format, are `identifier`.
bool wk_flat_is(const void *data, size_t bytes, const char *identifier);
// Starts `flat` on some bytes and returns their root table.
wk_table wk_flat_root(wk_flat *flat, const void *data, size_t bytes);

// Fields, by slot. A union takes two slots: its type as a u8, then its table.
bool wk_flat_has(wk_table table, int slot);
uint64_t wk_flat_number(wk_table table, int slot, size_t width); // 0 if absent
uint8_t wk_flat_u8(wk_table table, int slot);
uint32_t wk_flat_u32(wk_table table, int slot);
size_t wk_flat_size(wk_table table, int slot); // a u64, saturated
float wk_flat_f32(wk_table table, int slot);
double wk_flat_f64(wk_table table, int slot);
wk_table wk_flat_table(wk_table table, int slot);
const char *wk_flat_string(wk_table table, int slot); // "" if absent
// `width` is the size of one item: 4 for tables and strings.
wk_vector wk_flat_vector(wk_table table, int slot, size_t width);
wk_vector wk_flat_words(wk_table table, int slot); // of width 4
wk_table wk_flat_item(wk_table table, int slot, size_t index); // of a vector of tables

// Items. An index past the end is damage, so one taken from the file needs no check of its own.
uint64_t wk_number_at(wk_vector vector, size_t index, size_t width);
uint32_t wk_u32_at(wk_vector vector, size_t index);
size_t wk_size_at(wk_vector vector, size_t index); // a u64, saturated
float wk_f32_at(wk_vector vector, size_t index);
double wk_f64_at(wk_vector vector, size_t index);
wk_table wk_table_at(wk_vector vector, size_t index);
const char *wk_string_at(wk_vector vector, size_t index);

#define wk_flat_bool(table, slot) (wk_flat_u8(table, slot) != 0)
#define wk_flat_i32(table, slot) ((int32_t)wk_flat_u32(table, slot))
#define wk_flat_u64(table, slot) wk_flat_number(table, slot, 8)
#define wk_flat_i64(table, slot) ((int64_t)wk_flat_number(table, slot, 8))
#define wk_flat_tables(table, slot) wk_flat_words(table, slot) // or strings
#define wk_u8_at(vector, index) ((uint8_t)wk_number_at(vector, index, 1))
#define wk_i32_at(vector, index) ((int32_t)wk_u32_at(vector, index))
#define wk_u64_at(vector, index) wk_number_at(vector, index, 8)
#define wk_i64_at(vector, index) ((int64_t)wk_number_at(vector, index, 8))

// The items in place. They are aligned only if the writer and the buffer's own address made them so.
static inline const void *wk_vector_data(wk_vector vector) { return vector.flat->data + vector.at; }
