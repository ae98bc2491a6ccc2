// Finds a plan's kernels and backends, and checks each kernel call against its schema.
#include <string.h>

#include "runtime/loader.h"

static wick_status read_schema(wk_loader *loader, wk_operator *kernel) {
  wk_param_form form;
  for (const char *cursor = kernel->op->schema; wk_next_param_form(&cursor, &form); kernel->param_count++)
    kernel->listed_count += form.type != WK_PARAM_OUT_TYPE;
  WK_TAKE(kernel->params, kernel->param_count, loader);
  const char *cursor = kernel->op->schema;
  for (wk_param_form *next = kernel->params; wk_next_param_form(&cursor, next);) next++;
  kernel->returns = wk_schema_returns(kernel->op->schema, &kernel->result_count);
  if (!kernel->execute) kernel->execute = wk_call_kernel;
  return WICK_OK;
}

static void start_missing(wick_status *status, wick_status cause, wick_error *err) {
  if (*status == WICK_OK)
    wk_set_message(err, "this runtime lacks ");
  else
    wk_append(err, ", ");
  if (*status == WICK_OK) *status = cause;
}

static void name_missing_backends(wk_loader *loader, wick_status *status) {
  wk_vector delegates = wk_flat_tables(loader->plan, WK_PTE_PLAN_DELEGATES);
  loader->delegate_count = delegates.count;
  for (uint32_t i = 0; i < delegates.count; i++) {
    const char *name = wk_flat_string(wk_table_at(delegates, i), WK_PTE_DELEGATE_ID);
    if (wk_find_backend(loader->options->registry->backends, name)) continue;
    if (*status != WICK_OK && (WK_SMALL || !loader->err || strstr(loader->err->text, name)))
      continue; // once is enough
    start_missing(status, WICK_UNKNOWN_BACKEND, loader->err);
    wk_append(loader->err, "the backend %s", name);
  }
}

wick_status wk_find_operators(wk_loader *loader) {
  wick_status status = WICK_OK;
  name_missing_backends(loader, &status);
  wk_vector operators = wk_flat_tables(loader->plan, WK_PTE_PLAN_OPERATORS);
  WK_TAKE(loader->operators, operators.count, loader);
  loader->operator_count = operators.count;
  for (uint32_t i = 0; i < operators.count; i++) {
    wk_table table = wk_table_at(operators, i);
    const char *name = wk_flat_string(table, WK_PTE_OPERATOR_NAME);
    const char *overload = wk_flat_string(table, WK_PTE_OPERATOR_OVERLOAD);
    wk_operator *kernel = &loader->operators[i];
    kernel->op = wk_find_kernel(loader->options->registry, name, overload, &kernel->execute);
    if (kernel->op) {
      WK_TRY(read_schema(loader, kernel));
      continue;
    }
    start_missing(&status, WICK_UNSUPPORTED, loader->err);
    wk_append(loader->err, "the operator %s%s%s", name, *overload ? "." : "", overload);
  }
  return status;
}

static bool is_item_of(wk_param_type type, const wk_slot *slot) {
  if (type == WK_PARAM_TENSOR) return slot->kind == WK_TENSOR;
  if (type == WK_PARAM_STRING) return slot->kind == WK_STRING;
  return wk_is_number(slot);
}

static bool accepts(const wk_param_form *param, const wk_slot *slot) {
  if (slot->kind == WK_NONE) return param->optional;
  if (!param->is_list) return is_item_of(param->type, slot);
  if (slot->kind != WK_LIST || param->type == WK_PARAM_STRING) return false;
  for (uint32_t i = 0; i < slot->count; i++) {
    const wk_slot *item = slot->items[i];
    bool none = !item || item->kind == WK_NONE;
    if (none ? !param->optional_items || param->type != WK_PARAM_TENSOR : !is_item_of(param->type, item))
      return false;
  }
  return true;
}

static wick_status check_arg_count(const wk_loader *loader, const wk_instruction *instruction) {
  const wk_operator *kernel = instruction->kernel;
  unsigned flags = kernel->op->flags, expected = (unsigned)kernel->listed_count;
  if (kernel->returns == WK_RETURNS_SCALAR) {
    expected += 1;
  } else if (kernel->returns == WK_RETURNS_NOTHING) {
    expected += instruction->arg_count == expected + 1; // a return value may follow all the same
  } else {
    expected += kernel->returns == WK_RETURNS_LIST ? 1
                : flags & WK_WRITES_SELF           ? 0
                                                   : (unsigned)kernel->result_count;
    expected += !(flags & WK_NO_RETURN);
  }
  WK_REQUIRE_FILE(loader->err, instruction->arg_count == expected, "expected %u arguments, got %u", expected,
                  (unsigned)instruction->arg_count);
  return WICK_OK;
}

static wick_status check_results(const wk_loader *loader, const wk_instruction *instruction, uint32_t *count) {
  const wk_operator *kernel = instruction->kernel;
  const wk_param_form tensors = {WK_PARAM_TENSOR, .is_list = true};
  WK_REQUIRE_FILE(
      loader->err,
      kernel->returns != WK_RETURNS_LIST || accepts(&tensors, instruction->args[kernel->listed_count]),
      "the result is not a list of tensors");
  wk_slot *const *results = wk_call_results(instruction, count);
  for (uint32_t i = 0; i < *count; i++) {
    bool scalar = kernel->returns == WK_RETURNS_SCALAR;
    WK_REQUIRE_FILE(loader->err, is_item_of(scalar ? WK_PARAM_SCALAR : WK_PARAM_TENSOR, results[i]),
                    "result %u is not a %s", (unsigned)i, scalar ? "number" : "tensor");
    if (scalar) continue;
    wk_held *held = results[i]->tensor;
    if (kernel->op->flags & WK_WRITES_SELF) {
      held->overwritten = true;
      held->own.is_state |= !loader->meta.at; // a stock file may keep state anywhere, but writes it in place
    }
    if (kernel->op->flags & WK_ALIASES) held->unplanned = false;
  }
  return WICK_OK;
}

wick_status wk_check_kernel_call(wk_loader *loader, const wk_instruction *instruction) {
  const wk_operator *kernel = instruction->kernel;
  WK_TRY(check_arg_count(loader, instruction));
  uint32_t result_count;
  WK_TRY(check_results(loader, instruction, &result_count));
  // A custom kernel gets each argument a second time, as a public value.
  size_t each = sizeof(wk_arg) + (kernel->execute == wk_call_kernel ? 0 : sizeof(wick_value) + sizeof(int64_t));
  uint64_t bytes = ((uint64_t)kernel->param_count + result_count) * each;
  wk_slot *const *arg = instruction->args;
  for (int i = 0; i < kernel->param_count; i++) {
    const wk_param_form *param = &kernel->params[i];
    if (param->type == WK_PARAM_OUT_TYPE) {
      WK_REQUIRE_FILE(loader->err, result_count > 0, "the call has no result");
      continue;
    }
    WK_REQUIRE_FILE(loader->err, accepts(param, *arg), "argument %d does not fit the schema %s", i,
                    kernel->op->schema);
    bytes += (uint64_t)(*arg++)->count * (param->type == WK_PARAM_TENSOR ? sizeof(wk_tensor) : sizeof(int64_t));
  }
  wk_need_call_bytes(loader, bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX);
  return WICK_OK;
}
