#include "cli/cli.h"

static const wk_flag flags[] = {
    {"threshold", "DB", "values part below this signal-to-noise ratio (default: 60, or 20 if quantised)",
     wk_take_amount, WK_INTO(threshold)},
    {"target", "T[,T...]", "compile B for this target (default: reference)", wk_take_text,
     WK_INTO(compile.target)},
    {"html", "FILE", "also write a page that plots the error by layer", wk_take_text, WK_INTO(html)},
    {0},
};

// Each run reads the inputs for itself, since a model may write to them.
static wk_build open_build(wk_cli *cli, const wick_program *program, const wk_records *records) {
  wk_invocation invocation = wk_read_inputs(cli, wk_open_method(cli, program), 2, cli->words.count);
  return (wk_build){program, wk_trail_named(records, cli->method), invocation};
}

// The flags of a compile are B's.
static const wick_program *open_a(const wk_cli *cli) {
  wk_cli *plain = wk_duplicate(cli->job, cli, sizeof *cli);
  plain->compile = (wick_compile_options){.source_weights_path = cli->compile.source_weights_path};
  plain->calibrate = NULL;
  plain->keep_float.count = 0;
  return wk_open_model(plain, cli->words.at[0], "reference");
}

static void diff(wk_cli *cli) {
  const wick_program *a = open_a(cli);
  const wick_program *b = wk_open_model(cli, cli->words.at[1], cli->compile.quantize ? NULL : "reference");
  const wk_records *records_a = wk_read_records(cli->job, a), *records_b = wk_read_records(cli->job, b);
  wk_build build_a = open_build(cli, a, records_a), build_b = open_build(cli, b, records_b);
  cli->quiet = true;
  wk_build b_again = open_build(cli, b, records_b);
  if (cli->threshold < 0) cli->threshold = wk_usual_threshold_db(records_a, records_b);
  wk_report report = wk_diff(cli->job, &build_a, &build_b, &b_again, cli->threshold);
  if (cli->html) wk_save_page(cli, cli->words.at[1], records_b, build_b.trail->name, (wk_report){0}, report);
  if (cli->json)
    wk_print_json(report, stdout);
  else
    wk_print_diff(report, (size_t)cli->rows, stdout);
}

const wk_command wk_diff_command = {
    "diff",
    "A B INPUT... [FLAG...]",
    "Name the first line where two builds part. A .pt2 stands for its reference run.",
    2,
    SIZE_MAX,
    {flags, wk_json_flags, wk_rows_flags, wk_load_flags, wk_image_flags, wk_quantise_flags, wk_weights_flags},
    diff,
};
