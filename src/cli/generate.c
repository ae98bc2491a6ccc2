#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "llm/tokenizer.h"

static void take_stop_token(wk_cli *cli, const wk_flag *flag, const char *text) {
  (void)flag;
  WK_PUSH(cli->job, cli->text.stop_tokens, text);
}

static void take_top_p(wk_cli *cli, const wk_flag *flag, const char *text) {
  wk_take_amount(cli, flag, text);
  if (cli->text.top_p == 0 || cli->text.top_p > 1)
    wk_misuse(cli, "--top-p needs a number above 0 and at most 1, not '%s'", text);
}

static const wk_flag flags[] = {
    {"tokenizer", "FILE", "the model's tokenizer.json (default: the one beside the model)", wk_take_text,
     WK_INTO(text.tokenizer)},
    {"prompt", "TEXT", "the text to continue; in a chat, the only message", wk_take_text, WK_INTO(text.prompt)},
    {"prompt-file", "FILE", "the same from a file", wk_take_text, WK_INTO(text.prompt_file)},
    {"chat", NULL, "answer each line of the standard input, in one conversation", wk_take_switch,
     WK_INTO(text.chat)},
    {"system", "TEXT", "a chat's system prompt (default: the chat template's)", wk_take_text,
     WK_INTO(text.system)},
    {"max-tokens", "N", "the most tokens of a reply (default: until the context is full)", wk_take_count,
     WK_INTO(text.max_tokens)},
    {"temperature", "T", "sample at this temperature, from --seed (default: 0, the most likely token)",
     wk_take_amount, WK_INTO(text.temperature)},
    {"top-k", "K", "sample among the K most likely tokens", wk_take_whole, WK_INTO(text.top_k)},
    {"top-p", "P", "sample among the most likely tokens that add up to P", take_top_p, WK_INTO(text.top_p)},
    {"stop-token", "ID|TOKEN", "end a reply at this token; repeatable (default: config.json's eos_token_id)",
     take_stop_token},
    {"ignore-eos", NULL, "go on past stop tokens", wk_take_switch, WK_INTO(text.ignore_eos)},
    {"context", "N", "the most tokens in all (default: what the model's cache holds)", wk_take_count,
     WK_INTO(text.context)},
    {"chunk", "N", "the most tokens of a prompt to run at once (default: 256)", wk_take_count,
     WK_INTO(text.chunk)},
    {0},
};

// ---- Replies ----

typedef struct {
  wk_cli *cli;
  wick_conversation *conversation;
  wick_generate_options options;
  bool at_terminal; // someone is typing the messages
  size_t printed; // bytes of this reply
} session;

static bool print_token(void *user, int32_t token, const char *text, size_t length) {
  (void)token;
  session *s = user;
  s->printed += length;
  return fwrite(text, 1, length, stdout) == length && fflush(stdout) == 0;
}

static void print_json(wk_job *job, const wick_reply *reply) {
  wk_report report = wk_report_reply(job, reply);
  wk_add_real(report, "peak_rss_mb", wk_peak_resident_mb(job));
  puts(wk_report_json(report, false));
}

// Whether the conversation can go on.
static bool answer(session *s, wk_str prompt) {
  wk_job *job = s->cli->job;
  const wick_reply *reply;
  s->printed = 0;
  wk_catch_control_c(false);
  wick_status status =
      wick_generate(s->conversation, prompt.at, prompt.length, &s->options, &reply, wk_job_error(job));
  if (s->at_terminal && (status == WICK_BAD_INPUT || status == WICK_OUT_OF_RANGE)) {
    wk_print_note(NULL, wk_job_error(job)->text);
    return true;
  }
  if (status != WICK_OK && s->printed > 0) putchar('\n');
  wk_check(job, status);
  if (s->cli->json) {
    print_json(job, reply);
  } else {
    print_token(s, WK_NO_TOKEN, reply->text + s->printed, reply->text_length - s->printed);
    putchar('\n');
  }
  if (fflush(stdout) != 0 || ferror(stdout)) return false;
  if (reply->stop != WICK_STOP_CONTEXT_FULL) return true;
  wk_print_note(NULL,
                wk_printf(job, "stopped because the model's context of %zu tokens is full", reply->context));
  return false;
}

static void free_line(void *line) { free(*(char **)line); }

// At a terminal, Ctrl-C ends a reply and the chat goes on. Between replies, it ends the chat.
static void chat(session *s) {
  wk_job *job = s->cli->job;
  s->at_terminal = isatty(STDIN_FILENO);
  char **line = WK_NEW(job, char *);
  wk_defer(job, free_line, (void *)line);
  size_t capacity = 0;
  for (bool goes_on = true; goes_on;) {
    if (s->at_terminal) wk_forget_interrupt();
    wk_catch_control_c(true);
    if (s->at_terminal) fputs("> ", stderr);
    ssize_t got = wk_is_interrupted(NULL) ? -1 : getline(line, &capacity, stdin);
    if (got < 0 && ferror(stdin) && !wk_is_interrupted(NULL))
      wk_stop(job, WICK_IO_FAILED, "cannot read the standard input: %s", strerror(errno));
    if (got < 0 && s->at_terminal) fputs("\n", stderr);
    if (got < 0 || wk_is_interrupted(NULL)) return;
    wk_str message = {*line, (size_t)got};
    while (message.length > 0 &&
           (message.at[message.length - 1] == '\n' || message.at[message.length - 1] == '\r'))
      message.length--;
    goes_on = message.length == 0 || answer(s, message);
  }
}

// ---- Setting up ----

static void check_usage(wk_cli *cli) {
  const wk_text_flags *f = &cli->text;
  if (f->prompt && f->prompt_file) wk_misuse(cli, "give --prompt or --prompt-file, not both");
  if (!f->prompt && !f->prompt_file && !f->chat) wk_misuse(cli, "generate needs --prompt TEXT, or --chat");
  if (f->system && !f->chat) wk_misuse(cli, "--system needs --chat");
  if (f->temperature == 0 && (f->top_k > 0 || f->top_p > 0))
    wk_print_note(
        NULL, "without a --temperature above 0 the most likely token is taken, whatever --top-k or --top-p");
}

static void close_tokenizer(void *tokenizer) { wick_tokenizer_close(tokenizer); }
static void close_conversation(void *conversation) { wick_conversation_close(conversation); }

static wick_tokenizer *open_tokenizer(wk_cli *cli) {
  const char *path = cli->text.tokenizer;
  if (!path) path = wk_reader_beside(&(wk_reader){cli->job, .path = cli->words.at[0]}, "tokenizer.json").path;
  if (!path) wk_misuse(cli, "generate needs --tokenizer FILE, as there is no tokenizer.json beside the model");
  wick_tokenizer *tokenizer;
  wk_check(cli->job, wick_tokenizer_open(path, &tokenizer, wk_job_error(cli->job)));
  wk_defer(cli->job, close_tokenizer, tokenizer);
  return tokenizer;
}

static const int32_t *stop_tokens(wk_cli *cli, const wick_tokenizer *tokenizer) {
  wk_words names = cli->text.stop_tokens;
  int32_t *ids = WK_ARRAY(cli->job, int32_t, names.count);
  for (size_t i = 0; i < names.count; i++) {
    wick_value number = wk_parse_literal(names.at[i]);
    bool is_id = number.kind == WICK_KIND_INT && number.i >= 0 && number.i <= INT32_MAX;
    ids[i] = is_id ? (int32_t)number.i : wk_token_named(tokenizer, wk_str_of(names.at[i]));
    if (ids[i] == WK_NO_TOKEN)
      wk_stop(cli->job, WICK_BAD_INPUT, "--stop-token '%s' is neither an id nor a token of the tokeniser",
              names.at[i]);
  }
  return ids;
}

static wick_conversation *open_conversation(wk_cli *cli, const wick_tokenizer *tokenizer) {
  const wk_text_flags *f = &cli->text;
  wick_method_options method_options = wk_options_for_method(cli);
  wick_conversation_options options = {.size = sizeof options,
                                       .method = cli->method,
                                       .method_options = &method_options,
                                       .chat = f->chat,
                                       .system_prompt = f->system,
                                       .context = (size_t)f->context,
                                       .chunk = (size_t)f->chunk,
                                       .seed = (uint64_t)cli->seed};
  const wick_program *program = wk_open_model(cli, cli->words.at[0], NULL);
  wick_conversation *conversation;
  wk_check(cli->job,
           wick_conversation_open(program, tokenizer, &options, &conversation, wk_job_error(cli->job)));
  wk_defer(cli->job, close_conversation, conversation);
  return conversation;
}

static void generate(wk_cli *cli) {
  const wk_text_flags *f = &cli->text;
  check_usage(cli);
  const wk_mapping *file = f->prompt_file ? wk_read_file(cli, f->prompt_file) : NULL;
  // The tokeniser goes first: the memory that parsing it takes is given back before the weights come in.
  const wick_tokenizer *tokenizer = open_tokenizer(cli);
  session s = {cli};
  s.options = (wick_generate_options){.size = sizeof s.options,
                                      .max_tokens = (size_t)f->max_tokens,
                                      .temperature = f->temperature,
                                      .top_k = (size_t)f->top_k,
                                      .top_p = f->top_p,
                                      .stop_tokens = stop_tokens(cli, tokenizer),
                                      .stop_token_count = f->stop_tokens.count,
                                      .ignore_stop_tokens = f->ignore_eos,
                                      .on_token = cli->json ? NULL : print_token,
                                      .is_cancelled = wk_is_interrupted,
                                      .user = &s};
  if (!f->chat && !f->ignore_eos && f->stop_tokens.count == 0 && tokenizer->stops.count == 0)
    wk_print_note(NULL, "no config.json beside the tokeniser names a stop token (try --stop-token)");
  s.conversation = open_conversation(cli, tokenizer);
  if (file)
    answer(&s, (wk_str){file->data, file->bytes});
  else if (f->prompt)
    answer(&s, wk_str_of(f->prompt));
  else
    chat(&s);
}

const wk_command wk_generate_command = {
    "generate",
    "MODEL --tokenizer tokenizer.json (--prompt TEXT | --chat) [FLAG...]",
    "Continue a text, or hold a chat, with a language model.",
    1,
    1,
    {flags, wk_json_flags, wk_load_flags, wk_target_flags, wk_weights_flags},
    generate,
};
