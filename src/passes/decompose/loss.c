// Loss functions.
#include "passes/decompose/numeric.h"

enum { UNREDUCED, MEAN, SUM };

static wk_val reduced(wk_builder *b, wk_val losses, wk_val reduction) {
  int64_t how = wk_static_int(b, reduction);
  return how == UNREDUCED ? losses : wk_call_op(b, how == MEAN ? &wk_op_mean : &wk_op_sum, &losses, 1);
}

static wk_val times(wk_builder *b, wk_val x, wk_val weight) {
  return wk_is_none(weight) ? x : wk_mul(b, x, weight);
}
static wk_val squared(wk_builder *b, wk_val x) { return wk_mul(b, x, x); }
static wk_val gap(wk_builder *b, const wk_val *in) { return WK_OP(b, abs, wk_sub(b, in[0], in[1])); }
static wk_val hinge(wk_builder *b, wk_val x) { return WK_OP(b, relu, x); }

// ---- Element by element ----

static wk_val mse(wk_builder *b, const wk_val *in) {
  return reduced(b, squared(b, wk_sub(b, in[0], in[1])), in[2]);
}
static wk_val l1(wk_builder *b, const wk_val *in) { return reduced(b, gap(b, in), in[2]); }

static wk_val smoothed_gap(wk_builder *b, const wk_val *in) {
  wk_val z = gap(b, in);
  double beta = wk_static_real(b, in[3]);
  return wk_where(b, WK_OP(b, lt, z, beta), wk_div(b, squared(b, z), 2 * beta), wk_sub(b, z, beta / 2));
}
static wk_val smooth_l1(wk_builder *b, const wk_val *in) { return reduced(b, smoothed_gap(b, in), in[2]); }
static wk_val huber(wk_builder *b, const wk_val *in) {
  return reduced(b, wk_mul(b, smoothed_gap(b, in), in[3]), in[2]);
}

static wk_val soft_margin(wk_builder *b, const wk_val *in) {
  return reduced(b, WK_OP(b, log1p, WK_OP(b, exp, WK_OP(b, neg, wk_mul(b, in[0], in[1])))), in[2]);
}

// PyTorch keeps each logarithm above -100, so that a sure mistake costs a finite amount.
static wk_val binary_cross_entropy(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], target = wk_reshape_as(b, in[1], &x->type);
  wk_val log_yes = wk_at_least(b, WK_OP(b, log, x), -100),
         log_no = wk_at_least(b, WK_OP(b, log1p, WK_OP(b, neg, x)), -100);
  wk_val losses = wk_sub(b, wk_mul(b, wk_sub(b, target, 1.0), log_no), wk_mul(b, target, log_yes));
  return reduced(b, times(b, losses, in[2]), in[3]);
}

static wk_val cross_entropy_with_logits(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], target = in[1], log_yes = WK_ATEN(b, "log_sigmoid", x);
  if (!wk_is_none(in[3]))
    log_yes = wk_mul(b, log_yes, wk_add(b, wk_mul(b, wk_sub(b, in[3], 1.0), target), 1.0));
  return reduced(b, times(b, wk_sub(b, wk_mul(b, wk_sub(b, 1.0, target), x), log_yes), in[2]), in[4]);
}

static wk_val kl_div(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], target = in[1];
  if (wk_static_int(b, in[3])) return reduced(b, wk_mul(b, WK_OP(b, exp, target), wk_sub(b, target, x)), in[2]);
  return reduced(b, wk_sub(b, WK_ATEN(b, "xlogy.Tensor", target, target), wk_mul(b, target, x)), in[2]);
}

static wk_val poisson_nll(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], target = in[1];
  wk_val losses = wk_static_int(b, in[2]) ? wk_sub(b, WK_OP(b, exp, x), wk_mul(b, target, x))
                                          : wk_sub(b, x, wk_mul(b, target, WK_OP(b, log, wk_add(b, x, in[4]))));
  if (wk_static_int(b, in[3])) {
    wk_val stirling = WK_OP(b, add, wk_sub(b, wk_mul(b, target, WK_OP(b, log, target)), target),
                            WK_OP(b, log, wk_mul(b, target, 2 * WK_PI)), 0.5);
    losses = wk_add(b, losses, wk_where(b, WK_OP(b, le, target, 1), 0.0, stirling));
  }
  return reduced(b, losses, in[5]);
}

// ---- Embeddings and rankings ----

static wk_val hinge_embedding(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], target = in[1];
  wk_val apart = wk_where(b, WK_OP(b, ne, target, 1), hinge(b, wk_sub(b, in[2], x)), 0.0);
  return reduced(b, wk_add(b, apart, wk_where(b, WK_OP(b, ne, target, -1), x, 0)), in[3]);
}

static wk_val margin_ranking(wk_builder *b, const wk_val *in) {
  return reduced(b, hinge(b, wk_add(b, wk_mul(b, in[2], wk_sub(b, in[1], in[0])), in[3])), in[4]);
}

static wk_val cosine_embedding(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], y = in[1], target = in[2];
  wk_val squares = wk_mul(b, wk_add(b, wk_sum_along(b, squared(b, x), -1), 1e-12),
                          wk_add(b, wk_sum_along(b, squared(b, y), -1), 1e-12));
  wk_val cosine = wk_div(b, wk_sum_along(b, wk_mul(b, x, y), -1), WK_OP(b, sqrt, squares));
  wk_val apart = wk_where(b, WK_OP(b, eq, target, -1), hinge(b, wk_sub(b, cosine, in[3])), 0.0);
  return reduced(b, wk_where(b, WK_OP(b, eq, target, 1), wk_sub(b, 1.0, cosine), apart), in[4]);
}

static wk_val triplet_margin(wk_builder *b, const wk_val *in) {
  wk_val anchor = in[0], positive = in[1], negative = in[2], p = in[4], eps = in[5];
  wk_val near = WK_ATEN(b, "pairwise_distance", anchor, positive, p, eps),
         far = WK_ATEN(b, "pairwise_distance", anchor, negative, p, eps);
  if (wk_static_int(b, in[6]))
    far = WK_OP(b, minimum, far, WK_ATEN(b, "pairwise_distance", positive, negative, p, eps));
  return reduced(b, hinge(b, wk_sub(b, wk_add(b, near, in[3]), far)), in[7]);
}

// ---- Classes ----

enum { SELF, TARGET, WEIGHT, REDUCTION, IGNORE_INDEX, SMOOTHING };

static int class_axis(wk_val x) { return x->type.rank > 1; }

// The entry of `x` for the class that `target` gives each sample.
static wk_val at_class(wk_builder *b, wk_val x, wk_val target) {
  wk_type index = x->type;
  index.size[class_axis(x)] = 1;
  wk_val picked = WK_OP(b, gather, x, class_axis(x), wk_reshape_as(b, wk_cast(b, target, WICK_INT64), &index));
  return wk_squeeze(b, picked, class_axis(x));
}

// `x` with each class's entries times its weight.
static wk_val class_weighted(wk_builder *b, wk_val x, wk_val weight) {
  return wk_is_none(weight) ? x : wk_mul(b, x, wk_along(b, weight, class_axis(x), x->type.rank));
}

// The loss from log-probabilities, and the total weight of the samples that count.
static wk_val labelled_loss(wk_builder *b, wk_val logs, const wk_val *in, double smoothing) {
  wick_dtype dtype = logs->type.dtype;
  wk_val x = class_weighted(b, wk_widen_half(b, logs), in[WEIGHT]), label = wk_cast(b, in[TARGET], WICK_INT64);
  if (x->type.rank == 1) label = wk_reshape(b, label, NULL, 0);
  wk_val counts = WK_OP(b, ne, label, in[IGNORE_INDEX]), target = wk_where(b, counts, label, 0),
         gain = at_class(b, x, target);
  if (smoothing > 0)
    gain = WK_OP(b, add, wk_mul(b, gain, 1 - smoothing), WK_OP(b, mean, x, WK_LIST_OF(b, class_axis(x))),
                 smoothing);
  wk_val losses = wk_where(b, counts, WK_OP(b, neg, gain), 0.0);
  wk_val weights = wk_cast(b, counts, x->type.dtype);
  if (!wk_is_none(in[WEIGHT]))
    weights = wk_where(b, counts, WK_OP(b, index, in[WEIGHT], WK_LIST_OF(b, target)), weights);
  wk_val total = WK_OP(b, sum, weights);
  int64_t how = wk_static_int(b, in[REDUCTION]);
  if (how != UNREDUCED) losses = WK_OP(b, sum, losses);
  if (how == MEAN) losses = wk_div(b, losses, total);
  if (how == UNREDUCED && x->type.rank > 1) total = wk_zeros(b, &total->type);
  return WK_LIST_OF(b, wk_cast(b, losses, dtype), wk_cast(b, total, dtype));
}

static wk_val nll_and_weight(wk_builder *b, const wk_val *in) { return labelled_loss(b, in[SELF], in, 0); }
static wk_val nll(wk_builder *b, const wk_val *in) { return nll_and_weight(b, in)->item[0]; }

static wk_val cross_entropy(wk_builder *b, const wk_val *in) {
  int axis = class_axis(in[SELF]);
  wk_val logs = WK_ATEN(b, "log_softmax.int", in[SELF], axis), target = in[TARGET];
  double smoothing = wk_static_real(b, in[SMOOTHING]);
  if (!wk_is_float(target->type.dtype)) return labelled_loss(b, logs, in, smoothing)->item[0];
  if (smoothing > 0)
    target = wk_add(b, wk_mul(b, target, 1 - smoothing),
                    WK_OP(b, scalar_truediv, smoothing, wk_size(b, logs, axis)));
  return reduced(b,
                 WK_OP(b, neg, wk_sum_along(b, class_weighted(b, wk_mul(b, logs, target), in[WEIGHT]), axis)),
                 in[REDUCTION]);
}

// Samples in rows, even if there is one, or one class.
static wk_val as_rows(wk_builder *b, wk_val x) {
  return x->type.rank == 2 ? x : WK_RESHAPE(b, x, 1, wk_numel(b->sym, &x->type));
}

static wk_val multi_margin(wk_builder *b, const wk_val *in) {
  wk_val x = as_rows(b, wk_widen_half(b, in[SELF])), target = wk_flatten(b, in[TARGET]), margin = in[3],
         weight = in[4];
  wk_val excess = hinge(b, wk_add(b, wk_sub(b, margin, wk_unsqueeze(b, at_class(b, x, target), 1)), x));
  if (wk_static_real(b, in[2]) == 2) excess = squared(b, excess);
  wk_val is_rival = WK_OP(b, ne, wk_iota(b, x->type.size[1]), wk_unsqueeze(b, target, 1));
  wk_val losses = WK_OP(b, mean, wk_where(b, is_rival, excess, 0.0), WK_LIST_OF(b, 1));
  if (!wk_is_none(weight)) losses = wk_mul(b, losses, WK_OP(b, index_select, wk_flatten(b, weight), 0, target));
  if (in[TARGET]->type.rank == 0) losses = wk_squeeze(b, losses, 0);
  return wk_cast(b, reduced(b, losses, in[5]), in[SELF]->type.dtype);
}

// A row of `target` lists classes up to its first negative entry. Also gives which classes are listed.
static wk_val multilabel_margin_and_mask(wk_builder *b, const wk_val *in) {
  const wk_type *type = &in[SELF]->type;
  wk_val x = as_rows(b, wk_widen_half(b, in[SELF])), target = as_rows(b, in[TARGET]);
  wk_val listed = WK_OP(b, eq, WK_OP(b, cumsum, WK_OP(b, lt, target, 0), 1), 0),
         classes = wk_where(b, listed, target, 0);
  wk_val is_target = WK_OP(
      b, ne, WK_OP(b, scatter_add, wk_zeros(b, &target->type), 1, classes, wk_cast(b, listed, WICK_INT64)), 0);
  wk_val excess = hinge(
      b, wk_add(b, wk_unsqueeze(b, wk_sub(b, 1.0, WK_OP(b, gather, x, 1, classes)), 2), wk_unsqueeze(b, x, 1)));
  wk_val competes =
      WK_OP(b, logical_and, wk_unsqueeze(b, listed, 2), wk_unsqueeze(b, WK_OP(b, logical_not, is_target), 1));
  wk_val losses =
      wk_div(b, wk_sum(b, wk_where(b, competes, excess, 0.0), WK_LIST_OF(b, 1, 2), false), x->type.size[1]);
  if (type->rank < 2) losses = wk_squeeze(b, losses, 0);
  return WK_LIST_OF(b, wk_cast(b, reduced(b, losses, in[2]), type->dtype),
                    wk_reshape_as(b, wk_cast(b, is_target, type->dtype), &in[TARGET]->type));
}
static wk_val multilabel_margin(wk_builder *b, const wk_val *in) {
  return multilabel_margin_and_mask(b, in)->item[0];
}

#define PAIR "Tensor self, Tensor target"
#define REDUCED ", int reduction=Mean"
#define WEIGHTED ", Tensor? weight=None"
#define CLASSES PAIR WEIGHTED REDUCED ", SymInt ignore_index=-100"
#define TWO_INPUTS "Tensor input1, Tensor input2, Tensor target, float margin=0.0" REDUCED

const wk_composite wk_loss_composites[] = {
    WK_FLOAT_ROW("mse_loss", PAIR REDUCED, mse),
    WK_ROW("l1_loss", PAIR REDUCED, l1),
    WK_FLOAT_ROW("smooth_l1_loss", PAIR REDUCED ", float beta=1.0", smooth_l1),
    WK_FLOAT_ROW("huber_loss", PAIR REDUCED ", float delta=1.0", huber),
    WK_FLOAT_ROW("soft_margin_loss", PAIR REDUCED, soft_margin),
    WK_FLOAT_ROW("binary_cross_entropy", PAIR WEIGHTED REDUCED, binary_cross_entropy),
    WK_FLOAT_ROW("binary_cross_entropy_with_logits", PAIR WEIGHTED ", Tensor? pos_weight=None" REDUCED,
                 cross_entropy_with_logits),
    WK_FLOAT_ROW("kl_div", PAIR REDUCED ", *, bool log_target=False", kl_div),
    WK_FLOAT_ROW("poisson_nll_loss",
                 "Tensor input, Tensor target, bool log_input, bool full, float eps, int reduction",
                 poisson_nll),
    WK_ROW("hinge_embedding_loss", PAIR ", float margin=1.0" REDUCED, hinge_embedding),
    WK_ROW("margin_ranking_loss", TWO_INPUTS, margin_ranking),
    WK_ROW("cosine_embedding_loss", TWO_INPUTS, cosine_embedding),
    WK_ROW("triplet_margin_loss",
           "Tensor anchor, Tensor positive, Tensor negative, float margin=1.0, float p=2, float eps=1e-06, "
           "bool swap=False" REDUCED,
           triplet_margin),
    WK_ROW("nll_loss", CLASSES, nll),
    WK_ROW("nll_loss2d", CLASSES, nll),
    WK_ROW("nll_loss_nd", CLASSES, nll),
    {"aten::nll_loss_forward", "(" CLASSES ") -> (Tensor, Tensor)", nll_and_weight},
    {"aten::nll_loss2d_forward", "(" CLASSES ") -> (Tensor, Tensor)", nll_and_weight},
    WK_ROW("cross_entropy_loss", CLASSES ", float label_smoothing=0.0", cross_entropy),
    WK_ROW("multi_margin_loss", PAIR ", Scalar p=1, Scalar margin=1" WEIGHTED REDUCED, multi_margin),
    WK_ROW("multilabel_margin_loss", PAIR REDUCED, multilabel_margin),
    {"aten::multilabel_margin_loss_forward", "(" PAIR REDUCED ") -> (Tensor, Tensor)",
     multilabel_margin_and_mask},
    {0}};
