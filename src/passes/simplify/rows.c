// Where a model keeps one row of a result, as a decoder keeps its last token and a classifier its first, the
// work that leads only there is done for that row alone.
//
// A walk backwards finds the values whose every use wants the same row. Each is then replaced by its row,
// expanded to the old sizes; its users look through that expand, and so it dies.
#include "ops/attention.h"
#include "passes/simplify/rules.h"

enum { WHOLE = -1, IMPOSSIBLE = -2 };

typedef struct {
  int axis;
  int64_t index; // a negative one counts from the end
  int uses; // that want this row; -1 once two want different ones
} demand;

typedef struct {
  wk_graph *graph;
  demand *demands; // by value id
  uint32_t value_count; // later values are this pass's own
} narrowing;

static bool is_elementwise(const wk_op *op) {
  return WK_IS_AMONG(op, &wk_op_add, &wk_op_sub, &wk_op_mul, &wk_op_div, &wk_op_neg, &wk_op_where, &wk_op_cast,
                     &wk_op_relu, &wk_op_clamp, &wk_op_gelu, &wk_op_silu, &wk_op_tanh, &wk_op_sigmoid,
                     &wk_op_pow_scalar);
}

static int wrapped(wk_val dim, int rank) { return (int)(dim->i < 0 ? dim->i + rank : dim->i); }

// Whether the node picks one row, which surely exists, out of several.
static bool picks_a_row(wk_symbols *sym, const wk_node *n, demand *row) {
  if (n->op != &wk_op_select && n->op != &wk_op_slice) return false;
  *row = (demand){wrapped(n->in[1], n->in[0]->type.rank), wk_is_none(n->in[2]) ? 0 : n->in[2]->i, 1};
  wk_dim size = n->in[0]->type.size[row->axis];
  if (row->index == wk_dim_sub(sym, size, 1)) row->index = -1;
  int64_t least = wk_dim_range(sym, size).min;
  return size != 1 && !wk_dim_is_symbolic(sym, row->index) && !wk_dim_needs_data(sym, size) &&
         row->index < least && row->index >= -least &&
         (n->op == &wk_op_select || n->out[0]->type.size[row->axis] == 1);
}

static int broadcast_axis(wk_val operand, wk_val result, int axis) {
  int own = axis - (result->type.rank - operand->type.rank);
  if (operand->kind != WK_TENSOR || own < 0 || operand->type.size[own] == 1) return WHOLE;
  return operand->type.size[own] == result->type.size[axis] ? own : IMPOSSIBLE;
}

// The operand's dimension that a view keeps as `axis`.
static int viewed_axis(wk_symbols *sym, const wk_type *from, const wk_type *to, int axis) {
  wk_dim before = 1, wanted = 1;
  for (int d = 0; d < axis; d++) wanted = wk_dim_mul(sym, wanted, to->size[d]);
  for (int d = 0; d < from->rank && wanted != 0; d++) {
    if (before == wanted && from->size[d] == to->size[axis]) return d;
    before = wk_dim_mul(sym, before, from->size[d]);
  }
  return IMPOSSIBLE;
}

// Along which axis the row of operand `i` is that gives the result's row along `axis`.
static int operand_axis(wk_symbols *sym, const wk_node *n, int i, int axis) {
  wk_val x = n->in[i], y = n->out[0];
  int inside = y->type.rank - 1 - axis; // how many dimensions a row has
  // A slice between them would keep a backend from running the operator in integers.
  if (wk_made_by(x, &wk_op_dequantise) || wk_made_by(x, &wk_op_round_dynamically)) return IMPOSSIBLE;
  if (is_elementwise(n->op)) return broadcast_axis(x, y, axis);
  if (n->op == &wk_op_rotary) return inside > 0 ? broadcast_axis(x, y, axis) : IMPOSSIBLE;
  if (n->op == &wk_op_attention) {
    if (inside != 1 || n->in[IS_CAUSAL]->i != 0) return IMPOSSIBLE;
    return i == KEY || i == VALUE ? WHOLE : broadcast_axis(x, y, axis);
  }
  if (i > 0) return n->op == &wk_op_linear && x->type.rank > 3 - i ? IMPOSSIBLE : WHOLE;
  if (n->op == &wk_op_linear) return inside > 0 && n->in[1]->type.rank == 2 ? axis : IMPOSSIBLE;
  if (n->op == &wk_op_layer_norm || n->op == &wk_op_rms_norm)
    return inside >= n->in[1]->count ? axis : IMPOSSIBLE;
  if (n->op == &wk_op_permute) return wrapped(n->in[1]->item[axis], y->type.rank);
  return n->op == &wk_op_view ? viewed_axis(sym, &x->type, &y->type, axis) : IMPOSSIBLE;
}

// The row that is all that anything wants of the node, if it can be computed alone.
static const demand *sole_row_of(const narrowing *p, const wk_node *n) {
  if (n->out_count != 1 || n->in_count == 0 || n->out[0]->id >= p->value_count) return NULL;
  const demand *row = &p->demands[n->out[0]->id];
  return row->uses > 0 ? row : NULL;
}

static void want(narrowing *p, wk_val v, int axis, int64_t index) {
  demand *d = &p->demands[v->id];
  bool agrees = d->uses == 0 || (d->uses > 0 && d->axis == axis && d->index == index);
  *d = (demand){axis, index, agrees ? d->uses + 1 : -1};
}

// Returns whether the node will be narrowed, and else forgets what was wanted of it.
static bool pass_demand_on(narrowing *p, const wk_node *n) {
  wk_symbols *sym = p->graph->sym;
  demand picked;
  if (picks_a_row(sym, n, &picked)) want(p, n->in[0], picked.axis, picked.index);
  const demand *row = sole_row_of(p, n);
  if (!row) return false;
  bool possible = row->uses == n->out[0]->uses;
  for (int i = 0; possible && i < n->in_count; i++) possible = operand_axis(sym, n, i, row->axis) != IMPOSSIBLE;
  if (!possible) p->demands[n->out[0]->id].uses = 0;
  for (int i = 0; possible && i < n->in_count; i++) {
    int axis = operand_axis(sym, n, i, row->axis);
    if (axis != WHOLE) want(p, n->in[i], axis, row->index);
  }
  return possible;
}

// NULL unless `v` is one row, expanded along `axis`.
static wk_val under_expansion(wk_val v, int axis) {
  const wk_node *n = wk_made_by(v, &wk_op_expand);
  wk_type row = v->type;
  row.size[axis] = 1;
  return n && wk_same_sizes(&n->in[0]->type, &row) ? n->in[0] : NULL;
}

static wk_val row_of(wk_builder *b, wk_val v, int axis, int64_t index) {
  wk_val row = under_expansion(v, axis);
  return row ? row : WK_OP(b, slice, v, axis, index, index == -1 ? INT64_MAX : index + 1, 1);
}

static wk_val narrow(wk_builder *b, const wk_node *n) {
  const wk_type *whole = n->out_count ? &n->out[0]->type : NULL;
  demand picked;
  if (picks_a_row(b->sym, n, &picked) && under_expansion(n->in[0], picked.axis))
    return wk_reshape_as(b, under_expansion(n->in[0], picked.axis), &n->out[0]->type);
  const demand *row = sole_row_of(b->detail, n);
  if (!row || !whole) return WK_KEEP;
  wk_val *in = wk_copy_operands(b, n);
  for (int i = 0; i < n->in_count; i++) {
    int axis = operand_axis(b->sym, n, i, row->axis);
    if (axis != WHOLE) in[i] = row_of(b, in[i], axis, row->index);
  }
  wk_type one = *whole;
  one.size[row->axis] = 1;
  wk_val y = n->op == &wk_op_view ? wk_reshape_as(b, in[0], &one) : wk_call_again(b, n, in);
  return wk_expand_as(b, y, whole);
}

bool wk_narrow_to_rows(wk_graph *g) {
  narrowing p = {g, WK_ARRAY(g->job, demand, g->value_count), g->value_count};
  bool any = false;
  for (const wk_node *n = g->body.last; n; n = n->prev) any |= pass_demand_on(&p, n);
  return any && wk_rewrite(g, (const wk_rule[]){{"compute only the row that is used", NULL, narrow, &p}, {0}});
}
