// Opens models as the flags ask.
#include <unistd.h>

#include "base/records.h"
#include "cli/cli.h"
#include "host/program.h"

static const double QUIET_MS = 300; // work that ends sooner shows no progress
static const double REDRAW_MS = 50;

static struct {
  double next_ms;
  bool shown;
} progress;

void wk_clear_progress(void) {
  if (progress.shown) fputs("\r\033[K", stderr);
  progress.shown = false;
}

static void print_progress(void *user, const char *stage, double fraction) {
  (void)user;
  double now = wk_now_ms();
  if (now < progress.next_ms) return;
  fprintf(stderr, "\r%3.0f%% %s\033[K", 100 * fraction, stage);
  progress.next_ms = now + REDRAW_MS;
  progress.shown = true;
}

void wk_print_note(void *user, const char *text) {
  (void)user;
  wk_clear_progress();
  fprintf(stderr, "wick: note: %s\n", text);
}

wick_compile_options wk_options_for_compile(wk_cli *cli, const wick_method_source *methods,
                                            size_t method_count) {
  wick_compile_options options = cli->compile;
  options.size = sizeof options;
  options.bounds = cli->bounds.at;
  options.bound_count = cli->bounds.count;
  options.custom_ops = cli->custom_ops.at;
  options.custom_op_count = cli->custom_ops.count;
  options.methods = methods;
  options.method_count = method_count;
  options.keep_float = cli->keep_float.at;
  options.keep_float_count = cli->keep_float.count;
  options.vela_flags = cli->vela_flags.at;
  options.vela_flag_count = cli->vela_flags.count;
  if (cli->calibrate) wk_find_samples(cli, &options);
  options.is_cancelled = wk_is_interrupted;
  options.on_note = wk_print_note;
  options.on_progress = isatty(STDERR_FILENO) ? print_progress : NULL;
  progress.next_ms = wk_now_ms() + QUIET_MS;
  return options;
}

static void close_program(void *program) { wick_program_close(program); }
static void close_method(void *method) { wick_method_close(method); }

bool wk_is_program(wk_cli *cli, const char *path) {
  const wk_mapping *file = wk_read_file(cli, path);
  return wk_flat_is(file->data, file->bytes, WK_PTE_IDENTIFIER);
}

wick_program *wk_open_model(wk_cli *cli, const char *path, const char *default_target) {
  if (cli->as_is && cli->compile.target) wk_misuse(cli, "give --as-is or --target, not both");
  if (cli->as_is && cli->compile.quantize) wk_misuse(cli, "give --as-is or --quantize, not both");
  if (cli->as_is) return wk_open_as_it_is(cli, path);
  wick_compile_options options = wk_options_for_compile(cli, NULL, 0);
  const char *asked = options.target;
  if (!asked) options.target = default_target;
  wick_program *program = NULL;
  wk_catch_interrupts();
  wk_check(cli->job, wick_compile_and_open(path, &options, &program, wk_job_error(cli->job)));
  wk_defer(cli->job, close_program, program);
  wk_stop_catching_interrupts(cli->job);
  wk_clear_progress();
  wk_flat flat;
  const char *target = wk_flat_string(wk_record_root(program->meta, &flat), WK_META_TARGET);
  if (asked && *target && strcmp(asked, target) != 0)
    wk_stop(cli->job, WICK_BAD_INPUT, "%s is compiled for %s already; --target %s needs the .pt2", path, target,
            asked);
  return program;
}

wick_program *wk_open_as_it_is(wk_cli *cli, const char *path) {
  wick_program *program = NULL;
  wick_program_options options = wk_source_options(&cli->compile);
  if (cli->command == &wk_compile_command) options.weights_path = NULL; // they are its model's
  wk_check(cli->job, wick_program_open(path, &options, &program, wk_job_error(cli->job)));
  wk_defer(cli->job, close_program, program);
  return program;
}

wick_method_options wk_options_for_method(const wk_cli *cli) {
  return (wick_method_options){.size = sizeof(wick_method_options),
                               .options = cli->options.at,
                               .option_count = cli->options.count,
                               .seed = (uint64_t)cli->seed};
}

wick_method *wk_open_method(wk_cli *cli, const wick_program *program) {
  wick_method_options options = wk_options_for_method(cli);
  wick_method *method = NULL;
  wk_check(cli->job, wick_method_open(program, cli->method, &options, &method, wk_job_error(cli->job)));
  wk_defer(cli->job, close_method, method);
  return method;
}
