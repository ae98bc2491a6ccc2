#include "passes/int8_ports.h"

typedef struct {
  wk_val input;
  const wk_node *reader, *quantise, *other; // `other` needs the floats, or another grid
  wk_val integers;
} input_uses;

static bool is_float_tensor(wk_val v) { return v->kind == WK_TENSOR && wk_is_float(v->type.dtype); }

static bool is_same_grid(wk_grid a, wk_grid b) {
  return a.scale == b.scale && a.zero_point == b.zero_point && a.dtype == b.dtype;
}

static void note_use(void *user, wk_val v) {
  input_uses *u = user;
  if (v != u->input) return;
  if (u->reader->op != &wk_op_quantise ||
      (u->quantise && !is_same_grid(wk_grid_of(u->quantise), wk_grid_of(u->reader)))) {
    u->other = u->reader;
    return;
  }
  u->quantise = u->reader;
  u->reader->out[0]->replacement = u->integers;
}

static void change_input(wk_graph *g, int index, wk_integer_ports *ports) {
  input_uses u = {g->body.params[index], .integers = wk_value_new(g, WK_TENSOR)};
  for (u.reader = g->body.first; u.reader; u.reader = u.reader->next) wk_each_input(u.reader, note_use, &u);
  if (u.other)
    wk_stop(g->job, WICK_UNSUPPORTED,
            "--int8-io: the input %s is not on one int8 grid, since %s at %s reads it otherwise", u.input->name,
            u.other->origins[0]->op, wk_source_of(g->job, u.other->origins[0]));
  if (!u.quantise) return;
  u.integers->is_parameter = true;
  u.integers->name = u.input->name;
  u.integers->type = u.quantise->out[0]->type;
  g->body.params[index] = u.integers;
  WK_PUSH(g->job, *ports, (wk_integer_port){true, index, wk_grid_of(u.quantise)});
}

wk_integer_ports wk_make_ports_integer(wk_graph *g) {
  wk_integer_ports ports = {0};
  if (g->written_inputs.count)
    wk_stop(g->job, WICK_UNSUPPORTED, "--int8-io: the method %s changes an input in place", g->name);
  for (int i = 0, first = (int)g->states.count; i < g->body.result_count; i++) {
    wk_val *result = &g->body.results[i];
    const wk_node *dequantise = wk_made_by(*result, &wk_op_dequantise);
    if (!is_float_tensor(*result) || (i < first && !(*result)->is_parameter)) continue;
    if (i < first || !dequantise)
      wk_stop(g->job, WICK_UNSUPPORTED,
              "--int8-io: result %d of %s is float32; it needs --quantize int8, and a target whose last layer "
              "gives "
              "integers",
              i, g->name);
    WK_PUSH(g->job, ports, (wk_integer_port){false, i - first, wk_grid_of(dequantise)});
    *result = dequantise->in[0];
  }
  for (int i = 0; i < g->body.param_count; i++)
    if (is_float_tensor(g->body.params[i])) change_input(g, i, &ports);
  wk_tidy(g);
  return ports;
}
