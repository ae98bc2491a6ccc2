#include "compiler/targets.h"

#include "backends/ethos_u/lower/npus.h"
#include "compiler/lowerings.h"
#include "graph/quantised.h"

typedef struct {
  const char *name;
  const wk_backend *backend;
  bool stock_only;
} named_target;

static const named_target targets[] = {
    {"cpu", &wk_cpu_lowering}, // the first is the default
    {"portable", NULL, true},
    {"reference", NULL},
    {"tosa", &wk_tosa_lowering},
    {"example", &wk_example_lowering},
    {"cortex-m", &wk_cortex_m_lowering},
};

static named_target target_named(wk_job *job, const char *name) {
  const char *known = "";
  for (size_t i = 0; i < WK_COUNT(targets); i++) {
    if (strcmp(name, targets[i].name) == 0) return targets[i];
    known = wk_printf(job, "%s%s%s", known, i ? ", " : "", targets[i].name);
  }
  for (const wk_backend *npu = wk_ethos_u_lowerings; npu->name; npu++) {
    if (strcmp(name, npu->name) == 0) return (named_target){npu->name, npu};
    known = wk_printf(job, "%s, %s", known, npu->name);
  }
  wk_stop(job, WICK_NOT_FOUND, "there is no target \"%s\"; the targets are %s", name, known);
}

wk_target wk_find_target(wk_job *job, const char *names) {
  wk_target target = {.name = names ? names : targets[0].name};
  for (const char *at = target.name;; at++) {
    size_t length = strcspn(at, ",");
    named_target named = target_named(job, wk_duplicate(job, at, length));
    if (target.backend_count == WK_MOST_BACKENDS)
      wk_stop(job, WICK_BAD_INPUT, "a target lists at most %d backends", WK_MOST_BACKENDS);
    if (named.backend) target.backends[target.backend_count++] = named.backend;
    target.stock_only |= named.stock_only;
    if (!*(at += length)) return target;
    if (named.backend && named.backend->call_kernels)
      wk_stop(job, WICK_BAD_INPUT, "%s must come last among the targets, since it takes what the others leave",
              named.name);
  }
}

void wk_check_target_options(wk_job *job, const wk_target *target, const wick_compile_options *options) {
  if (options->sram_bytes < 0) wk_stop(job, WICK_BAD_INPUT, "the SRAM budget is negative");
  for (size_t i = 0; i < target->backend_count; i++)
    if (target->backends[i]->lower == wk_ethos_u_lowerings->lower) return;
  if (options->memory_mode || options->sram_bytes || options->vela_flag_count)
    wk_stop(job, WICK_BAD_INPUT,
            "--memory-mode, --sram and --vela-flag are for an Ethos-U, and the target is %s", target->name);
}

static void note_quantise(void *found, wk_node *node) { *(bool *)found |= node->op == &wk_op_quantise; }

wk_target wk_target_for(const wk_graph *g, wk_target target) {
  bool is_quantised = false;
  wk_each_node(&g->body, note_quantise, &is_quantised);
  for (size_t i = 0; is_quantised && i < target.backend_count; i++)
    if (target.backends[i]->once_quantised) target.backends[i] = target.backends[i]->once_quantised;
  return target;
}
