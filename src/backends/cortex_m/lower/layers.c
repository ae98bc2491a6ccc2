// Convolutions, linear layers and matrix products.
#include <math.h>

#include "backends/cortex_m/lower/lower.h"
#include "graph/constant.h"
#include "ops/cortex_m/image.h"
#include "passes/quantise/roles.h"

enum { INPUT, WEIGHT, BIAS, STRIDE, PADDING, DILATION, TRANSPOSED, OUTPUT_PADDING };

static wick_status check_layer(const wk_graph *g, const wk_node *n, wick_error *why) {
  (void)g;
  wk_val weight = n->in[WEIGHT], bias = n->in[BIAS];
  WK_REQUIRE(why, weight->constant, "its weight is computed at run time; needs a constant");
  WK_REQUIRE(why, weight->type.rank >= 2 && wk_numel(NULL, &weight->type) > 0,
             "its weight is %s; needs a matrix that has elements", wk_type_text(NULL, &weight->type).text);
  WK_REQUIRE(why, wk_is_none(bias) || bias->constant, "its bias is computed at run time; needs a constant");
  WK_REQUIRE(why,
             n->op != &wk_op_linear || wk_is_none(bias) ||
                 (bias->type.rank == 1 && bias->type.size[0] == weight->type.size[0]),
             "its bias is %s; needs one for each output", wk_type_text(NULL, &bias->type).text);
  return WICK_OK;
}

static wick_status check_convolution(const wk_graph *g, const wk_node *n, wick_error *why) {
  const wk_type *weight = &n->in[WEIGHT]->type;
  WK_TRY(check_layer(g, n, why));
  WK_REQUIRE(why, weight->rank <= 4, "it has %d spatial dimensions; needs 1 or 2", weight->rank - 2);
  WK_REQUIRE(why, n->in[INPUT]->type.rank == weight->rank, "its input has no batch dimension; needs one");
  WK_REQUIRE(why, weight->size[2] <= WK_MOST_IN_WINDOW && weight->size[weight->rank - 1] <= WK_MOST_IN_WINDOW,
             "its weight is %s; needs sides of at most %d", wk_type_text(NULL, weight).text, WK_MOST_IN_WINDOW);
  WK_REQUIRE(why, !wk_is_transposed(n) || wk_groups_of(n) == 1, "it is transposed and has %lld groups; needs 1",
             (long long)wk_groups_of(n));
  WK_TRY(wk_check_window_list(g, "stride", n->in[STRIDE], why));
  WK_TRY(wk_check_window_list(g, "padding", n->in[PADDING], why));
  WK_TRY(wk_check_window_list(g, "output padding", n->in[OUTPUT_PADDING], why));
  return wk_check_window_list(g, "dilation", n->in[DILATION], why);
}

// For each output channel: what one step of its sum stands for, and its bias in such steps.
typedef struct {
  wk_quantised_weight weight;
  wk_dim count;
  double *steps, *biases;
} channels;

static channels channels_of(wk_job *job, const wk_node *n) {
  channels c;
  wk_is_quantised_weight(n->in[WEIGHT], &c.weight);
  c.count = c.weight.scales->type.size[0];
  c.steps = WK_ARRAY(job, double, c.count);
  c.biases = WK_ARRAY(job, double, c.count);
  wk_write_constant(job, c.weight.scales, WICK_FLOAT64, c.steps);
  if (!wk_is_none(n->in[BIAS])) wk_write_constant(job, n->in[BIAS], WICK_FLOAT64, c.biases);
  for (wk_dim i = 0; i < c.count; i++) {
    c.steps[i] *= wk_integers_of(n->in[INPUT]).grid.scale;
    if (c.biases[i] != 0) c.biases[i] = nearbyint(c.biases[i] / c.steps[i]);
  }
  return c;
}

// The largest sum of products, each of which is at most 255 * 128.
static double largest_sum(wk_dim depth) { return (double)depth * UINT8_MAX * -INT8_MIN; }

static wick_status check_weight(const wk_graph *g, const wk_node *n, wick_error *why) {
  wk_quantised_weight weight;
  WK_REQUIRE(why, wk_is_quantised_weight(n->in[WEIGHT], &weight), "its weight is float32; needs int8");
  WK_REQUIRE(why, weight.group == 0 && weight.axis == wk_is_transposed(n),
             "its weight's scales are by groups or by inputs; needs one for each output channel");
  WK_REQUIRE(why, !weight.zero_points, "its weight has zero points; needs a symmetric one");
  channels c = channels_of(g->job, n);
  wk_dim depth = wk_numel(NULL, &weight.integers->type) / c.count;
  for (wk_dim i = 0; i < c.count; i++)
    WK_REQUIRE(why, c.steps[i] >= 0, "channel %lld has a scale that is negative or NaN", (long long)i);
  for (wk_dim i = 0; i < c.count; i++)
    WK_REQUIRE(why, fabs(c.biases[i]) + largest_sum(depth) <= INT32_MAX,
               "channel %lld adds %lld products to a bias of %g steps; needs a sum that fits in int32",
               (long long)i, (long long)depth, c.biases[i]);
  return WICK_OK;
}

typedef struct {
  wk_val biases, multipliers, shifts; // int32 constants
  wk_fixed_scale first;
  bool all_alike;
} requantising;

static requantising requantise(wk_builder *b, const channels *c, wk_grid to) {
  wk_type type = {WICK_INT32, 1, {c->count}};
  int32_t *biases = WK_ARRAY(b->job, int32_t, 3 * c->count), *multipliers = biases + c->count,
          *shifts = multipliers + c->count;
  bool all_alike = true;
  for (wk_dim i = 0; i < c->count; i++) {
    wk_fixed_scale scale = wk_fixed_scale_of(c->steps[i] / to.scale);
    biases[i] = (int32_t)c->biases[i];
    multipliers[i] = scale.multiplier;
    shifts[i] = scale.shift;
    all_alike &= c->steps[i] == c->steps[0];
  }
  return (requantising){wk_literal_tensor(b, &type, biases),
                        wk_literal_tensor(b, &type, multipliers),
                        wk_literal_tensor(b, &type, shifts),
                        {multipliers[0], shifts[0]},
                        all_alike};
}

wk_val wk_call_filter(wk_builder *b, const wk_op *op, wk_int8s image, wk_val weight, wk_val biases,
                      wk_val window, wk_val multipliers, wk_val shifts, wk_grid to) {
  WK_VEC(wk_val) in = {0};
  wk_val first = WK_LIST_OF(b, image.q, weight, biases);
  wk_val last = WK_LIST_OF(b, -image.grid.zero_point, to.zero_point, multipliers, shifts, to.min, to.max,
                           wk_no_scratch(b));
  const wk_val lists[] = {first, window, last};
  for (size_t i = 0; i < WK_COUNT(lists); i++)
    for (int k = 0; k < lists[i]->count; k++) WK_PUSH(b->job, in, lists[i]->item[k]);
  if (op == &wk_op_cortex_m_transposed_conv_nhwc) WK_PUSH(b->job, in, wk_no_scratch(b));
  return wk_call_op(b, op, in.at, (int)in.count);
}

static wk_int8s lower_convolution(wk_builder *b, const wk_node *n, wk_grid wanted) {
  channels c = channels_of(b->job, n);
  requantising r = requantise(b, &c, wanted);
  wk_int8s x = wk_integers_of(n->in[INPUT]);
  wk_val weight = c.weight.integers;
  int spatial = weight->type.rank - 2;
  if (spatial == 1) weight = wk_unsqueeze(b, weight, 2);
  wk_val stride = wk_image_pair(b, n->in[STRIDE], spatial, 1),
         padding = wk_image_pair(b, n->in[PADDING], spatial, 0),
         dilation = wk_image_pair(b, n->in[DILATION], spatial, 1);
  const wk_op *op = &wk_op_cortex_m_conv_nhwc;
  wk_val window = WK_LIST_OF(b, stride, padding, dilation);
  if (wk_is_transposed(n)) {
    op = &wk_op_cortex_m_transposed_conv_nhwc;
    window = WK_LIST_OF(b, stride, padding, wk_image_pair(b, n->in[OUTPUT_PADDING], spatial, 0), dilation);
  } else if (wk_groups_of(n) > 1 && weight->type.size[1] == 1) {
    op = &wk_op_cortex_m_depthwise_nhwc;
    window = WK_LIST_OF(b, stride, padding, dilation, c.count / wk_groups_of(n));
  }
  weight = wk_dense_literal(b, wk_permute(b, weight,
                                          op == &wk_op_cortex_m_conv_nhwc ? (const int64_t[]){0, 2, 3, 1}
                                                                          : (const int64_t[]){1, 2, 3, 0}));
  x.q = wk_to_image(b, x.q);
  wk_val y = wk_call_filter(b, op, x, weight, r.biases, window, r.multipliers, r.shifts, wanted);
  return (wk_int8s){wk_from_image(b, y, spatial + 2), wanted};
}

// The product of the sizes before the last `kept`.
static wk_dim leading_count(wk_builder *b, wk_type type, int kept) {
  type.rank -= kept;
  return wk_numel(b->sym, &type);
}

// cortex_m::quantized_linear has one scale, so a layer with one for each channel is a convolution of one tap.
static wk_int8s lower_linear(wk_builder *b, const wk_node *n, wk_grid wanted) {
  channels c = channels_of(b->job, n);
  requantising r = requantise(b, &c, wanted);
  wk_int8s x = wk_integers_of(n->in[INPUT]);
  wk_val weight = c.weight.integers;
  if (r.all_alike)
    return (wk_int8s){WK_OP(b, cortex_m_linear, x.q, wk_dense_literal(b, weight), r.biases, wk_none(b),
                            -x.grid.zero_point, 0, wanted.zero_point, WK_LIST_OF(b, r.first.multiplier),
                            WK_LIST_OF(b, r.first.shift), wanted.max, wanted.min),
                      wanted};
  wk_dim depth = weight->type.size[1];
  x.q = WK_RESHAPE(b, x.q, leading_count(b, x.q->type, 1), 1, 1, depth);
  wk_val ones = WK_LIST_OF(b, 1, 1), window = WK_LIST_OF(b, ones, WK_LIST_OF(b, 0, 0), ones);
  weight = wk_dense_literal(b, WK_RESHAPE(b, weight, c.count, 1, 1, depth));
  wk_val y = wk_call_filter(b, &wk_op_cortex_m_conv_nhwc, x, weight, r.biases, window, r.multipliers, r.shifts,
                            wanted);
  return (wk_int8s){wk_reshape(b, y, n->out[0]->type.size, n->out[0]->type.rank), wanted};
}

static wick_status check_product(const wk_graph *g, const wk_node *n, wick_error *why) {
  const wk_type *left = &n->in[0]->type, *right = &n->in[1]->type;
  bool same_batch = left->rank == right->rank && left->rank >= 2 &&
                    memcmp(left->size, right->size, (size_t)(left->rank - 2) * sizeof(wk_dim)) == 0;
  WK_REQUIRE(why, same_batch, "it multiplies %s by %s; needs matrices in batches of the same sizes",
             wk_type_text(g->sym, left).text, wk_type_text(g->sym, right).text);
  wk_range depth = wk_dim_range(g->sym, left->size[left->rank - 1]);
  WK_REQUIRE(why, depth.min > 0 && depth.max <= INT32_MAX / (UINT8_MAX * UINT8_MAX),
             "it adds %s products; needs 1 to %d, so that the sum fits in int32",
             wk_dim_text(g->sym, left->size[left->rank - 1]).text, INT32_MAX / (UINT8_MAX * UINT8_MAX));
  return WICK_OK;
}

static wk_val as_batch(wk_builder *b, wk_val x) {
  return WK_RESHAPE(b, x, leading_count(b, x->type, 2), wk_size(b, x, -2), wk_size(b, x, -1));
}

static wk_int8s lower_product(wk_builder *b, const wk_node *n, wk_grid wanted) {
  wk_int8s left = wk_integers_of(n->in[0]), right = wk_integers_of(n->in[1]);
  wk_val turned = as_batch(b, wk_transpose(b, right.q, -1, -2));
  wk_fixed_scale scale = wk_fixed_scale_of((double)left.grid.scale * right.grid.scale / wanted.scale);
  wk_val y = WK_OP(b, cortex_m_batch_matmul, as_batch(b, left.q), -left.grid.zero_point,
                   turned->constant ? wk_dense_literal(b, turned) : turned, -right.grid.zero_point,
                   wanted.zero_point, scale.multiplier, scale.shift, wk_no_scratch(b));
  return (wk_int8s){wk_reshape(b, y, n->out[0]->type.size, n->out[0]->type.rank), wk_with_full_range(wanted)};
}

const wk_int8_rule wk_int8_layer_rules[] = {
    {&wk_op_convolution, check_convolution, check_weight, lower_convolution},
    {&wk_op_linear, check_layer, check_weight, lower_linear},
    {&wk_op_matmul, check_product, NULL, lower_product},
    {0},
};
