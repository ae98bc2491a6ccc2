#include "inspect/report.h"

#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

#include "graph/json.h"

static json_object *made(wk_job *job, json_object *json) {
  if (!json) wk_stop(job, WICK_NO_MEMORY, "no memory for the report");
  return json;
}

static void release(void *json) { json_object_put(json); }

wk_report wk_report_new(wk_job *job) {
  json_object *json = made(job, json_object_new_object());
  wk_defer(job, release, json);
  return (wk_report){job, json};
}

static wk_report attach(wk_report to, const char *key, json_object *json) {
  // The key is not copied: json-c would leak its own copy if the object could not grow.
  int failure = key ? json_object_object_add_ex(to.json, key, json, JSON_C_OBJECT_KEY_IS_CONSTANT)
                    : json_object_array_add(to.json, json);
  if (failure) {
    json_object_put(json);
    made(to.job, NULL);
  }
  return (wk_report){to.job, json};
}

static wk_report add(wk_report to, const char *key, json_object *json) {
  return attach(to, key, made(to.job, json));
}

const char *wk_valid_utf8(wk_job *job, const char *text) {
  static const char replacement[] = "\xef\xbf\xbd";
  size_t length = strlen(text);
  char *mended = NULL, *end = NULL;
  for (size_t at = 0; at < length;) {
    utf8proc_int32_t character = 0;
    utf8proc_ssize_t bytes =
        utf8proc_iterate((const utf8proc_uint8_t *)text + at, (utf8proc_ssize_t)(length - at), &character);
    if (bytes < 0 && !mended) {
      mended = wk_alloc(job, length + 1, sizeof replacement);
      end = mempcpy(mended, text, at);
    }
    if (mended) end = bytes < 0 ? stpcpy(end, replacement) : mempcpy(end, text + at, (size_t)bytes);
    at += bytes < 0 ? 1 : (size_t)bytes;
  }
  return mended ? mended : text;
}

wk_report wk_add_object(wk_report to, const char *key) { return add(to, key, json_object_new_object()); }
wk_report wk_add_array(wk_report to, const char *key) { return add(to, key, json_object_new_array()); }
void wk_add_int(wk_report to, const char *key, int64_t value) { add(to, key, json_object_new_int64(value)); }
void wk_add_bool(wk_report to, const char *key, bool value) { add(to, key, json_object_new_boolean(value)); }
void wk_add_null(wk_report to, const char *key) { attach(to, key, NULL); }
void wk_add_report(wk_report to, const char *key, wk_report shared) {
  attach(to, key, json_object_get(shared.json));
}

void wk_add_text(wk_report to, const char *key, const char *text) {
  add(to, key, json_object_new_string(wk_valid_utf8(to.job, text)));
}

void wk_add_text_of_length(wk_report to, const char *key, const char *utf8, size_t length) {
  add(to, key, json_object_new_string_len(utf8, (int)length));
}

void wk_add_real(wk_report to, const char *key, double value) {
  attach(to, key, isfinite(value) ? made(to.job, json_object_new_double(value)) : NULL);
}

void wk_add_value(wk_report to, const char *key, wick_value value) {
  switch (value.kind) {
    case WICK_KIND_INT: wk_add_int(to, key, value.i); break;
    case WICK_KIND_FLOAT: wk_add_real(to, key, value.f); break;
    case WICK_KIND_BOOL: wk_add_bool(to, key, value.b); break;
    case WICK_KIND_STRING: wk_add_text(to, key, value.s); break;
    default: wk_add_null(to, key);
  }
}

wk_report wk_member(wk_report object, const char *key) {
  return (wk_report){object.job, json_object_object_get(object.json, key)};
}

size_t wk_item_count(wk_report array) { return array.json ? json_object_array_length(array.json) : 0; }

wk_report wk_item(wk_report array, size_t index) {
  return (wk_report){array.job, json_object_array_get_idx(array.json, index)};
}

const char *wk_report_text(wk_report value) {
  if (json_object_is_type(value.json, json_type_string)) return json_object_get_string(value.json);
  return value.json ? wk_json_printed(value.job, value.json, JSON_C_TO_STRING_SPACED) : "";
}

double wk_real_of(wk_report object, const char *key) {
  return json_object_get_double(wk_member(object, key).json);
}

int64_t wk_int_of(wk_report object, const char *key) {
  return json_object_get_int64(wk_member(object, key).json);
}

typedef struct {
  double value;
  size_t index;
  json_object *json;
} ranked;

static int by_falling_value(const void *left, const void *right) {
  const ranked *a = left, *b = right;
  if (a->value != b->value) return a->value < b->value ? 1 : -1;
  return (a->index > b->index) - (a->index < b->index);
}

static void sort(wk_report array, const char *key, int sign) {
  size_t count = wk_item_count(array);
  ranked *items = WK_ARRAY(array.job, ranked, count);
  for (size_t i = 0; i < count; i++) {
    wk_report item = wk_item(array, i);
    items[i] = (ranked){sign * wk_real_of(item, key), i, json_object_get(item.json)};
  }
  qsort(items, count, sizeof *items, by_falling_value);
  for (size_t i = 0; i < count; i++) json_object_array_put_idx(array.json, i, items[i].json);
}

void wk_sort_falling(wk_report array, const char *key) { sort(array, key, 1); }
void wk_sort_rising(wk_report array, const char *key) { sort(array, key, -1); }

const char *wk_report_json(wk_report report, bool indented) {
  int flags =
      JSON_C_TO_STRING_NOSLASHESCAPE | (indented ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : 0);
  return wk_json_printed(report.job, report.json, flags);
}

void wk_print_json(wk_report report, FILE *out) { fprintf(out, "%s\n", wk_report_json(report, true)); }
