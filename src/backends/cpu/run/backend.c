// The cpu backend's entry points: options, and one call of a delegate from its arguments to its last step.
#include "backends/cpu/run/delegate.h"
#include "base/overlap.h"

enum { THREADS, ISA, SPIN_US };

static const wick_option_spec options[] = {
    [THREADS] = {"threads",
                 "how many threads compute; 0 means one for each usable core",
                 {.kind = WICK_KIND_INT, .i = 0},
                 0,
                 WK_MAX_THREADS},
    [ISA] = {"isa",
             "the instruction set of the kernels",
             {.kind = WICK_KIND_STRING, .s = "auto"},
             .choices = wk_cpu_isa_names},
    [SPIN_US] = {"spin_us",
                 "microseconds that an idle thread waits for work before it sleeps",
                 {.kind = WICK_KIND_INT, .i = 200},
                 0,
                 1e6},
};

static wick_status init(wick_context *context, const void *payload, size_t bytes, void **delegate) {
  wk_cpu_delegate *d = context->allocate(context, sizeof *d);
  WK_REQUIRE_OR(WICK_NO_MEMORY, context->error, d, "no memory for a cpu delegate");
  WK_TRY(wk_cpu_choose_isa(context->option(context, ISA).s, &d->kernels, context->error));
  WK_TRY(wk_cpu_load(context, payload, bytes, d));
  d->team = *context->shared;
  if (!d->team)
    WK_TRY(wk_cpu_team_open((int)context->option(context, THREADS).i, context->option(context, SPIN_US).i,
                            &d->team, context->error));
  d->team->delegates++;
  *context->shared = d->team;
  *delegate = d;
  return WICK_OK;
}

static void destroy(wick_context *context, void *delegate) {
  const wk_cpu_delegate *d = delegate;
  if (--d->team->delegates > 0) return;
  wk_cpu_team_close(d->team);
  *context->shared = NULL;
}

// NULL for a scalar.
static wk_cpu_buffer *buffer_of_argument(const wk_cpu_delegate *d, size_t index) {
  const wk_cpu_argument_record *argument = &d->arguments[index];
  return argument->kind == WICK_KIND_TENSOR ? &d->buffers[d->views[argument->index].buffer] : NULL;
}

static wick_status size_output(wick_context *context, const wk_cpu_delegate *d, wick_value *args,
                               size_t index) {
  const wk_cpu_argument_record *argument = &d->arguments[index];
  wick_value *output = &args[index];
  const wk_type *type = argument->kind == WICK_KIND_TENSOR ? &d->tensors[argument->index].type : NULL;
  WK_REQUIRE_FILE(context->error,
                  (uint32_t)output->kind == argument->kind &&
                      (!type || (output->tensor.dtype == type->dtype && output->tensor.rank == type->rank)),
                  "argument %zu of the cpu delegate does not have the type that it was compiled for", index);
  if (type) return context->resize(context, index, type->size);
  if (output->kind == WICK_KIND_INT)
    output->i = d->slots[argument->index];
  else
    output->b = d->slots[argument->index] != 0;
  return WICK_OK;
}

static void bind_views(const wk_cpu_delegate *d) {
  static const int64_t nothing[2];
  for (uint32_t i = 0; i < d->header->view_count; i++) {
    const wk_cpu_view_record *view = &d->views[i];
    if (view->buffer == WK_CPU_ABSENT) continue;
    const wk_cpu_buffer *buffer = &d->buffers[view->buffer];
    uint64_t offset = (uint64_t)d->slots[view->offset] * wk_dtype_size((wick_dtype)view->dtype);
    // Only an empty view can start outside its buffer.
    d->tensors[i].data = offset < buffer->bytes ? buffer->data + offset : (void *)nothing;
  }
}

static bool overlap(const wk_cpu_delegate *d, const wk_cpu_view_record *a, const wk_cpu_view_record *b) {
  if (a->buffer == WK_CPU_ABSENT) return false;
  const wk_cpu_buffer *first = &d->buffers[a->buffer], *second = &d->buffers[b->buffer];
  return wk_overlap(first->data, (size_t)first->bytes, second->data, (size_t)second->bytes);
}

// These steps check their indices first and then trust them. The others check each as they use it.
static bool trusts_indices(uint32_t kind) {
  return kind == WK_CPU_STEP_reference || kind == WK_CPU_STEP_embedding ||
         kind == WK_CPU_STEP_grouped_embedding || kind == WK_CPU_STEP_int8_embedding;
}

// It goes by addresses, since a damaged file can also lay the delegate's arguments over each other.
static wick_status check_indices_are_kept(const wk_cpu_delegate *d, wick_error *err) {
  for (const wk_cpu_step_record *step = d->steps; step < d->steps + d->header->step_count; step++) {
    if (!trusts_indices(step->kind)) continue;
    const wk_cpu_view_record *views = &d->views[step->first_view];
    for (uint32_t output = step->input_count; output < step->input_count + step->output_count; output++)
      for (uint32_t i = 0; i < output; i++)
        WK_REQUIRE_FILE(err, !overlap(d, &views[i], &views[output]),
                        "the cpu delegate is damaged: step %zu writes over its own operand",
                        (size_t)(step - d->steps));
  }
  return WICK_OK;
}

// Steps work on an argument where it is, if it is dense, and else on a dense copy in scratch.
static wick_status place_buffers(wick_context *context, wk_cpu_delegate *d, const wick_value *args) {
  for (size_t i = 0; i < wk_cpu_argument_count(d); i++) {
    wk_cpu_buffer *buffer = buffer_of_argument(d, i);
    if (!buffer) continue;
    wk_tensor given = wk_tensor_from(&args[i].tensor);
    bool staged = !wk_is_dense(&given);
    d->planned &= staged == buffer->in_scratch;
    buffer->in_scratch = staged;
  }
  d->bound &= d->planned;
  if (!d->planned) WK_TRY(wk_cpu_plan(d, context->error));
  void *scratch = NULL;
  if (d->scratch_bytes > 0) WK_TRY(context->scratch(context, (size_t)d->scratch_bytes, &scratch));
  const wk_buffer *planned = d->plan;
  for (size_t i = 0; i < d->header->buffer_count; i++) {
    char *before = d->buffers[i].data;
    if (d->buffers[i].in_scratch)
      d->buffers[i].data = scratch ? (char *)scratch + planned++->offset : NULL;
    else if (d->buffer_records[i].place == WK_CPU_IN_ARGUMENT)
      d->buffers[i].data = args[d->buffer_records[i].source].tensor.data;
    d->bound &= d->buffers[i].data == before;
  }
  if (d->bound) return WICK_OK;
  WK_TRY(check_indices_are_kept(d, context->error));
  bind_views(d);
  d->bound = true;
  return WICK_OK;
}

static void copy_staged(const wk_cpu_delegate *d, const wick_value *args, size_t first, size_t end) {
  for (size_t i = first; i < end; i++) {
    const wk_cpu_buffer *buffer = buffer_of_argument(d, i);
    if (!buffer || !buffer->in_scratch) continue;
    wk_tensor given = wk_tensor_from(&args[i].tensor), dense = wk_dense(&given.type, buffer->data);
    if (i < d->header->input_count)
      wk_copy(&dense, &given);
    else
      wk_copy(&given, &dense);
  }
}

// Counts what a broadcast repeats once.
static uint64_t bytes_touched(const wk_cpu_call *c) {
  uint64_t total = 0;
  for (const wk_tensor *t = c->in; t < c->out + c->out_count; t++) {
    if (wk_cpu_is_absent(t)) continue;
    uint64_t bytes = wk_dtype_size(t->type.dtype);
    for (int i = 0; i < t->type.rank; i++) bytes *= t->stride[i] ? (uint64_t)t->type.size[i] : 1;
    total += bytes;
  }
  return total;
}

static void show_results(wick_context *context, const wk_cpu_delegate *d, int32_t index) {
  const wk_cpu_step_record *step = &d->steps[index];
  uint32_t first = step->first_view + step->input_count + step->output_count;
  for (uint32_t i = 0; i < step->shown_count; i++) {
    wick_value value = {.kind = WICK_KIND_TENSOR, .tensor = wk_tensor_view(&d->tensors[first + i])};
    context->step_result(context, index, (int32_t)i, &value);
  }
}

// A model's weights push these out of the cache between calls, and a short step would mostly wait for them.
static inline __attribute__((always_inline)) void prefetch_operands(const wk_cpu_delegate *d,
                                                                    const wk_cpu_step_record *step) {
  const wk_tensor *t = &d->tensors[step->first_view], *end = t + step->input_count + step->output_count;
  __builtin_prefetch(d->words + step->params);
  for (; t < end; t++) {
    __builtin_prefetch(t->type.size);
    __builtin_prefetch(t->stride + 1);
    __builtin_prefetch((const void *)&t->data);
  }
}

static wick_status run_step(wick_context *context, const wk_cpu_delegate *d, int32_t index) {
  const wk_cpu_step_record *step = &d->steps[index];
  const wk_cpu_kernel *kernel = d->kernels[step->kind];
  if (context->is_cancelled && context->is_cancelled(context)) {
    context->failed_step = index;
    return WICK_CANCELLED;
  }
  if (context->step_begins) context->step_begins(context, index);
  if (index + 1 < (int32_t)d->header->step_count) prefetch_operands(d, step + 1);
  wk_cpu_call call = wk_cpu_call_of(d, step, context->error);
  bool has_work = step->kind == WK_CPU_STEP_reference || wk_cpu_count(call.out) > 0;
  wick_status status = has_work ? kernel->run(&call) : WICK_OK;
  if (context->step_ends)
    context->step_ends(context, index, kernel->flops ? kernel->flops(&call) : 0, bytes_touched(&call));
  if (status != WICK_OK)
    context->failed_step = index;
  else if (context->step_result)
    show_results(context, d, index);
  return status;
}

// Whether the steps up to one that did not succeed may have written to an argument.
static bool wrote_argument(const wk_cpu_delegate *d, int32_t last, wick_status status) {
  // A put checks every index before it writes, and a cancelled step has not begun.
  if (status == WICK_CANCELLED || d->steps[last].kind == WK_CPU_STEP_put) last--;
  for (const wk_cpu_step_record *step = d->steps; step < d->steps + (last + 1); step++) {
    const wk_cpu_view_record *outputs = &d->views[step->first_view + step->input_count];
    for (uint32_t i = 0; i < step->output_count; i++)
      if (d->buffer_records[outputs[i].buffer].place == WK_CPU_IN_ARGUMENT) return true;
  }
  return false;
}

static wick_status execute(wick_context *context, void *delegate, wick_value *args, size_t count) {
  wk_cpu_delegate *d = delegate;
  size_t inputs = d->header->input_count;
  WK_REQUIRE_FILE(context->error, count == wk_cpu_argument_count(d),
                  "the cpu delegate takes %zu arguments, got %zu", wk_cpu_argument_count(d), count);
  context->outputs_untouched = true;
  WK_TRY(wk_cpu_shape(context, d, args));
  for (size_t i = inputs; i < count; i++) WK_TRY(size_output(context, d, args, i));
  WK_TRY(place_buffers(context, d, args));
  copy_staged(d, args, 0, inputs);
  uint64_t mode = wk_flush_denormals();
  wick_status status = WICK_OK;
  for (int32_t i = 0; status == WICK_OK && i < (int32_t)d->header->step_count; i++)
    status = run_step(context, d, i);
  wk_restore_float_mode(mode);
  if (status == WICK_OK)
    copy_staged(d, args, inputs, count);
  else
    context->outputs_untouched = !wrote_argument(d, context->failed_step, status);
  return status;
}

const wick_backend wick_backend_cpu = {
    sizeof(wick_backend), "cpu", options, WK_COUNT(options), init, execute, destroy};
