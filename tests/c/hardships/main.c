// hardships [TEST]: what is left after failed allocations, cancellations and many cycles. It runs in a folder
// of models that tests/python/test_hardships.py makes.
#include <stdlib.h>
#include <unistd.h>

#include "hardships/sweep.h"
#include "host/file.h"
#include "inspect/inspect.h"
#include "ops/all.h"
#include "wick/backend.h"

extern const wick_backend wick_backend_cpu;

static const wick_option threads = {"cpu", "threads", {WICK_KIND_INT, .i = 2}};
static const wick_method_options method_options = {sizeof method_options, .options = &threads,
                                                   .option_count = 1, .is_cancelled = is_trouble_cancelling};
static float pixels[2 * 6 * 6] = {1, -2, 3, 0.5f};
static const int64_t image_sizes[] = {1, 2, 6, 6};
static const wick_value image = {.tensor = {WICK_FLOAT32, 4, image_sizes, pixels}};

// What the present attempt works on.
static const char *model;
static wick_compile_options compile_options;

// ---- Compiling ----

static void digest_and_remove(uint64_t *digest, const char *path) {
  wk_mapping file;
  assert_int_equal(wk_map_file(path, &file, NULL), WICK_OK);
  add_to_digest(digest, file.data, file.bytes);
  wk_unmap_file(&file);
  unlink(path);
}

static wick_status compile(uint64_t *digest, wick_error *error) {
  wick_status status = wick_compile(model, "out/model.pte", &compile_options, error);
  end_trouble();
  if (status == WICK_OK) digest_and_remove(digest, "out/model.pte");
  if (status == WICK_OK && compile_options.weights_path)
    digest_and_remove(digest, compile_options.weights_path);
  assert_int_equal(entries_in("out"), 0);
  return status;
}

static wick_status run_once(const wick_program *program, uint64_t *digest, wick_error *error) {
  wick_method *method;
  WK_TRY(wick_method_open(program, NULL, &method_options, &method, error));
  wick_status status = wick_run(method, &image, 1, error);
  if (status == WICK_OK) add_outputs_to_digest(digest, method);
  wick_method_close(method);
  return status;
}

static wick_status compile_and_run(uint64_t *digest, wick_error *error) {
  wick_program *program;
  WK_TRY(wick_compile_and_open(model, &compile_options, &program, error));
  wick_status status = run_once(program, digest, error);
  wick_program_close(program);
  return status;
}

static void use(const char *path, wick_compile_options options) {
  model = path;
  compile_options = options;
  compile_options.size = sizeof options;
  compile_options.is_cancelled = is_trouble_cancelling;
}

static void compiling(void **state) {
  (void)state;
  use("net.pt2", (wick_compile_options){.weights_path = "out/model.ptd"});
  sweep(CANCELLATION, compile);
  sweep(LITTLE_MEMORY, compile);
  use("deflated.pt2", compile_options);
  sweep(ONE_FAILURE, compile);
}

static void quantising(void **state) {
  (void)state;
  const wick_sample sample = {.inputs = &image, .input_count = 1};
  use("net.pt2", (wick_compile_options){.quantize = "int8", .samples = &sample, .sample_count = 1});
  sweep(ONE_FAILURE, compile);
  sweep(CANCELLATION, compile);
}

static void recompiling(void **state) {
  (void)state;
  use("stock.pte", (wick_compile_options){0});
  sweep(ONE_FAILURE, compile_and_run);
  sweep(CANCELLATION, compile_and_run);
}

// ---- Running a model that has caches ----

enum { CALLS = 3, MOST_TOKENS = 16 };
static size_t retries, resets;

// Each call is longer than the last, and than the plan allows for.
static wick_status feed(wick_method *method, int call, int64_t offset, wick_error *error) {
  static const int64_t starts[CALLS + 1] = {0, 2, 7, 7 + MOST_TOKENS};
  int64_t positions[MOST_TOKENS], sizes[] = {1, starts[call + 1] - starts[call]}, tokens[MOST_TOKENS];
  for (int64_t i = 0; i < sizes[1]; i++) positions[i] = (tokens[i] = starts[call] + i) + offset;
  wick_value inputs[] = {{.tensor = {WICK_INT64, 2, sizes, tokens}},
                         {.tensor = {WICK_INT64, 1, sizes + 1, positions}}};
  return wick_run(method, inputs, 2, error);
}

// A failed call is made again, unless the method says that it must start afresh.
static void feed_all(wick_method *method, uint64_t *digest, wick_error *error) {
  for (int call = 0; call < CALLS;) {
    wick_status status = feed(method, call, 0, error);
    if (status == WICK_OK) {
      add_outputs_to_digest(digest, method);
      call++;
      continue;
    }
    expect_clean_failure(status, error);
    retries++;
    if (!strstr(error->text, "needs a reset")) continue;
    assert_int_equal(feed(method, call, 0, error), WICK_RUN_FAILED);
    wick_reset(method);
    resets++;
    *digest = 0;
    call = 0;
  }
}

static wick_status open_and_feed(uint64_t *digest, wick_error *error) {
  wick_program *program;
  wick_method *method;
  WK_TRY(wick_program_open(model, NULL, &program, error));
  wick_status status = wick_method_open(program, NULL, &method_options, &method, error);
  if (status == WICK_OK) feed_all(method, digest, error);
  wick_method_close(method);
  wick_program_close(program);
  return status;
}

static void running(void **state) {
  (void)state;
  static const char *const models[] = {"small.pte", "small_reference.pte", "large.pte", "large_reference.pte"};
  for (size_t i = 0; i < WK_COUNT(models); i++) {
    model = models[i];
    retries = resets = 0;
    sweep(ONE_FAILURE, open_and_feed);
    sweep(CANCELLATION, open_and_feed);
    assert_true(retries > resets);
    assert_int_equal(resets > 0, model[0] == 'l');
  }
}

static void a_position_past_a_large_cache_needs_no_reset(void **state) {
  (void)state;
  wick_program *program;
  wick_method *method;
  wick_error error;
  assert_int_equal(wick_program_open("large.pte", NULL, &program, &error), WICK_OK);
  assert_int_equal(wick_method_open(program, NULL, &method_options, &method, &error), WICK_OK);
  assert_int_equal(feed(method, 0, 1000, &error), WICK_RUN_FAILED);
  assert_int_equal(feed(method, 0, 0, &error), WICK_OK);
  wick_method_close(method);
  wick_program_close(program);
}

// ---- Text ----

static wick_program *opened;
static wick_tokenizer *tokenizer;
static const char prompt[] = "the quick 42";

static wick_status tokenise(uint64_t *digest, wick_error *error) {
  wick_tokenizer *own;
  WK_TRY(wick_tokenizer_open("tokenizer.json", &own, error));
  int32_t tokens[sizeof prompt];
  char text[sizeof prompt];
  size_t count, length;
  wick_status status = wick_tokenize(own, prompt, strlen(prompt), tokens, WK_COUNT(tokens), &count, error);
  if (status == WICK_OK) status = wick_detokenize(own, tokens, count, text, sizeof text, &length, error);
  wick_tokenizer_close(own);
  WK_TRY(status);
  add_to_digest(digest, tokens, count * sizeof *tokens);
  assert_string_equal(text, prompt);
  return WICK_OK;
}

// A reply that was cancelled goes on, and one that failed starts again.
static void say_three_tokens(wick_conversation *conversation, uint64_t *digest, wick_error *error) {
  wick_generate_options options = {.size = sizeof options, .max_tokens = 3};
  const wick_reply *reply;
  for (const char *text = prompt; options.max_tokens > 0;) {
    wick_status status = wick_generate(conversation, text, strlen(text), &options, &reply, error);
    if (status != WICK_OK) {
      expect_clean_failure(status, error);
      wick_conversation_reset(conversation);
      continue;
    }
    for (size_t i = 0; i < reply->token_count; i++) add_to_digest(digest, &reply->tokens[i], sizeof(int32_t));
    options.max_tokens -= reply->token_count;
    text = "";
  }
}

static wick_status converse(uint64_t *digest, wick_error *error) {
  wick_conversation_options options = {.size = sizeof options, .method_options = &method_options};
  wick_conversation *conversation;
  WK_TRY(wick_conversation_open(opened, tokenizer, &options, &conversation, error));
  say_three_tokens(conversation, digest, error);
  wick_conversation_close(conversation);
  return WICK_OK;
}

static void generating(void **state) {
  (void)state;
  sweep(ONE_FAILURE, tokenise);
  sweep(LITTLE_MEMORY, tokenise);
  assert_int_equal(wick_program_open("large.pte", NULL, &opened, NULL), WICK_OK);
  assert_int_equal(wick_tokenizer_open("tokenizer.json", &tokenizer, NULL), WICK_OK);
  sweep(ONE_FAILURE, converse);
  sweep(CANCELLATION, converse);
  wick_tokenizer_close(tokenizer);
  wick_program_close(opened);
}

// ---- Reports ----

static void close_method(void *method) { wick_method_close(method); }

static wk_build build_of(wk_job *job, const wk_records *records) {
  wick_method *method;
  wk_check(job, wick_method_open(opened, NULL, &method_options, &method, wk_job_error(job)));
  wk_defer(job, close_method, method);
  return (wk_build){
      opened, wk_trail_named(records, NULL), {method, wk_duplicate(job, &image, sizeof image), 1}};
}

static void make_reports(wk_job *job, void *digest) {
  const wk_records *records = wk_read_records(job, opened);
  wk_build builds[3];
  for (size_t i = 0; i < WK_COUNT(builds); i++) builds[i] = build_of(job, records);
  wk_report reports[] = {wk_inspect(records, NULL), wk_explain(records, NULL),
                         wk_diff(job, &builds[0], &builds[1], &builds[2], 60)};
  for (size_t i = 0; i < WK_COUNT(reports); i++) {
    const char *json = wk_report_json(reports[i], true);
    add_to_digest(digest, json, strlen(json));
  }
}

static wick_status report(uint64_t *digest, wick_error *error) {
  return wk_run_job(make_reports, digest, error);
}

static void reporting(void **state) {
  (void)state;
  assert_int_equal(wick_program_open("net.pte", NULL, &opened, NULL), WICK_OK);
  sweep(ONE_FAILURE, report);
  wick_program_close(opened);
}

// ---- With no heap, and over and over ----

static wick_status load_and_run(const wk_mapping *file, wick_memory *memory, uint64_t *digest,
                                wick_error *error) {
  wick_program *program;
  wick_registry *registry;
  wick_method *method;
  WK_TRY(wick_program_load(file->data, file->bytes, NULL, memory, &program, error));
  WK_TRY(wick_registry_load(wk_all_ops, memory, &registry, error));
  WK_TRY(wick_registry_add_backend(registry, &wick_backend_cpu, error));
  wick_option one_thread = {"cpu", "threads", {WICK_KIND_INT, .i = 1}};
  wick_method_options options = {sizeof options, registry, &one_thread, 1};
  size_t used = memory->used;
  wick_status status = wick_method_load(program, NULL, &options, memory, &method, error);
  if (status != WICK_OK) assert_int_equal(memory->used, used);
  if (status == WICK_OK) status = wick_run(method, &image, 1, error);
  if (status == WICK_OK) add_outputs_to_digest(digest, method);
  wick_method_close(method);
  return status;
}

static void a_block_of_each_smaller_size_is_refused(void **state) {
  (void)state;
  uint64_t want = 0, got = 0;
  wick_error error;
  wk_mapping file;
  use("net.pte", (wick_compile_options){0});
  assert_int_equal(compile_and_run(&want, &error), WICK_OK);
  assert_int_equal(wk_map_file(model, &file, &error), WICK_OK);
  holdings before = current_holdings();
  for (size_t bytes = 1; got == 0; bytes++) {
    wick_memory memory = {malloc(bytes), bytes}; // exactly, so that the sanitizer guards its end
    wick_status status = load_and_run(&file, &memory, &got, &error);
    free(memory.data);
    if (status != WICK_OK && status != WICK_NO_MEMORY) fail_msg("with %zu bytes: %s", bytes, error.text);
  }
  assert_int_equal(got, want);
  expect_holdings(before);
  wk_unmap_file(&file);
}

static void two_thousand_cycles_leak_nothing(void **state) {
  (void)state;
  enum { CYCLES = 2000 };
  uint64_t want = 0;
  wick_error error;
  model = "large.pte";
  assert_int_equal(open_and_feed(&want, &error), WICK_OK);
  holdings before = current_holdings();
  for (int i = 0; i < CYCLES; i++) {
    uint64_t got = 0;
    assert_int_equal(open_and_feed(&got, &error), WICK_OK);
    assert_int_equal(got, want);
  }
  expect_holdings(before);
}

int main(int argc, char **argv) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(compiling),
      cmocka_unit_test(quantising),
      cmocka_unit_test(recompiling),
      cmocka_unit_test(running),
      cmocka_unit_test(a_position_past_a_large_cache_needs_no_reset),
      cmocka_unit_test(generating),
      cmocka_unit_test(reporting),
      cmocka_unit_test(a_block_of_each_smaller_size_is_refused),
      cmocka_unit_test(two_thousand_cycles_leak_nothing),
  };
  if (argc > 1) cmocka_set_test_filter(argv[1]);
  return cmocka_run_group_tests(tests, NULL, NULL);
}
