// A tensor as PyTorch sees it, over a TOSA tensor that may hold its dimensions in another order.
// Reshaping and permuting only change the view. Data moves when an operator needs an order that the tensor does
// not have, so images stay channels-last from the first convolution to the last.
#pragma once

#include "backends/tosa/lower/tensor.h"

typedef struct {
  int at[TOSA_MAX_RANK]; // the logical dimensions, from the outermost in memory
} tosa_order;
#define TOSA_ROW_MAJOR ((tosa_order){{0, 1, 2, 3, 4, 5}})
#define TOSA_CHANNELS_LAST ((tosa_order){{0, 2, 3, 1}})

typedef struct {
  tosa_writer *w;
  tosa_tensor *tensor; // of any shape that has as many elements
  wk_type type;
  tosa_order order;
  // If the scale is not 0, an integer q stands for (q - zero_point) * scale.
  double scale;
  int32_t zero_point;
} tosa_view;

static inline bool tosa_is_constant(tosa_view x) { return x.tensor->op == TOSA_CONST; }
static inline int64_t tosa_count(tosa_view x) { return wk_numel(NULL, &x.type); }

// ---- Between views and tensors ----
wk_type tosa_type_in(const wk_type *type, tosa_order order);
// `x` in a tensor that has exactly this order of dimensions.
tosa_tensor *tosa_arrange(tosa_view x, tosa_order order);
// The view of a tensor of `rank` logical dimensions that lie in `order`. It is on the grid of `like`.
tosa_view tosa_view_like(tosa_view like, tosa_tensor *tensor, tosa_order order, int rank);
tosa_view tosa_row_major(tosa_writer *w, tosa_tensor *tensor, const wk_type *type);
// The order that moves the least data, for operands of one rank.
tosa_order tosa_shared_order(const tosa_view *operands, int count);
int tosa_axis(tosa_order order, int dim); // where a logical dimension lies
tosa_view tosa_number(tosa_writer *w, wick_dtype dtype, double value); // 0-d

// ---- Free of cost, where the order allows ----
tosa_view tosa_permute(tosa_view x, const int *dims);
tosa_view tosa_swap(tosa_view x, int a, int b);
tosa_view tosa_reshape(tosa_view x, const int64_t *sizes, int rank);
#define TOSA_RESHAPED(x, ...) tosa_reshape(x, (const int64_t[]){__VA_ARGS__}, WK_ARITY(__VA_ARGS__))
tosa_view tosa_to_rank(tosa_view x, int rank); // with dimensions of 1 in front

// ---- Moving data. Each returns `x` where it would change nothing ----
tosa_view tosa_slice(tosa_view x, const int64_t *start, const int64_t *sizes);
tosa_view tosa_narrow(tosa_view x, int dim, int64_t start, int64_t size);
// Negative amounts cut. `value` is as the tensor stores it.
tosa_view tosa_pad(tosa_view x, const int64_t *before, const int64_t *after, double value);
tosa_view tosa_tile(tosa_view x, const int64_t *sizes); // to these sizes, which are multiples of its own
tosa_view tosa_concat(const tosa_view *parts, int count, int dim);

// ---- Arithmetic. Operands broadcast, and have the dtypes that the operator takes ----
tosa_view tosa_unary(tosa_op op, tosa_view x);
tosa_view tosa_binary(tosa_op op, tosa_view a, tosa_view b);
tosa_view tosa_with_number(tosa_op op, tosa_view x, double number);
tosa_view tosa_mul_shift(tosa_view a, tosa_view b, int shift); // of int32: a * b / 2^shift, rounded
tosa_view tosa_as_bool(tosa_view x); // whether it is not 0
tosa_view tosa_select(tosa_view condition, tosa_view a, tosa_view b);
tosa_view tosa_clamp(tosa_view x, double min, double max); // as the tensor stores them
// Keeps each dimension whose bit is in `dims`, with size 1.
tosa_view tosa_reduce(tosa_op op, tosa_view x, unsigned dims);
#define tosa_add(a, b) tosa_binary(TOSA_ADD, a, b)
#define tosa_sub(a, b) tosa_binary(TOSA_SUB, a, b)
#define tosa_mul(a, b) tosa_binary(TOSA_MUL, a, b)
