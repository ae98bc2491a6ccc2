// The reports, each as data and as text. docs/debugging.md describes their keys.
#pragma once

#include "inspect/timing.h"
#include "inspect/trail.h"

// ---- What a file holds. A NULL `method` means all of them. ----

wk_report wk_inspect(const wk_records *records, const char *method);
void wk_print_inspection(wk_report inspection, FILE *out);
// The instructions whose "id" is `id`, or else those that have `handle`, each with its whole trace.
wk_report wk_select_instructions(wk_report inspection, const char *id, int64_t handle);
void wk_print_instructions(wk_report selection, FILE *out);

// The sizes, memory and delegates of each method, in a line or two.
void wk_print_summary(const wk_records *records, FILE *out);

// What --quantize did and cost; null if it was not given. `stored_bytes` counts the weights' file too, or is 0.
wk_report wk_report_quantisation(const wk_records *records);
void wk_print_quantisation(wk_report report, double stored_bytes, FILE *out);

// Parts of wk_inspect.
void wk_add_ports(wk_report method, const wk_trail *trail);
void wk_add_memory(wk_report method, const wk_trail *trail);

// ---- What stayed off the target, and why ----

wk_report wk_explain(const wk_records *records, const char *method);
void wk_print_explanation(wk_report explanation, FILE *out);
// Their parts: the refusals, grouped by cause.
void wk_add_causes(wk_report explanation);
void wk_print_causes(wk_report explanation, FILE *out);

// ---- Where the time goes ----

typedef struct {
  const wk_row *row;
  double start_ms, end_ms; // from the start of the run
} wk_event;

typedef struct {
  double ms; // its own: a delegate call's leaves out its steps
  uint64_t calls, flops, bytes;
  uint64_t cycles; // of an estimate
} wk_cost;

// One warm run of typical length.
typedef struct {
  const wk_trail *trail;
  wk_cost *costs; // for each row; their times add up to `ms`
  WK_VEC(wk_event) events; // in the order that they ended; the first WK_MAX_EVENTS only
  double ms;
  double plain_ms; // the median with no tracer
  bool is_estimate; // of an NPU's steps alone, with no events
} wk_profile;
enum { WK_MAX_EVENTS = 1 << 18 };

wk_profile wk_measure_profile(wk_job *job, const wk_trail *trail, const wk_invocation *invocation,
                              double seconds);
bool wk_has_estimates(const wk_trail *trail);
wk_profile wk_estimate_profile(wk_job *job, const wk_trail *trail);
wk_report wk_report_profile(wk_job *job, const wk_profile *profile);
void wk_print_profile(wk_report profile, size_t top, FILE *out);
void wk_write_trace(wk_job *job, const wk_profile *profile, FILE *out); // Chrome's format, which Perfetto opens
void wk_write_etdump(wk_job *job, const wk_profile *profile, FILE *out);

// ---- Where two builds of one model part ----

typedef struct {
  const wick_program *program;
  const wk_trail *trail;
  wk_invocation invocation;
} wk_build;

// Values part where their signal-to-noise ratio is under `threshold_db`. B runs twice, so `b_again` is a method
// and inputs that are as fresh as `b`'s.
wk_report wk_diff(wk_job *job, const wk_build *a, const wk_build *b, const wk_build *b_again,
                  double threshold_db);
double wk_usual_threshold_db(const wk_records *a, const wk_records *b);
void wk_print_diff(wk_report diff, size_t top, FILE *out);

// ---- What a language model said ----

wk_report wk_report_reply(wk_job *job, const wick_reply *reply);

// ---- All of it as one page. `profile` and `diff` may be null. ----

void wk_write_page(const wk_records *records, const char *title, const char *method, wk_report profile,
                   wk_report diff, FILE *out);
