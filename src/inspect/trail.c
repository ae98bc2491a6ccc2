#include "inspect/trail.h"

#include "base/pte_format.h"
#include "base/records.h"
#include "graph/map.h"
#include "runtime/program.h"

static const wk_export_node blank = {.node = "", .op = "", .source = "-", .text = "", .module = ""};

typedef struct {
  wk_job *job;
  wk_trail *trail;
  // Tables can share a vector, so a small file could otherwise describe endless rows.
  uint64_t *budget;
} reader;

static wk_vector spend(const reader *r, wk_vector vector) {
  if (vector.count > *r->budget)
    wk_stop(r->job, WICK_BAD_FILE, "the file's records repeat themselves endlessly");
  *r->budget -= vector.count;
  return vector;
}

static void read_nodes(const reader *r) {
  wk_trail *trail = r->trail;
  wk_vector origins = spend(r, wk_flat_tables(trail->debug, WK_TRAIL_ORIGINS));
  trail->node_count = origins.count;
  trail->nodes = WK_ARRAY(r->job, wk_export_node, origins.count);
  for (size_t i = 0; i < origins.count; i++) {
    wk_table origin = wk_table_at(origins, i);
    const char *file = wk_flat_string(origin, WK_ORIGIN_FILE);
    trail->nodes[i] = (wk_export_node){
        .handle = wk_flat_u32(origin, WK_ORIGIN_HANDLE),
        .node = wk_flat_string(origin, WK_ORIGIN_NODE),
        .op = wk_flat_string(origin, WK_ORIGIN_OP),
        .source = *file ? wk_printf(r->job, "%s:%u", file, wk_flat_u32(origin, WK_ORIGIN_LINE)) : blank.source,
        .text = wk_flat_string(origin, WK_ORIGIN_TEXT),
        .module = wk_flat_string(origin, WK_ORIGIN_MODULE),
        .record = origin,
    };
  }
}

static void attach_nodes(const reader *r, wk_row *row, wk_table record) {
  wk_vector indices = spend(r, wk_flat_vector(record, WK_STEP_ORIGINS, sizeof(uint32_t)));
  for (size_t i = 0; i < indices.count; i++) {
    const wk_export_node *node = wk_node_at(r->trail, wk_u32_at(indices, i));
    if (node)
      WK_PUSH(r->job, row->nodes, node);
    else
      record.flat->damaged = true;
  }
  row->main = row->nodes.count ? row->nodes.at[0] : &blank;
}

static void name_instruction(const reader *r, wk_table instruction, wk_row *row) {
  wk_table call = wk_flat_table(instruction, WK_PTE_UNION_TABLE), plan = r->trail->plan;
  switch (wk_flat_u8(instruction, WK_PTE_UNION_TYPE)) {
    case WK_PTE_KERNEL_CALL: {
      wk_table op =
          wk_table_at(wk_flat_tables(plan, WK_PTE_PLAN_OPERATORS), wk_flat_u32(call, WK_PTE_CALL_INDEX));
      const char *overload = wk_flat_string(op, WK_PTE_OPERATOR_OVERLOAD);
      row->op =
          wk_printf(r->job, "%s%s%s", wk_flat_string(op, WK_PTE_OPERATOR_NAME), *overload ? "." : "", overload);
      break;
    }
    case WK_PTE_DELEGATE_CALL: {
      wk_vector delegates = wk_flat_tables(plan, WK_PTE_PLAN_DELEGATES);
      row->backend =
          wk_flat_string(wk_table_at(delegates, wk_flat_u32(call, WK_PTE_CALL_INDEX)), WK_PTE_DELEGATE_ID);
      row->op = wk_printf(r->job, "delegate %s", row->backend);
      break;
    }
    case WK_PTE_MOVE: row->op = "move"; break;
    case WK_PTE_JUMP_FALSE: row->op = "jump_false"; break;
    case WK_PTE_FREE: row->op = "free"; break;
    default: instruction.flat->damaged = true;
  }
}

static void read_instruction(const reader *r, wk_table instruction, wk_table record) {
  wk_trail *trail = r->trail;
  wk_vector steps = spend(r, wk_flat_tables(record, WK_STEP_STEPS));
  wk_row call = {(int32_t)trail->instruction_rows.count, -1, (int32_t)steps.count, "", "", .record = record};
  name_instruction(r, instruction, &call);
  if (steps.count == 0) attach_nodes(r, &call, record);
  for (size_t i = 0; i < steps.count; i++) attach_nodes(r, &call, wk_table_at(steps, i));
  WK_PUSH(r->job, trail->instruction_rows, trail->rows.count);
  WK_PUSH(r->job, trail->rows, call);
  for (size_t i = 0; i < steps.count; i++) {
    wk_table step = wk_table_at(steps, i);
    wk_row row = {call.instruction, (int32_t)i,    0, wk_flat_string(step, WK_STEP_OP),
                  call.backend,     .record = step};
    attach_nodes(r, &row, step);
    WK_PUSH(r->job, trail->rows, row);
  }
}

// A stock file has frames only if it was asked for them. The innermost stands in for the node.
static void attach_frames(const reader *r, wk_row *row, wk_vector frames) {
  if (frames.count == 0) return;
  wk_table frame = wk_table_at(frames, frames.count - 1);
  wk_export_node *node = wk_duplicate(r->job, &blank, sizeof blank);
  node->source = wk_printf(r->job, "%s:%u", wk_flat_string(frame, WK_PTE_FRAME_FILE),
                           wk_flat_u32(frame, WK_PTE_FRAME_LINE));
  node->text = wk_flat_string(frame, WK_PTE_FRAME_TEXT);
  row->main = node;
}

static void read_method(const reader *r) {
  wk_trail *trail = r->trail;
  trail->name = wk_flat_string(trail->plan, WK_PTE_PLAN_NAME);
  read_nodes(r);
  wk_table chain = wk_table_or_absent(wk_flat_tables(trail->plan, WK_PTE_PLAN_CHAINS), 0);
  wk_vector instructions = spend(r, wk_flat_tables(chain, WK_PTE_CHAIN_INSTRUCTIONS));
  wk_vector steps = wk_flat_tables(trail->debug, WK_TRAIL_INSTRUCTIONS);
  wk_vector traces = wk_flat_tables(chain, WK_PTE_CHAIN_STACKTRACE);
  for (size_t i = 0; i < instructions.count; i++) {
    read_instruction(r, wk_table_at(instructions, i), wk_table_or_absent(steps, i));
    if (!trail->debug.at && i < traces.count)
      attach_frames(r, &trail->rows.at[i], wk_flat_tables(wk_table_at(traces, i), WK_PTE_FRAMES_ITEMS));
  }
}

const wk_records *wk_read_records(wk_job *job, const wick_program *program) {
  wk_records *records = WK_NEW(job, wk_records);
  wk_table root = wk_program_root(program, &records->program);
  wk_table meta = wk_record_root(program->meta, &records->meta);
  wk_table debug = wk_record_root(program->debug, &records->debug);
  if (wk_flat_u32(debug, WK_DEBUG_FORMAT) > WK_DEBUG_VERSION)
    wk_stop(job, WICK_UNSUPPORTED, "the file's debug records are of version %u, and this Wick reads up to %d",
            wk_flat_u32(debug, WK_DEBUG_FORMAT), WK_DEBUG_VERSION);
  wk_vector plans = wk_flat_tables(root, WK_PTE_PROGRAM_PLANS);
  records->job = job;
  records->file_bytes = program->pte.file.bytes;
  records->target = wk_flat_string(meta, WK_META_TARGET);
  records->quantisation = wk_flat_table(debug, WK_DEBUG_QUANTISATION);
  records->method_count = plans.count;
  records->methods = WK_ARRAY(job, wk_trail, plans.count);
  uint64_t budget = (uint64_t)records->program.bytes + records->debug.bytes;
  for (size_t i = 0; i < plans.count; i++) {
    records->methods[i] = (wk_trail){.plan = wk_table_at(plans, i),
                                     .meta = wk_table_or_absent(wk_flat_tables(meta, WK_META_METHODS), i),
                                     .debug = wk_table_or_absent(wk_flat_tables(debug, WK_DEBUG_METHODS), i)};
    read_method(&(reader){job, &records->methods[i], &budget});
  }
  wk_check_records(records);
  return records;
}

void wk_check_records(const wk_records *records) {
  if (records->program.damaged || records->meta.damaged || records->debug.damaged)
    wk_stop(records->job, WICK_BAD_FILE, "the file's %s are damaged",
            records->debug.damaged ? "debug records" : "tables");
}

const wk_trail *wk_trail_named(const wk_records *records, const char *name) {
  if (!name) name = "forward";
  for (size_t i = 0; i < records->method_count; i++)
    if (strcmp(records->methods[i].name, name) == 0) return &records->methods[i];
  wk_stop(records->job, WICK_NOT_FOUND, "the program has no method '%s'; `wick inspect` lists them", name);
}

const wk_row *wk_row_at(const wk_trail *trail, int32_t instruction, int32_t step) {
  if (instruction < 0 || (size_t)instruction >= trail->instruction_rows.count) return NULL;
  const wk_row *call = &trail->rows.at[trail->instruction_rows.at[instruction]];
  return step >= -1 && step < call->step_count ? call + 1 + step : NULL;
}

const wk_export_node *wk_node_at(const wk_trail *trail, int64_t index) {
  return index >= 0 && (uint64_t)index < trail->node_count ? &trail->nodes[index] : NULL;
}

const char *wk_row_label(wk_job *job, const wk_row *row) {
  return row->step < 0 ? wk_printf(job, "%d", row->instruction)
                       : wk_printf(job, "%d.%d", row->instruction, row->step);
}

void wk_add_row(wk_report to, const wk_row *row) {
  wk_add_text(to, "id", wk_row_label(to.job, row));
  wk_add_text(to, "op", row->op);
  wk_add_text(to, "backend", row->backend);
  wk_report handles = wk_add_array(to, "handles");
  wk_map seen = {0};
  for (size_t i = 0; i < row->nodes.count; i++) {
    const uint32_t *handle = &row->nodes.at[i]->handle;
    if (*handle && wk_map_add(to.job, &seen, handle, sizeof *handle)) wk_add_int(handles, NULL, *handle);
  }
  wk_add_text(to, "source", row->main->source);
  wk_add_text(to, "module", row->main->module);
}

void wk_add_sources(wk_report to, const wk_row *row) {
  wk_report sources = wk_add_array(to, "sources");
  wk_map seen = {0};
  for (size_t i = 0; i < row->nodes.count; i++) {
    const char *source = row->nodes.at[i]->source;
    if (source != blank.source && wk_map_add(to.job, &seen, source, strlen(source)))
      wk_add_text(sources, NULL, source);
  }
}
