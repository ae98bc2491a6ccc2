// Pooling of [batch, channel, width] and [batch, channel, height, width].
#include "backends/tosa/lower/recipe.h"

enum { SELF, KERNEL, STRIDE, PADDING, DILATION, COUNTS_PADDING = 5, DIVISOR };
enum { LARGEST_AREA = 1 << 21 }; // whose sum of bytes stays within what RESCALE takes

static bool is_adaptive(const wk_node *n) { return n->op == &wk_op_adaptive_avg_pool; }

// The planes' height and width.
static void read_plane(const wk_type *type, int64_t *sizes) {
  sizes[0] = type->rank == 4 ? type->size[2] : 1;
  sizes[1] = type->size[type->rank - 1];
}

// Adaptive windows are alike if the sizes divide, and they are then the usual ones.
static tosa_window window_of(const wk_node *n) {
  tosa_window window = {{1, 1}, {1, 1}, {1, 1}, {0}};
  const wk_type *in = &n->in[SELF]->type;
  for (int d = 2; d < in->rank; d++) {
    int64_t axis = d + 2 - in->rank, out = n->out[0]->type.size[d];
    window.kernel[axis] = is_adaptive(n) ? in->size[d] / out : tosa_item(n->in[KERNEL], d - 2);
    bool has_stride = !is_adaptive(n) && n->in[STRIDE]->count > 0;
    if (out > 1) window.stride[axis] = has_stride ? tosa_item(n->in[STRIDE], d - 2) : window.kernel[axis];
    if (!is_adaptive(n)) window.padding[2 * axis] = tosa_item(n->in[PADDING], d - 2);
  }
  return window;
}

static tosa_view image_of(const tosa_call *c) {
  tosa_view x = tosa_in(c, SELF);
  int64_t plane[2];
  read_plane(&x.type, plane);
  return TOSA_RESHAPED(x, x.type.size[0], x.type.size[1], plane[0], plane[1]);
}

static tosa_view pool(tosa_op op, tosa_view image, tosa_window window, const int64_t *out) {
  image = tosa_fit_window(image, &window, out);
  wk_type type = {image.type.dtype, 4, {image.type.size[0], out[0], out[1], image.type.size[1]}};
  tosa_tensor *zero_point = tosa_scalar(image.w, type.dtype, image.zero_point);
  tosa_tensor *in[] = {tosa_arrange(image, TOSA_CHANNELS_LAST), zero_point, zero_point};
  int last = op == TOSA_MAX_POOL2D ? TOSA_PROPAGATE_NAN : type.dtype == WICK_INT8 ? TOSA_INT32 : TOSA_FP32;
  tosa_tensor *pooled = TOSA_WITH(image.w, tosa_operator(image.w, op, &type, in, op == TOSA_MAX_POOL2D ? 1 : 3),
                                  tosa_ints(window.kernel, 2), tosa_ints(window.stride, 2),
                                  tosa_ints(window.padding, 4), TOSA_NUMBER_FIELD(last));
  return tosa_view_like(image, pooled, TOSA_CHANNELS_LAST, 4);
}

static tosa_view max_pool(const tosa_call *c) {
  int64_t out[2];
  read_plane(&c->n->out[0]->type, out);
  return pool(TOSA_MAX_POOL2D, image_of(c), window_of(c->n), out);
}

// Whether every window is divided by its whole area. The overhang of ceil_mode never counts.
static bool is_uniform(tosa_view image, const tosa_window *window, const int64_t *out, bool counts_padding) {
  for (int64_t axis = 0; axis < 2; axis++) {
    int64_t padding = window->padding[2 * axis],
            reach = (out[axis] - 1) * window->stride[axis] + window->kernel[axis];
    if ((padding && !counts_padding) || reach > image.type.size[2 + axis] + 2 * padding) return false;
  }
  return true;
}

static tosa_view average_pool(const tosa_call *c) {
  tosa_view image = image_of(c);
  tosa_window window = window_of(c->n);
  int64_t out[2];
  read_plane(&c->n->out[0]->type, out);
  bool counts_padding = !is_adaptive(c->n) && c->n->in[COUNTS_PADDING]->i;
  // AVG_POOL2D rounds to its input's grid, which is too coarse if the result has a finer one.
  if (c->is_integer && image.scale != c->grid.scale && is_uniform(image, &window, out, counts_padding)) {
    double area = (double)(window.kernel[0] * window.kernel[1]);
    return tosa_on_grid(tosa_window_sums(image, window, out), image.scale / area, 0);
  }
  if (counts_padding) { // AVG_POOL2D never counts its own
    int64_t amounts[] = {0, 0, window.padding[0], window.padding[2]};
    image = tosa_pad(image, amounts, amounts, image.zero_point);
    window.padding[0] = window.padding[2] = 0;
  }
  return pool(TOSA_AVG_POOL2D, image, window, out);
}

static wick_status check_adaptive(const wk_node *n, wick_error *why) {
  const wk_type *in = &n->in[SELF]->type, *out = &n->out[0]->type;
  for (int d = 2; d < in->rank; d++)
    WK_REQUIRE_SUPPORT(why, in->size[d] % out->size[d] == 0,
                       "it pools %lld to %lld; needs a size that divides, so that the windows are alike (use "
                       "avg_pool, or another input size)",
                       (long long)in->size[d], (long long)out->size[d]);
  return WICK_OK;
}

static wick_status check_pool(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  int spatial = n->in[SELF]->type.rank - 2;
  WK_REQUIRE_SUPPORT(why, spatial <= 2, "it is %d-d; the limit is 2-d (pool planes, then depth)", spatial);
  if (is_adaptive(n)) WK_TRY(check_adaptive(n, why));
  for (int i = 0; n->op == &wk_op_max_pool && i < n->in[DILATION]->count; i++)
    WK_REQUIRE_SUPPORT(why, n->in[DILATION]->item[i]->i == 1,
                       "the dilation is %lld; the limit is 1 (take the maximum of slices)",
                       (long long)n->in[DILATION]->item[i]->i);
  WK_REQUIRE_SUPPORT(why, n->op != &wk_op_avg_pool || wk_is_none(n->in[DIVISOR]),
                     "divisor_override is %lld; needs None (multiply the average instead)",
                     (long long)n->in[DIVISOR]->i);
  tosa_window window = window_of(n);
  WK_TRY(tosa_check_window(&window, why));
  int64_t area = window.kernel[0] * window.kernel[1];
  WK_REQUIRE_SUPPORT(why, !is_integer || area <= LARGEST_AREA,
                     "a window has %lld elements; the limit in int32 is %d (pool in two steps)",
                     (long long)area, LARGEST_AREA);
  return WICK_OK;
}

const tosa_recipe tosa_pool_recipes[] = {
    {&wk_op_max_pool, max_pool, max_pool, check_pool},
    {&wk_op_avg_pool, average_pool, average_pool, check_pool},
    {&wk_op_adaptive_avg_pool, average_pool, average_pool, check_pool},
    {0},
};
