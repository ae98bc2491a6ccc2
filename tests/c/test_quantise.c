// The choice of a grid, and quantising through the public API with samples in memory.
#include <math.h>
#include <stdlib.h>

#include "passes/quantise/observation.h"
#include "support/made_program.h"

enum { VALUES = 1 << 14, PIXELS = 64, CLASSES = 10 };

static void observe(wk_observation *o, float *values, int64_t count) {
  wk_tensor tensor = wk_dense(&(wk_type){WICK_FLOAT32, 1, {count}}, values);
  wk_observe(o, &tensor);
}

static void a_grid_covers_the_values_and_zero(void **state) {
  (void)state;
  static const struct {
    float least, most, scale;
    int32_t zero_point;
  } cases[] = {{0, 255, 1, -128},   {-255, 0, 1, 127},        {-51, 204, 1, -77},
               {100, 510, 2, -128}, {0, 0, 1.0F / 255, -128}, {0, 255e-12F, 1e-12F, -128}};
  static float values[VALUES];
  for (size_t i = 0; i < WK_COUNT(cases); i++) {
    wk_observation o = {0};
    for (int j = 0; j < VALUES; j++)
      values[j] = cases[i].least + (cases[i].most - cases[i].least) * (float)j / (VALUES - 1);
    observe(&o, values, VALUES);
    wk_grid grid = wk_best_grid(&o);
    assert_true(fabsf(grid.scale / cases[i].scale - 1) < 0.01F);
    assert_true(abs(grid.zero_point - cases[i].zero_point) <= 1);
  }
}

static void the_order_of_samples_does_not_matter(void **state) {
  (void)state;
  static float small[VALUES], large[VALUES];
  static wk_observation rising, falling, merged, other;
  for (int i = 0; i < VALUES; i++) large[i] = 1000 * (small[i] = sinf((float)i));
  observe(&rising, small, VALUES);
  observe(&rising, large, VALUES);
  observe(&falling, large, VALUES);
  observe(&falling, small, VALUES);
  observe(&merged, large, VALUES);
  observe(&other, small, VALUES);
  wk_merge_observation(&merged, &other);
  assert_memory_equal(rising.counts, falling.counts, sizeof rising.counts);
  assert_memory_equal(rising.counts, merged.counts, sizeof rising.counts);
}

static void score(const wick_compile_options *options, const wick_value *image, float *scores) {
  wick_error error;
  wick_program *program;
  wick_method *method;
  expect_ok(wick_compile_and_open("examples/digits/model.pt2", options, &program, &error), &error);
  expect_ok(wick_method_open(program, NULL, NULL, &method, &error), &error);
  expect_ok(wick_run(method, image, 1, &error), &error);
  memcpy(scores, wick_output(method, 0).tensor.data, CLASSES * sizeof *scores);
  wick_method_close(method);
  wick_program_close(program);
}

static void samples_can_be_arrays(void **state) {
  (void)state;
  float pixels[PIXELS], exact[CLASSES], rounded[CLASSES], signal = 0, noise = 0;
  for (int i = 0; i < PIXELS; i++) pixels[i] = i % 8 == 4 ? 0.1F : 1;
  wick_value image = {WICK_KIND_TENSOR, .tensor = {WICK_FLOAT32, 4, (int64_t[]){1, 1, 8, 8}, pixels}};
  wick_sample sample = {.inputs = &image, .input_count = 1};
  wick_compile_options options = {sizeof options, .quantize = "int8", .samples = &sample, .sample_count = 1};
  score(NULL, &image, exact);
  score(&options, &image, rounded);
  for (int i = 0; i < CLASSES; i++) {
    signal += exact[i] * exact[i];
    noise += (exact[i] - rounded[i]) * (exact[i] - rounded[i]);
  }
  assert_true(noise > 1e-9F * signal && noise < 1e-3F * signal);

  wick_error error;
  wick_program *program;
  sample.method = "backward";
  expect_failure(wick_compile_and_open("examples/digits/model.pt2", &options, &program, &error), WICK_NOT_FOUND,
                 &error, "samples for a method \"backward\"");
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_grid_covers_the_values_and_zero),
                                     cmocka_unit_test(the_order_of_samples_does_not_matter),
                                     cmocka_unit_test(samples_can_be_arrays)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
