// Maximum and average pooling of bytes, with channels across the lanes.
#include "backends/cpu/run/integer/reals.h"
#include "backends/cpu/run/kernels/pool.h"

enum { MAX_WIDTH = 1 << 23 }; // so many bytes add up within int32

// The pixels under one output.
typedef struct {
  const uint8_t *corner;
  int64_t rows, row_step, columns, column_step;
} patch;

// Of the signed bytes that `mask` makes.
WK_INLINE vi32 greatest(patch p, int64_t channel, int64_t count, vi32 mask) {
  vi32 most = (vi32)((vi8){0} + INT8_MIN);
  uint8_t few[CHUNK] = {0};
  for (int64_t i = 0; i < p.rows; i++)
    for (int64_t j = 0; j < p.columns; j++) {
      const uint8_t *from = p.corner + i * p.row_step + j * p.column_step + channel;
      if (count < CHUNK) copy_bytes(few, from, count, 0);
      most = iv_max_bytes(most, iv_load(count < CHUNK ? few : from) ^ mask);
    }
  return most ^ mask;
}

WK_INLINE void add_up(vf32 *total, patch p, int64_t channel, int64_t count, const reader *r) {
  WK_EACH(k, PARTS, total[k] = v_splat(0));
  for (int64_t i = 0; i < p.rows; i++) {
    vi32 sums[PARTS] = {0};
    vf32 steps[PARTS];
    for (int64_t j = 0; j < p.columns; j++) {
      read_steps(steps, p.corner + i * p.row_step + j * p.column_step + channel, count, r);
      WK_EACH(k, PARTS, sums[k] += iv_round(steps[k]));
    }
    WK_EACH(k, PARTS, total[k] += iv_to_float(sums[k]));
  }
}

static void average(const wk_cpu_call *c, patch p, float divisor, void *y) {
  const wk_cpu_int8_pooling *params = c->params;
  const reader r = reader_of(c->in->type.dtype, &params->x);
  const bool floats = c->out->type.dtype == WICK_FLOAT32;
  const writer w = floats ? (writer){0} : writer_of(c->out->type.dtype, &params->y, ANY_RANGE);
  const float factor = params->x.scale / divisor;
  for (int64_t i = 0, left; (left = c->in->type.size[CHANNELS] - i) > 0; i += CHUNK) {
    vf32 v[PARTS];
    add_up(v, p, i, left, &r);
    WK_EACH(k, PARTS, v[k] *= factor);
    if (floats)
      write_floats((float *)y + i, v, left);
    else
      write_bytes((uint8_t *)y + i, v, left, &w);
  }
}

static void pool_rows(const void *user, int64_t begin, int64_t end, float *workspace) {
  const wk_cpu_call *c = user;
  const wk_cpu_pooling *p = &((const wk_cpu_int8_pooling *)c->params)->pooling;
  const wk_tensor *x = c->in, *y = c->out;
  const int64_t height = y->type.size[HEIGHT], width = y->type.size[WIDTH], channels = y->type.size[CHANNELS];
  const int64_t y_step = y->stride[WIDTH] * (int64_t)wk_dtype_size(y->type.dtype);
  const vi32 mask = (vi32)((vu8){0} + (uint8_t)(x->type.dtype == WICK_UINT8 ? SIGN : 0));
  (void)workspace;
  for (int64_t line = begin; line < end; line++) {
    wk_cpu_window down = wk_cpu_window_of(p, &p->down, line % height, x->type.size[HEIGHT], height);
    uint8_t *row = wk_element(y, wk_cpu_leading_offset(y, WIDTH, line));
    for (int64_t column = 0, image = line / height * x->stride[BATCH]; column < width; column++) {
      wk_cpu_window across = wk_cpu_window_of(p, &p->across, column, x->type.size[WIDTH], width);
      patch under = {x->data, down.count, down.step * x->stride[HEIGHT], across.count,
                     across.step * x->stride[WIDTH]};
      if (down.count > 0 && across.count > 0)
        under.corner += image + down.first * x->stride[HEIGHT] + across.first * x->stride[WIDTH];
      uint8_t *pixel = row + column * y_step;
      if (p->mode == WK_CPU_POOL_MAX)
        EACH_CHUNK(channels, store_bytes(pixel + i, greatest(under, i, lanes, mask), lanes));
      else
        average(c, under, wk_cpu_divisor_of(p, down, across), pixel);
    }
  }
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_int8_pooling *p = c->params;
  return wk_cpu_are_byte_rows(c->in, 4, &p->x) && wk_cpu_are_real_rows(c->out, 4, &p->y) &&
         wk_cpu_is_pooling(&p->pooling, c->in, c->out) &&
         (p->pooling.mode == WK_CPU_POOL_MAX
              ? c->in->type.dtype == c->out->type.dtype
              : p->pooling.mode != WK_CPU_POOL_ADAPTIVE || c->in->type.size[WIDTH] <= MAX_WIDTH);
}

static wick_status run(const wk_cpu_call *c) {
  wk_cpu_parallel(c, wk_cpu_leading_count(c->out, WIDTH),
                  wk_cpu_pool_reads(c->params, c->in, c->out) / (2 * VL), pool_rows, c);
  return WICK_OK;
}

const wk_cpu_kernel WK_SET(wk_cpu_int8_pool) = {1, 1, WK_CPU_WORDS(wk_cpu_int8_pooling), accepts, run};
