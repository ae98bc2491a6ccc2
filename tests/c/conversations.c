// The C API for text. tests/python/test_generate.py runs this with a model and a tokeniser that it has made.
#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "support/check.h"

enum { TALKERS = 3, TURNS = 3, REPLY = 8 };
static const char *const prompts[TALKERS] = {"the quick brown fox", "over a lazy dog", "42 words"};

static wick_program *program;
static wick_tokenizer *tokenizer;

typedef struct {
  int index;
  wick_conversation *conversation;
  int32_t said[TURNS * REPLY];
  size_t count;
} talker;

static talker open_talker(int index) {
  talker t = {index};
  wick_conversation_options options = {.size = sizeof options, .chunk = 2, .seed = (uint64_t)index};
  assert_int_equal(wick_conversation_open(program, tokenizer, &options, &t.conversation, NULL), WICK_OK);
  return t;
}

static bool record(void *user, int32_t token, const char *text, size_t length) {
  (void)text, (void)length;
  talker *t = user;
  t->said[t->count++] = token;
  return true;
}

static wick_generate_options options_for(talker *t) {
  return (wick_generate_options){
      sizeof(wick_generate_options), REPLY, 0.5, .ignore_stop_tokens = true, .on_token = record, .user = t};
}

static wick_status say(talker *t, const char *prompt, wick_generate_options options, const wick_reply **reply) {
  return wick_generate(t->conversation, prompt, strlen(prompt), &options, reply, NULL);
}

static void take_turn(talker *t) { say(t, prompts[t->index], options_for(t), NULL); }

static void *take_all_turns(void *t) {
  for (int turn = 0; turn < TURNS; turn++) take_turn(t);
  return NULL;
}

// Its first `count` tokens must be those of a conversation that ran alone and undisturbed. Closes it.
static void expect_as_if_alone(talker *t, size_t count) {
  talker alone = open_talker(t->index);
  take_all_turns(&alone);
  assert_int_equal(t->count, count);
  assert_memory_equal(t->said, alone.said, count * sizeof *t->said);
  wick_conversation_close(alone.conversation);
  wick_conversation_close(t->conversation);
}

static void conversations_take_turns_on_one_program(void **state) {
  (void)state;
  talker talkers[TALKERS];
  for (int i = 0; i < TALKERS; i++) talkers[i] = open_talker(i);
  for (int turn = 0; turn < TURNS * TALKERS; turn++) take_turn(&talkers[turn % TALKERS]);
  assert_memory_not_equal(talkers[0].said, talkers[1].said, sizeof talkers[0].said);
  for (int i = 0; i < TALKERS; i++) expect_as_if_alone(&talkers[i], WK_COUNT(talkers[i].said));
}

static void conversations_run_on_threads(void **state) {
  (void)state;
  talker talkers[TALKERS];
  pthread_t threads[TALKERS];
  for (int i = 0; i < TALKERS; i++) talkers[i] = open_talker(i);
  for (int i = 0; i < TALKERS; i++)
    assert_int_equal(pthread_create(&threads[i], NULL, take_all_turns, &talkers[i]), 0);
  for (int i = 0; i < TALKERS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < TALKERS; i++) expect_as_if_alone(&talkers[i], WK_COUNT(talkers[i].said));
}

static void a_reset_forgets_everything(void **state) {
  (void)state;
  talker t = open_talker(1);
  assert_int_equal(say(&t, "something else entirely", options_for(&t), NULL), WICK_OK);
  wick_conversation_reset(t.conversation);
  t.count = 0;
  take_turn(&t);
  expect_as_if_alone(&t, REPLY);
}

static void a_refusal_changes_nothing(void **state) {
  (void)state;
  talker t = open_talker(0);
  char digits[2000] = {0};
  memset(digits, '7', sizeof digits - 1);
  wick_generate_options cold = options_for(&t), wide = cold, unknown = cold;
  cold.temperature = -1;
  wide.top_p = 2;
  unknown.stop_tokens = &(int32_t){INT32_MAX};
  unknown.stop_token_count = 1;
  assert_int_equal(say(&t, "", options_for(&t), NULL), WICK_BAD_INPUT);
  take_turn(&t);
  assert_int_equal(say(&t, digits, options_for(&t), NULL), WICK_OUT_OF_RANGE);
  assert_int_equal(say(&t, "\xff", options_for(&t), NULL), WICK_BAD_INPUT);
  assert_int_equal(say(&t, "a", cold, NULL), WICK_OUT_OF_RANGE);
  assert_int_equal(say(&t, "a", wide, NULL), WICK_OUT_OF_RANGE);
  assert_int_equal(say(&t, "a", unknown, NULL), WICK_OUT_OF_RANGE);
  take_turn(&t);
  expect_as_if_alone(&t, 2 * (size_t)REPLY);
}

static bool after_one_run(void *runs) { return ++*(int *)runs > 1; }

static bool record_three(void *user, int32_t token, const char *text, size_t length) {
  return record(user, token, text, length) && ((talker *)user)->count < 3;
}

static void a_cancelled_text_can_be_continued(void **state) {
  (void)state;
  talker t = open_talker(0);
  const wick_reply *reply;
  int runs = 0;
  wick_generate_options options = {.size = sizeof options, .is_cancelled = after_one_run, .user = &runs};
  assert_int_equal(say(&t, prompts[0], options, &reply), WICK_OK);
  assert_true(reply->stop == WICK_STOP_CANCELLED && reply->token_count == 0);
  options = options_for(&t);
  options.on_token = record_three;
  assert_int_equal(say(&t, "", options, &reply), WICK_OK);
  assert_true(reply->stop == WICK_STOP_CANCELLED && reply->token_count == 3);
  options = options_for(&t);
  options.max_tokens = REPLY - 3;
  assert_int_equal(say(&t, "", options, &reply), WICK_OK);
  assert_int_equal(reply->stop, WICK_STOP_MAX_TOKENS);
  expect_as_if_alone(&t, REPLY);
}

static void too_little_room_gives_the_size(void **state) {
  (void)state;
  int32_t tokens[8];
  char text[4];
  size_t count, length;
  assert_int_equal(wick_tokenize(tokenizer, "123", 3, NULL, 0, &count, NULL), WICK_OUT_OF_RANGE);
  assert_int_equal(count, 3);
  assert_int_equal(wick_tokenize(tokenizer, "123", 3, tokens, count, &count, NULL), WICK_OK);
  assert_int_equal(wick_detokenize(tokenizer, tokens, count, text, 3, &length, NULL), WICK_OUT_OF_RANGE);
  assert_int_equal(wick_detokenize(tokenizer, tokens, count, text, length + 1, &length, NULL), WICK_OK);
  assert_string_equal(text, "123");
}

int main(int argc, char **argv) {
  if (argc != 3 || wick_program_open(argv[1], NULL, &program, NULL) ||
      wick_tokenizer_open(argv[2], &tokenizer, NULL))
    return 2;
  const struct CMUnitTest tests[] = {cmocka_unit_test(conversations_take_turns_on_one_program),
                                     cmocka_unit_test(conversations_run_on_threads),
                                     cmocka_unit_test(a_reset_forgets_everything),
                                     cmocka_unit_test(a_refusal_changes_nothing),
                                     cmocka_unit_test(a_cancelled_text_can_be_continued),
                                     cmocka_unit_test(too_little_room_gives_the_size)};
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  wick_tokenizer_close(tokenizer);
  wick_program_close(program);
  return failures;
}
