// Softmax, and attention in integers. In float, attention comes in the pieces that its decomposition gives.
#include <math.h>

#include "backends/tosa/lower/recipe.h"
#include "ops/attention.h"

// The longest rows, and the deepest heads, whose sums stay within int32.
enum { LONGEST_ROW = 1 << 16, MOST_KEYS = 1 << 14, DEEPEST_HEAD = 1 << 12 };
enum { LARGEST_SCORE = 1 << 28, LOWEST_SCORE = -(1 << 30) };

static unsigned dim_of(const tosa_call *c) { return 1U << tosa_dim(c->n->in[1], c->n->in[0]->type.rank); }

static tosa_view float_softmax(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0), below = tosa_sub(x, tosa_reduce(TOSA_REDUCE_MAX, x, dim_of(c)));
  tosa_view powers = tosa_unary(TOSA_EXP, below), total = tosa_reduce(TOSA_REDUCE_SUM, powers, dim_of(c));
  if (c->n->op == &wk_op_log_softmax) return tosa_sub(below, tosa_unary(TOSA_LOG, total));
  return tosa_mul(powers, tosa_unary(TOSA_RECIPROCAL, total));
}

// One byte, from bit `low`, of largest * exp(-distance * step), less 128. `index` is 127 - distance.
static tosa_view exponential_byte(tosa_view index, double step, int largest, int low) {
  int8_t entries[TOSA_TABLE_SIZE];
  for (int i = 0; i < TOSA_TABLE_SIZE; i++) {
    unsigned power = (unsigned)nearbyintf((float)largest * (float)exp((i - UINT8_MAX) * step));
    entries[i] = (int8_t)((int)(power >> low & UINT8_MAX) + INT8_MIN);
  }
  return tosa_on_grid(tosa_table(index, entries), 1, INT8_MIN);
}

// The powers have 15 bits, from two tables of bytes, so that a long tail of small ones still counts.
static tosa_view integer_softmax(const tosa_call *c) {
  enum { LARGEST = (1 << 15) - 1, DROPPED_BITS = 16 };
  tosa_view x = tosa_in(c, 0), largest = tosa_reduce(TOSA_REDUCE_MAX, x, dim_of(c));
  tosa_view index = tosa_convert(tosa_sub(tosa_convert(x, 0), tosa_convert(largest, 0)), INT8_MAX);
  tosa_view high = tosa_widen(exponential_byte(index, x.scale, LARGEST, 8), 0x1p-8);
  tosa_view powers = tosa_add(high, tosa_widen(exponential_byte(index, x.scale, LARGEST, 0), 1));
  tosa_view inverse = tosa_integer_reciprocal(tosa_reduce(TOSA_REDUCE_SUM, powers, dim_of(c)));
  return tosa_on_grid(tosa_mul_shift(powers, inverse, DROPPED_BITS),
                      ldexp(1 / TOSA_RECIPROCAL_UNIT, DROPPED_BITS), 0);
}

static wick_status check_softmax(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g;
  const wk_type *type = &n->in[0]->type;
  int64_t length = tosa_reduced_count(type, 1U << tosa_dim(n->in[1], type->rank));
  WK_REQUIRE_SUPPORT(why, !is_integer || length <= LONGEST_ROW,
                     "a row has %lld elements; the limit in int32 is %d (return the logits instead)",
                     (long long)length, LONGEST_ROW);
  return WICK_OK;
}

// ---- Attention. Its scores stay in int32, so they need no calibration, and a mask costs them no range ----

// Gives each query head its own copy of the head that it shares.
static tosa_view for_each_head(const tosa_call *c, int which) {
  tosa_view x = tosa_as_int8(tosa_in(c, which));
  int rank = x.type.rank;
  if (rank < 3) return x;
  wk_type type = x.type;
  int64_t matrix = type.size[rank - 2] * type.size[rank - 1], matrices = tosa_count(x) / matrix;
  int64_t copies = c->n->in[QUERY]->type.size[rank - 3] / type.size[rank - 3];
  if (copies == 1) return x;
  type.size[rank - 3] *= copies;
  return tosa_reshape(tosa_tile(TOSA_RESHAPED(x, matrices, matrix), (int64_t[]){matrices, copies * matrix}),
                      type.size, rank);
}

static tosa_view causal_mask(tosa_view scores) {
  int64_t queries = scores.type.size[scores.type.rank - 2], keys = scores.type.size[scores.type.rank - 1];
  void *data;
  tosa_tensor *mask = tosa_new_constant(scores.w, &(wk_type){WICK_BOOL, 2, {queries, keys}}, &data);
  for (int64_t i = 0; i < queries * keys; i++) ((uint8_t *)data)[i] = i % keys <= i / keys;
  return tosa_row_major(scores.w, mask, &mask->type);
}

static tosa_view hide(tosa_view scores, tosa_view visible) {
  return tosa_select(visible, scores, tosa_number(scores.w, WICK_INT32, LOWEST_SCORE));
}

static tosa_view within(tosa_view x, double limit) {
  return tosa_with_number(TOSA_MINIMUM, tosa_with_number(TOSA_MAXIMUM, x, -limit), limit);
}

// A mask's numbers may be huge, and are cut down to what still hides a key. The scores keep their grid.
static tosa_view add_mask(tosa_view scores, tosa_view mask) {
  if (tosa_is_constant(mask)) {
    mask = within(tosa_widen(mask, scores.scale), LARGEST_SCORE);
  } else {
    mask.scale = fmin(mask.scale, scores.scale * LARGEST_SCORE / TOSA_TABLE_SIZE);
    mask = tosa_widen(mask, scores.scale);
  }
  return tosa_on_grid(tosa_add(scores, mask), scores.scale, 0);
}

static tosa_view scores_of(const tosa_call *c) {
  const wk_val *in = c->n->in;
  tosa_view query = tosa_as_int8(tosa_in(c, QUERY)), key = for_each_head(c, KEY);
  int rank = query.type.rank;
  tosa_view scores = tosa_matmul(query, tosa_swap(key, rank - 2, rank - 1));
  scores.scale *= wk_is_none(in[SCALE]) ? 1 / sqrt((double)query.type.size[rank - 1]) : tosa_real(in[SCALE]);
  if (!wk_is_none(in[MASK]))
    scores = (in[MASK]->type.dtype == WICK_BOOL ? hide : add_mask)(scores, tosa_in(c, MASK));
  return in[IS_CAUSAL]->i ? hide(scores, causal_mask(scores)) : scores;
}

// Each key's weight is 255 * exp(score - the row's largest), and the weighted values are divided by their sum.
static tosa_view integer_attention(const tosa_call *c) {
  enum { DROPPED_BITS = 30 };
  const double step = 1.0 / 40; // 255 of them reach a weight that rounds to 0
  tosa_view scores = scores_of(c), values = for_each_head(c, VALUE);
  unsigned keys = 1U << (scores.type.rank - 1);
  // A row that sees no key keeps its distance from this floor, and so gives zeros, as in PyTorch.
  tosa_view largest =
      tosa_with_number(TOSA_MAXIMUM, tosa_reduce(TOSA_REDUCE_MAX, scores, keys), -3.0 * LARGEST_SCORE);
  double farthest = fmin(ceil(UINT8_MAX * step / scores.scale), LARGEST_SCORE);
  tosa_view below =
      tosa_on_grid(tosa_with_number(TOSA_MAXIMUM, tosa_sub(scores, largest), -farthest), scores.scale, 0);
  wk_grid grid = {.scale = (float)step, .zero_point = INT8_MAX};
  tosa_view weights = exponential_byte(tosa_narrow_to(below, grid), step, UINT8_MAX, 0);
  tosa_view total =
      tosa_with_number(TOSA_MAXIMUM, tosa_reduce(TOSA_REDUCE_SUM, tosa_widen(weights, 1), keys), UINT8_MAX);
  tosa_view y = tosa_mul_shift(tosa_matmul(weights, values), tosa_integer_reciprocal(total), DROPPED_BITS);
  return tosa_on_grid(y, ldexp(values.scale / TOSA_RECIPROCAL_UNIT, DROPPED_BITS), 0);
}

static wick_status check_attention(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g, (void)is_integer;
  WK_REQUIRE_SUPPORT(why, wk_is_none(n->in[CAP]),
                     "its scores have a soft cap; the integer profile has none (leave it to the CPU)");
  WK_REQUIRE_SUPPORT(why, wk_is_none(n->in[FIRST_KEY]) && wk_is_none(n->in[LAST_KEY]),
                     "its mask is computed from positions; needs a mask of bools (pass it as an input)");
  const wk_type *key = &n->in[KEY]->type;
  int64_t keys = key->size[key->rank - 2], depth = key->size[key->rank - 1];
  WK_REQUIRE_SUPPORT(why, keys <= MOST_KEYS && depth <= DEEPEST_HEAD,
                     "it has %lld keys of %lld elements; the limits in int32 are %d and %d (attend in windows)",
                     (long long)keys, (long long)depth, MOST_KEYS, DEEPEST_HEAD);
  WK_REQUIRE_SUPPORT(why, wk_is_none(n->in[SCALE]) || tosa_real(n->in[SCALE]) > 0,
                     "the scale is %g; the integer profile needs one above 0 (scale the query instead)",
                     tosa_real(n->in[SCALE]));
  return WICK_OK;
}

const tosa_recipe tosa_softmax_recipes[] = {
    {&wk_op_softmax, float_softmax, integer_softmax, check_softmax},
    {&wk_op_log_softmax, float_softmax},
    {&wk_op_attention, NULL, integer_attention, check_attention, TOSA_BOOLS},
    {0},
};
