#include "cli/cli.h"

static const wk_flag flags[] = {
    {"method", "NAME", "show only this method", wk_take_text, WK_INTO(method)},
    {"instruction", "ID", "show the full trace of one instruction (3) or step (3.12)", wk_take_text,
     WK_INTO(instruction)},
    {"handle", "N", "show the source of a debug handle, such as a stripped file's error gives", wk_take_count,
     WK_INTO(handle)},
    {"html", "FILE", "also write a page with the graph", wk_take_text, WK_INTO(html)},
    {0},
};

static void inspect(wk_cli *cli) {
  if (cli->instruction && cli->handle) wk_misuse(cli, "give --instruction or --handle, not both");
  const char *path = cli->words.at[0];
  bool as_it_is = !cli->compile.target && !cli->compile.quantize && wk_is_program(cli, path);
  const wick_program *program = as_it_is ? wk_open_as_it_is(cli, path) : wk_open_model(cli, path, NULL);
  const wk_records *records = wk_read_records(cli->job, program);
  wk_report report = wk_inspect(records, cli->method);
  if (cli->html) wk_save_page(cli, path, records, cli->method, (wk_report){0}, (wk_report){0});
  bool selects = cli->instruction || cli->handle;
  if (selects) report = wk_select_instructions(report, cli->instruction, cli->handle);
  (cli->json ? wk_print_json : selects ? wk_print_instructions : wk_print_inspection)(report, stdout);
}

const wk_command wk_inspect_command = {
    "inspect",
    "MODEL [FLAG...]",
    "Show a model's inputs, outputs, memory plan, options and instructions.",
    1,
    1,
    {flags, wk_json_flags, wk_target_flags, wk_quantise_flags, wk_image_flags, wk_weights_flags},
    inspect,
};
