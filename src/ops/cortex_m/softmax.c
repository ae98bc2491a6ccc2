// cortex_m::softmax. Like its reference it works in float32, but with an exponential of its own, so that every
// machine gives the same bits.
#include <string.h>

#include "ops/cortex_m/kernels.h"

enum { INPUT, DIM, INPUT_ZERO, OUTPUT_ZERO, MULTIPLIER, SHIFT };
enum { FRACTION_BITS = 26, STEPS = 256 }; // of the scaled input, and in a probability of 1

static wick_status softmax_shape(wk_call *c) {
  WK_TRY(wk_expect_tensor(c, INPUT, WICK_INT8, -1));
  WK_TRY(wk_wrap_dim(&c->arg[DIM].i, c->arg[INPUT].tensor.type.rank, c->err));
  WK_TRY(wk_expect_int8(c, INPUT_ZERO));
  WK_TRY(wk_expect_int(c, OUTPUT_ZERO, INT8_MIN, INT8_MIN));
  WK_TRY(wk_expect_int(c, MULTIPLIER, 1, INT32_MAX));
  WK_TRY(wk_expect_int(c, SHIFT, -64, 64));
  return wk_set_result(c, 0, &c->arg[INPUT].tensor.type);
}

// For x <= 0: 2^n * e^rest, the second by its series. Below -30 it is too small to change a sum of at least 1.
static float exponential(float x) {
  const float log2_e = 0x1.715476p0F, ln2_high = 0x1.62e4p-1F, ln2_low = 0x1.7f7d1cp-20F;
  if (x < -30) return 0;
  int32_t n = wk_round_within(x * log2_e, -64, 0, 0);
  float rest = x - (float)n * ln2_high - (float)n * ln2_low, power;
  float tail =
      1.F / 2 +
      rest * (1.F / 6 + rest * (1.F / 24 + rest * (1.F / 120 + rest * (1.F / 720 + rest * (1.F / 5040)))));
  uint32_t bits = (uint32_t)(127 + n) << 23;
  memcpy(&power, &bits, sizeof power);
  return (1 + (rest + rest * rest * tail)) * power;
}

typedef struct {
  ptrdiff_t count, from_step, to_step;
  int32_t zero_point;
  float scale;
} line;

static void softmax_line(int8_t *to, const int8_t *from, const line *l) {
  int32_t most = INT8_MIN;
  for (ptrdiff_t i = 0; i < l->count; i++)
    if (from[i * l->from_step] > most) most = (int32_t)from[i * l->from_step];
  float top = (float)(most - l->zero_point) * l->scale, sum = 0;
  for (ptrdiff_t i = 0; i < l->count; i++)
    sum += exponential((float)(from[i * l->from_step] - l->zero_point) * l->scale - top);
  float factor = STEPS / sum;
  for (ptrdiff_t i = 0; i < l->count; i++) {
    float steps = exponential((float)(from[i * l->from_step] - l->zero_point) * l->scale - top) * factor;
    to[i * l->to_step] = (int8_t)(wk_round_within(steps, 0, STEPS - 1, 0) + INT8_MIN);
  }
}

static void softmax_lines(const wk_stretch_of *s, const void *user) {
  for (ptrdiff_t i = 0; i < s->count; i++)
    softmax_line((int8_t *)s->at[0] + i * s->step[0], (const int8_t *)s->at[1] + i * s->step[1], user);
}

static wick_status softmax_run(wk_call *c) {
  WK_TRY(wk_expect_result(c, WICK_INT8));
  wk_tensor *from = &c->arg[INPUT].tensor, starts = c->out[0].tensor;
  line l = {1, .zero_point = wk_int_arg(c, INPUT_ZERO),
            .scale = wk_real_scale(wk_int_arg(c, MULTIPLIER), wk_int_arg(c, SHIFT) - FRACTION_BITS)};
  if (starts.type.rank > 0) {
    int dim = wk_int_arg(c, DIM);
    l.count = (ptrdiff_t)starts.type.size[dim];
    l.from_step = (ptrdiff_t)from->stride[dim];
    l.to_step = (ptrdiff_t)starts.stride[dim];
    starts.type.size[dim] = l.count > 0;
  }
  wk_each_stretch(&starts, from, NULL, softmax_lines, &l);
  return WICK_OK;
}

WK_CORTEX_M_OP(cortex_m_softmax, "softmax",
               "Tensor input, int dim, int input_zero_point, int output_zero_point, int input_multiplier, "
               "int input_shift, int diff_min",
               softmax_shape, softmax_run);
