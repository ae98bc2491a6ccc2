#include "passes/quantise/quantise.h"

#include "graph/rewrite.h"
#include "ops/all.h"
#include "passes/quantise/int4.h"
#include "passes/quantise/operands.h"
#include "passes/quantise/roles.h"
#include "passes/quantise/static.h"
#include "passes/quantise/weights.h"

// Whether the scheme stores the node's weight in fewer bits, with no need of calibration.
static bool shrinks_weight(const wk_quantisation *q, const wk_node *n) {
  if (wk_weight_position(n) < 0) return false;
  if (n->op == &wk_op_convolution) return q->scheme == WK_SCHEME_FLOAT16;
  if (q->scheme == WK_SCHEME_INT4) return n->in[wk_weight_position(n)]->type.size[1] >= WK_INT4_GROUP;
  return n->op == &wk_op_embedding || q->scheme != WK_SCHEME_INT8;
}

bool wk_is_quantisable(const wk_graph *g, const wk_quantisation *q, const wk_node *n) {
  return shrinks_weight(q, n) || (q->scheme == WK_SCHEME_INT8 && wk_int8_wish_for(g, q, n) == WK_IN_INT8);
}

static wk_val shrink_operand(wk_builder *b, const wk_use *use, wk_val v) {
  const wk_quantisation *q = b->detail;
  const wk_node *n = use->reader;
  if (!n || !shrinks_weight(q, n) || q->why_float[n->id]) return v;
  if (use->position == wk_weight_position(n))
    return q->scheme == WK_SCHEME_FLOAT16 ? wk_float16_weight(b, q, v) : wk_int8_weight(b, q, n);
  bool is_dynamic = q->scheme == WK_SCHEME_INT8_DYNAMIC && n->op == &wk_op_linear;
  return is_dynamic && use->position == WK_LAYER_INPUT
             ? WK_OP(b, round_dynamically, v, WK_SPAN_ROW, (bool)false)
             : v;
}

typedef struct {
  const char *const *why_float;
  uint32_t node_count;
} exemptions;

static bool is_not_exempt(void *user, const wk_node *n) {
  const exemptions *e = user;
  return n->id < e->node_count && !e->why_float[n->id];
}

void wk_quantise_graph(wk_graph *g, const wk_quantisation *q) {
  uint32_t node_count = g->node_count;
  if (q->scheme == WK_SCHEME_INT4) {
    wk_quantise_int4(g, &(wk_rewrite_filter){is_not_exempt, NULL, &(exemptions){q->why_float, node_count}},
                     q->weights);
    return;
  }
  if (q->scheme == WK_SCHEME_INT8) wk_quantise_statically(g, q);
  wk_replace_operands(g, node_count, q->scheme == WK_SCHEME_FLOAT16 ? "round to float16" : "quantise to int8",
                      shrink_operand, q);
}
