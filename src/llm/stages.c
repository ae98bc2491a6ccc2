#include "llm/stages.h"

enum { MAX_LITERAL_BYTES = 256 };

// Digits, unlike the patterns, goes by Unicode 17.
#define DIGIT "[\\p{N}\\x{11de0}-\\x{11de9}\\x{16ff4}-\\x{16ff6}]"

static const char GPT2_WORDS[] =
    "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+| ?[^\\s\\p{L}\\p{N}]+|\\s+(?!\\S)|\\s+";

static wk_stage *add_stage(const wk_reader *r, wk_stages *stages, wk_stage stage) {
  if (stages->count == WK_MAX_STAGES) wk_reject_unsupported(r, "a sequence of over %d stages", WK_MAX_STAGES);
  stages->at[stages->count] = stage;
  return &stages->at[stages->count++];
}

static wk_str read_literal(const wk_reader *r, json_object *object, const char *key) {
  wk_str text = wk_str_of(wk_read_name(r, object, key));
  if (text.length > MAX_LITERAL_BYTES)
    wk_reject_unsupported(r, "a \"%s\" of over %d bytes", key, MAX_LITERAL_BYTES);
  return wk_keep_str(r, text);
}

static void read_pattern(const wk_reader *r, json_object *component, wk_pattern *pattern) {
  json_object *written = wk_required(r, component, "pattern", json_type_object);
  bool literal = json_object_object_get(written, "String");
  wk_allow_keys(r, written, "a pattern", literal ? "String" : "Regex");
  if (literal)
    pattern->text = read_literal(r, written, "String");
  else
    wk_compile_pattern(r, wk_read_name(r, written, "Regex"), pattern);
}

// Which of `names` the option `key` has.
static int read_choice(const wk_reader *r, json_object *component, const char *key, const char *const *names) {
  const char *given = wk_read_name(r, component, key);
  for (int i = 0; names[i]; i++)
    if (strcmp(given, names[i]) == 0) return i;
  wk_reject_unsupported(r, "the %s \"%s\"", key, given);
}

void wk_read_replace(const wk_reader *r, json_object *component, wk_stages *stages) {
  wk_allow_keys(r, component, "Replace", "type pattern content");
  wk_stage stage = {WK_STAGE_REPLACE, .content = read_literal(r, component, "content")};
  read_pattern(r, component, &add_stage(r, stages, stage)->pattern);
}

void wk_read_normaliser(const wk_reader *r, json_object *component, const char *type, void *into) {
  static const struct {
    const char *name;
    wk_normal_form form;
  } forms[] = {
      {"NFC", {true, false}}, {"NFD", {false, false}}, {"NFKC", {true, true}}, {"NFKD", {false, true}}};
  for (size_t i = 0; i < WK_COUNT(forms); i++) {
    if (strcmp(type, forms[i].name) != 0) continue;
    wk_allow_keys(r, component, type, "type");
    add_stage(r, into, (wk_stage){WK_STAGE_NORMAL_FORM, forms[i].form});
    return;
  }
  if (strcmp(type, "Replace") == 0) {
    wk_read_replace(r, component, into);
  } else if (strcmp(type, "Prepend") == 0) {
    wk_allow_keys(r, component, type, "type prepend");
    add_stage(r, into, (wk_stage){WK_STAGE_PREPEND, .content = read_literal(r, component, "prepend")});
  } else {
    wk_reject_unsupported(r, "the normaliser %s", type);
  }
}

wk_metaspace wk_read_metaspace(const wk_reader *r, json_object *component) {
  enum { ALWAYS, FIRST, NEVER };
  static const char *const schemes[] = {[ALWAYS] = "always", [FIRST] = "first", [NEVER] = "never", NULL};
  wk_allow_keys(r, component, "Metaspace", "type replacement prepend_scheme split add_prefix_space str_rep");
  int scheme = json_object_object_get(component, "prepend_scheme")
                   ? read_choice(r, component, "prepend_scheme", schemes)
                   : ALWAYS;
  if (!wk_read_switch(r, component, "add_prefix_space", true) && scheme != NEVER)
    wk_reject_damaged(r, "Metaspace's add_prefix_space and prepend_scheme disagree");
  wk_str marker = read_literal(r, component, "replacement");
  size_t end = 0;
  if (marker.length > 0) wk_next_character(marker, &end);
  if (end == 0 || end < marker.length) wk_reject_damaged(r, "Metaspace's replacement is not one character");
  return (wk_metaspace){marker, scheme != NEVER, scheme == FIRST, wk_read_switch(r, component, "split", true)};
}

static void add_metaspace(const wk_reader *r, wk_metaspace m, wk_stages *stages) {
  add_stage(r, stages, (wk_stage){WK_STAGE_REPLACE, .pattern = {wk_str_of(" ")}, .content = m.marker});
  if (m.prepends)
    add_stage(
        r, stages,
        (wk_stage){WK_STAGE_PREPEND, .content = m.marker, .unless_present = true, .only_first = m.only_first});
  if (m.splits)
    add_stage(r, stages, (wk_stage){WK_STAGE_SPLIT, .pattern = {m.marker}, .behaviour = WK_WITH_NEXT});
}

static void add_isolating_split(const wk_reader *r, const char *regex, wk_stages *stages) {
  wk_compile_pattern(r, regex, &add_stage(r, stages, (wk_stage){WK_STAGE_SPLIT})->pattern);
}

// trim_offsets changes only the offsets of tokens, which Wick does not give.
void wk_check_byte_level(const wk_reader *r, json_object *component) {
  wk_allow_keys(r, component, "ByteLevel", "type add_prefix_space trim_offsets use_regex");
}

static void read_byte_level(const wk_reader *r, json_object *component, wk_stages *stages) {
  wk_check_byte_level(r, component);
  if (json_object_get_boolean(wk_required(r, component, "add_prefix_space", json_type_boolean)))
    add_stage(r, stages, (wk_stage){WK_STAGE_PREPEND, .content = wk_str_of(" "), .unless_present = true});
  if (wk_read_switch(r, component, "use_regex", true)) add_isolating_split(r, GPT2_WORDS, stages);
  add_stage(r, stages, (wk_stage){WK_STAGE_SPELL_BYTES});
}

static void read_split(const wk_reader *r, json_object *component, wk_stages *stages) {
  static const char *const behaviours[] = {[WK_ISOLATED] = "Isolated",
                                           [WK_REMOVED] = "Removed",
                                           [WK_WITH_PREVIOUS] = "MergedWithPrevious",
                                           [WK_WITH_NEXT] = "MergedWithNext",
                                           [WK_CONTIGUOUS] = "Contiguous",
                                           NULL};
  wk_allow_keys(r, component, "Split", "type pattern behavior invert");
  wk_stage *stage = add_stage(r, stages, (wk_stage){WK_STAGE_SPLIT});
  stage->behaviour = (wk_split_behaviour)read_choice(r, component, "behavior", behaviours);
  stage->invert = wk_read_switch(r, component, "invert", false);
  read_pattern(r, component, &stage->pattern);
}

void wk_read_pre_tokeniser(const wk_reader *r, json_object *component, const char *type, void *into) {
  if (strcmp(type, "ByteLevel") == 0) {
    read_byte_level(r, component, into);
  } else if (strcmp(type, "Split") == 0) {
    read_split(r, component, into);
  } else if (strcmp(type, "Metaspace") == 0) {
    add_metaspace(r, wk_read_metaspace(r, component), into);
  } else if (strcmp(type, "Digits") == 0) {
    wk_allow_keys(r, component, type, "type individual_digits");
    add_isolating_split(r, wk_read_switch(r, component, "individual_digits", false) ? DIGIT : DIGIT "+", into);
  } else {
    wk_reject_unsupported(r, "the pre-tokeniser %s", type);
  }
}

void wk_free_stages(wk_stages *stages) {
  for (int i = 0; i < stages->count; i++) wk_free_pattern(&stages->at[i].pattern);
}
