// Symbolic arithmetic against plain arithmetic, on seeded random formulas.
#include "graph/symbols.h"
#include "support/check.h"
#include "support/random.h"

enum { SYMBOLS = 3, STEPS = 14, POINTS = 24 };

static const wk_range ranges[SYMBOLS] = {{2, 40}, {0, INT64_MAX}, {-9, 9}};

static int64_t draw(uint64_t *seed, int64_t min, int64_t max) {
  return min + random_below(seed, max - min + 1);
}

static wk_symbols *with_symbols(wk_job *job, wk_dim *symbols) {
  static const char *const names[SYMBOLS] = {"a", "b", "c"};
  wk_symbols *sym = wk_symbols_new(job);
  for (int i = 0; i < SYMBOLS; i++)
    symbols[i] = wk_symbol_new(sym, (wk_symbol){names[i], false, ranges[i], 5, 7});
  return sym;
}

// As a device would, from the pieces that go into a file.
static int64_t evaluate(wk_symbols *sym, wk_dim dim, const wk_dim *symbols, const int64_t *point) {
  wk_dim_op op;
  wk_dim a, b;
  if (wk_dim_split(sym, dim, &op, &a, &b)) {
    return wk_dim_apply(NULL, op, evaluate(sym, a, symbols, point), evaluate(sym, b, symbols, point));
  }
  for (int i = 0; i < SYMBOLS; i++) {
    if (dim == symbols[i]) return point[i];
  }
  return dim;
}

static void check_random_formula(wk_job *job, void *user) {
  uint64_t *seed = user;
  wk_dim dims[STEPS];
  int64_t values[POINTS][STEPS];
  bool is_defined[POINTS];
  wk_symbols *sym = with_symbols(job, dims);
  for (int p = 0; p < POINTS; p++) {
    is_defined[p] = true;
    for (int i = 0; i < SYMBOLS; i++)
      values[p][i] = draw(seed, ranges[i].min, wk_dim_min(NULL, ranges[i].max, 40));
  }
  for (int step = SYMBOLS; step < STEPS; step++) {
    wk_dim_op op = (wk_dim_op)draw(seed, 0, WK_DIM_OP_COUNT - 1);
    int64_t left = draw(seed, 0, step - 1), right = draw(seed, -step, step - 1), number = draw(seed, -3, 12);
    dims[step] = wk_dim_apply(sym, op, dims[left], right < 0 ? number : dims[right]);
    wk_range range = wk_dim_range(sym, dims[step]);
    for (int p = 0; p < POINTS; p++) {
      int64_t operand = right < 0 ? number : values[p][right];
      int64_t want = values[p][step] = wk_dim_apply(NULL, op, values[p][left], operand);
      is_defined[p] &=
          want > -100000 && want < 100000 && (operand != 0 || (op != WK_DIM_DIV && op != WK_DIM_MOD));
      if (is_defined[p] &&
          (evaluate(sym, dims[step], dims, values[p]) != want || want < range.min || want > range.max)) {
        wk_stop(job, WICK_RUN_FAILED, "%s is not %lld", wk_dim_text(sym, dims[step]).text, (long long)want);
      }
    }
  }
}

static void run(void (*work)(wk_job *job, void *user), void *user) {
  wick_error err;
  if (wk_run_job(work, user, &err) != WICK_OK) fail_msg("%s", err.text);
}

static void simplifying_keeps_values_and_ranges_hold(void **state) {
  (void)state;
  uint64_t seed = 1;
  for (int i = 0; i < 3000; i++) run(check_random_formula, &seed);
}

static void check_normal_forms(wk_job *job, void *user) {
  (void)user;
  wk_dim symbols[SYMBOLS];
  wk_symbols *s = with_symbols(job, symbols);
  wk_dim a = symbols[0], b = symbols[1], next = wk_dim_add(s, a, 1);
  const struct {
    wk_dim dim;
    const char *text;
  } rows[] = {
      {wk_dim_sub(s, wk_dim_add(s, a, b), b), "a"},
      {wk_dim_div(s, wk_dim_mul(s, wk_dim_mul(s, next, b), 12), wk_dim_mul(s, next, 4)), "b * 3"},
      {wk_dim_div(s, wk_dim_div(s, b, 2), 2), "b // 4"},
      {wk_dim_div(s, wk_dim_add(s, wk_dim_mul(s, b, 2), 1), 2), "b"},
      {wk_dim_mod(s, wk_dim_mul(s, a, 6), 3), "0"},
      {wk_dim_min(s, a, 512), "a"},
      {wk_dim_min(s, b, INT64_MAX), "b"},
      {wk_dim_max(s, wk_dim_min(s, b, 8), 8), "8"},
      {wk_dim_min(s, wk_dim_div(s, b, 2), b), "b // 2"},
      {wk_dim_equal(s, a, 1), "0"},
      {wk_dim_sub(s, a, 3), "a - 3"},
  };
  for (size_t i = 0; i < WK_COUNT(rows); i++) {
    const char *got = wk_printf(job, "%s", wk_dim_text(s, rows[i].dim).text);
    if (strcmp(got, rows[i].text) != 0)
      wk_stop(job, WICK_RUN_FAILED, "row %zu is %s, not %s", i, got, rows[i].text);
  }
}

static void common_sizes_take_their_simplest_form(void **state) {
  (void)state;
  run(check_normal_forms, NULL);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(simplifying_keeps_values_and_ranges_hold),
      cmocka_unit_test(common_sizes_take_their_simplest_form),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
