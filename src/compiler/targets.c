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

// Past the last, one with no name.
static named_target target_at(size_t index) {
  if (index < WK_COUNT(targets)) return targets[index];
  const wk_backend *npu = &wk_ethos_u_lowerings[index - WK_COUNT(targets)];
  return (named_target){npu->name, npu};
}

// The first of a list of names; one with no name if there is none such.
static named_target first_named(const char *names) {
  size_t length = strcspn(names, ",");
  for (size_t i = 0;; i++) {
    named_target each = target_at(i);
    if (!each.name || (strlen(each.name) == length && memcmp(each.name, names, length) == 0)) return each;
  }
}

static _Noreturn void refuse_name(wk_job *job, const char *name, size_t length) {
  const char *known = targets[0].name;
  for (size_t i = 1; target_at(i).name; i++) known = wk_printf(job, "%s, %s", known, target_at(i).name);
  wk_stop(job, WICK_NOT_FOUND, "there is no target \"%.*s\"; the targets are %s", (int)length, name, known);
}

bool wk_target_groups_refusals(const char *names) {
  for (const char *at = names;; at++) {
    const wk_backend *backend = first_named(at).backend;
    if (backend && backend->groups_refusals) return true;
    if (!*(at += strcspn(at, ","))) return false;
  }
}

wk_target wk_find_target(wk_job *job, const char *names) {
  wk_target target = {.name = names ? names : targets[0].name};
  for (const char *at = target.name;; at++) {
    size_t length = strcspn(at, ",");
    named_target named = first_named(at);
    if (!named.name) refuse_name(job, at, length);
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
    if (target->backends[i]->takes_npu_options) return;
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
