// Checks a call's inputs against what the model was exported for.
#include <string.h>

#include "runtime/method.h"

static void append_range(int64_t min, int64_t max, wick_error *err) {
  wk_append(err, "%lld", (long long)min);
  if (min != max) wk_append(err, "..");
  if (min != max && max != INT64_MAX) wk_append(err, "%lld", (long long)max);
}

static void append_expected(const wk_method_port *input, wick_error *err) {
  const wick_port *port = &input->port;
  if (port->value.kind != WICK_KIND_TENSOR) {
    wk_append(err, "%s", input->frozen ? wk_value_text(&port->value).text : wk_kind_name(port->value.kind));
    if (input->frozen) wk_append(err, " (the export fixed it)");
    if (!port->min_sizes) return;
    wk_append(err, " in ");
    append_range(port->min_sizes[0], port->max_sizes[0], err);
    return;
  }
  wk_append(err, "%s[", wk_dtype_name(port->value.tensor.dtype));
  for (int d = 0; d < port->value.tensor.rank; d++) {
    if (d > 0) wk_append(err, ", ");
    append_range(port->min_sizes[d], port->max_sizes[d], err);
  }
  wk_append(err, "]");
}

static wick_status refuse(const wk_method_port *input, const wick_value *given, wick_error *err) {
  wk_set_message(err, "input %s: expected ", input->port.name);
  append_expected(input, err);
  wk_append(err, ", got %s", wk_value_text(given).text);
  return WICK_BAD_INPUT;
}

static wick_status check_form(const wk_method_port *input, const wick_value *given, wick_error *err) {
  const char *name = input->port.name;
  WK_REQUIRE(err, given->kind != WICK_KIND_STRING || given->s, "input %s is a NULL string", name);
  if (given->kind != WICK_KIND_TENSOR) return WICK_OK;
  const wick_tensor *t = &given->tensor;
  WK_REQUIRE(err, t->rank >= 0 && t->rank <= WK_MAX_RANK, "input %s has %d dimensions; the limit is %d", name,
             (int)t->rank, WK_MAX_RANK);
  WK_REQUIRE(err, t->sizes || t->rank == 0, "input %s has no sizes", name);
  WK_REQUIRE(err, wk_dtype_size(t->dtype) > 0, "input %s has the unknown dtype %d", name, (int)t->dtype);
  size_t bytes;
  WK_REQUIRE(err, wk_measure(t->dtype, t->rank, t->sizes, &bytes), "input %s has impossible sizes: %s", name,
             wk_value_text(given).text);
  WK_REQUIRE(err, t->data || bytes == 0, "input %s has no data", name);
  return WICK_OK;
}

static bool same_scalar(const wick_value *fixed, const wick_value *given) {
  switch (fixed->kind) {
    case WICK_KIND_INT: return given->i == fixed->i;
    case WICK_KIND_BOOL: return given->b == fixed->b;
    case WICK_KIND_STRING: return strcmp(given->s, fixed->s) == 0;
    case WICK_KIND_FLOAT: {
      double f = given->kind == WICK_KIND_INT ? (double)given->i : given->f;
      return f == fixed->f || (f != f && fixed->f != fixed->f);
    }
    default: return true;
  }
}

static wick_status check_input(const wk_method_port *input, const wick_value *given, wick_error *err) {
  WK_TRY(check_form(input, given, err));
  const wick_value *planned = &input->port.value;
  if (input->any_scalar && given->kind >= WICK_KIND_NONE && given->kind <= WICK_KIND_BOOL) return WICK_OK;
  bool fits =
      given->kind == planned->kind || (given->kind == WICK_KIND_INT && planned->kind == WICK_KIND_FLOAT);
  if (fits && given->kind == WICK_KIND_TENSOR)
    fits = given->tensor.dtype == planned->tensor.dtype && given->tensor.rank == planned->tensor.rank;
  if (!fits || (input->frozen && !same_scalar(planned, given))) return refuse(input, given, err);
  int count;
  const int64_t *numbers = wk_limited_numbers(input, given, &count);
  for (int d = 0; d < count; d++) {
    if (numbers[d] >= input->port.min_sizes[d] && numbers[d] <= input->port.max_sizes[d]) continue;
    wick_status status = refuse(input, given, err);
    if (given->kind != WICK_KIND_TENSOR) return status;
    wk_append(err, ": dimension %d is %lld, not ", d, (long long)numbers[d]);
    if (input->port.min_sizes[d] != input->port.max_sizes[d]) wk_append(err, "in ");
    append_range(input->port.min_sizes[d], input->port.max_sizes[d], err);
    return status;
  }
  return WICK_OK;
}

wick_status wk_check_inputs(const wick_method *method, const wick_value *inputs, size_t count,
                            wick_error *err) {
  if (!inputs) count = 0;
  if (count != method->input_count) {
    wk_set_message(err, "expected %u input%s, got %zu", (unsigned)method->input_count,
                   method->input_count == 1 ? "" : "s", count);
    for (uint32_t i = 0; i < method->input_count; i++) {
      wk_append(err, "%s %s: ", i ? "," : "; the method takes", method->inputs[i].port.name);
      append_expected(&method->inputs[i], err);
    }
    return WICK_BAD_INPUT;
  }
  for (size_t i = 0; i < count; i++) WK_TRY(check_input(&method->inputs[i], &inputs[i], err));
  return WICK_OK;
}
