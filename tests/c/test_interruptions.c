// Runs that end midway, by a failure or by being cancelled, and what they leave of a model's buffers.
#include "support/made_program.h"

enum { SMALL = 16 << 10, LARGE = SMALL + 16 }; // floats of state, on either side of what a run saves

static wick_error error;
static int64_t state_floats;

// count += 1, between two look-ups that can fail; returns count[late] + 0 * count[early]
static wk_val counts(wk_builder *b) {
  const wk_type index = {WICK_INT64, 1, {1}};
  wk_val early = made_input(b, "early", index), late = made_input(b, "late", index);
  wk_val count = made_state(b, "count", 0);
  count->type.size[0] = state_floats;
  b->graph->states.at[0].initial = wk_literal_tensor(b, &count->type, WK_ARRAY(b->job, float, state_floats));
  wk_val step = wk_add(b, wk_mul(b, WK_OP(b, index_select, count, 0, early), 0), 1);
  wk_val next = wk_add(b, count, step);
  return WK_LIST_OF(b, next, WK_OP(b, index_select, next, 0, late));
}

static wick_status count_with(wick_method *method, int64_t early, int64_t late) {
  wick_value inputs[] = {{.tensor = {WICK_INT64, 1, (int64_t[]){1}, &early}},
                         {.tensor = {WICK_INT64, 1, (int64_t[]){1}, &late}}};
  return wick_run(method, inputs, 2, &error);
}

static void expect_count(wick_method *method, float want) {
  expect_ok(count_with(method, 0, 0), &error);
  expect_floats(wick_output(method, 0), &want, 1);
}

static wick_program *counter_of(int64_t floats) {
  state_floats = floats;
  return open_made_program(counts, NULL);
}

static wick_method *open_method(const wick_program *program, wick_method_options options) {
  wick_method *method;
  options.size = sizeof options;
  expect_ok(wick_method_open(program, NULL, &options, &method, &error), &error);
  return method;
}

static void a_failed_run_leaves_small_buffers_as_they_were(void **state) {
  (void)state;
  wick_program *program = counter_of(SMALL);
  wick_method *method = open_method(program, (wick_method_options){0});
  expect_count(method, 1);
  expect_failure(count_with(method, 0, SMALL), WICK_RUN_FAILED, &error, "index_select");
  assert_null(strstr(error.text, "reset"));
  expect_count(method, 2);
  wick_method_close(method);
  wick_program_close(program);
}

static void large_buffers_need_a_reset_only_once_written(void **state) {
  (void)state;
  wick_program *program = counter_of(LARGE);
  wick_method *owner = open_method(program, (wick_method_options){0});
  wick_method *sharing = open_method(program, (wick_method_options){.share_state_with = owner});
  expect_count(owner, 1);
  expect_failure(count_with(sharing, LARGE, 0), WICK_RUN_FAILED, &error, "index_select");
  expect_count(sharing, 2);
  expect_failure(count_with(sharing, 0, LARGE), WICK_RUN_FAILED, &error, "may be half updated");
  expect_failure(count_with(sharing, 0, 0), WICK_RUN_FAILED, &error, "an earlier call ended");
  expect_failure(count_with(owner, 0, 0), WICK_RUN_FAILED, &error, "needs a reset");
  wick_reset(sharing);
  expect_count(owner, 1);
  expect_count(sharing, 2);
  wick_method_close(sharing);
  wick_method_close(owner);
  wick_program_close(program);
}

static bool counts_down(void *left) { return --*(int *)left == 0; }

static wk_val add_one(wk_builder *b, const wk_val *params, void *user) {
  (void)user;
  return wk_add(b, params[1], 1);
}

static wk_val loops(wk_builder *b) {
  wk_val x = made_input(b, "x", (wk_type){WICK_FLOAT32, 1, {1}});
  return wk_for(b, made_int_input(b, "rounds", made_size(b, 0, INT64_MAX, 2))->i, x, add_one, NULL);
}

static void a_loop_is_cancelled_at_once(void **state) {
  (void)state;
  int left = 1000;
  wick_program *program = open_made_program(loops, NULL);
  wick_method *method = open_method(program, (wick_method_options){.is_cancelled = counts_down, .user = &left});
  wick_value inputs[] = {VECTOR((float[]){1}, 1), {WICK_KIND_INT, .i = INT64_MAX}};
  expect_failure(wick_run(method, inputs, 2, &error), WICK_CANCELLED, &error, "the run was cancelled");
  assert_int_equal(left, 0);
  assert_int_equal(wick_output(method, 0).kind, WICK_KIND_NONE);
  inputs[1].i = 3;
  expect_ok(wick_run(method, inputs, 2, &error), &error);
  expect_floats(wick_output(method, 0), (float[]){4}, 1);
  wick_method_close(method);
  wick_program_close(program);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_failed_run_leaves_small_buffers_as_they_were),
      cmocka_unit_test(large_buffers_need_a_reset_only_once_written),
      cmocka_unit_test(a_loop_is_cancelled_at_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
