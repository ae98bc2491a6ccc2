// A model's buffers: their first values, and what a failed run leaves of them.
#include <string.h>

#include "runtime/loader.h"

enum { LARGEST_SAVED_STATE = 64 << 10 };

// Copies the stored first values of the plan's tensors into their arenas, where loading has found them room.
static wick_status fill_arenas(wick_method *method, bool with_state, wick_error *err) {
  wk_flat flat;
  wk_vector values = wk_flat_tables(wk_method_plan(method, &flat), WK_PTE_PLAN_VALUES);
  const wk_slot *slots = method->first_slots ? method->first_slots : method->slots;
  for (uint32_t i = 0; i < values.count; i++) {
    if (slots[i].kind != WK_TENSOR || !slots[i].tensor->has_first_value) continue;
    wk_file_tensor tensor;
    wk_table table = wk_flat_table(wk_table_at(values, i), WK_PTE_UNION_TABLE);
    WK_TRY(wk_read_file_tensor(method->program, table, &method->named_hint, &tensor, err));
    if (with_state || tensor.place.arena != WK_ARENA_STATE)
      memcpy(slots[i].tensor->own.data, tensor.data, tensor.bytes);
  }
  return WICK_OK;
}

static wick_status load(wk_loader *loader) {
  return fill_arenas(loader->method, !wk_state_to_share(loader), loader->err);
}

const wick_part wick_initial_state = {WK_INITIAL_STATE, load};

wick_status wk_allow_undo(wick_method *method, wick_error *err) {
  const wk_span *state = wk_state_of(method);
  bool has_heap = method->allocator.release != NULL, is_stock = !method->program->meta.data;
  if (!state || state->capacity > LARGEST_SAVED_STATE || !has_heap || is_stock) return WICK_OK;
  method->saved_state = wk_allocate(&method->allocator, state->capacity, WK_DATA_ALIGNMENT, err);
  return method->saved_state ? WICK_OK : WICK_NO_MEMORY;
}

void wk_save_state(wick_method *method) {
  const wk_span *state = wk_state_of(method);
  if (method->saved_state) memcpy(method->saved_state, state->data, state->capacity);
  method->saved_random = method->random;
}

void wk_undo_run(wick_method *method, wick_error *err) {
  method->random = method->saved_random;
  if (method->saved_state) {
    const wk_span *state = wk_state_of(method);
    memcpy(state->data, method->saved_state, state->capacity);
    method->state_owner->mid_update = false;
  } else if (method->state_owner->mid_update) {
    wk_note(err, WICK_RUN_FAILED, "the model's buffers may be half updated, so the method needs a reset");
  }
}

void wick_reset(wick_method *method) {
  const wk_span *state = wk_state_of(method);
  if (state && method->host && method->host->clear_state)
    method->host->clear_state(state->data, state->capacity);
  else if (state)
    memset(state->data, 0, state->capacity);
  // A stock file may keep state anywhere, but always writes it in place.
  for (uint32_t i = 0; i < method->slot_count; i++) {
    const wk_held *held = method->slots[i].kind == WK_TENSOR ? method->slots[i].tensor : NULL;
    if (held && held->overwritten && !held->own.read_only) memset(held->own.data, 0, held->own.capacity);
  }
  (void)fill_arenas(method, true, NULL); // loading has done the same without failing
  method->random = method->seed;
  method->has_outputs = method->state_owner->mid_update = false;
}
