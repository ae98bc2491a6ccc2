#include "cli/cli.h"

static const wk_flag flags[] = {
    {"trace", "FILE", "also write a trace that Perfetto opens", wk_take_text, WK_INTO(trace)},
    {"etdump", "FILE", "also write an ETDump for ExecuTorch's Inspector", wk_take_text, WK_INTO(etdump)},
    {"html", "FILE", "also write a page with the graph and the times", wk_take_text, WK_INTO(html)},
    {0},
};

static void save_events(wk_cli *cli, const char *path, const wk_profile *profile,
                        void (*write)(wk_job *job, const wk_profile *profile, FILE *out)) {
  if (!path) return;
  wk_output_file *file = wk_begin_file(cli, path);
  write(cli->job, profile, file->stream);
  wk_end_file(cli, file);
  if (profile->events.count == WK_MAX_EVENTS)
    wk_print_note(NULL, wk_printf(cli->job, "%s has only the run's first %d events", path, WK_MAX_EVENTS));
}

static wk_profile estimate(wk_cli *cli, const wk_trail *trail) {
  if (cli->trace || cli->etdump)
    wk_misuse(cli, "--trace and --etdump need a run, and an NPU's profile is an estimate");
  return wk_estimate_profile(cli->job, trail);
}

static wk_profile measure(wk_cli *cli, const wick_program *program, const wk_trail *trail) {
  wk_invocation invocation = wk_read_inputs(cli, wk_open_method(cli, program), 1, cli->words.count);
  return wk_measure_profile(cli->job, trail, &invocation, cli->seconds);
}

static void profile(wk_cli *cli) {
  wk_job *job = cli->job;
  const wick_program *program = wk_open_model(cli, cli->words.at[0], NULL);
  const wk_records *records = wk_read_records(job, program);
  const wk_trail *trail = wk_trail_named(records, cli->method);
  wk_profile measured = wk_has_estimates(trail) ? estimate(cli, trail) : measure(cli, program, trail);
  wk_report report = wk_report_profile(job, &measured);
  save_events(cli, cli->trace, &measured, wk_write_trace);
  save_events(cli, cli->etdump, &measured, wk_write_etdump);
  if (cli->html) wk_save_page(cli, cli->words.at[0], records, trail->name, report, (wk_report){0});
  if (cli->json)
    wk_print_json(report, stdout);
  else
    wk_print_profile(report, (size_t)cli->rows, stdout);
}

const wk_command wk_profile_command = {
    "profile",
    "MODEL INPUT... [FLAG...]",
    "Show where a run's time goes, by source line, module and step.",
    1,
    SIZE_MAX,
    {flags, wk_json_flags, wk_rows_flags, wk_seconds_flags, wk_load_flags, wk_image_flags, wk_target_flags,
     wk_quantise_flags, wk_weights_flags},
    profile,
};
