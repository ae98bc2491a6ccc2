// Prints a summary of each of a run's outputs, for people.
#include <math.h>

#include "base/cursor.h"
#include "cli/cli.h"

enum { SHOWN_VALUES = 8 };

static void print_element(const wk_tensor *t, int64_t offset) {
  wick_dtype dtype = t->type.dtype;
  if (wk_is_complex(dtype)) {
    wick_dtype part = dtype == WICK_COMPLEX64 ? WICK_FLOAT32 : WICK_FLOAT64;
    printf("%g%+gj", wk_load_real(part, t->data, 2 * offset), wk_load_real(part, t->data, 2 * offset + 1));
  } else if (wk_is_float(dtype)) {
    printf("%g", wk_load_real(dtype, t->data, offset));
  } else if (dtype == WICK_BOOL) {
    fputs(wk_load_int(dtype, t->data, offset) ? "true" : "false", stdout);
  } else {
    printf("%lld", (long long)wk_load_int(dtype, t->data, offset));
  }
}

static void print_range(const wk_tensor *t) {
  wk_cursor cursor = wk_walk(t, &t->type);
  wk_real values[WK_CHUNK], least = NAN, most = NAN, sum = 0;
  int64_t nans = 0;
  for (int n; (n = wk_next_chunk(&cursor)) > 0;) {
    wk_read_real(&cursor, values, n);
    for (int i = 0; i < n; i++) {
      least = fmin(least, values[i]);
      most = fmax(most, values[i]);
      sum += values[i];
      nans += isnan(values[i]) != 0;
    }
  }
  printf("  min %g, max %g, ", least, most);
  if (nans)
    printf("%lld NaN", (long long)nans);
  else
    printf("mean %g", sum / (double)wk_numel(NULL, &t->type));
}

static void print_tensor(const wk_tensor *t) {
  int64_t index[WK_MAX_RANK] = {0}, count = wk_numel(NULL, &t->type);
  printf("%s {", wk_type_text(NULL, &t->type).text);
  for (int64_t i = 0; i < count && i < SHOWN_VALUES; i++, wk_next_index(index, &t->type)) {
    if (i) fputs(", ", stdout);
    print_element(t, wk_offset(t, index));
  }
  fputs(count > SHOWN_VALUES ? ", ...}" : "}", stdout);
  if (count > SHOWN_VALUES && !wk_is_complex(t->type.dtype)) print_range(t);
}

void wk_print_outputs(const wick_method *method) {
  for (size_t i = 0, number = 0; i < wick_output_count(method); i++) {
    wick_value value = wick_output(method, i);
    if (value.kind == WICK_KIND_NONE) continue;
    printf("out%zu (%s): ", number++, wick_output_port(method, i)->name);
    wk_tensor tensor;
    if (wk_tensor_of_value(&value, &tensor))
      print_tensor(&tensor);
    else
      fputs(value.s, stdout);
    putchar('\n');
  }
}
