// Where a compile's bytes go. What is not committed or taken is dropped when the job ends.
#pragma once

#include "emit/emit.h"

wk_sink wk_file_sink(wk_job *job, const char *path);
FILE *wk_stream_of(const wk_sink *file_sink); // to print to, in place of its `write`
void wk_commit_file_sink(wk_job *job, const wk_sink *sink);
// For two that belong together: a full disk leaves both as they were.
void wk_commit_file_sinks(wk_job *job, const wk_sink *first, const wk_sink *second);

wk_sink wk_memory_sink(wk_job *job);
wick_program *wk_program_from_sink(wk_job *job, const wk_sink *sink);

// Writes the graph as text to DIR/NN-METHOD-STAGE.txt.
void wk_dump_graph(const wk_graph *g, const char *dir, int number, const char *stage);
// Writes DIR/NN-METHOD, and then `extension`.
void wk_dump_bytes(const wk_graph *g, const char *dir, int number, const char *extension, const void *data,
                   size_t bytes);
