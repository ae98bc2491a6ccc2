// A graph's nodes, their arguments and their subgraphs.
#include <math.h>

#include "graph/constant.h"
#include "import/pt2_reader.h"

enum { DEEPEST_SUBGRAPH = 48 };

typedef WK_VEC(wk_val) values;

static bool is(const char *tag, const char *name) { return strcmp(tag, name) == 0; }

static wk_val list_of(wk_pt2 *r, values items) {
  wk_val list = wk_value_new(r->graph, WK_LIST);
  list->item = items.at;
  list->count = (int)items.count;
  return list;
}

static void push_flattened(wk_job *job, values *all, wk_val v) {
  if (v->kind != WK_LIST) WK_PUSH(job, *all, v);
  for (int i = 0; i < v->count; i++) push_flattened(job, all, v->item[i]);
}

// ---- Arguments ----

// The tag of a list's items, or NULL if `tag` is not a list's.
static const char *item_tag(const char *tag) {
  static const char *const lists[][2] = {{"as_tensors", "as_tensor"},
                                         {"as_ints", "as_int"},
                                         {"as_floats", "as_float"},
                                         {"as_bools", "as_bool"},
                                         {"as_strings", "as_string"},
                                         {"as_sym_ints", "as_sym_int"},
                                         {"as_sym_bools", "as_sym_bool"},
                                         {"as_sym_floats", "as_sym_float"},
                                         {"as_optional_tensors", "as_optional_tensor"},
                                         {"as_int_lists", "as_ints"},
                                         {"as_float_lists", "as_floats"},
                                         {"as_nested_tensors", "as_tensors"}};
  for (size_t i = 0; i < WK_COUNT(lists); i++) {
    if (is(tag, lists[i][0])) return lists[i][1];
  }
  return NULL;
}

static bool is_symbolic(const char *tag) { return strncmp(tag, "as_sym_", 7) == 0; }

static const char *name_in(const wk_pt2 *r, const char *tag, json_object *value) {
  return is(tag, "as_tensor") ? wk_json_text(r, value, "name")
         : is_symbolic(tag)   ? wk_json_optional_text(value, "as_name")
                              : NULL;
}

const char *wk_pt2_name_of(const wk_pt2 *r, json_object *argument) {
  json_object *value;
  const char *tag = wk_json_union(r, argument, &value);
  return name_in(r, tag, value);
}

static double read_float(const wk_pt2 *r, json_object *value) {
  if (json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int)) {
    return json_object_get_double(value);
  }
  const char *text = json_object_get_string(wk_json_as(r, value, json_type_string, "as_float"));
  if (!is(text, "NaN") && !is(text, "Infinity") && !is(text, "-Infinity"))
    wk_pt2_damaged(r, "%s is not a float", text);
  return text[0] == 'N' ? NAN : text[0] == '-' ? -INFINITY : INFINITY;
}

static wk_val read_complex(wk_pt2 *r, json_object *value) {
  float parts[] = {(float)read_float(r, json_object_object_get(value, "real")),
                   (float)read_float(r, json_object_object_get(value, "imag"))};
  return wk_constant_new(r->graph, &(wk_tensor){{WICK_COMPLEX64, 0, {0}}, {0}, parts}, NULL);
}

// What no operator of ours takes, such as a device or a custom object, reads as None.
static wk_val read_literal(wk_pt2 *r, const char *tag, json_object *value) {
  if (is(tag, "as_complex")) return read_complex(r, value);
  wk_val v = wk_value_new(r->graph, WK_NONE);
  if (is(tag, "as_int") || is(tag, "as_scalar_type")) {
    v->kind = WK_INT;
    v->i = json_object_get_int64(wk_json_as(r, value, json_type_int, tag));
    if (is(tag, "as_scalar_type")) v->i = wk_pt2_dtype(r, v->i);
    if (wk_dim_is_symbolic(r->sym, v->i))
      wk_stop(r->job, WICK_UNSUPPORTED, "the integer %lld is reserved", (long long)v->i);
  } else if (is(tag, "as_float")) {
    v->kind = WK_FLOAT;
    v->f = read_float(r, value);
  } else if (is(tag, "as_bool")) {
    v->kind = WK_BOOL;
    v->i = json_object_get_boolean(wk_json_as(r, value, json_type_boolean, tag));
  } else if (is(tag, "as_string")) {
    v->kind = WK_STRING;
    v->s = wk_copy_text(r->job, json_object_get_string(wk_json_as(r, value, json_type_string, tag)));
  }
  return v;
}

static wk_val look_up(wk_pt2 *r, wk_pt2_scope *scope, const char *tag, const char *name) {
  (void)tag;
  wk_val v = wk_map_get_text(&scope->values, name);
  if (v) return v;
  const char *stored = wk_map_get_text(&scope->stored, name);
  if (!stored) wk_pt2_damaged(r, "the value %s is used before it is made", name);
  v = wk_pt2_stored_tensor(r, stored);
  *wk_map_text_slot(r->job, &scope->values, name) = v;
  return v;
}

static wk_val define_name(wk_pt2 *r, wk_pt2_scope *scope, const char *tag, const char *name) {
  wk_val v = wk_value_new(r->graph, is(tag, "as_tensor")     ? WK_TENSOR
                                    : is(tag, "as_sym_int")  ? WK_INT
                                    : is(tag, "as_sym_bool") ? WK_BOOL
                                                             : WK_FLOAT);
  if (v->kind == WK_TENSOR) {
    wk_pt2_describe(r, wk_json_as(r, wk_pt2_tensor_meta(r, scope->json, name), json_type_object, name), v);
  } else if (v->kind == WK_INT) {
    v->i = wk_pt2_size(
        r, wk_json_field(r, json_object_object_get(scope->json, "sym_int_values"), name, json_type_object));
  } else if (v->kind == WK_BOOL) {
    v->i = wk_dim_unknown(r->sym, 0, 1);
  }
  *wk_map_text_slot(r->job, &scope->values, name) = v;
  return v;
}

typedef wk_val name_reader(wk_pt2 *r, wk_pt2_scope *scope, const char *tag, const char *name);

static wk_val read_tagged(wk_pt2 *r, wk_pt2_scope *scope, const char *tag, json_object *value,
                          name_reader *read_name) {
  if (item_tag(tag)) {
    values items = {0};
    for (size_t i = 0; i < wk_json_length(wk_json_as(r, value, json_type_array, tag)); i++) {
      WK_PUSH(r->job, items, read_tagged(r, scope, item_tag(tag), wk_json_item(value, i), read_name));
    }
    return list_of(r, items);
  }
  const char *name = name_in(r, tag, value);
  if (name) return read_name(r, scope, tag, name);
  if (!is_symbolic(tag) && !is(tag, "as_optional_tensor")) return read_literal(r, tag, value);
  tag = wk_json_union(r, value, &value);
  return read_tagged(r, scope, tag, value, read_name);
}

static wk_val read_union(wk_pt2 *r, wk_pt2_scope *scope, json_object *argument, name_reader *read_name) {
  json_object *value;
  const char *tag = wk_json_union(r, argument, &value);
  return read_tagged(r, scope, tag, value, read_name);
}

wk_val wk_pt2_argument(wk_pt2 *r, wk_pt2_scope *scope, json_object *argument) {
  return read_union(r, scope, argument, look_up);
}
wk_val wk_pt2_define(wk_pt2 *r, wk_pt2_scope *scope, json_object *argument) {
  return read_union(r, scope, argument, define_name);
}

static wk_node *add_node(wk_pt2 *r, wk_pt2_scope *scope, json_object *json, const char *op) {
  wk_node *node = wk_exported_node(r->graph, scope->region, wk_pt2_origin(r, json, op));
  if (r->in_autocast) node->exported_as = WK_EXPORTED_AUTOCAST;
  return node;
}

static void define_results(wk_pt2 *r, wk_pt2_scope *scope, json_object *json, size_t first, wk_node *node) {
  json_object *outputs = wk_json_field(r, json, "outputs", json_type_array);
  values results = {0};
  for (size_t i = first; i < wk_json_length(outputs); i++) {
    push_flattened(r->job, &results, wk_pt2_define(r, scope, wk_json_item(outputs, i)));
  }
  for (size_t i = 0; i < results.count; i++) results.at[i]->producer = node;
  node->out = results.at;
  node->out_count = (int)results.count;
}

// ---- Higher-order operators, whose arguments are positional ----

static json_object *argument_at(const wk_pt2 *r, json_object *node, size_t index) {
  return wk_json_field(r, wk_json_item(json_object_object_get(node, "inputs"), index), "arg", json_type_object);
}

// The arguments from `first` up to `end`, as one flat list.
static wk_val operands(wk_pt2 *r, wk_pt2_scope *scope, json_object *node, size_t first, size_t end) {
  size_t count = wk_json_length(json_object_object_get(node, "inputs"));
  values all = {0};
  for (size_t i = first; i < end && i < count; i++)
    push_flattened(r->job, &all, wk_pt2_argument(r, scope, argument_at(r, node, i)));
  return list_of(r, all);
}

// Reads a subgraph into `region`. Its first inputs become the region's parameters, and the rest are `captured`.
static wk_val read_subgraph(wk_pt2 *r, json_object *argument, wk_region *region, int param_count,
                            wk_val captured) {
  if (++r->depth > DEEPEST_SUBGRAPH)
    wk_stop(r->job, WICK_UNSUPPORTED, "subgraphs nest more than %d deep", DEEPEST_SUBGRAPH);
  json_object *graph =
      wk_json_field(r, wk_json_field(r, argument, "as_graph", json_type_object), "graph", json_type_object);
  json_object *inputs = wk_json_field(r, graph, "inputs", json_type_array);
  if (wk_json_length(inputs) != (size_t)param_count + (size_t)captured->count) {
    wk_pt2_damaged(r, "a subgraph has another number of inputs than its operator gives it");
  }
  wk_pt2_scope scope = {.json = graph, .region = region};
  for (int i = 0; i < param_count; i++) {
    wk_val param = region->params[i] = wk_pt2_define(r, &scope, wk_json_item(inputs, (size_t)i));
    param->is_parameter = true;
    param->region = region;
  }
  for (int i = 0; i < captured->count; i++) {
    const char *name = wk_pt2_name_of(r, wk_json_item(inputs, (size_t)param_count + (size_t)i));
    if (name) *wk_map_text_slot(r->job, &scope.values, name) = captured->item[i];
  }
  wk_val results = wk_pt2_read_nodes(r, &scope);
  r->depth--;
  return results;
}

static wk_val read_region(wk_pt2 *r, wk_node *owner, json_object *argument, int param_count, wk_val captured) {
  wk_val v = wk_value_new(r->graph, WK_REGION);
  v->region = WK_NEW(r->job, wk_region);
  *v->region =
      (wk_region){.params = WK_ARRAY(r->job, wk_val, param_count), .param_count = param_count, .owner = owner};
  wk_val results = read_subgraph(r, argument, v->region, param_count, captured);
  v->region->results = results->item;
  v->region->result_count = results->count;
  return v;
}

static bool read_control_flow(wk_pt2 *r, wk_pt2_scope *scope, json_object *json, const char *op) {
  bool is_map = is(op, "higher_order::map_impl"), is_scan = is(op, "higher_order::scan");
  const wk_op *flow = is(op, "higher_order::cond")         ? &wk_flow_cond
                      : is(op, "higher_order::while_loop") ? &wk_flow_while
                      : is_map || is_scan                  ? &wk_flow_scan
                                                           : NULL;
  if (!flow) return false;
  wk_node *node = add_node(r, scope, json, op);
  node->op = flow;
  node->in_count = 3;
  wk_val *in = node->in = WK_ARRAY(r->job, wk_val, 3);
  size_t extra = is_map ? 2 : 3;
  wk_val captured = operands(r, scope, json, extra, extra + 1);
  if (flow == &wk_flow_cond) {
    in[0] = wk_pt2_argument(r, scope, argument_at(r, json, 0));
    for (size_t i = 1; i < 3; i++) in[i] = read_region(r, node, argument_at(r, json, i), 0, captured);
  } else if (flow == &wk_flow_while) {
    in[2] = operands(r, scope, json, 2, 3);
    for (size_t i = 0; i < 2; i++)
      in[i] = read_region(r, node, argument_at(r, json, i), in[2]->count, captured);
  } else { // a map is a scan that carries nothing
    in[1] = operands(r, scope, json, 1, extra - 1);
    in[2] = operands(r, scope, json, extra - 1, extra);
    in[0] = read_region(r, node, argument_at(r, json, 0), in[1]->count + in[2]->count, captured);
  }
  define_results(r, scope, json, 0, node);
  return true;
}

// The grad-mode and autocast wrappers hold a subgraph that simply runs.
static bool inline_wrapper(wk_pt2 *r, wk_pt2_scope *scope, json_object *json, const char *op) {
  bool is_autocast = is(op, "higher_order::wrap_with_autocast"), was_in_autocast = r->in_autocast;
  if (!is_autocast && !is(op, "higher_order::wrap_with_set_grad_enabled")) return false;
  size_t graph_index = is_autocast ? 4 : 1;
  if (is_autocast) r->in_autocast = wk_pt2_argument(r, scope, argument_at(r, json, 2))->i != 0;
  wk_val results = read_subgraph(r, argument_at(r, json, graph_index), scope->region, 0,
                                 operands(r, scope, json, graph_index + 1, SIZE_MAX));
  r->in_autocast = was_in_autocast;

  json_object *outputs = wk_json_field(r, json, "outputs", json_type_array);
  json_object *listed = json_object_object_get(wk_json_item(outputs, 0), "as_tensors");
  for (size_t i = 0; i < (size_t)results->count && i < wk_json_length(listed ? listed : outputs); i++) {
    const char *name =
        listed ? wk_json_text(r, wk_json_item(listed, i), "name") : wk_pt2_name_of(r, wk_json_item(outputs, i));
    if (name) *wk_map_text_slot(r->job, &scope->values, name) = results->item[i];
  }
  return true;
}

void wk_pt2_define_token(wk_pt2 *r, wk_pt2_scope *scope, json_object *token) {
  const char *name = wk_pt2_name_of(r, token);
  if (name) *wk_map_text_slot(r->job, &scope->values, name) = wk_value_new(r->graph, WK_NONE);
}

// with_effects(token, operator, arguments...) gives a new token and the operator's results.
static void read_call(wk_pt2 *r, wk_pt2_scope *scope, json_object *json, const char *op) {
  json_object *inputs = wk_json_field(r, json, "inputs", json_type_array);
  bool has_token = is(op, "higher_order::with_effects");
  if (has_token) {
    op = wk_pt2_operator_name(r->job, wk_json_text(r, argument_at(r, json, 1), "as_operator"));
    wk_pt2_define_token(r, scope, wk_json_item(json_object_object_get(json, "outputs"), 0));
  }
  size_t first = has_token ? 2 : 0, count = wk_json_length(inputs) - first;
  wk_named_argument *args = WK_ARRAY(r->job, wk_named_argument, count);
  for (size_t i = 0; i < count; i++) {
    args[i].name = wk_json_text(r, wk_json_item(inputs, first + i), "name");
    args[i].value = wk_pt2_argument(r, scope, argument_at(r, json, first + i));
  }
  wk_node *node = add_node(r, scope, json, op);
  define_results(r, scope, json, has_token, node);
  wk_pt2_bind(r, node, args, count);
}

wk_val wk_pt2_read_nodes(wk_pt2 *r, wk_pt2_scope *scope) {
  json_object *nodes = wk_json_field(r, scope->json, "nodes", json_type_array);
  wk_check_node_count(r->job, wk_json_length(nodes));
  for (size_t i = 0; i < wk_json_length(nodes); i++) {
    json_object *json = wk_pt2_node_at(r, nodes, i);
    const char *op = wk_pt2_operator_name(r->job, wk_json_text(r, json, "target"));
    if (!read_control_flow(r, scope, json, op) && !inline_wrapper(r, scope, json, op))
      read_call(r, scope, json, op);
  }
  json_object *outputs = wk_json_field(r, scope->json, "outputs", json_type_array);
  values results = {0};
  for (size_t i = 0; i < wk_json_length(outputs); i++) {
    push_flattened(r->job, &results, wk_pt2_argument(r, scope, wk_json_item(outputs, i)));
  }
  return list_of(r, results);
}
