// The run side of the example backend. It uses no heap, files or threads, so it also runs on bare metal.
#include "wick/backend.h"

#include <math.h>
#include <string.h>

#include "backends/example/run/kernels.h"
#include "base/size_program.h"

// Keeps every count of elements and bytes far from overflow.
#define MAX_ELEMENTS (INT64_C(1) << 40)

enum { CHECK_FINITE, FAULT_STEP, FAULT, FAULT_OFFSET };
static const wick_option_spec options[] = {
    [CHECK_FINITE] = {"check_finite",
                      "fail at the first step that gives a NaN or an infinity",
                      {WICK_KIND_BOOL, .b = false}},
    [FAULT_STEP] = {"fault_step",
                    "the step that goes wrong on purpose, in every call; -1 for none",
                    {WICK_KIND_INT, .i = -1},
                    -1,
                    INT32_MAX},
    [FAULT] = {"fault",
               "how it goes wrong: its tensor is offset or NaN, or its scalar has the wrong kind",
               {WICK_KIND_STRING, .s = "offset"},
               .choices = (const char *const[]){"offset", "nan", "wrong_kind", NULL}},
    [FAULT_OFFSET] =
        {"fault_offset", "what the offset fault adds to each element", {WICK_KIND_FLOAT, .f = 1}, -1e30, 1e30},
};

typedef struct {
  wick_value value;
  int64_t sizes[EXAMPLE_MAX_RANK];
  size_t bytes; // of a weight
} held_value;

typedef struct {
  held_value weights[EXAMPLE_OPERANDS], result;
} step_state;

typedef struct {
  const example_header *header;
  const wk_size_row *rows;
  const example_step *steps;
  int64_t *sizes; // the size program's slots
  step_state *states;
} delegate;

// ---- Loading: the payload is checked once, so that running can trust its indices ----

static wick_status check_shape(const delegate *d, const example_shape *shape, wick_error *err) {
  WK_REQUIRE_FILE(err, shape->rank <= EXAMPLE_MAX_RANK, "a tensor has rank %u", (unsigned)shape->rank);
  for (uint32_t i = 0; i < shape->rank; i++)
    WK_REQUIRE_FILE(err, shape->slots[i] < d->header->size_count, "there is no size %u",
                    (unsigned)shape->slots[i]);
  return WICK_OK;
}

static wick_status load_operand(wick_context *context, const delegate *d, uint32_t step, int position) {
  const example_operand *operand = &d->steps[step].in[position];
  uint32_t limit = operand->source == EXAMPLE_INPUT    ? d->header->input_count
                   : operand->source == EXAMPLE_RESULT ? step
                   : operand->source == EXAMPLE_SIZE   ? d->header->size_count
                                                       : 1;
  WK_REQUIRE_FILE(context->error, operand->source < EXAMPLE_SOURCE_COUNT && operand->index < limit,
                  "operand %d of step %u names nothing", position, (unsigned)step);
  if (operand->source != EXAMPLE_WEIGHT) return WICK_OK;
  WK_TRY(check_shape(d, &operand->shape, context->error));
  WK_REQUIRE_FILE(context->error, operand->key[EXAMPLE_KEY_BYTES - 1] == 0, "a weight's key has no end");
  held_value *weight = &d->states[step].weights[position];
  const void *data;
  WK_TRY(context->named_data(context, operand->key, &data, &weight->bytes));
  WK_REQUIRE_FILE(context->error, (uintptr_t)data % sizeof(float) == 0, "the weight %s is misaligned",
                  operand->key);
  weight->value.tensor.data = (void *)data;
  return WICK_OK;
}

static wick_status load_step(wick_context *context, const delegate *d, uint32_t index) {
  const example_step *step = &d->steps[index];
  int64_t output = (int64_t)step->output - d->header->input_count;
  WK_REQUIRE_FILE(context->error, step->op < EXAMPLE_OP_COUNT, "there is no operator %u", (unsigned)step->op);
  WK_REQUIRE_FILE(context->error, step->output == -1 || (output >= 0 && output < d->header->output_count),
                  "argument %d is not an output", (int)step->output);
  for (int i = 0; i < EXAMPLE_OPERANDS; i++) WK_TRY(load_operand(context, d, index, i));
  return check_shape(d, &step->shape, context->error);
}

static wick_status init(wick_context *context, const void *payload, size_t bytes, void **result) {
  const example_header *header = payload;
  wick_error *err = context->error;
  WK_REQUIRE_FILE(err, bytes >= sizeof *header && (uintptr_t)payload % sizeof(double) == 0,
                  "the payload is cut short or misaligned");
  WK_REQUIRE_SUPPORT(err, header->version == EXAMPLE_VERSION, "the payload has version %u; this build reads %d",
                     (unsigned)header->version, EXAMPLE_VERSION);
  uint64_t expected = sizeof *header + (uint64_t)header->size_count * sizeof(wk_size_row) +
                      (uint64_t)header->step_count * sizeof(example_step);
  WK_REQUIRE_FILE(err, bytes == expected, "the payload has %zu bytes; its header says %llu", bytes,
                  (unsigned long long)expected);

  delegate *d = context->allocate(context, sizeof *d);
  int64_t *sizes = context->allocate(context, (header->size_count + 1) * sizeof *sizes);
  step_state *states = context->allocate(context, (header->step_count + 1) * sizeof *states);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, d && sizes && states, "no memory for %u steps",
                (unsigned)header->step_count);
  const wk_size_row *rows = (const wk_size_row *)(header + 1);
  *d = (delegate){header, rows, (const example_step *)(rows + header->size_count), sizes, states};
  for (uint32_t i = 0; i < header->step_count; i++) WK_TRY(load_step(context, d, i));
  *result = d;
  return WICK_OK;
}

// ---- Running: first every size, then the memory, then the steps ----

static bool gives_tensor(const example_step *step) { return step->op < EXAMPLE_ITEM; }

static wick_status set_shape(const delegate *d, const example_shape *shape, held_value *held, wick_error *err) {
  int64_t reach = 1;
  for (uint32_t i = 0; i < shape->rank; i++) {
    int64_t size = held->sizes[i] = d->sizes[shape->slots[i]];
    WK_REQUIRE_OR(WICK_RUN_FAILED, err, size >= 0 && size <= MAX_ELEMENTS / reach,
                  "the size %lld is out of range", (long long)size);
    if (size > 0) reach *= size;
  }
  held->value = (wick_value){
      WICK_KIND_TENSOR, .tensor = {WICK_FLOAT32, (int32_t)shape->rank, held->sizes, held->value.tensor.data}};
  return WICK_OK;
}

static wick_status size_step(wick_context *context, const delegate *d, uint32_t index, const wick_value *args) {
  const example_step *step = &d->steps[index];
  step_state *state = &d->states[index];
  for (int i = 0; i < EXAMPLE_OPERANDS; i++) {
    if (step->in[i].source != EXAMPLE_WEIGHT) continue;
    held_value *weight = &state->weights[i];
    WK_TRY(set_shape(d, &step->in[i].shape, weight, context->error));
    WK_REQUIRE_FILE(context->error,
                    (uint64_t)wk_example_elements(&weight->value) * sizeof(float) == weight->bytes,
                    "the weight %s has the wrong size", step->in[i].key);
  }
  const wick_value *output = step->output >= 0 ? &args[step->output] : NULL;
  WK_REQUIRE_FILE(context->error, !output || (output->kind == WICK_KIND_TENSOR) == gives_tensor(step),
                  "argument %d is of the wrong kind", (int)step->output);
  if (!gives_tensor(step)) return WICK_OK;
  WK_TRY(set_shape(d, &step->shape, &state->result, context->error));
  if (!output) return WICK_OK;
  WK_REQUIRE_FILE(context->error,
                  output->tensor.dtype == WICK_FLOAT32 && output->tensor.rank == (int32_t)step->shape.rank,
                  "argument %d has the wrong dtype or rank", (int)step->output);
  return context->resize(context, (size_t)step->output, state->result.sizes);
}

// Resizing and asking for scratch may move the arguments, so their addresses are read last.
static wick_status place_results(wick_context *context, const delegate *d, const wick_value *args) {
  uint64_t bytes = 0;
  for (uint32_t i = 0; i < d->header->step_count; i++) {
    if (gives_tensor(&d->steps[i]) && d->steps[i].output < 0)
      bytes += example_scratch_bytes((uint64_t)wk_example_elements(&d->states[i].result.value));
    WK_REQUIRE_OR(WICK_NO_MEMORY, context->error, bytes <= SIZE_MAX / 2, "the results do not fit in memory");
  }
  void *scratch = NULL;
  WK_TRY(context->scratch(context, (size_t)bytes, &scratch));
  for (uint32_t i = 0; i < d->header->step_count; i++) {
    wick_value *result = &d->states[i].result.value;
    if (!gives_tensor(&d->steps[i])) continue;
    if (d->steps[i].output >= 0) {
      const wick_value *output = &args[d->steps[i].output];
      WK_REQUIRE_FILE(context->error, wk_example_elements(output) == wk_example_elements(result),
                      "two steps write argument %d", (int)d->steps[i].output);
      result->tensor.data = output->tensor.data;
    } else {
      result->tensor.data = scratch;
      if (bytes) scratch = (char *)scratch + example_scratch_bytes((uint64_t)wk_example_elements(result));
    }
  }
  return WICK_OK;
}

static wick_value operand_value(const delegate *d, uint32_t step, int position, const wick_value *args) {
  const example_operand *operand = &d->steps[step].in[position];
  switch (operand->source) {
    case EXAMPLE_INPUT: return args[operand->index];
    case EXAMPLE_RESULT: return d->states[operand->index].result.value;
    case EXAMPLE_WEIGHT: return d->states[step].weights[position].value;
    case EXAMPLE_SIZE: return (wick_value){WICK_KIND_INT, .i = d->sizes[operand->index]};
    case EXAMPLE_NUMBER: return (wick_value){WICK_KIND_FLOAT, .f = operand->number};
    default: return (wick_value){WICK_KIND_NONE};
  }
}

static void plant_fault(wick_context *context, wick_value *result) {
  const char *fault = context->option(context, FAULT).s;
  if (strcmp(fault, "wrong_kind") == 0) {
    if (result->kind != WICK_KIND_TENSOR)
      *result = (wick_value){result->kind == WICK_KIND_FLOAT ? WICK_KIND_INT : WICK_KIND_FLOAT, .i = 0};
    return;
  }
  float offset = strcmp(fault, "nan") == 0 ? NAN : (float)context->option(context, FAULT_OFFSET).f;
  for (int64_t i = wk_example_elements(result); i-- > 0;) ((float *)result->tensor.data)[i] += offset;
}

static wick_status check_finite(const wick_value *result, wick_error *err) {
  for (int64_t i = 0, count = wk_example_elements(result); i < count; i++) {
    float element = ((const float *)result->tensor.data)[i];
    WK_REQUIRE_OR(WICK_RUN_FAILED, err, isfinite(element), "element %lld is %g", (long long)i, (double)element);
  }
  return WICK_OK;
}

static wick_status run_step(wick_context *context, const delegate *d, uint32_t index, wick_value *args) {
  const example_step *step = &d->steps[index];
  wick_value in[EXAMPLE_OPERANDS], *result = &d->states[index].result.value;
  for (int i = 0; i < EXAMPLE_OPERANDS; i++) in[i] = operand_value(d, index, i, args);

  if (context->step_begins) context->step_begins(context, (int32_t)index);
  WK_TRY(wk_example_compute(step, in, result, context->error));
  if (context->option(context, FAULT_STEP).i == index) plant_fault(context, result);
  if (context->step_ends) {
    uint64_t elements = (uint64_t)wk_example_elements(result);
    for (int i = 0; i < EXAMPLE_OPERANDS; i++) elements += (uint64_t)wk_example_elements(&in[i]);
    context->step_ends(context, (int32_t)index, wk_example_flops(step, in, result), elements * sizeof(float));
  }
  if (context->step_result) context->step_result(context, (int32_t)index, 0, result);

  if (!gives_tensor(step) && step->output >= 0) args[step->output] = *result;
  return context->option(context, CHECK_FINITE).b ? check_finite(result, context->error) : WICK_OK;
}

static wick_status execute(wick_context *context, void *self, wick_value *args, size_t count) {
  const delegate *d = self;
  const example_header *header = d->header;
  WK_REQUIRE_FILE(context->error, count == (uint64_t)header->input_count + header->output_count,
                  "the call has %zu arguments, which is not what its payload says", count);
  WK_TRY(wk_run_size_program(d->rows, header->size_count, args, header->input_count, d->sizes, context->error));
  for (uint32_t i = 0; i < header->step_count; i++) WK_TRY(size_step(context, d, i, args));
  WK_TRY(place_results(context, d, args));
  for (uint32_t i = 0; i < header->step_count; i++) {
    wick_status status = run_step(context, d, i, args);
    if (status == WICK_OK) continue;
    context->failed_step = (int32_t)i;
    return status;
  }
  return WICK_OK;
}

const wick_backend wick_backend_example = {.size = sizeof(wick_backend),
                                           .name = EXAMPLE_NAME,
                                           .options = options,
                                           .option_count = WK_COUNT(options),
                                           .init = init,
                                           .execute = execute};
