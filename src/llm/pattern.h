// What a tokeniser looks for in text: a string, or a regular expression in Oniguruma's syntax.
#pragma once

#include "llm/reader.h"

typedef struct {
  wk_str text;
  void *regex; // PCRE2's; NULL if `text` is meant literally
} wk_pattern;

void wk_compile_pattern(const wk_reader *r, const char *regex, wk_pattern *pattern);
void wk_free_pattern(wk_pattern *pattern);

// What the searches in one text share.
typedef struct wk_searcher wk_searcher;
wk_searcher *wk_searcher_new(wk_job *job, size_t text_bytes);

// Part of a text, which begins where the one before it ends.
typedef struct {
  uint32_t end;
  bool matched;
} wk_segment;
typedef WK_VEC(wk_segment) wk_segments;

// Fills `found` with the matches in `text` and the gaps between them.
void wk_search(wk_searcher *searcher, const wk_pattern *pattern, wk_str text, wk_segments *found);
