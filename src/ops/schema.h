// Reads an operator's schema, which is written as PyTorch writes them:
//   "(Tensor self, int[2] stride=[], *, Scalar alpha=1, str mode='none') -> (Tensor, Tensor)"
//
// Types: Tensor, int, float, bool, Scalar, str; SymInt, ScalarType, MemoryFormat and Layout are ints, a dtype
// numbered as wick_dtype. `[]` or `[N]` makes a list and `?` allows None. Results: Tensor, a tuple of them,
// Tensor[], Scalar (any number), or ().
//
// Two additions:
// - `OutType` is an int that holds the dtype of result 0. A file does not list it: the runtime reads it from
//   the out tensor and the importer from the recorded result. It has no default.
// - `Tensor(a)` as the first parameter says that the results are views of it; `Tensor(a?)`, that they are if
//   the strides and dtype allow, as with reshape. With `Tensor(a)[]`, each result is a view of its item.
#pragma once

#include "ops/op.h"

typedef enum {
  WK_PARAM_TENSOR,
  WK_PARAM_INT,
  WK_PARAM_FLOAT,
  WK_PARAM_BOOL,
  WK_PARAM_SCALAR,
  WK_PARAM_STRING,
  WK_PARAM_OUT_TYPE,
  WK_PARAM_INVALID
} wk_param_type;

typedef enum { WK_NEVER_VIEW, WK_ALWAYS_VIEW, WK_MAYBE_VIEW } wk_aliasing;

typedef struct {
  wk_param_type type;
  wk_aliasing aliasing;
  bool optional, is_list, optional_items;
  int fixed_count; // the N of int[N], else 0
  const char *name, *initial; // within the schema; `initial` is NULL if there is no default
  int name_length, initial_length;
} wk_param;

// As much of a parameter as the runtime needs.
typedef struct {
  uint8_t type; // a wk_param_type
  bool optional, is_list, optional_items;
} wk_param_form;

typedef enum { WK_RETURNS_NOTHING, WK_RETURNS_TENSORS, WK_RETURNS_LIST, WK_RETURNS_SCALAR } wk_returns;

// Start with `*cursor` at the schema. False after the last parameter.
bool wk_next_param(const char **cursor, wk_param *param);
bool wk_next_param_form(const char **cursor, wk_param_form *form);
// `*count` is the number of results: 0 for a list, whose length the schema does not say.
wk_returns wk_schema_returns(const char *schema, int *count);
