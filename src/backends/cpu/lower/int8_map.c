// Quantising and dequantising, alone or around an elementwise operator or a pool.
#include <math.h>

#include "backends/cpu/lower/int8.h"
#include "graph/quantised.h"

enum { X, OTHER, ALPHA };

static bool knows(const wk_op *op) { return op == &wk_op_quantise || op == &wk_op_dequantise; }

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  bool quantises = n->op == &wk_op_quantise;
  wick_dtype integers = (quantises ? n->out[0] : n->in[X])->type.dtype;
  wick_dtype floats = (quantises ? n->in[X] : n->out[0])->type.dtype;
  WK_REQUIRE_SUPPORT(why, floats == WICK_FLOAT32 && (integers == WICK_INT8 || integers == WICK_UINT8),
                     "it converts between %s and %s; needs float32, and int8 or uint8", wk_dtype_name(floats),
                     wk_dtype_name(integers));
  double number;
  for (int i = 1; i <= 4; i++)
    WK_REQUIRE_SUPPORT(why, wk_known_number(g, n->in[i], &number),
                       "its grid is computed at run time; needs a constant");
  wk_grid grid = wk_grid_of(n);
  int32_t least = integers == WICK_INT8 ? INT8_MIN : 0;
  WK_REQUIRE_SUPPORT(
      why,
      isnormal(grid.scale) && grid.scale > 0 && grid.zero_point >= least &&
          grid.zero_point <= least + UINT8_MAX,
      "its scale is %g and its zero point %d; needs a positive scale, and a zero point within %s",
      (double)grid.scale, (int)grid.zero_point, wk_dtype_name(integers));
  return WICK_OK;
}

static wk_cpu_grid grid_of(const wk_node *n) {
  wk_grid grid = wk_grid_of(n);
  return (wk_cpu_grid){grid.scale, grid.zero_point, grid.min, grid.max};
}

const wk_node *wk_cpu_dequantiser_of(wk_val v) { return wk_sole_use_of(v, &wk_op_dequantise); }

static bool has_free_bytes(wk_cpu_lowerer *l, wk_val v) {
  const wk_node *n = v ? wk_cpu_dequantiser_of(v) : NULL;
  return n && wk_cpu_is_free(l, n, &wk_cpu_int8_maps);
}

wk_cpu_reals wk_cpu_take_operand(wk_cpu_lowerer *l, wk_cpu_group *group, wk_val v) {
  if (!has_free_bytes(l, v)) return (wk_cpu_reals){v};
  wk_cpu_join(l, group, v->producer);
  return (wk_cpu_reals){v->producer->in[X], grid_of(v->producer)};
}

wk_cpu_reals wk_cpu_take_result(wk_cpu_lowerer *l, wk_cpu_group *group, wk_val v) {
  const wk_node *n = wk_cpu_free_user(l, v, &wk_cpu_int8_maps);
  if (!n) return (wk_cpu_reals){v};
  wk_cpu_join(l, group, n);
  return (wk_cpu_reals){n->out[0], grid_of(n)};
}

wk_cpu_ending wk_cpu_take_ending(wk_cpu_lowerer *l, wk_cpu_group *group, wk_cpu_epilogue *e) {
  wk_cpu_reals residual = wk_cpu_take_operand(l, group, e->residual),
               y = wk_cpu_take_result(l, group, e->result);
  e->residual = residual.value;
  e->result = y.value;
  return (wk_cpu_ending){e->activation, residual.grid, y.grid};
}

typedef struct {
  const char *name;
  wk_val a, b;
  wk_cpu_mapping mapping;
  bool pools;
  wk_cpu_pooling pooling;
} plan;

// The node of the family that makes `v` for this group alone.
static const wk_node *free_maker(wk_cpu_lowerer *l, wk_val v, const wk_cpu_family *family) {
  return v->producer && v->uses == 1 && wk_cpu_is_free(l, v->producer, family) ? v->producer : NULL;
}

static bool is_binary(wk_cpu_lowerer *l, const wk_node *n, wk_cpu_function *function) {
  double alpha = 0;
  if (!n || (n->op != &wk_op_add && n->op != &wk_op_sub && n->op != &wk_op_mul) ||
      (!has_free_bytes(l, n->in[X]) && !has_free_bytes(l, n->in[OTHER])) ||
      wk_cpu_needs_float32(l->graph, n, NULL) != WICK_OK)
    return false;
  if (n->op != &wk_op_mul) wk_known_number(l->graph, n->in[ALPHA], &alpha);
  *function = (wk_cpu_function){n->op == &wk_op_mul ? WK_CPU_MUL : WK_CPU_ADD,
                                (float)(n->op == &wk_op_sub ? -alpha : alpha)};
  return true;
}

// Whether it is a mean of each whole channel of images.
static bool averages_images(const wk_node *n) {
  int rank = n->in[X]->type.rank;
  uint32_t dims = 0;
  for (int i = 0; n->op == &wk_op_mean && i < n->in[1]->count; i++)
    dims |= 1U << wk_cpu_dim(n->in[1]->item[i], rank);
  return rank == 4 && dims == 0xc;
}

static bool is_pool(wk_cpu_lowerer *l, const wk_node *quantise, wk_cpu_pooling *pooling) {
  const wk_node *pool = free_maker(l, quantise->in[X], &wk_cpu_pools);
  const wk_node *mean = free_maker(l, quantise->in[X], &wk_cpu_reductions), *n = pool ? pool : mean;
  if (!n || !has_free_bytes(l, n->in[X]) || (mean && !averages_images(mean))) return false;
  *pooling =
      pool ? wk_cpu_pooling_of(pool) : (wk_cpu_pooling){{1, 1, 1, 0}, {1, 1, 1, 0}, WK_CPU_POOL_ADAPTIVE};
  return pooling->mode != WK_CPU_POOL_MAX || wk_cpu_keeps_grid(n->in[X]->producer, quantise);
}

// The main node goes first.
static void take_front(wk_cpu_lowerer *l, wk_cpu_group *group, plan *p, const wk_node *n) {
  const char *own = wk_short_name(l->job, n);
  p->name = p->name ? wk_printf(l->job, "%s+%s", own, p->name) : own;
  p->a = n->in[X];
  wk_cpu_join(l, group, n);
  group->nodes.at[group->nodes.count - 1] = group->nodes.at[0];
  group->nodes.at[0] = n;
}

// A quantise takes what leads to it from bytes: a pool, or else an activation, arithmetic, or both.
static void take_operators(wk_cpu_lowerer *l, wk_cpu_group *group, plan *p) {
  if ((p->pools = is_pool(l, group->last, &p->pooling))) {
    take_front(l, group, p, p->a->producer);
    return;
  }
  const wk_node *n = free_maker(l, p->a, &wk_cpu_elementwise);
  wk_cpu_function activation;
  if (n && wk_cpu_function_of(l->graph, n, &activation)) {
    const wk_node *before = free_maker(l, n->in[X], &wk_cpu_elementwise);
    if (!has_free_bytes(l, n->in[X]) && !is_binary(l, before, &p->mapping.binary)) return;
    p->mapping.activation = activation;
    take_front(l, group, p, n);
    n = before;
  }
  if (!n || !is_binary(l, n, &p->mapping.binary)) return;
  take_front(l, group, p, n);
  p->b = n->in[OTHER];
}

static void fuse(wk_cpu_lowerer *l, wk_cpu_group *group) {
  const wk_node *n = group->last;
  plan *p = group->detail = WK_NEW(l->job, plan);
  p->a = n->in[X];
  if (n->op == &wk_op_dequantise) {
    p->name = "dequantise";
    p->mapping.a = grid_of(n);
    return;
  }
  take_operators(l, group, p);
  wk_cpu_reals a = wk_cpu_take_operand(l, group, p->a), b = wk_cpu_take_operand(l, group, p->b);
  p->name = p->name ? wk_printf(l->job, "int8 %s", p->name) : a.value == p->a ? "quantise" : "requantise";
  p->a = a.value;
  p->b = b.value;
  p->mapping.a = a.grid;
  p->mapping.b = b.grid;
  p->mapping.y = grid_of(n);
}

static void lower_pool(wk_cpu_lowerer *l, const plan *p, wk_val result) {
  wk_cpu_int8_pooling params = {p->pooling, p->mapping.a, p->mapping.y};
  wk_cpu_view x = wk_cpu_image_of(l, p->a), y;
  if (result->type.rank == p->a->type.rank) {
    y = wk_cpu_new_image(l, result);
  } else { // a mean that drops its dimensions
    wk_cpu_bind(l, result, y = wk_cpu_new(l, &result->type, NULL));
    y = wk_cpu_reshaped(l, y, &WK_CPU_FLOATS(y.type.size[0], 1, 1, y.type.size[1]));
  }
  WK_CPU_STEP(l, int8_pool, p->name, &params, x, y);
}

static bool feeds_convolution(wk_cpu_lowerer *l, wk_val v) {
  const wk_node *const *users;
  for (size_t i = wk_cpu_users(l, v, &users); i-- > 0;)
    if (wk_cpu_group_of(l, users[i])->family == &wk_cpu_int8_convolutions) return true;
  return false;
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const plan *p = group->detail;
  wk_val result = group->last->out[0];
  if (p->pools) {
    lower_pool(l, p, result);
    return;
  }
  wk_cpu_view operands[] = {wk_cpu_stretched(l->sym, wk_cpu_view_of(l, p->a), &result->type), WK_CPU_NO_VIEW};
  if (p->b) operands[1] = wk_cpu_stretched(l->sym, wk_cpu_view_of(l, p->b), &result->type);
  if (feeds_convolution(l, result))
    wk_cpu_new_image(l, result);
  else
    wk_cpu_bind(l, result, wk_cpu_new_like_operands(l, result, operands, p->b ? 2 : 1));
  WK_CPU_STEP(l, int8_map, p->name, &p->mapping, operands[0], operands[1], wk_cpu_view_of(l, result));
}

const wk_cpu_family wk_cpu_int8_maps = {knows, supports, lower, fuse, .backwards = true};
