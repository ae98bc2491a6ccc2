// Runs the stages that edit and split text.
#include "llm/stages.h"

// Stages could multiply a text without end. NFKC's worst character grows 11 times.
enum { BASE_BYTES = 1 << 16, MAX_GROWTH = 64 };

wk_editor *wk_editor_new(wk_job *job, size_t text_bytes) {
  wk_editor *editor = WK_NEW(job, wk_editor);
  uint64_t allowed = BASE_BYTES + MAX_GROWTH * (uint64_t)text_bytes;
  *editor =
      (wk_editor){job, wk_searcher_new(job, text_bytes), allowed < INT32_MAX ? (size_t)allowed : INT32_MAX};
  return editor;
}

static void spend(wk_editor *e, size_t bytes) {
  if (bytes > e->bytes_left)
    wk_stop(e->job, WICK_UNSUPPORTED, "the tokeniser makes this text over %d times as long", MAX_GROWTH);
  e->bytes_left -= bytes;
}

static void put(wk_editor *e, wk_chars *out, wk_str text) {
  spend(e, text.length);
  wk_add_chars(e->job, out, text);
}

static wk_str apply(wk_editor *e, const wk_stages *stages, int index, wk_str text, bool first) {
  const wk_stage *stage = &stages->at[index];
  wk_chars *out = &e->edited[index];
  out->count = 0;
  if (stage->kind == WK_STAGE_NORMAL_FORM) {
    put(e, out, wk_in_normal_form(e->job, text, stage->form));
  } else if (stage->kind == WK_STAGE_PREPEND) {
    if ((stage->only_first && !first) || (stage->unless_present && wk_starts_with(text, stage->content)))
      return text;
    put(e, out, stage->content);
    put(e, out, text);
  } else if (stage->kind == WK_STAGE_SPELL_BYTES) {
    spend(e, 2 * text.length);
    for (size_t i = 0; i < text.length; i++)
      wk_add_character(e->job, out, wk_character_for_byte((uint8_t)text.at[i]));
  } else {
    wk_segments *found = &e->found[index];
    wk_search(e->searcher, &stage->pattern, text, found);
    for (size_t i = 0, start = 0; i < found->count; start = found->at[i++].end)
      put(e, out, found->at[i].matched ? stage->content : wk_substr(text, start, found->at[i].end));
  }
  return wk_str_in(*out);
}

wk_str wk_edit(wk_editor *editor, const wk_stages *stages, wk_str text) {
  for (int i = 0; i < stages->count && text.length > 0; i++) text = apply(editor, stages, i, text, true);
  return text;
}

// Whether two neighbouring segments stay in one word.
static bool joins(wk_split_behaviour behaviour, bool left_matched, bool right_matched) {
  switch (behaviour) {
    case WK_WITH_PREVIOUS: return !left_matched && right_matched;
    case WK_WITH_NEXT: return left_matched && !right_matched;
    case WK_CONTIGUOUS: return left_matched == right_matched;
    default: return false;
  }
}

static void cut_from(wk_editor *e, const wk_word_sink *sink, int index, wk_str text, bool first) {
  const wk_stages *stages = sink->stages;
  for (; text.length > 0 && index < stages->count && stages->at[index].kind != WK_STAGE_SPLIT; index++)
    text = apply(e, stages, index, text, first);
  if (text.length == 0) return;
  if (index == stages->count) {
    sink->take(sink->user, text);
    return;
  }
  const wk_stage *split = &stages->at[index];
  wk_segments *found = &e->found[index];
  wk_search(e->searcher, &split->pattern, text, found);
  for (size_t i = 0, start = 0; i < found->count; i++) {
    bool matched = found->at[i].matched != split->invert;
    if (i + 1 < found->count && joins(split->behaviour, matched, found->at[i + 1].matched != split->invert))
      continue;
    if (!matched || split->behaviour != WK_REMOVED)
      cut_from(e, sink, index + 1, wk_substr(text, start, found->at[i].end), first && start == 0);
    start = found->at[i].end;
  }
}

void wk_cut_into_words(wk_editor *editor, const wk_word_sink *sink, wk_str text, bool first) {
  cut_from(editor, sink, 0, text, first);
}
