// Int8 convolution as a product whose rows are the patches under a block of output pixels.
#include "backends/cpu/run/integer/int8_product.h"
#include "backends/cpu/run/kernels/image.h"

enum { X, WEIGHTS, BIAS, RESIDUAL, OPERANDS };

// A part of the product is one group of one of these: all the pixels, or a row's if they are unevenly spaced.
typedef struct {
  int dims; // of the output that tell lines apart
  int64_t count;
} lines;

typedef struct {
  const uint8_t *data;
  int64_t height, width, row_stride, pixel_stride, channels;
  wk_cpu_axis down, across;
  uint8_t mask, zero;
} source;

// One row of the filter for one pixel. `line` is that row's offset in the image.
WK_INLINE void pack_taps(const source *s, uint8_t *to, int64_t line, int64_t left) {
  for (int64_t j = 0, column = left; j < s->across.taps; j++, column += s->across.dilation, to += s->channels) {
    if (wk_cpu_is_inside(column, s->width))
      copy_bytes(to, s->data + line + column * s->pixel_stride, s->channels, s->mask);
    else
      memset(to, s->zero, (size_t)s->channels);
  }
}

// The patches of `pixels` neighbours, `stride` apart. `top` and `left` are where the first one's first tap
// lies.
WK_INLINE void pack_line(const source *s, uint8_t *patches, int64_t stride, int64_t start, int64_t top,
                         int64_t left, int64_t pixels) {
  const int64_t taps = s->across.taps, run = taps * s->channels;
  // A row of taps that starts left of this is one run of bytes.
  const int64_t whole = taps == 1 || (s->across.dilation == 1 && s->pixel_stride == s->channels)
                            ? wk_cpu_max(s->width - taps + 1, 0)
                            : 0;
  for (int64_t i = 0, row = top; i < s->down.taps; i++, row += s->down.dilation, patches += run) {
    if (!wk_cpu_is_inside(row, s->height)) {
      for (int64_t p = 0; p < pixels; p++) memset(patches + p * stride, s->zero, (size_t)run);
      continue;
    }
    int64_t line = start + row * s->row_stride, column = left;
    for (uint8_t *to = patches, *end = to + pixels * stride; to < end;
         to += stride, column += s->across.stride) {
      if (wk_cpu_is_inside(column, whole))
        copy_bytes(to, s->data + line + column * s->pixel_stride, run, s->mask);
      else
        pack_taps(s, to, line, column);
    }
  }
}

static void pack(const wk_cpu_int8_product *p, int64_t part, int64_t first, int64_t count,
                 wk_cpu_packed_rows *to) {
  const lines *l = p->user;
  const wk_cpu_int8_filter *f = p->call->params;
  const wk_tensor *x = &p->call->in[X];
  to->scales[0] = f->x.scale;
  to->zeros[0] = wk_cpu_packed_zero(x->type.dtype, f->x.zero_point);
  const source s = {x->data,
                    x->type.size[HEIGHT],
                    x->type.size[WIDTH],
                    x->stride[HEIGHT],
                    x->stride[WIDTH],
                    x->type.size[CHANNELS] / p->call->in[WEIGHTS].type.size[0],
                    f->down,
                    f->across,
                    wk_cpu_packing_mask(x->type.dtype),
                    (uint8_t)to->zeros[0]};
  const int64_t height = p->call->out->type.size[HEIGHT], width = p->call->out->type.size[WIDTH],
                stride = to->stride;
  uint8_t *patch = to->bytes;
  first += part % l->count * p->rows;
  for (int64_t line = first / width, column = first % width; count > 0; line++, column = 0) {
    int64_t start = line / height * x->stride[BATCH] + part / l->count * s.channels;
    int64_t top = wk_cpu_tap_at(&s.down, line % height, 0);
    int64_t pixels = wk_cpu_min(width - column, count), left = wk_cpu_tap_at(&s.across, column, 0);
    pack_line(&s, patch, stride, start, top, left, pixels);
    patch += pixels * stride;
    count -= pixels;
  }
}

static wk_cpu_real_rows pixels_of(const wk_tensor *t, const lines *l, int64_t line, int64_t channel) {
  if (wk_cpu_is_absent(t)) return (wk_cpu_real_rows){0};
  wk_cpu_real_rows pixels = wk_cpu_rows_at(t, wk_cpu_leading_offset(t, l->dims, line) + channel, WIDTH);
  if (l->dims == 0) wk_cpu_has_pixel_stride(t, &pixels.stride);
  return pixels;
}

static void move(const wk_cpu_int8_product *p, int64_t part, wk_cpu_int8_layer *layer) {
  const wk_cpu_call *c = p->call;
  const lines *l = p->user;
  int64_t group = part / l->count, channel = group * layer->columns;
  layer->weights += group * c->in[WEIGHTS].stride[0];
  if (layer->target.bias) layer->target.bias += channel;
  layer->target.residual = pixels_of(&c->in[RESIDUAL], l, part % l->count, channel);
  layer->target.y = pixels_of(c->out, l, part % l->count, channel);
}

// Or -1 if that is more than can be counted.
static int64_t depth_of(const wk_cpu_call *c) {
  const wk_cpu_int8_filter *f = c->params;
  int64_t channels = c->in[X].type.size[CHANNELS] / c->in[WEIGHTS].type.size[0], depth;
  return __builtin_mul_overflow((int64_t)f->down.taps * f->across.taps, channels, &depth) ? -1 : depth;
}

static wick_status run(const wk_cpu_call *c) {
  const wk_cpu_int8_filter *f = c->params;
  int64_t groups = c->in[WEIGHTS].type.size[0], stride;
  bool even = wk_cpu_has_pixel_stride(c->out, &stride) && wk_cpu_has_pixel_stride(&c->in[RESIDUAL], &stride);
  lines l = {even ? 0 : WIDTH, wk_cpu_leading_count(c->out, even ? 0 : WIDTH)};
  wk_cpu_int8_layer layer = {
      c->in[WEIGHTS].data, c->out->type.size[CHANNELS] / groups, {&f->ending, c->in[BIAS].data}};
  wk_cpu_int8_product p = {.call = c,
                           .parts = groups * l.count,
                           .rows = wk_cpu_leading_count(c->out, CHANNELS) / l.count,
                           .depth = depth_of(c),
                           .layers = &layer,
                           .layer_count = 1,
                           .kind = WK_CPU_ONE_GRID,
                           .pack = pack,
                           .move = move,
                           .user = &l};
  move(&p, 0, &layer);
  if (!wk_cpu_int8_winograd(p, &c->in[RESIDUAL])) wk_cpu_int8_multiply(&p);
  return WICK_OK;
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_int8_filter *f = c->params;
  const wk_tensor *x = &c->in[X], *weights = &c->in[WEIGHTS], *y = c->out;
  if (!wk_cpu_are_byte_rows(x, 4, &f->x) ||
      !wk_cpu_is_ending(&f->ending, &c->in[BIAS], &c->in[RESIDUAL], y, 4) ||
      !wk_cpu_same_leading_sizes(x, y, 1) || !wk_cpu_is_axis(&f->down) || !wk_cpu_is_axis(&f->across) ||
      weights->type.rank != 3)
    return false;
  int64_t groups = weights->type.size[0];
  return groups > 0 && x->type.size[CHANNELS] % groups == 0 && y->type.size[CHANNELS] % groups == 0 &&
         wk_cpu_are_int8_weights(weights, 3, depth_of(c), y->type.size[CHANNELS] / groups);
}

static uint64_t flops(const wk_cpu_call *c) {
  return 2 * (uint64_t)wk_cpu_count(c->out) * (uint64_t)depth_of(c);
}

const wk_cpu_kernel WK_SET(wk_cpu_int8_convolution) = {OPERANDS, 1,   WK_CPU_WORDS(wk_cpu_int8_filter),
                                                       accepts,  run, flops};
