#include "llm/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>

#include "host/clock.h"

// ---- From Oniguruma's syntax to PCRE2's. What they would read differently is rewritten or refused. ----

typedef struct {
  const wk_reader *reader;
  const char *source, *at;
  wk_chars result;
  bool in_class;
} translator;

static _Noreturn void refuse(const translator *t, size_t length) {
  wk_reject_unsupported(t->reader, "\"%.*s\" in the pattern %s", (int)strnlen(t->at, length), t->at, t->source);
}

static void rewrite(translator *t, size_t length, wk_str as) {
  wk_add_chars(t->reader->job, &t->result, as);
  t->at += length;
}

static void copy(translator *t, size_t length) { rewrite(t, length, (wk_str){t->at, length}); }

static bool is_next(const translator *t, const char *text) { return strncmp(t->at, text, strlen(text)) == 0; }

static void translate_property(translator *t) {
  size_t length = strcspn(t->at, "}");
  if (t->at[2] != '{' || !t->at[length]) refuse(t, 3);
  const char *name = t->at + 3 + (t->at[3] == '^');
  if (t->at + length - name <= 2 && strchr("CLMNPSZ", *name) && name[1] != '&') { // a general category
    copy(t, length + 1);
    return;
  }
  // Anything else must be a script, which PCRE2 would widen by its extensions.
  copy(t, (size_t)(name - t->at));
  rewrite(t, 0, wk_str_of("sc:"));
}

static void translate_escape(translator *t) {
  char letter = t->at[1];
  if (letter == 's' || letter == 'S') { // PCRE2's \s has U+180E too
    rewrite(t, 2, wk_str_of(letter == 's' ? "\\p{White_Space}" : "\\P{White_Space}"));
  } else if (letter == 'p' || letter == 'P') {
    translate_property(t);
  } else if (is_next(t, "\\x{") && strchr(t->at, '}')) {
    copy(t, strcspn(t->at, "}") + 1);
  } else if (letter == 'u' && strspn(t->at + 2, "0123456789abcdefABCDEF") >= 4) {
    rewrite(t, 6, wk_str_of(wk_printf(t->reader->job, "\\x{%.4s}", t->at + 2)));
  } else if (letter && (!isalnum((unsigned char)letter) || strchr("dDfnrtAzZ", letter))) {
    copy(t, 2);
  } else {
    refuse(t, 2);
  }
}

static void translate_group(translator *t) {
  static const char *const alike[] = {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"};
  bool known = t->at[1] != '?' && t->at[1] != '*';
  for (size_t i = 0; i < WK_COUNT(alike); i++) known |= is_next(t, alike[i]);
  // Anywhere else, Oniguruma would make a group of all that follows it.
  if (!known && !(t->at == t->source && is_next(t, "(?i)"))) refuse(t, 4);
  copy(t, 1);
}

// To Oniguruma {,n} is a count, and {n,m}+ and {n}? each repeat a repeat.
static void translate_count(translator *t) {
  size_t length = 1 + strspn(t->at + 1, "0123456789,");
  if (t->at[length] == '}') {
    char next = t->at[length + 1];
    if (t->at[1] == ',' || next == '+' || (next == '?' && !memchr(t->at, ',', length))) refuse(t, length + 2);
  }
  copy(t, 1);
}

static void translate_next(translator *t) {
  char c = *t->at;
  if (c == '\\') {
    translate_escape(t);
  } else if (t->in_class) {
    if (c == '[' || is_next(t, "&&")) refuse(t, 2);
    t->in_class = c != ']';
    copy(t, 1);
  } else if (c == '[') {
    t->in_class = true;
    copy(t, is_next(t, "[^") ? 2 : 1);
    if (*t->at == ']') copy(t, 1);
  } else if (c == '(') {
    translate_group(t);
  } else if (c == '{') {
    translate_count(t);
  } else {
    copy(t, 1);
  }
}

void wk_compile_pattern(const wk_reader *r, const char *regex, wk_pattern *pattern) {
  enum { MAX_PATTERN_BYTES = 16 << 10 };
  pattern->text = wk_keep_str(r, wk_str_of(regex));
  if (pattern->text.length > MAX_PATTERN_BYTES)
    wk_reject_unsupported(r, "a pattern of over %d bytes", MAX_PATTERN_BYTES);
  translator t = {r, regex, regex};
  while (*t.at) translate_next(&t);
  int fault;
  PCRE2_SIZE offset;
  pattern->regex =
      pcre2_compile((PCRE2_SPTR)wk_str_in(t.result).at, t.result.count,
                    PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_ANCHORED, &fault, &offset, NULL);
  if (!pattern->regex && fault == PCRE2_ERROR_HEAP_FAILED)
    wk_stop(r->job, WICK_NO_MEMORY, "out of memory for a pattern");
  if (!pattern->regex) {
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(fault, reason, sizeof reason);
    wk_reject_unsupported(r, "a pattern (%s): %s", (const char *)reason, regex);
  }
  pcre2_jit_compile(pattern->regex, PCRE2_JIT_COMPLETE); // where this fails, PCRE2 interprets
}

void wk_free_pattern(wk_pattern *pattern) { pcre2_code_free(pattern->regex); }

// ---- Searching ----

// A pattern can take time that is quadratic or worse. PCRE2 limits one try, and the processor's clock their
// sum. Real patterns need a hundredth of either.
enum { BASE_STEPS = 1 << 20, STEPS_PER_BYTE = 32, TRIES_PER_CHECK = 64, MAX_HEAP_KIB = 64 << 10 };
static const double BASE_SECONDS = 2, SECONDS_PER_BYTE = 20e-6;

struct wk_searcher {
  wk_job *job;
  pcre2_match_data *match;
  pcre2_match_context *limits;
  double deadline;
  unsigned tries;
};

static double thread_seconds(void) { return wk_clock_ms(CLOCK_THREAD_CPUTIME_ID) / 1e3; }

static void free_searcher(void *object) {
  wk_searcher *s = object;
  pcre2_match_data_free(s->match);
  pcre2_match_context_free(s->limits);
}

wk_searcher *wk_searcher_new(wk_job *job, size_t text_bytes) {
  wk_searcher *s = WK_NEW(job, wk_searcher);
  *s = (wk_searcher){job, pcre2_match_data_create(1, NULL), pcre2_match_context_create(NULL),
                     thread_seconds() + BASE_SECONDS + SECONDS_PER_BYTE * (double)text_bytes};
  wk_defer(job, free_searcher, s);
  if (!s->match || !s->limits) wk_stop(job, WICK_NO_MEMORY, "out of memory");
  uint64_t steps = BASE_STEPS + STEPS_PER_BYTE * (uint64_t)text_bytes;
  pcre2_set_match_limit(s->limits, steps < UINT32_MAX ? (uint32_t)steps : UINT32_MAX);
  pcre2_set_heap_limit(s->limits, MAX_HEAP_KIB);
  return s;
}

// Whether the pattern matches at `start` itself, and if so to where.
static bool matches_at(wk_searcher *s, const wk_pattern *pattern, wk_str text, size_t start, size_t *end) {
  if (!pattern->regex) {
    *end = start + pattern->text.length;
    return wk_starts_with(wk_substr(text, start, text.length), pattern->text);
  }
  int result = pcre2_match(pattern->regex, (PCRE2_SPTR)text.at, text.length, start, PCRE2_NO_UTF_CHECK,
                           s->match, s->limits);
  if (result == PCRE2_ERROR_NOMEMORY) wk_stop(s->job, WICK_NO_MEMORY, "out of memory for a pattern");
  if (result < PCRE2_ERROR_NOMATCH || (++s->tries % TRIES_PER_CHECK == 0 && thread_seconds() > s->deadline))
    wk_stop(s->job, WICK_UNSUPPORTED, "the tokeniser's pattern takes too long on this text: %s",
            pattern->text.at);
  *end = pcre2_get_ovector_pointer(s->match)[1];
  return result >= 0;
}

void wk_search(wk_searcher *searcher, const wk_pattern *pattern, wk_str text, wk_segments *found) {
  wk_job *job = searcher->job;
  if (pattern->regex) text = wk_with_stand_ins(job, text);
  found->count = 0;
  size_t covered = 0;
  for (size_t at = 0, end; at <= text.length;) {
    // An empty match does not count straight after another match.
    if (matches_at(searcher, pattern, text, at, &end) && (end > covered || found->count == 0)) {
      if (at > covered) WK_PUSH(job, *found, (wk_segment){(uint32_t)at, false});
      WK_PUSH(job, *found, (wk_segment){(uint32_t)end, true});
      at = covered = end;
    } else if (at < text.length) {
      wk_next_character(text, &at);
    } else {
      break;
    }
  }
  if (covered < text.length) WK_PUSH(job, *found, (wk_segment){(uint32_t)text.length, false});
}
