// Packs weights into panels. It happens as the file is written, one weight at a time.
#include "backends/cpu/lower/lowerer.h"
#include "graph/constant.h"
#include "graph/narrow.h"
#include "graph/quantised.h"

typedef struct {
  wk_val constant;
  wk_cpu_matrices matrices;
  wick_dtype dtype;
} packing;

static int64_t offset_at(const wk_tensor *t, const wk_cpu_walk *walk, int64_t index) {
  return (walk->first + index * walk->step) * t->stride[walk->dim];
}

// Returns the index in `to` that follows the panel.
static int64_t pack_panel(const wk_tensor *t, const packing *p, int64_t start, int64_t columns, void *to,
                          int64_t at) {
  const wk_cpu_matrices *m = &p->matrices;
  int64_t column_step = m->column.step * t->stride[m->column.dim];
  for (int64_t i = 0; i < m->depth[0].count; i++)
    for (int64_t j = 0; j < m->depth[1].count; j++) {
      int64_t tap = start + offset_at(t, &m->depth[0], i) + offset_at(t, &m->depth[1], j);
      for (int64_t k = 0; k < m->depth[2].count; k++, at += WK_CPU_PANEL) {
        const float *from = (const float *)t->data + tap + offset_at(t, &m->depth[2], k);
        if (p->dtype == WICK_FLOAT32)
          for (int64_t c = 0; c < columns; c++) ((float *)to)[at + c] = from[c * column_step];
        else
          for (int64_t c = 0; c < columns; c++) wk_store_real(p->dtype, to, at + c, from[c * column_step]);
      }
    }
  return at;
}

static void pack(wk_job *job, const void *user, void *to) {
  const wk_cpu_matrices *m = &((const packing *)user)->matrices;
  wk_elements elements = wk_read_constant(job, ((const packing *)user)->constant);
  const wk_tensor *t = &elements.tensor;
  for (int64_t group = 0, at = 0; group < m->group.count; group++)
    for (int64_t first = 0, left; (left = m->column.count - first) > 0; first += WK_CPU_PANEL)
      at = pack_panel(t, user, offset_at(t, &m->group, group) + offset_at(t, &m->column, first),
                      left < WK_CPU_PANEL ? left : WK_CPU_PANEL, to, at);
  wk_release_constant(job, &elements);
}

static wk_cpu_view panels_in(wk_cpu_lowerer *l, wk_val constant, wk_cpu_matrices matrices, wick_dtype dtype) {
  if (wk_is_quantised_weight(constant, NULL)) return wk_cpu_expanded_panels(l, constant, matrices);
  const wk_cpu_walk *depth = matrices.depth;
  wk_type type = WK_CPU_FLOATS(matrices.group.count, wk_dim_div_up(NULL, matrices.column.count, WK_CPU_PANEL),
                               depth[0].count * depth[1].count * depth[2].count, WK_CPU_PANEL);
  type.dtype = dtype;
  struct {
    int64_t constant, dtype;
    wk_cpu_matrices matrices;
  } identity = {(intptr_t)wk_constant_identity(constant), dtype, matrices};
  wk_blob blob = {wk_type_bytes(&type), pack,
                  wk_duplicate(l->job, &(packing){constant, matrices, dtype}, sizeof(packing))};
  return wk_cpu_store(l, &type, blob, &identity, sizeof identity);
}

wk_cpu_view wk_cpu_panels(wk_cpu_lowerer *l, wk_val constant, wk_cpu_matrices matrices) {
  return panels_in(l, constant, matrices, WICK_FLOAT32);
}

wk_cpu_view wk_cpu_narrow_panels(wk_cpu_lowerer *l, wk_val constant, wk_cpu_matrices matrices) {
  return panels_in(l, constant, matrices, wk_narrowest_float(l->job, constant));
}

wk_cpu_matrices wk_cpu_linear_matrices(wk_val constant) {
  const wk_dim *size = constant->type.size;
  return (wk_cpu_matrices){WK_CPU_ONCE, {0, size[0], 0, 1}, {WK_CPU_ONCE, WK_CPU_ONCE, {1, size[1], 0, 1}}};
}

wk_cpu_view wk_cpu_linear_panels(wk_cpu_lowerer *l, wk_val constant) {
  return wk_cpu_without(wk_cpu_narrow_panels(l, constant, wk_cpu_linear_matrices(constant)), 0);
}

wk_cpu_view wk_cpu_packed(wk_cpu_lowerer *l, wk_cpu_view matrices) {
  wk_type type = matrices.type;
  int batch = type.rank++ - 2;
  type.size[batch] = wk_dim_div_up(l->sym, matrices.type.size[batch + 1], WK_CPU_PANEL);
  type.size[batch + 1] = matrices.type.size[batch];
  type.size[batch + 2] = WK_CPU_PANEL;
  wk_cpu_view panels = wk_cpu_new(l, &type, NULL);
  wk_cpu_add_step(l, WK_CPU_STEP_pack, "pack", (const wk_cpu_view[]){matrices, panels}, 1, 1, NULL, 0);
  return panels;
}

static void leave_zeros(wk_job *job, const void *user, void *to) { (void)job, (void)user, (void)to; }

wk_cpu_view wk_cpu_bias(wk_cpu_lowerer *l, wk_val v, int64_t count) {
  if (!wk_is_none(v))
    return wk_cpu_made_dense(l, wk_cpu_stretched(l->sym, wk_cpu_view_of(l, v), &WK_CPU_FLOATS(count)));
  const char *identity = wk_printf(l->job, "cpu: %lld zeros", (long long)count);
  return wk_cpu_store(l, &WK_CPU_FLOATS(count), (wk_blob){(size_t)count * sizeof(float), leave_zeros, NULL},
                      identity, strlen(identity));
}

void wk_cpu_note_held(wk_cpu_lowerer *l, wk_map *map, wk_val constant) {
  const void *identity = wk_constant_identity(constant);
  *wk_map_slot(l->job, map, (const void *)&identity, sizeof identity) = constant;
}

bool wk_cpu_is_held(const wk_map *map, wk_val constant) {
  const void *identity = wk_constant_identity(constant);
  return wk_map_get(map, (const void *)&identity, sizeof identity) != NULL;
}
