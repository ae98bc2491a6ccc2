// Makes the process's allocations fail, in every library, and counts what it holds. It needs AddressSanitizer.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
  NO_TROUBLE,
  // One allocation, mapping or new thread fails. None inside json-c's parser, which before 0.17 cannot cope.
  ONE_FAILURE,
  LITTLE_MEMORY, // the heap may grow only so far, inside that parser too
  CANCELLATION, // is_trouble_cancelling says yes once
} trouble;

// The trouble comes after `amount` events, or with LITTLE_MEMORY bytes.
void start_trouble(trouble kind, size_t amount);
void end_trouble(void);
bool trouble_came(void); // since it was last started
bool is_trouble_cancelling(void *unused);

typedef struct {
  size_t heap_bytes, mapped_bytes, descriptors, threads;
} holdings;
holdings current_holdings(void);
size_t entries_in(const char *folder);
