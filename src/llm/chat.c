#include "llm/chat.h"

#include <time.h>

// A turn is: role_start, the role, role_end if any, `after_role`, the message, turn_end, `after_turn`.
typedef struct wk_chat_syntax {
  const char *role_start, *role_end, *after_role, *turn_end, *after_turn;
  const char *begin;
  const char *foreign; // a marker of another form that shares this one's
} syntax;

enum { CHATML, LLAMA3 };
static const syntax syntaxes[] = {
    [CHATML] = {"<|im_start|>", NULL, "\n", "<|im_end|>", "\n", .foreign = "<|im_sep|>"},
    [LLAMA3] = {"<|start_header_id|>", "<|end_header_id|>", "\n\n", "<|eot_id|>", "", "<|begin_of_text|>"},
};

// ---- Reading the template ----

// The chat template, or NULL. transformers saves it in a file of its own, and before that in `config`.
static const char *read_template(const wk_reader *beside, const wk_reader *r, json_object *config) {
  wk_reader own = wk_reader_beside(beside, "chat_template.jinja");
  if (own.path) {
    wk_str text = wk_read_text_file(&own);
    return wk_duplicate(r->job, text.at, text.length);
  }
  json_object *written = json_object_object_get(config, "chat_template");
  if (!json_object_is_type(written, json_type_array))
    return written ? wk_read_name(r, config, "chat_template") : NULL;
  for (size_t i = 0; i < json_object_array_length(written); i++) {
    json_object *named = json_object_array_get_idx(written, i);
    if (strcmp(wk_read_name(r, named, "name"), "default") == 0) return wk_read_name(r, named, "template");
  }
  wk_reject_damaged(r, "none of its chat templates is named \"default\"");
}

// The template with the escapes of its strings resolved. An escaped quote becomes `\1` or `\2`, so that it does
// not seem to end its string.
static char *unescaped(wk_job *job, const char *template) {
  static const char escapes[] = "nt'\"\\", meanings[] = "\n\t\1\2\\";
  char *text = wk_printf(job, "%s", template), *end = text;
  for (const char *at = template; *at; at++) {
    const char *escape = *at == '\\' && at[1] ? strchr(escapes, at[1]) : NULL;
    *end++ = *(escape ? meanings + (escape - escapes) : at);
    at += escape != NULL;
  }
  *end = '\0';
  return text;
}

// The first text that the template spells out in full between `before` and `after`, or NULL.
static const char *literal_between(const wk_reader *r, const char *template, const char *before,
                                   const char *after) {
  for (const char *at = template; (at = strstr(at, before));) {
    // In a string, its closing quote starts code. Outside one, a brace does.
    const char *quote = at > template && strchr("'\"", at[-1]) ? at - 1 : "{";
    const char *start = at + strlen(before);
    for (at = start; *at && *at != *quote && strncmp(at, after, strlen(after)) != 0;) at++;
    if (strncmp(at, after, strlen(after)) != 0) continue;
    char *literal = memcpy(wk_keep(r, (size_t)(at - start) + 1, 1), start, (size_t)(at - start));
    for (char *c = literal; *(c += strcspn(c, "\1\2"));) *c = *c == '\1' ? '\'' : '"';
    return literal;
  }
  return NULL;
}

static void read_defaults(const wk_reader *r, const char *template, wk_chat_form *form) {
  const syntax *s = form->syntax;
  const char *header =
      wk_printf(r->job, "%ssystem%s%s", s->role_start, s->role_end ? s->role_end : "", s->after_role);
  form->default_system = literal_between(r, template, header, s->turn_end);
  form->trims = strstr(template, "|trim") || strstr(template, "| trim");
  form->knowledge_date = literal_between(r, template, "Cutting Knowledge Date: ", "\n");
  if (!strstr(template, "strftime_now")) form->today = literal_between(r, template, "date_string = \"", "\"");
}

static const wk_added_token *reserve_marker(const wk_reader *r, wick_tokenizer *t, const char *name) {
  if (!name) return NULL;
  wk_added_token *marker = wk_added_by_content(&t->added, wk_str_of(name));
  if (!marker)
    wk_stop(r->job, WICK_BAD_FILE, "a chat needs the token %s, which %s does not add", name, r->path);
  marker->special = true;
  return marker;
}

static bool mentions(const wick_tokenizer *t, const char *template, const char *marker) {
  if (!marker) return false;
  return template ? strstr(template, marker) != NULL
                  : wk_added_by_content(&t->added, wk_str_of(marker)) != NULL;
}

static const syntax *find_syntax(const wk_reader *r, const wick_tokenizer *t, const char *template) {
  for (const syntax *s = syntaxes; s < syntaxes + WK_COUNT(syntaxes); s++)
    if (mentions(t, template, s->role_start) && mentions(t, template, s->turn_end) &&
        !mentions(t, template, s->foreign))
      return s;
  wk_stop(r->job, WICK_UNSUPPORTED,
          "Wick can chat only in the ChatML and Llama 3 forms, and %s %s; write the turns into a plain prompt "
          "instead",
          template ? "the chat template beside" : "there is no chat template, nor their special tokens, with",
          r->path);
}

static int32_t find_begin(const wk_reader *r, const wick_tokenizer *t, const char *template,
                          json_object *config, const syntax *s) {
  if (!template) return s->begin ? wk_token_named(t, wk_str_of(s->begin)) : WK_NO_TOKEN;
  json_object *named = strstr(template, "bos_token") ? json_object_object_get(config, "bos_token") : NULL;
  if (json_object_is_type(named, json_type_object)) named = json_object_object_get(named, "content");
  const char *name = named ? wk_expect_str(r, named, "bos_token").at : s->begin;
  return name ? wk_token_named(t, wk_str_of(name)) : WK_NO_TOKEN;
}

const wk_chat_form *wk_read_chat_form(const wk_reader *beside, wick_tokenizer *t) {
  wk_reader r = wk_reader_beside(beside, "tokenizer_config.json");
  json_object *config = r.path ? wk_read_json_file(&r) : NULL;
  const char *template = read_template(beside, &r, config);
  const syntax *s = find_syntax(beside, t, template);
  wk_chat_form *form = WK_KEEP_ARRAY(beside, wk_chat_form, 1);
  *form = (wk_chat_form){s, find_begin(&r, t, template, config, s), .trims = s == &syntaxes[LLAMA3]};
  form->role_start = reserve_marker(beside, t, s->role_start);
  form->role_end = reserve_marker(beside, t, s->role_end);
  form->turn_end = reserve_marker(beside, t, s->turn_end);
  if (template) read_defaults(beside, unescaped(r.job, template), form);
  return form;
}

// ---- Writing turns ----

// Text waits for the next marker, so that it is encoded in the same stretches as a rendered template's would
// be.
typedef struct {
  wk_job *job;
  const wick_tokenizer *tokenizer;
  wk_tokens *tokens;
  wk_chars text;
  bool after_stripping_marker;
} writer;

static wk_str trimmed(wk_str text, bool left, bool right) {
  if (left) text = wk_substr(text, wk_spaces_end(text, 0), text.length);
  return right ? wk_substr(text, 0, wk_spaces_start(text, text.length)) : text;
}

static void put_text(writer *w, const char *text) { wk_add_chars(w->job, &w->text, wk_str_of(text)); }

// NULL ends the text with no marker.
static void put_marker(writer *w, const wk_added_token *marker) {
  wk_str text = trimmed(wk_str_in(w->text), w->after_stripping_marker, marker && marker->strips_left);
  wk_encode(w->job, w->tokenizer, text, (wk_encoding){.continues = true, .plain = true}, w->tokens);
  w->text.count = 0;
  if (marker) WK_PUSH(w->job, *w->tokens, marker->id);
  w->after_stripping_marker = marker && marker->strips_right;
}

static void begin_turn(writer *w, const char *role) {
  const wk_chat_form *form = w->tokenizer->chat;
  put_marker(w, form->role_start);
  put_text(w, role);
  if (form->role_end) put_marker(w, form->role_end);
  put_text(w, form->syntax->after_role);
}

static void end_turn(writer *w, wk_str message) {
  const wk_chat_form *form = w->tokenizer->chat;
  wk_add_chars(w->job, &w->text, trimmed(message, form->trims, form->trims));
  put_marker(w, form->turn_end);
  put_text(w, form->syntax->after_turn);
}

// As "26 Jul 2024", in any locale.
static const char *todays_date(wk_job *job) {
  struct tm now = {0};
  localtime_r(&(time_t){time(NULL)}, &now);
  return wk_printf(job, "%02d %.3s %d", now.tm_mday,
                   &"JanFebMarAprMayJunJulAugSepOctNovDec"[3 * (size_t)now.tm_mon], 1900 + now.tm_year);
}

void wk_add_chat_opening(wk_job *job, const wick_tokenizer *tokenizer, const char *system, wk_tokens *tokens) {
  const wk_chat_form *form = tokenizer->chat;
  if (form->begin != WK_NO_TOKEN) WK_PUSH(job, *tokens, form->begin);
  if (!system) system = form->default_system;
  if (!system && !form->knowledge_date) return;
  writer w = {job, tokenizer, tokens};
  begin_turn(&w, "system");
  if (form->knowledge_date)
    put_text(&w, wk_printf(job, "Cutting Knowledge Date: %s\nToday Date: %s\n\n", form->knowledge_date,
                           form->today ? form->today : todays_date(job)));
  end_turn(&w, wk_str_of(system ? system : ""));
  put_marker(&w, NULL);
}

void wk_add_chat_turn(wk_job *job, const wick_tokenizer *tokenizer, wk_str message, bool after_reply,
                      wk_tokens *tokens) {
  writer w = {job, tokenizer, tokens};
  if (after_reply) end_turn(&w, wk_str_of(""));
  begin_turn(&w, "user");
  end_turn(&w, message);
  begin_turn(&w, "assistant");
  put_marker(&w, NULL);
}
