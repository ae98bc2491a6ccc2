#include "cli/cli.h"
#include "runtime/checksums.h"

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

// One of the fields of a file's checksums, or 0 if it has none.
static uint32_t checksums_field(wk_cli *cli, const char *path, int at) {
  const wk_mapping *file = wk_read_file(cli, path);
  wk_checksums sums = {0};
  (void)wk_find_checksums(file->data, file->bytes, &sums, NULL); // opening it will say what is wrong
  return wk_checksums_field(&sums, at);
}

// A .ptd that Wick wrote for one of the two models is not given to the other.
static const char *weights_for(wk_cli *cli, const char *model, const char *other) {
  const char *weights = cli->compile.source_weights_path;
  uint32_t crc = weights ? checksums_field(cli, weights, WK_SUMS_CRC_AT) : 0;
  bool is_others = crc != 0 && checksums_field(cli, other, WK_SUMS_WEIGHTS_CRC_AT) == crc &&
                   checksums_field(cli, model, WK_SUMS_WEIGHTS_CRC_AT) == 0;
  return is_others ? NULL : weights;
}

// The flags of a compile are B's.
static const wick_program *open_a(wk_cli *cli) {
  wk_cli *plain = wk_duplicate(cli->job, cli, sizeof *cli);
  plain->compile =
      (wick_compile_options){.source_weights_path = weights_for(cli, cli->words.at[0], cli->words.at[1]),
                             .skip_weight_checksums = cli->compile.skip_weight_checksums,
                             .load_by_copy = cli->compile.load_by_copy};
  plain->calibrate = NULL;
  plain->keep_float.count = 0;
  return wk_open_model(plain, cli->words.at[0], "reference");
}

static void diff(wk_cli *cli) {
  const wick_program *a = open_a(cli);
  cli->compile.source_weights_path = weights_for(cli, cli->words.at[1], cli->words.at[0]);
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
