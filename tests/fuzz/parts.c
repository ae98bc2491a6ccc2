#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz.h"
#include "host/process.h"

size_t fuzz_split(wk_bytes input, fuzz_part parts[FUZZ_MAX_PARTS]) {
  static const char marker[] = "\n@@@ ";
  const uint8_t *end = input.data + input.bytes;
  parts[0] = (fuzz_part){"", input};
  size_t count = 1;
  for (; count < FUZZ_MAX_PARTS; count++) {
    wk_bytes *last = &parts[count - 1].contents;
    const uint8_t *line = memmem(last->data, last->bytes, marker, strlen(marker));
    const uint8_t *name = line ? line + strlen(marker) : end,
                  *name_end = memchr(name, '\n', (size_t)(end - name));
    if (!name_end) break;
    last->bytes = (size_t)(line - last->data);
    wk_format(parts[count].name, sizeof parts[count].name, "%.*s", (int)(name_end - name), (const char *)name);
    parts[count].contents = (wk_bytes){name_end + 1, (size_t)(end - name_end - 1)};
  }
  return count;
}

wk_bytes fuzz_part_named(wk_bytes input, const char *name) {
  fuzz_part parts[FUZZ_MAX_PARTS];
  for (size_t i = 0, count = fuzz_split(input, parts); i < count; i++)
    if (strcmp(parts[i].name, name) == 0) return parts[i].contents;
  return (wk_bytes){0};
}

static char *folder;
static void remove_folder(void) { wk_remove_temporary_folder(folder); }

const char *fuzz_path(const char *name) {
  static char path[PATH_MAX];
  if (!folder) FUZZ_REQUIRE(wk_temporary_folder(&folder, NULL) == WICK_OK && atexit(remove_folder) == 0);
  wk_format(path, sizeof path, "%s/%s", folder, name);
  return path;
}

const char *fuzz_write(const char *name, wk_bytes contents) {
  const char *path = fuzz_path(name);
  (void)remove(path);
  if (!contents.data) return NULL;
  FILE *file = fopen(path, "wb");
  FUZZ_REQUIRE(file && fwrite(contents.data, 1, contents.bytes, file) == contents.bytes && fclose(file) == 0);
  return path;
}
