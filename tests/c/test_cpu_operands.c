// A damaged payload can give a step any operands that lie within their buffers, and any words. Whatever a step
// accepts, it must stay inside them. Each operand here has an allocation of exactly its extent, for ASan to
// watch.
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/payload_grouped.h"
#include "backends/cpu/run/step.h"
#include "support/check.h"
#include "support/random.h"

enum { MAX_OPERANDS = 12, MAX_WORDS = 31, MAX_RANK = 5, TRIALS = 1500, ONE = 0x3f800000 };

typedef struct {
  wick_dtype dtype;
  int64_t size[MAX_RANK + 1]; // ends in 0
} operand;
#define F(...)                    \
  {                               \
    WICK_FLOAT32, { __VA_ARGS__ } \
  }
#define I(...)                  \
  {                             \
    WICK_INT64, { __VA_ARGS__ } \
  }
#define B(...)                 \
  {                            \
    WICK_BOOL, { __VA_ARGS__ } \
  }

#define U(...)                  \
  {                             \
    WICK_UINT8, { __VA_ARGS__ } \
  }

#define S(...)                 \
  {                            \
    WICK_INT8, { __VA_ARGS__ } \
  }

#define ABSENT F(0)
#define THREE_BY_THREE 3, 1, 1, 1, 3, 1, 1, 1
#define SIGNED_GRID ONE, 3, (uint32_t)-128, 127
#define UNSIGNED_GRID ONE, 3, 0, 255

// Sound calls, to be damaged.
static const struct seed {
  wk_cpu_kind kind;
  int inputs, outputs;
  operand operands[MAX_OPERANDS];
  size_t word_count;
  uint32_t words[MAX_WORDS];
} seeds[] = {
    {WK_CPU_STEP_attention,
     6,
     1,
     {F(1, 2, 9, 5), F(1, 1, 19, 5), F(1, 1, 19, 3), B(1, 2, 9, 19), I(1, 9), ABSENT, F(1, 2, 9, 3)},
     4,
     {ONE, 1, 0, ONE}},
    {WK_CPU_STEP_attention,
     6,
     1,
     {F(1, 5, 1, 9), F(1, 1, 150, 9), F(1, 1, 150, 35), ABSENT, I(1, 1), I(1, 1), F(1, 5, 1, 35)},
     4,
     {ONE, 0, 1}},
    {WK_CPU_STEP_rotary, 3, 1, {F(1, 2, 3, 23), F(1, 2, 3, 18), F(1, 2, 3, 18), F(1, 2, 3, 23)}, 1, {0}},
    {WK_CPU_STEP_rotary, 3, 1, {F(1, 2, 3, 18), F(1, 2, 3, 18), F(1, 2, 3, 18), F(1, 2, 3, 18)}, 1, {1}},
    {WK_CPU_STEP_attention,
     6,
     1,
     {F(1, 2, 1, 5), F(1, 2, 19, 5), F(1, 2, 19, 3), F(1, 2, 1, 19), ABSENT, ABSENT, F(1, 2, 1, 3)},
     4,
     {ONE}},
    {WK_CPU_STEP_gather, 2, 1, {F(3, 4, 5), I(3, 2, 5), F(3, 2, 5)}, 2, {1, 1}},
    {WK_CPU_STEP_put, 2, 1, {F(3, 2, 5), I(2), F(3, 4, 5)}, 2, {1, 1}},
    {WK_CPU_STEP_compare, 2, 1, {I(3, 5), I(3, 5), B(3, 5)}, 1, {WK_CPU_IF_LESS}},
    {WK_CPU_STEP_copy, 1, 1, {F(2, 9, 17), F(2, 9, 17)}},
    {WK_CPU_STEP_elementwise,
     2,
     1,
     {F(3, 19), B(3, 19), B(3, 19)},
     14,
     {WK_CPU_GELU, 0, 0, 0, 0, 0, 0, WK_CPU_LT, 0, 0, 0, 2, 1}},
    {WK_CPU_STEP_reduce, 1, 1, {F(2, 5, 35), F(2, 35)}, 1, {WK_CPU_VARIANCE}},
    {WK_CPU_STEP_reduce, 1, 1, {F(2, 35, 1), F(2, 1)}, 1, {WK_CPU_MAX}},
    {WK_CPU_STEP_norm, 3, 1, {F(3, 19), F(19), F(19), F(3, 19)}, 2, {ONE, 1}},
    {WK_CPU_STEP_softmax, 1, 1, {F(3, 19), F(3, 19)}, 1, {1}},
    {WK_CPU_STEP_pack, 1, 1, {F(2, 5, 19), F(2, 2, 5, 16)}},
    {WK_CPU_STEP_matmul, 4, 1, {F(2, 7, 5), F(2, 2, 5, 16), F(19), F(2, 7, 19), F(2, 7, 19)}, 4, {WK_CPU_GELU}},
    {WK_CPU_STEP_projections,
     5,
     2,
     {F(7, 5), F(2, 5, 16), F(19), F(1, 5, 16), F(3), F(7, 19), F(7, 3)},
     8,
     {WK_CPU_SILU}},
    {WK_CPU_STEP_embedding, 2, 1, {F(3, 5), I(4), F(4, 5)}, 1, {0}},
    {WK_CPU_STEP_embedding, 2, 1, {F(1, 5, 16), I(4), F(4, 5)}, 1, {0}},
    {WK_CPU_STEP_embedding, 2, 1, {{WICK_BFLOAT16, {1, 5, 16}}, I(4), F(4, 5)}, 1, {0}},
    {WK_CPU_STEP_matmul, 4, 1, {F(7, 5), {WICK_FLOAT16, {2, 5, 16}}, F(19), F(7, 19), F(7, 19)}, 4},
    {WK_CPU_STEP_matmul, 4, 1, {F(1, 5), {WICK_BFLOAT16, {5, 5, 16}}, F(70), F(1, 70), F(1, 70)}, 4},
    {WK_CPU_STEP_grouped_embedding, 2, 1, {U(1, 592), I(4), F(4, 35)}, 4, {0, 4, 2, 1}},
    {WK_CPU_STEP_grouped,
     5,
     2,
     {F(7, 35), F(7, 19), U(2, 592), F(19), F(19), F(7, 19), F(7, 21)},
     9,
     {WK_CPU_ROUND_ROWS_ASYMMETRICALLY, 0, 4, 2, 1, WK_CPU_GELU}},
    {WK_CPU_STEP_grouped,
     8,
     2,
     {F(1, 32), ABSENT, U(5, 288), F(70), ABSENT, U(5, 544), F(70), ABSENT, F(1, 70), F(1, 11)},
     16,
     {WK_CPU_ROUND_BLOCKS, 1, 4, 1, 0, WK_CPU_SILU, [9] = 8, 1}},
    {WK_CPU_STEP_grouped,
     8,
     2,
     {F(3, 35), ABSENT, U(2, 576), F(19), ABSENT, U(1, 1056), F(5), ABSENT, F(3, 19), F(3, 5)},
     16,
     {WK_CPU_UNROUNDED, 0, 4, 1, [9] = 8, 2}},
    {WK_CPU_STEP_int8_linear,
     7,
     2,
     {F(7, 35), U(2, 768), F(19), F(7, 19), U(5, 768), ABSENT, ABSENT, F(7, 19), S(7, 70)},
     30,
     {[4] = 1, 0, WK_CPU_GELU, [18] = WK_CPU_SILU, [26] = SIGNED_GRID}},
    {WK_CPU_STEP_int8_linear,
     4,
     1,
     {U(1, 35), U(5, 768), F(70), S(1, 70), F(1, 70)},
     18,
     {UNSIGNED_GRID, [10] = SIGNED_GRID}},
    {WK_CPU_STEP_int8_convolution,
     4,
     1,
     {S(1, 5, 7, 6), U(2, 1, 640), F(18), U(1, 5, 7, 18), S(1, 5, 7, 18)},
     24,
     {THREE_BY_THREE, SIGNED_GRID, [16] = UNSIGNED_GRID, SIGNED_GRID}},
    {WK_CPU_STEP_int8_convolution,
     4,
     1,
     {S(1, 6, 7, 32), U(1, 1, 4864), F(5), F(1, 6, 7, 5), F(1, 6, 7, 5)},
     24,
     {THREE_BY_THREE, SIGNED_GRID}},
    {WK_CPU_STEP_int8_depthwise,
     4,
     1,
     {U(1, 3, 11, 35), S(9, 35), F(35), F(35), S(1, 3, 11, 35)},
     24,
     {THREE_BY_THREE, UNSIGNED_GRID, [20] = SIGNED_GRID}},
    {WK_CPU_STEP_int8_pool,
     1,
     1,
     {S(1, 5, 7, 35), S(1, 5, 7, 35)},
     18,
     {THREE_BY_THREE, [10] = SIGNED_GRID, SIGNED_GRID}},
    {WK_CPU_STEP_int8_pool,
     1,
     1,
     {U(1, 5, 7, 9), F(1, 2, 3, 9)},
     18,
     {THREE_BY_THREE, WK_CPU_POOL_ADAPTIVE, 0, UNSIGNED_GRID}},
    {WK_CPU_STEP_int8_map,
     2,
     1,
     {S(3, 35), F(3, 35), U(3, 35)},
     20,
     {WK_CPU_ADD, [8] = SIGNED_GRID, [16] = UNSIGNED_GRID}},
    {WK_CPU_STEP_int8_map,
     2,
     1,
     {S(19, 3), ABSENT, S(19, 3)},
     20,
     {[4] = WK_CPU_TANH, [8] = SIGNED_GRID, [16] = SIGNED_GRID}},
    {WK_CPU_STEP_int8_embedding, 2, 1, {S(3, 39), I(4), F(4, 35)}, 1, {0}},
    {WK_CPU_STEP_int8_embedding, 2, 1, {U(1, 768), I(4), F(4, 35)}, 1, {0}},
    {WK_CPU_STEP_convolution,
     5,
     1,
     {F(1, 5, 7, 6), F(2, 1, 27, 16), F(18), F(1, 5, 7, 18), ABSENT, F(1, 5, 7, 18)},
     12,
     {THREE_BY_THREE}},
    {WK_CPU_STEP_convolution,
     5,
     1,
     {F(2, 3, 4, 6), F(1, 2, 6, 16), F(18), ABSENT, F(2, 6), F(2, 3, 4, 18)},
     12,
     {1, 1, 1, 0, 1, 1, 1}},
    {WK_CPU_STEP_depthwise, 3, 1, {F(1, 3, 11, 19), F(2, 9, 16), F(19), F(1, 3, 11, 19)}, 12, {THREE_BY_THREE}},
    {WK_CPU_STEP_pool, 1, 1, {F(1, 5, 7, 9), F(1, 5, 7, 9)}, 10, {THREE_BY_THREE}},
    {WK_CPU_STEP_resize, 1, 1, {F(1, 3, 4, 9), F(1, 5, 7, 9)}, 6, {2}},
    {WK_CPU_STEP_winograd,
     4,
     1,
     {F(1, 5, 3, 16), F(1, 1, 144, 16), F(9), F(1, 5, 3, 9), F(1, 5, 3, 9)},
     14,
     {THREE_BY_THREE, [12] = 4}},
    {WK_CPU_STEP_winograd,
     4,
     1,
     {F(1, 5, 3, 17), F(1, 1, 272, 16), F(9), F(1, 5, 3, 9), F(1, 5, 3, 9)},
     14,
     {THREE_BY_THREE, [12] = 2, 1}},
    {WK_CPU_STEP_band,
     8,
     1,
     {F(1, 3, 17, 2), F(2, 18, 16), F(19), F(2, 9, 16), F(19), F(1, 19, 16), F(5), F(1, 3, 17, 5),
      F(1, 3, 17, 5)},
     31,
     {THREE_BY_THREE, [12] = THREE_BY_THREE, [28] = 0, 1, 1}},
    {WK_CPU_STEP_band,
     8,
     1,
     {F(1, 3, 17, 2), F(2, 18, 16), F(19), F(2, 9, 16), F(19), F(1, 19, 16), F(5), F(1, 3, 17, 5),
      F(1, 3, 17, 5)},
     31,
     {THREE_BY_THREE, [12] = THREE_BY_THREE, [28] = 0, 1, 0}},
};

static uint64_t generator = 1;
static int64_t below(int64_t limit) { return random_below(&generator, limit); }

typedef struct {
  wk_tensor tensors[MAX_OPERANDS];
  int count;
  uint32_t words[MAX_WORDS];
} trial;

static trial sound_trial(const struct seed *seed) {
  trial t = {.count = seed->inputs + seed->outputs};
  memcpy(t.words, seed->words, sizeof t.words);
  for (int i = 0; i < t.count; i++) {
    wk_type type = {seed->operands[i].dtype};
    for (const int64_t *size = seed->operands[i].size; *size; size++) type.size[type.rank++] = *size;
    t.tensors[i] = type.rank > 0 ? wk_dense(&type, NULL) : (wk_tensor){.type.rank = -1};
  }
  return t;
}

// Views share slots, so one changed slot changes a size wherever it occurs.
static void change_size_everywhere(trial *t, int64_t from, int64_t to) {
  for (wk_tensor *tensor = t->tensors; tensor < t->tensors + t->count; tensor++)
    for (int d = 0; d < tensor->type.rank; d++)
      if (tensor->type.size[d] == from) tensor->type.size[d] = to;
}

static void damage(trial *t, int inputs) {
  static const wick_dtype dtypes[] = {WICK_FLOAT32, WICK_BOOL,       WICK_INT32, WICK_INT64,
                                      WICK_FLOAT16, WICK_COMPLEX128, WICK_INT8,  WICK_UINT8};
  int64_t index = below(t->count);
  wk_tensor *tensor = &t->tensors[index];
  int64_t dim = tensor->type.rank > 0 ? below(tensor->type.rank) : 0;
  switch (below(7)) {
    case 0: tensor->type.size[dim] = below(20); break;
    case 1: change_size_everywhere(t, tensor->type.size[dim], below(2) ? below(3) : below(40)); break;
    case 2: tensor->stride[dim] = below(2) ? below(3) : below(100); break;
    case 3: tensor->type.dtype = dtypes[below(WK_COUNT(dtypes))]; break;
    case 4: tensor->type.rank = (int)below(MAX_RANK + 1); break;
    case 5: *tensor = index < inputs ? (wk_tensor){.type.rank = -1} : *tensor; break;
    default: t->words[below(below(MAX_WORDS) + 1)] = (uint32_t)(below(2) ? below(80) - 2 : below(INT32_MAX));
  }
}

static void allocate(wk_tensor *t) {
  if (wk_cpu_is_absent(t)) return;
  int64_t extent = 1;
  for (int d = 0; d < t->type.rank; d++) extent += wk_cpu_max(t->type.size[d] - 1, 0) * t->stride[d];
  if (wk_cpu_count(t) == 0) extent = 0;
  t->data = calloc(1, (size_t)wk_cpu_max(1, extent * (int64_t)wk_dtype_size(t->type.dtype)));
  int64_t spread = below(4) ? 2 : 6; // some indices are out of range
  for (int64_t i = 0; t->type.dtype == WICK_INT64 && i < extent; i++)
    ((int64_t *)t->data)[i] = below(spread) - spread / 3;
  // Packed weights hold schedules, and some of those are out of range too.
  for (int64_t i = 0; t->type.dtype == WICK_UINT8 && i < extent; i++)
    ((uint8_t *)t->data)[i] = (uint8_t)(below(spread == 2 ? 3 : UINT8_MAX + 1));
}

// Returns whether the step took it.
static bool attempt(const wk_cpu_kernel *kernel, const struct seed *seed, trial *t, const wk_cpu_team *team) {
  static const int64_t slots[] = {3, 17, -1};
  wick_error err;
  wk_cpu_call call = {.in = t->tensors,
                      .out = t->tensors + seed->inputs,
                      .in_count = seed->inputs,
                      .out_count = seed->outputs,
                      .params = t->words,
                      .param_words = seed->word_count,
                      .slots = slots,
                      .slot_count = WK_COUNT(slots),
                      .team = team,
                      .err = &err};
  if (!kernel->accepts(&call)) return false;
  for (int i = 0; i < t->count; i++) allocate(&t->tensors[i]);
  if (wk_cpu_count(call.out) > 0 && kernel->run(&call) != WICK_OK)
    assert_non_null(strstr(err.text, "out of range"));
  for (int i = 0; i < t->count; i++) free(t->tensors[i].data);
  return true;
}

static void damage_seed(const wk_cpu_kernel *kernel, const struct seed *seed, const wk_cpu_team *team) {
  trial t = sound_trial(seed);
  assert_true(attempt(kernel, seed, &t, team));
  int taken = 0;
  for (int i = 0; i < TRIALS; i++) {
    t = sound_trial(seed);
    for (int64_t faults = 1 + below(3); faults > 0; faults--) damage(&t, seed->inputs);
    taken += attempt(kernel, seed, &t, team);
  }
  assert_in_range(taken, TRIALS / 20, TRIALS - TRIALS / 20);
}

static void steps_stay_inside_whatever_they_accept(void **state) {
  (void)state;
  wk_cpu_team *team;
  assert_int_equal(wk_cpu_team_open(1, 0, &team, NULL), WICK_OK);
  for (const char *const *isa = wk_cpu_isa_names; *isa; isa++) {
    const wk_cpu_kernel *const *kernels;
    if (wk_cpu_choose_isa(*isa, &kernels, NULL) != WICK_OK) continue;
    for (size_t i = 0; i < WK_COUNT(seeds); i++) damage_seed(kernels[seeds[i].kind], &seeds[i], team);
  }
  wk_cpu_team_close(team);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(steps_stay_inside_whatever_they_accept)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
