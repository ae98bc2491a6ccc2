// Mutations that keep JSON well-formed, so that they get past its parser.
#include <json.h>
#include <string.h>

#include "fuzz.h"

// A value, and where it hangs in its tree.
typedef struct {
  json_object *parent, *value;
  const char *key; // its own or, for an item, its array's
  size_t index;
} place;

typedef struct {
  const char *key; // NULL for any
  bool in_array;
  size_t seen;
  place chosen;
} choice;

// What a node's trace and a tensor's device say changes little, and they are half of a file.
static bool is_dull(const char *key) {
  return strcmp(key, "metadata") == 0 || strcmp(key, "device") == 0 || strcmp(key, "strides") == 0;
}

static void consider(choice *c, place p) {
  bool in_array = json_object_is_type(p.parent, json_type_array);
  bool fits = p.parent && (!c->key || (strcmp(c->key, p.key) == 0 && c->in_array == in_array));
  if (fits && fuzz_below(++c->seen) == 0) c->chosen = p;
  if (json_object_is_type(p.value, json_type_array)) {
    for (size_t i = 0; i < json_object_array_length(p.value); i++)
      consider(c, (place){p.value, json_object_array_get_idx(p.value, i), p.key, i});
  } else if (json_object_is_type(p.value, json_type_object)) {
    json_object_iter each;
    json_object_object_foreachC(p.value, each) {
      if (!is_dull(each.key) || fuzz_below(8) == 0) consider(c, (place){p.value, each.val, each.key});
    }
  }
}

// Any value, or one that stands where `like` does. It has no parent if there is none.
static place choose(json_object *root, const place *like) {
  choice c = {like ? like->key : NULL, like && json_object_is_type(like->parent, json_type_array)};
  consider(&c, (place){NULL, root, ""});
  return c.chosen;
}

static json_object *copy_of(json_object *value) {
  json_object *copy = NULL;
  if (value) (void)json_object_deep_copy(value, &copy, NULL);
  return copy;
}

static json_object *mutated_text(const char *text) {
  char changed[2048];
  size_t length = wk_format(changed, sizeof changed / 2, "%s", text);
  length = strnlen(changed, length);
  return json_object_new_string_len(changed, (int)LLVMFuzzerMutate((uint8_t *)changed, length, length + 32));
}

static json_object *mutated_scalar(json_object *value) {
  static const double reals[] = {0, -0.5, 1e-320, 1e-40, 0.999, 3e9, 1e19, 1e39, -1e308};
  switch (json_object_get_type(value)) {
    case json_type_int: return json_object_new_int64(fuzz_number_like(json_object_get_int64(value)));
    case json_type_double: return json_object_new_double(reals[fuzz_below(WK_COUNT(reals))]);
    case json_type_boolean: return json_object_new_boolean(!json_object_get_boolean(value));
    case json_type_string: return mutated_text(json_object_get_string(value));
    default: return NULL;
  }
}

static void put(place p, json_object *value) {
  if (json_object_is_type(p.parent, json_type_array))
    json_object_array_put_idx(p.parent, p.index, value);
  else
    json_object_object_add(p.parent, p.key, value);
}

static void take_out(place p) {
  if (json_object_is_type(p.parent, json_type_array))
    json_object_array_del_idx(p.parent, p.index, 1);
  else
    json_object_object_del(p.parent, p.key);
}

static void mutate_tree(json_object *root, json_object *donor) {
  place p = choose(root, NULL);
  if (!p.parent) return;
  size_t way = fuzz_below(16);
  json_object *scalar = way >= 6 ? mutated_scalar(p.value) : NULL;
  if (scalar)
    put(p, scalar);
  else if (way == 0)
    take_out(p);
  else if (way == 1)
    put(p, copy_of(choose(donor, NULL).value));
  else if (way % 4 == 2 && json_object_is_type(p.parent, json_type_array))
    json_object_array_add(p.parent, copy_of(choose(donor, &p).value));
  else
    put(p, copy_of(choose(donor, &p).value));
}

static json_object *parse(wk_bytes text) {
  json_tokener *tokener = json_tokener_new_ex(128);
  json_object *root =
      text.data ? json_tokener_parse_ex(tokener, (const char *)text.data, (int)text.bytes) : NULL;
  json_tokener_free(tokener);
  return root;
}

// Returns the input's new size, or 0 if there is no room.
static size_t splice(uint8_t *data, size_t size, size_t capacity, wk_bytes old, wk_bytes fresh) {
  size_t start = (size_t)(old.data - data), tail = size - start - old.bytes;
  if (size - old.bytes + fresh.bytes > capacity) return 0;
  memmove(data + start + fresh.bytes, old.data + old.bytes, tail);
  memcpy(data + start, fresh.data, fresh.bytes);
  return start + fresh.bytes + tail;
}

static bool is_json(const fuzz_part *part) { return strstr(part->name, ".json"); }

static size_t mutate_bytes(uint8_t *data, size_t size, size_t capacity, wk_bytes part) {
  uint8_t changed[1024];
  if (part.bytes > sizeof changed) return 0;
  memcpy(changed, part.data, part.bytes);
  size_t bytes = LLVMFuzzerMutate(changed, part.bytes, sizeof changed);
  return splice(data, size, capacity, part, (wk_bytes){changed, bytes});
}

size_t fuzz_mutate_json(uint8_t *data, size_t size, size_t capacity, wk_bytes donor) {
  fuzz_part parts[FUZZ_MAX_PARTS];
  size_t count = fuzz_split((wk_bytes){data, size}, parts), at = fuzz_below(size);
  if (count == 1) return fuzz_mutate_fields(data, size, false);
  // Mostly a part by its size, and now and then any part.
  const fuzz_part *part = &parts[count - 1];
  while (part > parts && part->contents.data > data + at) part--;
  if (fuzz_below(8) == 0) part = &parts[fuzz_below(count)];
  if (!is_json(part)) return mutate_bytes(data, size, capacity, part->contents);

  json_object *root = parse(part->contents);
  json_object *other = donor.data == data ? json_object_get(root) : parse(fuzz_part_named(donor, part->name));
  mutate_tree(root, other);
  wk_bytes text;
  text.data = (const uint8_t *)json_object_to_json_string_length(root, JSON_C_TO_STRING_PLAIN, &text.bytes);
  size = splice(data, size, capacity, part->contents, text);
  json_object_put(root);
  json_object_put(other);
  return size;
}
