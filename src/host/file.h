// Reading files, and making folders.
#pragma once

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

// Fails with errno's reason: "cannot ACTION PATH: ...".
wick_status wk_failed_to(const char *action, const char *path, wick_error *err);

// Whether both paths exist and lead to one file.
bool wk_is_same_file(const char *a, const char *b);

// Makes the folder `path` and any missing above it.
wick_status wk_make_folders(const char *path, wick_error *err);
