// Runs a model once. It reads the elements of each input from inN.bin, and writes each output's to outN.bin.
#include "board.h"
#include "model.h"

enum { MOST_PORTS = 100 };

static _Alignas(64) char block[MODEL_MEMORY_BYTES];
static _Alignas(8) char elements[MODEL_INPUT_BYTES + 8 * MOST_PORTS];
static wick_value inputs[MOST_PORTS];
static wick_error error;

// The text lasts until the next call.
static const char *with_number(const char *before, uint64_t number, const char *after) {
  static char text[64];
  char *at = text;
  while (*before) *at++ = *before++;
  uint64_t unit = 1;
  while (number / unit >= 10) unit *= 10;
  for (; unit; unit /= 10) *at++ = (char)('0' + number / unit % 10);
  while ((*at++ = *after++)) continue;
  return text;
}

static int fail(const char *what, const char *detail) {
  board_print(what);
  board_print(detail);
  board_print("\n");
  return 1;
}

static int fail_with(wick_status status) {
  return fail(with_number("failed with status ", status, ": "), error.text);
}

static size_t bytes_of(const wick_tensor *t) {
  static const uint8_t widths[] = {
      [WICK_UINT8] = 1,   [WICK_INT8] = 1,     [WICK_BOOL] = 1,      [WICK_INT16] = 2,      [WICK_UINT16] = 2,
      [WICK_FLOAT16] = 2, [WICK_BFLOAT16] = 2, [WICK_INT32] = 4,     [WICK_UINT32] = 4,     [WICK_FLOAT32] = 4,
      [WICK_INT64] = 8,   [WICK_FLOAT64] = 8,  [WICK_COMPLEX64] = 8, [WICK_COMPLEX128] = 16};
  size_t bytes = widths[t->dtype];
  for (int d = 0; d < t->rank; d++) bytes *= (size_t)t->sizes[d];
  return bytes;
}

int main(void) {
  wick_memory memory = {block, sizeof block};
  wick_method *method;
  wick_status status = model_load(NULL, &memory, &method, &error);
  if (status != WICK_OK) return fail_with(status);

  size_t count = wick_input_count(method);
  if (count > MOST_PORTS) return fail("the model has too many inputs", "");
  char *next = elements;
  for (size_t i = 0; i < count; i++) {
    inputs[i] = wick_input_port(method, i)->value; // at the planned sizes; a scalar as it was exported
    if (inputs[i].kind != WICK_KIND_TENSOR) continue;
    size_t bytes = bytes_of(&inputs[i].tensor);
    const char *name = with_number("in", i, ".bin");
    if (!board_read_file(name, next, bytes)) return fail(name, " is missing, or is not of the input's size");
    inputs[i].tensor.data = next;
    next += (bytes + 7) / 8 * 8;
  }

  uint64_t start = board_nanoseconds();
  status = wick_run(method, inputs, count, &error);
  uint64_t elapsed = board_nanoseconds() - start;
  if (status != WICK_OK) return fail_with(status);

  for (size_t i = 0; i < wick_output_count(method); i++) {
    wick_value output = wick_output(method, i);
    const char *name = with_number("out", i, ".bin");
    if (output.kind == WICK_KIND_TENSOR &&
        !board_write_file(name, output.tensor.data, bytes_of(&output.tensor)))
      return fail("cannot write ", name);
  }
  board_print(with_number("instructions ", elapsed, "\n")); // with -icount shift=0, each takes a nanosecond
  board_print(with_number("memory ", memory.used, ""));
  board_print(with_number(" of ", sizeof block, "\n"));
  board_print(with_number("stack ", board_stack_used(), "\n"));
  return 0;
}
