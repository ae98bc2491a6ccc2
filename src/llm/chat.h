// The tokens that frame a chat's turns. Wick does not run a Jinja template: it knows two forms, and reads from
// the template which one it is and what it has by default.
#pragma once

#include "llm/tokenizer.h"

struct wk_chat_form {
  const struct wk_chat_syntax *syntax;
  int32_t begin; // WK_NO_TOKEN if the chat opens with none
  const wk_added_token *role_start, *role_end, *turn_end; // `role_end` may be NULL
  const char *default_system; // or NULL
  // Llama 3.1 and later always open the system turn with these. `today` is NULL for the real date.
  const char *knowledge_date, *today;
  bool trims; // each message's white space
};

// Stops the job, saying why, if the form is neither ChatML nor Llama 3's. Makes the form's markers special.
const wk_chat_form *wk_read_chat_form(const wk_reader *beside, wick_tokenizer *tokenizer);

// What goes before the first user's turn. `system` is NULL for the template's default.
void wk_add_chat_opening(wk_job *job, const wick_tokenizer *tokenizer, const char *system, wk_tokens *tokens);
// A user's turn and the start of the reply. With `after_reply`, the end of the last reply goes first.
void wk_add_chat_turn(wk_job *job, const wick_tokenizer *tokenizer, wk_str message, bool after_reply,
                      wk_tokens *tokens);
