// Int8 depthwise convolution, a chunk of channels at a time. Its sums are small enough to be exact in float32,
// whose multiply-adds need no shuffling, so the rows under a strip of outputs are widened into a ring.
#include "backends/cpu/run/integer/int8_product.h"
#include "backends/cpu/run/kernels/image.h"

enum { X, WEIGHTS, SCALES, BIAS, OPERANDS };
enum { SPAN = 3 }; // neighbouring outputs that share the loads of weights

typedef struct {
  vf32 parts[PARTS];
} chunk;

typedef struct {
  float sums[BLOCK_ROWS * BLOCK_COLUMNS];
  chunk weights[WK_CPU_EXACT_TAPS];
  chunk ring[WK_CPU_STRIP_PIXELS];
} bench;
_Static_assert(sizeof(bench) <= WK_CPU_WORKSPACE_FLOATS * sizeof(float), "it is a thread's workspace");

// The channels in hand.
typedef struct {
  const wk_cpu_call *call;
  const wk_cpu_int8_filter *filter;
  bench *bench;
  wk_cpu_sums sums;
  // Bytes with at most a clamp are ended from registers, with these.
  bool ends_at_once;
  chunk scale, bias;
  writer writer;
} work;

static void take_channels(work *w, int64_t first, int64_t count) {
  const wk_tensor *weights = &w->call->in[WEIGHTS], *bias = &w->call->in[BIAS];
  const reader r = reader_of(WICK_INT8, &(wk_cpu_grid){0});
  const uint8_t *from = wk_element(weights, first);
  for (int64_t tap = 0; tap < weights->type.size[0]; tap++)
    read_steps(w->bench->weights[tap].parts, from + tap * weights->stride[0], count, &r);
  w->sums.first_column = first;
  w->sums.columns = count;
  read_floats(w->scale.parts, (const float *)w->call->in[SCALES].data + first, count);
  write_floats(w->sums.scales, w->scale.parts, CHUNK);
  WK_EACH(j, PARTS, w->scale.parts[j] *= w->filter->x.scale);
  if (bias->data) read_floats(w->bias.parts, (const float *)bias->data + first, count);
}

// `ahead` is how far on the pixels are that a later row will want.
static void widen_pixels(const work *w, chunk *to, int64_t offset, int64_t pixels, int64_t ahead) {
  const wk_tensor *x = &w->call->in[X];
  const reader r = reader_of(x->type.dtype, &w->filter->x);
  const uint8_t *from = (const uint8_t *)x->data + offset + w->sums.first_column;
  const int64_t stride = x->stride[WIDTH], count = w->sums.columns;
  for (int64_t p = 0; count < CHUNK && p < pixels; p++) read_steps(to[p].parts, from + p * stride, count, &r);
  for (int64_t p = 0; count == CHUNK && p < pixels; p++) {
    __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)(p * stride + ahead)));
    read_steps(to[p].parts, from + p * stride, CHUNK, &r);
  }
}

// The rows of the filter that lie within the image, for one row of outputs.
typedef struct {
  int64_t count;
  const chunk *weights; // of the first
  const chunk *inputs[WK_CPU_MAX_DEPTHWISE_TAPS];
} window;

WK_INLINE void add_any_taps(int outputs, const wk_cpu_axis *across, const chunk *weights, const chunk *x,
                            chunk *sums) {
  const int64_t stride = across->stride;
  for (const chunk *end = weights + across->taps; weights < end; weights++, x += across->dilation)
    WK_EACH(j, PARTS, vf32 weight = weights->parts[j];
            WK_EACH(i, outputs, sums[i].parts[j] = v_fma(weight, x[i * stride].parts[j], sums[i].parts[j])));
}

// Each input is loaded once, and added to every output that it touches.
WK_INLINE void add_three_taps(int outputs, int stride, const chunk *weights, const chunk *x, chunk *sums) {
  WK_UNROLL
  for (int j = 0; j < PARTS; j++) {
    vf32 w[3];
    WK_EACH(tap, 3, w[tap] = weights[tap].parts[j]);
    WK_EACH(p, (outputs - 1) * stride + 3, vf32 pixel = x[p].parts[j];
            WK_EACH(i, outputs, int64_t tap = p - i * stride;
                    if (tap >= 0 && tap < 3) sums[i].parts[j] = v_accumulate(sums[i].parts[j], pixel, w[tap])));
  }
}

// `stride` is that of three neighbouring taps, or 0 for any filter.
WK_INLINE void run_span(int outputs, int stride, const work *w, const window *rows, int64_t column, char *y,
                        int64_t y_step) {
  const wk_cpu_axis *across = &w->filter->across;
  chunk sums[SPAN];
  WK_EACH(i, outputs, WK_EACH(j, PARTS, sums[i].parts[j] = v_splat(0)));
  for (int64_t row = 0; row < rows->count; row++) {
    if (stride)
      add_three_taps(outputs, stride, rows->weights + row * 3, rows->inputs[row] + column * stride, sums);
    else
      add_any_taps(outputs, across, rows->weights + row * across->taps,
                   rows->inputs[row] + column * across->stride, sums);
  }
  WK_OPAQUE(w); // there are no registers to keep its vectors in
  if (!w->ends_at_once) {
    WK_EACH(i, outputs, write_floats((float *)(y + (column + i) * y_step), sums[i].parts, CHUNK));
    return;
  }
  WK_EACH(i, outputs, vf32 *v = sums[i].parts;
          WK_EACH(j, PARTS, v[j] = v[j] * w->scale.parts[j] + w->bias.parts[j]);
          write_bytes((uint8_t *)y + (column + i) * y_step, v, CHUNK, &w->writer));
}

WK_INLINE void run_spans(int stride, const work *w, const window *rows, int64_t outputs, char *y,
                         int64_t y_step) {
  int64_t column = 0;
  for (; column + SPAN <= outputs && column + SPAN + 1 != outputs; column += SPAN)
    run_span(SPAN, stride, w, rows, column, y, y_step);
  for (; column + 2 <= outputs; column += 2) run_span(2, stride, w, rows, column, y, y_step);
  if (column < outputs) run_span(1, stride, w, rows, column, y, y_step);
}

static void run_row(const work *w, const window *rows, int64_t outputs, char *y, int64_t y_step) {
  const wk_cpu_axis *across = &w->filter->across;
  bool three = across->taps == 3 && across->dilation == 1;
  if (three && across->stride == 1)
    run_spans(1, w, rows, outputs, y, y_step);
  else if (three && across->stride == 2)
    run_spans(2, w, rows, outputs, y, y_step);
  else
    run_spans(0, w, rows, outputs, y, y_step);
}

// The inputs under some columns of outputs. Each place of the ring is `reach` pixels: zeros, pixels and zeros.
typedef struct {
  int64_t start; // the offset in x of the first pixel in the image's top row
  int64_t reach, before, pixels;
  int64_t held[WK_CPU_MAX_DEPTHWISE_TAPS]; // the input row in each place
} strip;

static void open_strip(const work *w, int64_t image, int64_t column, int64_t outputs, strip *s) {
  const wk_tensor *x = &w->call->in[X];
  int64_t left = wk_cpu_tap_at(&w->filter->across, column, 0), first = wk_cpu_max(left, 0);
  s->start = image * x->stride[BATCH] + first * x->stride[WIDTH];
  s->reach = wk_cpu_reach(&w->filter->across, outputs);
  s->before = wk_cpu_min(first - left, s->reach);
  s->pixels = wk_cpu_max(0, wk_cpu_min(left + s->reach, x->type.size[WIDTH]) - first);
  for (int64_t place = 0; place < w->filter->down.taps; place++) {
    chunk *ring = w->bench->ring + place * s->reach;
    for (int64_t p = 0; p < s->before; p++) WK_EACH(j, PARTS, ring[p].parts[j] = v_splat(0));
    for (int64_t p = s->before + s->pixels; p < s->reach; p++) WK_EACH(j, PARTS, ring[p].parts[j] = v_splat(0));
    s->held[place] = -1;
  }
}

static void slide(const work *w, strip *s, int64_t row, window *rows) {
  const wk_cpu_axis *down = &w->filter->down;
  const wk_tensor *x = &w->call->in[X];
  rows->count = 0;
  int64_t place = (uint32_t)(row * down->stride) % (uint32_t)down->taps;
  for (int tap = 0; tap < down->taps && s->pixels > 0; tap++, place = place + 1 == down->taps ? 0 : place + 1) {
    int64_t at = wk_cpu_tap_at(down, row, tap);
    if (!wk_cpu_is_inside(at, x->type.size[HEIGHT])) continue;
    chunk *ring = w->bench->ring + place * s->reach;
    if (s->held[place] != at)
      widen_pixels(w, ring + s->before, s->start + at * x->stride[HEIGHT], s->pixels,
                   wk_cpu_min(down->stride, x->type.size[HEIGHT] - 1 - at) * x->stride[HEIGHT]);
    s->held[place] = at;
    if (rows->count == 0) rows->weights = w->bench->weights + tap * w->filter->across.taps;
    rows->inputs[rows->count++] = ring;
  }
}

// Outputs `column` and on of rows `begin` to `end` of one image.
static void run_strip(work *w, int64_t image, int64_t begin, int64_t end, int64_t column) {
  const wk_tensor *y = w->call->out;
  const int64_t outputs = wk_cpu_min(WK_CPU_STRIP, y->type.size[WIDTH] - column);
  const int64_t corner = image * y->stride[BATCH] + column * y->stride[WIDTH];
  // Rows of the full width follow each other, and can be ended together.
  const bool abut = y->stride[HEIGHT] == outputs * y->stride[WIDTH];
  strip s;
  window rows;
  rows.weights = w->bench->weights;
  open_strip(w, image, column, outputs, &s);
  for (int64_t row = begin, waiting = 0; row < end; row++) {
    slide(w, &s, row, &rows);
    if (w->ends_at_once) {
      run_row(w, &rows, outputs, (char *)y->data + corner + row * y->stride[HEIGHT] + w->sums.first_column,
              y->stride[WIDTH]);
      continue;
    }
    run_row(w, &rows, outputs, (char *)(w->bench->sums + waiting++ * outputs * BLOCK_COLUMNS),
            BLOCK_COLUMNS * sizeof(float));
    if (abut && row + 1 < end && (waiting + 1) * outputs <= BLOCK_ROWS) continue;
    w->sums.rows = waiting * outputs;
    wk_cpu_int8_end(
        &w->sums,
        &(wk_cpu_int8_target){&w->filter->ending, w->call->in[BIAS].data,
                              .y = wk_cpu_rows_at(y, corner + (row + 1 - waiting) * y->stride[HEIGHT], WIDTH)});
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
  const wk_cpu_int8_filter *f = p->call->params;
  const wk_tensor *y = p->call->out;
  const int64_t *size = y->type.size, count = wk_cpu_min(CHUNK, size[CHANNELS]);
  work w = {p->call,
            f,
            (bench *)workspace,
            {WK_CPU_CENTRED, workspace, .row_scales = &f->x.scale},
            wk_cpu_is_byte(y->type.dtype) && f->ending.activation.opcode <= WK_CPU_CLAMP && count == CHUNK};
  if (w.ends_at_once) w.writer = writer_of(y->type.dtype, &f->ending.y, wk_cpu_range_of(&f->ending.activation));
  for (int64_t task = begin; task < end; task++) {
    int64_t block = task % p->channel_blocks, band = task / p->channel_blocks % p->bands,
            image = task / p->channel_blocks / p->bands;
    // The channels left over go with the last block, as a whole chunk that overlaps it.
    int64_t last = block + 1 < p->channel_blocks ? (block + 1) * CHUNK : size[CHANNELS];
    for (int64_t first = block * CHUNK; first < last; first += CHUNK) {
      take_channels(&w, wk_cpu_min(first, last - count), count);
      for (int64_t column = 0; column < size[WIDTH]; column += WK_CPU_STRIP)
        run_strip(&w, image, wk_cpu_cut(size[HEIGHT], p->bands, band),
                  wk_cpu_cut(size[HEIGHT], p->bands, band + 1), column);
    }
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
            wk_cpu_max(1, size[CHANNELS] / CHUNK)};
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
