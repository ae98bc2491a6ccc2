// Attention for one query at a time, as in decoding. Vectors run along a key or a value, and the query heads
// that share a head of keys go through it together. Long spans are cut into parts, so that a few heads still
// occupy every thread; how they are cut depends on the spans alone.
#include "backends/cpu/run/kernels/attention.h"
#include "backends/cpu/run/kernels/vmath.h"

enum {
  ABREAST = 4, // keys, or vectors of a value, in a tile
  TILE_HEADS = 3,
  MOST_HEADS = 16, // in one pass
  BLOCK = 96, // keys
  LEAST_PART = 48, // keys
  MOST_PARTS = 8,
  ENOUGH_TASKS = 48,
};

// A head's softmax so far. Each is followed by its results so far.
typedef struct {
  float most, sum;
  float mixed[];
} tally;

// A workspace starts with a block's scores, and then has its thread's own tallies. The tallies of parts, which
// are merged when all are done, lie in the second half of the first workspace.
enum { SHARED_FLOATS = WK_CPU_WORKSPACE_FLOATS / 2 };
_Static_assert(MOST_HEADS *(BLOCK + WK_CPU_MAX_HEAD + LINE) <= SHARED_FLOATS, "a pass fits in the first half");

typedef struct {
  const wk_cpu_call *call;
  int64_t sharing, passes; // query heads for each head of keys, and in how many passes
  int64_t heads; // in a pass, at most
  int64_t parts, tally_floats;
} plan;

// One query of some heads that share their keys.
typedef struct {
  wk_cpu_head head; // the first
  int64_t heads, query;
  wk_cpu_span span;
} pass;

static pass pass_of(const plan *p, int64_t index) {
  int64_t queries = p->call->out->type.size[2], group = index / queries, first = group % p->passes * p->heads;
  pass s = {wk_cpu_head_of(p->call, group / p->passes * p->sharing + first),
            wk_cpu_min(p->heads, p->sharing - first), index % queries};
  s.span = wk_cpu_span_of(p->call, s.head.batch, s.query);
  return s;
}

static tally *tally_at(const plan *p, float *tallies, int64_t index) {
  return (tally *)(tallies + index * p->tally_floats);
}

// ---- Scores ----

// Leaves each product as a vector whose lanes are still to be summed. The keys' values are asked for meanwhile:
// two streams come from memory faster than one, and prefetches that outrun the loads would be dropped.
WK_INLINE void score_tile(int heads, const float *query, int64_t query_stride, const float *const *keys,
                          const float *const *values, int64_t depth, vf32 (*products)[VL], int64_t first) {
  vf32 sums[TILE_HEADS][ABREAST];
  WK_EACH(h, heads, WK_EACH(j, ABREAST, sums[h][j] = v_splat(0)));
  WK_EACH_VECTOR(depth, {
    vf32 q[TILE_HEADS];
    if (i % LINE == 0) WK_EACH(j, ABREAST, wk_cpu_prefetch_at(values[j], i));
    WK_EACH(h, heads, q[h] = v_load_up_to(query + h * query_stride + i, lanes));
    WK_EACH(j, ABREAST, vf32 k = v_load_up_to(keys[j] + i, lanes);
            WK_EACH(h, heads, sums[h][j] = v_accumulate(sums[h][j], q[h], k)));
  });
  WK_EACH(h, heads, WK_EACH(j, ABREAST, products[h][first + j] = sums[h][j]));
}

// Scores VL keys. Any past `end` repeat the last.
WK_INLINE void score_vector(int heads, const pass *s, int64_t head, int64_t key, int64_t end, float *scores) {
  const wk_cpu_head *h = &s->head;
  const int64_t *query_stride = h->call->in[QUERY].stride, stride = h->call->in[KEY].stride[2];
  const float *query = h->query + head * query_stride[1] + s->query * query_stride[2];
  vf32 products[TILE_HEADS][VL];
  for (int64_t at = 0; at < VL; at += ABREAST) {
    const float *keys[ABREAST], *values[ABREAST];
    WK_EACH(j, ABREAST, int64_t row = wk_cpu_min(key + at + j, end - 1); keys[j] = h->key + row * stride;
            values[j] = h->value + row * h->call->in[VALUE].stride[2]);
    score_tile(heads, query, query_stride[1], keys, values, h->depth, products, at);
  }
  for (int64_t i = 0; i < heads; i++) {
    vf32 v[VL];
    WK_EACH(j, VL, v[j] = products[i][j]);
    v_transpose(v);
    WK_EACH(j, VL / 2, v[j] += v[j + VL / 2]);
    WK_EACH(j, VL / 2 - 1, v[0] += v[j + 1]);
    v_store(scores + (head + i) * BLOCK, v[0] * h->params->scale);
  }
}

// ---- Results ----

// Where the keys after the patch are, from its head's first: further on in the span, or else in the next head.
static int64_t next_keys(const pass *s, const wk_cpu_patch *patch) {
  const int64_t *stride = s->head.call->in[KEY].stride, end = patch->key + patch->keys;
  return end < s->span.end ? end * stride[2] : stride[1] + s->span.begin * stride[2];
}

// Adds the weighted values to `vectors` vectors of each head's results, from `column` on.
WK_INLINE void mix_tile(int heads, int vectors, int64_t lanes, const pass *s, const wk_cpu_patch *patch,
                        const float *weights, float *const *mixed, int64_t column) {
  int64_t stride = s->head.call->in[VALUE].stride[2];
  int64_t next = next_keys(s, patch) + column / ((int64_t)ABREAST * VL) * patch->keys * LINE;
  const float *value = s->head.value + patch->key * stride + column;
  vf32 sums[TILE_HEADS][ABREAST];
  WK_EACH(h, heads, WK_EACH(j, vectors, sums[h][j] = v_load_up_to(mixed[h] + column + j * VL, lanes)));
  for (int64_t k = 0; k < patch->keys; k++) {
    vf32 w[TILE_HEADS];
    if (vectors == ABREAST) wk_cpu_prefetch_at(s->head.key, next + k * LINE);
    WK_EACH(h, heads, w[h] = v_splat(weights[h * BLOCK + k]));
    WK_EACH(j, vectors, vf32 v = v_load_up_to(value + k * stride + j * VL, lanes);
            WK_EACH(h, heads, sums[h][j] = v_accumulate(sums[h][j], w[h], v)));
  }
  WK_EACH(h, heads, WK_EACH(j, vectors, v_store_up_to(mixed[h] + column + j * VL, sums[h][j], lanes)));
}

typedef struct {
  void (*score)(const pass *s, int64_t head, const wk_cpu_patch *patch, float *scores);
  void (*mix)(const pass *s, const wk_cpu_patch *patch, const float *weights, float *const *mixed);
} tiles;

#define TILES(heads)                                                                                 \
  static void score_##heads(const pass *s, int64_t head, const wk_cpu_patch *patch, float *scores) { \
    for (int64_t k = 0; k < patch->keys; k += VL)                                                    \
      score_vector(heads, s, head, patch->key + k, patch->key + patch->keys, scores + k);            \
  }                                                                                                  \
  static void mix_##heads(const pass *s, const wk_cpu_patch *patch, const float *weights,            \
                          float *const *mixed) {                                                     \
    int64_t at = 0, width = s->head.width;                                                           \
    for (; at + (int64_t)ABREAST * VL <= width; at += (int64_t)ABREAST * VL)                         \
      mix_tile(heads, ABREAST, VL, s, patch, weights, mixed, at);                                    \
    for (; at < width; at += VL) mix_tile(heads, 1, width - at, s, patch, weights, mixed, at);       \
  }
TILES(1)
TILES(2)
TILES(3)
static const tiles tiles_by_heads[TILE_HEADS] = {{score_1, mix_1}, {score_2, mix_2}, {score_3, mix_3}};

static int64_t heads_in_tile(int64_t left) { return left == TILE_HEADS + 1 ? 2 : wk_cpu_min(left, TILE_HEADS); }

// ---- The softmax ----

static float weight_of(float score, float most) {
  vf32 weight = v_splat(score == -INFINITY ? score : score - most);
  v_exp_of_negatives(&weight, 1);
  return weight[0];
}

// Turns a block's scores into weights, and brings the tally to the same maximum.
static void weigh(float *scores, int64_t count, tally *t, int64_t width) {
  vf32 highest = v_splat(t->most), sum = v_splat(0);
  for (int64_t k = 0; k < count; k += VL) {
    v_store(scores + k, v_pad(v_load(scores + k), count - k, -INFINITY));
    highest = v_at_least(highest, v_load(scores + k));
  }
  float most = t->most;
  WK_EACH(j, VL, most = highest[j] > most ? highest[j] : most);
  if (most > t->most) {
    float kept = weight_of(t->most, most), *mixed = t->mixed;
    WK_EACH_VECTOR(width, v_store_up_to(mixed + i, v_load_up_to(mixed + i, lanes) * kept, lanes));
    t->sum *= kept;
    t->most = most;
  }
  for (int64_t k = 0; k < count; k += VL) {
    vf32 weights = v_load(scores + k) - (most == -INFINITY ? 0 : most);
    v_exp_of_negatives(&weights, 1);
    v_store(scores + k, weights);
    sum += weights;
  }
  t->sum += v_sum_of_lanes(sum);
}

static void attend_block(const plan *p, const pass *s, wk_cpu_patch patch, float *scores, float *tallies) {
  wk_cpu_head h = s->head;
  const wk_tensor *mask = &h.call->in[MASK];
  bool varies_by_head = h.mask && mask->stride[1] != 0 && s->heads > 1;
  bool masked = varies_by_head || wk_cpu_visible_keys(&h, &patch);
  if (patch.keys == 0) return;
  for (int64_t head = 0, count; head < s->heads; head += count) {
    count = heads_in_tile(s->heads - head);
    tiles_by_heads[count - 1].score(s, head, &patch, scores);
  }
  float *mixed[MOST_HEADS];
  for (int64_t head = 0; head < s->heads; head++) {
    float *row = scores + head * BLOCK;
    if (s->span.averaged) memset(row, 0, BLOCK * sizeof *row);
    if (h.params->cap != 0) wk_cpu_cap_scores(h.params, row, patch.keys);
    if (masked) {
      h.mask = s->head.mask + head * mask->stride[1] * (int64_t)wk_dtype_size(mask->type.dtype);
      wk_cpu_add_mask_row(&h, &patch, row);
    }
    weigh(row, patch.keys, tally_at(p, tallies, head), h.width);
    mixed[head] = tally_at(p, tallies, head)->mixed;
  }
  for (int64_t head = 0, count; head < s->heads; head += count) {
    count = heads_in_tile(s->heads - head);
    tiles_by_heads[count - 1].mix(s, &patch, scores + head * BLOCK, mixed + head);
  }
}

// `tallies` has those of all heads for one part, then for the next.
static void merge_parts(const plan *p, const pass *s, float *tallies) {
  const int64_t *stride = p->call->out->stride, width = s->head.width;
  for (int64_t head = 0; head < s->heads; head++) {
    const tally *parts[MOST_PARTS];
    float *y = s->head.y + head * stride[1] + s->query * stride[2], weights[MOST_PARTS], most = -INFINITY,
          sum = 0;
    for (int64_t k = 0; k < p->parts; k++) {
      parts[k] = tally_at(p, tallies, k * p->heads + head);
      if (parts[k]->most > most) most = parts[k]->most;
    }
    for (int64_t k = 0; k < p->parts; k++) {
      weights[k] = weight_of(parts[k]->most, most);
      sum += weights[k] * parts[k]->sum;
    }
    float scale = sum == 0 ? 0 : 1 / sum; // a query that sees nothing gives zeros
    WK_EACH_VECTOR(width, {
      vf32 total = v_splat(0);
      for (int64_t k = 0; k < p->parts; k++)
        total = v_fma(v_load_up_to(parts[k]->mixed + i, lanes), v_splat(weights[k]), total);
      v_store_up_to(y + i, total * scale, lanes);
    });
  }
}

static float *shared_tallies(const plan *p, int64_t task) {
  return p->call->team->workspaces + SHARED_FLOATS + task * p->heads * p->tally_floats;
}

// Returns its tallies, which are in the workspace.
static float *attend_part(const plan *p, const pass *s, int64_t part, float *workspace) {
  float *tallies = workspace + (ptrdiff_t)MOST_HEADS * BLOCK;
  int64_t vectors = wk_cpu_div_up(s->span.end - s->span.begin, VL);
  int64_t key = s->span.begin + wk_cpu_cut(vectors, p->parts, part) * VL;
  int64_t end = wk_cpu_min(s->span.end, s->span.begin + wk_cpu_cut(vectors, p->parts, part + 1) * VL);
  memset(tallies, 0, (size_t)(s->heads * p->tally_floats) * sizeof *tallies);
  for (int64_t head = 0; head < s->heads; head++) tally_at(p, tallies, head)->most = -INFINITY;
  for (; key < end; key += BLOCK)
    attend_block(p, s, (wk_cpu_patch){s->query, 1, key, wk_cpu_min(BLOCK, end - key)}, workspace, tallies);
  return tallies;
}

static void attend_parts(const void *user, int64_t begin, int64_t end, float *workspace) {
  const plan *p = user;
  for (int64_t task = begin; task < end; task++) {
    pass s = pass_of(p, task / p->parts);
    float *tallies = attend_part(p, &s, task % p->parts, workspace);
    if (p->parts == 1)
      merge_parts(p, &s, tallies);
    else
      memcpy(shared_tallies(p, task), tallies, (size_t)(s.heads * p->tally_floats) * sizeof *tallies);
  }
}

static plan plain_plan(const wk_cpu_call *c) {
  return (plan){c, .heads = 1, .parts = 1,
                .tally_floats = wk_cpu_round_up(WK_CPU_WORDS(tally) + c->out->type.size[3], LINE)};
}

void wk_cpu_attend_one(const wk_cpu_head *h, int64_t query, float *workspace) {
  plan p = plain_plan(h->call);
  pass s = {*h, 1, query, wk_cpu_span_of(h->call, h->batch, query)};
  merge_parts(&p, &s, attend_part(&p, &s, 0, workspace));
}

void wk_cpu_attend_singly(const wk_cpu_call *c, wk_cpu_span keys, double cycles) {
  const int64_t *size = c->out->type.size;
  plan p = plain_plan(c);
  p.sharing = size[1] / c->in[KEY].type.size[1];
  p.heads = wk_cpu_min(p.sharing, MOST_HEADS);
  p.passes = wk_cpu_div_up(p.sharing, p.heads);
  int64_t passes = wk_cpu_leading_count(&c->in[KEY], 2) * p.passes * size[2];
  while (p.parts < MOST_PARTS && 2 * p.parts * passes <= ENOUGH_TASKS &&
         keys.end - keys.begin >= p.parts * p.parts * 2 * LEAST_PART &&
         2 * p.parts * passes * p.heads * p.tally_floats <= SHARED_FLOATS)
    p.parts *= 2;
  wk_cpu_parallel(c, passes * p.parts, cycles, attend_parts, &p);
  for (int64_t i = 0; p.parts > 1 && i < passes; i++) {
    pass s = pass_of(&p, i);
    merge_parts(&p, &s, shared_tallies(&p, i * p.parts));
  }
}
