#include "compiler/output.h"

#include <stdlib.h>

#include "host/file.h"
#include "host/output_file.h"
#include "host/program.h"

typedef struct {
  wk_output_file file;
  char *memory; // the whole program, or the file's buffer
  uint64_t written, total;
} destination;

static void discard(void *user) {
  destination *d = user;
  wk_output_abandon(&d->file);
  free(d->memory);
}

static destination *new_destination(wk_job *job) {
  destination *d = WK_NEW(job, destination);
  wk_defer(job, discard, d);
  return d;
}

static void advance(wk_job *job, destination *d, size_t bytes) {
  d->written += bytes;
  if (bytes) wk_progress(job, "writing", (double)d->written / (double)d->total);
}

static void begin_file(wk_job *job, void *user, uint64_t bytes) {
  (void)job;
  ((destination *)user)->total = bytes;
}

static void write_file(wk_job *job, void *user, const void *data, size_t bytes) {
  destination *d = user;
  wk_check(job, wk_output_write(&d->file, data, bytes, wk_job_error(job)));
  advance(job, d, bytes);
}

wk_sink wk_file_sink(wk_job *job, const char *path) {
  destination *d = new_destination(job);
  const char *slash = strrchr(path, '/');
  if (slash && slash != path)
    wk_check(job, wk_make_folders(wk_duplicate(job, path, (size_t)(slash - path)), wk_job_error(job)));
  wk_check(job, wk_output_open(path, &d->file, wk_job_error(job)));
  // A file system that caches what is written in pieces of its size can then map the weights as huge pages.
  enum { HUGE_PAGE = 2 << 20 };
  d->memory = malloc(HUGE_PAGE);
  if (d->memory) (void)setvbuf(d->file.stream, d->memory, _IOFBF, HUGE_PAGE);
  return (wk_sink){begin_file, write_file, d};
}

FILE *wk_stream_of(const wk_sink *file_sink) { return ((destination *)file_sink->user)->file.stream; }

void wk_commit_file_sink(wk_job *job, const wk_sink *sink) {
  wk_check(job, wk_output_commit(&((destination *)sink->user)->file, wk_job_error(job)));
}

void wk_commit_file_sinks(wk_job *job, const wk_sink *first, const wk_sink *second) {
  wk_check(job, wk_output_finish(&((destination *)second->user)->file, wk_job_error(job)));
  wk_commit_file_sink(job, first);
  wk_commit_file_sink(job, second);
}

static void begin_memory(wk_job *job, void *user, uint64_t bytes) {
  destination *d = user;
  d->total = bytes;
  d->memory = bytes < SIZE_MAX / 2 ? aligned_alloc(64, ((size_t)bytes / 64 + 1) * 64) : NULL;
  if (!d->memory)
    wk_stop(job, WICK_NO_MEMORY, "out of memory: the program takes %llu bytes", (unsigned long long)bytes);
}

static void write_memory(wk_job *job, void *user, const void *data, size_t bytes) {
  destination *d = user;
  if (bytes) memcpy(d->memory + d->written, data, bytes);
  advance(job, d, bytes);
}

wk_sink wk_memory_sink(wk_job *job) { return (wk_sink){begin_memory, write_memory, new_destination(job)}; }

wick_program *wk_program_from_sink(wk_job *job, const wk_sink *sink) {
  destination *d = sink->user;
  void *bytes = d->memory;
  d->memory = NULL;
  wick_program *program;
  wk_check(job, wk_program_adopt(bytes, (size_t)d->total, &program, wk_job_error(job)));
  return program;
}

static wk_sink dump_sink(const wk_graph *g, const char *dir, int number, const char *ending) {
  char *method = wk_printf(g->job, "%s", g->name);
  for (char *slash = method; (slash = strchr(slash, '/')) != NULL;) *slash = '_';
  return wk_file_sink(g->job, wk_printf(g->job, "%s/%02d-%s%s", dir, number, method, ending));
}

void wk_dump_bytes(const wk_graph *g, const char *dir, int number, const char *extension, const void *data,
                   size_t bytes) {
  wk_sink sink = dump_sink(g, dir, number, extension);
  wk_check(g->job, wk_output_write(&((destination *)sink.user)->file, data, bytes, wk_job_error(g->job)));
  wk_commit_file_sink(g->job, &sink);
}

void wk_dump_graph(const wk_graph *g, const char *dir, int number, const char *stage) {
  wk_sink sink = dump_sink(g, dir, number, wk_printf(g->job, "-%s.txt", stage));
  wk_print_graph(g, wk_stream_of(&sink));
  wk_commit_file_sink(g->job, &sink);
}
