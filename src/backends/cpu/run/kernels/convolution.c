// Convolution as a product whose rows are output pixels. Each tap points into the image, so nothing is copied.
#include "backends/cpu/run/kernels/convolution.h"

enum { X, PANELS, BIAS, RESIDUAL, GATE, OPERANDS };

static bool is_gate(const wk_tensor *gate, const wk_cpu_call *c) {
  return wk_cpu_is_rows(gate, 2) && gate->type.size[0] == c->in[X].type.size[BATCH] &&
         gate->type.size[1] == c->in[X].type.size[CHANNELS] && wk_cpu_taps(c->params) == 1 &&
         c->in[PANELS].type.size[0] == 1;
}

static bool accepts(const wk_cpu_call *c) {
  const wk_tensor *x = &c->in[X], *panels = &c->in[PANELS], *y = c->out;
  if (!wk_cpu_are_images(x, y) || !wk_cpu_is_filter(c->params)) return false;
  int64_t groups = wk_cpu_groups_of(x, panels, y), depth;
  return groups > 0 &&
         !__builtin_mul_overflow(wk_cpu_taps(c->params), x->type.size[CHANNELS] / groups, &depth) &&
         wk_cpu_is_weights(panels, 4, depth, y->type.size[CHANNELS] / groups) &&
         wk_cpu_is_absent_or_holds(&c->in[BIAS], y->type.size[CHANNELS]) &&
         wk_cpu_is_absent_or_like(&c->in[RESIDUAL], y) &&
         (wk_cpu_is_absent(&c->in[GATE]) || is_gate(&c->in[GATE], c));
}

static void locate(const wk_cpu_product *p, int64_t tap, int64_t first, int64_t count, const float **runs) {
  const wk_cpu_pixels *l = p->user;
  const wk_cpu_filter *f = l->filter;
  const wk_tensor *x = l->x;
  int64_t down = tap / l->taps_across, across = tap % l->taps_across;
  for (int64_t line = first / l->width, column = first % l->width; count > 0; line++, column = 0) {
    int64_t row = wk_cpu_tap_at(&f->down, line % l->height, down),
            at = wk_cpu_tap_at(&f->across, column, across);
    int64_t inside = wk_cpu_is_inside(row, x->type.size[HEIGHT]) ? x->type.size[WIDTH] : 0;
    int64_t start = line / l->height * x->stride[BATCH] + (inside ? row : 0) * x->stride[HEIGHT];
    for (; column < l->width && count > 0; column++, count--, at += f->across.stride)
      *runs++ = wk_cpu_is_inside(at, inside) ? p->x + start + at * x->stride[WIDTH] : NULL;
  }
}

// Whether the taps of a filter's row are next to each other in memory, and never outside the image.
static bool rows_are_runs(const wk_cpu_pixels *l) {
  const wk_cpu_axis *across = &l->filter->across;
  return l->groups == 1 && across->dilation == 1 && across->padding <= 0 &&
         l->x->stride[WIDTH] == l->x->type.size[CHANNELS] &&
         wk_cpu_tap_at(across, l->width - 1, across->taps - 1) < l->x->type.size[WIDTH];
}

static bool is_identity(const wk_cpu_axis *axis) {
  return axis->taps == 1 && axis->stride == 1 && axis->padding == 0;
}

wk_cpu_product wk_cpu_product_over(wk_cpu_pixels *pixels) {
  const wk_cpu_filter *f = pixels->filter;
  const int64_t *size = pixels->x->type.size;
  pixels->taps_across = rows_are_runs(pixels) ? 1 : f->across.taps;
  wk_cpu_product p = {.taps = f->down.taps * pixels->taps_across,
                      .run = size[CHANNELS] / pixels->groups * (f->across.taps / pixels->taps_across),
                      .x = pixels->x->data,
                      .user = pixels,
                      .activation = f->activation};
  bool is_matrix = is_identity(&f->down) && is_identity(&f->across) && size[HEIGHT] == pixels->height &&
                   size[WIDTH] == pixels->width && wk_cpu_has_pixel_stride(pixels->x, &p.x_stride);
  p.locate = is_matrix ? NULL : locate;
  return p;
}

typedef struct {
  wk_cpu_pixels pixels;
  const wk_cpu_call *call;
  // Each group is a product for each position in so many of the output's dimensions: 0; 1 if each image has its
  // own gate; 2 if the pixels are not evenly spaced.
  int dims;
  int64_t lines;
} layer;

static void move(wk_cpu_product *p, int64_t index) {
  const layer *l = p->user;
  const wk_cpu_call *c = l->call;
  int64_t group = index / l->lines, line = index % l->lines;
  p->first_row = line * p->rows;
  p->x += group * (c->in[X].type.size[CHANNELS] / l->pixels.groups);
  p->panels = wk_cpu_weight_at(p, group * c->in[PANELS].stride[0]);
  p->y += wk_cpu_leading_offset(c->out, l->dims, line) + group * p->columns;
  if (p->bias) p->bias += group * p->columns;
  if (p->residual) p->residual += wk_cpu_leading_offset(&c->in[RESIDUAL], l->dims, line) + group * p->columns;
  if (p->gate) p->gate += line / (l->lines / c->out->type.size[BATCH]) * c->in[GATE].stride[0];
}

static wick_status run(const wk_cpu_call *c) {
  const wk_tensor *y = c->out;
  layer l = {{c->params, &c->in[X], c->in[PANELS].type.size[0], y->type.size[HEIGHT], y->type.size[WIDTH]},
             c,
             !wk_cpu_is_absent(&c->in[GATE])};
  wk_cpu_product p = wk_cpu_product_over(&l.pixels);
  p.gate = c->in[GATE].data;
  p.columns = y->type.size[CHANNELS] / l.pixels.groups;
  p.panels = c->in[PANELS].data;
  p.dtype = c->in[PANELS].type.dtype;
  p.bias = c->in[BIAS].data;
  p.residual = c->in[RESIDUAL].data;
  p.y = y->data;
  if (!wk_cpu_has_pixel_stride(y, &p.y_stride) ||
      !wk_cpu_has_pixel_stride(&c->in[RESIDUAL], &p.residual_stride)) {
    l.dims = 2;
    p.y_stride = y->stride[WIDTH];
    p.residual_stride = c->in[RESIDUAL].stride[WIDTH];
  }
  l.lines = wk_cpu_leading_count(y, l.dims);
  p.rows = wk_cpu_leading_count(y, 3) / l.lines;
  wk_cpu_multiply_all(c, &p, l.pixels.groups * l.lines, move);
  return WICK_OK;
}

static uint64_t flops(const wk_cpu_call *c) {
  return 2 * (uint64_t)wk_cpu_count(c->out) * (uint64_t)c->in[PANELS].type.size[2];
}

const wk_cpu_kernel WK_ISA(wk_cpu_convolution) = {OPERANDS, 1,   WK_CPU_WORDS(wk_cpu_filter),
                                                  accepts,  run, flops};
