// A tokenizer.json, and what the files beside it say about the model.
#pragma once

#include "llm/added.h"

typedef enum { WK_NO_BYTES, WK_BYTE_LEVEL, WK_BYTE_FALLBACK } wk_byte_spelling;

// The decoders that can work a token at a time, in the order that they run.
typedef struct {
  bool given; // with no decoder, spaces part the tokens
  wk_stages replacements;
  wk_metaspace metaspace; // no marker if there is none
  wk_byte_spelling bytes;
  bool fused;
  wk_str stripped; // from the start of the whole text, up to `strip_count` times
  int32_t strip_count;
} wk_decoder;

typedef struct wk_chat_form wk_chat_form;

struct wick_tokenizer {
  wk_allocator heap;
  wk_added_tokens added;
  wk_stages normaliser, pre_tokeniser;
  wk_bpe bpe;
  wk_tokens opening, closing; // what the post-processor puts around a text
  wk_decoder decoder;

  wk_tokens stops;
  int64_t configured_vocabulary; // config.json's vocab_size, or 0
  const wk_chat_form *chat; // if NULL, `no_chat` says why
  wick_error no_chat;
};

// One more than the highest id.
int32_t wk_id_limit(const wick_tokenizer *tokenizer);
// The token that is spelled exactly so, or WK_NO_TOKEN.
int32_t wk_token_named(const wick_tokenizer *tokenizer, wk_str name);

// ---- encode.c ----

// Stops the job unless `text` is UTF-8 and within the limit.
void wk_check_text(wk_job *job, wk_str text, const char *what);

typedef struct {
  bool continues; // other tokens go before it
  bool plain; // what spells a special token stays text
} wk_encoding;
// Adds the tokens of a checked text, without the post-processor's.
void wk_encode(wk_job *job, const wick_tokenizer *tokenizer, wk_str text, wk_encoding how, wk_tokens *tokens);
// The same for a text that stands alone, with the post-processor's.
void wk_encode_whole(wk_job *job, const wick_tokenizer *tokenizer, wk_str text, wk_tokens *tokens);

// ---- decode.c ----

wk_component_reader wk_read_decoder; // into a wk_decoder

// Tokens on their way to text. `text` only grows, and is always valid UTF-8.
typedef struct {
  wk_job *job;
  const wick_tokenizer *tokenizer;
  wk_editor *editor;
  wk_chars text;
  wk_chars held; // bytes whose meaning depends on the tokens to come
  bool continues;
  int32_t strips_left;
} wk_decoding;
// `continues`: the tokens follow others, so a leading space is kept.
wk_decoding wk_begin_decoding(wk_job *job, const wick_tokenizer *tokenizer, size_t most_tokens, bool continues);
void wk_decode(wk_decoding *decoding, int32_t token);
void wk_end_decoding(wk_decoding *decoding);
