// Runs two builds of one model, and compares each value that both compute. B then runs again, and has each
// value replaced by A's once it is compared: so every step starts from the right inputs, and shows only its own
// error.
#include <stdlib.h>

#include "base/records.h"
#include "compiler/distance.h"
#include "graph/map.h"
#include "inspect/inspect.h"
#include "inspect/shown.h"
#include "runtime/method.h"
#include "runtime/tracer.h"

typedef enum { RUN_A, RUN_B, RUN_B_CORRECTED } pass;

static wk_distance distance_between(const wk_tensor *a, const wk_tensor *b) {
  wk_distance d = {0};
  wk_add_distance(&d, a, b);
  return d;
}

static double decibels(wk_distance d) { return wk_sqnr_db(d.signal, d.noise); }

// ---- Watching the runs ----

// What names a value in both builds. Nodes that share a handle are told apart by counting back from the last,
// which gives the result of the call that they all came from.
typedef struct {
  uint32_t handle, from_last, result, iteration;
} value_key;

typedef struct {
  const wk_export_node *node;
  wk_tensor copy;
} kept_value;

typedef struct {
  const wk_export_node *node; // of whichever build has its source
  const wk_row *row; // B's
  wk_distance worst, own;
  bool has_own;
  const wk_tensor *right; // A's value
} finding;

typedef struct {
  wk_job *job;
  double threshold_db;
  wk_map kept; // A's values, by value_key
  wk_map by_handle;
  WK_VEC(finding *) findings;
  finding first; // under the threshold, in B's run order
} comparison;

typedef struct {
  wk_tracer tracer;
  comparison *comparison;
  const wk_build *build;
  const wk_trail *trail;
  pass pass;
  uint32_t *from_last; // for each node
  uint32_t *calls; // for each row
  finding first_nan;
} watcher;

static void keep(comparison *c, const value_key *key, const wk_export_node *node, const wk_tensor *value) {
  void **slot = wk_map_slot(c->job, &c->kept, key, sizeof *key);
  if (*slot) return;
  kept_value *kept = *slot = WK_NEW(c->job, kept_value);
  *kept = (kept_value){node, wk_dense(&value->type, wk_alloc(c->job, wk_type_bytes(&value->type), 1))};
  wk_copy(&kept->copy, value);
}

static bool has_source(const wk_export_node *node) { return strcmp(node->source, "-") != 0; }

// Handles of unrelated programs collide, and must not be taken for a match.
static bool is_same_node(const wk_export_node *a, const wk_export_node *b) {
  return strcmp(a->op, b->op) == 0 || (has_source(a) && strcmp(a->source, b->source) == 0);
}

// A's value for the same node, or NULL.
static const kept_value *counterpart(const comparison *c, const value_key *key, const wk_export_node *node) {
  const kept_value *kept = wk_map_get(&c->kept, key, sizeof *key);
  return kept && is_same_node(kept->node, node) ? kept : NULL;
}

static void compare(comparison *c, const value_key *key, finding found, const wk_tensor *value) {
  const kept_value *kept = counterpart(c, key, found.node);
  if (!kept) return;
  if (!has_source(found.node)) found.node = kept->node;
  found.right = &kept->copy;
  found.worst = distance_between(&kept->copy, value);
  if (!c->first.node && decibels(found.worst) < c->threshold_db) c->first = found;
  void **slot = wk_map_slot(c->job, &c->by_handle, &key->handle, sizeof key->handle);
  finding *known = *slot;
  if (!known) {
    *slot = wk_duplicate(c->job, &found, sizeof found);
    WK_PUSH(c->job, c->findings, *slot);
  } else if (decibels(found.worst) < decibels(known->worst)) {
    *known = found;
  }
}

// A view of a constant lies in the file, which is mapped read-only.
static bool is_writable(const wick_program *program, const wick_value *value) {
  if (value->kind != WICK_KIND_TENSOR) return false;
  return !wk_overlap(value->tensor.data, 1, program->pte.file.data, program->pte.file.bytes) &&
         !wk_overlap(value->tensor.data, 1, program->ptd.file.data, program->ptd.file.bytes);
}

static void correct(comparison *c, const value_key *key, const wk_export_node *node, const wk_shown *shown,
                    bool may_write) {
  const kept_value *kept = counterpart(c, key, node);
  if (!kept) return;
  finding *known = wk_map_get(&c->by_handle, &key->handle, sizeof key->handle);
  wk_distance own = distance_between(&kept->copy, &shown->numbers);
  if (known && (!known->has_own || decibels(own) < decibels(known->own))) {
    known->own = own;
    known->has_own = true;
  }
  if (may_write && wk_same_sizes(&kept->copy.type, &shown->stored.type)) wk_overwrite_shown(shown, &kept->copy);
}

static void begins(wk_tracer *tracer, int32_t instruction, int32_t step) {
  watcher *w = (watcher *)tracer;
  const wk_row *row = wk_row_at(w->trail, instruction, step);
  if (row) w->calls[row - w->trail->rows.at]++;
}

static void ends(wk_tracer *tracer, int32_t instruction, int32_t step, uint64_t flops, uint64_t bytes) {
  (void)tracer, (void)instruction, (void)step, (void)flops, (void)bytes;
}

static void result(wk_tracer *tracer, int32_t instruction, int32_t step, int32_t index,
                   const wick_value *value) {
  watcher *w = (watcher *)tracer;
  const wk_row *row = wk_row_at(w->trail, instruction, step);
  comparison *c = w->comparison;
  wk_shown shown;
  if (!row || index < 0 || !wk_read_shown(c->job, row, (size_t)index, value, &shown)) return;
  wk_vector pairs = wk_flat_vector(row->record, WK_STEP_RESULTS, sizeof(int32_t));
  size_t at = 2 * (size_t)index;
  const wk_export_node *node = at + 1 < pairs.count ? wk_node_at(w->trail, wk_i32_at(pairs, at)) : NULL;
  if (!w->first_nan.node && wk_has_nan(&shown.numbers)) w->first_nan = (finding){node ? node : row->main, row};
  if (node) {
    value_key key = {node->handle, w->from_last[node - w->trail->nodes], wk_u32_at(pairs, at + 1),
                     w->calls[row - w->trail->rows.at]};
    if (w->pass == RUN_A) keep(c, &key, node, &shown.numbers);
    if (w->pass == RUN_B) compare(c, &key, (finding){node, row}, &shown.numbers);
    if (w->pass == RUN_B_CORRECTED) correct(c, &key, node, &shown, is_writable(w->build->program, value));
  }
  wk_release_shown(c->job, &shown);
}

// Returns where the run's first NaN was made.
static finding watch(comparison *c, const wk_build *build, pass which) {
  const wk_trail *trail = build->trail;
  watcher *w = WK_NEW(c->job, watcher);
  *w = (watcher){{begins, ends, result}, c, build, trail, which};
  w->from_last = WK_ARRAY(c->job, uint32_t, trail->node_count);
  w->calls = WK_ARRAY(c->job, uint32_t, trail->rows.count);
  wk_map later = {0};
  for (size_t i = trail->node_count; i-- > 0;) {
    void **next = wk_map_slot(c->job, &later, &trail->nodes[i].handle, sizeof(uint32_t));
    w->from_last[i] = *next ? *(uint32_t *)*next + 1 : 0;
    *next = &w->from_last[i];
  }
  wk_method_set_tracer(build->invocation.method, &w->tracer);
  wk_invoke(c->job, &build->invocation);
  wk_method_set_tracer(build->invocation.method, NULL);
  return w->first_nan;
}

// ---- The report ----

static void add_distance(wk_report entry, wk_distance d) {
  wk_add_real(entry, "sqnr_db", decibels(d));
  wk_add_real(entry, "max_error", d.max_error);
}

// A step shows its last value, such as an activation's. A reader looks for the layer that it was fused into.
static const wk_export_node *layer_of(const finding *found) {
  static const char *const layers[] = {"::conv", "::linear", "::addmm", "::mm", "::bmm", "::matmul"};
  const wk_export_node *layer = found->node;
  for (size_t i = 0; i < found->row->nodes.count; i++) {
    const wk_export_node *node = found->row->nodes.at[i];
    for (size_t j = 0; j < WK_COUNT(layers); j++)
      if (strstr(node->op, layers[j])) layer = node;
    if (node->handle == found->node->handle) break;
  }
  return layer;
}

static wk_report add_place(wk_report to, const char *key, const finding *found) {
  if (!found->node) {
    wk_add_null(to, key);
    return (wk_report){to.job, NULL};
  }
  wk_report entry = wk_add_object(to, key);
  wk_add_int(entry, "handle", found->node->handle);
  wk_add_text(entry, "source", found->node->source);
  wk_add_text(entry, "text", found->node->text);
  wk_add_text(entry, "op", found->node->op);
  wk_add_text(entry, "module", found->node->module);
  wk_add_text(entry, "layer", layer_of(found)->module);
  wk_add_text(entry, "id", wk_row_label(to.job, found->row));
  wk_add_text(entry, "step", found->row->op);
  wk_add_sources(entry, found->row);
  return entry;
}

// What is inherited is the noise that its own does not account for.
static void add_errors(wk_report entry, const finding *found) {
  add_distance(entry, found->worst);
  wk_distance own = found->has_own ? found->own : found->worst, all = found->worst;
  wk_add_real(entry, "own_sqnr_db", decibels(own));
  double own_share = own.noise > 0 ? own.noise / own.signal : 0,
         share = all.noise > 0 ? all.noise / all.signal : 0;
  wk_add_real(entry, "inherited_sqnr_db", wk_sqnr_db(1, share > own_share ? share - own_share : 0));
}

// Of the values that `row` reads, directly or through `hops` steps that show none, the one with the highest
// peak.
static void find_peak(const wk_map *by_row, const wk_trail *trail, const wk_row *row, int hops,
                      const finding **best, double *ratio) {
  enum { MOST_READS = 8 };
  wk_vector reads = wk_flat_vector(row->record, WK_STEP_READS, sizeof(uint32_t));
  for (size_t i = 0; i < reads.count && i < MOST_READS; i++) {
    size_t index = wk_u32_at(reads, i);
    const finding *read = wk_map_get(by_row, &index, sizeof index);
    if (!read && hops > 0 && index < trail->rows.count)
      find_peak(by_row, trail, &trail->rows.at[index], hops - 1, best, ratio);
    double peak = read ? wk_peak_ratio(read->right) : 0;
    if (peak <= *ratio) continue;
    *ratio = peak;
    *best = read;
  }
}

// A few large values coarsen the grid of all the rest. That harms the layer that reads them, not their maker.
static void add_outliers(wk_report worst, const comparison *c, const wk_trail *trail, const wk_row *row) {
  enum { CONVERSIONS = 3, ORDINARY_PEAK = 100 };
  wk_map by_row = {0};
  for (size_t i = 0; i < c->findings.count; i++) {
    size_t index = (size_t)(c->findings.at[i]->row - trail->rows.at);
    void **slot = wk_map_slot(c->job, &by_row, &index, sizeof index);
    if (!*slot) *slot = c->findings.at[i];
  }
  const finding *source = &(finding){0};
  double ratio = ORDINARY_PEAK;
  find_peak(&by_row, trail, row, CONVERSIONS, &source, &ratio);
  wk_report entry = add_place(worst, "outliers_from", source);
  if (entry.json) wk_add_real(entry, "peak_ratio", ratio);
}

static void add_worst(wk_report report, const comparison *c, const wk_trail *trail) {
  const finding *worst = &(finding){0};
  for (size_t i = 0; i < c->findings.count; i++)
    if (decibels(c->findings.at[i]->own) < decibels(worst->own)) worst = c->findings.at[i];
  wk_report entry = add_place(report, "worst", worst);
  if (!entry.json) return;
  add_errors(entry, worst);
  add_outliers(entry, c, trail, worst->row);
}

static void add_outputs(wk_report report, const wick_method *a, const wick_method *b) {
  wk_report outputs = wk_add_array(report, "outputs");
  for (size_t i = 0; i < wick_output_count(a); i++) {
    wick_value value_a = wick_output(a, i), value_b = wick_output(b, i);
    wk_tensor x, y;
    if (!wk_tensor_of_value(&value_a, &x) || !wk_tensor_of_value(&value_b, &y)) continue;
    x = wk_as_reals(x);
    y = wk_as_reals(y);
    wk_report entry = wk_add_object(outputs, NULL);
    wk_add_int(entry, "output", (int64_t)i);
    add_distance(entry, distance_between(&x, &y));
  }
}

static int by_handle(const void *left, const void *right) {
  uint32_t a = (*(finding *const *)left)->node->handle, b = (*(finding *const *)right)->node->handle;
  return (a > b) - (a < b);
}

double wk_usual_threshold_db(const wk_records *a, const wk_records *b) {
  enum { FLOAT_DB = 60, QUANTISED_DB = 20 };
  return a->quantisation.at || b->quantisation.at ? QUANTISED_DB : FLOAT_DB;
}

wk_report wk_diff(wk_job *job, const wk_build *a, const wk_build *b, const wk_build *b_again,
                  double threshold_db) {
  size_t outputs_a = wick_output_count(a->invocation.method),
         outputs_b = wick_output_count(b->invocation.method);
  if (outputs_a != outputs_b)
    wk_stop(job, WICK_BAD_INPUT, "these are not builds of one model: A has %zu outputs and B has %zu",
            outputs_a, outputs_b);
  comparison *c = wk_duplicate(job, &(comparison){job, threshold_db}, sizeof *c);
  finding nan_a = watch(c, a, RUN_A);
  finding nan_b = watch(c, b, RUN_B);
  watch(c, b_again, RUN_B_CORRECTED);

  wk_report report = wk_report_new(job);
  wk_add_text(report, "method", b->trail->name);
  wk_add_real(report, "threshold_db", threshold_db);
  wk_report first = add_place(report, "first", &c->first);
  if (first.json) add_distance(first, c->first.worst);
  wk_report nans = wk_add_object(report, "first_nan");
  add_place(nans, "a", &nan_a);
  add_place(nans, "b", &nan_b);
  add_outputs(report, a->invocation.method, b->invocation.method);
  wk_report handles = wk_add_array(report, "handles");
  if (c->findings.count) qsort(c->findings.at, c->findings.count, sizeof *c->findings.at, by_handle);
  for (size_t i = 0; i < c->findings.count; i++)
    add_errors(add_place(handles, NULL, c->findings.at[i]), c->findings.at[i]);
  add_worst(report, c, b->trail);
  return report;
}
