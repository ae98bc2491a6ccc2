// Extending the runtime: the run side of a backend, which executes a delegate's payload, and custom operators.
// docs/backends.md and docs/c-api.md are the walk-throughs.
#ifndef WICK_BACKEND_H
#define WICK_BACKEND_H

#include "wick/wick.h"

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default) // all else in the library is hidden
#endif

// Whether a struct that starts with its size is new enough to have `field`.
#define WICK_HAS(object, field) \
  ((object)->size >= (size_t)((const char *)(&(object)->field + 1) - (const char *)(object)))

// What the runtime lends a backend for the length of one call. Fields are only ever added, at the end.
typedef struct wick_context wick_context;
struct wick_context {
  size_t size;
  wick_error *error; // where a failing call says why; may be NULL
  // A slot for what this backend's delegates share within one method, such as threads. It starts as NULL.
  void **shared;

  // During init: zeroed memory, aligned to 64 bytes, that lives as long as the method. NULL if there is none.
  void *(*allocate)(wick_context *context, size_t bytes);
  // Read-only bytes that live as long as the program. In files that Wick wrote they are aligned to 64.
  wick_status (*named_data)(wick_context *context, const char *key, const void **data, size_t *bytes);
  // The value in force of the backend's option at `index` in its table, already checked.
  wick_value (*option)(wick_context *context, size_t index);

  // During execute: sets the sizes of the tensor at `args[index]`, which may move its data.
  wick_status (*resize)(wick_context *context, size_t index, const int64_t *sizes);
  // During execute: memory, aligned to 64 bytes, that is the backend's until the call returns. Ask once a call.
  wick_status (*scratch)(wick_context *context, size_t bytes, void **data);
  // Before failing, set this to the step at fault, so that the message can name its source line.
  int32_t failed_step;

  // NULL unless the run is traced. Call them on the thread that called execute.
  void (*step_begins)(wick_context *context, int32_t step);
  void (*step_ends)(wick_context *context, int32_t step, uint64_t flops, uint64_t bytes);
  // NULL unless values are wanted. Pass each result of a step with its logical sizes; strides give the layout.
  void (*step_result)(wick_context *context, int32_t step, int32_t result, const wick_value *value);

  // NULL unless the run can be cancelled. Ask between steps, on the thread that called execute, and return
  // WICK_CANCELLED if it is true.
  bool (*is_cancelled)(wick_context *context);
  // Before failing, set this if nothing has been written to any output. An output may be one of the model's
  // buffers, and a method whose buffers may be half updated needs a reset.
  bool outputs_untouched;
};

// An option that a backend takes. The runtime checks, stores and lists values by this description.
typedef struct wick_option_spec {
  const char *key;
  const char *help;
  wick_value initial; // the default, which also gives the type
  double min, max; // of a number
  const char *const *choices; // of a string, ending in NULL; NULL accepts any
} wick_option_spec;

typedef struct wick_backend {
  size_t size;
  const char *name; // the delegate's id in a file, and the backend's name in options
  const wick_option_spec *options;
  size_t option_count;

  // Checks a payload in full and prepares it. The payload outlives `*delegate`. After a failure the runtime
  // does not call destroy for it.
  wick_status (*init)(wick_context *context, const void *payload, size_t bytes, void **delegate);
  // `args` holds the inputs, then the outputs. Resize each output tensor, then fill it; store each scalar
  // output in its slot, keeping the slot's kind. Tensors are dense and row-major unless they have strides.
  wick_status (*execute)(wick_context *context, void *delegate, wick_value *args, size_t count);
  void (*destroy)(wick_context *context, void *delegate); // may be NULL
} wick_backend;

// `backend` is not copied. It hides an earlier one of the same name.
wick_status wick_registry_add_backend(wick_registry *registry, const wick_backend *backend, wick_error *error);
// For listing backends and their options: NULL past the last.
const wick_backend *wick_registry_backend(const wick_registry *registry, size_t index);

// The kernel of an operator that the application defines.
typedef struct wick_custom_op {
  size_t size;
  const char *schema; // as PyTorch has it: "mylib::scale(Tensor x, float factor) -> Tensor"
  // Called as a backend's execute is, with the schema's arguments and then its results, which are tensors.
  // A list of numbers comes as a tensor of one dimension: int64, or float64 for a float[].
  wick_status (*run)(wick_context *context, void *user, wick_value *args, size_t count);
  void *user;
} wick_custom_op;

// `op` is copied, and so is its schema. It hides an earlier kernel of the same name.
wick_status wick_registry_add_op(wick_registry *registry, const wick_custom_op *op, wick_error *error);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif
#ifdef __cplusplus
}
#endif
#endif
