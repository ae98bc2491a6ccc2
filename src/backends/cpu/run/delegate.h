// A loaded cpu delegate.
#pragma once

#include "backends/cpu/run/step.h"
#include "base/size_program.h"
#include "plan/plan.h"
#include "wick/backend.h"

typedef struct {
  char *data;
  uint64_t bytes; // at the current shapes
  size_t stored_bytes; // of named data
  bool in_scratch; // an argument is too, if the caller's tensor is not dense
} wk_cpu_buffer;

typedef struct {
  // In the payload, and checked by wk_cpu_load.
  const wk_cpu_header *header;
  const wk_size_row *rows;
  const wk_cpu_buffer_record *buffer_records;
  const wk_cpu_view_record *views;
  const wk_cpu_step_record *steps;
  const wk_cpu_argument_record *arguments;
  const uint32_t *words;
  const char *text;

  const wk_cpu_kernel *const *kernels;
  wk_cpu_team *team;

  // For the current shapes.
  bool shaped, planned;
  bool bound; // every view has its data, and no buffer has moved since
  int64_t *slots;
  wk_cpu_buffer *buffers;
  wk_tensor *tensors; // one for each view
  wk_buffer *plan; // one for each buffer
  void *plan_work;
  uint64_t scratch_bytes;
} wk_cpu_delegate;

// Checks all that does not depend on shapes, finds the weights, and allocates the rest. Set `kernels` first.
wick_status wk_cpu_load(wick_context *context, const void *payload, size_t bytes, wk_cpu_delegate *d);

// Works out and checks every view and step for these inputs, unless they have the last call's shapes.
wick_status wk_cpu_shape(wick_context *context, wk_cpu_delegate *d, const wick_value *args);
// Places the buffers that are in scratch.
wick_status wk_cpu_plan(wk_cpu_delegate *d, wick_error *err);

wk_cpu_call wk_cpu_call_of(const wk_cpu_delegate *d, const wk_cpu_step_record *step, wick_error *err);

static inline size_t wk_cpu_argument_count(const wk_cpu_delegate *d) {
  return (size_t)d->header->input_count + d->header->output_count;
}
