// --calibrate DIR: finds the samples, and reads each when the compiler asks for it.
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "inspect/inputs.h"

typedef struct {
  wick_sample sample;
  wk_words files;
} sample_files;

struct wk_samples {
  WK_VEC(sample_files) list;
  wk_input_copies held; // the sample that was read last
  bool has_read; // what is noted of the first sample is not repeated for the rest
};

static bool is_folder(const char *path) {
  struct stat facts;
  return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

// Its entries that are not hidden, with call2 before call10.
static wk_words names_in(wk_job *job, const char *folder) {
  struct dirent **entries;
  int count = scandir(folder, &entries, NULL, versionsort);
  if (count < 0) wk_stop(job, WICK_IO_FAILED, "cannot read the folder %s: %s", folder, strerror(errno));
  wk_defer(job, free, (void *)entries);
  wk_words names = {0};
  for (int i = 0; i < count; i++) {
    wk_defer(job, free, entries[i]);
    if (entries[i]->d_name[0] != '.') WK_PUSH(job, names, entries[i]->d_name);
  }
  return names;
}

static bool has_suffix(const char *name, const char *suffix) {
  const char *dot = strrchr(name, '.');
  return dot && strcasecmp(dot, suffix) == 0;
}

static wk_words inputs_in(wk_job *job, const char *folder) {
  wk_words names = names_in(job, folder), files = {0};
  for (size_t i = 0; i < names.count; i++)
    if (strncmp(names.at[i], "in", strlen("in")) == 0 && has_suffix(names.at[i], ".npy"))
      WK_PUSH(job, files, wk_printf(job, "%s/%s", folder, names.at[i]));
  return files;
}

// Returns whether the folder has any calls.
static bool add_calls(wk_cli *cli, const char *folder, const char *method) {
  wk_words names = names_in(cli->job, folder);
  size_t before = cli->samples->list.count;
  for (size_t i = 0; i < names.count; i++) {
    const char *path = wk_printf(cli->job, "%s/%s", folder, names.at[i]);
    if (strncmp(names.at[i], "call", strlen("call")) == 0 && is_folder(path))
      WK_PUSH(cli->job, cli->samples->list, (sample_files){{path, method}, inputs_in(cli->job, path)});
  }
  return cli->samples->list.count > before;
}

static bool is_method(const wick_compile_options *options, const char *name) {
  for (size_t i = 0; i < options->method_count; i++)
    if (strcmp(options->methods[i].name, name) == 0) return true;
  return false;
}

// Each image or array is a call with one input. Images are often kept in a folder for each class.
static void add_files(wk_cli *cli, const wick_compile_options *options, const char *folder, const char *method,
                      bool is_top) {
  wk_words names = names_in(cli->job, folder);
  for (size_t i = 0; i < names.count; i++) {
    const char *name = names.at[i], *path = wk_printf(cli->job, "%s/%s", folder, name);
    if (is_folder(path)) {
      if (is_top && !is_method(options, name)) add_files(cli, options, path, method, false);
    } else if (has_suffix(name, ".png") || has_suffix(name, ".jpg") || has_suffix(name, ".jpeg") ||
               (is_top && has_suffix(name, ".npy"))) {
      sample_files found = {{path, method}};
      WK_PUSH(cli->job, found.files, path);
      WK_PUSH(cli->job, cli->samples->list, found);
    }
  }
}

static void add_samples(wk_cli *cli, const wick_compile_options *options, const char *folder,
                        const char *method) {
  if (!add_calls(cli, folder, method)) add_files(cli, options, folder, method, true);
}

typedef struct {
  wk_cli *cli;
  size_t index;
  const wick_method *method;
  wick_value *inputs;
} loading;

// A job of its own, so that what reading takes is freed with each sample.
static void read_sample(wk_job *job, void *user) {
  const loading *l = user;
  struct wk_samples *samples = l->cli->samples;
  wk_cli reader = *l->cli;
  reader.job = job;
  reader.words = samples->list.at[l->index].files;
  reader.quiet = samples->has_read;
  wk_invocation read = wk_read_inputs(&reader, (wick_method *)l->method, 0, reader.words.count);
  wk_copy_inputs(&samples->held, l->inputs, read.inputs, read.input_count);
  samples->has_read = true;
}

static wick_status load_sample(void *cli, size_t index, const wick_method *method, wick_value *inputs,
                               wick_error *error) {
  return wk_run_job(read_sample, &(loading){cli, index, method, inputs}, error);
}

void wk_find_samples(wk_cli *cli, wick_compile_options *options) {
  wk_job *job = cli->job;
  cli->samples = WK_NEW(job, struct wk_samples);
  cli->samples->held.job = job;
  add_samples(cli, options, cli->calibrate, NULL);
  for (size_t i = 0; i < options->method_count; i++) {
    const char *method = options->methods[i].name, *folder = wk_printf(job, "%s/%s", cli->calibrate, method);
    if (is_folder(folder)) add_samples(cli, options, folder, method);
  }
  size_t count = cli->samples->list.count;
  if (count == 0)
    wk_stop(
        job, WICK_BAD_INPUT,
        "%s holds no samples; --calibrate needs folders call0, call1, ... of in0.npy, in1.npy, ..., or PNG, "
        "JPEG or .npy files",
        cli->calibrate);
  wick_sample *samples = WK_ARRAY(job, wick_sample, count);
  for (size_t i = 0; i < count; i++) samples[i] = cli->samples->list.at[i].sample;
  options->samples = samples;
  options->sample_count = count;
  options->load_sample = load_sample;
  options->user = cli;
}
