// What a kind of step is on the run side, and what it is given.
#pragma once

#include "backends/cpu/payload.h"
#include "base/tensor.h"
#include "host/pool.h"

// The threads of one method.
typedef struct {
  wk_pool *pool;
  int threads;
  float *workspaces; // WK_CPU_WORKSPACE_FLOATS for each thread
  int delegates; // that share it
} wk_cpu_team;

typedef struct {
  // Every element of these lies within its buffer, and no stride is negative. An absent one has rank -1.
  const wk_tensor *in, *out;
  int in_count, out_count;
  const void *params;
  size_t param_words;
  const int64_t *slots;
  size_t slot_count;
  const char *text; // ends in a zero byte
  size_t text_bytes;
  const wk_cpu_team *team;
  wick_error *err;
} wk_cpu_call;

enum { WK_CPU_ANY = -1 };
#define WK_CPU_WORDS(type) ((int)(sizeof(type) / sizeof(uint32_t)))

typedef struct {
  int inputs, outputs, param_words; // or WK_CPU_ANY
  // Whether `run` is safe on these shapes and parameters, which may be anything in a damaged file. It is asked
  // whenever shapes change, before the tensors have data.
  bool (*accepts)(const wk_cpu_call *c);
  wick_status (*run)(const wk_cpu_call *c); // never called with an empty first output, unless it is a reference
  uint64_t (*flops)(const wk_cpu_call *c); // of the plain formula; may be NULL
} wk_cpu_kernel;

extern const wk_cpu_kernel wk_cpu_reference;

// The kernels of the instruction set called `name`, by wk_cpu_kind. A number that is no kind has NULL.
extern const char *const wk_cpu_isa_names[];
wick_status wk_cpu_choose_isa(const char *name, const wk_cpu_kernel *const **kernels, wick_error *err);

// ---- Threads ----

wick_status wk_cpu_team_open(int threads, int64_t spin_us, wk_cpu_team **team, wick_error *err);
void wk_cpu_team_close(wk_cpu_team *team);

// Into how many tasks to cut work that takes one core about `cycles`: 1 if it is too short to share.
int64_t wk_cpu_task_count(const wk_cpu_call *c, double cycles);

// Covers [0, count) with calls of `range`, on several threads if that is worth it. No result may depend on
// where the ranges are cut.
typedef void wk_cpu_range_fn(const void *user, int64_t begin, int64_t end, float *workspace);
void wk_cpu_parallel(const wk_cpu_call *c, int64_t count, double cycles, wk_cpu_range_fn *range,
                     const void *user);
// The same, in so many tasks at most.
void wk_cpu_in_tasks(const wk_cpu_call *c, int64_t count, int64_t tasks, wk_cpu_range_fn *range,
                     const void *user);

static inline int wk_cpu_thread_of(const wk_cpu_call *c, const float *workspace) {
  return (int)((workspace - c->team->workspaces) / WK_CPU_WORKSPACE_FLOATS);
}

// ---- Operands ----

static inline int64_t wk_cpu_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t wk_cpu_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t wk_cpu_div_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t wk_cpu_round_up(int64_t a, int64_t b) { return wk_cpu_div_up(a, b) * b; }
// Where part `index` starts when `count` is cut into `parts` that are as even as can be.
static inline int64_t wk_cpu_cut(int64_t count, int64_t parts, int64_t index) {
  return count / parts * index + wk_cpu_min(index, count % parts);
}

static inline bool wk_cpu_is_absent(const wk_tensor *t) { return t->type.rank < 0; }
static inline int64_t wk_cpu_count(const wk_tensor *t) { return wk_numel(NULL, &t->type); }

// float32 of this rank, whose last dimension is contiguous.
bool wk_cpu_is_rows(const wk_tensor *t, int rank);
// Absent, or such rows with the sizes of `like`.
bool wk_cpu_is_absent_or_like(const wk_tensor *t, const wk_tensor *like);
// Absent, or dense float32 of at least `count` elements.
bool wk_cpu_is_absent_or_holds(const wk_tensor *t, int64_t count);
// Of this rank, and its last three dimensions are the dense panels of a `depth` by `columns` matrix.
bool wk_cpu_is_panels(const wk_tensor *t, int rank, int64_t depth, int64_t columns);
// Likewise, where they may be 16-bit floats too.
bool wk_cpu_is_weights(const wk_tensor *t, int rank, int64_t depth, int64_t columns);
static inline bool wk_cpu_is_narrow(wick_dtype dtype) {
  return dtype == WICK_BFLOAT16 || dtype == WICK_FLOAT16;
}
wk_tensor wk_cpu_as_widened(const wk_tensor *t); // for checks: with float32 in place of such a dtype
bool wk_cpu_same_leading_sizes(const wk_tensor *a, const wk_tensor *b, int dims);
bool wk_cpu_is_axis(const wk_cpu_axis *axis);
bool wk_cpu_is_activation(const wk_cpu_function *function);

// The offset of the `index`th position, in row-major order, of the first `dims` dimensions.
int64_t wk_cpu_leading_offset(const wk_tensor *t, int dims, int64_t index);
int64_t wk_cpu_leading_count(const wk_tensor *t, int dims);

// Reorders the dimensions of tensors of one shape by the first one's strides, and merges those that all can
// merge. At least two dimensions are left.
void wk_cpu_simplify(wk_tensor *tensors, int count);
