// Linear layers of one input, which is either on a grid already or is rounded as it is packed.
#include "backends/cpu/run/integer/int8_product.h"
#include "backends/cpu/run/layers.h"
#include "ops/quantise.h"

enum { WEIGHTS = 1, BIAS, RESIDUAL, EACH = 3 };

typedef struct {
  float low, high; // around 0, and NaN if any value is
} extremes;

static extremes widened(extremes e, const float *x, int64_t count) {
  vf32 low[2] = {v_splat(e.low), v_splat(0)}, high[2] = {v_splat(e.high), v_splat(0)}, v[PARTS];
  vi32 nan = {0};
  EACH_CHUNK(count, read_floats(v, x + i, lanes);
             WK_EACH(j, PARTS, low[j % 2] = v_at_most(low[j % 2], v[j]);
                     high[j % 2] = v_at_least(high[j % 2], v[j]); nan |= v_is_nan(v[j])));
  vf32 most = (vf32)((vi32)v_max(high[0], high[1]) | nan);
  return (extremes){-v_max_of_lanes(-v_min(low[0], low[1])), v_max_of_lanes(most)};
}

// A row that is not finite gets a scale of NaN, which spoils all its results.
static wk_cpu_grid grid_for(extremes e, bool symmetric) {
  wk_dynamic_grid g = wk_dynamic_grid_for(e.low, e.high, symmetric);
  if (!isfinite(g.scale)) return (wk_cpu_grid){NAN, 0, 0, 0};
  int32_t shift = wk_cpu_packed_zero(WICK_INT8, 0);
  return (wk_cpu_grid){g.scale, (int32_t)g.zero_point + shift, (int32_t)g.min + shift, INT8_MAX + shift};
}

static const float *row_of(const wk_tensor *x, int64_t row) {
  return (const float *)x->data + row * x->stride[0];
}

// The product's user is the whole tensor's grid, if it has one.
static void pack_floats(const wk_cpu_int8_product *p, int64_t part, int64_t first, int64_t count,
                        wk_cpu_packed_rows *to) {
  const wk_cpu_int8_input *input = p->call->params;
  (void)part;
  for (int64_t i = 0; i < count; i++) {
    const float *row = row_of(p->call->in, first + i);
    wk_cpu_grid g = input->by_rows ? grid_for(widened((extremes){0}, row, p->depth), input->symmetric)
                                   : *(const wk_cpu_grid *)p->user;
    const writer w = writer_of(PACKED_DTYPE, &g, ANY_RANGE);
    write_row_of_bytes(to->bytes + i * to->stride, row, p->depth, &w);
    to->scales[i] = g.scale;
    to->zeros[i] = g.zero_point;
  }
}

static void pack_bytes(const wk_cpu_int8_product *p, int64_t part, int64_t first, int64_t count,
                       wk_cpu_packed_rows *to) {
  const wk_cpu_int8_input *input = p->call->params;
  const wk_tensor *x = p->call->in;
  (void)part;
  for (int64_t i = 0; i < count; i++)
    copy_bytes(to->bytes + i * to->stride, wk_element(x, (first + i) * x->stride[0]), p->depth,
               wk_cpu_packing_mask(x->type.dtype));
  to->scales[0] = input->x.scale;
  to->zeros[0] = wk_cpu_packed_zero(x->type.dtype, input->x.zero_point);
}

typedef struct {
  const wk_cpu_call *call;
  extremes *found; // by each thread
} survey;

static void survey_rows(const void *user, int64_t begin, int64_t end, float *workspace) {
  const survey *s = user;
  extremes *own = &s->found[wk_cpu_thread_of(s->call, workspace)], e = *own;
  for (int64_t row = begin; row < end; row++)
    e = widened(e, row_of(s->call->in, row), s->call->in->type.size[1]);
  *own = e;
}

static extremes extremes_of_tensor(const wk_cpu_call *c) {
  extremes found[WK_MAX_THREADS] = {0}, all = {0};
  wk_cpu_parallel(c, c->in->type.size[0], (double)wk_cpu_count(c->in) / VL, survey_rows, &(survey){c, found});
  for (int i = 0; i < c->team->threads; i++)
    all = widened(all, (const float[]){found[i].low, found[i].high}, 2);
  return all;
}

static const wk_cpu_ending *endings_of(const wk_cpu_call *c) {
  return (const wk_cpu_ending *)((const wk_cpu_int8_input *)c->params + 1);
}

static wick_status run(const wk_cpu_call *c) {
  const wk_cpu_int8_input *input = c->params;
  wk_cpu_int8_layer layers[WK_CPU_INT8_LAYERS];
  for (int i = 0; i < c->out_count; i++) {
    const wk_tensor *own = c->in + i * EACH, *y = &c->out[i];
    layers[i] = (wk_cpu_int8_layer){
        own[WEIGHTS].data,
        y->type.size[1],
        {&endings_of(c)[i], own[BIAS].data, wk_cpu_rows_at(&own[RESIDUAL], 0, 0), wk_cpu_rows_at(y, 0, 0)}};
  }
  bool floats = c->in->type.dtype == WICK_FLOAT32;
  wk_cpu_grid whole = floats && !input->by_rows ? grid_for(extremes_of_tensor(c), input->symmetric) : input->x;
  wk_cpu_int8_multiply(
      &(wk_cpu_int8_product){.call = c,
                             .parts = 1,
                             .rows = c->in->type.size[0],
                             .depth = c->in->type.size[1],
                             .layers = layers,
                             .layer_count = c->out_count,
                             .kind = floats && input->by_rows ? WK_CPU_ROW_GRIDS : WK_CPU_ONE_GRID,
                             .pack = floats ? pack_floats : pack_bytes,
                             .user = &whole});
  return WICK_OK;
}

static bool accepts(const wk_cpu_call *c) {
  if (c->out_count > WK_CPU_INT8_LAYERS || c->in_count != 1 + EACH * c->out_count ||
      c->param_words !=
          (size_t)(WK_CPU_WORDS(wk_cpu_int8_input) + c->out_count * WK_CPU_WORDS(wk_cpu_ending)) ||
      !wk_cpu_are_real_rows(c->in, 2, &((const wk_cpu_int8_input *)c->params)->x))
    return false;
  for (int i = 0; i < c->out_count; i++) {
    const wk_tensor *own = c->in + i * EACH, *y = &c->out[i];
    if (!wk_cpu_is_ending(&endings_of(c)[i], &own[BIAS], &own[RESIDUAL], y, 2) ||
        !wk_cpu_same_leading_sizes(c->in, y, 1) ||
        !wk_cpu_are_int8_weights(&own[WEIGHTS], 2, c->in->type.size[1], y->type.size[1]))
      return false;
  }
  return true;
}

const wk_cpu_kernel WK_SET(wk_cpu_int8_linear) = {WK_CPU_ANY, WK_CPU_ANY, WK_CPU_ANY,
                                                  accepts,    run,        wk_cpu_flops_of_layers};
