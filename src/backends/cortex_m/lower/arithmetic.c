// Elementwise operators and softmax.
#include <math.h>

#include "backends/cortex_m/lower/lower.h"
#include "graph/constant.h"
#include "ops/cortex_m/loops.h"
#include "ops/elementwise.h"

enum { SELF, OTHER, ALPHA };

// ---- A function of one tensor is a table ----

static wk_val undequantised(wk_val v) { return wk_made_by(v, &wk_op_dequantise) ? wk_integers_of(v).q : v; }

static bool is_fixed_number(const wk_graph *g, wk_val v) {
  if (v->kind != WK_TENSOR) return wk_is_literal(v) && !wk_dim_is_symbolic(g->sym, v->i);
  return undequantised(v)->constant && wk_numel(g->sym, &v->type) == 1;
}

// The operand that all those that vary equal, or NULL.
static wk_val sole_variable(const wk_graph *g, const wk_node *n) {
  wk_val variable = NULL;
  for (int i = 0; i < n->in_count; i++) {
    wk_val v = n->in[i];
    if (is_fixed_number(g, v)) continue;
    if (v->kind != WK_TENSOR || (variable && undequantised(v) != undequantised(variable))) return NULL;
    variable = v;
  }
  return variable;
}

bool wk_is_int8_table(const wk_graph *g, const wk_node *n) {
  wk_val x = n->op->shape == wk_elementwise_shape ? sole_variable(g, n) : NULL;
  return x && x->type.dtype == WICK_FLOAT32 && x->type.rank == n->out[0]->type.rank;
}

static wick_status accept(const wk_graph *g, const wk_node *n, wick_error *why) {
  (void)g, (void)n, (void)why;
  return WICK_OK;
}

static wk_val table_operand(wk_builder *b, wk_val v) {
  if (!wk_made_by(v, &wk_op_dequantise)) return v->kind == WK_TENSOR ? wk_reshape(b, v, NULL, 0) : v;
  wk_int8s x = wk_integers_of(v);
  wk_val numbers = wk_table_inputs(b, x.grid);
  if (!is_fixed_number(b->graph, v)) return numbers;
  return WK_OP(b, select, numbers, 0, (int)wk_static_real(b, x.q) - INT8_MIN);
}

static wk_int8s lower_table(wk_builder *b, const wk_node *n, wk_grid wanted) {
  wk_val *in = wk_copy_operands(b, n);
  for (int i = 0; i < n->in_count; i++) in[i] = table_operand(b, in[i]);
  return (wk_int8s){wk_look_up(b, wk_integers_of(sole_variable(b->graph, n)).q,
                               wk_call_op(b, n->op, in, n->in_count), wanted),
                    wanted};
}

const wk_int8_rule wk_int8_table_rule = {NULL, accept, NULL, lower_table};

// ---- Two tensors ----

typedef struct {
  wk_int8s a, b;
  bool channels_last;
} pair;

static wk_val as_channels_last(wk_builder *b, wk_val x, int rank) {
  while (x->type.rank < rank) x = wk_unsqueeze(b, x, 0);
  return wk_channels_last(b, x);
}

// Channels-last if either is so already, at the result's full size.
static pair pair_of(wk_builder *b, const wk_node *n) {
  pair p = {wk_integers_of(n->in[SELF]), wk_integers_of(n->in[OTHER])};
  const wk_type *result = &n->out[0]->type;
  p.channels_last = (wk_made_channels_first(p.a.q) && wk_same_sizes(&n->in[SELF]->type, result)) ||
                    (wk_made_channels_first(p.b.q) && wk_same_sizes(&n->in[OTHER]->type, result));
  if (!p.channels_last) return p;
  p.a.q = as_channels_last(b, p.a.q, result->rank);
  p.b.q = as_channels_last(b, p.b.q, result->rank);
  return p;
}

static wk_int8s result_of(wk_builder *b, const pair *p, wk_val q, wk_grid grid) {
  return (wk_int8s){p->channels_last ? wk_channels_first(b, q) : q, grid};
}

static wick_status check_sum(const wk_graph *g, const wk_node *n, wick_error *why) {
  double alpha;
  WK_REQUIRE(why, wk_known_number(g, n->in[ALPHA], &alpha) && isfinite(alpha),
             "its alpha is not a finite constant");
  return WICK_OK;
}

// Both sides go to a common scale that leaves their sum a bit to spare.
static wk_int8s lower_sum(wk_builder *b, const wk_node *n, wk_grid wanted) {
  pair p = pair_of(b, n);
  double other = p.b.grid.scale * wk_static_real(b, n->in[ALPHA]) * (n->op == &wk_op_sub ? -1 : 1);
  double common = 2 * fmax(p.a.grid.scale, fabs(other));
  wk_fixed_scale first = wk_fixed_scale_of(p.a.grid.scale / common), second = wk_fixed_scale_of(other / common);
  // A larger factor could overflow, and this one already saturates all but the sums that cancel to a millionth.
  wk_fixed_scale last = wk_fixed_scale_of(fmin(common / (1 << WK_ADDITION_SHIFT) / wanted.scale, 4));
  wk_val head =
      WK_LIST_OF(b, p.a.q, p.a.grid.zero_point, first.multiplier, first.shift, p.b.q, p.b.grid.zero_point,
                 second.multiplier, second.shift, wanted.zero_point, last.multiplier, last.shift, wanted.min);
  wk_val in[13] = {[12] = wk_int(b, wanted.max)};
  memcpy(in, head->item, (size_t)head->count * sizeof *in);
  return result_of(b, &p, wk_call_op(b, &wk_op_cortex_m_add, in, WK_COUNT(in)), wanted);
}

static wk_int8s lower_product(wk_builder *b, const wk_node *n, wk_grid wanted) {
  pair p = pair_of(b, n);
  wk_fixed_scale scale = wk_fixed_scale_of((double)p.a.grid.scale * p.b.grid.scale / wanted.scale);
  wk_val y = WK_OP(b, cortex_m_mul, p.a.q, p.a.grid.zero_point, p.b.q, p.b.grid.zero_point, wanted.zero_point,
                   scale.multiplier, scale.shift);
  return result_of(b, &p, y, wk_with_full_range(wanted));
}

static wk_int8s lower_extreme(wk_builder *b, const wk_node *n, wk_grid wanted) {
  pair p = pair_of(b, n);
  const wk_op *op = n->op == &wk_op_maximum ? &wk_op_cortex_m_maximum : &wk_op_cortex_m_minimum;
  return result_of(
      b, &p, wk_call_op(b, op, WK_VALUES(b, wk_regrid(b, p.a, wanted), wk_regrid(b, p.b, wanted)), 2), wanted);
}

static wick_status refuse_quotient(const wk_graph *g, const wk_node *n, wick_error *why) {
  (void)g, (void)n;
  return wk_fail(why, WICK_UNSUPPORTED,
                 "its divisor varies, and in int8 a small one rounds to 0, for which cortex_m::quantized_div "
                 "gives 0; needs a constant number");
}

// ---- Softmax ----

enum { FRACTION_BITS = 26 };

static wk_int8s lower_softmax(wk_builder *b, const wk_node *n, wk_grid wanted) {
  (void)wanted;
  wk_int8s x = wk_integers_of(n->in[SELF]);
  // Past this scale, two inputs that differ already give 1 and 0.
  wk_fixed_scale scale = wk_fixed_scale_of(fmin(fmax(x.grid.scale, 0x1p-30), 31));
  scale.shift += FRACTION_BITS;
  // Only CMSIS-NN's kernel reads this.
  double least_difference = -floor(ldexp(31, FRACTION_BITS - scale.shift));
  wk_val y = WK_OP(b, cortex_m_softmax, x.q, n->in[1], x.grid.zero_point, INT8_MIN, scale.multiplier,
                   scale.shift, (int64_t)least_difference);
  return (wk_int8s){y, wk_with_full_range((wk_grid){1.F / 256, INT8_MIN})};
}

const wk_int8_rule wk_int8_arithmetic_rules[] = {
    {&wk_op_add, check_sum, NULL, lower_sum},      {&wk_op_sub, check_sum, NULL, lower_sum},
    {&wk_op_mul, accept, NULL, lower_product},     {&wk_op_maximum, accept, NULL, lower_extreme},
    {&wk_op_minimum, accept, NULL, lower_extreme}, {&wk_op_div, refuse_quotient},
    {&wk_op_softmax, accept, NULL, lower_softmax}, {0},
};
