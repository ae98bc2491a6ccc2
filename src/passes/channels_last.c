#include "passes/channels_last.h"

#include "graph/quantised.h"
#include "passes/formula.h"

#define RULE "channels-last ports"

static const int64_t TO_LAST[] = {0, 2, 3, 1}, TO_FIRST[] = {0, 3, 1, 2};

static bool is_image(wk_val v) { return v->kind == WK_TENSOR && v->type.rank == 4; }

typedef struct {
  const wk_node **first_reader; // by value id
  const wk_node *node;
} readers;

static void note_reader(void *user, wk_val v) {
  readers *r = user;
  if (!r->first_reader[v->id]) r->first_reader[v->id] = r->node;
}

static void permute_inputs(wk_graph *g) {
  readers r = {WK_ARRAY(g->job, const wk_node *, g->value_count)};
  for (r.node = g->body.first; r.node; r.node = r.node->next) wk_each_input(r.node, note_reader, &r);
  for (int i = 0; i < g->body.param_count; i++) {
    wk_val old = g->body.params[i];
    if (!is_image(old)) continue;
    wk_val input = g->body.params[i] = wk_value_new(g, WK_TENSOR);
    input->is_parameter = true;
    input->name = old->name;
    input->type = old->type;
    for (int d = 0; d < 4; d++) input->type.size[d] = old->type.size[TO_LAST[d]];
    const wk_node *served = r.first_reader[old->id] ? r.first_reader[old->id] : g->body.last;
    wk_builder *b = wk_open(g, &g->body, g->body.first, served, RULE);
    wk_close(b, old->replacement = wk_permute(b, input, TO_FIRST));
  }
}

static wk_val quantise_before_permuting(wk_builder *b, const wk_node *n) {
  const wk_node *permute = wk_made_by(n->in[0], &wk_op_permute);
  if (!permute || !permute->in[0]->is_parameter) return WK_KEEP;
  return WK_OP(b, permute, wk_quantise(b, permute->in[0], wk_grid_of(n)), permute->in[1]);
}

static void permute_results(wk_graph *g) {
  for (int i = (int)g->states.count; i < g->body.result_count; i++) {
    wk_val *result = &g->body.results[i];
    if (!is_image(*result)) continue;
    const wk_node *dequantise = wk_made_by(*result, &wk_op_dequantise);
    wk_builder *b = wk_open(g, &g->body, NULL, (*result)->producer ? (*result)->producer : g->body.last, RULE);
    wk_val permuted = wk_permute(b, dequantise ? dequantise->in[0] : *result, TO_LAST);
    wk_close(b, *result = dequantise ? wk_dequantise(b, permuted, wk_grid_of(dequantise)) : permuted);
  }
}

void wk_make_ports_channels_last(wk_graph *g) {
  static const wk_rule rules[] = {{RULE, &wk_op_quantise, quantise_before_permuting}, {0}};
  if (!g->body.first)
    wk_stop(g->job, WICK_BAD_INPUT, "--channels-last: the method %s computes nothing, so leave the flag out",
            g->name);
  permute_results(g);
  permute_inputs(g);
  wk_tidy(g);
  wk_rewrite(g, rules);
}
