// What every node must meet, in each profile. A recipe checks what is particular to its operator.
#include <math.h>

#include "backends/tosa/lower/layer.h"

#define UNKNOWN_ADVICE " (write it with the operators that docs/arm.md lists, or leave it to the CPU)"

enum { WEIGHT = 1 };
enum { MOST_PARTS = 1024 }; // each part's dequantise checks the whole layer again

const tosa_recipe *tosa_recipe_for(const wk_node *n) {
  static const tosa_recipe *const tables[] = {
      tosa_convolution_recipes, tosa_product_recipes, tosa_binary_recipes,    tosa_activation_recipes,
      tosa_movement_recipes,    tosa_pool_recipes,    tosa_reduction_recipes, tosa_norm_recipes,
      tosa_softmax_recipes,     tosa_resize_recipes};
  for (size_t i = 0; i < WK_COUNT(tables); i++)
    for (const tosa_recipe *recipe = tables[i]; recipe->op; recipe++)
      if (recipe->op == n->op) return recipe;
  return NULL;
}

static wick_status check_sizes(const wk_graph *g, const wk_type *type, const char *role, wick_error *why) {
  WK_REQUIRE_SUPPORT(why, wk_type_is_static(g->sym, type),
                     "%s is %s, whose sizes vary; TOSA needs fixed sizes (export without dynamic_shapes)", role,
                     wk_type_text(g->sym, type).text);
  WK_REQUIRE_SUPPORT(why, type->rank <= TOSA_MAX_RANK,
                     "%s has rank %d; the limit is %d (merge dimensions that stay together)", role, type->rank,
                     TOSA_MAX_RANK);
  int64_t count = wk_numel(NULL, type), most = INT32_MAX / sizeof(int32_t);
  WK_REQUIRE_SUPPORT(why, count > 0, "%s is %s; TOSA needs at least 1 element (leave the empty tensor out)",
                     role, wk_type_text(NULL, type).text);
  WK_REQUIRE_SUPPORT(why, count <= most, "%s has %lld elements; the limit is %lld (use a smaller batch)", role,
                     (long long)count, (long long)most);
  return WICK_OK;
}

typedef struct {
  const wk_graph *g;
  const tosa_recipe *recipe;
  bool is_integer; // the profile
} checker;

static wick_status check_tensor(const checker *c, wk_val v, const char *role, wick_error *why) {
  WK_TRY(check_sizes(c->g, &v->type, role, why));
  wick_dtype dtype = v->type.dtype;
  unsigned flags = c->recipe->flags;
  if (dtype == WICK_FLOAT32 || (dtype == WICK_BOOL && flags & (TOSA_MOVES | TOSA_BOOLS))) return WICK_OK;
  if (dtype == WICK_INT8 && c->is_integer && flags & TOSA_MOVES) return WICK_OK;
  return wk_fail(why, WICK_UNSUPPORTED, "%s is %s; needs float32 (%s)", role, wk_dtype_name(dtype),
                 wk_is_float(dtype) ? "export model.float()"
                                    : "TOSA has no int64 and leaves overflow undefined: compute in floats");
}

// A number in the source, or any other constant that PyTorch converts to the dtype of the tensor that it meets.
static bool is_promoted(const wk_node *n, wk_val v) {
  wick_dtype other = n->in[v == n->in[0] && n->in_count > 1]->type.dtype;
  if (!v->constant || wk_is_complex(v->type.dtype)) return false;
  if (n->out[0]->type.dtype != WICK_BOOL) return n->out[0]->type.dtype == WICK_FLOAT32;
  return other == WICK_FLOAT32 && (v->type.dtype != WICK_FLOAT64 || v->type.rank == 0);
}

static wick_status check_operand(const checker *c, const wk_node *n, wk_val v, wick_error *why) {
  WK_REQUIRE_SUPPORT(why, !c->is_integer || v->count <= MOST_PARTS,
                     "it joins %d tensors; the limit is %d (join them in groups)", v->count, MOST_PARTS);
  for (int i = 0; v->kind == WK_LIST && i < v->count; i++) WK_TRY(check_operand(c, n, v->item[i], why));
  if (v->kind == WK_TENSOR && is_promoted(n, v)) return check_sizes(c->g, &v->type, "a constant", why);
  if (v->kind == WK_TENSOR) return check_tensor(c, v, "an operand", why);
  double number;
  WK_REQUIRE_SUPPORT(
      why,
      v->kind == WK_LIST || v->kind == WK_NONE || v->kind == WK_STRING || wk_known_number(c->g, v, &number),
      "an argument is computed at run time; TOSA needs a fixed number (make it a constant, or a tensor)");
  return WICK_OK;
}

static wick_status check_indices(const wk_graph *g, wk_val v, wick_error *why) {
  WK_TRY(check_sizes(g, &v->type, "the index", why));
  WK_REQUIRE_SUPPORT(why, v->constant || v->type.dtype == WICK_INT32,
                     "the index is %s; needs int32 (call .int() on it)", wk_dtype_name(v->type.dtype));
  return WICK_OK;
}

static wk_val indices_of(const tosa_recipe *recipe, const wk_node *n) {
  for (int i = n->in_count; recipe->flags & TOSA_INDEXED && i-- > 0;)
    if (n->in[i]->kind == WK_TENSOR) return n->in[i];
  return NULL;
}

static wick_status check_node(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  checker c = {g, tosa_recipe_for(n), is_integer};
  WK_REQUIRE_SUPPORT(why, c.recipe, "the backend does not know the operator %s" UNKNOWN_ADVICE, n->op->name);
  wk_val indices = indices_of(c.recipe, n);
  for (int i = 0; i < n->in_count; i++)
    WK_TRY(n->in[i] == indices ? check_indices(g, indices, why) : check_operand(&c, n, n->in[i], why));
  WK_TRY(check_tensor(&c, n->out[0], "the result", why));
  WK_REQUIRE_SUPPORT(why, is_integer ? c.recipe->in_integers : c.recipe->in_float,
                     "the backend has %s only in the %s profile" UNKNOWN_ADVICE, n->op->name,
                     is_integer ? "float" : "integer");
  return c.recipe->check ? c.recipe->check(g, n, is_integer, why) : WICK_OK;
}

wick_status wk_tosa_supports_float(const wk_graph *g, const wk_node *n, wick_error *why) {
  return check_node(g, n, false, why);
}

// ---- The integer profile ----

wick_status wk_tosa_could_be_integer(const wk_graph *g, const wk_node *n, wk_tosa_limits *limits,
                                     wick_error *why) {
  WK_TRY(check_node(g, n, true, why));
  return limits ? limits(g, n, why) : WICK_OK;
}

static wick_status check_grid(const wk_graph *g, const wk_node *n, wick_error *why) {
  wk_grid grid = wk_grid_of(n);
  WK_REQUIRE_SUPPORT(why, grid.dtype == WICK_INT8, "it is quantised to %s; needs int8 (use --quantize int8)",
                     wk_dtype_name(grid.dtype));
  WK_REQUIRE_SUPPORT(
      why, grid.scale > 0 && isfinite(grid.scale) && grid.zero_point == (int8_t)grid.zero_point,
      "its scale is %g and its zero point %d; needs a finite scale above 0 and an int8 zero point "
      "(calibrate again)",
      grid.scale, (int)grid.zero_point);
  return check_sizes(g, &n->out[0]->type, "the tensor", why);
}

static wick_status check_weight(const wk_node *n, wick_error *why) {
  wk_quantised_weight weight;
  WK_REQUIRE_SUPPORT(why, wk_is_quantised_weight(n->in[WEIGHT], &weight),
                     "the weight is float32; the integer profile needs an int8 constant (use --quantize int8)");
  WK_REQUIRE_SUPPORT(why, !weight.zero_points,
                     "the weight has zero points; needs a symmetric one (use --quantize int8)");
  WK_REQUIRE_SUPPORT(
      why, !weight.group,
      "the weight has a scale for each %lld values; needs one for each channel (use --quantize int8)",
      (long long)weight.group);
  return WICK_OK;
}

static wick_status check_quantised(const wk_graph *g, const wk_node *n, wk_val v, wick_error *why) {
  for (int i = 0; v->kind == WK_LIST && i < v->count; i++) WK_TRY(check_quantised(g, n, v->item[i], why));
  if (v->kind != WK_TENSOR || v->constant || !wk_is_float(v->type.dtype)) return WICK_OK;
  const wk_node *dequantise = wk_made_by(v, &wk_op_dequantise);
  WK_REQUIRE_SUPPORT(why, dequantise && dequantise->region == n->region && v->uses == 1,
                     "an operand is float32; the integer profile needs it quantised (use --quantize int8 "
                     "--calibrate DIR, and do not skip this layer)");
  return check_grid(g, dequantise, why);
}

static wick_status check_layer(const wk_graph *g, const tosa_layer *layer, wk_tosa_limits *limits,
                               wick_error *why) {
  const wk_node *n = layer->main;
  if (n) WK_TRY(wk_tosa_could_be_integer(g, n, limits, why));
  for (int i = 0; n && i < n->in_count; i++) WK_TRY(check_quantised(g, n, n->in[i], why));
  if (!n) WK_TRY(check_grid(g, layer->first, why));
  if (n && tosa_recipe_for(n)->flags & TOSA_WEIGHTED) WK_TRY(check_weight(n, why));
  WK_REQUIRE_SUPPORT(why, layer->quantise,
                     "the result is read as float32; the integer profile needs it quantised, and read only so "
                     "(use --quantize int8 --calibrate DIR)");
  return check_grid(g, layer->quantise, why);
}

wick_status wk_tosa_supports_integer(const wk_graph *g, const wk_node *n, wk_tosa_limits *limits,
                                     wick_error *why) {
  if (tosa_is_free_of_floats(n)) return wk_tosa_could_be_integer(g, n, limits, why);
  tosa_layer layer = tosa_layer_of(g, n);
  bool converts = n->op == &wk_op_quantise || n->op == &wk_op_dequantise;
  wick_error cause;
  if (layer.first && check_layer(g, &layer, limits, &cause) == WICK_OK) return WICK_OK;
  WK_REQUIRE_SUPPORT(
      why, layer.first || !converts,
      "it converts between float32 and int8 at the edge of the delegate; the integer profile has "
      "no floats, so the CPU does this");
  WK_REQUIRE_SUPPORT(why, n == layer.first || !layer.main, "it serves %s, which is refused: %s",
                     wk_node_name(layer.main), cause.text);
  return wk_fail(why, WICK_UNSUPPORTED, "%s", cause.text);
}

wick_status wk_tosa_is_worthwhile(const wk_partition *partition, wick_error *why) {
  for (size_t i = 0; i < partition->node_count; i++) {
    const wk_op *op = partition->nodes[i]->op;
    if (op != &wk_op_view && op != &wk_op_quantise && op != &wk_op_dequantise) return WICK_OK;
  }
  return wk_fail(why, WICK_UNSUPPORTED, "its partition would only reshape; needs a neighbour that computes");
}
