// The product's driver: blocks for the caches, and shares for the threads.
#include "backends/cpu/run/kernels/gemm.h"

enum {
  DEPTH_BLOCK = 384, // so much of a panel stays in L1
  X_BLOCK = 64 * 1024, // floats of x that stay in L2 while the panels pass
  // A plain matrix within these is not cut: a second pass would read all of y back, which costs more.
  WHOLE_DEPTH = 768,
  WHOLE_X = 100 * 1024,
  MAX_ROWS = 288,
  MAX_RUNS = 2048,
  MAX_TAPS = 64,
  ROWS_PER_THREAD = 48, // enough to hide the reading of every weight by every thread
  ACTIVATED_COLUMNS = 64, // at a time: long enough rows, and still in cache
};

static _Alignas(64) const float zeros[DEPTH_BLOCK];

typedef struct {
  int64_t first, count;
} span;

static span part_of(int64_t count, int64_t parts, int64_t index) {
  int64_t first = wk_cpu_cut(count, parts, index);
  return (span){first, wk_cpu_cut(count, parts, index + 1) - first};
}

// A part whose ends are multiples of `grain`.
static span coarse_part_of(int64_t count, int64_t grain, int64_t parts, int64_t index) {
  if (parts == 1) return (span){0, count};
  span grains = part_of(wk_cpu_div_up(count, grain), parts, index);
  return (span){grains.first * grain, wk_cpu_min(grains.count * grain, count - grains.first * grain)};
}

static void find_runs(const wk_cpu_product *p, span rows, span taps, int64_t offset, const float **runs) {
  for (int64_t tap = 0; tap < taps.count; tap++)
    p->locate(p, taps.first + tap, p->first_row + rows.first, rows.count, runs + tap * rows.count);
  for (int64_t i = 0; i < taps.count * rows.count; i++) runs[i] = runs[i] ? runs[i] + offset : zeros;
}

static int64_t panel_stride_of(const wk_cpu_product *p) {
  return p->panel_stride ? p->panel_stride : p->taps * p->run * WK_CPU_PANEL;
}

static const void *weights_at(const wk_cpu_product *p, int64_t column, int64_t depth) {
  return wk_cpu_weight_at(
      p, column / WK_CPU_PANEL * panel_stride_of(p) + depth * WK_CPU_PANEL + column % WK_CPU_PANEL);
}

// Points a block at the columns from `first` on. `done` is how much of the depth is in y already.
static void aim(wk_cpu_block *b, const wk_cpu_product *p, int64_t row, int64_t first, int64_t done, bool last) {
  b->weights = weights_at(p, first, done);
  b->y = p->y + row * p->y_stride + first;
  b->start = done > 0 ? b->y : p->bias ? p->bias + first : zeros;
  b->residual = last && p->residual ? p->residual + row * p->residual_stride + first : NULL;
}

// A tile's part of one panel, from element `first` on.
WK_INLINE void copy_panel(wick_dtype dtype, const void *weights, int64_t first, int64_t depth,
                          const float *gate, float *to) {
  enum { VECTORS = (int)VL < WK_CPU_PANEL ? 2 : 1 };
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; k++)
    WK_EACH(j, VECTORS, vf32 w = v_load_weights(dtype, weights, first + k * WK_CPU_PANEL + j * VL);
            v_store(to + k * WK_CPU_PANEL + j * VL, gate ? w * gate[k] : w));
}

// 16-bit weights are widened into a copy, for all the block's rows. A gate goes into that copy too, since there
// are fewer weights than floats of x.
static void multiply_copy(wk_cpu_block b, wick_dtype dtype, const float *gate) {
  _Alignas(64) float copy[WHOLE_DEPTH * COLUMN_GRAIN];
  for (int64_t panel = 0; panel * WK_CPU_PANEL < b.columns; panel++) {
    float *to = copy + panel * WHOLE_DEPTH * WK_CPU_PANEL;
    if (gate)
      WK_FOR_DTYPE(dtype, copy_panel(known, b.weights, panel * b.panel_stride, b.run, gate, to));
    else
      WK_FOR_DTYPE(dtype, copy_panel(known, b.weights, panel * b.panel_stride, b.taps * b.run, NULL, to));
  }
  b.weights = copy;
  b.panel_stride = WHOLE_DEPTH * WK_CPU_PANEL;
  wk_cpu_multiply_block(&b);
}

// Passes the panels by one block of x: some whole taps, or some of one tap's run.
static void sweep_columns(const wk_cpu_product *p, span rows, span columns, span taps, span run) {
  const float *runs[MAX_RUNS];
  int64_t done = taps.first * p->run + run.first, depth = taps.count * run.count,
          end = columns.first + columns.count;
  bool last = done + depth == p->taps * p->run;
  wk_cpu_block b = {.rows = rows.count,
                    .taps = taps.count,
                    .run = run.count,
                    .runs = p->locate ? runs : NULL,
                    .x_stride = p->x_stride,
                    .offsets = p->offsets ? p->offsets + run.first : NULL,
                    .panel_stride = panel_stride_of(p),
                    .start_stride = done > 0 ? p->y_stride : 0,
                    .residual_stride = p->residual_stride,
                    .range = last ? wk_cpu_range_of(&p->activation) : (wk_cpu_range){-INFINITY, INFINITY},
                    .y_stride = p->y_stride};
  if (p->locate)
    find_runs(p, rows, taps, run.first, runs);
  else
    b.x = p->x + (p->first_row + rows.first) * p->x_stride + (p->offsets ? 0 : run.first);
  for (int64_t n = columns.first, activated = n; n < end;) {
    aim(&b, p, rows.first, n, done, last);
    b.columns = wk_cpu_min(TILE_COLUMNS, end - n);
    b.next_weights = n + COLUMN_GRAIN < end ? weights_at(p, n + COLUMN_GRAIN, done)
                                            : weights_at(p, last ? n : columns.first, done + depth);
    if (p->gate || wk_cpu_is_narrow(p->dtype))
      multiply_copy(b, p->dtype, p->gate ? p->gate + run.first : NULL);
    else
      wk_cpu_multiply_block(&b);
    n += b.columns;
    if (!last || (n < end && n - activated < ACTIVATED_COLUMNS)) continue;
    wk_cpu_activate(&p->activation, p->y + rows.first * p->y_stride + activated, n - activated, b.rows,
                    b.y_stride);
    activated = n;
  }
}

// Returns the columns that are left.
static span sweep_with_one_row(const wk_cpu_product *p, int64_t row, span columns) {
  wk_cpu_block b = {.run = p->run,
                    .x = p->x + (p->first_row + row) * p->x_stride,
                    .panel_stride = panel_stride_of(p),
                    .range = wk_cpu_range_of(&p->activation)};
  for (; columns.count >= ROW_COLUMNS; columns.first += ROW_COLUMNS, columns.count -= ROW_COLUMNS) {
    aim(&b, p, row, columns.first, 0, true);
    wk_cpu_multiply_row(&b, p->dtype);
    wk_cpu_activate(&p->activation, b.y, ROW_COLUMNS, 1, 0);
  }
  return columns;
}

static void multiply_part(const wk_cpu_product *p, span rows, span columns) {
  if (rows.count == 1 && !p->locate && !p->offsets && !p->gate)
    columns = sweep_with_one_row(p, rows.first, columns);
  if (p->run <= DEPTH_BLOCK && p->taps == 1 && rows.count > 0 && rows.count <= X_BLOCK / DEPTH_BLOCK) {
    sweep_columns(p, rows, columns, (span){0, 1},
                  (span){0, p->run}); // small products are many: spare them the divisions
    return;
  }
  // The zeros of a missing tap have room for one DEPTH_BLOCK only, and gated weights should stay in L1.
  bool whole = !p->locate && !p->gate && p->run > DEPTH_BLOCK && p->run <= WHOLE_DEPTH;
  int64_t run_parts = whole ? 1 : wk_cpu_max(1, wk_cpu_div_up(p->run, DEPTH_BLOCK)), tap_parts = 1;
  if (p->taps > 1 && p->run > 0)
    tap_parts = wk_cpu_div_up(p->taps, wk_cpu_max(1, wk_cpu_min(MAX_TAPS, DEPTH_BLOCK / p->run)));
  int64_t tap_count = p->run > 0 ? p->taps : 1, most_taps = wk_cpu_div_up(tap_count, tap_parts);
  int64_t depth = wk_cpu_max(1, most_taps * wk_cpu_div_up(p->run, run_parts));
  int64_t most_rows =
      wk_cpu_min(MAX_ROWS, wk_cpu_min((whole ? WHOLE_X : X_BLOCK) / depth, MAX_RUNS / most_taps));
  int64_t row_parts = wk_cpu_div_up(wk_cpu_div_up(rows.count, TILE_ROWS), most_rows / TILE_ROWS);
  for (int64_t i = 0; i < row_parts; i++) {
    span block = coarse_part_of(rows.count, TILE_ROWS, row_parts, i);
    block.first += rows.first;
    for (int64_t t = 0; t < tap_parts; t++)
      for (int64_t r = 0; r < run_parts; r++)
        sweep_columns(p, block, columns, part_of(tap_count, tap_parts, t),
                      coarse_part_of(p->run, 16, run_parts, r));
  }
}

void wk_cpu_multiply(const wk_cpu_product *p) { multiply_part(p, (span){0, p->rows}, (span){0, p->columns}); }

typedef struct {
  const wk_cpu_product *first;
  wk_cpu_move_fn *move;
  int64_t row_parts, column_parts;
} shares;

static int64_t column_grain_of(const wk_cpu_product *p) { return p->rows == 1 ? ROW_COLUMNS : COLUMN_GRAIN; }

static void multiply_shares(const void *user, int64_t begin, int64_t end, float *workspace) {
  const shares *s = user;
  (void)workspace;
  for (int64_t task = begin; task < end; task++) {
    int64_t parts = s->row_parts * s->column_parts, index = task / parts, part = task % parts;
    wk_cpu_product p = *s->first;
    if (index > 0) s->move(&p, index);
    multiply_part(&p, coarse_part_of(p.rows, TILE_ROWS, s->row_parts, part / s->column_parts),
                  coarse_part_of(p.columns, column_grain_of(&p), s->column_parts, part % s->column_parts));
  }
}

// Every task reads all of the operand that is not cut, so the larger one is cut first. But a thread that keeps
// the same rows from step to step finds them in its own cache.
wk_cpu_cuts wk_cpu_cut_product(const wk_cpu_call *c, int64_t parts, int64_t rows, int64_t columns,
                               int64_t column_grain) {
  int64_t row_grains = wk_cpu_div_up(rows, TILE_ROWS), column_grains = wk_cpu_div_up(columns, column_grain);
  int64_t threads = c->team->threads;
  int64_t row_parts = rows > columns ? parts
                      : parts >= threads && rows >= ROWS_PER_THREAD * threads
                          ? threads
                          : parts / wk_cpu_min(parts, column_grains);
  row_parts = wk_cpu_min(row_parts, row_grains);
  return (wk_cpu_cuts){row_parts, wk_cpu_min(parts / row_parts, column_grains)};
}

void wk_cpu_multiply_all(const wk_cpu_call *c, const wk_cpu_product *first, int64_t count,
                         wk_cpu_move_fn *move) {
  const wk_cpu_product *p = first;
  // A few rows wait on the weights as long as a whole tile would.
  double cycles = (double)count * (double)wk_cpu_max(p->rows, TILE_ROWS) * (double)p->columns *
                  (double)(p->taps * p->run + 8) / (2 * VL);
  int64_t parts = wk_cpu_div_up(wk_cpu_task_count(c, cycles), count);
  wk_cpu_cuts cuts = wk_cpu_cut_product(c, parts, p->rows, p->columns, column_grain_of(p));
  shares s = {first, move, cuts.row_parts, cuts.column_parts};
  wk_cpu_parallel(c, count * s.row_parts * s.column_parts, cycles, multiply_shares, &s);
}
