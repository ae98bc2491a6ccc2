// Mutations of a binary file that move nothing, since a FlatBuffer whose offsets are off is refused at once.
#include <string.h>

#include "fuzz.h"

typedef struct {
  size_t start, bytes;
} range;

// One delegate's payload at random, or else the whole file.
static range find_payload(const uint8_t *data, size_t size) {
  range found = {0, size};
  wick_program *program = fuzz_load((wk_bytes){data, size});
  if (!program) return found;
  wk_flat flat;
  wk_table plan = wk_flat_item(wk_program_root(program, &flat), WK_PTE_PROGRAM_PLANS, 0);
  wk_vector delegates = wk_flat_tables(plan, WK_PTE_PLAN_DELEGATES);
  wk_bytes payload;
  if (delegates.count && wk_program_payload(program, wk_table_at(delegates, fuzz_below(delegates.count)),
                                            &payload, NULL) == WICK_OK)
    found = (range){(size_t)(payload.data - program->pte.file.data), payload.bytes};
  wick_program_close(program);
  return found;
}

static uint8_t *any_field(uint8_t *data, size_t size, size_t width) {
  return data + fuzz_below(size / width) * width;
}

// Most of a file is padding, weights and text. What steers a reader is a small number that is not 0.
static uint8_t *likely_field(uint8_t *data, size_t size, size_t width) {
  uint8_t *field = any_field(data, size, width);
  for (size_t tries = fuzz_below(8); tries > 0; tries--) {
    uint32_t word = (uint32_t)wk_read_le(data + (size_t)(field - data) / 4 * 4, 4);
    if (word != 0 && word < 1 << 12) break;
    field = any_field(data, size, width);
  }
  return field;
}

size_t fuzz_mutate_fields(uint8_t *data, size_t size, bool payload_only) {
  static const size_t widths[] = {1, 2, 4, 4, 4, 4, 8, 8};
  enum { WINDOW = 64 };
  range part = payload_only || fuzz_below(4) == 0 ? find_payload(data, size) : (range){0, size};
  part.bytes -= part.bytes % 8;
  if (part.bytes < WINDOW) return 0;
  data += part.start;
  size_t width = widths[fuzz_below(WK_COUNT(widths))], way = fuzz_below(8);
  uint8_t *field = likely_field(data, part.bytes, width);
  if (way == 0) {
    (void)LLVMFuzzerMutate(any_field(data, part.bytes, WINDOW), WINDOW,
                           WINDOW); // which knows what was compared
  } else if (way == 1) {
    memmove(field, likely_field(data, part.bytes, width), width);
  } else {
    int64_t number = fuzz_number_like((int64_t)wk_read_le(field, width));
    memcpy(field, &number, width);
  }
  return size;
}
