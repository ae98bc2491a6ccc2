// What the parts of the .pt2 importer share. Anything unexpected in the file stops the job.
#pragma once

#include "graph/json.h"
#include "graph/tally.h"
#include "import/archive.h"
#include "import/pt2.h"

typedef struct wk_pt2_pieces wk_pt2_pieces;

typedef struct {
  wk_imports *imports;
  wk_job *job;
  wk_symbols *sym;
  wk_archive *archive;
  const char *root; // the folder that holds every entry, with its slash
  wk_exported exported;
  wk_graph *graph;

  wk_pt2_pieces *pieces;
  json_object *ranges; // range_constraints
  json_object *weights, *constants; // the two configs
  wk_map sizes; // a symbol's name, or an expression's text -> wk_dim *
  wk_map stored_tensors; // by entry and layout, so that tied weights are one value
  wk_map traces; // a stack trace's text -> an origin that has it
  wk_tally missing;
  bool in_autocast;
  int depth;
} wk_pt2;

// ---- pt2_json.c ----
WK_PRINTF(2) _Noreturn void wk_pt2_damaged(const wk_pt2 *r, const char *format, ...);
json_object *wk_json_parse(wk_job *job, const char *text, size_t length); // NULL if it is not JSON
json_object *wk_json_parse_to_own(wk_job *job, const char *text, size_t length); // the caller releases it
json_object *wk_json_as(const wk_pt2 *r, json_object *value, json_type type, const char *what);
json_object *wk_json_field(const wk_pt2 *r, json_object *object, const char *key, json_type type);
json_object *wk_json_optional(json_object *object, const char *key, json_type type); // NULL unless it is there
const char *wk_json_text(const wk_pt2 *r, json_object *object, const char *key);
const char *wk_json_optional_text(json_object *object, const char *key);
// A union is an object with one key. Returns that key.
const char *wk_json_union(const wk_pt2 *r, json_object *object, json_object **value);
// These take NULL, or anything that is not an array, as empty.
size_t wk_json_length(json_object *array);
json_object *wk_json_item(json_object *array, size_t index);

// ---- pt2_pieces.c ----
// As wk_json_parse, but the main graph's nodes and tensor_values, and a config's members, can be read only
// through the calls below.
json_object *wk_pt2_parse_outline(wk_pt2 *r, const char *text, size_t length);
// A node, with its strings, lasts until the main graph's next one is read.
json_object *wk_pt2_node_at(wk_pt2 *r, json_object *nodes, size_t index);
json_object *wk_pt2_config_of(wk_pt2 *r, json_object *configs, const char *name); // lasts until the next
json_object *wk_pt2_tensor_meta(wk_pt2 *r, json_object *graph, const char *name); // NULL if there is none

// ---- pt2_sizes.c ----
// Makes the symbols that the user's inputs bring.
typedef struct {
  json_object *size; // a SymInt
  const char *input;
  int position, dim; // dim is -1 for an integer input
} wk_input_size;
void wk_pt2_declare_symbols(wk_pt2 *r, const wk_input_size *sizes, size_t count);
wk_dim wk_pt2_size(wk_pt2 *r, json_object *sym_int);

// ---- pt2_guards.c ----
void wk_pt2_read_guards(wk_pt2 *r, json_object *guards_code);

// ---- pt2_values.c ----
wick_dtype wk_pt2_dtype(const wk_pt2 *r, int64_t number);
// Sets the type and layout of `v` from a TensorMeta.
void wk_pt2_describe(wk_pt2 *r, json_object *meta, wk_val v);
wk_val wk_pt2_stored_tensor(wk_pt2 *r, const char *name);

// ---- pt2_origin.c ----
wk_origin *wk_pt2_origin(wk_pt2 *r, json_object *node, const char *op);

// ---- pt2_operator.c ----
typedef struct {
  const char *name;
  wk_val value;
} wk_named_argument;
// "aten::add.Tensor" for "torch.ops.aten.add.Tensor".
const char *wk_pt2_operator_name(wk_job *job, const char *target);
// Finds the node's operator and gives it its operands, or adds it to the missing ones. Its results are set.
void wk_pt2_bind(wk_pt2 *r, wk_node *node, const wk_named_argument *args, size_t count);

// ---- pt2_graph.c ----
// The names of one graph or subgraph.
typedef struct {
  json_object *json;
  wk_region *region;
  wk_map values;
  wk_map stored; // an input's name -> the name of its stored tensor, which is read only if it is used
} wk_pt2_scope;
const char *wk_pt2_name_of(const wk_pt2 *r, json_object *argument); // NULL for a literal
wk_val wk_pt2_define(wk_pt2 *r, wk_pt2_scope *scope, json_object *argument);
// A token only orders effects, which run in the order of their nodes anyway. It reads as None.
void wk_pt2_define_token(wk_pt2 *r, wk_pt2_scope *scope, json_object *token);
wk_val wk_pt2_argument(wk_pt2 *r, wk_pt2_scope *scope, json_object *argument);
// Reads the nodes of a graph whose inputs are defined, and returns its outputs as a list.
wk_val wk_pt2_read_nodes(wk_pt2 *r, wk_pt2_scope *scope);

// ---- pt2_signature.c ----
void wk_pt2_read_method(wk_pt2 *r, json_object *graph_module);
