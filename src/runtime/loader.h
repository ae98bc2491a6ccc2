// The stages of loading a method. Each checks all that running will rely on.
#pragma once

#include "base/records.h"
#include "runtime/method.h"

struct wk_loader {
  wick_method *method;
  const wick_method_options *options;
  wk_table plan, meta; // the second is absent in a stock file
  wk_vector instructions;
  bool needs[WK_PART_COUNT];
  wk_operator *operators;
  uint32_t operator_count, delegate_count;
  size_t budget; // tables can be shared, so a small file could otherwise ask for any amount of work
  wick_error *err;
};

// As WK_ALLOCATE, against the budget.
void *wk_loader_take(wk_loader *loader, size_t count, size_t size);
#define WK_TAKE(pointer, count, loader)                                     \
  do {                                                                      \
    (pointer) = wk_loader_take(loader, (size_t)(count), sizeof *(pointer)); \
    if (!(pointer)) return WICK_NO_MEMORY;                                  \
  } while (0)

wick_status wk_find_slot(wk_loader *loader, size_t index, wk_slot **slot);
// Points `*span`, which comes in as the caller's own, at planned memory: that of `buffer` unless it is
// negative.
wick_status wk_find_span(wk_loader *loader, wk_place place, size_t bytes, int32_t buffer, wk_span **span);
// Item `index` of one of the meta record's lists of buffers; -1 if the method cannot grow.
static inline int32_t wk_buffer_of(const wk_loader *loader, int list_slot, uint32_t index) {
  return wk_can_grow(loader->method) ? wk_i32_at(wk_flat_words(loader->meta, list_slot), index) : -1;
}
// Makes the method's call memory at least this large.
static inline void wk_need_call_bytes(wk_loader *loader, size_t bytes) {
  if (bytes > loader->method->call_bytes) loader->method->call_bytes = bytes;
}

static inline const wk_span *wk_state_to_share(const wk_loader *loader) {
  const wick_method *other = loader->options->share_state_with;
  const wk_span *state = other ? wk_state_of(other) : NULL;
  return state && state->capacity > 0 ? state : NULL;
}

wick_status wk_find_operators(wk_loader *loader);
wick_status wk_load_values(wk_loader *loader);
wick_status wk_load_instructions(wk_loader *loader);
wick_status wk_check_kernel_call(wk_loader *loader, const wk_instruction *instruction);
wick_status wk_load_ports(wk_loader *loader);
// Gives each output its name, or else one like "output0".
wick_status wk_name_outputs(wk_loader *loader);
wick_status wk_allow_loans(wk_loader *loader); // once the ports and parts are loaded
