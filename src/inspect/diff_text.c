// A diff, as text.
#include <math.h>

#include "inspect/inspect.h"
#include "inspect/table.h"

static const double ROUNDING_DB = 60; // a better value is not worth naming

static const wk_column values[] = {{"handle", "handle", WK_AS_COUNT},
                                   {"dB", "sqnr_db", WK_AS_TENTHS},
                                   {"own", "own_sqnr_db", WK_AS_TENTHS},
                                   {"inherited", "inherited_sqnr_db", WK_AS_TENTHS},
                                   {"op", "op"},
                                   {"layer", "layer"},
                                   {"source", "source", WK_AS_SOURCE},
                                   {0}};

static void print_place(const char *lead, wk_report place, FILE *out) {
  fprintf(out, "%s %s: %s\n  %s, handle %s, in instruction %s (%s)\n", lead,
          wk_cell(place, "source", WK_AS_TEXT), wk_cell(place, "text", WK_AS_TEXT),
          wk_cell(place, "op", WK_AS_TEXT), wk_text_of(place, "handle"), wk_text_of(place, "id"),
          wk_cell(place, "step", WK_AS_TEXT));
  wk_report sources = wk_member(place, "sources");
  for (size_t i = 0; i < wk_item_count(sources); i++) {
    const char *source = wk_report_text(wk_item(sources, i));
    if (strcmp(source, wk_text_of(place, "source")) != 0)
      fprintf(out, "  which also does the work of %s\n", wk_printable(place.job, source));
  }
}

// Copies those of `rows` whose `key` is under the threshold.
static wk_report under(wk_report rows, const char *key, double threshold_db) {
  wk_report found = wk_add_array(wk_report_new(rows.job), "rows");
  for (size_t i = 0; i < wk_item_count(rows); i++)
    if (wk_real_of(wk_item(rows, i), key) < threshold_db) wk_add_report(found, NULL, wk_item(rows, i));
  return found;
}

static void print_worst(wk_report diff, size_t top, FILE *out) {
  wk_report worst = wk_member(diff, "worst"), outliers = wk_member(worst, "outliers_from");
  double limit = fmax(ROUNDING_DB, wk_real_of(diff, "threshold_db"));
  if (!worst.json || wk_real_of(worst, "own_sqnr_db") >= limit) return;
  const char *lead = *wk_text_of(worst, "layer")
                         ? wk_printf(diff.job, "\nThe most error is added by the layer %s, at",
                                     wk_cell(worst, "layer", WK_AS_TEXT))
                         : "\nThe most error is added at";
  print_place(lead, worst, out);
  if (outliers.json)
    fprintf(out, "  It reads outliers, up to %.0f times the usual size, from %s at %s\n",
            wk_real_of(outliers, "peak_ratio"),
            wk_cell(outliers, *wk_text_of(outliers, "layer") ? "layer" : "op", WK_AS_TEXT),
            wk_cell(outliers, "source", WK_AS_TEXT));
  wk_report own = under(wk_member(diff, "handles"), "own_sqnr_db", limit);
  wk_sort_rising(own, "own_sqnr_db");
  fputs("\nBy their own error, which is what is left when a step is given A's inputs:\n", out);
  wk_print_table(own, values, top, out);
}

void wk_print_diff(wk_report diff, size_t top, FILE *out) {
  static const wk_column outputs[] = {{"output", "output", WK_AS_COUNT}, {"dB", "sqnr_db", WK_AS_TENTHS}, {0}};
  wk_report first = wk_member(diff, "first"), nans = wk_member(diff, "first_nan"),
            handles = wk_member(diff, "handles");
  double threshold = wk_real_of(diff, "threshold_db");
  size_t count = wk_item_count(handles);
  if (first.json) {
    print_place("They first part at", first, out);
    wk_report parted = under(handles, "sqnr_db", threshold);
    fprintf(out, "\n%zu of %zu values are under %g dB:\n", wk_item_count(parted), count, threshold);
    wk_print_table(parted, values, top, out);
  } else if (count) {
    fprintf(out, "The %zu value%s that both compute agree to %g dB or better.\n", count, wk_plural(count),
            threshold);
  } else {
    fputs("No values match by handle, so only the outputs are compared. Are both builds of one export?\n", out);
  }
  print_worst(diff, top, out);
  if (wk_member(nans, "a").json) print_place("\nA's first NaN is at", wk_member(nans, "a"), out);
  if (wk_member(nans, "b").json) print_place("\nB's first NaN is at", wk_member(nans, "b"), out);
  size_t differing = wk_item_count(under(wk_member(diff, "outputs"), "sqnr_db", threshold));
  fprintf(out, differing ? "\nOutputs under the threshold: %zu\n" : "\nThe outputs agree:\n", differing);
  wk_print_table(wk_member(diff, "outputs"), outputs, top, out);
}
