#include "passes/quantise/roles.h"

#include "graph/quantised.h"
#include "ops/resize.h"
#include "passes/formula.h"

enum { CONVOLUTION_TRANSPOSED = 6, CONVOLUTION_GROUPS = 8, PAD_VALUE = 2, RESIZE_MODE = 5 };

bool wk_is_layer(const wk_node *n) { return n->op == &wk_op_convolution || n->op == &wk_op_linear; }

static bool is_arithmetic(const wk_node *n) {
  return WK_IS_AMONG(n->op, &wk_op_add, &wk_op_sub, &wk_op_mul, &wk_op_div, &wk_op_maximum, &wk_op_minimum,
                     &wk_op_pow);
}

int wk_weight_position(const wk_node *n) {
  if (!wk_is_layer(n) && n->op != &wk_op_embedding) return -1;
  int position = wk_is_layer(n) ? WK_LAYER_WEIGHT : 0;
  wk_val weight = n->in[position];
  bool is_plain = weight->constant && weight->type.dtype == WICK_FLOAT32 && weight->type.rank >= 2 &&
                  wk_numel(NULL, &weight->type) > 0 && !wk_is_quantised_weight(weight, NULL);
  return is_plain ? position : -1;
}

bool wk_is_transposed(const wk_node *layer) {
  return layer->op == &wk_op_convolution && layer->in[CONVOLUTION_TRANSPOSED]->i;
}

int64_t wk_groups_of(const wk_node *layer) {
  return layer->op == &wk_op_convolution ? layer->in[CONVOLUTION_GROUPS]->i : 1;
}

static bool rearranges(const wk_graph *g, const wk_node *n) {
  double fill;
  if (n->op == &wk_op_constant_pad) return wk_known_number(g, n->in[PAD_VALUE], &fill) && fill == 0;
  return WK_IS_AMONG(n->op, &wk_op_view, &wk_op_permute, &wk_op_transpose, &wk_op_unsqueeze, &wk_op_squeeze_dim,
                     &wk_op_squeeze_dims, &wk_op_expand, &wk_op_slice, &wk_op_select, &wk_op_narrow,
                     &wk_op_clone, &wk_op_cat, &wk_op_stack, &wk_op_max_pool, &wk_op_upsample_nearest2d,
                     &wk_op_pixel_shuffle, &wk_op_pixel_unshuffle);
}

static bool resizes_by_nearest(const wk_node *n) {
  if (n->op != &wk_op_resize) return false;
  return n->in[RESIZE_MODE]->i == WK_RESIZE_NEAREST || n->in[RESIZE_MODE]->i == WK_RESIZE_NEAREST_EXACT;
}

bool wk_moves_data(const wk_graph *g, const wk_node *n) {
  return rearranges(g, n) || resizes_by_nearest(n) ||
         WK_IS_AMONG(n->op, &wk_op_t, &wk_op_flip, &wk_op_roll, &wk_op_repeat, &wk_op_unfold, &wk_op_as_strided,
                     &wk_op_diagonal, &wk_op_index, &wk_op_index_select, &wk_op_gather, &wk_op_slice_scatter,
                     &wk_op_select_scatter, &wk_op_amax, &wk_op_amin, &wk_op_max_pool_with_indices,
                     &wk_op_max_pool2d_with_indices, &wk_op_adaptive_max_pool, &wk_op_reflection_pad1d,
                     &wk_op_reflection_pad2d, &wk_op_reflection_pad3d, &wk_op_replication_pad1d,
                     &wk_op_replication_pad2d, &wk_op_replication_pad3d);
}

bool wk_is_clamp(const wk_node *n) { return WK_IS_AMONG(n->op, &wk_op_relu, &wk_op_clamp, &wk_op_hardtanh); }

bool wk_is_activation(const wk_node *n) {
  return wk_is_clamp(n) || WK_IS_AMONG(n->op, &wk_op_sigmoid, &wk_op_tanh, &wk_op_silu, &wk_op_gelu, &wk_op_elu,
                                       &wk_op_leaky_relu, &wk_op_hardsigmoid, &wk_op_hardswish);
}

wk_int8_wish wk_int8_where_it_pays(const wk_graph *g, const wk_node *n) {
  if (wk_is_layer(n)) return wk_weight_position(n) >= 0 ? WK_IN_INT8 : WK_IN_FLOAT;
  bool is_cheap =
      rearranges(g, n) || resizes_by_nearest(n) || wk_is_activation(n) ||
      WK_IS_AMONG(n->op, &wk_op_add, &wk_op_sub, &wk_op_mul, &wk_op_avg_pool, &wk_op_adaptive_avg_pool);
  bool pools_an_image = n->op == &wk_op_mean && n->in[0]->type.rank == 4;
  return is_cheap || pools_an_image ? WK_INT8_IF_CHEAP : WK_IN_FLOAT;
}

static bool is_float32(wk_val v) { return v->kind == WK_TENSOR && v->type.dtype == WICK_FLOAT32; }

bool wk_needs_grid(const wk_node *n, int position, wk_val v) {
  if (wk_is_layer(n) && position != WK_LAYER_INPUT) return position == WK_LAYER_WEIGHT && !v->constant;
  if (n->op == &wk_op_embedding && v->constant) return false;
  // A number that the model's author wrote is a 0-d tensor of a dtype of its own.
  return is_float32(v) || (is_arithmetic(n) && v->constant && v->type.rank == 0);
}

void wk_each_gridded(const wk_node *n, void (*visit)(void *user, wk_val v), void *user) {
  for (int i = 0; i < n->in_count; i++) {
    wk_val v = n->in[i];
    if (wk_needs_grid(n, i, v)) visit(user, v);
    for (int j = 0; j < v->count; j++)
      if (wk_needs_grid(n, i, v->item[j])) visit(user, v->item[j]);
  }
  for (int i = 0; i < n->out_count; i++)
    if (is_float32(n->out[i])) visit(user, n->out[i]);
}

// Another float, or an integer that would be promoted, cannot stand beside int8 operands.
static bool is_foreign(const wk_node *n, int position, wk_val v) {
  for (int i = 0; i < v->count; i++)
    if (is_foreign(n, position, v->item[i])) return true;
  if (v->kind != WK_TENSOR || is_float32(v) || wk_needs_grid(n, position, v)) return false;
  return wk_dtype_category(v->type.dtype) > wk_dtype_category(WICK_INT64) || is_arithmetic(n) ||
         n->op == &wk_op_cat || n->op == &wk_op_stack;
}

static void count_value(void *count, wk_val v) {
  (void)v;
  ++*(int *)count;
}

static bool has_int8_form(const wk_node *n) {
  if (!n->signature || n->op == &wk_op_quantise || n->op == &wk_op_dequantise) return false;
  for (int i = 0; i < n->in_count; i++) {
    wk_val v = n->in[i];
    if (is_foreign(n, i, v) || (v->constant && wk_is_quantised_weight(v, NULL))) return false;
  }
  int gridded = 0;
  wk_each_gridded(n, count_value, &gridded);
  return gridded > 0;
}

wk_int8_wish wk_int8_wish_for(const wk_graph *g, const wk_quantisation *q, const wk_node *n) {
  if (!has_int8_form(n)) return WK_IN_FLOAT;
  wk_int8_wish wish = q->wants_int8(g, n);
  return wish == WK_IN_FLOAT && q->leftovers_in_int8 ? q->leftovers_in_int8(g, n) : wish;
}
