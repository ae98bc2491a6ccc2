// Writes slices into a tensor at their indices, as a cache is updated. The rest of it is left alone.
#include "backends/cpu/run/kernels/lines.h"

enum { VALUES, INDICES };

typedef struct {
  int64_t size, step; // of the dimension, and between its elements in bytes
  int64_t wrap; // what is added to a negative index
  size_t element;
} placing;

static int64_t place_of(const placing *p, int64_t index) { return index < 0 ? index + p->wrap : index; }

static void put_line(void *user, const wk_cpu_line *lines, int64_t count) {
  const placing *p = user;
  wk_cpu_line from = lines[0], indices = lines[1], to = lines[2];
  int64_t element = (int64_t)p->element;
  int64_t run = indices.step == 0 && from.step == element && to.step == element ? count : 1;
  for (int64_t i = 0; i < count; i += run) {
    int64_t place = place_of(p, *(const int64_t *)(indices.data + i * indices.step));
    // Checked again, since a damaged file may lay the result over the indices.
    if (place >= 0 && place < p->size)
      memmove(to.data + i * to.step + place * p->step, from.data + i * from.step, (size_t)(run * element));
  }
}

// Nothing is written unless every index is good.
static wick_status check_indices(const wk_cpu_call *c, const placing *p, int dim, bool *ascending) {
  const wk_tensor *indices = &c->in[INDICES];
  *ascending = true;
  for (int64_t i = 0, before = -1; i < indices->type.size[0]; i++) {
    int64_t index = ((const int64_t *)indices->data)[i * indices->stride[0]], place = place_of(p, index);
    WK_REQUIRE(c->err, place >= 0 && place < p->size,
               "index %lld is out of range for dimension %d of size %lld", (long long)index, dim,
               (long long)p->size);
    *ascending &= place > before;
    before = place;
  }
  return WICK_OK;
}

static wick_status run(const wk_cpu_call *c) {
  const wk_cpu_gathering *g = c->params;
  const wk_tensor *values = &c->in[VALUES], *y = c->out;
  size_t element = wk_dtype_size(y->type.dtype);
  int64_t size = y->type.size[g->dim];
  placing p = {size, y->stride[g->dim] * (int64_t)element, g->wraps ? size : 0, element};
  bool ascending;
  WK_TRY(check_indices(c, &p, (int)g->dim, &ascending));
  if (wk_cpu_count(values) == 0) return WICK_OK;

  wk_tensor tensors[] = {*values, {values->type, {0}, c->in[INDICES].data}, *y};
  tensors[1].type.dtype = WICK_INT64;
  tensors[1].stride[g->dim] = c->in[INDICES].stride[0];
  tensors[2].type = values->type;
  tensors[2].stride[g->dim] = 0;
  // Of several slices for one place the last must win, so they are written in order.
  wk_cpu_team alone = *c->team;
  alone.threads = 1;
  wk_cpu_each_line(ascending ? c : &(wk_cpu_call){.team = &alone}, tensors, put_line, &p);
  return WICK_OK;
}

static bool accepts(const wk_cpu_call *c) {
  const wk_type *values = &c->in[VALUES].type, *indices = &c->in[INDICES].type, *y = &c->out->type;
  uint32_t dim = ((const wk_cpu_gathering *)c->params)->dim;
  if (values->rank != y->rank || dim >= (uint32_t)y->rank || values->dtype != y->dtype || indices->rank != 1 ||
      indices->dtype != WICK_INT64)
    return false;
  for (int d = 0; d < y->rank; d++)
    if (values->size[d] != (d == (int)dim ? indices->size[0] : y->size[d])) return false;
  return true;
}

const wk_cpu_kernel WK_ISA(wk_cpu_put) = {2, 1, WK_CPU_WORDS(wk_cpu_gathering), accepts, run};
