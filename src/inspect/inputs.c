#include "inspect/inputs.h"

#include <math.h>

#include "base/cursor.h"

wick_value wk_tensor_value(wk_job *job, const wk_tensor *tensor) {
  const wk_tensor *kept = wk_duplicate(job, tensor, sizeof *tensor);
  wick_value value = {.kind = WICK_KIND_TENSOR, .tensor = wk_tensor_view(kept)};
  if (wk_is_dense(kept)) value.tensor.strides = NULL;
  return value;
}

// Whether `from` changes by no more than rounding in `dtype`, which is of the same category.
static bool fits(const wk_tensor *from, wick_dtype dtype, wk_real *culprit) {
  wk_cursor cursor = wk_walk(from, &from->type);
  wk_real values[WK_CHUNK];
  for (int n; (n = wk_next_chunk(&cursor)) > 0;) {
    wk_read_real(&cursor, values, n);
    for (int i = 0; i < n; i++) {
      wk_real x = *culprit = values[i];
      if (wk_is_integer(dtype) ? x < (wk_real)wk_dtype_min(dtype) || x > (wk_real)wk_dtype_max(dtype)
                               : isfinite(x) && !isfinite(wk_round_to(dtype, x)))
        return false;
    }
  }
  return true;
}

static wick_value converted(wk_job *job, const char *origin, const wk_tensor *from, const wick_port *port) {
  wk_type type = from->type;
  type.dtype = port->value.tensor.dtype;
  wk_real culprit = 0;
  if (!fits(from, type.dtype, &culprit))
    wk_stop(job, WICK_BAD_INPUT, "%s: input %s is %s, which cannot hold the value %g", origin, port->name,
            wk_dtype_name(type.dtype), culprit);
  wk_tensor to = wk_dense(&type, wk_borrow(job, wk_type_bytes(&type)));
  wk_copy(&to, from);
  return wk_tensor_value(job, &to);
}

static wick_value fit_tensor(wk_job *job, const char *origin, wick_value given, const wick_port *port,
                             const char **note) {
  wick_dtype has = given.tensor.dtype, wanted = port->value.tensor.dtype;
  if (has == wanted || wk_dtype_category(has) != wk_dtype_category(wanted)) return given;
  bool is_only_way = has == WICK_FLOAT32 && wanted == WICK_BFLOAT16; // NumPy has no bfloat16
  if (!is_only_way)
    *note = wk_printf(job, "%s is %s; converted to %s for input %s", origin, wk_dtype_name(has),
                      wk_dtype_name(wanted), port->name);
  wk_tensor from = wk_tensor_from(&given.tensor);
  return converted(job, origin, &from, port);
}

// A number may stand for a tensor of one element, of its own category or a wider one.
static wick_value fit_number(wk_job *job, const char *origin, wick_value given, const wick_port *port) {
  if (port->value.kind == WICK_KIND_FLOAT && given.kind == WICK_KIND_INT)
    return (wick_value){.kind = WICK_KIND_FLOAT, .f = (double)given.i};
  wk_tensor number;
  if (port->value.kind != WICK_KIND_TENSOR || !wk_tensor_of_value(&given, &number)) return given;
  wk_type wanted = wk_tensor_from(&port->value.tensor).type;
  if (wk_numel(NULL, &wanted) != 1 || wk_dtype_category(number.type.dtype) > wk_dtype_category(wanted.dtype))
    return given;
  number = wk_stretch(&number, &wanted);
  return converted(job, origin, &number, port);
}

static wick_value number_in(wick_value given) {
  const wick_tensor *t = &given.tensor;
  if (t->rank > 0 || wk_is_complex(t->dtype)) return given;
  if (wk_is_float(t->dtype))
    return (wick_value){.kind = WICK_KIND_FLOAT, .f = wk_load_real(t->dtype, t->data, 0)};
  int64_t whole = wk_load_int(t->dtype, t->data, 0);
  if (t->dtype == WICK_BOOL) return (wick_value){.kind = WICK_KIND_BOOL, .b = whole != 0};
  return (wick_value){.kind = WICK_KIND_INT, .i = whole};
}

wick_value wk_fit_input(wk_job *job, const char *origin, wick_value given, const wick_port *port,
                        const char **note) {
  *note = NULL;
  if (given.kind != WICK_KIND_TENSOR) return fit_number(job, origin, given, port);
  if (port->value.kind == WICK_KIND_TENSOR) return fit_tensor(job, origin, given, port, note);
  return fit_number(job, origin, number_in(given), port);
}

static void *hold(wk_input_copies *copies, const void *data, size_t bytes) {
  void *memory = wk_borrow(copies->job, bytes);
  WK_PUSH(copies->job, copies->blocks, memory);
  return data ? memcpy(memory, data, bytes) : memory;
}

static wick_value copy_of(wk_input_copies *copies, wick_value value) {
  if (value.kind == WICK_KIND_STRING) value.s = hold(copies, value.s, strlen(value.s) + 1);
  if (value.kind != WICK_KIND_TENSOR) return value;
  wk_tensor from = wk_tensor_from(&value.tensor);
  wk_tensor to = wk_dense(&from.type, hold(copies, NULL, wk_type_bytes(&from.type)));
  wk_copy(&to, &from);
  value.tensor = wk_tensor_view(hold(copies, &to, sizeof to));
  value.tensor.strides = NULL;
  return value;
}

void wk_copy_inputs(wk_input_copies *copies, wick_value *to, const wick_value *from, size_t count) {
  while (copies->blocks.count) wk_give_back(copies->job, copies->blocks.at[--copies->blocks.count]);
  for (size_t i = 0; i < count; i++) to[i] = copy_of(copies, from[i]);
}
