// A value and its views are one lot of bytes, known by their root. A root may be overwritten by its last
// reader. A state or an input is overwritten only on the way to its own final value, so that a failed run
// leaves no temporary in it.
#include "emit/reuse.h"

#include "emit/delegate.h"
#include "ops/all.h"

typedef struct loop {
  struct loop *outer;
  WK_VEC(wk_val) captured; // roots from outside, which every round reads again
} loop;

typedef struct {
  wk_val root; // NULL if it is its own
  const loop *made_in;
  uint32_t last_read; // of a root: a moment
  uint32_t reads_then; // how many operands read it at that moment
  wk_val lives_in; // of a root: the state, input or other protected value whose bytes it is in
  wk_val bound_for; // the state or input whose final value it leads to
} value_facts;

typedef struct {
  wk_graph *g;
  bool stock_runtime;
  value_facts *values;
  uint32_t *moments; // by node id: when it reads its operands
  uint32_t now;
  loop *loop;
  bool *reuses;
} analysis;

enum { TEST, BODY, CARRIED };

wk_val wk_home_of_result(const wk_graph *g, int index) {
  size_t at = (size_t)index;
  if (at < g->states.count) return g->states.at[at].value;
  at -= g->states.count;
  return at < g->written_inputs.count ? g->body.params[g->written_inputs.at[at]] : NULL;
}

wk_val wk_updated_operand(const wk_node *node, int result) {
  const wk_update *updates = node->delegate ? node->delegate->updates : NULL;
  return updates && updates[result].in_place ? node->in[updates[result].input] : NULL;
}

static wk_val root_of(const analysis *a, wk_val v) { return a->values[v->id].root ? a->values[v->id].root : v; }

static void note_read(analysis *a, wk_val v) {
  for (int i = 0; v->kind == WK_LIST && i < v->count; i++) note_read(a, v->item[i]);
  if (v->kind != WK_TENSOR || v->constant) return;
  wk_val root = root_of(a, v);
  value_facts *facts = &a->values[root->id];
  facts->reads_then = facts->last_read == a->now ? facts->reads_then + 1 : 1;
  facts->last_read = a->now;
  if (a->loop && a->loop != facts->made_in) WK_PUSH(a->g->job, a->loop->captured, root);
}

static void find_reads(analysis *a, const wk_region *region);

static void find_reads_in_regions(analysis *a, const wk_node *node) {
  loop inner = {.outer = a->loop};
  if (node->op == &wk_flow_while) a->loop = &inner;
  for (int i = 0; i < node->in_count; i++)
    if (node->in[i]->kind == WK_REGION) find_reads(a, node->in[i]->region);
  a->loop = inner.outer;
  a->now++;
  for (size_t i = 0; i < inner.captured.count; i++) note_read(a, inner.captured.at[i]);
}

static void find_reads(analysis *a, const wk_region *region) {
  for (int i = 0; i < region->param_count; i++) a->values[region->params[i]->id].made_in = a->loop;
  WK_EACH_NODE (node, region) {
    a->moments[node->id] = ++a->now;
    for (int i = 0; i < node->in_count && node->op != &wk_op_sym_size; i++) note_read(a, node->in[i]);
    find_reads_in_regions(a, node);
    for (int i = 0; i < node->out_count; i++) a->values[node->out[i]->id].made_in = a->loop;
    if (node->op == &wk_op_view) a->values[node->out[0]->id].root = root_of(a, node->in[0]);
  }
  a->now++;
  for (int i = 0; i < region->result_count; i++) note_read(a, region->results[i]);
}

// ExecuTorch makes no such promise. These three of its kernels begin by copying their first operand, and they
// are the ones that update caches and stack a loop's results.
static bool works_in_place(const analysis *a, const wk_op *op) {
  if (a->stock_runtime)
    return op == &wk_op_index_put || op == &wk_op_slice_scatter || op == &wk_op_select_scatter;
  return op->flags & WK_IN_PLACE;
}

static void mark_way_home(analysis *a, wk_val v, wk_val home) {
  while (v->producer && !a->values[v->id].bound_for) {
    a->values[v->id].bound_for = home;
    const wk_node *node = v->producer;
    int i = 0;
    while (node->out[i] != v) i++;
    if (wk_updated_operand(node, i)) {
      v = wk_updated_operand(node, i);
    } else if (node->op == &wk_flow_while) {
      mark_way_home(a, node->in[BODY]->region->results[i], home);
      v = node->in[CARRIED]->item[i];
    } else if (node->op == &wk_op_view || works_in_place(a, node->op)) {
      v = node->in[0];
    }
  }
}

static void consider(analysis *a, const wk_node *node, wk_val operand, wk_val result) {
  if (operand->kind != WK_TENSOR || result->kind != WK_TENSOR) return;
  wk_val root = root_of(a, operand);
  const value_facts *old = &a->values[root->id];
  if (root->constant || old->last_read != a->moments[node->id] || old->reads_then > 1) return;
  if (operand->type.dtype != result->type.dtype || !wk_same_sizes(&operand->type, &result->type)) return;
  if (old->lives_in && old->lives_in != a->values[result->id].bound_for) return;
  // The planned sizes of a dynamic view can multiply to more than its base holds, and a state cannot be
  // widened.
  if (old->lives_in && operand != root && !wk_type_is_static(a->g->sym, &result->type)) return;
  a->reuses[result->id] = true;
  a->values[result->id].lives_in = old->lives_in;
}

static void decide_for_loop(analysis *a, const wk_node *node) {
  for (int i = 0; i < node->out_count; i++) {
    wk_val initial = node->in[CARRIED]->item[i], tested = node->in[TEST]->region->params[i];
    if (root_of(a, initial) == initial) consider(a, node, initial, node->out[i]);
    a->values[node->in[BODY]->region->params[i]->id].lives_in = a->values[node->out[i]->id].lives_in;
    a->values[tested->id].lives_in = tested; // the body reads it next
  }
}

static void decide(void *user, wk_node *node) {
  if (node->op == &wk_flow_while)
    decide_for_loop(user, node);
  else if (works_in_place(user, node->op))
    consider(user, node, node->in[0], node->out[0]);
  for (int i = 0; i < node->out_count; i++)
    if (wk_updated_operand(node, i)) consider(user, node, wk_updated_operand(node, i), node->out[i]);
}

bool *wk_find_reuse(wk_graph *g, bool stock_runtime) {
  analysis a = {.g = g, .stock_runtime = stock_runtime};
  a.values = WK_ARRAY(g->job, value_facts, g->value_count);
  a.moments = WK_ARRAY(g->job, uint32_t, g->node_count);
  a.reuses = WK_ARRAY(g->job, bool, g->value_count);
  find_reads(&a, &g->body);
  for (int i = 0; i < g->body.param_count; i++) a.values[g->body.params[i]->id].lives_in = g->body.params[i];
  for (size_t i = 0; i < g->states.count; i++)
    a.values[g->states.at[i].value->id].lives_in = g->states.at[i].value;
  for (int i = 0; i < g->body.result_count && wk_home_of_result(g, i); i++)
    mark_way_home(&a, g->body.results[i], wk_home_of_result(g, i));
  wk_each_node(&g->body, decide, &a);
  return a.reuses;
}
