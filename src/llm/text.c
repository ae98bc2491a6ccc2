#include "llm/text.h"

#include <utf8proc.h>

void wk_add_chars(wk_job *job, wk_chars *chars, wk_str text) {
  for (size_t i = 0; i < text.length; i++) WK_PUSH(job, *chars, text.at[i]);
}

void wk_add_character(wk_job *job, wk_chars *chars, int32_t character) {
  utf8proc_uint8_t bytes[4];
  size_t length = (size_t)utf8proc_encode_char(character, bytes);
  wk_add_chars(job, chars, (wk_str){(const char *)bytes, length});
}

static utf8proc_ssize_t read_character(wk_str text, size_t at, int32_t *character) {
  return utf8proc_iterate((const utf8proc_uint8_t *)text.at + at, (utf8proc_ssize_t)(text.length - at),
                          character);
}

size_t wk_valid_length(wk_str text) {
  size_t at = 0;
  int32_t character;
  for (utf8proc_ssize_t bytes; at < text.length && (bytes = read_character(text, at, &character)) > 0;)
    at += (size_t)bytes;
  return at;
}

int32_t wk_next_character(wk_str text, size_t *at) {
  int32_t character;
  *at += (size_t)read_character(text, *at, &character);
  return character;
}

int32_t wk_previous_character(wk_str text, size_t *at) {
  do --*at;
  while ((text.at[*at] & 0xc0) == 0x80);
  size_t start = *at;
  return wk_next_character(text, &start);
}

static bool is_space(int32_t character) {
  utf8proc_category_t category = utf8proc_category(character);
  return (character >= '\t' && character <= '\r') || character == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

size_t wk_spaces_end(wk_str text, size_t from) {
  for (size_t next = from; from < text.length && is_space(wk_next_character(text, &next));) from = next;
  return from;
}

size_t wk_spaces_start(wk_str text, size_t to) {
  for (size_t next = to; to > 0 && is_space(wk_previous_character(text, &next));) to = next;
  return to;
}

// Unicode's \w: letters, marks, digits and connectors, and then the joiners and the letters in frames.
bool wk_is_word_character(int32_t character) {
  static const int32_t others[][2] = {
      {0x200c, 0x200d}, {0x24b6, 0x24e9}, {0x1f130, 0x1f149}, {0x1f150, 0x1f169}, {0x1f170, 0x1f189}};
  for (size_t i = 0; i < WK_COUNT(others); i++)
    if (character >= others[i][0] && character <= others[i][1]) return true;
  utf8proc_category_t category = utf8proc_category(wk_stand_in(character));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC;
}

// The bytes that do not print in Latin-1 take the characters from U+0100 on, in order.
enum { FOR_CONTROLS = 0x100, FOR_DELETE = FOR_CONTROLS + 0x21, FOR_SOFT_HYPHEN = FOR_DELETE + 0x22 };

int32_t wk_character_for_byte(uint8_t byte) {
  if (byte <= ' ') return FOR_CONTROLS + byte;
  if (byte >= 0x7f && byte <= 0xa0) return FOR_DELETE + byte - 0x7f;
  return byte == 0xad ? FOR_SOFT_HYPHEN : byte;
}

int wk_byte_for_character(int32_t character) {
  if (character < FOR_CONTROLS) return wk_character_for_byte((uint8_t)character) == character ? character : -1;
  if (character < FOR_DELETE) return character - FOR_CONTROLS;
  if (character < FOR_SOFT_HYPHEN) return character - FOR_DELETE + 0x7f;
  return character == FOR_SOFT_HYPHEN ? 0xad : -1;
}
