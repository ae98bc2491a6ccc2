#include "backends/tosa/lower/tensor.h"

enum { COMPARED_FIRST = 64, MOST_FIELDS = 5, CLAMP_BYTES = 8 };

tosa_tensor *tosa_operator(tosa_writer *w, tosa_op op, const wk_type *type, tosa_tensor *const *in, int count) {
  tosa_tensor *tensor = WK_NEW(w->job, tosa_tensor);
  *tensor = (tosa_tensor){.op = op, .type = *type, .in_count = count};
  if (count) tensor->in = wk_duplicate(w->job, in, (size_t)count * sizeof(tosa_tensor *));
  if (type->rank == 0) tensor->type = (wk_type){type->dtype, 1, {1}};
  return tensor;
}

tosa_tensor *tosa_with_fields(tosa_writer *w, tosa_tensor *tensor, const tosa_field *fields, size_t count) {
  tensor->fields = wk_duplicate(w->job, fields, count * sizeof *fields);
  tensor->field_count = (int)count;
  return tensor;
}

tosa_tensor *tosa_new_constant(tosa_writer *w, const wk_type *type, void **data) {
  tosa_tensor *tensor = tosa_operator(w, TOSA_CONST, type, NULL, 0);
  tensor->data = *data = wk_borrow(w->job, wk_type_bytes(type));
  WK_PUSH(w->job, w->borrowed, *data);
  return tensor;
}

tosa_tensor *tosa_scalar(tosa_writer *w, wick_dtype dtype, double value) {
  void *data;
  tosa_tensor *tensor = tosa_new_constant(w, &(wk_type){dtype}, &data);
  wk_store_real(dtype, data, 0, value);
  return tensor;
}

tosa_tensor *tosa_shape(tosa_writer *w, const int64_t *sizes, int count) {
  tosa_tensor *shape = tosa_operator(w, TOSA_CONST_SHAPE, &(wk_type){WICK_INT64, 1, {count}}, NULL, 0);
  shape->data = wk_duplicate(w->job, sizes, (size_t)count * sizeof *sizes);
  return shape;
}

// ---- Writing ----

static uint32_t number_of(wick_dtype dtype) {
  switch (dtype) {
    case WICK_BOOL: return TOSA_BOOL;
    case WICK_INT8: return TOSA_INT8;
    case WICK_INT32: return TOSA_INT32;
    default: return TOSA_FP32;
  }
}

static void declare(tosa_writer *w, const tosa_tensor *tensor, wk_ref data) {
  const wk_type *type = &tensor->type;
  if (tensor->op == TOSA_CONST_SHAPE) {
    WK_PUSH(w->job, w->shapes,
            WK_TABLE(&w->flat, WK_STRING_FIELD(TOSA_SHAPE_NAME, tensor->name),
                     WK_SCALAR_FIELD(TOSA_SHAPE_RANK, uint32_t, type->size[0]),
                     WK_REF_FIELD(TOSA_SHAPE_DATA, data)));
    return;
  }
  int32_t sizes[TOSA_MAX_RANK];
  for (int d = 0; d < type->rank; d++) sizes[d] = (int32_t)type->size[d];
  WK_PUSH(w->job, w->tensors,
          WK_TABLE(&w->flat, WK_STRING_FIELD(TOSA_TENSOR_NAME, tensor->name),
                   WK_VECTOR_FIELD(TOSA_TENSOR_SHAPE, sizes, type->rank),
                   WK_SCALAR_FIELD(TOSA_TENSOR_TYPE, uint32_t, number_of(type->dtype)),
                   WK_REF_FIELD(TOSA_TENSOR_DATA, data)));
}

tosa_tensor *tosa_input(tosa_writer *w, const wk_type *type) {
  tosa_tensor *input = tosa_operator(w, TOSA_INPUT, type, NULL, 0);
  input->name = wk_printf(w->job, "input_%zu", w->inputs.count);
  input->is_written = true;
  declare(w, input, 0);
  WK_PUSH(w->job, w->inputs, wk_put_string(&w->flat, input->name));
  return input;
}

static wk_ref put_attribute(tosa_writer *w, const tosa_tensor *tensor) {
  wk_field fields[MOST_FIELDS];
  wk_ref bytes[MOST_FIELDS];
  for (int i = 0; i < tensor->field_count; i++) {
    const tosa_field *field = &tensor->fields[i];
    fields[i] = (wk_field){WK_FIELD_SCALAR, i, field->at, (size_t)field->count, sizeof(int32_t)};
    if (field->form == TOSA_FLAG) fields[i].size = 1;
    if (field->form == TOSA_INTS) fields[i].form = WK_FIELD_VECTOR;
    if (field->form != TOSA_BYTES) continue;
    bytes[i] = wk_put_aligned_bytes(&w->flat, field->at, CLAMP_BYTES);
    fields[i] = (wk_field){WK_FIELD_REF, i, &bytes[i], 1, sizeof(wk_ref)};
  }
  return wk_put_table(&w->flat, fields, (size_t)tensor->field_count);
}

static void put_operator(tosa_writer *w, const tosa_tensor *tensor) {
  const char *names[TOSA_MAX_LIST];
  for (int i = 0; i < tensor->in_count; i++) names[i] = tensor->in[i]->name;
  wk_ref attribute = put_attribute(w, tensor);
  wk_ref inputs = wk_put_strings(&w->flat, names, (size_t)tensor->in_count);
  wk_ref outputs = wk_put_strings(&w->flat, &tensor->name, 1);
  WK_PUSH(w->job, w->operators,
          WK_TABLE(&w->flat, WK_SCALAR_FIELD(TOSA_OPERATOR_OP, uint32_t, tensor->op),
                   WK_SCALAR_FIELD(TOSA_OPERATOR_ATTRIBUTE_TYPE, uint8_t, tensor->op),
                   WK_REF_FIELD(TOSA_OPERATOR_ATTRIBUTE, attribute), WK_REF_FIELD(TOSA_OPERATOR_INPUTS, inputs),
                   WK_REF_FIELD(TOSA_OPERATOR_OUTPUTS, outputs),
                   WK_REF_FIELD(TOSA_OPERATOR_LOCATION, w->location)));
  WK_PUSH(w->job, w->program->step_of_operator, w->step);
}

typedef struct {
  const char *name;
  wk_ref bytes;
} written_constant;

// Gives a constant the name of an equal one, if that is written. Else returns where its own bytes now are.
static wk_ref put_unless_repeated(tosa_writer *w, tosa_tensor *constant) {
  size_t bytes = wk_type_bytes(&constant->type);
  int64_t key[3 + TOSA_MAX_RANK] = {constant->op, constant->type.dtype};
  key[2] = (int64_t)wk_hash(0, constant->data, bytes < COMPARED_FIRST ? bytes : COMPARED_FIRST);
  memcpy(key + 3, constant->type.size, (size_t)constant->type.rank * sizeof(int64_t));
  void **slot = wk_map_slot(w->job, &w->constants, key, sizeof key);
  const written_constant *known = *slot;
  if (known && memcmp(wk_items_of(&w->flat, known->bytes), constant->data, bytes) == 0) {
    constant->name = known->name;
    return 0;
  }
  written_constant fresh = {constant->name, wk_put_aligned_bytes(&w->flat, constant->data, bytes)};
  *slot = wk_duplicate(w->job, &fresh, sizeof fresh);
  return fresh.bytes;
}

void tosa_write(tosa_writer *w, tosa_tensor *tensor) {
  if (tensor->is_written) return;
  tensor->is_written = true;
  for (int i = 0; i < tensor->in_count; i++) tosa_write(w, tensor->in[i]);
  if (!tensor->name) tensor->name = wk_printf(w->job, "t%zu", w->operators.count);
  wk_ref data = tensor->data ? put_unless_repeated(w, tensor) : 0;
  if (tensor->data && !data) return;
  declare(w, tensor, data);
  put_operator(w, tensor);
}

void tosa_begin_step(tosa_writer *w, const char *location) {
  w->location = WK_TABLE(&w->flat, WK_STRING_FIELD(TOSA_LOCATION_TEXT, location));
}

void tosa_end_step(tosa_writer *w) {
  while (w->borrowed.count) wk_give_back(w->job, w->borrowed.at[--w->borrowed.count]);
  w->step++;
}

void tosa_finish(tosa_writer *w, tosa_tensor *const *outputs, size_t count) {
  for (size_t i = 0; i < count; i++) WK_PUSH(w->job, w->outputs, wk_put_string(&w->flat, outputs[i]->name));
  // The reference model looks for a region and a block of this name.
  wk_ref block = WK_TABLE(&w->flat, WK_STRING_FIELD(TOSA_BLOCK_NAME, "main"),
                          WK_REFS_FIELD(TOSA_BLOCK_OPERATORS, w->operators.at, w->operators.count),
                          WK_REFS_FIELD(TOSA_BLOCK_TENSORS, w->tensors.at, w->tensors.count),
                          WK_REFS_FIELD(TOSA_BLOCK_INPUTS, w->inputs.at, w->inputs.count),
                          WK_REFS_FIELD(TOSA_BLOCK_OUTPUTS, w->outputs.at, w->outputs.count),
                          WK_REFS_FIELD(TOSA_BLOCK_SHAPES, w->shapes.at, w->shapes.count));
  wk_ref region = WK_TABLE(&w->flat, WK_STRING_FIELD(TOSA_REGION_NAME, "main"),
                           WK_REFS_FIELD(TOSA_REGION_BLOCKS, &block, 1));
  wk_ref version = WK_TABLE(
      &w->flat, WK_KEPT_FIELD(TOSA_VERSION_MAJOR, int32_t, 1), WK_KEPT_FIELD(TOSA_VERSION_MINOR, int32_t, 0),
      WK_KEPT_FIELD(TOSA_VERSION_PATCH, int32_t, 0), WK_KEPT_FIELD(TOSA_VERSION_DRAFT, uint8_t, false));
  wk_ref graph = WK_TABLE(&w->flat, WK_REF_FIELD(TOSA_GRAPH_VERSION, version),
                          WK_REFS_FIELD(TOSA_GRAPH_REGIONS, &region, 1));
  w->program->bytes = wk_finish_flat(&w->flat, graph, TOSA_IDENTIFIER, 0);
}
