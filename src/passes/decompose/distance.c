// Distances and similarities between vectors.
#include "passes/formula.h"

static wk_val cdist(wk_builder *b, const wk_val *in) { return WK_OP(b, cdist, in[0], in[1], in[2]); }
static wk_val euclidean(wk_builder *b, const wk_val *in) { return WK_OP(b, cdist, in[0], in[1], 2.0); }
static wk_val pdist(wk_builder *b, const wk_val *in) { return WK_OP(b, pdist, in[0], in[1]); }

static wk_val pairwise_distance(wk_builder *b, const wk_val *in) {
  wk_val gap = wk_add(b, wk_sub(b, in[0], in[1]), in[3]);
  return WK_ATEN(b, "linalg_vector_norm", gap, in[2], WK_LIST_OF(b, -1), in[4]);
}

// `x`, broadcast to `shape`, over its length or `eps`, whichever is greater.
static wk_val direction(wk_builder *b, wk_val x, const wk_type *shape, wk_val dims, wk_val eps) {
  x = wk_expand_as(b, wk_to_compute(b, wk_cast(b, x, shape->dtype)), shape);
  return wk_div(b, x, WK_OP(b, clamp, WK_OP(b, sqrt, WK_OP(b, sum, wk_mul(b, x, x), dims, true)), eps));
}

static wk_val cosine_similarity(wk_builder *b, const wk_val *in) {
  const wk_type *shape = &wk_mul(b, in[0], in[1])->type;
  wk_val dims = WK_LIST_OF(b, in[2]);
  wk_val products = wk_mul(b, direction(b, in[0], shape, dims, in[3]), direction(b, in[1], shape, dims, in[3]));
  return wk_cast(b, WK_OP(b, sum, products, dims), shape->dtype);
}

const wk_composite wk_distance_composites[] = {
    {"aten::cdist", "(Tensor x1, Tensor x2, float p=2, int? compute_mode=None) -> Tensor", cdist},
    {"aten::_euclidean_dist", "(Tensor x1, Tensor x2) -> Tensor", euclidean},
    {"aten::pdist", "(Tensor self, float p=2) -> Tensor", pdist},
    {"aten::pairwise_distance",
     "(Tensor x1, Tensor x2, float p=2, float eps=1e-06, bool keepdim=False) -> Tensor", pairwise_distance},
    {"aten::cosine_similarity", "(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor",
     cosine_similarity},
    {0},
};
