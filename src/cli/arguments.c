// Parses a command line, and prints a command's help, from its tables of flags.
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <strings.h>

#include "cli/cli.h"

enum { PLAIN_WORD = 1, FIRST_FLAG = 256, HELP_COLUMN = 30 };

typedef WK_VEC(wk_flag) flag_list;

wick_value wk_parse_literal(const char *text) {
  char *end = NULL;
  errno = 0;
  int64_t whole = strtoll(text, &end, 10);
  if (end != text && !*end && errno == 0) return (wick_value){.kind = WICK_KIND_INT, .i = whole};
  double real = strtod(text, &end);
  if (end != text && !*end) return (wick_value){.kind = WICK_KIND_FLOAT, .f = real};
  bool truth = strcasecmp(text, "true") == 0;
  if (truth || strcasecmp(text, "false") == 0) return (wick_value){.kind = WICK_KIND_BOOL, .b = truth};
  return (wick_value){.kind = WICK_KIND_STRING, .s = text};
}

static flag_list flags_of(wk_cli *cli) {
  flag_list flags = {0};
  for (const wk_flag *const *table = cli->command->flags; *table; table++)
    for (const wk_flag *flag = *table; flag->name; flag++) WK_PUSH(cli->job, flags, *flag);
  WK_PUSH(cli->job, flags, (wk_flag){"help", NULL, "show this help", .letter = 'h'});
  return flags;
}

static void print_help(const wk_command *command, flag_list flags) {
  printf("Usage: wick %s %s\n\n%s\n\n", command->name, command->usage, command->summary);
  for (const wk_flag *flag = flags.at; flag < flags.at + flags.count; flag++) {
    int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("  ");
    width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
    printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", flag->help);
  }
}

static const struct option *long_options(wk_job *job, flag_list flags) {
  struct option *options = WK_ARRAY(job, struct option, flags.count + 1);
  for (size_t i = 0; i < flags.count; i++)
    options[i] = (struct option){flags.at[i].name, flags.at[i].value ? required_argument : no_argument, NULL,
                                 FIRST_FLAG + (int)i};
  return options;
}

// The leading "-" keeps words in their place among the flags, which --then depends on.
static const char *short_options(wk_job *job, flag_list flags) {
  const char *letters = "-:";
  for (const wk_flag *flag = flags.at; flag < flags.at + flags.count; flag++)
    if (flag->letter) letters = wk_printf(job, "%s%c%s", letters, flag->letter, flag->value ? ":" : "");
  return letters;
}

static const wk_flag *flag_for(flag_list flags, int code) {
  for (size_t i = 0; i < flags.count; i++)
    if (code == FIRST_FLAG + (int)i || code == flags.at[i].letter) return &flags.at[i];
  return NULL;
}

// getopt takes any unique prefix of a flag, but the next new flag could make that one ambiguous.
static bool is_abbreviated(const char *word, const wk_flag *flag) {
  return word[1] == '-' && strcspn(word + 2, "=") != strlen(flag->name);
}

static void check_word_count(wk_cli *cli) {
  const wk_command *command = cli->command;
  if (cli->words.count < command->least_words)
    wk_misuse(cli, "%s needs %s", command->name, command->least_words > 1 ? "two models" : "a model");
  if (cli->words.count > command->most_words)
    wk_misuse(cli, "unexpected argument '%s'", cli->words.at[command->most_words]);
}

bool wk_parse_arguments(wk_cli *cli, int argc, char **argv) {
  flag_list flags = flags_of(cli);
  const struct option *options = long_options(cli->job, flags);
  const char *letters = short_options(cli->job, flags);
  while (optind < argc) {
    const char *word = argv[optind];
    if (wk_parse_literal(word).kind != WICK_KIND_STRING) { // getopt would take -3 for a flag
      WK_PUSH(cli->job, cli->words, word);
      optind++;
      continue;
    }
    int code = getopt_long(argc, argv, letters, options, NULL);
    if (code == -1) break;
    if (code == PLAIN_WORD) {
      WK_PUSH(cli->job, cli->words, word);
      continue;
    }
    if (code == ':') wk_misuse(cli, "%s needs a value", word);
    const wk_flag *flag = flag_for(flags, code);
    if (!flag || is_abbreviated(word, flag)) wk_misuse(cli, "%s has no flag %s", cli->command->name, word);
    if (!flag->take) {
      print_help(cli->command, flags);
      return false;
    }
    if (flag->value && !*optarg) wk_misuse(cli, "--%s needs a value", flag->name);
    flag->take(cli, flag, optarg);
  }
  while (optind < argc) WK_PUSH(cli->job, cli->words, argv[optind++]); // those after "--"
  check_word_count(cli);
  return true;
}
