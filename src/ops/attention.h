// The arguments of wk_op_attention, which attention.c describes.
#pragma once

enum { QUERY, KEY, VALUE, MASK, IS_CAUSAL, SCALE, FIRST_KEY, LAST_KEY, HIDDEN_SCORE, CAP, ATTENTION_ARGUMENTS };

// A score this low swallows whatever is added to it, so replacing a score by it and adding it are the same.
#define WK_SWALLOWING_SCORE (-1e30)
