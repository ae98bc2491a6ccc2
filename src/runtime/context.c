// What the runtime lends a backend or a custom kernel for the length of one call.
#include "runtime/method.h"

static wk_context *inside(wick_context *context) { return (wk_context *)context; }

static void *allocate(wick_context *context, size_t bytes) {
  if (!inside(context)->loading) return NULL;
  return wk_allocate(&inside(context)->method->allocator, bytes, WK_DATA_ALIGNMENT, context->error);
}

static wick_status named_data(wick_context *context, const char *key, const void **data, size_t *bytes) {
  wick_method *method = inside(context)->method;
  wk_bytes found;
  WK_TRY(wk_program_named_data(method->program, key, &method->named_hint, &found, context->error));
  *data = found.data;
  *bytes = found.bytes;
  return WICK_OK;
}

static wick_value option(wick_context *context, size_t index) {
  const wk_loaded_delegate *delegate = inside(context)->delegate;
  if (!delegate || index >= delegate->settings->backend.option_count) return (wick_value){WICK_KIND_NONE};
  return delegate->settings->values[index];
}

static wick_status resize(wick_context *context, size_t index, const int64_t *sizes) {
  wk_context *c = inside(context);
  const wk_slot *slot = index >= c->first_slot && index < c->arg_count ? c->slots[index - c->first_slot] : NULL;
  WK_REQUIRE_OR(WICK_RUN_FAILED, context->error, slot && slot->kind == WK_TENSOR,
                "argument %zu cannot be resized: it is not an output tensor", index);
  WK_TRY(wk_set_sizes(slot->tensor, sizes, context->error));
  WK_TRY(wk_reserve(c->method, slot->tensor->span, slot->tensor->bytes, false, context->error));
  c->args[index] = wk_slot_value(slot);
  c->resized = true;
  return WICK_OK;
}

static wick_status scratch(wick_context *context, size_t bytes, void **data) {
  wick_method *method = inside(context)->method;
  WK_REQUIRE_OR(WICK_RUN_FAILED, context->error, inside(context)->args, "scratch is lent only during execute");
  wk_span none = {0}, *span = method->instructions[method->current].scratch;
  if (!span) span = &none;
  WK_REQUIRE_FILE(context->error, (uintptr_t)span->data % WK_DATA_ALIGNMENT == 0, "the scratch is misaligned");
  WK_TRY(wk_note(context->error, wk_reserve(method, span, bytes, false, context->error), "for scratch"));
  *data = span->data;
  return WICK_OK;
}

static void step_begins(wick_context *context, int32_t step) {
  const wick_method *method = inside(context)->method;
  if (method->tracer->begins) method->tracer->begins(method->tracer, (int32_t)method->current, step);
}

static void step_ends(wick_context *context, int32_t step, uint64_t flops, uint64_t bytes) {
  const wick_method *method = inside(context)->method;
  if (method->tracer->ends) method->tracer->ends(method->tracer, (int32_t)method->current, step, flops, bytes);
}

static void step_result(wick_context *context, int32_t step, int32_t result, const wick_value *value) {
  const wick_method *method = inside(context)->method;
  method->tracer->result(method->tracer, (int32_t)method->current, step, result, value);
}

static bool is_cancelled(wick_context *context) { return wk_is_cancelled(inside(context)->method); }

void wk_start_context(wk_context *context, wick_method *method, const wk_loaded_delegate *delegate,
                      wick_error *err) {
  const wk_tracer *tracer = delegate ? wk_tracer_of(method) : NULL;
  if (err) err->text[0] = '\0';
  *context = (wk_context){.method = method, .delegate = delegate};
  context->public = (wick_context){
      .size = sizeof context->public,
      .error = err,
      .shared = delegate ? &delegate->settings->shared : NULL,
      .allocate = allocate,
      .named_data = named_data,
      .option = option,
      .resize = resize,
      .scratch = scratch,
      .failed_step = -1,
      .step_begins = tracer ? step_begins : NULL,
      .step_ends = tracer ? step_ends : NULL,
      .step_result = tracer && tracer->result ? step_result : NULL,
      .is_cancelled = method->is_cancelled ? is_cancelled : NULL,
  };
}

wick_status wk_pass_arg(const wk_slot *slot, wick_value *arg, wick_error *err) {
  static const int64_t empty[WK_MAX_RANK];
  if (slot->kind == WK_TENSOR && !wk_is_backed(slot->tensor)) {
    if (slot->tensor->dynamic) WK_TRY(wk_set_sizes(slot->tensor, empty, err));
    WK_REQUIRE_FILE(err, wk_is_backed(slot->tensor), "the program passes a tensor that has no memory");
  }
  *arg = wk_slot_value(slot);
  return WICK_OK;
}
