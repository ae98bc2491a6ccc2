// The why-not table that a file keeps.
#include "base/records.h"
#include "compiler/targets.h"
#include "inspect/inspect.h"
#include "inspect/table.h"

// A reason ends in brackets where the backend has advice.
static const char *advice_in(wk_job *job, const char *reason) {
  size_t length = strlen(reason), at = length;
  for (int depth = 0; at > 1 && (depth > 0 || at == length); at--) {
    depth += (reason[at - 1] == ')') - (reason[at - 1] == '(');
    if (depth == 0 && at < length && reason[at - 2] == ' ')
      return wk_duplicate(job, reason + at, length - 1 - at);
  }
  return "";
}

static void add_known(wk_report row, const char *key, const char *text) {
  wk_add_text(row, key, *text ? text : "-");
}

static void add_refusal(wk_report rejected, const wk_trail *trail, wk_table refusal) {
  const wk_export_node *node = wk_node_at(trail, wk_flat_u32(refusal, WK_REFUSAL_ORIGIN));
  if (!node) {
    refusal.flat->damaged = true;
    return;
  }
  const char *reason = wk_flat_string(refusal, WK_REFUSAL_REASON);
  wk_report row = wk_add_object(rejected, NULL);
  wk_add_text(row, "method", trail->name);
  add_known(row, "node", wk_flat_string(refusal, WK_REFUSAL_NODE));
  add_known(row, "op", wk_flat_string(refusal, WK_REFUSAL_OP));
  add_known(row, "torch_fn", wk_flat_string(node->record, WK_ORIGIN_TORCH_FN));
  wk_add_int(row, "handle", node->handle);
  wk_add_text(row, "source", node->source);
  wk_add_text(row, "backend", wk_flat_string(refusal, WK_REFUSAL_BACKEND));
  wk_add_text(row, "reason", reason);
  wk_add_text(row, "advice", advice_in(row.job, reason));
}

static void add_constant(wk_report constants, const wk_trail *trail, wk_table loose) {
  wk_report row = wk_add_object(constants, NULL);
  wk_add_text(row, "method", trail->name);
  add_known(row, "name", wk_flat_string(loose, WK_LOOSE_NAME));
  wk_add_int(row, "bytes", wk_flat_i64(loose, WK_LOOSE_BYTES));
  wk_add_text(row, "reason", wk_flat_string(loose, WK_LOOSE_REASON));
}

wk_report wk_explain(const wk_records *records, const char *method) {
  wk_report report = wk_report_new(records->job);
  const wk_trail *only = method ? wk_trail_named(records, method) : NULL;
  wk_add_text(report, "target", records->target);
  wk_add_int(report, "delegated", 0); // holds its place ahead of the lists
  wk_report rejected = wk_add_array(report, "rejected"), constants = wk_add_array(report, "constants");
  int64_t delegated = 0;
  for (const wk_trail *trail = records->methods; trail < records->methods + records->method_count; trail++) {
    if (only && trail != only) continue;
    delegated += wk_flat_u32(trail->debug, WK_TRAIL_DELEGATED);
    wk_vector refusals = wk_flat_tables(trail->debug, WK_TRAIL_REJECTED);
    for (size_t i = 0; i < refusals.count; i++) add_refusal(rejected, trail, wk_table_at(refusals, i));
    wk_vector loose = wk_flat_tables(trail->debug, WK_TRAIL_LOOSE_CONSTANTS);
    for (size_t i = 0; i < loose.count; i++) add_constant(constants, trail, wk_table_at(loose, i));
  }
  wk_add_int(report, "delegated", delegated);
  wk_add_causes(report);
  wk_check_records(records);
  return report;
}

// The first column, the method, is left out when all are forward's.
static void print_rows(wk_report rows, const wk_column *columns, FILE *out) {
  bool only_forward = true;
  for (size_t i = 0; i < wk_item_count(rows); i++)
    only_forward &= strcmp(wk_text_of(wk_item(rows, i), "method"), "forward") == 0;
  wk_print_table(rows, columns + only_forward, SIZE_MAX, out);
}

void wk_print_explanation(wk_report explanation, FILE *out) {
  static const wk_column refusals[] = {{"method", "method"},
                                       {"node", "node"},
                                       {"op", "op"},
                                       {"torch function", "torch_fn"},
                                       {"source", "source", WK_AS_SOURCE},
                                       {"backend", "backend"},
                                       {"reason", "reason"},
                                       {0}};
  static const wk_column loose[] = {
      {"method", "method"}, {"constant", "name"}, {"size", "bytes", WK_AS_BYTES}, {"reason", "reason"}, {0}};
  wk_report rejected = wk_member(explanation, "rejected"), constants = wk_member(explanation, "constants");
  const char *target = wk_cell(explanation, "target", WK_AS_TEXT);
  size_t delegated = (size_t)wk_int_of(explanation, "delegated");
  if (!*wk_text_of(explanation, "target")) {
    fputs("Wick did not compile this file, so it has no table of refusals.\n", out);
  } else if (wk_item_count(rejected)) {
    fprintf(out,
            "The target %s took %zu operator%s. These it refused; what no backend takes runs on its reference "
            "kernel:\n",
            target, delegated, wk_plural(delegated));
    if (wk_target_groups_refusals(target))
      wk_print_causes(explanation, out);
    else
      print_rows(rejected, refusals, out);
  } else if (delegated) {
    fprintf(out, "Nothing was refused: the target %s took all %zu operator%s.\n", target, delegated,
            wk_plural(delegated));
  } else {
    fprintf(out, "Nothing was refused, and the target %s has no delegate here.\n", target);
  }
  if (wk_item_count(constants) == 0) return;
  fputs("\nConstants outside the delegates:\n", out);
  print_rows(constants, loose, out);
}
