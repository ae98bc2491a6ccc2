#include "llm/reader.h"

#include <unistd.h>

#include "graph/json.h"
#include "host/file.h"

enum { MAX_FILE_BYTES = 64 << 20, MAX_VALUES = 4 << 20, OBJECT_WEIGHT = 8, MAX_ID = (1 << 22) - 1 };

#define FORMAT_INTO(message, format)                                    \
  do {                                                                  \
    va_list args;                                                       \
    va_start(args, format);                                             \
    wk_format_list((message).text, sizeof(message).text, format, args); \
    va_end(args);                                                       \
  } while (0)

void wk_reject_damaged(const wk_reader *r, const char *format, ...) {
  wick_error fault;
  FORMAT_INTO(fault, format);
  wk_stop(r->job, WICK_BAD_FILE, "%s is damaged: %s", r->path, fault.text);
}

void wk_reject_unsupported(const wk_reader *r, const char *format, ...) {
  wick_error feature;
  FORMAT_INTO(feature, format);
  wk_stop(r->job, WICK_UNSUPPORTED, "%s: Wick does not support %s", r->path, feature.text);
}

static void unmap(void *mapping) { wk_unmap_file(mapping); }
static void release(void *json) { json_object_put(json); }

wk_str wk_read_text_file(const wk_reader *r) {
  wk_mapping *file = WK_NEW(r->job, wk_mapping);
  wk_defer(r->job, unmap, file);
  wk_check(r->job, wk_map_file(r->path, file, wk_job_error(r->job)));
  if (file->bytes > MAX_FILE_BYTES) wk_reject_unsupported(r, "a file of over %d MiB", MAX_FILE_BYTES >> 20);
  wk_str text = {file->data, file->bytes};
  size_t valid = wk_valid_length(text);
  if (valid < text.length) wk_stop(r->job, WICK_BAD_FILE, "%s is not UTF-8 text (at byte %zu)", r->path, valid);
  return text;
}

// json-c cuts a key short at U+0000, and spends hundreds of bytes on a value that is written in two.
static void check_parsable(const wk_reader *r, wk_str text) {
  size_t values = 0;
  for (size_t at = 0; at < text.length; at++) {
    char c = text.at[at];
    values += c == '{' ? OBJECT_WEIGHT : c == ',' || c == '[';
    if (c == '\\' && wk_starts_with(wk_substr(text, ++at, text.length), wk_str_of("u0000")))
      wk_reject_unsupported(r, "U+0000 in a string");
  }
  if (values > MAX_VALUES) wk_reject_unsupported(r, "a file of over %d values", MAX_VALUES);
}

json_object *wk_read_json_file(const wk_reader *r) {
  wk_str text = wk_read_text_file(r);
  check_parsable(r, text);
  wk_parsed_json parsed =
      wk_parse_json(r->job, text.at, text.length, JSON_TOKENER_DEFAULT_DEPTH, JSON_TOKENER_STRICT);
  json_object *root = parsed.root;
  wk_defer(r->job, release, root);
  if (parsed.fault != json_tokener_success)
    wk_stop(r->job, WICK_BAD_FILE, "%s is not valid JSON: %s at byte %zu", r->path,
            parsed.fault == json_tokener_continue ? "it ends early" : json_tokener_error_desc(parsed.fault),
            parsed.end);
  if (!json_object_is_type(root, json_type_object)) wk_reject_damaged(r, "it is not a JSON object");
  return root;
}

wk_reader wk_reader_beside(const wk_reader *r, const char *name) {
  const char *slash = strrchr(r->path, '/');
  const char *path = wk_printf(r->job, "%.*s%s", slash ? (int)(slash + 1 - r->path) : 0, r->path, name);
  return (wk_reader){r->job, r->heap, access(path, F_OK) == 0 ? path : NULL};
}

static bool is_listed(const char *word, const char *list) {
  for (size_t length; *list; list += length + (list[length] == ' ')) {
    length = strcspn(list, " ");
    if (wk_same_str((wk_str){list, length}, wk_str_of(word))) return true;
  }
  return false;
}

void wk_allow_keys(const wk_reader *r, json_object *object, const char *owner, const char *known) {
  json_object_iter each;
  json_object_object_foreachC(object, each) {
    if (each.val && !is_listed(each.key, known))
      wk_reject_unsupported(r, "the option \"%s\" of %s", each.key, owner);
  }
}

json_object *wk_expect(const wk_reader *r, json_object *value, json_type type, const char *what) {
  if (!json_object_is_type(value, type))
    wk_reject_damaged(r, "\"%s\" is missing or not of type %s", what, json_type_to_name(type));
  return value;
}

json_object *wk_required(const wk_reader *r, json_object *object, const char *key, json_type type) {
  return wk_expect(r, json_object_object_get(object, key), type, key);
}

json_object *wk_if_given(const wk_reader *r, json_object *object, const char *key, json_type type) {
  return json_object_object_get(object, key) ? wk_required(r, object, key, type) : NULL;
}

bool wk_read_switch(const wk_reader *r, json_object *object, const char *key, bool otherwise) {
  json_object *value = wk_if_given(r, object, key, json_type_boolean);
  return value ? json_object_get_boolean(value) : otherwise;
}

const char *wk_read_name(const wk_reader *r, json_object *object, const char *key) {
  return wk_expect_str(r, json_object_object_get(object, key), key).at;
}

wk_str wk_expect_str(const wk_reader *r, json_object *value, const char *what) {
  return wk_str_of(json_object_get_string(wk_expect(r, value, json_type_string, what)));
}

int32_t wk_expect_id(const wk_reader *r, json_object *value, const char *what) {
  int64_t id = json_object_is_type(value, json_type_int) ? json_object_get_int64(value) : -1;
  if (id < 0 || id > MAX_ID) wk_reject_damaged(r, "\"%s\" needs an id from 0 to %d", what, MAX_ID);
  return (int32_t)id;
}

void *wk_keep(const wk_reader *r, size_t count, size_t size) {
  void *memory = wk_allocate(&r->heap, (uint64_t)count * size, WK_OBJECT_ALIGNMENT, wk_job_error(r->job));
  if (!memory) wk_stop(r->job, WICK_NO_MEMORY, "out of memory for %s", r->path);
  return memory;
}

wk_str wk_keep_str(const wk_reader *r, wk_str text) {
  return (wk_str){memcpy(wk_keep(r, text.length + 1, 1), text.at, text.length), text.length};
}

void wk_read_components(const wk_reader *r, json_object *component, const char *key, wk_component_reader *read,
                        void *into) {
  if (!component) return;
  const char *type = wk_read_name(r, component, "type");
  if (strcmp(type, "Sequence") != 0) {
    read(r, component, type, into);
    return;
  }
  wk_allow_keys(r, component, type, wk_printf(r->job, "type %s", key));
  json_object *members = wk_required(r, component, key, json_type_array);
  for (size_t i = 0; i < json_object_array_length(members); i++)
    wk_read_components(r, wk_expect(r, json_object_array_get_idx(members, i), json_type_object, key), key, read,
                       into);
}
