// Random programs of views, in-place kernels, branches, loops, states and written inputs. Each is interpreted
// as a graph, where nothing shares memory, and must give the same numbers once it is planned and emitted.
#include <time.h>

#include "compiler/delegation.h"
#include "compiler/output.h"
#include "passes/formula.h"
#include "passes/sizes.h"
#include "support/check.h"
#include "support/random.h"

extern const wk_composite *const wk_all_composites[];

enum { WIDTH = 4, INPUTS = 3, STATES = 2, OUTPUTS = 4, CARRIED = 3, POOL = 256, CALLS = 3, PROGRAMS = 250 };
enum { RESULTS = STATES + 1 + OUTPUTS }; // input 0 is written
static const wk_type row = {WICK_FLOAT32, 1, {WIDTH}};

// ---- Making a program ----

// What is in scope. A region works on its own copy.
typedef struct {
  uint64_t *random;
  wk_val values[POOL];
  int count, depth;
} scope;

static int below(const scope *s, int limit) { return (int)random_below(s->random, limit); }

// Mostly recent values, so that many die young and are overwritten.
static wk_val pick(const scope *s) {
  int reach = below(s, 3) && s->count > 4 ? 4 : s->count;
  return s->values[s->count - 1 - below(s, reach)];
}

static wk_val pick_list(wk_builder *b, const scope *s, int count) {
  wk_val items[RESULTS];
  for (int i = 0; i < count; i++) items[i] = pick(s);
  return wk_list(b, items, count);
}

static void remember(scope *s, const wk_val *values, int count) {
  for (int i = 0; i < count && s->count < POOL; i++) s->values[s->count++] = values[i];
}

static void grow(wk_builder *b, scope *s, int steps);

static wk_val region(wk_builder *b, const wk_val *params, void *outer) {
  scope s = *(const scope *)outer;
  s.depth++;
  if (params) remember(&s, params + 1, CARRIED);
  grow(b, &s, below(&s, 6));
  return pick_list(b, &s, CARRIED);
}

static wk_val branch(wk_builder *b, const wk_val *params, void *outer) {
  (void)params;
  return region(b, NULL, outer);
}

static wk_val random_step(wk_builder *b, scope *s) {
  wk_val x = pick(s), y = pick(s);
  switch (below(s, s->depth < 3 ? 9 : 7)) {
    case 0: return WK_OP(b, neg, x); // in place, in the runtime
    case 1: return WK_OP(b, flip, x, 0); // never in place
    case 2: return WK_OP(b, view, x, WIDTH);
    case 3:
    case 4: return wk_add(b, x, y); // in place, or in a delegate
    case 5:
    case 6: return wk_sub(b, x, y);
    case 7: return wk_cond(b, WK_OP(b, lt, WK_OP(b, select, x, 0, 0), 0), branch, branch, s);
    default: {
      wk_val carried = pick_list(b, s, CARRIED);
      return wk_for(b, 2 + below(s, 2), carried, region, s);
    }
  }
}

static void grow(wk_builder *b, scope *s, int steps) {
  for (int i = 0; i < steps; i++) {
    wk_val made = random_step(b, s);
    remember(s, made->kind == WK_LIST ? made->item : &made, made->kind == WK_LIST ? made->count : 1);
  }
}

static wk_val parameter(wk_graph *g, scope *s) {
  wk_val v = wk_value_new(g, WK_TENSOR);
  v->type = row;
  v->is_parameter = true;
  v->name = wk_printf(g->job, "p%d", s->count);
  remember(s, &v, 1);
  return v;
}

static const float initial[STATES][WIDTH] = {{3, -1, 4, -1}, {0, 0, 0, 0}};

typedef void body_fn(wk_builder *b, scope *s);

static void random_body(wk_builder *b, scope *s) { grow(b, s, below(s, 14)); }

// 50,000 nodes, of which the example backend takes every other one.
static void long_body(wk_builder *b, scope *s) {
  wk_val x = s->values[0];
  for (int i = 0; i < 25000; i++) x = WK_OP(b, neg, wk_add(b, x, s->values[1]));
  s->count = 0;
  remember(s, &x, 1);
}

static wk_graph *make_graph(wk_job *job, wk_library *library, body_fn *body, uint64_t seed) {
  wk_graph *g = wk_graph_new(job, wk_symbols_new(job), library, "forward");
  wk_origin *origin = wk_duplicate(job, &(wk_origin){.handle = 1, .node = "all", .op = "all"}, sizeof *origin);
  WK_PUSH(job, g->origins, origin);
  wk_node served = {.origins = (const wk_origin **)g->origins.at, .origin_count = 1};
  wk_builder *b = wk_open(g, &g->body, NULL, &served, "test");

  scope s = {&seed};
  g->body.params = WK_ARRAY(job, wk_val, INPUTS);
  for (; g->body.param_count < INPUTS; g->body.param_count++)
    g->body.params[g->body.param_count] = parameter(g, &s);
  for (int i = 0; i < STATES; i++) {
    wk_val state = parameter(g, &s);
    WK_PUSH(job, g->states, (wk_state){state, wk_literal_tensor(b, &row, initial[i])});
  }
  WK_PUSH(job, g->written_inputs, 0);
  for (int i = 0; i < OUTPUTS; i++) WK_PUSH(job, g->output_names, "out");
  body(b, &s);
  wk_val results = pick_list(b, &s, RESULTS);
  wk_close(b, results);
  g->body.results = results->item;
  g->body.result_count = RESULTS;
  wk_tidy(g);
  return g;
}

// ---- Interpreting it ----

typedef struct {
  float at[WIDTH]; // a scalar is at[0]
} numbers;

static numbers value_of(const numbers *memory, wk_val v) {
  return wk_is_literal(v) ? (numbers){{(float)v->i}} : memory[v->id];
}

static void assign(numbers *memory, const wk_val *to, const wk_val *from, int count) {
  numbers held[RESULTS];
  for (int i = 0; i < count; i++) held[i] = value_of(memory, from[i]);
  for (int i = 0; i < count; i++) memory[to[i]->id] = held[i];
}

static float element(const wk_op *op, numbers x, numbers y, int i) {
  if (op == &wk_op_neg) return -x.at[i];
  if (op == &wk_op_flip) return x.at[WIDTH - 1 - i];
  if (op == &wk_op_add || op == &wk_op_scalar_add) return x.at[i] + y.at[i];
  if (op == &wk_op_sub) return x.at[i] - y.at[i];
  return op == &wk_op_lt || op == &wk_op_scalar_lt ? (float)(x.at[i] < y.at[i]) : x.at[i];
}

static void interpret(numbers *memory, const wk_region *body);

static void interpret_loop(numbers *memory, const wk_node *n) {
  const wk_region *test = n->in[0]->region, *body = n->in[1]->region;
  for (assign(memory, n->out, n->in[2]->item, n->out_count);;
       assign(memory, n->out, body->results, n->out_count)) {
    assign(memory, test->params, n->out, n->out_count);
    interpret(memory, test);
    if (value_of(memory, test->results[0]).at[0] == 0) return;
    assign(memory, body->params, n->out, n->out_count);
    interpret(memory, body);
  }
}

static void interpret(numbers *memory, const wk_region *body) {
  WK_EACH_NODE (n, body) {
    if (n->op == &wk_flow_while) {
      interpret_loop(memory, n);
    } else if (n->op == &wk_flow_cond) {
      const wk_region *taken = n->in[value_of(memory, n->in[0]).at[0] != 0 ? 1 : 2]->region;
      interpret(memory, taken);
      assign(memory, n->out, taken->results, n->out_count);
    } else {
      numbers x = value_of(memory, n->in[0]), y = value_of(memory, n->in[n->in_count > 1]);
      for (int i = 0; i < WIDTH; i++) memory[n->out[0]->id].at[i] = element(n->op, x, y, i);
    }
  }
}

// ---- Comparing ----

static numbers input_for(int call, int index) {
  numbers input;
  for (int i = 0; i < WIDTH; i++) input.at[i] = (float)((call * 7 + index * 5 + i * 3) % 11 - 5);
  return input;
}

static void expect(wk_graph *g, numbers wants[CALLS][RESULTS]) {
  numbers *memory = WK_ARRAY(g->job, numbers, g->value_count);
  for (int call = 0; call < CALLS; call++) {
    for (int i = 0; i < STATES; i++)
      memcpy(&memory[g->states.at[i].value->id], call ? wants[call - 1][i].at : initial[i], sizeof(numbers));
    for (int i = 0; i < INPUTS; i++) memory[g->body.params[i]->id] = input_for(call, i);
    interpret(memory, &g->body);
    for (int i = 0; i < RESULTS; i++) wants[call][i] = memory[g->body.results[i]->id];
  }
}

static wick_program *compile(wk_graph *g, const char *target_name) {
  wk_target target = wk_find_target(g->job, target_name);
  wk_lowering lowering = {wk_store_new(g->job), &(wick_compile_options){.size = sizeof(wick_compile_options)}};
  wk_compute_data_sizes(g);
  wk_emitted_method method = {g, wk_delegate_to(g, &target, &lowering)};
  wk_compute_all_sizes(g);
  wk_verify(g, "partition");
  wk_sink sink = wk_memory_sink(g->job);
  wk_emit(g->job, &(wk_emission){&method, 1, lowering.store, target_name, .program = &sink});
  return wk_program_from_sink(g->job, &sink);
}

static void check_program(wk_graph *g, const char *target, uint64_t seed) {
  wk_job *job = g->job;
  numbers wants[CALLS][RESULTS];
  expect(g, wants);
  wick_program *program = compile(g, target);
  wick_method *method;
  wk_check(job, wick_method_open(program, NULL, NULL, &method, wk_job_error(job)));
  for (int call = 0; call < CALLS; call++) {
    numbers data[INPUTS];
    wick_value inputs[INPUTS];
    for (int i = 0; i < INPUTS; i++) {
      data[i] = input_for(call, i);
      inputs[i] = (wick_value){.tensor = {WICK_FLOAT32, 1, row.size, data[i].at}};
    }
    wk_check(job, wk_note(wk_job_error(job), wick_run(method, inputs, INPUTS, wk_job_error(job)),
                          "with seed %d", (int)seed));
    for (int i = 0; i < (1 + OUTPUTS) * WIDTH; i++) {
      int result = i / WIDTH;
      const float *got = result ? wick_output(method, (size_t)result - 1).tensor.data : data[0].at;
      if (got[i % WIDTH] != wants[call][STATES + result].at[i % WIDTH])
        wk_stop(job, WICK_RUN_FAILED, "seed %d, call %d: result %d differs", (int)seed, call, result);
    }
  }
  wick_method_close(method);
  wick_program_close(program);
}

static void check_programs(wk_job *job, void *target) {
  wk_library *library = wk_library_new(job, wk_all_composites);
  for (uint64_t seed = 0; seed < PROGRAMS; seed++)
    check_program(make_graph(job, library, random_body, seed), target, seed);
}

static void check_long_program(wk_job *job, void *target) {
  check_program(make_graph(job, wk_library_new(job, wk_all_composites), long_body, 0), target, 0);
}

// Quadratic work anywhere would take minutes.
static void twenty_five_thousand_partitions_are_quick(void **state) {
  (void)state;
  clock_t start = clock();
  wick_error err;
  if (wk_run_job(check_long_program, "example", &err) != WICK_OK) fail_msg("%s", err.text);
  assert_true(clock() - start < 30 * CLOCKS_PER_SEC);
}

static void random_programs_keep_their_meaning(void **state) {
  (void)state;
  static char *const targets[] = {"reference", "example", "cpu", "example,cpu"};
  for (size_t i = 0; i < WK_COUNT(targets); i++) {
    wick_error err;
    if (wk_run_job(check_programs, targets[i], &err) != WICK_OK) fail_msg("%s: %s", targets[i], err.text);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_keep_their_meaning),
                                     cmocka_unit_test(twenty_five_thousand_partitions_are_quick)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
