// Reads an XNNPACK delegate's payload and values. xnnpack_nodes.c has the rule for each type of node.
#include "import/xnnpack.h"

#include <math.h>

// The payload's header, by byte offset, and its tables, by slot.
enum { HEADER_TABLES_AT = 10, HEADER_TABLE_BYTES_AT = 14, HEADER_CONSTANTS_AT = 18, HEADER_BYTES = 30 };
enum { GRAPH_NODES = 1, GRAPH_VALUES, GRAPH_OLD_CONSTANTS = 6, GRAPH_CONSTANTS = 8 };
enum { NODE_CLAMP = 3 };
enum { CLAMP_MIN, CLAMP_MAX };
enum { VALUE_DTYPE, VALUE_DIMS = 2, VALUE_CONSTANT, VALUE_ARGUMENT, VALUE_FLAGS, VALUE_ID };
enum { QUANTISED_TENSOR, QUANTISED_GRID_KIND, QUANTISED_GRID };
enum { CONSTANT_OFFSET, CONSTANT_KEY = 2 };

enum { QUANTISED_VALUE = 2, IS_INPUT = 1, IS_OUTPUT = 2 };
#define NO_VALUE UINT32_MAX

// By XNNPACK's numbers.
static const struct {
  wick_dtype dtype;
  int bits;
  bool is_quantised;
} dtypes[] = {[1] = {WICK_FLOAT32, 32},     [2] = {WICK_FLOAT16, 16},     [3] = {WICK_INT8, 8, true},
              [4] = {WICK_UINT8, 8, true},  [5] = {WICK_INT32, 32, true}, [6] = {WICK_INT8, 8, true},
              [7] = {WICK_INT32, 32, true}, [8] = {WICK_INT8, 4, true},   [9] = {WICK_INT8, 8, true},
              [10] = {WICK_INT8, 4, true},  [14] = {WICK_BFLOAT16, 16}};

static const int64_t to_nchw[] = {0, 3, 1, 2}, to_nhwc[] = {0, 2, 3, 1};

wick_status wk_keep_xnnpack_payload(wick_context *context, const void *payload, size_t bytes, void **delegate) {
  wk_bytes *kept = *delegate = context->allocate(context, sizeof *kept);
  if (kept) *kept = (wk_bytes){payload, bytes};
  return kept ? WICK_OK : WICK_NO_MEMORY;
}

void wk_xnn_require_sound(const wk_xnn *x, bool sound) {
  if (sound && !x->graph.flat->damaged) return;
  wk_stop(x->reader->job, WICK_BAD_FILE, "the XNNPACK payload of instruction %u is damaged",
          x->reader->instruction);
}

// ---- Layout ----

wk_val wk_xnn_plain(wk_xnn *x, wk_xnn_tensor t) {
  return t.raised ? wk_permute(x->b, t.value, to_nhwc) : t.value;
}

wk_val wk_xnn_nchw(wk_xnn *x, wk_xnn_tensor t) {
  if (t.raised) return t.value;
  wk_xnn_require_sound(x, t.value->type.rank <= 4);
  while (t.value->type.rank < 4) t.value = wk_unsqueeze(x->b, t.value, 0);
  return wk_permute(x->b, t.value, to_nchw);
}

wk_xnn_tensor wk_xnn_transposed(wk_xnn *x, wk_xnn_tensor t, const int64_t *order) {
  int64_t whole[WK_MAX_RANK];
  int rank = t.value->type.rank;
  for (int d = 0; d < rank; d++) {
    wk_xnn_require_sound(x, order[d] >= 0 && order[d] < rank);
    whole[d] = t.raised ? to_nhwc[order[d]] : order[d];
  }
  if (rank == 4 && memcmp(whole, to_nhwc, sizeof to_nhwc) == 0) return (wk_xnn_tensor){t.value, true};
  return (wk_xnn_tensor){wk_permute(x->b, t.value, whole)};
}

// ---- Values ----

static uint32_t id_in(const wk_xnn *x, int slot) {
  uint32_t id = wk_flat_u32(x->node, slot);
  wk_xnn_require_sound(x, id < x->count && x->values[id].table.at);
  return id;
}

wk_type wk_xnn_declared_type(wk_xnn *x, int slot) {
  wk_xnn_value *value = &x->values[id_in(x, slot)];
  wk_table table = value->table;
  wk_vector dims = wk_flat_vector(table, VALUE_DIMS, 4);
  wk_xnn_require_sound(x, dims.count <= WK_MAX_RANK);
  uint32_t code = (uint32_t)wk_flat_number(table, VALUE_DTYPE, 2);
  if (code >= WK_COUNT(dtypes) || !dtypes[code].bits)
    wk_refuse(x->b, "a value has XNNPACK's dtype number %u, which Wick does not import", code);
  wk_xnn_require_sound(x, dtypes[code].is_quantised == (value->grid_kind != 0));
  value->bits = dtypes[code].bits;
  wk_type type = {dtypes[code].dtype, (int)dims.count};
  for (int d = 0; d < type.rank; d++) type.size[d] = wk_u32_at(dims, (size_t)d);
  return type;
}

wk_bytes wk_xnn_constant_bytes(wk_xnn *x, uint32_t index) {
  wk_vector entries = wk_flat_tables(x->graph, GRAPH_CONSTANTS);
  if (entries.count == 0) {
    wk_table buffer = wk_table_at(wk_flat_tables(x->graph, GRAPH_OLD_CONSTANTS), index);
    wk_vector bytes = wk_flat_vector(buffer, WK_PTE_BYTES_DATA, 1);
    return (wk_bytes){wk_vector_data(bytes), bytes.count};
  }
  wk_table entry = wk_table_at(entries, index);
  const char *key = wk_flat_string(entry, CONSTANT_KEY);
  if (*key) {
    wk_job *job = x->reader->job;
    wk_bytes named;
    wk_check(job, wk_program_named_data(x->reader->method->program, key, &x->reader->named_hint, &named,
                                        wk_job_error(job)));
    return named;
  }
  uint64_t offset = wk_flat_u64(entry, CONSTANT_OFFSET);
  wk_xnn_require_sound(x, offset <= x->constants.bytes);
  return (wk_bytes){x->constants.data + offset, x->constants.bytes - (size_t)offset};
}

static const wk_slot *argument_of(const wk_xnn *x, wk_table table) {
  uint32_t index = wk_flat_u32(table, VALUE_ARGUMENT);
  wk_xnn_require_sound(x, index < x->call->arg_count && x->call->args[index]->kind == WK_TENSOR);
  return x->call->args[index];
}

// XNNPACK sees an argument's dimensions in the order that they have in memory. Where a size of 1 leaves that
// order open, as with one channel, the payload may have been written for the row-major one.
static const uint8_t *order_seen(const wk_slot *slot, const wk_type *declared) {
  const uint8_t *order = slot->tensor->order;
  wk_type planned = wk_pte_planned_type(slot), ordered = planned;
  for (int d = 0; order && d < planned.rank; d++) ordered.size[d] = planned.size[order[d]];
  return wk_same_sizes(declared, &planned) && !wk_same_sizes(declared, &ordered) ? NULL : order;
}

static wk_xnn_tensor read_argument(wk_xnn *x, const wk_slot *slot, const wk_type *declared) {
  const uint8_t *seen = order_seen(slot, declared);
  int64_t order[WK_MAX_RANK];
  for (int d = 0; d < slot->tensor->rank; d++) order[d] = seen ? seen[d] : d;
  return wk_xnn_transposed(x, (wk_xnn_tensor){wk_pte_read(x->reader, x->b, slot)}, order);
}

static wk_val write_argument(wk_xnn *x, const wk_slot *slot, const wk_type *declared, wk_xnn_tensor t) {
  const uint8_t *seen = order_seen(slot, declared);
  const wk_held *held = slot->tensor;
  if (t.value->type.rank != held->rank) { // it has no tensors of rank 0, only [1]
    wk_xnn_require_sound(x, t.value->type.rank + held->rank == 1);
    t.value = wk_reshape(x->b, t.value, (const wk_dim[]){1}, held->rank);
  }
  int64_t inverse[WK_MAX_RANK];
  for (int d = 0; d < held->rank; d++) inverse[seen ? seen[d] : d] = d;
  return wk_pte_write(x->reader, x->b, slot, wk_xnn_plain(x, wk_xnn_transposed(x, t, inverse)));
}

wk_val wk_xnn_constant(wk_xnn *x, const wk_type *type, wk_bytes data) {
  size_t bytes;
  wk_xnn_require_sound(x, wk_measure(type->dtype, type->rank, type->size, &bytes) && bytes <= data.bytes);
  return wk_pte_constant(x->reader->graph, wk_dense(type, (void *)data.data));
}

wk_xnn_tensor wk_xnn_input(wk_xnn *x, int slot) {
  uint32_t id = id_in(x, slot);
  const wk_xnn_value *v = &x->values[id];
  wk_xnn_tensor t = x->tensors[id];
  if (!t.value) {
    wk_type type = wk_xnn_declared_type(x, slot);
    if (!(wk_flat_u32(v->table, VALUE_FLAGS) & IS_INPUT)) {
      uint32_t index = wk_flat_u32(v->table, VALUE_CONSTANT);
      wk_xnn_require_sound(x, index > 0);
      wk_bytes data = wk_xnn_constant_bytes(x, index);
      if (v->grid_kind) return (wk_xnn_tensor){wk_xnn_real_constant(x, v, &type, data)};
      return x->tensors[id] = (wk_xnn_tensor){wk_xnn_constant(x, &type, data)};
    }
    t = read_argument(x, argument_of(x, v->table), &type);
  }
  return (wk_xnn_tensor){wk_xnn_real(x, v, t.value), t.raised};
}

wk_xnn_tensor wk_xnn_optional_input(wk_xnn *x, int slot) {
  return wk_flat_u32(x->node, slot) == NO_VALUE ? (wk_xnn_tensor){0} : wk_xnn_input(x, slot);
}

// ---- Nodes ----

static wk_val clamped(wk_builder *b, wk_val v, wk_table limits) {
  double least = wk_flat_f32(limits, CLAMP_MIN), most = wk_flat_f32(limits, CLAMP_MAX);
  if (!limits.at || (least == -INFINITY && most == INFINITY)) return v;
  if (least == 0 && most == INFINITY) return WK_OP(b, relu, v);
  return WK_OP(b, clamp, v, least == -INFINITY ? wk_none(b) : wk_float(b, least),
               most == INFINITY ? wk_none(b) : wk_float(b, most));
}

static void import_node(wk_xnn *x, wk_table wrapper) {
  int type = wk_flat_u8(wrapper, WK_PTE_UNION_TYPE);
  const wk_xnn_rule *rule = wk_xnn_rule_for(type);
  wk_node *source = wk_pte_source(x->reader, wk_printf(x->reader->job, "xnnpack::%s", rule ? rule->name : "?"));
  wk_builder *b = x->b = wk_pte_open(x->reader, source);
  if (!rule || !rule->import) wk_refuse(b, "Wick does not import XNNPACK's node type %d", type);
  x->node = wk_flat_table(wrapper, WK_PTE_UNION_TABLE);
  uint32_t id = id_in(x, rule->output_slot);
  wk_type declared = wk_xnn_declared_type(x, rule->output_slot);
  wk_xnn_tensor result = rule->import(x, rule);
  result.value = clamped(b, result.value, wk_flat_table(wrapper, NODE_CLAMP));
  result = wk_xnn_held(x, &x->values[id], result, declared.dtype);
  if (result.value->producer && !result.value->equals) result.value->equals = source->origins[0];
  x->tensors[id] = result;
  wk_val output = result.value;
  if (wk_flat_u32(x->values[id].table, VALUE_FLAGS) & IS_OUTPUT)
    output = write_argument(x, argument_of(x, x->values[id].table), &declared, result);
  wk_close(b, WK_LIST_OF(b, result.value, output));
}

static void index_values(wk_xnn *x) {
  wk_job *job = x->reader->job;
  wk_vector values = wk_flat_tables(x->graph, GRAPH_VALUES);
  x->count = values.count;
  x->values = WK_ARRAY(job, wk_xnn_value, values.count);
  x->tensors = WK_ARRAY(job, wk_xnn_tensor, values.count);
  for (uint32_t i = 0; i < values.count; i++) {
    wk_table value = wk_table_at(values, i), table = wk_flat_table(value, WK_PTE_UNION_TABLE);
    wk_xnn_value v = {table};
    if (wk_flat_u8(value, WK_PTE_UNION_TYPE) == QUANTISED_VALUE) {
      v = (wk_xnn_value){wk_flat_table(table, QUANTISED_TENSOR), wk_flat_u8(table, QUANTISED_GRID_KIND),
                         wk_flat_table(table, QUANTISED_GRID)};
    }
    wk_xnn_require_sound(x, v.table.at);
    uint32_t id = wk_flat_u32(v.table, VALUE_ID);
    wk_xnn_require_sound(x, id < values.count);
    x->values[id] = v;
  }
}

// An old payload has no header, and is all tables.
static wk_bytes split_payload(wk_bytes payload, wk_bytes *constants) {
  *constants = (wk_bytes){payload.data, 0};
  if (payload.bytes < HEADER_BYTES || !wk_flat_is(payload.data, payload.bytes, "XH00")) return payload;
  uint64_t start = wk_read_le(payload.data + HEADER_TABLES_AT, 4);
  uint64_t bytes = wk_read_le(payload.data + HEADER_TABLE_BYTES_AT, 4);
  uint64_t constants_start = wk_read_le(payload.data + HEADER_CONSTANTS_AT, 4);
  if (start + bytes > payload.bytes) return *constants;
  if (constants_start <= payload.bytes)
    *constants = (wk_bytes){payload.data + constants_start, payload.bytes - constants_start};
  return (wk_bytes){payload.data + start, bytes};
}

void wk_import_xnnpack(wk_pte *r, const wk_instruction *instruction) {
  wk_xnn x = {r, instruction};
  wk_flat flat;
  wk_bytes tables = split_payload(*(const wk_bytes *)instruction->delegate->state, &x.constants);
  x.graph = wk_flat_root(&flat, tables.data, tables.bytes);
  wk_xnn_require_sound(
      &x, wk_flat_is(tables.data, tables.bytes, "XN01") || wk_flat_is(tables.data, tables.bytes, "XN00"));
  index_values(&x);
  wk_vector nodes = wk_flat_tables(x.graph, GRAPH_NODES);
  for (uint32_t i = 0; i < nodes.count; i++) import_node(&x, wk_table_at(nodes, i));
  bool complete = true;
  for (uint32_t id = 0; id < x.count; id++)
    complete &= x.tensors[id].value || !x.values[id].table.at ||
                !(wk_flat_u32(x.values[id].table, VALUE_FLAGS) & IS_OUTPUT);
  wk_xnn_require_sound(&x, complete);
}
