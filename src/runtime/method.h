// A loaded method, as the runtime's files and the hosted layer share it.
#pragma once

#include "base/overlap.h"
#include "base/records.h"
#include "base/size_program.h"
#include "ops/schema.h"
#include "runtime/program.h"
#include "runtime/registry.h"
#include "runtime/tracer.h"

// Memory that tensors live in. Those that share some see it move together.
typedef struct {
  uint8_t *data;
  size_t capacity;
  bool read_only;
  bool may_grow; // then it is one of the method's `buffers`
  bool taken; // it is dead, and another buffer has its memory: still safe to read, but not to write
  bool is_state; // it holds one of the model's buffers, which last from call to call
} wk_span;

// A tensor of the plan, at its current sizes.
typedef struct {
  wk_span *span; // `own`, a buffer, or after a view another tensor's
  wk_span own;
  size_t bytes;
  int64_t *sizes; // `rank` of them, then as many strides
  const uint8_t *order; // as in wk_file_tensor
  uint8_t dtype, rank;
  bool dynamic;
  bool has_first_value; // in the file, to be copied to `own`
  bool unplanned; // neither the plan nor an instruction gives it memory, so `own` is allocated for it
  bool overwritten; // some kernel writes it in place
  bool is_input;
  bool pinned; // to the method's own memory, were it an input
} wk_held;

// A value of the plan. Loading checks that one never changes between being a tensor, a number and anything
// else, so running need not.
typedef struct wk_slot {
  uint8_t kind; // a wk_kind
  bool computed; // a number that instructions write, not a literal
  uint32_t count; // of a list
  union {
    wk_held *tensor;
    int64_t i; // or a bool, as 0 or 1
    double f;
    const char *s;
    struct wk_slot **items; // NULL for None
  };
} wk_slot;

// A kernel with its schema read.
typedef struct {
  const wk_op *op;
  wk_execute_fn *execute;
  wk_param_form *params;
  int param_count, listed_count; // the second leaves out those that a file does not list
  wk_returns returns;
  int result_count;
} wk_operator;

typedef struct {
  wk_settings *settings;
  void *state; // what init made
} wk_loaded_delegate;

struct wk_instruction {
  wk_execute_fn *execute;
  wk_slot **args;
  uint32_t arg_count;
  uint32_t target; // of a jump
  const wk_operator *kernel;
  const wk_loaded_delegate *delegate;
  wk_span *scratch; // a delegate's, or NULL
};

typedef struct {
  uint32_t slot; // of the size program
  const char *text;
} wk_size_rule;

// An input that may be read where the caller has it.
typedef struct {
  wk_span lent, *home;
} wk_loan;

typedef struct {
  wick_port port;
  wk_slot *slot;
  bool frozen;
  bool any_scalar; // a stock file's Null: a symbolic number, or None
  bool written;
  wk_size_rule *rules; // for each dimension, or for an integer; NULL if there are none
  wk_loan *loan; // NULL if it is always copied
} wk_method_port;

// An input that the model changes, and the output of the plan that is its new value.
typedef struct {
  uint32_t input;
  const wk_slot *value;
} wk_written_input;

// The hosted layer's side of a method: what needs a heap while it runs.
typedef struct wk_host wk_host;
struct wk_host {
  // Gives one of the method's buffers room for `bytes`, and with `keep` its present contents.
  wick_status (*grow)(wk_host *host, wk_span *buffer, size_t bytes, bool keep, wick_error *err);
  // Memory to copy inputs through, valid until the next call of this; NULL if there is none.
  void *(*stage)(wk_host *host, size_t bytes);
  void (*run_begins)(wk_host *host); // may move every buffer, but the last run's outputs stay readable
  bool (*holds_outputs)(wk_host *host, const void *data); // whether `data` is in memory that buffers have left
  void (*inputs_taken)(wk_host *host); // frees that memory
  void (*run_ends)(wk_host *host);
  void (*clear_state)(void *data, size_t bytes); // zeroes the state arena; may be NULL
};

struct wick_method {
  const wick_program *program;
  uint32_t index; // among the program's plans
  wk_allocator allocator;
  wk_host *host; // NULL without a heap
  wk_tracer *tracer;

  wick_method *state_owner; // itself, or the method whose state it shares
  void *saved_state; // the state arena as this run found it; NULL if that is large, or there is no heap
  wk_span *arenas; // by memory id
  wk_span *buffers; // of the work arena, if it can grow
  wk_slot *slots;
  wk_slot *first_slots; // what each run starts from; NULL if no instruction moves or jumps
  wk_instruction *instructions;
  wk_loaded_delegate *delegates;
  wk_settings *backends;
  const wick_part *parts[WK_PART_COUNT]; // those that it needs
  const wk_delegation *delegation; // the registry's
  uint32_t arena_count, buffer_count, slot_count, instruction_count, delegate_count;

  wk_method_port *inputs, *outputs; // the model's own
  wk_written_input *written_inputs;
  wk_size_row *size_rows;
  int64_t *size_slots;
  wk_size_rule *guards;
  uint32_t input_count, output_count, written_count, size_count, guard_count;

  void *call_memory; // for the arguments of one instruction
  size_t call_bytes;
  uint32_t current, next; // instructions
  int32_t failed_step;
  uint32_t named_hint;
  uint64_t random, saved_random, seed, loops_left, loop_limit;
  bool (*is_cancelled)(void *user);
  void *user;
  bool has_outputs;
  bool mid_update; // of a state's owner: a run has begun to write the state, and has not succeeded
};

// A small build has no hosted layer, and so leaves out the code that these guard.
static inline wk_host *wk_host_of(const wick_method *method) { return WK_SMALL ? NULL : method->host; }
static inline wk_tracer *wk_tracer_of(const wick_method *method) { return WK_SMALL ? NULL : method->tracer; }
static inline bool wk_can_grow(const wick_method *method) { return !WK_SMALL && method->buffers; }

// The state arena; NULL if there is none.
static inline const wk_span *wk_state_of(const wick_method *method) {
  return method->arena_count > WK_ARENA_STATE ? &method->arenas[WK_ARENA_STATE] : NULL;
}
static inline bool wk_is_cancelled(const wick_method *method) {
  return method->is_cancelled && method->is_cancelled(method->user);
}

// The method owns `allocator` once this succeeds. `options` are at this build's size, and name a registry.
// `work` allocates the work arena of a method that can grow.
wick_status wk_method_start(const wick_program *program, const char *name, const wick_method_options *options,
                            wk_allocator allocator, const wk_allocator *work, wick_method **method,
                            wick_error *err);
// The method's table in one of the program's records, or an absent one. `slot` is that of the list of methods.
wk_table wk_method_record(const wick_method *method, wk_bytes record, int slot, wk_flat *flat);
wk_table wk_method_plan(const wick_method *method, wk_flat *flat);

// ---- values.c ----
_Static_assert((int)WK_INT == WICK_KIND_INT && (int)WK_FLOAT == WICK_KIND_FLOAT &&
                   (int)WK_BOOL == WICK_KIND_BOOL,
               "a number has one kind inside and outside");
static inline bool wk_is_number(const wk_slot *slot) { return slot->kind >= WK_INT && slot->kind <= WK_BOOL; }
static inline bool wk_is_backed(const wk_held *held) { return held->bytes <= held->span->capacity; }
void wk_view_held(const wk_held *held, wk_tensor *tensor);
wick_value wk_slot_value(const wk_slot *slot); // a list gives None
void wk_set_number(wk_slot *slot, const wick_value *number);
wk_text wk_value_text(const wick_value *value); // a tensor's type, or a scalar
void wk_copy_tensor(const wick_tensor *to, const wick_tensor *from); // of one type
// Gives `held` new sizes, without regard to its memory.
wick_status wk_set_sizes(wk_held *held, const int64_t *sizes, wick_error *err);
// Makes `span` ready to have `bytes` written. It keeps its contents if it need not move, or with `keep`.
wick_status wk_reserve(wick_method *method, wk_span *span, size_t bytes, bool keep, wick_error *err);

// ---- state.c ----
// Makes room for `saved_state`, if the state is small enough to copy in each run unnoticed.
wick_status wk_allow_undo(wick_method *method, wick_error *err);
void wk_save_state(wick_method *method);
// After a failed run: puts the state back if it can, and else adds to the message that it needs a reset.
void wk_undo_run(wick_method *method, wick_error *err);

// ---- loans.c ----
// Points an input, which has its sizes, at the caller's memory or else at its own. Returns whether the former.
bool wk_borrow_input(const wick_method *method, const wk_method_port *input, const wick_tensor *given);

// ---- The instructions ----
wk_execute_fn wk_call_kernel, wk_move, wk_jump_if_false;
// The slots of a kernel call's results.
wk_slot *const *wk_call_results(const wk_instruction *instruction, uint32_t *count);
// Fills a kernel call's arguments, and makes room for its results, in the method's call memory.
wick_status wk_gather_call(wick_method *method, const wk_instruction *instruction, wk_call *call,
                           wick_error *err);

// What a backend or a custom kernel is called with.
typedef struct {
  wick_context public;
  wick_method *method;
  const wk_loaded_delegate *delegate; // NULL for a custom kernel
  bool loading;
  bool resized; // some output, which is how the runtime learns what the call writes
  wick_value *args;
  wk_slot *const *slots; // of args[first_slot] and on
  size_t first_slot, arg_count;
} wk_context;
void wk_start_context(wk_context *context, wick_method *method, const wk_loaded_delegate *delegate,
                      wick_error *err);
// Makes an argument of a slot. An output may still have the sizes of an earlier call but no longer the memory;
// it is passed as empty.
wick_status wk_pass_arg(const wk_slot *slot, wick_value *arg, wick_error *err);

// ---- inputs.c and blame.c ----
wick_status wk_check_inputs(const wick_method *method, const wick_value *inputs, size_t count, wick_error *err);
// The numbers that limits and rules apply to: a tensor's sizes, or an integer itself.
static inline const int64_t *wk_limited_numbers(const wk_method_port *input, const wick_value *given,
                                                int *count) {
  bool tensor = given->kind == WICK_KIND_TENSOR;
  *count = tensor ? given->tensor.rank : input->port.min_sizes != NULL;
  return tensor ? given->tensor.sizes : &given->i;
}
// Adds the current instruction, its arguments and its source line to a failure's message.
void wk_blame(const wick_method *method, wick_error *err);
// An instruction's innermost frame. It is absent unless the file is a stock one that was asked for frames.
wk_table wk_stock_frame(const wick_method *method, uint32_t instruction, wk_flat *flat);
