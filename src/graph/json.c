#include "graph/json.h"

#include <errno.h>

// No less than json-c takes for this text. Marks inside strings count too, which errs on the safe side.
static size_t most_bytes_to_parse(const char *text, size_t length, int depth) {
  static const uint16_t beyond_itself[256] = {['{'] = 896, ['['] = 512, [':'] = 256, [','] = 96};
  enum { FIXED = 4096, PER_LEVEL = 64, COPIES = 4 };
  uint64_t bytes = FIXED + (uint64_t)PER_LEVEL * (uint64_t)depth + (uint64_t)COPIES * length;
  for (size_t at = 0; at < length; at++) bytes += beyond_itself[(unsigned char)text[at]];
  return bytes < SIZE_MAX ? (size_t)bytes : SIZE_MAX;
}

wk_parsed_json wk_parse_json(wk_job *job, const char *text, size_t length, int depth, int flags) {
  // Taking the memory first shows that it is there.
  wk_give_back(job, wk_borrow(job, most_bytes_to_parse(text, length, depth)));
  json_tokener *tokener = json_tokener_new_ex(depth);
  if (!tokener) wk_stop(job, WICK_NO_MEMORY, "out of memory for parsing JSON");
  json_tokener_set_flags(tokener, flags);
  wk_parsed_json parsed = {json_tokener_parse_ex(tokener, text, (int)length)};
  parsed.fault = json_tokener_get_error(tokener);
  parsed.end = json_tokener_get_parse_end(tokener);
  json_tokener_free(tokener);
  return parsed;
}

const char *wk_json_printed(wk_job *job, json_object *json, int flags) {
  // malloc may set errno on its way to success. A second print reuses the first one's buffer.
  for (int tries = 0; tries < 2; tries++) {
    errno = 0;
    const char *text = json_object_to_json_string_ext(json, flags);
    if (text && errno != ENOMEM) return text;
  }
  wk_stop(job, WICK_NO_MEMORY, "out of memory for writing JSON");
}
