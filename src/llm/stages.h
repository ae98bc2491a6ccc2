// A tokeniser's normalisers and pre-tokenisers, each read as a few simple stages that edit or split text.
#pragma once

#include "llm/pattern.h"

enum { WK_MAX_STAGES = 24 };

typedef enum {
  WK_STAGE_NORMAL_FORM,
  WK_STAGE_REPLACE,
  WK_STAGE_PREPEND,
  WK_STAGE_SPELL_BYTES,
  WK_STAGE_SPLIT,
} wk_stage_kind;

// What a split does with the text that matched.
typedef enum { WK_ISOLATED, WK_REMOVED, WK_WITH_PREVIOUS, WK_WITH_NEXT, WK_CONTIGUOUS } wk_split_behaviour;

typedef struct {
  wk_stage_kind kind;
  wk_normal_form form;
  wk_pattern pattern;
  wk_str content; // to put in, or before
  bool unless_present, only_first; // when to prepend
  wk_split_behaviour behaviour;
  bool invert;
} wk_stage;

typedef struct {
  wk_stage at[WK_MAX_STAGES];
  int count;
} wk_stages;

wk_component_reader wk_read_normaliser, wk_read_pre_tokeniser; // into a wk_stages
void wk_read_replace(const wk_reader *r, json_object *component, wk_stages *stages);
void wk_free_stages(wk_stages *stages);

// A Metaspace pre-tokeniser or decoder.
typedef struct {
  wk_str marker; // stands for a space
  bool prepends, only_first, splits;
} wk_metaspace;
wk_metaspace wk_read_metaspace(const wk_reader *r, json_object *component);
void wk_check_byte_level(const wk_reader *r, json_object *component);

// ---- edit.c ----

// The work on one text.
typedef struct {
  wk_job *job;
  wk_searcher *searcher;
  size_t bytes_left; // that stages may still write
  wk_segments found[WK_MAX_STAGES];
  wk_chars edited[WK_MAX_STAGES];
} wk_editor;
wk_editor *wk_editor_new(wk_job *job, size_t text_bytes);

// Takes `text` through stages that do not split. The result lasts until the editor is next used.
wk_str wk_edit(wk_editor *editor, const wk_stages *stages, wk_str text);

// Takes `text` through the stages, and hands on each word that is not empty. `first`: the whole text begins
// here.
typedef struct {
  const wk_stages *stages;
  void (*take)(void *user, wk_str word);
  void *user;
} wk_word_sink;
void wk_cut_into_words(wk_editor *editor, const wk_word_sink *sink, wk_str text, bool first);
