#include "compiler/exemptions.h"

#include <fnmatch.h>

enum { MOST_EXAMPLES = 6 };

typedef struct {
  wk_job *job;
  const char *pattern, *submodules;
  wk_quantisation *plan;
  bool matched;
} matching;

static bool names(const matching *m, const wk_origin *origin) {
  return origin->module &&
         (fnmatch(m->pattern, origin->module, 0) == 0 || fnmatch(m->submodules, origin->module, 0) == 0);
}

static void exempt_if_named(void *user, wk_node *n) {
  const matching *m = user;
  for (int i = 0; i < n->origin_count; i++)
    if (names(m, n->origins[i])) m->plan->why_float[n->id] = "--keep-float";
}

// The first few modules with `part` in their names.
static const char *modules_with(const wk_graph *g, const char *part) {
  const char *list = "";
  wk_map listed = {0};
  for (size_t i = 0; i < g->origins.count && listed.count < MOST_EXAMPLES; i++) {
    const char *module = g->origins.at[i]->module;
    if (module && *module && strstr(module, part) && wk_map_add(g->job, &listed, module, strlen(module)))
      list = wk_printf(g->job, "%s%s%s", list, *list ? ", " : "", module);
  }
  return list;
}

static _Noreturn void refuse(const wk_graph *g, const char *pattern) {
  const char *examples = modules_with(g, pattern);
  if (!*examples) examples = modules_with(g, "");
  wk_stop(g->job, WICK_BAD_INPUT, "--keep-float \"%s\" matches no module's whole name; the model has %s%s",
          pattern, *examples ? "names such as " : "no named modules", examples);
}

void wk_exempt_modules(wk_graph *const *graphs, wk_quantisation *plans, size_t count,
                       const wick_compile_options *options) {
  wk_job *job = graphs[0]->job;
  for (size_t p = 0; p < options->keep_float_count; p++) {
    matching m = {job, options->keep_float[p], wk_printf(job, "%s.*", options->keep_float[p])};
    for (size_t i = 0; i < count; i++) {
      m.plan = &plans[i];
      wk_each_node(&graphs[i]->body, exempt_if_named, &m);
      for (size_t o = 0; o < graphs[i]->origins.count; o++) m.matched |= names(&m, graphs[i]->origins.at[o]);
    }
    if (!m.matched) refuse(graphs[0], m.pattern);
  }
}
