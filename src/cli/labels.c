// --labels FILE: prints a run's top classes by name.
#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <math.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "cli/cli.h"

// As UTF-8, or NULL. Windows saves UTF-16, always with a byte-order mark.
static char *decoded(wk_job *job, const wk_mapping *file) {
  bool is_wide = file->bytes >= 2 && (!memcmp(file->data, "\xff\xfe", 2) || !memcmp(file->data, "\xfe\xff", 2));
  size_t left = file->bytes, room = 2 * left;
  char *text = WK_ARRAY(job, char, room + 1), *from = (char *)file->data, *to = text;
  iconv_t converter = iconv_open("UTF-8", is_wide ? "UTF-16" : "UTF-8");
  if ((intptr_t)converter == -1) wk_stop(job, WICK_UNSUPPORTED, "cannot convert text: %s", strerror(errno));
  (void)iconv(converter, &from, &left, &to, &room);
  iconv_close(converter);
  return left == 0 && text + strlen(text) == to ? text : NULL;
}

wk_words wk_read_labels(wk_cli *cli) {
  char *text = decoded(cli->job, wk_read_file(cli, cli->labels));
  if (!text)
    wk_stop(cli->job, WICK_BAD_FILE, "%s is not UTF-8 text; save it so, with one label a line", cli->labels);
  size_t bytes = strlen(text);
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
