#include "ops/schema.h"

#include <string.h>

static bool skip(const char **at, const char *word) {
  size_t length = strlen(word);
  if (strncmp(*at, word, length) != 0) return false;
  *at += length;
  return true;
}

static wk_param_type read_type(const char **at) {
  // A word comes before any that is a prefix of it.
  static const char words[] =
      "Tensor\0int\0SymInt\0ScalarType\0MemoryFormat\0Layout\0Scalar\0float\0bool\0OutType\0str\0";
  static const uint8_t types[] = {WK_PARAM_TENSOR, WK_PARAM_INT,      WK_PARAM_INT,    WK_PARAM_INT,
                                  WK_PARAM_INT,    WK_PARAM_INT,      WK_PARAM_SCALAR, WK_PARAM_FLOAT,
                                  WK_PARAM_BOOL,   WK_PARAM_OUT_TYPE, WK_PARAM_STRING, WK_PARAM_INVALID};
  const uint8_t *type = types;
  for (const char *word = words; !skip(at, word); word += strlen(word) + 1) type++; // the last word is empty
  return *type;
}

// The end of a name or a default: the first of `stops` outside brackets and quotes.
static const char *find_end(const char *at, const char *stops) {
  char closer = 0;
  for (; *at && (closer || !strchr(stops, *at)); at++) {
    if (*at == closer) {
      closer = 0;
    } else if (!closer && strchr("['\"", *at)) {
      closer = (char)(*at == '[' ? ']' : *at);
    }
  }
  return at;
}

// Reads a parameter's type, and stops at its name.
static bool read_form(const char **at, wk_param_form *form) {
  *at += strspn(*at, "(, *");
  if (!**at || **at == ')') return false;
  *form = (wk_param_form){.type = (uint8_t)read_type(at)};
  if (!skip(at, "(a)") && !skip(at, "(a?)")) skip(at, "(a!)");
  form->optional = skip(at, "?");
  if (skip(at, "[")) {
    for (int digits = 0; digits < 2 && **at >= '0' && **at <= '9'; digits++) ++*at;
    form->is_list = skip(at, "]");
    form->optional_items = form->optional;
    form->optional = skip(at, "?");
  }
  if (!skip(at, " ")) form->type = WK_PARAM_INVALID;
  return true;
}

bool wk_next_param_form(const char **cursor, wk_param_form *form) {
  if (!read_form(cursor, form)) return false;
  *cursor = find_end(*cursor, ",)");
  return true;
}

bool wk_next_param(const char **cursor, wk_param *param) {
  const char *type = *cursor + strspn(*cursor, "(, *"), *at = type;
  wk_param_form form;
  if (!read_form(&at, &form)) return false;
  *param = (wk_param){form.type, WK_NEVER_VIEW, form.optional, form.is_list, form.optional_items, .name = at};
  read_type(&type);
  param->aliasing = skip(&type, "(a)") ? WK_ALWAYS_VIEW : skip(&type, "(a?)") ? WK_MAYBE_VIEW : WK_NEVER_VIEW;
  for (; type < at; type++)
    if (*type >= '0' && *type <= '9') param->fixed_count = 10 * param->fixed_count + (*type - '0');
  at = find_end(at, "=,)");
  param->name_length = (int)(at - param->name);
  if (skip(&at, "=")) {
    param->initial = at;
    at = find_end(at, ",)");
    param->initial_length = (int)(at - param->initial);
  }
  *cursor = at;
  return true;
}

wk_returns wk_schema_returns(const char *schema, int *count) {
  const char *at = strchr(schema, '>');
  *count = 0;
  if (!at || !skip(&at, "> ") || skip(&at, "()")) return WK_RETURNS_NOTHING;
  bool is_tuple = *at == '(';
  if (!is_tuple && strchr(at, '[')) return WK_RETURNS_LIST;
  *count = 1;
  if (!is_tuple) return skip(&at, "Tensor") ? WK_RETURNS_TENSORS : WK_RETURNS_SCALAR;
  for (; *at; at++) *count += *at == ',';
  return WK_RETURNS_TENSORS;
}
