// Transformed filters are used for only a few tiles, so they must never leave L1. They are made for a few
// channels and two rows of points at a time: rows at opposite points share half of their work.
#include "backends/cpu/run/kernels/winograd_cached.h"

#include "backends/cpu/run/kernels/winograd.h"

enum {
  UNROLL = 4,
  FILTER_FLOATS = 9 * WK_CPU_PANEL,
  POINT_FLOATS = CACHED_DEPTH * COLUMN_GRAIN + WK_CPU_PANEL
};

typedef struct {
  const wk_cpu_cached_products *p;
  uintptr_t ahead, ahead_step; // in the filters to come; not a pointer, since it may pass their end
  uintptr_t next_inputs; // the bytes from this row of points to the one that is taken next
  const float *plain[COLUMN_GRAIN / WK_CPU_PANEL]; // each panel's, of the channels in hand
  _Alignas(64) float filters[2][MAX_SIDE][POINT_FLOATS]; // each point's is [CACHED_DEPTH][COLUMN_GRAIN]
  _Alignas(64) float widened[COLUMN_GRAIN / WK_CPU_PANEL][CACHED_DEPTH * FILTER_FLOATS];
} state;

// Pair 0 is the first and the last row.
WK_INLINE int row_of(int tile, int pair, int half) { return pair ? 2 * pair - 1 + half : half * (tile + 1); }

WK_INLINE void transform_vector(int tile, int pair, const float *from, state *s, int64_t at) {
  vf32 line[3], made[MAX_SIDE], rows[2][3];
  WK_EACH(j, 3, WK_EACH(i, 3, line[i] = v_load(from + (3 * i + j) * WK_CPU_PANEL));
          transform_filter(tile, line, made);
          WK_EACH(half, 2, rows[half][j] = made[row_of(tile, pair, (int)half)]));
  WK_EACH(half, 2, transform_filter(tile, rows[half], made);
          WK_EACH(j, tile + 2, v_store(s->filters[half][j] + at, made[j])));
}

// Finds the filters of some channels, which are widened if they have 16 bits.
static void take_channels(int64_t first, state *s) {
  const wk_cpu_cached_products *p = s->p;
  const int64_t bytes = wk_cpu_is_narrow(p->dtype) ? 2 : 4;
  s->ahead = (uintptr_t)p->panels + (uintptr_t)((first + CACHED_DEPTH) * FILTER_FLOATS * bytes);
  for (int64_t panel = 0; panel * WK_CPU_PANEL < p->columns; panel++) {
    const void *from = (const char *)p->panels + (panel * p->channels + first) * FILTER_FLOATS * bytes;
    s->plain[panel] = bytes == 2 ? s->widened[panel] : from;
    for (int64_t i = 0; bytes == 2 && i < (int64_t)WK_COUNT(s->widened[0]); i += VL)
      v_store(s->widened[panel] + i, v_load_weights(p->dtype, from, i));
  }
}

WK_INLINE void transform_pair(int tile, int pair, state *s) {
  const wk_cpu_cached_products *p = s->p;
  for (int64_t n = 0; n < p->columns; n += WK_CPU_PANEL) {
    const float *from = s->plain[n / WK_CPU_PANEL];
    for (int64_t k = 0; k < CACHED_DEPTH; k++, from += FILTER_FLOATS)
      WK_EACH(j, WK_CPU_PANEL / VL,
              transform_vector(tile, pair, from + j * VL, s, k * COLUMN_GRAIN + n + j * VL));
  }
}

// Adds to the products of `rows` tiles, at each point of one row.
WK_INLINE void multiply_row(int rows, const float *x, const float *filters, float *y, state *s) {
  const int64_t input_stride = s->p->input_stride, product_stride = s->p->product_stride;
  const uintptr_t next_inputs = s->next_inputs, ahead_step = s->ahead_step;
  uintptr_t ahead = s->ahead;
  for (int points = s->p->tile + 2; points > 0; points--, x += input_stride, y += product_stride) {
    vf32 sums[TILE_ROWS][2];
    WK_EACH(i, rows, WK_EACH(j, 2, sums[i][j] = v_load(y + i * COLUMN_GRAIN + j * VL)));
    WK_EACH(i, rows, __builtin_prefetch((const float *)((uintptr_t)x + next_inputs) + i * CACHED_DEPTH));
    for (const float *at = x; at < x + CACHED_DEPTH; at += UNROLL, ahead += ahead_step) {
      WK_OPAQUE(at);
      wk_cpu_fetch_to_l2(ahead);
      WK_EACH(k, UNROLL, {
        vf32 w[2];
        WK_EACH(j, 2, w[j] = v_load(filters + j * VL));
        WK_EACH(i, rows, vf32 a = v_splat(at[i * CACHED_DEPTH + k]);
                WK_EACH(j, 2, sums[i][j] = v_accumulate(sums[i][j], a, w[j])));
        filters += COLUMN_GRAIN;
      });
    }
    WK_EACH(i, rows, WK_EACH(j, 2, v_store(y + i * COLUMN_GRAIN + j * VL, sums[i][j])));
    filters += POINT_FLOATS - CACHED_DEPTH * COLUMN_GRAIN;
  }
  s->ahead = ahead;
}

typedef void row_fn(const float *x, const float *filters, float *y, state *s);
#define HEIGHT(rows)                                                                 \
  static void row_##rows(const float *x, const float *filters, float *y, state *s) { \
    if ((rows) <= TILE_ROWS) multiply_row(rows, x, filters, y, s);                   \
  }
WK_EACH_HEIGHT(HEIGHT)

WK_INLINE void multiply_all(int tile, const wk_cpu_cached_products *p) {
#define NAME(rows) row_##rows,
  static row_fn *const by_height[] = {WK_EACH_HEIGHT(NAME)};
  const int64_t side = tile + 2, groups = wk_cpu_div_up(p->tiles, TILE_ROWS), height = p->tiles / groups,
                taller = p->tiles % groups;
  state s;
  s.p = p;
  // Together the products of some channels walk once through the next channels' filters.
  s.ahead_step = (uintptr_t)wk_cpu_div_up(UNROLL * sizeof(float) * FILTER_FLOATS,
                                          side * side * groups * (COLUMN_GRAIN / TILE_COLUMNS));
  if (p->columns <= COLUMN_GRAIN - WK_CPU_PANEL) memset(s.filters, 0, sizeof s.filters);
  memset(p->products, 0, (size_t)(side * side * p->product_stride) * sizeof(float));
  for (int64_t first = 0; first < p->channels; first += CACHED_DEPTH) {
    const float *inputs = p->inputs + first / CACHED_DEPTH * side * side * p->input_stride;
    take_channels(first, &s);
    WK_UNROLL
    for (int pair = 0; pair < side / 2; pair++) {
      transform_pair(tile, pair, &s);
      for (int half = 0; half < 2; half++) {
        int64_t point = row_of(tile, pair, half) * side;
        int64_t next = !half ? row_of(tile, pair, 1) : pair + 1 < side / 2 ? row_of(tile, pair + 1, 0) : side;
        s.next_inputs = (uintptr_t)((next * side - point) * p->input_stride) * sizeof(float);
        for (int64_t group = 0, t = 0; group < groups; t += height + (group++ < taller))
          for (int64_t n = 0; n < p->columns; n += TILE_COLUMNS)
            by_height[height - (group >= taller)](
                inputs + point * p->input_stride + t * CACHED_DEPTH, s.filters[half][0] + n,
                p->products + point * p->product_stride + t * COLUMN_GRAIN + n, &s);
      }
    }
  }
}

void wk_cpu_multiply_cached(const wk_cpu_cached_products *p) {
  if (p->tile == 2)
    multiply_all(2, p);
  else
    multiply_all(4, p);
}
