#include "host/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/file.h"

#define DESCRIPTORS "/proc/self/fd"
enum { NEW_FILE_MODE = 0666, PERMISSIONS = 0777, NAME_BYTES = 48, ATTEMPTS = 1000 };

// The target's folder, with room for a name after it.
static char *folder_of(const char *path) {
  const char *slash = strrchr(path, '/');
  size_t length = slash ? (size_t)(slash + 1 - path) : 0;
  char *folder = malloc(length + NAME_BYTES);
  if (folder) wk_format(folder, length + NAME_BYTES, "%.*s%s", (int)length, path, slash ? "" : "./");
  return folder;
}

// These make a file called `name`, unless there is one. They give -1 if they fail.
static int create_as(const wk_output_file *file, const char *name) {
  (void)file;
  return open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, NEW_FILE_MODE); // mkstemp would ignore the umask
}

static int link_as(const wk_output_file *file, const char *name) {
  char own[NAME_BYTES];
  wk_format(own, sizeof own, DESCRIPTORS "/%d", fileno(file->stream));
  return linkat(AT_FDCWD, own, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

// The name is not made from the target's, which may be as long as a name can be.
static int take_free_name(wk_output_file *file, int (*make)(const wk_output_file *file, const char *name)) {
  char *name = folder_of(file->path);
  size_t length = name ? strlen(name) : 0;
  for (int attempt = 0; name && attempt < ATTEMPTS; attempt++) {
    wk_format(name + length, NAME_BYTES - strlen("./"), "wick-%ld-%d.tmp", (long)getpid(), attempt);
    int made = make(file, name);
    if (made >= 0) {
      file->temporary_path = name;
      return made;
    }
    if (errno != EEXIST) break;
  }
  free(name);
  return -1;
}

static int create_unnamed(const char *path) {
  int descriptor = -1;
#ifdef O_TMPFILE
  char *folder = folder_of(path);
  if (folder && access(DESCRIPTORS, X_OK) == 0)
    descriptor = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, NEW_FILE_MODE);
  free(folder);
#endif
  (void)path;
  return descriptor;
}

// `old` is the file that it will replace, if there is one.
static FILE *create_temporary(wk_output_file *file, const struct stat *old) {
  int descriptor = create_unnamed(file->path);
  file->is_unnamed = descriptor >= 0;
  if (descriptor < 0) descriptor = take_free_name(file, create_as);
  if (descriptor < 0) return NULL;
  if (old) (void)fchmod(descriptor, old->st_mode & PERMISSIONS);
  FILE *stream = fdopen(descriptor, "wb");
  if (!stream) close(descriptor);
  return stream;
}

wick_status wk_output_open(const char *path, wk_output_file *file, wick_error *err) {
  struct stat facts;
  bool exists = stat(path, &facts) == 0;
  bool direct = exists && !S_ISREG(facts.st_mode);
  // Replace what a symbolic link points at, not the link.
  *file = (wk_output_file){.path = exists && !direct ? realpath(path, NULL) : strdup(path)};
  if (file->path) file->stream = direct ? fopen(path, "wbe") : create_temporary(file, exists ? &facts : NULL);
  if (file->stream) return WICK_OK;
  wick_status status = wk_failed_to("write", path, err);
  wk_output_abandon(file);
  return status;
}

wick_status wk_output_write(wk_output_file *file, const void *data, size_t bytes, wick_error *err) {
  if (bytes == 0 || fwrite(data, 1, bytes, file->stream) == bytes) return WICK_OK;
  return wk_failed_to("write", file->path, err);
}

wick_status wk_output_finish(wk_output_file *file, wick_error *err) {
  if (!file->stream) return WICK_OK;
  if (fflush(file->stream) != 0 || ferror(file->stream)) return wk_failed_to("write", file->path, err);
  if (file->is_unnamed && take_free_name(file, link_as) < 0) return wk_failed_to("write", file->path, err);
  bool closed = fclose(file->stream) == 0;
  file->stream = NULL;
  return closed ? WICK_OK : wk_failed_to("write", file->path, err);
}

static wick_status put_in_place(wk_output_file *file, wick_error *err) {
  WK_TRY(wk_output_finish(file, err));
  if (file->temporary_path && rename(file->temporary_path, file->path) != 0)
    return wk_failed_to("write", file->path, err);
  free(file->temporary_path);
  file->temporary_path = NULL;
  return WICK_OK;
}

wick_status wk_output_commit(wk_output_file *file, wick_error *err) {
  wick_status status = put_in_place(file, err);
  wk_output_abandon(file);
  return status;
}

void wk_output_abandon(wk_output_file *file) {
  if (file->stream) (void)fclose(file->stream);
  if (file->temporary_path) unlink(file->temporary_path);
  free(file->temporary_path);
  free(file->path);
  *file = (wk_output_file){0};
}
