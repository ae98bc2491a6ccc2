// A fuzz target gives any bytes to one of Wick's parsers, and to what comes after it. A refusal is a pass.
#pragma once

#include "runtime/program.h"

typedef enum {
  FUZZ_BYTES,
  FUZZ_JSON, // the values in its .json parts
  FUZZ_FIELDS, // numbers in place, so that offsets hold
  FUZZ_PAYLOAD, // the same, within one delegate's payload
} fuzz_mutation;

typedef struct {
  const char *name;
  void (*run)(wk_bytes input);
  fuzz_mutation mutation;
} fuzz_target;

const fuzz_target *fuzz_target_named(const char *name, size_t length);
void fuzz_run(const fuzz_target *target, wk_bytes input); // aborts on a hang

void fuzz_npy(wk_bytes input), fuzz_sizes(wk_bytes input), fuzz_tokenizer(wk_bytes input);
void fuzz_pt2(wk_bytes input), fuzz_stock(wk_bytes input), fuzz_pte(wk_bytes input),
    fuzz_payload(wk_bytes input);

// For a wrong result, which no sanitizer sees.
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

// ---- parts.c: an input of several files. Each but the first follows a line "@@@ NAME". ----

enum { FUZZ_MAX_PARTS = 64 };
typedef struct {
  char name[96];
  wk_bytes contents;
} fuzz_part;

// Returns how many there are, which is at least 1.
size_t fuzz_split(wk_bytes input, fuzz_part parts[FUZZ_MAX_PARTS]);
wk_bytes fuzz_part_named(wk_bytes input, const char *name); // no data if it has none; "" is the first
// A file in a folder that lasts as long as the process. The path is valid until the next call of either.
const char *fuzz_path(const char *name);
const char *fuzz_write(const char *name, wk_bytes contents); // without data, it removes the file

// ---- programs.c ----

// A program on a copy of the bytes, or NULL.
wick_program *fuzz_load(wk_bytes pte);

// ---- mutate_*.c. Each returns the new size, or 0 to leave the work to libFuzzer. ----

size_t fuzz_mutate_fields(uint8_t *data, size_t size, bool payload_only);
// Takes values from `donor` too, which may be the data itself.
size_t fuzz_mutate_json(uint8_t *data, size_t size, size_t capacity, wk_bytes donor);
size_t fuzz_below(size_t limit); // at random; 0 if the limit is
int64_t fuzz_number_like(int64_t number); // a neighbour, a small number, or one at the edge of a type
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);
