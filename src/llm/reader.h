// Checked reading of a tokeniser's JSON files, into memory that outlives the job.
#pragma once

#include <json.h>

#include "llm/text.h"
#include "runtime/allocator.h"

typedef struct {
  wk_job *job;
  wk_allocator heap; // the tokeniser's
  const char *path; // of the file being read
} wk_reader;

// Both are freed with the job.
wk_str wk_read_text_file(const wk_reader *r);
json_object *wk_read_json_file(const wk_reader *r); // an object
// A reader of the file `name` in the same folder. Its path is NULL if there is no such file.
wk_reader wk_reader_beside(const wk_reader *r, const char *name);

WK_PRINTF(2) _Noreturn void wk_reject_damaged(const wk_reader *r, const char *format, ...);
WK_PRINTF(2) _Noreturn void wk_reject_unsupported(const wk_reader *r, const char *format, ...);
// Refuses an object with a key that is not among `known`, which are parted by spaces.
void wk_allow_keys(const wk_reader *r, json_object *object, const char *owner, const char *known);

json_object *wk_expect(const wk_reader *r, json_object *value, json_type type, const char *what);
json_object *wk_required(const wk_reader *r, json_object *object, const char *key, json_type type);
json_object *wk_if_given(const wk_reader *r, json_object *object, const char *key, json_type type); // or NULL
bool wk_read_switch(const wk_reader *r, json_object *object, const char *key, bool otherwise);
const char *wk_read_name(const wk_reader *r, json_object *object, const char *key);
wk_str wk_expect_str(const wk_reader *r, json_object *value, const char *what);
int32_t wk_expect_id(const wk_reader *r, json_object *value, const char *what);

// Zeroed memory, and a copy with a zero byte after it, that last as long as the tokeniser.
void *wk_keep(const wk_reader *r, size_t count, size_t size);
#define WK_KEEP_ARRAY(r, type, count) ((type *)wk_keep(r, (size_t)(count), sizeof(type)))
wk_str wk_keep_str(const wk_reader *r, wk_str text);

// Calls `read` on a component such as a decoder, or on each member of a Sequence of them, listed under `key`.
typedef void wk_component_reader(const wk_reader *r, json_object *component, const char *type, void *into);
void wk_read_components(const wk_reader *r, json_object *component, const char *key, wk_component_reader *read,
                        void *into);
