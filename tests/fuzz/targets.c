#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

#include "fuzz.h"

// Of the processor, unlike libFuzzer's own limit, so that a busy machine finds no false hangs.
enum { HANG_SECONDS = 10 };

static const fuzz_target targets[] = {
    {"npy", fuzz_npy, FUZZ_BYTES},
    {"sizes", fuzz_sizes, FUZZ_BYTES},
    {"tokenizer", fuzz_tokenizer, FUZZ_JSON},
    {"pt2", fuzz_pt2, FUZZ_JSON},
    {"stock", fuzz_stock, FUZZ_FIELDS},
    {"pte", fuzz_pte, FUZZ_FIELDS},
    {"devices", fuzz_payload, FUZZ_PAYLOAD},
    {"cpu", fuzz_payload, FUZZ_PAYLOAD},
};

const fuzz_target *fuzz_target_named(const char *name, size_t length) {
  for (const fuzz_target *target = targets; target < targets + WK_COUNT(targets); target++)
    if (strlen(target->name) == length && strncmp(target->name, name, length) == 0) return target;
  fuzz_fail("there is such a target", __FILE__, __LINE__);
}

// libFuzzer then saves the input, and shows where the time went.
static void report_hang(int number) {
  (void)number;
  abort();
}

void fuzz_run(const fuzz_target *target, wk_bytes input) {
  FUZZ_REQUIRE(signal(SIGPROF, report_hang) != SIG_ERR);
  setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {HANG_SECONDS}}, NULL);
  target->run(input);
  setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
}

void fuzz_fail(const char *condition, const char *file, int line) {
  (void)fprintf(stderr, "%s:%d: it is false that %s\n", file, line, condition);
  abort();
}
