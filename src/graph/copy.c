#include "graph/copy.h"

#include "graph/map.h"

typedef struct {
  wk_job *job;
  wk_map copies; // of values, by address
} copying;

static void copy_region(copying *c, const wk_region *from, wk_region *to, wk_node *owner);
static wk_val *copy_values(copying *c, const wk_val *values, int count);

static wk_val copy_value(copying *c, wk_val v) {
  void **slot = wk_map_slot(c->job, &c->copies, (const void *)&v, sizeof(wk_val));
  if (*slot) return *slot;
  wk_val copy = *slot = wk_duplicate(c->job, v, sizeof *v);
  if (v->kind == WK_LIST) copy->item = copy_values(c, v->item, v->count);
  return copy;
}

static wk_val *copy_values(copying *c, const wk_val *values, int count) {
  wk_val *copies = WK_ARRAY(c->job, wk_val, count);
  for (int i = 0; i < count; i++) copies[i] = copy_value(c, values[i]);
  return copies;
}

static wk_node *copy_node(copying *c, const wk_node *node) {
  wk_node *copy = wk_duplicate(c->job, node, sizeof *node);
  copy->in = copy_values(c, node->in, node->in_count);
  for (int i = 0; i < node->in_count; i++) {
    if (node->in[i]->kind != WK_REGION) continue;
    copy->in[i]->region = WK_NEW(c->job, wk_region);
    copy_region(c, node->in[i]->region, copy->in[i]->region, copy);
  }
  copy->out = copy_values(c, node->out, node->out_count);
  for (int i = 0; i < node->out_count; i++) copy->out[i]->producer = copy;
  return copy;
}

static void copy_region(copying *c, const wk_region *from, wk_region *to, wk_node *owner) {
  *to = (wk_region){.param_count = from->param_count, .result_count = from->result_count, .owner = owner};
  to->params = copy_values(c, from->params, from->param_count);
  for (int i = 0; i < to->param_count; i++)
    if (from->params[i]->region == from) to->params[i]->region = to;
  WK_EACH_NODE (node, from) wk_link_before(to, NULL, copy_node(c, node));
  to->results = copy_values(c, from->results, from->result_count);
}

wk_graph *wk_copy_graph(const wk_graph *g) {
  copying c = {.job = g->job};
  wk_graph *copy = wk_duplicate(g->job, g, sizeof *g);
  copy->origins.capacity = copy->origins.count; // so that adding one moves the list
  copy->states.at = WK_ARRAY(g->job, wk_state, g->states.capacity);
  for (size_t i = 0; i < g->states.count; i++) {
    copy->states.at[i].value = copy_value(&c, g->states.at[i].value);
    copy->states.at[i].initial = copy_value(&c, g->states.at[i].initial);
  }
  copy_region(&c, &g->body, &copy->body, NULL);
  return copy;
}
