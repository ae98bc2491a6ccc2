// Several linear layers of one input, such as queries, keys and values, shared among the threads as one
// product.
#include "backends/cpu/run/kernels/gemm.h"
#include "backends/cpu/run/layers.h"

enum { PANELS = 1, BIAS, EACH = 2 };

static int64_t grains_of(const wk_tensor *y) { return wk_cpu_div_up(y->type.size[1], COLUMN_GRAIN); }

// `row` and `column` are where the part starts. Columns start on a panel.
static void project(const wk_cpu_call *c, int64_t layer, int64_t row, int64_t rows, int64_t column,
                    int64_t columns) {
  const wk_tensor *x = c->in, *own = c->in + layer * EACH, *y = &c->out[layer];
  const float *bias = own[BIAS].data;
  wk_cpu_multiply(&(wk_cpu_product){.rows = rows,
                                    .columns = columns,
                                    .taps = 1,
                                    .run = x->type.size[1],
                                    .x = (const float *)x->data + row * x->stride[0],
                                    .x_stride = x->stride[0],
                                    .panels = wk_element(&own[PANELS], column * x->type.size[1]),
                                    .dtype = own[PANELS].type.dtype,
                                    .bias = bias ? bias + column : NULL,
                                    .activation = ((const wk_cpu_function *)c->params)[layer],
                                    .y = (float *)y->data + row * y->stride[0] + column,
                                    .y_stride = y->stride[0]});
}

typedef struct {
  const wk_cpu_call *call;
  int64_t grains; // of every layer in turn
  wk_cpu_cuts cuts;
} shares;

static void project_shares(const void *user, int64_t begin, int64_t end, float *workspace) {
  const shares *s = user;
  const wk_cpu_call *c = s->call;
  const int64_t rows = c->in->type.size[0], tiles = wk_cpu_div_up(rows, TILE_ROWS);
  (void)workspace;
  for (int64_t task = begin; task < end; task++) {
    int64_t down = task / s->cuts.column_parts, across = task % s->cuts.column_parts;
    int64_t row = wk_cpu_cut(tiles, s->cuts.row_parts, down) * TILE_ROWS;
    int64_t count = wk_cpu_min(rows, wk_cpu_cut(tiles, s->cuts.row_parts, down + 1) * TILE_ROWS) - row;
    int64_t from = wk_cpu_cut(s->grains, s->cuts.column_parts, across),
            to = wk_cpu_cut(s->grains, s->cuts.column_parts, across + 1);
    for (int i = 0; i < c->out_count; from -= grains_of(&c->out[i]), to -= grains_of(&c->out[i]), i++) {
      int64_t first = wk_cpu_max(from, 0) * COLUMN_GRAIN,
              last = wk_cpu_min(to * COLUMN_GRAIN, c->out[i].type.size[1]);
      if (first < last) project(c, i, row, count, first, last - first);
    }
  }
}

static wick_status run(const wk_cpu_call *c) {
  shares s = {c};
  for (int i = 0; i < c->out_count; i++) s.grains += grains_of(&c->out[i]);
  int64_t rows = c->in->type.size[0], columns = s.grains * COLUMN_GRAIN;
  double cycles =
      (double)wk_cpu_max(rows, TILE_ROWS) * (double)columns * (double)c->in->type.size[1] / TILE_COLUMNS;
  s.cuts = wk_cpu_cut_product(c, wk_cpu_task_count(c, cycles), rows, columns, COLUMN_GRAIN);
  wk_cpu_parallel(c, s.cuts.row_parts * s.cuts.column_parts, cycles, project_shares, &s);
  return WICK_OK;
}

static bool accepts(const wk_cpu_call *c) {
  if (c->in_count != 1 + EACH * c->out_count ||
      c->param_words != (size_t)c->out_count * WK_CPU_WORDS(wk_cpu_function) || !wk_cpu_is_rows(c->in, 2))
    return false;
  for (int64_t i = 0; i < c->out_count; i++) {
    const wk_tensor *own = c->in + i * EACH, *y = &c->out[i];
    if (!wk_cpu_is_rows(y, 2) || !wk_cpu_same_leading_sizes(c->in, y, 1) ||
        !wk_cpu_is_weights(&own[PANELS], 3, c->in->type.size[1], y->type.size[1]) ||
        !wk_cpu_is_absent_or_holds(&own[BIAS], y->type.size[1]) ||
        !wk_cpu_is_activation((const wk_cpu_function *)c->params + i))
      return false;
  }
  return true;
}

const wk_cpu_kernel WK_ISA(wk_cpu_projections) = {WK_CPU_ANY, WK_CPU_ANY, WK_CPU_ANY,
                                                  accepts,    run,        wk_cpu_flops_of_layers};
