// Interpolation in one to three dimensions, as resizes of planes.
#include "ops/resize.h"

#include "passes/decompose/network.h"

// One axis: its new size or its scale factor, or both. What is absent is NULL or 0.
typedef struct {
  wk_val size;
  double factor;
} target;

typedef struct {
  wk_resize_mode mode;
  bool align_corners;
  target axes[3];
} resizing;

static wk_val factor_or_none(wk_builder *b, const target *t) {
  return t->factor > 0 ? wk_float(b, t->factor) : wk_none(b);
}

// Whether the factor says all that the size does.
static bool factor_suffices(wk_builder *b, const target *t, wk_dim from) {
  return t->factor > 0 && (!t->size || t->size->i == wk_scaled_size(b->sym, from, t->factor));
}

static wk_val resize_planes(wk_builder *b, wk_val x, const resizing *r, target height, target width) {
  wk_val none = wk_none(b), sizes = height.size ? WK_LIST_OF(b, height.size, width.size) : none;
  bool by_sizes = height.factor <= 0 && width.factor <= 0;
  bool by_factors =
      factor_suffices(b, &height, wk_size(b, x, 2)) && factor_suffices(b, &width, wk_size(b, x, 3));
  // ExecuTorch's kernel would round bytes differently.
  bool stock = r->mode == WK_RESIZE_NEAREST || (r->mode == WK_RESIZE_LINEAR && wk_is_float(x->type.dtype));
  if (stock && (by_sizes || by_factors)) {
    wk_val factors = by_factors ? WK_LIST_OF(b, height.factor, width.factor) : none;
    if (by_factors) sizes = none;
    return r->mode == WK_RESIZE_NEAREST ? WK_OP(b, upsample_nearest2d, x, sizes, factors)
                                        : WK_OP(b, upsample_bilinear2d, x, sizes, r->align_corners, factors);
  }
  return WK_OP(b, resize, x, sizes, r->align_corners, factor_or_none(b, &height), factor_or_none(b, &width),
               r->mode);
}

// Resizes dimension 2 alone, with all that follows it as the columns of a plane.
static wk_val resize_first_axis(wk_builder *b, wk_val x, const resizing *r) {
  wk_val planes = x->type.rank == 3 ? wk_unsqueeze(b, x, 3) : wk_join_from(b, x, 3);
  target same = {r->axes[0].size ? wk_int(b, wk_size(b, planes, 3)) : NULL, r->axes[0].factor > 0};
  planes = resize_planes(b, planes, r, r->axes[0], same);
  wk_type type = x->type;
  type.size[2] = wk_size(b, planes, 2);
  return wk_reshape_as(b, planes, &type);
}

// For a small image PyTorch's nearest resize ignores a factor that only keeps or doubles a size.
static target nearest_target(wk_builder *b, wk_val x, const resizing *r, int axis) {
  enum { SMALL_HALF_PERIMETER = 128 };
  target t = r->axes[axis];
  wk_dim to[2];
  for (int i = 0; i < 2; i++) {
    if (wk_dim_is_symbolic(b->sym, x->type.size[2 + i]) || r->axes[i].factor <= 0) return t;
    to[i] = r->axes[i].size ? r->axes[i].size->i : wk_scaled_size(NULL, x->type.size[2 + i], r->axes[i].factor);
  }
  if (wk_dim_may_be_less(b->sym, SMALL_HALF_PERIMETER, wk_dim_add(b->sym, to[0], to[1]))) return t;
  for (int times = 1; times <= 2; times++)
    if (to[axis] == wk_dim_mul(b->sym, x->type.size[2 + axis], times)) t.factor = times;
  return t;
}

static wk_val resize(wk_builder *b, wk_val x, const resizing *r) {
  if (x->type.rank == 3) return resize_first_axis(b, x, r);
  if (x->type.rank == 4 && r->mode == WK_RESIZE_NEAREST)
    return resize_planes(b, x, r, nearest_target(b, x, r, 0), nearest_target(b, x, r, 1));
  if (x->type.rank == 4) return resize_planes(b, x, r, r->axes[0], r->axes[1]);
  const wk_dim *size = x->type.size;
  wk_val y =
      WK_RESHAPE(b, wk_widen_half(b, x), size[0], wk_dim_mul(b->sym, size[1], size[2]), size[3], size[4]);
  y = resize_planes(b, y, r, r->axes[1], r->axes[2]);
  y = WK_RESHAPE(b, y, size[0], size[1], size[2], wk_size(b, y, 2), wk_size(b, y, 3));
  return wk_cast(b, resize_first_axis(b, y, r), x->type.dtype);
}

typedef struct {
  wk_resize_mode mode;
  int spatial;
} variant;

// The input and its new sizes come first, then align_corners unless the mode is a nearest one, and then the
// factors: as one list in the `.vec` forms, and one by one in the others.
static wk_val interpolate(wk_builder *b, const wk_val *in, bool listed) {
  const variant *v = b->detail;
  bool blends = v->mode >= WK_RESIZE_LINEAR;
  wk_val x = in[0], sizes = in[1];
  const wk_val *factors = &in[blends ? 3 : 2];
  if (x->type.rank != v->spatial + 2)
    wk_refuse(b, "the input has %d dimensions; needs %d", x->type.rank, v->spatial + 2);
  if (listed && wk_is_none(sizes) == wk_is_none(*factors))
    wk_refuse(b, "needs exactly one of output_size and scale_factors");
  if (listed) factors = wk_is_none(*factors) ? NULL : wk_per_axis(b, *factors, v->spatial)->item;
  resizing r = {v->mode, blends && wk_static_int(b, in[2])};
  for (int axis = 0; axis < v->spatial; axis++) {
    if (!wk_is_none(sizes)) r.axes[axis].size = wk_per_axis(b, sizes, v->spatial)->item[axis];
    if (factors && !wk_is_none(factors[axis])) r.axes[axis].factor = wk_static_real(b, factors[axis]);
  }
  return resize(b, x, &r);
}
static wk_val listed_factors(wk_builder *b, const wk_val *in) { return interpolate(b, in, true); }
static wk_val single_factors(wk_builder *b, const wk_val *in) { return interpolate(b, in, false); }

// The coordinates in [-1, 1] of `count` pixels.
static wk_val pixel_coordinates(wk_builder *b, wk_dim count, bool align_corners, wick_dtype dtype) {
  wk_dim last = wk_dim_sub(b->sym, count, 1);
  wk_val doubled = wk_cast(b, wk_sub(b, wk_mul(b, wk_iota(b, count), 2), last), dtype);
  return wk_div(b, doubled, align_corners ? wk_dim_max(b->sym, last, 1) : count);
}

// grid[n, z, y, x] = theta[n] (x, y, z, 1)
static wk_val affine_grid(wk_builder *b, const wk_val *in) {
  int spatial = in[1]->count - 2;
  if ((spatial != 2 && spatial != 3) || in[0]->type.rank != 3)
    wk_refuse(b, "needs a batch of 2-d or 3-d transforms");
  wk_val theta = wk_to_compute(b, in[0]);
  for (int axis = 0; axis < spatial; axis++) theta = wk_unsqueeze(b, theta, 1);
  wk_val grid = WK_OP(b, select, theta, -1, spatial);
  for (int i = 0; i < spatial; i++) {
    wk_val line =
        pixel_coordinates(b, in[1]->item[spatial + 1 - i]->i, wk_static_int(b, in[2]), theta->type.dtype);
    for (int after = 0; after <= i; after++) line = wk_unsqueeze(b, line, 1);
    grid = wk_add(b, grid, wk_mul(b, line, WK_OP(b, select, theta, -1, i)));
  }
  return wk_cast(b, grid, in[0]->type.dtype);
}

static wk_val grid_sampler(wk_builder *b, const wk_val *in) {
  return wk_call_op(b, in[0]->type.rank == 5 ? &wk_op_grid_sampler_3d : &wk_op_grid_sampler_2d, in, 5);
}

#define ALIGNED "bool align_corners, "
#define SCALES_1 "float? scales=None) -> Tensor"
#define SCALES_2 "float? scales_h=None, float? scales_w=None) -> Tensor"
#define SCALES_3 "float? scales_d=None, " SCALES_2
// clang-format off
#define BOTH_FORMS(name, mode, n, aligned)                                                               \
  {"aten::" name ".vec", "(Tensor input, SymInt[]? output_size, " aligned "float[]? scale_factors) -> Tensor", \
   listed_factors, &(const variant){WK_RESIZE_##mode, n}},                                               \
  {"aten::" name, "(Tensor self, SymInt[" #n "] output_size, " aligned SCALES_##n,                       \
   single_factors, &(const variant){WK_RESIZE_##mode, n}}
// clang-format on

const wk_composite wk_resize_composites[] = {
    BOTH_FORMS("upsample_nearest1d", NEAREST, 1, ""),
    BOTH_FORMS("upsample_nearest2d", NEAREST, 2, ""),
    BOTH_FORMS("upsample_nearest3d", NEAREST, 3, ""),
    BOTH_FORMS("_upsample_nearest_exact1d", NEAREST_EXACT, 1, ""),
    BOTH_FORMS("_upsample_nearest_exact2d", NEAREST_EXACT, 2, ""),
    BOTH_FORMS("_upsample_nearest_exact3d", NEAREST_EXACT, 3, ""),
    BOTH_FORMS("upsample_linear1d", LINEAR, 1, ALIGNED),
    BOTH_FORMS("upsample_bilinear2d", LINEAR, 2, ALIGNED),
    BOTH_FORMS("upsample_trilinear3d", LINEAR, 3, ALIGNED),
    BOTH_FORMS("upsample_bicubic2d", CUBIC, 2, ALIGNED),
    BOTH_FORMS("_upsample_bilinear2d_aa", LINEAR_ANTIALIASED, 2, ALIGNED),
    BOTH_FORMS("_upsample_bicubic2d_aa", CUBIC_ANTIALIASED, 2, ALIGNED),
    BOTH_FORMS("_upsample_lanczos2d_aa", LANCZOS_ANTIALIASED, 2, ALIGNED),
    {"aten::affine_grid_generator", "(Tensor theta, SymInt[] size, bool align_corners) -> Tensor", affine_grid},
    {"aten::grid_sampler",
     "(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor",
     grid_sampler},
    {0},
};

// ---- Into ExecuTorch's kernels: with fixed sizes, each tap is a gather and a product with tables ----

static wk_val resize_by_tables(wk_builder *b, wk_val x, int dim, const wk_resize_axis *axis) {
  wk_type index_type = {WICK_INT64, 1, {axis->to}}, weight_type = {WICK_FLOAT64, 4 - dim, {axis->to, 1}};
  int64_t *indices = WK_ARRAY(b->job, int64_t, axis->to);
  double *weights = WK_ARRAY(b->job, double, axis->to);
  wk_val sum = NULL;
  for (int64_t k = 0, most = 1; k < most; k++) {
    for (int64_t i = 0; i < axis->to; i++) {
      wk_taps taps = wk_taps_of(axis, i);
      if (taps.count > most) most = taps.count;
      indices[i] = wk_tap_index(axis, &taps, k < taps.count ? k : 0);
      weights[i] = k < taps.count ? wk_tap_weight(axis, &taps, k) : 0;
    }
    wk_val term = WK_OP(b, index_select, x, dim, wk_literal_tensor(b, &index_type, indices));
    if (axis->mode >= WK_RESIZE_LINEAR)
      term = wk_mul(b, term, wk_cast(b, wk_literal_tensor(b, &weight_type, weights), x->type.dtype));
    sum = sum ? wk_add(b, sum, term) : term;
  }
  return sum;
}

static wk_val resize_as_gathers(wk_builder *b, const wk_node *n) {
  enum { INPUT, ALIGN_CORNERS = 2, SCALES, MODE = SCALES + 2, MAX_SIZE = 1 << 20 };
  wk_val x = wk_widen_half(b, n->in[INPUT]);
  wk_resize_mode mode = (wk_resize_mode)wk_static_int(b, n->in[MODE]);
  if (mode >= WK_RESIZE_LINEAR && !wk_is_float(x->type.dtype)) return WK_KEEP;
  for (int dim = 3; dim >= 2; dim--) {
    wk_val scale = n->in[SCALES + dim - 2];
    wk_resize_axis axis = {mode,
                           x->type.size[dim],
                           n->out[0]->type.size[dim],
                           wk_is_none(scale) ? 0 : wk_static_real(b, scale),
                           wk_static_int(b, n->in[ALIGN_CORNERS]),
                           x->type.dtype};
    if (wk_dim_is_symbolic(b->sym, axis.from) || wk_dim_is_symbolic(b->sym, axis.to)) return WK_KEEP;
    if (axis.from > MAX_SIZE || axis.to > MAX_SIZE) return WK_KEEP;
    x = resize_by_tables(b, x, dim, &axis);
  }
  return wk_cast(b, x, n->out[0]->type.dtype);
}

const wk_rule wk_resize_decompositions[] = {
    {"resize -> weighted gathers", &wk_op_resize, resize_as_gathers},
    {0},
};
