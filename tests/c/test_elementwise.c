// Elementwise kernels: promotion, broadcasting and the edges of arithmetic.
#include "support/op_case.h"

static void operands_promote_and_broadcast(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_add, "f32[2,1]{1,2}, i64[3]{10,20,30}", "f32[2,3]{11,21,31,12,22,32}"},
      {&wk_op_add, "u8[1]{200}, i8[1]{100}", "i16[1]{300}"},
      {&wk_op_add, "i8[2]{127,-128}, i64[]{1}", "i8[2]{-128,-127}"},
      {&wk_op_add, "bool[3]{1,1,0}, bool[3]{1,0,0}", "bool[3]{1,1,0}"},
      {&wk_op_add, "f32[0,3]{}, f32[3]{1,2,3}", "f32[0,3]{}"},
      {&wk_op_add, "f32[2]{1,2}, f32[3]{1,2,3}", "error: broadcast"},
      {&wk_op_add_scalar, "i32[2]{1,2}, 0.5", "f32[2]{1.5,2.5}"},
      {&wk_op_sub, "i64[1]{9007199254740993}, i64[1]{1}, 2", "i64[1]{9007199254740991}"},
      {&wk_op_rsub_scalar, "f64[2]{1,2}, 10, 3", "f64[2]{7,4}"},
      {&wk_op_mul_scalar, "f16[1]{0.0009765625}, 1048576", "f16[1]{1024}"},
      {&wk_op_eq_scalar, "f32[2]{0.1,0.2}, 0.1", "bool[2]{1,0}"},
      {&wk_op_lt, "i64[1]{9007199254740992}, i64[1]{9007199254740993}", "bool[1]{1}"},
      {&wk_op_where, "bool[2,1]{1,0}, i32[2]{1,2}, f64[]{0.5}", "f64[2,2]{1,2,0.5,0.5}"},
      {&wk_op_sqrt, "i64[2]{4,-1}", "f32[2]{2,nan}"},
      {&wk_op_bitwise_and, "f32[1]{1}, f32[1]{1}", "error: needs integers, got float32"},
      {&wk_op_silu, "i64[1]{1}", "error: needs floats, got int64"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

static void division_rounds_as_python_does(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_div, "i64[3]{1,-1,0}, i64[]{0}", "f32[3]{inf,-inf,nan}"},
      {&wk_op_div_mode, "i64[2]{-7,7}, i64[2]{2,-2}, 'floor'", "i64[2]{-4,-4}"},
      {&wk_op_div_mode, "i64[2]{-7,7}, i64[2]{2,-2}, 'trunc'", "i64[2]{-3,-3}"},
      {&wk_op_div_mode, "f32[1]{1}, f32[1]{0.1}, 'floor'", "f32[1]{9}"},
      {&wk_op_div_mode, "f32[1]{1}, f32[1]{0.1}, 'trunc'", "f32[1]{10}"},
      {&wk_op_div_mode, "i64[1]{-9223372036854775808}, i64[1]{-1}, 'floor'", "i64[1]{-9223372036854775808}"},
      {&wk_op_div_mode, "i64[1]{1}, i64[1]{0}, 'floor'", "error: division by zero"},
      {&wk_op_div_mode, "f32[1]{1}, f32[1]{1}, 'round'", "error: rounding mode is 'round'"},
      {&wk_op_remainder, "i64[3]{-7,7,-6}, i64[3]{3,-3,3}", "i64[3]{2,-2,0}"},
      {&wk_op_remainder_scalar, "f32[2]{-0.5,inf}, 2", "f32[2]{1.5,nan}"},
      {&wk_op_fmod, "i64[2]{-7,7}, i64[2]{3,-3}", "i64[2]{-1,1}"},
      {&wk_op_gcd, "i32[3]{-12,0,7}, i32[3]{18,0,0}", "i32[3]{6,0,7}"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

static void edges_follow_pytorch(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_pow, "i64[4]{2,-1,1,3}, i64[4]{-1,-3,-5,4}", "i64[4]{0,-1,1,81}"},
      {&wk_op_pow_scalar, "f32[2]{-inf,4}, 0.5", "f32[2]{nan,2}"},
      {&wk_op_pow_of_scalar, "2, f32[2]{3,-1}", "f32[2]{8,0.5}"},
      {&wk_op_maximum, "f32[3]{nan,1,2}, f32[3]{1,nan,3}", "f32[3]{nan,nan,3}"},
      {&wk_op_round, "f32[4]{0.5,1.5,2.5,-0.6}", "f32[4]{0,2,2,-1}"},
      {&wk_op_sign, "f32[3]{-2,nan,3}", "f32[3]{-1,0,1}"},
      {&wk_op_abs, "i8[2]{-128,-5}", "i8[2]{-128,5}"},
      {&wk_op_bitwise_not, "bool[2]{1,0}", "bool[2]{0,1}"},
      {&wk_op_bitwise_not, "u8[1]{1}", "u8[1]{254}"},
      {&wk_op_bitwise_left_shift, "i32[3]{1,1,1}, i32[3]{31,32,-1}", "i32[3]{-2147483648,0,0}"},
      {&wk_op_bitwise_right_shift, "i64[2]{-8,-8}, i64[2]{1,100}", "i64[2]{-4,-1}"},
      {&wk_op_logical_xor, "f32[3]{0.5,nan,0}, i64[3]{1,0,0}", "bool[3]{0,1,0}"},
      {&wk_op_logit, "f32[1]{1}, 1e-6", "f32[1]{13.802316}"},
      {&wk_op_logit, "f64[1]{1}, 1e-6", "f64[1]{13.815510}"},
      {&wk_op_logit, "f32[2]{0,0.5}, 0.25", "f32[2]{-1.0986123,0}"},
      {&wk_op_nextafter, "f16[1]{2048}, f16[1]{inf}", "f16[1]{2050}"},
      {&wk_op_mantissa, "f32[3]{-12,0,inf}", "f32[3]{-0.75,0,inf}"},
      {&wk_op_exponent, "f32[3]{-12,0,inf}", "f32[3]{4,0,0}"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

static void activations_and_clamps(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_relu, "f32[3]{-1,nan,2}", "f32[3]{0,nan,2}"},
      {&wk_op_clamp, "f32[3]{-5,nan,5}, None, 1", "f32[3]{-5,nan,1}"},
      {&wk_op_clamp, "i64[2]{0,9}, 0.5, 2", "f32[2]{0.5,2}"},
      {&wk_op_clamp, "u8[2]{0,200}, -1, 100", "u8[2]{0,100}"},
      {&wk_op_clamp, "i8[2]{-5,127}, 0, 255", "i8[2]{0,127}"},
      {&wk_op_clamp, "i32[1]{7}, None, 4294967296", "i32[1]{7}"},
      {&wk_op_clamp, "u8[1]{7}, -1", "u8[1]{7}"},
      {&wk_op_clamp, "f32[1]{0}, 3, 2", "f32[1]{2}"},
      {&wk_op_clamp, "f32[1]{0}", "error: needs a min or a max"},
      {&wk_op_clamp_tensor, "f32[2]{0,9}, f32[2,1]{1,2}", "f32[2,2]{1,9,2,9}"},
      {&wk_op_hardtanh, "i8[2]{-9,9}, -2, 3", "i8[2]{-2,3}"},
      {&wk_op_gelu, "f32[2]{-1,2}", "f32[2]{-0.15865526,1.9544997}"},
      {&wk_op_gelu, "f32[1]{-1}, 'tanh'", "f32[1]{-0.15880801}"},
      {&wk_op_elu, "f32[2]{-1,2}, 2, 3, 0.5", "f32[2]{-2.360816,6}"},
      {&wk_op_hardswish, "f32[3]{-4,1,4}", "f32[3]{0,0.6666667,4}"},
      {&wk_op_glu, "f64[2,2]{1,4,0,2}, 0", "f64[1,2]{0.5,3.523188}"},
      {&wk_op_glu, "f32[3]{1,2,3}, 0", "error: size 3 is odd"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

static void tensors_are_made_and_cast(void **state) {
  (void)state;
  static const op_case cases[] = {
      {&wk_op_cast, "f32[4]{-1.9,0.5,0,nan}, False, None, bool", "bool[4]{1,1,0,1}"},
      {&wk_op_cast, "f32[2]{-1.9,2.9}, False, None, i32", "i32[2]{-1,2}"},
      {&wk_op_full, "[2,1], 7.9, i64", "i64[2,1]{7,7}"},
      {&wk_op_full, "[-1], 0, f32", "error: would have the size -1"},
      {&wk_op_full, "[1], 0, 99", "error: dtype number 99"},
      {&wk_op_arange, "5, 0, -2, i64", "i64[3]{5,3,1}"},
      {&wk_op_arange, "0, 1, 0.4, f32", "f32[3]{0,0.4,0.8}"},
      {&wk_op_arange, "3, 3, 1, i32", "i32[0]{}"},
      {&wk_op_arange, "0, 5, 0, i64", "error: the step is zero"},
      {&wk_op_arange, "0, 5, -1, i64", "error: leads away from the end"},
      {&wk_op_arange, "0, inf, 1, f32", "error: cannot count"},
      {&wk_op_arange_to, "3, f16", "f16[3]{0,1,2}"},
      {&wk_op_native_dropout, "f32[2]{1,2}, 0.5, False", "f32[2]{1,2}, bool[2]{1,1}"},
      {&wk_op_native_dropout, "f32[2]{1,2}, 1.0, True", "f32[2]{0,0}, bool[2]{0,0}"},
      {&wk_op_rand, "[2], i64", "error: needs floats"},
  };
  expect_ops(cases, WK_COUNT(cases));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(operands_promote_and_broadcast), cmocka_unit_test(division_rounds_as_python_does),
      cmocka_unit_test(edges_follow_pytorch),           cmocka_unit_test(activations_and_clamps),
      cmocka_unit_test(tensors_are_made_and_cast),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
