// Pools and means.
#include "backends/cortex_m/lower/lower.h"
#include "ops/cortex_m/image.h"

enum { INPUT, KERNEL, STRIDE, PADDING };
enum { DILATION = PADDING + 1, MAX_CEIL_MODE };
enum { CEIL_MODE = PADDING + 1, COUNTS_PADDING, DIVISOR };
enum { MOST_ONES = 1 << 16 }; // bytes of weights that an average may spend on rounding only once

static wick_status check_image(const wk_node *n, int spatial, wick_error *why) {
  int rank = n->in[INPUT]->type.rank;
  WK_REQUIRE(why, spatial <= 2 && rank == spatial + 2,
             "it pools %d of %d dimensions; needs a batch, channels, and 1 or 2 to pool", spatial, rank);
  return WICK_OK;
}

static wick_status check_pool(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_TRY(check_image(n, n->in[KERNEL]->count, why));
  WK_TRY(wk_check_window_list(g, "kernel size", n->in[KERNEL], why));
  WK_TRY(wk_check_window_list(g, "stride", n->in[STRIDE], why));
  return wk_check_window_list(g, "padding", n->in[PADDING], why);
}

static bool is_all(wk_val list, wk_dim value) {
  for (int i = 0; i < list->count; i++)
    if (list->item[i]->i != value) return false;
  return true;
}

static wick_status check_max(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_REQUIRE(why, is_all(n->in[DILATION], 1), "it is dilated; needs a dilation of 1");
  return check_pool(g, n, why);
}

typedef struct {
  wk_val kernel, stride, padding;
  bool ceil_mode;
} window;

static window window_of(wk_builder *b, const wk_node *n, int ceil_mode) {
  int spatial = n->in[KERNEL]->count;
  return (window){wk_image_pair(b, n->in[KERNEL], spatial, 1),
                  wk_image_pair(b, n->in[n->in[STRIDE]->count ? STRIDE : KERNEL], spatial, 1),
                  wk_image_pair(b, n->in[PADDING], spatial, 0), n->in[ceil_mode]->i != 0};
}

static wk_int8s lower_max(wk_builder *b, const wk_node *n, wk_grid wanted) {
  (void)wanted;
  wk_int8s x = wk_integers_of(n->in[INPUT]);
  window w = window_of(b, n, MAX_CEIL_MODE);
  wk_val y =
      WK_OP(b, cortex_m_max_pool_nhwc, wk_to_image(b, x.q), w.kernel, w.stride, w.padding, WK_LIST_OF(b, 1, 1),
            w.ceil_mode, x.grid.zero_point, x.grid.zero_point, x.grid.min, x.grid.max);
  return (wk_int8s){wk_from_image(b, y, x.q->type.rank), x.grid};
}

static wk_val filled(wk_builder *b, wk_type type, int32_t value) {
  return wk_dense_literal(
      b, wk_expand(b, wk_cast(b, wk_literal_tensor(b, &(wk_type){WICK_INT32}, &value), type.dtype), type.size,
                   type.rank));
}

// The pool's kernel keeps its input's grid, which is coarse for a mean, and never counts padding. A depthwise
// convolution with weights of 1 has neither fault.
static wk_int8s average(wk_builder *b, wk_int8s image, window w, bool counts_padding, wk_grid wanted) {
  wk_dim height = w.kernel->item[0]->i, width = w.kernel->item[1]->i, channels = image.q->type.size[WK_C];
  bool padded = !is_all(w.padding, 0), same_grid = image.grid.scale == wanted.scale;
  bool affordable =
      !wk_dim_is_symbolic(b->sym, channels) && wk_dim_mul(NULL, height * width, channels) <= MOST_ONES;
  if (!w.ceil_mode && affordable && (padded ? counts_padding : !same_grid)) {
    wk_fixed_scale scale = wk_fixed_scale_of(image.grid.scale / (double)(height * width) / wanted.scale);
    wk_type each = {WICK_INT32, 1, {channels}};
    wk_val ones = filled(b, (wk_type){WICK_INT8, 4, {1, height, width, channels}}, 1);
    return (wk_int8s){wk_call_filter(b, &wk_op_cortex_m_depthwise_nhwc, image, ones, wk_none(b),
                                     WK_LIST_OF(b, w.stride, w.padding, WK_LIST_OF(b, 1, 1), 1),
                                     filled(b, each, scale.multiplier), filled(b, each, scale.shift), wanted),
                      wanted};
  }
  if (padded && counts_padding) {
    wk_val rows = w.padding->item[0], columns = w.padding->item[1];
    image.q = WK_OP(b, constant_pad, image.q, WK_LIST_OF(b, 0, 0, columns, columns, rows, rows),
                    image.grid.zero_point);
    w.padding = WK_LIST_OF(b, 0, 0);
  }
  wk_fixed_scale one = wk_fixed_scale_of(1); // the scale cancels out
  image.q = WK_OP(b, cortex_m_average_nhwc, image.q, w.kernel, w.stride, w.padding, w.ceil_mode,
                  image.grid.zero_point, one.multiplier, one.shift, wk_no_scratch(b));
  return (wk_int8s){image.q, wk_with_full_range(image.grid)};
}

static wk_int8s average_of_input(wk_builder *b, const wk_node *n, window w, bool counts_padding,
                                 wk_grid wanted) {
  wk_int8s x = wk_integers_of(n->in[INPUT]);
  wk_int8s y = average(b, (wk_int8s){wk_to_image(b, x.q), x.grid}, w, counts_padding, wanted);
  return (wk_int8s){wk_from_image(b, y.q, x.q->type.rank), y.grid};
}

static wick_status check_average(const wk_graph *g, const wk_node *n, wick_error *why) {
  WK_REQUIRE(why, wk_is_none(n->in[DIVISOR]), "it has a divisor_override; needs none");
  WK_REQUIRE(why, !n->in[CEIL_MODE]->i || !n->in[COUNTS_PADDING]->i || is_all(n->in[PADDING], 0),
             "it has ceil_mode and counts its padding; needs only one of the two");
  return check_pool(g, n, why);
}

static wk_int8s lower_average(wk_builder *b, const wk_node *n, wk_grid wanted) {
  return average_of_input(b, n, window_of(b, n, CEIL_MODE), n->in[COUNTS_PADDING]->i, wanted);
}

static wick_status check_extent(const wk_graph *g, wk_dim extent, wick_error *why) {
  WK_REQUIRE(why, !wk_dim_is_symbolic(g->sym, extent), "it averages over a dynamic size; needs a fixed one");
  WK_REQUIRE(why, extent > 0 && extent <= WK_MOST_IN_WINDOW, "it averages over %lld in a row; needs 1 to %d",
             (long long)extent, WK_MOST_IN_WINDOW);
  return WICK_OK;
}

static wick_status check_adaptive(const wk_graph *g, const wk_node *n, wick_error *why) {
  const wk_type *in = &n->in[INPUT]->type, *out = &n->out[0]->type;
  WK_TRY(check_image(n, n->in[1]->count, why));
  for (int d = 2; d < in->rank; d++) {
    WK_TRY(check_extent(g, in->size[d], why));
    WK_REQUIRE(why, out->size[d] > 0 && in->size[d] % out->size[d] == 0,
               "it pools %lld to %s; needs a size that divides the input's", (long long)in->size[d],
               wk_dim_text(g->sym, out->size[d]).text);
  }
  return WICK_OK;
}

static window tiles_of(wk_builder *b, wk_dim height, wk_dim width) {
  wk_val size = WK_LIST_OF(b, height, width);
  return (window){size, size, WK_LIST_OF(b, 0, 0)};
}

static wk_int8s lower_adaptive(wk_builder *b, const wk_node *n, wk_grid wanted) {
  wk_val x = n->in[INPUT], y = n->out[0];
  wk_dim height = x->type.rank == 4 ? x->type.size[2] / y->type.size[2] : 1;
  return average_of_input(b, n, tiles_of(b, height, wk_size(b, x, -1) / wk_size(b, y, -1)), false, wanted);
}

// A mean's input as [outer, extent, inner]. False unless the dimensions that it averages are neighbours.
static bool split_mean(wk_symbols *sym, const wk_node *n, wk_dim parts[3], int *first) {
  const wk_type *type = &n->in[INPUT]->type;
  unsigned dims = n->in[1]->count ? 0 : ~0U;
  for (int i = 0; i < n->in[1]->count && type->rank; i++)
    dims |= 1U << (n->in[1]->item[i]->i + type->rank) % type->rank;
  parts[0] = parts[1] = parts[2] = 1;
  *first = 0;
  for (int d = 0, part = 0; d < type->rank; d++) {
    if ((dims >> d & 1) != (part == 1) && ++part == 1) *first = d;
    if (part > 2) return false;
    parts[part] = wk_dim_mul(sym, parts[part], type->size[d]);
  }
  return true;
}

static wick_status check_mean(const wk_graph *g, const wk_node *n, wick_error *why) {
  wk_dim parts[3];
  int first;
  WK_REQUIRE(why, split_mean(g->sym, n, parts, &first),
             "the dimensions that it averages are apart; needs neighbours");
  WK_REQUIRE(why, parts[2] != 0, "its input is empty");
  return check_extent(g, parts[1], why);
}

static wk_int8s lower_mean(wk_builder *b, const wk_node *n, wk_grid wanted) {
  wk_dim parts[3];
  int first;
  split_mean(b->sym, n, parts, &first);
  wk_int8s x = wk_integers_of(n->in[INPUT]);
  wk_val image = wk_made_channels_first(x.q);
  if (image && first == 2 && parts[2] == 1)
    x.q = WK_RESHAPE(b, image, x.q->type.size[0], 1, parts[1], x.q->type.size[1]);
  else
    x.q = WK_RESHAPE(b, x.q, parts[0], 1, parts[1], parts[2]);
  x = average(b, x, tiles_of(b, 1, parts[1]), false, wanted);
  return (wk_int8s){wk_reshape(b, x.q, n->out[0]->type.size, n->out[0]->type.rank), x.grid};
}

const wk_int8_rule wk_int8_pool_rules[] = {
    {&wk_op_max_pool, check_max, NULL, lower_max},
    {&wk_op_avg_pool, check_average, NULL, lower_average},
    {&wk_op_adaptive_avg_pool, check_adaptive, NULL, lower_adaptive},
    {&wk_op_mean, check_mean, NULL, lower_mean},
    {0},
};
