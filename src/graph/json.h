// json-c within a job. Before 0.17 it takes no notice of a failed allocation while it parses or prints, and
// crashes or drops what it was making, so every parse and print goes through these.
#pragma once

#include <json.h>

#include "graph/job.h"

typedef struct {
  json_object *root; // the caller's to release
  enum json_tokener_error fault;
  size_t end; // how much of the text was read
} wk_parsed_json;

// `length` is below INT_MAX, and `flags` are the tokener's.
wk_parsed_json wk_parse_json(wk_job *job, const char *text, size_t length, int depth, int flags);
// The text belongs to `json`, and lasts until that is next printed.
const char *wk_json_printed(wk_job *job, json_object *json, int flags);
