// The run side of the tosa backend, for a host: it hands each call to Arm's reference model.
#include <json.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "backends/tosa/run/graph.h"
#include "host/file.h"
#include "host/npy.h"
#include "host/output_file.h"
#include "host/process.h"
#include "wick/backend.h"

#define REFERENCE_MODEL "tosa_reference_model"
#define GRAPH_FILE "graph.tosa"
#define DESCRIPTION_FILE "run.json"

typedef struct {
  wick_context *context;
  const tosa_graph *graph;
  wick_value *args;
  size_t port_count; // the arguments, and then any steps' results that are wanted
  char *folder;
} call;

typedef struct {
  char text[PATH_MAX];
} path;

static path path_to(const call *c, const char *name) {
  path p;
  wk_format(p.text, sizeof p.text, "%s/%s", c->folder, name);
  return p;
}

static wk_text file_of(size_t port) {
  wk_text name;
  wk_format(name.text, sizeof name.text, "%zu.npy", port);
  return name;
}

static wick_status check_arguments(const call *c, size_t count) {
  const tosa_graph *graph = c->graph;
  wick_error *err = c->context->error;
  WK_REQUIRE_FILE(err, count == graph->argument_count, "the call has %zu arguments, and the TOSA graph %zu",
                  count, graph->argument_count);
  for (size_t i = 0; i < count; i++) {
    WK_REQUIRE_FILE(err, c->args[i].kind == WICK_KIND_TENSOR, "argument %zu of a TOSA graph is not a tensor",
                    i);
    wk_tensor given = wk_tensor_from(&c->args[i].tensor);
    const wk_type *own = &graph->ports[i].type;
    WK_REQUIRE_FILE(err, given.type.dtype == own->dtype && wk_numel(NULL, &given.type) == wk_numel(NULL, own),
                    "argument %zu is %s, and the TOSA graph has %s", i, wk_type_text(NULL, &given.type).text,
                    wk_type_text(NULL, own).text);
  }
  return WICK_OK;
}

// An argument's memory as the graph sees it. ExecuTorch passes a channels-last tensor as it lies.
static wk_tensor memory_of(const call *c, size_t arg) {
  return wk_dense(&c->graph->ports[arg].type, c->args[arg].tensor.data);
}

static wick_status write_graph(const call *c) {
  wk_output_file file;
  WK_TRY(wk_output_open(path_to(c, GRAPH_FILE).text, &file, c->context->error));
  tosa_write_graph(c->graph, c->port_count, file.stream);
  return wk_output_commit(&file, c->context->error);
}

static void list_ports(const call *c, json_object *run, const char *names_key, const char *files_key,
                       size_t first, size_t end) {
  json_object *names = json_object_new_array(), *files = json_object_new_array();
  for (size_t i = first; i < end; i++) {
    json_object_array_add(names, json_object_new_string(c->graph->ports[i].name));
    json_object_array_add(files, json_object_new_string(file_of(i).text));
  }
  json_object_object_add(run, names_key, names);
  json_object_object_add(run, files_key, files);
}

// The reference model finds the files that a description names in the same folder.
static wick_status write_description(const call *c) {
  json_object *run = json_object_new_object();
  json_object_object_add(run, "tosa_file", json_object_new_string(GRAPH_FILE));
  list_ports(c, run, "ifm_name", "ifm_file", 0, c->graph->input_count);
  list_ports(c, run, "ofm_name", "ofm_file", c->graph->input_count, c->port_count);
  bool is_written = json_object_to_file(path_to(c, DESCRIPTION_FILE).text, run) == 0;
  json_object_put(run);
  WK_REQUIRE_OR(WICK_RUN_FAILED, c->context->error, is_written, "cannot write to %s", c->folder);
  return WICK_OK;
}

static wick_status write_inputs(const call *c) {
  for (size_t i = 0; i < c->graph->input_count; i++) {
    wk_tensor input = memory_of(c, i);
    WK_TRY(wk_npy_write(path_to(c, file_of(i).text).text, &input, c->context->error));
  }
  return WICK_OK;
}

static wick_status run_model(const call *c) {
  wick_error *err = c->context->error;
  path description = path_to(c, DESCRIPTION_FILE);
  const char *words[] = {REFERENCE_MODEL, "--test_desc", description.text, NULL};
  wick_status status = wk_run_program(words, path_to(c, "printed.txt").text, NULL, NULL, err);
  if (status == WICK_NOT_FOUND)
    wk_append(err, "; on a host, Arm's reference model runs a TOSA delegate: pip install tosa-tools");
  if (status == WICK_RUN_FAILED)
    wk_append(err,
              "\nStatus 1 means a value that TOSA leaves undefined, such as an index out of range: check the "
              "inputs. Otherwise compile the model again, and use tosa-tools 2026.5 or later");
  return status;
}

// Reads a tensor that the reference model wrote, with as many elements as `type`, and gives it those sizes.
static wick_status read_tensor(const call *c, size_t port, const wk_type *type, wk_tensor *tensor) {
  wick_error *err = c->context->error;
  wk_mapping bytes;
  wk_npy array = {0};
  wick_status status = wk_map_file(path_to(c, file_of(port).text).text, &bytes, err);
  if (status == WICK_OK) {
    status = wk_npy_decode(bytes.data, bytes.bytes, &array, err);
    wk_unmap_file(&bytes);
  }
  WK_TRY(wk_note(err, status, "among the results of " REFERENCE_MODEL));
  wk_type sized = *type;
  sized.dtype = array.tensor.type.dtype;
  *tensor = wk_dense(&sized, array.tensor.data);
  if (!array.is_text && wk_is_dense(&array.tensor) &&
      wk_numel(NULL, &array.tensor.type) == wk_numel(NULL, type))
    return WICK_OK;
  free(array.tensor.data);
  return wk_fail(err, WICK_RUN_FAILED, REFERENCE_MODEL " gave a result that is not %s",
                 wk_type_text(NULL, type).text);
}

static wick_status read_outputs(const call *c) {
  for (size_t i = c->graph->input_count; i < c->graph->argument_count; i++) {
    wk_tensor to = memory_of(c, i), from;
    WK_TRY(read_tensor(c, i, &to.type, &from));
    wk_copy(&to, &from);
    free(from.data);
  }
  return WICK_OK;
}

// Replaces integers with the reals that they stand for.
static wick_status dequantise(const tosa_result *result, wk_tensor *t, wick_error *err) {
  int64_t count = wk_numel(NULL, &t->type);
  float *reals = malloc((size_t)count * sizeof *reals);
  for (int64_t i = 0; reals && i < count; i++)
    reals[i] = (float)(wk_load_real(t->type.dtype, t->data, i) - result->zero_point) * result->scale;
  free(t->data);
  t->data = reals;
  t->type.dtype = WICK_FLOAT32;
  return reals ? WICK_OK : wk_fail(err, WICK_NO_MEMORY, "out of memory");
}

static wick_status report_result(const call *c, const tosa_result *result) {
  wick_context *context = c->context;
  wk_tensor t;
  WK_TRY(read_tensor(c, result->port, &result->type, &t));
  if (result->scale != 0) WK_TRY(dequantise(result, &t, context->error));
  memcpy(t.stride, result->stride, sizeof result->stride);
  context->step_begins(context, result->step);
  context->step_ends(context, result->step, 0, 0);
  context->step_result(context, result->step, 0, &(wick_value){WICK_KIND_TENSOR, .tensor = wk_tensor_view(&t)});
  free(t.data);
  return WICK_OK;
}

static wick_status run_in_folder(const call *c) {
  size_t results = c->context->step_result ? c->graph->result_count : 0;
  WK_TRY(write_graph(c));
  WK_TRY(write_inputs(c));
  WK_TRY(write_description(c));
  WK_TRY(run_model(c));
  WK_TRY(read_outputs(c));
  for (size_t i = 0; i < results; i++) WK_TRY(report_result(c, &c->graph->results[i]));
  return WICK_OK;
}

static wick_status execute(wick_context *context, void *delegate, wick_value *args, size_t count) {
  const tosa_graph *graph = delegate;
  call c = {context, graph, args, context->step_result ? graph->port_count : count};
  WK_TRY(check_arguments(&c, count));
  WK_TRY(wk_temporary_folder(&c.folder, context->error));
  wick_status status = run_in_folder(&c);
  wk_remove_temporary_folder(c.folder);
  return status;
}

static wick_status init(wick_context *context, const void *payload, size_t bytes, void **delegate) {
  tosa_graph *graph = *delegate = context->allocate(context, sizeof(tosa_graph));
  return graph ? tosa_read_graph(context, payload, bytes, graph) : WICK_NO_MEMORY;
}

const wick_backend wick_backend_tosa = {sizeof(wick_backend), TOSA_DELEGATE_ID, .init = init,
                                        .execute = execute};
