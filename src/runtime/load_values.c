// Turns a plan's values into slots.
#include <string.h>

#include "runtime/loader.h"

wick_status wk_find_slot(wk_loader *loader, size_t index, wk_slot **slot) {
  WK_REQUIRE_FILE(loader->err, index < loader->method->slot_count, "there is no value %d", (int)index);
  *slot = &loader->method->slots[index];
  return WICK_OK;
}

wick_status wk_find_span(wk_loader *loader, wk_place place, size_t bytes, int32_t buffer, wk_span **span) {
  wick_method *method = loader->method;
  bool in_buffer = wk_can_grow(method) && buffer >= 0;
  if (in_buffer) {
    size_t planned = wk_size_at(wk_flat_vector(loader->meta, WK_METHOD_BUFFERS, 8), 3 * (size_t)buffer);
    WK_REQUIRE_FILE(loader->err, (uint32_t)buffer < method->buffer_count && place.arena == WK_ARENA_WORK,
                    "buffer %d is not in the work arena", (int)buffer);
    *span = &method->buffers[buffer];
    bytes = planned;
  } else {
    // The work arena is replaced when it grows, and only the buffers move with it.
    WK_REQUIRE_FILE(loader->err, !wk_can_grow(method) || place.arena != WK_ARENA_WORK || bytes == 0,
                    "part of the work arena belongs to no buffer");
  }
  WK_REQUIRE_FILE(loader->err, place.arena > 0 && place.arena < method->arena_count, "there is no arena %u",
                  (unsigned)place.arena);
  const wk_span *arena = &method->arenas[place.arena];
  WK_REQUIRE_FILE(loader->err, place.offset <= arena->capacity && bytes <= arena->capacity - place.offset,
                  "%zu bytes at offset %zu are not within an arena of %zu", bytes, place.offset,
                  arena->capacity);
  uint8_t *data = arena->data + place.offset;
  WK_REQUIRE_FILE(loader->err,
                  !in_buffer || (place.offset % WK_DATA_ALIGNMENT == 0 &&
                                 ((*span)->capacity == 0 || (*span)->data == data)),
                  "buffer %d is misplaced", (int)buffer);
  (*span)->data = data;
  (*span)->capacity = bytes;
  (*span)->is_state = place.arena == WK_ARENA_STATE && loader->meta.at;
  return WICK_OK;
}

static wick_status load_tensor(wk_loader *loader, wk_table table, uint32_t index, wk_slot *slot) {
  wk_file_tensor tensor;
  WK_TRY(
      wk_read_file_tensor(loader->method->program, table, &loader->method->named_hint, &tensor, loader->err));
  size_t rank = (size_t)tensor.type.rank;
  struct {
    wk_held held;
    int64_t sizes[];
  } *both = wk_loader_take(loader, 1, sizeof *both + 2 * rank * sizeof(int64_t));
  if (!both) return WICK_NO_MEMORY;
  wk_held *held = slot->tensor = &both->held;
  held->span = &held->own;
  held->own.data = (uint8_t *)both->sizes; // so that even an empty tensor has an address
  held->bytes = tensor.bytes;
  held->sizes = memcpy(both->sizes, tensor.type.size, rank * sizeof(int64_t));
  held->order = tensor.order;
  held->dtype = (uint8_t)tensor.type.dtype;
  held->rank = (uint8_t)rank;
  held->dynamic = tensor.dynamic;
  wk_ordered_strides(held->rank, held->sizes, held->order, held->sizes + rank);

  if (tensor.place.arena != 0) {
    int32_t buffer = wk_buffer_of(loader, WK_METHOD_VALUE_BUFFERS, index);
    WK_TRY(wk_find_span(loader, tensor.place, tensor.bytes, buffer, &held->span));
    held->has_first_value = tensor.data && buffer < 0;
    loader->needs[WK_INITIAL_STATE] |= held->has_first_value;
  } else if (tensor.data && tensor.bytes > 0) {
    held->own.data = (uint8_t *)tensor.data;
    held->own.capacity = tensor.bytes;
    held->own.read_only = true;
  } else {
    held->unplanned = true;
  }
  WK_REQUIRE_FILE(loader->err, (uintptr_t)held->span->data % 8 % wk_dtype_size(held->dtype) == 0,
                  "a tensor's bytes are misaligned");
  return WICK_OK;
}

static void set_bits(wk_slot *number, uint64_t bits) {
  number->i = number->kind == WK_BOOL ? bits != 0 : (int64_t)bits;
}

static wick_status load_list(wk_loader *loader, wk_table table, wk_pte_value_type type, wk_slot *slot) {
  size_t width = type == WK_PTE_BOOL_LIST ? 1 : type >= WK_PTE_TENSOR_LIST ? 4 : 8;
  wk_vector items = wk_flat_vector(table, WK_PTE_CONTENT, width);
  WK_TAKE(slot->items, items.count, loader);
  slot->count = items.count;
  for (uint32_t i = 0; i < items.count; i++) {
    uint64_t item = wk_number_at(items, i, width);
    if (type == WK_PTE_BOOL_LIST || type == WK_PTE_DOUBLE_LIST) {
      WK_TAKE(slot->items[i], 1, loader);
      slot->items[i]->kind = width == 1 ? WK_BOOL : WK_FLOAT;
      set_bits(slot->items[i], item);
    } else if (item != UINT32_MAX || type != WK_PTE_OPTIONAL_TENSOR_LIST) {
      WK_TRY(wk_find_slot(loader, item > UINT32_MAX ? UINT32_MAX : (size_t)item, &slot->items[i]));
    }
  }
  return WICK_OK;
}

static wick_status load_value(wk_loader *loader, wk_table value, uint32_t index, wk_slot *slot) {
  wk_table table = wk_flat_table(value, WK_PTE_UNION_TABLE);
  int type = wk_flat_u8(value, WK_PTE_UNION_TYPE);
  static const uint8_t kinds[] = {
      [WK_PTE_NULL] = WK_NONE,    [WK_PTE_INT] = WK_INT,       [WK_PTE_BOOL] = WK_BOOL,
      [WK_PTE_DOUBLE] = WK_FLOAT, [WK_PTE_TENSOR] = WK_TENSOR, [WK_PTE_STRING] = WK_STRING};
  WK_REQUIRE_FILE(loader->err, type >= WK_PTE_NULL && type <= WK_PTE_OPTIONAL_TENSOR_LIST,
                  "a value has the unknown type %d", type);
  slot->kind = type < WK_PTE_INT_LIST ? kinds[type] : WK_LIST;
  if (slot->kind == WK_LIST) return load_list(loader, table, type, slot);
  if (slot->kind == WK_TENSOR) return load_tensor(loader, table, index, slot);
  if (slot->kind == WK_STRING) slot->s = wk_flat_string(table, WK_PTE_CONTENT);
  if (wk_is_number(slot)) set_bits(slot, wk_flat_number(table, WK_PTE_CONTENT, slot->kind == WK_BOOL ? 1 : 8));
  return WICK_OK;
}

// A file writes every computed number as the integer 0; Wick's records say what it will be.
static wick_status mark_computed_numbers(wk_loader *loader) {
  wk_vector kinds = wk_flat_vector(loader->meta, WK_METHOD_RESULT_KINDS, 1);
  for (uint32_t i = 0; i < kinds.count; i++) {
    int kind = wk_u8_at(kinds, i);
    if (kind == WICK_KIND_TENSOR) continue;
    wk_slot *slot;
    WK_TRY(wk_find_slot(loader, i, &slot));
    WK_REQUIRE_FILE(loader->err, wk_is_number(slot) && kind >= WICK_KIND_INT && kind <= WICK_KIND_BOOL,
                    "value %u is computed, but is not a number", (unsigned)i);
    if (slot->kind != kind) slot->i = 0;
    slot->kind = (uint8_t)kind;
    slot->computed = true;
  }
  return WICK_OK;
}

// A stock file writes a symbolic input as Null, and then computes with it.
static wick_status mark_symbolic_inputs(wk_loader *loader) {
  wk_vector inputs = wk_flat_words(loader->plan, WK_PTE_PLAN_INPUTS);
  for (uint32_t i = 0; i < inputs.count; i++) {
    wk_slot *slot;
    WK_TRY(wk_find_slot(loader, wk_u32_at(inputs, i), &slot));
    if (slot->kind != WK_NONE) continue;
    slot->kind = WK_INT;
    slot->computed = true;
  }
  return WICK_OK;
}

wick_status wk_load_values(wk_loader *loader) {
  wick_method *method = loader->method;
  wk_vector values = wk_flat_tables(loader->plan, WK_PTE_PLAN_VALUES);
  WK_TAKE(method->slots, values.count, loader);
  method->slot_count = values.count;
  for (uint32_t i = 0; i < values.count; i++) {
    wick_status status = load_value(loader, wk_table_at(values, i), i, &method->slots[i]);
    if (status != WICK_OK) return wk_note(loader->err, status, "in value %u", (unsigned)i);
  }
  return loader->meta.at ? mark_computed_numbers(loader) : mark_symbolic_inputs(loader);
}
