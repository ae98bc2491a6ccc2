// A zip file whose stored entries are used in place, from its mapping.
#pragma once

#include "graph/map.h"
#include "host/file.h"

typedef struct {
  wk_job *job;
  const char *path;
  wk_mapping file;
  void *zip;
  WK_VEC(const char *) names;
  wk_map entries;
  bool has_crcs; // torch.serialization.set_crc32_options(False) makes them all 0
} wk_archive;

typedef struct {
  const void *data; // aligned to 16, and valid as long as the job
  size_t bytes;
  uint32_t crc;
} wk_entry;

wk_archive *wk_archive_open(wk_job *job, const char *path, const wk_mapping *file);
// Checks the entry against its CRC. NULL if there is none of that name.
const wk_entry *wk_archive_read(wk_archive *archive, const char *name);
