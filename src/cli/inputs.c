// Turns the words of a command line into a method's inputs. What does not fit is passed on as it is, so that
// the runtime's one check says what was expected and what came.
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cursor.h"
#include "cli/cli.h"
#include "host/npy.h"

static wick_value tensor_value(wk_job *job, const wk_tensor *tensor) {
  const wk_tensor *kept = wk_duplicate(job, tensor, sizeof *tensor);
  wick_value value = {.kind = WICK_KIND_TENSOR, .tensor = wk_tensor_view(kept)};
  if (wk_is_dense(kept)) value.tensor.strides = NULL;
  return value;
}

// Whether `from` changes by no more than rounding in `dtype`, which is of the same category.
static bool fits(const wk_tensor *from, wick_dtype dtype, wk_real *culprit) {
  wk_cursor cursor = wk_walk(from, &from->type);
  wk_real values[WK_CHUNK];
  for (int n; (n = wk_next_chunk(&cursor)) > 0;) {
    wk_read_real(&cursor, values, n);
    for (int i = 0; i < n; i++) {
      wk_real x = *culprit = values[i];
      if (wk_is_integer(dtype) ? x < (wk_real)wk_dtype_min(dtype) || x > (wk_real)wk_dtype_max(dtype)
                               : isfinite(x) && !isfinite(wk_round_to(dtype, x)))
        return false;
    }
  }
  return true;
}

static wk_tensor converted(wk_cli *cli, const char *word, const wk_tensor *from, const wick_port *port) {
  wk_type type = from->type;
  type.dtype = port->value.tensor.dtype;
  wk_real culprit = 0;
  if (!fits(from, type.dtype, &culprit))
    wk_stop(cli->job, WICK_BAD_INPUT, "%s: input %s is %s, which cannot hold the value %g", word, port->name,
            wk_dtype_name(type.dtype), culprit);
  wk_tensor to = wk_dense(&type, wk_borrow(cli->job, wk_type_bytes(&type)));
  wk_copy(&to, from);
  return to;
}

static wick_value from_array(wk_cli *cli, const char *path, const wk_tensor *array, const wick_port *port) {
  wick_dtype has = array->type.dtype, wanted = port->value.tensor.dtype;
  if (has == wanted || wk_dtype_category(has) != wk_dtype_category(wanted))
    return tensor_value(cli->job, array);
  wk_tensor tensor = converted(cli, path, array, port);
  bool is_only_way = has == WICK_FLOAT32 && wanted == WICK_BFLOAT16; // NumPy has no bfloat16
  if (!is_only_way && !cli->quiet)
    wk_print_note(NULL, wk_printf(cli->job, "%s is %s; converted to %s for input %s", path, wk_dtype_name(has),
                                  wk_dtype_name(wanted), port->name));
  return tensor_value(cli->job, &tensor);
}

// A number may stand for a tensor of one element, of its own category or a wider one.
static wick_value from_scalar(wk_cli *cli, const char *word, wick_value scalar, const wick_port *port) {
  if (port->value.kind == WICK_KIND_FLOAT && scalar.kind == WICK_KIND_INT)
    return (wick_value){.kind = WICK_KIND_FLOAT, .f = (double)scalar.i};
  wk_tensor number;
  if (port->value.kind != WICK_KIND_TENSOR || !wk_tensor_of_value(&scalar, &number)) return scalar;
  wk_type wanted = wk_tensor_from(&port->value.tensor).type;
  if (wk_numel(NULL, &wanted) != 1 || wk_dtype_category(number.type.dtype) > wk_dtype_category(wanted.dtype))
    return scalar;
  number = wk_stretch(&number, &wanted);
  wk_tensor tensor = converted(cli, word, &number, port);
  return tensor_value(cli->job, &tensor);
}

static wick_value from_npy(wk_cli *cli, const char *path, const wk_mapping *file, const wick_port *port) {
  wk_npy array = {0};
  wk_check_reading(cli, path, wk_npy_decode(file->data, file->bytes, &array, wk_job_error(cli->job)));
  const wk_tensor *t = &array.tensor;
  wk_defer(cli->job, free, t->data);
  if (array.is_text) return (wick_value){.kind = WICK_KIND_STRING, .s = t->data};
  if (port->value.kind == WICK_KIND_TENSOR) return from_array(cli, path, t, port);
  wick_dtype dtype = t->type.dtype;
  if (t->type.rank > 0 || wk_is_complex(dtype)) return tensor_value(cli->job, t);
  if (wk_is_float(dtype)) return (wick_value){.kind = WICK_KIND_FLOAT, .f = wk_load_real(dtype, t->data, 0)};
  int64_t whole = wk_load_int(dtype, t->data, 0);
  if (dtype == WICK_BOOL) return (wick_value){.kind = WICK_KIND_BOOL, .b = whole != 0};
  return from_scalar(cli, path, (wick_value){.kind = WICK_KIND_INT, .i = whole}, port);
}

static wick_value from_file(wk_cli *cli, const char *path, const wick_port *port) {
  wk_mapping *file = wk_read_file(cli, path);
  wick_value value;
  if (wk_is_npy(file->data, file->bytes)) {
    value = from_npy(cli, path, file, port);
  } else if (wk_is_image(file->data, file->bytes)) {
    wk_tensor picture = wk_read_picture(cli, path, file->data, file->bytes, port);
    value = tensor_value(cli->job, &picture);
  } else {
    bool zip = file->bytes >= 2 && memcmp(file->data, "PK", 2) == 0;
    wk_stop(cli->job, WICK_BAD_FILE, "%s is %s; input %s takes a .npy file from numpy.save, a PNG or a JPEG",
            path,
            zip           ? "a zip archive, such as .npz or torch.save writes"
            : file->bytes ? "of an unknown kind"
                          : "empty",
            port->name);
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
  return literal.kind == WICK_KIND_STRING ? from_file(cli, word, port) : from_scalar(cli, word, literal, port);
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
