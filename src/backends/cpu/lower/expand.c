// A quantised weight that only a float step can read is still stored as integers. A step expands it on each
// run.
#include "backends/cpu/lower/int8.h"
#include "graph/quantised.h"

enum { INTEGERS, SCALES, ZERO_POINTS, OPERANDS };

// (integers - zero points) * scales, dense.
static wk_cpu_view expand(wk_cpu_lowerer *l, wk_cpu_view *views) {
  const wk_cpu_instruction plain[] = {{{WK_CPU_MUL}, {INTEGERS, SCALES}}};
  const wk_cpu_instruction shifted[] = {{{WK_CPU_ADD, -1}, {INTEGERS, ZERO_POINTS}},
                                        {{WK_CPU_MUL}, {OPERANDS, SCALES}}};
  bool shifts = views[ZERO_POINTS].buffer != WK_CPU_ABSENT;
  size_t inputs = shifts ? OPERANDS : ZERO_POINTS;
  wk_type type = views[INTEGERS].type;
  type.dtype = WICK_FLOAT32;
  for (size_t i = SCALES; i < inputs; i++) views[i] = wk_cpu_stretched(l->sym, views[i], &type);
  views[inputs] = wk_cpu_new(l, &type, NULL);
  wk_cpu_add_step(l, WK_CPU_STEP_elementwise, "expand weight", views, inputs, 1, shifts ? shifted : plain,
                  shifts ? sizeof shifted : sizeof plain);
  return views[inputs];
}

wk_cpu_view wk_cpu_expanded(wk_cpu_lowerer *l, wk_val weight) {
  wk_quantised_weight w;
  wk_is_quantised_weight(weight, &w);
  const wk_type *type = &weight->type;
  wk_type all = WK_CPU_FLOATS(wk_cpu_product(NULL, type, 0, w.axis), type->size[w.axis],
                              wk_cpu_product(NULL, type, w.axis + 1, type->rank));
  wk_type each = WK_CPU_FLOATS(type->size[w.axis], 1);
  if (w.group) {
    all = WK_CPU_FLOATS(type->size[0], type->size[1] / w.group, w.group);
    each = WK_CPU_FLOATS(all.size[0], all.size[1], 1);
  }
  wk_cpu_view views[OPERANDS + 1] = {[ZERO_POINTS] = WK_CPU_NO_VIEW};
  views[INTEGERS] = wk_cpu_reshaped(l, wk_cpu_view_of(l, w.integers), &all);
  views[SCALES] = wk_cpu_reshaped(l, wk_cpu_view_of(l, w.scales), &each);
  if (w.zero_points) views[ZERO_POINTS] = wk_cpu_reshaped(l, wk_cpu_view_of(l, w.zero_points), &each);
  return wk_cpu_reshaped(l, expand(l, views), type);
}

wk_cpu_view wk_cpu_expanded_panels(wk_cpu_lowerer *l, wk_val weight, wk_cpu_matrices matrices) {
  wk_quantised_weight w;
  wk_is_quantised_weight(weight, &w);
  wk_cpu_view floats, views[OPERANDS + 1] = {[ZERO_POINTS] = WK_CPU_NO_VIEW};
  if (weight->type.rank == 2) {
    floats = wk_cpu_expanded(l, weight);
  } else {
    views[INTEGERS] = wk_cpu_walked(l, w.integers, -1, matrices);
    views[SCALES] = wk_cpu_walked(l, w.scales, w.axis, matrices);
    if (w.zero_points) views[ZERO_POINTS] = wk_cpu_walked(l, w.zero_points, w.axis, matrices);
    floats = expand(l, views);
  }
  const wk_cpu_walk *depth = matrices.depth;
  wk_type type = WK_CPU_FLOATS(matrices.group.count, matrices.column.count,
                               depth[0].count * depth[1].count * depth[2].count);
  return wk_cpu_packed(l, wk_cpu_permuted(wk_cpu_reshaped(l, floats, &type), (int[]){0, 2, 1}));
}
