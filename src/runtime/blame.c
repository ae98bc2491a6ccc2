// Says where a run failed: the operator, its arguments and the source line.
#include "base/records.h"
#include "runtime/method.h"

enum { MOST_SHOWN = 8 }; // of a call's arguments, and of a list's items

static void append_slots(wk_slot *const *slots, uint32_t count, bool open_lists, wick_error *err) {
  for (uint32_t i = 0; i < count; i++) {
    wk_append(err, "%s%s", i ? ", " : "", i == MOST_SHOWN + 1 ? "..." : "");
    if (i > MOST_SHOWN) return;
    if (open_lists && slots[i]->kind == WK_LIST) {
      wk_append(err, "[");
      append_slots(slots[i]->items, slots[i]->count, false, err);
      wk_append(err, "]");
    } else {
      wick_value value = slots[i] ? wk_slot_value(slots[i]) : (wick_value){WICK_KIND_NONE};
      wk_append(err, "%s", wk_value_text(&value).text);
    }
  }
}

static void note_call(const wick_method *method, wick_error *err) {
  const wk_instruction *instruction = &method->instructions[method->current];
  uint32_t count = instruction->arg_count;
  if (instruction->kernel) {
    count = (uint32_t)instruction->kernel->listed_count;
    wk_note(err, WICK_RUN_FAILED, "in %s(", instruction->kernel->op->kernel);
  } else if (instruction->delegate) {
    wk_note(err, WICK_RUN_FAILED, "in the delegate %s(", instruction->delegate->settings->backend.name);
  } else {
    wk_note(err, WICK_RUN_FAILED, "in %s(", instruction->execute == wk_move ? "move" : "jump");
  }
  append_slots(instruction->args, count, true, err);
  wk_append(err, "), instruction %u of %s", (unsigned)method->current,
            wick_program_method_name(method->program, method->index));
}

static void note_source(const char *file, uint32_t line, const char *text, wick_error *err) {
  wk_note(err, WICK_RUN_FAILED, "at %s:%u%s%s", file, (unsigned)line, *text ? ": " : "", text);
}

wk_table wk_stock_frame(const wick_method *method, uint32_t instruction, wk_flat *flat) {
  wk_table chain = wk_flat_item(wk_method_plan(method, flat), WK_PTE_PLAN_CHAINS, 0);
  wk_table trace = wk_flat_item(chain, WK_PTE_CHAIN_STACKTRACE, instruction);
  wk_vector frames = wk_flat_tables(trace, WK_PTE_FRAMES_ITEMS);
  return wk_table_at(frames, frames.count - 1);
}

static void note_stock_source(const wick_method *method, wick_error *err) {
  wk_flat flat;
  wk_table frame = wk_stock_frame(method, method->current, &flat);
  if (!frame.at) return;
  note_source(wk_flat_string(frame, WK_PTE_FRAME_FILE), wk_flat_u32(frame, WK_PTE_FRAME_LINE),
              wk_flat_string(frame, WK_PTE_FRAME_TEXT), err);
}

static void note_origin(const wick_method *method, wk_table trail, wick_error *err) {
  wk_table step = wk_flat_item(trail, WK_TRAIL_INSTRUCTIONS, method->current);
  wk_vector steps = wk_flat_tables(step, WK_STEP_STEPS);
  if ((uint32_t)method->failed_step < steps.count) {
    step = wk_table_at(steps, (uint32_t)method->failed_step);
    wk_append(err, ", step %d (%s)", (int)method->failed_step, wk_flat_string(step, WK_STEP_OP));
  }
  wk_vector origins = wk_flat_words(step, WK_STEP_ORIGINS);
  if (origins.count == 0) return;
  wk_table origin = wk_flat_item(trail, WK_TRAIL_ORIGINS, wk_u32_at(origins, 0));
  const char *file = wk_flat_string(origin, WK_ORIGIN_FILE);
  if (*file)
    note_source(file, wk_flat_u32(origin, WK_ORIGIN_LINE), wk_flat_string(origin, WK_ORIGIN_TEXT), err);
  else
    wk_note(err, WICK_RUN_FAILED, "at debug handle %u", (unsigned)wk_flat_u32(origin, WK_ORIGIN_HANDLE));
}

void wk_blame(const wick_method *method, wick_error *err) {
  if (!err) return;
  if (!err->text[0]) wk_set_message(err, "the call failed");
  note_call(method, err);
  wk_flat flat;
  wk_table trail = wk_method_record(method, method->program->debug, WK_DEBUG_METHODS, &flat);
  if (trail.at)
    note_origin(method, trail, err);
  else
    note_stock_source(method, err);
}
