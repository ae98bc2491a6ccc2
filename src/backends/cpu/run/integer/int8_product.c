// The integer product's driver: blocks of rows and of columns, and their shares among the threads.
#include "backends/cpu/run/integer/int8_product.h"

enum {
  PACKED_BYTES = 256 << 10, // stay in L2 while the panels pass
  SMALL_WEIGHTS = 256 << 10, // bytes that every thread may as well read
  LEAST_BLOCK_ROWS = 12,
};

// What a thread's workspace holds.
typedef struct {
  int32_t sums[BLOCK_ROWS * BLOCK_COLUMNS];
  wk_cpu_packed_rows packed;
  wk_cpu_int8_block block;
  _Alignas(WK_CPU_LINE) uint8_t spare[SPARE_BYTES];
  _Alignas(WK_CPU_LINE) uint8_t bytes[];
} bench;
_Static_assert(sizeof(bench) + ROW_GRAIN * (WK_CPU_INT8_DEPTH + WK_CPU_LINE) <=
                       WK_CPU_WORKSPACE_FLOATS * sizeof(float) &&
                   sizeof(bench) + 2 * PACKED_BYTES <= WK_CPU_WORKSPACE_FLOATS * sizeof(float),
               "a grain of the deepest rows must fit, and a block with room for padding");

typedef struct {
  const wk_cpu_int8_product *p;
  int64_t stride, grain, row_blocks, column_blocks;
  int64_t *held; // by each thread: the block of rows that it has packed, counting through the parts
} sharing;

static int64_t column_blocks_of(const wk_cpu_int8_layer *layer) {
  return wk_cpu_div_up(layer->columns, BLOCK_COLUMNS);
}

static void multiply_block(const wk_cpu_int8_product *p, wk_cpu_int8_block *packed, int64_t part, int64_t block,
                           wk_cpu_sums *sums) {
  const wk_cpu_int8_layer *own = p->layers;
  for (; block >= column_blocks_of(own); own++) block -= column_blocks_of(own);
  wk_cpu_int8_layer layer = *own;
  if (part > 0) p->move(p, part, &layer);
  sums->first_column = block * BLOCK_COLUMNS;
  sums->columns = wk_cpu_min(BLOCK_COLUMNS, layer.columns - sums->first_column);
  int64_t panel_bytes = packed->panel_bytes, panels = wk_cpu_div_up(sums->columns, WK_CPU_PANEL);
  const uint8_t *first = layer.weights + block * BLOCK_PANELS * panel_bytes;
  for (int64_t i = 0; i < panels; i++) {
    wk_cpu_int8_head head;
    // The tiles fetch only the lines of the next block.
    WK_EACH(line, 2,
            wk_cpu_fetch_to_l2((uintptr_t)first +
                               (uintptr_t)((i + BLOCK_PANELS) * panel_bytes + line * WK_CPU_LINE)));
    memcpy(&head, first + i * panel_bytes, sizeof head);
    memcpy(sums->scales + i * WK_CPU_PANEL, head.scales, sizeof head.scales);
    memcpy(sums->totals + i * WK_CPU_PANEL, head.totals, sizeof head.totals);
  }
  packed->lines = first + sizeof(wk_cpu_int8_head);
  packed->panels = panels;
  packed->totals = sums->totals;
  if (p->multiply) {
    p->multiply(p, packed, sums, &layer.target);
    return;
  }
  wk_cpu_int8_sum(packed);
  wk_cpu_int8_end(sums, &layer.target);
}

static void take_rows(const sharing *plan, bench *b, int64_t part, const wk_cpu_sums *sums, bool is_first) {
  const wk_cpu_int8_product *p = plan->p;
  b->packed.bytes = b->bytes;
  b->packed.stride = plan->stride;
  p->pack(p, part, sums->first_row, sums->rows, &b->packed);
  if (is_first)
    b->block = (wk_cpu_int8_block){b->bytes,
                                   plan->stride,
                                   .quads = wk_cpu_quads(p->depth),
                                   .panel_bytes = wk_cpu_int8_panel_bytes(p->depth),
                                   .sums = b->sums,
                                   .spare = b->spare};
  b->block.rows = sums->rows;
#if IV_HAS_PAIRS
  if (p->kind == WK_CPU_ONE_GRID && !p->multiply)
    b->block.survey = wk_cpu_int8_survey(&b->block, b->packed.zeros[0]);
#endif
}

// The range counts through the blocks of columns of each block of rows.
static void multiply_blocks(const void *user, int64_t begin, int64_t end, float *workspace) {
  const sharing *plan = user;
  const wk_cpu_int8_product *p = plan->p;
  bench *b = (bench *)workspace;
  int64_t *held = &plan->held[wk_cpu_thread_of(p->call, workspace)],
          grains = wk_cpu_div_up(p->rows, plan->grain);
  wk_cpu_sums sums = {p->kind, b->sums, .row_scales = b->packed.scales, .row_zeros = b->packed.zeros};
  for (int64_t index = begin / plan->column_blocks; begin < end; index++) {
    int64_t part = index / plan->row_blocks, block = index % plan->row_blocks;
    sums.first_row = wk_cpu_cut(grains, plan->row_blocks, block) * plan->grain;
    sums.rows =
        wk_cpu_min(wk_cpu_cut(grains, plan->row_blocks, block + 1) * plan->grain, p->rows) - sums.first_row;
    if (*held != index) take_rows(plan, b, part, &sums, *held < 0);
    *held = index;
    for (; begin < end && begin < (index + 1) * plan->column_blocks; begin++)
      multiply_block(p, &b->block, part, begin - index * plan->column_blocks, &sums);
  }
}

// Threads that have rows of their own pack nothing twice, but each reads all the weights.
static int64_t count_row_blocks(const sharing *plan, int64_t columns, int64_t tasks) {
  const wk_cpu_int8_product *p = plan->p;
  int64_t most_grains = wk_cpu_max(1, wk_cpu_min(BLOCK_ROWS, PACKED_BYTES / plan->stride) / plan->grain);
  int64_t grains = wk_cpu_div_up(p->rows, plan->grain), least = wk_cpu_div_up(grains, most_grains);
  int64_t threads = wk_cpu_min(tasks, p->call->team->threads);
  int64_t wanted = wk_cpu_max(least, wk_cpu_div_up(threads, p->parts * plan->column_blocks));
  if (p->parts == 1 && (wanted >= threads || columns * p->depth <= SMALL_WEIGHTS))
    wanted = wk_cpu_round_up(wanted, threads);
  return wk_cpu_max(least, wk_cpu_min(wanted, p->rows / LEAST_BLOCK_ROWS));
}

void wk_cpu_int8_multiply(const wk_cpu_int8_product *p) {
  int64_t held[WK_MAX_THREADS], columns = 0;
  sharing plan = {p, p->row_bytes, p->row_grain ? p->row_grain : ROW_GRAIN, .held = held};
  // Rows an odd number of lines apart use all the cache's sets.
  if (!plan.stride) plan.stride = wk_cpu_round_up(p->depth, WK_CPU_LINE) | WK_CPU_LINE;
  for (int i = 0; i < p->call->team->threads; i++) held[i] = -1;
  for (int i = 0; i < p->layer_count; i++) {
    columns += p->layers[i].columns;
    plan.column_blocks += column_blocks_of(&p->layers[i]);
  }
  // A few rows wait on the weights as long as four would.
  double cycles =
      (double)p->parts * (double)wk_cpu_max(p->rows, 4) * (double)columns * (double)(p->depth + 16) / (4 * VL);
  plan.row_blocks = count_row_blocks(&plan, columns, wk_cpu_task_count(p->call, cycles));
  wk_cpu_parallel(p->call, p->parts * plan.row_blocks * plan.column_blocks, cycles, multiply_blocks, &plan);
}
