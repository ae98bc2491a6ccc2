#include "import/archive.h"

#include <unzip.h>
#include <zlib.h>

enum { LONGEST_NAME = 4096, DEFLATE_BEST_RATIO = 1040, READ_BYTES = 1 << 24 };

typedef struct {
  unz64_file_pos position;
  unz_file_info64 info;
  wk_entry contents; // has no data until it is read
} listed_entry;

static void close_zip(void *zip) { unzClose(zip); }

static _Noreturn void fail(const wk_archive *a, const char *name, const char *fault) {
  wk_stop(a->job, WICK_BAD_FILE, "%s is damaged: %s %s", a->path, name, fault);
}

wk_archive *wk_archive_open(wk_job *job, const char *path, const wk_mapping *file) {
  wk_archive *a = WK_NEW(job, wk_archive);
  *a = (wk_archive){.job = job, .path = path, .file = *file, .zip = unzOpen64(path)};
  if (!a->zip) fail(a, "its zip directory", "is missing, as when a download is cut short");
  wk_defer(job, close_zip, a->zip);

  for (int status = unzGoToFirstFile(a->zip); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(a->zip)) {
    listed_entry *e = WK_NEW(job, listed_entry);
    char name[LONGEST_NAME + 1] = {0};
    if (status != UNZ_OK ||
        unzGetCurrentFileInfo64(a->zip, &e->info, name, LONGEST_NAME, NULL, 0, NULL, 0) != UNZ_OK ||
        unzGetFilePos64(a->zip, &e->position) != UNZ_OK) {
      fail(a, "its zip directory", "cannot be read, as when a download is cut short");
    }
    WK_PUSH(job, a->names, wk_printf(job, "%s", name));
    *wk_map_text_slot(job, &a->entries, name) = e;
  }
  return a;
}

static wk_entry inflate_entry(const wk_archive *a, const char *name, const listed_entry *e) {
  if (unzGoToFilePos64(a->zip, &e->position) != UNZ_OK || unzOpenCurrentFile(a->zip) != UNZ_OK) {
    fail(a, name, "has a bad zip header");
  }
  uint64_t offset = unzGetCurrentFileZStreamPos64(a->zip), bytes = e->info.uncompressed_size;
  if (offset > a->file.bytes || bytes / DEFLATE_BEST_RATIO > a->file.bytes - offset) {
    fail(a, name, "runs past the end of the file");
  }
  char *data = wk_borrow(a->job, bytes);
  for (size_t done = 0; done < bytes;) {
    int got = unzReadCurrentFile(a->zip, data + done,
                                 bytes - done < READ_BYTES ? (unsigned)(bytes - done) : READ_BYTES);
    if (got <= 0) fail(a, name, "cannot be unpacked");
    done += (size_t)got;
  }
  unzCloseCurrentFile(a->zip);
  return (wk_entry){data, bytes};
}

static uint64_t number_at(const wk_archive *a, const char *name, uint64_t offset, size_t bytes) {
  uint64_t number = 0;
  if (offset > a->file.bytes || bytes > a->file.bytes - offset) fail(a, name, "has a bad zip header");
  memcpy(&number, (const char *)a->file.data + offset, bytes);
  return number;
}

// Debian's minizip ignores the 64-bit sizes and offsets that a file past 4 GiB has, so they are read here.
static wk_entry find_stored(const wk_archive *a, const char *name, const listed_entry *e) {
  enum { PACKED_SIZE = 20, SIZE = 24, OFFSET = 42, LISTING_BYTES = 46, ZIP64_TAG = 1 };
  enum { HEADER_SIGNATURE = 0x04034b50, NAME_LENGTH = 26, EXTRA_LENGTH = 28, HEADER_BYTES = 30 };
  uint64_t listing = e->position.pos_in_zip_directory, extra = listing + LISTING_BYTES + e->info.size_filename;
  uint64_t end = extra + e->info.size_file_extra, fields[] = {SIZE, PACKED_SIZE, OFFSET};
  while (extra < end && number_at(a, name, extra, 2) != ZIP64_TAG)
    extra += 4 + number_at(a, name, extra + 2, 2);
  for (uint64_t i = 0, wide = extra + 4; i < WK_COUNT(fields); i++) {
    fields[i] = number_at(a, name, listing + fields[i], 4);
    if (fields[i] != UINT32_MAX || wide + 8 > end) continue;
    fields[i] = number_at(a, name, wide, 8);
    wide += 8;
  }
  uint64_t bytes = fields[0], header = fields[2];
  if (number_at(a, name, header, 4) != HEADER_SIGNATURE) fail(a, name, "has a bad zip header");
  uint64_t offset = header + HEADER_BYTES + number_at(a, name, header + NAME_LENGTH, 2) +
                    number_at(a, name, header + EXTRA_LENGTH, 2);
  if (offset > a->file.bytes || bytes > a->file.bytes - offset) fail(a, name, "runs past the end of the file");
  const char *data = (const char *)a->file.data + offset;
  return (wk_entry){offset % 16 == 0 ? data : memcpy(wk_borrow(a->job, bytes), data, bytes), bytes};
}

static void load(const wk_archive *a, const char *name, listed_entry *e) {
  const unz_file_info64 *info = &e->info;
  if (info->flag & 1 || (info->compression_method != 0 && info->compression_method != Z_DEFLATED)) {
    wk_stop(a->job, WICK_UNSUPPORTED,
            "%s was zipped again with a password or an unusual method; use plain deflate", a->path);
  }
  wk_entry found = info->compression_method == 0 ? find_stored(a, name, e) : inflate_entry(a, name, e);
  // torch.serialization.set_crc32_options(False) writes 0.
  if (info->crc != 0 && crc32_z(0, found.data, found.bytes) != info->crc) fail(a, name, "fails its checksum");
  e->contents = (wk_entry){found.data, found.bytes, (uint32_t)info->crc};
}

const wk_entry *wk_archive_read(wk_archive *archive, const char *name) {
  listed_entry *e = wk_map_get_text(&archive->entries, name);
  if (e && !e->contents.data) load(archive, name, e);
  return e ? &e->contents : NULL;
}
