// The hosted layer's memory.
#pragma once

#include "runtime/allocator.h"

// Zeroed memory, aligned to 64. Large blocks are mapped, so that pages which are never touched cost nothing.
typedef struct {
  void *data; // NULL if it could not be had
  size_t bytes;
  void *base; // what to free
} wk_block;
wk_block wk_block_new(size_t bytes);
void wk_block_free(wk_block *block); // does nothing to a zeroed one
// For a block of which only scattered parts may ever be touched: if it is large, the rest takes no memory.
void wk_expect_sparse_use(void *data, size_t bytes);
// Zeroes all of a block. A large one then takes no memory.
void wk_clear_block(void *data, size_t bytes);
// Whether the machine has so much. The system may grant more, and then kill the process that uses it.
bool wk_fits_in_memory(size_t bytes);

// An allocator whose release frees all that it gave.
wick_status wk_heap_new(wk_allocator *heap, wick_error *err);
// Has the heap's release first call `cleanup(object)`. A heap has one such call.
void wk_heap_on_release(wk_allocator heap, void (*cleanup)(void *object), void *object);
