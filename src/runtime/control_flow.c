// Moves and jumps, which branches and loops are made of.
#include <string.h>

#include "runtime/loader.h"

enum { DEFAULT_LOOP_LIMIT = 10000000 };

// ExecuTorch only points a move's target at its source. Yet its plans reuse the source's bytes while the target
// lives, and read views of the target at the target's own place. So copy wherever the plan has room.
static bool copy_to_own_place(wk_held *to, const wk_held *from) {
  if (to->span != &to->own || to->own.read_only || from->bytes > to->own.capacity || !wk_is_backed(from) ||
      to->dtype != from->dtype || to->rank != from->rank || wk_set_sizes(to, from->sizes, NULL) != WICK_OK)
    return false;
  wick_value target = wk_slot_value(&(wk_slot){WK_TENSOR, .tensor = to});
  wick_value source = wk_slot_value(&(wk_slot){WK_TENSOR, .tensor = (wk_held *)from});
  wk_copy_tensor(&target.tensor, &source.tensor);
  return true;
}

wick_status wk_move(wick_method *method, const wk_instruction *instruction, wick_error *err) {
  (void)err;
  const wk_slot *from = instruction->args[WK_PTE_MOVE_FROM];
  wk_slot *to = instruction->args[WK_PTE_MOVE_TO];
  const wk_slot *first = &method->first_slots[to - method->slots];
  if (to->kind == WK_TENSOR && copy_to_own_place(first->tensor, from->tensor)) from = first;
  bool computed = to->computed;
  *to = *from;
  to->computed = computed;
  return WICK_OK;
}

wick_status wk_jump_if_false(wick_method *method, const wk_instruction *instruction, wick_error *err) {
  const wk_slot *condition = instruction->args[WK_PTE_JUMP_CONDITION];
  if (condition->kind == WK_TENSOR) {
    const wk_held *held = condition->tensor;
    WK_REQUIRE_FILE(err, held->dtype == WICK_BOOL && wk_is_backed(held),
                    "a jump tests a tensor that has no bools");
    if (!memchr(held->span->data, 0, held->bytes)) return WICK_OK;
  } else if (condition->kind == WK_FLOAT ? condition->f != 0 : condition->i != 0) {
    return WICK_OK;
  }
  WK_REQUIRE_OR(WICK_RUN_FAILED, err, instruction->target > method->current || method->loops_left-- > 0,
                "the run passed its limit of %llu loop iterations", (unsigned long long)method->loop_limit);
  method->next = instruction->target;
  return WICK_OK;
}

// For instructions whose first `count` fields are values.
static wick_status load_operands(wk_loader *loader, wk_table table, int count, wk_instruction *instruction) {
  WK_TAKE(instruction->args, count, loader);
  instruction->arg_count = (uint32_t)count;
  for (int i = 0; i < count; i++) WK_TRY(wk_find_slot(loader, wk_flat_u32(table, i), &instruction->args[i]));
  return WICK_OK;
}

static wick_status load_move(wk_loader *loader, wk_table move, wk_instruction *instruction) {
  WK_TRY(load_operands(loader, move, 2, instruction));
  const wk_slot *from = instruction->args[WK_PTE_MOVE_FROM], *to = instruction->args[WK_PTE_MOVE_TO];
  WK_REQUIRE_FILE(loader->err,
                  wk_is_number(from) ? wk_is_number(to) : from->kind == to->kind && to->kind != WK_LIST,
                  "a move is between values of different kinds");
  if (to->kind == WK_TENSOR) to->tensor->unplanned = false;
  instruction->execute = wk_move;
  return WICK_OK;
}

static wick_status load_jump(wk_loader *loader, wk_table jump, wk_instruction *instruction) {
  WK_TRY(load_operands(loader, jump, 1, instruction));
  const wk_slot *condition = instruction->args[WK_PTE_JUMP_CONDITION];
  WK_REQUIRE_FILE(loader->err, wk_is_number(condition) || condition->kind == WK_TENSOR,
                  "a jump tests neither a bool nor a tensor");
  instruction->target = wk_flat_u32(jump, WK_PTE_JUMP_TARGET);
  WK_REQUIRE_FILE(loader->err, instruction->target <= loader->method->instruction_count,
                  "a jump leads out of the method");
  instruction->execute = wk_jump_if_false;
  return WICK_OK;
}

static wick_status load(wk_loader *loader) {
  wick_method *method = loader->method;
  for (uint32_t i = 0; i < method->instruction_count; i++) {
    wk_table wrapper = wk_table_at(loader->instructions, i), table = wk_flat_table(wrapper, WK_PTE_UNION_TABLE);
    int type = wk_flat_u8(wrapper, WK_PTE_UNION_TYPE);
    if (type != WK_PTE_MOVE && type != WK_PTE_JUMP_FALSE) continue;
    wick_status status = (type == WK_PTE_MOVE ? load_move : load_jump)(loader, table, &method->instructions[i]);
    WK_TRY(wk_note(loader->err, status, "in instruction %u", (unsigned)i));
  }
  method->loop_limit = loader->options->loop_limit ? loader->options->loop_limit : DEFAULT_LOOP_LIMIT;
  WK_TAKE(method->first_slots, method->slot_count, loader);
  memcpy(method->first_slots, method->slots, method->slot_count * sizeof *method->slots);
  return WICK_OK;
}

static wick_status undo_moves(wick_method *method, const wick_value *inputs, wick_error *err) {
  (void)inputs, (void)err;
  memcpy(method->slots, method->first_slots, method->slot_count * sizeof *method->slots);
  method->loops_left = method->loop_limit;
  return WICK_OK;
}

const wick_part wick_control_flow = {WK_CONTROL_FLOW, load, {undo_moves}};
