// A file may hold any arguments, so a kernel must be safe on all that its shape rule lets through. Each
// operator gets a seeded walk through odd ones. The sanitizers watch its memory and arithmetic, a timer its
// loops, and a second run that it writes all of its results.
//
// usage: test_any_arguments [STEPS [KERNEL_PATTERN]]
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "ops/all.h"
#include "ops/random.h"
#include "ops/schema.h"
#include "runtime/program.h"
#include "support/check.h"

enum { MOST_ARGUMENTS = 16, MOST_ITEMS = 6, MOST_TENSORS = 3, MOST_RESULTS = 4, MOST_BYTES = 2048 };
enum { STEPS_TO_FIRST_RUN = 200000, MESSAGE_KINDS = 1024 };

static long steps = 400; // from the first run on

typedef struct {
  wk_kind kind;
  int count; // of a list. Anything else is item 0
  int64_t ints[MOST_ITEMS];
  double floats[MOST_ITEMS];
  const char *text;
  wk_type types[MOST_TENSORS];
} argument;

typedef struct {
  argument at[MOST_ARGUMENTS];
} arguments;

typedef struct {
  const wk_op *op;
  wk_param_form forms[MOST_ARGUMENTS];
  int count;
  uint64_t random;
  void *allocations[MOST_ARGUMENTS * MOST_TENSORS + 2 * MOST_RESULTS];
  int allocation_count;
} walk;

// ---- Choosing ----

static int below(walk *w, size_t limit) { return (int)(wk_random_bits(&w->random) % limit); }
#define ONE_OF(w, array) (array)[below(w, WK_COUNT(array))]

static int64_t any_size(walk *w) {
  static const int64_t odd[] = {0, 0, 0, 9, 17, 256, 32767, INT32_MAX, INT64_C(1) << 40, INT64_C(1) << 58};
  return below(w, 3) ? 1 + below(w, 5) : ONE_OF(w, odd);
}

static int64_t any_int(walk *w) {
  static const int64_t odd[] = {-128, 127, 255, INT32_MAX - 1, -INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
  if (below(w, 4) == 0) return below(w, 2);
  return below(w, 2) ? below(w, 11) - 3 : below(w, 2) ? any_size(w) : ONE_OF(w, odd);
}

static double any_float(walk *w) {
  static const double odd[] = {0.1, 0.5, 1e-30, 1e-320, 3e9, 1e30, 1e300, INFINITY, NAN};
  return below(w, 3) ? below(w, 6) - 1 : (below(w, 3) ? 1 : -1) * ONE_OF(w, odd);
}

static wick_dtype any_dtype(walk *w) {
  static const wick_dtype common[] = {WICK_FLOAT32, WICK_FLOAT64, WICK_INT8, WICK_INT32, WICK_INT64};
  static const wick_dtype rare[] = {WICK_BOOL,    WICK_UINT8,    WICK_INT16,     WICK_UINT16,    WICK_UINT32,
                                    WICK_FLOAT16, WICK_BFLOAT16, WICK_COMPLEX64, WICK_COMPLEX128};
  return below(w, 3) ? ONE_OF(w, common) : ONE_OF(w, rare);
}

static const char *any_text(walk *w) {
  static const char *const words[] = {"none", "tanh", "floor", "trunc", "prod", "amax", "amin", "other"};
  return ONE_OF(w, words);
}

static wk_kind any_kind(walk *w, wk_param_form form) {
  static const wk_kind numbers[] = {WK_INT, WK_FLOAT, WK_BOOL};
  if (form.optional && below(w, 2)) return WK_NONE;
  if (form.is_list) return WK_LIST;
  switch (form.type) {
    case WK_PARAM_TENSOR: return WK_TENSOR;
    case WK_PARAM_FLOAT: return WK_FLOAT;
    case WK_PARAM_BOOL: return WK_BOOL;
    case WK_PARAM_STRING: return WK_STRING;
    case WK_PARAM_SCALAR: return ONE_OF(w, numbers);
    default: return WK_INT;
  }
}

// Every size is 1 and every number 1 or 0, which many operators take. Later tensors may be wide integers, as
// indices and multipliers are.
static void start_plainly(walk *w, arguments *all) {
  wk_type type = {any_dtype(w), below(w, 2) ? 4 : below(w, MOST_ITEMS), {1, 1, 1, 1, 1, 1}};
  int first_wide = below(w, (size_t)w->count + 1), zeroed = below(w, 2 * (size_t)w->count);
  for (int i = 0; i < w->count; i++) {
    if (i == first_wide) type.dtype = below(w, 2) ? WICK_INT32 : WICK_INT64;
    all->at[i] = (argument){any_kind(w, w->forms[i]), 1, {i != zeroed}, {1, 1}, "none", {type, type, type}};
  }
}

static void change_one(walk *w, argument *a, wk_param_form form) {
  bool has_tensors = form.type == WK_PARAM_TENSOR;
  int item = form.is_list && a->count ? below(w, (size_t)a->count) : 0;
  if (below(w, 4) == 0) {
    a->kind = any_kind(w, form);
    a->count = below(w, 1 + (has_tensors ? MOST_TENSORS : MOST_ITEMS));
  } else if (!has_tensors) {
    a->ints[item] = any_int(w);
    a->floats[item] = any_float(w);
    a->text = any_text(w);
  } else if (a->types[item].rank > 0 && below(w, 2)) {
    a->types[item].size[below(w, (size_t)a->types[item].rank)] = any_size(w);
  } else if (below(w, 2)) {
    a->types[item].dtype = any_dtype(w);
  } else {
    a->types[item].rank = below(w, MOST_ITEMS + form.optional_items) - form.optional_items;
  }
}

// Shape rules tie sizes and dtypes together, so this changes one in many places at once.
static void change_alike(walk *w, arguments *all) {
  wk_type old = all->at[below(w, (size_t)w->count)].types[0];
  int64_t old_size = old.size[below(w, old.rank > 0 ? (size_t)old.rank : 1)], size = any_size(w);
  wick_dtype dtype = below(w, 4) ? old.dtype : any_dtype(w);
  int dims = below(w, 1 << MOST_ITEMS);
  for (argument *a = all->at; a < all->at + w->count; a++) {
    if (below(w, 3) == 0) dims = 1 << below(w, MOST_ITEMS);
    for (wk_type *type = a->types; type < a->types + MOST_TENSORS; type++) {
      if (type->dtype == old.dtype) type->dtype = dtype;
      for (int d = 0; d < MOST_ITEMS && dtype == old.dtype; d++)
        if (dims >> d & 1 && type->size[d] == old_size) type->size[d] = size;
    }
  }
}

// ---- Calling ----

// As the runtime lays one out, in an exact allocation. False if it would refuse the sizes, or they are large.
static bool lay_out(walk *w, wk_tensor *t, size_t *bytes) {
  const wk_type *type = &t->type;
  if (!wk_measure(type->dtype, type->rank, type->size, bytes) || *bytes > MOST_BYTES) return false;
  uint8_t reversed[WK_MAX_RANK];
  for (int d = 0; d < type->rank; d++) reversed[d] = (uint8_t)(type->rank - 1 - d);
  wk_ordered_strides(type->rank, type->size, below(w, 4) ? NULL : reversed, t->stride);
  t->data = *bytes ? w->allocations[w->allocation_count++] = malloc(*bytes) : NULL;
  return true;
}

// Half of all tensors hold only 0 and 1, which pass as indices.
static bool make_tensor(walk *w, const wk_type *type, wk_tensor *t) {
  size_t bytes;
  t->type = *type;
  if (type->rank < 0) return true;
  if (!lay_out(w, t, &bytes)) return false;
  bool is_tame = below(w, 2);
  for (int64_t i = 0, count = wk_numel(NULL, type); i < count; i++) {
    if (is_tame || !wk_is_float(type->dtype))
      wk_store_int(type->dtype, t->data, i, is_tame ? below(w, 2) : any_int(w));
    else
      wk_store_real(type->dtype, t->data, i, any_float(w));
  }
  return true;
}

// A list points into `a` and `tensors`.
static bool make_argument(walk *w, wk_param_form form, argument *a, wk_tensor *tensors, wk_arg *arg) {
  for (int i = 0; form.type == WK_PARAM_TENSOR && a->kind == WK_LIST && i < a->count; i++)
    if (!make_tensor(w, &a->types[i], &tensors[i])) return false;
  *arg = (wk_arg){a->kind};
  switch (a->kind) {
    case WK_TENSOR: return make_tensor(w, &a->types[0], &arg->tensor);
    case WK_LIST: *arg = (wk_arg){WK_LIST, .list = {a->count, a->ints, a->floats, tensors}}; break;
    case WK_INT: arg->i = form.type == WK_PARAM_OUT_TYPE ? a->types[0].dtype : a->ints[0]; break;
    case WK_BOOL: arg->i = a->ints[0] & 1; break;
    case WK_FLOAT: arg->f = a->floats[0]; break;
    case WK_STRING: arg->s = a->text; break;
    default: break;
  }
  return true;
}

// The runtime also takes a result that is planned in another dtype of its category or a higher one.
static bool make_result(walk *w, wk_tensor *t, size_t *bytes) {
  wick_dtype planned = any_dtype(w);
  bool knows_plan = w->forms[w->count - 1].type == WK_PARAM_OUT_TYPE;
  if (!knows_plan && below(w, 8) == 0 && wk_dtype_category(planned) >= wk_dtype_category(t->type.dtype))
    t->type.dtype = planned;
  return lay_out(w, t, bytes);
}

static wick_status run_over(wk_call *c, const size_t *bytes, int filling) {
  for (int i = 0; i < c->out_count; i++)
    if (bytes[i]) memset(c->out[i].tensor.data, filling, bytes[i]);
  *c->random = 0;
  return c->op->run(c);
}

static wick_status run_twice(wk_call *c, const size_t *bytes) {
  static char first[MOST_RESULTS][MOST_BYTES];
  int count = c->op == &wk_op_fft ? 2 : c->out_count; // its third is a workspace
  WK_TRY(run_over(c, bytes, 0x55));
  if (c->op->flags & WK_WRITES_SELF) return WICK_OK;
  for (int i = 0; i < count; i++)
    if (bytes[i]) memcpy(first[i], c->out[i].tensor.data, bytes[i]);
  assert_int_equal(run_over(c, bytes, 0xaa), WICK_OK);
  for (int i = 0; i < count; i++)
    if (bytes[i]) assert_memory_equal(first[i], c->out[i].tensor.data, bytes[i]);
  return WICK_OK;
}

static wick_status call(walk *w, arguments all, wick_error *err) {
  static wk_arg args[MOST_ARGUMENTS], results[MOST_RESULTS];
  static wk_tensor lists[MOST_ARGUMENTS][MOST_TENSORS];
  for (int i = 0; i < w->count; i++)
    WK_REQUIRE(err, make_argument(w, w->forms[i], &all.at[i], lists[i], &args[i]), "too large");
  wk_call c = {w->op, args, results, 0, NULL, &(uint64_t){0}, err};
  wk_returns returns = wk_schema_returns(w->op->schema, &c.out_count);
  if (returns == WK_RETURNS_LIST) c.out_count = below(w, MOST_RESULTS + 1);
  WK_TRY(w->op->shape(&c));
  if (!w->op->run) return WICK_OK;
  size_t bytes[MOST_RESULTS] = {0};
  for (int i = 0; i < c.out_count; i++)
    WK_REQUIRE(err, make_result(w, &results[i].tensor, &bytes[i]), "too large");
  return run_twice(&c, bytes);
}

// ---- Walking ----

// Tells refusals apart by their words, less those that end in anything but a letter, as dtypes do.
static size_t kind_of(const char *message) {
  size_t hash = 0, word = 0;
  for (; *message; message++) {
    if (*message == ' ' && word) hash = hash * 31 + word;
    word = *message >= 'a' ? word * 31 + (size_t)*message : 0;
  }
  return 1 + hash % (MESSAGE_KINDS - 1);
}

// 0 for a call that ran.
static size_t outcome_of(walk *w, const arguments *all) {
  wick_error err = {{0}};
  wick_status status = call(w, *all, &err);
  while (w->allocation_count) free(w->allocations[--w->allocation_count]);
  if (status == WICK_OK) return 0;
  assert_true(err.text[0]);
  return kind_of(err.text);
}

// Until a call runs, it heads for the refusals that it has seen least. Then it keeps to calls that run.
static void survives_any_arguments(void **state) {
  static arguments here, next;
  walk w = {*state};
  for (const char *cursor = w.op->schema; wk_next_param_form(&cursor, &w.forms[w.count]);) w.count++;
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = 20 + steps / 1000}, NULL);
  int seen[MESSAGE_KINDS] = {0};
  start_plainly(&w, &here);
  size_t outcome = outcome_of(&w, &here);
  for (long step = 0, left = steps; left > 0; step++, left -= outcome == 0) {
    if (outcome && step > STEPS_TO_FIRST_RUN) fail_msg("no arguments were found that it takes");
    next = here;
    for (int changes = below(&w, 4) ? 1 : 3; changes > 0; changes--) {
      int i = below(&w, (size_t)w.count);
      if (below(&w, 3))
        change_one(&w, &next.at[i], w.forms[i]);
      else
        change_alike(&w, &next);
    }
    if (below(&w, outcome ? 3 : 50) == 0) start_plainly(&w, &next);
    size_t found = outcome_of(&w, &next);
    if (found && (!outcome || seen[found]++ >= seen[outcome])) continue;
    here = next;
    outcome = found;
  }
}

int main(int argc, char **argv) {
  if (argc > 1) steps = strtol(argv[1], NULL, 10);
  if (argc > 2) cmocka_set_test_filter(argv[2]);
  struct CMUnitTest *tests = calloc(wk_all_op_count, sizeof *tests);
  for (size_t i = 0; i < wk_all_op_count; i++)
    tests[i] =
        (struct CMUnitTest){wk_all_ops[i]->kernel, survives_any_arguments, NULL, NULL, (void *)wk_all_ops[i]};
  int failed = _cmocka_run_group_tests("any arguments", tests, wk_all_op_count, NULL, NULL);
  free(tests);
  return failed != 0;
}
