// Runs of UTF-8, and what the tokeniser asks of their characters.
#pragma once

#include "graph/job.h"

typedef struct {
  const char *at;
  size_t length;
} wk_str;

typedef WK_VEC(char) wk_chars;
typedef WK_VEC(int32_t) wk_tokens;

static inline wk_str wk_str_of(const char *text) { return (wk_str){text, strlen(text)}; }
static inline wk_str wk_str_in(wk_chars chars) { return (wk_str){chars.at ? chars.at : "", chars.count}; }
static inline wk_str wk_substr(wk_str text, size_t from, size_t to) {
  return (wk_str){text.at + from, to - from};
}
static inline bool wk_starts_with(wk_str text, wk_str start) {
  return text.length >= start.length && memcmp(text.at, start.at, start.length) == 0;
}
static inline bool wk_same_str(wk_str a, wk_str b) { return a.length == b.length && wk_starts_with(a, b); }

void wk_add_chars(wk_job *job, wk_chars *chars, wk_str text);
void wk_add_character(wk_job *job, wk_chars *chars, int32_t character);

// How many of the first bytes are whole, valid characters.
size_t wk_valid_length(wk_str text);

// These need valid UTF-8. The first two read the character after or before `*at`, and move over it.
int32_t wk_next_character(wk_str text, size_t *at);
int32_t wk_previous_character(wk_str text, size_t *at);
size_t wk_spaces_end(wk_str text, size_t from); // of the run of white space that starts there
size_t wk_spaces_start(wk_str text, size_t to);
bool wk_is_word_character(int32_t character);

// Byte-level BPE spells each byte as a printable character. The second gives -1 for any other character.
int32_t wk_character_for_byte(uint8_t byte);
int wk_byte_for_character(int32_t character);

// ---- unicode.c: where Unicode's versions differ ----

// `text`, with each character that is newer than PCRE2's tables swapped for an old one of its class and length.
wk_str wk_with_stand_ins(wk_job *job, wk_str text);
int32_t wk_stand_in(int32_t character);

typedef struct {
  bool composed, compatible;
} wk_normal_form;
wk_str wk_in_normal_form(wk_job *job, wk_str text, wk_normal_form form);
