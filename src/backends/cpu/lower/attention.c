// Scaled dot-product attention, whole.
#include <math.h>

#include "backends/cpu/lower/lowerer.h"
#include "ops/attention.h"

static bool knows(const wk_op *op) { return op == &wk_op_attention; }

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  const wk_type *query = &n->in[QUERY]->type, *mask = &n->in[MASK]->type;
  WK_REQUIRE_SUPPORT(why, query->dtype == WICK_FLOAT32, "the query is %s; needs float32",
                     wk_dtype_name(query->dtype));
  WK_REQUIRE_SUPPORT(why, wk_is_none(n->in[MASK]) || mask->dtype == WICK_BOOL || mask->dtype == WICK_FLOAT32,
                     "the mask is %s; needs bool or float32", wk_dtype_name(mask->dtype));
  wk_dim depth = query->size[query->rank - 1], width = n->out[0]->type.size[query->rank - 1];
  WK_REQUIRE_SUPPORT(why,
                     !wk_dim_is_symbolic(g->sym, depth) && depth > 0 && depth <= WK_CPU_MAX_HEAD &&
                         wk_dim_range(g->sym, width).max <= WK_CPU_MAX_HEAD,
                     "a head has keys of %s and values of %s; needs fixed sizes of 1 to %d",
                     wk_dim_text(g->sym, depth).text, wk_dim_text(g->sym, width).text, WK_CPU_MAX_HEAD);
  for (int i = FIRST_KEY; i <= LAST_KEY; i++) {
    const wk_type *bounds = &n->in[i]->type;
    WK_REQUIRE_SUPPORT(why, bounds->rank < 3 || bounds->size[bounds->rank - 3] == 1,
                       "each head has its own span of keys; needs one for all");
  }
  WK_REQUIRE_SUPPORT(why,
                     wk_is_none(n->in[HIDDEN_SCORE]) || (n->in[HIDDEN_SCORE]->f <= WK_SWALLOWING_SCORE &&
                                                         wk_is_none(n->in[MASK]) && n->in[IS_CAUSAL]->i == 0),
                     "keys outside a span still count; needs them hidden");
  return WICK_OK;
}

// [batch, heads, rows, columns]
static wk_type by_heads(wk_symbols *sym, const wk_type *type) {
  const wk_dim *end = type->size + type->rank;
  return WK_CPU_FLOATS(wk_cpu_product(sym, type, 0, type->rank - 3), type->rank > 2 ? end[-3] : 1, end[-2],
                       end[-1]);
}

static wk_cpu_view heads_of(wk_cpu_lowerer *l, wk_val v) {
  wk_type shape = by_heads(l->sym, &v->type);
  return wk_cpu_as_rows(l, wk_cpu_view_of(l, v), &shape);
}

// [batch, queries]
static wk_cpu_view bounds_of(wk_cpu_lowerer *l, const wk_node *n, int which) {
  if (wk_is_none(n->in[which])) return WK_CPU_NO_VIEW;
  wk_type column = n->in[QUERY]->type;
  column.size[column.rank - 1] = 1;
  if (column.rank > 2) column.size[column.rank - 3] = 1;
  wk_type shape = by_heads(l->sym, &column);
  return wk_cpu_reshaped(l, wk_cpu_stretched(l->sym, wk_cpu_view_of(l, n->in[which]), &column),
                         &WK_CPU_FLOATS(shape.size[0], shape.size[2]));
}

static float number_or(wk_val v, double otherwise) { return (float)(wk_is_none(v) ? otherwise : v->f); }

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  wk_cpu_view query = heads_of(l, n->in[QUERY]);
  wk_cpu_view key = heads_of(l, n->in[KEY]);
  wk_cpu_view value = heads_of(l, n->in[VALUE]);
  wk_cpu_view mask = wk_cpu_view_of(l, n->in[MASK]);
  if (mask.buffer != WK_CPU_ABSENT) {
    wk_type scores = n->in[QUERY]->type;
    scores.size[scores.rank - 1] = key.type.size[2];
    wk_type shape = by_heads(l->sym, &scores);
    mask = wk_cpu_reshaped(l, wk_cpu_stretched(l->sym, mask, &scores), &shape);
  }
  wk_cpu_view first = bounds_of(l, n, FIRST_KEY);
  wk_cpu_view last = bounds_of(l, n, LAST_KEY);

  // Heads lie side by side within a token, which is how the next linear layer reads them.
  wk_type type = by_heads(l->sym, &n->out[0]->type);
  wk_cpu_view y = wk_cpu_new(l, &type, (int[]){0, 2, 1, 3});
  wk_cpu_attending p = {number_or(n->in[SCALE], 1 / sqrt((double)query.type.size[3])), n->in[IS_CAUSAL]->i != 0,
                        !wk_is_none(n->in[HIDDEN_SCORE]), number_or(n->in[CAP], 0)};
  const char *name =
      first.buffer == WK_CPU_ABSENT && last.buffer == WK_CPU_ABSENT ? "attention" : "span attention";
  WK_CPU_STEP(l, attention, name, &p, query, key, value, mask, first, last, y);
  wk_cpu_bind(l, n->out[0], wk_cpu_reshaped(l, y, &n->out[0]->type));
}

const wk_cpu_family wk_cpu_attentions = {knows, supports, lower};
