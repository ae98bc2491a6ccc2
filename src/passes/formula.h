// Shorthand that lets a composite or a rule read like its formula. Operands may be values or C numbers.
#pragma once

#include "graph/rewrite.h"
#include "ops/all.h"

#define wk_add(b, x, y) WK_OP(b, add, x, y)
#define wk_sub(b, x, y) WK_OP(b, sub, x, y)
#define wk_mul(b, x, y) WK_OP(b, mul, x, y)
#define wk_div(b, x, y) WK_OP(b, div, x, y)
#define wk_where(b, condition, x, y) WK_OP(b, where, condition, x, y)

// Each of these returns `x` itself where it would change nothing. Dimensions may be negative.
wk_val wk_cast(wk_builder *b, wk_val x, wick_dtype dtype);
wk_val wk_reshape(wk_builder *b, wk_val x, const wk_dim *sizes, int rank);
wk_val wk_expand(wk_builder *b, wk_val x, const wk_dim *sizes, int rank);
wk_val wk_reshape_as(wk_builder *b, wk_val x, const wk_type *shape);
wk_val wk_expand_as(wk_builder *b, wk_val x, const wk_type *shape);
wk_val wk_permute(wk_builder *b, wk_val x, const int64_t *dims);
wk_val wk_transpose(wk_builder *b, wk_val x, int64_t dim0, int64_t dim1);
wk_val wk_move_dim(wk_builder *b, wk_val x, int64_t from, int64_t to);
wk_val wk_slice(wk_builder *b, wk_val x, int64_t dim, wk_dim start, wk_dim end);
wk_val wk_unsqueeze(wk_builder *b, wk_val x, int64_t dim);
wk_val wk_squeeze(wk_builder *b, wk_val x, int64_t dim); // the size must be 1
wk_val wk_flatten(wk_builder *b, wk_val x); // to one dimension
// WK_RESHAPE(b, x, rows, -1)
#define WK_RESHAPE(b, x, ...) wk_reshape(b, x, (const wk_dim[]){__VA_ARGS__}, WK_ARITY(__VA_ARGS__))

wk_val wk_full(wk_builder *b, const wk_type *type, wk_val scalar);
wk_val wk_zeros(wk_builder *b, const wk_type *type);
wk_val wk_absent_result(wk_builder *b, wick_dtype dtype); // PyTorch's empty vector for one not asked for
wk_val wk_iota(wk_builder *b, wk_dim count); // int64 [0, count)

// The positive form of a dimension of a tensor of `rank`; refuses one that is out of range.
int wk_axis(wk_builder *b, int64_t dim, int rank);
bool wk_is_last_axis(wk_builder *b, wk_val dim, wk_val of); // `dim` is an int, or a list of one
wk_dim wk_size(wk_builder *b, wk_val x, int64_t dim); // 1 for a 0-d tensor
// An int or bool argument that must be known at compile time, and likewise any number.
int64_t wk_static_int(wk_builder *b, wk_val v);
double wk_static_real(wk_builder *b, wk_val v);
bool wk_is_exactly(const wk_builder *b, wk_val v, double number); // and known now
// Copies a list of ints into `dims`, which holds WK_MAX_RANK, and returns the count. None has no items.
int wk_read_dims(wk_builder *b, wk_val list, wk_dim *dims);
// The dtype that PyTorch gives a binary operator on these tensors or numbers.
wick_dtype wk_common_dtype(wk_val x, wk_val y);
// float32 for bool and the integers, else `x` as it is: what sin or true division does to its input.
wk_val wk_to_float(wk_builder *b, wk_val x);
// Also widens float16 and bfloat16: a formula of several steps computes in this and casts back once.
wk_val wk_to_compute(wk_builder *b, wk_val x);
// Only widens float16 and bfloat16; anything else, None included, stays as it is.
wk_val wk_widen_half(wk_builder *b, wk_val x);

// A node's operands, to change and call again.
static inline wk_val *wk_copy_operands(wk_builder *b, const wk_node *n) {
  return wk_duplicate(b->job, n->in, (size_t)n->in_count * sizeof(wk_val));
}
// The node's own kernel again, on other operands.
static inline wk_val wk_call_again(wk_builder *b, const wk_node *n, const wk_val *in) {
  return wk_call_op(b, n->op, in, n->in_count);
}

// WK_IS_AMONG(n->op, &wk_op_add, &wk_op_sub)
#define WK_IS_AMONG(op, ...) wk_is_among(op, (const wk_op *const[]){__VA_ARGS__, NULL})
bool wk_is_among(const wk_op *op, const wk_op *const *ops); // `ops` ends in NULL

// The formula of a composite that gives its first argument back.
wk_val wk_first_argument(wk_builder *b, const wk_val *in);

// The ends of composites' schemas, by the number of results.
#define WK_GIVES_ONE ") -> Tensor"
#define WK_GIVES_TWO ") -> (Tensor, Tensor)"
#define WK_GIVES_THREE ") -> (Tensor, Tensor, Tensor)"
#define WK_GIVES_FOUR ") -> (Tensor, Tensor, Tensor, Tensor)"
