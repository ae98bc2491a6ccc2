// Convolutions, and linear layers as convolutions of one pixel.
#include <float.h>
#include <math.h>

#include "backends/tosa/lower/recipe.h"
#include "graph/constant.h"
#include "passes/quantise/roles.h"

enum { INPUT, WEIGHT, BIAS, STRIDE, PADDING, DILATION };
// A sum of this many products of bytes, with a bias of this size, stays within what RESCALE takes.
enum { DEEPEST_SUM = 1 << 16, LARGEST_BIAS = 1 << 28 };

typedef struct {
  tosa_view weight; // [out, in of one group, height, width]
  tosa_view bias;
  double *scales; // of each channel's sums, in integers
} filter;

// A 1-d convolution, or a linear layer, is one of height 1.
static tosa_view as_planes(tosa_view x) {
  const int64_t *size = x.type.size;
  return x.type.rank == 4 ? x : TOSA_RESHAPED(x, size[0], size[1], 1, x.type.rank == 3 ? size[2] : 1);
}

static tosa_window window_of(const wk_node *n) {
  tosa_window window = {{1, 1}, {1, 1}, {1, 1}, {0}};
  const wk_type *weight = &n->in[WEIGHT]->type;
  for (int d = 2; d < weight->rank; d++) {
    int64_t axis = d + 2 - weight->rank;
    window.kernel[axis] = weight->size[d];
    window.stride[axis] = tosa_item(n->in[STRIDE], d - 2);
    window.dilation[axis] = weight->size[d] == 1 ? 1 : tosa_item(n->in[DILATION], d - 2);
    window.padding[2 * axis] = tosa_item(n->in[PADDING], d - 2);
  }
  return window;
}

// A transposed convolution keeps its weight as [in, out of one group, ...].
static tosa_view outputs_first(const wk_node *n, tosa_view weight) {
  weight = as_planes(weight);
  if (!wk_is_transposed(n)) return weight;
  const int64_t groups = wk_groups_of(n), *size = weight.type.size;
  tosa_view grouped =
      tosa_swap(TOSA_RESHAPED(weight, groups, size[0] / groups, size[1], size[2], size[3]), 1, 2);
  return TOSA_RESHAPED(grouped, groups * size[1], size[0] / groups, size[2], size[3]);
}

static tosa_view bias_of(const tosa_call *c, int64_t channels) {
  if (!wk_is_none(c->n->in[BIAS])) return tosa_in(c, BIAS);
  wk_type type = {WICK_FLOAT32, 1, {channels}};
  void *zeros;
  tosa_tensor *bias = tosa_new_constant(c->w, &type, &zeros);
  memset(zeros, 0, wk_type_bytes(&type));
  return tosa_row_major(c->w, bias, &type);
}

static filter float_filter(const tosa_call *c) {
  tosa_view weight = outputs_first(c->n, tosa_in(c, WEIGHT));
  return (filter){weight, bias_of(c, weight.type.size[0])};
}

// Where a channel's weights are so small that its bias would overflow, they move to a coarser grid.
static filter integer_filter(const tosa_call *c, double input_scale) {
  wk_quantised_weight quantised;
  (void)wk_is_quantised_weight(c->n->in[WEIGHT], &quantised);
  tosa_view weight = outputs_first(c->n, tosa_constant(c, quantised.integers, WICK_INT8));
  weight = tosa_view_like(weight, tosa_arrange(weight, TOSA_ROW_MAJOR), TOSA_ROW_MAJOR, 4);
  int64_t channels = weight.type.size[0], depth = tosa_count(weight) / channels;
  tosa_view scales = tosa_constant(c, quantised.scales, WICK_FLOAT32), reals = bias_of(c, channels);
  void *biases;
  tosa_tensor *bias = tosa_new_constant(c->w, &(wk_type){WICK_INT32, 1, {channels}}, &biases);
  filter f = {weight, tosa_row_major(c->w, bias, &bias->type), WK_ARRAY(c->w->job, double, channels)};
  for (int64_t o = 0; o < channels; o++) {
    double own = input_scale * tosa_real_at(scales, o % tosa_count(scales));
    double real = tosa_real_at(reals, o % tosa_count(reals));
    f.scales[o] = fmax(fmax(own, fabs(real) / LARGEST_BIAS), DBL_MIN);
    wk_store_real(WICK_INT32, biases, o, nearbyint(real / f.scales[o]));
    int8_t *row = (int8_t *)weight.tensor->data + o * depth;
    for (int64_t k = 0; f.scales[o] != own && k < depth; k++)
      wk_store_real(WICK_INT8, row, k, nearbyint(row[k] * own / f.scales[o]));
  }
  return f;
}

// Makes `count` channels from `first`.
static tosa_view apply_part(const tosa_call *c, tosa_op op, tosa_view image, const filter *f, int64_t first,
                            int64_t count, const int64_t *out) {
  tosa_window window = window_of(c->n);
  tosa_view weight = tosa_narrow(f->weight, 0, first, count);
  tosa_order order = TOSA_CHANNELS_LAST;
  if (op == TOSA_DEPTHWISE_CONV2D) {
    int64_t channels = image.type.size[1];
    weight = TOSA_RESHAPED(weight, channels, count / channels, window.kernel[0], window.kernel[1]);
    order = (tosa_order){{2, 3, 0, 1}};
  }
  tosa_tensor *bias = tosa_arrange(tosa_narrow(f->bias, 0, first, count), TOSA_ROW_MAJOR);
  tosa_view sums = tosa_convolve(op, image, tosa_arrange(weight, order), bias, window, out);
  return c->is_integer ? tosa_narrow_channels(sums, f->scales + first, c->grid) : sums;
}

static tosa_view apply_filter(const tosa_call *c, tosa_view image, const int64_t *out) {
  filter f = c->is_integer ? integer_filter(c, image.scale) : float_filter(c);
  int64_t groups = wk_groups_of(c->n), reads = f.weight.type.size[1], makes = f.weight.type.size[0] / groups;
  tosa_op op = wk_is_transposed(c->n) ? TOSA_TRANSPOSE_CONV2D : TOSA_CONV2D;
  if (op == TOSA_CONV2D && groups > 1 && reads == 1)
    return apply_part(c, TOSA_DEPTHWISE_CONV2D, image, &f, 0, groups * makes, out);
  image = tosa_view_like(image, tosa_arrange(image, TOSA_CHANNELS_LAST), TOSA_CHANNELS_LAST, 4);
  tosa_view *parts = WK_ARRAY(c->w->job, tosa_view, groups);
  for (int64_t g = 0; g < groups; g++)
    parts[g] = apply_part(c, op, tosa_narrow(image, 1, g * reads, reads), &f, g * makes, makes, out);
  return tosa_concat(parts, (int)groups, 1);
}

static tosa_view convolution(const tosa_call *c) {
  const wk_type *type = &c->n->out[0]->type;
  int64_t out[] = {type->rank == 4 ? type->size[2] : 1, type->size[type->rank - 1]};
  return apply_filter(c, as_planes(tosa_in(c, INPUT)), out);
}

// The rows are the pixels of one image, in whatever order they lie.
static tosa_view linear(const tosa_call *c) {
  tosa_view x = tosa_in(c, INPUT);
  int last = x.type.rank - 1;
  tosa_order order = x.order;
  for (int i = tosa_axis(order, last); i < last; i++) order.at[i] = order.at[i + 1];
  order.at[last] = last;
  wk_type placed = tosa_type_in(&x.type, order);
  int64_t depth = placed.size[last], width = last > 0 ? placed.size[last - 1] : 1;
  int64_t out[] = {tosa_count(x) / depth / width, width};
  tosa_view rows = tosa_view_like(x, tosa_arrange(x, order), TOSA_ROW_MAJOR, placed.rank);
  tosa_view y =
      apply_filter(c, tosa_permute(TOSA_RESHAPED(rows, 1, out[0], out[1], depth), (int[]){0, 3, 1, 2}), out);
  y.type = c->n->out[0]->type;
  y.type.dtype = y.tensor->type.dtype;
  y.order = order;
  return y;
}

static bool is_known(wk_val v) {
  const wk_node *dequantise = wk_made_by(v, &wk_op_dequantise);
  return (dequantise ? dequantise->in[0] : v)->constant != NULL;
}

static wick_status check_filter(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  wk_val weight = n->in[WEIGHT], bias = n->in[BIAS];
  int axis = wk_is_transposed(n);
  int64_t channels = weight->type.size[axis] * (axis ? wk_groups_of(n) : 1);
  WK_REQUIRE_SUPPORT(why, wk_is_none(bias) || (bias->type.rank == 1 && bias->type.size[0] == channels),
                     "the bias is %s; needs one value for each of %lld channels (add it afterwards)",
                     wk_type_text(NULL, &bias->type).text, (long long)channels);
  if (!is_integer) return WICK_OK;
  WK_REQUIRE_SUPPORT(
      why, weight->constant && (wk_is_none(bias) || is_known(bias)),
      "the weight or bias is computed at run time; the integer profile needs constants (use matmul)");
  WK_REQUIRE_SUPPORT(why, !n->in[INPUT]->constant,
                     "the input is a float constant; needs it quantised (use --quantize int8)");
  int64_t depth = wk_numel(NULL, &weight->type) / channels;
  WK_REQUIRE_SUPPORT(why, depth <= DEEPEST_SUM,
                     "each output sums %lld products; the limit in int32 is %d (split the layer)",
                     (long long)depth, DEEPEST_SUM);
  wk_quantised_weight quantised;
  if (!wk_is_quantised_weight(weight, &quantised) || quantised.axis == axis) return WICK_OK;
  wk_elements scales = wk_read_constant(g->job, quantised.scales);
  bool is_one_scale = true;
  for (int64_t i = 1; i < scales.tensor.type.size[0]; i++)
    is_one_scale &=
        *(float *)wk_element(&scales.tensor, i * scales.tensor.stride[0]) == *(float *)scales.tensor.data;
  wk_release_constant(g->job, &scales);
  WK_REQUIRE_SUPPORT(
      why, is_one_scale,
      "the weight has a scale along dimension %d; needs one along its outputs, %d (use --quantize int8)",
      quantised.axis, axis);
  return WICK_OK;
}

static wick_status check_linear(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  WK_REQUIRE_SUPPORT(why, n->in[WEIGHT]->type.rank == 2,
                     "the weight has rank %d; needs a matrix (unsqueeze it)", n->in[WEIGHT]->type.rank);
  return check_filter(g, n, is_integer, why);
}

static wick_status check_transposed(const tosa_window *window, wick_error *why) {
  for (int64_t axis = 0; axis < 2; axis++) {
    WK_REQUIRE_SUPPORT(why, window->dilation[axis] == 1,
                       "it is transposed with dilation %lld; the limit is 1 (upsample, then convolve)",
                       (long long)window->dilation[axis]);
    WK_REQUIRE_SUPPORT(
        why, window->padding[2 * axis] < window->kernel[axis],
        "it is transposed with padding %lld; the limit for this kernel is %lld (crop the result)",
        (long long)window->padding[2 * axis], (long long)window->kernel[axis] - 1);
  }
  return WICK_OK;
}

static wick_status check_convolution(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  int spatial = n->in[WEIGHT]->type.rank - 2;
  WK_REQUIRE_SUPPORT(why, spatial <= 2, "it is %d-d; the limit is 2-d (convolve planes, then depth)", spatial);
  tosa_window window = window_of(n);
  WK_TRY(tosa_check_window(&window, why));
  if (wk_is_transposed(n)) WK_TRY(check_transposed(&window, why));
  return check_filter(g, n, is_integer, why);
}

const tosa_recipe tosa_convolution_recipes[] = {
    {&wk_op_convolution, convolution, convolution, check_convolution, TOSA_WEIGHTED},
    {&wk_op_linear, linear, linear, check_linear, TOSA_WEIGHTED},
    {0},
};
