// The bulk of a file: segments of blobs, which are made one at a time as the file is streamed.
#pragma once

#include "base/checksums_format.h"
#include "emit/emit.h"
#include "emit/flat_writer.h"

typedef struct {
  wk_blob blob;
  uint64_t offset; // in its segment
} wk_piece;

typedef struct {
  WK_VEC(wk_piece) pieces;
  uint64_t bytes;
  wk_role role;
} wk_segment;

typedef struct {
  const char *key;
  wk_blob blob;
  wk_role role;
  const wk_type *type; // of a tensor in a .ptd; else NULL
} wk_named_blob;
typedef WK_VEC(wk_named_blob) wk_named_blobs;

struct wk_store {
  wk_job *job;
  wk_named_blobs blobs;
  wk_map by_identity, by_key; // to a blob's uses
};

typedef struct {
  wk_job *job;
  wk_flat_writer tables;
  WK_VEC(wk_segment *) segments;
  uint64_t segment_bytes; // of all, once they are listed
} wk_file;

// `data` must live as long as the job.
wk_blob wk_blob_of_bytes(wk_job *job, const void *data, size_t bytes);
wk_blob wk_blob_of_constant(wk_val constant);

// Returns the piece's offset, which is aligned to 64.
uint64_t wk_add_piece(wk_job *job, wk_segment *segment, wk_blob blob);
// Each returns the segment's index.
uint32_t wk_add_segment(wk_file *file, wk_segment *segment);
uint32_t wk_add_blob_segment(wk_file *file, wk_blob blob, wk_role role);

// Gives each blob a segment, in order, and the checksums the file's last. Writes their list, sorted by key.
wk_ref wk_put_named_data(wk_file *file, wk_named_blobs blobs);
// Writes the list of segments, once all are complete.
wk_ref wk_put_segments(wk_file *file);
uint64_t wk_segment_base(wk_flat_bytes tables);
// Marks the header, writes the whole file, and returns the CRC that stands for it. `weights_crc` is that of a
// program's .ptd.
uint32_t wk_stream_file(const wk_file *file, wk_flat_bytes tables, uint32_t weights_crc, const wk_sink *sink);
