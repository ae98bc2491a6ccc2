// Grids that are chosen at run time, from the extremes of the values.
#include "ops/batch.h"
#include "ops/quantise.h"
#include "ops/rows.h"

enum { INPUT };

typedef struct {
  float low, high; // always around 0, and NaN if any value is
} extremes;

static extremes read_extremes(wk_cursor *from, int64_t length) {
  wk_real x[WK_CHUNK], low = 0, high = 0;
  for (int64_t left = length; left > 0; left -= WK_CHUNK) {
    wk_read_real(from, x, wk_chunk_of(left));
    for (int i = 0; i < wk_chunk_of(left); i++) {
      low = wk_real_min(low, x[i]);
      high = wk_real_max(high, x[i]);
    }
  }
  return (extremes){(float)low, (float)high};
}

enum { SPAN = 1, SYMMETRIC };

static wick_status round_shape(wk_call *c) {
  const wk_type *t = &c->arg[INPUT].tensor.type;
  wk_dim span = c->arg[SPAN].i;
  WK_REQUIRE(c->err, t->dtype == WICK_FLOAT32 && t->rank > 0, "needs rows of float32, got %s",
             wk_type_text(c->sym, t).text);
  WK_REQUIRE(
      c->err,
      span >= -1 && (span <= 0 || wk_dim_may_equal(c->sym, wk_dim_mod(c->sym, t->size[t->rank - 1], span), 0)),
      "%s has no spans of %s", wk_type_text(c->sym, t).text, wk_dim_text(c->sym, span).text);
  return wk_set_result(c, 0, t);
}

static wick_status round_run(wk_call *c) {
  const wk_tensor *in = &c->arg[INPUT].tensor;
  wk_cursor to = wk_walk(&c->out[0].tensor, &in->type), from = wk_walk(in, &in->type), ahead = from;
  int64_t span = c->arg[SPAN].i;
  if (span <= 0) span = span < 0 ? to.left : in->type.size[in->type.rank - 1];
  wk_real x[WK_CHUNK];
  while (to.left) {
    extremes e = read_extremes(&ahead, span);
    wk_dynamic_grid g = wk_dynamic_grid_for(e.low, e.high, c->arg[SYMMETRIC].i);
    float inverse = 1 / g.scale;
    for (int64_t left = span; left > 0; left -= WK_CHUNK) {
      int count = wk_chunk_of(left);
      wk_read_real(&from, x, count);
      for (int i = 0; i < count; i++)
        x[i] = (wk_real_clamp(nearbyintf((float)x[i] * inverse) + g.zero_point, g.min, 127) - g.zero_point) *
               g.scale;
      wk_write_real(&to, x, count);
    }
  }
  return WICK_OK;
}

const wk_op wk_op_round_dynamically = {"wick::round_dynamically", "wick::round_dynamically.out",
                                       "(Tensor self, int span, bool symmetric) -> Tensor", round_shape,
                                       round_run};

static wick_status set_grid_results(wk_call *c, wk_type t) {
  WK_TRY(wk_expect_floats(c, "the input", &c->arg[INPUT].tensor.type));
  t.dtype = WICK_FLOAT64;
  WK_TRY(wk_set_result(c, 0, &t));
  t.dtype = WICK_INT64;
  return wk_set_result(c, 1, &t);
}

enum { MIN = 1, MAX, EPS, DTYPE };

static wick_status choose_shape(wk_call *c) {
  wick_dtype dtype;
  WK_TRY(wk_read_dtype(&c->arg[DTYPE], &dtype, c->err));
  WK_TRY(wk_check_quantised_range(c, dtype, c->arg[MIN].i, c->arg[MAX].i));
  WK_REQUIRE(c->err, c->arg[MIN].i < c->arg[MAX].i, "needs a range of at least two integers");
  return set_grid_results(c, (wk_type){.rank = 1, .size = {1}});
}

// Writes a scale and a zero point for each `length` elements.
static wick_status choose_grids(wk_call *c, int64_t length, wk_mapping_kind mapping) {
  const wk_tensor *in = &c->arg[INPUT].tensor;
  const wk_type *rows = &c->out[0].tensor.type;
  wk_cursor from = wk_walk(in, &in->type);
  wk_cursor scales = wk_walk(&c->out[0].tensor, rows), zero_points = wk_walk(&c->out[1].tensor, rows);
  wk_range range = {c->arg[MIN].i, c->arg[MAX].i};
  float min = (float)range.min, max = (float)range.max;
  while (scales.left) {
    extremes e = read_extremes(&from, length);
    wk_real step = mapping == WK_ASYMMETRIC  ? (e.high - e.low) / (max - min)
                   : mapping == WK_SYMMETRIC ? (float)wk_real_max(-e.low, e.high) / ((max - min) / 2)
                                             : wk_real_max(e.low / min, e.high / max);
    float scale = (float)wk_real_max(step, c->arg[EPS].f);
    wk_real zero_point = mapping == WK_ASYMMETRIC ? wk_real_clamp(min - nearbyintf(e.low / scale), min, max)
                                                  : (wk_real)wk_middle_of(range);
    wk_write_real(&scales, &(wk_real){scale}, 1);
    wk_write_real(&zero_points, &zero_point, 1);
  }
  return WICK_OK;
}

static wick_status choose_run(wk_call *c) {
  return choose_grids(c, wk_numel(NULL, &c->arg[INPUT].tensor.type), WK_ASYMMETRIC);
}

enum { MAPPING = DTYPE };

static wick_status choose_rows_shape(wk_call *c) {
  wk_type t = c->arg[INPUT].tensor.type;
  WK_REQUIRE(c->err, t.dtype == WICK_FLOAT32 && t.rank == 2, "needs a matrix of float32, got %s",
             wk_type_text(c->sym, &t).text);
  WK_TRY(wk_check_quantised_range(c, WICK_INT32, c->arg[MIN].i, c->arg[MAX].i));
  WK_REQUIRE(c->err, c->arg[MAPPING].i >= WK_ASYMMETRIC && c->arg[MAPPING].i <= WK_SYMMETRIC_UNCLIPPED,
             "there is no mapping %s", wk_dim_text(c->sym, c->arg[MAPPING].i).text);
  t.rank = 1;
  WK_TRY(wk_set_result(c, 0, &t));
  return wk_set_result(c, 1, &t);
}

static wick_status choose_rows_run(wk_call *c) {
  return choose_grids(c, c->arg[INPUT].tensor.type.size[1], (wk_mapping_kind)c->arg[MAPPING].i);
}

const wk_op wk_op_choose_row_grids = {
    "wick::choose_row_grids", "wick::choose_row_grids.out",
    "(Tensor input, int quant_min, int quant_max, float eps, int mapping) -> (Tensor, Tensor)",
    choose_rows_shape, choose_rows_run};

const wk_op wk_op_choose_grid = {
    "quantized_decomposed::choose_qparams.tensor", "quantized_decomposed::choose_qparams.Tensor_out",
    "(Tensor input, int quant_min, int quant_max, float eps, ScalarType dtype) -> (Tensor, Tensor)",
    choose_shape, choose_run};

static wick_status choose_tokens_shape(wk_call *c) {
  wk_type t = c->arg[INPUT].tensor.type;
  WK_REQUIRE(c->err, t.rank > 0, "needs at least one dimension");
  t.size[t.rank - 1] = 1;
  return set_grid_results(c, t);
}

static wick_status choose_tokens_run(wk_call *c) {
  const wk_tensor *in = &c->arg[INPUT].tensor;
  const wk_type *tokens = &c->out[0].tensor.type;
  wk_cursor from = wk_walk(in, &in->type);
  wk_cursor scales = wk_walk(&c->out[0].tensor, tokens), zero_points = wk_walk(&c->out[1].tensor, tokens);
  while (scales.left) {
    extremes e = read_extremes(&from, in->type.size[in->type.rank - 1]);
    float scale = (float)wk_real_max((e.high - e.low) / 255, FLT_EPSILON);
    float low = e.low / scale, high = e.high / scale;
    float zero_point = (-128 + low) + (127 + high) > 0 ? -128 - low : 127 - high;
    wk_write_real(&scales, &(wk_real){scale}, 1);
    wk_write_real(&zero_points, &(wk_real){nearbyint(wk_real_clamp(zero_point, -128, 127))}, 1);
  }
  return WICK_OK;
}

const wk_op wk_op_choose_token_grids = {"quantized_decomposed::choose_qparams_per_token_asymmetric",
                                        "quantized_decomposed::choose_qparams_per_token_asymmetric.out",
                                        "(Tensor input, ScalarType dtype) -> (Tensor, Tensor)",
                                        choose_tokens_shape, choose_tokens_run};
