// A program's records, read for reports: what each method runs, and where that came from.
#pragma once

#include "base/flat.h"
#include "inspect/report.h"

// One node of the exported graph. A string that the file lacks is "", but `source` is "-".
typedef struct {
  uint32_t handle;
  const char *node, *op, *source, *text, *module;
  wk_table record;
} wk_export_node;

// An instruction, or one step of a delegate.
typedef struct {
  int32_t instruction, step; // as the tracer numbers them
  int32_t step_count;
  const char *op;
  const char *backend; // "" outside delegates
  WK_VEC(const wk_export_node *) nodes; // what it does the work of
  const wk_export_node *main; // the first of those, or a blank one
  wk_table record;
} wk_row;

typedef struct {
  const char *name;
  wk_table plan, meta, debug; // the last two are absent in a stock file
  wk_export_node *nodes;
  size_t node_count;
  WK_VEC(wk_row) rows; // in run order, a delegate call followed by its steps
  WK_VEC(size_t) instruction_rows;
} wk_trail;

typedef struct {
  wk_job *job;
  size_t file_bytes;
  const char *target; // "" in a stock file
  wk_trail *methods;
  size_t method_count;
  wk_table quantisation; // absent unless Wick quantised it
  wk_flat program, meta, debug;
} wk_records;

// An item of a vector that a file may lack as a whole.
static inline wk_table wk_table_or_absent(wk_vector vector, size_t index) {
  return vector.count ? wk_table_at(vector, index) : (wk_table){vector.flat, 0};
}

const wk_records *wk_read_records(wk_job *job, const wick_program *program);
// Stops the job if any read so far has met damage. Call it before trusting a report.
void wk_check_records(const wk_records *records);
// A NULL name means "forward".
const wk_trail *wk_trail_named(const wk_records *records, const char *name);

// NULL for numbers that the records do not have.
const wk_row *wk_row_at(const wk_trail *trail, int32_t instruction, int32_t step);
const wk_export_node *wk_node_at(const wk_trail *trail, int64_t index);
// "3" for an instruction, "3.12" for a step of it.
const char *wk_row_label(wk_job *job, const wk_row *row);
// Adds the row's label as "id", and its "op", "backend", "handles", "source" and "module".
void wk_add_row(wk_report to, const wk_row *row);
// The distinct source lines of all that the row does.
void wk_add_sources(wk_report to, const wk_row *row);
