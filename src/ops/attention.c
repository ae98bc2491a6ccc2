// softmax(scale * query key^T + mask) value, a block of keys at a time, so that the scores are never stored.
//
// query [..., heads, L, E], key [..., kv heads, S, E] and value [..., kv heads, S, V] have one rank and the
// same batch. Each key head serves a run of query heads. The mask broadcasts to [..., heads, L, S]: false hides
// a key, and a float is added. With is_causal, query i sees keys 0 to i. A query that sees no key gives zeros.
//
// first_key and last_key, int64 that broadcast to [..., heads, L, 1], hide the keys outside each query's span,
// by adding hidden_score, or -inf without one. With a cap, a score is cap tanh(score / cap) before it is
// masked.
#include "ops/attention.h"

#include <math.h>

#include "ops/batch.h"
#include "ops/tile.h"

// Values wider than this many tiles take several passes over the keys.
enum { VALUE_TILES = 4 };

typedef struct {
  wk_tensor out, query, key_columns, value, mask;
  wk_tensor bounds[2]; // the first and last key of each query
  bool masked, causal, bounded[2];
  wk_real scale, hidden, cap;
} head;

// The softmax so far of a tile's queries: every sum is relative to its row's top score.
typedef struct {
  wk_real top[WK_TILE_ROWS], total[WK_TILE_ROWS];
  wk_tile sums[VALUE_TILES];
  int count;
} progress;

static wick_status check_mask(wk_call *c, int which, wk_type scores) {
  if (c->arg[which].kind != WK_TENSOR) return WICK_OK;
  const wk_type *mask = &c->arg[which].tensor.type;
  if (which != MASK) {
    scores.size[scores.rank - 1] = 1;
    WK_TRY(wk_expect_dtype(c, "a bound on the keys", mask, WICK_INT64));
  } else if (mask->dtype != WICK_BOOL) {
    WK_TRY(wk_expect_floats(c, "a mask that is not bool", mask));
  }
  wk_type wide = scores;
  WK_TRY(wk_broadcast(c->sym, &wide, mask, c->err));
  return wk_expect_sizes(c, "the mask", &wide, &scores);
}

static wick_status attention_shape(wk_call *c) {
  wk_type type = c->arg[QUERY].tensor.type, wanted = type;
  const wk_type *key = &c->arg[KEY].tensor.type, *value = &c->arg[VALUE].tensor.type;
  int last = type.rank - 1;
  WK_TRY(wk_expect_floats(c, "the query", &type));
  WK_TRY(wk_expect_rank(c, "the query", &type, 2, WK_MAX_RANK));
  WK_TRY(wk_expect_rank(c, "the key", key, type.rank, type.rank));
  WK_TRY(wk_expect_rank(c, "the value", value, type.rank, type.rank));
  WK_TRY(wk_expect_dtype(c, "the key", key, type.dtype));
  WK_TRY(wk_expect_dtype(c, "the value", value, type.dtype));
  if (type.rank > 2) {
    wk_dim heads = type.size[last - 2], shared = key->size[last - 2];
    WK_REQUIRE(
        c->err,
        heads == shared || (shared != 0 && wk_dim_may_equal(c->sym, wk_dim_mod(c->sym, heads, shared), 0)),
        "%s query heads cannot share %s key heads", wk_dim_text(c->sym, heads).text,
        wk_dim_text(c->sym, shared).text);
    wanted.size[last - 2] = shared;
  }
  wanted.size[last - 1] = key->size[last - 1];
  WK_TRY(wk_expect_sizes(c, "the key", key, &wanted));
  wanted.size[last] = value->size[last];
  WK_TRY(wk_expect_sizes(c, "the value", value, &wanted));
  type.size[last] = key->size[last - 1];
  WK_TRY(check_mask(c, MASK, type));
  WK_TRY(check_mask(c, FIRST_KEY, type));
  WK_TRY(check_mask(c, LAST_KEY, type));
  type.size[last] = value->size[last];
  return wk_set_result(c, 0, &type);
}

static int64_t bound_of(const head *h, int end, int64_t query) {
  if (!h->bounded[end]) return end ? INT64_MAX : 0;
  return wk_load_int(WICK_INT64, h->bounds[end].data, query * h->bounds[end].stride[0]);
}

static wk_real masked_score(const head *h, wk_real product, int64_t query, int64_t key) {
  if (h->causal && key > query) return -INFINITY;
  wk_real score = h->cap != 0 ? h->cap * tanh(product * h->scale / h->cap) : product * h->scale;
  if (key < bound_of(h, 0, query) || key > bound_of(h, 1, query)) score += h->hidden;
  if (!h->masked) return score;
  wk_real mask =
      wk_load_real(h->mask.type.dtype, h->mask.data, query * h->mask.stride[0] + key * h->mask.stride[1]);
  if (h->mask.type.dtype == WICK_BOOL) mask = mask != 0 ? 0 : -INFINITY;
  return score + mask;
}

// Turns row `i` of `scores` into weights, and brings what was summed before to the same top score.
static void weigh_row(progress *p, wk_tile *scores, int i) {
  wk_real *row = scores->real[i], top = p->top[i];
  for (int j = 0; j < scores->columns; j++) top = row[j] > top ? row[j] : top;
  if (top > p->top[i]) {
    wk_real shrink = exp(p->top[i] - top);
    p->top[i] = top;
    p->total[i] *= shrink;
    for (int t = 0; t < p->count; t++)
      for (int j = 0; j < WK_TILE_COLUMNS; j++) p->sums[t].real[i][j] *= shrink;
  }
  for (int j = 0; j < scores->columns; j++) {
    row[j] = row[j] == -INFINITY ? 0 : exp(row[j] - top);
    p->total[i] += row[j];
  }
}

static void add_keys(progress *p, const head *h, int64_t query, int64_t key, int64_t end, int64_t column) {
  wk_tile scores;
  wk_tile_start(&scores, h->query.type.dtype, p->sums[0].rows, end - key);
  wk_tile_add_matrices(&scores, &h->query, query, &h->key_columns, key);
  float narrow[WK_TILE_ROWS][WK_TILE_COLUMNS];
  for (int i = 0; i < scores.rows; i++) {
    for (int j = 0; j < scores.columns; j++)
      scores.real[i][j] = masked_score(h, scores.real[i][j], query + i, key + j);
    weigh_row(p, &scores, i);
    for (int j = 0; j < scores.columns; j++) narrow[i][j] = (float)scores.real[i][j];
  }
  wk_tensor weights = {{WICK_FLOAT32, 2, {scores.rows, scores.columns}}, {WK_TILE_COLUMNS, 1}, narrow};
  if (h->value.type.dtype == WICK_FLOAT64) {
    weights.type.dtype = WICK_FLOAT64;
    weights.data = scores.real;
  }
  wk_tensor values = wk_narrow(&h->value, 0, key, scores.columns);
  for (int t = 0; t < p->count; t++)
    wk_tile_add_matrices(&p->sums[t], &weights, 0, &values, column + (int64_t)t * WK_TILE_COLUMNS);
}

// Fills the block of the output that starts at (query, column).
static void attend(const head *h, int64_t query, int64_t column) {
  const wk_tensor *out = &h->out;
  progress p = {.count = 0};
  for (int64_t at = column; p.count < VALUE_TILES && at < out->type.size[1]; at += WK_TILE_COLUMNS)
    wk_tile_start(&p.sums[p.count++], h->query.type.dtype, out->type.size[0] - query, out->type.size[1] - at);
  for (int i = 0; i < WK_TILE_ROWS; i++) p.top[i] = -INFINITY;
  int64_t end = h->value.type.size[0];
  if (h->causal && query + WK_TILE_ROWS < end) end = query + WK_TILE_ROWS;
  for (int64_t key = 0; key < end; key += WK_TILE_COLUMNS) add_keys(&p, h, query, key, end, column);
  for (int t = 0; t < p.count; t++, column += WK_TILE_COLUMNS)
    for (int i = 0; i < p.sums[t].rows; i++)
      for (int j = 0; j < p.sums[t].columns; j++)
        wk_store_real(out->type.dtype, out->data, (query + i) * out->stride[0] + (column + j) * out->stride[1],
                      p.total[i] == 0 ? 0 : p.sums[t].real[i][j] / p.total[i]);
}

static wick_status attention_run(wk_call *c) {
  const wk_tensor *out = &c->out[0].tensor, *query = &c->arg[QUERY].tensor, *key = &c->arg[KEY].tensor;
  if (wk_is_empty(out)) return WICK_OK;
  int last = out->type.rank - 1;
  int64_t depth = query->type.size[last];
  head h = {.masked = c->arg[MASK].kind == WK_TENSOR, .causal = c->arg[IS_CAUSAL].i != 0};
  h.scale = c->arg[SCALE].kind == WK_FLOAT ? c->arg[SCALE].f : 1 / sqrt(depth > 0 ? (wk_real)depth : 1);
  h.hidden = c->arg[HIDDEN_SCORE].kind == WK_FLOAT ? (wk_real)c->arg[HIDDEN_SCORE].f : -INFINITY;
  h.cap = c->arg[CAP].kind == WK_FLOAT ? (wk_real)c->arg[CAP].f : 0;
  wk_type scores = out->type;
  wk_tensor bounds[2];
  for (int end = 0; end < 2; end++) {
    h.bounded[end] = c->arg[FIRST_KEY + end].kind == WK_TENSOR;
    bounds[end] = h.bounded[end] ? wk_stretch(&c->arg[FIRST_KEY + end].tensor, &scores) : *out;
  }
  scores.size[last] = key->type.size[last - 1];
  wk_tensor keys = wk_swap_dims(key, last - 1, last);
  wk_tensor mask = h.masked ? wk_stretch(&c->arg[MASK].tensor, &scores) : *out;
  for (wk_batch at = wk_batch_of(&out->type, last - 1); at.more; wk_batch_next(&at)) {
    wk_batch shared = at;
    if (last > 1) shared.index[last - 2] /= out->type.size[last - 2] / key->type.size[last - 2];
    h.out = wk_batch_item(&at, out, 2);
    h.query = wk_batch_item(&at, query, 2);
    h.mask = wk_batch_item(&at, &mask, 2);
    for (int end = 0; end < 2; end++) h.bounds[end] = wk_batch_item(&at, &bounds[end], 2);
    h.key_columns = wk_batch_item(&shared, &keys, 2);
    h.value = wk_batch_item(&shared, &c->arg[VALUE].tensor, 2);
    for (int64_t row = 0; row < h.out.type.size[0]; row += WK_TILE_ROWS)
      for (int64_t column = 0; column < h.out.type.size[1]; column += (int64_t)VALUE_TILES * WK_TILE_COLUMNS)
        attend(&h, row, column);
  }
  return WICK_OK;
}

const wk_op wk_op_attention = {"aten::scaled_dot_product_attention", "wick::attention.out",
                               "(Tensor query, Tensor key, Tensor value, Tensor? attn_mask=None, "
                               "bool is_causal=False, float? scale=None, Tensor? first_key=None, "
                               "Tensor? last_key=None, float? hidden_score=None, float? cap=None) -> Tensor",
                               attention_shape, attention_run};
