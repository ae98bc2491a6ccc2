#include "llm/conversation.h"

#include <stdlib.h>

#include "host/heap.h"

// Beyond this many rows, a product gains nothing and its activations leave the caches.
enum { DEFAULT_CHUNK = 256 };

// A model's vocabulary may be padded, and may lack a tokeniser's last added tokens.
static void check_fit(wk_job *job, const wick_tokenizer *t, int32_t logits) {
  enum { LEAST_PADDING = 1024, PADDING_SHARE = 50 };
  int32_t ids = wk_id_limit(t);
  bool padded = t->configured_vocabulary ? logits == t->configured_vocabulary
                                         : logits - ids <= LEAST_PADDING || logits - ids <= ids / PADDING_SHARE;
  if (logits < t->bpe.id_count || (logits > ids && !padded))
    wk_stop(job, WICK_BAD_INPUT, "the tokeniser does not fit the model: it has %d tokens, and the model %d%s",
            (int)ids, (int)logits,
            logits > ids ? " (if the rest is padding, say so with vocab_size in a config.json beside it)" : "");
}

typedef struct {
  const wick_program *program;
  wick_conversation_options options;
  wick_conversation *conversation;
} opening;

static void *keep(wk_job *job, wick_conversation *c, size_t bytes) {
  void *memory = wk_allocate(&c->heap, bytes, WK_OBJECT_ALIGNMENT, wk_job_error(job));
  if (!memory) wk_stop(job, WICK_NO_MEMORY, "out of memory for the conversation");
  return memory;
}

static void start(wk_job *job, void *user) {
  opening *o = user;
  const wick_conversation_options *options = &o->options;
  wick_conversation *c = o->conversation;
  if (options->chat && !c->tokenizer->chat) wk_stop(job, WICK_UNSUPPORTED, "%s", c->tokenizer->no_chat.text);
  if (options->system_prompt) {
    wk_str system = wk_str_of(options->system_prompt);
    if (!options->chat) wk_stop(job, WICK_BAD_INPUT, "only a chat has a system prompt");
    wk_check_text(job, system, "the system prompt");
    c->system_prompt = memcpy(keep(job, c, system.length + 1), system.at, system.length);
  }
  wk_check(job, wick_method_open(o->program, options->method, options->method_options, &c->model.method,
                                 wk_job_error(job)));
  c->model = wk_language_model_of(job, c->model.method, options->context);
  check_fit(job, c->tokenizer, c->model.vocabulary);
  c->tokens = keep(job, c, c->model.context * sizeof *c->tokens);
  c->chunk = options->chunk ? options->chunk : DEFAULT_CHUNK;
  if (c->chunk > c->model.longest_chunk || !c->model.has_cache) c->chunk = c->model.longest_chunk;
  c->is_chat = options->chat;
  c->random = c->seed = options->seed;
}

static void release_parts(void *object) {
  wick_conversation *c = object;
  wick_method_close(c->model.method);
  free(c->reply_text);
}

static wick_status start_on(wk_allocator heap, const wick_tokenizer *tokenizer, opening *o, wick_error *err) {
  WK_ALLOCATE(o->conversation, 1, &heap, err);
  *o->conversation = (wick_conversation){heap, tokenizer};
  wk_heap_on_release(heap, release_parts, o->conversation);
  return wk_run_job(start, o, err);
}

wick_status wick_conversation_open(const wick_program *program, const wick_tokenizer *tokenizer,
                                   const wick_conversation_options *options, wick_conversation **conversation,
                                   wick_error *error) {
  *conversation = NULL;
  WK_REQUIRE(error, program && tokenizer, "a conversation needs a program and a tokeniser");
  opening o = {program};
  WK_TRY(wk_copy_sized(&o.options, sizeof o.options, options, error));
  wk_allocator heap;
  WK_TRY(wk_heap_new(&heap, error));
  wick_status status = start_on(heap, tokenizer, &o, error);
  if (status == WICK_OK)
    *conversation = o.conversation;
  else
    wk_release(heap);
  return status;
}

void wick_conversation_close(wick_conversation *conversation) {
  if (conversation) wk_release(conversation->heap);
}

void wick_conversation_reset(wick_conversation *conversation) {
  wick_reset(conversation->model.method);
  conversation->count = conversation->cached = 0;
  conversation->has_turn_end = conversation->failed = false;
  conversation->random = conversation->seed;
}
