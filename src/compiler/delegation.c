#include "compiler/delegation.h"

#include "graph/quantised.h"
#include "graph/tally.h"
#include "partition/partition.h"
#include "passes/stock.h"

extern const wk_rule *const wk_all_decompositions[];

typedef struct {
  const wk_graph *graph;
  const wk_target *target;
} fitting;

static bool is_wick_only(const wk_node *node) { return strncmp(node->op->kernel, "wick::", 6) == 0; }

static bool is_delegable(void *user, const wk_node *node) {
  const fitting *f = user;
  for (size_t i = 0; i < f->target->backend_count; i++) {
    if (f->target->backends[i]->supports(f->graph, node, NULL) == WICK_OK) return true;
  }
  return false;
}

static bool is_refused(void *user, const wk_node *node) { return node->signature && !is_delegable(user, node); }
static bool is_stranded(void *user, const wk_node *node) {
  return is_wick_only(node) && is_refused(user, node);
}

void wk_decompose_for(wk_graph *g, const wk_target *target) {
  fitting f = {g, target};
  // Pieces are worth having only if backends take every one. Else the whole runs on its reference kernel.
  if (target->backend_count)
    wk_rewrite_some(g, wk_all_decompositions, &(wk_rewrite_filter){is_refused, is_delegable, &f});
  if (!target->stock_only) return;
  const wk_rule *const fixes[] = {wk_stock_dtype_rules, wk_stock_rules, wk_stock_scalar_rules,
                                  wk_stock_grid_rules, NULL};
  do {
    wk_rewrite_some(g, wk_all_decompositions, &(wk_rewrite_filter){is_stranded, NULL, &f});
  } while (wk_rewrite_some(g, fixes, &(wk_rewrite_filter){is_refused, NULL, &f}));
}

typedef struct {
  const wk_backend *backend;
  const wk_lowering *lowering;
} lowerer;

static const wk_delegate *lower(void *user, const wk_partition *partition) {
  const lowerer *l = user;
  wk_delegate *delegate = WK_NEW(partition->graph->job, wk_delegate);
  delegate->backend = l->backend->name;
  l->backend->lower(l->lowering, partition, delegate);
  return delegate;
}

static void tell_if_idle(const wk_graph *g, const wk_backend *first, const wk_why_not *why_not) {
  if (why_not->delegated || !why_not->refusals.count || first->runs_on_host) return;
  const wk_refusal *r = why_not->refusals.at;
  while (r->node->op == &wk_op_quantise && r + 1 < why_not->refusals.at + why_not->refusals.count) r++;
  wk_tell(g->job, wk_printf(g->job, "%s took nothing of %s, and `wick explain` lists why. At %s: %s",
                            first->name, g->name, wk_source_of(g->job, r->node->origins[0]), r->reason));
}

wk_why_not wk_delegate_to(wk_graph *g, const wk_target *target, const wk_lowering *lowering) {
  lowerer lowerers[WK_MOST_BACKENDS];
  wk_candidate candidates[WK_MOST_BACKENDS] = {{0}};
  for (size_t i = 0; i < target->backend_count; i++) {
    const wk_backend *backend = target->backends[i];
    lowerers[i] = (lowerer){backend, lowering};
    candidates[i] =
        (wk_candidate){backend->name, backend->supports, backend->is_worthwhile, lower, &lowerers[i]};
  }
  const wk_backend *last = target->backend_count ? target->backends[target->backend_count - 1] : NULL;
  bool calls_kernels = last && last->call_kernels;
  size_t delegating = target->backend_count - calls_kernels;
  wk_why_not why_not = wk_partition_graph(g, candidates, delegating);
  if (delegating) tell_if_idle(g, target->backends[0], &why_not);
  if (calls_kernels) last->call_kernels(g, &why_not);
  if (calls_kernels && !delegating) tell_if_idle(g, last, &why_not);
  return why_not;
}

typedef struct {
  wk_job *job;
  wk_tally tally;
} stock_check;

static void check_stock(void *user, wk_node *node) {
  stock_check *c = user;
  if (!is_wick_only(node)) return;
  wk_tally_add(c->job, &c->tally, wk_printf(c->job, "%s (needs %s)", node->origins[0]->op, node->op->kernel),
               node->origins[0]);
}

void wk_require_stock_kernels(wk_graph *g) {
  stock_check c = {.job = g->job};
  wk_each_node(&g->body, check_stock, &c);
  wk_tally_check(g->job, &c.tally,
                 "ExecuTorch has no kernels for these, so the target cannot be portable (try --target cpu):");
}

void wk_require_all_delegated(wk_job *job, const wk_why_not *why_not, const wk_target *target) {
  wk_tally tally = {0};
  for (size_t i = 0; i < why_not->refusals.count; i++) {
    const wk_refusal *refusal = &why_not->refusals.at[i];
    if (!refusal->node->region) continue; // a later backend took it
    const wk_origin *origin = refusal->node->origins[0];
    wk_tally_add(job, &tally, wk_printf(job, "%s: %s", origin->op, refusal->reason), origin);
  }
  wk_tally_check(job, &tally, wk_printf(job, "--strict: these are left off the target %s:", target->name));
}
