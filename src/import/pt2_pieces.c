// json-c takes twenty times a text's size, and nearly all of a large model's text is its nodes, their types and
// its weights. So those are cut out of the text, each leaving its number behind, and parsed one at a time.
#include "import/pt2_reader.h"

typedef struct {
  const char *text;
  size_t length;
} piece;

struct wk_pt2_pieces {
  WK_VEC(piece) pieces;
  wk_map types; // a type's text -> its parse, since most tensors share theirs with others
  json_object *node, *config; // the ones being read
};

static void release(void *object) {
  wk_pt2_pieces *all = object;
  json_object_put(all->node);
  json_object_put(all->config);
}

// The position of the quote that closes the string which opens at `at`, or `length`.
static size_t end_of_string(const char *text, size_t length, size_t at) {
  while (++at < length && text[at] != '"') at += text[at] == '\\';
  return at < length ? at : length;
}

static bool is_key(piece key, const char *quoted) {
  return key.length == strlen(quoted) && memcmp(key.text, quoted, key.length) == 0;
}

static bool holds_pieces(piece key, size_t depth) {
  enum { CONFIG_DEPTH = 1, GRAPH_DEPTH = 3 }; // the second is in {"graph_module": {"graph": {
  if (depth == CONFIG_DEPTH) return is_key(key, "\"config\"");
  return depth == GRAPH_DEPTH && (is_key(key, "\"nodes\"") || is_key(key, "\"tensor_values\""));
}

// Only brackets are followed here. Whether the text is JSON shows when it and its pieces are parsed.
static void find_pieces(wk_job *job, wk_pt2_pieces *all, const char *text, size_t length) {
  piece key = {text, 0};
  size_t depth = 0, cut_depth = SIZE_MAX; // what opens at the second is a piece
  for (size_t at = 0, start = 0; at < length; at++) {
    if (text[at] == '"') {
      size_t end = end_of_string(text, length, at);
      key = (piece){text + at, end < length ? end + 1 - at : 0};
      at = end;
    } else if (text[at] == '{' || text[at] == '[') {
      if (depth == cut_depth) start = at;
      if (cut_depth == SIZE_MAX && holds_pieces(key, depth)) cut_depth = depth + 1;
      depth++;
    } else if ((text[at] == '}' || text[at] == ']') && depth > 0) {
      if (--depth == cut_depth) WK_PUSH(job, all->pieces, (piece){text + start, at + 1 - start});
      if (depth < cut_depth) cut_depth = SIZE_MAX;
    }
  }
}

json_object *wk_pt2_parse_outline(wk_pt2 *r, const char *text, size_t length) {
  enum { NUMBER_BYTES = 24 };
  if (!r->pieces) wk_defer(r->job, release, r->pieces = WK_NEW(r->job, wk_pt2_pieces));
  wk_pt2_pieces *all = r->pieces;
  size_t first = all->pieces.count;
  find_pieces(r->job, all, text, length);
  char *outline = wk_borrow(r->job, length + NUMBER_BYTES * (all->pieces.count - first)), *end = outline;
  const char *rest = text;
  for (size_t i = first; i < all->pieces.count; i++) {
    piece cut = all->pieces.at[i];
    end = (char *)memcpy(end, rest, (size_t)(cut.text - rest)) + (cut.text - rest);
    end += wk_format(end, NUMBER_BYTES, " %zu ", i);
    rest = cut.text + cut.length;
  }
  end = (char *)memcpy(end, rest, (size_t)(text + length - rest)) + (text + length - rest);
  json_object *root = wk_json_parse(r->job, outline, (size_t)(end - outline));
  wk_give_back(r->job, outline);
  return root;
}

// NULL unless `value` stands for a piece.
static const piece *piece_for(const wk_pt2 *r, json_object *value) {
  if (!json_object_is_type(value, json_type_int)) return NULL;
  uint64_t number = (uint64_t)json_object_get_int64(value);
  return number < r->pieces->pieces.count ? &r->pieces->pieces.at[number] : NULL;
}

// Parses the piece that `value` stands for, if any, in the place of `*last`.
static json_object *in_place_of(wk_pt2 *r, json_object **last, json_object *value) {
  const piece *cut = piece_for(r, value);
  if (!cut) return value;
  json_object_put(*last);
  *last = NULL;
  *last = wk_json_parse_to_own(r->job, cut->text, cut->length);
  if (!*last) wk_pt2_damaged(r, "a node or a weight's description is not JSON, or nests too deeply");
  return *last;
}

json_object *wk_pt2_node_at(wk_pt2 *r, json_object *nodes, size_t index) {
  json_object *node = wk_json_item(nodes, index);
  return r->depth == 0 ? in_place_of(r, &r->pieces->node, node) : node; // a subgraph is in its owner's piece
}

json_object *wk_pt2_config_of(wk_pt2 *r, json_object *configs, const char *name) {
  return in_place_of(r, &r->pieces->config, json_object_object_get(configs, name));
}

json_object *wk_pt2_tensor_meta(wk_pt2 *r, json_object *graph, const char *name) {
  json_object *meta = json_object_object_get(json_object_object_get(graph, "tensor_values"), name);
  const piece *cut = piece_for(r, meta);
  if (!cut) return meta;
  void **parsed = wk_map_slot(r->job, &r->pieces->types, cut->text, cut->length);
  if (!*parsed) *parsed = wk_json_parse(r->job, cut->text, cut->length);
  return *parsed;
}
