// What the operators that only move data share.
#pragma once

#include "ops/op.h"

// The dtype of a complex dtype's two parts. Any other dtype is its own.
static inline wick_dtype wk_part_dtype(wick_dtype dtype) {
  return dtype == WICK_COMPLEX64 ? WICK_FLOAT32 : dtype == WICK_COMPLEX128 ? WICK_FLOAT64 : dtype;
}

// ---- For shape rules ----

// Takes the rank and sizes of `type` from a list of ints, which it does not check further.
wick_status wk_sizes_from_list(wk_call *c, const wk_arg *list, wk_type *type);
wick_status wk_check_sizes(wk_call *c, const wk_type *type); // none is negative
wick_status wk_check_index_dtype(wk_call *c, const wk_type *index);
wick_status wk_insert_dim(wk_call *c, wk_type *type, int dim, wk_dim size);
void wk_remove_dim(wk_type *type, int dim);
// Whether `from` may broadcast to the sizes of `to`. Leading ones of `from` are free, as in an assignment.
wick_status wk_check_assignable(wk_call *c, const wk_type *to, const wk_type *from);
wick_status wk_shape_of_self(wk_call *c); // the result has the type of argument 0

// ---- For kernels ----

static inline bool wk_has_elements(const wk_tensor *t) { return wk_numel(NULL, &t->type) > 0; }
// A Scalar argument, truncated if it is a float.
static inline int64_t wk_scalar_int(const wk_arg *scalar) {
  return scalar->kind == WK_FLOAT ? wk_load_int(WICK_FLOAT64, &scalar->f, 0) : scalar->i;
}
wk_tensor wk_at_least_1d(const wk_tensor *t);
wk_tensor wk_drop_leading_ones(const wk_tensor *t, int rank); // down to `rank`, as an assignment does
wk_tensor wk_reversed(const wk_tensor *t, int dim); // `t` has elements
int64_t wk_offset_of_nth(const wk_tensor *t, int64_t position); // counted in row-major order
int64_t wk_count_nonzero(const wk_tensor *t);
bool wk_is_nonzero_at(const wk_tensor *t, int64_t offset);

wick_status wk_copy_self(wk_call *c); // the kernel of an operator whose result equals argument 0
wick_status wk_copy_view(wk_call *c); // the kernel of an operator whose `view` never fails
void wk_copy_reshaped(const wk_tensor *to, const wk_tensor *from); // they have as many elements
void wk_copy_scalar(const wk_tensor *to, const wk_arg *scalar);

typedef enum { WK_REPLACE, WK_ACCUMULATE, WK_MULTIPLY, WK_KEEP_GREATER, WK_KEEP_LESSER } wk_merge;

// Moves one block shape between many places of two tensors, and decides only once how.
typedef struct {
  wk_tensor to, from; // of the same sizes
  wk_merge merge;
  size_t element_bytes;
  size_t run_bytes; // of a block, if memcpy can move it; else 0
} wk_mover;

wk_mover wk_mover_of(const wk_tensor *to, const wk_tensor *from, wk_merge merge);
wk_mover wk_element_mover(const wk_tensor *to, const wk_tensor *from, wk_merge merge); // a block is one element
wick_status wk_check_mergeable(wk_call *c, wk_merge merge); // complex results can only be replaced
void wk_move_block(const wk_mover *mover, int64_t to_offset, int64_t from_offset);

wick_status wk_index_out_of_range(wk_call *c, int64_t index, int dim, int64_t size);
