// Prints a run's outputs for people: a summary of each, or the top classes by name.
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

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

wk_words wk_read_labels(wk_cli *cli) {
  const wk_mapping *file = wk_read_file(cli, cli->labels);
  size_t bytes = file->bytes;
  char *text = wk_duplicate(cli->job, file->data, bytes);
  if (strlen(text) != bytes || wk_valid_utf8(cli->job, text) != text)
    wk_stop(cli->job, WICK_BAD_FILE, "%s is not UTF-8 text; save it so, with one label a line", cli->labels);
  while (bytes > 0 && isspace((unsigned char)text[bytes - 1])) text[--bytes] = '\0';
  if (strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
  wk_words labels = {0};
  while (*text) {
    char *end = text + strcspn(text, "\r\n");
    WK_PUSH(cli->job, labels, text);
    text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
  }
  return labels;
}

typedef struct {
  wk_real score;
  size_t index;
} class_score;

static int by_falling_score(const void *left, const void *right) {
  const class_score *a = left, *b = right;
  return a->score != b->score ? (a->score < b->score ? 1 : -1) : (a->index > b->index) - (a->index < b->index);
}

// Scores that are not probabilities already are taken for logits.
static void make_probabilities(class_score *ranked, size_t count) {
  wk_real sum = 0, top = ranked[0].score;
  for (size_t i = 0; i < count; i++) sum += ranked[i].score;
  if (ranked[count - 1].score >= 0 && fabs(sum - 1) < 1e-2) return;
  sum = 0;
  for (size_t i = 0; i < count; i++)
    sum += ranked[i].score = ranked[i].score == top ? 1 : exp(ranked[i].score - top);
  for (size_t i = 0; i < count; i++) ranked[i].score /= sum;
}

static wk_tensor class_scores(wk_cli *cli, const wick_method *method, size_t classes) {
  wick_value value = wick_output(method, 0);
  if (value.kind != WICK_KIND_TENSOR || !wk_is_float(value.tensor.dtype) || value.tensor.rank == 0)
    wk_stop(cli->job, WICK_BAD_INPUT,
            "--labels needs a model whose first output is a float score for each class");
  wk_tensor scores = wk_tensor_from(&value.tensor);
  int last = scores.type.rank - 1;
  while (last > 0 && scores.type.size[last] == 1) last--;
  if (classes == 0 || scores.type.size[last] != (int64_t)classes)
    wk_stop(cli->job, WICK_BAD_INPUT, "%s has %zu labels, one a line, but the model's output is %s",
            cli->labels, classes, wk_type_text(NULL, &scores.type).text);
  return scores;
}

void wk_print_classes(wk_cli *cli, const wick_method *method, wk_words labels) {
  wk_tensor scores = class_scores(cli, method, labels.count);
  class_score *ranked = WK_ARRAY(cli->job, class_score, labels.count);
  for (wk_cursor cursor = wk_walk(&scores, &scores.type); cursor.left > 0;) {
    for (size_t i = 0; i < labels.count; i++) {
      ranked[i].index = i;
      wk_read_real(&cursor, &ranked[i].score, 1);
      if (isnan(ranked[i].score))
        wk_stop(cli->job, WICK_RUN_FAILED, "the score of '%s' is NaN; `wick diff` finds the first",
                labels.at[i]);
    }
    qsort(ranked, labels.count, sizeof *ranked, by_falling_score);
    make_probabilities(ranked, labels.count);
    for (size_t i = 0; i < labels.count && i < (size_t)cli->top; i++)
      printf("%5.1f%%  %s\n", 100 * ranked[i].score, labels.at[ranked[i].index]);
    if (cursor.left > 0) putchar('\n');
  }
}
