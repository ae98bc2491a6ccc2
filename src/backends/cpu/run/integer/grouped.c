// Linear layers of one input whose weights are in groups: the operands, the threads' shares and the epilogue.
#include "backends/cpu/run/integer/grouped.h"

enum { X, RESIDUAL, LAYERS };
enum { WEIGHTS, BIAS, SUMS, EACH };
enum {
  BAND_ROWS = 144, // share each unpacked panel
  WIDENED_BLOCKS = 12,
  SUM_FLOATS = BAND_ROWS * COLUMN_GRAIN, // the workspace has the sums, and then room for floats of x or weights
};
_Static_assert(BAND_ROWS % STAGED_ROWS == 0, "a band is whole tiles");
_Static_assert(SUM_FLOATS + WK_CPU_MAX_GROUPED_DEPTH <= WK_CPU_WORKSPACE_FLOATS, "a row of x fits");

typedef struct {
  const wk_cpu_call *call;
  const wk_cpu_grouped_layers *params;
  int64_t rows, depth, blocks;
  int64_t results, panels; // of all the results together
  int64_t strides, shares; // of one row
  wk_cpu_staged *staged; // NULL if x stays in float
  float *offsets; // each row's, from wk_cpu_stage_row
} product;

// A rectangle of one result.
typedef struct {
  int64_t row, rows, panel, panels, columns;
} patch;

static int layer_count(const wk_cpu_call *c) { return (c->in_count - LAYERS) / EACH; }
static const wk_tensor *operands_of(const wk_cpu_call *c, int64_t layer) {
  return &c->in[LAYERS + layer * EACH];
}
static int64_t panels_of(const wk_tensor *y) { return wk_cpu_div_up(y->type.size[1], WK_CPU_PANEL); }
static const float *row_of(const wk_tensor *t, int64_t row) {
  return (const float *)t->data + row * t->stride[0];
}

static void stage_tiles(const void *user, int64_t begin, int64_t end, float *workspace) {
  const product *p = user;
  (void)workspace;
  for (int64_t first = begin * STAGED_ROWS; first < end * STAGED_ROWS; first += STAGED_ROWS)
    for (int64_t r = 0, height = wk_cpu_min(STAGED_ROWS, p->rows - first); r < height; r++)
      p->offsets[first + r] = wk_cpu_stage_row(row_of(&p->call->in[X], first + r), p->depth,
                                               p->params->rounding, p->staged + first * p->blocks + r, height);
}

static void multiply_widened(const product *p, wk_cpu_grouped_panels w, const patch *at, float *sums) {
  enum { PIECE = WIDENED_BLOCKS * WK_CPU_BLOCK, PIECE_FLOATS = PIECE * WK_CPU_PANEL };
  const uint8_t *bytes = w.bytes;
  float *widened = sums + SUM_FLOATS;
  for (int64_t done = 0; done < p->depth; done += PIECE) {
    int64_t depth = wk_cpu_min(PIECE, p->depth - done);
    for (int64_t i = 0; i < w.count; i++) {
      w.bytes = bytes + i * w.stride;
      wk_cpu_widen_blocks(&w, done / WK_CPU_BLOCK, wk_cpu_div_up(depth, WK_CPU_BLOCK),
                          widened + i * PIECE_FLOATS);
    }
    wk_cpu_multiply(&(wk_cpu_product){.rows = at->rows,
                                      .columns = w.count * WK_CPU_PANEL,
                                      .taps = 1,
                                      .run = depth,
                                      .x = row_of(&p->call->in[X], at->row) + done,
                                      .x_stride = p->call->in[X].stride[0],
                                      .panels = widened,
                                      .panel_stride = PIECE_FLOATS,
                                      .residual = done > 0 ? sums : NULL,
                                      .residual_stride = w.count * WK_CPU_PANEL,
                                      .y = sums,
                                      .y_stride = w.count * WK_CPU_PANEL});
  }
}

static wk_cpu_grouped_panels weights_of(const product *p, int64_t layer, int64_t panel, int64_t count) {
  const wk_tensor *weights = &operands_of(p->call, layer)[WEIGHTS];
  return (wk_cpu_grouped_panels){(const uint8_t *)weights->data + panel * weights->stride[0], count,
                                 weights->stride[0], p->blocks, p->params->layers[layer].grouping};
}

static float *corner_of(const wk_tensor *t, const patch *at) {
  return wk_cpu_is_absent(t) ? NULL : (float *)t->data + at->row * t->stride[0] + at->panel * WK_CPU_PANEL;
}

// A patch's rows are far apart, where the hardware does not look ahead.
static void fetch_patch(const wk_tensor *t, const patch *at) {
  const float *corner = corner_of(t, at);
  for (int64_t r = 0; corner && r < at->rows; r++) wk_cpu_fetch_to_l2((uintptr_t)(corner + r * t->stride[0]));
}

// Adds a vector to each row of the sums, times that row's factor if there are any.
static void add_to_rows(const wk_tensor *vector, const float *factors, const patch *at, float *sums) {
  if (wk_cpu_is_absent(vector)) return;
  const float *from = (const float *)vector->data + at->panel * WK_CPU_PANEL;
  for (int64_t r = 0; r < at->rows; r++, sums += at->panels * WK_CPU_PANEL) {
    float factor = factors ? factors[at->row + r] : 1;
    WK_EACH_VECTOR(at->columns, v_store(sums + i, v_load(sums + i) + factor * v_load_up_to(from + i, lanes)));
  }
}

typedef enum { ALONE, PLUS, TIMES } combination;

WK_INLINE void store_as(combination how, int64_t columns, const patch *at, const float *sums,
                        const wk_tensor *other, const wk_tensor *result) {
  const int64_t width = at->panels * WK_CPU_PANEL, stride = result->stride[0], other_stride = other->stride[0];
  const float *with = corner_of(other, at);
  float *y = corner_of(result, at);
  for (int64_t r = 0, rows = at->rows; r < rows; r++)
    WK_EACH_VECTOR(columns, {
      vf32 value = v_load(sums + r * width + i);
      if (how == PLUS) value += v_load_up_to(with + r * other_stride + i, lanes);
      if (how == TIMES) value *= v_load_up_to(with + r * other_stride + i, lanes);
      v_store_up_to(y + r * stride + i, value, lanes);
    });
}

WK_INLINE void store(combination how, const patch *at, const float *sums, const wk_tensor *other,
                     const wk_tensor *y) {
  if (at->columns == WK_CPU_PANEL)
    store_as(how, WK_CPU_PANEL, at, sums, other, y);
  else
    store_as(how, at->columns, at, sums, other, y);
}

// The second layer of a gated step multiplies what the first has stored.
static void finish(const product *p, int64_t layer, const wk_tensor *y, const patch *at, float *sums) {
  const wk_tensor *own = operands_of(p->call, layer), *residual = &p->call->in[RESIDUAL];
  const wk_cpu_function *activation = &p->params->layers[layer].activation;
  add_to_rows(&own[SUMS], p->offsets, at, sums);
  add_to_rows(&own[BIAS], NULL, at, sums);
  if (p->params->gated && layer == 1)
    store(TIMES, at, sums, y, y);
  else if (wk_cpu_is_absent(residual))
    store(ALONE, at, sums, y, y);
  else
    store(PLUS, at, sums, residual, y);
  if (activation->opcode != WK_CPU_IDENTITY)
    wk_cpu_apply(activation, corner_of(y, at), corner_of(y, at), at->columns, at->rows, y->stride[0]);
}

// ---- Several rows ----

// The range counts through bands of rows, and in each through the panels of every result in turn.
static void compute_patches(const void *user, int64_t begin, int64_t end, float *workspace) {
  const product *p = user;
  while (begin < end) {
    patch at = {.row = begin / p->panels * BAND_ROWS, .panel = begin % p->panels};
    const wk_tensor *y = p->call->out;
    for (; at.panel >= panels_of(y); y++) at.panel -= panels_of(y);
    at.rows = wk_cpu_min(BAND_ROWS, p->rows - at.row);
    at.panels = wk_cpu_min(p->staged ? 1 : COLUMN_GRAIN / WK_CPU_PANEL,
                           wk_cpu_min(end - begin, panels_of(y) - at.panel));
    at.columns = wk_cpu_min(at.panels * WK_CPU_PANEL, y->type.size[1] - at.panel * WK_CPU_PANEL);
    fetch_patch(y, &at);
    fetch_patch(&p->call->in[RESIDUAL], &at);
    for (int64_t layer = y - p->call->out, last = layer + p->params->gated; layer <= last; layer++) {
      wk_cpu_grouped_panels w = weights_of(p, layer, at.panel, at.panels);
      if (p->staged)
        wk_cpu_grouped_rows(&w, p->staged + at.row * p->blocks, at.rows, workspace);
      else
        multiply_widened(p, w, &at, workspace);
      finish(p, layer, y, &at, workspace);
    }
    begin += at.panels;
  }
}

// ---- One row ----
// A result's panels are cut into a few streams, and a "stride" takes the next panel of each. A thread's share
// of the strides is cut into tasks that halve in size. So its streams stay long, as memory needs, and a faster
// core can still take over the short end.

enum { HALVINGS = 4, MOST_STRIDES = SUM_FLOATS / (STREAMS * WK_CPU_PANEL) };

static int64_t strides_of(const product *p, int64_t result) {
  int64_t streams = p->staged ? STREAMS : 1;
  return wk_cpu_div_up(panels_of(&p->call->out[result]), streams);
}

static void compute_strides(const product *p, int64_t result, int64_t first, int64_t count, float *workspace) {
  const wk_tensor *y = &p->call->out[result];
  const int64_t apart = strides_of(p, result), panels = panels_of(y);
  for (int64_t layer = result; layer <= result + p->params->gated; layer++) {
    wk_cpu_grouped_panels w = weights_of(p, layer, first, p->staged ? panels - first : count);
    if (p->staged)
      wk_cpu_grouped_row(&w, apart, count, p->staged, workspace);
    else
      wk_cpu_grouped_float_row(&w, workspace + SUM_FLOATS, workspace);
    float *sums = workspace;
    for (patch at = {0, 1, first}; at.panel < panels; at.panel += apart, sums += count * WK_CPU_PANEL) {
      at.panels = wk_cpu_min(count, panels - at.panel);
      at.columns = wk_cpu_min(at.panels * WK_CPU_PANEL, y->type.size[1] - at.panel * WK_CPU_PANEL);
      finish(p, layer, y, &at, sums);
    }
  }
}

static int64_t first_stride_of(const product *p, int64_t task) {
  int64_t begin = wk_cpu_cut(p->strides, p->shares, task / HALVINGS);
  int64_t end = wk_cpu_cut(p->strides, p->shares, task / HALVINGS + 1);
  return end - ((end - begin) >> task % HALVINGS);
}

static void compute_row_tasks(const void *user, int64_t first_task, int64_t end_task, float *workspace) {
  const product *p = user;
  int64_t begin = first_stride_of(p, first_task), end = first_stride_of(p, end_task);
  if (!p->staged) {
    float *x = workspace + SUM_FLOATS;
    memset(x + (p->blocks - 1) * WK_CPU_BLOCK, 0, WK_CPU_BLOCK * sizeof *x);
    memcpy(x, p->call->in[X].data, (size_t)p->depth * sizeof *x);
  }
  for (int64_t result = 0; end > 0; result++) {
    const int64_t own = strides_of(p, result), last = wk_cpu_min(end, own);
    for (int64_t first = wk_cpu_max(begin, 0); first < last; first += MOST_STRIDES)
      compute_strides(p, result, first, wk_cpu_min(MOST_STRIDES, last - first), workspace);
    begin -= own;
    end -= own;
  }
}

static void compute_row(product *p, double cycles) {
  for (int64_t i = 0; i < p->results; i++) p->strides += strides_of(p, i);
  p->shares = wk_cpu_min(wk_cpu_task_count(p->call, cycles), p->call->team->threads);
  int64_t tasks = p->shares * HALVINGS;
  wk_cpu_in_tasks(p->call, tasks, p->shares > 1 ? tasks : 1, compute_row_tasks, p);
}

// ---- The step ----

static uint64_t flops(const wk_cpu_call *c) {
  uint64_t results = 0;
  const wk_cpu_grouped_layers *params = c->params;
  for (int i = 0; i < layer_count(c); i++) results += (uint64_t)wk_cpu_count(&c->out[params->gated ? 0 : i]);
  return 2 * results * (uint64_t)c->in[X].type.size[1];
}

static wick_status run(const wk_cpu_call *c) {
  product p = {c, c->params, c->in[X].type.size[0], c->in[X].type.size[1]};
  p.blocks = wk_cpu_div_up(p.depth, WK_CPU_BLOCK);
  p.results = p.params->gated ? 1 : layer_count(c);
  for (int64_t i = 0; i < p.results; i++) p.panels += panels_of(&c->out[i]);
  if (p.params->rounding != WK_CPU_UNROUNDED) {
    p.staged = c->out[p.results].data;
    p.offsets = (float *)(p.staged + p.rows * p.blocks);
    wk_cpu_parallel(c, wk_cpu_div_up(p.rows, STAGED_ROWS), (double)(p.rows * p.depth), stage_tiles, &p);
  }
  // A few rows wait on the weights as long as a whole tile would.
  double cycles = (double)flops(c) / (double)p.rows * (double)wk_cpu_max(p.rows, 4) / (10 * VL);
  if (p.rows == 1)
    compute_row(&p, cycles);
  else
    wk_cpu_parallel(c, wk_cpu_div_up(p.rows, BAND_ROWS) * p.panels, cycles, compute_patches, &p);
  return WICK_OK;
}

bool wk_cpu_is_in_groups(const wk_tensor *t, const wk_cpu_grouping *grouping, int64_t depth, int64_t columns) {
  int64_t blocks = wk_cpu_div_up(depth, WK_CPU_BLOCK);
  return depth > 0 && depth <= WK_CPU_MAX_GROUPED_DEPTH &&
         (grouping->bits == 4 || grouping->bits == 6 || grouping->bits == 8) && grouping->blocks > 0 &&
         blocks % grouping->blocks == 0 && t->type.rank == 2 && t->type.dtype == WICK_UINT8 &&
         t->stride[1] == 1 && t->type.size[0] == wk_cpu_div_up(columns, WK_CPU_PANEL) &&
         t->type.size[1] == blocks / grouping->blocks * wk_cpu_group_bytes(grouping);
}

static bool accepts_layer(const wk_cpu_call *c, int layer) {
  const wk_cpu_grouped_layers *params = c->params;
  const wk_tensor *own = operands_of(c, layer), *y = &c->out[params->gated ? 0 : layer];
  return wk_cpu_is_rows(y, 2) && wk_cpu_same_leading_sizes(&c->in[X], y, 1) &&
         wk_cpu_is_absent_or_like(&c->in[RESIDUAL], y) &&
         wk_cpu_is_in_groups(&own[WEIGHTS], &params->layers[layer].grouping, c->in[X].type.size[1],
                             y->type.size[1]) &&
         wk_cpu_is_absent_or_holds(&own[BIAS], y->type.size[1]) &&
         wk_cpu_is_absent_or_holds(&own[SUMS], y->type.size[1]) &&
         wk_cpu_is_absent(&own[SUMS]) == (params->rounding != WK_CPU_ROUND_ROWS_ASYMMETRICALLY) &&
         wk_cpu_is_activation(&params->layers[layer].activation);
}

static bool accepts(const wk_cpu_call *c) {
  const wk_cpu_grouped_layers *params = c->params;
  int layers = layer_count(c);
  if (layers < 1 || layers > WK_CPU_MAX_GROUPED_LAYERS || c->in_count != LAYERS + layers * EACH ||
      c->param_words != wk_cpu_grouped_bytes((size_t)layers) / sizeof(uint32_t) ||
      params->rounding > WK_CPU_ROUND_ROWS_ASYMMETRICALLY || params->gated > (layers == 2) ||
      !wk_cpu_is_rows(&c->in[X], 2))
    return false;
  int results = layers - (int)params->gated, stages = params->rounding != WK_CPU_UNROUNDED;
  if (c->out_count != results + stages) return false;
  for (int i = 0; i < layers; i++)
    if (!accepts_layer(c, i)) return false;
  const int64_t *size = c->in[X].type.size;
  return (params->rounding != WK_CPU_ROUND_BLOCKS || size[1] % WK_CPU_BLOCK == 0) &&
         (!stages || wk_cpu_is_absent_or_holds(&c->out[results], size[0] * wk_cpu_staged_floats(size[1])));
}

const wk_cpu_kernel WK_SET(wk_cpu_grouped) = {WK_CPU_ANY, WK_CPU_ANY, WK_CPU_ANY, accepts, run, flops};
