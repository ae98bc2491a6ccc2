#include "base/flat.h"

#include <string.h>

uint64_t wk_read_le(const void *data, size_t width) {
  const uint8_t *bytes = data;
  uint64_t value = 0;
  while (width-- > 0) value = value << 8 | bytes[width];
  return value;
}

static size_t as_size(uint64_t number) { return number == (size_t)number ? (size_t)number : SIZE_MAX; }
size_t wk_read_size(const void *data) { return as_size(wk_read_le(data, 8)); }

bool wk_flat_is(const void *data, size_t bytes, const char *identifier) {
  return bytes >= 8 && memcmp((const char *)data + 4, identifier, 4) == 0;
}

static uint32_t damage(wk_flat *flat) {
  flat->damaged = true;
  return 0;
}

static bool holds(const wk_flat *flat, uint32_t at, size_t bytes) {
  return at <= flat->bytes && bytes <= flat->bytes - at;
}

static uint64_t number(wk_flat *flat, uint32_t at, size_t width) {
  return holds(flat, at, width) ? wk_read_le(flat->data + at, width) : damage(flat);
}

// Offsets lead strictly forward, so no chain of them can loop.
static uint32_t follow(wk_flat *flat, uint32_t at) {
  uint32_t offset = (uint32_t)number(flat, at, 4);
  return offset != 0 && holds(flat, at, offset) ? at + offset : damage(flat);
}

// Where a field is, or 0 if it is absent.
static uint32_t field(wk_table table, int slot) {
  if (table.at == 0) return 0;
  uint32_t vtable = table.at - (uint32_t)number(table.flat, table.at, 4);
  uint32_t entry = 4 + 2 * (uint32_t)slot;
  if (entry + 2 > number(table.flat, vtable, 2)) return 0;
  uint32_t offset = (uint32_t)number(table.flat, vtable + entry, 2);
  return offset == 0 ? 0 : table.at + offset;
}

static uint32_t item(wk_vector vector, size_t index, size_t width) {
  return index < vector.count ? vector.at + (uint32_t)(index * width) : damage(vector.flat);
}

static wk_table table_from(wk_flat *flat, uint32_t at) { return (wk_table){flat, at ? follow(flat, at) : 0}; }

static wk_vector vector_from(wk_flat *flat, uint32_t at, size_t width) {
  wk_vector empty = {flat, 0, 0};
  if (at == 0 || (at = follow(flat, at)) == 0) return empty;
  uint32_t count = (uint32_t)number(flat, at, 4);
  if (holds(flat, at, 4) && count <= (flat->bytes - at - 4) / width) return (wk_vector){flat, at + 4, count};
  damage(flat);
  return empty;
}

static const char *string_from(wk_flat *flat, uint32_t at) {
  wk_vector text = vector_from(flat, at, 1);
  if (text.at == 0) return "";
  if (holds(flat, text.at + text.count, 1) && flat->data[text.at + text.count] == 0)
    return wk_vector_data(text);
  damage(flat);
  return "";
}

static float as_f32(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static double as_f64(uint64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

wk_table wk_flat_root(wk_flat *flat, const void *data, size_t bytes) {
  *flat = (wk_flat){data, bytes < INT32_MAX ? (uint32_t)bytes : INT32_MAX, false}; // the format's own limit
  return (wk_table){flat, follow(flat, 0)};
}

bool wk_flat_has(wk_table table, int slot) { return field(table, slot) != 0; }

uint64_t wk_flat_number(wk_table table, int slot, size_t width) {
  uint32_t at = field(table, slot);
  return at ? number(table.flat, at, width) : 0;
}

uint8_t wk_flat_u8(wk_table table, int slot) { return (uint8_t)wk_flat_number(table, slot, 1); }
uint32_t wk_flat_u32(wk_table table, int slot) { return (uint32_t)wk_flat_number(table, slot, 4); }
size_t wk_flat_size(wk_table table, int slot) { return as_size(wk_flat_u64(table, slot)); }
float wk_flat_f32(wk_table table, int slot) { return as_f32(wk_flat_u32(table, slot)); }
double wk_flat_f64(wk_table table, int slot) { return as_f64(wk_flat_u64(table, slot)); }
wk_table wk_flat_table(wk_table table, int slot) { return table_from(table.flat, field(table, slot)); }
const char *wk_flat_string(wk_table table, int slot) { return string_from(table.flat, field(table, slot)); }

wk_vector wk_flat_vector(wk_table table, int slot, size_t width) {
  return vector_from(table.flat, field(table, slot), width);
}

wk_vector wk_flat_words(wk_table table, int slot) { return wk_flat_vector(table, slot, 4); }

wk_table wk_flat_item(wk_table table, int slot, size_t index) {
  return wk_table_at(wk_flat_tables(table, slot), index);
}

uint64_t wk_number_at(wk_vector vector, size_t index, size_t width) {
  uint32_t at = item(vector, index, width);
  return at ? number(vector.flat, at, width) : 0;
}

uint32_t wk_u32_at(wk_vector vector, size_t index) { return (uint32_t)wk_number_at(vector, index, 4); }
size_t wk_size_at(wk_vector vector, size_t index) { return as_size(wk_u64_at(vector, index)); }
float wk_f32_at(wk_vector vector, size_t index) { return as_f32(wk_u32_at(vector, index)); }
double wk_f64_at(wk_vector vector, size_t index) { return as_f64(wk_u64_at(vector, index)); }
wk_table wk_table_at(wk_vector vector, size_t index) { return table_from(vector.flat, item(vector, index, 4)); }

const char *wk_string_at(wk_vector vector, size_t index) {
  return string_from(vector.flat, item(vector, index, 4));
}
