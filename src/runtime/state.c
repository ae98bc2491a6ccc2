// The first values of a model's buffers.
#include <string.h>

#include "runtime/loader.h"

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

void wick_reset(wick_method *method) {
  const wk_span *state = method->arena_count > WK_ARENA_STATE ? &method->arenas[WK_ARENA_STATE] : NULL;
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
  method->has_outputs = false;
}
