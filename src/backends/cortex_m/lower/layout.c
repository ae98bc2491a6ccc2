// Channels-last images, and the operators that only move int8.
#include "backends/cortex_m/lower/lower.h"
#include "ops/cortex_m/image.h"
#include "ops/cortex_m/move.h"
#include "passes/quantise/roles.h"

// Where dimension `d` of [N, C, ...] is in [N, ..., C].
static int last_place(int d, int rank) { return d == 0 ? 0 : d == 1 ? rank - 1 : d - 1; }

wk_val wk_made_channels_first(wk_val x) {
  const wk_node *permute = wk_made_by(x, &wk_op_permute);
  for (int d = 0; permute && d < x->type.rank; d++)
    if (permute->in[1]->item[d]->i != last_place(d, x->type.rank)) return NULL;
  return permute && x->type.rank > 2 ? permute->in[0] : NULL;
}

wk_val wk_channels_last(wk_builder *b, wk_val x) {
  wk_val image = wk_made_channels_first(x);
  return image ? image : wk_move_dim(b, x, 1, -1);
}

wk_val wk_channels_first(wk_builder *b, wk_val x) { return wk_move_dim(b, x, -1, 1); }

wk_val wk_to_image(wk_builder *b, wk_val x) {
  x = wk_channels_last(b, x);
  return x->type.rank == 4 ? x : WK_RESHAPE(b, x, x->type.size[0], 1, x->type.size[1], x->type.size[2]);
}

wk_val wk_from_image(wk_builder *b, wk_val image, int rank) {
  const wk_dim *size = image->type.size;
  return wk_channels_first(b, rank == 4 ? image : WK_RESHAPE(b, image, size[WK_N], size[WK_W], size[WK_C]));
}

wk_val wk_image_pair(wk_builder *b, wk_val list, int spatial, wk_dim filler) {
  if (list->count == 0) return WK_LIST_OF(b, filler, filler);
  return WK_LIST_OF(b, spatial == 2 ? list->item[0]->i : filler, list->item[list->count - 1]->i);
}

wick_status wk_check_window_list(const wk_graph *g, const char *what, wk_val list, wick_error *why) {
  for (int i = 0; i < list->count; i++) {
    double number;
    WK_REQUIRE(why, wk_known_number(g, list->item[i], &number), "its %s is dynamic; needs a fixed one", what);
    WK_REQUIRE(why, number <= WK_MOST_IN_WINDOW, "its %s is %g; needs at most %d", what, number,
               WK_MOST_IN_WINDOW);
  }
  return WICK_OK;
}

// ---- Moving ----

enum { SELF, PADDING, PAD_VALUE, PADDED_RANK = 4 };

bool wk_is_int8_move(const wk_graph *g, const wk_node *n) {
  return n->op == &wk_op_constant_pad || wk_moves_data(g, n);
}

static wick_status check_move(const wk_graph *g, const wk_node *n, wick_error *why) {
  double fill;
  WK_REQUIRE(why, n->out_count == 1, "it has %d results; needs one", n->out_count);
  WK_REQUIRE(why, n->op != &wk_op_constant_pad || wk_known_number(g, n->in[PAD_VALUE], &fill),
             "its value is computed at run time; needs a constant");
  return WICK_OK;
}

static bool suits_pad_kernel(const wk_builder *b, wk_val q, wk_val list) {
  bool suits = q->type.rank <= PADDED_RANK && wk_type_is_static(b->sym, &q->type) && !q->constant;
  for (int i = 0; i < list->count; i++) {
    double padding;
    suits &= wk_known_number(b->graph, list->item[i], &padding) && padding >= 0;
  }
  return suits;
}

static wk_val call_pad_kernel(wk_builder *b, wk_val q, wk_val list, int32_t fill) {
  wk_val image = wk_made_channels_first(q), from = image ? image : q;
  wk_dim sides[2][PADDED_RANK] = {{0}};
  for (int i = 0, rank = from->type.rank; i < list->count; i++) {
    int d = rank - 1 - i / 2;
    sides[i % 2][wk_cortex_m_pad_index(&(wk_tensor){from->type}, false, image ? last_place(d, rank) : d)] =
        list->item[i]->i;
  }
  wk_val padded =
      WK_OP(b, cortex_m_pad, from, wk_ints(b, sides[0], PADDED_RANK), wk_ints(b, sides[1], PADDED_RANK), fill);
  return image ? wk_channels_first(b, padded) : padded;
}

static wk_val pad(wk_builder *b, const wk_node *n, wk_int8s x) {
  int32_t fill = wk_step_of(wk_static_real(b, n->in[PAD_VALUE]), x.grid);
  return suits_pad_kernel(b, x.q, n->in[PADDING]) ? call_pad_kernel(b, x.q, n->in[PADDING], fill)
                                                  : WK_OP(b, constant_pad, x.q, n->in[PADDING], fill);
}

// Joins or slices channels-last images as they are. `in` is (tensor or list, dim, ...).
static wk_val along_image(wk_builder *b, const wk_node *n, wk_val *in) {
  bool is_list = in[0]->kind == WK_LIST, has_image = false;
  int count = is_list ? in[0]->count : 1, rank = n->out[0]->type.rank;
  wk_val *items = is_list ? in[0]->item : in;
  for (int i = 0; i < count; i++) {
    if (items[i]->type.rank != rank) return NULL; // cat skips an empty vector
    has_image |= wk_made_channels_first(items[i]) != NULL;
  }
  if (!has_image) return NULL;
  for (int i = 0; i < count; i++) items[i] = wk_channels_last(b, items[i]);
  in[1] = wk_int(b, last_place(wk_axis(b, wk_static_int(b, in[1]), rank), rank));
  return wk_channels_first(b, wk_call_op(b, n->op, in, n->in_count));
}

static wk_val on_grid(wk_builder *b, wk_val v, wk_grid grid) {
  if (v->kind != WK_LIST) return wk_made_by(v, &wk_op_dequantise) ? wk_regrid(b, wk_integers_of(v), grid) : v;
  wk_val *items = WK_ARRAY(b->job, wk_val, v->count);
  for (int i = 0; i < v->count; i++) items[i] = on_grid(b, v->item[i], grid);
  return wk_list(b, items, v->count);
}

// The operator's own kernel does the rest, since it only copies or picks elements.
static wk_int8s lower_move(wk_builder *b, const wk_node *n, wk_grid wanted) {
  wk_val *in = wk_copy_operands(b, n);
  for (int i = 0; i < n->in_count; i++) in[i] = on_grid(b, in[i], wanted);
  if (n->op == &wk_op_constant_pad) return (wk_int8s){pad(b, n, (wk_int8s){in[SELF], wanted}), wanted};
  wk_val moved = n->op == &wk_op_cat || n->op == &wk_op_slice ? along_image(b, n, in) : NULL;
  return (wk_int8s){moved ? moved : wk_call_op(b, n->op, in, n->in_count), wanted};
}

const wk_int8_rule wk_int8_move_rule = {NULL, check_move, NULL, lower_move};

// ---- The calls of a stock file, whose dimension orders the graph does not keep ----

static wk_val on_image(wk_builder *b, const wk_node *n) {
  wk_val *in = wk_copy_operands(b, n);
  in[SELF] = wk_channels_last(b, in[SELF]);
  return wk_channels_first(b, wk_call_op(b, b->detail, in, n->in_count));
}

// `detail` says where the second operand is, or is SELF for none.
static wk_val stay_channels_last(wk_builder *b, const wk_node *n) {
  int other = *(const int *)b->detail;
  wk_val *in = wk_copy_operands(b, n);
  bool has_image = wk_made_channels_first(in[SELF]) || wk_made_channels_first(in[other]);
  if (!has_image || in[SELF]->type.rank != in[other]->type.rank) return WK_KEEP;
  in[other] = wk_channels_last(b, n->in[other]);
  if (other != SELF) in[SELF] = wk_channels_last(b, in[SELF]);
  return wk_channels_first(b, wk_call_op(b, n->op, in, n->in_count));
}

static wk_val pad_integers(wk_builder *b, const wk_node *n) {
  double fill;
  bool suits = n->in[SELF]->type.dtype == WICK_INT8 && suits_pad_kernel(b, n->in[SELF], n->in[PADDING]) &&
               wk_known_number(b->graph, n->in[PAD_VALUE], &fill) && fill >= INT8_MIN && fill <= INT8_MAX;
  return suits ? call_pad_kernel(b, n->in[SELF], n->in[PADDING], (int32_t)fill) : WK_KEEP;
}

#define RULE "channels last for cortex-m"
const wk_rule wk_cortex_m_layout_rules[] = {
    {RULE, &wk_op_cortex_m_conv, on_image, &wk_op_cortex_m_conv_nhwc},
    {RULE, &wk_op_cortex_m_depthwise, on_image, &wk_op_cortex_m_depthwise_nhwc},
    {RULE, &wk_op_cortex_m_transposed_conv, on_image, &wk_op_cortex_m_transposed_conv_nhwc},
    {RULE, &wk_op_cortex_m_average, on_image, &wk_op_cortex_m_average_nhwc},
    {RULE, &wk_op_cortex_m_max_pool, on_image, &wk_op_cortex_m_max_pool_nhwc},
    {RULE, &wk_op_constant_pad, pad_integers},
    {RULE, &wk_op_cortex_m_table, stay_channels_last, &(const int){SELF}},
    {RULE, &wk_op_cortex_m_mul, stay_channels_last, &(const int){2}},
    {RULE, &wk_op_cortex_m_add, stay_channels_last, &(const int){4}},
    {0},
};

// ---- What is left once all is in int8 ----

static wk_val transpose(wk_builder *b, const wk_node *n) {
  return n->in[0]->type.dtype == WICK_INT8 ? WK_OP(b, cortex_m_transpose, n->in[0], n->in[1]) : WK_KEEP;
}

static wk_val convert(wk_builder *b, const wk_node *n) {
  wk_grid grid = wk_grid_of(n);
  wk_val floats = n->op == &wk_op_quantise ? n->in[0] : n->out[0];
  if (floats->type.dtype != WICK_FLOAT32 || grid.dtype != WICK_INT8 ||
      grid.zero_point != (int8_t)grid.zero_point)
    return WK_KEEP;
  return wk_call_op(b, b->detail, n->in, 6);
}

const wk_rule wk_cortex_m_last_rules[] = {
    {"transpose for cortex-m", &wk_op_permute, transpose},
    {"quantise for cortex-m", &wk_op_quantise, convert, &wk_op_cortex_m_quantise},
    {"dequantise for cortex-m", &wk_op_dequantise, convert, &wk_op_cortex_m_dequantise},
    {0},
};
