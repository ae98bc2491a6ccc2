// Reads a payload, trusting none of it.
#include "backends/cpu/run/delegate.h"

#define REQUIRE(ok, what, index) \
  WK_REQUIRE_FILE(context->error, ok, "the cpu delegate is damaged: %s %zu", what, (size_t)(index))

typedef struct {
  const char *start;
  uint64_t used, bytes;
} reader;

static const void *take(reader *r, uint64_t count, size_t size) {
  const char *at = r->used <= r->bytes ? r->start + r->used : NULL;
  r->used += count * size;
  return at;
}

static wick_status find_tables(wick_context *context, const void *payload, size_t bytes, wk_cpu_delegate *d) {
  reader r = {payload, 0, bytes};
  const wk_cpu_header *h = d->header = take(&r, 1, sizeof *h);
  WK_REQUIRE_FILE(context->error, (uintptr_t)payload % 8 == 0, "the cpu delegate is not aligned to 8 bytes");
  WK_REQUIRE_FILE(context->error, r.used <= bytes && h->magic == WK_CPU_MAGIC, "this is not a cpu delegate");
  WK_REQUIRE_SUPPORT(context->error, h->version == WK_CPU_VERSION,
                     "the cpu delegate has version %u; this build reads %d (compile the model again)",
                     (unsigned)h->version, WK_CPU_VERSION);
  d->rows = take(&r, h->row_count, sizeof *d->rows);
  d->buffer_records = take(&r, h->buffer_count, sizeof *d->buffer_records);
  d->views = take(&r, h->view_count, sizeof *d->views);
  d->steps = take(&r, h->step_count, sizeof *d->steps);
  d->arguments = take(&r, (uint64_t)h->input_count + h->output_count, sizeof *d->arguments);
  d->words = take(&r, h->word_count, sizeof *d->words);
  d->text = take(&r, h->text_bytes, 1);
  REQUIRE(
      r.used == bytes && h->text_bytes > 0 && d->text[h->text_bytes - 1] == '\0' && h->step_count < INT32_MAX,
      "its tables do not match its size of", bytes);
  return WICK_OK;
}

static wick_status allocate_state(wick_context *context, wk_cpu_delegate *d) {
  const wk_cpu_header *h = d->header;
  // One more of each, so that none is empty.
  d->slots = context->allocate(context, (h->row_count + (size_t)1) * sizeof *d->slots);
  d->buffers = context->allocate(context, (h->buffer_count + (size_t)1) * sizeof *d->buffers);
  d->tensors = context->allocate(context, (h->view_count + (size_t)1) * sizeof *d->tensors);
  d->plan = context->allocate(context, (h->buffer_count + (size_t)1) * sizeof *d->plan);
  d->plan_work = context->allocate(context, wk_plan_work_bytes(h->buffer_count + (size_t)1));
  WK_REQUIRE_OR(WICK_NO_MEMORY, context->error, d->slots && d->buffers && d->tensors && d->plan && d->plan_work,
                "no memory for a cpu delegate of %u steps", (unsigned)h->step_count);
  return WICK_OK;
}

static bool fits(uint64_t first, uint64_t count, uint32_t limit) { return first + count <= limit; }

static bool is_argument_of(const wk_cpu_delegate *d, size_t argument, size_t buffer) {
  return argument < wk_cpu_argument_count(d) && d->arguments[argument].kind == WICK_KIND_TENSOR &&
         d->arguments[argument].index < d->header->view_count &&
         d->views[d->arguments[argument].index].buffer == buffer;
}

static wick_status load_buffer(wick_context *context, wk_cpu_delegate *d, size_t index) {
  const wk_cpu_buffer_record *record = &d->buffer_records[index];
  wk_cpu_buffer *buffer = &d->buffers[index];
  REQUIRE(record->bytes < d->header->row_count, "the size of buffer", index);
  if (record->place == WK_CPU_IN_SCRATCH) {
    buffer->in_scratch = true;
    REQUIRE(
        record->first >= 0 && record->first <= record->last && (uint32_t)record->last <= d->header->step_count,
        "the lifetime of buffer", index);
  } else if (record->place == WK_CPU_IN_ARGUMENT) {
    REQUIRE(is_argument_of(d, record->source, index), "the argument of buffer", index);
  } else {
    REQUIRE(record->place == WK_CPU_IN_DATA && record->source < d->header->text_bytes, "the key of buffer",
            index);
    const void *data;
    WK_TRY(context->named_data(context, d->text + record->source, &data, &buffer->stored_bytes));
    REQUIRE((uintptr_t)data % 8 == 0, "the alignment of buffer", index);
    buffer->data = (char *)data; // check_step lets no step write to it
  }
  return WICK_OK;
}

static bool is_view(const wk_cpu_delegate *d, const wk_cpu_view_record *view) {
  const wk_cpu_header *h = d->header;
  if (view->buffer == WK_CPU_ABSENT) return true;
  if (view->buffer >= h->buffer_count || view->dtype > INT8_MAX ||
      wk_dtype_size((wick_dtype)view->dtype) == 0 || view->rank > WK_MAX_RANK || view->offset >= h->row_count ||
      !fits(view->shape, 2 * (uint64_t)view->rank, h->word_count))
    return false;
  for (uint32_t i = 0; i < 2 * view->rank; i++)
    if (d->words[view->shape + i] >= h->row_count) return false;
  return true;
}

static bool is_argument(const wk_cpu_delegate *d, size_t index) {
  const wk_cpu_argument_record *argument = &d->arguments[index];
  if (argument->kind == WICK_KIND_INT || argument->kind == WICK_KIND_BOOL)
    return argument->index < d->header->row_count;
  if (argument->kind != WICK_KIND_TENSOR || argument->index >= d->header->view_count) return false;
  uint32_t buffer = d->views[argument->index].buffer;
  return buffer != WK_CPU_ABSENT && d->buffer_records[buffer].place == WK_CPU_IN_ARGUMENT &&
         d->buffer_records[buffer].source == index;
}

static bool may_use(const wk_cpu_delegate *d, const wk_cpu_view_record *view, int32_t step, bool writes) {
  const wk_cpu_buffer_record *buffer = &d->buffer_records[view->buffer];
  if (buffer->place == WK_CPU_IN_SCRATCH) return buffer->first <= step && step <= buffer->last;
  return !writes || (buffer->place == WK_CPU_IN_ARGUMENT && buffer->source >= d->header->input_count);
}

static bool takes(int wanted, uint32_t count) { return wanted == WK_CPU_ANY || (uint32_t)wanted == count; }

static wick_status check_step(wick_context *context, const wk_cpu_delegate *d, int32_t index) {
  enum { MAX_OPERANDS = 256 };
  const wk_cpu_step_record *step = &d->steps[index];
  uint64_t operands = (uint64_t)step->input_count + step->output_count, views = operands + step->shown_count;
  WK_REQUIRE_SUPPORT(context->error, step->kind < WK_CPU_STEP_COUNT && d->kernels[step->kind],
                     "the cpu delegate has a step of kind %u, which this build lacks", (unsigned)step->kind);
  const wk_cpu_kernel *kernel = d->kernels[step->kind];
  REQUIRE(views <= MAX_OPERANDS && fits(step->first_view, views, d->header->view_count) &&
              step->output_count > 0 && fits(step->params, step->param_words, d->header->word_count) &&
              takes(kernel->inputs, step->input_count) && takes(kernel->outputs, step->output_count) &&
              takes(kernel->param_words, step->param_words),
          "the counts of step", index);
  const wk_cpu_view_record *view = &d->views[step->first_view];
  for (uint32_t i = 0; i < views; i++) {
    bool writes = i >= step->input_count && i < operands;
    if (i < step->input_count && view[i].buffer == WK_CPU_ABSENT) continue;
    REQUIRE(view[i].buffer != WK_CPU_ABSENT && may_use(d, &view[i], index, writes), "an operand of step",
            index);
  }
  return WICK_OK;
}

wick_status wk_cpu_load(wick_context *context, const void *payload, size_t bytes, wk_cpu_delegate *d) {
  WK_TRY(find_tables(context, payload, bytes, d));
  WK_TRY(allocate_state(context, d));
  for (size_t i = 0; i < d->header->view_count; i++) REQUIRE(is_view(d, &d->views[i]), "view", i);
  for (size_t i = 0; i < wk_cpu_argument_count(d); i++) REQUIRE(is_argument(d, i), "argument", i);
  for (size_t i = 0; i < d->header->buffer_count; i++) WK_TRY(load_buffer(context, d, i));
  for (int32_t i = 0; i < (int32_t)d->header->step_count; i++) WK_TRY(check_step(context, d, i));
  return WICK_OK;
}
