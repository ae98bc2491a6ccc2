// Reports as text for a terminal.
#pragma once

#include "inspect/report.h"

typedef enum {
  WK_AS_TEXT,
  WK_AS_SOURCE, // a package's file without the folders above the package
  WK_AS_LIST,
  // The rest are numbers, which align to the right.
  WK_AS_COUNT,
  WK_AS_BYTES,
  WK_AS_MS,
  WK_AS_TENTHS,
  WK_AS_PERCENT, // of a fraction
} wk_cell_form;

enum { WK_USUAL_ROWS = 15 }; // of a table that ranks

typedef struct {
  const char *title;
  const char *key;
  wk_cell_form form;
} wk_column;

// One member of an object, with no control characters; "-" if it is missing or empty.
const char *wk_cell(wk_report object, const char *key, wk_cell_form form);
const char *wk_printable(wk_job *job, const char *text);

// Prints the first `limit` objects of an array. `columns` ends with an empty one. No cell is cut or wrapped.
void wk_print_table(wk_report rows, const wk_column *columns, size_t limit, FILE *out);

const char *wk_bytes_text(wk_job *job, double bytes); // "46.8 MB"
static inline const char *wk_plural(uint64_t count) { return count == 1 ? "" : "s"; }
