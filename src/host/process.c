#include "host/process.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/file.h"

enum { OPEN_FOLDERS = 8, LAST_BYTES = 500 };

wick_status wk_temporary_folder(char **path, wick_error *err) {
  const char *parent = getenv("TMPDIR");
  if (!parent || !*parent) parent = "/tmp";
  char absolute[PATH_MAX];
  *path = NULL;
  if (realpath(parent, absolute) && asprintf(path, "%s/wick-XXXXXX", absolute) < 0) *path = NULL;
  if (*path && mkdtemp(*path)) return WICK_OK;
  wk_set_message(err, "cannot make a temporary folder in %s: %s; set TMPDIR to another place", parent,
                 strerror(errno));
  free(*path);
  *path = NULL;
  return WICK_RUN_FAILED;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  (void)remove(path);
  return 0;
}

void wk_remove_temporary_folder(char *path) {
  if (path) nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
  free(path);
}

// Returns 0 or an errno.
static int start(const char *const *words, const char *log, pid_t *child) {
  posix_spawn_file_actions_t files;
  int failure = posix_spawn_file_actions_init(&files);
  if (failure) return failure;
  failure = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (!failure)
    failure = posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (!failure) failure = posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  if (!failure) failure = posix_spawnp(child, words[0], &files, NULL, (char *const *)words, environ);
  posix_spawn_file_actions_destroy(&files);
  return failure;
}

static void append_last_lines(const char *log, wick_error *err) {
  wk_mapping file;
  if (wk_map_file(log, &file, NULL) != WICK_OK) return;
  const char *first = file.data, *end = first + file.bytes;
  while (end > first && end[-1] == '\n') end--;
  if (end - first > LAST_BYTES) {
    const char *line_end = memchr(end - LAST_BYTES, '\n', LAST_BYTES);
    first = line_end ? line_end + 1 : end - LAST_BYTES;
  }
  if (end > first) wk_append(err, ", and printed:\n%.*s", (int)(end - first), first);
  wk_unmap_file(&file);
}

wick_status wk_run_program(const char *const *words, const char *log, bool (*is_cancelled)(void *user),
                           void *user, wick_error *err) {
  pid_t child;
  int failure = start(words, log, &child), ending;
  WK_REQUIRE_OR(WICK_NOT_FOUND, err, failure != ENOENT, "%s is not on PATH", words[0]);
  WK_REQUIRE_OR(WICK_RUN_FAILED, err, !failure, "cannot start %s: %s", words[0], strerror(failure));
  bool cancelled = false;
  for (;;) {
    if (!cancelled && is_cancelled && is_cancelled(user)) cancelled = kill(child, SIGKILL) == 0;
    if (waitpid(child, &ending, 0) >= 0) break;
    WK_REQUIRE_OR(WICK_RUN_FAILED, err, errno == EINTR, "cannot wait for %s: %s", words[0], strerror(errno));
  }
  WK_REQUIRE_OR(WICK_CANCELLED, err, !cancelled, "%s was cancelled", words[0]);
  if (WIFEXITED(ending) && WEXITSTATUS(ending) == 0) return WICK_OK;
  if (WIFEXITED(ending))
    wk_set_message(err, "%s exited with status %d", words[0], WEXITSTATUS(ending));
  else
    wk_set_message(err, "%s was killed by signal %d", words[0], WTERMSIG(ending));
  append_last_lines(log, err);
  return WICK_RUN_FAILED;
}
