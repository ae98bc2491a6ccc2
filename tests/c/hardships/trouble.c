// The C library's allocators are replaced for the whole process. The rest are wrapped by the linker.
#include "hardships/trouble.h"

#include <dirent.h>
#include <errno.h>
#include <json.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

size_t heap_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

static _Thread_local trouble coming;
static size_t events_left, heap_limit, mapped_bytes, threads;
static bool came, is_parsing;

void start_trouble(trouble kind, size_t amount) {
  events_left = amount;
  heap_limit = heap_bytes() + amount;
  came = false;
  coming = kind;
}

void end_trouble(void) { coming = NO_TROUBLE; }
bool trouble_came(void) { return came; }

static bool strikes(trouble kind) {
  if (coming != kind || came || events_left-- > 0) return false;
  return came = true;
}

bool is_trouble_cancelling(void *unused) {
  (void)unused;
  return strikes(CANCELLATION);
}

static bool is_denied(size_t bytes) {
  bool denied = coming == LITTLE_MEMORY ? bytes > 0 && heap_bytes() + bytes > heap_limit
                                        : !is_parsing && strikes(ONE_FAILURE);
  if (!denied) return false;
  errno = ENOMEM;
  return came = true;
}

// Declares real_NAME, and begins the definition of what is called in its place.
#define STAND_IN(symbol, original, type, name, ...)                                         \
  type real_##name(__VA_ARGS__) __asm__(original #name);                                    \
  __attribute__((visibility("default"))) type my_##name(__VA_ARGS__) __asm__(symbol #name); \
  type my_##name(__VA_ARGS__)
#define REPLACE(...) STAND_IN("", "__interceptor_", __VA_ARGS__)
#define WRAP(...) STAND_IN("__wrap_", "__real_", __VA_ARGS__)

REPLACE(void *, malloc, size_t bytes) { return is_denied(bytes) ? NULL : real_malloc(bytes); }
REPLACE(void *, calloc, size_t count, size_t size) {
  return is_denied(count * size) ? NULL : real_calloc(count, size);
}
REPLACE(void *, realloc, void *old, size_t bytes) { return is_denied(bytes) ? NULL : real_realloc(old, bytes); }
REPLACE(char *, strdup, const char *text) { return is_denied(strlen(text) + 1) ? NULL : real_strdup(text); }
REPLACE(void *, aligned_alloc, size_t alignment, size_t bytes) {
  return is_denied(bytes) ? NULL : real_aligned_alloc(alignment, bytes);
}
REPLACE(int, posix_memalign, void **memory, size_t alignment, size_t bytes) {
  return is_denied(bytes) ? ENOMEM : real_posix_memalign(memory, alignment, bytes);
}

WRAP(void *, mmap64, void *at, size_t bytes, int protection, int flags, int descriptor, off_t offset) {
  void *mapped = is_denied(0) ? MAP_FAILED : real_mmap64(at, bytes, protection, flags, descriptor, offset);
  if (mapped != MAP_FAILED) mapped_bytes += bytes;
  return mapped;
}

WRAP(int, munmap, void *at, size_t bytes) {
  mapped_bytes -= bytes;
  return real_munmap(at, bytes);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *user) {
  if (is_denied(0)) return EAGAIN;
  trouble later = coming;
  coming = NO_TROUBLE; // the sanitizer's own start of a thread allocates, and cannot fail
  int failure = real_pthread_create(thread, attributes, run, user);
  coming = later;
  threads += !failure;
  return failure;
}

WRAP(int, pthread_join, pthread_t thread, void **result) {
  threads--;
  return real_pthread_join(thread, result);
}

WRAP(json_object *, json_tokener_parse_ex, json_tokener *tokener, const char *text, int length) {
  is_parsing = true;
  json_object *parsed = real_json_tokener_parse_ex(tokener, text, length);
  is_parsing = false;
  return parsed;
}

size_t entries_in(const char *folder) {
  DIR *listing = opendir(folder);
  size_t count = 0;
  for (const struct dirent *entry; listing && (entry = readdir(listing));) count += entry->d_name[0] != '.';
  if (listing) closedir(listing);
  return count;
}

holdings current_holdings(void) {
  size_t descriptors = entries_in("/proc/self/fd");
  return (holdings){heap_bytes(), mapped_bytes, descriptors, threads};
}
