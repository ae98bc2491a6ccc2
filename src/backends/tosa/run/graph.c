#include "backends/tosa/run/graph.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/flat.h"

enum { STEP, SCALE, ZERO_POINT, DIMENSIONS, MOST_NUMBERS = DIMENSIONS + 2 * TOSA_MAX_RANK };

static bool read_dtype(uint32_t number, wick_dtype *dtype) {
  static const struct {
    uint32_t number;
    wick_dtype dtype;
  } known[] = {{TOSA_BOOL, WICK_BOOL},   {TOSA_INT8, WICK_INT8},    {TOSA_INT16, WICK_INT16},
               {TOSA_INT32, WICK_INT32}, {TOSA_FP32, WICK_FLOAT32}, {TOSA_FP16, WICK_FLOAT16}};
  for (size_t i = 0; i < WK_COUNT(known); i++) {
    *dtype = known[i].dtype;
    if (known[i].number == number) return true;
  }
  return false;
}

static wick_status read_port(wk_vector tensors, const char *name, tosa_port *port, wick_error *err) {
  wk_table tensor = {tensors.flat};
  for (uint32_t i = 0; i < tensors.count && !tensor.at; i++)
    if (strcmp(wk_flat_string(wk_table_at(tensors, i), TOSA_TENSOR_NAME), name) == 0)
      tensor = wk_table_at(tensors, i);
  WK_REQUIRE_FILE(err, tensor.at, "the TOSA graph does not declare its tensor \"%s\"", name);
  wk_vector sizes = wk_flat_vector(tensor, TOSA_TENSOR_SHAPE, sizeof(int32_t));
  WK_REQUIRE_FILE(err, sizes.count <= TOSA_MAX_RANK, "the TOSA tensor \"%s\" has rank %u; the limit is %d",
                  name, (unsigned)sizes.count, TOSA_MAX_RANK);
  *port = (tosa_port){name, {.rank = (int)sizes.count}};
  for (uint32_t d = 0; d < sizes.count; d++) {
    port->type.size[d] = wk_i32_at(sizes, d);
    WK_REQUIRE_FILE(err, port->type.size[d] > 0, "the TOSA tensor \"%s\" is empty, or its sizes are not fixed",
                    name);
  }
  uint32_t number = wk_flat_u32(tensor, TOSA_TENSOR_TYPE);
  WK_REQUIRE_SUPPORT(
      err, read_dtype(number, &port->type.dtype),
      "the TOSA tensor \"%s\" has type %u; Wick passes bool, int8, int16, int32, float16 and float32", name,
      (unsigned)number);
  return WICK_OK;
}

// Returns how many numbers the name has, or 0 if it is not a result's.
static int read_numbers(const char *name, uint32_t *numbers) {
  if (strncmp(name, TOSA_RESULT_PREFIX, strlen(TOSA_RESULT_PREFIX)) != 0) return 0;
  const char *at = name + strlen(TOSA_RESULT_PREFIX) - 1;
  int count = 0;
  while (at[0] == '_' && isdigit((unsigned char)at[1]) && count < MOST_NUMBERS) {
    char *end;
    numbers[count++] = (uint32_t)strtoull(at + 1, &end, 10);
    at = end;
  }
  return *at ? 0 : count;
}

static bool read_result(const char *name, tosa_result *result) {
  uint32_t numbers[MOST_NUMBERS];
  int count = read_numbers(name, numbers), rank = (count - DIMENSIONS) / 2;
  if (count < DIMENSIONS || numbers[STEP] > INT32_MAX || numbers[ZERO_POINT] > UINT8_MAX) return false;
  *result =
      (tosa_result){0, (int32_t)numbers[STEP], (int32_t)numbers[ZERO_POINT] + INT8_MIN, .type.rank = rank};
  memcpy(&result->scale, &numbers[SCALE], sizeof result->scale);
  for (int64_t i = rank, stride = 1; i-- > 0;) {
    uint32_t dim = numbers[DIMENSIONS + 2 * i], size = numbers[DIMENSIONS + 2 * i + 1];
    if (dim >= (uint32_t)rank || result->type.size[dim] || size == 0 || stride * size > INT32_MAX) return false;
    result->type.size[dim] = size;
    result->stride[dim] = stride;
    stride *= size;
  }
  return true;
}

static void find_results(wk_vector tensors, tosa_graph *graph) {
  for (uint32_t i = 0; i < tensors.count; i++) {
    const char *name = wk_flat_string(wk_table_at(tensors, i), TOSA_TENSOR_NAME);
    tosa_result result;
    if (!read_result(name, &result)) continue;
    result.port = graph->input_count;
    while (result.port < graph->argument_count && strcmp(graph->ports[result.port].name, name) != 0)
      result.port++;
    if (result.port == graph->argument_count) graph->ports[result.port = graph->port_count++].name = name;
    graph->results[graph->result_count++] = result;
  }
}

// Where a field lies that has been read, and so is there.
static size_t place_of(wk_table table, size_t slot) {
  const uint8_t *start = table.flat->data + table.at, *vtable = start - (int32_t)wk_read_le(start, 4);
  return table.at + (size_t)wk_read_le(vtable + 4 + 2 * slot, 2);
}

wick_status tosa_read_graph(wick_context *context, const void *payload, size_t bytes, tosa_graph *graph) {
  wick_error *err = context->error;
  WK_REQUIRE_FILE(err, wk_flat_is(payload, bytes, TOSA_IDENTIFIER), "the payload is not a TOSA graph");
  wk_flat flat;
  wk_table root = wk_flat_root(&flat, payload, bytes);
  int major = wk_flat_i32(wk_flat_table(root, TOSA_GRAPH_VERSION), TOSA_VERSION_MAJOR);
  wk_table region = wk_table_at(wk_flat_tables(root, TOSA_GRAPH_REGIONS), 0);
  wk_table block = wk_table_at(wk_flat_tables(region, TOSA_REGION_BLOCKS), 0);
  wk_vector tensors = wk_flat_tables(block, TOSA_BLOCK_TENSORS),
            inputs = wk_flat_tables(block, TOSA_BLOCK_INPUTS),
            outputs = wk_flat_tables(block, TOSA_BLOCK_OUTPUTS);
  WK_REQUIRE_FILE(err, !flat.damaged && outputs.count > 0, "the TOSA graph is damaged");
  WK_REQUIRE_SUPPORT(err, major == 1, "the graph is TOSA %d; Wick runs TOSA 1 (compile the model again)",
                     major);

  size_t arguments = (size_t)inputs.count + outputs.count;
  *graph = (tosa_graph){payload,   bytes,    place_of(block, TOSA_BLOCK_OUTPUTS), NULL, inputs.count,
                        arguments, arguments};
  graph->ports = context->allocate(context, (arguments + tensors.count) * sizeof *graph->ports);
  graph->results = context->allocate(context, ((size_t)tensors.count + 1) * sizeof *graph->results);
  if (!graph->ports || !graph->results) return WICK_NO_MEMORY;
  for (size_t i = 0; i < graph->port_count; i++) {
    const char *name = i < inputs.count ? wk_string_at(inputs, i) : wk_string_at(outputs, i - inputs.count);
    WK_TRY(read_port(tensors, name, &graph->ports[i], err));
  }
  find_results(tensors, graph);
  WK_REQUIRE_FILE(err, !flat.damaged, "the TOSA graph is damaged");
  return WICK_OK;
}

static size_t aligned(size_t bytes) { return (bytes + 3) / 4 * 4; }
static void put_u32(size_t value, FILE *file) { (void)fwrite(&(uint32_t){(uint32_t)value}, 4, 1, file); }
static void put_padded(const void *data, size_t bytes, size_t padded, FILE *file) {
  (void)fwrite(data, 1, bytes, file);
  (void)fwrite(&(uint32_t){0}, 1, padded - bytes, file);
}

// The reference model saves only a block's outputs. Offsets in a FlatBuffer point forward, so a longer list of
// them can follow the payload.
void tosa_write_graph(const tosa_graph *graph, size_t port_count, FILE *file) {
  size_t count = port_count - graph->input_count, rest = graph->outputs_at + 4, end = aligned(graph->bytes);
  const tosa_port *outputs = graph->ports + graph->input_count;
  (void)fwrite(graph->payload, 1, graph->outputs_at, file);
  put_u32(end - graph->outputs_at, file);
  put_padded((const char *)graph->payload + rest, graph->bytes - rest, end - rest, file);
  put_u32(count, file);
  for (size_t i = 0, names = 0; i < count; names += 4 + aligned(strlen(outputs[i++].name) + 1))
    put_u32(4 * (count - i) + names, file);
  for (size_t i = 0; i < count; i++) {
    size_t length = strlen(outputs[i].name);
    put_u32(length, file);
    put_padded(outputs[i].name, length, aligned(length + 1), file);
  }
}
