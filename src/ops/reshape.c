// Operators that keep the elements in their order: reshapes and plain copies.
#include <string.h>

#include "ops/move.h"

enum { SELF, SIZE };

static wick_status view_shape(wk_call *c) {
  const wk_type *self = &c->arg[SELF].tensor.type;
  wk_type t = {self->dtype};
  WK_TRY(wk_sizes_from_list(c, &c->arg[SIZE], &t));
  wk_type asked = t;
  int open = 0;
  while (open < t.rank && t.size[open] != -1) open++;
  if (open < t.rank) t.size[open] = 1;
  WK_TRY(wk_check_sizes(c, &t));
  wk_dim count = wk_numel(c->sym, self);
  if (open < t.rank) {
    wk_dim others = wk_numel(c->sym, &t);
    WK_REQUIRE(c->err, others != 0, "the -1 in %s could be any size", wk_type_text(c->sym, &asked).text);
    t.size[open] = wk_dim_div(c->sym, count, others);
  }
  WK_REQUIRE(c->err, wk_dim_may_equal(c->sym, wk_numel(c->sym, &t), count), "cannot view %s as %s",
             wk_type_text(c->sym, self).text, wk_type_text(c->sym, &asked).text);
  return wk_set_result(c, 0, &t);
}

// Strides exist if each new dimension lies within a run of old ones that is evenly spaced in memory.
static bool reshaped_view(const wk_call *c, wk_tensor *result) {
  const wk_tensor *self = &c->arg[SELF].tensor;
  *result = wk_dense(&c->out[0].tensor.type, self->data);
  if (!wk_has_elements(self)) return true;
  int old = self->type.rank - 1;
  int64_t stride = 1, left = 1; // of the run in hand
  for (int d = result->type.rank - 1; d >= 0; d--) {
    int64_t size = result->type.size[d];
    for (; left % size != 0; old--) {
      if (self->type.size[old] == 1) continue;
      if (left == 1) stride = self->stride[old];
      if (self->stride[old] != stride * left) return false;
      left *= self->type.size[old];
    }
    result->stride[d] = stride;
    stride *= size;
    left /= size;
  }
  return true;
}

static wick_status reshape_run(wk_call *c) {
  wk_copy_reshaped(&c->out[0].tensor, &c->arg[SELF].tensor);
  return WICK_OK;
}

const wk_op wk_op_view = {"aten::view", "aten::view_copy.out", "(Tensor(a) self, SymInt[] size) -> Tensor",
                          view_shape,   reshape_run,           .view = reshaped_view};
const wk_op wk_op_et_view = {"executorch_prim::et_view",
                             "executorch_prim::et_view.default",
                             "(Tensor self, SymInt[] size) -> Tensor",
                             view_shape,
                             NULL,
                             WK_ALIASES | WK_NO_RETURN};

enum { DIM = 1 };

static wick_status unsqueeze_shape(wk_call *c) {
  wk_type t = c->arg[SELF].tensor.type;
  WK_TRY(wk_wrap_dim(&c->arg[DIM].i, t.rank + 1, c->err));
  WK_TRY(wk_insert_dim(c, &t, (int)c->arg[DIM].i, 1));
  return wk_set_result(c, 0, &t);
}

static wick_status squeeze_shape(wk_call *c) {
  wk_arg *dims = &c->arg[DIM];
  wk_type t = c->arg[SELF].tensor.type;
  bool is_list = dims->kind == WK_LIST, named[WK_MAX_RANK] = {false};
  for (int i = 0; i < (is_list ? dims->list.count : 1); i++) {
    int64_t dim = is_list ? dims->list.ints[i] : dims->i;
    WK_TRY(wk_wrap_dim(&dim, t.rank, c->err));
    named[dim] = true;
  }
  for (int d = t.rank - 1; d >= 0; d--)
    if (named[d] && t.size[d] == 1) wk_remove_dim(&t, d);
  return wk_set_result(c, 0, &t);
}

const wk_op wk_op_unsqueeze = {"aten::unsqueeze", "aten::unsqueeze_copy.out",
                               "(Tensor(a) self, int dim) -> Tensor", unsqueeze_shape, reshape_run};
const wk_op wk_op_squeeze_dim = {"aten::squeeze.dim", "aten::squeeze_copy.dim_out",
                                 "(Tensor(a) self, int dim) -> Tensor", squeeze_shape, reshape_run};
const wk_op wk_op_squeeze_dims = {"aten::squeeze.dims", "aten::squeeze_copy.dims_out",
                                  "(Tensor(a) self, int[] dim) -> Tensor", squeeze_shape, reshape_run};

#define WK_COPY_OP(object, name, kernel, schema) \
  const wk_op wk_op_##object = {name, kernel, schema, wk_shape_of_self, wk_copy_self, WK_IN_PLACE}

WK_COPY_OP(clone, "aten::clone", "aten::clone.out",
           "(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor");
WK_COPY_OP(alias, "aten::alias", "aten::alias_copy.out", "(Tensor(a) self) -> Tensor");
WK_COPY_OP(detach, "aten::detach", "aten::detach_copy.out", "(Tensor(a) self) -> Tensor");
WK_COPY_OP(lift_fresh, "aten::lift_fresh_copy", "aten::lift_fresh_copy.out", "(Tensor self) -> Tensor");
WK_COPY_OP(to_device, "et_copy::_h2d_copy", "et_copy::_h2d_copy.out", "(Tensor self) -> Tensor");
WK_COPY_OP(to_host, "et_copy::_d2h_copy", "et_copy::_d2h_copy.out", "(Tensor self) -> Tensor");

// The result is dense, so an argument with the same strides is too.
static wick_status reorder(wk_call *c) {
  const wk_tensor *from = &c->arg[0].tensor, *to = &c->out[0].tensor;
  bool alike = from->type.dtype == to->type.dtype && wk_has_elements(to) &&
               memcmp(from->stride, to->stride, (size_t)to->type.rank * sizeof *to->stride) == 0;
  if (!alike) return wk_copy_self(c);
  memcpy(to->data, from->data, wk_type_bytes(&to->type));
  return WICK_OK;
}

// The out tensor's strides hold the order. It is not in place, since they may differ from the argument's.
const wk_op wk_op_clone_dim_order = {
    "dim_order_ops::_clone_dim_order", "dim_order_ops::_clone_dim_order.out",
    "(Tensor self, *, bool non_blocking=False, int[]? dim_order=None) -> Tensor", wk_shape_of_self, reorder};

enum { SOURCE = 1, ROW };

static wick_status assign_shape(wk_call *c) {
  WK_TRY(wk_check_assignable(c, &c->arg[SELF].tensor.type, &c->arg[SOURCE].tensor.type));
  return wk_shape_of_self(c);
}

static wick_status assign_run(wk_call *c) {
  wk_tensor source = wk_drop_leading_ones(&c->arg[SOURCE].tensor, c->out[0].tensor.type.rank);
  wk_copy(&c->out[0].tensor, &source);
  return WICK_OK;
}

#define ASSIGN_SCHEMA "(Tensor self, Tensor src, bool non_blocking=False) -> Tensor"
const wk_op wk_op_copy = {"aten::copy", "aten::copy.out", ASSIGN_SCHEMA, assign_shape, assign_run};
// An exported aten::copy_ is derived from aten::copy, so this one goes by another name.
const wk_op wk_op_copy_into = {"executorch::copy_", "aten::copy_", ASSIGN_SCHEMA,
                               assign_shape,        assign_run,    WK_WRITES_SELF};

static wick_status copy_index_shape(wk_call *c) {
  const wk_type *self = &c->arg[SELF].tensor.type;
  wk_type t = c->arg[SOURCE].tensor.type;
  WK_REQUIRE(c->err, t.dtype == self->dtype && t.rank + 1 == self->rank, "%s is not a row of %s",
             wk_type_text(c->sym, &t).text, wk_type_text(c->sym, self).text);
  WK_REQUIRE(c->err, wk_dim_may_be_at_most(c->sym, 0, c->arg[ROW].i), "the index %s is negative",
             wk_dim_text(c->sym, c->arg[ROW].i).text);
  WK_TRY(wk_insert_dim(c, &t, 0, wk_dim_add(c->sym, c->arg[ROW].i, 1)));
  return wk_set_result(c, 0, &t);
}

static wick_status copy_index_run(wk_call *c) {
  if (!wk_has_elements(&c->out[0].tensor)) return WICK_OK;
  wk_tensor row = wk_at(&c->out[0].tensor, 0, c->arg[ROW].i);
  wk_copy(&row, &c->arg[SOURCE].tensor);
  return WICK_OK;
}

const wk_op wk_op_et_copy_index = {"executorch_prim::et_copy_index.tensor",
                                   "executorch_prim::et_copy_index.tensor",
                                   "(Tensor self, Tensor source, int index) -> Tensor",
                                   copy_index_shape,
                                   copy_index_run,
                                   WK_WRITES_SELF | WK_NO_RETURN};
