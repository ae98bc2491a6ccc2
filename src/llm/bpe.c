#include "llm/bpe.h"

#include "graph/map.h"
#include "llm/queue.h"

typedef struct wk_merge {
  int32_t pair[2], result;
} merge;

static wk_hash_index new_index(const wk_reader *r, size_t count) {
  size_t capacity = 2;
  while (capacity < count + count / 2 + 1) capacity *= 2;
  return (wk_hash_index){memset(WK_KEEP_ARRAY(r, int32_t, capacity), -1, capacity * sizeof(int32_t)),
                         capacity - 1};
}

// The table's address is the seed, so a file cannot choose its collisions.
static size_t first_slot(wk_hash_index index, const void *key, size_t bytes) {
  return (size_t)wk_hash((uintptr_t)index.slots, key, bytes) & index.mask;
}

// These two give the slot that holds the key, or the free one where it belongs.
static int32_t *slot_of_text(const wk_bpe *bpe, wk_str text) {
  wk_hash_index index = bpe->by_text;
  size_t at = first_slot(index, text.at, text.length);
  for (; index.slots[at] >= 0; at = (at + 1) & index.mask) {
    const char *held = bpe->texts[index.slots[at]];
    if (wk_same_str((wk_str){held, strnlen(held, text.length + 1)}, text)) break;
  }
  return &index.slots[at];
}

static int32_t *slot_of_pair(const wk_bpe *bpe, int32_t left, int32_t right) {
  wk_hash_index index = bpe->by_pair;
  const int32_t pair[] = {left, right};
  size_t at = first_slot(index, pair, sizeof pair);
  while (index.slots[at] >= 0 && memcmp(bpe->merges[index.slots[at]].pair, pair, sizeof pair) != 0)
    at = (at + 1) & index.mask;
  return &index.slots[at];
}

int32_t wk_bpe_find(const wk_bpe *bpe, wk_str text) { return *slot_of_text(bpe, text); }

// ---- Reading ----

static void read_vocabulary(const wk_reader *r, json_object *vocabulary, wk_bpe *bpe) {
  size_t bytes = 0;
  json_object_iter each;
  json_object_object_foreachC(vocabulary, each) {
    int32_t id = wk_expect_id(r, each.val, each.key);
    if (id >= bpe->id_count) bpe->id_count = id + 1;
    bytes += strlen(each.key) + 1;
    bpe->token_count++;
  }
  if (bpe->token_count == 0) wk_reject_damaged(r, "its vocabulary is empty");
  bpe->texts = WK_KEEP_ARRAY(r, const char *, bpe->id_count);
  bpe->by_text = new_index(r, (size_t)bpe->token_count);
  char *room = wk_keep(r, bytes, 1);
  json_object_object_foreachC(vocabulary, each) {
    int32_t id = json_object_get_int(each.val);
    if (bpe->texts[id])
      wk_reject_damaged(r, "\"%s\" and \"%s\" both have the id %d", bpe->texts[id], each.key, (int)id);
    size_t size = strlen(each.key) + 1;
    bpe->texts[id] = memcpy(room, each.key, size);
    room += size;
    *slot_of_text(bpe, wk_str_of(each.key)) = id;
  }
}

static int32_t required_token(const wk_reader *r, const wk_bpe *bpe, wk_str text, const char *user) {
  int32_t id = wk_bpe_find(bpe, text);
  if (id == WK_NO_TOKEN)
    wk_reject_damaged(r, "%s needs \"%.*s\", which is not in the vocabulary", user, (int)text.length, text.at);
  return id;
}

// A merge is written as ["a", "b"] or as "a b". False for the header line that the second form may have.
static bool read_pair(const wk_reader *r, json_object *written, wk_str pair[2]) {
  if (json_object_is_type(written, json_type_array) && json_object_array_length(written) == 2) {
    for (size_t i = 0; i < 2; i++) pair[i] = wk_expect_str(r, json_object_array_get_idx(written, i), "merges");
    return true;
  }
  const char *line = json_object_is_type(written, json_type_string) ? json_object_get_string(written) : "";
  if (wk_starts_with(wk_str_of(line), wk_str_of("#version"))) return false;
  const char *space = strchr(line, ' ');
  if (!space || strchr(space + 1, ' '))
    wk_reject_damaged(r, "the merge %s is not a pair", json_object_to_json_string(written));
  pair[0] = (wk_str){line, (size_t)(space - line)};
  pair[1] = wk_str_of(space + 1);
  return true;
}

static void read_merges(const wk_reader *r, json_object *merges, wk_bpe *bpe) {
  size_t count = json_object_array_length(merges);
  bpe->merges = WK_KEEP_ARRAY(r, merge, count);
  bpe->by_pair = new_index(r, count);
  wk_chars joined = {0};
  for (size_t rank = 0; rank < count; rank++) {
    wk_str pair[2];
    if (!read_pair(r, json_object_array_get_idx(merges, rank), pair)) continue;
    merge *m = &bpe->merges[rank];
    joined.count = 0;
    for (int side = 0; side < 2; side++) {
      m->pair[side] = required_token(r, bpe, pair[side], "a merge");
      wk_add_chars(r->job, &joined, pair[side]);
    }
    m->result = required_token(r, bpe, wk_str_in(joined), "a merge");
    *slot_of_pair(bpe, m->pair[0], m->pair[1]) = (int32_t)rank;
  }
}

static void check_kind(const wk_reader *r, json_object *model) {
  // Old files have no type, and only the keys tell.
  const char *type = json_object_object_get(model, "type") ? wk_read_name(r, model, "type")
                     : json_object_object_get(model, "max_input_chars_per_word") ? "WordPiece"
                     : json_object_object_get(model, "unk_id")                   ? "Unigram"
                                                                                 : "BPE";
  if (strcmp(type, "BPE") != 0) wk_reject_unsupported(r, "%s tokenisers, only BPE", type);
  wk_allow_keys(r, model, type,
                "type vocab merges unk_token fuse_unk byte_fallback ignore_merges dropout "
                "continuing_subword_prefix end_of_word_suffix");
  if (json_object_get_double(json_object_object_get(model, "dropout")) != 0)
    wk_reject_unsupported(r, "the option \"dropout\" of BPE");
  static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
  for (size_t i = 0; i < WK_COUNT(affixes); i++)
    if (json_object_get_string_len(wk_if_given(r, model, affixes[i], json_type_string)) > 0)
      wk_reject_unsupported(r, "the option \"%s\" of BPE", affixes[i]);
}

void wk_read_bpe(const wk_reader *r, json_object *model, wk_bpe *bpe) {
  check_kind(r, model);
  read_vocabulary(r, wk_required(r, model, "vocab", json_type_object), bpe);
  read_merges(r, wk_required(r, model, "merges", json_type_array), bpe);
  json_object *unknown = json_object_object_get(model, "unk_token");
  bpe->unknown = unknown ? wk_bpe_find(bpe, wk_expect_str(r, unknown, "unk_token")) : WK_NO_TOKEN;
  bpe->fuse_unknown = wk_read_switch(r, model, "fuse_unk", false);
  bpe->ignore_merges = wk_read_switch(r, model, "ignore_merges", false);
  bool falls_back = wk_read_switch(r, model, "byte_fallback", false);
  for (unsigned byte = 0; byte < WK_COUNT(bpe->byte_tokens); byte++)
    bpe->byte_tokens[byte] =
        falls_back ? wk_bpe_find(bpe, wk_str_of(wk_printf(r->job, "<0x%02X>", byte))) : WK_NO_TOKEN;
}

// ---- Encoding ----

static bool add_byte_tokens(wk_job *job, const wk_bpe *bpe, wk_str character, wk_tokens *tokens) {
  for (size_t i = 0; i < character.length; i++)
    if (bpe->byte_tokens[(uint8_t)character.at[i]] == WK_NO_TOKEN) return false;
  for (size_t i = 0; i < character.length; i++)
    WK_PUSH(job, *tokens, bpe->byte_tokens[(uint8_t)character.at[i]]);
  return true;
}

// As in the library, a character is dropped if there is no token even for the unknown, and one that is unknown
// comes out after any bytes that follow it.
static void add_characters(wk_job *job, const wk_bpe *bpe, wk_str word, wk_tokens *tokens) {
  bool owes_unknown = false;
  for (size_t at = 0; at < word.length;) {
    size_t start = at;
    wk_next_character(word, &at);
    wk_str character = wk_substr(word, start, at);
    int32_t id = wk_bpe_find(bpe, character);
    if (id == WK_NO_TOKEN && add_byte_tokens(job, bpe, character, tokens)) continue;
    if (owes_unknown && (id != WK_NO_TOKEN || !bpe->fuse_unknown)) WK_PUSH(job, *tokens, bpe->unknown);
    if (id != WK_NO_TOKEN) WK_PUSH(job, *tokens, id);
    owes_unknown = id == WK_NO_TOKEN && bpe->unknown != WK_NO_TOKEN;
  }
  if (owes_unknown) WK_PUSH(job, *tokens, bpe->unknown);
}

// A word's tokens as a linked list. One that is merged into its left neighbour becomes WK_NO_TOKEN.
typedef struct {
  const wk_bpe *bpe;
  int32_t *ids, *previous, *next;
  int32_t count;
  wk_queue candidates; // rank << 32 | position; some are stale
} merger;

static int32_t rank_at(const merger *m, int32_t at) {
  return at >= 0 && m->next[at] < m->count ? *slot_of_pair(m->bpe, m->ids[at], m->ids[m->next[at]]) : -1;
}

static void propose(merger *m, int32_t at) {
  int32_t rank = rank_at(m, at);
  if (rank >= 0) wk_enqueue(&m->candidates, (uint64_t)rank << 32 | (uint32_t)at);
}

static void merge_all(merger *m) {
  for (int32_t at = 0; at < m->count; at++) {
    m->previous[at] = at - 1;
    m->next[at] = at + 1;
    propose(m, at);
  }
  while (m->candidates.count > 0) {
    uint64_t best = wk_dequeue(&m->candidates);
    int32_t at = (int32_t)(uint32_t)best, result = m->bpe->merges[best >> 32].result, rank = rank_at(m, at);
    if (rank < 0 || m->bpe->merges[rank].result != result) continue;
    int32_t right = m->next[at];
    m->ids[at] = result;
    m->ids[right] = WK_NO_TOKEN;
    m->next[at] = m->next[right];
    if (m->next[at] < m->count) m->previous[m->next[at]] = at;
    propose(m, m->previous[at]);
    propose(m, at);
  }
}

void wk_bpe_encode(wk_job *job, const wk_bpe *bpe, wk_str word, wk_tokens *tokens) {
  int32_t whole = bpe->ignore_merges ? wk_bpe_find(bpe, word) : WK_NO_TOKEN;
  if (whole != WK_NO_TOKEN) {
    WK_PUSH(job, *tokens, whole);
    return;
  }
  size_t first = tokens->count;
  add_characters(job, bpe, word, tokens);
  size_t count = tokens->count - first;
  if (count < 2) return;
  // Each merge takes one candidate and adds at most two.
  uint64_t *keys = wk_borrow(job, 2 * count * (sizeof *keys + sizeof(int32_t)));
  int32_t *links = (int32_t *)(keys + 2 * count);
  merger m = {bpe, tokens->at + first, links, links + count, (int32_t)count, {keys}};
  merge_all(&m);
  tokens->count = first;
  for (int32_t at = 0; at < m.count; at = m.next[at]) tokens->at[tokens->count++] = m.ids[at];
  wk_give_back(job, keys);
}
