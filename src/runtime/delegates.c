// A method's delegates: starting, calling and destroying them.
#include "runtime/loader.h"

// Gives a delegate the method's own copy of its backend's options, which its siblings share.
static wick_status find_settings(wk_loader *loader, const char *name, wk_loaded_delegate *delegate) {
  wick_method *method = loader->method;
  if (!wk_find_backend(method->backends, name)) {
    const wk_settings *registered = wk_find_backend(loader->options->registry->backends, name);
    WK_TRY(wk_add_settings(&method->backends, registered->given, registered->values, &method->allocator,
                           loader->err));
    wk_apply_options(method->backends, loader->options->options, loader->options->option_count);
  }
  delegate->settings = wk_find_backend(method->backends, name);
  return WICK_OK;
}

static wick_status start_delegates(wk_loader *loader) {
  wick_method *method = loader->method;
  wk_vector tables = wk_flat_tables(loader->plan, WK_PTE_PLAN_DELEGATES);
  for (uint32_t i = 0; i < tables.count; i++) {
    wk_table table = wk_table_at(tables, i);
    const char *name = wk_flat_string(table, WK_PTE_DELEGATE_ID);
    wk_loaded_delegate *delegate = &method->delegates[i];
    wk_bytes payload;
    WK_TRY(wk_program_payload(method->program, table, &payload, loader->err));
    WK_TRY(find_settings(loader, name, delegate));
    wk_context context;
    wk_start_context(&context, method, delegate, loader->err);
    context.loading = true;
    wick_status status =
        delegate->settings->backend.init(&context.public, payload.data, payload.bytes, &delegate->state);
    WK_TRY(wk_note(loader->err, status, "in delegate %u, of backend %s", (unsigned)i, name));
    method->delegate_count++;
  }
  return WICK_OK;
}

static void close_delegates(wick_method *method) {
  method->tracer = NULL;
  while (method->delegate_count > 0) {
    const wk_loaded_delegate *delegate = &method->delegates[--method->delegate_count];
    wk_context context;
    wk_start_context(&context, method, delegate, NULL);
    if (delegate->settings->backend.destroy)
      delegate->settings->backend.destroy(&context.public, delegate->state);
  }
}

static wick_status take_scalars(const wick_method *method, const wk_instruction *instruction,
                                const wick_value *args, wick_error *err) {
  bool stock = !method->program->meta.data; // which says neither what is computed nor of what kind
  for (uint32_t i = 0; i < instruction->arg_count; i++) {
    wk_slot *slot = instruction->args[i];
    wick_kind expected = wk_slot_value(slot).kind, got = args[i].kind;
    bool number = wk_is_number(slot) && got >= WICK_KIND_INT && got <= WICK_KIND_BOOL;
    WK_REQUIRE_OR(WICK_RUN_FAILED, err, got == expected || (stock && number),
                  "the backend wrote %s to argument %u, which is %s", wk_kind_name(got), (unsigned)i,
                  wk_kind_name(expected));
    if (number && (stock || slot->computed)) wk_set_number(slot, &args[i]);
  }
  return WICK_OK;
}

static bool is_given_state(const wk_instruction *instruction) {
  for (uint32_t i = 0; i < instruction->arg_count; i++)
    if (instruction->args[i]->kind == WK_TENSOR && instruction->args[i]->tensor->span->is_state) return true;
  return false;
}

static wick_status call_delegate(wick_method *method, const wk_instruction *instruction, wick_error *err) {
  const wk_loaded_delegate *delegate = instruction->delegate;
  wk_context context;
  wk_start_context(&context, method, delegate, err);
  context.args = method->call_memory;
  context.slots = instruction->args;
  context.arg_count = instruction->arg_count;
  for (size_t i = 0; i < context.arg_count; i++) WK_TRY(wk_pass_arg(context.slots[i], &context.args[i], err));
  bool was_mid_update = method->state_owner->mid_update;
  wick_status status =
      delegate->settings->backend.execute(&context.public, delegate->state, context.args, context.arg_count);
  if (!context.resized && is_given_state(instruction)) method->state_owner->mid_update = true;
  if (status == WICK_OK) return take_scalars(method, instruction, context.args, err);
  method->failed_step = context.public.failed_step;
  if (context.public.outputs_untouched) method->state_owner->mid_update = was_mid_update;
  return status;
}

static wick_status load_scratch(wk_loader *loader, wk_table call, wk_instruction *instruction) {
  wick_method *method = loader->method;
  wk_vector ranges = wk_flat_tables(call, WK_PTE_CALL_SCRATCH);
  int32_t buffer =
      wk_buffer_of(loader, WK_METHOD_SCRATCH_BUFFERS, (uint32_t)(instruction - method->instructions));
  if (ranges.count == 0) {
    if ((uint32_t)buffer < method->buffer_count) instruction->scratch = &method->buffers[buffer];
    return WICK_OK;
  }
  wk_table range = wk_table_at(ranges, 0);
  WK_TAKE(instruction->scratch, 1, loader);
  return wk_find_span(loader, wk_read_place(wk_flat_table(range, WK_PTE_SCRATCH_ALLOCATION)),
                      wk_flat_size(range, WK_PTE_SCRATCH_SIZE), buffer, &instruction->scratch);
}

static wick_status load_call(wk_loader *loader, wk_table call, wk_instruction *instruction) {
  instruction->execute = call_delegate;
  for (uint32_t i = 0; i < instruction->arg_count; i++)
    WK_REQUIRE_SUPPORT(loader->err, instruction->args[i]->kind != WK_LIST, "a delegate is given a list");
  wk_need_call_bytes(loader, wk_bytes_of(instruction->arg_count, sizeof(wick_value)));
  return load_scratch(loader, call, instruction);
}

const wk_delegation wk_delegates = {wk_check_options, load_call, start_delegates, close_delegates};
