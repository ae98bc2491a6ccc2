#include "host/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

wick_status wk_failed_to(const char *action, const char *path, wick_error *err) {
  wick_status status = errno == ENOMEM ? WICK_NO_MEMORY : WICK_IO_FAILED;
  return wk_fail(err, status, "cannot %s %s: %s", action, path, strerror(errno));
}

typedef wick_status loader(int descriptor, const char *path, wk_mapping *mapping, wick_error *err);

static wick_status map_bytes(int descriptor, const char *path, wk_mapping *mapping, wick_error *err) {
  mapping->data = mmap(NULL, mapping->bytes, PROT_READ, MAP_PRIVATE, descriptor, 0);
  return mapping->data == MAP_FAILED ? wk_failed_to("map", path, err) : WICK_OK;
}

static wick_status read_all(int descriptor, const char *path, char *to, size_t bytes, wick_error *err) {
  enum { MOST_IN_A_CALL = 1 << 30 }; // macOS refuses 2 GiB
  while (bytes > 0) {
    ssize_t got = read(descriptor, to, bytes < MOST_IN_A_CALL ? bytes : MOST_IN_A_CALL);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return wk_failed_to("read", path, err);
    WK_REQUIRE_OR(WICK_IO_FAILED, err, got > 0, "cannot read %s: it was cut short while being read", path);
    to += got;
    bytes -= (size_t)got;
  }
  return WICK_OK;
}

static wick_status copy_bytes(int descriptor, const char *path, wk_mapping *mapping, wick_error *err) {
  char *copy = mmap(NULL, mapping->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, copy != MAP_FAILED, "out of memory: a copy of %s takes %zu bytes", path,
                mapping->bytes);
#ifdef MADV_HUGEPAGE
  (void)madvise(copy, mapping->bytes, MADV_HUGEPAGE);
#endif
  wick_status status = read_all(descriptor, path, copy, mapping->bytes, err);
  if (status != WICK_OK) munmap(copy, mapping->bytes);
  mapping->data = copy;
  return status;
}

static wick_status load_descriptor(int descriptor, const char *path, loader *load, wk_mapping *mapping,
                                   wick_error *err) {
  struct stat facts;
  if (fstat(descriptor, &facts) != 0) return wk_failed_to("read", path, err);
  WK_REQUIRE_OR(WICK_IO_FAILED, err, S_ISREG(facts.st_mode), "cannot read %s: it is %s", path,
                S_ISDIR(facts.st_mode) ? "a folder" : "not a regular file");
  wk_mapping loaded = {"", (size_t)facts.st_size};
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, (off_t)loaded.bytes == facts.st_size, "%s is too large to map", path);
  if (loaded.bytes > 0) WK_TRY(load(descriptor, path, &loaded, err));
  *mapping = loaded;
  return WICK_OK;
}

static wick_status load_file(const char *path, loader *load, wk_mapping *mapping, wick_error *err) {
  *mapping = (wk_mapping){0};
  int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // a pipe with no writer would block
  if (descriptor < 0) return wk_failed_to("open", path, err);
  wick_status status = load_descriptor(descriptor, path, load, mapping, err);
  close(descriptor);
  return status;
}

wick_status wk_map_file(const char *path, wk_mapping *mapping, wick_error *err) {
  return load_file(path, map_bytes, mapping, err);
}

wick_status wk_copy_file(const char *path, wk_mapping *mapping, wick_error *err) {
  return load_file(path, copy_bytes, mapping, err);
}

void wk_unmap_file(wk_mapping *mapping) {
  if (mapping->bytes > 0) munmap((void *)mapping->data, mapping->bytes);
  *mapping = (wk_mapping){0};
}

static wick_status make_folder(const char *path, wick_error *err) {
  if (mkdir(path, 0777) == 0) return WICK_OK;
  int cause = errno;
  struct stat facts;
  if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) return WICK_OK;
  errno = cause;
  return wk_failed_to("make the folder", path, err);
}

wick_status wk_make_folders(const char *path, wick_error *err) {
  char *prefix = strdup(path);
  if (!prefix) return wk_failed_to("make the folder", path, err);
  wick_status status = WICK_OK;
  for (char *end = strchr(prefix, '/'); end && status == WICK_OK; end = strchr(end + 1, '/')) {
    if (end == prefix) continue;
    *end = '\0';
    status = make_folder(prefix, err);
    *end = '/';
  }
  free(prefix);
  return status == WICK_OK ? make_folder(path, err) : status;
}

bool wk_is_same_file(const char *a, const char *b) {
  struct stat x, y;
  return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}
