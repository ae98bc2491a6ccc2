// Wick: compile a torch.export file and run it. docs/c-api.md is the guide.
//
// A call that can fail returns a status and, unless `error` is NULL, a message that names the cause.
// An options struct starts with its own size: set `.size = sizeof options` and leave the rest zero for the
// defaults. Passing NULL means all defaults.
#ifndef WICK_WICK_H
#define WICK_WICK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#ifdef __GNUC__
#pragma GCC visibility push(default) // all else in the library is hidden
#endif

#define WICK_VERSION "0.1.0"

typedef enum wick_status {
  WICK_OK = 0,
  WICK_BAD_FILE = 1, // damaged, or not the kind of file asked for
  WICK_BAD_INPUT = 2, // an input or argument that the model or the call does not accept
  WICK_UNSUPPORTED = 3, // valid, but beyond this build: an operator, a dtype, a limit
  WICK_NO_MEMORY = 4,
  WICK_IO_FAILED = 5,
  WICK_NOT_FOUND = 6, // no such method, target or named data
  WICK_RUN_FAILED = 7, // an operator, a backend or one of the model's own asserts failed
  WICK_UNKNOWN_BACKEND = 8,
  WICK_UNKNOWN_OPTION = 9,
  WICK_WRONG_TYPE = 10,
  WICK_OUT_OF_RANGE = 11,
  WICK_CANCELLED = 12, // the caller's is_cancelled said so
} wick_status;

typedef struct wick_error {
  char text[1024];
} wick_error;

// ---- Values ----

// Numbered as in a .pte file.
typedef enum wick_dtype {
  WICK_UINT8 = 0,
  WICK_INT8 = 1,
  WICK_INT16 = 2,
  WICK_INT32 = 3,
  WICK_INT64 = 4,
  WICK_FLOAT16 = 5,
  WICK_FLOAT32 = 6,
  WICK_FLOAT64 = 7,
  WICK_COMPLEX64 = 9,
  WICK_COMPLEX128 = 10,
  WICK_BOOL = 11,
  WICK_BFLOAT16 = 15,
  WICK_UINT16 = 27,
  WICK_UINT32 = 28,
} wick_dtype;

// A view of memory that someone else owns.
typedef struct wick_tensor {
  wick_dtype dtype;
  int32_t rank;
  const int64_t *sizes;
  void *data;
  const int64_t *strides; // in elements; NULL means dense and row-major
} wick_tensor;

typedef enum wick_kind {
  WICK_KIND_TENSOR = 0,
  WICK_KIND_NONE = 1,
  WICK_KIND_INT = 2,
  WICK_KIND_FLOAT = 3,
  WICK_KIND_BOOL = 4,
  WICK_KIND_STRING = 5,
} wick_kind;

typedef struct wick_value {
  wick_kind kind;
  union {
    wick_tensor tensor;
    int64_t i;
    double f;
    bool b;
    const char *s;
  };
} wick_value;

// One setting of one backend, such as {"cpu", "threads", {.kind = WICK_KIND_INT, .i = 4}}.
typedef struct wick_option {
  const char *backend;
  const char *key;
  wick_value value;
} wick_option;

// ---- Running ----

typedef struct wick_program wick_program; // a checked .pte: read-only, so threads may share it
typedef struct wick_method wick_method; // one method's memory and state, for one thread at a time
typedef struct wick_registry wick_registry; // the kernels and backends that a method may use

typedef struct wick_program_options {
  size_t size;
  const char *weights_path; // the .ptd that holds the program's weights, if it has one
  bool skip_weight_checksums; // check all else, and so read no weight until a run does
  bool load_by_copy; // read the files into memory, so that they may then be overwritten
} wick_program_options;

typedef struct wick_method_options {
  size_t size;
  const wick_registry *registry; // must outlive the method; NULL: every built-in kernel and backend
  const wick_option *options; // for this load only, over the registry's; copied
  size_t option_count;
  wick_method *share_state_with; // a method of the same program whose buffers this one uses; close it last
  uint64_t seed; // for random operators
  uint64_t loop_limit; // the most loop iterations in one run; 0 means ten million
  // Asked by the thread in wick_run before each instruction and each step of a delegate, so keep it quick.
  // True ends that run with WICK_CANCELLED.
  bool (*is_cancelled)(void *user);
  void *user;
} wick_method_options;

// Maps a .pte file and checks it, against its checksums if Wick wrote it. Close its methods before the program.
wick_status wick_program_open(const char *path, const wick_program_options *options, wick_program **program,
                              wick_error *error);
void wick_program_close(wick_program *program);
size_t wick_program_method_count(const wick_program *program);
const char *wick_program_method_name(const wick_program *program, size_t index);

// A NULL name means "forward".
wick_status wick_method_open(const wick_program *program, const char *name, const wick_method_options *options,
                             wick_method **method, wick_error *error);
void wick_method_close(wick_method *method);

// Owned by the method. Later versions may add fields.
typedef struct wick_port {
  const char *name;
  wick_value value; // the kind; a tensor's dtype, rank and planned sizes; a frozen scalar's value
  const int64_t *min_sizes, *max_sizes; // a tensor input's accepted range; INT64_MAX where it has no maximum
} wick_port;

size_t wick_input_count(const wick_method *method);
size_t wick_output_count(const wick_method *method);
// Never NULL: past the last, the kind is WICK_KIND_NONE.
const wick_port *wick_input_port(const wick_method *method, size_t index);
const wick_port *wick_output_port(const wick_method *method, size_t index);

// Checks the inputs and runs the method. An input is written only if the model changes it in place.
// A failed call changes no buffer, or else later calls fail until wick_reset.
wick_status wick_run(wick_method *method, const wick_value *inputs, size_t count, wick_error *error);
// An output of the last run, valid until the next. Its kind is WICK_KIND_NONE if there is none.
wick_value wick_output(const wick_method *method, size_t index);
// Puts the model's buffers back to their initial values.
void wick_reset(wick_method *method);

// ---- Kernels, backends and their options ----

// A registry of every built-in kernel and backend. wick/backend.h adds your own.
wick_status wick_registry_open(wick_registry **registry, wick_error *error);
void wick_registry_close(wick_registry *registry);

// Sets all of the options or none, for the methods that are opened later. Strings are copied.
wick_status wick_registry_set_options(wick_registry *registry, const wick_option *options, size_t count,
                                      wick_error *error);
// A string stays valid until the option is next set.
wick_status wick_registry_get_option(const wick_registry *registry, const char *backend, const char *key,
                                     wick_value *value, wick_error *error);

// ---- Running with no heap or files ----

// The caller's memory. Each _load call takes what it needs from `used` on; a failed one takes nothing.
typedef struct wick_memory {
  void *data;
  size_t bytes;
  size_t used;
} wick_memory;

// As the _open calls, whose _close calls serve here too. `memory` and the bytes must outlive what is loaded.
// A file's bytes are used in place, and should be aligned to 64. Options about files have no effect.
wick_status wick_program_load(const void *pte, size_t bytes, const wick_program_options *options,
                              wick_memory *memory, wick_program **program, wick_error *error);
// Gives a program the .ptd that holds its weights, before any of its methods is loaded.
wick_status wick_program_add_weights(wick_program *program, const void *ptd, size_t bytes, wick_error *error);
typedef struct wick_kernel wick_kernel; // a built-in kernel; the end of this file has them, and the parts
// `kernels` ends in NULL and is not copied. The registry starts with no backends and no parts.
wick_status wick_registry_load(const wick_kernel *const *kernels, wick_memory *memory, wick_registry **registry,
                               wick_error *error);
// What only some models need of the runtime, so that firmware for the others does not link it.
typedef struct wick_part wick_part;
void wick_registry_add_part(wick_registry *registry, const wick_part *part);
// The options must name a registry.
wick_status wick_method_load(const wick_program *program, const char *name, const wick_method_options *options,
                             wick_memory *memory, wick_method **method, wick_error *error);

// ---- Compiling ----

typedef struct wick_method_source {
  const char *name; // the method's name in the program
  const char *path;
} wick_method_source;

// The maximum of one dimension of an input, or of an integer input (then `dim` is 0).
typedef struct wick_bound {
  const char *input; // its name, or its position in decimal
  int32_t dim;
  int64_t max;
} wick_bound;

// One call of the float model, for quantising to learn from and measure on. Samples run in order, and share
// state.
typedef struct wick_sample {
  const char *name; // for messages; may be NULL
  const char *method; // NULL means "forward"
  const wick_value *inputs; // as wick_run takes them, but never written; NULL has load_sample make them
  size_t input_count;
} wick_sample;

typedef struct wick_compile_options {
  size_t size;
  const char *target; // "cpu" by default; several, joined by commas, in order of preference
  const wick_method_source *methods; // beside the model's own
  size_t method_count;
  const wick_bound *bounds;
  size_t bound_count;
  const char *const *custom_ops; // schemas of the operators whose kernels the application registers
  size_t custom_op_count;
  const char *weights_path; // write the weights to this .ptd, not into the program
  const char *source_weights_path; // the .ptd of a model that is itself a .pte
  bool skip_weight_checksums, load_by_copy; // for such a model, as in wick_program_options
  const char *dump_dir; // write the graph as text here after each stage
  bool strict; // fail if any operator is left off the target
  bool strip; // leave source paths and text out of the file
  bool small; // prefer a small file to the last of the speed
  bool channels_last; // the methods take and give each 4-d tensor as [batch, height, width, channel]
  const char *quantize; // "int8", which needs samples, "int8-dynamic", "int4" or "float16"; NULL for none
  const wick_sample *samples;
  size_t sample_count;
  const char *const *keep_float; // the modules to leave unquantised, as shell patterns: "layer1.*"
  size_t keep_float_count;
  double min_sqnr_db; // unless 0, keep the worst layers in float until every output is this good on the samples
  // For more samples than fit in memory: sets each of the method's inputs, which must last until the next call.
  wick_status (*load_sample)(void *user, size_t index, const wick_method *method, wick_value *inputs,
                             wick_error *error);
  bool int8_io; // a quantised method takes and gives its integers; methods such as input0_scale give the grids
  // For an Ethos-U.
  const char *memory_mode; // as Vela names it; NULL: ExecuTorch's default for the NPU
  int64_t sram_bytes; // the most that one delegate may use; 0: no limit
  const char *const *vela_flags; // passed on after Wick's own
  size_t vela_flag_count;
  void (*on_note)(void *user, const char *text); // something that the user should know
  void (*on_progress)(void *user, const char *stage, double fraction);
  bool (*is_cancelled)(void *user); // asked often; true ends the compile with WICK_CANCELLED
  void *user;
} wick_compile_options;

// Compiles a .pt2, or a .pte that ExecuTorch wrote. On failure an existing output file is left as it was.
wick_status wick_compile(const char *model_path, const char *output_path, const wick_compile_options *options,
                         wick_error *error);
// Opens any model: what needs compiling is compiled in memory, and a .pte that Wick wrote is opened as it is.
wick_status wick_compile_and_open(const char *model_path, const wick_compile_options *options,
                                  wick_program **program, wick_error *error);

// ---- Generating text. docs/generate.md is the guide. ----

typedef struct wick_tokenizer wick_tokenizer; // read-only, so threads may share it
typedef struct wick_conversation wick_conversation; // one text and its cache, for one thread at a time

// Reads a tokenizer.json, and the stop tokens and chat template from the files beside it.
wick_status wick_tokenizer_open(const char *path, wick_tokenizer **tokenizer, wick_error *error);
void wick_tokenizer_close(wick_tokenizer *tokenizer);

// Each fails with WICK_OUT_OF_RANGE if `capacity` is too small, and even then sets `*count` or `*length`.
// Text is UTF-8. wick_detokenize writes a zero byte after it, which `*length` leaves out.
wick_status wick_tokenize(const wick_tokenizer *tokenizer, const char *text, size_t length, int32_t *tokens,
                          size_t capacity, size_t *count, wick_error *error);
wick_status wick_detokenize(const wick_tokenizer *tokenizer, const int32_t *tokens, size_t count, char *text,
                            size_t capacity, size_t *length, wick_error *error);

typedef struct wick_conversation_options {
  size_t size;
  const char *method; // NULL means "forward"
  const wick_method_options *method_options;
  bool chat; // each prompt is a user's turn, and each reply the assistant's
  const char *system_prompt; // of a chat; NULL: the chat template's default
  size_t context; // the most tokens in all; 0: what the model's cache holds
  size_t chunk; // the most tokens of a prompt in one run; 0 means 256
  uint64_t seed; // for sampling
} wick_conversation_options;

// Opens a method of its own. Close the conversation before the program and the tokeniser.
wick_status wick_conversation_open(const wick_program *program, const wick_tokenizer *tokenizer,
                                   const wick_conversation_options *options, wick_conversation **conversation,
                                   wick_error *error);
void wick_conversation_close(wick_conversation *conversation);
// Forgets all that was said, and starts from the seed again.
void wick_conversation_reset(wick_conversation *conversation);

typedef struct wick_generate_options {
  size_t size;
  size_t max_tokens; // 0: no limit
  double temperature; // 0: always the most likely token
  size_t top_k; // 0: no limit
  double top_p; // 0: no limit
  const int32_t *stop_tokens; // if there are none, those of config.json and generation_config.json
  size_t stop_token_count;
  bool ignore_stop_tokens;
  // Gets each token and the whole characters that it completes, which may be none. Return false to cancel.
  bool (*on_token)(void *user, int32_t token, const char *text, size_t length);
  bool (*is_cancelled)(void *user); // asked before each run of the model, within a long prompt too
  void *user;
} wick_generate_options;

typedef enum wick_stop {
  WICK_STOP_TOKEN = 0,
  WICK_STOP_MAX_TOKENS = 1,
  WICK_STOP_CONTEXT_FULL = 2,
  WICK_STOP_CANCELLED = 3,
} wick_stop;

// Owned by the conversation, and valid until its next call. Later versions may add fields.
typedef struct wick_reply {
  wick_stop stop;
  const char *text; // UTF-8, with a zero byte after it; a stop token has no text
  size_t text_length;
  const int32_t *tokens; // with the stop token, if one came
  size_t token_count;
  const int32_t *prompt_tokens; // all that this call added before them
  size_t prompt_token_count;
  size_t context; // the most tokens that the conversation holds
  double prefill_seconds, decode_seconds; // for the first token, and for the rest; callbacks left out
} wick_reply;

// Adds `prompt` to the conversation, and then the model's reply. `reply` may be NULL. A prompt that is refused
// changes nothing; one that leaves no room for a reply gives WICK_OUT_OF_RANGE.
wick_status wick_generate(wick_conversation *conversation, const char *prompt, size_t length,
                          const wick_generate_options *options, const wick_reply **reply, wick_error *error);

#ifdef __GNUC__
#pragma GCC visibility pop
#endif

// ---- What firmware lists. Only the static libraries have these objects. ----

// Declare a kernel as `extern const wick_kernel wick_kernel_add;`, and a backend as
// `extern const wick_backend wick_backend_ethos_u;`. `wick compile --emit-c` does so for a model.
extern const wick_part wick_control_flow; // branches and loops
extern const wick_part wick_dynamic_sizes; // the rules for inputs whose sizes vary
extern const wick_part wick_written_inputs; // copying back the inputs that a model changes in place
extern const wick_part wick_initial_state; // buffers that the file gives first values

#ifdef __cplusplus
}
#endif
#endif
