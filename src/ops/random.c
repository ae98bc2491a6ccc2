// Random tensors. They follow PyTorch's distributions, not its stream of numbers.
#include "ops/random.h"

#include "ops/batch.h"
#include "ops/creation.h"

// In [0, 1), with no more bits than `dtype` holds, so that storing it cannot round up to 1.
static wk_real next_uniform(uint64_t *state, wick_dtype dtype) {
  int bits = dtype == WICK_FLOAT64 ? 53 : dtype == WICK_FLOAT32 ? 24 : dtype == WICK_FLOAT16 ? 11 : 8;
  return ldexp((wk_real)(wk_random_bits(state) >> (64 - bits)), -bits);
}

// Box and Muller's transform.
static wk_real next_normal(uint64_t *state) {
  wk_real radius = sqrt(-2 * log1p(-next_uniform(state, WICK_FLOAT64)));
  return radius * cos(2 * WK_PI * next_uniform(state, WICK_FLOAT64));
}

static wick_status draw_shape(wk_call *c) {
  WK_TRY(wk_set_sized_result(c, &c->arg[0], &c->arg[1]));
  return wk_expect_floats(c, "the result", &c->out[0].tensor.type);
}

static wick_status draw_run(wk_call *c) {
  bool is_normal = *(const bool *)c->op->detail;
  const wk_tensor *out = &c->out[0].tensor;
  for (wk_cursor to = wk_walk(out, &out->type); to.left > 0;) {
    wk_real x = is_normal ? next_normal(c->random) : next_uniform(c->random, out->type.dtype);
    wk_write_real(&to, &x, 1);
  }
  return WICK_OK;
}

#define DRAW "(SymInt[] size, OutType type) -> Tensor", draw_shape, draw_run, WK_EFFECT
const wk_op wk_op_rand = {"aten::rand", "aten::rand.out", DRAW, &(const bool){false}};
const wk_op wk_op_randn = {"aten::randn", "aten::randn.out", DRAW, &(const bool){true}};

enum { INPUT, P, TRAIN };

static wick_status dropout_shape(wk_call *c) {
  wk_type type = c->arg[INPUT].tensor.type;
  const wk_arg *p = &c->arg[P];
  WK_REQUIRE(c->err, p->unknown || (p->f >= 0 && p->f <= 1), "the probability is %g; needs 0 to 1", p->f);
  wk_set_result(c, 0, &type);
  type.dtype = WICK_BOOL;
  wk_set_result(c, 1, &type);
  return wk_expect_floats(c, "the input", &c->arg[INPUT].tensor.type);
}

static wick_status dropout_run(wk_call *c) {
  const wk_tensor *input = &c->arg[INPUT].tensor;
  wk_real p = c->arg[TRAIN].kind == WK_NONE || c->arg[TRAIN].i ? c->arg[P].f : 0;
  wk_cursor to = wk_walk(&c->out[0].tensor, &input->type), mask = wk_walk(&c->out[1].tensor, &input->type);
  for (wk_cursor from = wk_walk(input, &input->type); from.left > 0;) {
    wk_real x;
    wk_read_real(&from, &x, 1);
    int64_t kept = next_uniform(c->random, WICK_FLOAT64) >= p;
    x *= kept ? 1 / (1 - p) : 0;
    wk_write_real(&to, &x, 1);
    wk_write_int(&mask, &kept, 1);
  }
  return WICK_OK;
}

const wk_op wk_op_native_dropout = {"aten::native_dropout",
                                    "aten::native_dropout.out",
                                    "(Tensor input, float p, bool? train) -> (Tensor, Tensor)",
                                    dropout_shape,
                                    dropout_run,
                                    WK_EFFECT};
