// Rewrites that bring more of a model within TOSA's reach. They run before quantising, and again after it.
#include <math.h>

#include "backends/tosa/lower/program.h"
#include "graph/constant.h"
#include "ops/attention.h"
#include "passes/decompose/numeric.h"

// TOSA has no int64. An index that is out of range stays so, rather than wrap.
static wk_val narrow_indices(wk_builder *b, const wk_node *n) {
  int at = n->op == &wk_op_embedding ? 1 : 2;
  wk_val *args = wk_copy_operands(b, n), indices = args[at];
  if (indices->constant || indices->type.dtype != WICK_INT64 || args[0]->type.dtype != WICK_FLOAT32)
    return WK_KEEP;
  if (!wk_type_is_static(b->sym, &indices->type) || !wk_type_is_static(b->sym, &args[0]->type)) return WK_KEEP;
  args[at] = wk_cast(b, WK_OP(b, clamp, indices, -1, INT32_MAX), WICK_INT32);
  return wk_call_op(b, n->op, args, n->in_count);
}

static wk_val extreme_without_index(wk_builder *b, const wk_node *n) {
  if (n->out[1]->uses) return WK_KEEP;
  return WK_LIST_OF(b, wk_call_op(b, b->detail, WK_VALUES(b, n->in[0], WK_LIST_OF(b, n->in[1]), n->in[2]), 3),
                    wk_none(b));
}

// With fixed statistics it is a product and a sum, whose constants are worked out now.
static wk_val batch_norm_as_affine(wk_builder *b, const wk_node *n) {
  enum { INPUT, WEIGHT, BIAS, MEAN, VARIANCE, EPS };
  const wk_val *in = n->in;
  for (int i = WEIGHT; i <= VARIANCE; i++)
    if (!wk_is_none(in[i]) && (!in[i]->constant || in[i]->type.dtype != WICK_FLOAT32)) return WK_KEEP;
  if (in[INPUT]->type.dtype != WICK_FLOAT32) return WK_KEEP;
  wk_val factor = WK_OP(b, rsqrt, wk_add(b, in[VARIANCE], in[EPS]));
  if (!wk_is_none(in[WEIGHT])) factor = wk_mul(b, factor, in[WEIGHT]);
  wk_val term = WK_OP(b, neg, wk_mul(b, in[MEAN], factor));
  if (!wk_is_none(in[BIAS])) term = wk_add(b, term, in[BIAS]);
  int rank = in[INPUT]->type.rank;
  return wk_add(b, wk_mul(b, in[INPUT], wk_along(b, factor, 1, rank)), wk_along(b, term, 1, rank));
}

// The quantiser would round an exponent that is a tensor.
static wk_val exponent_as_number(wk_builder *b, const wk_node *n) {
  double exponent;
  bool is_number = n->in[1]->type.rank == 0 && wk_known_number(b->graph, n->in[1], &exponent);
  return is_number && n->in[0]->type.dtype == WICK_FLOAT32 ? WK_OP(b, pow_scalar, n->in[0], exponent) : WK_KEEP;
}

// A grid would round a small divisor to 0, though that gives the largest results.
static wk_val divisor_as_factor(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], divisor = n->in[1];
  if (!divisor->constant || divisor->type.rank == 0 || !wk_type_is_static(b->sym, &x->type)) return WK_KEEP;
  if (x->type.dtype != WICK_FLOAT32 || divisor->type.dtype != WICK_FLOAT32) return WK_KEEP;
  return wk_mul(b, x, WK_OP(b, reciprocal, divisor));
}

// Whether each row of a constant mask holds only 0 and numbers that hide a key, and shows some key.
static bool only_hides(wk_job *job, wk_val mask) {
  const float hiding = -1e4F;
  int64_t count = wk_numel(NULL, &mask->type), keys = mask->type.size[mask->type.rank - 1];
  float *values = wk_borrow(job, wk_type_bytes(&mask->type));
  wk_write_constant(job, mask, WICK_FLOAT32, values);
  bool holds = true, shows = false;
  for (int64_t i = 0; i < count && holds; i++) {
    shows = values[i] == 0 || (shows && i % keys > 0);
    holds = (values[i] == 0 || values[i] <= hiding) && (shows || (i + 1) % keys > 0);
  }
  wk_give_back(job, values);
  return holds;
}

// No grid holds -inf.
static wk_val mask_as_bools(wk_builder *b, const wk_node *n) {
  wk_val *args = wk_copy_operands(b, n), mask = args[MASK];
  if (!mask->constant || mask->type.dtype != WICK_FLOAT32 || mask->type.rank == 0 || !only_hides(b->job, mask))
    return WK_KEEP;
  args[MASK] = WK_OP(b, eq, mask, 0);
  return wk_call_op(b, n->op, args, n->in_count);
}

// Writing into a range of a tensor is joining what is before it, the new part, and what is after it.
static wk_val scatter_as_cat(wk_builder *b, const wk_node *n) {
  enum { SELF, PART, DIM, START, STEP = 5 };
  const wk_val *in = n->in;
  bool is_slice = n->op == &wk_op_slice_scatter;
  double start = 0, step = 1;
  if (in[SELF]->type.dtype != WICK_FLOAT32 || in[PART]->type.dtype != WICK_FLOAT32) return WK_KEEP;
  if (!wk_type_is_static(b->sym, &in[SELF]->type) || !wk_type_is_static(b->sym, &in[PART]->type))
    return WK_KEEP;
  if (!wk_is_none(in[START]) && !wk_known_number(b->graph, in[START], &start)) return WK_KEEP;
  if ((is_slice && !wk_known_number(b->graph, in[STEP], &step)) || step != 1) return WK_KEEP;
  int dim = wk_axis(b, wk_static_int(b, in[DIM]), in[SELF]->type.rank), count = 0;
  wk_val parts[3], part = is_slice ? in[PART] : wk_unsqueeze(b, in[PART], dim);
  if (wk_numel(NULL, &part->type) == 0) return WK_KEEP;
  int64_t size = in[SELF]->type.size[dim], first = (int64_t)fmax(start < 0 ? start + (double)size : start, 0);
  int64_t end = first + part->type.size[dim];
  if (first > 0) parts[count++] = wk_slice(b, in[SELF], dim, 0, first);
  parts[count++] = part;
  if (end < size) parts[count++] = wk_slice(b, in[SELF], dim, end, size);
  return WK_OP(b, cat, wk_list(b, parts, count), dim);
}

// x[:, picks], for constant picks of one dimension.
static wk_val index_as_select(wk_builder *b, const wk_node *n) {
  wk_val x = n->in[0], list = n->in[1], picks = list->count ? list->item[list->count - 1] : NULL;
  int dim = list->count - 1;
  for (int i = 0; i < dim; i++)
    if (!wk_is_none(list->item[i])) return WK_KEEP;
  if (!picks || !picks->constant || picks->type.dtype != WICK_INT64) return WK_KEEP;
  if (x->type.dtype != WICK_FLOAT32 || !wk_type_is_static(b->sym, &x->type)) return WK_KEEP;
  picks = wk_flatten(b, wk_where(b, WK_OP(b, lt, picks, 0), wk_add(b, picks, x->type.size[dim]), picks));
  return wk_reshape(b, WK_OP(b, index_select, x, dim, picks), n->out[0]->type.size, n->out[0]->type.rank);
}

const wk_rule wk_tosa_rules[] = {
    {"tosa: a write as a cat", &wk_op_slice_scatter, scatter_as_cat},
    {"tosa: a write as a cat", &wk_op_select_scatter, scatter_as_cat},
    {"tosa: index as index_select", &wk_op_index, index_as_select},
    {"tosa: exponent as a number", &wk_op_pow, exponent_as_number},
    {"tosa: divisor as a factor", &wk_op_div, divisor_as_factor},
    {"tosa: mask as bools", &wk_op_attention, mask_as_bools},
    {"tosa: indices to int32", &wk_op_embedding, narrow_indices},
    {"tosa: indices to int32", &wk_op_index_select, narrow_indices},
    {"tosa: max without indices", &wk_op_max_dim, extreme_without_index, &wk_op_amax},
    {"tosa: min without indices", &wk_op_min_dim, extreme_without_index, &wk_op_amin},
    {"tosa: batch norm as a product and a sum", &wk_op_batch_norm, batch_norm_as_affine},
    {0},
};
