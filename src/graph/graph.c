#include "graph/constant.h"
#include "graph/exported.h"
#include "graph/internal.h"

const wk_op wk_flow_cond = {"cond", "cond"};
const wk_op wk_flow_while = {"while_loop", "while_loop"};
const wk_op wk_flow_scan = {"scan", "scan"};
const wk_op wk_flow_delegate = {"delegate", "delegate"};

wk_graph *wk_graph_new(wk_job *job, wk_symbols *sym, wk_library *library, const char *name) {
  wk_graph *g = WK_NEW(job, wk_graph);
  *g = (wk_graph){.job = job, .sym = sym, .library = library, .name = name};
  return g;
}

wk_val wk_value_new(wk_graph *g, wk_kind kind) {
  wk_val v = wk_alloc_on(g->job, WK_SHELF_VALUES, 1, sizeof *v);
  v->kind = kind;
  v->id = g->value_count++;
  return v;
}

void wk_check_node_count(wk_job *job, size_t count) {
  if (count > WK_MOST_NODES)
    wk_stop(job, WICK_UNSUPPORTED, "a method has over %d nodes, which is the limit", WK_MOST_NODES);
}

wk_node *wk_empty_node(wk_graph *g) {
  if (g->node_count >= WK_MOST_MADE_NODES)
    wk_stop(g->job, WICK_UNSUPPORTED, "'%s' expands to over %d nodes, which is the limit", g->name,
            WK_MOST_MADE_NODES);
  wk_node *node = wk_alloc_on(g->job, WK_SHELF_NODES, 1, sizeof *node);
  node->id = g->node_count++;
  return node;
}

wk_node *wk_exported_node(wk_graph *g, wk_region *region, wk_origin *origin) {
  wk_check_node_count(g->job, g->origins.count + 1);
  origin->index = (uint32_t)g->origins.count;
  WK_PUSH(g->job, g->origins, origin);
  wk_node *node = wk_empty_node(g);
  node->origins = WK_NEW(g->job, const wk_origin *);
  node->origin_count = 1;
  node->origins[0] = origin;
  wk_link_before(region, NULL, node);
  return node;
}

bool wk_known_number(const wk_graph *g, wk_val v, double *number) {
  if (v->constant && wk_numel(NULL, &v->type) == 1 && !wk_is_complex(v->type.dtype)) {
    wk_write_constant(g->job, v, WICK_FLOAT64, number);
    return true;
  }
  bool is_int = (v->kind == WK_INT || v->kind == WK_BOOL) && !wk_dim_is_symbolic(g->sym, v->i);
  if (!wk_is_literal(v) || (!is_int && v->kind != WK_FLOAT)) return false;
  *number = is_int ? (double)v->i : v->f;
  return true;
}

wk_node *wk_made_by(wk_val v, const wk_op *op) {
  return v->producer && v->producer->op == op ? v->producer : NULL;
}
wk_node *wk_sole_use_of(wk_val v, const wk_op *op) { return v->uses == 1 ? wk_made_by(v, op) : NULL; }

static void each_slot(wk_val *slots, int count, void (*visit)(void *user, wk_val *slot), void *user) {
  for (wk_val *slot = slots; slot && slot < slots + count; slot++) {
    if (!*slot) continue;
    if ((*slot)->kind == WK_LIST) {
      each_slot((*slot)->item, (*slot)->count, visit, user);
    } else {
      visit(user, slot);
    }
  }
}

void wk_each_operand(const wk_node *node, void (*visit)(void *user, wk_val *slot), void *user) {
  each_slot(node->in, node->in_count, visit, user);
}

typedef struct {
  const wk_node *node;
  void (*visit)(void *user, wk_val v);
  void *user;
} input_walk;

static bool is_made_within(wk_val v, const wk_node *node) {
  const wk_region *region = v->producer ? v->producer->region : v->is_parameter ? v->region : NULL;
  for (; region && region->owner; region = region->owner->region) {
    if (region->owner == node) return true;
  }
  return false;
}

static void visit_input(void *user, wk_val *slot) {
  const input_walk *walk = user;
  wk_val v = *slot;
  if (v->kind == WK_REGION) {
    WK_EACH_NODE (inner, v->region) wk_each_operand(inner, visit_input, user);
    each_slot(v->region->results, v->region->result_count, visit_input, user);
  } else if (!is_made_within(v, walk->node)) {
    walk->visit(walk->user, v);
  }
}

void wk_each_input(const wk_node *node, void (*visit)(void *user, wk_val v), void *user) {
  wk_each_operand(node, visit_input, &(input_walk){node, visit, user});
}

void wk_each_node(const wk_region *region, void (*visit)(void *user, wk_node *node), void *user) {
  WK_EACH_NODE (node, region) {
    visit(user, node);
    for (int i = 0; i < node->in_count; i++) {
      if (node->in[i] && node->in[i]->kind == WK_REGION) wk_each_node(node->in[i]->region, visit, user);
    }
  }
}

void wk_redirect(void *unused, wk_val *slot) {
  (void)unused;
  while ((*slot)->replacement) *slot = (*slot)->replacement;
}

static void count_use(void *change, wk_val *slot) {
  wk_redirect(NULL, slot);
  wk_val v = *slot;
  v->uses += *(const int *)change;
  if (v->kind != WK_REGION) return;
  WK_EACH_NODE (inner, v->region) wk_each_operand(inner, count_use, change);
  each_slot(v->region->results, v->region->result_count, count_use, change);
}

void wk_count_uses(wk_node *node, int change) { wk_each_operand(node, count_use, &change); }

// A removed node keeps its `next`, so that a walk can go on from it.
void wk_unlink(wk_node *node) {
  *(node->prev ? &node->prev->next : &node->region->first) = node->next;
  *(node->next ? &node->next->prev : &node->region->last) = node->prev;
  node->region = NULL;
}

void wk_link_before(wk_region *region, wk_node *before, wk_node *node) {
  node->region = region;
  node->next = before;
  node->prev = before ? before->prev : region->last;
  *(node->prev ? &node->prev->next : &region->first) = node;
  *(before ? &before->prev : &region->last) = node;
}

bool wk_has_effect(const wk_node *node) {
  if (node->op->flags & WK_EFFECT) return true;
  if (node->op == &wk_flow_delegate) return node->out_count == 0 || node->has_effect;
  for (int i = 0; i < node->in_count; i++) {
    if (node->in[i]->kind != WK_REGION) continue;
    WK_EACH_NODE (inner, node->in[i]->region) {
      if (wk_has_effect(inner)) return true;
    }
  }
  return false;
}

const char *wk_source_of(wk_job *job, const wk_origin *origin) {
  return origin->file ? wk_printf(job, "%s:%u", origin->file, origin->line) : "-";
}

const char *wk_node_name(const wk_node *node) { return node->op ? node->op->name : node->signature->name; }
