#include <stdlib.h>

#include "graph/constant.h"
#include "graph/internal.h"

enum { DEEPEST_EXPANSION = 64 };

static void add_origins(wk_job *job, struct wk_building *state, const wk_node *node) {
  for (int i = 0; i < node->origin_count; i++) WK_PUSH(job, state->origins, node->origins[i]);
}

wk_builder *wk_open_in(wk_builder_memory *memory, wk_graph *g, wk_region *region, wk_node *before,
                       const wk_node *served, const char *rule) {
  *memory = (wk_builder_memory){
      .builder = {g, g->job, g->sym, NULL, &memory->state},
      .state = {.scope = &memory->scope, .region = region, .before = before, .served = served, .rule = rule},
      .scope = {.region = &memory->state.waiting}};
  return &memory->builder;
}

wk_builder *wk_open(wk_graph *g, wk_region *region, wk_node *before, const wk_node *served, const char *rule) {
  return wk_open_in(WK_NEW(g->job, wk_builder_memory), g, region, before, served, rule);
}

wk_builder *wk_open_within(wk_builder *outer, const wk_node *served, const char *rule) {
  outer->state->scope->keeps_order = true;
  return wk_open(outer->graph, outer->state->scope->region, NULL, served, rule);
}

void wk_also_replaces(wk_builder *b, const wk_node *node) { add_origins(b->job, b->state, node); }

void wk_also_writes(wk_builder *b, int argument, wk_val value) {
  // Deeper down, `argument` would number another composite's parameters.
  if (b->state->depth != 1) wk_refuse(b, "it updates an argument from inside another operator");
  WK_PUSH(b->job, b->state->writes, (wk_side_write){argument, value});
}

size_t wk_side_writes(const wk_builder *b, const wk_side_write **writes) {
  *writes = b->state->writes.at;
  return b->state->writes.count;
}

void wk_refuse(wk_builder *b, const char *format, ...) {
  wick_error reason;
  va_list args;
  va_start(args, format);
  (void)vsnprintf(reason.text, sizeof reason.text, format, args);
  va_end(args);
  const wk_origin *origin = b->state->served->origins[0];
  wk_stop(b->job, WICK_UNSUPPORTED, "%s, in %s at %s", reason.text, origin->op, wk_source_of(b->job, origin));
}

// ---- Closing ----

typedef struct {
  wk_job *job;
  wk_region *unsorted;
  WK_VEC(wk_node *) stack;
} sorting;

static void push_producer(void *user, wk_val v) {
  sorting *s = user;
  for (int i = v->count - 1; i >= 0; i--) push_producer(s, v->item[i]);
  if (v->producer && v->producer->region == s->unsorted) WK_PUSH(s->job, s->stack, v->producer);
}

// Moves the nodes on the stack to `sorted`, each after its operands. A formula may be a very long chain.
static void drain(sorting *s, wk_region *sorted) {
  while (s->stack.count) {
    size_t height = s->stack.count;
    wk_node *node = s->stack.at[height - 1];
    if (node->region == s->unsorted) wk_each_input(node, push_producer, s);
    for (size_t i = height, j = s->stack.count - 1; i < j; i++, j--) { // the first operand goes on top
      wk_node *swapped = s->stack.at[i];
      s->stack.at[i] = s->stack.at[j];
      s->stack.at[j] = swapped;
    }
    if (s->stack.count > height) continue;
    s->stack.count--;
    if (node->region != s->unsorted) continue;
    wk_unlink(node);
    wk_link_before(sorted, NULL, node);
  }
}

void wk_settle(wk_graph *g, const wk_scope *scope, wk_val result) {
  if (scope->keeps_order) return;
  wk_region *region = scope->region, sorted = {0};
  sorting s = {.job = g->job, .unsorted = region};
  WK_VEC(wk_node *) pinned = {0};
  WK_EACH_NODE (node, region) {
    if (wk_has_effect(node) || wk_has_data_sizes(g, node)) WK_PUSH(g->job, pinned, node);
  }
  for (size_t i = 0; i < pinned.count; i++) {
    WK_PUSH(g->job, s.stack, pinned.at[i]);
    drain(&s, &sorted);
  }
  push_producer(&s, result);
  drain(&s, &sorted);

  while (region->first) wk_unlink(region->first);
  region->first = sorted.first;
  region->last = sorted.last;
  WK_EACH_NODE (node, region) node->region = region;
}

static int by_place(const void *a, const void *b) {
  const wk_origin *x = *(const wk_origin *const *)a, *y = *(const wk_origin *const *)b;
  if (!x->file != !y->file) return x->file ? -1 : 1;
  return (x->index > y->index) - (x->index < y->index);
}

// Leaves each origin once, in the order of the export, but those with a source line first.
static void sort_origins(struct wk_building *state) {
  const wk_origin **origins = state->origins.at;
  if (state->origins.count < 2) return;
  qsort(origins, state->origins.count, sizeof(const wk_origin *), by_place);
  size_t kept = 1;
  for (size_t i = 1; i < state->origins.count; i++) {
    if (origins[i] != origins[kept - 1]) origins[kept++] = origins[i];
  }
  state->origins.count = kept;
}

typedef struct {
  const struct wk_building *state;
  const wk_trace *trace;
} provenance;

static void stamp(void *user, wk_node *node) {
  const provenance *p = user;
  if (node->origins != p->state->served->origins || node->trace) return; // an inner builder made it
  node->origins = p->state->origins.at;
  node->origin_count = (int)p->state->origins.count;
  node->trace = p->trace;
}

wk_node *wk_close(wk_builder *b, wk_val result) {
  struct wk_building *state = b->state;
  if (!result) return NULL;
  for (size_t i = 0; i < state->writes.count; i++) result = WK_LIST_OF(b, result, state->writes.at[i].value);
  wk_settle(b->graph, state->scope, result);

  add_origins(b->job, state, state->served);
  sort_origins(state);
  provenance p = {state, state->served->trace};
  if (state->rule) p.trace = wk_duplicate(b->job, &(wk_trace){state->rule, p.trace}, sizeof(wk_trace));
  wk_each_node(&state->waiting, stamp, &p);

  wk_node *first = state->waiting.first;
  for (wk_node *node; (node = state->waiting.first) != NULL;) {
    wk_unlink(node);
    wk_link_before(state->region, state->before, node);
    wk_count_uses(node, 1);
  }
  return first;
}

// ---- Literals ----

wk_val wk_none(wk_builder *b) { return wk_value_new(b->graph, WK_NONE); }

wk_val wk_int(wk_builder *b, wk_dim i) {
  wk_val v = wk_value_new(b->graph, WK_INT);
  v->i = i;
  return v;
}

wk_val wk_float(wk_builder *b, double f) {
  wk_val v = wk_value_new(b->graph, WK_FLOAT);
  v->f = f;
  return v;
}

wk_val wk_bool(wk_builder *b, bool truth) {
  wk_val v = wk_value_new(b->graph, WK_BOOL);
  v->i = truth;
  return v;
}

wk_val wk_string(wk_builder *b, const char *s) {
  wk_val v = wk_value_new(b->graph, WK_STRING);
  v->s = wk_duplicate(b->job, s, strlen(s));
  return v;
}

wk_val wk_list(wk_builder *b, const wk_val *items, int count) {
  wk_val v = wk_value_new(b->graph, WK_LIST);
  v->item = wk_duplicate(b->job, items, (size_t)count * sizeof(wk_val));
  v->count = count;
  return v;
}

wk_val wk_ints(wk_builder *b, const wk_dim *items, int count) {
  wk_val v = wk_value_new(b->graph, WK_LIST);
  v->item = WK_ARRAY(b->job, wk_val, count);
  for (; v->count < count; v->count++) v->item[v->count] = wk_int(b, items[v->count]);
  return v;
}

wk_val wk_literal_tensor(wk_builder *b, const wk_type *type, const void *data) {
  wk_tensor view = wk_dense(type, wk_duplicate(b->job, data, wk_type_bytes(type)));
  return wk_constant_new(b->graph, &view, NULL);
}

// ---- Nodes ----

static wk_node *blank_node(wk_graph *g, const wk_op *op, const wk_val *in, int in_count, int out_count) {
  wk_node *node = wk_empty_node(g);
  *node = (wk_node){.op = op, .in_count = in_count, .out_count = out_count, .id = node->id};
  node->in = wk_alloc_on(g->job, WK_SHELF_NODES, (size_t)in_count, sizeof(wk_val));
  for (int i = 0; i < in_count; i++) node->in[i] = in[i];
  node->out = wk_alloc_on(g->job, WK_SHELF_NODES, (size_t)out_count, sizeof(wk_val));
  return node;
}

wk_node *wk_node_new(wk_builder *b, const wk_op *op, const wk_val *in, int in_count, int out_count) {
  wk_node *node = blank_node(b->graph, op, in, in_count, out_count);
  node->origins = b->state->served->origins; // until the builder closes
  node->origin_count = b->state->served->origin_count;
  return node;
}

wk_val wk_result_new(wk_node *node, wk_graph *g, int index, wk_kind kind) {
  node->out[index] = wk_value_new(g, kind);
  node->out[index]->producer = node;
  return node->out[index];
}

wk_node *wk_node_for(wk_graph *g, const wk_op *op, wk_node *const *replaced, size_t replaced_count,
                     const wk_val *in, int in_count, const wk_val *out, int out_count) {
  wk_node *node = blank_node(g, op, in, in_count, out_count);
  for (int i = 0; i < out_count; i++) (node->out[i] = out[i])->producer = node;
  struct wk_building all = {0};
  for (size_t i = 0; i < replaced_count; i++) {
    add_origins(g->job, &all, replaced[i]);
    node->has_effect |= replaced[i]->op && wk_has_effect(replaced[i]); // a mere stand-in has no operator
  }
  sort_origins(&all);
  node->origins = all.origins.at;
  node->origin_count = (int)all.origins.count;
  return node;
}

// A size that depends on data becomes a new symbol, since the recorded one belongs to the exported graph.
static void take_recorded_types(wk_builder *b, wk_call *call) {
  const wk_node *served = b->state->served;
  for (int i = 0; i < call->out_count; i++) {
    if (served->out_count != call->out_count || served->out[i]->kind != WK_TENSOR)
      wk_refuse(b, "the export's results do not match the schema %s", call->op->schema);
    wk_type type = served->out[i]->type;
    for (int d = 0; d < type.rank; d++) {
      if (wk_dim_needs_data(b->sym, type.size[d]))
        type.size[d] = wk_dim_unknown(b->sym, 0, wk_dim_range(b->sym, type.size[d]).max);
    }
    wk_set_result(call, i, &type);
  }
}

// Gives the node its results, as its shape rule says. Returns whether they are all numbers known now.
static bool infer_results(wk_builder *b, wk_node *node) {
  void *arguments;
  wk_call call = wk_call_for(b->job, node, &arguments);
  call.sym = b->sym;
  if (node->op->flags & WK_CUSTOM) {
    take_recorded_types(b, &call);
  } else if (node->op->shape(&call) != WICK_OK) {
    wk_refuse(b, "%s", call.err->text);
  }
  bool all_known = node->out_count > 0;
  for (int i = 0; i < node->out_count; i++) {
    const wk_arg *result = &call.out[i];
    wk_val v = wk_result_new(node, b->graph, i, result->kind);
    if (v->kind == WK_TENSOR) v->type = result->tensor.type;
    if (v->kind == WK_INT || v->kind == WK_BOOL) v->i = result->i;
    if (v->kind == WK_FLOAT && !result->unknown) v->f = result->f;
    all_known &= v->kind != WK_TENSOR && !result->unknown && !wk_dim_is_symbolic(b->sym, v->i);
  }
  wk_give_back(b->job, arguments);
  return all_known;
}

static wk_val call_kernel(wk_builder *b, const wk_signature *signature, const wk_val *in) {
  int count;
  if (wk_schema_returns(signature->schema, &count) == WK_RETURNS_LIST) {
    wk_refuse(b, "%s gives a list, so it can be run but not compiled", signature->name);
  }
  wk_node *node = wk_node_new(b, signature->op, in, signature->param_count, count);
  node->signature = signature;
  if (infer_results(b, node) && !wk_has_effect(node)) {
    for (int i = 0; i < count; i++) node->out[i]->producer = NULL;
  } else {
    bool may_fold = node->op != b->state->unfolded;
    wk_val weight = may_fold ? wk_fold_quantised(b, node) : NULL;
    if (weight) return weight;
    if (!may_fold || !wk_fold(b->graph, node)) wk_link_before(b->state->scope->region, NULL, node);
  }
  return count == 1 ? node->out[0] : count ? wk_list(b, node->out, count) : wk_none(b);
}

static bool any_complex(const wk_val *values, int count) {
  for (int i = 0; i < count; i++) {
    if (wk_is_complex(values[i]->type.dtype) || any_complex(values[i]->item, values[i]->count)) return true;
  }
  return false;
}

static wk_val lower_complex(wk_builder *b, const wk_signature *signature, const wk_val *in) {
  wk_complex_lowering *lowering = wk_library_complex_lowering(b->graph->library);
  if (!lowering || !any_complex(in, signature->param_count)) return NULL;
  bool is_outermost = b->state->depth++ == 0;
  wk_val result = lowering(b, signature, in, is_outermost);
  b->state->depth--;
  return result;
}

wk_val wk_call_signature(wk_builder *b, const wk_signature *signature, const wk_val *args, int count) {
  wk_val widened = wk_call_with_wide_number(b, signature, args, count);
  if (widened) return widened;
  const wk_val *in = wk_bind_arguments(b, signature, args, count);
  wk_val lowered = lower_complex(b, signature, in);
  if (lowered) return lowered;
  if (signature->op) return call_kernel(b, signature, in);

  if (++b->state->depth > DEEPEST_EXPANSION) wk_refuse(b, "%s expands without end", signature->name);
  const void *outer_detail = b->detail;
  b->detail = signature->composite->detail;
  wk_val result = signature->composite->expand(b, in);
  b->detail = outer_detail;
  b->state->depth--;
  return result ? result : wk_none(b);
}

wk_val wk_call_op(wk_builder *b, const wk_op *op, const wk_val *args, int count) {
  return wk_call_signature(b, wk_signature_of(b->graph->library, op), args, count);
}

wk_val wk_call_named(wk_builder *b, const char *name, const wk_val *args, int count) {
  const wk_signature *signature = wk_find_signature(b->graph->library, name);
  if (!signature) wk_refuse(b, "it needs %s, which Wick lacks", name);
  return wk_call_signature(b, signature, args, count);
}
