// One compile's memory and its way out. All that a job allocates is freed when it ends, and a failure unwinds
// straight to wk_run_job, so the compiler's code checks neither allocations nor the builder's results.
#pragma once

#include <string.h>

#include "base/error.h"

typedef struct wk_job wk_job;

wick_status wk_run_job(void (*work)(wk_job *job, void *user), void *user, wick_error *err);

WK_PRINTF(3) _Noreturn void wk_stop(wk_job *job, wick_status status, const char *format, ...);
// For calls that return a status: wk_check(job, open(..., wk_job_error(job))) stops the job on a failure.
wick_error *wk_job_error(wk_job *job);
void wk_check(wk_job *job, wick_status status);
// Runs `work`; if it stops, returns the status, with the message in wk_job_error, rather than end the job.
// Running out of memory and being cancelled say nothing about `work`, and still end it.
wick_status wk_attempt(wk_job *job, void (*work)(wk_job *job, void *user), void *user);
// Stops the job with a heading and a line for each row. Rows that the message has no room for go out as notes.
_Noreturn void wk_stop_with_list(wk_job *job, wick_status status, const char *heading, const char *const *rows,
                                 size_t count);
// Runs `release(object)` when the job ends, either way, last first.
void wk_defer(wk_job *job, void (*release)(void *object), void *object);

// Notes and progress go to the callbacks in `options`, which must outlive the job. NULL silences them, but
// the job can still be cancelled.
void wk_report_to(wk_job *job, const wick_compile_options *options);
void wk_tell(wk_job *job, const char *note);
void wk_progress(wk_job *job, const char *stage, double fraction);
void wk_stop_if_cancelled(wk_job *job); // reporting progress and allocating do so too

void *wk_alloc(wk_job *job, size_t count, size_t size); // zeroed; aligned to 16
#define WK_NEW(job, type) ((type *)wk_alloc(job, 1, sizeof(type)))
#define WK_ARRAY(job, type, count) ((type *)wk_alloc(job, (size_t)(count), sizeof(type)))
// What every pass walks is kept together, in the order of its making, so that a large graph streams through the
// caches.
typedef enum { WK_SHELF_ANY, WK_SHELF_NODES, WK_SHELF_VALUES, WK_SHELF_COUNT } wk_shelf;
void *wk_alloc_on(wk_job *job, wk_shelf shelf, size_t count, size_t size);
void *wk_duplicate(wk_job *job, const void *data, size_t bytes); // with a zero byte after it
char *wk_copy_text(wk_job *job, const char *text); // NULL gives NULL
WK_PRINTF(2) char *wk_printf(wk_job *job, const char *format, ...);
// strtod, whatever decimal mark the application's locale has.
double wk_parse_real(const char *text, char **end);

// For large temporaries, such as one layer's weights: not zeroed, aligned to 64, and freed at once if given
// back.
void *wk_borrow(wk_job *job, size_t bytes);
void wk_give_back(wk_job *job, void *memory);

// A growing array: `WK_VEC(int) list = {0}; WK_PUSH(job, list, 7);`
#define WK_VEC(type)        \
  struct {                  \
    type *at;               \
    size_t count, capacity; \
  }
#define WK_PUSH(job, vec, ...)                                                             \
  ((vec).at = wk_make_room(job, (vec).at, (vec).count, &(vec).capacity, sizeof *(vec).at), \
   (vec).at[(vec).count] = (__VA_ARGS__), (void)(vec).count++)
void *wk_make_room(wk_job *job, void *items, size_t count, size_t *capacity, size_t size);
