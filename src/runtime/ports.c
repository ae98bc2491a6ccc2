// A method's inputs and outputs: their names, types and limits.
#include <string.h>

#include "runtime/loader.h"

// Gives each port its own copy of the planned sizes.
static wick_status start_ports(wk_loader *loader, int list_slot, wk_method_port **ports, uint32_t *count) {
  wk_vector values = wk_flat_words(loader->plan, list_slot);
  WK_TAKE(*ports, values.count, loader);
  *count = values.count;
  for (uint32_t i = 0; i < values.count; i++) {
    wk_method_port *port = *ports + i;
    WK_TRY(wk_find_slot(loader, wk_u32_at(values, i), &port->slot));
    WK_REQUIRE_SUPPORT(loader->err, port->slot->kind != WK_LIST, "%s %u is a list",
                       list_slot == WK_PTE_PLAN_INPUTS ? "input" : "output", (unsigned)i);
    port->port.value = wk_slot_value(port->slot);
    if (port->slot->kind != WK_TENSOR) continue;
    wick_tensor *tensor = &port->port.value.tensor;
    int64_t *sizes;
    WK_TAKE(sizes, tensor->rank, loader);
    tensor->sizes = memcpy(sizes, tensor->sizes, (size_t)tensor->rank * sizeof *sizes);
    tensor->data = NULL;
    tensor->strides = NULL;
    // A stock file does not say which inputs it writes, but writes them in place.
    if (list_slot == WK_PTE_PLAN_OUTPUTS && port->slot->tensor->overwritten && port->slot->tensor->is_input)
      loader->needs[WK_WRITTEN_INPUTS] = true;
  }
  return WICK_OK;
}

// A small build leaves a port with no name as it is.
static wick_status name_port(wk_loader *loader, const char *name, const char *role, uint32_t index,
                             wk_method_port *port) {
  enum { NAME_BYTES = 20 };
  port->port.name = name;
  if (WK_SMALL || *name) return WICK_OK;
  char *made;
  WK_TAKE(made, NAME_BYTES, loader);
  wk_format(made, NAME_BYTES, "%s%u", role, (unsigned)index);
  port->port.name = made;
  return WICK_OK;
}

// The limits that the plan itself gives: each tensor's upper bounds. Wick's records may then narrow them.
static wick_status load_input(wk_loader *loader, uint32_t index, wk_method_port *input) {
  bool stock = !loader->meta.at;
  wk_table record = stock ? loader->meta : wk_flat_item(loader->meta, WK_METHOD_INPUTS, index);
  WK_TRY(name_port(loader, wk_flat_string(record, WK_INPUT_NAME), "input", index, input));
  wk_slot *slot = input->slot;
  if (slot->kind != WK_TENSOR) {
    input->any_scalar = stock && slot->computed;
    input->frozen = stock ? !slot->computed : !wk_is_number(slot) || wk_flat_bool(record, WK_INPUT_FROZEN);
    return WICK_OK;
  }
  slot->tensor->is_input = true;
  slot->tensor->own.is_state = false;
  input->port.min_sizes = input->port.max_sizes = input->port.value.tensor.sizes;
  if (slot->tensor->dynamic) WK_TAKE(input->port.min_sizes, slot->tensor->rank, loader);
  return WICK_OK;
}

static bool has_items(const wk_loader *loader, int list_slot) {
  return wk_flat_words(loader->meta, list_slot).count > 0;
}

wick_status wk_load_ports(wk_loader *loader) {
  wick_method *method = loader->method;
  loader->needs[WK_DYNAMIC_SIZES] = has_items(loader, WK_METHOD_SIZES) || has_items(loader, WK_METHOD_GUARDS);
  loader->needs[WK_WRITTEN_INPUTS] = has_items(loader, WK_METHOD_WRITTEN_INPUTS);
  WK_TRY(start_ports(loader, WK_PTE_PLAN_INPUTS, &method->inputs, &method->input_count));
  for (uint32_t i = 0; i < method->input_count; i++) WK_TRY(load_input(loader, i, &method->inputs[i]));
  return start_ports(loader, WK_PTE_PLAN_OUTPUTS, &method->outputs, &method->output_count);
}

wick_status wk_name_outputs(wk_loader *loader) {
  wk_vector names = wk_flat_tables(loader->meta, WK_METHOD_OUTPUT_NAMES);
  for (uint32_t i = 0; i < loader->method->output_count; i++)
    WK_TRY(name_port(loader, i < names.count ? wk_string_at(names, i) : "", "output", i,
                     &loader->method->outputs[i]));
  return WICK_OK;
}

static const wick_port no_port = {"", {WICK_KIND_NONE}};

size_t wick_input_count(const wick_method *method) { return method->input_count; }
size_t wick_output_count(const wick_method *method) { return method->output_count; }

const wick_port *wick_input_port(const wick_method *method, size_t index) {
  return index < method->input_count ? &method->inputs[index].port : &no_port;
}

const wick_port *wick_output_port(const wick_method *method, size_t index) {
  return index < method->output_count ? &method->outputs[index].port : &no_port;
}

wick_value wick_output(const wick_method *method, size_t index) {
  if (!method->has_outputs || index >= method->output_count) return (wick_value){WICK_KIND_NONE};
  return wk_slot_value(method->outputs[index].slot);
}
