// Backends as the runtime sees them: options, the context, and what a delegate may get wrong.
// Everything here lives in one static block, so none of it needs a heap.
#include <math.h>
#include <stdlib.h>

#include "support/made_program.h"
#include "wick/backend.h"

#define INT(value) \
  { WICK_KIND_INT, .i = (value) }
#define FLOAT(value) \
  { WICK_KIND_FLOAT, .f = (value) }
#define BOOL(value) \
  { WICK_KIND_BOOL, .b = (value) }
#define STRING(value) \
  { WICK_KIND_STRING, .s = (value) }

enum { COUNT, GAIN, NEGATE, FAULT, LABEL };
static const char *const faults[] = {"none", "kind", "step", "resize", "scratch", NULL};
static const wick_option_spec specs[] = {
    [COUNT] = {"count", "the integer to return", INT(1), 0, 1e18},
    [GAIN] = {"gain", "what to multiply by", FLOAT(2), -10, 10},
    [NEGATE] = {"negate", "whether to negate", BOOL(false)},
    [FAULT] = {"fault", "what to get wrong", STRING("none"), .choices = faults},
    [LABEL] = {"label", "any text", STRING("")},
};

static int live_delegates;
static wick_context last_context;

static wick_status init(wick_context *context, const void *payload, size_t bytes, void **delegate) {
  assert_int_equal(bytes, sizeof "payload");
  assert_string_equal(payload, "payload");
  *delegate = context->allocate(context, 1);
  assert_int_equal((uintptr_t)*delegate % 64, 0);
  live_delegates++;
  return WICK_OK;
}

static wick_status execute(wick_context *context, void *delegate, wick_value *args, size_t count) {
  (void)delegate;
  assert_int_equal(count, 3);
  assert_null(args[0].tensor.strides);
  last_context = *context;
  const char *fault = context->option(context, FAULT).s;
  void *scratch;
  WK_TRY(context->scratch(context, strcmp(fault, "scratch") == 0 ? 65 : 64, &scratch));
  WK_TRY(context->resize(context, strcmp(fault, "resize") == 0 ? 2 : 1, args[0].tensor.sizes));
  context->failed_step = 1;
  WK_REQUIRE(context->error, strcmp(fault, "step") != 0, "it broke");
  double gain = context->option(context, GAIN).f * (context->option(context, NEGATE).b ? -1 : 1);
  *(float *)args[1].tensor.data = *(float *)args[0].tensor.data * (float)gain;
  args[2] = strcmp(fault, "kind") == 0 ? (wick_value)FLOAT(1) : context->option(context, COUNT);
  return WICK_OK;
}

static void destroy(wick_context *context, void *delegate) {
  (void)context, (void)delegate;
  live_delegates--;
}

static const wick_backend probe = {sizeof probe, "probe", specs, WK_COUNT(specs), init, execute, destroy};
static const wick_backend twin = {sizeof twin, "twin", specs, WK_COUNT(specs), init, execute, destroy};

static wk_val delegates(wk_builder *b) {
  return made_delegate(b, "probe", made_input(b, "x", (wk_type){WICK_FLOAT32, 1, {1}}), 64);
}

static wick_error error;
static made_program made;
static wick_memory memory;
static wick_program *program;
static wick_registry *registry;

static int set_up(void **state) {
  (void)state;
  static char block[32768];
  memory = (wick_memory){block, sizeof block};
  made = make_program(delegates, NULL, false);
  return wick_program_load(made.bytes, made.size, NULL, &memory, &program, NULL) ||
         wick_registry_load(NULL, &memory, &registry, NULL) ||
         wick_registry_add_backend(registry, &twin, NULL) || wick_registry_add_backend(registry, &probe, NULL);
}

static int tear_down(void **state) {
  (void)state;
  free(made.bytes);
  return live_delegates;
}

static wick_status set(wick_option option) { return wick_registry_set_options(registry, &option, 1, &error); }

static wick_value get(const char *backend, const char *key) {
  wick_value value;
  expect_ok(wick_registry_get_option(registry, backend, key, &value, &error), &error);
  return value;
}

static wick_status load(const wick_option *options, size_t count, wick_method **method) {
  wick_method_options all = {sizeof all, registry, options, count};
  return wick_method_load(program, NULL, &all, &memory, method, &error);
}

static wick_status run(wick_method *method) { return wick_run(method, &VECTOR(&(float){1}, 1), 1, &error); }

static void expect_results(wick_method *method, float product, int64_t count) {
  expect_ok(run(method), &error);
  expect_floats(wick_output(method, 0), &product, 1);
  assert_int_equal(wick_output(method, 1).kind, WICK_KIND_INT);
  assert_int_equal(wick_output(method, 1).i, count);
}

static void each_type_comes_back_as_it_was_set(void **state) {
  (void)state;
  const int64_t wide = (INT64_C(1) << 59) + 1;
  size_t used = memory.used;
  wick_option options[] = {{"probe", "count", INT(7)},      {"probe", "gain", FLOAT(0.1)},
                           {"probe", "negate", BOOL(true)}, {"probe", "label", STRING("a long first text")},
                           {"probe", "count", INT(wide)},   {"probe", "label", STRING("é")}};
  expect_ok(wick_registry_set_options(registry, options, WK_COUNT(options), &error), &error);
  assert_int_equal(get("probe", "count").i, wide);
  assert_true(get("probe", "gain").f == 0.1);
  assert_true(get("probe", "negate").b);
  assert_string_equal(get("probe", "label").s, "é");
  assert_int_equal(get("twin", "count").i, 1);
  assert_string_equal(get("twin", "label").s, "");
  expect_ok(set((wick_option){"probe", "gain", INT(3)}), &error);
  assert_int_equal(get("probe", "gain").kind, WICK_KIND_FLOAT);
  assert_true(get("probe", "gain").f == 3);
  assert_int_equal(memory.used, used);
}

static void each_mistake_has_its_own_error_and_a_batch_with_one_changes_nothing(void **state) {
  (void)state;
  static const struct {
    wick_option option;
    wick_status status;
    const char *message;
  } cases[] = {
      {{"gpu", "count", INT(1)},
       WICK_UNKNOWN_BACKEND,
       "gpu.count: there is no such backend; there are: probe twin"},
      {{"probe", "cuont", INT(1)},
       WICK_UNKNOWN_OPTION,
       "probe.cuont: there is no such key; there are: count gain"},
      {{"probe", "count", FLOAT(1)},
       WICK_WRONG_TYPE,
       "expected an integer, got a float, for option probe.count"},
      {{"twin", "negate", INT(1)}, WICK_WRONG_TYPE, "expected a bool, got an integer, for option twin.negate"},
      {{"probe", "label", STRING(NULL)}, WICK_WRONG_TYPE, "probe.label"},
      {{"probe", "gain", FLOAT(11)}, WICK_OUT_OF_RANGE, "from -10 to 10, got 11, for option probe.gain"},
      {{"probe", "gain", FLOAT(NAN)}, WICK_OUT_OF_RANGE, "probe.gain"},
      {{"probe", "count", INT(-1)}, WICK_OUT_OF_RANGE, "probe.count"},
      {{"probe", "fault", STRING("all")}, WICK_OUT_OF_RANGE, "\"all\" is not one of: none kind"},
  };
  for (size_t i = 0; i < WK_COUNT(cases); i++) {
    wick_option batch[] = {{"probe", "count", INT(5)}, cases[i].option};
    expect_failure(wick_registry_set_options(registry, batch, 2, &error), cases[i].status, &error,
                   cases[i].message);
    assert_int_equal(get("probe", "count").i, 1);
    wick_method *method;
    expect_failure(load(batch, 2, &method), cases[i].status, &error, cases[i].message);
  }
  wick_value value;
  expect_failure(wick_registry_get_option(registry, "probe", "cuont", &value, &error), WICK_UNKNOWN_OPTION,
                 &error, "cuont");
}

static void long_keys_and_strings_are_refused_whole(void **state) {
  (void)state;
  char text[300] = "count";
  memset(text + 5, 'x', 250);
  expect_ok(set((wick_option){"probe", "label", STRING(text)}), &error);
  text[255] = 'y';
  expect_failure(set((wick_option){"probe", "label", STRING(text)}), WICK_OUT_OF_RANGE, &error,
                 "the limit is 255");
  assert_int_equal(strlen(get("probe", "label").s), 255);
  expect_failure(set((wick_option){"probe", text, INT(1)}), WICK_UNKNOWN_OPTION, &error, "xy");
}

static void each_load_has_its_own_copy_of_its_options(void **state) {
  (void)state;
  expect_ok(set((wick_option){"probe", "gain", FLOAT(4)}), &error);
  char fault[] = "none";
  wick_option own[] = {
      {"probe", "count", INT(8)}, {"probe", "negate", BOOL(true)}, {"probe", "fault", STRING(fault)}};
  wick_method *first, *second;
  expect_ok(load(own, WK_COUNT(own), &first), &error);
  memcpy(fault, "step", sizeof fault);
  memset(own, 0, sizeof own);
  expect_ok(load(NULL, 0, &second), &error);
  assert_int_equal(get("probe", "count").i, 1);
  expect_ok(set((wick_option){"probe", "gain", FLOAT(9)}), &error);
  expect_results(first, -4, 8);
  expect_results(second, 4, 1);
  wick_method_close(first);
  wick_method_close(second);
}

static void a_backend_may_be_older_or_newer_than_the_runtime(void **state) {
  (void)state;
  // As built before `destroy` was added: the runtime must not read that far.
  wick_backend *older = malloc(offsetof(wick_backend, destroy));
  memcpy(older, &probe, offsetof(wick_backend, destroy));
  *(size_t *)older = offsetof(wick_backend, destroy);
  expect_ok(wick_registry_add_backend(registry, older, &error), &error);
  wick_method *method;
  expect_ok(load(NULL, 0, &method), &error);
  expect_results(method, 2, 1);
  wick_method_close(method);
  assert_int_equal(live_delegates--, 1);
  free(older);

  struct {
    size_t size;
    char known[sizeof(wick_context) - sizeof(size_t)];
    void *added;
  } newer = {last_context.size};
  assert_true(WICK_HAS(&last_context, step_result));
  assert_false(WICK_HAS(&newer, added));
}

static void options_can_be_listed(void **state) {
  (void)state;
  assert_ptr_equal(wick_registry_backend(registry, 0), &probe);
  assert_ptr_equal(wick_registry_backend(registry, 1), &twin);
  assert_null(wick_registry_backend(registry, 2));
  wick_registry *full;
  expect_ok(wick_registry_open(&full, &error), &error);
  size_t listed = 0;
  const wick_backend *backend;
  for (size_t b = 0; (backend = wick_registry_backend(full, b)) != NULL; b++) {
    for (size_t i = 0; i < backend->option_count; i++, listed++) {
      wick_option initial = {backend->name, backend->options[i].key, backend->options[i].initial};
      expect_ok(wick_registry_set_options(full, &initial, 1, &error), &error);
    }
  }
  assert_true(listed > 0);
  wick_registry_close(full);
}

static void a_delegates_faults_name_the_instruction(void **state) {
  (void)state;
  static const char *const messages[] = {
      "wrote a float to argument 2, which is an integer, in the delegate probe(float32[1], float32[1], 0), "
      "instruction 0",
      "instruction 0 of forward, step 1 (last), at model.py:9",
      "argument 2 cannot be resized",
      "65 bytes are needed where 64 were planned, for scratch",
  };
  for (size_t i = 0; i < WK_COUNT(messages); i++) {
    wick_method *method;
    expect_ok(load(&(wick_option){"probe", "fault", STRING(faults[i + 1])}, 1, &method), &error);
    expect_failure(run(method), i == 3 ? WICK_NO_MEMORY : WICK_RUN_FAILED, &error, messages[i]);
    wick_method_close(method);
  }
}

static void a_missing_backend_is_named(void **state) {
  (void)state;
  wick_method *method;
  expect_failure(wick_method_open(program, NULL, NULL, &method, &error), WICK_UNKNOWN_BACKEND, &error,
                 "lacks the backend probe");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(each_type_comes_back_as_it_was_set),
      TEST(each_mistake_has_its_own_error_and_a_batch_with_one_changes_nothing),
      TEST(long_keys_and_strings_are_refused_whole),
      TEST(each_load_has_its_own_copy_of_its_options),
      TEST(a_backend_may_be_older_or_newer_than_the_runtime),
      TEST(options_can_be_listed),
      TEST(a_delegates_faults_name_the_instruction),
      TEST(a_missing_backend_is_named),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
