// Packs a quantised matrix into panels of groups, as the file is written.
#include "backends/cpu/lower/grouped_weights.h"
#include "graph/constant.h"
#include "graph/quantised.h"

typedef struct {
  wk_quantised_weight parts;
  wk_cpu_grouping grouping;
  int64_t columns, depth, groups;
} matrix;

// Dense: [columns][groups].
typedef struct {
  float *scales;
  int8_t *zero_points;
} grids;

wick_status wk_cpu_needs_groups(wk_val weight, bool or_int8, wick_error *why) {
  wk_quantised_weight w;
  const wk_dim *size = weight->type.size;
  WK_REQUIRE_SUPPORT(why,
                     weight->type.rank == 2 && wk_is_quantised_weight(weight, &w) && w.axis == 0 &&
                         (w.bits == 4 || w.group > 0 || or_int8),
                     "the weight is not a quantised matrix in groups");
  WK_REQUIRE_SUPPORT(why, w.group % WK_CPU_BLOCK == 0 || w.group == size[1],
                     "the weight has groups of %lld; needs a multiple of %d", (long long)w.group, WK_CPU_BLOCK);
  WK_REQUIRE_SUPPORT(why, size[0] > 0 && size[1] > 0 && size[1] <= WK_CPU_MAX_GROUPED_DEPTH,
                     "the weight is %lld deep; needs 1 to %d", (long long)size[1], WK_CPU_MAX_GROUPED_DEPTH);
  return WICK_OK;
}

static matrix matrix_of(wk_val weight) {
  matrix m = {.columns = weight->type.size[0], .depth = weight->type.size[1]};
  wk_is_quantised_weight(weight, &m.parts);
  m.groups = m.parts.group ? m.depth / m.parts.group : 1;
  m.grouping.bits = (uint32_t)m.parts.bits;
  m.grouping.blocks = (uint32_t)wk_dim_div_up(NULL, m.depth / m.groups, WK_CPU_BLOCK);
  return m;
}

static void *borrow_dense(wk_job *job, wk_val constant) {
  void *data = wk_borrow(job, wk_type_bytes(&constant->type));
  wk_write_constant(job, constant, constant->type.dtype, data);
  return data;
}

static grids borrow_grids(wk_job *job, const matrix *m) {
  return (grids){borrow_dense(job, m->parts.scales),
                 m->parts.zero_points ? borrow_dense(job, m->parts.zero_points) : NULL};
}

static void give_back_grids(wk_job *job, const grids *g) {
  wk_give_back(job, g->scales);
  wk_give_back(job, g->zero_points);
}

static int zero_point_at(const grids *g, int64_t index) { return g->zero_points ? g->zero_points[index] : 0; }

// Negative if the grid has no short form.
static int32_t short_grid(const grids *g, int64_t index) {
  uint32_t bits;
  memcpy(&bits, &g->scales[index], sizeof bits);
  int32_t scale = (int32_t)(bits >> 16) - WK_CPU_LEAST_SCALE, zero = zero_point_at(g, index) + 8;
  return (bits & 0xffff) == 0 && scale >= 0 && scale <= 0xfff && zero >= 0 && zero < 16 ? zero << 12 | scale
                                                                                        : -1;
}

static bool needs_long_grids(wk_job *job, const matrix *m) {
  grids g = borrow_grids(job, m);
  bool needs = false;
  for (int64_t i = 0; i < m->columns * m->groups && !needs; i++) needs = short_grid(&g, i) < 0;
  give_back_grids(job, &g);
  return needs;
}

static void put_grid(const matrix *m, const grids *g, int64_t index, int64_t lane, uint8_t *to) {
  if (m->grouping.long_grids) {
    memcpy(to + lane * sizeof(float), &g->scales[index], sizeof(float));
    to[WK_CPU_PANEL * sizeof(float) + lane] = (uint8_t)zero_point_at(g, index);
  } else {
    uint16_t both = (uint16_t)short_grid(g, index);
    memcpy(to + lane * sizeof both, &both, sizeof both);
  }
}

static uint8_t byte_of(int bits, const uint8_t *levels, size_t line) {
  if (bits == 8) return levels[4 * line];
  if (bits == 4) return (uint8_t)(levels[8 * line] | levels[8 * line + 4] << 4);
  const uint8_t *half = levels + line / 3 * 16;
  return (uint8_t)(half[line % 3 * 4] | half[12] >> line % 3 * 2 << 6);
}

// `to` is at the column's first byte in the block.
static void put_block(const matrix *m, const int8_t *integers, int64_t count, uint8_t *to) {
  uint8_t levels[WK_CPU_BLOCK] = {0};
  for (int64_t k = 0; k < count; k++) levels[k] = (uint8_t)(integers[k] + (1 << (m->parts.bits - 1)));
  for (size_t line = 0; line < (size_t)m->parts.bits; line++, to += (size_t)4 * WK_CPU_PANEL)
    for (size_t j = 0; j < 4; j++) to[j] = byte_of(m->parts.bits, levels + j, line);
}

static void pack(wk_job *job, const void *user, void *to) {
  const matrix *m = user;
  int8_t *integers = borrow_dense(job, m->parts.integers);
  grids g = borrow_grids(job, m);
  int64_t length = m->depth / m->groups, bytes = wk_cpu_group_bytes(&m->grouping);
  for (int64_t column = 0; column < m->columns; column++)
    for (int64_t group = 0; group < m->groups; group++) {
      int64_t index = column * m->groups + group, lane = column % WK_CPU_PANEL;
      uint8_t *at = (uint8_t *)to + (column / WK_CPU_PANEL * m->groups + group) * bytes;
      put_grid(m, &g, index, lane, at);
      at += wk_cpu_grid_bytes(&m->grouping) + 4 * lane;
      for (int64_t k = 0; k < length; k += WK_CPU_BLOCK, at += wk_cpu_block_bytes(&m->grouping))
        put_block(m, integers + index * length + k, length - k < WK_CPU_BLOCK ? length - k : WK_CPU_BLOCK, at);
    }
  give_back_grids(job, &g);
  wk_give_back(job, integers);
}

static void sum_columns(wk_job *job, const void *user, void *to) {
  const matrix *m = user;
  int8_t *integers = borrow_dense(job, m->parts.integers);
  grids g = borrow_grids(job, m);
  int64_t length = m->depth / m->groups;
  for (int64_t column = 0; column < m->columns; column++) {
    double sum = 0;
    for (int64_t index = column * m->groups; index < (column + 1) * m->groups; index++) {
      int64_t steps = -length * zero_point_at(&g, index);
      for (int64_t k = 0; k < length; k++) steps += integers[index * length + k];
      sum += (double)steps * g.scales[index];
    }
    ((float *)to)[column] = (float)sum;
  }
  give_back_grids(job, &g);
  wk_give_back(job, integers);
}

static wk_cpu_view store(wk_cpu_lowerer *l, wk_val weight, const matrix *m, const wk_type *type,
                         void (*fill)(wk_job *job, const void *user, void *to)) {
  const intptr_t identity[] = {(intptr_t)wk_constant_identity(weight), (intptr_t)fill};
  return wk_cpu_store(l, type, (wk_blob){wk_type_bytes(type), fill, wk_duplicate(l->job, m, sizeof *m)},
                      identity, sizeof identity);
}

wk_cpu_view wk_cpu_in_groups(wk_cpu_lowerer *l, wk_val weight, wk_cpu_grouping *grouping) {
  matrix m = matrix_of(weight);
  m.grouping.long_grids = needs_long_grids(l->job, &m);
  *grouping = m.grouping;
  wk_type type = {
      WICK_UINT8, 2, {wk_dim_div_up(NULL, m.columns, WK_CPU_PANEL), m.groups * wk_cpu_group_bytes(grouping)}};
  return store(l, weight, &m, &type, pack);
}

wk_cpu_view wk_cpu_column_sums(wk_cpu_lowerer *l, wk_val weight) {
  matrix m = matrix_of(weight);
  return store(l, weight, &m, &WK_CPU_FLOATS(m.columns), sum_columns);
}
