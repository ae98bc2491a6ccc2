// 3 by 3 convolution with fewer multiplies. A thread transforms a block of tiles into its workspace; then, for
// one panel of output channels at a time, it makes each point's product and transforms those back.
#include "backends/cpu/run/kernels/winograd.h"

#include "backends/cpu/run/kernels/image.h"
#include "backends/cpu/run/kernels/winograd_cached.h"

enum { X, PANELS, BIAS, RESIDUAL };
enum {
  MAX_TILES = 10 * TILE_ROWS,
  CACHED_FLOATS = 64 * 1024, // of transformed input, that stay in L2 while the weights pass
  SKEW = 16, // between points, so that they fall into different cache sets
};

typedef struct {
  const wk_cpu_call *call;
  const wk_cpu_tiling *p;
  int64_t groups, channels, columns; // the last two of one group
  int64_t points, tiles_down, tiles_across, tiles;
  int64_t blocks, grains; // of tiles, and of COLUMN_GRAIN columns
  int64_t input_stride, product_stride; // from one point to the next, in the workspace
  int64_t *held; // for each thread, 1 + which group of which block its workspace holds
} layer;

typedef struct {
  int64_t first, count; // tiles
  int64_t group;
  float *zeros, *products, *inputs;
} block;

typedef struct {
  int64_t image, row, column;
} corner;

static corner corner_of(const layer *l, int64_t tile) {
  int64_t line = tile / l->tiles_across;
  return (corner){line / l->tiles_down, line % l->tiles_down * l->p->tile, tile % l->tiles_across * l->p->tile};
}

static void step_corner(const layer *l, corner *at) {
  const int64_t *size = l->call->out->type.size;
  if ((at->column += l->p->tile) < size[WIDTH]) return;
  at->column = 0;
  if ((at->row += l->p->tile) >= size[HEIGHT]) *at = (corner){at->image + 1, 0, 0};
}

WK_INLINE void transform_inputs(int tile, const layer *l, const block *b) {
  const wk_tensor *x = &l->call->in[X];
  const int side = tile + 2;
  const int64_t stride = l->input_stride, channels = l->channels;
  const bool whole = l->p->transformed; // or in runs of CACHED_DEPTH
  corner at = corner_of(l, b->first);
  for (int64_t t = 0; t < b->count; t++, step_corner(l, &at)) {
    const float *pixels[MAX_SIDE][MAX_SIDE];
    for (int i = 0; i < side; i++) {
      int64_t row = at.row + i - l->p->filter.down.padding, column = at.column - l->p->filter.across.padding;
      const float *line = wk_cpu_is_inside(row, x->type.size[HEIGHT])
                              ? wk_cpu_image_row(x, at.image, row) + b->group * channels
                              : NULL;
      for (int j = 0; j < side; j++, column++)
        pixels[i][j] =
            line && wk_cpu_is_inside(column, x->type.size[WIDTH]) ? line + column * x->stride[WIDTH] : b->zeros;
    }
    // A last vector that would pass the end is moved back, and does some channels again.
    for (int64_t next = 0; next < channels; next += VL) {
      int64_t c = wk_cpu_min(next, channels - VL), run = (int64_t)((uint64_t)c / CACHED_DEPTH);
      int64_t to = (whole ? t * channels : (t - run) * CACHED_DEPTH + run * side * side * stride) + c - stride;
      TRANSFORM_SQUARE(transform_input, tile, side, side, v_load(pixels[i][j] + c),
                       v_store(b->inputs + (to += stride), value));
    }
  }
}

// One vector of channels of one tile, of which `rows` by `columns` lie inside the image.
WK_INLINE void finish_tile(int tile, int64_t rows, int64_t columns, int64_t lanes, const layer *l,
                           const float *products, corner at, int64_t channel) {
  const wk_tensor *y = l->call->out, *r = &l->call->in[RESIDUAL];
  const int64_t stride = l->product_stride, down = y->stride[HEIGHT], across = y->stride[WIDTH];
  const int64_t residual_down = r->stride[HEIGHT], residual_across = r->stride[WIDTH];
  float *to = wk_cpu_image_row(y, at.image, at.row) + at.column * across + channel;
  const float *residual =
      r->data ? wk_cpu_image_row(r, at.image, at.row) + at.column * residual_across + channel : NULL;
  vf32 bias = v_load_up_to((const float *)l->call->in[BIAS].data + channel, lanes);
  wk_cpu_range range = wk_cpu_range_of(&l->p->filter.activation);
  TRANSFORM_SQUARE(transform_output, tile, tile + 2, tile, v_load(products + (i * (tile + 2) + j) * stride), {
    if (i >= rows || j >= columns) continue;
    value += bias;
    if (residual) value += v_load_up_to(residual + i * residual_down + j * residual_across, lanes);
    v_store_up_to(to + i * down + j * across, v_clamp(value, range.low, range.high), lanes);
  });
}

WK_INLINE void transform_outputs(int tile, const layer *l, const block *b, int64_t first, int64_t count) {
  const wk_tensor *y = l->call->out;
  corner at = corner_of(l, b->first);
  for (int64_t t = 0; t < b->count; t++, step_corner(l, &at)) {
    int64_t rows = wk_cpu_min(tile, y->type.size[HEIGHT] - at.row),
            columns = wk_cpu_min(tile, y->type.size[WIDTH] - at.column);
    for (int64_t c = 0; c < count; c += VL) {
      const float *products = b->products + t * COLUMN_GRAIN + c;
      if (rows == tile && columns == tile && c + VL <= count)
        finish_tile(tile, tile, tile, VL, l, products, at, first + c);
      else
        finish_tile(tile, rows, columns, count - c, l, products, at, first + c);
    }
    for (int64_t i = 0; i < rows; i++)
      wk_cpu_activate(&l->p->filter.activation,
                      wk_cpu_image_row(y, at.image, at.row + i) + at.column * y->stride[WIDTH] + first, count,
                      columns, y->stride[WIDTH]);
  }
}

typedef struct {
  void (*inputs)(const layer *l, const block *b);
  void (*outputs)(const layer *l, const block *b, int64_t first, int64_t count);
} transforms;

#define TRANSFORMS(tile)                                                                      \
  static void inputs_##tile(const layer *l, const block *b) { transform_inputs(tile, l, b); } \
  static void outputs_##tile(const layer *l, const block *b, int64_t first, int64_t count) {  \
    transform_outputs(tile, l, b, first, count);                                              \
  }                                                                                           \
  static const transforms transforms_##tile = {inputs_##tile, outputs_##tile};
TRANSFORMS(2)
TRANSFORMS(4)

static const transforms *transforms_of(const layer *l) {
  return l->p->tile == 2 ? &transforms_2 : &transforms_4;
}

// Every point's product, into `columns` of the block's products.
static void multiply_points(const layer *l, const block *b, const void *panels, int64_t columns) {
  if (!l->p->transformed) {
    wk_cpu_multiply_cached(&(wk_cpu_cached_products){(int)l->p->tile, b->count, l->channels, columns, panels,
                                                     l->call->in[PANELS].type.dtype, b->inputs, b->products,
                                                     l->input_stride, l->product_stride});
    return;
  }
  const float *panel = panels;
  int64_t stride = l->channels * WK_CPU_PANEL;
  wk_cpu_block product = {.rows = b->count,
                          .taps = 1,
                          .run = l->channels,
                          .x_stride = l->channels,
                          .panel_stride = l->points * stride,
                          .start = b->zeros,
                          .range = {-INFINITY, INFINITY},
                          .y_stride = COLUMN_GRAIN};
  for (int64_t point = 0; point < l->points; point++, panel += stride) {
    product.x = b->inputs + point * l->input_stride;
    product.next_weights = panel + stride;
    for (int64_t n = 0; n < columns; n += TILE_COLUMNS) {
      product.columns = wk_cpu_min(TILE_COLUMNS, wk_cpu_round_up(columns - n, VL));
      product.weights = panel + n;
      product.y = b->products + point * l->product_stride + n;
      wk_cpu_multiply_block(&product);
    }
  }
}

static void run_tasks(const void *user, int64_t begin, int64_t end, float *workspace) {
  const layer *l = user;
  const wk_tensor *panels = &l->call->in[PANELS];
  int64_t *held = &l->held[wk_cpu_thread_of(l->call, workspace)];
  block b = {.zeros = workspace, .products = workspace + WK_CPU_MAX_WINOGRAD_CHANNELS};
  b.inputs = b.products + l->points * l->product_stride;
  for (int64_t task = begin; task < end; task++) {
    int64_t index = task / l->grains, first = task % l->grains * COLUMN_GRAIN;
    int64_t columns = wk_cpu_min(COLUMN_GRAIN, l->columns - first);
    b.group = index % l->groups;
    b.first = wk_cpu_cut(l->tiles, l->blocks, index / l->groups);
    b.count = wk_cpu_cut(l->tiles, l->blocks, index / l->groups + 1) - b.first;
    if (*held == 0) memset(b.zeros, 0, (size_t)wk_cpu_max(l->channels, COLUMN_GRAIN) * sizeof(float));
    if (*held != 1 + index) transforms_of(l)->inputs(l, &b);
    *held = 1 + index;
    multiply_points(l, &b, wk_element(panels, b.group * panels->stride[0] + first * panels->type.size[2]),
                    columns);
    transforms_of(l)->outputs(l, &b, b.group * l->columns + first, columns);
  }
}

// Each block of tiles takes a pass over the weights, so blocks outgrow L2 when the weights are large or must be
// transformed.
static int64_t count_blocks(const layer *l) {
  int64_t skews = 3 * SKEW + (l->p->transformed ? 0 : l->channels / CACHED_DEPTH * SKEW);
  int64_t room = WK_CPU_WORKSPACE_FLOATS - WK_CPU_MAX_WINOGRAD_CHANNELS - l->points * skews;
  int64_t fit = wk_cpu_min(MAX_TILES, room / (l->points * (l->channels + COLUMN_GRAIN)));
  int64_t wanted =
      wk_cpu_max(CACHED_FLOATS / (l->points * l->channels), l->p->transformed ? MAX_TILES / 2 : MAX_TILES);
  return wk_cpu_div_up(l->tiles, wk_cpu_min(fit, wanted));
}

static uint64_t flops(const wk_cpu_call *c) {
  return 18 * (uint64_t)wk_cpu_count(c->out) *
         (uint64_t)(c->in[X].type.size[CHANNELS] / c->in[PANELS].type.size[0]);
}

static wick_status run(const wk_cpu_call *c) {
  const wk_cpu_tiling *p = c->params;
  const int64_t *size = c->out->type.size;
  int64_t groups = c->in[PANELS].type.size[0], held[WK_MAX_THREADS];
  memset(held, 0, (size_t)c->team->threads * sizeof *held);
  layer l = {.call = c,
             .p = p,
             .points = (p->tile + 2) * (p->tile + 2),
             .groups = groups,
             .channels = c->in[X].type.size[CHANNELS] / groups,
             .columns = size[CHANNELS] / groups,
             .tiles_down = wk_cpu_div_up(size[HEIGHT], p->tile),
             .tiles_across = wk_cpu_div_up(size[WIDTH], p->tile),
             .grains = wk_cpu_div_up(size[CHANNELS] / groups, COLUMN_GRAIN),
             .held = held};
  l.tiles = size[BATCH] * l.tiles_down * l.tiles_across;
  l.blocks = count_blocks(&l);
  int64_t most = wk_cpu_div_up(l.tiles, l.blocks);
  l.input_stride = wk_cpu_round_up(most * (p->transformed ? l.channels : CACHED_DEPTH), SKEW) | SKEW;
  l.product_stride = most * COLUMN_GRAIN | SKEW;
  wk_cpu_parallel(c, l.blocks * groups * l.grains, (double)flops(c) / (4 * VL * p->tile), run_tasks, &l);
  return WICK_OK;
}

static bool is_plain(const wk_cpu_axis *axis) {
  return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1;
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_tiling *p = c->params;
  if (!wk_cpu_are_images(&c->in[X], c->out) || !wk_cpu_is_filter(&p->filter) || !is_plain(&p->filter.down) ||
      !is_plain(&p->filter.across) || (p->tile != 2 && p->tile != 4))
    return false;
  int64_t groups = wk_cpu_groups_of(&c->in[X], &c->in[PANELS], c->out);
  if (groups == 0) return false;
  int64_t channels = c->in[X].type.size[CHANNELS] / groups, columns = c->out->type.size[CHANNELS];
  return channels >= WK_CPU_PANEL && channels <= WK_CPU_MAX_WINOGRAD_CHANNELS &&
         (p->transformed || channels % CACHED_DEPTH == 0) &&
         (p->transformed
              ? wk_cpu_is_panels(&c->in[PANELS], 4, channels * (p->tile + 2) * (p->tile + 2), columns / groups)
              : wk_cpu_is_weights(&c->in[PANELS], 4, channels * 9, columns / groups)) &&
         !wk_cpu_is_absent(&c->in[BIAS]) && wk_cpu_is_absent_or_holds(&c->in[BIAS], columns) &&
         wk_cpu_is_absent_or_like(&c->in[RESIDUAL], c->out);
}

const wk_cpu_kernel WK_ISA(wk_cpu_winograd) = {4, 1, WK_CPU_WORDS(wk_cpu_tiling), accepts, run, flops};
