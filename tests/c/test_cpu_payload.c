// Whatever one word of a cpu delegate's payload is changed to, loading and running end in a result or an error.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends/cpu/payload.h"
#include "base/size_program.h"
#include "host/file.h"
#include "host/program.h"
#include "support/made_program.h"
#include "wick/backend.h"

typedef struct {
  wk_mapping file;
  size_t first, end; // of the payload
} compiled;

static int compile(void **state) {
  static compiled c;
  char path[] = "/tmp/wick-XXXXXX";
  wick_error error;
  assert_int_equal(close(mkstemp(path)), 0);
  expect_ok(wick_compile("examples/digits/model.pt2", path, NULL, &error), &error);
  expect_ok(wk_map_file(path, &c.file, &error), &error);
  assert_int_equal(unlink(path), 0);
  const wk_cpu_header *h = memmem(c.file.data, c.file.bytes, (uint32_t[]){WK_CPU_MAGIC, WK_CPU_VERSION}, 8);
  assert_non_null(h);
  c.first = (size_t)((const char *)h - (const char *)c.file.data);
  c.end = c.first + sizeof *h + h->row_count * sizeof(wk_size_row) +
          h->buffer_count * sizeof(wk_cpu_buffer_record) + h->view_count * sizeof(wk_cpu_view_record) +
          h->step_count * sizeof(wk_cpu_step_record) +
          (h->input_count + h->output_count) * sizeof(wk_cpu_argument_record) +
          h->word_count * sizeof(uint32_t) + h->text_bytes;
  *state = &c;
  return 0;
}

static wick_status run_on_zeros(const wick_program *program, wick_error *error) {
  static float zeros[1 << 12];
  wick_option one_thread = {"cpu", "threads", {WICK_KIND_INT, .i = 1}};
  wick_method *method;
  WK_TRY(wick_method_open(program, NULL,
                          &(wick_method_options){sizeof(wick_method_options), NULL, &one_thread, 1}, &method,
                          error));
  wick_value input = wick_input_port(method, 0)->value;
  input.tensor.data = zeros;
  wick_status status = wick_run(method, &input, 1, error);
  wick_method_close(method);
  return status;
}

static wick_status run_changed(const compiled *c, size_t at, uint32_t added, wick_error *error) {
  uint32_t *words = aligned_alloc(64, (c->file.bytes + 63) / 64 * 64);
  memcpy(words, c->file.data, c->file.bytes);
  words[at / sizeof *words] += added;
  wick_program *program;
  WK_TRY(wk_program_adopt(words, c->file.bytes, &program, error));
  wick_status status = run_on_zeros(program, error);
  wick_program_close(program);
  return status;
}

static void another_version_is_named(void **state) {
  const compiled *c = *state;
  wick_error error;
  expect_ok(run_changed(c, c->first, 0, &error), &error);
  expect_failure(run_changed(c, c->first + offsetof(wk_cpu_header, version), 98, &error), WICK_UNSUPPORTED,
                 &error, "this build reads");
}

static void damage_gives_an_error_or_stays_in_bounds(void **state) {
  static const uint32_t changes[] = {1, UINT32_MAX, 1U << 31};
  const compiled *c = *state;
  size_t tried = 0, refused = 0;
  for (size_t at = c->first; at + sizeof(uint32_t) <= c->end; at += sizeof(uint32_t))
    for (size_t i = 0; i < WK_COUNT(changes); i++, tried++) {
      wick_error error = {""};
      bool failed = run_changed(c, at, changes[i], &error) != WICK_OK;
      assert_int_equal(failed, error.text[0] != '\0');
      refused += failed;
    }
  assert_in_range(refused, tried / 2, tried - 1);
}

// ---- One step, whose arguments a damaged memory plan may lay anywhere ----

extern const wick_backend wick_backend_cpu;

enum { TABLE, INDICES, Y, ARGUMENTS };
enum { ZERO, ONE, TWO, SIXTEEN }; // slots

// Looks two indices up in a table of two by two.
static const struct {
  wk_cpu_header header;
  wk_size_row rows[4];
  wk_cpu_buffer_record buffers[ARGUMENTS];
  wk_cpu_view_record views[ARGUMENTS];
  wk_cpu_step_record step;
  wk_cpu_argument_record arguments[ARGUMENTS];
  uint32_t words[6];
  char text[8];
} look_up = {
    {WK_CPU_MAGIC, WK_CPU_VERSION, 2, 1, 4, ARGUMENTS, ARGUMENTS, 1, 6, sizeof look_up.text},
    {{WK_SIZE_NUMBER, 0}, {WK_SIZE_NUMBER, 1}, {WK_SIZE_NUMBER, 2}, {WK_SIZE_NUMBER, 16}},
    {{WK_CPU_IN_ARGUMENT, TABLE, SIXTEEN},
     {WK_CPU_IN_ARGUMENT, INDICES, SIXTEEN},
     {WK_CPU_IN_ARGUMENT, Y, SIXTEEN}},
    {{TABLE, WICK_FLOAT32, 2, ZERO, 0}, {INDICES, WICK_INT64, 1, ZERO, 2}, {Y, WICK_FLOAT32, 2, ZERO, 0}},
    {WK_CPU_STEP_embedding, 0, 2, 1, 0, 0, 1},
    {{WICK_KIND_TENSOR, TABLE}, {WICK_KIND_TENSOR, INDICES}, {WICK_KIND_TENSOR, Y}},
    {TWO, TWO, TWO, ONE}};

static void *allocate(wick_context *context, size_t bytes) {
  static _Alignas(64) char memory[1 << 13];
  static size_t used;
  (void)context;
  void *start = memory + used;
  used += (bytes + 63) / 64 * 64;
  return used <= sizeof memory ? start : NULL;
}

static wick_value default_option(wick_context *context, size_t index) {
  (void)context;
  return wick_backend_cpu.options[index].initial;
}

static wick_status keep_sizes(wick_context *context, size_t index, const int64_t *sizes) {
  (void)context, (void)index, (void)sizes;
  return WICK_OK;
}

static wick_value argument(wick_dtype dtype, int rank, void *data) {
  static const int64_t sizes[] = {2, 2};
  return (wick_value){WICK_KIND_TENSOR, .tensor = {dtype, rank, sizes, data}};
}

static void a_result_over_its_indices_is_refused(void **state) {
  (void)state;
  wick_error error;
  void *team = NULL, *delegate;
  wick_context context = {sizeof context, &error, &team, allocate, NULL, default_option, keep_sizes};
  float table[] = {1, 2, 3, 4}, y[4];
  int64_t indices[] = {1, 0, 0};
  wick_value args[] = {argument(WICK_FLOAT32, 2, table), argument(WICK_INT64, 1, indices),
                       argument(WICK_FLOAT32, 2, y)};
  expect_ok(wick_backend_cpu.init(&context, &look_up, sizeof look_up, &delegate), &error);
  expect_ok(wick_backend_cpu.execute(&context, delegate, args, ARGUMENTS), &error);
  assert_memory_equal(y, ((float[]){3, 4, 1, 2}), sizeof y);
  args[Y].tensor.data = &indices[1]; // the first row would become the second index
  for (int run = 0; run < 2; run++)
    expect_failure(wick_backend_cpu.execute(&context, delegate, args, ARGUMENTS), WICK_BAD_FILE, &error,
                   "step 0 writes over its own operand");
  wick_backend_cpu.destroy(&context, delegate);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(another_version_is_named),
                                     cmocka_unit_test(damage_gives_an_error_or_stays_in_bounds),
                                     cmocka_unit_test(a_result_over_its_indices_is_refused)};
  return cmocka_run_group_tests(tests, compile, NULL);
}
