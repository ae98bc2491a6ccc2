// Normalisation layers. Statistics that a form also returns have nodes of their own, which go when unused.
#include <float.h>

#include "passes/decompose/network.h"

// The dimensions of `x` from `first` on, but for `skipped`.
static wk_val dims_from(wk_builder *b, wk_val x, int first, int skipped) {
  wk_dim dims[WK_MAX_RANK];
  int count = 0;
  for (int d = first < 0 ? 0 : first; d < x->type.rank; d++)
    if (d != skipped) dims[count++] = d;
  return wk_ints(b, dims, count);
}

static wk_val mean_of(wk_builder *b, wk_val x, wk_val dims, bool keepdim) {
  return WK_OP(b, mean, wk_to_compute(b, x), dims, keepdim);
}
static wk_val variance_of(wk_builder *b, wk_val x, wk_val dims, int correction, bool keepdim) {
  return WK_OP(b, var, wk_to_compute(b, x), dims, correction, keepdim);
}

static wk_val with_statistics(wk_builder *b, wk_val y, wk_val mean, wk_val variance, wk_val eps) {
  if (wk_numel(b->sym, &y->type) == 0) mean = wk_zeros(b, &mean->type); // PyTorch's mean of an empty slice
  wk_val inverse_deviation = WK_OP(b, rsqrt, wk_add(b, variance, eps));
  return WK_LIST_OF(b, y, wk_cast(b, mean, y->type.dtype), wk_cast(b, inverse_deviation, y->type.dtype));
}

static wk_val layer_norm(wk_builder *b, const wk_val *in) { return wk_call_op(b, &wk_op_layer_norm, in, 5); }

static wk_val native_layer_norm(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], y = layer_norm(b, in), dims = dims_from(b, x, x->type.rank - in[1]->count, -1);
  return with_statistics(b, y, mean_of(b, x, dims, true), variance_of(b, x, dims, 0, true), in[4]);
}

static wk_val rms_eps(wk_builder *b, const wk_val *in) {
  return wk_is_none(in[3]) ? wk_float(b, in[0]->type.dtype == WICK_FLOAT64 ? DBL_EPSILON : FLT_EPSILON) : in[3];
}

static wk_val inverse_rms(wk_builder *b, const wk_val *in) {
  wk_val x = wk_to_compute(b, in[0]), dims = dims_from(b, x, x->type.rank - in[1]->count, -1);
  return WK_OP(b, rsqrt, wk_add(b, mean_of(b, wk_mul(b, x, x), dims, true), rms_eps(b, in)));
}

static wk_val rms_norm(wk_builder *b, const wk_val *in) {
  return WK_OP(b, rms_norm, in[0], in[1], in[2], rms_eps(b, in));
}

static wk_val fused_rms_norm(wk_builder *b, const wk_val *in) {
  return WK_LIST_OF(b, rms_norm(b, in), inverse_rms(b, in));
}

static wk_val group_norm(wk_builder *b, const wk_val *in) { return wk_call_op(b, &wk_op_group_norm, in, 5); }

static wk_val native_group_norm(wk_builder *b, const wk_val *in) {
  wk_dim batch = in[3]->i, channels = in[4]->i, area = in[5]->i, groups = in[6]->i;
  wk_val y = WK_OP(b, group_norm, in[0], groups, in[1], in[2], in[7]), last = WK_LIST_OF(b, 2);
  wk_val x =
      WK_RESHAPE(b, in[0], batch, groups, wk_dim_mul(b->sym, wk_dim_div(b->sym, channels, groups), area));
  return with_statistics(b, y, mean_of(b, x, last, false), variance_of(b, x, last, 0, false), in[7]);
}

// ---- Batch and instance norm ----

enum { INPUT, WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VAR, TRAINING, MOMENTUM, EPS };

static wk_val blended(wk_builder *b, wk_val running, wk_val seen, wk_val momentum) {
  wk_val kept = wk_mul(b, wk_to_compute(b, running), 1 - wk_static_real(b, momentum));
  return wk_cast(b, wk_add(b, kept, wk_mul(b, seen, momentum)), running->type.dtype);
}

// The output, the two saved statistics, and the next running mean and variance.
static wk_val batch_norm_results(wk_builder *b, const wk_val *in) {
  wk_val x = in[INPUT], mean = in[RUNNING_MEAN], variance = in[RUNNING_VAR];
  if (!wk_static_int(b, in[TRAINING])) {
    if (wk_is_none(mean) || wk_is_none(variance)) wk_refuse(b, "inference needs the running mean and variance");
    wk_val nothing = wk_absent_result(b, x->type.dtype);
    return WK_LIST_OF(b, WK_OP(b, batch_norm, x, in[WEIGHT], in[BIAS], mean, variance, in[EPS]), nothing,
                      nothing, mean, variance);
  }
  wk_val dims = dims_from(b, x, 0, 1), seen = mean_of(b, x, dims, false),
         spread = variance_of(b, x, dims, 0, false);
  wk_val y = WK_OP(b, batch_norm, x, in[WEIGHT], in[BIAS], seen, spread, in[EPS]);
  wk_val saved = with_statistics(b, y, seen, spread, in[EPS]);
  if (!wk_is_none(mean)) mean = blended(b, mean, seen, in[MOMENTUM]);
  if (!wk_is_none(variance)) variance = blended(b, variance, variance_of(b, x, dims, 1, false), in[MOMENTUM]);
  return WK_LIST_OF(b, y, saved->item[1], saved->item[2], mean, variance);
}

static wk_val native_batch_norm(wk_builder *b, const wk_val *in) {
  wk_val results = batch_norm_results(b, in);
  for (int i = RUNNING_MEAN; i <= RUNNING_VAR; i++)
    if (results->item[i] != in[i] && !wk_is_none(in[i])) wk_also_writes(b, i, results->item[i]);
  return wk_list(b, results->item, 3);
}

// An empty input leaves the running statistics alone.
static wk_val batch_norm(wk_builder *b, const wk_val *in) {
  return wk_numel(b->sym, &in[INPUT]->type) == 0 ? in[INPUT] : native_batch_norm(b, in)->item[0];
}

static wk_val with_training(wk_builder *b, const wk_val *in, bool training) {
  return native_batch_norm(b,
                           (wk_val[]){in[0], in[1], in[2], in[3], in[4], wk_bool(b, training), in[5], in[6]});
}
static wk_val no_training(wk_builder *b, const wk_val *in) { return with_training(b, in, false); }

static wk_val with_reserve(wk_builder *b, wk_val three) {
  return WK_LIST_OF(b, three->item[0], three->item[1], three->item[2], wk_absent_result(b, WICK_UINT8));
}
static wk_val no_update(wk_builder *b, const wk_val *in) {
  return with_reserve(b, with_training(b, in, false));
}
static wk_val with_update(wk_builder *b, const wk_val *in) {
  return with_reserve(b, with_training(b, in, true));
}

static wk_val no_stats(wk_builder *b, const wk_val *in) {
  return native_batch_norm(b, (wk_val[]){in[0], in[1], in[2], wk_none(b), wk_none(b), in[3], in[4], in[5]});
}

static wk_val instance_norm(wk_builder *b, const wk_val *in) {
  wk_val x = in[INPUT];
  if (!wk_static_int(b, in[TRAINING])) return batch_norm(b, in);
  wk_val dims = dims_from(b, x, 2, -1), batch = WK_LIST_OF(b, 0);
  for (int i = RUNNING_MEAN; i <= RUNNING_VAR; i++) {
    if (wk_is_none(in[i])) continue;
    wk_val each = i == RUNNING_MEAN ? mean_of(b, x, dims, false) : variance_of(b, x, dims, 1, false);
    wk_also_writes(b, i, blended(b, in[i], mean_of(b, each, batch, false), in[MOMENTUM]));
  }
  return WK_OP(b, group_norm, x, wk_size(b, x, 1), in[WEIGHT], in[BIAS], in[EPS]);
}

// ---- Weight norm: g v / |v|, with a norm for each index of `dim`, or one in all if that is -1 ----

static wk_val norm_except_dim(wk_builder *b, const wk_val *in) {
  wk_val v = in[0];
  int64_t dim = wk_static_int(b, in[2]);
  if (dim == -1) return WK_ATEN(b, "linalg_vector_norm", v, in[1]);
  if (v->type.rank == 1) return WK_OP(b, abs, v);
  return WK_ATEN(b, "linalg_vector_norm", v, in[1], dims_from(b, v, 0, wk_axis(b, dim, v->type.rank)), true);
}

static wk_val weight_norm_and_norms(wk_builder *b, const wk_val *in) {
  wk_val v = wk_to_compute(b, in[0]), norms = norm_except_dim(b, (wk_val[]){v, wk_int(b, 2), in[2]});
  return WK_LIST_OF(b, wk_cast(b, wk_mul(b, v, wk_div(b, in[1], norms)), in[0]->type.dtype), norms);
}

static wk_val weight_norm(wk_builder *b, const wk_val *in) { return weight_norm_and_norms(b, in)->item[0]; }

#define AFFINE "(Tensor input, Tensor? weight, Tensor? bias, "
#define RUNNING AFFINE "Tensor? running_mean, Tensor? running_var, "
#define RATES "float momentum, float eps"
#define TRAINED RUNNING "bool training, " RATES
#define TRAILING "(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, "

const wk_composite wk_norm_composites[] = {
    {"aten::layer_norm", TRAILING "Tensor? bias=None, float eps=1e-05, bool cudnn_enable=True) -> Tensor",
     layer_norm},
    {"aten::native_layer_norm", TRAILING "Tensor? bias, float eps" WK_GIVES_THREE, native_layer_norm},
    {"aten::rms_norm", TRAILING "float? eps=None) -> Tensor", rms_norm},
    {"aten::_fused_rms_norm", TRAILING "float? eps) -> (Tensor, Tensor)", fused_rms_norm},
    {"aten::group_norm",
     "(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, "
     "bool cudnn_enabled=True) -> Tensor",
     group_norm},
    {"aten::native_group_norm", AFFINE "SymInt N, SymInt C, SymInt HxW, int group, float eps" WK_GIVES_THREE,
     native_group_norm},
    {"aten::batch_norm", TRAINED ", bool cudnn_enabled) -> Tensor", batch_norm},
    {"aten::native_batch_norm", TRAINED WK_GIVES_THREE, native_batch_norm},
    {"aten::_native_batch_norm_legit", TRAINED WK_GIVES_THREE, native_batch_norm},
    {"aten::_native_batch_norm_legit_functional", TRAINED ") -> (Tensor, Tensor, Tensor, Tensor, Tensor)",
     batch_norm_results},
    {"aten::_native_batch_norm_legit_no_training", RUNNING RATES WK_GIVES_THREE, no_training},
    {"aten::_native_batch_norm_legit.no_stats", AFFINE "bool training, " RATES WK_GIVES_THREE, no_stats},
    {"aten::_batch_norm_no_update", RUNNING RATES WK_GIVES_FOUR, no_update},
    {"aten::_batch_norm_with_update", RUNNING RATES WK_GIVES_FOUR, with_update},
    {"aten::instance_norm", RUNNING "bool use_input_stats, " RATES ", bool cudnn_enabled) -> Tensor",
     instance_norm},
    {"aten::norm_except_dim", "(Tensor v, int pow=2, int dim=0) -> Tensor", norm_except_dim},
    {"aten::_weight_norm", "(Tensor v, Tensor g, int dim=0) -> Tensor", weight_norm},
    {"aten::_weight_norm_interface", "(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)",
     weight_norm_and_norms},
    {0},
};

// ---- Into ExecuTorch's kernels ----

static wk_val stock_batch_norm(wk_builder *b, const wk_node *n) {
  const wk_val *in = n->in;
  return WK_OP(b, batch_norm_no_training, in[0], in[1], in[2], in[3], in[4], 0.0, in[5])->item[0];
}

static wk_val stock_layer_norm(wk_builder *b, const wk_node *n) {
  return wk_call_op(b, &wk_op_native_layer_norm, n->in, n->in_count)->item[0];
}

static wk_val stock_group_norm(wk_builder *b, const wk_node *n) {
  const wk_val *in = n->in;
  const wk_type *type = &in[0]->type;
  wk_dim area = 1;
  for (int d = 2; d < type->rank; d++) area = wk_dim_mul(b->sym, area, type->size[d]);
  return WK_OP(b, native_group_norm, in[0], in[2], in[3], type->size[0], type->size[1], area, in[1], in[4])
      ->item[0];
}

static wk_val spelt_out_rms_norm(wk_builder *b, const wk_node *n) {
  wk_val y = wk_mul(b, wk_to_compute(b, n->in[0]), inverse_rms(b, n->in));
  return wk_as_type_of(b, wk_is_none(n->in[2]) ? y : wk_mul(b, y, n->in[2]), n->out[0]);
}

const wk_rule wk_norm_decompositions[] = {
    {"batch_norm -> native_batch_norm", &wk_op_batch_norm, stock_batch_norm},
    {"layer_norm -> native_layer_norm", &wk_op_layer_norm, stock_layer_norm},
    {"group_norm -> native_group_norm", &wk_op_group_norm, stock_group_norm},
    {"rms_norm -> x * rsqrt(mean(x * x) + eps)", &wk_op_rms_norm, spelt_out_rms_norm},
    {0},
};
