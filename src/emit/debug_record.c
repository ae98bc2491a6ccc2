// A method's part of "wick.debug": where each instruction came from, and what stayed off the target.
#include "base/records.h"
#include "emit/dataflow.h"
#include "emit/tables.h"
#include "graph/quantised.h"

typedef struct {
  wk_flat_writer *w;
  uint32_t *listed_in; // by origin: the last step that named it
  uint32_t step_count;
  wk_dataflow flow;
} trail_writer;

// A step that is being gathered.
typedef struct {
  const char *op;
  WK_VEC(uint32_t) origins;
  const wk_trace *trace;
  const char *last_pass;
  const wk_val *results;
  size_t result_count;
  wk_ref steps;
  wk_links links;
  const wk_node *const *nodes; // that may have made its results
  size_t node_count;
  uint64_t cycles;
  double clock_hz;
} step;

static wk_ref put_origin(wk_flat_writer *w, const wk_origin *origin, bool strip) {
  wk_origin source = strip ? (wk_origin){0} : *origin;
  wk_ref frames = source.frame_count ? wk_put_strings(w, source.frames, source.frame_count) : 0;
  return WK_TABLE(
      w, WK_SCALAR_FIELD(WK_ORIGIN_HANDLE, uint32_t, origin->handle),
      WK_STRING_FIELD(WK_ORIGIN_NODE, origin->node), WK_STRING_FIELD(WK_ORIGIN_OP, origin->op),
      WK_STRING_FIELD(WK_ORIGIN_TORCH_FN, origin->torch_fn), WK_STRING_FIELD(WK_ORIGIN_MODULE, origin->module),
      WK_STRING_FIELD(WK_ORIGIN_MODULE_CLASS, origin->module_class),
      WK_STRING_FIELD(WK_ORIGIN_FILE, source.file), WK_SCALAR_FIELD(WK_ORIGIN_LINE, uint32_t, source.line),
      WK_STRING_FIELD(WK_ORIGIN_TEXT, source.text), WK_REF_FIELD(WK_ORIGIN_FRAMES, frames),
      WK_STRING_FIELD(WK_ORIGIN_CUSTOM, source.custom));
}

static void add_origins(trail_writer *t, step *s, const wk_origin *const *origins, int count) {
  for (int i = 0; i < count; i++) {
    uint32_t index = origins[i]->index;
    if (t->listed_in[index] == t->step_count + 1) continue;
    t->listed_in[index] = t->step_count + 1;
    WK_PUSH(t->w->job, s->origins, index);
  }
}

static void add_origins_of_step(trail_writer *t, step *s, const wk_step *from) {
  for (size_t n = 0; n < from->node_count; n++)
    add_origins(t, s, from->nodes[n]->origins, from->nodes[n]->origin_count);
}

static wk_ref put_passes(wk_flat_writer *w, const step *s) {
  size_t count = s->last_pass != NULL;
  for (const wk_trace *frame = s->trace; frame; frame = frame->earlier) count++;
  const char **passes = WK_ARRAY(w->job, const char *, count);
  size_t at = count;
  if (s->last_pass) passes[--at] = s->last_pass;
  for (const wk_trace *frame = s->trace; frame; frame = frame->earlier) passes[--at] = frame->rule;
  return wk_put_strings(w, passes, count);
}

// The node of the step that rounds an exported value to make `result`, as the last part of that value's own
// work.
static const wk_node *rounding_of(const step *s, wk_val result) {
  for (size_t i = 0; i < s->node_count && !result->equals; i++) {
    const wk_node *n = s->nodes[i];
    if (n->op != &wk_op_quantise || n->out[0] != result) continue;
    for (int j = 0; j < n->origin_count; j++)
      if (n->origins[j] == n->in[0]->equals) return n;
  }
  return NULL;
}

// It has no scale if `result` stands for itself.
static wk_rounding meaning_of(const step *s, wk_val result) {
  if (result->rounds) return *result->rounds;
  const wk_node *quantise = rounding_of(s, result);
  if (!quantise) return (wk_rounding){result};
  return (wk_rounding){quantise->in[0], wk_grid_of(quantise).scale, wk_grid_of(quantise).zero_point};
}

static wk_ref put_shape(wk_flat_writer *w, const wk_rounding *rounding) {
  const wk_type *type = &rounding->meant->type;
  int64_t numbers[1 + WK_MAX_RANK] = {rounding->channels_last};
  for (int d = 0; d < type->rank; d++)
    numbers[1 + d] = type->size[d] < 0 ? -1 : type->size[d]; // as symbols are
  return wk_put_vector(w, numbers, 1 + (size_t)type->rank, sizeof *numbers);
}

static wk_ref put_step(trail_writer *t, const step *s) {
  t->step_count++;
  int32_t *results = WK_ARRAY(t->w->job, int32_t, 2 * s->result_count);
  float *grids = WK_ARRAY(t->w->job, float, 2 * s->result_count);
  size_t gridded = 0;
  for (size_t i = 0; i < s->result_count; i++) {
    wk_rounding rounding = meaning_of(s, s->results[i]);
    wk_val meant = rounding.meant;
    results[2 * i] = meant->equals ? (int32_t)meant->equals->index : -1;
    results[2 * i + 1] = meant->equals_result;
    if (rounding.scale == 0) continue;
    grids[2 * i] = rounding.scale;
    grids[2 * i + 1] = (float)rounding.zero_point;
    gridded = i + 1;
  }
  wk_ref grid_list = gridded ? wk_put_vector(t->w, grids, 2 * gridded, sizeof *grids) : 0;
  wk_ref shape = s->result_count == 1 && s->results[0]->rounds ? put_shape(t->w, s->results[0]->rounds) : 0;
  wk_ref passes = put_passes(t->w, s);
  return WK_TABLE(
      t->w, WK_STRING_FIELD(WK_STEP_OP, s->op),
      WK_VECTOR_FIELD(WK_STEP_ORIGINS, s->origins.at, s->origins.count), WK_REF_FIELD(WK_STEP_PASSES, passes),
      WK_VECTOR_FIELD(WK_STEP_RESULTS, results, 2 * s->result_count), WK_REF_FIELD(WK_STEP_STEPS, s->steps),
      WK_VECTOR_FIELD(WK_STEP_READS, s->links.reads.at, s->links.reads.count),
      WK_SCALAR_FIELD(WK_STEP_RESULT_BYTES, uint64_t, s->links.result_bytes),
      WK_REF_FIELD(WK_STEP_SHAPE, shape), WK_REF_FIELD(WK_STEP_GRIDS, grid_list),
      WK_SCALAR_FIELD(WK_STEP_CYCLES, uint64_t, s->cycles),
      WK_SCALAR_FIELD(WK_STEP_CLOCK_HZ, double, s->clock_hz));
}

static wk_ref put_delegate_call(trail_writer *t, const wk_node *node) {
  const wk_delegate *delegate = node->delegate;
  const char *lowering = wk_printf(t->w->job, "lower to %s", delegate->backend);
  wk_ref *steps = WK_ARRAY(t->w->job, wk_ref, delegate->steps.count);
  wk_link_step(&t->flow, NULL, 0, NULL, 0); // the call itself: its steps have the links
  for (size_t i = 0; i < delegate->steps.count; i++) {
    const wk_step *from = &delegate->steps.at[i];
    step s = {from->op,
              {0},
              from->nodes[0]->trace,
              lowering,
              from->results,
              from->result_count,
              .nodes = from->nodes,
              .node_count = from->node_count,
              .cycles = from->estimated_cycles};
    add_origins_of_step(t, &s, from);
    s.links = wk_link_step(&t->flow, from->nodes, from->node_count, from->results, from->result_count);
    steps[i] = put_step(t, &s);
  }
  step call = {wk_printf(t->w->job, "delegate %s", delegate->backend),
               {0},
               NULL,
               lowering,
               node->out,
               (size_t)node->out_count,
               .clock_hz = delegate->clock_hz};
  for (size_t i = 0; i < delegate->steps.count; i++) add_origins_of_step(t, &call, &delegate->steps.at[i]);
  add_origins(t, &call, node->origins, node->origin_count);
  call.steps = wk_put_refs(t->w, steps, delegate->steps.count);
  return put_step(t, &call);
}

static wk_ref put_instruction(trail_writer *t, const wk_instruction *instruction) {
  const wk_node *node = instruction->node;
  if (instruction->type == WK_PTE_DELEGATE_CALL) return put_delegate_call(t, node);
  step s = {instruction->op ? instruction->op->kernel : instruction->type == WK_PTE_MOVE ? "move" : "jump"};
  s.last_pass = instruction->purpose;
  add_origins(t, &s, node ? node->origins : &instruction->origin, node ? node->origin_count : 1);
  if (node) s.trace = node->trace;
  if (node && !instruction->purpose) {
    s.nodes = &node;
    s.node_count = 1;
    s.results = node->out;
    s.result_count = (size_t)node->out_count;
  }
  s.links = wk_link_step(&t->flow, &node, node != NULL, s.results, s.result_count);
  return put_step(t, &s);
}

static wk_ref put_refusal(wk_flat_writer *w, const wk_refusal *refusal) {
  const wk_origin *origin = refusal->node->origins[0];
  return WK_TABLE(w, WK_STRING_FIELD(WK_REFUSAL_NODE, origin->node),
                  WK_STRING_FIELD(WK_REFUSAL_OP, wk_node_name(refusal->node)),
                  WK_SCALAR_FIELD(WK_REFUSAL_ORIGIN, uint32_t, origin->index),
                  WK_STRING_FIELD(WK_REFUSAL_BACKEND, refusal->backend),
                  WK_STRING_FIELD(WK_REFUSAL_REASON, refusal->reason));
}

static wk_ref put_loose_constant(wk_flat_writer *w, const wk_loose_constant *loose) {
  const wk_type *type = &loose->constant->type;
  const char *name =
      loose->constant->name ? loose->constant->name : wk_printf(w->job, "%s", wk_type_text(NULL, type).text);
  return WK_TABLE(w, WK_STRING_FIELD(WK_LOOSE_NAME, name),
                  WK_SCALAR_FIELD(WK_LOOSE_BYTES, uint64_t, wk_type_bytes(type)),
                  WK_STRING_FIELD(WK_LOOSE_REASON, loose->reason));
}

wk_ref wk_put_trail(wk_flat_writer *w, const wk_code *code, const wk_why_not *why_not, bool strip) {
  const wk_graph *g = code->graph;
  trail_writer t = {w, WK_ARRAY(w->job, uint32_t, g->origins.count), 0, wk_dataflow_start(g)};
  wk_refs origins = {0}, instructions = {0}, rejected = {0}, loose = {0};
  for (size_t i = 0; i < g->origins.count; i++)
    WK_PUSH(w->job, origins, put_origin(w, g->origins.at[i], strip));
  for (size_t i = 0; i < code->instructions.count; i++)
    WK_PUSH(w->job, instructions, put_instruction(&t, &code->instructions.at[i]));
  for (size_t i = 0; i < why_not->refusals.count; i++)
    WK_PUSH(w->job, rejected, put_refusal(w, &why_not->refusals.at[i]));
  for (size_t i = 0; i < why_not->loose_constants.count; i++)
    WK_PUSH(w->job, loose, put_loose_constant(w, &why_not->loose_constants.at[i]));
  return WK_TABLE(w, WK_REFS_FIELD(WK_TRAIL_ORIGINS, origins.at, origins.count),
                  WK_REFS_FIELD(WK_TRAIL_INSTRUCTIONS, instructions.at, instructions.count),
                  WK_SCALAR_FIELD(WK_TRAIL_DELEGATED, uint32_t, why_not->delegated),
                  WK_REFS_FIELD(WK_TRAIL_REJECTED, rejected.at, rejected.count),
                  WK_REFS_FIELD(WK_TRAIL_LOOSE_CONSTANTS, loose.at, loose.count));
}
