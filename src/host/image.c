#include "host/image.h"

#include <libexif/exif-data.h>
#include <limits.h>
#include <math.h>
#include <stb_image.h>
#include <stdlib.h>
#include <string.h>

enum { CHANNEL, ROW, COLUMN };

static bool is_png(const void *file) { return memcmp(file, "\x89PNG", 4) == 0; }

bool wk_is_image(const void *file, size_t bytes) {
  return bytes >= 4 && (is_png(file) || memcmp(file, "\xff\xd8\xff", 3) == 0);
}

// libexif knows only the form that a JPEG has, which is a PNG's eXIf chunk after a heading.
static ExifData *exif_of_png(const uint8_t *file, size_t bytes) {
  enum { FIRST_CHUNK = 8, CHUNK_HEAD = 8, CHUNK_FRAME = 12, HEADING = 6, MOST = 1 << 16 };
  for (size_t at = FIRST_CHUNK, length; at + CHUNK_FRAME <= bytes; at += CHUNK_FRAME + length) {
    length = exif_get_long(file + at, EXIF_BYTE_ORDER_MOTOROLA);
    if (length > bytes - at - CHUNK_FRAME) break;
    if (memcmp(file + at + 4, "eXIf", 4) != 0) continue;
    uint8_t block[HEADING + MOST] = "Exif";
    size_t kept = length < MOST ? length : MOST;
    memcpy(block + HEADING, file + at + CHUNK_HEAD, kept);
    return exif_data_new_from_data(block, (unsigned)(HEADING + kept));
  }
  return NULL;
}

// EXIF's number from 1 to 8; 1 is upright.
static int exif_orientation(const void *file, size_t bytes) {
  ExifData *exif = is_png(file) ? exif_of_png(file, bytes) : exif_data_new_from_data(file, (unsigned)bytes);
  if (!exif) return 1;
  const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  int orientation = entry && entry->size >= 2 ? exif_get_short(entry->data, exif_data_get_byte_order(exif)) : 1;
  exif_data_unref(exif);
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

static void flip(wk_tensor *t, int dim) {
  t->data = wk_element(t, (t->type.size[dim] - 1) * t->stride[dim]);
  t->stride[dim] = -t->stride[dim];
}

static void turn_upright(wk_tensor *pixels, int orientation) {
  if (orientation > 4) *pixels = wk_swap_dims(pixels, ROW, COLUMN);
  int corner = (orientation - 1) % 4; // where the first stored pixel belongs, clockwise from the top left
  if (corner == 1 || corner == 2) flip(pixels, COLUMN);
  if (corner == 2 || corner == 3) flip(pixels, ROW);
}

wick_status wk_image_decode(const void *file, size_t bytes, int channels, wk_image *image, wick_error *err) {
  WK_REQUIRE_SUPPORT(err, bytes <= INT_MAX, "the image file is over 2 GiB");
  int length = (int)bytes, width = 0, height = 0, stored = 0;
  WK_REQUIRE_FILE(err, stbi_info_from_memory(file, length, &width, &height, &stored),
                  "the image's header is damaged, or of a rare kind that cannot be decoded");
  WK_REQUIRE_SUPPORT(err, (int64_t)width * height <= WK_IMAGE_MAX_PIXELS,
                     "the image is %dx%d; the limit is %d pixels", height, width, WK_IMAGE_MAX_PIXELS);
  bool deep = stbi_is_16_bit_from_memory(file, length);
  void *memory = deep ? (void *)stbi_load_16_from_memory(file, length, &width, &height, &stored, channels)
                      : (void *)stbi_load_from_memory(file, length, &width, &height, &stored, channels);
  WK_REQUIRE_FILE(err, memory, "the image is damaged or cut short (%s)", stbi_failure_reason());
  image->memory = memory;
  image->pixels = (wk_tensor){.type = {deep ? WICK_UINT16 : WICK_UINT8, 3, {channels, height, width}},
                              .stride = {1, (int64_t)width * channels, channels},
                              .data = memory};
  turn_upright(&image->pixels, exif_orientation(file, bytes));
  return WICK_OK;
}

void wk_image_free(wk_image *image) {
  stbi_image_free(image->memory);
  *image = (wk_image){0};
}

// Resizes a line of `from` to `resized` samples, and stores its centre in `to`. The triangle filter widens as
// the line shrinks, which is the antialiasing.
static void resample_line(const wk_tensor *to, const wk_tensor *from, int64_t resized, double gain) {
  int64_t length = from->type.size[0], kept = to->type.size[0];
  double scale = (double)length / (double)resized, support = fmax(scale, 1);
  double skipped = nearbyint((double)(resized - kept) / 2); // halves go to even, as in Python
  for (int64_t i = 0; i < kept; i++) {
    double centre = (skipped + (double)i + 0.5) * scale, sum = 0, total = 0;
    int64_t end = (int64_t)fmin(centre + support + 0.5, (double)length);
    for (int64_t j = (int64_t)fmax(centre - support + 0.5, 0); j < end; j++) {
      double weight = fmax(1 - fabs((double)j + 0.5 - centre) / support, 0);
      sum += weight * wk_load_real(from->type.dtype, from->data, j * from->stride[0]);
      total += weight;
    }
    wk_store_real(to->type.dtype, to->data, i * to->stride[0], gain * sum / total);
  }
}

// Resamples each line of a plane, the lines being numbered along `across`.
static void resample_plane(const wk_tensor *to, const wk_tensor *from, int across, int64_t resized,
                           double gain) {
  for (int64_t i = 0; i < to->type.size[across]; i++) {
    wk_tensor target = wk_at(to, across, i), source = wk_at(from, across, i);
    resample_line(&target, &source, resized, gain);
  }
}

wick_status wk_image_resample(const wk_image *image, int64_t height, int64_t width, const wk_tensor *to,
                              wick_error *err) {
  const wk_tensor *pixels = &image->pixels;
  wk_type half_done = {WICK_FLOAT32, 2, {pixels->type.size[ROW], to->type.size[COLUMN]}};
  wk_tensor narrowed = wk_dense(&half_done, malloc(wk_type_bytes(&half_done)));
  WK_REQUIRE_OR(WICK_NO_MEMORY, err, narrowed.data, "no memory to resize the image");
  for (int64_t c = 0; c < to->type.size[CHANNEL]; c++) {
    wk_tensor source = wk_at(pixels, CHANNEL, c), target = wk_at(to, CHANNEL, c);
    resample_plane(&narrowed, &source, 0, width, 1 / (double)wk_dtype_max(pixels->type.dtype));
    resample_plane(&target, &narrowed, 1, height, 1);
  }
  free(narrowed.data);
  return WICK_OK;
}
