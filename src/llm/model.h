// A method that maps tokens and their positions to the next token's logits.
#pragma once

#include "graph/job.h"

typedef struct {
  wick_method *method;
  int32_t vocabulary; // how many logits it gives
  size_t longest_chunk; // the most tokens in one run
  size_t context; // the most tokens in all
  bool has_cache; // if not, every run must start from position 0
  bool takes_start; // it takes only the first token's position
} wk_language_model;

// Checks the method's signature and, if `context` is 0, works the context out. Leaves the method reset.
wk_language_model wk_language_model_of(wk_job *job, wick_method *method, size_t context);

// Runs `count` tokens from `position` on. A failure's message is in the job's error.
wick_status wk_feed(wk_job *job, const wk_language_model *model, const int32_t *tokens, size_t count,
                    size_t position);
// The logits that follow the last run's last token. `room` is used if they have to be converted.
const float *wk_last_logits(wk_job *job, const wk_language_model *model, float *room);
