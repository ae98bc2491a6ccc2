#include "passes/functionalise/recorded.h"

enum { LARGEST_TRUSTED_BOUND = 1 << 24 };

// A recorded maximum guides the memory plan, and a recorded value says how many pieces a split gives. Neither
// is a fact until the model's own assert has run.
static void plan_by_record(wk_symbols *sym, wk_dim inferred, wk_dim recorded) {
  int64_t most = wk_dim_range(sym, recorded).max;
  wk_symbol *symbol = most <= LARGEST_TRUSTED_BOUND ? wk_symbol_of(sym, inferred) : NULL;
  if (!symbol || !symbol->from_data) return;
  if (most < symbol->range.max) symbol->planned = most;
  if (most == wk_dim_range(sym, recorded).min) symbol->example = most;
}

static bool reconcile_dim(wk_symbols *sym, wk_dim *inferred, wk_dim recorded, bool is_new) {
  if (wk_dim_needs_data(sym, *inferred) || wk_dim_needs_data(sym, recorded)) {
    plan_by_record(sym, *inferred, recorded);
    return true;
  }
  if (wk_dim_example(sym, *inferred) != wk_dim_example(sym, recorded)) return false;
  if (is_new && wk_dim_is_symbolic(sym, *inferred)) *inferred = recorded;
  return true;
}

void wk_reconcile(wk_builder *b, wk_val result, wk_val recorded, bool is_new) {
  if (recorded->kind == WK_NONE || result->kind == WK_NONE) return;
  is_new &= result->producer != NULL;
  if (recorded->kind != WK_TENSOR && result->kind != WK_TENSOR) {
    bool both_int =
        recorded->kind == WK_INT && result->kind == WK_INT && wk_dim_is_symbolic(b->sym, recorded->i);
    if (both_int && !reconcile_dim(b->sym, &result->i, recorded->i, is_new)) {
      wk_refuse(b, "Wick computes %s where the export records %s", wk_dim_text(b->sym, result->i).text,
                wk_dim_text(b->sym, recorded->i).text);
    }
    return;
  }
  wk_type type = result->type;
  bool agrees =
      result->kind == recorded->kind && type.dtype == recorded->type.dtype && type.rank == recorded->type.rank;
  for (int d = 0; agrees && d < type.rank; d++)
    agrees = reconcile_dim(b->sym, &type.size[d], recorded->type.size[d], is_new);
  if (!agrees) {
    wk_refuse(b, "Wick computes %s where the export records %s", wk_type_text(b->sym, &result->type).text,
              wk_type_text(b->sym, &recorded->type).text);
  }
  result->type = type;
}
