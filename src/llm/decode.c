// Tokens to text, one at a time.
#include <stdlib.h>

#include "llm/tokenizer.h"

enum { REPLACEMENT_CHARACTER = 0xfffd, LONGEST_CHARACTER = 4, TYPICAL_TOKEN_BYTES = 16 };

static void read_strip(const wk_reader *r, json_object *component, wk_decoder *d) {
  wk_allow_keys(r, component, "Strip", "type content start stop");
  if (!d->fused) wk_reject_unsupported(r, "the decoder Strip, other than after Fuse");
  if (json_object_get_int64(wk_required(r, component, "stop", json_type_int)) != 0)
    wk_reject_unsupported(r, "the option \"stop\" of Strip");
  d->stripped = wk_keep_str(r, wk_str_of(wk_read_name(r, component, "content")));
  d->strip_count = json_object_get_int(wk_required(r, component, "start", json_type_int));
  if (d->stripped.length == 0 || d->strip_count < 0) wk_reject_damaged(r, "Strip needs a content and a count");
}

void wk_read_decoder(const wk_reader *r, json_object *component, const char *type, void *into) {
  wk_decoder *d = into;
  bool sees_tokens = d->bytes == WK_NO_BYTES && !d->fused;
  if (strcmp(type, "Replace") == 0 && sees_tokens && !d->metaspace.marker.at) {
    wk_read_replace(r, component, &d->replacements);
    if (d->replacements.at[d->replacements.count - 1].pattern.regex)
      wk_reject_unsupported(r, "a Regex in the decoder Replace");
  } else if (strcmp(type, "Metaspace") == 0 && sees_tokens && !d->metaspace.marker.at) {
    d->metaspace = wk_read_metaspace(r, component);
  } else if (strcmp(type, "ByteLevel") == 0 && sees_tokens) {
    wk_check_byte_level(r, component);
    d->bytes = WK_BYTE_LEVEL;
    d->fused = true;
  } else if (strcmp(type, "ByteFallback") == 0 && sees_tokens) {
    wk_allow_keys(r, component, type, "type");
    d->bytes = WK_BYTE_FALLBACK;
  } else if (strcmp(type, "Fuse") == 0) {
    wk_allow_keys(r, component, type, "type");
    d->fused = true;
  } else if (strcmp(type, "Strip") == 0 && !d->stripped.at) {
    read_strip(r, component, d);
  } else {
    wk_reject_unsupported(r, "the decoder %s%s", type, sees_tokens ? "" : " at that place in a sequence");
  }
}

wk_decoding wk_begin_decoding(wk_job *job, const wick_tokenizer *tokenizer, size_t most_tokens,
                              bool continues) {
  return (wk_decoding){job, tokenizer, wk_editor_new(job, most_tokens * TYPICAL_TOKEN_BYTES),
                       .continues = continues, .strips_left = continues ? 0 : tokenizer->decoder.strip_count};
}

static void emit(wk_decoding *d, wk_str text) {
  wk_str stripped = d->tokenizer->decoder.stripped;
  for (; d->strips_left > 0 && wk_starts_with(text, stripped); d->strips_left--)
    text = wk_substr(text, stripped.length, text.length);
  if (text.length > 0) d->strips_left = 0;
  wk_add_chars(d->job, &d->text, text);
}

static void emit_replacement(wk_decoding *d) {
  d->strips_left = 0;
  wk_add_character(d->job, &d->text, REPLACEMENT_CHARACTER);
}

// The bytes that one U+FFFD stands for, at the start of invalid text: as many as could begin a character, or
// one.
static size_t broken_length(wk_str text) {
  for (size_t length = text.length < LONGEST_CHARACTER ? text.length : LONGEST_CHARACTER - 1; length > 1;
       length--) {
    char completed[] = "\x80\x80\x80\x80";
    memcpy(completed, text.at, length);
    if (wk_valid_length((wk_str){completed, LONGEST_CHARACTER}) > length) return length;
  }
  return 1;
}

// Emits the held bytes, but for a character that more of them may yet complete.
static void release_characters(wk_decoding *d, bool more_may_come) {
  wk_str rest = wk_str_in(d->held);
  for (;;) {
    size_t valid = wk_valid_length(rest);
    emit(d, wk_substr(rest, 0, valid));
    rest = wk_substr(rest, valid, rest.length);
    if (rest.length == 0 || (more_may_come && broken_length(rest) == rest.length)) break;
    emit_replacement(d);
    rest = wk_substr(rest, broken_length(rest), rest.length);
  }
  if (rest.length > 0) memmove(d->held.at, rest.at, rest.length);
  d->held.count = rest.length;
}

// The library judges a run of byte tokens as a whole: one fault, and each of them is a U+FFFD.
static void release_byte_run(wk_decoding *d) {
  wk_str run = wk_str_in(d->held);
  if (wk_valid_length(run) == run.length)
    emit(d, run);
  else
    for (size_t i = 0; i < run.length; i++) emit_replacement(d);
  d->held.count = 0;
}

// A token with a character that spells no byte, as an added one may have, stands for itself.
static void hold_spelled_bytes(wk_decoding *d, wk_str token) {
  size_t before = d->held.count;
  for (size_t at = 0; at < token.length;) {
    int byte = wk_byte_for_character(wk_next_character(token, &at));
    if (byte < 0) {
      d->held.count = before;
      wk_add_chars(d->job, &d->held, token);
      return;
    }
    WK_PUSH(d->job, d->held, (char)byte);
  }
}

// The byte of a token such as <0x0A>, or -1.
static int fallback_byte(wk_str token) {
  if (token.length != 6 || !wk_starts_with(token, wk_str_of("<0x")) || token.at[5] != '>') return -1;
  return strspn(token.at + 3, "0123456789ABCDEFabcdef") == 2 ? (int)strtol(token.at + 3, NULL, 16) : -1;
}

static wk_str with_spaces(wk_decoding *d, wk_metaspace metaspace, wk_str token) {
  wk_chars spaced = {0};
  for (size_t at = 0; at < token.length;) {
    bool marked = wk_starts_with(wk_substr(token, at, token.length), metaspace.marker);
    if (!marked || d->continues || !metaspace.prepends)
      WK_PUSH(d->job, spaced, marked ? (char)' ' : token.at[at]);
    at += marked ? metaspace.marker.length : 1;
  }
  return wk_str_in(spaced);
}

static const char *spelling_of(const wick_tokenizer *t, int32_t token) {
  if (token < 0) return NULL;
  const wk_added_token *added = wk_added_by_id(&t->added, token);
  return added ? added->spelling.at : token < t->bpe.id_count ? t->bpe.texts[token] : NULL;
}

void wk_decode(wk_decoding *d, int32_t token) {
  const wk_decoder *decoder = &d->tokenizer->decoder;
  const char *spelling = spelling_of(d->tokenizer, token);
  if (!spelling) return; // a model's vocabulary is often padded
  wk_str text = wk_edit(d->editor, &decoder->replacements, wk_str_of(spelling));
  if (decoder->metaspace.marker.at) text = with_spaces(d, decoder->metaspace, text);
  if (!decoder->given && d->continues) emit(d, wk_str_of(" "));
  d->continues = true;
  if (decoder->bytes == WK_BYTE_LEVEL) {
    hold_spelled_bytes(d, text);
    release_characters(d, true);
  } else if (decoder->bytes == WK_BYTE_FALLBACK && fallback_byte(text) >= 0) {
    WK_PUSH(d->job, d->held, (char)fallback_byte(text));
  } else {
    release_byte_run(d);
    emit(d, text);
  }
}

void wk_end_decoding(wk_decoding *d) {
  if (d->tokenizer->decoder.bytes == WK_BYTE_LEVEL)
    release_characters(d, false);
  else
    release_byte_run(d);
}

typedef struct {
  const wick_tokenizer *tokenizer;
  const int32_t *tokens;
  size_t count;
  char *text;
  size_t capacity, length;
} request;

static void detokenize(wk_job *job, void *user) {
  request *r = user;
  wk_decoding d = wk_begin_decoding(job, r->tokenizer, r->count, false);
  for (size_t i = 0; i < r->count; i++) wk_decode(&d, r->tokens[i]);
  wk_end_decoding(&d);
  r->length = d.text.count;
  if (r->length >= r->capacity)
    wk_stop(job, WICK_OUT_OF_RANGE, "the text needs %zu bytes, but there is room for %zu", r->length + 1,
            r->capacity);
  memcpy(r->text, wk_str_in(d.text).at, r->length);
  r->text[r->length] = '\0';
}

wick_status wick_detokenize(const wick_tokenizer *tokenizer, const int32_t *tokens, size_t count, char *text,
                            size_t capacity, size_t *length, wick_error *error) {
  *length = 0;
  WK_REQUIRE(error, tokens || count == 0, "the tokens are NULL");
  request r = {tokenizer, tokens, count, .capacity = text ? capacity : 0};
  r.text = text;
  wick_status status = wk_run_job(detokenize, &r, error);
  *length = r.length;
  return status;
}
