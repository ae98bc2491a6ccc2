// Softmax, attention and the fused transformer operators.
#include <math.h>

#include "ops/attention.h"
#include "passes/decompose/arrange.h"
#include "passes/decompose/network.h"

static wk_val cast_if_asked(wk_builder *b, wk_val x, wk_val dtype) {
  return wk_is_none(dtype) ? x : wk_cast(b, x, (wick_dtype)wk_static_int(b, dtype));
}

static wk_val softmax(wk_builder *b, const wk_val *in) {
  return wk_call_op(b, b->detail, WK_VALUES(b, cast_if_asked(b, in[0], in[2]), in[1], false), 3);
}

// Zeros, rather than NaN, for a line that is all -inf.
static wk_val safe_softmax_of(wk_builder *b, wk_val x, wk_val dim) {
  wk_val open = WK_OP(b, any_dim, WK_OP(b, ne, x, -INFINITY), dim, true);
  return wk_where(b, open, WK_OP(b, softmax, x, dim), 0);
}

static wk_val safe_softmax(wk_builder *b, const wk_val *in) {
  return safe_softmax_of(b, cast_if_asked(b, in[0], in[2]), in[1]);
}

// A mask of type 1 is [batch, keys], for scores of [batch, heads, queries, keys].
static wk_val spread_padding_mask(wk_builder *b, wk_val mask, wk_val mask_type) {
  if (mask->type.rank != 2 || wk_is_none(mask_type) || wk_static_int(b, mask_type) != 1) return mask;
  return WK_RESHAPE(b, mask, mask->type.size[0], 1, 1, mask->type.size[1]);
}

static wk_val masked_softmax(wk_builder *b, const wk_val *in) {
  wk_val hidden = in[0]->type.rank == 4 ? spread_padding_mask(b, in[1], in[3]) : in[1];
  return WK_OP(b, softmax, wk_where(b, hidden, -INFINITY, in[0]), wk_is_none(in[2]) ? wk_int(b, -1) : in[2]);
}

// ---- Attention in pieces. `in` holds the kernel's arguments, the last four perhaps as NULL ----

// Gives each query head its own copy of the head that it shares.
static wk_val repeat_heads(wk_builder *b, wk_val x, wk_dim heads) {
  if (x->type.rank < 3 || wk_size(b, x, -3) == heads) return x;
  wk_val copies = wk_unsqueeze(b, x, -3);
  wk_type wide = copies->type, type = x->type;
  wide.size[wide.rank - 3] = wk_dim_div(b->sym, heads, wk_size(b, x, -3));
  type.size[type.rank - 3] = heads;
  return wk_reshape_as(b, wk_expand(b, copies, wide.size, wide.rank), &type);
}

static wk_val for_each_query_head(wk_builder *b, const wk_val *in, int which) {
  return wk_to_compute(
      b, in[QUERY]->type.rank < 3 ? in[which] : repeat_heads(b, in[which], wk_size(b, in[QUERY], -3)));
}

static wk_val scaled_query(wk_builder *b, const wk_val *in) {
  wk_val query = wk_to_compute(b, in[QUERY]);
  if (!wk_is_none(in[SCALE])) return wk_mul(b, query, in[SCALE]);
  return wk_mul(b, query, WK_OP(b, rsqrt, WK_OP(b, scalar_tensor, wk_size(b, query, -1), query->type.dtype)));
}

static bool is_given(wk_val v) { return v && !wk_is_none(v); }

static wk_val hide_outside_spans(wk_builder *b, const wk_val *in, wk_val scores) {
  if (!is_given(in[FIRST_KEY]) && !is_given(in[LAST_KEY])) return scores;
  wk_val index = wk_iota(b, wk_size(b, scores, -1));
  wk_val seen = is_given(in[LAST_KEY]) ? WK_OP(b, le, index, in[LAST_KEY]) : WK_OP(b, ge, index, in[FIRST_KEY]);
  if (is_given(in[FIRST_KEY]) && is_given(in[LAST_KEY]))
    seen = WK_OP(b, logical_and, seen, WK_OP(b, ge, index, in[FIRST_KEY]));
  wk_val hidden = is_given(in[HIDDEN_SCORE]) ? in[HIDDEN_SCORE] : wk_float(b, -INFINITY);
  wk_type scalar = {scores->type.dtype};
  return wk_add(b, scores, wk_where(b, seen, wk_zeros(b, &scalar), wk_full(b, &scalar, hidden)));
}

static wk_val scores_of(wk_builder *b, const wk_val *in) {
  wk_val scores =
      WK_OP(b, matmul, scaled_query(b, in), wk_transpose(b, for_each_query_head(b, in, KEY), -1, -2));
  if (is_given(in[CAP])) scores = wk_mul(b, WK_OP(b, tanh, wk_div(b, scores, in[CAP])), in[CAP]);
  scores = hide_outside_spans(b, in, scores);
  wk_val mask = in[MASK];
  if (!wk_is_none(mask) && mask->type.dtype == WICK_BOOL) mask = wk_where(b, mask, 0.0, -INFINITY);
  if (!wk_is_none(mask)) scores = wk_add(b, scores, wk_cast(b, mask, scores->type.dtype));
  if (!wk_static_int(b, in[IS_CAUSAL])) return scores;
  wk_val queries = wk_unsqueeze(b, wk_iota(b, wk_size(b, scores, -2)), 1);
  return wk_where(b, WK_OP(b, le, wk_iota(b, wk_size(b, scores, -1)), queries), scores, -INFINITY);
}

static wk_val weights_of(wk_builder *b, const wk_val *in) {
  wk_val scores = scores_of(b, in);
  bool hides = is_given(in[MASK]) || is_given(in[FIRST_KEY]) || is_given(in[LAST_KEY]);
  return hides ? safe_softmax_of(b, scores, wk_int(b, -1)) : WK_OP(b, softmax, scores, -1);
}

static wk_val weighted_values(wk_builder *b, const wk_val *in, wk_val weights) {
  return wk_cast(b, WK_OP(b, matmul, weights, for_each_query_head(b, in, VALUE)), in[QUERY]->type.dtype);
}

static wk_val spelt_out_attention(wk_builder *b, const wk_node *n) {
  return weighted_values(b, n->in, weights_of(b, n->in));
}

static wk_val spelt_out_rotary(wk_builder *b, const wk_node *n) {
  wk_val whole = n->in[0], cosines = n->in[1], sines = n->in[2];
  wk_dim width = wk_size(b, cosines, -1), half = wk_dim_div(b->sym, width, 2), end = wk_size(b, whole, -1);
  bool interleaved = wk_static_int(b, n->in[3]);
  wk_val x = wk_slice(b, whole, -1, 0, width);
  wk_val pairs = interleaved ? WK_REGROUP(b, x, x->type.rank - 1, 1, half, 2) : x;
  wk_dim apart = interleaved ? 1 : half;
  wk_val second = WK_OP(b, neg, wk_slice(b, pairs, -1, apart, wk_size(b, pairs, -1)));
  wk_val turned = wk_reshape_as(b, wk_join(b, second, wk_slice(b, pairs, -1, 0, apart), -1), &x->type);
  wk_val y = wk_add(b, wk_mul(b, x, cosines), wk_mul(b, turned, sines));
  return width == end ? y : wk_join(b, y, wk_slice(b, whole, -1, width, end), -1);
}

const wk_rule wk_attention_decompositions[] = {
    {"rotary -> x cos + turned(x) sin", &wk_op_rotary, spelt_out_rotary},
    {"attention -> softmax(q k) v", &wk_op_attention, spelt_out_attention},
    {0},
};

// ---- Scaled dot-product attention ----

// Broadcasts the batches of the query, key and value. Keys and values keep fewer heads, if they have the same.
static void share_batch(wk_builder *b, wk_val *in) {
  wk_type batch = {WICK_BOOL};
  wk_dim heads[3];
  for (int i = QUERY; i <= VALUE; i++) {
    wk_type own = in[i]->type;
    wk_require_rank(b, in[i], 2, WK_MAX_RANK);
    heads[i] = own.rank > 2 ? own.size[own.rank - 3] : 1;
    for (int d = own.rank > 2 ? own.rank - 3 : 0; d < own.rank; d++) own.size[d] = 1;
    wk_broadcast_shape(b, &batch, &own);
  }
  if (heads[QUERY] == 1) heads[QUERY] = heads[KEY] == 1 ? heads[VALUE] : heads[KEY];
  for (int i = QUERY; i <= VALUE; i++) {
    if (heads[KEY] != heads[VALUE]) in[i] = repeat_heads(b, in[i], heads[QUERY]);
    if (batch.rank > 2) batch.size[batch.rank - 3] = heads[heads[KEY] == heads[VALUE] ? i : QUERY];
    batch.size[batch.rank - 2] = wk_size(b, in[i], -2);
    batch.size[batch.rank - 1] = wk_size(b, in[i], -1);
    in[i] = wk_expand_as(b, in[i], &batch);
  }
}

// `args` holds the kernel's arguments, and is left as the kernel takes them.
static wk_val attend(wk_builder *b, wk_val *args, wk_val dropout) {
  share_batch(b, args);
  if (wk_static_real(b, dropout) == 0) return wk_call_op(b, &wk_op_attention, args, SCALE + 1);
  return weighted_values(b, args, WK_ATEN(b, "dropout", weights_of(b, args), dropout, true));
}

static wk_val dot_product_attention(wk_builder *b, const wk_val *in) {
  return attend(b, (wk_val[ATTENTION_ARGUMENTS]){in[0], in[1], in[2], in[3], in[5], in[6]}, in[4]);
}

static wk_val attention_with_weights(wk_builder *b, const wk_val *in) {
  if (wk_static_real(b, in[4]) != 0) wk_refuse(b, "the weights after dropout are not available");
  wk_val args[ATTENTION_ARGUMENTS] = {in[0], in[1], in[2], in[3], in[5], in[7]}, y = attend(b, args, in[4]);
  return WK_LIST_OF(b, y, wk_cast(b, weights_of(b, args), y->type.dtype));
}

static wk_val attention_with_logsumexp(wk_builder *b, const wk_val *in) {
  wk_val args[ATTENTION_ARGUMENTS] = {in[0], in[1], in[2], in[5], in[4], in[6]}, y = attend(b, args, in[3]);
  wk_val total = WK_ATEN(b, "logsumexp", scores_of(b, args), WK_LIST_OF(b, -1));
  return WK_LIST_OF(b, y, wk_where(b, WK_OP(b, eq, total, -INFINITY), 0, total));
}

// ---- The fast paths of nn.MultiheadAttention and nn.TransformerEncoderLayer, on [batch, length, width] ----

static wk_val multi_head_attention(wk_builder *b, const wk_val *in) {
  enum {
    WIDTH = VALUE + 1,
    HEADS,
    IN_WEIGHT,
    IN_BIAS,
    OUT_WEIGHT,
    OUT_BIAS,
    HIDDEN,
    NEED_WEIGHTS,
    AVERAGE,
    MASK_TYPE
  };
  wk_dim width = in[WIDTH]->i, heads = in[HEADS]->i;
  wk_val none = wk_none(b), args[ATTENTION_ARGUMENTS] = {NULL, NULL, NULL, none, wk_bool(b, false), none};
  for (int i = QUERY; i <= VALUE; i++) {
    wk_dim start = wk_dim_mul(b->sym, width, i), end = wk_dim_add(b->sym, start, width);
    wk_val x = WK_OP(b, linear, in[i], wk_slice(b, in[IN_WEIGHT], 0, start, end),
                     wk_slice(b, in[IN_BIAS], 0, start, end));
    x = WK_RESHAPE(b, x, wk_size(b, x, 0), wk_size(b, x, 1), heads, wk_dim_div(b->sym, width, heads));
    args[i] = wk_transpose(b, x, 1, 2);
  }
  if (!wk_is_none(in[HIDDEN]))
    args[MASK] = WK_OP(b, logical_not, spread_padding_mask(b, in[HIDDEN], in[MASK_TYPE]));
  wk_val y = wk_join_from(b, wk_transpose(b, wk_call_op(b, &wk_op_attention, args, SCALE + 1), 1, 2), 2);
  y = WK_OP(b, linear, y, in[OUT_WEIGHT], in[OUT_BIAS]);
  if (!wk_static_int(b, in[NEED_WEIGHTS])) return WK_LIST_OF(b, y, wk_absent_result(b, y->type.dtype));
  wk_val weights = weights_of(b, args);
  if (wk_static_int(b, in[AVERAGE])) weights = WK_OP(b, mean, weights, WK_LIST_OF(b, 1));
  return WK_LIST_OF(b, y, wk_cast(b, weights, y->type.dtype));
}

static wk_val encoder_layer(wk_builder *b, const wk_val *in) {
  enum {
    USE_GELU = 7,
    NORM_FIRST,
    EPS,
    NORM_1,
    NORM_2 = NORM_1 + 2,
    UP = NORM_2 + 2,
    DOWN = UP + 2,
    HIDDEN = DOWN + 2
  };
  bool norm_first = wk_static_int(b, in[NORM_FIRST]);
  wk_val x = in[0], width = WK_LIST_OF(b, in[1]), no = wk_bool(b, false);
  for (int norm = NORM_1; norm <= NORM_2; norm += 2) {
    wk_val y = norm_first ? WK_OP(b, layer_norm, x, width, in[norm], in[norm + 1], in[EPS]) : x;
    if (norm == NORM_1) {
      wk_val args[] = {y, y, y, in[1], in[2], in[3], in[4], in[5], in[6], in[HIDDEN], no, no, in[HIDDEN + 1]};
      y = multi_head_attention(b, args)->item[0];
    } else {
      y = WK_OP(b, linear, y, in[UP], in[UP + 1]);
      y = WK_OP(b, linear, wk_static_int(b, in[USE_GELU]) ? WK_OP(b, gelu, y) : WK_OP(b, relu, y), in[DOWN],
                in[DOWN + 1]);
    }
    x = wk_add(b, x, y);
    if (!norm_first) x = WK_OP(b, layer_norm, x, width, in[norm], in[norm + 1], in[EPS]);
  }
  return x;
}

#define ALONG "(Tensor self, int dim, ScalarType? dtype=None) -> Tensor"
#define OPERANDS "(Tensor query, Tensor key, Tensor value, "
#define MODES "float dropout_p=0.0, bool is_causal=False, "
#define PROJECTIONS "Tensor qkv_weight, Tensor qkv_bias, Tensor proj_weight, Tensor proj_bias, "

const wk_composite wk_attention_composites[] = {
    {"aten::softmax.int", ALONG, softmax, &wk_op_softmax},
    {"aten::special_softmax", ALONG, softmax, &wk_op_softmax},
    {"aten::log_softmax.int", ALONG, softmax, &wk_op_log_softmax},
    {"aten::special_log_softmax", ALONG, softmax, &wk_op_log_softmax},
    {"aten::_safe_softmax", ALONG, safe_softmax},
    {"aten::_masked_softmax", "(Tensor self, Tensor mask, int? dim=None, int? mask_type=None) -> Tensor",
     masked_softmax},
    {"aten::scaled_dot_product_attention",
     OPERANDS "Tensor? attn_mask=None, " MODES "*, float? scale=None, bool enable_gqa=False) -> Tensor",
     dot_product_attention},
    {"aten::_scaled_dot_product_attention_math",
     OPERANDS "Tensor? attn_mask=None, " MODES
              "Tensor? dropout_mask=None, *, float? scale=None, bool enable_gqa=False) -> (Tensor, Tensor)",
     attention_with_weights},
    {"aten::_scaled_dot_product_flash_attention_for_cpu",
     OPERANDS MODES "*, Tensor? attn_mask=None, float? scale=None) -> (Tensor, Tensor)",
     attention_with_logsumexp},
    {"aten::_native_multi_head_attention",
     OPERANDS
     "int embed_dim, int num_head, " PROJECTIONS
     "Tensor? mask=None, bool need_weights=True, bool average_attn_weights=True, int? mask_type=None) -> "
     "(Tensor, Tensor)",
     multi_head_attention},
    {"aten::_transformer_encoder_layer_fwd",
     "(Tensor src, int embed_dim, int num_heads, " PROJECTIONS
     "bool use_gelu, bool norm_first, float eps, Tensor norm_weight_1, Tensor norm_bias_1, Tensor "
     "norm_weight_2, "
     "Tensor norm_bias_2, Tensor ffn_weight_1, Tensor ffn_bias_1, Tensor ffn_weight_2, Tensor ffn_bias_2, "
     "Tensor? mask=None, int? mask_type=None) -> Tensor",
     encoder_layer},
    {0},
};
