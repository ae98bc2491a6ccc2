// One exported call, as pure nodes.
#include "passes/functionalise/conversion.h"
#include "passes/functionalise/recorded.h"
#include "passes/functionalise/views.h"

static wk_val *operands_of(wk_conversion *c, const wk_node *node) {
  wk_val *in = WK_ARRAY(c->graph->job, wk_val, node->signature->param_count + 1);
  for (int i = 0; i < node->signature->param_count; i++)
    in[i] = node->in[i] ? wk_read_variable(c, node->in[i]) : NULL;
  return in;
}

static bool is_view(wk_conversion *c, const wk_node *node, int index, wk_val pure) {
  wk_aliasing aliasing = pure->kind == WK_TENSOR ? wk_aliasing_of(c->graph->sym, node, index) : WK_NEVER_VIEW;
  if (aliasing != WK_MAYBE_VIEW) return aliasing == WK_ALWAYS_VIEW;
  wk_val base = wk_variable_of(c, wk_viewed_operand(node, index))->pure;
  return wk_is_view_chain(pure, base) || (pure->constant && wk_only_views(c, node, index, base));
}

static void define_result(wk_conversion *c, const wk_node *node, int index, wk_val pure) {
  wk_val exported = node->out[index];
  if (is_view(c, node, index, pure)) {
    wk_variable *base = wk_variable_of(c, wk_viewed_operand(node, index));
    if (wk_addresses_memory(node)) base = base->root;
    c->variables[exported->id] = base;
    if (pure == base->pure) return;
    wk_variable *v = wk_define_variable(c, exported, pure);
    *v = (wk_variable){exported,  pure, base->root, base, node, index, base->depth + 1, base->root->version,
                       c->nesting};
  } else if (node->exported_as & WK_EXPORTED_WRITING && index == 0) {
    wk_variable *target = c->variables[exported->id] = wk_variable_of(c, node->in[node->in_count - 1]);
    wk_write_variable(c, node, target, pure);
  } else {
    wk_define_variable(c, exported, pure);
  }
}

void wk_finish_results(wk_builder *b, const wk_node *node, wk_val results, uint32_t first_new_id) {
  for (int i = 0; i < node->out_count && !wk_is_none(results); i++) {
    wk_val result = wk_result_at(b, results, i);
    bool is_new = result->id >= first_new_id;
    wk_reconcile(b, result, node->out[i], is_new);
    if (result->equals || result->is_parameter) continue;
    result->equals = node->origins[0];
    result->equals_result = i;
  }
}

typedef struct {
  wk_conversion *context;
  const wk_node *node;
  wk_val *in;
  bool casts_operands;
  wk_builder *builder;
  wk_val results;
} expansion;

static void expand(wk_job *job, void *user) {
  expansion *e = user;
  const wk_node *node = e->node;
  const wk_signature *s = node->signature;
  const char *rule = s->composite        ? wk_printf(job, "decompose %s", s->name)
                     : node->exported_as ? "functionalise"
                                         : NULL;
  uint32_t first_new_id = e->context->graph->value_count;
  wk_builder *b = e->builder = wk_open_for(e->context, node, rule);
  wk_val *in = wk_duplicate(job, e->in, ((size_t)s->param_count + 1) * sizeof(wk_val));
  for (int i = 0; e->casts_operands && i < s->param_count; i++) {
    if (in[i] && in[i]->kind == WK_TENSOR && wk_is_float(in[i]->type.dtype))
      in[i] = wk_cast(b, in[i], node->out[0]->type.dtype);
  }
  e->results = wk_call_exported(e->context, b, node, in);
  if (node->exported_as & WK_EXPORTED_WRITING && node->out_count == 1 && e->results->kind == WK_TENSOR) {
    e->results = wk_cast(b, e->results, node->out[0]->type.dtype);
  }
  wk_finish_results(b, node, e->results, first_new_id);
}

void wk_convert_call(wk_conversion *c, const wk_node *node) {
  expansion e = {c, node, operands_of(c, node)};
  if (wk_addresses_memory(node) && node->in[0])
    e.in[0] = wk_current_value(c, wk_variable_of(c, node->in[0])->root);
  // Under autocast, an operator that does not give its recorded dtype had its operands cast to that.
  bool may_cast =
      node->exported_as & WK_EXPORTED_AUTOCAST && node->out_count && wk_is_float(node->out[0]->type.dtype);
  if (!may_cast || wk_attempt(c->graph->job, expand, &e) != WICK_OK) {
    e.casts_operands = may_cast;
    expand(c->graph->job, &e);
  }
  wk_close(e.builder, e.results);
  for (int i = 0; i < node->out_count; i++) {
    define_result(c, node, i, wk_is_none(e.results) ? e.results : wk_result_at(e.builder, e.results, i));
  }
  const wk_side_write *writes;
  for (size_t i = 0, count = wk_side_writes(e.builder, &writes); i < count; i++) {
    if (node->in[writes[i].argument])
      wk_write_variable(c, node, wk_variable_of(c, node->in[writes[i].argument]), writes[i].value);
  }
}
