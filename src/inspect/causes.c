// Refusals that share one cause, as one entry.
#include "graph/map.h"
#include "inspect/inspect.h"
#include "inspect/table.h"

enum { MOST_LINES = 5 };

// A node that only serves another is refused in these words, followed by the other's reason.
static const char *cause_in(const char *reason) {
  static const char link[] = ", which is refused: ";
  const char *at = strncmp(reason, "it serves ", strlen("it serves ")) == 0 ? strstr(reason, link) : NULL;
  return at ? at + strlen(link) : reason;
}

static wk_report cause_of(wk_report causes, wk_map *known, wk_report row) {
  wk_job *job = causes.job;
  const char *reason = cause_in(wk_text_of(row, "reason")), *backend = wk_text_of(row, "backend");
  void **slot = wk_map_text_slot(job, known, wk_printf(job, "%s: %s", backend, reason));
  if (*slot) return (wk_report){job, *slot};
  wk_report cause = wk_add_object(causes, NULL);
  wk_add_text(cause, "backend", backend);
  wk_add_text(cause, "reason", reason);
  wk_add_text(cause, "advice", wk_text_of(row, "advice"));
  wk_add_array(cause, "rows");
  *slot = cause.json;
  return cause;
}

void wk_add_causes(wk_report explanation) {
  wk_report rejected = wk_member(explanation, "rejected"), causes = wk_add_array(explanation, "causes");
  wk_map known = {0};
  for (size_t i = 0; i < wk_item_count(rejected); i++)
    wk_add_int(wk_member(cause_of(causes, &known, wk_item(rejected, i)), "rows"), NULL, (int64_t)i);
}

static void print_cause(wk_report cause, wk_report rejected, FILE *out) {
  wk_job *job = cause.job;
  wk_report rows = wk_member(cause, "rows");
  const char *reason = wk_cell(cause, "reason", WK_AS_TEXT), *advice = wk_cell(cause, "advice", WK_AS_TEXT);
  size_t count = wk_item_count(rows),
         advised = *wk_text_of(cause, "advice") ? strlen(advice) + strlen(" ()") : 0;
  fprintf(out, "\n%s refused %zu node%s: %.*s\n", wk_cell(cause, "backend", WK_AS_TEXT), count,
          wk_plural(count), (int)(strlen(reason) - advised), reason);
  if (advised) fprintf(out, "  advice: %s\n", advice);
  wk_map lines = {0};
  for (size_t i = 0; i < count; i++) {
    wk_report row = wk_item(rejected, (size_t)wk_parse_real(wk_report_text(wk_item(rows, i)), NULL));
    const char *source = wk_cell(row, "source", WK_AS_SOURCE), *own = wk_text_of(row, "reason");
    if (cause_in(own) == own && wk_map_add(job, &lines, source, strlen(source)) && lines.count <= MOST_LINES)
      fprintf(out, "  %s: %s (%s)\n", source, wk_cell(row, "node", WK_AS_TEXT), wk_cell(row, "op", WK_AS_TEXT));
  }
  if (lines.count > MOST_LINES)
    fprintf(out, "  and %zu more lines; --json lists them\n", lines.count - MOST_LINES);
}

void wk_print_causes(wk_report explanation, FILE *out) {
  wk_report causes = wk_member(explanation, "causes");
  for (size_t i = 0; i < wk_item_count(causes); i++)
    print_cause(wk_item(causes, i), wk_member(explanation, "rejected"), out);
}
