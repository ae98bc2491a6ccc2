#include "inspect/shown.h"

#include <math.h>

#include "base/cursor.h"
#include "base/records.h"
#include "compiler/distance.h"

// to = from * factor + shift, rounded and clamped if `to` holds integers
static void convert(const wk_tensor *to, const wk_tensor *from, double factor, double shift) {
  wick_dtype dtype = to->type.dtype;
  wk_cursor source = wk_walk(from, &to->type), target = wk_walk(to, &to->type);
  wk_real x[WK_CHUNK];
  for (int n; (n = wk_next_chunk(&source)) > 0;) {
    wk_read_real(&source, x, n);
    for (int i = 0; i < n; i++) x[i] = x[i] * factor + shift;
    for (int i = 0; i < n && wk_is_integer(dtype); i++)
      x[i] = fmin(fmax(nearbyint(x[i]), (wk_real)wk_dtype_min(dtype)), (wk_real)wk_dtype_max(dtype));
    wk_write_real(&target, x, n);
  }
}

// Views a kernel's result in the shape of the value that it stands for. A size that varies follows from the
// count of elements, or where several do, from the result's own.
static void take_meant_shape(wk_vector shape, wk_tensor *t) {
  if (shape.count == 0 || shape.count > 1 + WK_MAX_RANK || !wk_is_dense(t)) return;
  wk_type type = {t->type.dtype, (int)shape.count - 1};
  bool channels_last = wk_i64_at(shape, 0) == 1 && type.rank > 2;
  int varying = 0, last_varying = 0;
  for (int d = 0; d < type.rank; d++) {
    int meant = !channels_last || d == 0 ? d : d == type.rank - 1 ? 1 : d + 1;
    type.size[d] = wk_i64_at(shape, 1 + (size_t)meant);
    if (type.size[d] >= 0) continue;
    type.size[d] = d < t->type.rank ? t->type.size[d] : 1;
    varying++, last_varying = d;
  }
  wk_dim count = wk_numel(NULL, &t->type);
  if (varying == 1) {
    type.size[last_varying] = 1;
    type.size[last_varying] = wk_dim_div(NULL, count, wk_numel(NULL, &type));
  }
  if (wk_numel(NULL, &type) != count) return;
  *t = wk_dense(&type, t->data);
  for (int d = type.rank - 1; channels_last && d > 1; d--) *t = wk_swap_dims(t, d, d - 1);
}

bool wk_read_shown(wk_job *job, const wk_row *row, size_t index, const wick_value *value, wk_shown *shown) {
  *shown = (wk_shown){0};
  if (!wk_tensor_of_value(value, &shown->stored)) return false;
  shown->numbers = shown->stored = wk_as_reals(shown->stored);
  wk_vector grids = wk_flat_vector(row->record, WK_STEP_GRIDS, sizeof(float));
  if (2 * index + 1 >= grids.count || !wk_is_integer(shown->stored.type.dtype) ||
      !(wk_f32_at(grids, 2 * index) > 0))
    return true;
  shown->scale = wk_f32_at(grids, 2 * index);
  shown->zero_point = wk_f32_at(grids, 2 * index + 1);
  take_meant_shape(wk_flat_vector(row->record, WK_STEP_SHAPE, sizeof(int64_t)), &shown->stored);
  wk_type type = shown->stored.type;
  type.dtype = WICK_FLOAT32;
  shown->numbers = wk_dense(&type, wk_borrow(job, wk_type_bytes(&type)));
  convert(&shown->numbers, &shown->stored, shown->scale, -(double)shown->zero_point * shown->scale);
  return true;
}

void wk_release_shown(wk_job *job, wk_shown *shown) {
  if (shown->scale > 0) wk_give_back(job, shown->numbers.data);
}

void wk_overwrite_shown(const wk_shown *shown, const wk_tensor *numbers) {
  if (shown->scale > 0)
    convert(&shown->stored, numbers, 1.0 / shown->scale, shown->zero_point);
  else
    wk_copy(&shown->stored, numbers);
}

bool wk_has_nan(const wk_tensor *t) {
  wk_cursor cursor = wk_walk(t, &t->type);
  wk_real values[WK_CHUNK];
  for (int n; wk_is_float(t->type.dtype) && (n = wk_next_chunk(&cursor)) > 0;) {
    wk_read_real(&cursor, values, n);
    for (int i = 0; i < n; i++)
      if (isnan(values[i])) return true;
  }
  return false;
}

double wk_peak_ratio(const wk_tensor *t) {
  wk_cursor cursor = wk_walk(t, &t->type);
  wk_real values[WK_CHUNK];
  double peak = 0, logarithms = 0, count = 0;
  for (int n; (n = wk_next_chunk(&cursor)) > 0;) {
    wk_read_real(&cursor, values, n);
    for (int i = 0; i < n; i++) {
      if (values[i] == 0 || !isfinite(values[i])) continue;
      peak = fmax(peak, fabs(values[i]));
      logarithms += log(fabs(values[i]));
      count++;
    }
  }
  return count > 0 ? peak / exp(logarithms / count) : 1;
}
