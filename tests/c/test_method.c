// Running a method: its inputs, state, errors and memory.
#include <stdlib.h>

#include "host/program.h"
#include "support/made_program.h"

static wick_error error;

typedef struct {
  wick_program *program;
  wick_method *method;
} opened;

static opened open_with(method_recipe *recipe, const wick_method_options *options) {
  opened o = {open_made_program(recipe, NULL)};
  expect_ok(wick_method_open(o.program, NULL, options, &o.method, &error), &error);
  return o;
}

static void close_both(opened o) {
  wick_method_close(o.method);
  wick_program_close(o.program);
}

static wk_type floats(wk_dim count) { return (wk_type){WICK_FLOAT32, 1, {count}}; }
static wick_value integer(int64_t i) { return (wick_value){WICK_KIND_INT, .i = i}; }

// x has 2 to 6 items, but not 5; y has one more; k is in 0..9; mode is 3.
static wk_val limited(wk_builder *b) {
  wk_dim n = made_size(b, 2, 6, 6);
  wk_val x = made_input(b, "x", floats(n)), y = made_input(b, "y", floats(wk_dim_add(b->sym, n, 1)));
  wk_val k = made_int_input(b, "k", made_size(b, 0, 9, 9));
  made_int_input(b, "mode", 3);
  WK_PUSH(b->job, b->graph->guards, (wk_guard){wk_dim_sub(b->sym, n, 5), "x.shape[0] != 5"});
  return WK_OP(b, add, x, wk_slice(b, y, 0, 0, n), k);
}

static void wrong_inputs_are_named_and_leave_the_method_usable(void **state) {
  (void)state;
  opened o = open_with(limited, NULL);
  float data[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  wick_value good[] = {VECTOR(data, 2), VECTOR(data, 3), integer(9), integer(3)};
  const struct {
    size_t index;
    wick_value value;
    const char *message;
  } cases[] = {
      {0, VECTOR(data, 7), "input x: expected float32[2..6], got float32[7]: dimension 0 is 7, not in 2..6"},
      {0, VECTOR(data, 1), "dimension 0 is 1, not in 2..6"},
      {0, VECTOR(data, -1), "input x has impossible sizes"},
      {0, VECTOR(NULL, 2), "input x has no data"},
      {0, {WICK_KIND_TENSOR, .tensor = {WICK_INT32, 1, (int64_t[]){2}, data}}, "float32[2..6], got int32[2]"},
      {0, {WICK_KIND_TENSOR, .tensor = {WICK_FLOAT32, 2, (int64_t[]){2, 1}, data}}, "got float32[2, 1]"},
      {0, {WICK_KIND_TENSOR, .tensor = {WICK_FLOAT32, 99, NULL, data}}, "input x has 99 dimensions"},
      {0, integer(4), "input x: expected float32[2..6], got 4"},
      {1, VECTOR(data, 4), "input y: expected dimension 0 to be x.shape[0] + 1 = 3, got float32[4]"},
      {2, integer(10), "input k: expected an integer in 0..9, got 10"},
      {2, {WICK_KIND_FLOAT, .f = 0.5}, "input k: expected an integer in 0..9, got 0.5"},
      {3, integer(4), "input mode: expected 3 (the export fixed it), got 4"},
  };
  for (size_t i = 0; i < WK_COUNT(cases); i++) {
    wick_value inputs[4];
    memcpy(inputs, good, sizeof good);
    inputs[cases[i].index] = cases[i].value;
    expect_failure(wick_run(o.method, inputs, 4, &error), WICK_BAD_INPUT, &error, cases[i].message);
    assert_int_equal(wick_run(o.method, inputs, 4, NULL), WICK_BAD_INPUT);
    assert_int_equal(wick_output(o.method, 0).kind, WICK_KIND_NONE);
    expect_ok(wick_run(o.method, good, 4, &error), &error);
    expect_floats(wick_output(o.method, 0), (float[]){10, 20}, 2);
  }
  expect_failure(wick_run(o.method, good, 1, &error), WICK_BAD_INPUT, &error,
                 "expected 4 inputs, got 1; the method takes x: float32[2..6], y: float32[3..7]");
  wick_value guarded[] = {VECTOR(data, 5), VECTOR(data, 6), integer(1), integer(3)};
  expect_failure(wick_run(o.method, guarded, 4, &error), WICK_BAD_INPUT, &error,
                 "the model needs x.shape[0] != 5, but got x = float32[5]");
  close_both(o);
}

static void ports_describe_the_inputs(void **state) {
  (void)state;
  opened o = open_with(limited, NULL);
  assert_int_equal(wick_input_count(o.method), 4);
  const wick_port *y = wick_input_port(o.method, 1);
  assert_string_equal(y->name, "y");
  assert_int_equal(y->value.tensor.sizes[0], 7);
  assert_int_equal(y->min_sizes[0], 3);
  assert_int_equal(y->max_sizes[0], 7);
  assert_int_equal(wick_input_port(o.method, 3)->value.i, 3);
  assert_int_equal(wick_input_port(o.method, 4)->value.kind, WICK_KIND_NONE);
  close_both(o);
}

// x += 1; return 2 * x
static wk_val writes_input(wk_builder *b) {
  wk_val next = wk_add(b, made_input(b, "x", floats(3)), 1);
  WK_PUSH(b->job, b->graph->written_inputs, 0);
  return WK_LIST_OF(b, next, wk_mul(b, next, 2));
}

static void a_written_input_is_copied_back_through_its_strides(void **state) {
  (void)state;
  opened o = open_with(writes_input, NULL);
  float data[] = {1, -1, 2, -1, 3};
  wick_value x = VECTOR(data + 4, 3);
  x.tensor.strides = (int64_t[]){-2};
  expect_ok(wick_run(o.method, &x, 1, &error), &error);
  assert_int_equal(wick_output_count(o.method), 1);
  expect_floats(wick_output(o.method, 0), (float[]){8, 6, 4}, 3);
  assert_memory_equal(data, ((float[]){2, -1, 3, -1, 4}), sizeof data);
  x = wick_output(o.method, 0);
  expect_failure(wick_run(o.method, &x, 1, &error), WICK_BAD_INPUT, &error, "pass a copy");
  close_both(o);
}

// (x, y) -> (y + 1, x + 2), with no maximum size and room planned for two items.
static wk_val swaps(wk_builder *b) {
  wk_type type = floats(made_size(b, 1, INT64_MAX, 2));
  wk_val x = made_input(b, "x", type), y = made_input(b, "y", type);
  return WK_LIST_OF(b, wk_add(b, y, 1), wk_add(b, x, 2));
}

static void outputs_can_be_fed_back_while_the_arena_grows(void **state) {
  (void)state;
  opened o = open_with(swaps, NULL);
  enum { MOST = 40000 };
  float *zeros = calloc(MOST, sizeof *zeros), *want = calloc(MOST, sizeof *want);
  static const int64_t counts[] = {2, 100, 1, MOST, 3};
  for (size_t c = 0; c < WK_COUNT(counts); c++) {
    wick_value inputs[] = {VECTOR(zeros, counts[c]), VECTOR(zeros, counts[c])};
    for (int call = 0; call < 3; call++) {
      expect_ok(wick_run(o.method, inputs, 2, &error), &error);
      for (size_t i = 0; i < 2; i++) inputs[i] = wick_output(o.method, i);
    }
    for (size_t out = 0; out < 2; out++) {
      for (int64_t i = 0; i < counts[c]; i++) want[i] = 4 + (float)out;
      expect_floats(inputs[out], want, counts[c]);
    }
  }
  free(zeros);
  free(want);
  close_both(o);
}

static wk_val flip_and_add(wk_builder *b, const wk_val *params, void *x) {
  wk_val flipped = WK_OP(b, flip, params[1], WK_LIST_OF(b, 0));
  return wk_add(b, WK_OP(b, flip, WK_OP(b, flip, flipped, WK_LIST_OF(b, 0)), WK_LIST_OF(b, 0)), (wk_val)x);
}

// y = x; `rounds` times, y = flip(y) + x
static wk_val loops(wk_builder *b) {
  wk_val x = made_input(b, "x", floats(made_size(b, 1, INT64_MAX, 1)));
  wk_val rounds = made_int_input(b, "rounds", made_size(b, 0, INT64_MAX, 2));
  return wk_for(b, rounds->i, x, flip_and_add, x);
}

static void growth_inside_a_loop_keeps_live_values_and_then_settles(void **state) {
  (void)state;
  opened o = open_with(loops, NULL);
  enum { COUNT = 50 };
  float x[COUNT], want[COUNT];
  for (int i = 0; i < COUNT; i++) {
    x[i] = (float)i;
    want[i] = 3 * (float)i + 2 * (float)(COUNT - 1 - i);
  }
  const void *places[3];
  for (int call = 0; call < 3; call++) {
    expect_ok(wick_run(o.method, (wick_value[]){VECTOR(x, COUNT), integer(4)}, 2, &error), &error);
    expect_floats(wick_output(o.method, 0), want, COUNT);
    places[call] = wick_output(o.method, 0).tensor.data;
  }
  assert_ptr_not_equal(places[0], places[1]); // the first call spilled
  assert_ptr_equal(places[1], places[2]);
  close_both(o);
}

static void a_run_stops_at_the_loop_limit(void **state) {
  (void)state;
  opened o = open_with(loops, &(wick_method_options){sizeof(wick_method_options), .loop_limit = 5});
  float x = 1;
  expect_failure(wick_run(o.method, (wick_value[]){VECTOR(&x, 1), integer(6)}, 2, &error), WICK_RUN_FAILED,
                 &error, "limit of 5 loop iterations");
  expect_ok(wick_run(o.method, (wick_value[]){VECTOR(&x, 1), integer(5)}, 2, &error), &error);
  expect_floats(wick_output(o.method, 0), (float[]){6}, 1);
  close_both(o);
}

static wk_val counts_up(wk_builder *b) {
  wk_val next = wk_add(b, made_state(b, "count", 5), 1);
  return WK_LIST_OF(b, next, next);
}

static wk_val doubles(wk_builder *b) {
  wk_val other = made_state(b, "other", 100), next = wk_mul(b, made_state(b, "count", 5), 2);
  return WK_LIST_OF(b, other, next, wk_add(b, next, other));
}

static void expect_result(wick_method *method, float want) {
  expect_ok(wick_run(method, NULL, 0, &error), &error);
  expect_floats(wick_output(method, 0), &want, 1);
}

static void state_lasts_is_shared_and_resets(void **state) {
  (void)state;
  wick_program *program = open_made_program(counts_up, doubles);
  wick_method *first, *sharing, *alone;
  expect_ok(wick_method_open(program, NULL, NULL, &first, &error), &error);
  expect_result(first, 6);
  wick_method_options options = {sizeof options, .share_state_with = first};
  expect_ok(wick_method_open(program, "second", &options, &sharing, &error), &error);
  expect_ok(wick_method_open(program, "second", NULL, &alone, &error), &error);
  expect_result(sharing, 112);
  expect_result(first, 13);
  expect_result(alone, 110);
  wick_reset(sharing);
  expect_result(first, 6);
  expect_result(alone, 120);
  wick_method_close(alone);
  expect_failure(wick_method_open(program, "third", NULL, &alone, &error), WICK_NOT_FOUND, &error,
                 "there is no method \"third\"; there are: forward second");
  wick_method_close(sharing);
  close_both((opened){program, first});
}

static wk_val looks_up(wk_builder *b) {
  wk_val x = made_input(b, "x", floats(3));
  return WK_OP(b, index_select, x, 0, made_input(b, "index", (wk_type){WICK_INT64, 1, {1}}));
}

static void a_failure_names_the_operator_its_arguments_and_its_source(void **state) {
  (void)state;
  for (int strip = 0; strip < 2; strip++) {
    made_program made = make_program(looks_up, NULL, strip);
    opened o;
    expect_ok(wk_program_adopt(made.bytes, made.size, &o.program, &error), &error);
    expect_ok(wick_method_open(o.program, NULL, NULL, &o.method, &error), &error);
    int64_t index = 3;
    wick_value inputs[] = {VECTOR(((float[]){1, 2, 3}), 3),
                           {WICK_KIND_TENSOR, .tensor = {WICK_INT64, 1, (int64_t[]){1}, &index}}};
    wick_status status = wick_run(o.method, inputs, 2, &error);
    expect_failure(status, WICK_RUN_FAILED, &error,
                   "aten::index_select.out(float32[3], 0, int64[1]), instruction 0");
    expect_failure(status, WICK_RUN_FAILED, &error, strip ? "at debug handle 1" : "at model.py:7: y = f(x)");
    index = 2;
    expect_ok(wick_run(o.method, inputs, 2, &error), &error);
    expect_floats(wick_output(o.method, 0), (float[]){3}, 1);
    close_both(o);
  }
}

static void firmware_needs_only_its_own_memory_and_kernels(void **state) {
  (void)state;
  made_program made = make_program(swaps, loops, false);
  static char block[8192];
  wick_memory memory = {block + 1, sizeof block - 1};
  wick_program *program;
  wick_registry *registry;
  wick_method *method;
  expect_ok(wick_program_load(made.bytes, made.size, NULL, &memory, &program, &error), &error);
  static const wick_kernel *const kernels[] = {&wk_op_add, NULL};
  expect_ok(wick_registry_load(kernels, &memory, &registry, &error), &error);
  wick_registry_add_part(registry, &wick_dynamic_sizes);
  wick_method_options options = {sizeof options, registry};
  size_t used = memory.used;
  wick_status status = wick_method_load(program, "second", &options, &memory, &method, &error);
  expect_failure(status, WICK_UNSUPPORTED, &error, "aten::flip.out");
  expect_failure(status, WICK_UNSUPPORTED, &error, "executorch_prim::lt.Scalar");

  for (memory.bytes = used; (status = wick_method_load(program, NULL, &options, &memory, &method, &error));) {
    expect_failure(status, WICK_NO_MEMORY, &error, "out of memory");
    assert_int_equal(memory.used, used);
    memory.bytes += 8;
    assert_true(memory.bytes < sizeof block);
  }
  float x[] = {1, 2, 3};
  expect_failure(wick_run(method, (wick_value[]){VECTOR(x, 3), VECTOR(x, 3)}, 2, &error), WICK_NO_MEMORY,
                 &error, "compile with --bound");
  expect_ok(wick_run(method, (wick_value[]){VECTOR(x, 2), VECTOR(x + 1, 2)}, 2, &error), &error);
  expect_floats(wick_output(method, 0), (float[]){3, 4}, 2);
  close_both((opened){program, method});
  free(made.bytes);
}

static void an_options_struct_may_be_older_or_newer(void **state) {
  (void)state;
  struct {
    wick_method_options known;
    int64_t added;
  } newer = {{sizeof newer}};
  close_both(open_with(counts_up, &newer.known));
  size_t *older = malloc(sizeof *older);
  *older = sizeof *older;
  opened o = open_with(counts_up, (const void *)older);
  free(older);
  wick_method *method;
  newer.added = 1;
  expect_failure(wick_method_open(o.program, NULL, &newer.known, &method, &error), WICK_UNSUPPORTED, &error,
                 "sets a field");
  expect_failure(wick_method_open(o.program, NULL, &(wick_method_options){0}, &method, &error), WICK_BAD_INPUT,
                 &error, "set it to the struct's sizeof");
  close_both(o);
}

// Runs whatever the bytes still allow, and reads every output. Returns whether a run succeeded.
static bool try_damaged(const void *bytes, size_t size) {
  wick_program *program;
  void *copy = NULL;
  assert_int_equal(posix_memalign(&copy, 64, size), 0);
  if (wk_program_adopt(memcpy(copy, bytes, size), size, &program, &error) != WICK_OK) return false;
  bool ran = false;
  for (size_t m = 0; m < wick_program_method_count(program); m++) {
    wick_method *method;
    wick_method_options options = {sizeof options, .loop_limit = 20};
    if (wick_method_open(program, wick_program_method_name(program, m), &options, &method, &error)) continue;
    float data[20] = {0};
    for (int64_t count = 2; count <= 20; count += 18) {
      wick_value inputs[] = {VECTOR(data, count), m == 0 ? integer(3) : VECTOR(data, count + 1), integer(1),
                             integer(3)};
      ran |= wick_run(method, inputs, m == 0 ? 2 : 4, &error) == WICK_OK;
      wick_value output = wick_output(method, 0);
      if (output.kind != WICK_KIND_TENSOR) continue;
      wk_tensor tensor = wk_tensor_from(&output.tensor);
      size_t output_bytes = wk_type_bytes(&tensor.type);
      if (output_bytes > 0) (void)((volatile char *)tensor.data)[output_bytes - 1];
    }
    wick_reset(method);
    wick_method_close(method);
  }
  wick_program_close(program);
  return ran;
}

static void damaged_files_fail_cleanly(void **state) {
  (void)state;
  made_program made = make_program(loops, limited, false);
  uint8_t *bytes = made.bytes;
  assert_true(try_damaged(bytes, made.size));
  for (size_t size = 1; size < made.size; size += 7) assert_false(try_damaged(bytes, size));
  size_t refused = 0;
  uint32_t random = 1;
  for (size_t at = 0; at < made.size; at++) {
    uint8_t kept = bytes[at];
    random = random * 1664525 + 1013904223;
    bytes[at] = random & 1 << 20 ? (uint8_t)(random >> 24) : (uint8_t)(kept ^ 1 << (random >> 29));
    refused += !try_damaged(bytes, made.size);
    bytes[at] = kept;
  }
  assert_true(refused > 0);
  free(bytes);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(wrong_inputs_are_named_and_leave_the_method_usable),
      cmocka_unit_test(ports_describe_the_inputs),
      cmocka_unit_test(a_written_input_is_copied_back_through_its_strides),
      cmocka_unit_test(outputs_can_be_fed_back_while_the_arena_grows),
      cmocka_unit_test(growth_inside_a_loop_keeps_live_values_and_then_settles),
      cmocka_unit_test(a_run_stops_at_the_loop_limit),
      cmocka_unit_test(state_lasts_is_shared_and_resets),
      cmocka_unit_test(a_failure_names_the_operator_its_arguments_and_its_source),
      cmocka_unit_test(firmware_needs_only_its_own_memory_and_kernels),
      cmocka_unit_test(an_options_struct_may_be_older_or_newer),
      cmocka_unit_test(damaged_files_fail_cleanly),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
