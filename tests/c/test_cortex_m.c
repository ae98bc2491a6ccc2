// What the cortex_m:: kernels refuse, and their rounding. tests/python/test_firmware.py has the large cases.
#include "support/op_case.h"

#define HALF "1073741824" // as a multiplier
#define ONE_PIXEL "i8[1,1,1,2]{1,2}, "
#define UNIT_WINDOW "[1,1], [0,0], [1,1], "
#define HALVED "0, 0, i32[1]{" HALF "}, i32[1]{0}, -128, 127, u8[0]{}"

static void ties_round_as_the_definitions_do(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_cortex_m_quantise, "f32[6]{0.5,1.5,-2.5,inf,-inf,nan}, 1.0, 1, -9, 9, i8",
       "i8[6]{1,3,-1,9,-9,0}"},
      // The multiplier rounds half up, and the shift half away from zero.
      {&wk_op_cortex_m_mul, "i8[2]{3,-3}, 0, i8[1]{1}, 0, 0, " HALF ", 0", "i8[2]{2,-1}"},
      {&wk_op_cortex_m_mul, "i8[2]{6,-6}, 0, i8[1]{1}, 0, 0, " HALF ", -1", "i8[2]{2,-2}"},
      {&wk_op_cortex_m_mul, "i8[2]{6,-60}, 0, i8[1]{1}, 0, 0, " HALF ", 3", "i8[2]{24,-128}"},
      {&wk_op_cortex_m_mul, "i8[1]{127}, 0, i8[1]{127}, 0, 5, " HALF ", -2000", "i8[1]{5}"},
      {&wk_op_cortex_m_div, "i16[3]{500,5,7}, 0, i16[3]{1,2,0}, 0, 1, 1.0", "i16[3]{501,3,1}"},
      {&wk_op_cortex_m_average_nhwc, "i8[1,1,4,1]{1,2,2,3}, [1,2], [], [0], False, 0, " HALF ", 1, u8[0]{}",
       "i8[1,1,2,1]{2,2}"},
      {&wk_op_cortex_m_softmax, "i8[2,2]{7,7,127,-128}, 1, 0, -128, " HALF ", 27, 0", "i8[2,2]{0,0,127,-128}"},
      {&wk_op_cortex_m_conv_nhwc, "i8[0,1,1,2]{}, i8[1,1,1,2]{3,4}, None, " UNIT_WINDOW HALVED,
       "i8[0,1,1,1]{}"},
      {&wk_op_cortex_m_depthwise_nhwc, "i8[1,1,1,1]{4}, i8[1,1,1,1]{3}, i32[1]{2}, [1], [0,1], [1], 1, " HALVED,
       "i8[1,1,3,1]{1,7,1}"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

static void arguments_that_do_not_fit_are_refused(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_cortex_m_quantise, "f64[1]{1}, 1.0, 0, -9, 9, i8", "error: input is float64; needs float32"},
      {&wk_op_cortex_m_quantise, "f32[1]{1}, 1.0, 0, -9, 200, i8", "error: quant_max is 200; needs -9 to 127"},
      {&wk_op_cortex_m_dequantise, "i8[1]{1}, 1.0, 0, -9, 9, i16", "error: input is int8; needs int16"},
      {&wk_op_cortex_m_minimum, "i8[2]{1,2}, i8[3]{1,2,3}", "error: do not broadcast"},
      {&wk_op_cortex_m_table, "i8[1]{1}, i8[2]{1,2}", "error: the table has 2 entries; needs 256"},
      {&wk_op_cortex_m_transpose, "i8[1,1]{1}, [0,0]", "error: dimension 0 twice"},
      {&wk_op_cortex_m_pad, "i8[1]{1}, [0,0,0,-1], [0,0,0,0], 0", "error: a padding is -1"},
      {&wk_op_cortex_m_pad, "i8[1]{1}, [1], [0,0,0,0], 0", "error: a padding has 1 items"},
      {&wk_op_cortex_m_softmax, "i8[1]{1}, 0, 0, 0, " HALF ", 20, 0", "error: output_zero_point is 0"},
      {&wk_op_cortex_m_conv_nhwc, ONE_PIXEL "i8[1,1,1,3]{1,2,3}, None, " UNIT_WINDOW HALVED,
       "error: does not fit an input of 2 channels"},
      {&wk_op_cortex_m_conv_nhwc, ONE_PIXEL "i8[1,1,1,0]{}, None, " UNIT_WINDOW HALVED,
       "error: does not fit an input of 2 channels"},
      {&wk_op_cortex_m_conv_nhwc, ONE_PIXEL "i8[2,1,1,1]{1,2}, None, " UNIT_WINDOW HALVED,
       "error: requantize_multipliers is int32[1]; needs one for each of 2"},
      {&wk_op_cortex_m_conv_nhwc, ONE_PIXEL "i8[1,1,1,2]{1,2}, None, [0,1], [0,0], [1,1], " HALVED,
       "error: stride is 0"},
      {&wk_op_cortex_m_conv_nhwc, ONE_PIXEL "i8[1,1,1,2]{1,2}, None, [1,1], [0,0,0], [1,1], " HALVED,
       "error: padding has 3 items"},
      {&wk_op_cortex_m_max_pool_nhwc, ONE_PIXEL "[2], [1], [0], [1], False, 0, 0, -128, 127",
       "error: a window of 2 does not fit in a size of 1"},
      {&wk_op_cortex_m_max_pool_nhwc, ONE_PIXEL "[2], [1], [2], [1], False, 0, 0, -128, 127",
       "error: at most half of the kernel size"},
      {&wk_op_cortex_m_linear, "i8[2]{1,2}, i8[1,2]{1,2}, None, None, 0, 0, 0, [], [0], 127, -128",
       "error: needs a multiplier"},
      {&wk_op_cortex_m_batch_matmul, "i8[2,1,1]{1,2}, 0, i8[1,1,1]{1}, 0, 0, " HALF ", 0, u8[0]{}",
       "error: cannot multiply"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(ties_round_as_the_definitions_do),
      cmocka_unit_test(arguments_that_do_not_fit_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
