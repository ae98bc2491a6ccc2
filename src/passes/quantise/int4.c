// Which layers get 4 bits, and which more.
#include "passes/quantise/int4.h"

#include "graph/constant.h"
#include "passes/formula.h"

enum { INPUT, WEIGHT, TABLE = 0 };
enum { AS_LAYER = 1, AS_TABLE = 2, AS_HEAD = 4 };

typedef struct {
  wk_job *job;
  wk_map roles; // of each weight, by its identity
  int64_t elements; // of all the linear layers' weights
  wk_map *chosen;
} survey;

// NULL unless the node has a float32 matrix that is known now and at least one group deep.
static wk_val weight_of(const wk_node *n) {
  if (n->op != &wk_op_linear && n->op != &wk_op_embedding) return NULL;
  wk_val weight = n->in[n->op == &wk_op_linear ? WEIGHT : TABLE];
  const wk_type *type = &weight->type;
  bool fits = weight->constant && type->dtype == WICK_FLOAT32 && type->rank == 2 && type->size[0] > 0 &&
              type->size[1] >= WK_INT4_GROUP;
  return fits && !wk_is_quantised_weight(weight, NULL) ? weight : NULL;
}

static unsigned *roles_of(survey *s, wk_val weight) {
  const void *identity = wk_constant_identity(weight);
  void **slot = wk_map_slot(s->job, &s->roles, (const void *)&identity, sizeof identity);
  if (!*slot) *slot = WK_NEW(s->job, unsigned);
  return *slot;
}

static void note_role(void *user, wk_node *n) {
  survey *s = user;
  wk_val weight = weight_of(n);
  if (!weight) return;
  *roles_of(s, weight) |= n->op == &wk_op_linear ? AS_LAYER : AS_TABLE;
  if (n->op == &wk_op_linear) s->elements += wk_numel(NULL, &weight->type);
}

// NULL if it has several.
static wk_val only_computed_operand(const wk_node *n) {
  wk_val only = NULL;
  for (int i = 0; i < n->in_count; i++) {
    if (n->in[i]->kind != WK_TENSOR || n->in[i]->constant) continue;
    if (only) return NULL;
    only = n->in[i];
  }
  return only;
}

// A head is the layer that makes an output, if it is a small part of the model.
static void note_head(survey *s, wk_val output) {
  enum { LEAST_PARTS = 3, MOST_NODES_AFTER = 8 };
  const wk_node *n = output->producer;
  for (int i = 0; n && n->op != &wk_op_linear && i < MOST_NODES_AFTER; i++) {
    wk_val operand = only_computed_operand(n);
    n = operand ? operand->producer : NULL;
  }
  wk_val weight = n && n->op == &wk_op_linear ? weight_of(n) : NULL;
  if (weight && wk_numel(NULL, &weight->type) <= s->elements / LEAST_PARTS) *roles_of(s, weight) |= AS_HEAD;
}

// No later layer averages a head's error away. A table that a layer shares is a language model's head.
// 6 bits lose a sixteenth of what 4 do, and are worth it for a head that is a good part of all that is read.
static int bits_for(survey *s, wk_val weight) {
  enum { GOOD_PART = 8 };
  unsigned roles = *roles_of(s, weight);
  if (!(roles & AS_HEAD) && roles != (AS_LAYER | AS_TABLE)) return 4;
  return wk_numel(NULL, &weight->type) > s->elements / GOOD_PART ? 6 : 8;
}

static wk_val in_whole_groups(wk_builder *b, wk_val rows, wk_dim depth) {
  wk_dim missing = (WK_INT4_GROUP - depth % WK_INT4_GROUP) % WK_INT4_GROUP;
  return missing ? WK_OP(b, constant_pad, rows, WK_LIST_OF(b, 0, missing)) : rows;
}

static wk_val quantise_layer(wk_builder *b, const wk_node *n) {
  survey *s = (survey *)b->detail;
  wk_val weight = weight_of(n);
  if (!weight) return WK_KEEP;
  wk_dim depth = weight->type.size[1];
  weight = wk_in_groups(b, in_whole_groups(b, weight, depth), bits_for(s, weight), s->chosen);
  if (!weight) return WK_KEEP;
  wk_val *in = wk_copy_operands(b, n);
  if (n->op == &wk_op_embedding) {
    in[TABLE] = weight;
    return wk_slice(b, wk_call_again(b, n, in), -1, 0, depth);
  }
  in[INPUT] = WK_OP(b, round_dynamically, in_whole_groups(b, in[INPUT], depth), WK_INT4_GROUP, (bool)true);
  in[WEIGHT] = weight;
  return wk_call_again(b, n, in);
}

void wk_quantise_int4(wk_graph *g, const wk_rewrite_filter *filter, wk_map *chosen) {
  survey s = {.job = g->job, .chosen = chosen};
  wk_each_node(&g->body, note_role, &s);
  for (size_t i = g->states.count + g->written_inputs.count; i < (size_t)g->body.result_count; i++)
    note_head(&s, g->body.results[i]);
  const wk_rule rules[] = {{"quantise to 4 bits", &wk_op_linear, quantise_layer, &s},
                           {"quantise to 4 bits", &wk_op_embedding, quantise_layer, &s},
                           {0}};
  wk_rewrite_some(g, (const wk_rule *[]){rules, NULL}, filter);
}
