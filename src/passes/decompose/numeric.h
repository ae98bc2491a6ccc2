// What the tables of numeric composites share.
#pragma once

#include <math.h>

#include "ops/arithmetic.h"
#include "passes/formula.h"

// The self-normalising constants of Klambauer et al. (2017).
#define WK_SELU_ALPHA 1.6732632423543772
#define WK_SELU_SCALE 1.0507009873554805

typedef wk_val wk_expansion(wk_builder *b, const wk_val *in);

// A row for an operator that gives one tensor.
#define WK_ROW(name, parameters, ...) \
  { "aten::" name, "(" parameters ") -> Tensor", __VA_ARGS__ }

// A row for another name of `target`, which takes as many arguments.
#define WK_SYNONYM(name, parameters, target) WK_ROW(name, parameters, wk_call_synonym, "aten::" target)
wk_val wk_call_synonym(wk_builder *b, const wk_val *in);

// A row whose formula gets every tensor argument in one dtype, of at least 32 bits. Its result is cast to the
// dtype that PyTorch promotes them to: for WK_FLOAT_ROW, float32 if that is not a float.
#define WK_FLOAT_ROW(name, parameters, formula) \
  WK_ROW(name, parameters, wk_call_promoted, &(const wk_promoted_formula){"aten::" name, formula, true})
#define WK_PROMOTED_ROW(name, parameters, formula) \
  WK_ROW(name, parameters, wk_call_promoted, &(const wk_promoted_formula){"aten::" name, formula, false})
typedef struct {
  const char *name;
  wk_expansion *formula;
  bool makes_float;
} wk_promoted_formula;
wk_val wk_call_promoted(wk_builder *b, const wk_val *in);

#define WK_SELF "Tensor self"
#define WK_SELF_OTHER "Tensor self, Tensor other"
#define WK_SELF_NUMBER "Tensor self, Scalar other"
#define WK_NUMBER_OTHER "Scalar self, Tensor other"

// An OutType or ScalarType argument; `otherwise` if it is None.
static inline wick_dtype wk_dtype_or(wk_val dtype, wick_dtype otherwise) {
  return wk_is_none(dtype) ? otherwise : (wick_dtype)dtype->i;
}
// A number, or a tensor, as a tensor of `dtype`.
wk_val wk_tensor_of(wk_builder *b, wk_val v, wick_dtype dtype);
wk_val wk_sizes_of(wk_builder *b, wk_val x); // as a list

// `dims` is a list, or None for every dimension.
wk_val wk_sum(wk_builder *b, wk_val x, wk_val dims, bool keepdim);
wk_val wk_sum_along(wk_builder *b, wk_val x, int64_t dim);
wk_val wk_at_least(wk_builder *b, wk_val x, double min);
// A list of the one dimension that an `int? dim` names, or the empty list.
wk_val wk_dim_list(wk_builder *b, wk_val dim);
// A vector as a tensor of `rank` that runs along `axis`, to broadcast over the other dimensions.
wk_val wk_along(wk_builder *b, wk_val vector, int axis, int rank);
// `x` moved on by one along `axis`, with its first slice kept.
wk_val wk_previous(wk_builder *b, wk_val x, int axis);
