// A profile by source line, by module and by step.
#include <math.h>

#include "graph/map.h"
#include "inspect/inspect.h"
#include "inspect/table.h"

typedef struct {
  const char *name;
  const wk_row *first;
  wk_cost cost;
} group;

typedef struct {
  wk_map by_name;
  WK_VEC(group *) in_order;
} groups;

static void add_to_group(wk_job *job, groups *all, const char *name, size_t length, const wk_row *row,
                         const wk_cost *cost) {
  void **slot = wk_map_slot(job, &all->by_name, name, length);
  if (!*slot) {
    *slot = wk_duplicate(job, &(group){wk_duplicate(job, name, length), row}, sizeof(group));
    WK_PUSH(job, all->in_order, *slot);
  }
  wk_cost *sum = &((group *)*slot)->cost;
  sum->ms += cost->ms;
  if (row->step_count) return; // a delegate's work is its steps'
  sum->calls += cost->calls;
  sum->flops += cost->flops;
  sum->bytes += cost->bytes;
  sum->cycles += cost->cycles;
}

static void add_cost(wk_report entry, const wk_cost *cost, const wk_profile *whole) {
  if (whole->is_estimate) wk_add_int(entry, "cycles", (int64_t)cost->cycles);
  wk_add_real(entry, "ms", cost->ms);
  wk_add_real(entry, "share", cost->ms / whole->ms);
  wk_add_int(entry, "calls", (int64_t)cost->calls);
  wk_add_int(entry, "flops", (int64_t)cost->flops);
  wk_add_real(entry, "gflop_s", cost->flops ? (double)cost->flops / cost->ms / 1e6 : NAN);
  wk_add_value(entry, "bytes",
               (wick_value){cost->bytes ? WICK_KIND_INT : WICK_KIND_NONE, .i = (int64_t)cost->bytes});
}

static wk_report add_groups(wk_report report, const char *list, const char *key, const groups *all,
                            const wk_profile *whole) {
  wk_report entries = wk_add_array(report, list);
  for (size_t i = 0; i < all->in_order.count; i++) {
    wk_report entry = wk_add_object(entries, NULL);
    wk_add_text(entry, key, all->in_order.at[i]->name);
    add_cost(entry, &all->in_order.at[i]->cost, whole);
  }
  return entries;
}

wk_report wk_report_profile(wk_job *job, const wk_profile *profile) {
  const wk_trail *trail = profile->trail;
  groups lines = {0}, modules = {0};
  for (size_t i = 0; i < trail->rows.count; i++) {
    const wk_row *row = &trail->rows.at[i];
    const wk_cost *cost = &profile->costs[i];
    if (cost->calls == 0) continue;
    const char *source = row->main->source, *module = row->main->module;
    add_to_group(job, &lines, source, strlen(source), row, cost);
    for (size_t end = 1, length = strlen(module); end <= length; end++) // the module, and each that holds it
      if (end == length || module[end] == '.') add_to_group(job, &modules, module, end, row, cost);
  }

  wk_report report = wk_report_new(job);
  wk_add_text(report, "method", trail->name);
  wk_add_real(report, "total_ms", profile->ms);
  wk_add_real(report, "plain_ms", profile->is_estimate ? NAN : profile->plain_ms);
  wk_add_bool(report, "estimated", profile->is_estimate);
  wk_report by_line = add_groups(report, "lines", "source", &lines, profile);
  for (size_t i = 0; i < lines.in_order.count; i++)
    wk_add_text(wk_item(by_line, i), "text", lines.in_order.at[i]->first->main->text);
  wk_sort_falling(by_line, "ms");
  wk_sort_falling(add_groups(report, "modules", "module", &modules, profile), "ms");
  wk_report steps = wk_add_array(report, "steps");
  for (size_t i = 0; i < trail->rows.count; i++) {
    if (profile->costs[i].calls == 0) continue;
    wk_report step = wk_add_object(steps, NULL);
    wk_add_row(step, &trail->rows.at[i]);
    add_cost(step, &profile->costs[i], profile);
  }
  wk_sort_falling(steps, "ms");
  return report;
}

// The columns of the costs, and then those that say whose they are.
static void print_costs(wk_report profile, const char *list, const wk_column *names, size_t top, FILE *out) {
  static const wk_column measured[] = {{"ms", "ms", WK_AS_MS},          {"share", "share", WK_AS_PERCENT},
                                       {"calls", "calls", WK_AS_COUNT}, {"GFLOP/s", "gflop_s", WK_AS_TENTHS},
                                       {"bytes", "bytes", WK_AS_BYTES}, {0}};
  static const wk_column estimated[] = {{"est. cycles", "cycles", WK_AS_COUNT},
                                        {"est. ms", "ms", WK_AS_MS},
                                        {"share", "share", WK_AS_PERCENT},
                                        {0}};
  WK_VEC(wk_column) columns = {0};
  for (const wk_column *c = wk_int_of(profile, "estimated") ? estimated : measured; c->key; c++)
    WK_PUSH(profile.job, columns, *c);
  do WK_PUSH(profile.job, columns, *names);
  while ((names++)->key);
  wk_print_table(wk_member(profile, list), columns.at, top, out);
}

void wk_print_profile(wk_report profile, size_t top, FILE *out) {
  static const wk_column lines[] = {{"source", "source", WK_AS_SOURCE}, {"text", "text"}, {0}};
  static const wk_column modules[] = {{"module", "module"}, {0}};
  static const wk_column steps[] = {
      {"id", "id"}, {"op", "op"}, {"module", "module"}, {"source", "source", WK_AS_SOURCE}, {0}};
  const char *method = wk_cell(profile, "method", WK_AS_TEXT);
  if (wk_int_of(profile, "estimated"))
    fprintf(out,
            "Nothing was run. Vela estimates %.3f ms for the NPU's part of %s; the CPU's part is left out.\n",
            wk_real_of(profile, "total_ms"), method);
  else
    fprintf(out, "One warm run of %s took %.3f ms; untraced, the median is %.3f ms.\n", method,
            wk_real_of(profile, "total_ms"), wk_real_of(profile, "plain_ms"));
  fputs("\nBy source line\n", out);
  print_costs(profile, "lines", lines, top, out);
  if (wk_item_count(wk_member(profile, "modules"))) {
    fputs("\nBy module, with the modules inside it\n", out);
    print_costs(profile, "modules", modules, top, out);
  }
  fputs("\nBy step\n", out);
  print_costs(profile, "steps", steps, top, out);
}
