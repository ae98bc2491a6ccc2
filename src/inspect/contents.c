// The report of what a file holds.
#include "base/records.h"
#include "graph/map.h"
#include "host/backends.h"
#include "inspect/inspect.h"

static void add_option(wk_report options, const wick_option_spec *spec) {
  static const char *const kinds[] = {[WICK_KIND_INT] = "int",
                                      [WICK_KIND_FLOAT] = "float",
                                      [WICK_KIND_BOOL] = "bool",
                                      [WICK_KIND_STRING] = "str"};
  wk_report option = wk_add_object(options, NULL);
  wk_add_text(option, "key", spec->key);
  wk_add_text(option, "type", kinds[spec->initial.kind]);
  wk_add_value(option, "default", spec->initial);
  const char *accepts = "";
  if (spec->initial.kind == WICK_KIND_INT || spec->initial.kind == WICK_KIND_FLOAT)
    accepts = wk_printf(options.job, "%.15g..%.15g", spec->min, spec->max);
  for (const char *const *choice = spec->choices; choice && *choice; choice++)
    accepts = wk_printf(options.job, "%s%s%s", accepts, *accepts ? "|" : "", *choice);
  wk_add_text(option, "accepts", accepts);
  wk_add_text(option, "help", spec->help ? spec->help : "");
}

static void add_backend(wk_report backends, const char *name) {
  const wick_backend *const *known = wk_all_backends;
  while (*known && strcmp((*known)->name, name) != 0) known++;
  wk_report backend = wk_add_object(backends, NULL);
  wk_add_text(backend, "name", name);
  wk_add_bool(backend, "available", *known != NULL);
  wk_report options = wk_add_array(backend, "options");
  for (size_t i = 0; *known && i < (*known)->option_count; i++) add_option(options, &(*known)->options[i]);
}

// A fused step has the frames of all its parts; a delegate call has those of its first step's main node.
static void add_trace(wk_report instruction, const wk_row *row) {
  wk_job *job = instruction.job;
  wk_report trace = wk_add_array(instruction, "trace");
  size_t parts = row->step_count && row->nodes.count ? 1 : row->nodes.count;
  wk_map seen = {0};
  for (size_t i = 0; i < parts; i++) {
    wk_vector frames = wk_flat_tables(row->nodes.at[i]->record, WK_ORIGIN_FRAMES);
    for (size_t f = 0; f < frames.count; f++) {
      const char *frame = wk_string_at(frames, f);
      if (wk_map_add(job, &seen, frame, strlen(frame)) || i == 0) wk_add_text(trace, NULL, frame);
    }
  }
  wk_vector passes = wk_flat_tables(row->record, WK_STEP_PASSES);
  for (size_t i = 0; i < passes.count; i++)
    wk_add_text(trace, NULL, wk_printf(job, "pass: %s", wk_string_at(passes, i)));
}

static void add_instruction(wk_report instructions, const wk_trail *trail, const wk_row *row) {
  wk_report instruction = wk_add_object(instructions, NULL);
  wk_add_row(instruction, row);
  wk_add_sources(instruction, row);
  add_trace(instruction, row);
  if (row->step_count) wk_add_int(instruction, "steps", row->step_count);
  wk_add_int(instruction, "result_bytes", wk_flat_i64(row->record, WK_STEP_RESULT_BYTES));
  wk_report reads = wk_add_array(instruction, "reads");
  wk_vector rows = wk_flat_vector(row->record, WK_STEP_READS, sizeof(uint32_t));
  for (size_t i = 0; i < rows.count; i++)
    if (wk_u32_at(rows, i) < trail->rows.count)
      wk_add_text(reads, NULL, wk_row_label(reads.job, &trail->rows.at[wk_u32_at(rows, i)]));
}

static void add_node(wk_report nodes, const wk_export_node *node) {
  wk_report entry = wk_add_object(nodes, NULL);
  wk_add_int(entry, "handle", node->handle);
  wk_add_text(entry, "node", node->node);
  wk_add_text(entry, "op", node->op);
  wk_add_text(entry, "torch_fn", wk_flat_string(node->record, WK_ORIGIN_TORCH_FN));
  wk_add_text(entry, "module", node->module);
  wk_add_text(entry, "module_class", wk_flat_string(node->record, WK_ORIGIN_MODULE_CLASS));
  wk_add_text(entry, "source", node->source);
  wk_add_text(entry, "text", node->text);
  wk_add_text(entry, "custom", wk_flat_string(node->record, WK_ORIGIN_CUSTOM));
}

wk_report wk_inspect(const wk_records *records, const char *method) {
  wk_report report = wk_report_new(records->job);
  const wk_trail *only = method ? wk_trail_named(records, method) : NULL;
  wk_add_int(report, "file_bytes", (int64_t)records->file_bytes);
  wk_add_int(report, "debug_bytes", records->debug.bytes);
  wk_add_text(report, "target", records->target);
  wk_add_report(report, "quantization", wk_report_quantisation(records));
  wk_report backends = wk_add_array(report, "backends"), methods = wk_add_array(report, "methods");
  wk_map listed = {0};
  for (const wk_trail *trail = records->methods; trail < records->methods + records->method_count; trail++) {
    if (only && trail != only) continue;
    wk_report entry = wk_add_object(methods, NULL);
    wk_add_text(entry, "name", trail->name);
    wk_add_ports(entry, trail);
    wk_add_memory(entry, trail);
    wk_report instructions = wk_add_array(entry, "instructions"), nodes = wk_add_array(entry, "nodes");
    for (const wk_row *row = trail->rows.at; row != NULL && row < trail->rows.at + trail->rows.count; row++) {
      add_instruction(instructions, trail, row);
      if (*row->backend && wk_map_add(records->job, &listed, row->backend, strlen(row->backend)))
        add_backend(backends, row->backend);
    }
    for (size_t i = 0; i < trail->node_count; i++) add_node(nodes, &trail->nodes[i]);
  }
  wk_check_records(records);
  return report;
}

static bool has_item(wk_report list, const char *text) {
  for (size_t i = 0; i < wk_item_count(list); i++)
    if (strcmp(wk_report_text(wk_item(list, i)), text) == 0) return true;
  return false;
}

// Returns whether anything in the method matched.
static bool select_in(wk_report selected, wk_report method, const char *id, const char *handle) {
  wk_add_report(selected, "name", wk_member(method, "name"));
  wk_report all = wk_member(method, "instructions"), instructions = wk_add_array(selected, "instructions");
  wk_report handles = wk_add_array(wk_report_new(method.job), "handles");
  if (!id) wk_add_text(handles, NULL, handle);
  for (size_t i = 0; i < wk_item_count(all); i++) {
    wk_report one = wk_item(all, i);
    bool is_call = wk_member(one, "steps").json;
    if (id ? strcmp(wk_text_of(one, "id"), id) != 0 : is_call || !has_item(wk_member(one, "handles"), handle))
      continue;
    wk_add_report(instructions, NULL, one);
    if (id && !is_call) handles = wk_member(one, "handles");
  }
  all = wk_member(method, "nodes");
  wk_report nodes = wk_add_array(selected, "nodes");
  for (size_t i = 0; i < wk_item_count(all); i++)
    if (has_item(handles, wk_text_of(wk_item(all, i), "handle"))) wk_add_report(nodes, NULL, wk_item(all, i));
  return wk_item_count(instructions) || wk_item_count(nodes);
}

wk_report wk_select_instructions(wk_report inspection, const char *id, int64_t handle) {
  wk_job *job = inspection.job;
  wk_report selection = wk_report_new(job), all = wk_member(inspection, "methods");
  wk_report methods = wk_add_array(selection, "methods");
  const char *number = wk_printf(job, "%lld", (long long)handle);
  for (size_t i = 0; i < wk_item_count(all); i++) {
    wk_report selected = wk_report_new(job);
    if (select_in(selected, wk_item(all, i), id, number)) wk_add_report(methods, NULL, selected);
  }
  if (wk_item_count(methods) == 0)
    wk_stop(job, WICK_NOT_FOUND, "the program has no %s %s", id ? "instruction" : "handle", id ? id : number);
  return selection;
}
