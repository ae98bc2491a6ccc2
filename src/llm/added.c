#include "llm/added.h"

#include <stdlib.h>

#include "graph/map.h"

enum { MAX_TOKEN_BYTES = 256, ROOTS = 2 };

typedef struct wk_trie_node {
  uint32_t child, sibling; // 0 for none
  uint32_t token; // one more than its index, if one ends here
  char byte;
} trie_node;

static uint32_t child_of(const trie_node *nodes, uint32_t parent, char byte) {
  uint32_t child = nodes[parent].child;
  while (child && nodes[child].byte != byte) child = nodes[child].sibling;
  return child;
}

static void build_trie(const wk_reader *r, wk_added_tokens *added) {
  size_t most = ROOTS;
  for (size_t i = 0; i < added->count; i++) most += added->at[i].spelling.length;
  trie_node *nodes = added->nodes = WK_KEEP_ARRAY(r, trie_node, most);
  uint32_t used = ROOTS;
  for (uint32_t i = 0; i < added->count; i++) {
    wk_str spelling = added->at[i].spelling;
    uint32_t at = added->at[i].normalised;
    for (size_t k = 0; k < spelling.length; k++) {
      if (!child_of(nodes, at, spelling.at[k])) {
        nodes[used] = (trie_node){.sibling = nodes[at].child, .byte = spelling.at[k]};
        nodes[at].child = used++;
      }
      at = child_of(nodes, at, spelling.at[k]);
    }
    if (nodes[at].token) wk_reject_damaged(r, "two added tokens are both spelled \"%s\"", spelling.at);
    nodes[at].token = i + 1;
  }
}

static wk_added_token read_token(const wk_reader *r, json_object *written, const wk_stages *normaliser,
                                 wk_editor *editor) {
  wk_allow_keys(r, written, "an added token", "id content single_word lstrip rstrip normalized special");
  wk_added_token token = {wk_keep_str(r, wk_str_of(wk_read_name(r, written, "content")))};
  token.special = wk_read_switch(r, written, "special", false);
  token.normalised = wk_read_switch(r, written, "normalized", !token.special);
  token.single_word = wk_read_switch(r, written, "single_word", false);
  token.strips_left = wk_read_switch(r, written, "lstrip", false);
  token.strips_right = wk_read_switch(r, written, "rstrip", false);
  token.spelling =
      token.normalised ? wk_keep_str(r, wk_edit(editor, normaliser, token.content)) : token.content;
  if (token.spelling.length > MAX_TOKEN_BYTES)
    wk_reject_unsupported(r, "an added token of over %d bytes", MAX_TOKEN_BYTES);
  return token;
}

static int compare_ids(const void *a, const void *b) {
  return ((const wk_added_token *)a)->id - ((const wk_added_token *)b)->id;
}

// As in the library, the ids that the file gives are not used: a token has its id in the vocabulary, or else
// the next one after it.
void wk_read_added_tokens(const wk_reader *r, json_object *list, const wk_bpe *bpe, const wk_stages *normaliser,
                          wk_added_tokens *added) {
  size_t count = list ? json_object_array_length(list) : 0;
  added->at = WK_KEEP_ARRAY(r, wk_added_token, count);
  wk_editor *editor = wk_editor_new(r->job, 4 * count);
  wk_map seen = {0};
  int32_t next_id = bpe->token_count;
  for (size_t i = 0; i < count; i++) {
    json_object *written = wk_expect(r, json_object_array_get_idx(list, i), json_type_object, "added_tokens");
    wk_added_token token = read_token(r, written, normaliser, editor);
    if (token.content.length == 0) continue;
    if (!wk_map_add(r->job, &seen, token.content.at, token.content.length))
      wk_reject_damaged(r, "\"%s\" is added twice", token.content.at);
    token.id = wk_bpe_find(bpe, token.content);
    if (token.id == WK_NO_TOKEN) {
      token.id = next_id++;
      if (token.id < bpe->id_count && bpe->texts[token.id])
        wk_reject_damaged(r, "a gap in the ids gives \"%s\" the id of another token", token.content.at);
    }
    added->at[added->count++] = token;
  }
  qsort(added->at, added->count, sizeof *added->at, compare_ids);
  build_trie(r, added);
}

wk_added_token *wk_added_by_id(const wk_added_tokens *added, int32_t id) {
  return bsearch(&(wk_added_token){.id = id}, added->at, added->count, sizeof *added->at, compare_ids);
}

wk_added_token *wk_added_by_content(const wk_added_tokens *added, wk_str content) {
  for (size_t i = 0; i < added->count; i++)
    if (wk_same_str(added->at[i].content, content)) return &added->at[i];
  return NULL;
}

static const wk_added_token *longest_at(const wk_added_search *s, size_t at) {
  const trie_node *nodes = s->added->nodes;
  uint32_t token = 0;
  for (uint32_t node = s->normalised; at < s->text.length && (node = child_of(nodes, node, s->text.at[at]));
       at++)
    if (nodes[node].token) token = nodes[node].token;
  return token ? &s->added->at[token - 1] : NULL;
}

static bool touches_word(wk_str text, size_t start, size_t end) {
  return (start > 0 && wk_is_word_character(wk_previous_character(text, &start))) ||
         (end < text.length && wk_is_word_character(wk_next_character(text, &end)));
}

const wk_added_token *wk_next_added(wk_added_search *s, wk_str *before) {
  while (s->at < s->text.length) {
    size_t start = s->at;
    const wk_added_token *token = longest_at(s, start);
    s->at += token ? token->spelling.length : 1;
    if (!token || (token->special && s->skips_special)) continue;
    if (token->single_word && touches_word(s->text, start, s->at)) continue;
    *before = wk_substr(s->text, s->taken, start > s->taken ? start : s->taken);
    if (token->strips_left) before->length = wk_spaces_start(*before, before->length);
    if (token->strips_right && s->at > s->spaces_end) s->spaces_end = wk_spaces_end(s->text, s->at);
    s->taken = token->strips_right ? s->spaces_end : s->at;
    return token;
  }
  *before = wk_substr(s->text, s->taken, s->text.length);
  return NULL;
}
