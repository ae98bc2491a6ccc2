#include <math.h>

#include "llm/sample.h"
#include "support/check.h"

// Five tokens with these probabilities lie among many that have next to none, in several blocks and the tail.
enum { COUNT = 1027, LIKELY = 5, DRAWS = 4000 };
static const int32_t likely_ids[LIKELY] = {700, 3, 1026, 256, 255};
static const double likely[LIKELY] = {0.4, 0.3, 0.15, 0.1, 0.05};

static const struct {
  double temperature;
  int64_t top_k;
  double top_p;
  int kept;
} cases[] = {
    {0, 0, 1, 1},    {1, 0, 1, 5},    {0.5, 0, 1, 5}, {2, 0, 1, 5},     {1e-300, 0, 1, 1},
    {1, 1, 1, 1},    {1, 3, 1, 3},    {1, 40, 1, 5},  {1, 5000, 1, 5},  {1, 0, 1e-9, 1},
    {1, 0, 0.69, 2}, {1, 0, 0.71, 3}, {1, 0, 0.9, 4}, {0.5, 0, 0.8, 2}, // top-p is of the tempered weights
    {1, 3, 0.8, 2}, // and of what top-k leaves
};

static void fill(float *logits) {
  for (int i = 0; i < COUNT; i++) logits[i] = i % 2 ? -INFINITY : -90;
  for (int i = 0; i < LIKELY; i++) logits[likely_ids[i]] = (float)log(likely[i]) + 1.5F; // of both signs
}

static void check_frequencies(wk_job *job, void *user) {
  (void)user;
  float logits[COUNT];
  fill(logits);
  for (size_t row = 0; row < WK_COUNT(cases); row++) {
    uint64_t random = row;
    wk_sampler sampler = {cases[row].temperature, cases[row].top_k, cases[row].top_p, &random, COUNT};
    wk_prepare_sampler(job, &sampler);
    int drawn[COUNT] = {0}, among_kept = 0;
    for (int i = 0; i < DRAWS; i++) drawn[wk_sample(&sampler, logits)]++;
    double weights[LIKELY], sum = 0;
    for (int i = 0; i < cases[row].kept; i++)
      sum += weights[i] = i ? pow(likely[i] / likely[0], 1 / sampler.temperature) : 1;
    for (int i = 0; i < cases[row].kept; i++) {
      double p = weights[i] / sum, got = drawn[likely_ids[i]];
      if (fabs(got - DRAWS * p) > 4 * sqrt(DRAWS * p * (1 - p)))
        fail_msg("row %zu: token %d came %g times, not about %g", row, i, got, DRAWS * p);
      among_kept += drawn[likely_ids[i]];
    }
    if (among_kept != DRAWS) fail_msg("row %zu: %d draws were of other tokens", row, DRAWS - among_kept);
  }
}

static void draws_follow_the_distribution(void **state) {
  (void)state;
  assert_int_equal(wk_run_job(check_frequencies, NULL, NULL), WICK_OK);
}

static void the_first_of_equals_wins_and_nan_is_refused(void **state) {
  (void)state;
  wk_sampler greedy = {.count = COUNT};
  float logits[COUNT];
  for (int32_t at = 0; at < COUNT; at++) {
    fill(logits);
    logits[at] = logits[likely_ids[0]];
    assert_int_equal(wk_sample(&greedy, logits), at < likely_ids[0] ? at : likely_ids[0]);
    logits[at] = NAN;
    assert_true(wk_sample(&greedy, logits) < 0);
    logits[at] = INFINITY;
    assert_true(wk_sample(&greedy, logits) < 0);
  }
  for (int i = 0; i < COUNT; i++) logits[i] = -INFINITY;
  assert_true(wk_sample(&greedy, logits) < 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(draws_follow_the_distribution),
                                     cmocka_unit_test(the_first_of_equals_wins_and_nan_is_refused)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
