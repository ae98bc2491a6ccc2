// The `tokenizers` library classes characters by Unicode 16 and normalises them by Unicode 9. PCRE2 and
// utf8proc have versions between those, so two tables make up the difference.
#include <stdlib.h>
#include <utf8proc.h>

#include "llm/text.h"

typedef struct {
  int32_t first, last;
  int32_t stand_in;
} range;

// Characters whose general category was set or changed after Unicode 14.
static const range reclassed[] = {{0x31350, 0x323af, 0x20000}};

// Characters that had no decomposition, composition or combining class in Unicode 9, and have one now.
static const range inert[] = {{0x11a7, 0x11a7}};

static int compare_with_range(const void *key, const void *item) {
  int32_t character = *(const int32_t *)key;
  const range *r = item;
  return (character > r->last) - (character < r->first);
}

static const range *find(const range *table, size_t count, int32_t character) {
  return character < table->first ? NULL : bsearch(&character, table, count, sizeof *table, compare_with_range);
}

int32_t wk_stand_in(int32_t character) {
  const range *found = find(reclassed, WK_COUNT(reclassed), character);
  return found ? found->stand_in : character;
}

wk_str wk_with_stand_ins(wk_job *job, wk_str text) {
  char *copy = NULL;
  for (size_t at = 0; at < text.length;) {
    size_t start = at;
    int32_t character = wk_next_character(text, &at), stand_in = wk_stand_in(character);
    if (stand_in == character) continue;
    if (!copy) copy = wk_duplicate(job, text.at, text.length);
    utf8proc_encode_char(stand_in, (utf8proc_uint8_t *)copy + start);
  }
  return copy ? (wk_str){copy, text.length} : text;
}

// ---- Normal forms ----

typedef struct {
  wk_job *job;
  wk_normal_form form;
  WK_VEC(int32_t) decomposed;
  wk_chars result;
} normaliser;

static int combining_class(int32_t character) { return utf8proc_get_property(character)->combining_class; }

// A counting sort. utf8proc's own ordering is quadratic in the length of a run of marks.
static void order_marks(wk_job *job, int32_t *marks, size_t count) {
  size_t starts[UINT8_MAX + 2] = {0};
  const int32_t *unordered = wk_duplicate(job, marks, count * sizeof *marks);
  for (size_t i = 0; i < count; i++) starts[combining_class(marks[i]) + 1]++;
  for (size_t i = 1; i < WK_COUNT(starts); i++) starts[i] += starts[i - 1];
  for (size_t i = 0; i < count; i++) marks[starts[combining_class(unordered[i])]++] = unordered[i];
}

static void finish_stretch(normaliser *n) {
  int32_t *characters = n->decomposed.at;
  size_t count = n->decomposed.count;
  for (size_t start = 0, end = 0; start < count; start = ++end) {
    while (end < count && combining_class(characters[end]) > 0) end++;
    if (end - start > 1) order_marks(n->job, characters + start, end - start);
  }
  if (n->form.composed)
    count = (size_t)utf8proc_normalize_utf32(characters, (utf8proc_ssize_t)count,
                                             UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  for (size_t i = 0; i < count; i++) wk_add_character(n->job, &n->result, characters[i]);
  n->decomposed.count = 0;
}

static void decompose(normaliser *n, int32_t character) {
  int32_t parts[32]; // the longest decomposition has 18
  utf8proc_option_t options = UTF8PROC_DECOMPOSE | (n->form.compatible ? UTF8PROC_COMPAT : 0);
  utf8proc_ssize_t count = utf8proc_decompose_char(character, parts, WK_COUNT(parts), options, NULL);
  for (utf8proc_ssize_t i = 0; i < count; i++) WK_PUSH(n->job, n->decomposed, parts[i]);
}

wk_str wk_in_normal_form(wk_job *job, wk_str text, wk_normal_form form) {
  normaliser n = {job, form};
  for (size_t at = 0; at < text.length;) {
    int32_t character = wk_next_character(text, &at);
    if (find(inert, WK_COUNT(inert), character)) {
      finish_stretch(&n);
      wk_add_character(job, &n.result, character);
    } else {
      decompose(&n, character);
    }
  }
  finish_stretch(&n);
  return wk_str_in(n.result);
}
