#include "passes/decompose/network.h"

const int wk_axis_counts[4] = {0, 1, 2, 3};

wk_val wk_per_axis(wk_builder *b, wk_val list, int spatial) {
  if (list->count == spatial) return list;
  if (list->count != 1 || spatial < 1 || spatial > 3)
    wk_refuse(b, "a list of %d sizes does not fit %d spatial dimensions", list->count, spatial);
  return wk_list(b, (wk_val[]){list->item[0], list->item[0], list->item[0]}, spatial);
}

wk_val wk_with_batch(wk_builder *b, wk_val x, int spatial) {
  if (x->type.rank != spatial + 1 && x->type.rank != spatial + 2)
    wk_refuse(b, "the input has %d dimensions; needs %d or %d", x->type.rank, spatial + 1, spatial + 2);
  return x->type.rank == spatial + 1 ? wk_unsqueeze(b, x, 0) : x;
}

wk_val wk_batched_like(wk_builder *b, wk_val result, wk_val x) {
  if (result->kind == WK_LIST)
    return WK_LIST_OF(b, wk_batched_like(b, result->item[0], x), wk_batched_like(b, result->item[1], x));
  return result->type.rank > x->type.rank ? wk_squeeze(b, result, 0) : result;
}

wk_val wk_join_from(wk_builder *b, wk_val x, int first) {
  wk_type type = x->type;
  for (int d = first + 1; d < type.rank; d++)
    type.size[first] = wk_dim_mul(b->sym, type.size[first], type.size[d]);
  return wk_reshape(b, x, type.size, first + 1);
}

wk_val wk_as_type_of(wk_builder *b, wk_val x, wk_val wanted) {
  return wk_cast(b, wk_reshape_as(b, x, &wanted->type), wanted->type.dtype);
}
