// Finds what can run in int8, lowers it, and says why the rest cannot.
#include "backends/cortex_m/lower/lower.h"

#include <math.h>

#include "emit/delegate.h"
#include "passes/quantise/roles.h"
#include "passes/simplify.h"

#define NAME "cortex-m"
#define ADVICE " (try --quantize int8 --calibrate DIR)"

static const wk_int8_rule *rule_for(const wk_graph *g, const wk_node *n) {
  const wk_int8_rule *const tables[] = {wk_int8_layer_rules, wk_int8_pool_rules, wk_int8_arithmetic_rules};
  if (!n->signature || n->out_count == 0 || n->out[0]->kind != WK_TENSOR ||
      n->out[0]->type.dtype != WICK_FLOAT32)
    return NULL;
  if (wk_is_int8_table(g, n)) return &wk_int8_table_rule;
  for (size_t i = 0; i < WK_COUNT(tables); i++)
    for (const wk_int8_rule *rule = tables[i]; rule->op; rule++)
      if (rule->op == n->op) return rule;
  return wk_is_int8_move(g, n) ? &wk_int8_move_rule : NULL;
}

static wk_int8_wish wants_int8(const wk_graph *g, const wk_node *n) {
  const wk_int8_rule *rule = rule_for(g, n);
  if (!rule || rule->check(g, n, NULL) != WICK_OK) return WK_IN_FLOAT;
  return rule == &wk_int8_move_rule ? WK_INT8_IF_CHEAP : WK_IN_INT8;
}

static wick_status check_grid(const char *what, const wk_node *conversion, wick_error *why) {
  wk_grid grid = wk_grid_of(conversion);
  WK_REQUIRE(why, grid.dtype == WICK_INT8, "its %s is quantised to %s; needs int8", what,
             wk_dtype_name(grid.dtype));
  WK_REQUIRE(
      why, grid.zero_point >= INT8_MIN && grid.zero_point <= INT8_MAX && isnormal(grid.scale) && grid.scale > 0,
      "its %s has the scale %g and the zero point %d; needs a positive scale and an int8", what, grid.scale,
      (int)grid.zero_point);
  return WICK_OK;
}

static wick_status check_operand(const wk_int8_rule *rule, wk_val v, wick_error *why) {
  for (int i = 0; i < v->count; i++) WK_TRY(check_operand(rule, v->item[i], why));
  if (wk_made_by(v, &wk_op_dequantise)) return check_grid("input", v->producer, why);
  bool is_index = rule == &wk_int8_move_rule && !wk_is_float(v->type.dtype);
  bool is_number = rule == &wk_int8_table_rule && v->constant && wk_numel(NULL, &v->type) == 1;
  WK_REQUIRE(why, v->kind != WK_TENSOR || is_index || is_number, "its input is %s; needs int8" ADVICE,
             wk_dtype_name(v->type.dtype));
  return WICK_OK;
}

// All but that its result is quantised.
static wick_status check_node(const wk_graph *g, const wk_node *n, wick_error *why) {
  const wk_int8_rule *rule = rule_for(g, n);
  WK_REQUIRE(why, rule, "no cortex_m:: operator does its work");
  WK_TRY(rule->check(g, n, why));
  for (int i = 0; i < (wk_is_layer(n) ? 1 : n->in_count); i++) WK_TRY(check_operand(rule, n->in[i], why));
  return rule->check_numbers ? rule->check_numbers(g, n, why) : WICK_OK;
}

// Narrows `grid` to what a clamp with fixed bounds lets through.
static bool absorb_clamp(const wk_graph *g, const wk_node *clamp, wk_grid *grid) {
  double bounds[2] = {clamp->op == &wk_op_relu ? 0 : -INFINITY, INFINITY};
  for (int i = 1; i < clamp->in_count; i++)
    if (!wk_is_none(clamp->in[i]) && !wk_known_number(g, clamp->in[i], &bounds[i - 1])) return false;
  if (!(bounds[0] <= bounds[1])) return false;
  int32_t min = wk_step_of(bounds[0], *grid), max = wk_step_of(bounds[1], *grid);
  grid->min = min;
  grid->max = max;
  return true;
}

// Tells diffs what the integers stand for, past the changes of shape that no kernel may be left to do.
static void mark_meaning(wk_builder *b, wk_val q, wk_val meant, wk_grid grid, uint32_t first_new_id) {
  wk_val image = wk_made_channels_first(q);
  if (image) q = image;
  int varying = 0;
  for (int d = 0; d < meant->type.rank; d++) varying += wk_dim_is_symbolic(b->sym, meant->type.size[d]);
  if (varying > 1 && wk_made_by(q, &wk_op_view)) return; // then the view could not be undone
  while (wk_made_by(q, &wk_op_view)) q = q->producer->in[0];
  if (q->id < first_new_id || !meant->equals) return;
  q->rounds = wk_duplicate(b->job, &(wk_rounding){meant, grid.scale, grid.zero_point, image != NULL},
                           sizeof(wk_rounding));
}

// Returns how many operators it took, beside the conversions.
static size_t lower_quantised(wk_graph *g, wk_node *quantise) {
  wk_val floats = quantise->in[0], old = quantise->out[0];
  wk_node *n = floats->producer, *clamp = NULL;
  if (!n || check_grid("result", quantise, NULL) != WICK_OK) return 0;
  wk_grid grid = wk_grid_of(quantise);
  bool only_regrids = n->op == &wk_op_dequantise;
  if (wk_is_clamp(n) && n->in[0]->producer && n->in[0]->producer->op != &wk_op_dequantise) {
    clamp = n;
    n = clamp->in[0]->producer;
    if (!absorb_clamp(g, clamp, &grid)) return 0;
  }
  if ((only_regrids ? check_grid("input", n, NULL) : check_node(g, n, NULL)) != WICK_OK) return 0;
  uint32_t first_new_id = g->value_count;
  wk_builder *b = wk_open(g, quantise->region, quantise, only_regrids ? quantise : n, "lower to cortex-m");
  if (clamp) wk_also_replaces(b, clamp);
  wk_also_replaces(b, quantise);
  wk_val q = wk_regrid(b, only_regrids ? wk_integers_of(floats) : rule_for(g, n)->lower(b, n, grid), grid);
  wk_close(b, q);
  if (q->id >= first_new_id && q->producer) {
    q->type = old->type; // later nodes know the sizes by the old symbols
    q->equals = old->equals;
  }
  mark_meaning(b, q, floats, grid, first_new_id);
  old->replacement = q;
  return !only_regrids + (clamp != NULL);
}

static bool is_own(const wk_graph *g, const wk_node *n) {
  if (!n->signature) return false;
  if (n->op == &wk_op_view || strncmp(n->op->kernel, "cortex_m::", strlen("cortex_m::")) == 0) return true;
  return wk_is_int8_move(g, n) && n->out[0]->type.dtype == WICK_INT8;
}

// A node that passes its checks is left only if its result is wanted in float.
static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  if (is_own(g, n)) return WICK_OK;
  if (n->op == &wk_op_quantise || n->op == &wk_op_dequantise) return check_grid("tensor", n, why);
  return check_node(g, n, why);
}

typedef WK_VEC(wk_node *) node_list;
typedef struct {
  wk_job *job;
  node_list nodes;
} listing;

static void list_node(void *user, wk_node *n) {
  listing *l = user;
  WK_PUSH(l->job, l->nodes, n);
}

static node_list nodes_of(const wk_graph *g) {
  listing l = {g->job};
  wk_each_node(&g->body, list_node, &l);
  return l.nodes;
}

// Before the conversions are lowered, since the reasons go by them.
static void explain_the_rest(const wk_graph *g, wk_why_not *why_not) {
  node_list nodes = nodes_of(g);
  for (size_t i = 0; i < nodes.count; i++) {
    const wk_node *n = nodes.at[i];
    bool converts = n->op == &wk_op_quantise || n->op == &wk_op_dequantise;
    if (!n->signature || is_own(g, n) || (converts && check_grid("tensor", n, NULL) == WICK_OK)) continue;
    wick_error why = {"its result is used in float32; needs one that is only quantised to int8"};
    (void)supports(g, n, &why);
    char *advice = strstr(why.text, ADVICE);
    if (advice && why_not->delegated > 0) *advice = '\0'; // it has been followed
    WK_PUSH(g->job, why_not->refusals, (wk_refusal){n, NAME, wk_printf(g->job, "%s", why.text)});
  }
}

// An earlier backend's reason stays for what was lowered, but what needed no lowering is not left over.
static void drop_refusals_of_own(const wk_graph *g, wk_why_not *why_not) {
  size_t kept = 0;
  for (size_t i = 0; i < why_not->refusals.count; i++)
    if (!is_own(g, why_not->refusals.at[i].node)) why_not->refusals.at[kept++] = why_not->refusals.at[i];
  why_not->refusals.count = kept;
}

static void call_kernels(wk_graph *g, wk_why_not *why_not) {
  node_list nodes = nodes_of(g);
  drop_refusals_of_own(g, why_not);
  for (size_t i = 0; i < nodes.count; i++) {
    wk_node *n = nodes.at[i];
    if (n->op == &wk_op_quantise) why_not->delegated += lower_quantised(g, n);
    why_not->delegated += is_own(g, n) && n->op != &wk_op_view;
  }
  wk_tidy(g);
  wk_merge_moves(g);
  explain_the_rest(g, why_not);
  wk_rewrite(g, wk_cortex_m_last_rules);
}

const wk_backend wk_cortex_m_lowering = {NAME,
                                         wk_cortex_m_layout_rules,
                                         .supports = supports,
                                         .wants_int8 = wants_int8,
                                         .groups_refusals = true,
                                         .call_kernels = call_kernels};
