// Checks and index arithmetic that steps share.
#include "backends/cpu/run/step.h"

// Keeps the products of filter geometry and image sizes far inside int64.
enum { MAX_AXIS = 1 << 16 };

bool wk_cpu_is_rows(const wk_tensor *t, int rank) {
  return t->type.rank == rank && rank > 0 && t->type.dtype == WICK_FLOAT32 &&
         (t->stride[rank - 1] == 1 || t->type.size[rank - 1] <= 1 || wk_cpu_count(t) == 0);
}

bool wk_cpu_is_absent_or_like(const wk_tensor *t, const wk_tensor *like) {
  return wk_cpu_is_absent(t) || (wk_cpu_is_rows(t, like->type.rank) && wk_same_sizes(&t->type, &like->type));
}

bool wk_cpu_is_absent_or_holds(const wk_tensor *t, int64_t count) {
  return wk_cpu_is_absent(t) || (t->type.dtype == WICK_FLOAT32 && wk_is_dense(t) && wk_cpu_count(t) >= count);
}

bool wk_cpu_is_panels(const wk_tensor *t, int rank, int64_t depth, int64_t columns) {
  if (rank < 3 || !wk_cpu_is_rows(t, rank)) return false;
  const int64_t *size = &t->type.size[rank - 3], *stride = &t->stride[rank - 3];
  if (size[0] != wk_cpu_div_up(columns, WK_CPU_PANEL) || size[1] != depth || size[2] != WK_CPU_PANEL)
    return false;
  return wk_cpu_count(t) == 0 ||
         ((size[1] == 1 || stride[1] == WK_CPU_PANEL) && (size[0] == 1 || stride[0] == depth * WK_CPU_PANEL));
}

wk_tensor wk_cpu_as_widened(const wk_tensor *t) {
  wk_tensor widened = *t;
  if (wk_cpu_is_narrow(t->type.dtype)) widened.type.dtype = WICK_FLOAT32;
  return widened;
}

bool wk_cpu_is_weights(const wk_tensor *t, int rank, int64_t depth, int64_t columns) {
  wk_tensor widened = wk_cpu_as_widened(t);
  return wk_cpu_is_panels(&widened, rank, depth, columns);
}

bool wk_cpu_same_leading_sizes(const wk_tensor *a, const wk_tensor *b, int dims) {
  for (int d = 0; d < dims; d++)
    if (a->type.size[d] != b->type.size[d]) return false;
  return true;
}

static bool within(int32_t value, int32_t least) { return value >= least && value <= MAX_AXIS; }

bool wk_cpu_is_axis(const wk_cpu_axis *axis) {
  return within(axis->taps, 1) && within(axis->stride, 1) && within(axis->dilation, 1) &&
         within(axis->padding, -MAX_AXIS);
}

bool wk_cpu_is_activation(const wk_cpu_function *function) { return function->opcode < WK_CPU_UNARY_END; }

int64_t wk_cpu_leading_offset(const wk_tensor *t, int dims, int64_t index) {
  int64_t offset = 0;
  for (int d = dims - 1; d >= 0 && index > 0; d--) {
    offset += index % t->type.size[d] * t->stride[d];
    index /= t->type.size[d];
  }
  return offset;
}

int64_t wk_cpu_leading_count(const wk_tensor *t, int dims) {
  int64_t count = 1;
  for (int d = 0; d < dims; d++) count *= t->type.size[d];
  return count;
}

// The dimensions longer than 1, outermost in memory first.
static int order_dims(const wk_tensor *t, int *order) {
  int count = 0;
  for (int d = 0; d < t->type.rank; d++) {
    if (t->type.size[d] == 1) continue;
    int at = count++;
    for (; at > 0 && t->stride[order[at - 1]] < t->stride[d]; at--) order[at] = order[at - 1];
    order[at] = d;
  }
  return count;
}

static bool all_merge(const wk_tensor *tensors, int count, int outer, int inner) {
  for (int i = 0; i < count; i++)
    if (tensors[i].stride[outer] != tensors[i].stride[inner] * tensors[i].type.size[inner]) return false;
  return true;
}

void wk_cpu_simplify(wk_tensor *tensors, int count) {
  int order[WK_MAX_RANK], kept[WK_MAX_RANK], rank = 0, dims = order_dims(tensors, order);
  int64_t size[WK_MAX_RANK];
  for (int i = 0; i < dims; i++) {
    if (rank == 0 || !all_merge(tensors, count, kept[rank - 1], order[i])) size[rank++] = 1;
    kept[rank - 1] = order[i];
    size[rank - 1] *= tensors->type.size[order[i]];
  }
  int added = rank < 2 ? 2 - rank : 0;
  for (int i = 0; i < count; i++) {
    wk_tensor before = tensors[i];
    tensors[i].type.rank = added + rank;
    for (int d = -added; d < rank; d++) {
      tensors[i].type.size[added + d] = d < 0 ? 1 : size[d];
      tensors[i].stride[added + d] = d < 0 ? 1 : before.stride[kept[d]];
    }
  }
}
