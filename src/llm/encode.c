// Text to tokens: added tokens are taken out, and the rest is normalised, cut into words and merged.
#include "llm/tokenizer.h"

enum { MAX_TEXT_BYTES = 64 << 20 };

typedef struct {
  const wick_tokenizer *tokenizer;
  wk_editor *normalising, *cutting;
  bool plain;
  wk_tokens *tokens;
} encoder;

void wk_check_text(wk_job *job, wk_str text, const char *what) {
  if (text.length > MAX_TEXT_BYTES)
    wk_stop(job, WICK_BAD_INPUT, "%s is over %d MiB", what, MAX_TEXT_BYTES >> 20);
  size_t valid = wk_valid_length(text);
  if (valid < text.length) wk_stop(job, WICK_BAD_INPUT, "%s is not valid UTF-8 (at byte %zu)", what, valid);
}

static void take_word(void *user, wk_str word) {
  encoder *e = user;
  wk_bpe_encode(e->cutting->job, &e->tokenizer->bpe, word, e->tokens);
}

// Some added tokens are looked for in the raw text, and the others in what lies between them, once normalised.
static void encode_around_added(encoder *e, wk_str text, bool normalised, bool first) {
  const wick_tokenizer *t = e->tokenizer;
  wk_added_search search = {&t->added, text, normalised, e->plain};
  for (;; first = false) {
    wk_str before;
    const wk_added_token *token = wk_next_added(&search, &before);
    if (normalised)
      wk_cut_into_words(e->cutting, &(wk_word_sink){&t->pre_tokeniser, take_word, e}, before, first);
    else
      encode_around_added(e, wk_edit(e->normalising, &t->normaliser, before), true, first);
    if (!token) return;
    WK_PUSH(e->cutting->job, *e->tokens, token->id);
  }
}

void wk_encode(wk_job *job, const wick_tokenizer *tokenizer, wk_str text, wk_encoding how, wk_tokens *tokens) {
  encoder e = {tokenizer, wk_editor_new(job, text.length), wk_editor_new(job, text.length), how.plain, tokens};
  encode_around_added(&e, text, false, !how.continues);
}

void wk_encode_whole(wk_job *job, const wick_tokenizer *tokenizer, wk_str text, wk_tokens *tokens) {
  for (size_t i = 0; i < tokenizer->opening.count; i++) WK_PUSH(job, *tokens, tokenizer->opening.at[i]);
  wk_encode(job, tokenizer, text, (wk_encoding){0}, tokens);
  for (size_t i = 0; i < tokenizer->closing.count; i++) WK_PUSH(job, *tokens, tokenizer->closing.at[i]);
}

typedef struct {
  const wick_tokenizer *tokenizer;
  wk_str text;
  int32_t *tokens;
  size_t capacity, count;
} request;

static void tokenize(wk_job *job, void *user) {
  request *r = user;
  wk_check_text(job, r->text, "the text");
  wk_tokens tokens = {0};
  wk_encode_whole(job, r->tokenizer, r->text, &tokens);
  r->count = tokens.count;
  if (tokens.count > r->capacity)
    wk_stop(job, WICK_OUT_OF_RANGE, "the text has %zu tokens, but there is room for %zu", tokens.count,
            r->capacity);
  for (size_t i = 0; i < tokens.count; i++) r->tokens[i] = tokens.at[i];
}

wick_status wick_tokenize(const wick_tokenizer *tokenizer, const char *text, size_t length, int32_t *tokens,
                          size_t capacity, size_t *count, wick_error *error) {
  *count = 0;
  WK_REQUIRE(error, text, "the text is NULL");
  request r = {tokenizer, {text, length}, .capacity = tokens ? capacity : 0};
  r.tokens = tokens;
  wick_status status = wk_run_job(tokenize, &r, error);
  *count = r.count;
  return status;
}
