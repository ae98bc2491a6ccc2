// The quantising kernels at their edges. tests/python/test_prequantised.py compares them with PyTorch in bulk.
#include "support/op_case.h"

static void ties_go_to_even_and_ends_clamp(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_quantise, "f32[6]{0.5,1.5,-2.5,999,inf,-inf}, 1.0, 1, -128, 127, i8",
       "i8[6]{1,3,-1,127,127,-128}"},
      {&wk_op_quantise_tokens, "f32[1,2]{0.5,1.5}, f64[1,1]{1}, i64[1,1]{1}, -128, 127, i8", "i8[1,2]{2,2}"},
      {&wk_op_quantise, "f32[0,2]{}, 1.0, 0, 0, 255, u8", "u8[0,2]{}"},
      {&wk_op_dequantise_channels, "i8[2,2]{1,2,3,4}, f32[2]{1,10}, i64[2]{0,1}, -1, -128, 127, i8",
       "f32[2,2]{1,10,3,30}"},
      {&wk_op_quantised_weight, "i8[4,2]{1,2,3,4,5,6,7,-8}, f32[2,2]{1,2,3,4}, None, 1, 2, 4",
       "f32[4,2]{1,6,3,12,10,24,14,-32}"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

static void each_span_gets_its_own_grid(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_round_dynamically, "f32[2,2]{255,1.2,510,3.2}, 0, False", "f32[2,2]{255,1,510,4}"},
      {&wk_op_round_dynamically, "f32[2,2]{254,1.2,510,3.2}, -1, False", "f32[2,2]{254,2,510,4}"},
      {&wk_op_round_dynamically, "f32[4]{-127,1.2,254,3.2}, 2, True", "f32[4]{-127,1,254,4}"},
      {&wk_op_round_dynamically, "f32[2,2]{0,0,nan,1}, 0, False", "f32[2,2]{0,0,nan,nan}"},
      {&wk_op_round_dynamically, "f32[2,0]{}, 0, False", "f32[2,0]{}"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

static void unsuitable_arguments_are_refused(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_quantise, "f32[1]{1}, 1.0, 0, 0, 255, i8", "error: [0, 255] is not a range of int8"},
      {&wk_op_quantise, "i8[1]{1}, 1.0, 0, 0, 1, i8", "error: needs floats"},
      {&wk_op_dequantise, "f32[1]{1}, 1.0, 0, 0, 1, i8", "error: must be integers"},
      {&wk_op_dequantise_channels, "i8[1,2]{1,2}, f32[1]{1}, None, 1, 0, 9, i8", "error: needs 2 scales"},
      {&wk_op_quantise_tokens, "f32[2,1]{1,2}, f64[2]{1,1}, i64[0]{}, 0, 9, i8", "error: needs 2 zero points"},
      {&wk_op_round_dynamically, "f32[3]{1,2,3}, 2, False", "error: no spans of 2"},
      {&wk_op_quantised_weight, "i8[1,3]{1,2,3}, f32[1]{1}, None, 0, 2, 8", "error: no groups of 2"},
      {&wk_op_embedding_4bit, "u8[1,1]{9}, f32[1,3]{1,1,1}, None, -8, 7, i64[1]{0}",
       "error: 3 groups do not divide"},
      {&wk_op_embedding_byte, "i8[1,1]{9}, f32[1,0]{}, None, -8, 7, i64[1]{0}", "error: no groups"},
      {&wk_op_embedding_byte, "i8[1,1]{9}, f32[1]{1}, None, -8, 7, i64[1]{-1}", "error: index -1"},
      {&wk_op_mixed_mm, "f32[1,2]{1,2}, i8[1,2]{1,2}, f32[1]{1}, None", "error: cannot multiply"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ties_go_to_even_and_ends_clamp),
      cmocka_unit_test(each_span_gets_its_own_grid),
      cmocka_unit_test(unsuitable_arguments_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
