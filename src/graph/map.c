#include "graph/map.h"

typedef struct wk_map_entry {
  const void *key; // NULL in a free entry
  size_t length;
  uint64_t hash;
  void *value;
} entry;

static uint64_t mix(uint64_t state, uint64_t word) {
  state = (state ^ word) * UINT64_C(0x9e3779b97f4a7c15);
  return state ^ state >> 29;
}

uint64_t wk_hash(uint64_t seed, const void *data, size_t length) {
  uint64_t state = mix(seed, length);
  for (size_t at = 0; at < length; at += 8) {
    uint64_t word = 0;
    memcpy(&word, (const char *)data + at, length - at < 8 ? length - at : 8);
    state = mix(state, word);
  }
  return mix(state, state >> 32);
}

// wk_hash gives no two short keys of one length the same hash, so they need no copy, nor a look at one.
static bool is_short(size_t length) { return length <= sizeof(uint64_t); }

// The entry that holds the key, or the free one where it belongs.
static entry *find(const wk_map *map, const void *key, size_t length, uint64_t hash) {
  for (size_t at = (size_t)hash;; at++) {
    entry *e = &map->entries[at & (map->capacity - 1)];
    if (!e->key) return e;
    if (e->hash == hash && e->length == length && (is_short(length) || memcmp(e->key, key, length) == 0))
      return e;
  }
}

void *wk_map_get(const wk_map *map, const void *key, size_t length) {
  return map->count ? find(map, key, length, wk_hash(0, key, length))->value : NULL;
}

static void grow(wk_job *job, wk_map *map) {
  wk_map old = *map;
  map->capacity = old.capacity ? 2 * old.capacity : 8;
  map->entries = WK_ARRAY(job, entry, map->capacity);
  for (size_t i = 0; i < old.capacity; i++) {
    entry e = old.entries[i];
    if (e.key) *find(map, e.key, e.length, e.hash) = e;
  }
}

void **wk_map_slot(wk_job *job, wk_map *map, const void *key, size_t length) {
  if (4 * map->count >= 3 * map->capacity) grow(job, map);
  uint64_t hash = wk_hash(0, key, length);
  entry *e = find(map, key, length, hash);
  if (!e->key) {
    *e = (entry){is_short(length) ? "" : wk_duplicate(job, key, length), length, hash, NULL};
    map->count++;
  }
  return &e->value;
}
