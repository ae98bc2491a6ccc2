// What a U55 or U65 cannot do, even in the pieces that Vela cuts an operator into.
// tests/python/test_ethos_u.py holds each limit to Vela, from both sides.
#include "backends/ethos_u/lower/npus.h"
#include "ops/all.h"
#include "ops/resize.h"

enum { LARGEST_STRIDE = 3, LARGEST_PADDED_AVERAGE = 8, LARGEST_UPSCALE = 8, LONGEST_AXIS = 1 << 16 };
enum { INPUT };

static void note_bools(void *found, wk_val v) {
  *(bool *)found |= v->kind == WK_TENSOR && v->type.dtype == WICK_BOOL;
}

// A change of layout swaps two dimensions at a time, and the others must then fit one axis.
static wick_status check_movable(const wk_type *type, wick_error *why) {
  int64_t least[2] = {INT64_MAX, INT64_MAX};
  int rank = 0;
  for (int d = 0; d < type->rank; d++) {
    int64_t size = type->size[d];
    WK_REQUIRE_SUPPORT(why, size <= LONGEST_AXIS,
                       "a dimension has size %lld; the limit is %d (split it in two)", (long long)size,
                       LONGEST_AXIS);
    if (size == 1) continue;
    rank++;
    if (size < least[1]) least[1] = size < least[0] ? least[0] : size;
    if (size < least[0]) least[0] = size;
  }
  int64_t rest = rank > 3 ? wk_numel(NULL, type) / least[0] / least[1] : 1;
  WK_REQUIRE_SUPPORT(
      why, rest <= LONGEST_AXIS,
      "it may transpose %s, whose larger dimensions hold %lld elements; the limit is %d (use a batch of 1)",
      wk_type_text(NULL, type).text, (long long)rest, LONGEST_AXIS);
  return WICK_OK;
}

static int64_t item_of(wk_val list, int axis, int64_t otherwise) {
  return list->count ? list->item[list->count > 1 ? axis : 0]->i : otherwise;
}

// Vela makes a longer stride one operation for each output, which only a plain window allows.
static wick_status check_stride(int64_t stride, const char *hindrance, wick_error *why) {
  WK_REQUIRE_SUPPORT(
      why, stride <= LARGEST_STRIDE || !hindrance,
      "the stride is %lld; the limit is %d for a window that %s (use two layers with smaller strides)",
      (long long)stride, LARGEST_STRIDE, hindrance);
  return WICK_OK;
}

static wick_status check_transposed(const wk_node *n, wk_val strides, wick_error *why) {
  bool is_1d = n->in[INPUT]->type.rank == 3;
  int64_t down = item_of(strides, 0, 1), across = item_of(strides, !is_1d, 1);
  WK_REQUIRE_SUPPORT(
      why, down == across && across <= 2,
      "it is transposed with strides %lld and %lld; needs both 1 or both 2 (upsample, then convolve)",
      (long long)down, (long long)across);
  return WICK_OK;
}

static wick_status check_convolution(const wk_node *n, wick_error *why) {
  enum { WEIGHT = 1, STRIDE = 3, PADDING, DILATION, TRANSPOSED, GROUPS = 8 };
  if (n->in[TRANSPOSED]->i) return check_transposed(n, n->in[STRIDE], why);
  const wk_type *weight = &n->in[WEIGHT]->type;
  const char *hindrance = n->in[GROUPS]->i > 1 && weight->size[1] == 1 ? "is depthwise" : NULL;
  for (int axis = 0; axis < weight->rank - 2; axis++) {
    if (item_of(n->in[DILATION], axis, 1) > 1 && weight->size[2 + axis] > 1) hindrance = "is dilated";
    if (item_of(n->in[PADDING], axis, 0) > 0) hindrance = "is padded";
  }
  for (int axis = 0; axis < weight->rank - 2; axis++)
    WK_TRY(check_stride(item_of(n->in[STRIDE], axis, 1), hindrance, why));
  return WICK_OK;
}

static wick_status check_pool(const wk_node *n, wick_error *why) {
  enum { KERNEL = 1, STRIDE, PADDING, COUNTS_PADDING = 5 };
  const wk_type *x = &n->in[INPUT]->type, *y = &n->out[0]->type;
  bool is_average = n->op == &wk_op_avg_pool, is_padded = false;
  int64_t longest_stride = 1, longest_kernel = 1;
  for (int axis = 0; axis < x->rank - 2; axis++) {
    int64_t kernel = item_of(n->in[KERNEL], axis, 1), stride = item_of(n->in[STRIDE], axis, kernel);
    int64_t padding = item_of(n->in[PADDING], axis, 0), outputs = y->size[2 + axis];
    bool overhangs = (outputs - 1) * stride + kernel > x->size[2 + axis] + 2 * padding;
    is_padded |= overhangs || (padding > 0 && !(is_average && n->in[COUNTS_PADDING]->i));
    if (outputs > 1 && stride > longest_stride) longest_stride = stride;
    if (kernel > longest_kernel) longest_kernel = kernel;
  }
  WK_REQUIRE_SUPPORT(why, !is_average || !is_padded || longest_kernel <= LARGEST_PADDED_AVERAGE,
                     "the kernel is %lld; the limit is %d for an average that leaves out its padding (use "
                     "count_include_pad=True, without ceil_mode)",
                     (long long)longest_kernel, LARGEST_PADDED_AVERAGE);
  return check_stride(longest_stride, is_padded ? "is padded" : NULL, why);
}

static wick_status check_resize(const wk_node *n, wick_error *why) {
  enum { MODE = 5 };
  const int64_t *from = n->in[INPUT]->type.size, *to = n->out[0]->type.size, factor = to[2] / from[2];
  WK_REQUIRE_SUPPORT(
      why,
      n->op == &wk_op_upsample_nearest2d || (n->op == &wk_op_resize && n->in[MODE]->i == WK_RESIZE_NEAREST),
      "it resizes bilinearly; needs nearest (use mode=\"nearest\", or a U85)");
  WK_REQUIRE_SUPPORT(
      why,
      to[2] == factor * from[2] && to[3] == factor * from[3] && factor > 1 && LARGEST_UPSCALE % factor == 0 &&
          from[2] * from[3] > 1,
      "it resizes %lld by %lld to %lld by %lld; needs a factor of 2, 4 or 8 both ways, and more than one "
      "pixel (use expand, or a U85)",
      (long long)from[2], (long long)from[3], (long long)to[2], (long long)to[3]);
  return WICK_OK;
}

// The NPU sums only along the last dimension, and so moves any other there.
static wick_status check_sums(const wk_node *n, wick_error *why) {
  const wk_type *x = &n->in[INPUT]->type;
  wk_val dims = n->op == &wk_op_mean_all ? NULL : n->in[1];
  for (int d = 0; d < x->rank - 1; d++) {
    bool is_summed = !dims || (dims->kind == WK_INT ? (dims->i + x->rank) % x->rank == d : dims->count == 0);
    for (int i = 0; dims && i < dims->count; i++) is_summed |= (dims->item[i]->i + x->rank) % x->rank == d;
    int64_t others = wk_numel(NULL, x) / x->size[d];
    WK_REQUIRE_SUPPORT(
        why, !is_summed || x->size[d] == 1 || others <= LONGEST_AXIS,
        "it makes %lld sums along dimension %d; the limit is %d, but for the last dimension (use a pool)",
        (long long)others, d, LONGEST_AXIS);
  }
  return WICK_OK;
}

wick_status ethos_u55_limits(const wk_graph *g, const wk_node *n, wick_error *why) {
  (void)g;
  const wk_op *op = n->op;
  bool has_bools = false;
  wk_each_input(n, note_bools, &has_bools);
  note_bools(&has_bools, n->out[0]);
  WK_REQUIRE_SUPPORT(why, !has_bools,
                     "it has a bool tensor; the NPU has none (multiply by a float mask, or use a U85)");
  WK_REQUIRE_SUPPORT(why, op != &wk_op_embedding && op != &wk_op_index_select,
                     "it gathers by index, which the NPU cannot (use slices, or a U85)");
  WK_REQUIRE_SUPPORT(
      why, op != &wk_op_attention,
      "it is attention, whose scores need a maximum of int32; the NPU has none (write it as matmul and "
      "softmax, or use a U85)");
  bool sums = op == &wk_op_sum || op == &wk_op_mean || op == &wk_op_mean_all || op == &wk_op_softmax;
  bool pools = op == &wk_op_max_pool || op == &wk_op_avg_pool;
  bool resizes = op == &wk_op_resize || op == &wk_op_upsample_nearest2d || op == &wk_op_upsample_bilinear2d;
  if (sums || pools || resizes || op == &wk_op_convolution || op == &wk_op_permute || op == &wk_op_matmul ||
      op == &wk_op_adaptive_avg_pool) {
    WK_TRY(check_movable(&n->in[INPUT]->type, why));
    WK_TRY(check_movable(&n->out[0]->type, why));
  }
  if (op == &wk_op_convolution) return check_convolution(n, why);
  return sums ? check_sums(n, why) : pools ? check_pool(n, why) : resizes ? check_resize(n, why) : WICK_OK;
}
