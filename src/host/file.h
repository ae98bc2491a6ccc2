// Files: read by mapping, and written whole or not at all.
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
  const void *data;
  size_t bytes;
} wk_mapping;

// Maps a regular file, read-only. An empty file gives no bytes at a valid address.
wick_status wk_map_file(const char *path, wk_mapping *mapping, wick_error *err);
// As that, but the bytes are a private copy, which no later change to the file can reach.
wick_status wk_copy_file(const char *path, wk_mapping *mapping, wick_error *err);
void wk_unmap_file(wk_mapping *mapping); // does nothing to a zeroed mapping

// Writes go to a temporary file beside the target, which takes the target's place on commit. A target that is
// a device or a pipe is written directly.
typedef struct {
  FILE *stream; // may be written with stdio too: commit notices its errors
  char *path;
  char *temporary_path;
} wk_output_file;

wick_status wk_output_open(const char *path, wk_output_file *file, wick_error *err);
wick_status wk_output_write(wk_output_file *file, const void *data, size_t bytes, wick_error *err);
// Closes the file, whether or not it succeeds.
wick_status wk_output_commit(wk_output_file *file, wick_error *err);
// Closes the file and leaves the target as it was. Does nothing to one that is zeroed or already closed.
void wk_output_abandon(wk_output_file *file);

// Whether both paths exist and lead to one file.
bool wk_is_same_file(const char *a, const char *b);

// Makes the folder `path` and any missing above it.
wick_status wk_make_folders(const char *path, wick_error *err);
