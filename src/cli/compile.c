#include <sys/stat.h>

#include "cli/cli.h"

static const wk_flag flags[] = {
    {"output", "OUT.pte", "the program to write", wk_take_text, WK_INTO(output), 'o'},
    {"strict", NULL, "fail if any operator is left off the target", wk_take_switch, WK_INTO(compile.strict)},
    {"strip", NULL, "leave source paths and text out of the file", wk_take_switch, WK_INTO(compile.strip)},
    {"small", NULL, "prefer a small file to the last of the speed", wk_take_switch, WK_INTO(compile.small)},
    {"channels-last", NULL, "take and give 4-d tensors as [batch, height, width, channel]", wk_take_switch,
     WK_INTO(compile.channels_last)},
    {"dump", "DIR", "write the graph as text after each stage", wk_take_text, WK_INTO(compile.dump_dir)},
    {"weights", "FILE.ptd", "write the weights to a file of their own", wk_take_text,
     WK_INTO(compile.weights_path)},
    {"source-weights", "FILE.ptd", "the weights of a MODEL that is itself a .pte", wk_take_text,
     WK_INTO(compile.source_weights_path)},
    {0},
};

static wick_method_source *further_methods(wk_cli *cli) {
  wick_method_source *methods = WK_ARRAY(cli->job, wick_method_source, cli->words.count);
  for (size_t i = 1; i < cli->words.count; i++) {
    const char *word = cli->words.at[i], *equals = strchr(word, '=');
    if (!equals || equals == word || !equals[1])
      wk_misuse(cli, "a further method is written as METHOD=FILE, not '%s'", word);
    methods[i - 1] = (wick_method_source){wk_duplicate(cli->job, word, (size_t)(equals - word)), equals + 1};
  }
  return methods;
}

// The size of a regular file, else -1.
static double size_of(const char *path) {
  struct stat facts;
  return path && stat(path, &facts) == 0 && S_ISREG(facts.st_mode) ? (double)facts.st_size : -1;
}

static void print_summary(wk_cli *cli, double seconds) {
  const char *weights = cli->compile.weights_path;
  double size = size_of(cli->output), weights_size = size_of(weights);
  if (size < 0) return; // a pipe or a device cannot be read back
  const wk_records *records = wk_read_records(cli->job, wk_open_as_it_is(cli, cli->output));
  printf("Wrote %s (%s)", cli->output, wk_bytes_text(cli->job, size));
  if (weights_size >= 0) printf(" and %s (%s)", weights, wk_bytes_text(cli->job, weights_size));
  printf(" for %s in %.2f s\n", records->target, seconds);
  wk_print_summary(records, stdout);
  wk_print_quantisation(wk_report_quantisation(records), weights ? size + weights_size : size, stdout);
}

static void compile(wk_cli *cli) {
  wick_compile_options options = wk_options_for_compile(cli, further_methods(cli), cli->words.count - 1);
  if (!cli->output) wk_misuse(cli, "compile needs -o OUT.pte");
  double start = wk_now_ms();
  wk_check(cli->job, wick_compile(cli->words.at[0], cli->output, &options, wk_job_error(cli->job)));
  wk_clear_progress();
  print_summary(cli, (wk_now_ms() - start) / 1e3);
}

const wk_command wk_compile_command = {
    "compile",
    "MODEL -o OUT.pte [METHOD=OTHER.pt2 ...] [FLAG...]",
    "Compile a .pt2, or a .pte that ExecuTorch wrote, to a .pte.",
    1,
    SIZE_MAX,
    {flags, wk_target_flags, wk_quantise_flags, wk_image_flags},
    compile,
};
