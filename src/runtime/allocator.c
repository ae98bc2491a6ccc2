#include "runtime/allocator.h"

#include <string.h>

static void *take(void *self, size_t bytes, size_t alignment) {
  wick_memory *memory = self;
  if (!memory->data || memory->used > memory->bytes) return NULL;
  char *next = (char *)memory->data + memory->used;
  size_t padding = -(uintptr_t)next & (alignment - 1), left = memory->bytes - memory->used;
  if (padding > left || bytes > left - padding) return NULL;
  memory->used += padding + bytes;
  return memset(next + padding, 0, bytes);
}

wk_allocator wk_fixed_allocator(wick_memory *memory) { return (wk_allocator){take, NULL, memory}; }

void wk_release(wk_allocator allocator) {
  if (allocator.release) allocator.release(allocator.self);
}

void *wk_allocate(const wk_allocator *allocator, size_t bytes, size_t alignment, wick_error *err) {
  void *memory = bytes <= PTRDIFF_MAX ? allocator->allocate(allocator->self, bytes, alignment) : NULL;
  if (!memory) wk_set_message(err, "out of memory: cannot get %zu more bytes", bytes);
  return memory;
}

wick_status wk_copy_sized(void *to, size_t size, const void *from, wick_error *err) {
  memset(to, 0, size);
  if (!from) return WICK_OK;
  size_t given = *(const size_t *)from;
  WK_REQUIRE(err, given >= sizeof given, "a struct's `size` is %zu; set it to the struct's sizeof", given);
  for (size_t i = size; i < given; i++)
    WK_REQUIRE_SUPPORT(err, ((const char *)from)[i] == 0, "a struct sets a field that Wick %s lacks",
                       WICK_VERSION);
  memcpy(to, from, given < size ? given : size);
  return WICK_OK;
}
