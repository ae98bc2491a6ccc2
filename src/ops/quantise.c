// Between floats and integers on given grids, rounded as PyTorch's quantized_decomposed operators round.
#include "ops/quantise.h"

#include "ops/batch.h"
#include "ops/rows.h"

wk_grids wk_grids_of(wk_arg *scales, wk_arg *zero_points, int64_t run) {
  wk_grids grids = {wk_operand_tensor(scales), wk_operand_tensor(zero_points), run, WICK_FLOAT32};
  if (scales->kind == WK_TENSOR && grids.scales.type.dtype == WICK_FLOAT64) grids.precision = WICK_FLOAT64;
  return grids;
}

wick_status wk_read_float_dtype(wk_call *c, const wk_arg *arg, wick_dtype *dtype) {
  if (arg->kind != WK_NONE) WK_TRY(wk_read_dtype(arg, dtype, c->err));
  WK_REQUIRE(c->err, wk_is_float(*dtype), "cannot dequantise to %s", wk_dtype_name(*dtype));
  return WICK_OK;
}

wick_status wk_check_grids(wk_call *c, const wk_arg *scales, const wk_arg *zero_points, wk_dim count) {
  const wk_arg *both[] = {scales, zero_points};
  for (int i = 0; i < 2; i++) {
    if (both[i]->kind != WK_TENSOR) continue;
    const wk_type *type = &both[i]->tensor.type;
    WK_TRY(i == 0 ? wk_expect_floats(c, "the scale", type) : wk_require_real(type->dtype, c->err));
    WK_REQUIRE(c->err, wk_dim_may_equal(c->sym, wk_numel(c->sym, type), count), "needs %s %s, got %s",
               wk_dim_text(c->sym, count).text, i == 0 ? "scales" : "zero points",
               wk_type_text(c->sym, type).text);
  }
  return WICK_OK;
}

wick_status wk_check_quantised_range(wk_call *c, wick_dtype dtype, wk_dim min, wk_dim max) {
  WK_REQUIRE(c->err, wk_is_integer(dtype), "quantised values must be integers, got %s", wk_dtype_name(dtype));
  WK_REQUIRE(c->err, wk_dtype_min(dtype) <= min && min <= max && max <= wk_dtype_max(dtype),
             "[%s, %s] is not a range of %s", wk_dim_text(c->sym, min).text, wk_dim_text(c->sym, max).text,
             wk_dtype_name(dtype));
  return WICK_OK;
}

typedef struct {
  wk_real scale, zero_point, min, max;
  wick_dtype precision;
} grid;

typedef void conversion(wk_real *x, int count, const grid *g);

static wk_real inverse_scale(const grid *g) { return wk_round_to(g->precision, 1 / g->scale); }

static void round_then_shift(wk_real *x, int count, const grid *g) {
  wk_real inverse = inverse_scale(g);
  for (int i = 0; i < count; i++) {
    wk_real steps = nearbyint(wk_round_to(g->precision, x[i] * inverse));
    x[i] = wk_real_clamp(wk_round_to(g->precision, steps + g->zero_point), g->min, g->max);
  }
}

// Ties fall the other way when the zero point is odd.
static void shift_then_round(wk_real *x, int count, const grid *g) {
  wk_real inverse = inverse_scale(g);
  for (int i = 0; i < count; i++) {
    wk_real steps = wk_round_to(g->precision, x[i] * inverse);
    x[i] = wk_real_clamp(nearbyint(wk_round_to(g->precision, steps + g->zero_point)), g->min, g->max);
  }
}

static void to_real(wk_real *x, int count, const grid *g) {
  wk_real scale = wk_round_to(g->precision, g->scale);
  for (int i = 0; i < count; i++) x[i] = wk_round_to(g->precision, x[i] - g->zero_point) * scale;
}

static wk_real read_in_turn(wk_cursor *from, const wk_tensor *t) {
  wk_real number;
  if (!from->left) *from = wk_walk(t, &t->type);
  wk_read_real(from, &number, 1);
  return number;
}

static void convert(const wk_tensor *out, const wk_tensor *in, const wk_grids *grids, grid g, conversion *how) {
  wk_cursor to = wk_walk(out, &out->type), from = wk_walk(in, &in->type), scales = {0}, zero_points = {0};
  wk_real x[WK_CHUNK];
  g.precision = grids->precision;
  while (to.left) {
    g.scale = read_in_turn(&scales, &grids->scales);
    g.zero_point = read_in_turn(&zero_points, &grids->zero_points);
    for (int64_t left = grids->run; left > 0; left -= WK_CHUNK) {
      int count = wk_chunk_of(left);
      wk_read_real(&from, x, count);
      how(x, count, &g);
      wk_write_real(&to, x, count);
    }
  }
}

// ---- ExecuTorch's kernels ----

typedef enum { PER_TENSOR, PER_CHANNEL, PER_TOKEN } granularity;

enum { INPUT, SCALES, ZERO_POINTS, AXIS };
enum { MIN, MAX, DTYPE, OUT_DTYPE }; // from range_of

static granularity granularity_of(const wk_call *c) { return *(const granularity *)c->op->detail; }
static const wk_arg *range_of(const wk_call *c) { return &c->arg[AXIS + (granularity_of(c) == PER_CHANNEL)]; }

static wick_status check_granularity(wk_call *c) {
  wk_type grids = c->arg[INPUT].tensor.type;
  if (granularity_of(c) != PER_TENSOR) WK_REQUIRE(c->err, grids.rank > 0, "needs at least one dimension");
  if (granularity_of(c) == PER_CHANNEL) {
    WK_TRY(wk_wrap_dim(&c->arg[AXIS].i, grids.rank, c->err));
    grids.size[0] = grids.size[c->arg[AXIS].i];
  }
  grids.rank = granularity_of(c) == PER_TOKEN ? grids.rank - 1 : granularity_of(c) == PER_CHANNEL;
  return wk_check_grids(c, &c->arg[SCALES], &c->arg[ZERO_POINTS], wk_numel(c->sym, &grids));
}

static wick_status quantise_shape(wk_call *c) {
  const wk_arg *range = range_of(c);
  wk_type t = c->arg[INPUT].tensor.type;
  WK_TRY(wk_expect_floats(c, "the input", &t));
  WK_TRY(check_granularity(c));
  WK_TRY(wk_read_dtype(&range[DTYPE], &t.dtype, c->err));
  WK_TRY(wk_check_quantised_range(c, t.dtype, range[MIN].i, range[MAX].i));
  return wk_set_result(c, 0, &t);
}

static wick_status dequantise_shape(wk_call *c) {
  const wk_arg *range = range_of(c);
  wk_type t = c->arg[INPUT].tensor.type;
  WK_TRY(wk_check_quantised_range(c, t.dtype, range[MIN].i, range[MAX].i));
  WK_TRY(check_granularity(c));
  t.dtype = WICK_FLOAT32;
  WK_TRY(wk_read_float_dtype(c, &range[OUT_DTYPE], &t.dtype));
  return wk_set_result(c, 0, &t);
}

static int64_t elements_from(const wk_type *type, int64_t dim) {
  int64_t count = 1;
  for (; dim < type->rank; dim++) count = wk_dim_mul(NULL, count, type->size[dim]);
  return count;
}

static wick_status convert_input(wk_call *c, conversion *how) {
  const wk_tensor *in = &c->arg[INPUT].tensor, *out = &c->out[0].tensor;
  granularity per = granularity_of(c);
  int64_t first_shared = per == PER_TENSOR ? 0 : per == PER_TOKEN ? in->type.rank - 1 : c->arg[AXIS].i + 1;
  wk_grids grids = wk_grids_of(&c->arg[SCALES], &c->arg[ZERO_POINTS], elements_from(&in->type, first_shared));
  if (per == PER_TENSOR) // its scale is a Python number, which takes the precision of the floats
    grids.precision = wk_promote(WICK_FLOAT32, wk_promote(in->type.dtype, out->type.dtype));
  convert(out, in, &grids, (grid){.min = (wk_real)range_of(c)[MIN].i, .max = (wk_real)range_of(c)[MAX].i}, how);
  return WICK_OK;
}

static wick_status quantise_run(wk_call *c) {
  return convert_input(c, granularity_of(c) == PER_TOKEN ? shift_then_round : round_then_shift);
}

static wick_status dequantise_run(wk_call *c) { return convert_input(c, to_real); }

#define RANGE "int quant_min, int quant_max, ScalarType dtype"
#define OUT_DTYPE_OPTION ", *, ScalarType? out_dtype=None"
#define WK_GRID_OP(id, direction, name, kernel, per, parameters)        \
  const wk_op wk_op_##id = {"quantized_decomposed::" name,              \
                            "quantized_decomposed::" kernel,            \
                            "(Tensor input, " parameters ") -> Tensor", \
                            direction##_shape,                          \
                            direction##_run,                            \
                            .detail = &(const granularity){per}}

WK_GRID_OP(quantise, quantise, "quantize_per_tensor", "quantize_per_tensor.out", PER_TENSOR,
           "float scale, int zero_point, " RANGE);
WK_GRID_OP(quantise_by_tensors, quantise, "quantize_per_tensor.tensor", "quantize_per_tensor.Tensor_out",
           PER_TENSOR, "Tensor scale, Tensor zero_point, " RANGE);
WK_GRID_OP(quantise_channels, quantise, "quantize_per_channel", "quantize_per_channel.out", PER_CHANNEL,
           "Tensor scales, Tensor zero_points, int axis, " RANGE);
WK_GRID_OP(quantise_tokens, quantise, "quantize_per_token", "quantize_per_token.out", PER_TOKEN,
           "Tensor scales, Tensor zero_points, " RANGE);
WK_GRID_OP(dequantise, dequantise, "dequantize_per_tensor", "dequantize_per_tensor.out", PER_TENSOR,
           "float scale, int zero_point, " RANGE OUT_DTYPE_OPTION);
WK_GRID_OP(dequantise_by_tensors, dequantise, "dequantize_per_tensor.tensor",
           "dequantize_per_tensor.Tensor_out", PER_TENSOR,
           "Tensor scale, Tensor zero_point, " RANGE OUT_DTYPE_OPTION);
WK_GRID_OP(dequantise_channels, dequantise, "dequantize_per_channel", "dequantize_per_channel.out", PER_CHANNEL,
           "Tensor scales, Tensor? zero_points, int axis, " RANGE OUT_DTYPE_OPTION);
WK_GRID_OP(dequantise_tokens, dequantise, "dequantize_per_token", "dequantize_per_token.out", PER_TOKEN,
           "Tensor scales, Tensor zero_points, " RANGE ", ScalarType output_dtype");

// ---- The recipe of a quantised weight: see graph/quantised.h ----

enum { GROUP = AXIS + 1, BITS };

static wick_status weight_shape(wk_call *c) {
  wk_type t = c->arg[INPUT].tensor.type;
  wk_dim group = c->arg[GROUP].i;
  WK_REQUIRE(c->err, t.dtype == WICK_INT8 && t.rank > 0, "a quantised weight cannot be made of %s",
             wk_type_text(c->sym, &t).text);
  WK_TRY(wk_wrap_dim(&c->arg[AXIS].i, t.rank, c->err));
  wk_dim count = t.size[c->arg[AXIS].i];
  if (group) {
    WK_REQUIRE(c->err, group > 0 && t.rank == 2 && wk_dim_mod(c->sym, t.size[1 - c->arg[AXIS].i], group) == 0,
               "%s has no groups of %s", wk_type_text(c->sym, &t).text, wk_dim_text(c->sym, group).text);
    count = wk_dim_div(c->sym, wk_numel(c->sym, &t), group);
  }
  WK_TRY(wk_check_grids(c, &c->arg[SCALES], &c->arg[ZERO_POINTS], count));
  t.dtype = WICK_FLOAT32;
  return wk_set_result(c, 0, &t);
}

static wick_status weight_run(wk_call *c) {
  int axis = (int)c->arg[AXIS].i;
  wk_tensor in = wk_swap_dims(&c->arg[INPUT].tensor, 0, axis), out = wk_swap_dims(&c->out[0].tensor, 0, axis);
  int64_t run = c->arg[GROUP].i ? c->arg[GROUP].i : elements_from(&in.type, 1);
  wk_grids grids = wk_grids_of(&c->arg[SCALES], &c->arg[ZERO_POINTS], run);
  convert(&out, &in, &grids, (grid){0}, to_real);
  return WICK_OK;
}

const wk_op wk_op_quantised_weight = {
    "wick::quantised_weight", "wick::quantised_weight.out",
    "(Tensor integers, Tensor scales, Tensor? zero_points, int axis, int group, int bits) -> Tensor",
    weight_shape, weight_run};
