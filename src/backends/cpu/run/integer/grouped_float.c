// A matrix in groups as floats: for activations that are not rounded, and for an embedding.
#include "backends/cpu/run/integer/grouped.h"

// Depth `j` of a quad, in steps of the scale.
WK_INLINE vf32 steps_at(vi32 levels, int64_t j, const lane_grids *grids) {
  return iv_to_float(levels >> j * 8 & UINT8_MAX) - grids->zero;
}

// Runs statements for each quad of a block. It is at `depth`, and is number `q` of the half that `block` is.
#define EACH_QUAD(g, start, ...)                                                          \
  for (int64_t half = 0; half < 2; half++) {                                              \
    const uint8_t *block = (start) + half * wk_cpu_block_bytes(g) / 2;                    \
    WK_EACH(q, QUADS / 2, const int64_t depth = (half * QUADS / 2 + q) * 4; __VA_ARGS__); \
  }

WK_INLINE void widen_block(const wk_cpu_grouping *g, const uint8_t *panel, const block_place *at, float *to) {
  for (int64_t v = 0; v < PANEL_VECTORS; v++) {
    lane_grids grids = grids_at(g, panel + at->grids, v);
    EACH_QUAD(
        g, panel + at->block, vi32 levels = levels_at(g, block, q, v); WK_EACH(
            j, 4, v_store(to + (depth + j) * WK_CPU_PANEL + v * VL, steps_at(levels, j, &grids) * grids.scale)))
  }
}

void wk_cpu_widen_blocks(const wk_cpu_grouped_panels *w, int64_t first, int64_t count, float *to) {
  block_place at = place_of_block(&w->grouping, first);
  for (; count > 0; count--, next_block(&w->grouping, &at), to += (int64_t)WK_CPU_BLOCK * WK_CPU_PANEL)
    FOR_BITS(w->grouping, widen_block(&g, w->bytes, &at, to));
}

WK_INLINE void add_block(const wk_cpu_grouping *g, const uint8_t *panel, const block_place *at, const float *x,
                         float *y) {
  enum { CHAINS = 2, AHEAD = 2048 };
  lane_grids grids[PANEL_VECTORS];
  vf32 sums[PANEL_VECTORS][CHAINS];
  fetch_ahead(g, panel + at->block, AHEAD);
  WK_EACH(v, PANEL_VECTORS, grids[v] = grids_at(g, panel + at->grids, v); sums[v][0] = sums[v][1] = v_splat(0));
  EACH_QUAD(g, panel + at->block,
            WK_EACH(v, PANEL_VECTORS, vi32 levels = levels_at(g, block, q, v);
                    WK_EACH(j, 4, vf32 *sum = &sums[v][j % CHAINS];
                            *sum = v_accumulate(*sum, v_splat(x[depth + j]), steps_at(levels, j, &grids[v])))))
  WK_EACH(v, PANEL_VECTORS,
          v_store(y + v * VL, v_fma(sums[v][0] + sums[v][1], grids[v].scale, v_load(y + v * VL))));
}

void wk_cpu_grouped_float_row(const wk_cpu_grouped_panels *w, const float *x, float *sums) {
  memset(sums, 0, (size_t)w->count * WK_CPU_PANEL * sizeof *sums);
  for (int64_t i = 0; i < w->count; i++) {
    block_place at = place_of_block(&w->grouping, 0);
    for (int64_t block = 0; block < w->blocks; block++, next_block(&w->grouping, &at))
      FOR_BITS(w->grouping,
               add_block(&g, w->bytes + i * w->stride, &at, x + block * WK_CPU_BLOCK, sums + i * WK_CPU_PANEL));
  }
}
