// Vela's estimates, from its summary and its debug database. Both hold tables of comma-separated values.
#include <stdlib.h>

#include "backends/ethos_u/lower/vela.h"

static const char *read_text(wk_job *job, const char *folder, const char *pattern) {
  wk_mapping file;
  ethos_u_find_output(job, folder, pattern, &file);
  return wk_duplicate(job, file.data, file.bytes);
}

// NULL after the table's last row.
static const char *next_row(const char *row) {
  row = row ? strchr(row, '\n') : NULL;
  return row && row[1] && row[1] != ']' ? row + 1 : NULL;
}

// Without its opening quote. NULL past the row's end.
static const char *cell_at(const char *row, int column) {
  for (bool quoted = false; column > 0; row++) {
    if (!*row || *row == '\n') return NULL;
    quoted ^= *row == '"';
    column -= *row == ',' && !quoted;
  }
  return row + (*row == '"');
}

// -1 where the table has no such number.
static double number_in(const char *heading, const char *row, const char *name) {
  size_t length = strlen(name);
  const char *title;
  for (int column = 0; row && (title = cell_at(heading, column)); column++) {
    if (strncmp(title, name, length) != 0 || !strchr("\",\r\n", title[length])) continue;
    const char *cell = cell_at(row, column);
    return cell && *cell >= '0' && *cell <= '9' ? wk_parse_real(cell, NULL) : -1;
  }
  return -1;
}

static const char *heading_of(wk_job *job, const char *database, const char *table) {
  const char *start = strstr(database, wk_printf(job, "<table name=\"%s\">", table));
  return next_row(start ? strstr(start, "<![CDATA[") : NULL);
}

// Table "perf" gives cycles by the id of a source, and table "source" that source's index among the operators.
void ethos_u_read_estimates(wk_job *job, const char *folder, size_t operators, ethos_u_compiled *compiled) {
  const char *summary = read_text(job, folder, "*_summary_*.csv"),
             *database = read_text(job, folder, "*_debug.xml");
  compiled->clock_hz = number_in(summary, next_row(summary), "core_clock");
  compiled->cycles = WK_ARRAY(job, uint64_t, operators);
  wk_map by_source = {0};
  const char *sources = heading_of(job, database, "source"), *perf = heading_of(job, database, "perf");
  for (const char *row = next_row(sources); row; row = next_row(row)) {
    double id = number_in(sources, row, "id"), index = number_in(sources, row, "ext_key");
    if (index >= 0 && index < (double)operators)
      *wk_map_slot(job, &by_source, &id, sizeof id) = &compiled->cycles[(size_t)index];
  }
  // What Vela adds of its own counts with the operator before it.
  uint64_t *sum = compiled->cycles;
  for (const char *row = next_row(perf); row; row = next_row(row)) {
    double id = number_in(perf, row, "source_id"), cycles = number_in(perf, row, "op_cycles");
    uint64_t *own = wk_map_get(&by_source, &id, sizeof id);
    if (own) sum = own;
    if (cycles > 0 && cycles < 0x1p63) *sum += (uint64_t)cycles;
  }
}
