// A binary heap of 64-bit keys, least first, in memory that the caller has made large enough.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t *keys;
  size_t count;
} wk_queue;

static inline void wk_enqueue(wk_queue *queue, uint64_t key) {
  size_t at = queue->count++;
  for (; at > 0 && queue->keys[(at - 1) / 2] > key; at = (at - 1) / 2)
    queue->keys[at] = queue->keys[(at - 1) / 2];
  queue->keys[at] = key;
}

static inline uint64_t wk_dequeue(wk_queue *queue) {
  uint64_t *keys = queue->keys;
  uint64_t least = keys[0], last = keys[--queue->count];
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
    child += child + 1 < queue->count && keys[child + 1] < keys[child];
    if (keys[child] >= last) break;
    keys[at] = keys[child];
  }
  keys[at] = last;
  return least;
}
