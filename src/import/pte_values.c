// A stock method's values as the graph's. A static view has no instruction, and state no mark: both show only
// in where the plan puts them, so the importer follows what each place holds.
#include "graph/constant.h"
#include "import/pte_reader.h"

struct wk_pte_cell {
  wk_val content; // NULL until something is written here
  const wk_held *written_as;
  wk_val state; // the graph's parameter, if this is read before it is written
};

wk_node *wk_pte_source(wk_pte *r, const char *op) {
  wk_origin *origin = WK_NEW(r->job, wk_origin);
  *origin = (wk_origin){.op = op, .node = wk_printf(r->job, "instruction_%u", r->instruction)};
  wk_flat flat;
  wk_table frame = wk_stock_frame(r->method, r->instruction, &flat);
  if (frame.at) {
    origin->file = wk_flat_string(frame, WK_PTE_FRAME_FILE);
    origin->line = wk_flat_u32(frame, WK_PTE_FRAME_LINE);
    origin->text = wk_flat_string(frame, WK_PTE_FRAME_TEXT);
  }
  return wk_exported_node(r->graph, WK_NEW(r->job, wk_region), origin);
}

wk_builder *wk_pte_open(wk_pte *r, const wk_node *source) {
  return r->enclosing ? wk_open_within(r->enclosing, source, NULL)
                      : wk_open(r->graph, &r->graph->body, NULL, source, NULL);
}

void wk_pte_set(wk_pte *r, wk_val *where, wk_val value) {
  if (r->nesting > 0) WK_PUSH(r->job, r->changes, (wk_pte_change){where, *where});
  *where = value;
}

void wk_pte_undo(wk_pte *r, size_t change_count) {
  while (r->changes.count > change_count) {
    const wk_pte_change *change = &r->changes.at[--r->changes.count];
    *change->where = change->was;
  }
}

wk_type wk_pte_planned_type(const wk_slot *slot) {
  wk_tensor view;
  wk_view_held(slot->tensor, &view);
  return view.type;
}

wk_val wk_pte_constant(wk_graph *g, wk_tensor view) {
  if ((uintptr_t)view.data % wk_dtype_size(view.type.dtype) != 0)
    view.data = wk_duplicate(g->job, view.data, wk_type_bytes(&view.type));
  return wk_constant_new(g, &view, NULL);
}

static wk_val stored(wk_pte *r, const wk_held *held) {
  static const double zero[2];
  wk_tensor view = {0};
  wk_view_held(held, &view);
  if (!held->own.read_only && !held->has_first_value) view = (wk_tensor){view.type, {0}, (void *)zero};
  return wk_pte_constant(r->graph, view);
}

static wk_pte_cell *cell_of(wk_pte *r, const wk_held *held) {
  void **cell = wk_map_slot(r->job, &r->cells, &held->own.data, sizeof held->own.data);
  if (!*cell) *cell = WK_NEW(r->job, wk_pte_cell);
  return *cell;
}

static const char *name_in_file(const wk_pte *r, const wk_slot *slot) {
  wk_flat flat;
  wk_vector values = wk_flat_tables(wk_method_plan(r->method, &flat), WK_PTE_PLAN_VALUES);
  wk_table tensor = wk_flat_table(wk_table_at(values, (size_t)(slot - r->method->slots)), WK_PTE_UNION_TABLE);
  return wk_flat_string(wk_flat_table(tensor, WK_PTE_TENSOR_EXTRA), WK_PTE_EXTRA_NAME);
}

bool wk_pte_is_state(const wk_pte *r, const wk_slot *slot) {
  return slot->tensor->has_first_value || *name_in_file(r, slot);
}

static void declare_state(wk_pte *r, wk_builder *b, const wk_slot *slot, wk_pte_cell *cell) {
  const wk_held *held = slot->tensor;
  if (held->dynamic || !wk_is_backed(held)) wk_refuse(b, "it reads a tensor that nothing has computed");
  const char *name = name_in_file(r, slot);
  wk_val state = wk_value_new(r->graph, WK_TENSOR);
  state->type = wk_pte_planned_type(slot);
  state->is_parameter = true;
  state->name = *name ? name : wk_printf(r->job, "%s.buffer%zu", r->graph->name, r->graph->states.count);
  *cell = (wk_pte_cell){state, held, state};
  WK_PUSH(r->job, r->graph->states, (wk_state){state, stored(r, held)});
  WK_PUSH(r->job, r->state_cells, cell);
}

// An order that only moves dimensions of size 1 changes nothing.
static bool is_reordered(const wk_held *held) {
  wk_tensor view = {0};
  wk_view_held(held, &view);
  return !wk_is_dense(&view);
}

static wk_val view_of_cell(wk_builder *b, const wk_pte_cell *cell, const wk_type *type, bool ordered) {
  const wk_type *base = &cell->content->type;
  if (base->dtype == type->dtype && wk_same_sizes(base, type)) return cell->content;
  if (ordered || is_reordered(cell->written_as)) wk_refuse(b, "it views a tensor that is not row-major");
  if (base->dtype != type->dtype) wk_refuse(b, "it reads memory that holds another dtype");
  return wk_reshape(b, cell->content, type->size, type->rank);
}

static wk_val read_memory(wk_pte *r, wk_builder *b, const wk_slot *slot) {
  const wk_held *held = slot->tensor;
  if (held->own.read_only || held->bytes == 0) return stored(r, held);
  wk_pte_cell *cell = cell_of(r, held);
  if (!cell->content) declare_state(r, b, slot, cell);
  wk_type type = wk_pte_planned_type(slot);
  return view_of_cell(b, cell, &type, is_reordered(held));
}

// Every use compares Wick's type with the file's. A result that nothing reads need not agree.
static void check_type(wk_builder *b, wk_val value, const wk_slot *slot) {
  wk_type planned = wk_pte_planned_type(slot);
  if (value->type.rank == planned.rank &&
      (slot->tensor->dynamic || wk_sizes_may_match(b->sym, &value->type, &planned)))
    return;
  wk_refuse(b, "Wick computes %s where the program has %s", wk_type_text(b->sym, &value->type).text,
            wk_type_text(NULL, &planned).text);
}

wk_val wk_pte_read(wk_pte *r, wk_builder *b, const wk_slot *slot) {
  if (!slot) return wk_none(b);
  if (slot->kind == WK_LIST) {
    wk_val *items = WK_ARRAY(r->job, wk_val, slot->count);
    for (uint32_t i = 0; i < slot->count; i++) items[i] = wk_pte_read(r, b, slot->items[i]);
    return wk_list(b, items, (int)slot->count);
  }
  // The items of a list of floats or bools are literals, and no values of the plan.
  bool in_plan = (uintptr_t)slot - (uintptr_t)r->method->slots < r->method->slot_count * sizeof *slot;
  wk_val value = in_plan ? *wk_pte_value(r, slot) : NULL;
  if (value && slot->kind == WK_TENSOR) check_type(b, value, slot);
  if (value) return value;
  switch (slot->kind) {
    case WK_TENSOR: return read_memory(r, b, slot);
    case WK_INT: return wk_int(b, slot->i);
    case WK_BOOL: return wk_bool(b, slot->i != 0);
    case WK_FLOAT: return wk_float(b, slot->f);
    case WK_STRING: return wk_string(b, slot->s);
    default: return wk_none(b);
  }
}

wk_val wk_pte_write(wk_pte *r, wk_builder *b, const wk_slot *slot, wk_val value) {
  if ((slot->kind == WK_TENSOR) != (value->kind == WK_TENSOR)) wk_refuse(b, "a result is of the wrong kind");
  if (slot->kind == WK_TENSOR) {
    const wk_held *held = slot->tensor;
    if (held->own.read_only) wk_refuse(b, "it writes to a constant");
    value = wk_cast(b, value, held->dtype);
    wk_pte_cell *cell = held->bytes > 0 ? cell_of(r, held) : WK_NEW(r->job, wk_pte_cell);
    if (cell->state && r->nesting > 0)
      wk_refuse(b, "a branch or loop body writes to one of the model's buffers");
    wk_pte_set(r, &cell->content, value);
    cell->written_as = held;
  }
  wk_pte_set(r, wk_pte_value(r, slot), value);
  return value;
}

wk_val wk_pte_overwrite(wk_pte *r, wk_builder *b, const wk_slot *slot, wk_val value) {
  bool was_defined = *wk_pte_value(r, slot) != NULL;
  value = wk_pte_write(r, b, slot, value);
  // A buffer goes by its place, which other values may name too.
  if (!was_defined && slot->tensor->bytes > 0 && cell_of(r, slot->tensor)->state) *wk_pte_value(r, slot) = NULL;
  return value;
}

wk_val wk_pte_final_state(wk_pte *r, wk_builder *b, size_t index) {
  const wk_pte_cell *cell = r->state_cells.at[index];
  return view_of_cell(b, cell, &cell->state->type, false);
}
