// json-c takes twenty times a text's size, and nearly all of a large model's text is its nodes and their types.
// So those are cut out of the text, each leaving its number behind, and parsed one at a time when they are
// read.
#include "import/pt2_reader.h"

enum { GRAPH_DEPTH = 3 }; // {"graph_module": {"graph": {

typedef struct {
  const char *text;
  size_t length;
} piece;

struct wk_pt2_pieces {
  WK_VEC(piece) pieces;
  wk_map types; // a type's text -> its parse, since most tensors share theirs with others
  json_object *node; // the one being read
};

static void release_node(void *pieces) { json_object_put(((wk_pt2_pieces *)pieces)->node); }

// The position of the quote that closes the string which opens at `at`, or `length`.
static size_t end_of_string(const char *text, size_t length, size_t at) {
  while (++at < length && text[at] != '"') at += text[at] == '\\';
  return at < length ? at : length;
}

static bool opens_with(piece key, const char *quoted) {
  return key.length >= strlen(quoted) && memcmp(key.text, quoted, strlen(quoted)) == 0;
}

// Only brackets are followed here. Whether the text is JSON shows when it and its pieces are parsed.
static void find_pieces(wk_job *job, wk_pt2_pieces *all, const char *text, size_t length) {
  piece key = {text, 0};
  bool is_cut = false;
  for (size_t at = 0, depth = 0, start = 0; at < length; at++) {
    if (text[at] == '"') {
      if (depth == GRAPH_DEPTH) key = (piece){text + at, length - at};
      at = end_of_string(text, length, at);
    } else if (text[at] == '{' || text[at] == '[') {
      if (depth == GRAPH_DEPTH) is_cut = opens_with(key, "\"nodes\"") || opens_with(key, "\"tensor_values\"");
      if (depth++ == GRAPH_DEPTH + 1) start = at;
    } else if ((text[at] == '}' || text[at] == ']') && depth > 0) {
      if (--depth == GRAPH_DEPTH + 1 && is_cut)
        WK_PUSH(job, all->pieces, (piece){text + start, at + 1 - start});
    }
  }
}

json_object *wk_pt2_parse_program(wk_pt2 *r, const char *text, size_t length) {
  enum { NUMBER_BYTES = 24 };
  wk_pt2_pieces *all = r->pieces = WK_NEW(r->job, wk_pt2_pieces);
  wk_defer(r->job, release_node, all);
  find_pieces(r->job, all, text, length);
  char *outline = wk_borrow(r->job, length + NUMBER_BYTES * all->pieces.count), *end = outline;
  const char *rest = text;
  for (size_t i = 0; i < all->pieces.count; i++) {
    piece cut = all->pieces.at[i];
    end = (char *)memcpy(end, rest, (size_t)(cut.text - rest)) + (cut.text - rest);
    end += wk_format(end, NUMBER_BYTES, " %zu ", i);
    rest = cut.text + cut.length;
  }
  end = (char *)memcpy(end, rest, (size_t)(text + length - rest)) + (text + length - rest);
  json_object *program = wk_json_parse(r->job, outline, (size_t)(end - outline));
  wk_give_back(r->job, outline);
  return program;
}

// NULL unless `value` stands for a piece.
static const piece *piece_for(const wk_pt2 *r, json_object *value) {
  if (!json_object_is_type(value, json_type_int)) return NULL;
  uint64_t number = (uint64_t)json_object_get_int64(value);
  return number < r->pieces->pieces.count ? &r->pieces->pieces.at[number] : NULL;
}

json_object *wk_pt2_node_at(wk_pt2 *r, json_object *nodes, size_t index) {
  json_object *node = wk_json_item(nodes, index);
  const piece *cut = r->depth == 0 ? piece_for(r, node) : NULL; // a subgraph is inside its owner's piece
  if (!cut) return node;
  json_object_put(r->pieces->node);
  r->pieces->node = NULL;
  r->pieces->node = wk_json_parse_to_own(r->job, cut->text, cut->length);
  if (!r->pieces->node) wk_pt2_damaged(r, "node %zu is not JSON, or nests too deeply", index);
  return r->pieces->node;
}

json_object *wk_pt2_tensor_meta(wk_pt2 *r, json_object *graph, const char *name) {
  json_object *meta = json_object_object_get(json_object_object_get(graph, "tensor_values"), name);
  const piece *cut = piece_for(r, meta);
  if (!cut) return meta;
  void **parsed = wk_map_slot(r->job, &r->pieces->types, cut->text, cut->length);
  if (!*parsed) *parsed = wk_json_parse(r->job, cut->text, cut->length);
  return *parsed;
}
