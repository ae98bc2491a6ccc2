// Where a program, a registry or a method gets its memory: the caller's block, or the hosted layer's heap.
#pragma once

#include "base/error.h"

enum { WK_DATA_ALIGNMENT = 64, WK_OBJECT_ALIGNMENT = 8 };

typedef struct {
  void *(*allocate)(void *self, size_t bytes, size_t alignment); // zeroed, or NULL
  void (*release)(void *self); // frees all that was allocated; NULL if there is nothing to do
  void *self;
} wk_allocator;

wk_allocator wk_fixed_allocator(wick_memory *memory);
void wk_release(wk_allocator allocator);

// Zeroed memory, or NULL and a message.
void *wk_allocate(const wk_allocator *allocator, size_t bytes, size_t alignment, wick_error *err);
// The bytes of `count` objects, saturated.
static inline size_t wk_bytes_of(size_t count, size_t size) {
  size_t bytes;
  return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

// Sets `pointer` to `count` zeroed objects, or returns from the calling function.
#define WK_ALLOCATE(pointer, count, allocator, err)                                                      \
  do {                                                                                                   \
    (pointer) = wk_allocate(allocator, wk_bytes_of(count, sizeof *(pointer)), WK_OBJECT_ALIGNMENT, err); \
    if (!(pointer)) return WICK_NO_MEMORY;                                                               \
  } while (0)

// Copies a public struct that starts with its size into this build's version of it. `from` may be NULL.
wick_status wk_copy_sized(void *to, size_t size, const void *from, wick_error *err);
