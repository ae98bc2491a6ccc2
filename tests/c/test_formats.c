// Files that a release wrote keep giving their answers, and every version, step and layout has such a file.
#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/payload_grouped.h"
#include "backends/example/payload.h"
#include "base/crc.h"
#include "base/records.h"
#include "base/size_program.h"
#include "host/program.h"
#include "inspect/inspect.h"
#include "support/made_program.h"
#include "support/sample.h"

static wick_program *open_program(const sample *s) {
  wick_compile_options options = {.size = sizeof options,
                                  .source_weights_path = s->weights.data ? s->weights_path.text : NULL};
  wick_program *program;
  wick_error error;
  expect_ok(wick_compile_and_open(s->program_path.text, &options, &program, &error), &error);
  return program;
}

static void each_sample(void (*visit)(const char *name, const sample *s, const wick_program *program)) {
  DIR *folder = opendir("tests/formats");
  assert_non_null(folder);
  for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
    if (strpbrk(entry->d_name, "._")) continue;
    sample s = open_sample(entry->d_name);
    wick_program *program = open_program(&s);
    visit(entry->d_name, &s, program);
    wick_program_close(program);
    close_sample(&s);
  }
  closedir(folder);
}

// ---- Answers ----

static void expect_answer(const char *name, const sample *s, const wick_program *program, const char *isa) {
  wk_tensor got;
  wick_error error;
  if (run_sample(s, program, isa, &got, &error) != WICK_OK) fail_msg("%s: %s", name, error.text);
  const wk_tensor *want = &s->want.tensor;
  assert_true(got.type.dtype == WICK_FLOAT32 && wk_same_sizes(&got.type, &want->type));
  for (int64_t i = 0; i < wk_numel(NULL, &want->type); i++) {
    double x = ((const float *)got.data)[i], y = ((const float *)want->data)[i];
    if (!(fabs(x - y) <= 1e-5 + 1e-4 * fabs(y))) fail_msg("%s: element %d is %g, not %g", name, (int)i, x, y);
  }
  free(got.data);
}

static void check_answer(const char *name, const sample *s, const wick_program *program) {
  if (strcmp(name, "tosa") == 0 || strcmp(name, "ethos-u") == 0) { // these run on Arm's model and on an NPU
    wick_method *method;
    wick_error error;
    expect_ok(wick_method_open(program, NULL, NULL, &method, &error), &error);
    wick_method_close(method);
    return;
  }
  expect_answer(name, s, program, NULL);
  expect_answer(name, s, program, "generic");
}

static void each_sample_gives_its_answer(void **state) {
  (void)state;
  each_sample(check_answer);
}

static void read_records(wk_job *job, void *program) {
  const wk_records *records = wk_read_records(job, program);
  const char *json = wk_report_json(wk_inspect(records, NULL), false);
  assert_string_equal(records->target, "cpu");
  assert_non_null(strstr(json, "write.py:"));
  assert_non_null(strstr(json, "wide = m.widen(x).relu()"));
  assert_non_null(strstr(wk_report_json(wk_report_quantisation(records), false), "\"int8\""));
}

static void the_debug_record_is_read(void **state) {
  (void)state;
  sample s = open_sample("cpu-1-int8");
  wick_program *program = open_program(&s);
  wick_error error;
  expect_ok(wk_run_job(read_records, program, &error), &error);
  wick_program_close(program);
  close_sample(&s);
}

// ---- Coverage ----

typedef enum {
  META_VERSION,
  DEBUG_VERSION,
  SUMS_VERSION,
  PTD_SUMS_VERSION,
  CPU_VERSION,
  CPU_STEP,
  CPU_OPCODE,
  PANEL_DTYPE,
  GROUP_BITS,
  LONG_GRIDS,
  WINOGRAD_TILE,
  WINOGRAD_TRANSFORMED,
  EXAMPLE_PAYLOAD_VERSION,
  EXAMPLE_STEP,
  TRAITS
} trait;
static bool met[TRAITS][UINT8_MAX + 1];

static void meet(trait t, uint32_t value) { met[t][(uint8_t)value] = true; }

static void meet_grouping(const wk_cpu_grouping *grouping) {
  meet(GROUP_BITS, grouping->bits);
  meet(LONG_GRIDS, grouping->long_grids);
}

static void meet_cpu_step(const wk_cpu_step_record *step, const wk_cpu_view_record *views, const void *words) {
  meet(CPU_STEP, step->kind);
  if (step->kind == WK_CPU_STEP_matmul) meet(PANEL_DTYPE, views[1].dtype);
  if (step->kind == WK_CPU_STEP_grouped)
    meet_grouping(&((const wk_cpu_grouped_layers *)words)->layers->grouping);
  if (step->kind == WK_CPU_STEP_grouped_embedding)
    meet_grouping(&((const wk_cpu_grouped_table *)words)->grouping);
  if (step->kind == WK_CPU_STEP_winograd) {
    meet(WINOGRAD_TILE, ((const wk_cpu_tiling *)words)->tile);
    meet(WINOGRAD_TRANSFORMED, ((const wk_cpu_tiling *)words)->transformed);
  }
  if (step->kind != WK_CPU_STEP_elementwise) return;
  const wk_cpu_instruction *code = words;
  for (size_t i = 0; i < step->param_words * sizeof(uint32_t) / sizeof *code; i++)
    meet(CPU_OPCODE, code[i].function.opcode);
}

static void meet_cpu(const wk_cpu_header *h) {
  meet(CPU_VERSION, h->version);
  const wk_cpu_buffer_record *buffers = (const void *)((const wk_size_row *)(h + 1) + h->row_count);
  const wk_cpu_view_record *views = (const void *)(buffers + h->buffer_count);
  const wk_cpu_step_record *steps = (const void *)(views + h->view_count);
  const wk_cpu_argument_record *arguments = (const void *)(steps + h->step_count);
  const uint32_t *words = (const void *)(arguments + h->input_count + h->output_count);
  for (const wk_cpu_step_record *step = steps; step < steps + h->step_count; step++)
    meet_cpu_step(step, views + step->first_view, words + step->params);
}

static void meet_example(const example_header *h) {
  meet(EXAMPLE_PAYLOAD_VERSION, h->version);
  const example_step *steps = (const void *)((const wk_size_row *)(h + 1) + h->size_count);
  for (uint32_t i = 0; i < h->step_count; i++) meet(EXAMPLE_STEP, steps[i].op);
}

// Of the first method's delegate `index`; NULL past the last.
static const void *payload_of(const wick_program *program, uint32_t index, const char **id) {
  wk_flat flat;
  wk_table plan = wk_flat_item(wk_program_root(program, &flat), WK_PTE_PROGRAM_PLANS, 0);
  wk_table delegate = wk_flat_item(plan, WK_PTE_PLAN_DELEGATES, index);
  wk_bytes payload = {0};
  *id = wk_flat_string(delegate, WK_PTE_DELEGATE_ID);
  if (delegate.at) assert_int_equal(wk_program_payload(program, delegate, &payload, NULL), WICK_OK);
  return payload.data;
}

static void meet_all(const char *name, const sample *s, const wick_program *program) {
  (void)s;
  if (strncmp(name, "stock", strlen("stock")) == 0) return; // what was opened is this build's own work
  wk_flat flat;
  meet(META_VERSION, wk_flat_u32(wk_record_root(program->meta, &flat), WK_META_FORMAT));
  meet(DEBUG_VERSION, wk_flat_u32(wk_record_root(program->debug, &flat), WK_DEBUG_FORMAT));
  meet(SUMS_VERSION, wk_checksums_field(&program->pte.sums, WK_SUMS_VERSION_AT));
  meet(PTD_SUMS_VERSION, wk_checksums_field(&program->ptd.sums, WK_SUMS_VERSION_AT));
  const char *id;
  const void *payload;
  for (uint32_t i = 0; (payload = payload_of(program, i, &id)) != NULL; i++) {
    if (strcmp(id, "cpu") == 0) meet_cpu(payload);
    if (strcmp(id, EXAMPLE_NAME) == 0) meet_example(payload);
  }
}

#define FROM_TO(trait, first, last) {trait, #trait, first, last},
#define ONLY(trait, value) {trait, #trait " " #value, value, value},
#define STEP(kind) ONLY(CPU_STEP, WK_CPU_STEP_##kind)

static void each_version_step_and_layout_has_a_sample(void **state) {
  (void)state;
  static const struct {
    trait trait;
    const char *name;
    int first, last;
  } needed[] = {
      // clang-format off
      FROM_TO(META_VERSION, 1, WK_META_VERSION)
      FROM_TO(DEBUG_VERSION, 1, WK_DEBUG_VERSION)
      FROM_TO(SUMS_VERSION, 1, WK_SUMS_VERSION)
      FROM_TO(PTD_SUMS_VERSION, 1, WK_SUMS_VERSION)
      FROM_TO(CPU_VERSION, 1, WK_CPU_VERSION)
      STEP(reference) WK_CPU_EACH_KIND(STEP) WK_CPU_EACH_INTEGER_KIND(STEP)
      FROM_TO(CPU_OPCODE, WK_CPU_IDENTITY, WK_CPU_UNARY_END - 1)
      FROM_TO(CPU_OPCODE, WK_CPU_ADD, WK_CPU_OPCODE_END - 1)
      ONLY(PANEL_DTYPE, WICK_FLOAT32) ONLY(PANEL_DTYPE, WICK_FLOAT16) ONLY(PANEL_DTYPE, WICK_BFLOAT16)
      ONLY(GROUP_BITS, 4) ONLY(GROUP_BITS, 6) ONLY(GROUP_BITS, 8)
      FROM_TO(LONG_GRIDS, 0, 1)
      ONLY(WINOGRAD_TILE, 2) ONLY(WINOGRAD_TILE, 4)
      FROM_TO(WINOGRAD_TRANSFORMED, 0, 1)
      FROM_TO(EXAMPLE_PAYLOAD_VERSION, 1, EXAMPLE_VERSION)
      FROM_TO(EXAMPLE_STEP, 0, EXAMPLE_OP_COUNT - 1)
      // clang-format on
  };
  each_sample(meet_all);
  wick_error missing = {""};
  for (size_t i = 0; i < WK_COUNT(needed); i++)
    for (int value = needed[i].first; value <= needed[i].last; value++)
      if (!met[needed[i].trait][value]) wk_append(&missing, "\n%s (%d)", needed[i].name, value);
  if (*missing.text) fail_msg("add a sample to tests/formats/write.py for:%s", missing.text);
}

// ---- Newer files ----

// Where in a program its version is: each is a u32.
static const void *in_record(wk_bytes record) {
  wk_flat flat;
  const uint8_t *root = record.data + wk_record_root(record, &flat).at;
  return root + wk_read_le(root - (int32_t)wk_read_le(root, 4) + 4, 2); // by the first entry of its vtable
}
static const void *of_meta(const wick_program *program) { return in_record(program->meta); }
static const void *of_debug(const wick_program *program) { return in_record(program->debug); }
static const void *of_sums(const wick_program *program) {
  return program->pte.sums.record + WK_SUMS_VERSION_AT;
}
static const void *of_payload(const wick_program *program) {
  const char *id;
  const void *payload = payload_of(program, 0, &id);
  return strcmp(id, "cpu") == 0 ? &((const wk_cpu_header *)payload)->version : payload;
}

static void set_u32(uint8_t *at, uint32_t value) { memcpy(at, &value, sizeof value); }

// Renews the checksums of a copy of `program`.
static void reseal(const wick_program *program, uint8_t *copy) {
  const wk_checksums *sums = &program->pte.sums;
  uint8_t *record = copy + (sums->record - sums->file);
  for (uint32_t i = 0; i < sums->range_count; i++) {
    wk_file_range range = wk_range_at(sums, i);
    set_u32(record + WK_SUMS_RANGES_AT + (size_t)i * WK_RANGE_BYTES + WK_RANGE_CRC_AT,
            wk_crc32c(0, copy + range.start, range.end - range.start));
  }
  set_u32(record, wk_crc32c(0, record + 4, wk_checksums_field(sums, WK_SUMS_BYTES_AT) - 4));
}

static void only_read_records(wk_job *job, void *program) { wk_read_records(job, program); }

static wick_status use_whole(const sample *s, const uint8_t *file, wick_error *error) {
  static _Alignas(64) char room[1024];
  wick_program *program;
  WK_TRY(wick_program_load(file, s->program.bytes, NULL, &(wick_memory){room, sizeof room}, &program, error));
  WK_TRY(wk_run_job(only_read_records, program, error));
  wk_tensor result;
  WK_TRY(run_sample(s, program, NULL, &result, error));
  free(result.data);
  return WICK_OK;
}

static void a_newer_version_is_refused_by_name(void **state) {
  (void)state;
  static const struct {
    const char *sample, *message;
    const void *(*find)(const wick_program *program);
  } cases[] = {
      {"portable", "its wick.meta has version 99", of_meta},
      {"portable", "debug records are of version 99", of_debug},
      {"portable", "its wick.checksums has version 99", of_sums},
      {"cpu-1-int8", "the cpu delegate has version 99", of_payload},
      {"example-1", "the payload has version 99", of_payload},
  };
  for (size_t i = 0; i < WK_COUNT(cases); i++) {
    sample s = open_sample(cases[i].sample);
    wick_program *program = open_program(&s);
    uint8_t *copy = memcpy(aligned_alloc(64, s.program.bytes / 64 * 64 + 64), s.program.data, s.program.bytes);
    wick_error error;
    expect_ok(use_whole(&s, copy, &error), &error);
    set_u32(copy + ((const uint8_t *)cases[i].find(program) - program->pte.file.data), 99);
    expect_failure(use_whole(&s, copy, &error), WICK_BAD_FILE, &error, "damaged");
    reseal(program, copy);
    expect_failure(use_whole(&s, copy, &error), WICK_UNSUPPORTED, &error, cases[i].message);
    free(copy);
    wick_program_close(program);
    close_sample(&s);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_sample_gives_its_answer),
      cmocka_unit_test(the_debug_record_is_read),
      cmocka_unit_test(each_version_step_and_layout_has_a_sample),
      cmocka_unit_test(a_newer_version_is_refused_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
