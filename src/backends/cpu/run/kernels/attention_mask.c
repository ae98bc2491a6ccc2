// Where a head's operands are, and which keys its queries see.
#include "backends/cpu/run/kernels/attention.h"
#include "backends/cpu/run/kernels/vmath.h"

enum { GROUP = 16 }; // flags that are looked at together
typedef uint8_t flags __attribute__((vector_size(GROUP), aligned(1)));
_Static_assert(KEY_BLOCK % GROUP == 0, "a block is whole groups");

static const float *rows_of(const wk_tensor *t, int64_t head) {
  return (const float *)t->data + wk_cpu_leading_offset(t, 2, head);
}

wk_cpu_head wk_cpu_head_of(const wk_cpu_call *c, int64_t index) {
  const wk_tensor *key = &c->in[KEY], *mask = &c->in[MASK], *y = c->out;
  int64_t shared = index / (y->type.size[1] / key->type.size[1]);
  return (wk_cpu_head){
      .call = c,
      .params = c->params,
      .batch = index / y->type.size[1],
      .queries = y->type.size[2],
      .keys = key->type.size[2],
      .depth = key->type.size[3],
      .width = y->type.size[3],
      .query = rows_of(&c->in[QUERY], index),
      .key = rows_of(key, shared),
      .value = rows_of(&c->in[VALUE], shared),
      .mask = wk_cpu_is_absent(mask) ? NULL : wk_element(mask, wk_cpu_leading_offset(mask, 2, index)),
      .y = (float *)y->data + wk_cpu_leading_offset(y, 2, index)};
}

static int64_t bound_of(const wk_tensor *bounds, int64_t batch, int64_t query, int64_t otherwise) {
  if (wk_cpu_is_absent(bounds)) return otherwise;
  return ((const int64_t *)bounds->data)[batch * bounds->stride[0] + query * bounds->stride[1]];
}

wk_cpu_span wk_cpu_span_of(const wk_cpu_call *c, int64_t batch, int64_t query) {
  const wk_cpu_attending *params = c->params;
  int64_t keys = c->in[KEY].type.size[2], first = wk_cpu_max(0, bound_of(&c->in[FIRST], batch, query, 0));
  int64_t last = wk_cpu_min(keys - 1, bound_of(&c->in[LAST], batch, query, keys));
  if (params->causal) last = wk_cpu_min(last, query);
  if (first <= last) return (wk_cpu_span){first, last + 1, false};
  return (wk_cpu_span){0, params->averages ? keys : 0, params->averages};
}

wk_cpu_span wk_cpu_keys_in_use(const wk_cpu_call *c) {
  const int64_t *size = c->out->type.size;
  wk_cpu_span all = {0, wk_cpu_span_of(c, 0, size[2] - 1).end, false};
  if (wk_cpu_is_absent(&c->in[FIRST]) && wk_cpu_is_absent(&c->in[LAST])) return all;
  all.begin = all.end;
  for (int64_t batch = 0; batch < size[0]; batch++)
    for (int64_t query = 0; query < size[2]; query++) wk_cpu_cover(&all, wk_cpu_span_of(c, batch, query));
  return all;
}

static int64_t mask_offset(const wk_cpu_head *h, const wk_cpu_patch *patch, int64_t row) {
  const int64_t *stride = h->call->in[MASK].stride;
  return (patch->query + row) * stride[2] + patch->key * stride[3];
}

// Marks the keys that one query sees, and those whose scores it changes.
static void mark_row(const wk_cpu_head *h, int64_t offset, int64_t count, uint8_t *seen, uint8_t *changed) {
  const wk_tensor *mask = &h->call->in[MASK];
  int64_t step = mask->stride[3], i = 0;
  if (mask->type.dtype != WICK_BOOL) {
    for (const float *added = (const float *)h->mask + offset; i < count; i++) {
      seen[i] |= added[i * step] != -INFINITY;
      changed[i] |= added[i * step] != 0;
    }
    return;
  }
  const uint8_t *allowed = (const uint8_t *)h->mask + offset;
  for (; step == 1 && i + GROUP <= count; i += GROUP) {
    flags group = *(const flags *)(allowed + i);
    *(flags *)(seen + i) |= group;
    *(flags *)(changed + i) |= (flags)(group == 0);
  }
  for (; i < count; i++) {
    seen[i] |= allowed[i * step];
    changed[i] |= !allowed[i * step];
  }
}

// A float mask that varies by query and hides neither end of the last one's row is a bias, not worth a search.
static bool is_bias(const wk_cpu_head *h, const wk_cpu_patch *patch) {
  const wk_tensor *mask = &h->call->in[MASK];
  if (mask->type.dtype == WICK_BOOL || mask->stride[2] == 0) return false;
  const float *last = (const float *)h->mask + mask_offset(h, patch, patch->queries - 1);
  return last[0] != -INFINITY && last[(patch->keys - 1) * mask->stride[3]] != -INFINITY;
}

bool wk_cpu_visible_keys(const wk_cpu_head *h, wk_cpu_patch *patch) {
  if (!h->mask || patch->keys == 0) return false;
  if (is_bias(h, patch)) return true;
  uint8_t seen[KEY_BLOCK] = {0}, changed[KEY_BLOCK] = {0};
  int64_t rows = h->call->in[MASK].stride[2] == 0 ? 1 : patch->queries, first = 0, end = patch->keys;
  for (int64_t row = 0; row < rows; row++) mark_row(h, mask_offset(h, patch, row), end, seen, changed);
  while (end > 0 && !seen[end - 1]) end--;
  while (first < end && !seen[first]) first++;
  patch->key += first;
  patch->keys = end - first;
  static const uint8_t unchanged[KEY_BLOCK];
  return memcmp(changed + first, unchanged, (size_t)patch->keys) != 0;
}

// What to add to the scores of `count` neighbouring keys. Lanes past them are 0.
WK_INLINE vf32 mask_vector(const wk_cpu_head *h, int64_t offset, int64_t count) {
  const wk_tensor *mask = &h->call->in[MASK];
  const uint8_t *allowed = (const uint8_t *)h->mask + offset;
  bool is_bool = mask->type.dtype == WICK_BOOL;
  int64_t step = mask->stride[3];
  if (step == 1 && !is_bool) return v_load_up_to((const float *)h->mask + offset, count);
  if (step == 1 && count >= VL) return v_select(v_load_bytes(allowed) == 0, v_splat(-INFINITY), v_splat(0));
  float added[VL] = {0};
  for (int64_t i = 0; i < wk_cpu_min(count, VL); i++)
    added[i] = !is_bool ? ((const float *)h->mask)[offset + i * step] : allowed[i * step] ? 0 : -INFINITY;
  return v_load(added);
}

void wk_cpu_add_mask_row(const wk_cpu_head *h, const wk_cpu_patch *patch, float *scores) {
  int64_t offset = mask_offset(h, patch, 0), step = h->call->in[MASK].stride[3];
  for (int64_t k = 0; k < patch->keys; k += VL)
    v_store(scores + k, v_load(scores + k) + mask_vector(h, offset + k * step, patch->keys - k));
}

void wk_cpu_add_mask_band(const wk_cpu_head *h, const wk_cpu_patch *patch, float *scores) {
  const int64_t *stride = h->call->in[MASK].stride;
  for (int64_t row = 0; row < patch->queries; row += VL)
    for (int64_t k = 0, last = wk_cpu_min(VL, patch->queries - row) - 1; k < patch->keys; k += VL) {
      int64_t offset = mask_offset(h, patch, row) + k * stride[3];
      vf32 v[VL];
      if (stride[2] == 0) {
        vf32 added = mask_vector(h, offset, patch->keys - k);
        WK_EACH(i, VL, v[i] = v_splat(added[i]));
      } else {
        WK_EACH(i, VL, v[i] = mask_vector(h, offset + wk_cpu_min(i, last) * stride[2], patch->keys - k));
        v_transpose(v);
      }
      float *corner = scores + k * BAND + row;
      WK_EACH(i, VL, v_store(corner + i * BAND, v_load(corner + i * BAND) + v[i]));
    }
}

void wk_cpu_cap_scores(const wk_cpu_attending *params, float *scores, int64_t count) {
  for (int64_t i = 0; i < count; i += VL) {
    vf32 v = v_load(scores + i) / params->cap;
    v_tanh(&v, 1);
    v_store(scores + i, v * params->cap);
  }
}
