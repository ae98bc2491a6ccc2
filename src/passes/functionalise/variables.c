// What each exported value holds as the method goes on: a write makes a new value for all that share its
// memory.
#include "passes/functionalise/conversion.h"
#include "passes/functionalise/views.h"

enum { DEEPEST_VIEW = 1000 };

static wk_val copy_of(wk_conversion *c, wk_val exported) {
  wk_val v = wk_value_new(c->graph, exported->kind);
  uint32_t id = v->id;
  *v = *exported;
  v->id = id;
  v->layout = NULL;
  return v;
}

wk_variable *wk_define_variable(wk_conversion *c, wk_val exported, wk_val pure) {
  wk_variable *v = c->variables[exported->id] = WK_NEW(c->graph->job, wk_variable);
  *v = (wk_variable){.exported = exported, .pure = pure, .root = v, .nesting = c->nesting};
  return v;
}

static bool is_state(const wk_conversion *c, wk_val exported) {
  return exported->constant && exported->name && wk_map_get_text(&c->states->names, exported->name);
}

static wk_variable *define_stored(wk_conversion *c, wk_val exported) {
  wk_job *job = c->graph->job;
  wk_variable *v = wk_define_variable(c, exported, copy_of(c, exported));
  v->nesting = 0;
  if (!exported->layout) return v;
  void **first = wk_map_slot(job, &c->storages, &exported->layout->storage, sizeof(const void *));
  wk_val other = *first ? ((const wk_variable *)*first)->exported : NULL;
  if (other && (is_state(c, other) || is_state(c, exported))) {
    wk_stop(job, WICK_UNSUPPORTED,
            "the buffers %s and %s share memory, and the model writes to it; register a clone of each",
            other->name, exported->name);
  }
  *first = v;
  if (!is_state(c, exported)) return v;
  wk_state state = {copy_of(c, exported), v->pure};
  state.value->constant = NULL;
  state.value->is_parameter = true;
  v->pure = state.value;
  WK_PUSH(job, c->graph->states, state);
  WK_PUSH(job, c->state_variables, v);
  return v;
}

wk_variable *wk_variable_of(wk_conversion *c, wk_val exported) {
  wk_variable *v = c->variables[exported->id];
  return v                    ? v
         : exported->constant ? define_stored(c, exported)
                              : wk_define_variable(c, exported, copy_of(c, exported));
}

wk_builder *wk_open_for(wk_conversion *c, const wk_node *node, const char *rule) {
  return c->enclosing ? wk_open_within(c->enclosing, node, rule)
                      : wk_open(c->graph, &c->graph->body, NULL, node, rule);
}

wk_val wk_result_at(wk_builder *b, wk_val results, int index) {
  if (results->kind == WK_LIST ? index >= results->count : index > 0)
    wk_refuse(b, "it gives fewer results than the export records");
  return results->kind == WK_LIST ? results->item[index] : results;
}

// The results of `node`, with `base` as what result `index` is a view of.
static wk_val take_views(wk_conversion *c, wk_builder *b, const wk_node *node, int index, wk_val base) {
  int position = wk_viewed_position(node);
  wk_val *in = WK_ARRAY(b->job, wk_val, node->signature->param_count), siblings = node->in[position];
  for (int i = 0; i < node->signature->param_count; i++)
    if (i != position && node->in[i]) in[i] = wk_read_variable(c, node->in[i]);
  in[position] = base;
  if (siblings->kind == WK_LIST) { // only their types matter
    in[position] = wk_list(b, siblings->item, siblings->count);
    for (int i = 0; i < siblings->count; i++)
      in[position]->item[i] = i == index ? base : wk_variable_of(c, siblings->item[i])->pure;
  }
  return wk_call_exported(c, b, node, in);
}

// A node's results on a stand-in for their base. Unlike a constant's, its views do not fold.
typedef struct {
  wk_val stand_in, results;
} traced_views;

static traced_views trace_views(wk_conversion *c, wk_builder *b, const wk_node *node, int index, wk_val base) {
  wk_val stand_in = wk_value_new(c->graph, WK_TENSOR);
  stand_in->type = base->type;
  stand_in->is_parameter = true;
  return (traced_views){stand_in, take_views(c, b, node, index, stand_in)};
}

bool wk_only_views(wk_conversion *c, const wk_node *node, int index, wk_val base) {
  wk_builder *b = wk_open_for(c, node, NULL);
  traced_views traced = trace_views(c, b, node, index, base);
  return wk_is_view_chain(wk_result_at(b, traced.results, index), traced.stand_in);
}

// The pieces of a split are traced once, since cutting all of them for each would be quadratic. NULL unless `v`
// is one, and no tensor says where to cut.
static const traced_views *pieces_beside(wk_conversion *c, const wk_variable *v) {
  const wk_node *node = v->made_by;
  if (node->out_count < 2 || wk_viewed_position(node) != 0 || node->in[0]->kind != WK_TENSOR) return NULL;
  for (int i = 1; i < node->in_count; i++)
    if (node->in[i] && node->in[i]->kind == WK_TENSOR) return NULL;
  const traced_views *known = wk_map_get(&c->pieces, &node->id, sizeof node->id);
  if (known) return known;
  traced_views traced = trace_views(c, wk_open_for(c, node, NULL), node, v->index, v->base->pure);
  return *wk_map_slot(c->graph->job, &c->pieces, &node->id, sizeof node->id) =
             wk_duplicate(c->graph->job, &traced, sizeof traced);
}

wk_val wk_current_value(wk_conversion *c, wk_variable *v) {
  if (v->version == v->root->version) return v->pure;
  wk_builder *b = wk_open_for(c, v->made_by, "functionalise");
  if (v->depth > DEEPEST_VIEW) wk_refuse(b, "views of a written tensor nest more than %d deep", DEEPEST_VIEW);
  wk_val base = wk_current_value(c, v->base);
  const traced_views *pieces = pieces_beside(c, v);
  v->pure = pieces ? wk_rebase_view(b, base, pieces->stand_in, wk_result_at(b, pieces->results, v->index))
                   : wk_result_at(b, take_views(c, b, v->made_by, v->index, base), v->index);
  v->version = v->root->version;
  wk_close(b, v->pure);
  return v->pure;
}

wk_val wk_read_variable(wk_conversion *c, wk_val exported) {
  if (exported->kind != WK_LIST) return wk_current_value(c, wk_variable_of(c, exported));
  wk_val list = copy_of(c, exported);
  list->item = WK_ARRAY(c->graph->job, wk_val, list->count);
  for (int i = 0; i < list->count; i++) list->item[i] = wk_read_variable(c, exported->item[i]);
  return list;
}

static void note_write(wk_conversion *c, wk_builder *b, wk_variable *root) {
  if (root->nesting != c->nesting)
    wk_refuse(b, "a branch or loop body writes to a tensor from outside it; return the new value instead");
  root->version++;
  if (!root->exported->constant || !root->exported->name || is_state(c, root->exported)) return;
  *wk_map_text_slot(b->job, &c->states->names, root->exported->name) = root;
  c->states->grew = true;
}

// Stores `value` in `v`, and so in all that it is a view of. Other views catch up when they are next read.
void wk_write_variable(wk_conversion *c, const wk_node *node, wk_variable *v, wk_val value) {
  const wk_type *type = &wk_current_value(c, v)->type;
  for (wk_variable *base = v->base; base; base = base->base) wk_current_value(c, base);
  wk_builder *b = wk_open_for(c, node, "functionalise");
  if (value->kind != WK_TENSOR || v->pure->kind != WK_TENSOR)
    wk_refuse(b, "it writes something that is not a tensor");
  value = wk_cast(b, value, type->dtype);
  if (!wk_sizes_may_match(b->sym, &value->type, type)) {
    if (v->base || v->exported->is_parameter || v->exported->constant)
      wk_refuse(b, "it resizes a view, an input or a buffer");
  }
  WK_VEC(wk_val) made = {0};
  WK_VEC(wk_variable *) exact = {0};
  for (;; v = v->base) {
    WK_PUSH(b->job, made, v->pure = value);
    if (!v->base) break;
    const traced_views *pieces = pieces_beside(c, v);
    traced_views traced = pieces ? *pieces : trace_views(c, b, v->made_by, v->index, v->base->pure);
    wk_val stand_in = traced.stand_in, view = wk_result_at(b, traced.results, v->index);
    if (!wk_is_view_chain(view, stand_in))
      wk_refuse(b, "it writes through %s, which Wick cannot invert", v->made_by->origins[0]->op);
    bool is_exact = true;
    value = wk_write_through(b, v->base->pure, stand_in, view, value, &is_exact);
    WK_PUSH(b->job, exact, v);
    if (!is_exact) exact.count = 0;
  }
  note_write(c, b, v);
  for (size_t i = 0; i < exact.count; i++) exact.at[i]->version = v->version;
  wk_close(b, wk_list(b, made.at, (int)made.count));
}
