// The report of a language model's reply.
#include "inspect/inspect.h"

static double rate(size_t tokens, double seconds) { return seconds > 0 ? (double)tokens / seconds : 0; }

static void add_ids(wk_report to, const char *key, const int32_t *ids, size_t count) {
  wk_report list = wk_add_array(to, key);
  for (size_t i = 0; i < count; i++) wk_add_int(list, NULL, ids[i]);
}

wk_report wk_report_reply(wk_job *job, const wick_reply *reply) {
  static const char *const stops[] = {[WICK_STOP_TOKEN] = "stop_token",
                                      [WICK_STOP_MAX_TOKENS] = "max_tokens",
                                      [WICK_STOP_CONTEXT_FULL] = "context_full",
                                      [WICK_STOP_CANCELLED] = "interrupted"};
  wk_report report = wk_report_new(job);
  add_ids(report, "prompt_tokens", reply->prompt_tokens, reply->prompt_token_count);
  add_ids(report, "tokens", reply->tokens, reply->token_count);
  wk_add_text_of_length(report, "text", reply->text, reply->text_length);
  wk_add_text(report, "stop", stops[reply->stop]);
  wk_add_int(report, "context", (int64_t)reply->context);
  wk_add_real(report, "prefill_tok_s", rate(reply->prompt_token_count, reply->prefill_seconds));
  // The first token comes from the prefill.
  wk_add_real(report, "decode_tok_s", rate(reply->token_count - 1, reply->decode_seconds));
  return report;
}
