// A convolution, a depthwise convolution or max pool, and perhaps a 1 by 1 convolution, a few rows at a time.
// The wide image between the first two lives in a ring of rows, in the workspace of the thread that uses it.
#include "backends/cpu/run/kernels/convolution.h"
#include "backends/cpu/run/kernels/copy.h"
#include "backends/cpu/run/kernels/depthwise.h"

enum { X, PANELS, BIAS, MIDDLE_PANELS, MIDDLE_BIAS, LAST_PANELS, LAST_BIAS, RESIDUAL, OPERANDS };
enum {
  PIXELS_AT_ONCE = 16 * TILE_ROWS, // of the result: enough rows for the products to run well
  RING_FLOATS = 32 * 1024, // what a ring is kept to, if the filter allows
  ROWS_PER_REPEAT = 12, // a band is at least this many times the rows that its neighbour computes too
};
_Static_assert(WK_CPU_BAND_FLOATS + WK_CPU_STAGED_FLOATS <= WK_CPU_WORKSPACE_FLOATS, "both must fit");

typedef struct {
  const wk_cpu_call *call;
  const wk_cpu_chain *p;
  wk_cpu_pixels pixels; // of the first convolution
  wk_cpu_product first;
  int64_t channels, bands, slices; // a task is a band of rows and a slice of the channels
  int32_t offsets[WK_CPU_STAGED_DEPTH];
} chain;

// One task's state.
typedef struct {
  const chain *chain;
  int64_t image, channel, channels, stride; // floats from one pixel to the next, in `ring` and `middle`
  int64_t rows_at_once, ring_rows, made; // rows of the wide image above `made` have been computed
  float *ring, *middle, *staged;
} band;

static bool has_last(const wk_cpu_call *c) { return !wk_cpu_is_absent(&c->in[LAST_PANELS]); }

static float *ring_row(const band *b, int64_t row) {
  return b->ring + row % b->ring_rows * b->chain->pixels.width * b->stride;
}

// Copies the input under one row of the wide image to [channels][taps down][padded width].
static void stage(const band *b, int64_t row) {
  const wk_tensor *x = &b->chain->call->in[X];
  const wk_cpu_filter *f = &b->chain->p->first;
  int64_t width = wk_cpu_reach(&f->across, b->chain->pixels.width), plane = f->down.taps * width;
  int64_t count = wk_cpu_min(x->type.size[WIDTH], width - f->across.padding);
  for (int64_t tap = 0; tap < f->down.taps && count > 0; tap++) {
    int64_t at = wk_cpu_tap_at(&f->down, row, tap);
    float *to = b->staged + tap * width + f->across.padding;
    if (wk_cpu_is_inside(at, x->type.size[HEIGHT]))
      wk_cpu_copy_matrix(
          (wk_cpu_matrix){to, plane, 1},
          (wk_cpu_matrix){wk_cpu_image_row(x, b->image, at), x->stride[CHANNELS], x->stride[WIDTH]},
          x->type.size[CHANNELS], count, sizeof *to);
    else
      for (int64_t c = 0; c < x->type.size[CHANNELS]; c++)
        memset(to + c * plane, 0, (size_t)count * sizeof *to);
  }
}

// Brings rows [first, end) of the wide image into the ring.
static void make_rows(band *b, int64_t first, int64_t end) {
  const chain *ch = b->chain;
  wk_cpu_product p = ch->first;
  p.columns = b->channels;
  p.panels = wk_cpu_weight_at(&p, b->channel * p.taps * p.run);
  p.bias += b->channel;
  p.y_stride = b->stride;
  if (ch->p->staged) p.x = b->staged;
  for (int64_t row = wk_cpu_max(first, b->made), count; row < end; row += count, b->made = row) {
    count = ch->p->staged ? 1 : wk_cpu_min(end - row, b->ring_rows - row % b->ring_rows);
    if (ch->p->staged)
      stage(b, row);
    else
      p.first_row = (b->image * ch->pixels.height + row) * ch->pixels.width;
    p.rows = count * ch->pixels.width;
    p.y = ring_row(b, row);
    wk_cpu_multiply(&p);
  }
}

enum { ABREAST = 4 };
WK_INLINE void max_of_window(int vectors, int64_t lanes, const wk_cpu_depthwise_line *l, int64_t column,
                             int64_t channel) {
  vf32 most[ABREAST];
  WK_UNROLL
  for (int j = 0; j < vectors; j++) most[j] = v_splat(-INFINITY);
  for (int across = 0; across < l->filter->across.taps; across++) {
    int64_t at = wk_cpu_tap_at(&l->filter->across, column, across);
    for (int down = 0; down < l->filter->down.taps && wk_cpu_is_inside(at, l->width); down++) {
      if (!l->rows[down]) continue;
      const float *pixel = l->rows[down] + at * l->stride + channel;
      WK_UNROLL
      for (int j = 0; j < vectors; j++) most[j] = v_max(most[j], v_load_up_to(pixel + j * VL, lanes));
    }
  }
  WK_UNROLL
  for (int j = 0; j < vectors; j++)
    v_store_up_to(l->y + column * l->y_stride + channel + j * VL, most[j], lanes);
}

static void max_pool_row(const wk_cpu_depthwise_line *l) {
  for (int64_t column = 0; column < l->y_width; column++) {
    int64_t c = 0;
    for (; c + ABREAST * VL <= l->channels; c += ABREAST * VL) max_of_window(ABREAST, VL, l, column, c);
    for (; c < l->channels; c += VL) max_of_window(1, l->channels - c, l, column, c);
  }
}

static void filter_rows(const band *b, int64_t first, int64_t end) {
  const wk_cpu_call *c = b->chain->call;
  const wk_cpu_filter *f = &b->chain->p->middle;
  bool pools = wk_cpu_is_absent(&c->in[MIDDLE_PANELS]);
  wk_cpu_depthwise_line l;
  l.filter = f;
  l.width = b->chain->pixels.width;
  l.stride = b->stride;
  l.channels = b->channels;
  l.panels = pools ? NULL : (const float *)c->in[MIDDLE_PANELS].data + b->channel * wk_cpu_taps(f);
  l.bias = pools ? NULL : (const float *)c->in[MIDDLE_BIAS].data + b->channel;
  l.y_width = c->out->type.size[WIDTH];
  l.y_stride = has_last(c) ? b->stride : c->out->stride[WIDTH];
  for (int64_t row = first; row < end; row++) {
    for (int down = 0; down < f->down.taps; down++) {
      int64_t at = wk_cpu_tap_at(&f->down, row, down);
      l.rows[down] = wk_cpu_is_inside(at, b->chain->pixels.height) ? ring_row(b, at) : NULL;
    }
    l.y = has_last(c) ? b->middle + (row - first) * l.y_width * b->stride
                      : wk_cpu_image_row(c->out, b->image, row) + b->channel;
    (pools ? max_pool_row : wk_cpu_depthwise_row)(&l);
  }
}

static bool rows_follow_on(const wk_tensor *t) {
  return wk_cpu_is_absent(t) || t->stride[HEIGHT] == t->type.size[WIDTH] * t->stride[WIDTH];
}

static void project_rows(const band *b, int64_t first, int64_t end) {
  const wk_cpu_call *c = b->chain->call;
  const wk_tensor *y = c->out, *residual = &c->in[RESIDUAL];
  int64_t count = rows_follow_on(y) && rows_follow_on(residual) ? end - first : 1;
  for (int64_t row = first; row < end; row += count)
    wk_cpu_multiply(
        &(wk_cpu_product){.rows = count * y->type.size[WIDTH],
                          .columns = y->type.size[CHANNELS],
                          .taps = 1,
                          .run = b->channels,
                          .x = b->middle + (row - first) * y->type.size[WIDTH] * b->stride,
                          .x_stride = b->stride,
                          .panels = c->in[LAST_PANELS].data,
                          .bias = c->in[LAST_BIAS].data,
                          .residual = residual->data ? wk_cpu_image_row(residual, b->image, row) : NULL,
                          .residual_stride = residual->stride[WIDTH],
                          .activation = b->chain->p->last_activation,
                          .y = wk_cpu_image_row(y, b->image, row),
                          .y_stride = y->stride[WIDTH]});
}

static int64_t floats_for(const chain *ch, int64_t stride, int64_t rows) {
  return stride *
         (wk_cpu_reach(&ch->p->middle.down, rows) * ch->pixels.width + rows * ch->call->out->type.size[WIDTH]);
}

static band band_of(const chain *ch, int64_t slice, float *workspace) {
  int64_t grains = wk_cpu_div_up(ch->channels, COLUMN_GRAIN), width = ch->call->out->type.size[WIDTH];
  band b = {.chain = ch, .channel = wk_cpu_cut(grains, ch->slices, slice) * COLUMN_GRAIN, .rows_at_once = 1};
  b.channels = wk_cpu_min(ch->channels, wk_cpu_cut(grains, ch->slices, slice + 1) * COLUMN_GRAIN) - b.channel;
  b.stride = wk_cpu_round_up(b.channels, WK_CPU_PANEL);
  while (b.rows_at_once * width < PIXELS_AT_ONCE && floats_for(ch, b.stride, b.rows_at_once + 1) <= RING_FLOATS)
    b.rows_at_once++;
  b.ring_rows = wk_cpu_reach(&ch->p->middle.down, b.rows_at_once);
  b.ring = workspace;
  b.middle = b.ring + b.ring_rows * ch->pixels.width * b.stride;
  b.staged = workspace + floats_for(ch, b.stride, b.rows_at_once);
  return b;
}

static double staged_floats(const wk_cpu_call *c, int64_t width) {
  const wk_cpu_filter *f = &((const wk_cpu_chain *)c->params)->first;
  return (double)c->in[X].type.size[CHANNELS] * f->down.taps * (double)wk_cpu_reach(&f->across, width);
}

static void run_tasks(const void *user, int64_t begin, int64_t end, float *workspace) {
  const chain *ch = user;
  const wk_cpu_axis *down = &ch->p->middle.down;
  int64_t height = ch->call->out->type.size[HEIGHT], lines = wk_cpu_leading_count(ch->call->out, 2);
  for (int64_t task = begin; task < end; task++) {
    band b = band_of(ch, task % ch->slices, workspace);
    if (ch->p->staged) memset(b.staged, 0, (size_t)staged_floats(ch->call, ch->pixels.width) * sizeof(float));
    int64_t last = wk_cpu_cut(lines, ch->bands, task / ch->slices + 1);
    for (int64_t line = wk_cpu_cut(lines, ch->bands, task / ch->slices), count; line < last; line += count) {
      int64_t row = line % height;
      count = wk_cpu_min(b.rows_at_once, wk_cpu_min(last - line, height - row));
      b.image = line / height;
      if (row == 0) b.made = 0;
      make_rows(&b, wk_cpu_tap_at(down, row, 0),
                wk_cpu_min(ch->pixels.height, wk_cpu_tap_at(down, row + count - 1, down->taps - 1) + 1));
      filter_rows(&b, row, row + count);
      if (has_last(ch->call)) project_rows(&b, row, row + count);
    }
  }
}

static int64_t wide_channels(const wk_cpu_call *c) { return c->in[BIAS].type.size[0]; }

static uint64_t flops(const wk_cpu_call *c) {
  const wk_cpu_chain *p = c->params;
  uint64_t wide = (uint64_t)c->out->type.size[BATCH] * (uint64_t)(c->slots[p->height] * c->slots[p->width]);
  int64_t each = (wk_cpu_is_absent(&c->in[MIDDLE_PANELS]) ? 0 : wk_cpu_taps(&p->middle)) +
                 (has_last(c) ? c->out->type.size[CHANNELS] : 0);
  return 2 * (uint64_t)wide_channels(c) *
         (wide * (uint64_t)c->in[PANELS].type.size[1] +
          (uint64_t)wk_cpu_leading_count(c->out, 3) * (uint64_t)each);
}

// All the channels of a small, deep image would leave room in the ring for too few pixels.
static int64_t least_slices(const chain *ch) {
  const int64_t *size = ch->call->out->type.size;
  int64_t rows = wk_cpu_min(size[HEIGHT], PIXELS_AT_ONCE / size[WIDTH]);
  return rows > 1 && !ch->p->staged ? wk_cpu_div_up(floats_for(ch, ch->channels, rows), RING_FLOATS) : 1;
}

// Bands repeat the rows at their edges, so a short image is cut by channels instead, where it can be.
static void share_out(chain *ch, double cycles) {
  const wk_cpu_call *c = ch->call;
  int64_t tasks = wk_cpu_task_count(c, cycles), threads = wk_cpu_min(tasks, c->team->threads);
  int64_t repeated = wk_cpu_max(wk_cpu_reach(&ch->p->middle.down, 0), 1),
          lines = wk_cpu_leading_count(c->out, 2);
  int64_t cheap = c->out->type.size[BATCH] * wk_cpu_max(1, ch->pixels.height / (ROWS_PER_REPEAT * repeated));
  int64_t grains = has_last(c) ? 1 : wk_cpu_div_up(ch->channels, COLUMN_GRAIN);
  ch->slices =
      wk_cpu_min(grains, cheap >= threads ? least_slices(ch) : wk_cpu_round_up(least_slices(ch), tasks));
  ch->bands = cheap < threads && ch->slices >= threads
                  ? 1
                  : wk_cpu_max(wk_cpu_min(tasks, cheap / threads * threads), threads / ch->slices);
  ch->bands = wk_cpu_min(ch->bands, lines);
}

static void multiply_from_stage(chain *ch) {
  const wk_cpu_filter *f = &ch->p->first;
  int64_t width = wk_cpu_reach(&f->across, ch->pixels.width), depth = 0;
  for (int64_t down = 0; down < f->down.taps; down++)
    for (int64_t across = 0; across < f->across.taps; across++)
      for (int64_t c = 0; c < ch->call->in[X].type.size[CHANNELS]; c++)
        ch->offsets[depth++] = (int32_t)((c * f->down.taps + down) * width + across * f->across.dilation);
  ch->first = (wk_cpu_product){.taps = 1,
                               .run = depth,
                               .x_stride = f->across.stride,
                               .offsets = ch->offsets,
                               .activation = f->activation};
}

static wick_status run(const wk_cpu_call *c) {
  chain ch;
  ch.call = c;
  ch.p = c->params;
  ch.pixels = (wk_cpu_pixels){&ch.p->first, &c->in[X], 1, c->slots[ch.p->height], c->slots[ch.p->width]};
  ch.channels = wide_channels(c);
  if (ch.p->staged)
    multiply_from_stage(&ch);
  else
    ch.first = wk_cpu_product_over(&ch.pixels);
  ch.first.panels = c->in[PANELS].data;
  ch.first.bias = c->in[BIAS].data;
  double cycles = (double)flops(c) / (3 * VL);
  share_out(&ch, cycles);
  wk_cpu_parallel(c, ch.bands * ch.slices, cycles, run_tasks, &ch);
  return WICK_OK;
}

static bool is_layer(const wk_tensor *panels, int64_t depth, int64_t columns) {
  return wk_cpu_is_panels(panels, 3, depth, columns) && wk_cpu_is_rows(panels + 1, 1) &&
         panels[1].type.size[0] == columns;
}

static bool has_room(const wk_cpu_call *c, int64_t width, int64_t depth) {
  const wk_cpu_chain *p = c->params;
  double pixels = (double)wk_cpu_reach(&p->middle.down, 1) * (double)width + (double)c->out->type.size[WIDTH];
  return pixels * (double)wk_cpu_round_up(wide_channels(c), WK_CPU_PANEL) <= WK_CPU_BAND_FLOATS &&
         (!p->staged || (depth <= WK_CPU_STAGED_DEPTH && staged_floats(c, width) <= WK_CPU_STAGED_FLOATS &&
                         p->first.across.padding >= 0));
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_chain *p = c->params;
  const wk_tensor *x = &c->in[X], *y = c->out;
  if (!wk_cpu_is_filter(&p->first) || !wk_cpu_is_filter(&p->middle) ||
      !wk_cpu_is_activation(&p->last_activation) || p->height >= c->slot_count || p->width >= c->slot_count ||
      !wk_cpu_is_rows(&c->in[BIAS], 1) || !wk_cpu_is_rows(y, 4) || x->type.rank != 4 ||
      x->type.dtype != WICK_FLOAT32 || (!p->staged && !wk_cpu_is_rows(x, 4)))
    return false;
  int64_t height = c->slots[p->height], width = c->slots[p->width], channels = wide_channels(c), depth;
  return x->type.size[BATCH] == y->type.size[BATCH] && x->type.size[CHANNELS] > 0 && channels > 0 &&
         height > 0 && height <= x->type.size[HEIGHT] + 2 * (int64_t)UINT16_MAX + 2 && width > 0 &&
         width <= WK_CPU_BAND_FLOATS &&
         !__builtin_mul_overflow(wk_cpu_taps(&p->first), x->type.size[CHANNELS], &depth) &&
         is_layer(&c->in[PANELS], depth, channels) && p->middle.down.taps <= WK_CPU_MAX_DEPTHWISE_TAPS &&
         (wk_cpu_is_absent(&c->in[MIDDLE_PANELS]) ||
          is_layer(&c->in[MIDDLE_PANELS], wk_cpu_taps(&p->middle), channels)) &&
         (has_last(c) ? is_layer(&c->in[LAST_PANELS], channels, y->type.size[CHANNELS])
                      : y->type.size[CHANNELS] == channels) &&
         wk_cpu_is_absent_or_like(&c->in[RESIDUAL], y) && has_room(c, width, depth);
}

const wk_cpu_kernel WK_ISA(wk_cpu_band) = {OPERANDS, 1, WK_CPU_WORDS(wk_cpu_chain), accepts, run, flops};
