#include "compiler/bounds.h"

#include "import/pt2.h"

#define LARGEST_PLANNED_TENSOR (INT64_C(512) << 20)

// The size of an input that `dim` names, or NULL.
static const wk_dim *size_of(wk_val input, int dim) {
  if (input->kind == WK_INT) return dim == 0 ? &input->i : NULL;
  return dim >= 0 && dim < input->type.rank ? &input->type.size[dim] : NULL;
}

static const wk_dim *bounded_size(const wk_graph *g, const wick_bound *bound) {
  for (int i = 0; i < g->body.param_count; i++) {
    if (wk_bound_names(bound, g->body.params[i]->name, i)) return size_of(g->body.params[i], bound->dim);
  }
  return NULL;
}

static const char *list_inputs(const wk_graph *g) {
  const char *list = "";
  for (int i = 0; i < g->body.param_count && i < 16; i++) {
    wk_val input = g->body.params[i];
    list = wk_printf(g->job, "%s%s%s %s", list, i ? ", " : "", input->name,
                     input->kind == WK_TENSOR ? wk_type_text(g->sym, &input->type).text : "(a scalar)");
  }
  return list;
}

void wk_check_bounds(wk_graph *const *graphs, size_t count, const wick_compile_options *options) {
  for (const wick_bound *bound = options->bounds; bound && bound < options->bounds + options->bound_count;
       bound++) {
    bool applies = false;
    for (size_t m = 0; m < count; m++) {
      const wk_dim *size = bounded_size(graphs[m], bound);
      applies |= size && wk_dim_is_symbolic(graphs[m]->sym, *size) &&
                 wk_dim_range(graphs[m]->sym, *size).max <= bound->max;
    }
    if (applies) continue;
    wk_stop(graphs[0]->job, WICK_BAD_INPUT, "the bound %s:%d names no dynamic size; the inputs are %s",
            bound->input, bound->dim, list_inputs(graphs[0]));
  }
}

typedef struct {
  const wk_graph *graph;
  const wick_compile_options *options;
} planning;

static void plan_for_example(void *user, wk_dim dim) {
  const planning *p = user;
  for (size_t i = 0; i < p->options->bound_count; i++) {
    const wk_dim *size = bounded_size(p->graph, &p->options->bounds[i]);
    if (size && *size == dim) return; // the user asked for this much
  }
  wk_symbol *symbol = wk_symbol_of(p->graph->sym, dim);
  symbol->planned = wk_dim_min(NULL, symbol->planned, symbol->example);
}

static void limit_values(planning *p, const wk_val *values, int count) {
  wk_symbols *sym = p->graph->sym;
  for (int i = 0; i < count; i++) {
    if (values[i]->kind != WK_TENSOR) continue;
    wk_dim bytes =
        wk_dim_mul(sym, wk_numel(sym, &values[i]->type), (wk_dim)wk_dtype_size(values[i]->type.dtype));
    if (wk_dim_planned(sym, bytes) > LARGEST_PLANNED_TENSOR)
      wk_dim_each_symbol(sym, bytes, plan_for_example, p);
  }
}

static void limit_results(void *user, wk_node *node) { limit_values(user, node->out, node->out_count); }

void wk_settle_bounds(wk_graph *g, const wick_compile_options *options, bool stock_only) {
  planning p = {g, options};
  limit_values(&p, g->body.params, g->body.param_count);
  wk_each_node(&g->body, limit_results, &p);

  wk_map told = {0};
  for (int i = 0; i < g->body.param_count; i++) {
    wk_val input = g->body.params[i];
    if (stock_only && input->kind == WK_INT && !wk_is_literal(input))
      wk_tell(g->job, wk_printf(g->job,
                                "ExecuTorch accepts only %lld, the example, for the integer input %s. Pass it "
                                "as a tensor to vary it there",
                                (long long)wk_dim_example(g->sym, input->i), input->name));
    for (int d = 0; d < input->type.rank; d++) {
      wk_dim size = input->type.size[d];
      if (!wk_symbol_of(g->sym, size) || !wk_dim_may_grow(g->sym, size) ||
          !wk_map_add(g->job, &told, &size, sizeof size))
        continue;
      wk_tell(g->job, wk_printf(g->job,
                                "%s has no usable maximum, so memory is planned for %lld. Wick on a host grows "
                                "it as needed; %s refuses more. To plan for more, add --bound %s:%d=MAX",
                                wk_dim_text(g->sym, size).text, (long long)wk_dim_planned(g->sym, size),
                                stock_only ? "ExecuTorch or a fixed arena" : "a fixed arena", input->name, d));
    }
  }
}
