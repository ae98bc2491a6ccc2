#include <errno.h>
#include <signal.h>

#include "cli/cli.h"

enum { EXIT_BAD_INPUT = 1, EXIT_BAD_USAGE = 2 };

static const wk_command *const commands[] = {&wk_compile_command, &wk_run_command,     &wk_bench_command,
                                             &wk_inspect_command, &wk_explain_command, &wk_profile_command,
                                             &wk_diff_command,    &wk_generate_command};

typedef struct {
  wk_cli cli;
  int argc;
  char **argv;
} invocation;

static void print_overview(FILE *out) {
  fputs(
      "Wick compiles a model saved by torch.export.save, and runs it.\n\n"
      "Usage: wick COMMAND ARGUMENT...\n\n",
      out);
  for (size_t i = 0; i < WK_COUNT(commands); i++)
    fprintf(out, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
  fputs("\nSee `wick COMMAND --help` for a command's flags, and `wick --version`.\n", out);
}

static void dispatch(wk_job *job, void *user) {
  invocation *s = user;
  wk_cli *cli = &s->cli;
  cli->job = job;
  const char *name = s->argv[1];
  for (size_t i = 0; i < WK_COUNT(commands); i++)
    if (strcmp(name, commands[i]->name) == 0) cli->command = commands[i];

  if (cli->command) {
    if (wk_parse_arguments(cli, s->argc - 1, s->argv + 1)) cli->command->run(cli);
  } else if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
    print_overview(stdout);
  } else if (strcmp(name, "--version") == 0) {
    puts("wick " WICK_VERSION);
  } else {
    wk_misuse(cli, "there is no command '%s'", name);
  }
  if (fflush(stdout) != 0 || ferror(stdout))
    wk_stop(job, WICK_IO_FAILED, "cannot write the output: %s", strerror(errno));
}

int main(int argc, char **argv) {
  if (argc < 2) {
    print_overview(stderr);
    return EXIT_BAD_USAGE;
  }
  invocation s = {
      .cli = {.top = 5, .rows = WK_USUAL_ROWS, .seconds = 1, .threshold = -1}, .argc = argc, .argv = argv};
  (void)signal(SIGXFSZ, SIG_IGN); // so that a limit on files' size is an error, as a full disk is
  wick_error error = {0};
  if (wk_run_job(dispatch, &s, &error) == WICK_OK) return 0;
  wk_clear_progress();
  fprintf(stderr, "wick: %s\n", wk_is_interrupted(NULL) ? "interrupted" : error.text);
  wk_end_by_interrupt();
  if (!s.cli.misused) return EXIT_BAD_INPUT;
  const wk_command *command = s.cli.command;
  if (command)
    fprintf(stderr, "Usage: wick %s %s\nSee `wick %s --help`.\n", command->name, command->usage, command->name);
  else
    fputs("See `wick --help`.\n", stderr);
  return EXIT_BAD_USAGE;
}
