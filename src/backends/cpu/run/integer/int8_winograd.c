// Winograd's F(2,3) in integers, for machines without a dot product. Those multiply 16 bits almost as fast as
// 8, and it needs 4/9 of the multiplies. The filters are transformed in cache, from the panels that all others
// read.
//
// Along an axis, inputs become (2 (d0 - d2), d1 + d2, d2 - d1, 2 (d1 - d3)) and a filter becomes
// (g0, g0 + g1 + g2, g0 - g1 + g2, g2). Of their products m, m0 + m1 + m2 and m1 - m2 - m3 are twice the
// outputs. Sums may wrap on the way, and are exact at the end.
#include "backends/cpu/run/integer/int8_product.h"
#include "backends/cpu/run/kernels/image.h"

enum {
  SIDE = 4,
  POINTS = SIDE * SIDE,
  MAX_CHANNELS = 1024, // four times a sum of 9 times so many terms is within int32
  SLAB = 64, // channels at a time
  VECTORS = WK_CPU_PANEL / VL,
  TILE_HEIGHT = VL == 4   ? 3
                : VL == 8 ? 6
                          : 8,
};

// Each 32 bits hold two channels: for each chunk, the even ones of every quad, and then the odd ones.
typedef struct {
  int32_t pairs[SLAB / 2];
} slab;

typedef struct {
  vi32 filters[POINTS][SLAB / 2][VECTORS];
  wrapping products[POINTS][BLOCK_ROWS + 1][VECTORS]; // one row more, so that points differ in their cache sets
  int32_t sums[4 * BLOCK_ROWS][BLOCK_COLUMNS];
} bench;
_Static_assert(sizeof(bench) <= SPARE_BYTES, "it is what a workspace has to spare");

// A block's tiles are packed as [slabs][points][tiles + 1], for the same reason.
static int64_t slab_index(int64_t channel, int64_t point, int64_t tiles) {
  return (channel / SLAB * POINTS + point) * (tiles + 1);
}

typedef struct {
  int64_t image, row, column; // of its first output
} place;

static place place_of(const wk_tensor *y, int64_t tile) {
  int64_t down = wk_cpu_div_up(y->type.size[HEIGHT], 2), across = wk_cpu_div_up(y->type.size[WIDTH], 2);
  return (place){tile / across / down, tile / across % down * 2, tile % across * 2};
}

// ---- Inputs ----

WK_INLINE void transform_inputs(vi16 *d, int64_t step) {
  vi16 first = d[0] - d[2 * step], sum = d[step] + d[2 * step], last = d[step] - d[3 * step];
  d[2 * step] -= d[step];
  d[0] = first + first, d[step] = sum, d[3 * step] = last + last;
}

WK_INLINE void pack_chunk(const uint8_t *const *pixels, int64_t channel, vi32 mask, slab *to, int64_t apart) {
  WK_UNROLL
  for (int odd = 0; odd < 2; odd++) {
    vi16 d[POINTS];
    WK_UNROLL
    for (int i = 0; i < SIDE; i++) {
      WK_EACH(j, SIDE, vi32 bytes = iv_load(pixels[i * SIDE + j] + channel) ^ mask;
              d[i * SIDE + j] = odd ? iv_odd_unsigned(bytes) : iv_even_unsigned(bytes));
      transform_inputs(d + i * SIDE, 1);
    }
    WK_EACH(
        j, SIDE, transform_inputs(d + j, SIDE); WK_EACH(
            i, SIDE,
            iv_store(to[(i * SIDE + j) * apart].pairs + channel % SLAB / 2 + odd * VL, (vi32)d[i * SIDE + j])));
  }
}

static void pack(const wk_cpu_int8_product *p, int64_t part, int64_t first, int64_t count,
                 wk_cpu_packed_rows *to) {
  const wk_cpu_int8_filter *f = p->call->params;
  const wk_tensor *x = p->call->in;
  const int64_t *size = x->type.size, channels = size[CHANNELS];
  const vi32 mask = (vi32)((vu8){0} + (uint8_t)wk_cpu_least_byte(x->type.dtype));
  uint8_t padding[MAX_CHANNELS];
  (void)part;
  memset(padding, f->x.zero_point, (size_t)channels);
  to->scales[0] = f->x.scale;
  to->zeros[0] = f->x.zero_point - wk_cpu_least_byte(x->type.dtype);
  for (int64_t tile = 0; tile < count; tile++) {
    place at = place_of(p->call->out, first + tile);
    const uint8_t *pixels[POINTS], *image = (const uint8_t *)x->data;
    for (int64_t i = 0, row = at.row - f->down.padding; i < SIDE; i++, row++)
      WK_EACH(j, SIDE, int64_t column = at.column - f->across.padding + j;
              bool inside = wk_cpu_is_inside(row, size[HEIGHT]) && wk_cpu_is_inside(column, size[WIDTH]);
              pixels[i * SIDE + j] = inside ? image + at.image * x->stride[BATCH] + row * x->stride[HEIGHT] +
                                                  column * x->stride[WIDTH]
                                            : padding);
    for (int64_t channel = 0; channel < channels; channel += CHUNK)
      pack_chunk(pixels, channel, mask, (slab *)to->bytes + slab_index(channel, 0, count) + tile, count + 1);
  }
}

// ---- Filters ----

// From three values to four.
WK_INLINE void transform_filter(vi16 *g, int64_t step) {
  vi16 ends = g[0] + g[2 * step], middle = g[step];
  g[3 * step] = g[2 * step], g[step] = ends + middle, g[2 * step] = ends - middle;
}

// `lines` are of the first tap, and those of the next are `apart` bytes on.
static void transform_filters(bench *w, const uint8_t *lines, int64_t quads, int64_t apart,
                              int64_t panel_bytes) {
  for (int64_t quad = 0; quad < quads; quad++, lines += WK_CPU_LINE) {
    WK_EACH(tap, 9, wk_cpu_fetch_to_l2((uintptr_t)lines + (uintptr_t)(tap * apart + panel_bytes)));
    for (int64_t v = 0; v < VECTORS; v++)
      WK_EACH(odd, 2, vi16 g[POINTS];
              WK_EACH(tap, 9, vi32 bytes = iv_load(lines + tap * apart + v * sizeof bytes);
                      g[tap / 3 * SIDE + tap % 3] = odd ? iv_odd_signed(bytes) : iv_even_signed(bytes));
              WK_EACH(i, 3, transform_filter(g + i * SIDE, 1));
              WK_EACH(j, SIDE, transform_filter(g + j, SIDE);
                      WK_EACH(i, SIDE,
                              w->filters[i * SIDE + j][(quad / VL * 2 + odd) * VL + quad % VL][v] =
                                  (vi32)g[i * SIDE + j])));
  }
}

// ---- Products ----

typedef struct {
  const slab *x;
  const vi32 *filters;
  wrapping *products;
  int64_t pairs;
  bool continues; // the products of earlier slabs
} progress;

WK_INLINE void multiply_tile(int rows, progress *at) {
  enum { UNROLL = 2 };
  wrapping sums[TILE_HEIGHT][VECTORS] = {0};
  if (at->continues) WK_EACH(i, rows, WK_EACH(j, VECTORS, sums[i][j] = at->products[i * VECTORS + j]));
  const int32_t *x = at->x->pairs, *end = x + at->pairs;
  for (const vi32 *filters = at->filters; x < end; x += UNROLL, filters += UNROLL * VECTORS)
    WK_EACH(k, UNROLL, vi32 w[VECTORS]; WK_EACH(j, VECTORS, w[j] = filters[k * VECTORS + j]; SETTLE(w[j]));
            WK_EACH(i, rows, vi32 pair = iv_splat(x[i * SLAB / 2 + k]);
                    WK_EACH(j, VECTORS, sums[i][j] += (wrapping)iv_dot_halves((vi16)pair, (vi16)w[j]);
                            SETTLE(sums[i][j]))));
  WK_EACH(i, rows, WK_EACH(j, VECTORS, at->products[i * VECTORS + j] = sums[i][j]));
  at->x += rows;
  at->products += rows * VECTORS;
}

#define TILES(rows)                                                              \
  static void tiles_##rows(progress *at, int64_t count) {                        \
    for (; count > 0 && (rows) <= TILE_HEIGHT; count--) multiply_tile(rows, at); \
  }
WK_EACH_HEIGHT(TILES)

static void multiply_panel(bench *w, const wk_cpu_int8_block *b, const uint8_t *lines) {
#define ENTRY(rows) tiles_##rows,
  static void (*const by_height[])(progress *, int64_t) = {WK_EACH_HEIGHT(ENTRY)};
  int64_t channels = b->quads / 9 * 4, tiles = wk_cpu_div_up(b->rows, TILE_HEIGHT);
  int64_t height = b->rows / tiles, taller = b->rows % tiles;
  for (int64_t done = 0; done < channels; done += SLAB) {
    int64_t count = wk_cpu_min(SLAB, channels - done);
    transform_filters(w, lines + done / 4 * WK_CPU_LINE, count / 4, channels / 4 * WK_CPU_LINE, b->panel_bytes);
    for (int64_t point = 0; point < POINTS; point++) {
      progress at = {(const slab *)b->x + slab_index(done, point, b->rows), w->filters[point][0],
                     w->products[point][0], count / 2, done > 0};
      if (taller) by_height[height](&at, taller);
      by_height[height - 1](&at, tiles - taller);
    }
  }
}

// ---- Outputs ----
// The sums are the upper pixels of all the block's tiles, and then the lower ones.

static void transform_products(bench *w, int64_t tiles, int64_t column) {
  for (int64_t tile = 0; tile < tiles; tile++)
    WK_EACH(v, VECTORS, wrapping halves[2][SIDE]; WK_EACH(
                j, SIDE, wrapping m1 = w->products[SIDE + j][tile][v], m2 = w->products[2 * SIDE + j][tile][v];
                halves[0][j] = m1 + m2 + w->products[j][tile][v];
                halves[1][j] = m1 - m2 - w->products[3 * SIDE + j][tile][v]);
            WK_EACH(i, 2, const wrapping *m = halves[i]; int64_t pixel = 2 * (i * tiles + tile);
                    iv_store(&w->sums[pixel][column + v * VL], (vi32)(m[0] + m[1] + m[2]) >> 2);
                    iv_store(&w->sums[pixel + 1][column + v * VL], (vi32)(m[1] - m[2] - m[3]) >> 2)));
}

static wk_cpu_real_rows pixels_from(const wk_tensor *t, place at) {
  return wk_cpu_rows_at(
      t, at.image * t->stride[BATCH] + at.row * t->stride[HEIGHT] + at.column * t->stride[WIDTH], WIDTH);
}

static void multiply(const wk_cpu_int8_product *p, const wk_cpu_int8_block *b, const wk_cpu_sums *block,
                     const wk_cpu_int8_target *whole) {
  const wk_tensor *y = p->call->out, *residual = p->user;
  bench *w = b->spare;
  for (int64_t panel = 0; panel < b->panels; panel++) {
    multiply_panel(w, b, b->lines + panel * b->panel_bytes);
    transform_products(w, b->rows, panel * WK_CPU_PANEL);
  }
  wk_cpu_sums line = *block;
  wk_cpu_int8_target target = *whole;
  line.first_row = 0;
  for (int64_t tile = 0; tile < b->rows; tile += wk_cpu_div_up(line.rows, 2)) {
    place at = place_of(y, block->first_row + tile);
    line.rows = wk_cpu_min(2 * (b->rows - tile), y->type.size[WIDTH] - at.column);
    for (int64_t i = 0; i < 2 && at.row < y->type.size[HEIGHT]; i++, at.row++) {
      line.at = w->sums[2 * (i * b->rows + tile)];
      target.y = pixels_from(y, at);
      if (target.residual.data) target.residual = pixels_from(residual, at);
      wk_cpu_int8_end(&line, &target);
    }
  }
}

static bool is_plain_three(const wk_cpu_axis *axis) {
  return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1;
}

bool wk_cpu_int8_winograd(wk_cpu_int8_product p, const wk_tensor *residual) {
  const wk_cpu_int8_filter *f = p.call->params;
  const int64_t *size = p.call->out->type.size, channels = p.call->in->type.size[CHANNELS];
  int64_t tiles = size[BATCH] * wk_cpu_div_up(size[HEIGHT], 2) * wk_cpu_div_up(size[WIDTH], 2);
  // A tile costs about as much as 2.5 pixels, or 3 that go by runs, and the filters' transform as four.
  int64_t half_pixels = (IV_HAS_PAIRS ? 6 : 5) * tiles + 8;
  if (IV_HAS_DOT || p.parts != 1 || !is_plain_three(&f->down) || !is_plain_three(&f->across) ||
      channels % CHUNK != 0 || channels > MAX_CHANNELS || half_pixels >= 2 * p.rows)
    return false;
  p.rows = tiles;
  p.row_bytes = wk_cpu_div_up(channels, SLAB) * POINTS * (int64_t)sizeof(slab);
  p.row_grain = 1;
  p.pack = pack;
  p.multiply = multiply;
  p.user = residual;
  wk_cpu_int8_multiply(&p);
  return true;
}
