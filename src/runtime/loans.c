// Lets delegates read a large input from the caller's memory, with no copy.
#include "runtime/loader.h"

// A smaller input is copied sooner than a backend can adjust to a new address.
enum { LEAST_BYTES = 64 << 10 };

// A kernel may make a view of it, and an output outlives the call.
static void pin(const wk_slot *slot) {
  if (slot && slot->kind == WK_TENSOR) slot->tensor->pinned = true;
}

static void pin_all(const wick_method *method) {
  for (uint32_t i = 0; i < method->output_count; i++) pin(method->outputs[i].slot);
  for (uint32_t i = 0; i < method->slot_count; i++)
    for (uint32_t k = 0; method->slots[i].kind == WK_LIST && k < method->slots[i].count; k++)
      pin(method->slots[i].items[k]);
  for (uint32_t i = 0; i < method->instruction_count; i++) {
    const wk_instruction *instruction = &method->instructions[i];
    for (uint32_t k = 0; instruction->kernel && k < instruction->arg_count; k++) pin(instruction->args[k]);
  }
}

wick_status wk_allow_loans(wk_loader *loader) {
  wick_method *method = loader->method;
  // A stock file may name an input's bytes through other tensors, and a move through other values.
  if (!loader->meta.at || loader->needs[WK_CONTROL_FLOW]) return WICK_OK;
  pin_all(method);
  for (uint32_t i = 0; i < method->input_count; i++) {
    wk_method_port *input = &method->inputs[i];
    wk_held *held = input->slot->kind == WK_TENSOR ? input->slot->tensor : NULL;
    if (!held || held->pinned || held->order || input->written) continue;
    WK_TAKE(input->loan, 1, loader);
    input->loan->home = held->span;
    held->pinned = true;
  }
  return WICK_OK;
}

bool wk_borrow_input(const wick_method *method, const wk_method_port *input, const wick_tensor *given) {
  if (!input->loan) return false;
  wk_held *held = input->slot->tensor;
  wk_tensor layout = wk_tensor_from(given);
  // Firmware's accelerators may reach only the arena.
  bool borrows = method->host && held->bytes >= LEAST_BYTES && wk_is_dense(&layout) &&
                 (uintptr_t)given->data % wk_dtype_size(given->dtype) == 0;
  input->loan->lent = (wk_span){given->data, held->bytes, .read_only = true};
  held->span = borrows ? &input->loan->lent : input->loan->home;
  return borrows;
}
