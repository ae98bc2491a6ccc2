// Packs quantised weights for the int8 steps, as the file is written.
#include "backends/cpu/lower/int8.h"
#include "graph/constant.h"
#include "graph/quantised.h"

enum { WALKS = 5, WHOLE = -1 };

wick_status wk_cpu_needs_int8_weight(wk_val weight, int axis, int64_t depth, wick_error *why) {
  wk_quantised_weight w;
  WK_REQUIRE_SUPPORT(why,
                     wk_is_quantised_weight(weight, &w) && w.group == 0 && !w.zero_points && w.axis == axis &&
                         wk_numel(NULL, &weight->type) > 0,
                     "the weight needs to be symmetric int8, with a scale for each output channel");
  WK_REQUIRE_SUPPORT(why, depth <= WK_CPU_INT8_DEPTH, "a sum has %lld terms; needs at most %d to stay exact",
                     (long long)depth, WK_CPU_INT8_DEPTH);
  return WICK_OK;
}

typedef struct {
  wk_val constant;
  int64_t axis;
  wk_cpu_matrices matrices;
} walking;

// The walks over `t` as a tensor, whose strides may be negative. With an axis, `t` is a vector along that.
static wk_tensor walk(const wk_tensor *t, int64_t axis, const wk_cpu_matrices *m) {
  const wk_cpu_walk walks[WALKS] = {m->group, m->column, m->depth[0], m->depth[1], m->depth[2]};
  wk_tensor places = {{t->type.dtype, WALKS}};
  int64_t offset = 0;
  for (int i = 0; i < WALKS; i++) {
    bool moves = axis == WHOLE || walks[i].dim == axis;
    int64_t stride = moves ? t->stride[axis == WHOLE ? walks[i].dim : 0] : 0;
    places.type.size[i] = moves ? walks[i].count : 1;
    places.stride[i] = walks[i].step * stride;
    offset += walks[i].first * stride;
  }
  if (t->data) places.data = wk_element(t, offset);
  return places;
}

static void write_walked(wk_job *job, const void *user, void *to) {
  const walking *w = user;
  wk_elements elements = wk_read_constant(job, w->constant);
  wk_tensor from = walk(&elements.tensor, w->axis, &w->matrices), dense = wk_dense(&from.type, to);
  wk_copy(&dense, &from);
  wk_release_constant(job, &elements);
}

static wk_cpu_view store(wk_cpu_lowerer *l, const wk_type *type, void (*fill)(wk_job *, const void *, void *),
                         walking w) {
  struct {
    int64_t fill, constant, axis;
    wk_cpu_matrices matrices;
  } identity = {(intptr_t)fill, (intptr_t)wk_constant_identity(w.constant), w.axis, w.matrices};
  return wk_cpu_store(l, type, (wk_blob){wk_type_bytes(type), fill, wk_duplicate(l->job, &w, sizeof w)},
                      &identity, sizeof identity);
}

wk_cpu_view wk_cpu_walked(wk_cpu_lowerer *l, wk_val constant, int axis, wk_cpu_matrices matrices) {
  wk_tensor places = walk(&(wk_tensor){constant->type}, axis, &matrices);
  return store(l, &places.type, write_walked, (walking){constant, axis, matrices});
}

// Returns the sum of its weights.
static int32_t pack_column(const wk_tensor *integers, int64_t start, int8_t *to) {
  const int64_t *size = &integers->type.size[2], *stride = &integers->stride[2];
  int32_t total = 0;
  for (int64_t i = 0, k = 0; i < size[0]; i++)
    for (int64_t j = 0; j < size[1]; j++) {
      const int8_t *from = wk_element(integers, start + i * stride[0] + j * stride[1]);
      for (int64_t c = 0; c < size[2]; c++, k++) total += to[k / 4 * WK_CPU_LINE + k % 4] = from[c * stride[2]];
    }
  return total;
}

static int64_t depth_of(const wk_cpu_matrices *m) {
  return m->depth[0].count * m->depth[1].count * m->depth[2].count;
}

static void write_panels(wk_job *job, const void *user, void *to) {
  const wk_cpu_matrices *m = &((const walking *)user)->matrices;
  wk_quantised_weight w;
  wk_is_quantised_weight(((const walking *)user)->constant, &w);
  wk_elements all_integers = wk_read_constant(job, w.integers), all_scales = wk_read_constant(job, w.scales);
  wk_tensor integers = walk(&all_integers.tensor, WHOLE, m), scales = walk(&all_scales.tensor, w.axis, m);
  for (int64_t group = 0; group < m->group.count; group++)
    for (int64_t first = 0; first < m->column.count; first += WK_CPU_PANEL) {
      wk_cpu_int8_head *head = to;
      int8_t *lines = (int8_t *)(head + 1);
      for (int64_t c = 0, column = first; c < WK_CPU_PANEL && column < m->column.count; c++, column++) {
        head->scales[c] =
            *(const float *)wk_element(&scales, group * scales.stride[0] + column * scales.stride[1]);
        head->totals[c] =
            pack_column(&integers, group * integers.stride[0] + column * integers.stride[1], lines + 4 * c);
      }
      wk_cpu_schedule(lines, wk_cpu_quads(depth_of(m)));
      wk_cpu_write_allowances(lines, wk_cpu_quads(depth_of(m)));
      to = (char *)to + wk_cpu_int8_panel_bytes(depth_of(m));
    }
  wk_release_constant(job, &all_scales);
  wk_release_constant(job, &all_integers);
}

wk_cpu_view wk_cpu_int8_panels(wk_cpu_lowerer *l, wk_val weight, wk_cpu_matrices matrices) {
  wk_type type = {WICK_UINT8,
                  3,
                  {matrices.group.count, wk_dim_div_up(NULL, matrices.column.count, WK_CPU_PANEL),
                   wk_cpu_int8_panel_bytes(depth_of(&matrices))}};
  return store(l, &type, write_panels, (walking){weight, WHOLE, matrices});
}

wk_cpu_view wk_cpu_int8_linear_panels(wk_cpu_lowerer *l, wk_val weight) {
  return wk_cpu_without(wk_cpu_int8_panels(l, weight, wk_cpu_linear_matrices(weight)), 0);
}

static void write_table(wk_job *job, const void *user, void *to) {
  wk_quantised_weight w;
  wk_is_quantised_weight(((const walking *)user)->constant, &w);
  wk_elements integers = wk_read_constant(job, w.integers), scales = wk_read_constant(job, w.scales);
  wk_tensor rows = {
      w.integers->type, {w.integers->type.size[1] + (int64_t)sizeof(float), 1}, (char *)to + sizeof(float)};
  wk_copy(&rows, &integers.tensor);
  for (int64_t row = 0; row < rows.type.size[0]; row++)
    memcpy((char *)to + row * rows.stride[0], wk_element(&scales.tensor, row * scales.tensor.stride[0]),
           sizeof(float));
  wk_release_constant(job, &scales);
  wk_release_constant(job, &integers);
}

wk_cpu_view wk_cpu_int8_table(wk_cpu_lowerer *l, wk_val weight) {
  if (wk_cpu_is_held(&l->packed_in_int8, weight)) return wk_cpu_int8_linear_panels(l, weight);
  wk_type type = {WICK_INT8, 2, {weight->type.size[0], weight->type.size[1] + (int64_t)sizeof(float)}};
  return store(l, &type, write_table, (walking){weight});
}
