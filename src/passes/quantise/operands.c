#include "passes/quantise/operands.h"

typedef struct {
  wk_graph *graph;
  uint32_t first_new_node;
  const char *rule;
  wk_operand_replacer *replace;
  const void *detail;
} replacing;

static wk_val replaced(const replacing *r, const wk_use *use, wk_val v);

// Nodes may share a list, so each gets its own.
static wk_val replaced_list(const replacing *r, const wk_use *use, wk_val list) {
  wk_val copy = wk_value_new(r->graph, WK_LIST);
  copy->item = WK_ARRAY(r->graph->job, wk_val, list->count);
  for (; copy->count < list->count; copy->count++)
    copy->item[copy->count] = replaced(r, use, list->item[copy->count]);
  return copy;
}

static wk_val replaced(const replacing *r, const wk_use *use, wk_val v) {
  if (v->kind == WK_LIST) return replaced_list(r, use, v);
  const wk_node *served = use->reader ? use->reader : v->producer;
  if (v->kind != WK_TENSOR || !served) return v;
  wk_builder *b = wk_open(r->graph, use->region, (wk_node *)use->reader, served, r->rule);
  b->detail = r->detail;
  wk_val fresh = r->replace(b, use, v);
  if (fresh != v) wk_close(b, fresh);
  return fresh;
}

static void replace_in(const replacing *r, wk_region *region) {
  WK_EACH_NODE (node, region) {
    for (int i = 0; i < node->in_count && node->id < r->first_new_node; i++) {
      if (node->in[i]->kind == WK_REGION)
        replace_in(r, node->in[i]->region);
      else
        node->in[i] = replaced(r, &(wk_use){node, i, region}, node->in[i]);
    }
  }
  for (int i = 0; i < region->result_count; i++)
    region->results[i] = replaced(r, &(wk_use){NULL, i, region}, region->results[i]);
}

void wk_replace_operands(wk_graph *g, uint32_t first_new_node, const char *rule, wk_operand_replacer *replace,
                         const void *detail) {
  replace_in(&(replacing){g, first_new_node, rule, replace, detail}, &g->body);
  wk_tidy(g);
}
