// The rules that Wick's records give for inputs whose sizes vary: ranges, relations and guards.
#include <string.h>

#include "runtime/loader.h"

static wick_status read_rule(wk_loader *loader, wk_table table, int slot_field, int text_field,
                             wk_size_rule *rule) {
  *rule = (wk_size_rule){wk_flat_u32(table, slot_field), wk_flat_string(table, text_field)};
  WK_REQUIRE_FILE(loader->err, rule->slot < loader->method->size_count, "a rule about the inputs is damaged");
  return WICK_OK;
}

static wick_status read_limits(wk_loader *loader, wk_table record, wk_method_port *input) {
  const wick_value *planned = &input->port.value;
  wk_vector dims = wk_flat_tables(record, WK_INPUT_DIMS);
  if (planned->kind != WICK_KIND_TENSOR && (planned->kind != WICK_KIND_INT || dims.count == 0)) return WICK_OK;
  uint32_t count = planned->kind == WICK_KIND_TENSOR ? (uint32_t)planned->tensor.rank : 1;
  WK_REQUIRE_FILE(loader->err, dims.count == count, "the limits of input %s are damaged", input->port.name);
  int64_t *limits;
  WK_TAKE(limits, 2 * count, loader);
  WK_TAKE(input->rules, count, loader);
  input->port.min_sizes = limits;
  input->port.max_sizes = limits + count;
  for (uint32_t d = 0; d < count; d++) {
    wk_table dim = wk_table_at(dims, d);
    limits[d] = wk_flat_i64(dim, WK_DIM_LEAST);
    limits[count + d] = wk_flat_i64(dim, WK_DIM_MOST);
    if (limits[d] != limits[count + d])
      WK_TRY(read_rule(loader, dim, WK_DIM_SLOT, WK_DIM_RULE, &input->rules[d]));
  }
  return WICK_OK;
}

static wick_status load(wk_loader *loader) {
  wick_method *method = loader->method;
  wk_vector rows = wk_flat_vector(loader->meta, WK_METHOD_SIZES, 8);
  method->size_count = rows.count / 3;
  WK_TAKE(method->size_rows, method->size_count, loader);
  WK_TAKE(method->size_slots, method->size_count, loader);
  memcpy(method->size_rows, wk_vector_data(rows), method->size_count * sizeof *method->size_rows);
  wk_vector guards = wk_flat_tables(loader->meta, WK_METHOD_GUARDS);
  WK_TAKE(method->guards, guards.count, loader);
  method->guard_count = guards.count;
  for (uint32_t i = 0; i < guards.count; i++)
    WK_TRY(read_rule(loader, wk_table_at(guards, i), WK_GUARD_SLOT, WK_GUARD_TEXT, &method->guards[i]));
  for (uint32_t i = 0; i < method->input_count; i++)
    WK_TRY(read_limits(loader, wk_flat_item(loader->meta, WK_METHOD_INPUTS, i), &method->inputs[i]));
  return WICK_OK;
}

static wick_status check_relations(const wick_method *method, const wk_method_port *input,
                                   const wick_value *given, wick_error *err) {
  int count;
  const int64_t *numbers = wk_limited_numbers(input, given, &count);
  for (int d = 0; input->rules && d < count; d++) {
    const wk_size_rule *rule = &input->rules[d];
    if (!rule->text || numbers[d] == method->size_slots[rule->slot]) continue;
    wk_set_message(err, "input %s: expected ", input->port.name);
    if (given->kind == WICK_KIND_TENSOR) wk_append(err, "dimension %d to be ", d);
    wk_append(err, "%s%s%lld, got %s", rule->text, *rule->text ? " = " : "",
              (long long)method->size_slots[rule->slot], wk_value_text(given).text);
    return WICK_BAD_INPUT;
  }
  return WICK_OK;
}

static wick_status check_guards(const wick_method *method, const wick_value *inputs, wick_error *err) {
  for (uint32_t g = 0; g < method->guard_count; g++) {
    if (method->size_slots[method->guards[g].slot] != 0) continue;
    wk_set_message(err, "the model needs %s, but got", method->guards[g].text);
    for (uint32_t i = 0; i < method->input_count; i++)
      wk_append(err, "%s %s = %s", i ? "," : "", method->inputs[i].port.name, wk_value_text(&inputs[i]).text);
    return WICK_BAD_INPUT;
  }
  return WICK_OK;
}

static wick_status check(wick_method *method, const wick_value *inputs, wick_error *err) {
  size_t count = method->input_count;
  WK_TRY(wk_run_size_program(method->size_rows, method->size_count, inputs, count, method->size_slots, err));
  for (size_t i = 0; i < count; i++) WK_TRY(check_relations(method, &method->inputs[i], &inputs[i], err));
  return check_guards(method, inputs, err);
}

const wick_part wick_dynamic_sizes = {WK_DYNAMIC_SIZES, load, {check}};
