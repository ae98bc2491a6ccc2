// What libFuzzer calls. WICK_FUZZ names the target.
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "support/random.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t capacity, unsigned seed);

static const fuzz_target *target;
static uint64_t random_state;

size_t fuzz_below(size_t limit) { return limit ? (size_t)random_below(&random_state, (int64_t)limit) : 0; }

int64_t fuzz_number_like(int64_t number) {
  static const unsigned edges[] = {4, 5, 6, 7, 8, 10, 15, 16, 20, 24, 30, 31, 31, 32, 32, 40, 53, 62, 63, 63};
  uint64_t edge = UINT64_C(1) << edges[fuzz_below(WK_COUNT(edges))];
  switch (fuzz_below(8)) {
    case 0:
    case 1: return (int64_t)((uint64_t)number + fuzz_below(5) - 2);
    case 2: return (int64_t)((uint64_t)number + 4 * (fuzz_below(17) - 8));
    case 3: return (int64_t)fuzz_below(5) - 2;
    case 4:
    case 5: return (int64_t)fuzz_below(40);
    case 6: return (int64_t)(edge - fuzz_below(2));
    default: return (int64_t)(fuzz_below(2) ? -edge : edge - fuzz_below(4));
  }
}

int LLVMFuzzerInitialize(const int *argc, char ***argv) {
  (void)argc, (void)argv;
  const char *name = getenv("WICK_FUZZ");
  FUZZ_REQUIRE(name);
  target = fuzz_target_named(name, strlen(name));
  return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz_run(target, (wk_bytes){data, size});
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
  random_state = seed;
  size_t mutated = 0;
  if (target->mutation != FUZZ_BYTES && fuzz_below(24) > 0)
    mutated = target->mutation == FUZZ_JSON ? fuzz_mutate_json(data, size, capacity, (wk_bytes){data, size})
                                            : fuzz_mutate_fields(data, size, target->mutation == FUZZ_PAYLOAD);
  return mutated ? mutated : LLVMFuzzerMutate(data, size, capacity);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size, const uint8_t *other, size_t other_size,
                                 uint8_t *out, size_t capacity, unsigned seed) {
  if (size > capacity) return 0;
  memcpy(out, data, size);
  if (target->mutation != FUZZ_JSON) return LLVMFuzzerCustomMutator(out, size, capacity, seed);
  random_state = seed;
  return fuzz_mutate_json(out, size, capacity, (wk_bytes){other, other_size});
}
