#include "graph/job.h"

#include <locale.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 256 * 1024, ALIGNMENT = 64 };

#ifdef WK_FUZZING
enum { LARGEST_IN_CHUNK = 0 }; // so that ASan sees where each object ends
#else
enum { LARGEST_IN_CHUNK = CHUNK_BYTES / 8 };
#endif

// The header of an allocation. The caller's bytes start ALIGNMENT after it.
typedef struct block {
  struct block *prev, *next;
} block;

typedef struct cleanup {
  void (*release)(void *object);
  void *object;
  struct cleanup *earlier;
} cleanup;

// What is left of a shelf's newest chunk.
typedef struct {
  char *at;
  size_t bytes;
} room;

struct wk_job {
  jmp_buf *escape;
  wick_status status;
  wick_error error;
  const wick_compile_options *listener;
  bool (*is_cancelled)(void *user);
  void *user;
  block blocks; // the head of a ring
  room rooms[WK_SHELF_COUNT];
  cleanup *cleanups, *spare_cleanup;
};

static wick_status catch_stop(wk_job *job, void (*work)(wk_job *job, void *user), void *user) {
  jmp_buf escape, *outer = job->escape;
  job->escape = &escape;
  if (setjmp(escape) == 0) {
    work(job, user);
    job->status = WICK_OK;
  }
  job->escape = outer;
  return job->status;
}

wick_status wk_run_job(void (*work)(wk_job *job, void *user), void *user, wick_error *err) {
  cleanup first;
  wk_job job = {.spare_cleanup = &first};
  job.blocks.prev = job.blocks.next = &job.blocks;
  wick_status status = catch_stop(&job, work, user);
  if (status != WICK_OK && err) *err = job.error;
  for (const cleanup *c = job.cleanups; c; c = c->earlier) c->release(c->object);
  for (block *at = job.blocks.next, *next; at != &job.blocks; at = next) {
    next = at->next;
    free(at);
  }
  return status;
}

static _Noreturn void unwind(wk_job *job, wick_status status) {
  job->status = status;
  longjmp(*job->escape, 1);
}

wick_status wk_attempt(wk_job *job, void (*work)(wk_job *job, void *user), void *user) {
  wick_status status = catch_stop(job, work, user);
  if (status == WICK_NO_MEMORY || status == WICK_CANCELLED) unwind(job, status);
  return status;
}

void wk_stop(wk_job *job, wick_status status, const char *format, ...) {
  wick_error message; // the arguments may point into the job's own
  va_list args;
  va_start(args, format);
  (void)vsnprintf(message.text, sizeof message.text, format, args);
  va_end(args);
  job->error = message;
  unwind(job, status);
}

void wk_stop_with_list(wk_job *job, wick_status status, const char *heading, const char *const *rows,
                       size_t count) {
  const char *message = heading;
  size_t shown = 0;
  for (; shown < count && strlen(message) + strlen(rows[shown]) < sizeof job->error.text - 64; shown++) {
    message = wk_printf(job, "%s\n  %s", message, rows[shown]);
  }
  if (shown == count) wk_stop(job, status, "%s", message);
  for (size_t i = shown; i < count; i++) wk_tell(job, wk_printf(job, "also: %s", rows[i]));
  wk_stop(job, status, "%s\n  and %zu more, given as notes", message, count - shown);
}

void wk_report_to(wk_job *job, const wick_compile_options *options) {
  job->listener = options;
  if (!options) return;
  job->is_cancelled = options->is_cancelled;
  job->user = options->user;
}

void wk_stop_if_cancelled(wk_job *job) {
  if (job->is_cancelled && job->is_cancelled(job->user))
    wk_stop(job, WICK_CANCELLED, "the compile was cancelled");
}

void wk_tell(wk_job *job, const char *note) {
  if (job->listener && job->listener->on_note) job->listener->on_note(job->listener->user, note);
}

void wk_progress(wk_job *job, const char *stage, double fraction) {
  if (job->listener && job->listener->on_progress)
    job->listener->on_progress(job->listener->user, stage, fraction);
  wk_stop_if_cancelled(job);
}

wick_error *wk_job_error(wk_job *job) { return &job->error; }

void wk_check(wk_job *job, wick_status status) {
  if (status != WICK_OK) unwind(job, status);
}

void wk_defer(wk_job *job, void (*release)(void *object), void *object) {
  // The record is allocated a call ahead, so that running out of memory cannot leak `object`.
  *job->spare_cleanup = (cleanup){release, object, job->cleanups};
  job->cleanups = job->spare_cleanup;
  job->spare_cleanup = WK_NEW(job, cleanup);
}

void *wk_borrow(wk_job *job, size_t bytes) {
  wk_stop_if_cancelled(job); // every stage takes memory as it goes, so none need ask for itself
  void *memory = NULL;
  if (bytes > (size_t)1 << (sizeof(size_t) > 4 ? 39 : 31) ||
      posix_memalign(&memory, ALIGNMENT, ALIGNMENT + bytes) != 0) {
    wk_stop(job, WICK_NO_MEMORY, "out of memory: cannot allocate %zu bytes", bytes);
  }
  block *fresh = memory;
  *fresh = (block){&job->blocks, job->blocks.next};
  fresh->prev->next = fresh->next->prev = fresh;
  return (char *)memory + ALIGNMENT;
}

void wk_give_back(wk_job *job, void *memory) {
  (void)job;
  if (!memory) return;
  block *old = (block *)((char *)memory - ALIGNMENT);
  old->prev->next = old->next;
  old->next->prev = old->prev;
  free(old);
}

void *wk_alloc(wk_job *job, size_t count, size_t size) { return wk_alloc_on(job, WK_SHELF_ANY, count, size); }

void *wk_alloc_on(wk_job *job, wk_shelf shelf, size_t count, size_t size) {
  size_t bytes;
  if (__builtin_mul_overflow(count, size, &bytes)) bytes = SIZE_MAX;
  if (bytes > LARGEST_IN_CHUNK) return memset(wk_borrow(job, bytes), 0, bytes);
  bytes = bytes ? (bytes + 15) / 16 * 16 : 16;
  room *left = &job->rooms[shelf];
  if (bytes > left->bytes) *left = (room){wk_borrow(job, CHUNK_BYTES), CHUNK_BYTES};
  left->at += bytes;
  left->bytes -= bytes;
  return memset(left->at - bytes, 0, bytes);
}

void *wk_duplicate(wk_job *job, const void *data, size_t bytes) {
  void *copy = wk_alloc(job, bytes + 1, 1);
  return bytes ? memcpy(copy, data, bytes) : copy;
}

char *wk_copy_text(wk_job *job, const char *text) {
  return text ? wk_duplicate(job, text, strlen(text)) : NULL;
}

char *wk_printf(wk_job *job, const char *format, ...) {
  va_list args;
  va_start(args, format);
  int length = vsnprintf(NULL, 0, format, args);
  va_end(args);
  char *text = wk_alloc(job, (size_t)length + 1, 1);
  va_start(args, format);
  (void)vsnprintf(text, (size_t)length + 1, format, args);
  va_end(args);
  return text;
}

void *wk_make_room(wk_job *job, void *items, size_t count, size_t *capacity, size_t size) {
  if (count < *capacity) return items;
  *capacity = count ? 2 * count : 4;
  void *larger = wk_alloc(job, *capacity, size);
  return count ? memcpy(larger, items, count * size) : larger;
}

double wk_parse_real(const char *text, char **end) {
  locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
  double value = strtod_l(text, end, plain);
  freelocale(plain);
  return value;
}
