// Products of matrices.
#include <float.h>
#include <math.h>

#include "backends/tosa/lower/recipe.h"

enum { DEEPEST_SUM = 1 << 14 }; // of products of two bytes with zero points, within what RESCALE takes

// `x` as [batch, rows, columns], with the batch of `whole`.
static tosa_tensor *batch_of_matrices(tosa_view x, wk_type whole) {
  int rank = whole.rank;
  x = tosa_to_rank(x, rank);
  int64_t rows = whole.size[rank - 2] = x.type.size[rank - 2],
          columns = whole.size[rank - 1] = x.type.size[rank - 1];
  x = tosa_tile(x, whole.size);
  return tosa_arrange(TOSA_RESHAPED(x, tosa_count(x) / rows / columns, rows, columns), TOSA_ROW_MAJOR);
}

tosa_view tosa_matmul(tosa_view a, tosa_view b) {
  wk_type whole = a.type, other = b.type;
  int64_t depth = whole.size[whole.rank - 1];
  whole.size[whole.rank - 1] = other.size[other.rank - 2] = 1;
  (void)wk_broadcast(NULL, &whole, &other, NULL);
  whole.dtype = a.type.dtype == WICK_INT8 ? WICK_INT32 : a.type.dtype;
  wk_type batched = whole;
  int64_t columns = whole.size[whole.rank - 1];
  if (tosa_count(b) == depth * columns) { // one matrix serves every row
    a = TOSA_RESHAPED(a, tosa_count(a) / depth, depth);
    b = TOSA_RESHAPED(b, depth, columns);
    batched.rank = 2;
  }
  tosa_tensor *left = batch_of_matrices(a, batched), *right = batch_of_matrices(b, batched);
  wk_type type = {whole.dtype, 3, {left->type.size[0], left->type.size[1], columns}};
  tosa_tensor *product =
      TOSA_OPERATOR(a.w, TOSA_MATMUL, &type, left, right, tosa_scalar(a.w, a.type.dtype, a.zero_point),
                    tosa_scalar(a.w, b.type.dtype, b.zero_point));
  return tosa_on_grid(tosa_row_major(a.w, product, &whole), a.scale * b.scale, 0);
}

tosa_view tosa_as_int8(tosa_view x) {
  return x.scale ? x : tosa_narrow_to(x, (wk_grid){.scale = (float)fmax(tosa_reach(x) / INT8_MAX, FLT_MIN)});
}

static tosa_view matmul(const tosa_call *c) {
  tosa_view a = tosa_in(c, 0), b = tosa_in(c, 1);
  if (a.type.rank == 1) a = tosa_to_rank(a, 2);
  if (b.type.rank == 1) b = TOSA_RESHAPED(b, b.type.size[0], 1);
  return c->is_integer ? tosa_matmul(tosa_as_int8(a), tosa_as_int8(b)) : tosa_matmul(a, b);
}

static wick_status check_matmul(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  int64_t depth = n->in[0]->type.size[n->in[0]->type.rank - 1];
  WK_REQUIRE_SUPPORT(why, !is_integer || depth <= DEEPEST_SUM,
                     "each output sums %lld products; the limit in int32 is %d (split the product)",
                     (long long)depth, DEEPEST_SUM);
  return WICK_OK;
}

const tosa_recipe tosa_product_recipes[] = {
    {&wk_op_matmul, matmul, matmul, check_matmul},
    {&wk_op_mm, matmul, matmul, check_matmul},
    {&wk_op_bmm, matmul, matmul, check_matmul},
    {0},
};
