#include "support/sample.h"

#include <stdlib.h>
#include <unistd.h>

#include "support/made_program.h"

static wk_text path_of(const char *name, const char *file) {
  wk_text path;
  wk_format(path.text, sizeof path.text, "tests/formats/%s/%s", name, file);
  return path;
}

static wk_mapping mapped(wk_text path) {
  wk_mapping file;
  wick_error error;
  expect_ok(wk_map_file(path.text, &file, &error), &error);
  return file;
}

static wk_npy array_at(wk_text path) {
  wk_mapping file = mapped(path);
  wk_npy array;
  wick_error error;
  expect_ok(wk_npy_decode(file.data, file.bytes, &array, &error), &error);
  wk_unmap_file(&file);
  return array;
}

static bool exists(wk_text path) { return access(path.text, F_OK) == 0; }

sample open_sample(const char *name) {
  static const char *const inputs[SAMPLE_INPUTS] = {"in0.npy", "in1.npy"};
  sample s = {path_of(name, "model.pte"), path_of(name, "model.ptd")};
  s.program = mapped(s.program_path);
  if (exists(s.weights_path)) s.weights = mapped(s.weights_path);
  for (; s.input_count < SAMPLE_INPUTS && exists(path_of(name, inputs[s.input_count])); s.input_count++)
    s.inputs[s.input_count] = array_at(path_of(name, inputs[s.input_count]));
  s.want = array_at(path_of(name, "want.npy"));
  return s;
}

void close_sample(sample *s) {
  wk_unmap_file(&s->program);
  wk_unmap_file(&s->weights);
  for (size_t i = 0; i < s->input_count; i++) free(s->inputs[i].tensor.data);
  free(s->want.tensor.data);
}

static wick_status call_twice(const sample *s, wick_method *method, wk_tensor *result, wick_error *error) {
  wick_value inputs[SAMPLE_INPUTS];
  for (size_t i = 0; i < s->input_count; i++)
    inputs[i] = (wick_value){WICK_KIND_TENSOR, .tensor = wk_tensor_view(&s->inputs[i].tensor)};
  WK_TRY(wick_run(method, inputs, s->input_count, error));
  WK_TRY(wick_run(method, inputs, s->input_count, error));
  wick_value output = wick_output(method, 0);
  WK_REQUIRE(error, output.kind == WICK_KIND_TENSOR, "the output is not a tensor");
  wk_tensor got = wk_tensor_from(&output.tensor);
  *result = wk_dense(&got.type, malloc(wk_type_bytes(&got.type) + 1));
  wk_copy(result, &got);
  return WICK_OK;
}

wick_status run_sample(const sample *s, const wick_program *program, const char *isa, wk_tensor *result,
                       wick_error *error) {
  const wick_option settings[] = {{"cpu", "threads", {WICK_KIND_INT, .i = 1}},
                                  {"cpu", "isa", {WICK_KIND_STRING, .s = isa}}};
  wick_method_options options = {.size = sizeof options, .options = settings, .option_count = isa ? 2 : 1};
  wick_method *method;
  *result = (wk_tensor){0};
  WK_TRY(wick_method_open(program, NULL, &options, &method, error));
  wick_status status = call_twice(s, method, result, error);
  wick_method_close(method);
  return status;
}
