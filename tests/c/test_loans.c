// Which inputs a delegate reads from the caller's memory.
#include "support/made_program.h"
#include "wick/backend.h"

enum { COUNT = 20000 };

static const void *seen;

static wick_status init(wick_context *context, const void *payload, size_t bytes, void **delegate) {
  (void)context, (void)payload, (void)bytes, (void)delegate;
  return WICK_OK;
}

static wick_status copy(wick_context *context, void *delegate, wick_value *args, size_t count) {
  (void)delegate, (void)count;
  WK_TRY(context->resize(context, 1, args[0].tensor.sizes));
  seen = args[0].tensor.data;
  memcpy(args[1].tensor.data, seen, (size_t)args[0].tensor.sizes[0] * sizeof(float));
  return WICK_OK;
}

static wk_val input_of(wk_builder *b) {
  return made_input(b, "x", (wk_type){WICK_FLOAT32, 1, {made_size(b, 2, COUNT, COUNT)}});
}

static wk_val only_delegated(wk_builder *b) { return made_delegate(b, "copier", input_of(b), 0); }

static wk_val also_returned(wk_builder *b) {
  wk_val x = input_of(b);
  made_delegate(b, "copier", x, 0);
  return x;
}

static wk_val also_viewed(wk_builder *b) {
  wk_val x = input_of(b);
  made_delegate(b, "copier", x, 0);
  return WK_OP(b, view, x, WK_LIST_OF(b, 1, x->type.size[0]));
}

static void only_a_large_dense_input_of_delegates_is_borrowed(void **state) {
  (void)state;
  static const wick_backend copier = {sizeof copier, "copier", NULL, 0, init, copy};
  static float data[2 * COUNT];
  static const struct {
    int64_t count, stride;
    bool may_borrow;
  } calls[] = {{COUNT, 1, true}, {COUNT, 2, false}, {COUNT - 1, 1, true}, {5, 1, false}};
  method_recipe *recipes[] = {only_delegated, also_returned, also_viewed};
  wick_error error;
  wick_registry *registry;
  expect_ok(wick_registry_open(&registry, &error), &error);
  expect_ok(wick_registry_add_backend(registry, &copier, &error), &error);
  for (size_t r = 0; r < WK_COUNT(recipes); r++) {
    wick_program *program = open_made_program(recipes[r], NULL);
    wick_method_options options = {.size = sizeof options, .registry = registry};
    wick_method *method;
    expect_ok(wick_method_open(program, NULL, &options, &method, &error), &error);
    for (size_t c = 0; c < WK_COUNT(calls); c++) {
      for (size_t i = 0; i < WK_COUNT(data); i++) data[i] = (float)(i + c);
      wick_value x = {.tensor = {WICK_FLOAT32, 1, &calls[c].count, data, &calls[c].stride}};
      expect_ok(wick_run(method, &x, 1, &error), &error);
      assert_int_equal(seen == data, calls[c].may_borrow && recipes[r] == only_delegated);
      memset(data, 0, sizeof data);
      const float *y = wick_output(method, 0).tensor.data;
      assert_int_equal(y[calls[c].count - 1], (calls[c].count - 1) * calls[c].stride + (int64_t)c);
    }
    wick_method_close(method);
    wick_program_close(program);
  }
  wick_registry_close(registry);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_large_dense_input_of_delegates_is_borrowed)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
