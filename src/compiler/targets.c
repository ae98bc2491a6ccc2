#include "compiler/targets.h"

#include "compiler/lowerings.h"
#include "graph/quantised.h"

static const struct {
  const char *name;
  const wk_backend *backend;
  bool stock_only;
} targets[] = {
    {"cpu", &wk_cpu_lowering}, // the first is the default
    {"portable", NULL, true},
    {"reference", NULL},
    {"tosa", &wk_tosa_lowering},
    {"example", &wk_example_lowering},
    {"cortex-m", &wk_cortex_m_lowering},
};

static size_t index_of(wk_job *job, const char *name) {
  const char *known = "";
  for (size_t i = 0; i < WK_COUNT(targets); i++) {
    if (strcmp(name, targets[i].name) == 0) return i;
    known = wk_printf(job, "%s%s%s", known, i ? ", " : "", targets[i].name);
  }
  wk_stop(job, WICK_NOT_FOUND, "there is no target \"%s\"; the targets are %s", name, known);
}

wk_target wk_find_target(wk_job *job, const char *names) {
  wk_target target = {.name = names ? names : targets[0].name};
  for (const char *at = target.name;; at++) {
    size_t length = strcspn(at, ","), i = index_of(job, wk_duplicate(job, at, length));
    if (target.backend_count == WK_MOST_BACKENDS)
      wk_stop(job, WICK_BAD_INPUT, "a target lists at most %d backends", WK_MOST_BACKENDS);
    if (targets[i].backend) target.backends[target.backend_count++] = targets[i].backend;
    target.stock_only |= targets[i].stock_only;
    if (!*(at += length)) return target;
    if (targets[i].backend && targets[i].backend->call_kernels)
      wk_stop(job, WICK_BAD_INPUT, "%s must come last among the targets, since it takes what the others leave",
              targets[i].name);
  }
}

static void note_quantise(void *found, wk_node *node) { *(bool *)found |= node->op == &wk_op_quantise; }

wk_target wk_target_for(const wk_graph *g, wk_target target) {
  bool is_quantised = false;
  wk_each_node(&g->body, note_quantise, &is_quantised);
  for (size_t i = 0; is_quantised && i < target.backend_count; i++)
    if (target.backends[i]->once_quantised) target.backends[i] = target.backends[i]->once_quantised;
  return target;
}
