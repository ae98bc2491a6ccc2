// Groups of a few channels leave a vector's lanes idle, so neighbours merge into one with zeros between them.
#include "backends/cpu/lower/layer.h"
#include "graph/constant.h"

int64_t wk_cpu_groups_to_merge(wk_val weight, int64_t groups) {
  int64_t columns = weight->type.size[0] / groups, fit = WK_CPU_PANEL / columns;
  if (weight->type.size[1] >= WK_CPU_PANEL || fit < 2) return 1;
  return fit < groups ? fit : groups;
}

wk_val wk_cpu_merged_filters(wk_cpu_lowerer *l, wk_val weight, int64_t groups, int64_t first, int64_t count,
                             int64_t merged) {
  wk_type type = weight->type;
  int64_t columns = type.size[0] / groups, filter = wk_cpu_product(NULL, &type, 1, type.rank);
  type.size[0] = count * columns;
  type.size[1] *= merged;
  float *apart = WK_ARRAY(l->job, float, wk_numel(NULL, &weight->type));
  float *together = WK_ARRAY(l->job, float, wk_numel(NULL, &type));
  wk_write_constant(l->job, weight, WICK_FLOAT32, apart);
  for (int64_t n = 0; n < type.size[0]; n++)
    memcpy(together + (n * merged + n / columns % merged) * filter, apart + (first * columns + n) * filter,
           (size_t)filter * sizeof *apart);
  wk_tensor view = wk_dense(&type, together);
  return wk_constant_new(l->graph, &view, NULL);
}
