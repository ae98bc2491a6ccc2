// Int8 depthwise convolution. Its sums are small enough to be exact in float32, whose multiply-adds need no
// shuffling, so the rows under a strip of outputs are widened and go through the float kernel.
#include "backends/cpu/run/integer/int8_product.h"
#include "backends/cpu/run/kernels/depthwise.h"

enum { X, WEIGHTS, SCALES, BIAS, OPERANDS };
enum { LAYERS = CHUNK < 32 ? 32 : CHUNK }; // channels at a time, so that a strip's rows stay in L1

typedef struct {
  float sums[BLOCK_ROWS * BLOCK_COLUMNS], no_bias[LAYERS];
  float panels[WK_CPU_EXACT_TAPS * LAYERS];
  float rows[WK_CPU_STRIP_PIXELS * LAYERS];
} bench;
_Static_assert(sizeof(bench) <= WK_CPU_WORKSPACE_FLOATS * sizeof(float), "it is a thread's workspace");

// The channels in hand.
typedef struct {
  const wk_cpu_call *call;
  bench *bench;
  wk_cpu_sums sums;
} work;

WK_INLINE void widen(float *to, const uint8_t *from, int64_t count, const reader *r) {
  vf32 steps[PARTS];
  EACH_CHUNK(count, read_steps(steps, from + i, lanes, r); write_floats(to + i, steps, CHUNK));
}

static void take_channels(work *w, int64_t first) {
  const wk_tensor *weights = &w->call->in[WEIGHTS];
  int64_t taps = weights->type.size[0], count = wk_cpu_min(LAYERS, weights->type.size[1] - first);
  const reader r = reader_of(WICK_INT8, &(wk_cpu_grid){0});
  for (int64_t tap = 0; tap < taps; tap++) {
    float line[LAYERS] = {0};
    widen(line, wk_element(weights, tap * weights->stride[0] + first), count, &r);
    WK_EACH(panel, LAYERS / WK_CPU_PANEL,
            memcpy(w->bench->panels + (panel * taps + tap) * WK_CPU_PANEL, line + panel * WK_CPU_PANEL,
                   WK_CPU_PANEL * sizeof *line));
  }
  w->sums.first_column = first;
  w->sums.columns = count;
  memcpy(w->sums.scales, wk_element(&w->call->in[SCALES], first), (size_t)count * sizeof(float));
}

static void widen_pixels(const work *w, float *to, int64_t offset, int64_t pixels) {
  const wk_tensor *x = &w->call->in[X];
  const reader r = reader_of(x->type.dtype, &((const wk_cpu_int8_filter *)w->call->params)->x);
  const uint8_t *from = wk_element(x, offset + w->sums.first_column);
  const int64_t stride = x->stride[WIDTH], count = w->sums.columns;
  if (count == LAYERS)
    for (int64_t p = 0; p < pixels; p++) widen(to + p * LAYERS, from + p * stride, LAYERS, &r);
  else
    for (int64_t p = 0; p < pixels; p++) widen(to + p * LAYERS, from + p * stride, count, &r);
}

// Outputs `column` and on of rows `begin` to `end` of one image.
static void run_strip(work *w, int64_t image, int64_t begin, int64_t end, int64_t column) {
  const wk_cpu_int8_filter *f = w->call->params;
  const wk_tensor *x = &w->call->in[X], *y = w->call->out;
  int64_t outputs = wk_cpu_min(WK_CPU_STRIP, y->type.size[WIDTH] - column),
          left = wk_cpu_tap_at(&f->across, column, 0);
  int64_t reach = wk_cpu_reach(&f->across, outputs), first = wk_cpu_max(left, 0);
  int64_t pixels = wk_cpu_max(0, wk_cpu_min(left + reach, x->type.size[WIDTH]) - first);
  wk_cpu_filter filter = {f->down, f->across};
  filter.across.padding = (int32_t)(first - left);
  wk_cpu_depthwise_line line = {.filter = &filter,
                                .width = pixels,
                                .stride = LAYERS,
                                .channels = wk_cpu_round_up(w->sums.columns, VL),
                                .panels = w->bench->panels,
                                .bias = w->bench->no_bias,
                                .y_width = outputs,
                                .y_stride = BLOCK_COLUMNS};
  int64_t held[WK_CPU_MAX_DEPTHWISE_TAPS]; // the input row in each place of a ring
  memset(held, -1, sizeof held);
  // Rows of the full width follow each other, and can be ended together.
  bool abut = y->stride[HEIGHT] == outputs * y->stride[WIDTH];
  wk_cpu_int8_target target = {
      &f->ending, w->call->in[BIAS].data,
      .y = wk_cpu_rows_at(y, image * y->stride[BATCH] + column * y->stride[WIDTH], WIDTH)};
  char *corner = target.y.data;
  for (int64_t row = begin, waiting = 0; row < end; row++) {
    for (int tap = 0; tap < f->down.taps; tap++) {
      int64_t at = wk_cpu_tap_at(&f->down, row, tap);
      line.rows[tap] = NULL;
      if (!wk_cpu_is_inside(at, x->type.size[HEIGHT]) || pixels == 0) continue;
      int64_t place = at / f->down.dilation % f->down.taps;
      float *floats = w->bench->rows + place * reach * LAYERS;
      if (held[place] != at)
        widen_pixels(w, floats, image * x->stride[BATCH] + at * x->stride[HEIGHT] + first * x->stride[WIDTH],
                     pixels);
      held[place] = at;
      line.rows[tap] = floats;
    }
    line.y = w->bench->sums + waiting++ * outputs * BLOCK_COLUMNS;
    wk_cpu_depthwise_row(&line);
    if (abut && row + 1 < end && (waiting + 1) * outputs <= BLOCK_ROWS) continue;
    target.y.data = corner + (row + 1 - waiting) * y->stride[HEIGHT] * (int64_t)wk_dtype_size(y->type.dtype);
    w->sums.rows = waiting * outputs;
    wk_cpu_int8_end(&w->sums, &target);
    waiting = 0;
  }
}

// Rows are cut into bands, since each band widens the rows at its edges again.
typedef struct {
  const wk_cpu_call *call;
  int64_t bands, channel_blocks;
} plan;

static void run_blocks(const void *user, int64_t begin, int64_t end, float *workspace) {
  const plan *p = user;
  const int64_t *size = p->call->out->type.size;
  work w = {p->call,
            (bench *)workspace,
            {WK_CPU_CENTRED, workspace, .row_scales = &((const wk_cpu_int8_filter *)p->call->params)->x.scale}};
  memset(w.bench->no_bias, 0, sizeof w.bench->no_bias);
  for (int64_t task = begin; task < end; task++) {
    int64_t band = task / p->channel_blocks % p->bands, image = task / p->channel_blocks / p->bands;
    take_channels(&w, task % p->channel_blocks * LAYERS);
    for (int64_t column = 0; column < size[WIDTH]; column += WK_CPU_STRIP)
      run_strip(&w, image, wk_cpu_cut(size[HEIGHT], p->bands, band),
                wk_cpu_cut(size[HEIGHT], p->bands, band + 1), column);
  }
}

static uint64_t flops(const wk_cpu_call *c) {
  return 2 * (uint64_t)wk_cpu_count(c->out) * (uint64_t)c->in[WEIGHTS].type.size[0];
}

static wick_status run(const wk_cpu_call *c) {
  enum { BAND_ROWS = 14, LEAST_BAND_ROWS = 3 };
  const int64_t *size = c->out->type.size;
  // A band for each thread keeps rows on the core that made them.
  int64_t bands = wk_cpu_round_up(wk_cpu_div_up(size[HEIGHT], BAND_ROWS), c->team->threads);
  plan p = {c, wk_cpu_max(1, wk_cpu_min(bands, size[HEIGHT] / LEAST_BAND_ROWS)),
            wk_cpu_div_up(size[CHANNELS], LAYERS)};
  wk_cpu_parallel(c, size[BATCH] * p.bands * p.channel_blocks, (double)flops(c) / (2 * VL), run_blocks, &p);
  return WICK_OK;
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_int8_filter *f = c->params;
  const wk_tensor *x = &c->in[X], *weights = &c->in[WEIGHTS], *y = c->out;
  if (!wk_cpu_are_byte_rows(x, 4, &f->x) || !wk_cpu_is_ending(&f->ending, &c->in[BIAS], NULL, y, 4) ||
      !wk_cpu_is_axis(&f->down) || !wk_cpu_is_axis(&f->across) || !wk_cpu_has_rows(weights, 2))
    return false;
  int64_t channels = x->type.size[CHANNELS];
  return wk_cpu_same_leading_sizes(x, y, 1) && y->type.size[CHANNELS] == channels &&
         wk_cpu_fits_int8_depthwise(&f->down, &f->across) && weights->type.dtype == WICK_INT8 &&
         weights->type.size[0] == (int64_t)f->down.taps * f->across.taps && weights->type.size[1] == channels &&
         !wk_cpu_is_absent(&c->in[SCALES]) && wk_cpu_is_absent_or_holds(&c->in[SCALES], channels);
}

const wk_cpu_kernel WK_SET(wk_cpu_int8_depthwise) = {OPERANDS, 1,   WK_CPU_WORDS(wk_cpu_int8_filter),
                                                     accepts,  run, flops};
