// A method's inputs and outputs: which are the user's, what they are called, and what the model writes.
#include "import/pt2_reader.h"

typedef WK_VEC(wk_input_size) input_sizes;

// The name under which a lifted input is stored, or NULL for the user's inputs.
static const char *stored_name(const wk_pt2 *r, const char *kind, json_object *spec) {
  if (strcmp(kind, "user_input") == 0 || strcmp(kind, "constant_input") == 0) return NULL;
  if (strcmp(kind, "parameter") != 0 && strcmp(kind, "buffer") != 0 && strcmp(kind, "tensor_constant") != 0) {
    wk_stop(r->job, WICK_UNSUPPORTED, "%s has an input of the kind %s, which only PyTorch can run",
            r->archive->path, kind);
  }
  return wk_json_text(r, spec, wk_printf(r->job, "%s_name", kind));
}

static void collect_sizes(wk_pt2 *r, json_object *graph, json_object *input, int position, input_sizes *all) {
  const char *name = wk_pt2_name_of(r, input);
  if (!name) return;
  json_object *integer = json_object_object_get(json_object_object_get(graph, "sym_int_values"), name);
  if (integer) WK_PUSH(r->job, *all, (wk_input_size){integer, name, position, -1});
  json_object *sizes = json_object_object_get(wk_pt2_tensor_meta(r, graph, name), "sizes");
  for (size_t d = 0; d < wk_json_length(sizes); d++) {
    WK_PUSH(r->job, *all, (wk_input_size){wk_json_item(sizes, d), name, position, (int)d});
  }
}

static void read_inputs(wk_pt2 *r, wk_pt2_scope *scope, json_object *specs) {
  json_object *inputs = wk_json_field(r, scope->json, "inputs", json_type_array);
  if (wk_json_length(inputs) != wk_json_length(specs))
    wk_pt2_damaged(r, "its signature does not match its inputs");
  WK_VEC(size_t) users = {0};
  input_sizes sizes = {0};
  for (size_t i = 0; i < wk_json_length(specs); i++) {
    json_object *spec, *input = wk_json_item(inputs, i);
    const char *kind = wk_json_union(r, wk_json_item(specs, i), &spec);
    if (strcmp(kind, "token") == 0) {
      wk_pt2_define_token(r, scope, input);
      continue;
    }
    const char *stored = stored_name(r, kind, spec);
    if (stored) {
      const char *name = wk_json_text(r, wk_json_field(r, input, "as_tensor", json_type_object), "name");
      *wk_map_text_slot(r->job, &scope->stored, name) = (void *)stored;
    } else {
      collect_sizes(r, scope->json, input, (int)users.count, &sizes);
      WK_PUSH(r->job, users, i);
    }
  }
  wk_pt2_declare_symbols(r, sizes.at, sizes.count);

  wk_region *body = &r->graph->body;
  body->params = WK_ARRAY(r->job, wk_val, users.count);
  for (size_t i = 0; i < users.count; i++) {
    json_object *spec, *input = wk_json_item(inputs, users.at[i]);
    wk_json_union(r, wk_json_item(specs, users.at[i]), &spec);
    wk_val v = body->params[body->param_count++] = wk_pt2_define(r, scope, input);
    const char *name = wk_pt2_name_of(r, input);
    if (v->kind == WK_LIST || v->constant) wk_pt2_damaged(r, "an input is not a tensor or a plain scalar");
    v->is_parameter = name != NULL;
    v->name = name ? name : wk_json_optional_text(spec, "name");
    if (!v->name) v->name = wk_printf(r->job, "input%zu", i);
  }
}

static wk_val written_input(wk_pt2 *r, const wk_pt2_scope *scope, const char *name) {
  wk_val input = wk_map_get_text(&scope->values, name);
  if (!input || !input->is_parameter) wk_pt2_damaged(r, "it writes to %s, which is not an input", name);
  return input;
}

static void read_outputs(wk_pt2 *r, const wk_pt2_scope *scope, json_object *specs, wk_val outputs) {
  if ((size_t)outputs->count != wk_json_length(specs))
    wk_pt2_damaged(r, "its signature does not match its outputs");
  wk_region *body = &r->graph->body;
  body->results = WK_ARRAY(r->job, wk_val, outputs->count);
  for (int i = 0; i < outputs->count; i++) {
    json_object *spec;
    const char *kind = wk_json_union(r, wk_json_item(specs, (size_t)i), &spec);
    if (strcmp(kind, "token") == 0) continue;
    wk_val target = NULL;
    if (strcmp(kind, "buffer_mutation") == 0 || strcmp(kind, "parameter_mutation") == 0) {
      target =
          wk_pt2_stored_tensor(r, wk_json_text(r, spec, kind[0] == 'b' ? "buffer_name" : "parameter_name"));
    } else if (strcmp(kind, "user_input_mutation") == 0) {
      target = written_input(r, scope, wk_json_text(r, spec, "user_input_name"));
    } else if (strcmp(kind, "user_output") != 0) {
      wk_stop(r->job, WICK_UNSUPPORTED, "%s has an output of the kind %s; export the model for inference",
              r->archive->path, kind);
    }
    if (target) {
      WK_PUSH(r->job, r->exported.writes, (wk_final_write){target, outputs->item[i]});
    } else {
      body->results[body->result_count++] = outputs->item[i];
    }
  }
}

// A container's keys or fields, if it has any.
static json_object *keys_of(wk_pt2 *r, json_object *tree, json_object *namedtuples) {
  const char *context = wk_json_optional_text(tree, "context");
  if (!context) return NULL;
  json_object *namedtuple = json_object_object_get(namedtuples, context);
  return namedtuple ? json_object_object_get(namedtuple, "field_names")
                    : wk_json_parse(r->job, context, strlen(context));
}

static const char *key_text(const wk_pt2 *r, json_object *key) {
  return json_object_is_type(key, json_type_string) ? json_object_get_string(key)
                                                    : wk_json_printed(r->job, key, JSON_C_TO_STRING_SPACED);
}

// Names each leaf by its path, such as "logits" or "boxes.0". A leaf with no key on its path has no name here.
static void name_leaves(wk_pt2 *r, json_object *tree, json_object *namedtuples, const char *path) {
  if (!wk_json_optional_text(tree, "type")) {
    size_t index = r->graph->output_names.count;
    WK_PUSH(r->job, r->graph->output_names, path ? path : wk_printf(r->job, "output%zu", index));
    return;
  }
  json_object *children = json_object_object_get(tree, "children_spec"), *keys = keys_of(r, tree, namedtuples);
  for (size_t i = 0; i < wk_json_length(children); i++) {
    json_object *key = wk_json_length(keys) == wk_json_length(children) ? wk_json_item(keys, i) : NULL;
    const char *step = key ? key_text(r, key) : path ? wk_printf(r->job, "%zu", i) : NULL;
    name_leaves(r, wk_json_item(children, i), namedtuples,
                path ? wk_printf(r->job, "%s.%s", path, step) : step);
  }
}

// How Python calls the method: the names of its arguments, and the containers that go in and come out.
static void read_call(wk_pt2 *r, json_object *graph_module, json_object *namedtuples) {
  wk_graph *g = r->graph;
  json_object *call = json_object_object_get(
      wk_json_item(json_object_object_get(graph_module, "module_call_graph"), 0), "signature");
  g->in_spec = wk_json_optional_text(call, "in_spec");
  g->out_spec = wk_json_optional_text(call, "out_spec");
  json_object *names = json_object_object_get(call, "forward_arg_names");
  for (size_t i = 0; i < wk_json_length(names); i++) {
    json_object *name = wk_json_item(names, i);
    if (!json_object_is_type(name, json_type_string)) wk_pt2_damaged(r, "an argument's name is not a string");
    WK_PUSH(r->job, g->argument_names, wk_printf(r->job, "%s", json_object_get_string(name)));
  }
  if (!json_object_is_type(namedtuples, json_type_object) || json_object_object_length(namedtuples) == 0)
    return;
  const char *fields = wk_json_printed(r->job, namedtuples, JSON_C_TO_STRING_PLAIN);
  if (!fields) wk_stop(r->job, WICK_NO_MEMORY, "out of memory for the names of tuples' fields");
  g->tuple_fields = wk_printf(r->job, "%s", fields);
}

static void name_outputs(wk_pt2 *r, json_object *namedtuples) {
  wk_graph *g = r->graph;
  json_object *tree =
      g->out_spec ? wk_json_item(wk_json_parse(r->job, g->out_spec, strlen(g->out_spec)), 1) : NULL;
  name_leaves(r, tree, namedtuples, NULL);
  if (g->output_names.count == (size_t)g->body.result_count) return;
  for (g->output_names.count = 0; g->output_names.count < (size_t)g->body.result_count;)
    name_leaves(r, NULL, NULL, NULL);
}

void wk_pt2_read_method(wk_pt2 *r, json_object *graph_module) {
  json_object *signature = wk_json_field(r, graph_module, "signature", json_type_object);
  wk_pt2_scope scope = {.json = wk_json_field(r, graph_module, "graph", json_type_object),
                        .region = &r->graph->body};
  read_inputs(r, &scope, wk_json_field(r, signature, "input_specs", json_type_array));
  wk_val outputs = wk_pt2_read_nodes(r, &scope);
  read_outputs(r, &scope, wk_json_field(r, signature, "output_specs", json_type_array), outputs);
  json_object *namedtuples = json_object_object_get(graph_module, "treespec_namedtuple_fields");
  read_call(r, graph_module, namedtuples);
  name_outputs(r, namedtuples);
}
