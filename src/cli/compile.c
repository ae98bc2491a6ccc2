#include <sys/stat.h>

#include "cli/cli.h"
#include "compiler/emit_c.h"
#include "runtime/program.h"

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
    {"emit-c", "DIR", "write the program as C for firmware, with a registry of only what it uses", wk_take_text,
     WK_INTO(c_folder)},
    {"c-name", "NAME", "what those files and their symbols are called (model)", wk_take_text, WK_INTO(c_name)},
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

static void write_program(wk_cli *cli, const wick_compile_options *options) {
  double start = wk_now_ms();
  wk_check(cli->job, wick_compile(cli->words.at[0], cli->output, options, wk_job_error(cli->job)));
  wk_clear_progress();
  print_summary(cli, (wk_now_ms() - start) / 1e3);
}

// A .pte is taken as it is, unless a flag asks for what only compiling does.
static const wick_program *program_for_firmware(wk_cli *cli, wick_compile_options *options) {
  const char *model = cli->words.at[0];
  bool asks_for_more = options->target || options->quantize || options->source_weights_path ||
                       options->method_count || options->bound_count || options->strip || options->strict ||
                       options->dump_dir || options->small || options->channels_last || options->int8_io;
  if (wk_is_program(cli, model) && !asks_for_more) {
    const wick_program *program = wk_open_as_it_is(cli, model);
    if (!cli->output) return program;
    wk_output_file *copy = wk_begin_file(cli, cli->output);
    wk_check(cli->job,
             wk_output_write(copy, program->pte.file.data, program->pte.file.bytes, wk_job_error(cli->job)));
    wk_end_file(cli, copy);
    return program;
  }
  if (!options->target) options->target = "cortex-m"; // the cpu backend needs an operating system
  if (!cli->output) return wk_compile_in_memory(cli->job, model, options);
  write_program(cli, options);
  return wk_open_as_it_is(cli, cli->output);
}

static void emit_c(wk_cli *cli, wick_compile_options *options) {
  const char *name = cli->c_name ? cli->c_name : "model";
  if (options->weights_path)
    wk_misuse(cli, "give --weights or --emit-c, not both: firmware has its weights in its program");
  wk_check_c_name(cli->job, name);
  const wick_program *program = program_for_firmware(cli, options);
  wk_clear_progress();
  size_t memory = wk_emit_c(cli->job, program, cli->c_folder, name, options);
  printf("Wrote %s/%s.c and %s.h: the program takes %s of flash, and %s of memory on a 32-bit device\n",
         cli->c_folder, name, name, wk_bytes_text(cli->job, (double)program->pte.file.bytes),
         wk_bytes_text(cli->job, (double)memory));
}

static void compile(wk_cli *cli) {
  wick_compile_options options = wk_options_for_compile(cli, further_methods(cli), cli->words.count - 1);
  if (cli->c_name && !cli->c_folder) wk_misuse(cli, "--c-name needs --emit-c DIR");
  wk_catch_interrupts();
  if (cli->c_folder)
    emit_c(cli, &options);
  else if (cli->output)
    write_program(cli, &options);
  else
    wk_misuse(cli, "compile needs -o OUT.pte");
  wk_stop_catching_interrupts(cli->job);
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
