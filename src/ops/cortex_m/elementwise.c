// The cortex_m:: operators that take each element on its own.
#include "ops/cortex_m/kernels.h"

static wick_status over_elements(wk_call *c, wick_dtype dtype, int other, wk_stretch_fn *visit,
                                 const void *user) {
  WK_TRY(wk_expect_result(c, dtype));
  wk_each_stretch(&c->out[0].tensor, &c->arg[0].tensor, other ? &c->arg[other].tensor : NULL, visit, user);
  return WICK_OK;
}

static wick_status result_like_input(wk_call *c, wick_dtype dtype) {
  wk_set_result(c, 0, &c->arg[0].tensor.type);
  c->out[0].tensor.type.dtype = dtype;
  return WICK_OK;
}

// The second operand is at `other`.
static wick_status broadcast_pair(wk_call *c, wick_dtype dtype, int other) {
  WK_TRY(wk_expect_tensor(c, 0, dtype, -1));
  WK_TRY(wk_expect_tensor(c, other, dtype, -1));
  result_like_input(c, dtype);
  return wk_broadcast(c->sym, &c->out[0].tensor.type, &c->arg[other].tensor.type, c->err);
}

// ---- Between floats and integers ----

typedef struct {
  wick_dtype dtype;
  float scale; // what to multiply by
  int32_t zero_points[3], min, max; // of the result and of each operand
} conversion;

static inline int32_t load(wick_dtype dtype, const void *data, ptrdiff_t i) {
  return dtype == WICK_INT8    ? ((const int8_t *)data)[i]
         : dtype == WICK_UINT8 ? ((const uint8_t *)data)[i]
                               : ((const int16_t *)data)[i];
}

// Adds the zero point to a number of steps.
static inline void store(const conversion *k, void *data, ptrdiff_t i, float steps) {
  int32_t zero = k->zero_points[0], value = wk_round_within(steps, k->min - zero, k->max - zero, -zero) + zero;
  if (k->dtype == WICK_INT16)
    ((int16_t *)data)[i] = (int16_t)value;
  else
    ((uint8_t *)data)[i] = (uint8_t)value;
}

enum { SCALE = 1, ZERO_POINT, MIN, MAX, DTYPE };

static wick_status check_grid(wk_call *c) {
  wk_dim dtype = c->arg[DTYPE].i;
  WK_REQUIRE_SUPPORT(c->err, dtype == WICK_INT8 || dtype == WICK_UINT8 || dtype == WICK_INT16,
                     "dtype is number %lld; needs int8, uint8 or int16", (long long)dtype);
  WK_TRY(wk_expect_int(c, ZERO_POINT, INT16_MIN, INT16_MAX));
  WK_TRY(wk_expect_int(c, MIN, wk_dtype_min((wick_dtype)dtype), wk_dtype_max((wick_dtype)dtype)));
  return wk_expect_int(c, MAX, c->arg[MIN].i, wk_dtype_max((wick_dtype)dtype));
}

static wick_status quantise_shape(wk_call *c) {
  WK_TRY(check_grid(c));
  WK_TRY(wk_expect_tensor(c, 0, WICK_FLOAT32, -1));
  return result_like_input(c, (wick_dtype)c->arg[DTYPE].i);
}

static void quantise(const wk_stretch_of *stretch, const void *user) {
  const conversion k = *(const conversion *)user;
  const wk_stretch_of s = *stretch;
  for (ptrdiff_t i = 0; i < s.count; i++)
    store(&k, s.at[0], i * s.step[0], ((const float *)s.at[1])[i * s.step[1]] * k.scale);
}

static wick_status quantise_run(wk_call *c) {
  conversion k = {(wick_dtype)c->arg[DTYPE].i,
                  (float)(1 / c->arg[SCALE].f),
                  {wk_int_arg(c, ZERO_POINT)},
                  wk_int_arg(c, MIN),
                  wk_int_arg(c, MAX)};
  return over_elements(c, k.dtype, 0, quantise, &k);
}

static wick_status dequantise_shape(wk_call *c) {
  WK_TRY(check_grid(c));
  WK_TRY(wk_expect_tensor(c, 0, (wick_dtype)c->arg[DTYPE].i, -1));
  return result_like_input(c, WICK_FLOAT32);
}

static void dequantise(const wk_stretch_of *s, const void *user) {
  const conversion k = *(const conversion *)user;
  for (ptrdiff_t i = 0; i < s->count; i++)
    ((float *)s->at[0])[i * s->step[0]] =
        (float)(load(k.dtype, s->at[1], i * s->step[1]) - k.zero_points[1]) * k.scale;
}

static wick_status dequantise_run(wk_call *c) {
  conversion k = {(wick_dtype)c->arg[DTYPE].i, (float)c->arg[SCALE].f, {0, wk_int_arg(c, ZERO_POINT)}};
  return over_elements(c, WICK_FLOAT32, 0, dequantise, &k);
}

#define GRID "Tensor input, float scale, int zero_point, int quant_min, int quant_max, ScalarType dtype"
WK_CORTEX_M_OP(cortex_m_quantise, "quantize_per_tensor", GRID, quantise_shape, quantise_run);
WK_CORTEX_M_OP(cortex_m_dequantise, "dequantize_per_tensor", GRID, dequantise_shape, dequantise_run);

// ---- Arithmetic ----

static void combine(const wk_stretch_of *s, const void *user) {
  wk_combination k = *(const wk_combination *)user;
  k.a.x = s->at[1], k.a.step = s->step[1];
  k.b.x = s->at[2], k.b.step = s->step[2];
  wk_combine(s->at[0], s->step[0], s->count, &k);
}

// Each of an addition's three tensors has a zero point, a multiplier and a shift, from these places on.
enum { SELF_GRID = 1, ADDEND = 4, ADDEND_GRID, SUM_GRID = 8, SUM_MIN = 11, SUM_MAX };

static wick_status check_fixed_grid(wk_call *c, int first) {
  WK_TRY(wk_expect_int8(c, first));
  return wk_expect_int32s(c, first + 1, 2);
}

static wick_status add_shape(wk_call *c) {
  WK_TRY(check_fixed_grid(c, SELF_GRID));
  WK_TRY(check_fixed_grid(c, ADDEND_GRID));
  WK_TRY(check_fixed_grid(c, SUM_GRID));
  WK_TRY(wk_expect_clamp(c, SUM_MIN, SUM_MAX));
  return broadcast_pair(c, WICK_INT8, ADDEND);
}

static wk_term term_at(const wk_call *c, int grid) {
  return (wk_term){
      .offset = -wk_int_arg(c, grid), .multiplier = wk_int_arg(c, grid + 1), .shift = wk_int_arg(c, grid + 2)};
}

static wick_status add_run(wk_call *c) {
  wk_term sum = term_at(c, SUM_GRID);
  wk_combination k = {
      term_at(c, SELF_GRID),  term_at(c, ADDEND_GRID), false, sum.multiplier, sum.shift, -sum.offset,
      wk_int_arg(c, SUM_MIN), wk_int_arg(c, SUM_MAX)};
  return over_elements(c, WICK_INT8, ADDEND, combine, &k);
}

enum { SELF_ZERO = 1, OTHER, OTHER_ZERO, RESULT_GRID, RESULT_SCALE };

static wick_status mul_shape(wk_call *c) {
  WK_TRY(wk_expect_int8(c, SELF_ZERO));
  WK_TRY(wk_expect_int8(c, OTHER_ZERO));
  WK_TRY(check_fixed_grid(c, RESULT_GRID));
  return broadcast_pair(c, WICK_INT8, OTHER);
}

static wick_status mul_run(wk_call *c) {
  wk_term product = term_at(c, RESULT_GRID);
  wk_combination k = {{.offset = -wk_int_arg(c, SELF_ZERO)},
                      {.offset = -wk_int_arg(c, OTHER_ZERO)},
                      true,
                      product.multiplier,
                      product.shift,
                      -product.offset,
                      INT8_MIN,
                      INT8_MAX};
  return over_elements(c, WICK_INT8, OTHER, combine, &k);
}

static wick_status div_shape(wk_call *c) {
  WK_TRY(wk_expect_int(c, SELF_ZERO, INT16_MIN, INT16_MAX));
  for (int i = OTHER_ZERO; i <= RESULT_GRID; i++) WK_TRY(wk_expect_int(c, i, INT16_MIN, INT16_MAX));
  return broadcast_pair(c, c->arg[0].tensor.type.dtype == WICK_INT16 ? WICK_INT16 : WICK_INT8, OTHER);
}

// Dividing by zero gives zero.
static void divide(const wk_stretch_of *s, const void *user) {
  const conversion k = *(const conversion *)user;
  for (ptrdiff_t i = 0; i < s->count; i++) {
    int32_t a = load(k.dtype, s->at[1], i * s->step[1]) - k.zero_points[1],
            b = load(k.dtype, s->at[2], i * s->step[2]) - k.zero_points[2];
    store(&k, s->at[0], i * s->step[0], (b ? (float)a / (float)b : 0) * k.scale);
  }
}

static wick_status div_run(wk_call *c) {
  wick_dtype dtype = c->arg[0].tensor.type.dtype;
  conversion k = {dtype,
                  (float)c->arg[RESULT_SCALE].f,
                  {wk_int_arg(c, RESULT_GRID), wk_int_arg(c, SELF_ZERO), wk_int_arg(c, OTHER_ZERO)},
                  (int32_t)wk_dtype_min(dtype),
                  (int32_t)wk_dtype_max(dtype)};
  return over_elements(c, dtype, OTHER, divide, &k);
}

WK_CORTEX_M_OP(cortex_m_add, "quantized_add",
               "Tensor self, int self_zero_point, int self_multiplier, int self_shift, Tensor other, "
               "int other_zero_point, int other_multiplier, int other_shift, int output_zero_point, "
               "int output_multiplier, int output_shift, int activation_min, int activation_max",
               add_shape, add_run, WK_IN_PLACE);
#define PAIR "Tensor self, int self_zero_point, Tensor other, int other_zero_point, int output_zero_point, "
WK_CORTEX_M_OP(cortex_m_mul, "quantized_mul", PAIR "int output_multiplier, int output_shift", mul_shape,
               mul_run, WK_IN_PLACE);
WK_CORTEX_M_OP(cortex_m_div, "quantized_div", PAIR "float output_scale", div_shape, div_run, WK_IN_PLACE);

// ---- Choosing ----

static wick_status extreme_shape(wk_call *c) { return broadcast_pair(c, WICK_INT8, 1); }

static void choose(const wk_stretch_of *stretch, const void *user) {
  const wk_stretch_of s = *stretch;
  bool greater = *(const bool *)user;
  for (ptrdiff_t i = 0; i < s.count; i++) {
    int8_t a = ((const int8_t *)s.at[1])[i * s.step[1]], b = ((const int8_t *)s.at[2])[i * s.step[2]];
    ((int8_t *)s.at[0])[i * s.step[0]] = (a > b) == greater ? a : b;
  }
}

static wick_status extreme_run(wk_call *c) { return over_elements(c, WICK_INT8, 1, choose, c->op->detail); }

WK_CORTEX_M_OP(cortex_m_minimum, "minimum", "Tensor self, Tensor other", extreme_shape, extreme_run,
               WK_IN_PLACE, &(const bool){false});
WK_CORTEX_M_OP(cortex_m_maximum, "maximum", "Tensor self, Tensor other", extreme_shape, extreme_run,
               WK_IN_PLACE, &(const bool){true});

enum { TABLE = 1, TABLE_SIZE = 256 };

static wick_status table_shape(wk_call *c) {
  WK_TRY(wk_expect_tensor(c, 0, WICK_INT8, -1));
  WK_TRY(wk_expect_tensor(c, TABLE, WICK_INT8, 1));
  wk_dim size = c->arg[TABLE].tensor.type.size[0];
  WK_REQUIRE(c->err, wk_dim_may_equal(c->sym, size, TABLE_SIZE), "the table has %s entries; needs %d",
             wk_dim_text(c->sym, size).text, TABLE_SIZE);
  return result_like_input(c, WICK_INT8);
}

static void look_up(const wk_stretch_of *stretch, const void *user) {
  const wk_stretch_of s = *stretch;
  const int8_t *middle = (const int8_t *)user - INT8_MIN;
  for (ptrdiff_t i = 0; i < s.count; i++)
    ((int8_t *)s.at[0])[i * s.step[0]] = middle[((const int8_t *)s.at[1])[i * s.step[1]]];
}

static wick_status table_run(wk_call *c) {
  WK_TRY(wk_expect_row_major(c, 1 << TABLE));
  return over_elements(c, WICK_INT8, 0, look_up, c->arg[TABLE].tensor.data);
}

WK_CORTEX_M_OP(cortex_m_table, "quantized_activation", "Tensor input, Tensor lut", table_shape, table_run,
               WK_IN_PLACE);
