// Graphs to a .pte: plans their memory, lays out the file, and streams it to a sink.
#pragma once

#include "emit/delegate.h"
#include "emit/quantisation_record.h"

typedef struct {
  wk_graph *graph; // partitioned, with no symbolic literal left
  wk_why_not why_not;
} wk_emitted_method;

// `begin` gets the file's whole size; then `write` gets its bytes in order. Both stop the job if they fail.
typedef struct {
  void (*begin)(wk_job *job, void *user, uint64_t bytes);
  void (*write)(wk_job *job, void *user, const void *data, size_t bytes);
  void *user;
} wk_sink;

typedef struct {
  const wk_emitted_method *methods;
  size_t method_count;
  wk_store *store;
  const char *target;
  bool strip;
  bool stock_runtime; // ExecuTorch runs the file, so it cannot rely on what only Wick does
  const wk_sink *program;
  const wk_sink *weights; // a .ptd; NULL keeps the weights in the program
  const wk_quantisation_report *quantisation; // NULL if there was none
} wk_emission;

wk_store *wk_store_new(wk_job *job);
void wk_emit(wk_job *job, const wk_emission *emission);
