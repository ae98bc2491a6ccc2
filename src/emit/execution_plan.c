#include "base/records.h"
#include "emit/numbering.h"
#include "emit/tables.h"
#include "graph/constant.h"

// A constant with no name and at most this size is part of a formula, not a weight, so it stays in the program.
enum { LARGEST_LITERAL_BYTES = 64 };

typedef struct {
  wk_program_writer *program;
  const wk_code *code;
  wk_job *job;
  wk_flat_writer *w;
  wk_refs operators, delegates;
  wk_map operator_indices;
} plan_writer;

wk_file_shape wk_shape_in_file(wk_symbols *sym, const wk_type *type) {
  wk_file_shape shape = {{0}, {0}};
  for (int d = 0; d < type->rank; d++) {
    shape.sizes[d] = (int32_t)(sym ? wk_dim_planned(sym, type->size[d]) : type->size[d]);
    shape.order[d] = (uint8_t)d;
  }
  return shape;
}

// ---- Where a tensor's bytes are ----

static uint32_t data_index(wk_job *job, wk_tensor_data *data, wk_val constant) {
  const void *identity = wk_constant_identity(constant);
  int32_t *index = wk_number_of(job, &data->indices, (const void *)&identity, sizeof identity);
  if (*index < 0) {
    *index = (int32_t)data->offsets.count;
    WK_PUSH(job, data->offsets, wk_add_piece(job, &data->segment, wk_blob_of_constant(constant)));
  }
  return (uint32_t)*index;
}

// A weight's key in the .ptd is its name in the model, unless another weight has that name.
static const char *external_key(plan_writer *p, wk_val constant) {
  wk_program_writer *program = p->program;
  const void *identity = wk_constant_identity(constant);
  void **key = wk_map_slot(p->job, &program->external_keys, (const void *)&identity, sizeof identity);
  if (*key) return *key;
  const char *name = constant->name;
  bool is_free = name && strncmp(name, "wick.", 5) != 0 && !wk_map_get_text(&program->taken_keys, name);
  *key =
      is_free ? wk_printf(p->job, "%s", name) : wk_printf(p->job, "wick.constant.%zu", program->external.count);
  *wk_map_text_slot(p->job, &program->taken_keys, *key) = *key;
  WK_PUSH(p->job, program->external,
          (wk_named_blob){*key, wk_blob_of_constant(constant), WK_ROLE_CONSTANTS, &constant->type});
  return *key;
}

static bool is_all_zeros(wk_job *job, wk_val constant) {
  size_t bytes = wk_type_bytes(&constant->type), at = 0;
  uint8_t *data = wk_borrow(job, bytes + 1);
  wk_write_constant(job, constant, constant->type.dtype, data);
  while (at < bytes && data[at] == 0) at++;
  wk_give_back(job, data);
  return at == bytes;
}

static wk_ref put_allocation(wk_flat_writer *w, uint32_t arena, uint64_t offset) {
  return WK_TABLE(w, WK_SCALAR_FIELD(WK_PTE_ALLOCATION_MEMORY_ID, uint32_t, arena),
                  WK_SCALAR_FIELD(WK_PTE_ALLOCATION_OFFSET_LOW, uint32_t, offset),
                  WK_SCALAR_FIELD(WK_PTE_ALLOCATION_OFFSET_HIGH, uint32_t, offset >> 32));
}

// A view whose planned sizes multiply to more than its base holds has no place of its own in the plan.
static wk_ref put_place(plan_writer *p, const wk_slot *slot) {
  uint64_t bytes = wk_planned_bytes(p->code->graph, &slot->value->type);
  if (slot->state && bytes <= wk_type_bytes(&slot->state->first.value->type))
    return put_allocation(p->w, WK_ARENA_STATE, slot->state->offset);
  if (slot->buffer >= 0 && bytes <= p->code->buffers.at[slot->buffer].bytes)
    return put_allocation(p->w, WK_ARENA_WORK, p->code->buffers.at[slot->buffer].offset);
  return 0;
}

static wk_ref put_tensor(plan_writer *p, const wk_slot *slot) {
  wk_val v = slot->value;
  wk_program_writer *program = p->program;
  wk_ref allocation = put_place(p, slot), extra = 0;
  uint32_t data = 0;
  if (slot->initial) {
    extra = WK_TABLE(p->w, WK_STRING_FIELD(WK_PTE_EXTRA_NAME, v->name));
    // Wick's runtime starts an arena at zero, so an empty cache takes no room in the file.
    if (program->emission->stock_runtime || !is_all_zeros(p->job, slot->initial))
      data = data_index(p->job, &program->initial_values, slot->initial);
  } else if (v->constant && !allocation) {
    if (program->emission->weights && (v->name || wk_type_bytes(&v->type) > LARGEST_LITERAL_BYTES))
      extra = WK_TABLE(p->w, WK_STRING_FIELD(WK_PTE_EXTRA_NAME, external_key(p, v)),
                       WK_SCALAR_FIELD(WK_PTE_EXTRA_IS_EXTERNAL, uint8_t, 1));
    else
      data = data_index(p->job, &program->constants, v);
  }
  wk_symbols *sym = p->code->graph->sym;
  wk_file_shape shape = wk_shape_in_file(sym, &v->type);
  int dynamism = wk_type_is_static(sym, &v->type) ? WK_PTE_STATIC : WK_PTE_DYNAMIC_BOUND;
  return WK_TABLE(p->w, WK_SCALAR_FIELD(WK_PTE_TENSOR_DTYPE, uint8_t, v->type.dtype),
                  WK_VECTOR_FIELD(WK_PTE_TENSOR_SIZES, shape.sizes, v->type.rank),
                  WK_VECTOR_FIELD(WK_PTE_TENSOR_DIM_ORDER, shape.order, v->type.rank),
                  WK_SCALAR_FIELD(WK_PTE_TENSOR_DATA_INDEX, uint32_t, data),
                  WK_REF_FIELD(WK_PTE_TENSOR_ALLOCATION, allocation),
                  WK_SCALAR_FIELD(WK_PTE_TENSOR_DYNAMISM, uint8_t, dynamism),
                  WK_REF_FIELD(WK_PTE_TENSOR_EXTRA, extra));
}

// ---- Values ----

static wk_ref put_list_items(plan_writer *p, const wk_slot *list) {
  size_t count = list->items.count;
  if (list->type == WK_PTE_TENSOR_LIST || list->type == WK_PTE_OPTIONAL_TENSOR_LIST)
    return wk_put_vector(p->w, list->items.at, count, sizeof(int32_t));
  size_t size = list->type == WK_PTE_BOOL_LIST ? 1 : 8;
  void *items = wk_alloc(p->job, count, size);
  for (size_t i = 0; i < count; i++) {
    wk_val item = p->code->slots.at[list->items.at[i]].value;
    if (list->type == WK_PTE_INT_LIST) ((int64_t *)items)[i] = list->items.at[i];
    if (list->type == WK_PTE_BOOL_LIST) ((uint8_t *)items)[i] = item->i != 0;
    if (list->type == WK_PTE_DOUBLE_LIST)
      ((double *)items)[i] = item->kind == WK_FLOAT ? item->f : (double)item->i;
  }
  return wk_put_vector(p->w, items, count, size);
}

// An input that may vary holds its example, and a result holds zero.
static int64_t number_in(const plan_writer *p, const wk_slot *slot) {
  return slot->is_computed ? 0 : wk_dim_example(p->code->graph->sym, slot->value->i);
}

static wk_ref put_content(plan_writer *p, const wk_slot *slot) {
  switch (slot->type) {
    case WK_PTE_NULL: return wk_put_table(p->w, NULL, 0);
    case WK_PTE_TENSOR: return put_tensor(p, slot);
    case WK_PTE_INT: return WK_TABLE(p->w, WK_SCALAR_FIELD(WK_PTE_CONTENT, int64_t, number_in(p, slot)));
    case WK_PTE_BOOL: return WK_TABLE(p->w, WK_SCALAR_FIELD(WK_PTE_CONTENT, uint8_t, number_in(p, slot) != 0));
    case WK_PTE_DOUBLE:
      return WK_TABLE(p->w, WK_SCALAR_FIELD(WK_PTE_CONTENT, double, slot->is_computed ? 0 : slot->value->f));
    case WK_PTE_STRING: return WK_TABLE(p->w, WK_STRING_FIELD(WK_PTE_CONTENT, slot->value->s));
    default: return WK_TABLE(p->w, WK_REF_FIELD(WK_PTE_CONTENT, put_list_items(p, slot)));
  }
}

static wk_ref put_union(wk_flat_writer *w, int type, wk_ref table) {
  return WK_TABLE(w, WK_SCALAR_FIELD(WK_PTE_UNION_TYPE, uint8_t, type),
                  WK_REF_FIELD(WK_PTE_UNION_TABLE, table));
}

// ---- Instructions ----

static int32_t operator_index(plan_writer *p, const wk_op *op) {
  int32_t *index = wk_number_of(p->job, &p->operator_indices, op->kernel, strlen(op->kernel));
  if (*index >= 0) return *index;
  *index = (int32_t)p->operators.count;
  size_t length = strcspn(op->kernel, ".");
  const char *name = wk_duplicate(p->job, op->kernel, length);
  const char *overload = op->kernel + length + (op->kernel[length] == '.');
  WK_PUSH(p->job, p->operators,
          WK_TABLE(p->w, WK_STRING_FIELD(WK_PTE_OPERATOR_NAME, name),
                   WK_STRING_FIELD(WK_PTE_OPERATOR_OVERLOAD, overload)));
  return *index;
}

static int32_t delegate_index(plan_writer *p, const wk_delegate *delegate) {
  wk_blob blob = wk_blob_of_bytes(p->job, delegate->payload, delegate->payload_bytes);
  uint32_t segment = wk_add_blob_segment(&p->program->file, blob, WK_ROLE_PAYLOAD);
  wk_ref payload = WK_TABLE(p->w, WK_SCALAR_FIELD(WK_PTE_PAYLOAD_IS_SEGMENT, uint8_t, 1),
                            WK_SCALAR_FIELD(WK_PTE_PAYLOAD_INDEX, uint32_t, segment));
  wk_ref *specs = WK_ARRAY(p->job, wk_ref, delegate->specs.count);
  for (size_t i = 0; i < delegate->specs.count; i++) {
    const wk_compile_spec *spec = &delegate->specs.at[i];
    specs[i] = WK_TABLE(p->w, WK_STRING_FIELD(WK_PTE_SPEC_KEY, spec->key),
                        WK_VECTOR_FIELD(WK_PTE_SPEC_VALUE, spec->value, strlen(spec->value)));
  }
  WK_PUSH(p->job, p->delegates,
          WK_TABLE(p->w, WK_STRING_FIELD(WK_PTE_DELEGATE_ID, delegate->id ? delegate->id : delegate->backend),
                   WK_REF_FIELD(WK_PTE_DELEGATE_PAYLOAD, payload),
                   WK_REFS_FIELD(WK_PTE_DELEGATE_SPECS, specs, delegate->specs.count)));
  return (int32_t)p->delegates.count - 1;
}

static wk_ref put_scratch(plan_writer *p, int32_t buffer) {
  if (buffer < 0 || p->code->buffers.at[buffer].bytes == 0) return 0;
  wk_ref allocation = put_allocation(p->w, WK_ARENA_WORK, p->code->buffers.at[buffer].offset);
  wk_ref scratch = WK_TABLE(p->w, WK_REF_FIELD(WK_PTE_SCRATCH_ALLOCATION, allocation),
                            WK_SCALAR_FIELD(WK_PTE_SCRATCH_SIZE, uint64_t, p->code->buffers.at[buffer].bytes));
  return wk_put_refs(p->w, &scratch, 1);
}

static wk_ref put_instruction(plan_writer *p, const wk_instruction *instruction) {
  const int32_t *args = instruction->args.at;
  if (instruction->type == WK_PTE_MOVE)
    return WK_TABLE(p->w, WK_SCALAR_FIELD(WK_PTE_MOVE_FROM, int32_t, args[0]),
                    WK_SCALAR_FIELD(WK_PTE_MOVE_TO, int32_t, args[1]));
  if (instruction->type == WK_PTE_JUMP_FALSE)
    return WK_TABLE(p->w, WK_SCALAR_FIELD(WK_PTE_JUMP_CONDITION, int32_t, args[0]),
                    WK_SCALAR_FIELD(WK_PTE_JUMP_TARGET, int32_t, instruction->target));
  int32_t index =
      instruction->op ? operator_index(p, instruction->op) : delegate_index(p, instruction->node->delegate);
  wk_ref scratch = put_scratch(p, instruction->scratch);
  return WK_TABLE(p->w, WK_SCALAR_FIELD(WK_PTE_CALL_INDEX, int32_t, index),
                  WK_VECTOR_FIELD(WK_PTE_CALL_ARGS, args, instruction->args.count),
                  WK_REF_FIELD(WK_PTE_CALL_SCRATCH, scratch));
}

static wk_ref put_chain(plan_writer *p) {
  const wk_code *code = p->code;
  wk_ref *instructions = WK_ARRAY(p->job, wk_ref, code->instructions.count);
  for (size_t i = 0; i < code->instructions.count; i++)
    instructions[i] =
        put_union(p->w, (int)code->instructions.at[i].type, put_instruction(p, &code->instructions.at[i]));
  return WK_TABLE(p->w, WK_VECTOR_FIELD(WK_PTE_CHAIN_INPUTS, code->inputs.at, code->inputs.count),
                  WK_VECTOR_FIELD(WK_PTE_CHAIN_OUTPUTS, code->outputs.at, code->outputs.count),
                  WK_REFS_FIELD(WK_PTE_CHAIN_INSTRUCTIONS, instructions, code->instructions.count));
}

wk_ref wk_put_execution_plan(wk_program_writer *program, const wk_code *code) {
  const wk_graph *g = code->graph;
  plan_writer p = {program, code, g->job, &program->file.tables};
  wk_ref *values = WK_ARRAY(p.job, wk_ref, code->slots.count);
  for (size_t i = 0; i < code->slots.count; i++)
    values[i] = put_union(p.w, (int)code->slots.at[i].type, put_content(&p, &code->slots.at[i]));
  wk_ref chain = put_chain(&p);
  wk_ref containers = WK_TABLE(p.w, WK_STRING_FIELD(WK_PTE_CONTAINERS_INPUTS, g->in_spec ? g->in_spec : ""),
                               WK_STRING_FIELD(WK_PTE_CONTAINERS_OUTPUTS, g->out_spec ? g->out_spec : ""));
  int64_t arenas[] = {
      [WK_ARENA_WORK] = (int64_t)code->work_bytes, [WK_ARENA_STATE] = (int64_t)program->states.bytes};
  return WK_TABLE(
      p.w, WK_STRING_FIELD(WK_PTE_PLAN_NAME, g->name), WK_REF_FIELD(WK_PTE_PLAN_CONTAINERS, containers),
      WK_REFS_FIELD(WK_PTE_PLAN_VALUES, values, code->slots.count),
      WK_VECTOR_FIELD(WK_PTE_PLAN_INPUTS, code->inputs.at, code->inputs.count),
      WK_VECTOR_FIELD(WK_PTE_PLAN_OUTPUTS, code->outputs.at, code->outputs.count),
      WK_REFS_FIELD(WK_PTE_PLAN_CHAINS, &chain, 1),
      WK_REFS_FIELD(WK_PTE_PLAN_OPERATORS, p.operators.at, p.operators.count),
      WK_REFS_FIELD(WK_PTE_PLAN_DELEGATES, p.delegates.at, p.delegates.count),
      WK_VECTOR_FIELD(WK_PTE_PLAN_ARENA_SIZES, arenas, 1 + (g->states.count ? WK_ARENA_STATE : WK_ARENA_WORK)));
}
