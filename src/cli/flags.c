// The flags that several commands share, and how their values are read.
#include <math.h>

#include "cli/cli.h"
#include "host/backends.h"

enum { MAX_IMAGE_SIDE = 1 << 16 };

static void *field_of(wk_cli *cli, const wk_flag *flag) { return (char *)cli + flag->field; }

static _Noreturn void refuse(wk_cli *cli, const wk_flag *flag, const char *wanted, const char *text) {
  wk_misuse(cli, "--%s needs %s, not '%s'", flag->name, wanted, text);
}

static int64_t whole_number(wk_cli *cli, const wk_flag *flag, const char *text, int64_t least, int64_t most) {
  wick_value value = wk_parse_literal(text);
  if (value.kind != WICK_KIND_INT || value.i < least)
    refuse(cli, flag, wk_printf(cli->job, "a whole number of %lld or more", (long long)least), text);
  if (value.i > most) refuse(cli, flag, wk_printf(cli->job, "at most %lld", (long long)most), text);
  return value.i;
}

static double real_number(wk_cli *cli, const wk_flag *flag, const char *text) {
  wick_value value = wk_parse_literal(text);
  if (value.kind == WICK_KIND_INT) return (double)value.i;
  if (value.kind != WICK_KIND_FLOAT || !isfinite(value.f)) refuse(cli, flag, "a number", text);
  return value.f;
}

// Ends `text` at its first `separator`, and returns what followed; NULL if it has none.
static char *cut(char *text, char separator) {
  char *at = text ? strchr(text, separator) : NULL;
  if (at) *at++ = '\0';
  return at;
}

void wk_take_switch(wk_cli *cli, const wk_flag *flag, const char *text) {
  (void)text;
  *(bool *)field_of(cli, flag) = true;
}

void wk_take_text(wk_cli *cli, const wk_flag *flag, const char *text) {
  *(const char **)field_of(cli, flag) = text;
}

void wk_take_whole(wk_cli *cli, const wk_flag *flag, const char *text) {
  *(int64_t *)field_of(cli, flag) = whole_number(cli, flag, text, 0, INT64_MAX);
}

void wk_take_count(wk_cli *cli, const wk_flag *flag, const char *text) {
  *(int64_t *)field_of(cli, flag) = whole_number(cli, flag, text, 1, INT64_MAX);
}

void wk_take_amount(wk_cli *cli, const wk_flag *flag, const char *text) {
  double amount = real_number(cli, flag, text);
  if (amount < 0) refuse(cli, flag, "a number of 0 or more", text);
  *(double *)field_of(cli, flag) = amount;
}

static void take_bound(wk_cli *cli, const wk_flag *flag, const char *text) {
  char *input = wk_printf(cli->job, "%s", text);
  char *dim = cut(input, ':');
  const char *max = cut(dim, '=');
  if (!max || !*input) refuse(cli, flag, flag->value, text);
  wick_bound bound = {input, (int32_t)whole_number(cli, flag, dim, 0, INT32_MAX)};
  bound.max = whole_number(cli, flag, max, 0, INT64_MAX);
  WK_PUSH(cli->job, cli->bounds, bound);
}

static void take_another(wk_cli *cli, const wk_flag *flag, const char *text) {
  wk_words *words = field_of(cli, flag);
  WK_PUSH(cli->job, *words, text);
}

// "8" may mean a number or a string, and only the backend's table says which. Loading judges the rest.
static wick_value option_value(const char *backend, const char *key, const char *text) {
  wick_value value = wk_parse_literal(text);
  for (const wick_backend *const *b = wk_all_backends; *b; b++) {
    for (size_t i = 0; i < (*b)->option_count; i++) {
      const wick_option_spec *spec = &(*b)->options[i];
      if (strcmp((*b)->name, backend) != 0 || strcmp(spec->key, key) != 0) continue;
      if (spec->initial.kind == WICK_KIND_STRING) return (wick_value){.kind = WICK_KIND_STRING, .s = text};
      if (spec->initial.kind == WICK_KIND_FLOAT && value.kind == WICK_KIND_INT)
        return (wick_value){.kind = WICK_KIND_FLOAT, .f = (double)value.i};
    }
  }
  return value;
}

static void take_option(wk_cli *cli, const wk_flag *flag, const char *text) {
  char *backend = wk_printf(cli->job, "%s", text);
  const char *value = cut(backend, '=');
  const char *key = cut(backend, '.');
  if (!value || !key) refuse(cli, flag, flag->value, text);
  WK_PUSH(cli->job, cli->options, (wick_option){backend, key, option_value(backend, key, value)});
}

static void take_threads(wk_cli *cli, const wk_flag *flag, const char *text) {
  wick_value threads = {.kind = WICK_KIND_INT, .i = whole_number(cli, flag, text, 1, INT64_MAX)};
  WK_PUSH(cli->job, cli->options, (wick_option){"cpu", "threads", threads});
}

static void take_resize(wk_cli *cli, const wk_flag *flag, const char *text) {
  char *height = wk_printf(cli->job, "%s", text);
  const char *width = cut(height, 'x');
  cli->resize.height = whole_number(cli, flag, height, 1, MAX_IMAGE_SIDE);
  cli->resize.width = width ? whole_number(cli, flag, width, 1, MAX_IMAGE_SIDE) : 0;
}

static void take_per_channel(wk_cli *cli, const wk_flag *flag, const char *text) {
  wk_per_channel *values = field_of(cli, flag);
  values->count = 0;
  for (char *item = wk_printf(cli->job, "%s", text); item;) {
    char *next = cut(item, ',');
    if (values->count == WK_IMAGE_MAX_CHANNELS) refuse(cli, flag, "one number, or one for each channel", text);
    double value = real_number(cli, flag, item);
    if (values == &cli->deviation && value <= 0) refuse(cli, flag, "numbers above 0", text);
    values->at[values->count++] = value;
    item = next;
  }
}

const wk_flag wk_target_flags[] = {
    {"target", "T[,T...]", "compile for these, in order of preference (default: cpu)", wk_take_text,
     WK_INTO(compile.target)},
    {"bound", "INPUT:DIM=MAX", "the largest size of one dimension of an input", take_bound},
    {"custom-op", "SCHEMA", "an operator whose kernel the application registers", take_another,
     WK_INTO(custom_ops)},
    {"memory-mode", "MODE", "an Ethos-U's: Sram_Only, Shared_Sram or Dedicated_Sram", wk_take_text,
     WK_INTO(compile.memory_mode)},
    {"sram", "BYTES", "the most SRAM that an Ethos-U may use", wk_take_count, WK_INTO(compile.sram_bytes)},
    {"vela-flag", "FLAG", "pass this on to Vela, such as --system-config=NAME", take_another,
     WK_INTO(vela_flags)},
    {0},
};

const wk_flag wk_quantise_flags[] = {
    {"quantize", "SCHEME", "int8 (needs --calibrate), int8-dynamic, int4 or float16", wk_take_text,
     WK_INTO(compile.quantize)},
    {"calibrate", "DIR", "samples to calibrate and measure on: call*/in*.npy, or images", wk_take_text,
     WK_INTO(calibrate)},
    {"keep-float", "PATTERN", "leave these modules unquantised, such as 'layer1.*'", take_another,
     WK_INTO(keep_float)},
    {"min-sqnr", "DB", "keep the worst layers in float until every output is this good", wk_take_amount,
     WK_INTO(compile.min_sqnr_db)},
    {"int8-io", NULL, "take and give int8, with no conversion at either end", wk_take_switch,
     WK_INTO(compile.int8_io)},
    {0},
};

const wk_flag wk_weights_flags[] = {
    {"weights", "FILE.ptd", "the file that holds the model's weights", wk_take_text,
     WK_INTO(compile.source_weights_path)},
    {"skip-weight-checksums", NULL, "of a .pte's checksums, check all but the weights'", wk_take_switch,
     WK_INTO(compile.skip_weight_checksums)},
    {"load-by-copy", NULL, "read a .pte into memory, so that it may be overwritten meanwhile", wk_take_switch,
     WK_INTO(compile.load_by_copy)},
    {0},
};

const wk_flag wk_load_flags[] = {
    {"method", "NAME", "the method to call (default: forward)", wk_take_text, WK_INTO(method)},
    {"threads", "N", "threads for the cpu backend (default: the usable cores)", take_threads},
    {"option", "BACKEND.KEY=VALUE", "set a backend's option; `wick inspect` lists them", take_option},
    {"as-is", NULL, "run a .pte that ExecuTorch wrote without compiling it, as a device would", wk_take_switch,
     WK_INTO(as_is)},
    {"seed", "N", "the seed of random operators (default: 0)", wk_take_whole, WK_INTO(seed)},
    {0},
};

const wk_flag wk_image_flags[] = {
    {"resize", "N|HxW", "resize an image's shorter side, or both, before its centre is cropped", take_resize},
    {"mean", "M[,M...]", "subtract from an image's channels, which run from 0 to 1", take_per_channel,
     WK_INTO(mean)},
    {"std", "S[,S...]", "then divide by these deviations", take_per_channel, WK_INTO(deviation)},
    {"imagenet", NULL, "ImageNet's resize, crop, mean and deviation", wk_take_switch, WK_INTO(imagenet)},
    {0},
};

const wk_flag wk_json_flags[] = {{"json", NULL, "print JSON", wk_take_switch, WK_INTO(json)}, {0}};

const wk_flag wk_rows_flags[] = {
    {"rows", "N", "the most rows of a table to print (default: 15)", wk_take_count, WK_INTO(rows)},
    {0},
};

const wk_flag wk_seconds_flags[] = {
    {"seconds", "S", "how long to keep running (default: 1)", wk_take_amount, WK_INTO(seconds)},
    {0},
};
