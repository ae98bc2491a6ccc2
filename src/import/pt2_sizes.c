// Symbolic sizes, which the file writes as sympy's srepr: Add(Mul(Integer(2), Symbol('s7', ...)), Integer(1)).
#include <stdlib.h>

#include "import/pt2_reader.h"

enum { DEEPEST_EXPRESSION = 100 };

typedef struct {
  wk_pt2 *reader;
  const char *at;
  bool understood;
  // A symbol that is not declared yet is remembered here and reads as `trial`.
  bool is_trial;
  const char *undeclared;
  int64_t trial;
} parser;

static wk_dim *remembered(wk_pt2 *r, const char *text) { return wk_map_get_text(&r->sizes, text); }

static wk_dim remember(wk_pt2 *r, const char *text, wk_dim dim) {
  *wk_map_text_slot(r->job, &r->sizes, text) = wk_duplicate(r->job, &dim, sizeof dim);
  return dim;
}

static wk_range recorded_range(const wk_pt2 *r, const char *symbol) {
  json_object *range = json_object_object_get(r->ranges, symbol);
  json_object *min = wk_json_optional(range, "min_val", json_type_int),
              *max = wk_json_optional(range, "max_val", json_type_int);
  // Older exports write "no maximum" as the largest int64 but one.
  bool has_max = max && json_object_get_int64(max) < INT64_MAX - 1;
  return (wk_range){min ? json_object_get_int64(min) : INT64_MIN,
                    has_max ? json_object_get_int64(max) : INT64_MAX};
}

static wk_dim parse_symbol(parser *p) {
  wk_pt2 *r = p->reader;
  p->at += *p->at == '\'';
  const char *name = wk_duplicate(r->job, p->at, strcspn(p->at, "'"));
  p->at += strcspn(p->at, ")");
  if (remembered(r, name)) return *remembered(r, name);
  if (!p->is_trial) { // it depends on data, so recorded strides are compared at a guess
    enum { GUESS = 64 };
    wk_range range = recorded_range(r, name);
    int64_t guess = wk_dim_min(NULL, wk_dim_max(NULL, GUESS, range.min), range.max);
    return remember(r, name, wk_symbol_new(r->sym, (wk_symbol){name, true, range, guess, 0}));
  }
  p->understood &= !p->undeclared || strcmp(p->undeclared, name) == 0;
  p->undeclared = name;
  return p->trial;
}

static wk_dim power(parser *p, wk_dim base, wk_dim exponent) {
  wk_symbols *sym = p->reader->sym;
  p->understood &= !wk_dim_is_symbolic(sym, exponent) && exponent >= 0 && exponent < 64;
  wk_dim product = 1;
  for (int64_t i = 0; p->understood && i < exponent; i++) product = wk_dim_mul(sym, product, base);
  return product;
}

static wk_dim combine(parser *p, const char *head, wk_dim a, wk_dim b) {
  static const struct {
    const char *head;
    wk_dim_op op;
  } heads[] = {{"Add(", WK_DIM_ADD},      {"Mul(", WK_DIM_MUL}, {"FloorDiv(", WK_DIM_DIV},
               {"CleanDiv(", WK_DIM_DIV}, {"Mod(", WK_DIM_MOD}, {"PythonMod(", WK_DIM_MOD},
               {"Max(", WK_DIM_MAX},      {"Min(", WK_DIM_MIN}};
  for (size_t i = 0; i < WK_COUNT(heads); i++) {
    if (strncmp(head, heads[i].head, strlen(heads[i].head)) == 0)
      return wk_dim_apply(p->reader->sym, heads[i].op, a, b);
  }
  if (strncmp(head, "Pow(", 4) == 0 || strncmp(head, "PowByNatural(", 13) == 0) return power(p, a, b);
  p->understood = false;
  return 0;
}

static wk_dim parse(parser *p, int depth) {
  const char *head = p->at += strspn(p->at, ", ");
  p->at += strcspn(p->at, "(),");
  p->understood &= *p->at == '(' && depth < DEEPEST_EXPRESSION;
  if (!p->understood) return 0;
  p->at++;

  wk_dim value;
  if (strncmp(head, "Symbol(", 7) == 0) {
    value = parse_symbol(p);
  } else if (strncmp(head, "Integer(", 8) == 0) {
    char *end;
    value = strtoll(p->at, &end, 10);
    p->understood &= !wk_dim_is_symbolic(p->reader->sym, value);
    p->at = end;
  } else {
    value = parse(p, depth + 1);
    p->understood &= *p->at == ',';
    while (p->understood && *p->at == ',') value = combine(p, head, value, parse(p, depth + 1));
  }
  p->understood &= *p->at == ')';
  p->at += p->understood;
  return p->understood ? value : 0;
}

static const char *expression_of(const wk_pt2 *r, json_object *sym_int) {
  json_object *expression = wk_json_optional(sym_int, "as_expr", json_type_object);
  return expression ? wk_json_text(r, expression, "expr_str") : NULL;
}

wk_dim wk_pt2_size(wk_pt2 *r, json_object *sym_int) {
  const char *text = expression_of(r, sym_int);
  if (!text) {
    int64_t number = json_object_get_int64(wk_json_field(r, sym_int, "as_int", json_type_int));
    if (wk_dim_is_symbolic(r->sym, number)) wk_pt2_damaged(r, "%lld is not a size", (long long)number);
    return number;
  }
  if (remembered(r, text)) return *remembered(r, text);
  parser p = {.reader = r, .at = text, .understood = true};
  wk_dim dim = parse(&p, 0);
  // The recorded sizes only check and tidy Wick's own, so one in floats or the like can stay unknown.
  return remember(r, text, p.understood ? dim : wk_dim_unknown(r->sym, INT64_MIN, INT64_MAX));
}

// The maximum that --bound gives an input's size, if any.
static int64_t user_bound(const wk_pt2 *r, const wk_input_size *size) {
  int64_t most = INT64_MAX;
  for (size_t i = 0; i < r->imports->options->bound_count; i++) {
    const wick_bound *bound = &r->imports->options->bounds[i];
    if (wk_bound_names(bound, size->input, size->position) && bound->dim == (size->dim < 0 ? 0 : size->dim)) {
      most = wk_dim_min(NULL, most, bound->max);
    }
  }
  return most;
}

static wk_dim new_input_symbol(wk_pt2 *r, const wk_input_size *size, wk_range range, int64_t most) {
  const char *name = size->dim < 0 ? size->input : wk_printf(r->job, "%s.shape[%d]", size->input, size->dim);
  if (size->dim >= 0 && range.min < 0) range.min = 0;
  if (most < range.min) {
    wk_stop(r->job, WICK_BAD_INPUT, "the bound %lld on %s is under its minimum of %lld", (long long)most, name,
            (long long)range.min);
  }
  if (range.min > range.max) wk_pt2_damaged(r, "the range of %s is empty", name);
  range.max = wk_dim_min(NULL, range.max, most);
  json_object *hint = json_object_object_get(json_object_object_get(size->size, "as_expr"), "hint");
  int64_t example = json_object_get_int64(wk_json_optional(hint, "as_int", json_type_int));
  example = wk_dim_min(NULL, wk_dim_max(NULL, example, range.min), range.max);
  return wk_symbol_new(r->sym,
                       (wk_symbol){name, false, range, example, range.max < INT64_MAX ? range.max : example});
}

static parser try_with(wk_pt2 *r, const char *text, int64_t trial, wk_dim *value) {
  parser p = {.reader = r, .at = text, .understood = true, .is_trial = true, .trial = trial};
  *value = parse(&p, 0);
  return p;
}

// A size is scale * symbol + offset: torch.export.Dim allows nothing else of a symbol that only it shows.
typedef struct {
  const char *symbol;
  int64_t scale, offset;
} linear_size;

static bool is_linear(wk_pt2 *r, const char *text, linear_size *line) {
  wk_dim at[3];
  parser p = {0};
  for (int i = 0; i < 3; i++) p = try_with(r, text, i, &at[i]);
  if (!p.understood || !p.undeclared || wk_dim_is_symbolic(r->sym, at[0]) || wk_dim_is_symbolic(r->sym, at[1]))
    return false;
  *line = (linear_size){p.undeclared, wk_dim_sub(NULL, at[1], at[0]), at[0]};
  return line->scale > 0 && wk_dim_sub(r->sym, at[2], at[1]) == line->scale;
}

static int64_t along(linear_size line, int64_t bound) {
  bool is_endless = bound == INT64_MIN || bound == INT64_MAX;
  return is_endless ? bound : wk_dim_add(NULL, wk_dim_mul(NULL, line.scale, bound), line.offset);
}

// Every size that follows from the same symbol may carry a bound on it.
static int64_t bound_on(wk_pt2 *r, const char *symbol, const wk_input_size *sizes, size_t count) {
  int64_t most = INT64_MAX;
  for (size_t i = 0; i < count; i++) {
    const char *text = expression_of(r, sizes[i].size);
    int64_t bound = user_bound(r, &sizes[i]);
    linear_size line;
    if (bound == INT64_MAX || !text || !is_linear(r, text, &line) || strcmp(line.symbol, symbol) != 0) continue;
    most = wk_dim_min(NULL, most, wk_dim_div(NULL, wk_dim_sub(NULL, bound, line.offset), line.scale));
  }
  return most;
}

// Wick's symbol is the input's size itself, since that is what a run can read; torch's is defined from it.
static void declare(wk_pt2 *r, const wk_input_size *size, linear_size line, int64_t most) {
  wk_range range = recorded_range(r, line.symbol);
  wk_dim dim =
      new_input_symbol(r, size, (wk_range){along(line, range.min), along(line, range.max)}, along(line, most));
  wk_dim shifted = wk_dim_sub(r->sym, dim, line.offset);
  remember(r, line.symbol, wk_dim_div(r->sym, shifted, line.scale));
  remember(r, expression_of(r, size->size), dim);
  if (line.scale == 1) return;
  const char *rule = wk_printf(r->job, "%s %% %lld == %lld", wk_dim_text(r->sym, dim).text,
                               (long long)line.scale, (long long)wk_dim_mod(NULL, line.offset, line.scale));
  WK_PUSH(r->job, r->graph->guards,
          (wk_guard){wk_dim_equal(r->sym, wk_dim_mod(r->sym, shifted, line.scale), 0), rule});
}

void wk_pt2_declare_symbols(wk_pt2 *r, const wk_input_size *sizes, size_t count) {
  for (int pass = 0; pass < 2; pass++) { // bare symbols first
    for (size_t i = 0; i < count; i++) {
      const char *text = expression_of(r, sizes[i].size);
      linear_size line;
      if (!text || !is_linear(r, text, &line) || (pass == 0 && (line.scale != 1 || line.offset != 0))) continue;
      declare(r, &sizes[i], line, bound_on(r, line.symbol, sizes, count));
    }
  }
  for (size_t i = 0; i < count; i++) {
    if (!wk_dim_needs_data(r->sym, wk_pt2_size(r, sizes[i].size))) continue;
    wk_stop(r->job, WICK_UNSUPPORTED,
            "a size of the input %s follows from no other by a rule that Wick can check: %s", sizes[i].input,
            expression_of(r, sizes[i].size));
  }
}

bool wk_bound_names(const wick_bound *bound, const char *input, int position) {
  wk_text number;
  wk_format(number.text, sizeof number.text, "%d", position);
  return strcmp(bound->input, input) == 0 || strcmp(bound->input, number.text) == 0;
}
