// Attention with one query in each lane. Scores and results are held transposed, so a softmax needs no sums
// across lanes, and keys and values are broadcast from plain rows.
#include "backends/cpu/run/kernels/attention.h"
#include "backends/cpu/run/kernels/copy.h"
#include "backends/cpu/run/kernels/vmath.h"

enum { SHARING_QUERIES = 512 }; // at most so many use one block of keys and values while it is in the cache
enum { MOST_TASKS = 1024 };

// A band's state is rows of BAND floats: these, then its scaled queries, then its results so far.
enum { MOST, SUM, KEPT, STATE_ROWS };

// to[r] = the sum over k of x[r][k] band[k], for rows r of BAND floats.
typedef struct {
  const float *x, *band;
  int64_t x_stride, depth;
  float *to;
  const float *kept; // if not NULL, `to` times this is added
} product;

// Scoring reads x by rows, and mixing by columns.
WK_INLINE void tile(bool mixing, int rows, int vectors, const product *p, int64_t first) {
  const int64_t row_step = mixing ? 1 : p->x_stride, depth_step = mixing ? p->x_stride : 1;
  const float *x = p->x + first * row_step, *band = p->band;
  float *to = p->to + first * BAND;
  vf32 sums[TILE_ROWS][2];
  WK_EACH(i, rows, WK_EACH(j, vectors, sums[i][j] = v_splat(0)));
  _Pragma("GCC unroll 4") for (int64_t k = p->depth; k > 0; k--, x += depth_step, band += BAND) {
    vf32 b[2];
    WK_EACH(j, vectors, b[j] = v_load(band + j * VL));
    WK_EACH(i, rows, vf32 a = v_splat(x[i * row_step]);
            WK_EACH(j, vectors, sums[i][j] = v_accumulate(sums[i][j], a, b[j])));
  }
  if (mixing && p->kept)
    WK_EACH(j, vectors, vf32 kept = v_load(p->kept + j * VL);
            WK_EACH(i, rows, sums[i][j] = v_accumulate(sums[i][j], v_load(to + i * BAND + j * VL), kept)));
  WK_EACH(i, rows, WK_EACH(j, vectors, v_store(to + i * BAND + j * VL, sums[i][j])));
}

typedef void tiles_fn(const product *p, int64_t first, int64_t end);
#define TILES(name, mixing, rows, vectors)                                                                \
  static void name(const product *p, int64_t first, int64_t end) {                                        \
    const product own = *p;                                                                               \
    for (; first < end && (rows) <= TILE_ROWS; first += (rows)) tile(mixing, rows, vectors, &own, first); \
  }
#define HEIGHT(rows)                         \
  TILES(score_narrow_##rows, false, rows, 1) \
  TILES(score_wide_##rows, false, rows, 2)   \
  TILES(mix_narrow_##rows, true, rows, 1)    \
  TILES(mix_wide_##rows, true, rows, 2)
WK_EACH_HEIGHT(HEIGHT)

static void multiply(bool mixing, bool wide, const product *p, int64_t rows) {
#define ENTRY(rows) {{score_narrow_##rows, score_wide_##rows}, {mix_narrow_##rows, mix_wide_##rows}},
  static tiles_fn *const by_height[][2][2] = {WK_EACH_HEIGHT(ENTRY)};
  int tiles = ((int)rows + TILE_ROWS - 1) / TILE_ROWS, height = (int)rows / tiles;
  int split = (int)rows % tiles * (height + 1);
  if (split) by_height[height][mixing][wide](p, 0, split);
  by_height[height - 1][mixing][wide](p, split, rows);
}

static vf32 highest_score(const float *scores, int64_t keys, vf32 before) {
  vf32 most[V_ABREAST];
  WK_EACH(i, V_ABREAST, most[i] = before);
  int64_t s = 0;
  for (; s + V_ABREAST <= keys; s += V_ABREAST)
    WK_EACH(i, V_ABREAST, most[i] = v_at_least(most[i], v_load(scores + (s + i) * BAND)));
  for (; s < keys; s++) most[0] = v_at_least(most[0], v_load(scores + s * BAND));
  return v_at_least(v_at_least(most[0], most[1]), v_at_least(most[2], most[3]));
}

WK_INLINE vf32 weigh_some(int count, float *scores, vf32 shift, vf32 sum) {
  vf32 v[V_ABREAST];
  WK_EACH(i, count, v[i] = v_load(scores + i * BAND) - shift);
  v_exp_of_negatives(v, count);
  WK_EACH(i, count, v_store(scores + i * BAND, v[i]); sum += v[i]);
  return sum;
}

// Turns one vector's scores into weights, relative to the maximum so far.
static void weigh(float *scores, int64_t keys, float *state) {
  vf32 before = v_load(state + (ptrdiff_t)MOST * BAND), most = highest_score(scores, keys, before);
  vf32 shift = v_select(most == -INFINITY, v_splat(0), most), kept = before - shift, sum = v_splat(0);
  v_exp_of_negatives(&kept, 1);
  int64_t s = 0;
  for (; s + V_ABREAST <= keys; s += V_ABREAST) sum = weigh_some(V_ABREAST, scores + s * BAND, shift, sum);
  for (; s < keys; s++) sum = weigh_some(1, scores + s * BAND, shift, sum);
  v_store(state + (ptrdiff_t)MOST * BAND, most);
  v_store(state + (ptrdiff_t)KEPT * BAND, kept);
  v_store(state + (ptrdiff_t)SUM * BAND, v_fma(v_load(state + (ptrdiff_t)SUM * BAND), kept, sum));
}

// ---- Spans ----

// Which of a patch's keys each query sees, counted from the patch's first.
typedef struct {
  float begin[BAND], end[BAND], averaged[BAND];
  int64_t clear_begin, clear_end; // all its queries see these
} edges;

static bool has_spans(const wk_cpu_head *h) {
  return h->params->causal || !wk_cpu_is_absent(&h->call->in[FIRST]) || !wk_cpu_is_absent(&h->call->in[LAST]);
}

// Drops the keys at either end that are in no query's span.
static void trim_to_spans(const wk_cpu_head *h, wk_cpu_patch *patch, wk_cpu_span *spans) {
  wk_cpu_span all = {0};
  for (int64_t i = 0; i < patch->queries; i++)
    wk_cpu_cover(&all, spans[i] = wk_cpu_span_of(h->call, h->batch, patch->query + i));
  int64_t end = wk_cpu_min(all.end, patch->key + patch->keys);
  patch->key = wk_cpu_max(patch->key, all.begin);
  patch->keys = wk_cpu_max(0, end - patch->key);
}

static edges edges_of(const wk_cpu_patch *patch, const wk_cpu_span *spans) {
  edges e = {.clear_end = patch->keys};
  for (int64_t i = 0; i < patch->queries; i++) {
    int64_t begin = wk_cpu_max(0, spans[i].begin - patch->key),
            end = wk_cpu_min(patch->keys, spans[i].end - patch->key);
    e.begin[i] = (float)begin;
    e.end[i] = (float)end;
    e.averaged[i] = spans[i].averaged;
    e.clear_begin = wk_cpu_max(e.clear_begin, begin);
    e.clear_end = wk_cpu_min(e.clear_end, spans[i].averaged ? 0 : end);
  }
  return e;
}

static void hide_outside_spans(const wk_cpu_patch *patch, const wk_cpu_span *spans, float *scores) {
  edges e = edges_of(patch, spans);
  for (int64_t j = 0; j < patch->queries; j += VL) {
    vf32 begin = v_load(e.begin + j), end = v_load(e.end + j);
    vi32 scored = v_load(e.averaged + j) == 0;
    for (int64_t k = 0; k < patch->keys; k++) {
      if (k == e.clear_begin && k < e.clear_end) k = e.clear_end;
      if (k == patch->keys) break;
      vf32 key = v_splat((float)k), score = (vf32)((vi32)v_load(scores + k * BAND + j) & scored);
      v_store(scores + k * BAND + j, v_select((key >= begin) & (key < end), score, v_splat(-INFINITY)));
    }
  }
}

// ---- Bands ----

typedef struct {
  const wk_cpu_call *call;
  wk_cpu_span keys; // that any query sees
  int64_t bands; // of a head. The few queries that may be left after them go one at a time
} plan;

// A thread's workspace.
typedef struct {
  wk_cpu_head head;
  wk_cpu_span in_use;
  float *scores, *keys, *values, *states;
  int64_t value_stride, state_floats, bands; // how many states there is room for
} bench;

static bench bench_in(const plan *p, float *workspace) {
  bench b = {wk_cpu_head_of(p->call, 0), p->keys, workspace};
  // An odd number of lines spreads a column of values over all the cache's sets.
  b.value_stride = wk_cpu_round_up(b.head.width, (int64_t)2 * LINE) + LINE;
  b.state_floats = (STATE_ROWS + b.head.depth + b.head.width) * BAND;
  b.keys = b.scores + (ptrdiff_t)KEY_BLOCK * BAND;
  b.values = b.keys + wk_cpu_round_up(KEY_BLOCK * b.head.depth, LINE);
  b.states = b.values + KEY_BLOCK * b.value_stride;
  b.bands =
      wk_cpu_min(SHARING_QUERIES / BAND, (workspace + WK_CPU_WORKSPACE_FLOATS - b.states) / b.state_floats);
  return b;
}
_Static_assert((2 * WK_CPU_MAX_HEAD + 2 * LINE + BAND) * (KEY_BLOCK + BAND) <= WK_CPU_WORKSPACE_FLOATS,
               "there is room for a band at least");

static int64_t queries_in_band(const wk_cpu_head *h, int64_t band) {
  return wk_cpu_min(BAND, h->queries - band * BAND);
}

// Lanes past the last query repeat it.
static void start_band(const bench *b, int64_t band, float *state) {
  const wk_cpu_head *h = &b->head;
  int64_t stride = h->call->in[QUERY].stride[2], count = queries_in_band(h, band);
  float scale = h->params->scale;
  WK_EACH(j, 2, v_store(state + (ptrdiff_t)MOST * BAND + j * VL, v_splat(-INFINITY));
          v_store(state + (ptrdiff_t)SUM * BAND + j * VL, v_splat(0)));
  for (int64_t row = 0; row < count; row += VL) {
    const float *from = h->query + (band * BAND + row) * stride;
    float *to = state + (ptrdiff_t)STATE_ROWS * BAND + row;
    int64_t last = count - row - 1;
    WK_EACH_VECTOR(h->depth, {
      vf32 v[VL];
      WK_EACH(j, VL, v[j] = v_load_up_to(from + wk_cpu_min(j, last) * stride + i, lanes) * scale);
      v_transpose(v);
      WK_EACH(j, VL, if (j < lanes) v_store(to + (i + j) * BAND, v[j]));
    });
  }
}

// `started` says whether any key has been mixed in.
static void finish_band(const bench *b, int64_t band, float *state, bool started) {
  const wk_cpu_head *h = &b->head;
  int64_t stride = h->call->out->stride[2], count = queries_in_band(h, band);
  float *mixed = state + (STATE_ROWS + h->depth) * BAND;
  if (!started) memset(mixed, 0, (size_t)h->width * BAND * sizeof *mixed);
  for (int64_t row = 0; row < count; row += VL) {
    vf32 sum = v_load(state + (ptrdiff_t)SUM * BAND + row);
    vf32 scale = v_select(sum == 0, sum, 1 / sum); // a query that sees nothing gives zeros
    float *to = h->y + (band * BAND + row) * stride;
    WK_EACH_VECTOR(h->width, {
      vf32 v[VL];
      WK_EACH(j, VL, v[j] = j < lanes ? v_load(mixed + (i + j) * BAND + row) * scale : scale);
      v_transpose(v);
      WK_EACH(j, VL, if (row + j < count) v_store_up_to(to + j * stride + i, v[j], lanes));
    });
  }
}

// Rows that are far apart would crowd a few cache sets.
static void fetch_block(const bench *b, int64_t first, int64_t count) {
  const wk_cpu_head *h = &b->head;
  int64_t key_stride = h->call->in[KEY].stride[2], value_stride = h->call->in[VALUE].stride[2];
  wk_cpu_copy_matrix((wk_cpu_matrix){b->keys, h->depth, 1},
                     (wk_cpu_matrix){(float *)h->key + first * key_stride, key_stride, 1}, count, h->depth,
                     sizeof(float));
  wk_cpu_copy_matrix((wk_cpu_matrix){b->values, b->value_stride, 1},
                     (wk_cpu_matrix){(float *)h->value + first * value_stride, value_stride, 1}, count,
                     h->width, sizeof(float));
}

WK_INLINE void prefetch_rows(const float *rows, int64_t stride, int64_t width, int64_t first, int64_t end) {
  for (int64_t row = first; row < end; row++)
    for (int64_t at = 0; at < width; at += LINE) wk_cpu_prefetch_at(rows, row * stride + at);
}

// Each of `parts` bands asks for its share of the block that starts at key `next`.
WK_INLINE void prefetch_block(const bench *b, int64_t next, int64_t parts, int64_t part) {
  const wk_cpu_head *h = &b->head;
  int64_t share = wk_cpu_div_up(KEY_BLOCK, parts), first = next + part * share;
  int64_t end = wk_cpu_min(b->in_use.end, first + share);
  prefetch_rows(h->key, h->call->in[KEY].stride[2], h->depth, first, end);
  prefetch_rows(h->value, h->call->in[VALUE].stride[2], h->width, first, end);
}

// Returns whether the band sees any of the block, which is fetched when the first band does.
static bool attend_patch(const bench *b, const wk_cpu_patch *block, bool *fetched, float *state, bool started) {
  const wk_cpu_head *h = &b->head;
  wk_cpu_patch patch = *block;
  wk_cpu_span spans[BAND];
  bool spanned = has_spans(h), wide = patch.queries > VL;
  if (spanned) trim_to_spans(h, &patch, spans);
  bool masked = wk_cpu_visible_keys(h, &patch);
  if (patch.keys == 0) return false;
  if (!*fetched) fetch_block(b, block->key, block->keys);
  *fetched = true;

  int64_t skipped = patch.key - block->key;
  float *query = state + (ptrdiff_t)STATE_ROWS * BAND;
  multiply(false, wide, &(product){b->keys + skipped * h->depth, query, h->depth, h->depth, b->scores},
           patch.keys);
  if (h->params->cap != 0) wk_cpu_cap_scores(h->params, b->scores, patch.keys * BAND);
  if (masked) wk_cpu_add_mask_band(h, &patch, b->scores);
  if (spanned) hide_outside_spans(&patch, spans, b->scores);
  for (int64_t j = 0; j <= wide; j++) weigh(b->scores + j * VL, patch.keys, state + j * VL);
  multiply(true, wide,
           &(product){b->values + skipped * b->value_stride, b->scores, b->value_stride, patch.keys,
                      query + h->depth * BAND, started ? state + (ptrdiff_t)KEPT * BAND : NULL},
           h->width);
  return true;
}

// A band is started just before its first block and finished just after its last, while it is in the cache.
static void attend_bands(const bench *b, int64_t first, int64_t count) {
  const wk_cpu_head *h = &b->head;
  int64_t in_use = b->in_use.end - b->in_use.begin, blocks = wk_cpu_max(1, wk_cpu_div_up(in_use, KEY_BLOCK));
  bool started[SHARING_QUERIES / BAND] = {false};
  for (int64_t block = 0; block < blocks; block++) {
    int64_t key = b->in_use.begin + wk_cpu_cut(in_use, blocks, block);
    int64_t end = b->in_use.begin + wk_cpu_cut(in_use, blocks, block + 1);
    bool fetched = false;
    for (int64_t i = 0, band = first; i < count; i++, band++) {
      float *state = b->states + (blocks > 1 ? i : 0) * b->state_floats;
      if (block == 0) start_band(b, band, state);
      if (fetched) prefetch_block(b, end, count - 1, i - 1);
      wk_cpu_patch patch = {band * BAND, queries_in_band(h, band), key, end - key};
      started[i] |= attend_patch(b, &patch, &fetched, state, started[i]);
      if (block == blocks - 1) finish_band(b, band, state, started[i]);
    }
  }
}

static void attend(const void *user, int64_t begin, int64_t end, float *workspace) {
  const plan *p = user;
  bench b = bench_in(p, workspace);
  for (int64_t count; begin < end; begin += count) {
    int64_t first = begin % p->bands, left = wk_cpu_min(end - begin, p->bands - first);
    count = wk_cpu_div_up(left, wk_cpu_div_up(left, b.bands));
    b.head = wk_cpu_head_of(p->call, begin / p->bands);
    attend_bands(&b, first, count);
    for (int64_t query = p->bands * BAND; first + count == p->bands && query < b.head.queries; query++)
      wk_cpu_attend_one(&b.head, query, workspace);
  }
}

void wk_cpu_attend_in_bands(const wk_cpu_call *c, wk_cpu_span keys, double cycles) {
  int64_t heads = wk_cpu_leading_count(c->out, 2);
  plan p = {c, keys, wk_cpu_div_up(c->out->type.size[2] - MOST_SINGLE_QUERIES, BAND)};
  // Long work is cut wherever that costs nothing, so that no thread waits long for another's last task.
  int64_t tasks = wk_cpu_task_count(c, cycles),
          free_cuts = heads * wk_cpu_div_up(p.bands, SHARING_QUERIES / BAND);
  wk_cpu_in_tasks(c, heads * p.bands,
                  tasks > 1 && free_cuts >= 2 * tasks ? wk_cpu_min(free_cuts, MOST_TASKS) : tasks, attend, &p);
}
