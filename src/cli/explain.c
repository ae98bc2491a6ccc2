#include "cli/cli.h"

static const wk_flag flags[] = {
    {"output", "FILE", "write the report to a file", wk_take_text, WK_INTO(output), 'o'},
    {"method", "NAME", "explain only this method", wk_take_text, WK_INTO(method)},
    {0},
};

static void explain(wk_cli *cli) {
  const wk_records *records = wk_read_records(cli->job, wk_open_model(cli, cli->words.at[0], NULL));
  wk_report report = wk_explain(records, cli->method);
  wk_output_file *file = cli->output ? wk_begin_file(cli, cli->output) : NULL;
  (cli->json ? wk_print_json : wk_print_explanation)(report, file ? file->stream : stdout);
  if (file) wk_end_file(cli, file);
}

const wk_command wk_explain_command = {
    "explain",
    "MODEL [FLAG...]",
    "List the operators that the target did not take, each with its reason.",
    1,
    1,
    {flags, wk_json_flags, wk_target_flags, wk_quantise_flags, wk_image_flags, wk_weights_flags},
    explain,
};
