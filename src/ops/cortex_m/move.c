// The cortex_m:: operators that only move int8.
#include "ops/cortex_m/move.h"

#include <string.h>

#include "ops/cortex_m/kernels.h"

static void copy(const wk_stretch_of *stretch, const void *user) {
  (void)user;
  const wk_stretch_of s = *stretch;
  if (s.step[0] == 1 && s.step[1] == 1)
    memcpy(s.at[0], s.at[1], (size_t)s.count);
  else
    for (ptrdiff_t i = 0; i < s.count; i++)
      ((int8_t *)s.at[0])[i * s.step[0]] = ((const int8_t *)s.at[1])[i * s.step[1]];
}

enum { INPUT, ORDER };

static wick_status transpose_shape(wk_call *c) {
  WK_TRY(wk_expect_tensor(c, INPUT, WICK_INT8, c->arg[ORDER].list.count));
  const wk_type *from = &c->arg[INPUT].tensor.type;
  wk_set_result(c, 0, from);
  unsigned seen = 0;
  for (int d = 0; d < from->rank; d++) {
    int64_t *source = &c->arg[ORDER].list.ints[d];
    WK_TRY(wk_wrap_dim(source, from->rank, c->err));
    WK_REQUIRE(c->err, !(seen >> *source & 1), "perm has dimension %d twice", (int)*source);
    seen |= 1U << *source;
    c->out[0].tensor.type.size[d] = from->size[*source];
  }
  return WICK_OK;
}

static wick_status transpose_run(wk_call *c) {
  WK_TRY(wk_expect_result(c, WICK_INT8));
  const wk_tensor *from = &c->arg[INPUT].tensor;
  wk_tensor turned = {c->out[0].tensor.type, .data = from->data};
  for (int d = 0; d < from->type.rank; d++) turned.stride[d] = from->stride[c->arg[ORDER].list.ints[d]];
  wk_each_stretch(&c->out[0].tensor, &turned, NULL, copy, NULL);
  return WICK_OK;
}

WK_CORTEX_M_OP(cortex_m_transpose, "transpose", "Tensor input, int[] perm", transpose_shape, transpose_run);

enum { BEFORE = 1, AFTER, VALUE, PADDED_RANK = 4 };

int wk_cortex_m_pad_index(const wk_tensor *t, bool has_strides, int dim) {
  const wk_dim *size = t->type.size;
  if (t->type.rank != PADDED_RANK) return PADDED_RANK - t->type.rank + dim;
  bool channels_last = size[1] == 1 || (size[2] == 1 && size[3] == 1) || (has_strides && t->stride[1] == 1);
  return !channels_last || dim == 0 ? dim : dim == 1 ? 3 : dim - 1;
}

static wk_dim padding_of(const wk_call *c, int side, int dim) {
  return c->arg[side].list.ints[wk_cortex_m_pad_index(&c->arg[INPUT].tensor, !c->sym, dim)];
}

static wick_status pad_shape(wk_call *c) {
  WK_TRY(wk_expect_tensor(c, INPUT, WICK_INT8, -1));
  WK_TRY(wk_expect_int8(c, VALUE));
  wk_set_result(c, 0, &c->arg[INPUT].tensor.type);
  wk_type *type = &c->out[0].tensor.type;
  WK_REQUIRE(c->err, type->rank <= PADDED_RANK, "input has %d dimensions; the limit is %d", type->rank,
             PADDED_RANK);
  for (int side = BEFORE; side <= AFTER; side++) {
    WK_REQUIRE(c->err, c->arg[side].list.count == PADDED_RANK, "a padding has %d items; needs %d",
               c->arg[side].list.count, PADDED_RANK);
    for (int d = 0; d < type->rank; d++) {
      wk_dim padding = padding_of(c, side, d);
      WK_REQUIRE(c->err, padding >= 0, "a padding is %s; needs at least 0", wk_dim_text(c->sym, padding).text);
      type->size[d] = wk_dim_add(c->sym, type->size[d], padding);
    }
  }
  return WICK_OK;
}

static wick_status pad_run(wk_call *c) {
  WK_TRY(wk_expect_result(c, WICK_INT8));
  const wk_tensor *from = &c->arg[INPUT].tensor;
  wk_tensor inside = c->out[0].tensor;
  size_t bytes = wk_type_bytes(&inside.type);
  if (bytes) memset(inside.data, wk_int_arg(c, VALUE), bytes);
  if (wk_numel(NULL, &from->type) == 0) return WICK_OK;
  for (int d = 0; d < from->type.rank; d++)
    inside.data = (int8_t *)inside.data + padding_of(c, BEFORE, d) * inside.stride[d];
  inside.type = from->type;
  wk_each_stretch(&inside, from, NULL, copy, NULL);
  return WICK_OK;
}

WK_CORTEX_M_OP(cortex_m_pad, "pad", "Tensor input, int[] pre_pad, int[] post_pad, int pad_value", pad_shape,
               pad_run);
