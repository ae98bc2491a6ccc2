#include "cli/cli.h"
#include "host/bundle.h"
#include "host/npy.h"

static void take_then(wk_cli *cli, const wk_flag *flag, const char *text) {
  (void)flag, (void)text;
  if (cli->words.count == 0) wk_misuse(cli, "--then must follow the model and its first inputs");
  WK_PUSH(cli->job, cli->thens, cli->words.count);
}

static const wk_flag flags[] = {
    {"output", "DIR", "write DIR/call0/out0.npy, out1.npy, ...", wk_take_text, WK_INTO(output), 'o'},
    {"then", NULL, "call the method again, on the inputs that follow", take_then},
    {"labels", "FILE", "print the top classes by name; FILE has one name a line", wk_take_text,
     WK_INTO(labels)},
    {"top", "N", "how many classes to print (default: 5)", wk_take_count, WK_INTO(top)},
    {0},
};

static void write_outputs(wk_job *job, const wick_method *method, const char *folder) {
  wick_error *err = wk_job_error(job);
  wk_check(job, wk_make_folders(folder, err));
  for (size_t i = 0, number = 0; i < wick_output_count(method); i++) {
    wick_value value = wick_output(method, i);
    if (value.kind == WICK_KIND_NONE) continue;
    wk_tensor tensor;
    if (!wk_tensor_of_value(&value, &tensor))
      wk_stop(job, WICK_UNSUPPORTED, "output %zu is a string, which -o cannot write", number);
    wk_check(job, wk_npy_write(wk_printf(job, "%s/out%zu.npy", folder, number++), &tensor, err));
  }
}

// Whether the model is a .bpte that was given no inputs.
static bool ran_stored_tests(wk_cli *cli, const wick_program *program) {
  if (cli->words.count > 1 || cli->output || cli->method) return false;
  wk_job *job = cli->job;
  const wk_mapping *mapping = wk_read_file(cli, cli->words.at[0]);
  wk_bytes file = {mapping->data, mapping->bytes};
  if (!wk_is_bundle(file)) return false;
  wick_method_options options = wk_options_for_method(cli);
  size_t passed;
  wk_check(job, wk_run_bundled_tests(file, program, &options, &passed, wk_job_error(job)));
  printf("%zu stored test%s\n", passed, passed == 1 ? " passes" : "s pass");
  return true;
}

static void run(wk_cli *cli) {
  wk_job *job = cli->job;
  wk_words labels = cli->labels ? wk_read_labels(cli) : (wk_words){0};
  const wick_program *program = wk_open_model(cli, cli->words.at[0], NULL);
  if (ran_stored_tests(cli, program)) return;
  wick_method *method = wk_open_method(cli, program);
  WK_PUSH(job, cli->thens, cli->words.count);
  for (size_t call = 0, first = 1; call < cli->thens.count; first = cli->thens.at[call++]) {
    wk_invocation invocation = wk_read_inputs(cli, method, first, cli->thens.at[call]);
    wk_invoke(job, &invocation);
    if (cli->output) write_outputs(job, method, wk_printf(job, "%s/call%zu", cli->output, call));
    if (cli->output && !cli->labels) continue;
    if (cli->thens.count > 1) printf("call%zu\n", call);
    if (cli->labels)
      wk_print_classes(cli, method, labels);
    else
      wk_print_outputs(method);
  }
}

const wk_command wk_run_command = {
    "run",
    "MODEL INPUT... [--then INPUT...] [FLAG...]",
    "Run a model on .npy files, images or numbers; or a .bpte, given none, on its stored tests.",
    1,
    SIZE_MAX,
    {flags, wk_load_flags, wk_image_flags, wk_target_flags, wk_quantise_flags, wk_weights_flags},
    run,
};
