#include <stdlib.h>
#include <time.h>

#include "base/error.h"
#include "plan/plan.h"
#include "support/check.h"
#include "support/random.h"

static uint64_t plan(wk_buffer *buffers, size_t count) {
  void *work = malloc(wk_plan_work_bytes(count));
  assert_non_null(work);
  uint64_t bytes = wk_plan(buffers, count, work);
  free(work);
  return bytes;
}

static wk_buffer *random_buffers(size_t count, uint32_t longest_life, uint64_t seed) {
  wk_buffer *buffers = calloc(count, sizeof *buffers);
  assert_non_null(buffers);
  for (size_t i = 0; i < count; i++) {
    buffers[i].bytes = (uint64_t)random_below(&seed, 5000);
    buffers[i].first = (int32_t)random_below(&seed, (int64_t)count);
    buffers[i].last = buffers[i].first + (int32_t)random_below(&seed, longest_life);
  }
  return buffers;
}

static void assert_apart(const wk_buffer *buffers, size_t count, size_t stride, uint64_t arena) {
  for (const wk_buffer *a = buffers; a < buffers + count; a += stride) {
    assert_int_equal(a->offset % WK_PLAN_ALIGNMENT, 0);
    assert_true(a->offset + a->bytes <= arena);
    for (const wk_buffer *b = buffers; b < buffers + count; b++) {
      bool live_together = a != b && a->bytes && b->bytes && a->first <= b->last && b->first <= a->last;
      if (live_together && a->offset < b->offset + b->bytes && b->offset < a->offset + a->bytes)
        fail_msg("buffers %td and %td overlap", a - buffers, b - buffers);
    }
  }
}

static uint64_t peak(const wk_buffer *buffers, size_t count) {
  uint64_t most = 0;
  for (const wk_buffer *a = buffers; a < buffers + count; a++) {
    uint64_t live = 0;
    for (const wk_buffer *b = buffers; b < buffers + count; b++)
      if (b->first <= a->first && a->first <= b->last) live += (b->bytes + 63) / 64 * 64;
    if (live > most) most = live;
  }
  return most;
}

static void random_plans_are_valid_and_tight(void **state) {
  (void)state;
  for (uint32_t seed = 0; seed < 60; seed++) {
    size_t count = 1 + seed * 5;
    wk_buffer *buffers = random_buffers(count, 1 + seed % 20, seed);
    uint64_t arena = plan(buffers, count);
    assert_apart(buffers, count, 1, arena);
    assert_true(arena <= peak(buffers, count) * 5 / 4);
    free(buffers);
  }
}

static void a_widening_chain_takes_only_its_peak(void **state) {
  (void)state;
  wk_buffer chain[] = {{640, 0, 0}, {3200, 0, 1}, {1280, 1, 2}, {1280, 2, 3}, {64, 3, 3}};
  assert_int_equal(plan(chain, WK_COUNT(chain)), 3200 + 1280);
}

static void the_range_freed_last_is_used_first(void **state) {
  (void)state;
  wk_buffer buffers[] = {{64, 0, 0}, {64, 0, 9}, {64, 0, 1}, {64, 0, 9}, {64, 2, 3}};
  assert_int_equal(plan(buffers, WK_COUNT(buffers)), 256);
  assert_int_equal(buffers[4].offset, buffers[2].offset);
}

static void nothing_to_place_needs_no_arena(void **state) {
  (void)state;
  wk_buffer empty[] = {{0, 0, 5, 99}};
  assert_int_equal(plan(empty, 0), 0);
  assert_int_equal(plan(empty, 1), 0);
  assert_int_equal(empty[0].offset, 0);
}

static void an_overflow_is_reported(void **state) {
  (void)state;
  wk_buffer huge[] = {{UINT64_MAX / 2, 0, 1}, {UINT64_MAX / 2, 1, 2}, {UINT64_MAX - 3, 1, 1}};
  assert_true(plan(huge, WK_COUNT(huge)) == UINT64_MAX);
}

// A quadratic planner would take minutes on the long lives.
static void fifty_thousand_buffers_are_quick(void **state) {
  (void)state;
  static const uint32_t lives[] = {4, 300, 50000};
  for (size_t i = 0; i < WK_COUNT(lives); i++) {
    wk_buffer *buffers = random_buffers(50000, lives[i], i);
    clock_t start = clock();
    uint64_t arena = plan(buffers, 50000);
    assert_true(clock() - start < 5 * CLOCKS_PER_SEC);
    assert_apart(buffers, 50000, 500, arena);
    free(buffers);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_plans_are_valid_and_tight),
      cmocka_unit_test(a_widening_chain_takes_only_its_peak),
      cmocka_unit_test(the_range_freed_last_is_used_first),
      cmocka_unit_test(nothing_to_place_needs_no_arena),
      cmocka_unit_test(an_overflow_is_reported),
      cmocka_unit_test(fifty_thousand_buffers_are_quick),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
