// Asks a chat model each question on the command line, and streams its answers:
//   generate MODEL tokenizer.json "What is the capital of France?" "And of Spain?"
#include <stdio.h>
#include <string.h>

#include "wick/wick.h"

static bool print(void *user, int32_t token, const char *text, size_t length) {
  (void)user, (void)token;
  return fwrite(text, 1, length, stdout) == length && fflush(stdout) == 0;
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fputs("Usage: generate MODEL tokenizer.json QUESTION...\n", stderr);
    return 2;
  }
  wick_tokenizer *tokenizer = NULL;
  wick_program *program = NULL;
  wick_conversation *conversation = NULL;
  wick_conversation_options chat = {.size = sizeof chat, .chat = true};
  wick_generate_options options = {.size = sizeof options, .max_tokens = 64, .on_token = print};
  wick_error error;
  bool failed = wick_tokenizer_open(argv[2], &tokenizer, &error) ||
                wick_compile_and_open(argv[1], NULL, &program, &error) ||
                wick_conversation_open(program, tokenizer, &chat, &conversation, &error);
  for (int i = 3; i < argc && !failed; i++) {
    failed = wick_generate(conversation, argv[i], strlen(argv[i]), &options, NULL, &error);
    putchar('\n');
  }
  if (failed) fprintf(stderr, "%s\n", error.text);
  wick_conversation_close(conversation);
  wick_program_close(program);
  wick_tokenizer_close(tokenizer);
  return failed;
}
