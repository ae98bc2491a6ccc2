// Casts, and tensors made from numbers.
#include "ops/creation.h"

#include "ops/move.h"

wick_status wk_set_sized_result(wk_call *c, const wk_arg *sizes, const wk_arg *dtype) {
  wk_type type = {0};
  WK_TRY(wk_read_dtype(dtype, &type.dtype, c->err));
  WK_TRY(wk_sizes_from_list(c, sizes, &type));
  WK_TRY(wk_check_sizes(c, &type));
  return wk_set_result(c, 0, &type);
}

// Result 0 has the sizes of argument 0, and the dtype that argument 3 names.
static wick_status retyped_shape(wk_call *c) {
  wk_type type = c->arg[0].tensor.type;
  WK_TRY(wk_read_dtype(&c->arg[3], &type.dtype, c->err));
  return wk_set_result(c, 0, &type);
}

static wick_status copy_first(wk_call *c) {
  wk_tensor from = wk_operand_tensor(&c->arg[0]);
  wk_copy(&c->out[0].tensor, &from);
  return WICK_OK;
}

static wick_status copy_second(wk_call *c) {
  wk_tensor from = wk_operand_tensor(&c->arg[1]);
  wk_copy(&c->out[0].tensor, &from);
  return WICK_OK;
}

const wk_op wk_op_cast = {
    "aten::_to_copy",
    "aten::_to_copy.out",
    "(Tensor self, *, bool non_blocking=False, MemoryFormat? memory_format=None, OutType type) -> Tensor",
    retyped_shape,
    copy_first,
    WK_IN_PLACE};

// The out tensor has the dim order already, so this is a cast too.
const wk_op wk_op_to_dim_order_copy = {
    "dim_order_ops::_to_dim_order_copy", "dim_order_ops::_to_dim_order_copy.out",
    "(Tensor self, *, bool non_blocking=False, int[]? dim_order=None, OutType type) -> Tensor", retyped_shape,
    copy_first};

static wick_status full_shape(wk_call *c) { return wk_set_sized_result(c, &c->arg[0], &c->arg[2]); }
static wick_status sized_shape(wk_call *c) { return wk_set_sized_result(c, &c->arg[0], &c->arg[1]); }
static wick_status scalar_tensor_shape(wk_call *c) {
  return wk_set_sized_result(c, &(wk_arg){WK_LIST}, &c->arg[1]);
}

const wk_op wk_op_full = {"aten::full", "aten::full.out",
                          "(SymInt[] size, Scalar fill_value, OutType type) -> Tensor", full_shape,
                          copy_second};
const wk_op wk_op_full_like = {
    "aten::full_like", "aten::full_like.out",
    "(Tensor self, Scalar fill_value, *, MemoryFormat? memory_format=None, OutType type) -> Tensor",
    retyped_shape, copy_second};
const wk_op wk_op_scalar_tensor = {"aten::scalar_tensor", "aten::scalar_tensor.out",
                                   "(Scalar s, OutType type) -> Tensor", scalar_tensor_shape, copy_first};

static wick_status fill_with(wk_call *c, int64_t value) {
  wk_copy_scalar(&c->out[0].tensor, &(wk_arg){WK_INT, .i = value});
  return WICK_OK;
}
static wick_status zeros_run(wk_call *c) { return fill_with(c, 0); }
static wick_status ones_run(wk_call *c) { return fill_with(c, 1); }

const wk_op wk_op_zeros = {"aten::zeros", "aten::zeros.out", "(SymInt[] size, OutType type) -> Tensor",
                           sized_shape, zeros_run};
const wk_op wk_op_ones = {"aten::ones", "aten::ones.out", "(SymInt[] size, OutType type) -> Tensor",
                          sized_shape, ones_run};
// An empty tensor is zeroed, so that no result depends on what the arena held.
const wk_op wk_op_empty = {"aten::empty.memory_format", "aten::empty.out",
                           "(SymInt[] size, *, MemoryFormat? memory_format=None, OutType type) -> Tensor",
                           full_shape, zeros_run};
const wk_op wk_op_empty_dim_order = {"dim_order_ops::_empty_dim_order", "dim_order_ops::_empty_dim_order.out",
                                     "(SymInt[] size, *, int[]? dim_order=None, OutType type) -> Tensor",
                                     full_shape, zeros_run};

static wick_status fill_shape(wk_call *c) {
  const wk_arg *value = &c->arg[1];
  WK_REQUIRE(c->err, value->kind != WK_TENSOR || value->tensor.type.rank == 0,
             "the value is %s; needs a 0-d tensor", wk_type_text(c->sym, &value->tensor.type).text);
  return wk_set_result(c, 0, &c->arg[0].tensor.type);
}

const wk_op wk_op_fill_scalar = {"aten::fill.Scalar",
                                 "aten::fill.Scalar_out",
                                 "(Tensor self, Scalar value) -> Tensor",
                                 fill_shape,
                                 copy_second,
                                 WK_IN_PLACE};
const wk_op wk_op_fill_tensor = {"aten::fill.Tensor",
                                 "aten::fill.Tensor_out",
                                 "(Tensor self, Tensor value) -> Tensor",
                                 fill_shape,
                                 copy_second,
                                 WK_IN_PLACE};

enum { START, END, STEP, TYPE };

// Whether a Scalar is an integer, perhaps a symbolic one or one written as a float.
static bool read_whole(const wk_arg *scalar, wk_dim *whole) {
  if (scalar->kind == WK_FLOAT &&
      (scalar->unknown || !(fabs(scalar->f) < 0x1p53) || scalar->f != trunc(scalar->f)))
    return false;
  *whole = scalar->kind == WK_FLOAT ? (wk_dim)scalar->f : scalar->i;
  return true;
}

static wick_status whole_range_length(const wk_call *c, const wk_dim *x, wk_dim *length) {
  wk_symbols *sym = c->sym;
  WK_REQUIRE(c->err, x[STEP] != 0, "the step is zero");
  wk_dim sign = wk_dim_choose(sym, wk_dim_less(sym, x[STEP], 0), -1, 1);
  wk_dim span = wk_dim_mul(sym, wk_dim_sub(sym, x[END], x[START]), sign);
  WK_REQUIRE(c->err, wk_dim_may_be_at_most(sym, 0, span), "a step of %s leads away from the end",
             wk_dim_text(sym, x[STEP]).text);
  *length = wk_dim_div_up(sym, span, wk_dim_mul(sym, x[STEP], sign));
  return WICK_OK;
}

static wick_status range_length(const wk_call *c, const wk_arg *range, wk_dim *length) {
  wk_dim whole[3];
  bool all_whole = true, all_known = true;
  for (int i = START; i <= STEP; i++) {
    all_whole &= read_whole(&range[i], &whole[i]);
    all_known &= range[i].kind == WK_FLOAT ? !range[i].unknown : !wk_dim_is_symbolic(c->sym, range[i].i);
  }
  if (all_whole) return whole_range_length(c, whole, length);
  if (!all_known) {
    *length = wk_dim_unknown(c->sym, 0, INT64_MAX);
    return WICK_OK;
  }
  wk_real start = wk_scalar_real(&range[START]), end = wk_scalar_real(&range[END]),
          step = wk_scalar_real(&range[STEP]);
  wk_real steps = (end - start) / step;
  WK_REQUIRE(c->err, steps >= 0 && steps < 0x1p62, "cannot count from %g to %g in steps of %g", start, end,
             step);
  *length = (wk_dim)ceil(steps);
  return WICK_OK;
}

static wick_status range_shape(wk_call *c, const wk_arg *range, const wk_arg *dtype) {
  wk_type type = {.rank = 1};
  WK_TRY(wk_read_dtype(dtype, &type.dtype, c->err));
  WK_TRY(range_length(c, range, &type.size[0]));
  return wk_set_result(c, 0, &type);
}

static wick_status range_run(const wk_tensor *out, const wk_arg *start, const wk_arg *step) {
  bool in_ints = wk_is_integer(out->type.dtype);
  for (int64_t i = 0; i < out->type.size[0]; i++) {
    if (in_ints)
      wk_store_int(out->type.dtype, out->data, i * out->stride[0],
                   wk_int_add(wk_scalar_int(start), wk_int_mul(i, wk_scalar_int(step))));
    else
      wk_store_real(out->type.dtype, out->data, i * out->stride[0],
                    wk_scalar_real(start) + (wk_real)i * wk_scalar_real(step));
  }
  return WICK_OK;
}

static const wk_arg zero = {WK_INT, .i = 0}, one = {WK_INT, .i = 1};

static wick_status arange_shape(wk_call *c) { return range_shape(c, c->arg, &c->arg[TYPE]); }
static wick_status arange_run(wk_call *c) {
  return range_run(&c->out[0].tensor, &c->arg[START], &c->arg[STEP]);
}
static wick_status arange_to_shape(wk_call *c) {
  return range_shape(c, (const wk_arg[]){zero, c->arg[0], one}, &c->arg[1]);
}
static wick_status arange_to_run(wk_call *c) { return range_run(&c->out[0].tensor, &zero, &one); }

const wk_op wk_op_arange = {"aten::arange.start_step", "aten::arange.start_out",
                            "(Scalar start, Scalar end, Scalar step=1, OutType type) -> Tensor", arange_shape,
                            arange_run};
const wk_op wk_op_arange_to = {"aten::arange", "aten::arange.out", "(Scalar end, OutType type) -> Tensor",
                               arange_to_shape, arange_to_run};
