#include "llm/tokenizer.h"

#include <malloc.h>

#include "host/heap.h"
#include "llm/chat.h"

static void add_ids(const wk_reader *r, json_object *ids, const char *what, wk_tokens *tokens) {
  enum { MAX_IDS = 1024 };
  bool is_list = json_object_is_type(ids, json_type_array);
  for (size_t i = 0; i < (is_list ? json_object_array_length(ids) : ids != NULL); i++) {
    if (tokens->count == MAX_IDS) wk_reject_unsupported(r, "over %d ids in \"%s\"", MAX_IDS, what);
    WK_PUSH(r->job, *tokens, wk_expect_id(r, is_list ? json_object_array_get_idx(ids, i) : ids, what));
  }
}

static wk_tokens keep_tokens(const wk_reader *r, wk_tokens tokens) {
  int32_t *kept = WK_KEEP_ARRAY(r, int32_t, tokens.count);
  for (size_t i = 0; i < tokens.count; i++) kept[i] = tokens.at[i];
  return (wk_tokens){kept, tokens.count, tokens.count};
}

// Only the template for a single text matters: Wick encodes no pairs.
static void read_template(const wk_reader *r, json_object *component, wick_tokenizer *t) {
  wk_allow_keys(r, component, "TemplateProcessing", "type single pair special_tokens");
  if (t->opening.at) wk_reject_unsupported(r, "a second TemplateProcessing");
  json_object *pieces = wk_required(r, component, "single", json_type_array);
  json_object *specials = wk_required(r, component, "special_tokens", json_type_object);
  wk_tokens opening = {0}, closing = {0};
  int texts = 0;
  for (size_t i = 0; i < json_object_array_length(pieces); i++) {
    json_object *piece = json_object_array_get_idx(pieces, i);
    if (json_object_object_get(piece, "Sequence")) {
      texts++;
      continue;
    }
    const char *name = wk_read_name(r, wk_required(r, piece, "SpecialToken", json_type_object), "id");
    json_object *ids = wk_required(r, wk_required(r, specials, name, json_type_object), "ids", json_type_array);
    add_ids(r, ids, name, texts ? &closing : &opening);
  }
  if (texts != 1) wk_reject_unsupported(r, "a TemplateProcessing that has the text %d times", texts);
  t->opening = keep_tokens(r, opening);
  t->closing = keep_tokens(r, closing);
}

static void read_post_processor(const wk_reader *r, json_object *component, const char *type, void *into) {
  if (strcmp(type, "TemplateProcessing") == 0)
    read_template(r, component, into);
  else if (strcmp(type, "ByteLevel") == 0)
    wk_check_byte_level(r, component);
  else
    wk_reject_unsupported(r, "the post-processor %s", type);
}

static void read_tokenizer(const wk_reader *r, wick_tokenizer *t) {
  json_object *root = wk_read_json_file(r);
  if (!json_object_object_get(root, "model"))
    wk_stop(r->job, WICK_BAD_FILE, "%s is not a tokenizer.json: it has no \"model\"", r->path);
  wk_read_bpe(r, wk_required(r, root, "model", json_type_object), &t->bpe);
  wk_allow_keys(r, root, "a tokeniser",
                "version added_tokens normalizer pre_tokenizer post_processor decoder model");
  if (json_object_object_get(root, "version") && strcmp(wk_read_name(r, root, "version"), "1.0") != 0)
    wk_reject_unsupported(r, "version %s of the format", wk_read_name(r, root, "version"));
  const struct {
    const char *key, *sequence_key;
    wk_component_reader *read;
    void *into;
  } parts[] = {{"normalizer", "normalizers", wk_read_normaliser, &t->normaliser},
               {"pre_tokenizer", "pretokenizers", wk_read_pre_tokeniser, &t->pre_tokeniser},
               {"post_processor", "processors", read_post_processor, t},
               {"decoder", "decoders", wk_read_decoder, &t->decoder}};
  for (size_t i = 0; i < WK_COUNT(parts); i++)
    wk_read_components(r, wk_if_given(r, root, parts[i].key, json_type_object), parts[i].sequence_key,
                       parts[i].read, parts[i].into);
  t->decoder.given = json_object_object_get(root, "decoder");
  wk_read_added_tokens(r, wk_if_given(r, root, "added_tokens", json_type_array), &t->bpe, &t->normaliser,
                       &t->added);
}

static void read_configs(const wk_reader *beside, wick_tokenizer *t) {
  static const char *const names[] = {"config.json", "generation_config.json"};
  wk_tokens stops = {0};
  for (size_t i = 0; i < WK_COUNT(names); i++) {
    wk_reader r = wk_reader_beside(beside, names[i]);
    // A model that also sees or hears keeps its decoder's settings in text_config.
    for (json_object *config = r.path ? wk_read_json_file(&r) : NULL; config;
         config = wk_if_given(&r, config, "text_config", json_type_object)) {
      add_ids(&r, json_object_object_get(config, "eos_token_id"), "eos_token_id", &stops);
      json_object *size = wk_if_given(&r, config, "vocab_size", json_type_int);
      if (size) t->configured_vocabulary = json_object_get_int64(size);
    }
  }
  t->stops = keep_tokens(beside, stops);
}

static void free_patterns(void *object) {
  wick_tokenizer *t = object;
  wk_free_stages(&t->normaliser);
  wk_free_stages(&t->pre_tokeniser);
  wk_free_stages(&t->decoder.replacements);
}

typedef struct {
  wk_reader reader;
  wick_tokenizer *tokenizer;
} loading;

static void load_chat_form(wk_job *job, void *user) {
  (void)job;
  loading *l = user;
  l->tokenizer->chat = wk_read_chat_form(&l->reader, l->tokenizer);
}

static void load(wk_job *job, void *user) {
  loading *l = user;
  l->reader.job = job;
  wick_tokenizer *t = l->tokenizer = WK_KEEP_ARRAY(&l->reader, wick_tokenizer, 1);
  t->heap = l->reader.heap;
  wk_heap_on_release(t->heap, free_patterns, t);
  read_tokenizer(&l->reader, t);
  read_configs(&l->reader, t);
  if (wk_attempt(job, load_chat_form, l) != WICK_OK) t->no_chat = *wk_job_error(job);
}

wick_status wick_tokenizer_open(const char *path, wick_tokenizer **tokenizer, wick_error *error) {
  *tokenizer = NULL;
  WK_REQUIRE(error, path, "the tokeniser's path is NULL");
  loading l = {{.path = path}};
  WK_TRY(wk_heap_new(&l.reader.heap, error));
  wick_status status = wk_run_job(load, &l, error);
  if (status == WICK_OK)
    *tokenizer = l.tokenizer;
  else
    wk_release(l.reader.heap);
#ifdef __GLIBC__
  malloc_trim(0); // json-c's tree was ten times the file, in small pieces that glibc would keep
#endif
  return status;
}

void wick_tokenizer_close(wick_tokenizer *tokenizer) {
  if (tokenizer) wk_release(tokenizer->heap);
}

int32_t wk_id_limit(const wick_tokenizer *t) {
  int32_t after_added = t->added.count ? t->added.at[t->added.count - 1].id + 1 : 0;
  return after_added > t->bpe.id_count ? after_added : t->bpe.id_count;
}

int32_t wk_token_named(const wick_tokenizer *t, wk_str name) {
  const wk_added_token *added = wk_added_by_content(&t->added, name);
  return added ? added->id : wk_bpe_find(&t->bpe, name);
}
