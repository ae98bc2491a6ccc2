#include "host/checksums.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "host/pool.h"

enum { BYTES_FOR_A_THREAD = 8 << 20, MOST_THREADS = 4 }; // which fill the memory's bus
enum { GIVEN_BACK_FROM = 128 << 10, SPIN_US = 1000 };

typedef struct {
  const wk_checksums *sums;
  bool is_mapped;
  atomic_bool *damaged;
} search;

// What every run reads stays mapped, so that the first takes no faults for it.
static void give_back_if_sparse(const wk_checksums *sums, wk_file_range range) {
  bool is_read_whole =
      range.role == WK_ROLE_TABLES || range.role == WK_ROLE_PAYLOAD || range.role == WK_ROLE_WEIGHTS;
  if (is_read_whole || range.end - range.start < GIVEN_BACK_FROM || wk_is_skipped(sums, range)) return;
  const uint8_t *start = sums->file + range.start;
  size_t lead = (uintptr_t)start % (uintptr_t)sysconf(_SC_PAGESIZE);
  (void)madvise((void *)(start - lead), lead + range.end - range.start, MADV_DONTNEED);
}

static void check_range(const void *user, uint32_t index, int thread) {
  (void)thread;
  const search *s = user;
  if (!wk_is_range_sound(s->sums, index))
    atomic_store(s->damaged, true);
  else if (s->is_mapped)
    give_back_if_sparse(s->sums, wk_range_at(s->sums, index));
}

static int threads_for(const wk_checksums *sums) {
  size_t worth = sums->skip_weights ? 0 : (size_t)(sums->record - sums->file) / BYTES_FOR_A_THREAD;
  if (worth < 2) return 1;
  int threads = worth < MOST_THREADS ? (int)worth : MOST_THREADS, cores = wk_usable_cores();
  return threads < cores ? threads : cores;
}

static uint32_t search_file(const wk_checksums *sums, bool is_mapped) {
  atomic_bool damaged = false;
  search s = {sums, is_mapped, &damaged};
  int threads = threads_for(sums);
  wk_pool *pool;
  if (threads > 1 && wk_pool_open(threads, SPIN_US, &pool, NULL) == WICK_OK) {
    wk_pool_run(pool, sums->range_count, check_range, &s);
    wk_pool_close(pool);
  } else {
    for (uint32_t i = 0; i < sums->range_count; i++) check_range(&s, i, 0);
  }
  if (!damaged) return sums->range_count;
  // The same damage gets the same message, whichever thread met it. What read wrongly once stays refused.
  uint32_t first = wk_first_damaged_range(sums);
  return first < sums->range_count ? first : 0;
}

uint32_t wk_search_copied_file(const wk_checksums *sums) { return search_file(sums, false); }
uint32_t wk_search_mapped_file(const wk_checksums *sums) { return search_file(sums, true); }
