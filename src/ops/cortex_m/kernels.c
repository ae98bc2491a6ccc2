#include "ops/cortex_m/kernels.h"

#include "ops/schema.h"

static wk_text name_of(const wk_call *c, int index) {
  wk_param param = {.name = ""};
  for (const char *cursor = c->op->schema; index-- >= 0;) wk_next_param(&cursor, &param);
  wk_text name;
  wk_format(name.text, sizeof name.text, "%.*s", param.name_length, param.name);
  return name;
}

wick_status wk_expect_tensor(wk_call *c, int index, wick_dtype dtype, int rank) {
  const wk_type *type = &c->arg[index].tensor.type;
  WK_REQUIRE(c->err, type->dtype == dtype, "%s is %s; needs %s", name_of(c, index).text,
             wk_dtype_name(type->dtype), wk_dtype_name(dtype));
  WK_REQUIRE(c->err, rank < 0 || type->rank == rank, "%s has %d dimensions; needs %d", name_of(c, index).text,
             type->rank, rank);
  return WICK_OK;
}

wick_status wk_expect_int(wk_call *c, int index, int64_t min, int64_t max) {
  wk_dim value = c->arg[index].i;
  WK_REQUIRE(c->err, value >= min && value <= max, "%s is %s; needs %lld to %lld", name_of(c, index).text,
             wk_dim_text(c->sym, value).text, (long long)min, (long long)max);
  return WICK_OK;
}

wick_status wk_expect_int8(wk_call *c, int index) { return wk_expect_int(c, index, INT8_MIN, INT8_MAX); }

wick_status wk_expect_clamp(wk_call *c, int min_index, int max_index) {
  WK_TRY(wk_expect_int8(c, min_index));
  return wk_expect_int(c, max_index, c->arg[min_index].i, INT8_MAX);
}

wick_status wk_expect_int32s(wk_call *c, int first, int count) {
  for (int i = first; i < first + count; i++) WK_TRY(wk_expect_int(c, i, INT32_MIN, INT32_MAX));
  return WICK_OK;
}

wick_status wk_expect_channels(wk_call *c, int index, wk_dim channels) {
  if (c->arg[index].kind == WK_NONE) return WICK_OK;
  WK_TRY(wk_expect_tensor(c, index, WICK_INT32, -1));
  const wk_type *type = &c->arg[index].tensor.type;
  WK_REQUIRE(c->err, wk_dim_may_equal(c->sym, wk_numel(c->sym, type), channels),
             "%s is %s; needs one for each of %s channels", name_of(c, index).text,
             wk_type_text(c->sym, type).text, wk_dim_text(c->sym, channels).text);
  return WICK_OK;
}

wick_status wk_expect_result(wk_call *c, wick_dtype dtype) {
  wick_dtype planned = c->out[0].tensor.type.dtype;
  WK_REQUIRE_FILE(c->err, planned == dtype, "the result is %s, but the program has %s for it",
                  wk_dtype_name(dtype), wk_dtype_name(planned));
  return WICK_OK;
}

wick_status wk_expect_row_major(wk_call *c, unsigned mask) {
  for (int i = 0; mask >> i; i++) {
    if (!(mask >> i & 1) || c->arg[i].kind != WK_TENSOR) continue;
    WK_REQUIRE_SUPPORT(c->err, wk_is_dense(&c->arg[i].tensor), "%s is not row-major", name_of(c, i).text);
  }
  return WICK_OK;
}

enum { TENSORS = 3 };

typedef struct {
  ptrdiff_t size, step[TENSORS];
} loop;

static ptrdiff_t step_along(const wk_tensor *t, int from_end) {
  int d = t->type.rank - from_end;
  return d < 0 || t->type.size[d] == 1 ? 0 : (ptrdiff_t)t->stride[d];
}

static bool continues(const loop *inner, const loop *outer) {
  for (int i = 0; i < TENSORS; i++)
    if (outer->step[i] != inner->step[i] * inner->size) return false;
  return true;
}

// Innermost first, merged where they can be. Returns how many there are.
static int find_loops(const wk_tensor *const tensors[TENSORS], loop loops[WK_MAX_RANK]) {
  const wk_type *type = &tensors[0]->type;
  int count = 0, merged = 0;
  loops[0] = (loop){1};
  for (int from_end = 1; from_end <= type->rank; from_end++) {
    loop next = {(ptrdiff_t)type->size[type->rank - from_end]};
    if (next.size == 1) continue;
    for (int i = 0; i < TENSORS; i++) next.step[i] = step_along(tensors[i], from_end);
    int place = count++;
    for (; place > 0 && loops[place - 1].step[0] > next.step[0]; place--) loops[place] = loops[place - 1];
    loops[place] = next;
  }
  for (int i = 1; i < count; i++) {
    if (continues(&loops[merged], &loops[i]))
      loops[merged].size *= loops[i].size;
    else
      loops[++merged] = loops[i];
  }
  return merged + 1;
}

void wk_each_stretch(const wk_tensor *out, const wk_tensor *a, const wk_tensor *b, wk_stretch_fn *visit,
                     const void *user) {
  if (wk_numel(NULL, &out->type) == 0) return;
  const wk_tensor *const tensors[TENSORS] = {out, a ? a : out, b ? b : out};
  loop loops[WK_MAX_RANK];
  int count = find_loops(tensors, loops);
  wk_stretch_of s = {.count = loops[0].size};
  ptrdiff_t widths[TENSORS], index[WK_MAX_RANK] = {0};
  for (int i = 0; i < TENSORS; i++) {
    s.at[i] = tensors[i]->data;
    s.step[i] = loops[0].step[i];
    widths[i] = (ptrdiff_t)wk_dtype_size(tensors[i]->type.dtype);
  }
  for (int d = 0; d < count;) {
    visit(&s, user);
    for (d = 1; d < count; d++) {
      ptrdiff_t move = index[d] + 1 < loops[d].size ? 1 : -index[d];
      index[d] += move;
      for (int i = 0; i < TENSORS; i++) s.at[i] = (char *)s.at[i] + move * loops[d].step[i] * widths[i];
      if (move == 1) break;
    }
  }
}
