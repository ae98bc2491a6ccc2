#include "import/archive.h"

#include <errno.h>
#include <unzip.h>
#include <zlib.h>

enum { LONGEST_NAME = 4096, DEFLATE_BEST_RATIO = 1040, INFLATED_AT_ONCE = 1 << 30 };

typedef struct {
  unz64_file_pos position;
  unz_file_info64 info;
  wk_entry contents; // has no data until it is read
} listed_entry;

// minizip reads the directory from the mapping. It would leak a file of its own if an allocation failed.
typedef struct {
  wk_mapping file;
  uint64_t at;
} reading;

static void *open_reading(void *r, const void *path, int mode) {
  (void)path, (void)mode;
  return r;
}

static uLong read_on(void *unused, void *stream, void *to, uLong bytes) {
  (void)unused;
  reading *r = stream;
  if (bytes > r->file.bytes - r->at) bytes = (uLong)(r->file.bytes - r->at);
  memcpy(to, (const char *)r->file.data + r->at, bytes);
  r->at += bytes;
  return bytes;
}

static ZPOS64_T tell(void *unused, void *stream) {
  (void)unused;
  return ((reading *)stream)->at;
}

static long seek(void *unused, void *stream, ZPOS64_T offset, int origin) {
  (void)unused;
  reading *r = stream;
  uint64_t from = origin == ZLIB_FILEFUNC_SEEK_SET   ? 0
                  : origin == ZLIB_FILEFUNC_SEEK_CUR ? r->at
                                                     : r->file.bytes;
  if (from + offset > r->file.bytes) return -1;
  r->at = from + offset;
  return 0;
}

static int succeed(void *unused, void *stream) {
  (void)unused, (void)stream;
  return 0;
}

static void *open_zip(wk_job *job, const char *path, const wk_mapping *file) {
  reading *r = wk_duplicate(job, &(reading){*file}, sizeof *r);
  zlib_filefunc64_def calls = {open_reading, read_on, NULL, tell, seek, succeed, succeed, r};
  errno = 0;
  return unzOpen2_64(path, &calls);
}

static void close_zip(void *zip) { unzClose(zip); }

static _Noreturn void fail(const wk_archive *a, const char *name, const char *fault) {
  wk_stop(a->job, WICK_BAD_FILE, "%s is damaged: %s %s", a->path, name, fault);
}

// minizip tells a lack of memory from damage only by errno.
static _Noreturn void fail_to_list(const wk_archive *a, const char *fault) {
  if (errno == ENOMEM) wk_stop(a->job, WICK_NO_MEMORY, "out of memory for reading %s", a->path);
  fail(a, "its zip directory", fault);
}

wk_archive *wk_archive_open(wk_job *job, const char *path, const wk_mapping *file) {
  wk_archive *a = WK_NEW(job, wk_archive);
  *a = (wk_archive){.job = job, .path = path, .file = *file, .zip = open_zip(job, path, file)};
  if (!a->zip) fail_to_list(a, "is missing, as when a download is cut short");
  wk_defer(job, close_zip, a->zip);

  for (int status = unzGoToFirstFile(a->zip); status != UNZ_END_OF_LIST_OF_FILE;
       status = unzGoToNextFile(a->zip)) {
    listed_entry *e = WK_NEW(job, listed_entry);
    char name[LONGEST_NAME + 1] = {0};
    if (status != UNZ_OK ||
        unzGetCurrentFileInfo64(a->zip, &e->info, name, LONGEST_NAME, NULL, 0, NULL, 0) != UNZ_OK ||
        unzGetFilePos64(a->zip, &e->position) != UNZ_OK) {
      fail_to_list(a, "cannot be read, as when a download is cut short");
    }
    for (char *at = name; (at = strchr(at, '\\')) != NULL;) *at = '/'; // as Windows PowerShell writes them
    a->has_crcs |= e->info.crc != 0;
    WK_PUSH(job, a->names, wk_printf(job, "%s", name));
    *wk_map_text_slot(job, &a->entries, name) = e;
  }
  return a;
}

static uint64_t number_at(const wk_archive *a, const char *name, uint64_t offset, size_t bytes) {
  uint64_t number = 0;
  if (offset > a->file.bytes || bytes > a->file.bytes - offset) fail(a, name, "has a bad zip header");
  memcpy(&number, (const char *)a->file.data + offset, bytes);
  return number;
}

// Debian's minizip ignores the 64-bit sizes and offsets that a file past 4 GiB has, so they are read here.
static wk_entry find_packed(const wk_archive *a, const char *name, const listed_entry *e,
                            uint64_t *unpacked_bytes) {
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
  *unpacked_bytes = fields[0];
  uint64_t bytes = fields[1], header = fields[2];
  if (number_at(a, name, header, 4) != HEADER_SIGNATURE) fail(a, name, "has a bad zip header");
  uint64_t offset = header + HEADER_BYTES + number_at(a, name, header + NAME_LENGTH, 2) +
                    number_at(a, name, header + EXTRA_LENGTH, 2);
  if (offset > a->file.bytes || bytes > a->file.bytes - offset) fail(a, name, "runs past the end of the file");
  return (wk_entry){(const char *)a->file.data + offset, bytes};
}

static wk_entry aligned(const wk_archive *a, wk_entry entry) {
  if ((uintptr_t)entry.data % 16 != 0)
    entry.data = memcpy(wk_borrow(a->job, entry.bytes), entry.data, entry.bytes);
  return entry;
}

static unsigned next_piece(uint64_t left) {
  return left < INFLATED_AT_ONCE ? (unsigned)left : INFLATED_AT_ONCE;
}

static wk_entry inflated(const wk_archive *a, const char *name, wk_entry packed, uint64_t bytes) {
  if (bytes / DEFLATE_BEST_RATIO > packed.bytes) fail(a, name, "has an impossible size");
  Bytef *data = wk_borrow(a->job, bytes);
  z_stream stream = {.next_in = (Bytef *)packed.data, .next_out = data};
  int status = inflateInit2(&stream, -MAX_WBITS);
  while (status == Z_OK) {
    stream.avail_in = next_piece(packed.bytes - (size_t)(stream.next_in - (const Bytef *)packed.data));
    stream.avail_out = next_piece(bytes - (size_t)(stream.next_out - data));
    status = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  if (status == Z_MEM_ERROR) wk_stop(a->job, WICK_NO_MEMORY, "out of memory");
  if (status != Z_STREAM_END || stream.next_out != data + bytes) fail(a, name, "cannot be unpacked");
  return (wk_entry){data, bytes};
}

static void load(const wk_archive *a, const char *name, listed_entry *e) {
  const unz_file_info64 *info = &e->info;
  if (info->flag & 1 || (info->compression_method != 0 && info->compression_method != Z_DEFLATED)) {
    wk_stop(a->job, WICK_UNSUPPORTED,
            "%s was zipped again with a password or an unusual method; use plain deflate", a->path);
  }
  uint64_t bytes;
  wk_entry packed = find_packed(a, name, e, &bytes);
  wk_entry found = info->compression_method == 0 ? aligned(a, packed) : inflated(a, name, packed, bytes);
  if (a->has_crcs && crc32_z(0, found.data, found.bytes) != info->crc) fail(a, name, "fails its checksum");
  e->contents = (wk_entry){found.data, found.bytes, (uint32_t)info->crc};
}

const wk_entry *wk_archive_read(wk_archive *archive, const char *name) {
  listed_entry *e = wk_map_get_text(&archive->entries, name);
  if (e && !e->contents.data) load(archive, name, e);
  return e ? &e->contents : NULL;
}
