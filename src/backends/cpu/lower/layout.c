// The algebra of strided views, with symbolic sizes.
#include "backends/cpu/lower/lowerer.h"

wk_dim wk_cpu_product(wk_symbols *sym, const wk_type *type, int first, int end) {
  wk_dim product = 1;
  for (int d = first; d < end; d++) product = wk_dim_mul(sym, product, type->size[d]);
  return product;
}

wk_cpu_view wk_cpu_dense_view(wk_symbols *sym, uint32_t buffer, const wk_type *type) {
  wk_cpu_view view = {buffer, *type};
  for (int d = 0; d < type->rank; d++) view.stride[d] = wk_cpu_product(sym, type, d + 1, type->rank);
  return view;
}

bool wk_cpu_is_dense(wk_symbols *sym, const wk_cpu_view *view) {
  const wk_type *type = &view->type;
  for (int d = 0; d < type->rank; d++)
    if (type->size[d] != 1 && view->stride[d] != wk_cpu_product(sym, type, d + 1, type->rank))
      return wk_numel(sym, type) == 0;
  return true;
}

// Dimensions that have no stride to speak of go outermost.
static int64_t typical_stride(wk_symbols *sym, const wk_cpu_view *view, int dim) {
  return view->type.size[dim] == 1 || view->stride[dim] == 0 ? INT64_MAX
                                                             : wk_dim_planned(sym, view->stride[dim]);
}

void wk_cpu_order_of(wk_symbols *sym, const wk_cpu_view *view, int *order) {
  for (int d = 0; d < view->type.rank; d++) {
    int at = d;
    for (; at > 0 && typical_stride(sym, view, order[at - 1]) < typical_stride(sym, view, d); at--)
      order[at] = order[at - 1];
    order[at] = d;
  }
}

wk_cpu_view wk_cpu_permuted(wk_cpu_view view, const int *order) {
  wk_cpu_view result = view;
  for (int d = 0; d < view.type.rank; d++) {
    result.type.size[d] = view.type.size[order[d]];
    result.stride[d] = view.stride[order[d]];
  }
  return result;
}

wk_cpu_view wk_cpu_unpermuted(wk_cpu_view view, const int *order) {
  int inverse[WK_MAX_RANK] = {0};
  for (int d = 0; d < view.type.rank; d++) inverse[order[d]] = d;
  return wk_cpu_permuted(view, inverse);
}

wk_cpu_view wk_cpu_sliced(wk_symbols *sym, wk_cpu_view view, int dim, wk_dim start, wk_dim count, wk_dim step) {
  view.offset = wk_dim_add(sym, view.offset, wk_dim_mul(sym, start, view.stride[dim]));
  view.type.size[dim] = count;
  if (count != 1) view.stride[dim] = wk_dim_mul(sym, view.stride[dim], step);
  return view;
}

wk_cpu_view wk_cpu_without(wk_cpu_view view, int dim) {
  view.type.rank--;
  for (int d = dim; d < view.type.rank; d++) {
    view.type.size[d] = view.type.size[d + 1];
    view.stride[d] = view.stride[d + 1];
  }
  return view;
}

wk_cpu_view wk_cpu_stretched(wk_symbols *sym, wk_cpu_view view, const wk_type *shape) {
  wk_cpu_view result = {view.buffer, *shape, view.offset};
  result.type.dtype = view.type.dtype;
  for (int from = view.type.rank - 1, to = shape->rank - 1; from >= 0; from--, to--) {
    wk_dim size = view.type.size[from];
    // Whether a symbolic size broadcasts may be known only at run time.
    result.stride[to] = size == shape->size[to]
                            ? view.stride[from]
                            : wk_dim_choose(sym, wk_dim_equal(sym, size, 1), 0, view.stride[from]);
  }
  return result;
}

wk_cpu_view wk_cpu_made_dense(wk_cpu_lowerer *l, wk_cpu_view view) {
  if (view.buffer == WK_CPU_ABSENT || wk_cpu_is_dense(l->sym, &view)) return view;
  wk_cpu_view dense = wk_cpu_new(l, &view.type, NULL);
  wk_cpu_copy(l, "copy", view, dense);
  return dense;
}

// Each run of evenly spaced dimensions, from the last, must be made of whole dimensions of the new shape.
static bool restride(wk_symbols *sym, const wk_cpu_view *view, wk_cpu_view *result) {
  const wk_dim *size = view->type.size, *wanted = result->type.size;
  int to = result->type.rank - 1;
  for (int from = view->type.rank - 1; from >= 0;) {
    wk_dim count = 1, made = 1, spacing = 0;
    for (; from >= 0; from--) {
      if (count == 1) spacing = view->stride[from];
      if (size[from] != 1 && view->stride[from] != wk_dim_mul(sym, count, spacing)) break;
      count = wk_dim_mul(sym, count, size[from]);
    }
    for (; to >= 0 && made != count; to--) {
      result->stride[to] = wk_dim_mul(sym, made, spacing);
      made = wk_dim_mul(sym, made, wanted[to]);
    }
    if (made != count) return false;
  }
  return true;
}

wk_cpu_view wk_cpu_reshaped(wk_cpu_lowerer *l, wk_cpu_view view, const wk_type *shape) {
  wk_cpu_view result = wk_cpu_dense_view(l->sym, view.buffer, shape);
  result.type.dtype = view.type.dtype;
  result.offset = view.offset;
  if (wk_cpu_is_dense(l->sym, &view) || restride(l->sym, &view, &result)) return result;
  return wk_cpu_reshaped(l, wk_cpu_made_dense(l, view), shape);
}

static const int *channels_last(int rank) {
  static const int orders[][4] = {{0, 2, 1}, {0, 2, 3, 1}};
  return orders[rank - 3];
}

wk_cpu_view wk_cpu_reshaped_image(wk_cpu_lowerer *l, wk_cpu_view view, const wk_type *shape) {
  wk_cpu_view image = {.type = *shape}, parts = {.type = view.type};
  if (shape->rank != 4 || view.type.rank == 0 || wk_cpu_is_dense(l->sym, &view) ||
      restride(l->sym, &view, &image))
    return wk_cpu_reshaped(l, view, shape);
  wk_type pixels = wk_cpu_permuted(image, channels_last(4)).type;
  image = wk_cpu_unpermuted(wk_cpu_dense_view(l->sym, WK_CPU_ABSENT, &pixels), channels_last(4));
  int order[WK_MAX_RANK];
  wk_cpu_order_of(l->sym, &view, order);
  if (!restride(l->sym, &image, &parts) ||
      typical_stride(l->sym, &parts, order[view.type.rank - 1]) >= wk_dim_planned(l->sym, shape->size[1]))
    return wk_cpu_reshaped(l, view, shape);
  image = wk_cpu_new(l, shape, channels_last(4));
  parts.buffer = image.buffer;
  wk_cpu_copy(l, "copy", view, parts);
  return image;
}

static bool has_rows(const wk_cpu_view *view) {
  int last = view->type.rank - 1;
  return view->type.size[last] == 1 || view->stride[last] == 1;
}

wk_cpu_view wk_cpu_as_rows(wk_cpu_lowerer *l, wk_cpu_view view, const wk_type *shape) {
  wk_cpu_view result = wk_cpu_reshaped(l, view, shape);
  return has_rows(&result) ? result : wk_cpu_made_dense(l, result);
}

wk_cpu_view wk_cpu_as_matrix(wk_cpu_lowerer *l, wk_cpu_view view) {
  if (view.buffer == WK_CPU_ABSENT) return view;
  int last = view.type.rank - 1;
  return wk_cpu_as_rows(l, view,
                        &WK_CPU_FLOATS(wk_cpu_product(l->sym, &view.type, 0, last), view.type.size[last]));
}

wk_cpu_view wk_cpu_as_image(wk_cpu_view view) {
  if (view.type.rank == 3) {
    view.type.rank = 4;
    view.type.size[3] = view.type.size[2];
    view.stride[3] = view.stride[2];
    view.type.size[2] = 1;
  }
  return wk_cpu_permuted(view, channels_last(4));
}

wk_cpu_view wk_cpu_image_of(wk_cpu_lowerer *l, wk_val v) {
  if (!v) return WK_CPU_NO_VIEW;
  wk_cpu_view view = wk_cpu_view_of(l, v), image = wk_cpu_as_image(view);
  if (has_rows(&image)) return image;
  wk_cpu_view copy = wk_cpu_new(l, &v->type, channels_last(v->type.rank));
  wk_cpu_copy(l, "copy to channels last", view, copy);
  wk_cpu_bind(l, v, copy); // for its other users
  return wk_cpu_as_image(copy);
}

wk_cpu_view wk_cpu_new_image(wk_cpu_lowerer *l, wk_val v) {
  wk_cpu_view view = wk_cpu_place_in_cat(l, v, channels_last(v->type.rank));
  if (view.buffer == WK_CPU_ABSENT) view = wk_cpu_new(l, &v->type, channels_last(v->type.rank));
  wk_cpu_bind(l, v, view);
  return wk_cpu_as_image(view);
}
