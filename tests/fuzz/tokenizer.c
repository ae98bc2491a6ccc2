// The first part is a text, and the others are a tokeniser's files.
#include <stdlib.h>

#include "fuzz.h"
#include "llm/chat.h"

enum { MOST_TOKENS = 1 << 12, MOST_CHARACTERS = 1 << 14 };

typedef struct {
  const wick_tokenizer *tokenizer;
  wk_str text;
} request;

static void detokenize(const wick_tokenizer *tokenizer, const int32_t *tokens, size_t count) {
  char text[MOST_CHARACTERS];
  size_t length;
  if (wick_detokenize(tokenizer, tokens, count, text, sizeof text, &length, &(wick_error){0}) == WICK_OK)
    FUZZ_REQUIRE(wk_valid_length((wk_str){text, length}) == length && text[length] == '\0');
}

static void chat(wk_job *job, void *user) {
  const request *r = user;
  wk_tokens tokens = {0};
  wk_check_text(job, r->text, "the text");
  wk_add_chat_opening(job, r->tokenizer, NULL, &tokens);
  wk_add_chat_turn(job, r->tokenizer, r->text, true, &tokens);
}

static void use(request r) {
  int32_t tokens[MOST_TOKENS];
  size_t count;
  wick_error err;
  if (wick_tokenize(r.tokenizer, r.text.at, r.text.length, tokens, MOST_TOKENS, &count, &err) == WICK_OK)
    detokenize(r.tokenizer, tokens, count);
  // A model may give tokens in any order.
  for (count = 0; count < r.text.length && count < MOST_TOKENS; count++)
    tokens[count] = (uint8_t)r.text.at[count];
  detokenize(r.tokenizer, tokens, count);
  if (r.tokenizer->chat) (void)wk_run_job(chat, &r, &err);
}

void fuzz_tokenizer(wk_bytes input) {
  static const char *const beside[] = {"tokenizer_config.json", "config.json", "chat_template.jinja"};
  for (size_t i = 0; i < WK_COUNT(beside); i++) fuzz_write(beside[i], fuzz_part_named(input, beside[i]));
  const char *path = fuzz_write("tokenizer.json", fuzz_part_named(input, "tokenizer.json"));
  wick_tokenizer *tokenizer;
  if (wick_tokenizer_open(path, &tokenizer, &(wick_error){0}) != WICK_OK) return;
  wk_bytes text = fuzz_part_named(input, "");
  char *alone =
      memcpy(malloc(text.bytes ? text.bytes : 1), text.data, text.bytes); // so that ASan sees its ends
  use((request){tokenizer, {alone, text.bytes}});
  free(alone);
  wick_tokenizer_close(tokenizer);
}
