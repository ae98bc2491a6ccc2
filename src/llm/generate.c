// One reply: the prompt goes into the cache a chunk at a time, and then each chosen token in turn.
#include <math.h>
#include <stdlib.h>

#include "host/clock.h"
#include "llm/conversation.h"
#include "llm/sample.h"

typedef struct {
  wick_conversation *conversation;
  wk_str prompt;
  wick_generate_options options;
  wk_job *job;
  wk_sampler sampler;
  float *logits_room;
  wk_decoding decoding;
  wick_reply reply;
} generation;

static wick_status check_options(const wick_conversation *c, const wick_generate_options *o, wick_error *err) {
  WK_REQUIRE_OR(WICK_OUT_OF_RANGE, err, o->temperature >= 0 && isfinite(o->temperature),
                "the temperature is %g; it must be 0 or more", o->temperature);
  WK_REQUIRE_OR(WICK_OUT_OF_RANGE, err, o->top_p >= 0 && o->top_p <= 1, "top_p is %g; it must be from 0 to 1",
                o->top_p);
  WK_REQUIRE(err, o->stop_tokens || o->stop_token_count == 0, "the stop tokens are NULL");
  for (size_t i = 0; i < o->stop_token_count; i++)
    WK_REQUIRE_OR(WICK_OUT_OF_RANGE, err, o->stop_tokens[i] >= 0 && o->stop_tokens[i] < c->model.vocabulary,
                  "the stop token %d is not among the model's %d", (int)o->stop_tokens[i],
                  (int)c->model.vocabulary);
  return WICK_OK;
}

static wk_tokens encode_prompt(const generation *g) {
  const wick_conversation *c = g->conversation;
  wk_check_text(g->job, g->prompt, "the prompt");
  if (g->prompt.length == 0 && (c->is_chat || c->count == 0))
    wk_stop(g->job, WICK_BAD_INPUT, "the prompt is empty");
  wk_tokens tokens = {0};
  if (c->is_chat) {
    if (c->count == 0) wk_add_chat_opening(g->job, c->tokenizer, c->system_prompt, &tokens);
    wk_add_chat_turn(g->job, c->tokenizer, g->prompt, c->count > 0, &tokens);
  } else if (c->count == 0) {
    wk_encode_whole(g->job, c->tokenizer, g->prompt, &tokens);
  } else {
    wk_encode(g->job, c->tokenizer, g->prompt, (wk_encoding){.continues = true}, &tokens);
  }
  return tokens;
}

// A prompt that is refused leaves the conversation as it was.
static void take_prompt(generation *g) {
  wick_conversation *c = g->conversation;
  wk_tokens prompt = encode_prompt(g);
  size_t start = c->count - c->has_turn_end; // the form's own end of a turn takes that token's place
  if (start + prompt.count == 0) wk_stop(g->job, WICK_BAD_INPUT, "the prompt has no tokens");
  if (start + prompt.count >= c->model.context)
    wk_stop(g->job, WICK_OUT_OF_RANGE,
            "the prompt is too long: its %zu tokens%s leave no room for a reply in the model's context of %zu",
            prompt.count, start ? wk_printf(g->job, " and the %zu before it", start) : "", c->model.context);
  for (size_t i = 0; i < prompt.count; i++)
    if (prompt.at[i] >= c->model.vocabulary)
      wk_stop(g->job, WICK_BAD_INPUT, "the prompt has the token %d, but the model knows only %d",
              (int)prompt.at[i], (int)c->model.vocabulary);
  for (size_t i = 0; i < prompt.count; i++) c->tokens[start + i] = prompt.at[i];
  c->count = start + prompt.count;
  c->has_turn_end = false;
  g->reply = (wick_reply){.prompt_tokens = c->tokens + start,
                          .prompt_token_count = prompt.count,
                          .tokens = c->tokens + c->count,
                          .context = c->model.context};
}

// Runs the model on the tokens that it has not seen. False if that was cancelled.
static bool catch_up(generation *g) {
  wick_conversation *c = g->conversation;
  if (!c->model.has_cache) c->cached = 0;
  while (c->cached < c->count) {
    if (g->options.is_cancelled && g->options.is_cancelled(g->options.user)) return false;
    size_t count = c->count - c->cached < c->chunk ? c->count - c->cached : c->chunk;
    c->failed = true;
    wick_status status = wk_feed(g->job, &c->model, c->tokens + c->cached, count, c->cached);
    if (status != WICK_CANCELLED) wk_check(g->job, status);
    c->failed = false;
    if (status == WICK_CANCELLED) { // by the method's own callback, midway: the next call fills the cache anew
      wick_reset(c->model.method);
      c->cached = 0;
      return false;
    }
    c->cached += count;
  }
  return true;
}

static int32_t choose(generation *g) {
  wick_conversation *c = g->conversation;
  c->failed = true;
  int32_t token = wk_sample(&g->sampler, wk_last_logits(g->job, &c->model, g->logits_room));
  if (token < 0)
    wk_stop(g->job, WICK_RUN_FAILED, "the model's logits at position %zu are NaN or infinite", c->count - 1);
  c->failed = false;
  return token;
}

static bool is_among(int32_t token, const int32_t *tokens, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (tokens[i] == token) return true;
  return false;
}

static bool is_stop_token(const generation *g, int32_t token) {
  const wick_tokenizer *t = g->conversation->tokenizer;
  const wick_generate_options *o = &g->options;
  if (o->ignore_stop_tokens) return false;
  if (g->conversation->is_chat && token == t->chat->turn_end->id) return true;
  return o->stop_token_count ? is_among(token, o->stop_tokens, o->stop_token_count)
                             : is_among(token, t->stops.at, t->stops.count);
}

// The text from `start` on, with a zero byte after it.
static const char *text_from(generation *g, size_t start) {
  wk_chars *text = &g->decoding.text;
  WK_PUSH(g->job, *text, '\0');
  text->count--;
  return text->at + start;
}

// Adds a token to the reply, and says whether the reply goes on.
static bool add_token(generation *g, int32_t token) {
  wick_conversation *c = g->conversation;
  const wick_generate_options *o = &g->options;
  c->tokens[c->count++] = token;
  size_t shown = g->decoding.text.count;
  bool stops = is_stop_token(g, token), is_enough = ++g->reply.token_count == o->max_tokens;
  if (!stops) wk_decode(&g->decoding, token);
  c->has_turn_end = stops && c->is_chat;
  g->reply.stop = stops                          ? WICK_STOP_TOKEN
                  : is_enough                    ? WICK_STOP_MAX_TOKENS
                  : c->count == c->model.context ? WICK_STOP_CONTEXT_FULL
                                                 : WICK_STOP_CANCELLED;
  bool goes_on = g->reply.stop == WICK_STOP_CANCELLED;
  if (!goes_on) wk_end_decoding(&g->decoding);
  if (o->on_token) goes_on &= o->on_token(o->user, token, text_from(g, shown), g->decoding.text.count - shown);
  return goes_on;
}

static void keep_reply(generation *g) {
  wick_conversation *c = g->conversation;
  wk_end_decoding(&g->decoding);
  size_t length = g->decoding.text.count;
  char *text = realloc(c->reply_text, length + 1);
  if (!text) wk_stop(g->job, WICK_NO_MEMORY, "out of memory for the reply");
  c->reply_text = memcpy(text, text_from(g, 0), length + 1);
  c->reply = g->reply;
  c->reply.text = text;
  c->reply.text_length = length;
}

static void generate(wk_job *job, void *user) {
  generation *g = user;
  wick_conversation *c = g->conversation;
  const wick_generate_options *o = &g->options;
  g->job = job;
  g->sampler = (wk_sampler){o->temperature, o->top_k < INT32_MAX ? (int64_t)o->top_k : 0,
                            o->top_p > 0 ? o->top_p : 1, &c->random, c->model.vocabulary};
  wk_prepare_sampler(job, &g->sampler);
  g->logits_room = wk_borrow(job, (size_t)c->model.vocabulary * sizeof(float));
  g->decoding = wk_begin_decoding(job, c->tokenizer, c->model.context, !c->is_chat);
  take_prompt(g);
  g->reply.stop = WICK_STOP_CANCELLED;
  for (bool goes_on = true; goes_on;) {
    double start = wk_now_ms();
    if (!catch_up(g)) break;
    int32_t token = choose(g);
    *(g->reply.token_count ? &g->reply.decode_seconds : &g->reply.prefill_seconds) +=
        (wk_now_ms() - start) / 1e3;
    goes_on = add_token(g, token);
  }
  keep_reply(g);
}

wick_status wick_generate(wick_conversation *conversation, const char *prompt, size_t length,
                          const wick_generate_options *options, const wick_reply **reply, wick_error *error) {
  if (reply) *reply = NULL;
  WK_REQUIRE(error, prompt, "the prompt is NULL");
  WK_REQUIRE_OR(WICK_RUN_FAILED, error, !conversation->failed,
                "the conversation has failed, and needs a reset");
  generation g = {conversation, {prompt, length}};
  WK_TRY(wk_copy_sized(&g.options, sizeof g.options, options, error));
  WK_TRY(check_options(conversation, &g.options, error));
  WK_TRY(wk_run_job(generate, &g, error));
  if (reply) *reply = &conversation->reply;
  return WICK_OK;
}
