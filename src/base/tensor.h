// A tensor's type, and strided views of its elements.
#pragma once

#include "base/dim.h"
#include "base/dtype.h"

// Every tensor view has room for this many sizes, so it decides much of firmware's stack.
#ifdef WICK_SMALL
#define WK_MAX_RANK 8
#else
#define WK_MAX_RANK 16
#endif

typedef struct {
  wick_dtype dtype;
  int rank;
  wk_dim size[WK_MAX_RANK];
} wk_type;

typedef struct {
  wk_type type;
  int64_t stride[WK_MAX_RANK]; // in elements
  void *data;
} wk_tensor;

wk_dim wk_numel(wk_symbols *sym, const wk_type *type);
bool wk_type_is_static(const wk_symbols *sym, const wk_type *type);
bool wk_same_sizes(const wk_type *a, const wk_type *b); // surely, if they are symbolic
bool wk_sizes_may_match(wk_symbols *sym, const wk_type *a, const wk_type *b);
wk_text wk_type_text(wk_symbols *sym, const wk_type *type); // "float32[1, 3, s0]"

// Turns a negative `*dim` into its positive form. A 0-d tensor counts as having one dimension, as in PyTorch.
wick_status wk_wrap_dim(int64_t *dim, int rank, wick_error *err);
// Widens `into`'s sizes to broadcast with `other`'s.
wick_status wk_broadcast(wk_symbols *sym, wk_type *into, const wk_type *other, wick_error *err);

// The rest is for tensors whose sizes are numbers.
size_t wk_type_bytes(const wk_type *type); // saturates
wk_tensor wk_dense(const wk_type *type, void *data);
bool wk_is_dense(const wk_tensor *t);
void *wk_element(const wk_tensor *t, int64_t offset); // `offset` elements on from its data
wk_tensor wk_narrow(const wk_tensor *t, int dim, int64_t start, int64_t length);
wk_tensor wk_at(const wk_tensor *t, int dim, int64_t index); // drops the dimension
wk_tensor wk_swap_dims(const wk_tensor *t, int a, int b);
wk_tensor wk_stretch(const wk_tensor *t, const wk_type *shape); // broadcast to the sizes of `shape`

// Steps `index` through `type` in row-major order; false after the last. Start from zeros, if not empty.
bool wk_next_index(int64_t *index, const wk_type *type);
int64_t wk_offset(const wk_tensor *t, const int64_t *index);

// Copies `from`, broadcast to the sizes of `to` and converted to its dtype. Does nothing if they are one view.
void wk_copy(const wk_tensor *to, const wk_tensor *from);

// Between the public view and this one. The public view points into `t`; its rank must be at most WK_MAX_RANK.
wk_tensor wk_tensor_from(const wick_tensor *view);
wick_tensor wk_tensor_view(const wk_tensor *t);
// A tensor as it is, or a number as a 0-d tensor that points into `value`. False for anything else.
bool wk_tensor_of_value(const wick_value *value, wk_tensor *tensor);
