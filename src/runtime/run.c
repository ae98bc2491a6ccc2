// One call of a method: inputs in, then the instructions.
#include <string.h>

#include "base/records.h"
#include "runtime/method.h"

static size_t bytes_of(const wick_tensor *t) {
  size_t bytes = 0;
  wk_measure(t->dtype, t->rank, t->sizes, &bytes);
  return bytes;
}

static size_t staged_bytes(const wick_tensor *t) {
  return (bytes_of(t) + WK_DATA_ALIGNMENT - 1) / WK_DATA_ALIGNMENT * WK_DATA_ALIGNMENT;
}

// Element `index`, counted in row-major order.
static char *element(const wick_tensor *t, size_t index, size_t width) {
  ptrdiff_t offset = t->strides ? 0 : (ptrdiff_t)index;
  for (int d = t->rank; t->strides && d-- > 0; index /= (size_t)t->sizes[d])
    offset += (ptrdiff_t)(index % (size_t)t->sizes[d]) * (ptrdiff_t)t->strides[d];
  return (char *)t->data + offset * (ptrdiff_t)width;
}

// In a twentieth of wk_copy's code.
static void copy_slowly(const wick_tensor *to, const wick_tensor *from, size_t bytes) {
  size_t width = wk_dtype_size(to->dtype);
  for (size_t i = 0; i < bytes / width; i++) memmove(element(to, i, width), element(from, i, width), width);
}

void wk_copy_tensor(const wick_tensor *to, const wick_tensor *from) {
  size_t bytes = bytes_of(to);
  if (bytes == 0) return;
  if (!to->strides && !from->strides) {
    memmove(to->data, from->data, bytes);
    return;
  }
  if (WK_SMALL) {
    copy_slowly(to, from, bytes);
    return;
  }
  wk_tensor target = wk_tensor_from(to), source = wk_tensor_from(from);
  wk_copy(&target, &source);
}

// Whether an input is an output of the last run, or part of one: taking another input could overwrite it.
static bool is_fed_back(const wick_method *method, const wick_value *input) {
  if (input->kind != WICK_KIND_TENSOR || bytes_of(&input->tensor) == 0) return false;
  for (uint32_t id = WK_ARENA_WORK; id < method->arena_count; id++)
    if (wk_overlap(input->tensor.data, 1, method->arenas[id].data, method->arenas[id].capacity)) return true;
  return wk_host_of(method) && method->host->holds_outputs(method->host, input->tensor.data);
}

// Copies the inputs that are fed back to `*stage`, in order.
static wick_status stage_inputs(wick_method *method, const wick_value *inputs, uint8_t **stage,
                                wick_error *err) {
  size_t bytes = 0;
  for (uint32_t i = 0; i < method->input_count; i++) {
    if (!is_fed_back(method, &inputs[i])) continue;
    WK_REQUIRE(err, wk_host_of(method) && !method->inputs[i].written,
               "input %s is in the method's own memory, as its outputs are; pass a copy",
               method->inputs[i].port.name);
    bytes += staged_bytes(&inputs[i].tensor);
  }
  if (WK_SMALL || bytes == 0) return WICK_OK;
  uint8_t *next = *stage = method->host->stage(method->host, bytes);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, next, "out of memory: cannot get %zu more bytes", bytes);
  for (uint32_t i = 0; i < method->input_count; i++) {
    if (!is_fed_back(method, &inputs[i])) continue;
    const wick_tensor *from = &inputs[i].tensor;
    wk_copy_tensor(&(wick_tensor){from->dtype, from->rank, from->sizes, next}, from);
    next += staged_bytes(from);
  }
  return WICK_OK;
}

static wick_status take_input(wick_method *method, const wk_method_port *input, wick_value given,
                              wick_error *err) {
  if (given.kind != WICK_KIND_TENSOR) {
    if (given.kind == WICK_KIND_INT && input->port.value.kind == WICK_KIND_FLOAT)
      given = (wick_value){WICK_KIND_FLOAT, .f = (double)given.i};
    if (!input->frozen && given.kind != WICK_KIND_NONE) wk_set_number(input->slot, &given);
    return WICK_OK;
  }
  wk_held *held = input->slot->tensor;
  WK_TRY(wk_set_sizes(held, given.tensor.sizes, err));
  if (!WK_SMALL && wk_borrow_input(method, input, &given.tensor)) return WICK_OK;
  WK_TRY(wk_reserve(method, held->span, held->bytes, false, err));
  wick_value to = wk_slot_value(input->slot);
  wk_copy_tensor(&to.tensor, &given.tensor);
  return WICK_OK;
}

static wick_status take_inputs(wick_method *method, const wick_value *inputs, wick_error *err) {
  uint8_t *stage = NULL;
  WK_TRY(stage_inputs(method, inputs, &stage, err));
  for (uint32_t i = 0; i < method->input_count; i++) {
    wick_value given = inputs[i];
    if (stage && is_fed_back(method, &given)) {
      given.tensor.data = stage;
      given.tensor.strides = NULL;
      stage += staged_bytes(&given.tensor);
    }
    wick_status status = take_input(method, &method->inputs[i], given, err);
    if (status != WICK_OK) return wk_note(err, status, "for input %s", method->inputs[i].port.name);
  }
  return WICK_OK;
}

static uint64_t tensor_bytes(const wk_slot *slot) {
  return slot && slot->kind == WK_TENSOR ? slot->tensor->bytes : 0;
}

// What a kernel reads and writes, were it to touch all of every tensor.
static uint64_t bytes_touched(const wk_instruction *instruction, wk_slot *const *results, uint32_t count) {
  if (!instruction->kernel || instruction->kernel->op->flags & WK_ALIASES) return 0;
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < count; i++) bytes += tensor_bytes(results[i]);
  for (int i = 0; i < instruction->kernel->listed_count; i++) {
    const wk_slot *arg = instruction->args[i];
    bytes += tensor_bytes(arg);
    for (uint32_t k = 0; k < arg->count; k++) bytes += tensor_bytes(arg->items[k]);
  }
  return bytes;
}

static wick_status execute_traced(wick_method *method, const wk_instruction *instruction, wick_error *err) {
  wk_tracer *tracer = method->tracer;
  int32_t index = (int32_t)method->current;
  if (tracer->begins) tracer->begins(tracer, index, -1);
  wick_status status = instruction->execute(method, instruction, err);
  uint32_t count = 0;
  wk_slot *const *results =
      instruction->kernel && status == WICK_OK ? wk_call_results(instruction, &count) : NULL;
  if (tracer->ends) tracer->ends(tracer, index, -1, 0, bytes_touched(instruction, results, count));
  for (uint32_t i = 0; tracer->result && i < count; i++) {
    wick_value value = wk_slot_value(results[i]);
    tracer->result(tracer, index, -1, (int32_t)i, &value);
  }
  return status;
}

static wick_status execute(wick_method *method, wick_error *err) {
  method->failed_step = -1;
  for (method->next = 0; method->next < method->instruction_count;) {
    method->current = method->next++;
    const wk_instruction *instruction = &method->instructions[method->current];
    if (!instruction->execute) continue;
    wick_status status = wk_is_cancelled(method) ? WICK_CANCELLED
                         : wk_tracer_of(method)  ? execute_traced(method, instruction, err)
                                                 : instruction->execute(method, instruction, err);
    if (status == WICK_OK) continue;
    if (status == WICK_CANCELLED) wk_set_message(err, "the run was cancelled");
    if (!WK_SMALL) wk_blame(method, err);
    return status == WICK_BAD_INPUT ? WICK_RUN_FAILED : status;
  }
  return WICK_OK;
}

static wick_status check_outputs(const wick_method *method, wick_error *err) {
  for (uint32_t i = 0; i < method->output_count; i++) {
    const wk_slot *slot = method->outputs[i].slot;
    WK_REQUIRE_FILE(err, slot->kind != WK_TENSOR || wk_is_backed(slot->tensor), "nothing computes output %u",
                    (unsigned)i);
  }
  return WICK_OK;
}

static wick_status call_parts(wick_method *method, bool after, const wick_value *inputs, wick_error *err) {
  for (int id = 0; id < WK_PART_COUNT; id++) {
    const wick_part *part = method->parts[id];
    if (part && part->hooks[after]) WK_TRY(part->hooks[after](method, inputs, err));
  }
  return WICK_OK;
}

wick_status wick_run(wick_method *method, const wick_value *inputs, size_t count, wick_error *error) {
  method->has_outputs = false;
  WK_REQUIRE_OR(WICK_RUN_FAILED, error, !method->state_owner->mid_update,
                "an earlier call ended while it was updating the model's buffers, so the method needs a reset");
  WK_TRY(wk_check_inputs(method, inputs, count, error));
  WK_TRY(call_parts(method, false, inputs, error));
  wk_host *host = wk_host_of(method);
  method->current = 0;
  if (!WK_SMALL) wk_save_state(method);
  if (host) host->run_begins(host);
  wick_status status = take_inputs(method, inputs, error);
  if (host) host->inputs_taken(host);
  if (status == WICK_OK) status = execute(method, error);
  if (status == WICK_OK) status = check_outputs(method, error);
  if (status == WICK_OK) status = call_parts(method, true, inputs, error);
  if (host) host->run_ends(host);
  if (status == WICK_OK) {
    method->state_owner->mid_update = false;
    method->has_outputs = true;
  } else if (!WK_SMALL) {
    wk_undo_run(method, error);
  }
  return status;
}
