// What the commands share. Each runs as a job, so a failure unwinds to main and frees everything.
#pragma once

#include <stddef.h>
#include <stdio.h>

#include "base/tensor.h"
#include "graph/job.h"
#include "host/file.h"
#include "host/image.h"
#include "host/output_file.h"
#include "inspect/inspect.h"
#include "inspect/table.h"

typedef struct {
  double at[WK_IMAGE_MAX_CHANNELS];
  int count; // 0 if not given; 1 serves every channel
} wk_per_channel;

typedef struct {
  int64_t height, width; // with no width, `height` is the length of the shorter side
} wk_image_size;

typedef WK_VEC(const char *) wk_words;

// The flags of `generate`.
typedef struct {
  const char *tokenizer, *prompt, *prompt_file, *system;
  wk_words stop_tokens;
  int64_t max_tokens, top_k, context, chunk;
  double temperature, top_p;
  bool chat, ignore_eos;
} wk_text_flags;

// One command line, parsed.
typedef struct {
  wk_job *job;
  const struct wk_command *command;
  bool quiet; // reading inputs gives no notes
  bool misused; // the failure is one of usage

  wk_words words; // what is not a flag
  WK_VEC(size_t) thens; // where in `words` each further call begins

  wick_compile_options compile;
  WK_VEC(wick_bound) bounds;
  wk_words custom_ops, keep_float, vela_flags;
  const char *calibrate;
  struct wk_samples *samples;

  const char *method;
  WK_VEC(wick_option) options;
  int64_t seed;
  bool as_is;

  wk_image_size resize;
  wk_per_channel mean, deviation;
  bool imagenet;

  wk_text_flags text;

  const char *output, *labels, *html, *trace, *etdump, *instruction, *c_folder, *c_name;
  int64_t top, rows, handle;
  double seconds;
  double threshold; // negative if not given
  bool json;
} wk_cli;

// ---- Flags ----

typedef struct wk_flag wk_flag;
typedef void wk_flag_taker(wk_cli *cli, const wk_flag *flag, const char *text);
struct wk_flag {
  const char *name;
  const char *value; // what the help calls its value; NULL if it takes none
  const char *help;
  wk_flag_taker *take;
  size_t field; // for the takers below, which store in that field of wk_cli
  char letter;
};
#define WK_INTO(member) offsetof(wk_cli, member)
wk_flag_taker wk_take_switch, wk_take_text, wk_take_whole, wk_take_count, wk_take_amount;

// Tables that several commands take. Each ends with an empty row.
extern const wk_flag wk_target_flags[], wk_quantise_flags[], wk_weights_flags[], wk_load_flags[],
    wk_image_flags[], wk_json_flags[], wk_rows_flags[], wk_seconds_flags[];

typedef struct wk_command {
  const char *name;
  const char *usage;
  const char *summary;
  size_t least_words, most_words;
  const wk_flag *flags[10];
  void (*run)(wk_cli *cli);
} wk_command;

extern const wk_command wk_compile_command, wk_run_command, wk_bench_command, wk_inspect_command,
    wk_explain_command, wk_profile_command, wk_diff_command, wk_generate_command;

// Fills `cli` from its command's arguments, or prints that command's help and returns false.
bool wk_parse_arguments(wk_cli *cli, int argc, char **argv);
#define wk_misuse(cli, ...) ((cli)->misused = true, wk_stop((cli)->job, WICK_BAD_INPUT, __VA_ARGS__))
// An int, a float or a bool if `text` spells one, else the string itself.
wick_value wk_parse_literal(const char *text);

// ---- Models ----

void wk_print_note(void *user, const char *text);
// The compile options that the flags ask for, with notes and progress going to the terminal.
wick_compile_options wk_options_for_compile(wk_cli *cli, const wick_method_source *methods,
                                            size_t method_count);
void wk_find_samples(wk_cli *cli, wick_compile_options *options); // those of --calibrate
wick_method_options wk_options_for_method(const wk_cli *cli);
void wk_clear_progress(void);

bool wk_is_program(wk_cli *cli, const char *path); // a .pte
// These close what they open when the command ends. The first compiles what needs it, for --target, else for
// `default_target`, which may be NULL.
wick_program *wk_open_model(wk_cli *cli, const char *path, const char *default_target);
wick_program *wk_open_as_it_is(wk_cli *cli, const char *path);
wick_method *wk_open_method(wk_cli *cli, const wick_program *program);

// ---- Inputs ----

// The method with the inputs that words `first` to `end` name.
wk_invocation wk_read_inputs(wk_cli *cli, wick_method *method, size_t first, size_t end);
// An image file's bytes, sized and laid out for the tensor input `port`.
wk_tensor wk_read_picture(wk_cli *cli, const char *path, const void *file, size_t bytes, const wick_port *port);

// ---- Files ----

wk_mapping *wk_read_file(wk_cli *cli, const char *path); // unmapped when the command ends, if not before
// Stops, naming the file, unless `status` is WICK_OK.
void wk_check_reading(wk_cli *cli, const char *path, wick_status status);
// What is written to the file's stream takes the place of `path` at the end.
wk_output_file *wk_begin_file(wk_cli *cli, const char *path);
void wk_end_file(wk_cli *cli, wk_output_file *file);
// To --html, of the model at `path`.
void wk_save_page(wk_cli *cli, const char *path, const wk_records *records, const char *method,
                  wk_report profile, wk_report diff);

// ---- Interrupts ----

// Between these, SIGINT, SIGTERM and SIGHUP cancel a compile, unless they are ignored. The second stops the job
// if one came.
void wk_catch_interrupts(void);
void wk_stop_catching_interrupts(wk_job *job);
// From now on, Ctrl-C is only noted. It cuts short a wait for input if `reading`, but never a write.
void wk_catch_control_c(bool reading);
bool wk_is_interrupted(void *user);
void wk_forget_interrupt(void);
// If a signal was caught, ends the process by it, as a shell expects.
void wk_end_by_interrupt(void);

// ---- Results ----

wk_words wk_read_labels(wk_cli *cli);
void wk_print_classes(wk_cli *cli, const wick_method *method, wk_words labels);
void wk_print_outputs(const wick_method *method);
