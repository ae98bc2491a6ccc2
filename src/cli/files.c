// The files that commands read and write, given up if the command fails.
#include "cli/cli.h"

static void unmap(void *mapping) { wk_unmap_file(mapping); }
static void abandon(void *file) { wk_output_abandon(file); }

wk_mapping *wk_read_file(wk_cli *cli, const char *path) {
  wk_mapping *mapping = WK_NEW(cli->job, wk_mapping);
  wk_defer(cli->job, unmap, mapping);
  wk_check(cli->job, wk_map_file(path, mapping, wk_job_error(cli->job)));
  return mapping;
}

void wk_check_reading(wk_cli *cli, const char *path, wick_status status) {
  if (status == WICK_OK) return;
  wick_error cause = *wk_job_error(cli->job);
  wk_stop(cli->job, status, "%s: %s", path, cause.text);
}

wk_output_file *wk_begin_file(wk_cli *cli, const char *path) {
  for (size_t i = 0; i < cli->words.count; i++)
    if (wk_is_same_file(path, cli->words.at[i]))
      wk_stop(cli->job, WICK_BAD_INPUT, "the report %s would overwrite an input", path);
  wk_output_file *file = WK_NEW(cli->job, wk_output_file);
  wk_defer(cli->job, abandon, file);
  wk_check(cli->job, wk_output_open(path, file, wk_job_error(cli->job)));
  return file;
}

void wk_end_file(wk_cli *cli, wk_output_file *file) {
  wk_check(cli->job, wk_output_commit(file, wk_job_error(cli->job)));
}

void wk_save_page(wk_cli *cli, const char *path, const wk_records *records, const char *method,
                  wk_report profile, wk_report diff) {
  const char *slash = strrchr(path, '/');
  wk_output_file *file = wk_begin_file(cli, cli->html);
  wk_write_page(records, slash ? slash + 1 : path, method, profile, diff, file->stream);
  wk_end_file(cli, file);
}
