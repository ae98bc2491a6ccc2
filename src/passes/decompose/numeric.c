#include "passes/decompose/numeric.h"

enum { MOST_PARAMETERS = 12 };

wk_val wk_call_synonym(wk_builder *b, const wk_val *in) {
  const wk_signature *target = wk_find_signature(b->graph->library, b->detail);
  return wk_call_signature(b, target, in, target->param_count);
}

wk_val wk_call_promoted(wk_builder *b, const wk_val *in) {
  const wk_promoted_formula *row = b->detail;
  int count = wk_find_signature(b->graph->library, row->name)->param_count;
  wk_arg tensors[MOST_PARAMETERS] = {0};
  for (int i = 0; i < count; i++)
    if (in[i]->kind == WK_TENSOR) tensors[i] = (wk_arg){WK_TENSOR, .tensor.type = in[i]->type};
  wick_dtype dtype = wk_result_dtype(tensors, count);
  if (row->makes_float && wk_dtype_category(dtype) < wk_dtype_category(WICK_FLOAT32)) dtype = WICK_FLOAT32;
  wick_dtype wide = wk_is_float(dtype) ? wk_promote(dtype, WICK_FLOAT32) : dtype;
  wk_val promoted[MOST_PARAMETERS];
  for (int i = 0; i < count; i++) promoted[i] = in[i]->kind == WK_TENSOR ? wk_cast(b, in[i], wide) : in[i];
  return wk_cast(b, row->formula(b, promoted), dtype);
}

wk_val wk_tensor_of(wk_builder *b, wk_val v, wick_dtype dtype) {
  return v->kind == WK_TENSOR ? wk_cast(b, v, dtype) : WK_OP(b, scalar_tensor, v, dtype);
}

wk_val wk_sizes_of(wk_builder *b, wk_val x) { return wk_ints(b, x->type.size, x->type.rank); }

wk_val wk_sum(wk_builder *b, wk_val x, wk_val dims, bool keepdim) { return WK_OP(b, sum, x, dims, keepdim); }

wk_val wk_sum_along(wk_builder *b, wk_val x, int64_t dim) { return wk_sum(b, x, WK_LIST_OF(b, dim), false); }

wk_val wk_at_least(wk_builder *b, wk_val x, double min) { return WK_OP(b, clamp, x, min); }

wk_val wk_dim_list(wk_builder *b, wk_val dim) { return wk_list(b, &dim, !wk_is_none(dim)); }

wk_val wk_along(wk_builder *b, wk_val vector, int axis, int rank) {
  wk_dim sizes[WK_MAX_RANK];
  for (int d = 0; d < rank; d++) sizes[d] = d == axis ? wk_numel(b->sym, &vector->type) : 1;
  return wk_reshape(b, vector, sizes, rank);
}

wk_val wk_previous(wk_builder *b, wk_val x, int axis) {
  return WK_OP(b, index_select, x, axis, WK_OP(b, clamp, wk_sub(b, wk_iota(b, x->type.size[axis]), 1), 0));
}
