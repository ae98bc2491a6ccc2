#include "host/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAPPED_FROM = 128 << 10, HUGE_PAGE = 2 << 20 };
enum { SPARSE_FROM = 128 << 20 }; // below this, the faults of small pages cost too much of a prefill

static size_t padding_to(const void *address, size_t alignment) {
  return -(uintptr_t)address & (alignment - 1);
}

// One huge page costs less than the faults of a quarter as many small ones, so a long tail is rounded up to
// one.
static size_t mapped_for(size_t bytes) {
  return bytes % HUGE_PAGE >= HUGE_PAGE / 4 ? bytes + -bytes % HUGE_PAGE : bytes;
}

// A block that can hold a huge page starts on one.
static size_t slack_for(size_t bytes) { return mapped_for(bytes) >= HUGE_PAGE ? HUGE_PAGE : 0; }

bool wk_fits_in_memory(size_t bytes) {
  long pages = sysconf(_SC_PHYS_PAGES), page_bytes = sysconf(_SC_PAGESIZE);
  return bytes <= PTRDIFF_MAX && (pages <= 0 || page_bytes <= 0 || bytes / (size_t)page_bytes < (size_t)pages);
}

static wk_block map_block(size_t bytes) {
  if (!wk_fits_in_memory(bytes)) return (wk_block){0};
  size_t slack = slack_for(bytes);
  char *base =
      mmap(NULL, mapped_for(bytes) + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (base == MAP_FAILED) return (wk_block){0};
  char *data = base + (slack ? padding_to(base, HUGE_PAGE) : 0);
#ifdef MADV_HUGEPAGE
  if (slack) madvise(data, mapped_for(bytes), MADV_HUGEPAGE);
#endif
  return (wk_block){data, bytes, base};
}

wk_block wk_block_new(size_t bytes) {
  if (bytes >= MAPPED_FROM) return map_block(bytes);
  char *base = calloc(1, bytes + WK_DATA_ALIGNMENT);
  return base ? (wk_block){base + padding_to(base, WK_DATA_ALIGNMENT), bytes, base} : (wk_block){0};
}

void wk_block_free(wk_block *block) {
  if (block->bytes >= MAPPED_FROM)
    munmap(block->base, mapped_for(block->bytes) + slack_for(block->bytes));
  else
    free(block->base);
  *block = (wk_block){0};
}

void wk_expect_sparse_use(void *data, size_t bytes) {
#ifdef MADV_NOHUGEPAGE
  if (bytes >= SPARSE_FROM) madvise(data, bytes, MADV_NOHUGEPAGE);
#else
  (void)data, (void)bytes;
#endif
}

void wk_clear_block(void *data, size_t bytes) {
#ifdef __linux__ // where pages that are given back return as zeros
  if (bytes >= SPARSE_FROM && madvise(data, bytes, MADV_DONTNEED) == 0) return;
#endif
  memset(data, 0, bytes);
}

// One allocation: a block, or a small object that follows this header.
typedef struct piece {
  struct piece *next;
  wk_block block;
  int64_t object[];
} piece;

typedef struct {
  piece *pieces;
  size_t mapped_bytes;
  void (*cleanup)(void *object);
  void *object;
} heap_state;

static void *allocate(void *self, size_t bytes, size_t alignment) {
  heap_state *heap = self;
  bool small = alignment <= WK_OBJECT_ALIGNMENT && bytes < MAPPED_FROM;
  if (bytes >= MAPPED_FROM && !wk_fits_in_memory(heap->mapped_bytes + bytes)) return NULL;
  piece *added = calloc(1, sizeof *added + (small ? bytes : 0));
  if (!added) return NULL;
  added->next = heap->pieces;
  heap->pieces = added;
  if (small) return added->object;
  added->block = wk_block_new(bytes);
  if (bytes >= MAPPED_FROM) heap->mapped_bytes += added->block.bytes;
  return added->block.data;
}

static void release(void *self) {
  heap_state *heap = self;
  if (heap->cleanup) heap->cleanup(heap->object);
  for (piece *next, *each = heap->pieces; each; each = next) {
    next = each->next;
    wk_block_free(&each->block);
    free(each);
  }
  free(heap);
}

wick_status wk_heap_new(wk_allocator *heap, wick_error *err) {
  heap_state *state = calloc(1, sizeof *state);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, state, "out of memory");
  *heap = (wk_allocator){allocate, release, state};
  return WICK_OK;
}

void wk_heap_on_release(wk_allocator heap, void (*cleanup)(void *object), void *object) {
  heap_state *state = heap.self;
  state->cleanup = cleanup;
  state->object = object;
}
