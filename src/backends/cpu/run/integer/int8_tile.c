// The integer product's inner loops: a tile of sums in registers, quads of x broadcast, lines of weights
// loaded.
#include "backends/cpu/run/integer/int8_product.h"

enum { VECTORS = WK_CPU_PANEL / VL, QUAD = 4 }; // of a line

// ---- By dot products ----

enum { DOT_ROWS = IV_HAS_PAIRS ? 2 : ROW_GRAIN, MOST_SUMS = DOT_ROWS == 2 ? 8 : VL == 8 ? 12 : 24 };

// Few rows take several panels: those are more streams from memory, and more sums to hide their latency.
WK_INLINE int panels_for(int rows) {
  int room = MOST_SUMS / (rows * VECTORS);
  return room >= BLOCK_PANELS ? BLOCK_PANELS : room >= 2 ? 2 : 1;
}

WK_INLINE void dot_tile(int rows, int panels, const wk_cpu_int8_block *b, int64_t row, int64_t panel) {
  vi32 sums[DOT_ROWS][BLOCK_PANELS * VECTORS], w[BLOCK_PANELS * VECTORS];
  const int64_t stride = b->x_stride, apart = b->panel_bytes;
  const uint8_t *x = b->x + row * stride, *line = b->lines + panel * apart;
  WK_EACH(i, rows, WK_EACH(j, panels * VECTORS, sums[i][j] = iv_splat(0)));
  for (int64_t left = b->quads; left > 0; left--, x += QUAD, line += WK_CPU_LINE) {
    if (row == 0) WK_EACH(p, panels, wk_cpu_fetch_to_l2((uintptr_t)line + (uintptr_t)((p + panels) * apart)));
    WK_EACH(j, panels * VECTORS, w[j] = iv_load(line + j / VECTORS * apart + j % VECTORS * sizeof *w));
    WK_EACH(i, rows, vi32 quad = iv_splat_quad(x + i * stride);
            WK_EACH(j, panels * VECTORS, sums[i][j] = iv_dot(sums[i][j], quad, w[j])));
  }
  int32_t *to = b->sums + row * BLOCK_COLUMNS + panel * WK_CPU_PANEL;
  WK_EACH(i, rows, WK_EACH(j, panels * VECTORS, iv_store(to + i * BLOCK_COLUMNS + j * VL, sums[i][j])));
}

// The rows from `first` to `end`, `rows` at a time.
WK_INLINE void dot_tiles(int rows, const wk_cpu_int8_block *b, int64_t first, int64_t end) {
  int64_t panel = 0;
  for (const int many = panels_for(rows); many > 1 && panel + many <= b->panels; panel += many)
    for (int64_t row = first; row < end; row += rows) dot_tile(rows, many, b, row, panel);
  for (; panel < b->panels; panel++)
    for (int64_t row = first; row < end; row += rows) dot_tile(rows, 1, b, row, panel);
}

#define DOT_TILES(rows)                                                                  \
  static void dot_tiles_##rows(const wk_cpu_int8_block *b, int64_t first, int64_t end) { \
    if ((rows) <= DOT_ROWS) dot_tiles(rows, b, first, end);                              \
  }
WK_EACH_HEIGHT(DOT_TILES)

static void sum_by_dots(const wk_cpu_int8_block *b, int64_t first) {
#define DOT_ENTRY(rows) dot_tiles_##rows,
  static void (*const by_height[])(const wk_cpu_int8_block *, int64_t, int64_t) = {WK_EACH_HEIGHT(DOT_ENTRY)};
  int64_t rest = (b->rows - first) % DOT_ROWS;
  if (first < b->rows - rest) by_height[DOT_ROWS - 1](b, first, b->rows - rest);
  if (rest) by_height[rest - 1](b, b->rows - rest, b->rows);
}

#if IV_HAS_PAIRS
// ---- By pairs, as the weights' schedules allow ----

// One stretch of one panel.
typedef struct {
  uint8_t schedule[WK_CPU_WAY_COUNTS + WK_CPU_STRETCH + CHUNK]; // a copy, which stays as it was checked
  const uint8_t *ends[WK_CPU_WIDENED + 1]; // of each way's part of it
  int64_t count, x_stride;
  const uint8_t *lines, *x; // `x` and `sums` are the next tile's
  int32_t *sums;
  bool continues; // the sums of earlier stretches
  uintptr_t ahead, ahead_step; // together the tiles fetch the next stretch, a step for each line
} stretch;

typedef struct {
  vi32 sums[ROW_GRAIN][VECTORS];
  const uint8_t *x[ROW_GRAIN], *lines, *next; // `next` is in the schedule
  uintptr_t ahead, ahead_step;
} tile;

// Loads the weights of the line that is `place` on in the schedule, and returns its number.
WK_INLINE size_t take_line(tile *t, int place, vi32 *w) {
  size_t number = t->next[place], offset = number * WK_CPU_LINE;
  WK_OPAQUE(offset);
  WK_EACH(j, VECTORS, w[j] = iv_load(t->lines + offset + j * sizeof *w); SETTLE(w[j]));
  return number;
}

WK_INLINE vi32 quad_of(const tile *t, int64_t row, size_t number) {
  return iv_splat_quad(t->x[row] + number * QUAD);
}

WK_INLINE void add_twins(int rows, tile *t) {
  vi32 w[2][VECTORS];
  vu16 pairs[VECTORS];
  size_t first = take_line(t, 0, w[0]), second = take_line(t, 1, w[1]);
  WK_UNROLL
  for (int i = 0; i < rows; i++) {
    vi32 quad = quad_of(t, i, first);
    WK_EACH(j, VECTORS, pairs[j] = (vu16)iv_pairs(quad, w[0][j]); SETTLE(pairs[j]));
    quad = quad_of(t, i, second);
    WK_EACH(j, VECTORS, pairs[j] += (vu16)iv_pairs(quad, w[1][j]); SETTLE(pairs[j]));
    WK_EACH(j, VECTORS, t->sums[i][j] = iv_add_pairs_sparingly(t->sums[i][j], (vi16)pairs[j]);
            SETTLE(t->sums[i][j]));
  }
}

// `order` is NULL, or how to shuffle the bytes of each quad first.
WK_INLINE void add_line(int rows, tile *t, const vi32 *order) {
  vi32 w[VECTORS];
  size_t at = take_line(t, 0, w);
  if (order) WK_EACH(j, VECTORS, w[j] = iv_shuffle(w[j], *order));
  WK_EACH(i, rows, vi32 quad = quad_of(t, i, at); if (order) quad = iv_shuffle(quad, *order);
          WK_EACH(j, VECTORS, t->sums[i][j] = iv_add_pairs(t->sums[i][j], iv_pairs(quad, w[j]));
                  SETTLE(t->sums[i][j])));
}

WK_INLINE void add_widened(int rows, tile *t) {
  vi32 w[VECTORS];
  size_t at = take_line(t, 0, w);
  WK_EACH(i, rows, vi32 quad = quad_of(t, i, at);
          WK_EACH(j, VECTORS, t->sums[i][j] = iv_dot(t->sums[i][j], quad, w[j]); SETTLE(t->sums[i][j])));
}

// `first` is for the first quad of every 16 bytes.
WK_INLINE vi32 order_of(int32_t first) {
  vi32 order = {0};
  WK_EACH(i, VL, order[i] = first + (int32_t)(i % 4) * 0x04040404);
  return order;
}

#define EACH_OF_WAY(way, lines, statement)                  \
  for (const uint8_t *end = s->ends[way]; t.next != end;) { \
    statement;                                              \
    wk_cpu_fetch_to_l2(t.ahead);                            \
    t.ahead += (lines)*t.ahead_step;                        \
    WK_OPAQUE(t.ahead);                                     \
    t.next += (lines);                                      \
    WK_OPAQUE(t.next);                                      \
  }

WK_INLINE void pair_tile(int rows, stretch *s) {
  const vi32 alternates = order_of(0x03010200), ends = order_of(0x02010300);
  tile t = {.lines = s->lines,
            .next = s->schedule + WK_CPU_WAY_COUNTS,
            .ahead = s->ahead,
            .ahead_step = s->ahead_step};
  WK_EACH(i, rows, t.x[i] = i ? t.x[i - 1] + s->x_stride : s->x; WK_OPAQUE(t.x[i]));
  s->x = t.x[rows - 1] + s->x_stride;
  if (s->continues)
    WK_EACH(i, rows, WK_EACH(j, VECTORS, t.sums[i][j] = iv_load(s->sums + i * BLOCK_COLUMNS + j * VL)));
  EACH_OF_WAY(WK_CPU_TWINS, 2, add_twins(rows, &t))
  EACH_OF_WAY(WK_CPU_NEIGHBOURS, 1, add_line(rows, &t, NULL))
  EACH_OF_WAY(WK_CPU_ALTERNATES, 1, add_line(rows, &t, &alternates))
  EACH_OF_WAY(WK_CPU_ENDS, 1, add_line(rows, &t, &ends))
  EACH_OF_WAY(WK_CPU_WIDENED, 1, add_widened(rows, &t))
  int32_t *sums = s->sums;
  WK_EACH(i, rows, WK_EACH(j, VECTORS, iv_store(sums + i * BLOCK_COLUMNS + j * VL, t.sums[i][j])));
  s->sums = sums + rows * BLOCK_COLUMNS;
  s->ahead = t.ahead;
}

// Each tile reads the stretch afresh: there are no registers to keep it in.
#define PAIR_TILES(rows)                                     \
  static void pair_tiles_##rows(stretch *s, int64_t count) { \
    for (; count > 0 && (rows) <= ROW_GRAIN; count--) {      \
      WK_OPAQUE(s);                                          \
      pair_tile(rows, s);                                    \
    }                                                        \
  }
WK_EACH_HEIGHT(PAIR_TILES)

// Whether the schedule stays within the stretch, as one in a damaged file may not.
static bool take_schedule(stretch *s, const uint8_t *from) {
  uint8_t *numbers = s->schedule + WK_CPU_WAY_COUNTS;
  iv_store(numbers + s->count, iv_splat(0));
  copy_bytes(s->schedule, from, WK_CPU_WAY_COUNTS + s->count, 0);
  vi32 outside = {0};
  for (int64_t i = 0; i < s->count; i += CHUNK)
    outside |= (vi32)((vu8)iv_load(numbers + i) >= (uint8_t)s->count);
  int32_t faults = s->schedule[WK_CPU_TWINS] % 2, listed = 0;
  WK_EACH(i, VL, faults |= outside[i]);
  WK_EACH(way, WK_CPU_WAY_COUNTS, listed += s->schedule[way];
          s->ends[way] = numbers + wk_cpu_min(listed, s->count));
  s->ends[WK_CPU_WIDENED] = numbers + s->count;
  return !faults && listed <= s->count;
}

static bool sum_by_pairs(const wk_cpu_int8_block *b) {
#define PAIR_ENTRY(rows) pair_tiles_##rows,
  static void (*const by_height[])(stretch *, int64_t) = {WK_EACH_HEIGHT(PAIR_ENTRY)};
  int64_t length = wk_cpu_stretch(b->quads);
  stretch s;
  s.x_stride = b->x_stride;
  s.ahead_step =
      (uintptr_t)wk_cpu_div_up(WK_CPU_LINE + 2, wk_cpu_div_up(b->rows, ROW_GRAIN)); // with its schedule
  for (int64_t panel = 0; panel < b->panels; panel++) {
    if (b->survey && wk_cpu_int8_sum_by_runs(b, panel)) continue;
    const uint8_t *lines = b->lines + panel * b->panel_bytes, *schedule = lines + b->quads * WK_CPU_LINE;
    for (int64_t done = 0; done < b->quads; done += length, schedule += WK_CPU_WAY_COUNTS + length) {
      s.count = wk_cpu_min(length, b->quads - done);
      if (!take_schedule(&s, schedule)) return false;
      s.x = b->x + done * QUAD;
      s.lines = lines + done * WK_CPU_LINE;
      s.sums = b->sums + panel * WK_CPU_PANEL;
      s.continues = done > 0;
      s.ahead = (uintptr_t)s.lines + (uintptr_t)s.count * WK_CPU_LINE;
      by_height[ROW_GRAIN - 1](&s, b->rows / ROW_GRAIN);
      if (b->rows % ROW_GRAIN) by_height[b->rows % ROW_GRAIN - 1](&s, 1);
    }
  }
  return true;
}

void wk_cpu_int8_sum(const wk_cpu_int8_block *block) {
  if (block->rows <= DOT_ROWS || !sum_by_pairs(block)) sum_by_dots(block, 0);
}

#elif defined(IV_HAS_MATRIX)
// ---- By 2 by 2 matrices ----

enum { ROW_PAIRS = ROW_GRAIN / 2, COLUMN_PAIRS = WK_CPU_PANEL / 2 };

// Two lines are zipped into pairs of columns. `second` may be NULL, for zeros.
WK_INLINE void add_matrices(vi32 sums[][COLUMN_PAIRS], const uint8_t *x, int64_t stride, const uint8_t *first,
                            const uint8_t *second) {
  vi32 rows[ROW_PAIRS];
  WK_EACH(i, ROW_PAIRS,
          rows[i] = (vi32)vcombine_u8(vld1_u8(x + 2 * i * stride), vld1_u8(x + (2 * i + 1) * stride)));
  WK_UNROLL
  for (int j = 0; j < VECTORS; j++) {
    vi32 a = iv_load(first + j * sizeof a), b = second ? iv_load(second + j * sizeof b) : iv_splat(0);
    vi32 columns[2] = {vzip1q_s32(a, b), vzip2q_s32(a, b)};
    WK_EACH(k, 2,
            WK_EACH(i, ROW_PAIRS, sums[i][2 * j + k] = iv_matrix(sums[i][2 * j + k], rows[i], columns[k])));
  }
}

static void matrix_tile(const wk_cpu_int8_block *b, int64_t row, int64_t panel) {
  vi32 sums[ROW_PAIRS][COLUMN_PAIRS] = {0};
  const int64_t stride = b->x_stride;
  const uint8_t *x = b->x + row * stride, *line = b->lines + panel * b->panel_bytes;
  for (int64_t left = b->quads / 2; left > 0; left--, x += 2 * QUAD, line += 2 * WK_CPU_LINE)
    add_matrices(sums, x, stride, line, line + WK_CPU_LINE);
  if (b->quads % 2) add_matrices(sums, x, stride, line, NULL);
  int32_t *to = b->sums + row * BLOCK_COLUMNS + panel * WK_CPU_PANEL;
  WK_EACH(i, ROW_PAIRS,
          WK_EACH(j, COLUMN_PAIRS, vst1_s32(to + 2 * i * BLOCK_COLUMNS + 2 * j, vget_low_s32(sums[i][j]));
                  vst1_s32(to + (2 * i + 1) * BLOCK_COLUMNS + 2 * j, vget_high_s32(sums[i][j]))));
}

void wk_cpu_int8_sum(const wk_cpu_int8_block *block) {
  int64_t whole = block->rows - block->rows % ROW_GRAIN;
  for (int64_t panel = 0; panel < block->panels; panel++)
    for (int64_t row = 0; row < whole; row += ROW_GRAIN) matrix_tile(block, row, panel);
  sum_by_dots(block, whole);
}

#else
void wk_cpu_int8_sum(const wk_cpu_int8_block *block) { sum_by_dots(block, 0); }
#endif
