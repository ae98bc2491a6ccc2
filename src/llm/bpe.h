// Byte-pair encoding: a vocabulary, and the merges that turn a word's characters into its tokens.
#pragma once

#include "llm/reader.h"

enum { WK_NO_TOKEN = -1 };

// An open-addressed hash table of positions in some array.
typedef struct {
  int32_t *slots; // -1 where free
  size_t mask;
} wk_hash_index;

typedef struct {
  const char **texts; // by id; NULL for one that is unused
  int32_t id_count, token_count;
  wk_hash_index by_text;
  struct wk_merge *merges; // by rank
  wk_hash_index by_pair;
  int32_t byte_tokens[256]; // for a character that has no token; WK_NO_TOKEN without byte fallback
  int32_t unknown;
  bool fuse_unknown, ignore_merges;
} wk_bpe;

void wk_read_bpe(const wk_reader *r, json_object *model, wk_bpe *bpe);
int32_t wk_bpe_find(const wk_bpe *bpe, wk_str text); // or WK_NO_TOKEN
void wk_bpe_encode(wk_job *job, const wk_bpe *bpe, wk_str word, wk_tokens *tokens);
