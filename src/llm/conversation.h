// One sequence of tokens, and the method whose cache holds it.
#pragma once

#include "llm/chat.h"
#include "llm/model.h"

struct wick_conversation {
  wk_allocator heap;
  const wick_tokenizer *tokenizer;
  wk_language_model model;
  size_t chunk; // tokens in each run of a prefill
  bool is_chat;
  const char *system_prompt; // or NULL
  uint64_t seed, random;

  int32_t *tokens; // with room for the context
  size_t count;
  size_t cached; // how many of them the model has seen
  bool has_turn_end; // the last of them is the stop token that ended a chat's reply
  bool failed; // a run did, so the cache is in doubt

  wick_reply reply;
  char *reply_text; // from malloc
};
