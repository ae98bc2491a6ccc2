// Reductions over any dimensions.
#include <math.h>

#include "backends/tosa/lower/recipe.h"

enum { LONGEST_SUM = 1 << 21 }; // of bytes, within what RESCALE takes

// No list, or an empty one, means every dimension, except to `any`.
static unsigned dims_of(const wk_node *n) {
  int rank = n->in[0]->type.rank;
  bool names_dims = n->in_count > 2 && !wk_is_none(n->in[1]);
  if (names_dims && n->in[1]->kind == WK_INT) return 1U << tosa_dim(n->in[1], rank);
  unsigned dims = 0;
  for (int i = 0; names_dims && i < n->in[1]->count; i++) dims |= 1U << tosa_dim(n->in[1]->item[i], rank);
  return dims || (names_dims && n->op == &wk_op_any) ? dims : ~0U;
}

int64_t tosa_reduced_count(const wk_type *type, unsigned dims) {
  int64_t count = 1;
  for (int d = 0; d < type->rank; d++) count *= dims >> d & 1 ? type->size[d] : 1;
  return count;
}

tosa_view tosa_mean(tosa_view x, unsigned dims) {
  return tosa_with_number(TOSA_MUL, tosa_reduce(TOSA_REDUCE_SUM, x, dims),
                          1 / (double)tosa_reduced_count(&x.type, dims));
}

static tosa_view reduce(const tosa_call *c) {
  return tosa_reduce((tosa_op)c->detail, tosa_in(c, 0), dims_of(c->n));
}
static tosa_view mean(const tosa_call *c) { return tosa_mean(tosa_in(c, 0), dims_of(c->n)); }

static tosa_view any(const tosa_call *c) {
  return tosa_reduce(TOSA_REDUCE_ANY, tosa_as_bool(tosa_in(c, 0)), dims_of(c->n));
}

static tosa_view variance(const tosa_call *c) {
  enum { CORRECTION = 2 };
  unsigned dims = dims_of(c->n);
  tosa_view x = tosa_in(c, 0), centred = tosa_sub(x, tosa_mean(x, dims));
  double correction = wk_is_none(c->n->in[CORRECTION]) ? 1 : tosa_real(c->n->in[CORRECTION]);
  double freedom = fmax((double)tosa_reduced_count(&x.type, dims) - correction, 0);
  return tosa_with_number(TOSA_MUL, tosa_reduce(TOSA_REDUCE_SUM, tosa_mul(centred, centred), dims),
                          1 / freedom);
}

// Over an image's planes this is one depthwise convolution, which needs no tensor of int32.
static tosa_view integer_sum(const tosa_call *c) {
  enum { PLANE = 1 << 2 | 1 << 3, WIDEST_PLANE = 64 };
  tosa_view x = tosa_in(c, 0);
  unsigned dims = dims_of(c->n);
  const int64_t *size = x.type.size;
  if (x.type.rank == 4 && dims == PLANE && size[2] <= WIDEST_PLANE && size[3] <= WIDEST_PLANE)
    return tosa_window_sums(x, (tosa_window){{size[2], size[3]}, {1, 1}, {1, 1}}, (int64_t[]){1, 1});
  return tosa_reduce(TOSA_REDUCE_SUM, tosa_widen(x, x.scale), dims);
}

static tosa_view integer_mean(const tosa_call *c) {
  tosa_view sums = integer_sum(c);
  return tosa_on_grid(sums, sums.scale / (double)tosa_reduced_count(&c->n->in[0]->type, dims_of(c->n)), 0);
}

static wick_status check_sum(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  int64_t count = tosa_reduced_count(&n->in[0]->type, dims_of(n));
  WK_REQUIRE_SUPPORT(why, !is_integer || count <= LONGEST_SUM,
                     "it sums %lld elements; the limit in int32 is %d (reduce in two steps)", (long long)count,
                     LONGEST_SUM);
  return WICK_OK;
}

const tosa_recipe tosa_reduction_recipes[] = {
    {&wk_op_sum, reduce, integer_sum, check_sum, .detail = TOSA_REDUCE_SUM},
    {&wk_op_mean, mean, integer_mean, check_sum},
    {&wk_op_mean_all, mean, integer_mean, check_sum},
    {&wk_op_amax, reduce, reduce, .detail = TOSA_REDUCE_MAX},
    {&wk_op_max_all, reduce, reduce, .detail = TOSA_REDUCE_MAX},
    {&wk_op_amin, reduce, reduce, .detail = TOSA_REDUCE_MIN},
    {&wk_op_min_all, reduce, reduce, .detail = TOSA_REDUCE_MIN},
    {&wk_op_prod, reduce, .detail = TOSA_REDUCE_PRODUCT},
    {&wk_op_prod_all, reduce, .detail = TOSA_REDUCE_PRODUCT},
    {&wk_op_any, any, .flags = TOSA_BOOLS},
    {&wk_op_any_dim, any, .flags = TOSA_BOOLS},
    {&wk_op_any_all, any, .flags = TOSA_BOOLS},
    {&wk_op_var, variance},
    {0},
};
