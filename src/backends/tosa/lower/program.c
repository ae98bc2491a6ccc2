// Lowers a partition, a step at a time.
#include <math.h>

#include "backends/tosa/lower/layer.h"
#include "graph/constant.h"

typedef struct {
  tosa_writer w;
  const wk_partition *partition;
  bool strip;
  wk_map views, output_places; // by value id
  tosa_tensor **outputs;
} lowerer;

// ---- What recipes call ----

tosa_view tosa_constant(const tosa_call *c, wk_val constant, wick_dtype dtype) {
  wk_type type = constant->type;
  type.dtype = dtype;
  void *data;
  tosa_tensor *tensor = tosa_new_constant(c->w, &type, &data);
  wk_write_constant(c->w->job, constant, dtype, data);
  return tosa_row_major(c->w, tensor, &type);
}

tosa_view tosa_operand(const tosa_call *c, wk_val v) {
  const wk_node *dequantise = c->is_integer ? wk_made_by(v, &wk_op_dequantise) : NULL;
  if (dequantise) {
    wk_grid grid = wk_grid_of(dequantise);
    return tosa_on_grid(tosa_operand(c, dequantise->in[0]), grid.scale, grid.zero_point);
  }
  if (!v->constant) return *(const tosa_view *)wk_map_get(c->views, &v->id, sizeof v->id);
  bool stays_int8 = v->type.dtype == WICK_INT8 && (c->is_integer || c->n->out[0]->type.dtype == WICK_INT8);
  return tosa_constant(c, v, stays_int8 || v->type.dtype == WICK_BOOL ? v->type.dtype : WICK_FLOAT32);
}

tosa_view tosa_like_result(const tosa_call *c, wk_val v) {
  tosa_view x = tosa_operand(c, v);
  return c->is_integer ? tosa_narrow_to(x, c->grid) : x;
}

double tosa_real(wk_val literal) { return literal->kind == WK_FLOAT ? literal->f : (double)literal->i; }

int tosa_dim(wk_val literal, int rank) {
  int64_t dim = literal->i;
  (void)wk_wrap_dim(&dim, rank, NULL);
  return (int)dim;
}

// ---- Steps ----

static void define(lowerer *l, wk_val v, tosa_view x) {
  x = tosa_on_grid(x, 0, 0);
  *wk_map_slot(l->w.job, &l->views, &v->id, sizeof v->id) = wk_duplicate(l->w.job, &x, sizeof x);
}

typedef struct {
  wk_job *job;
  WK_VEC(const wk_node *) nodes;
} node_list;

static void add_dequantise(void *user, wk_val v) {
  node_list *list = user;
  const wk_node *dequantise = wk_made_by(v, &wk_op_dequantise);
  if (dequantise) WK_PUSH(list->job, list->nodes, dequantise);
}

// Its nodes are the one that computes, the clamps, and then those that convert.
static wk_step step_of_layer(wk_job *job, const tosa_layer *layer) {
  node_list list = {job};
  const char *name = layer->main ? wk_short_name(job, layer->main) : "requantise";
  wk_val result = layer->quantise->in[0];
  if (layer->main) WK_PUSH(job, list.nodes, layer->main);
  for (const wk_node *n = result->producer; n != layer->first; n = n->in[0]->producer) {
    name = list.nodes.count ? wk_printf(job, "%s+%s", name, wk_short_name(job, n)) : wk_short_name(job, n);
    WK_PUSH(job, list.nodes, n);
  }
  WK_PUSH(job, list.nodes, layer->quantise);
  if (layer->main)
    wk_each_input(layer->main, add_dequantise, &list);
  else
    WK_PUSH(job, list.nodes, layer->first);
  return (wk_step){name, list.nodes.at, list.nodes.count, layer->quantise->in, 1};
}

// The source line, the exported node, and the rules that made the step's main node, oldest first.
static const char *location_of(const lowerer *l, const wk_step *step) {
  wk_job *job = l->w.job;
  const wk_origin *origin = step->nodes[0]->origins[0];
  const char *trace = "lower to " TOSA_NAME;
  for (const wk_trace *frame = step->nodes[0]->trace; frame; frame = frame->earlier)
    trace = wk_printf(job, "%s | %s", frame->rule, trace);
  return wk_printf(job, "%s %s (handle %u) | %s", l->strip ? "-" : wk_source_of(job, origin), origin->op,
                   (unsigned)origin->handle, trace);
}

static const char *result_name(tosa_view y) {
  wk_job *job = y.w->job;
  float scale = (float)y.scale;
  uint32_t bits;
  memcpy(&bits, &scale, sizeof bits);
  char *name =
      wk_printf(job, TOSA_RESULT_PREFIX "%zu_%u_%d", y.w->step, (unsigned)bits, y.zero_point - INT8_MIN);
  for (int i = 0; i < y.type.rank; i++)
    name = wk_printf(job, "%s_%d_%lld", name, y.order.at[i], (long long)y.type.size[y.order.at[i]]);
  return name;
}

static tosa_view copy_of(tosa_view x) {
  x.tensor = TOSA_OPERATOR(x.w, TOSA_IDENTITY, &x.tensor->type, x.tensor);
  return x;
}

static void write_result(lowerer *l, wk_val v, tosa_view y) {
  if (tosa_is_constant(y)) y = copy_of(y); // a constant's bytes do not outlast the step
  if (!y.tensor->is_written) y.tensor->name = result_name(y);
  tosa_write(&l->w, y.tensor);
  define(l, v, y);
  tosa_tensor **place = wk_map_get(&l->output_places, &v->id, sizeof v->id);
  if (!place) return;
  y.tensor = tosa_arrange(y, TOSA_ROW_MAJOR);
  *place = y.tensor->op == TOSA_INPUT || y.tensor->is_output ? copy_of(y).tensor : y.tensor;
  (*place)->is_output = true;
  tosa_write(&l->w, *place);
}

static tosa_view lower_node(tosa_call *c) {
  const tosa_recipe *recipe = tosa_recipe_for(c->n);
  const wk_type *type = &c->n->out[0]->type;
  c->detail = recipe->detail;
  tosa_view y = (c->is_integer ? recipe->in_integers : recipe->in_float)(c);
  return tosa_reshape(c->is_integer ? tosa_narrow_to(y, c->grid) : y, type->size, type->rank);
}

static tosa_view lower_layer(tosa_call *c, const tosa_layer *layer) {
  c->is_integer = true;
  c->grid = wk_grid_of(layer->quantise);
  tosa_view y = layer->main ? lower_node(c) : tosa_like_result(c, layer->first->out[0]);
  // A relu usually needs no operator: the grid begins at 0, and RESCALE saturates.
  double min = tosa_steps_on(c->grid, layer->min), max = tosa_steps_on(c->grid, layer->max);
  return min > INT8_MIN || max < INT8_MAX ? tosa_clamp(y, min, max) : y;
}

static void lower_step(lowerer *l, wk_node *const *node, wk_delegate *delegate) {
  wk_job *job = l->w.job;
  const wk_node *n = *node;
  bool is_layer = n->op == &wk_op_quantise;
  tosa_layer layer = is_layer ? tosa_layer_of(l->partition->graph, n) : (tosa_layer){n, n};
  wk_step step = {wk_short_name(job, n), (const wk_node *const *)node, 1, n->out, 1};
  if (is_layer) step = step_of_layer(job, &layer);
  WK_PUSH(job, delegate->steps, step);
  tosa_begin_step(&l->w, location_of(l, &step));
  tosa_call c = {&l->w, l->partition->graph, layer.first, &l->views};
  write_result(l, n->out[0], is_layer ? lower_layer(&c, &layer) : lower_node(&c));
  tosa_end_step(&l->w);
}

static bool has_layers(const wk_partition *partition) {
  for (size_t i = 0; i < partition->node_count; i++)
    if (partition->nodes[i]->op == &wk_op_quantise) return true;
  return false;
}

wk_tosa_program wk_tosa_lower(const wk_lowering *lowering, const wk_partition *partition, unsigned flags,
                              wk_delegate *delegate) {
  wk_job *job = partition->graph->job;
  wk_tosa_program program = {{0}};
  lowerer l = {
      {.job = job, .flat = {job}, .flags = flags, .program = &program}, partition, lowering->options->strip};
  l.outputs = WK_ARRAY(job, tosa_tensor *, partition->output_count);
  for (size_t i = 0; i < partition->output_count; i++)
    *wk_map_slot(job, &l.output_places, &partition->outputs[i]->id, sizeof(uint32_t)) = (void *)&l.outputs[i];
  for (size_t i = 0; i < partition->input_count; i++) {
    const wk_type *type = &partition->inputs[i]->type;
    define(&l, partition->inputs[i], tosa_row_major(&l.w, tosa_input(&l.w, type), type));
  }
  // A layer is lowered whole when its quantise is reached.
  bool is_quantised = has_layers(partition);
  for (wk_node *const *n = partition->nodes; n < partition->nodes + partition->node_count; n++)
    if (!is_quantised || (*n)->op == &wk_op_quantise || tosa_is_free_of_floats(*n)) lower_step(&l, n, delegate);
  tosa_finish(&l.w, l.outputs, partition->output_count);
  lowering->dump(lowering->user, partition->graph, ".tosa", program.bytes.data, program.bytes.bytes);
  return program;
}
