#include "base/records.h"
#include "emit/tables.h"

static void set_u64(wk_flat_bytes file, size_t at, uint64_t value) {
  memcpy(file.data + at, &value, sizeof value);
}

static wk_flat_bytes finish_with_header(wk_file *file, wk_ref root, const char *identifier, const char *magic,
                                        uint32_t length) {
  wk_flat_bytes tables = wk_finish_flat(&file->tables, root, identifier, WK_SUMS_HEADER_END - WK_PTE_HEADER_AT);
  memcpy(tables.data + WK_PTE_HEADER_AT, magic, WK_PTE_HEADER_LENGTH_AT - WK_PTE_HEADER_AT);
  memcpy(tables.data + WK_PTE_HEADER_LENGTH_AT, &length, sizeof length);
  return tables;
}

static wk_named_blob finish_record(wk_flat_writer *w, const char *key, wk_ref root) {
  wk_flat_bytes record = wk_finish_flat(w, root, NULL, 0);
  return (wk_named_blob){key, wk_blob_of_bytes(w->job, record.data, record.bytes), WK_ROLE_RECORD};
}

static wk_named_blob meta_record(wk_job *job, const wk_emission *emission, wk_code *const *codes) {
  wk_flat_writer w = {job};
  wk_refs methods = {0};
  for (size_t i = 0; i < emission->method_count; i++) WK_PUSH(job, methods, wk_put_method_meta(&w, codes[i]));
  wk_ref root = WK_TABLE(&w, WK_SCALAR_FIELD(WK_META_FORMAT, uint32_t, WK_META_VERSION),
                         WK_REFS_FIELD(WK_META_METHODS, methods.at, methods.count),
                         WK_STRING_FIELD(WK_META_TARGET, emission->target));
  return finish_record(&w, WK_META_KEY, root);
}

static wk_named_blob debug_record(wk_job *job, const wk_emission *emission, wk_code *const *codes) {
  wk_flat_writer w = {job};
  wk_refs trails = {0};
  for (size_t i = 0; i < emission->method_count; i++)
    WK_PUSH(job, trails, wk_put_trail(&w, codes[i], &emission->methods[i].why_not, emission->strip));
  wk_ref quantisation = emission->quantisation ? wk_put_quantisation(&w, emission->quantisation) : 0;
  wk_ref root = WK_TABLE(&w, WK_SCALAR_FIELD(WK_DEBUG_FORMAT, uint32_t, WK_DEBUG_VERSION),
                         WK_REFS_FIELD(WK_DEBUG_METHODS, trails.at, trails.count),
                         WK_REF_FIELD(WK_DEBUG_QUANTISATION, quantisation));
  return finish_record(&w, WK_DEBUG_KEY, root);
}

static uint32_t write_weights(wk_job *job, wk_named_blobs blobs, const wk_sink *sink) {
  wk_file file = {job, {job}};
  wk_ref named = wk_put_named_data(&file, blobs), segments = wk_put_segments(&file);
  wk_ref root =
      WK_TABLE(&file.tables, WK_REF_FIELD(WK_PTD_SEGMENTS, segments), WK_REF_FIELD(WK_PTD_NAMED_DATA, named));
  wk_flat_bytes tables =
      finish_with_header(&file, root, WK_PTD_IDENTIFIER, WK_PTD_HEADER_MAGIC, WK_PTD_HEADER_LENGTH);
  size_t header_end = WK_PTE_HEADER_AT + WK_PTD_HEADER_LENGTH;
  set_u64(tables, WK_PTD_TABLES_OFFSET_AT, header_end);
  set_u64(tables, WK_PTD_TABLES_BYTES_AT, tables.bytes - header_end);
  set_u64(tables, WK_PTD_SEGMENT_BASE_AT, wk_segment_base(tables));
  set_u64(tables, WK_PTD_SEGMENT_BYTES_AT, file.segment_bytes);
  return wk_stream_file(&file, tables, 0, sink);
}

static wk_ref put_offsets(wk_file *file, wk_tensor_data *data, wk_role role) {
  data->segment.role = role;
  uint32_t segment = wk_add_segment(file, &data->segment);
  return WK_TABLE(&file->tables, WK_SCALAR_FIELD(WK_PTE_OFFSETS_SEGMENT, uint32_t, segment),
                  WK_VECTOR_FIELD(WK_PTE_OFFSETS_ITEMS, data->offsets.at, data->offsets.count));
}

static void write_program(wk_program_writer *program, wk_refs plans, wk_named_blobs blobs,
                          uint32_t weights_crc) {
  wk_file *file = &program->file;
  wk_ref constants = put_offsets(file, &program->constants, WK_ROLE_CONSTANTS);
  wk_refs initial = {0};
  if (program->initial_values.offsets.count > 1)
    WK_PUSH(file->job, initial, put_offsets(file, &program->initial_values, WK_ROLE_INITIAL_VALUES));
  wk_ref named = wk_put_named_data(file, blobs), segments = wk_put_segments(file);
  wk_ref root = WK_TABLE(&file->tables, WK_REFS_FIELD(WK_PTE_PROGRAM_PLANS, plans.at, plans.count),
                         WK_REFS_FIELD(WK_PTE_PROGRAM_INLINE_CONSTANTS, NULL, 0),
                         WK_REFS_FIELD(WK_PTE_PROGRAM_INLINE_PAYLOADS, NULL, 0),
                         WK_REF_FIELD(WK_PTE_PROGRAM_SEGMENTS, segments),
                         WK_REF_FIELD(WK_PTE_PROGRAM_CONSTANTS, constants),
                         WK_REFS_FIELD(WK_PTE_PROGRAM_MUTABLE_DATA, initial.at, initial.count),
                         WK_REF_FIELD(WK_PTE_PROGRAM_NAMED_DATA, named));
  wk_flat_bytes tables =
      finish_with_header(file, root, WK_PTE_IDENTIFIER, WK_PTE_HEADER_MAGIC, WK_PTE_HEADER_LENGTH);
  set_u64(tables, WK_PTE_PROGRAM_BYTES_AT, tables.bytes);
  set_u64(tables, WK_PTE_SEGMENT_BASE_AT, wk_segment_base(tables));
  set_u64(tables, WK_PTE_SEGMENT_BYTES_AT, file->segment_bytes);
  wk_stream_file(file, tables, weights_crc, program->emission->program);
}

void wk_emit(wk_job *job, const wk_emission *emission) {
  wk_program_writer program = {emission, {job, {job}}};
  WK_PUSH(job, program.constants.offsets, 0);
  WK_PUSH(job, program.initial_values.offsets, 0);
  for (size_t i = 0; i < emission->method_count; i++)
    wk_lay_out_states(&program.states, emission->methods[i].graph);
  wk_code **codes = WK_ARRAY(job, wk_code *, emission->method_count);
  wk_refs plans = {0};
  for (size_t i = 0; i < emission->method_count; i++) {
    codes[i] = wk_write_code(emission->methods[i].graph, &program.states, emission->stock_runtime);
    WK_PUSH(job, plans, wk_put_execution_plan(&program, codes[i]));
  }

  wk_named_blobs inside = {0}, *weights = emission->weights ? &program.external : &inside;
  for (size_t i = 0; i < emission->store->blobs.count; i++)
    WK_PUSH(job, *weights, emission->store->blobs.at[i]);
  WK_PUSH(job, inside, meta_record(job, emission, codes));
  WK_PUSH(job, inside, debug_record(job, emission, codes));
  uint32_t weights_crc = emission->weights ? write_weights(job, program.external, emission->weights) : 0;
  write_program(&program, plans, inside, weights_crc);
}
