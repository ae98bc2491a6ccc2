#include "partition/partition.h"

#include "graph/builder.h"
#include "graph/map.h"
#include "ops/all.h"
#include "partition/boundary.h"
#include "partition/stages.h"

typedef WK_VEC(wk_node *) node_list;

typedef struct {
  WK_VEC(wk_refusal) refusals; // one for each backend that has been asked
  size_t position; // in its region
} node_facts;

typedef struct {
  wk_graph *g;
  const wk_candidate *candidate;
  node_list original; // in graph order
  WK_VEC(node_facts) facts; // by node id
  bool *escapes; // by value id: it is read outside the stage that makes it
  wk_map size_symbols, listed_constants;
  wk_why_not why_not;
} partitioner;

// One region, while one candidate works on it.
typedef struct {
  partitioner *p;
  wk_region *region;
  node_list nodes;
  WK_VEC(wk_edge) edges;
  size_t *stage;
  size_t reader; // the position of the node whose operands are being visited
} survey;

static node_facts *facts_of(partitioner *p, const wk_node *node) {
  while (p->facts.count <= node->id) WK_PUSH(p->g->job, p->facts, (node_facts){.position = 0});
  return &p->facts.at[node->id];
}

static void refuse(partitioner *p, const wk_node *node, const char *reason) {
  node_facts *facts = facts_of(p, node);
  WK_PUSH(p->g->job, facts->refusals,
          (wk_refusal){node, p->candidate->name, wk_printf(p->g->job, "%s", reason)});
}

static bool is_taken(partitioner *p, const wk_node *node) {
  if (node->delegate) return false;
  wick_error why = {"the backend gave no reason"};
  if (node->op == &wk_flow_cond || node->op == &wk_flow_while)
    wk_set_message(&why, "control flow stays in the runtime; what is inside it is partitioned on its own");
  else if (p->candidate->supports(p->g, node, &why) == WICK_OK)
    return true;
  refuse(p, node, why.text);
  return false;
}

static bool is_made_here(const survey *s, wk_val v) { return v->producer && v->producer->region == s->region; }

static void add_edge(void *user, wk_val v) {
  survey *s = user;
  if (!is_made_here(s, v)) return;
  wk_edge edge = {facts_of(s->p, v->producer)->position, s->reader};
  WK_PUSH(s->p->g->job, s->edges, edge);
}

static void note_escape(void *user, wk_val v) {
  survey *s = user;
  if (is_made_here(s, v) && s->stage[facts_of(s->p, v->producer)->position] != s->stage[s->reader])
    s->p->escapes[v->id] = true;
}

static bool ends_layer(const wk_node *node) {
  return node->op == &wk_op_quantise || node->op == &wk_op_relu || node->op == &wk_op_clamp ||
         node->op == &wk_op_hardtanh;
}

// A quantised layer runs in integers only if it is whole, so each dequantise joins its reader, and then each
// clamp or quantise joins its source.
static void keep_layers_whole(survey *s, const bool *taken) {
  const wk_edge *edges = s->edges.at;
  for (int is_second = 0; is_second < 2; is_second++) {
    for (size_t e = 0; e < s->edges.count; e++) {
      size_t from = edges[e].from, to = edges[e].to;
      const wk_node *source = s->nodes.at[from];
      if (!taken[from] || !taken[to] || source->out_count != 1 || source->out[0]->uses != 1) continue;
      bool is_only_edge =
          (e == 0 || edges[e - 1].to != to) && (e + 1 == s->edges.count || edges[e + 1].to != to);
      if (!is_second && source->op == &wk_op_dequantise) s->stage[from] = s->stage[to];
      if (is_second && is_only_edge && ends_layer(s->nodes.at[to])) s->stage[to] = s->stage[from];
    }
  }
}

static void find_stages(survey *s) {
  wk_job *job = s->p->g->job;
  bool *taken = WK_ARRAY(job, bool, s->nodes.count);
  size_t last_effect = SIZE_MAX;
  for (s->reader = 0; s->reader < s->nodes.count; s->reader++) {
    const wk_node *node = s->nodes.at[s->reader];
    facts_of(s->p, node)->position = s->reader;
    taken[s->reader] = is_taken(s->p, node);
    wk_each_input(node, add_edge, s);
    if (!wk_has_effect(node)) continue;
    if (last_effect != SIZE_MAX) WK_PUSH(job, s->edges, (wk_edge){last_effect, s->reader});
    last_effect = s->reader;
  }
  s->stage = wk_assign_stages(job, taken, s->nodes.count, s->edges.at, s->edges.count);
  keep_layers_whole(s, taken);
  for (s->reader = 0; s->reader < s->nodes.count; s->reader++)
    wk_each_input(s->nodes.at[s->reader], note_escape, s);
  for (int i = 0; i < s->region->result_count; i++)
    if (is_made_here(s, s->region->results[i])) s->p->escapes[s->region->results[i]->id] = true;
}

static void delegate_stage(partitioner *p, wk_region *region, node_list nodes) {
  wk_partition *partition = WK_NEW(p->g->job, wk_partition);
  *partition = (wk_partition){.graph = p->g, .nodes = nodes.at, .node_count = nodes.count};
  wk_find_boundary(partition, p->escapes, &p->size_symbols);
  wick_error why = {"the backend gave no reason"};
  if (p->candidate->is_worthwhile && p->candidate->is_worthwhile(partition, &why) != WICK_OK) {
    for (size_t i = 0; i < nodes.count; i++) refuse(p, nodes.at[i], why.text);
    return;
  }
  const wk_delegate *delegate = p->candidate->lower(p->candidate->user, partition);
  wk_node *call = wk_node_for(p->g, &wk_flow_delegate, nodes.at, nodes.count, partition->inputs,
                              (int)partition->input_count, partition->outputs, (int)partition->output_count);
  call->delegate = delegate;
  wk_link_before(region, nodes.at[0], call);
  for (size_t i = 0; i < nodes.count; i++) wk_unlink(nodes.at[i]);
  p->why_not.delegated += nodes.count;
}

static void partition_region(partitioner *p, wk_region *region) {
  wk_job *job = p->g->job;
  survey s = {.p = p, .region = region};
  WK_EACH_NODE (node, region) {
    WK_PUSH(job, s.nodes, node);
  }
  find_stages(&s);

  size_t stage_count = s.nodes.count + 2;
  node_list *stages = WK_ARRAY(job, node_list, stage_count);
  for (size_t i = 0; i < s.nodes.count; i++) WK_PUSH(job, stages[s.stage[i]], s.nodes.at[i]);
  for (size_t stage = 0; stage < stage_count; stage++) {
    for (size_t i = 0; i < stages[stage].count; i++) {
      wk_unlink(stages[stage].at[i]);
      wk_link_before(region, NULL, stages[stage].at[i]);
    }
  }
  for (size_t stage = 1; stage < stage_count; stage += 2)
    if (stages[stage].count > 0) delegate_stage(p, region, stages[stage]);

  WK_EACH_NODE (node, region) {
    for (int i = 0; i < node->in_count; i++)
      if (node->in[i]->kind == WK_REGION) partition_region(p, node->in[i]->region);
  }
}

static void list_constant(partitioner *p, wk_val v, const wk_node *reader) {
  wk_job *job = p->g->job;
  for (int i = 0; v->kind == WK_LIST && i < v->count; i++) list_constant(p, v->item[i], reader);
  for (int i = 0; v->kind == WK_REGION && i < v->region->result_count; i++)
    list_constant(p, v->region->results[i], reader);
  if (!v->constant || !wk_map_add(job, &p->listed_constants, &v->id, sizeof v->id)) return;
  // No source line here: the reason is kept in a stripped file.
  const char *reason = reader ? wk_printf(job, "it is read by %s (%s), which no backend took",
                                          reader->origins[0]->node, wk_node_name(reader))
                              : "the method returns it";
  WK_PUSH(job, p->why_not.loose_constants, (wk_loose_constant){v, reason});
}

static void write_report(partitioner *p) {
  const wk_graph *g = p->g;
  for (size_t n = 0; n < p->original.count; n++) {
    const wk_node *node = p->original.at[n];
    if (!node->region) continue; // some backend took it
    const node_facts *facts = facts_of(p, node);
    for (size_t i = 0; i < facts->refusals.count; i++)
      WK_PUSH(g->job, p->why_not.refusals, facts->refusals.at[i]);
    for (int i = 0; i < node->in_count; i++) list_constant(p, node->in[i], node);
  }
  for (int i = 0; i < g->body.result_count; i++) list_constant(p, g->body.results[i], NULL);
}

static void remember(void *user, wk_node *node) {
  partitioner *p = user;
  WK_PUSH(p->g->job, p->original, node);
}

wk_why_not wk_partition_graph(wk_graph *g, const wk_candidate *candidates, size_t count) {
  partitioner p = {.g = g};
  if (count == 0) return p.why_not;
  wk_each_node(&g->body, remember, &p);
  p.size_symbols = wk_find_size_symbols(g);
  for (p.candidate = candidates; p.candidate < candidates + count; p.candidate++) {
    p.escapes = WK_ARRAY(g->job, bool, g->value_count);
    partition_region(&p, &g->body);
  }
  write_report(&p);
  return p.why_not;
}
