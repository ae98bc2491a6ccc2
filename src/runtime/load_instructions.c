// Decodes a plan's instructions.
#include "runtime/loader.h"

static wick_status load_args(wk_loader *loader, wk_table call, wk_instruction *instruction) {
  wk_vector args = wk_flat_words(call, WK_PTE_CALL_ARGS);
  WK_TAKE(instruction->args, args.count, loader);
  instruction->arg_count = args.count;
  for (uint32_t i = 0; i < args.count; i++)
    WK_TRY(wk_find_slot(loader, wk_u32_at(args, i), &instruction->args[i]));
  return WICK_OK;
}

static wick_status load_kernel_call(wk_loader *loader, wk_table call, wk_instruction *instruction) {
  uint32_t index = wk_flat_u32(call, WK_PTE_CALL_INDEX);
  WK_REQUIRE_FILE(loader->err, index < loader->operator_count, "there is no operator %u", (unsigned)index);
  const wk_operator *kernel = instruction->kernel = &loader->operators[index];
  instruction->execute = kernel->execute;
  WK_TRY(load_args(loader, call, instruction));
  return wk_note(loader->err, wk_check_kernel_call(loader, instruction), "for %s", kernel->op->kernel);
}

static wick_status load_delegate_call(wk_loader *loader, wk_table call, wk_instruction *instruction) {
  uint32_t index = wk_flat_u32(call, WK_PTE_CALL_INDEX);
  WK_REQUIRE_FILE(loader->err, index < loader->delegate_count, "there is no delegate %u", (unsigned)index);
  instruction->delegate = &loader->method->delegates[index];
  WK_TRY(load_args(loader, call, instruction));
  return loader->method->delegation->load_call(loader, call, instruction);
}

static wick_status load_instruction(wk_loader *loader, wk_table wrapper, wk_instruction *instruction) {
  wk_table table = wk_flat_table(wrapper, WK_PTE_UNION_TABLE);
  int type = wk_flat_u8(wrapper, WK_PTE_UNION_TYPE);
  switch (type) {
    case WK_PTE_KERNEL_CALL: return load_kernel_call(loader, table, instruction);
    case WK_PTE_DELEGATE_CALL: return load_delegate_call(loader, table, instruction);
    case WK_PTE_MOVE:
    case WK_PTE_JUMP_FALSE: loader->needs[WK_CONTROL_FLOW] = true; return WICK_OK;
    case WK_PTE_FREE: // planned memory needs no freeing
      return wk_find_slot(loader, wk_flat_u32(table, WK_PTE_FREE_VALUE), &(wk_slot *){NULL});
    default: return wk_fail(loader->err, WICK_BAD_FILE, "an instruction has the unknown type %d", type);
  }
}

wick_status wk_load_instructions(wk_loader *loader) {
  wick_method *method = loader->method;
  wk_vector chains = wk_flat_tables(loader->plan, WK_PTE_PLAN_CHAINS);
  WK_REQUIRE_SUPPORT(loader->err, chains.count == 1, "the method has %u chains of instructions, not one",
                     (unsigned)chains.count);
  wk_vector list = loader->instructions = wk_flat_tables(wk_table_at(chains, 0), WK_PTE_CHAIN_INSTRUCTIONS);
  WK_TAKE(method->delegates, loader->delegate_count, loader);
  WK_TAKE(method->instructions, list.count, loader);
  method->instruction_count = list.count;
  for (uint32_t i = 0; i < list.count; i++) {
    wk_instruction *instruction = &method->instructions[i];
    wick_status status = load_instruction(loader, wk_table_at(list, i), instruction);
    if (status != WICK_OK) return wk_note(loader->err, status, "in instruction %u", (unsigned)i);
  }
  return WICK_OK;
}
