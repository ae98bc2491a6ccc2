// Pooling in one to three dimensions: each output is the maximum or the mean of a box of the input.
#include "ops/arithmetic.h"
#include "ops/window.h"

typedef enum { MAXIMUM, MEAN } statistic;

// What sets one pooling operator apart.
typedef struct {
  statistic takes;
  bool adaptive;
  int spatial; // 0: as many axes as follow the batch and the channels
} pool_kind;

typedef struct {
  pool_kind kind;
  wk_window window;
  bool counts_padding;
  int64_t divisor; // 0: the box's own count
  wk_type result;
} pooling;

// The inputs under one output along one axis: `count` of them from `first`, `step` apart.
typedef struct {
  int64_t first, count, step, padded_count;
} span;

enum { INPUT, OUTPUT_SIZE };
enum { KERNEL, STRIDE, PADDING }; // a window's options, and after them one of:
enum { DILATION = PADDING + 1, MAXIMUM_CEIL_MODE };
enum { MEAN_CEIL_MODE = PADDING + 1, COUNT_INCLUDE_PAD, DIVISOR };

static wick_status read_window(wk_call *c, const wk_arg *options, pooling *p) {
  int spatial = p->kind.spatial;
  wk_window *w = &p->window;
  WK_REQUIRE(c->err, options[KERNEL].list.count > 0, "kernel_size is empty");
  WK_TRY(wk_read_axes(c, "kernel_size", &options[KERNEL], spatial, 1, w->kernel));
  WK_TRY(
      wk_read_axes(c, "stride", &options[options[STRIDE].list.count ? STRIDE : KERNEL], spatial, 1, w->stride));
  WK_TRY(wk_read_axes(c, "padding", &options[PADDING], spatial, 0, w->padding));
  if (p->kind.takes == MAXIMUM) {
    WK_TRY(wk_read_axes(c, "dilation", &options[DILATION], spatial, 1, w->dilation));
  } else {
    p->counts_padding = options[COUNT_INCLUDE_PAD].i != 0;
    p->divisor = options[DIVISOR].kind == WK_NONE ? 0 : options[DIVISOR].i;
    WK_REQUIRE(c->err, options[DIVISOR].kind == WK_NONE || p->divisor != 0, "the divisor is zero");
  }
  for (int axis = 0; axis < WK_AXES; axis++) {
    wk_dim half = wk_dim_div(c->sym, wk_window_extent(c->sym, w, axis), 2);
    WK_REQUIRE(c->err, wk_dim_may_be_at_most(c->sym, w->padding[axis], half),
               "padding of %s is more than half the window", wk_dim_text(c->sym, w->padding[axis]).text);
  }
  bool ceil_mode = options[p->kind.takes == MAXIMUM ? MAXIMUM_CEIL_MODE : MEAN_CEIL_MODE].i != 0;
  return wk_slide_window(c, w, spatial, ceil_mode, &p->result);
}

static wick_status read_output_size(wk_call *c, const wk_arg *list, pooling *p) {
  wk_dim sizes[WK_AXES] = {0};
  WK_REQUIRE(c->err, list->list.count > 0, "output_size is empty");
  WK_TRY(wk_read_axes(c, "output_size", list, p->kind.spatial, 0, sizes));
  for (int i = 1; i <= p->kind.spatial; i++) p->result.size[p->result.rank - i] = sizes[WK_AXES - i];
  return WICK_OK;
}

// `arg` is the input, followed by the options.
static wick_status read_pooling(wk_call *c, const wk_arg *arg, pooling *p) {
  const wk_type *input = &arg[INPUT].tensor.type;
  *p = (pooling){*(const pool_kind *)c->op->detail, WK_UNIT_WINDOW, .result = *input};
  int spatial = p->kind.spatial;
  WK_TRY(wk_expect_numbers(c, "the input", input));
  WK_TRY(wk_expect_rank(c, "the input", input, spatial ? spatial + 1 : 3, 2 + (spatial ? spatial : WK_AXES)));
  if (!spatial) p->kind.spatial = input->rank - 2;
  for (int d = input->rank - p->kind.spatial; d < input->rank; d++)
    WK_REQUIRE(c->err, wk_dim_may_be_less(c->sym, 0, input->size[d]), "cannot pool the empty dimension %d", d);
  return p->kind.adaptive ? read_output_size(c, &arg[OUTPUT_SIZE], p) : read_window(c, &arg[INPUT + 1], p);
}

static span span_under(const pooling *p, int axis, int64_t at, int64_t size, int64_t out_size) {
  if (p->kind.adaptive) {
    int64_t whole = size / out_size, rest = size % out_size, first = at * whole + at * rest / out_size;
    int64_t count = (at + 1) * whole + ((at + 1) * rest + out_size - 1) / out_size - first;
    return (span){first, count, 1, count};
  }
  int64_t step = p->window.dilation[axis], padding = p->window.padding[axis];
  int64_t first = at * p->window.stride[axis] - padding, end = first + (p->window.kernel[axis] - 1) * step + 1;
  int64_t padded_count = (end < size + padding ? end : size + padding) - first;
  if (first < 0) first += (step - 1 - first) / step * step;
  if (end > size) end = size;
  return (span){first, end > first ? (end - first + step - 1) / step : 0, step, padded_count};
}

// What a box holds. Integers are kept apart from reals, which cannot hold them all.
typedef struct {
  wk_real real;
  int64_t whole, index;
} summary;

// The first of equal maxima wins, and the last NaN.
static void include(summary *s, statistic takes, const wk_tensor *input, bool floats, int64_t offset,
                    int64_t index) {
  if (floats) {
    wk_real value = wk_load_real(input->type.dtype, input->data, offset);
    if (takes == MEAN)
      s->real += value;
    else if (value > s->real || isnan(value))
      *s = (summary){.real = value, .index = index};
  } else {
    int64_t value = wk_load_int(input->type.dtype, input->data, offset);
    if (takes == MEAN)
      s->whole = wk_int_add(s->whole, value);
    else if (value > s->whole)
      *s = (summary){.whole = value, .index = index};
  }
}

static summary summarise(statistic takes, const wk_tensor *input, int64_t plane, const span *box) {
  const int64_t *size = &input->type.size[2], *stride = &input->stride[2];
  bool floats = wk_is_float(input->type.dtype);
  summary s = {0};
  if (takes == MAXIMUM)
    s = (summary){-INFINITY, floats ? 0 : wk_dtype_min(input->type.dtype),
                  (box[0].first * size[1] + box[1].first) * size[2] + box[2].first};
  for (int64_t i = 0, z = box[0].first; i < box[0].count; i++, z += box[0].step)
    for (int64_t j = 0, y = box[1].first; j < box[1].count; j++, y += box[1].step)
      for (int64_t k = 0, x = box[2].first; k < box[2].count; k++, x += box[2].step)
        include(&s, takes, input, floats, plane + z * stride[0] + y * stride[1] + x * stride[2],
                (z * size[1] + y) * size[2] + x);
  return s;
}

static void divide(summary *s, const pooling *p, const span *box) {
  int64_t count = 1;
  for (int axis = 0; axis < WK_AXES; axis++)
    count = wk_dim_mul(NULL, count, p->counts_padding ? box[axis].padded_count : box[axis].count);
  if (p->divisor) count = p->divisor;
  if (count == 0) return;
  s->real /= (wk_real)count;
  s->whole = count == -1 ? wk_int_neg(s->whole) : s->whole / count;
}

static wick_status pool_shape(wk_call *c) {
  pooling p;
  WK_TRY(read_pooling(c, c->arg, &p));
  WK_TRY(wk_set_result(c, 0, &p.result));
  p.result.dtype = WICK_INT64;
  return c->out_count > 1 ? wk_set_result(c, 1, &p.result) : WICK_OK;
}

static wick_status pool_run(wk_call *c) {
  pooling p;
  WK_TRY(read_pooling(c, c->arg, &p));
  wk_tensor input = wk_as_volumes(&c->arg[INPUT].tensor, p.kind.spatial);
  wk_tensor out = wk_as_volumes(&c->out[0].tensor, p.kind.spatial);
  wk_tensor indices = wk_as_volumes(&c->out[c->out_count - 1].tensor, p.kind.spatial);
  bool floats = wk_is_float(input.type.dtype);
  for (wk_batch at = wk_batch_of(&out.type, out.type.rank); at.more; wk_batch_next(&at)) {
    span box[WK_AXES];
    for (int axis = 0; axis < WK_AXES; axis++)
      box[axis] = span_under(&p, axis, at.index[2 + axis], input.type.size[2 + axis], out.type.size[2 + axis]);
    summary s =
        summarise(p.kind.takes, &input, at.index[0] * input.stride[0] + at.index[1] * input.stride[1], box);
    if (p.kind.takes == MEAN) divide(&s, &p, box);
    if (floats)
      wk_store_real(out.type.dtype, out.data, wk_offset(&out, at.index), s.real);
    else
      wk_store_int(out.type.dtype, out.data, wk_offset(&out, at.index), s.whole);
    if (c->out_count > 1)
      wk_store_int(indices.type.dtype, indices.data, wk_offset(&indices, at.index), s.index);
  }
  return WICK_OK;
}

#define WK_POOL_OP(id, exported, kernel, schema, ...) \
  static const pool_kind id##_kind = {__VA_ARGS__};   \
  const wk_op wk_op_##id = {exported, kernel, schema, pool_shape, pool_run, .detail = &id##_kind};

#define MAXIMUM_PARAMETERS(n)                                                           \
  "(Tensor self, int[" n "] kernel_size, int[" n "] stride, int[" n "] padding, int[" n \
  "] dilation, bool ceil_mode)"
#define MEAN_PARAMETERS(n)                                          \
  "(Tensor self, int[" n "] kernel_size, int[" n "] stride, int[" n \
  "] padding, bool ceil_mode, "                                     \
  "bool count_include_pad, int? divisor_override)"

// clang-format off
WK_POOL_OP(max_pool, "wick::max_pool", "wick::max_pool.out", MAXIMUM_PARAMETERS("") " -> Tensor", MAXIMUM)
WK_POOL_OP(max_pool_with_indices, "wick::max_pool_with_indices", "wick::max_pool_with_indices.out",
           MAXIMUM_PARAMETERS("") " -> (Tensor, Tensor)", MAXIMUM)
WK_POOL_OP(avg_pool, "wick::avg_pool", "wick::avg_pool.out", MEAN_PARAMETERS("") " -> Tensor", MEAN)
WK_POOL_OP(adaptive_avg_pool, "wick::adaptive_avg_pool", "wick::adaptive_avg_pool.out",
           "(Tensor self, SymInt[] output_size) -> Tensor", MEAN, .adaptive = true)
WK_POOL_OP(adaptive_max_pool, "wick::adaptive_max_pool", "wick::adaptive_max_pool.out",
           "(Tensor self, SymInt[] output_size) -> (Tensor, Tensor)", MAXIMUM, .adaptive = true)
WK_POOL_OP(max_pool2d_with_indices, "aten::max_pool2d_with_indices", "aten::max_pool2d_with_indices.out",
           MAXIMUM_PARAMETERS("2") " -> (Tensor, Tensor)", MAXIMUM, .spatial = 2)
WK_POOL_OP(avg_pool2d, "aten::avg_pool2d", "aten::avg_pool2d.out", MEAN_PARAMETERS("2") " -> Tensor", MEAN,
           .spatial = 2)
WK_POOL_OP(adaptive_avg_pool2d, "aten::_adaptive_avg_pool2d", "aten::_adaptive_avg_pool2d.out",
           "(Tensor self, SymInt[2] output_size) -> Tensor", MEAN, .adaptive = true, .spatial = 2)
// clang-format on

enum { GRADIENT, FORWARD_INPUT, INDICES = FORWARD_INPUT + 6 };
static wick_status backward_shape(wk_call *c) {
  pooling p;
  WK_TRY(read_pooling(c, &c->arg[FORWARD_INPUT], &p));
  WK_TRY(wk_expect_floats(c, "the gradient", &c->arg[GRADIENT].tensor.type));
  WK_TRY(wk_expect_sizes(c, "the gradient", &c->arg[GRADIENT].tensor.type, &p.result));
  WK_TRY(wk_expect_dtype(c, "indices", &c->arg[INDICES].tensor.type, WICK_INT64));
  WK_TRY(wk_expect_sizes(c, "indices", &c->arg[INDICES].tensor.type, &p.result));
  return wk_set_result(c, 0, &c->arg[FORWARD_INPUT].tensor.type);
}
static wick_status backward_run(wk_call *c) {
  const wk_tensor *gradient = &c->arg[GRADIENT].tensor, *indices = &c->arg[INDICES].tensor;
  const wk_tensor *out = &c->out[0].tensor;
  int row = out->type.rank - 2;
  int64_t height = out->type.size[row], width = out->type.size[row + 1];
  wk_copy_scalar(out, &(wk_arg){WK_INT, .i = 0});
  for (wk_batch at = wk_batch_of(&gradient->type, gradient->type.rank); at.more; wk_batch_next(&at)) {
    int64_t index = wk_load_int(WICK_INT64, indices->data, wk_offset(indices, at.index));
    if (index == -1) continue;
    WK_REQUIRE_OR(WICK_RUN_FAILED, c->err, index >= 0 && index / width < height,
                  "index %lld is outside the input", (long long)index);
    int64_t offset = index / width * out->stride[row] + index % width * out->stride[row + 1];
    for (int d = 0; d < row; d++) offset += at.index[d] * out->stride[d];
    wk_real value = wk_load_real(gradient->type.dtype, gradient->data, wk_offset(gradient, at.index));
    wk_store_real(out->type.dtype, out->data, offset, wk_load_real(out->type.dtype, out->data, offset) + value);
  }
  return WICK_OK;
}
const wk_op wk_op_max_pool2d_backward = {
    "aten::max_pool2d_with_indices_backward",
    "aten::max_pool2d_with_indices_backward.grad_input",
    "(Tensor grad_output, Tensor self, int[2] kernel_size, int[2] stride, int[2] padding, int[2] dilation, "
    "bool ceil_mode, Tensor indices) -> Tensor",
    backward_shape,
    backward_run,
    .detail = &max_pool2d_with_indices_kind};
