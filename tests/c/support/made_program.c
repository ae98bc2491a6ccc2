#include "support/made_program.h"

#include <stdlib.h>

#include "emit/emit.h"
#include "host/program.h"
#include "passes/sizes.h"

typedef struct {
  method_recipe *recipes[2];
  bool strip;
  made_program made;
  size_t written;
} making;

static wk_node *node_at_line(wk_graph *g, uint32_t line) {
  wk_origin *origin = WK_NEW(g->job, wk_origin);
  uint32_t index = (uint32_t)g->origins.count;
  *origin =
      (wk_origin){index + 1, index, "node", "aten.op", .file = "model.py", .text = "y = f(x)", .line = line};
  WK_PUSH(g->job, g->origins, origin);
  wk_node *node = WK_NEW(g->job, wk_node);
  node->origins = wk_duplicate(g->job, &origin, sizeof(wk_origin *));
  node->origin_count = 1;
  node->op = &wk_op_clone;
  return node;
}

wk_dim made_size(wk_builder *b, int64_t min, int64_t max, int64_t planned) {
  return wk_symbol_new(b->sym, (wk_symbol){"n", false, {min, max}, planned, planned});
}

static wk_val add_input(wk_builder *b, const char *name, wk_val input) {
  input->name = name;
  b->graph->body.params[b->graph->body.param_count++] = input;
  return input;
}

static wk_val parameter(wk_builder *b, wk_type type) {
  wk_val v = wk_value_new(b->graph, WK_TENSOR);
  v->type = type;
  v->is_parameter = true;
  return v;
}

wk_val made_input(wk_builder *b, const char *name, wk_type type) {
  return add_input(b, name, parameter(b, type));
}

wk_val made_int_input(wk_builder *b, const char *name, wk_dim value) {
  wk_val input = add_input(b, name, wk_int(b, value));
  input->is_parameter = wk_dim_is_symbolic(b->sym, value);
  return input;
}

wk_val made_state(wk_builder *b, const char *name, float initial) {
  wk_val state = parameter(b, (wk_type){WICK_FLOAT32, 1, {1}});
  state->name = name;
  WK_PUSH(b->job, b->graph->states, (wk_state){state, wk_literal_tensor(b, &state->type, &initial)});
  return state;
}

wk_val made_delegate(wk_builder *b, const char *backend, wk_val input, size_t scratch_bytes) {
  wk_graph *g = b->graph;
  wk_val out[] = {wk_value_new(g, WK_TENSOR), wk_int(b, wk_dim_unknown(b->sym, 0, INT64_MAX))};
  out[0]->type = input->type;
  wk_node **nodes = WK_ARRAY(b->job, wk_node *, 2);
  wk_delegate *delegate = WK_NEW(b->job, wk_delegate);
  *delegate = (wk_delegate){.backend = backend,
                            .payload = "payload",
                            .payload_bytes = sizeof "payload",
                            .scratch_bytes = scratch_bytes};
  for (uint32_t i = 0; i < 2; i++) {
    nodes[i] = node_at_line(g, 8 + i);
    WK_PUSH(b->job, delegate->steps, (wk_step){i ? "last" : "first", (const wk_node **)&nodes[i], 1});
  }
  wk_node *call = wk_node_for(g, &wk_flow_delegate, nodes, 2, &input, 1, out, 2);
  call->delegate = delegate;
  wk_link_before(&g->body, NULL, call);
  return wk_list(b, out, 2);
}

static wk_graph *make_graph(wk_job *job, wk_library *library, const char *name, method_recipe *recipe) {
  enum { MOST_INPUTS = 8 };
  wk_graph *g = wk_graph_new(job, wk_symbols_new(job), library, name);
  g->body.params = WK_ARRAY(job, wk_val, MOST_INPUTS);
  wk_builder *b = wk_open(g, &g->body, NULL, node_at_line(g, 7), NULL);
  wk_val results = recipe(b);
  if (results->kind != WK_LIST) results = wk_list(b, &results, 1);
  wk_close(b, results);
  g->body.results = results->item;
  g->body.result_count = results->count;
  wk_tidy(g);
  wk_compute_all_sizes(g);
  return g;
}

static void begin(wk_job *job, void *user, uint64_t bytes) {
  (void)job;
  ((making *)user)->made = (made_program){aligned_alloc(64, (bytes + 63) / 64 * 64), bytes};
}

static void write_bytes(wk_job *job, void *user, const void *data, size_t bytes) {
  (void)job;
  making *m = user;
  memcpy((char *)m->made.bytes + m->written, data, bytes);
  m->written += bytes;
}

static void make(wk_job *job, void *user) {
  making *m = user;
  wk_library *library = wk_library_new(job, (const wk_composite *[]){NULL});
  wk_emitted_method methods[2] = {{make_graph(job, library, "forward", m->recipes[0])}};
  if (m->recipes[1]) methods[1].graph = make_graph(job, library, "second", m->recipes[1]);
  wk_sink sink = {begin, write_bytes, m};
  wk_emit(job, &(wk_emission){.methods = methods,
                              .method_count = m->recipes[1] ? 2 : 1,
                              .store = wk_store_new(job),
                              .target = "reference",
                              .strip = m->strip,
                              .program = &sink});
}

made_program make_program(method_recipe *forward, method_recipe *second, bool strip) {
  making m = {{forward, second}, strip};
  wick_error error;
  expect_ok(wk_run_job(make, &m, &error), &error);
  return m.made;
}

wick_program *open_made_program(method_recipe *forward, method_recipe *second) {
  made_program made = make_program(forward, second, false);
  wick_program *program;
  wick_error error;
  expect_ok(wk_program_adopt(made.bytes, made.size, &program, &error), &error);
  return program;
}

void expect_failure(wick_status got, wick_status status, const wick_error *error, const char *part) {
  if (got == WICK_OK) fail_msg("expected a failure with \"%s\"", part);
  if (!strstr(error->text, part)) fail_msg("expected \"%s\" in \"%s\"", part, error->text);
  assert_int_equal(got, status);
}

void expect_ok(wick_status got, const wick_error *error) {
  if (got != WICK_OK) fail_msg("%s", error->text);
}

void expect_floats(wick_value got, const float *want, int64_t count) {
  assert_int_equal(got.kind, WICK_KIND_TENSOR);
  assert_int_equal(got.tensor.dtype, WICK_FLOAT32);
  assert_null(got.tensor.strides);
  wk_tensor tensor = wk_tensor_from(&got.tensor);
  assert_int_equal(wk_numel(NULL, &tensor.type), count);
  assert_memory_equal(got.tensor.data, want, (size_t)count * sizeof *want);
}
