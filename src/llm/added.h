// Added tokens: those that are found in the text as they are spelled, before it is cut into words.
#pragma once

#include "llm/bpe.h"
#include "llm/stages.h"

typedef struct {
  wk_str content; // as the file has it
  wk_str spelling; // what is looked for and decoded: the content, normalised if `normalised`
  int32_t id;
  bool special, normalised, single_word, strips_left, strips_right;
} wk_added_token;

typedef struct {
  wk_added_token *at; // by rising id
  size_t count;
  struct wk_trie_node *nodes; // the first two are the roots for raw and for normalised text
} wk_added_tokens;

void wk_read_added_tokens(const wk_reader *r, json_object *list, const wk_bpe *bpe, const wk_stages *normaliser,
                          wk_added_tokens *added);
wk_added_token *wk_added_by_id(const wk_added_tokens *added, int32_t id); // or NULL
wk_added_token *wk_added_by_content(const wk_added_tokens *added, wk_str content);

// A search through one text. The caller sets the first four fields.
typedef struct {
  const wk_added_tokens *added;
  wk_str text;
  bool normalised;
  bool skips_special;
  size_t at, taken, spaces_end;
} wk_added_search;

// The next token, or NULL at the end. Either way `*before` is the ordinary text that leads up to it.
const wk_added_token *wk_next_added(wk_added_search *search, wk_str *before);
