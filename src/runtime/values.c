// Reading, writing and resizing a loaded method's values.
#include <string.h>

#include "runtime/method.h"

void wk_view_held(const wk_held *held, wk_tensor *tensor) {
  tensor->type.dtype = held->dtype;
  tensor->type.rank = held->rank;
  for (int d = 0; d < held->rank; d++) {
    tensor->type.size[d] = held->sizes[d];
    tensor->stride[d] = held->sizes[held->rank + d];
  }
  tensor->data = held->span->data;
}

wick_value wk_slot_value(const wk_slot *slot) {
  static const uint8_t kinds[] = {
      [WK_NONE] = WICK_KIND_NONE,   [WK_TENSOR] = WICK_KIND_TENSOR, [WK_INT] = WICK_KIND_INT,
      [WK_FLOAT] = WICK_KIND_FLOAT, [WK_BOOL] = WICK_KIND_BOOL,     [WK_STRING] = WICK_KIND_STRING,
      [WK_LIST] = WICK_KIND_NONE};
  wick_value value = {kinds[slot->kind]};
  if (slot->kind == WK_TENSOR) {
    const wk_held *held = slot->tensor;
    value.tensor = (wick_tensor){held->dtype, held->rank, held->sizes, held->span->data,
                                 held->order ? held->sizes + held->rank : NULL};
  } else if (slot->kind == WK_BOOL) {
    value.b = slot->i != 0;
  } else {
    value.i = slot->i; // the bytes of a float or a string too
  }
  return value;
}

void wk_set_number(wk_slot *slot, const wick_value *number) {
  slot->kind = (uint8_t)number->kind;
  slot->i = slot->kind == WK_BOOL ? number->b : number->i; // the bytes of a float too
}

wk_text wk_value_text(const wick_value *value) {
  wk_text text;
  switch (value->kind) {
    case WICK_KIND_TENSOR: {
      wk_type type = {value->tensor.dtype, value->tensor.rank};
      for (int d = 0; d < type.rank; d++) type.size[d] = value->tensor.sizes[d];
      return wk_type_text(NULL, &type);
    }
    case WICK_KIND_INT: wk_format(text.text, sizeof text.text, "%lld", (long long)value->i); break;
    case WICK_KIND_FLOAT: wk_format(text.text, sizeof text.text, "%g", value->f); break;
    case WICK_KIND_BOOL: wk_format(text.text, sizeof text.text, "%s", value->b ? "True" : "False"); break;
    case WICK_KIND_STRING: wk_format(text.text, sizeof text.text, "\"%s\"", value->s); break;
    default: wk_format(text.text, sizeof text.text, "%s", wk_kind_name(value->kind));
  }
  return text;
}

static wick_status refuse_sizes(const wk_held *held, const int64_t *sizes, wick_error *err) {
  wick_value wanted = {WICK_KIND_TENSOR, .tensor = {held->dtype, held->rank, sizes}}, planned = wanted;
  planned.tensor.sizes = held->sizes;
  WK_REQUIRE_FILE(err, held->dynamic, "a result is %s, but the program has %s for it",
                  wk_value_text(&wanted).text, wk_value_text(&planned).text);
  return wk_fail(err, WICK_RUN_FAILED, "the tensor %s has impossible sizes", wk_value_text(&wanted).text);
}

wick_status wk_set_sizes(wk_held *held, const int64_t *sizes, wick_error *err) {
  if (held->rank == 0 || memcmp(sizes, held->sizes, held->rank * sizeof *sizes) == 0) return WICK_OK;
  if (!held->dynamic || !wk_measure(held->dtype, held->rank, sizes, &held->bytes))
    return refuse_sizes(held, sizes, err);
  memmove(held->sizes, sizes, held->rank * sizeof *sizes);
  wk_ordered_strides(held->rank, held->sizes, held->order, held->sizes + held->rank);
  return WICK_OK;
}

wick_status wk_reserve(wick_method *method, wk_span *span, size_t bytes, bool keep, wick_error *err) {
  WK_REQUIRE_FILE(err, !span->read_only, "the program writes to one of its constants");
  if (span->is_state) method->state_owner->mid_update = true;
  if (bytes <= span->capacity && (WK_SMALL || !span->taken)) return WICK_OK;
  if (wk_host_of(method) && span->may_grow) return method->host->grow(method->host, span, bytes, keep, err);
  return wk_fail(err, WICK_NO_MEMORY, "%zu bytes are needed where %zu were planned%s", bytes, span->capacity,
                 span->may_grow ? ", and a fixed arena cannot grow: compile with --bound INPUT:DIM=MAX" : "");
}
