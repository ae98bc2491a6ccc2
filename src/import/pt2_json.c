// Checked access to the archive's JSON.
#include <limits.h>

#include "import/pt2_reader.h"

enum { DEEPEST_JSON = 512 }; // about 10, and 7 more for each nested subgraph

void wk_pt2_damaged(const wk_pt2 *r, const char *format, ...) {
  wick_error fault;
  va_list args;
  va_start(args, format);
  wk_format_list(fault.text, sizeof fault.text, format, args);
  va_end(args);
  wk_stop(r->job, WICK_BAD_FILE, "%s is damaged: %s", r->archive->path, fault.text);
}

static void release(void *object) { json_object_put(object); }

json_object *wk_json_parse_to_own(wk_job *job, const char *text, size_t length) {
  return length < INT_MAX ? wk_parse_json(job, text, length, DEEPEST_JSON, 0).root : NULL;
}

json_object *wk_json_parse(wk_job *job, const char *text, size_t length) {
  json_object *root = wk_json_parse_to_own(job, text, length);
  if (root) wk_defer(job, release, root);
  return root;
}

json_object *wk_json_as(const wk_pt2 *r, json_object *value, json_type type, const char *what) {
  if (!json_object_is_type(value, type))
    wk_pt2_damaged(r, "\"%s\" is missing or not of type %s", what, json_type_to_name(type));
  return value;
}

json_object *wk_json_optional(json_object *object, const char *key, json_type type) {
  json_object *value = json_object_object_get(object, key);
  return json_object_is_type(value, type) ? value : NULL;
}

json_object *wk_json_field(const wk_pt2 *r, json_object *object, const char *key, json_type type) {
  return wk_json_as(r, json_object_object_get(object, key), type, key);
}

const char *wk_json_text(const wk_pt2 *r, json_object *object, const char *key) {
  return json_object_get_string(wk_json_field(r, object, key, json_type_string));
}

const char *wk_json_optional_text(json_object *object, const char *key) {
  return json_object_get_string(wk_json_optional(object, key, json_type_string));
}

const char *wk_json_union(const wk_pt2 *r, json_object *object, json_object **value) {
  if (json_object_object_length(wk_json_as(r, object, json_type_object, "a union")) != 1) {
    wk_pt2_damaged(r, "a union does not have exactly one key");
  }
  struct json_object_iterator only = json_object_iter_begin(object);
  *value = json_object_iter_peek_value(&only);
  return json_object_iter_peek_name(&only);
}

size_t wk_json_length(json_object *array) {
  return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

json_object *wk_json_item(json_object *array, size_t index) {
  return index < wk_json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}
