// For tests/python/test_tokenizer.py. Reads a JSON list of texts and lists of ids from a file, and prints the
// ids of each text and the text of each list, a line of JSON for each.
#include <json.h>
#include <stdio.h>

#include "wick/wick.h"

enum { ROOM = 1 << 23 };
static int32_t tokens[ROOM];
static char text[ROOM];

static wick_status print_ids(const wick_tokenizer *tokenizer, json_object *request, wick_error *error) {
  size_t count;
  wick_status status = wick_tokenize(tokenizer, json_object_get_string(request),
                                     (size_t)json_object_get_string_len(request), tokens, ROOM, &count, error);
  putchar('[');
  for (size_t i = 0; status == WICK_OK && i < count; i++) printf("%s%d", i ? "," : "", (int)tokens[i]);
  puts("]");
  return status;
}

static wick_status print_text(const wick_tokenizer *tokenizer, json_object *request, wick_error *error) {
  size_t count = json_object_array_length(request), length;
  for (size_t i = 0; i < count; i++) tokens[i] = json_object_get_int(json_object_array_get_idx(request, i));
  wick_status status = wick_detokenize(tokenizer, tokens, count, text, ROOM, &length, error);
  json_object *result = json_object_new_string_len(text, status == WICK_OK ? (int)length : 0);
  puts(json_object_to_json_string(result));
  json_object_put(result);
  return status;
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  wick_error error;
  wick_tokenizer *tokenizer;
  wick_status status = wick_tokenizer_open(argv[1], &tokenizer, &error);
  json_object *requests = json_object_from_file(argv[2]);
  for (size_t i = 0; status == WICK_OK && i < json_object_array_length(requests); i++) {
    json_object *request = json_object_array_get_idx(requests, i);
    status =
        (json_object_is_type(request, json_type_string) ? print_ids : print_text)(tokenizer, request, &error);
  }
  if (status != WICK_OK) fprintf(stderr, "%s\n", error.text);
  json_object_put(requests);
  wick_tokenizer_close(tokenizer);
  return status != WICK_OK;
}
