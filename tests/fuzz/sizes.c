// Size expressions in their three forms: as rows in a .pte, and in a .pt2 as sympy's srepr and as guards in
// Python. The input is both rows, and lines: the two sizes of an input x, any other size, and then guards.
#include <stdlib.h>

#include "base/size_program.h"
#include "fuzz.h"
#include "import/pt2_reader.h"

enum { MOST_ROWS = 64, RANK = 2 };

static void run_rows(wk_bytes input) {
  wk_size_row rows[MOST_ROWS];
  size_t count = input.bytes / sizeof *rows < MOST_ROWS ? input.bytes / sizeof *rows : MOST_ROWS;
  memcpy(rows, input.data, count * sizeof *rows);
  const wick_value args[] = {{WICK_KIND_TENSOR, .tensor = {WICK_FLOAT32, RANK, (const int64_t[]){3, 0}}},
                             {WICK_KIND_INT, .i = INT64_MIN},
                             {WICK_KIND_BOOL, .b = true}};
  int64_t *slots = malloc((count ? count : 1) * sizeof *slots);
  (void)wk_run_size_program(rows, count, args, WK_COUNT(args), slots, &(wick_error){0});
  free(slots);
}

static json_object *parse(wk_job *job, const char *json) { return wk_json_parse(job, json, strlen(json)); }

static json_object *next_line(char **text) {
  const char *line = strsep(text, "\n");
  return json_object_new_string(line ? line : "");
}

static json_object *next_size(wk_job *job, char **text) {
  json_object *size = parse(job, "{\"as_expr\": {\"hint\": {\"as_int\": 6}}}");
  json_object_object_add(json_object_object_get(size, "as_expr"), "expr_str", next_line(text));
  return size;
}

// All that the compiler asks of a size.
static void use(wk_symbols *sym, wk_dim size) {
  wk_range range = wk_dim_range(sym, size);
  FUZZ_REQUIRE(range.min <= range.max && wk_dim_planned(sym, size) >= 0);
  (void)wk_dim_text(sym, size);
  (void)wk_dim_example(sym, size);
  (void)wk_dim_may_grow(sym, size);
}

static void read_lines(wk_job *job, void *user) {
  const wk_bytes *input = user;
  char *text = wk_duplicate(job, input->data, input->bytes);
  wk_symbols *sym = wk_symbols_new(job);
  wk_pt2 r = {&(wk_imports){job, sym, .options = &(wick_compile_options){0}}, job, sym,
              &(wk_archive){.path = "model.pt2"}, .graph = wk_graph_new(job, sym, NULL, "forward")};
  r.ranges = parse(
      job, "{\"s0\": {\"min_val\": 2, \"max_val\": 40}, \"s1\": {\"min_val\": 0}, \"u0\": {\"max_val\": 9}}");

  wk_input_size sizes[RANK];
  for (int d = 0; d < RANK; d++) sizes[d] = (wk_input_size){next_size(job, &text), "x", 0, d};
  wk_pt2_declare_symbols(&r, sizes, RANK);
  wk_val x = wk_value_new(r.graph, WK_TENSOR);
  x->name = "x";
  x->type = (wk_type){WICK_FLOAT32, RANK};
  for (int d = 0; d < RANK; d++) x->type.size[d] = wk_pt2_size(&r, sizes[d].size);
  r.graph->body = (wk_region){.params = &x, .param_count = 1};
  use(sym, wk_pt2_size(&r, next_size(job, &text)));

  json_object *guards = parse(job, "[]");
  while (text) json_object_array_add(guards, next_line(&text));
  wk_pt2_read_guards(&r, guards);
  for (size_t i = 0; i < r.graph->guards.count; i++) use(sym, r.graph->guards.at[i].holds);
}

void fuzz_sizes(wk_bytes input) {
  run_rows(input);
  (void)wk_run_job(read_lines, &input, &(wick_error){0});
}
