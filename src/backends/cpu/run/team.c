// A method's threads, and how a step's work is cut among them.
#include <stdlib.h>
#include <sys/mman.h>

#include "backends/cpu/run/step.h"

enum {
  HUGE_PAGE = 2 << 20,
  LEAST_TASK_CYCLES = 6000, // handing a task over, and its data between caches, must be small beside this
  TASKS_PER_THREAD = 4, // so that a fast core can take over from a slow one
};

wick_status wk_cpu_team_open(int threads, int64_t spin_us, wk_cpu_team **team, wick_error *err) {
  wk_cpu_team *made = calloc(1, sizeof *made);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, made, "no memory for the cpu backend");
  made->threads = threads > 0 ? threads : wk_usable_cores();
  size_t bytes =
      (size_t)wk_cpu_round_up((int64_t)sizeof(float) * WK_CPU_WORKSPACE_FLOATS * made->threads, HUGE_PAGE);
  made->workspaces = aligned_alloc(HUGE_PAGE, bytes);
#ifdef MADV_HUGEPAGE
  // One fault instead of hundreds, and a block that is contiguous for the L2 cache too. It is only a hint.
  if (made->workspaces) (void)madvise(made->workspaces, bytes, MADV_HUGEPAGE);
#endif
  wick_status status = made->workspaces
                           ? wk_pool_open(made->threads, spin_us, &made->pool, err)
                           : wk_fail(err, WICK_NO_MEMORY, "no memory for %d threads", made->threads);
  if (status == WICK_OK)
    *team = made;
  else
    wk_cpu_team_close(made);
  return status;
}

void wk_cpu_team_close(wk_cpu_team *team) {
  wk_pool_close(team->pool);
  free(team->workspaces);
  free(team);
}

int64_t wk_cpu_task_count(const wk_cpu_call *c, double cycles) {
  int64_t threads = c->team->threads, most = threads == 1 ? 1 : threads * TASKS_PER_THREAD;
  if (cycles >= (double)most * LEAST_TASK_CYCLES) return most;
  int64_t tasks = (int64_t)(cycles / LEAST_TASK_CYCLES);
  return tasks > threads ? tasks - tasks % threads : wk_cpu_max(tasks, 1);
}

typedef struct {
  wk_cpu_range_fn *range;
  const void *user;
  int64_t count, tasks;
  float *workspaces;
} ranges;

static void run_range(const void *user, uint32_t task, int thread) {
  const ranges *r = user;
  r->range(r->user, r->count * task / r->tasks, r->count * (task + 1) / r->tasks,
           r->workspaces + (size_t)thread * WK_CPU_WORKSPACE_FLOATS);
}

void wk_cpu_in_tasks(const wk_cpu_call *c, int64_t count, int64_t tasks, wk_cpu_range_fn *range,
                     const void *user) {
  ranges r = {range, user, count, wk_cpu_min(count, tasks), c->team->workspaces};
  wk_pool_run(c->team->pool, (uint32_t)r.tasks, run_range, &r);
}

void wk_cpu_parallel(const wk_cpu_call *c, int64_t count, double cycles, wk_cpu_range_fn *range,
                     const void *user) {
  wk_cpu_in_tasks(c, count, wk_cpu_task_count(c, cycles), range, user);
}
