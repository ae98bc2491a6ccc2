// Turns the words of a command line into a method's inputs.
#include <stdlib.h>
#include <strings.h>

#include "cli/cli.h"
#include "host/npy.h"
#include "inspect/inputs.h"

static wick_value fitted(wk_cli *cli, const char *word, wick_value given, const wick_port *port) {
  const char *note;
  wick_value value = wk_fit_input(cli->job, word, given, port, &note);
  if (note && !cli->quiet) wk_print_note(NULL, note);
  return value;
}

static wick_value from_npy(wk_cli *cli, const char *path, const wk_mapping *file, const wick_port *port) {
  wk_npy array = {0};
  wk_check_reading(cli, path, wk_npy_decode(file->data, file->bytes, &array, wk_job_error(cli->job)));
  const wk_tensor *t = &array.tensor;
  wk_defer(cli->job, free, t->data);
  if (array.is_text) return (wick_value){.kind = WICK_KIND_STRING, .s = t->data};
  return fitted(cli, path, wk_tensor_value(cli->job, t), port);
}

static const char *describe_unread(const wk_mapping *file) {
  static const struct {
    size_t offset;
    const char *magic, *text;
  } kinds[] = {
      {0, "PK", "a zip archive, such as .npz or torch.save writes"},
      {8, "WEBP", "a WebP image"},
      {4, "ftypavi", "an AVIF image"},
      {4, "ftyphei", "a HEIC image"},
      {4, "ftypmif1", "a HEIF image"},
      {0, "GIF8", "a GIF image"},
      {0, "II*", "a TIFF image"},
      {0, "MM", "a TIFF image"},
      {0, "BM", "a BMP image"},
  };
  for (size_t i = 0; i < WK_COUNT(kinds); i++) {
    size_t length = strlen(kinds[i].magic);
    if (file->bytes >= kinds[i].offset + length &&
        memcmp((const char *)file->data + kinds[i].offset, kinds[i].magic, length) == 0)
      return kinds[i].text;
  }
  return file->bytes ? "of an unknown kind" : "empty";
}

static wick_value from_file(wk_cli *cli, const char *path, const wick_port *port) {
  wk_mapping *file = wk_read_file(cli, path);
  wick_value value;
  if (wk_is_npy(file->data, file->bytes)) {
    value = from_npy(cli, path, file, port);
  } else if (wk_is_image(file->data, file->bytes)) {
    wk_tensor picture = wk_read_picture(cli, path, file->data, file->bytes, port);
    value = wk_tensor_value(cli->job, &picture);
  } else {
    wk_stop(cli->job, WICK_BAD_FILE, "%s is %s; input %s takes a .npy file from numpy.save, a PNG or a JPEG",
            path, describe_unread(file), port->name);
  }
  wk_unmap_file(file); // so that it does not count in the peak of memory
  return value;
}

static bool ends_with(const char *text, const char *end) {
  return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static wick_value from_word(wk_cli *cli, const char *word, const wick_port *port) {
  if (port->value.kind == WICK_KIND_STRING && !ends_with(word, ".npy"))
    return (wick_value){.kind = WICK_KIND_STRING, .s = word};
  if (strcasecmp(word, "none") == 0) return (wick_value){.kind = WICK_KIND_NONE};
  wick_value literal = wk_parse_literal(word);
  return literal.kind == WICK_KIND_STRING ? from_file(cli, word, port) : fitted(cli, word, literal, port);
}

static _Noreturn void refuse_count(wk_cli *cli, const wick_method *method, size_t needed, size_t given) {
  wick_error names = {0};
  for (size_t i = 0, n = 0; i < wick_input_count(method); i++) {
    const wick_port *port = wick_input_port(method, i);
    if (port->value.kind == WICK_KIND_NONE) continue;
    n += wk_format(names.text + n, sizeof names.text - n, "%s%s", n ? ", " : ": ", port->name);
  }
  wk_stop(cli->job, WICK_BAD_INPUT, "got %zu input%s, but the model takes %zu%s", given, wk_plural(given),
          needed, names.text);
}

wk_invocation wk_read_inputs(wk_cli *cli, wick_method *method, size_t first, size_t end) {
  size_t count = wick_input_count(method), needed = 0;
  for (size_t i = 0; i < count; i++) needed += wick_input_port(method, i)->value.kind != WICK_KIND_NONE;
  bool all_given = end - first == count; // else those that were None at export are left out
  if (!all_given && end - first != needed) refuse_count(cli, method, needed, end - first);
  wick_value *inputs = WK_ARRAY(cli->job, wick_value, count);
  for (size_t i = 0; i < count; i++) {
    const wick_port *port = wick_input_port(method, i);
    bool given = all_given || port->value.kind != WICK_KIND_NONE;
    inputs[i] = given ? from_word(cli, cli->words.at[first++], port) : port->value;
  }
  return (wk_invocation){method, inputs, count};
}
