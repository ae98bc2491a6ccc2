// A thread pool for work that lasts microseconds. Workers spin for a while between jobs, then sleep.
// In the child of a fork, a pool starts its workers again when it is next used.
#pragma once

#include "base/error.h"

enum { WK_MAX_THREADS = 256 };

typedef struct wk_pool wk_pool;

// How many threads can run at once: the affinity mask, capped by the container's quota.
int wk_usable_cores(void);

// `threads` counts the caller, so 1 starts none.
wick_status wk_pool_open(int threads, int64_t spin_us, wk_pool **pool, wick_error *err);
void wk_pool_close(wk_pool *pool);

// Runs tasks 0 to `count` - 1 and returns when all are done. The caller works too, as thread 0. Each thread
// starts on its own share, in order, so that like jobs keep like data in its cache; then it helps the others.
// Nothing waits for a worker that is asleep or has no core. One job at a time.
typedef void wk_task_fn(const void *user, uint32_t task, int thread);
void wk_pool_run(wk_pool *pool, uint32_t count, wk_task_fn *task, const void *user);

// Once the first has been called, as it is by wk_pool_open, the second changes in the child of every fork.
wick_status wk_count_forks(wick_error *err);
unsigned wk_fork_count(void);

// Makes this thread treat denormal floats as zero, as workers always do. Returns the mode to restore.
uint64_t wk_flush_denormals(void);
void wk_restore_float_mode(uint64_t mode);
