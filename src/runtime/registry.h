// The kernels and backends that methods may use, and the values of the backends' options.
#pragma once

#include "base/flat.h"
#include "ops/op.h"
#include "runtime/allocator.h"
#include "wick/backend.h"

enum { WK_MAX_OPTION_TEXT = 255 }; // bytes in a string option

// A backend with its options' values. A string has room for the longest.
typedef struct wk_settings {
  wick_backend backend; // at this build's size
  const wick_backend *given;
  wick_value *values;
  void *shared; // in a method: the slot that the backend's delegates share
  struct wk_settings *next;
} wk_settings;

typedef struct wk_instruction wk_instruction;
typedef wick_status wk_execute_fn(wick_method *method, const wk_instruction *instruction, wick_error *err);

// Some kernels, and how to call them.
typedef struct wk_kernels {
  const wk_op *const *ops; // ends in NULL
  wk_execute_fn *execute; // NULL for built-in kernels
  struct wk_kernels *next;
} wk_kernels;

// All that serves backends. Only adding one refers to it, so a firmware with none links none of it.
typedef struct wk_loader wk_loader;
typedef struct {
  wick_status (*check_options)(const wick_registry *registry, const wick_option *options, size_t count,
                               wick_error *err);
  wick_status (*load_call)(wk_loader *loader, wk_table call, wk_instruction *instruction);
  wick_status (*start)(wk_loader *loader);
  void (*close)(wick_method *method);
} wk_delegation;
extern const wk_delegation wk_delegates;

typedef enum {
  WK_DYNAMIC_SIZES,
  WK_CONTROL_FLOW,
  WK_WRITTEN_INPUTS,
  WK_INITIAL_STATE,
  WK_PART_COUNT
} wk_part_id;
typedef wick_status wk_run_hook(wick_method *method, const wick_value *inputs, wick_error *err);
struct wick_part {
  wk_part_id id;
  wick_status (*load)(wk_loader *loader); // once the rest of the method is loaded
  wk_run_hook *hooks[2]; // before and after a run; either may be NULL
};
const char *wk_part_name(wk_part_id id); // as wick.h has it

// In both lists the newest comes first.
struct wick_registry {
  wk_kernels *kernels;
  wk_settings *backends;
  const wick_part *parts[WK_PART_COUNT];
  const wk_delegation *delegation; // NULL if there are no backends
  wk_allocator allocator;
};

// The registry owns `allocator` once this succeeds.
wick_status wk_registry_start(const wk_op *const *ops, wk_allocator allocator, wick_registry **registry,
                              wick_error *err);
// The kernel that a file calls `name.overload`, or NULL.
const wk_op *wk_find_kernel(const wick_registry *registry, const char *name, const char *overload,
                            wk_execute_fn **execute);
wk_settings *wk_find_backend(wk_settings *list, const char *name);

// Puts new settings for `backend` at the head of `*list`: a copy of `values`, or if that is NULL the defaults.
wick_status wk_add_settings(wk_settings **list, const wick_backend *backend, const wick_value *values,
                            const wk_allocator *allocator, wick_error *err);
wick_status wk_check_options(const wick_registry *registry, const wick_option *options, size_t count,
                             wick_error *err);
// Stores checked options in those of their backends that are in `list`.
void wk_apply_options(wk_settings *list, const wick_option *options, size_t count);

const char *wk_kind_name(wick_kind kind); // "an integer"
