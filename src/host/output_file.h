// Files that are written whole or not at all.
#pragma once

#include <stdio.h>

#include "base/error.h"

// Writes go to a temporary file beside the target, which takes the target's place on commit. Where the system
// allows, it has no name until then, so even a killed process leaves nothing. A target that is a device or a
// pipe is written directly.
typedef struct {
  FILE *stream; // may be written with stdio too: finish and commit notice its errors
  char *path;
  char *temporary_path; // NULL if it has no name
  bool is_unnamed;
} wk_output_file;

wick_status wk_output_open(const char *path, wk_output_file *file, wick_error *err);
wick_status wk_output_write(wk_output_file *file, const void *data, size_t bytes, wick_error *err);
// Does all of a commit but the renaming. Finish the files that belong together before committing any, so that a
// full disk or a lack of memory replaces none.
wick_status wk_output_finish(wk_output_file *file, wick_error *err);
// Closes the file, whether or not it succeeds.
wick_status wk_output_commit(wk_output_file *file, wick_error *err);
// Closes the file and leaves the target as it was. Does nothing to one that is zeroed or already closed.
void wk_output_abandon(wk_output_file *file);
