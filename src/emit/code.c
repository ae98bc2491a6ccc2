// A graph to instructions. Tensors cross the edge of a region by copy, never by a move, so that each one's
// address is fixed by the plan.
#include "emit/code.h"

#include "emit/reuse.h"
#include "graph/library.h"
#include "graph/values.h"
#include "ops/all.h"

typedef struct {
  wk_code *code;
  wk_graph *g;
  const bool *reuses;
} writer;

// One of several assignments that happen at once.
typedef struct {
  int32_t to, from;
  wk_instruction cause; // its node, origin and purpose
} transfer;

// Inputs are live from here, which makes them older than a loop that starts at the first instruction.
enum { BEFORE_START = -1 };

static int32_t next_index(const writer *w) { return (int32_t)w->code->instructions.count; }

static void push(const writer *w, wk_indices *list, int32_t item) { WK_PUSH(w->g->job, *list, item); }

static wk_indices indices(const writer *w, const int32_t *items, size_t count) {
  return (wk_indices){wk_duplicate(w->g->job, items, count * sizeof *items), count, count};
}
#define INDICES(w, ...) \
  indices(w, (const int32_t[]){__VA_ARGS__}, sizeof((const int32_t[]){__VA_ARGS__}) / sizeof(int32_t))

static wk_instruction serving(const wk_node *node, const char *purpose) {
  return (wk_instruction){.node = node, .purpose = purpose, .scratch = -1};
}

// ---- Lifetimes ----

static void keep_buffer(wk_code *code, int32_t buffer, int32_t at, int32_t if_older_than) {
  if (buffer < 0) return;
  wk_buffer *b = &code->buffers.at[buffer];
  if (at < b->first) b->first = at;
  if (b->first < if_older_than && at > b->last) b->last = at;
}

// Keeps the bytes of `slot` alive at the instruction `at`, if they were first used before `if_older_than`.
static void keep_slot(wk_code *code, int32_t slot, int32_t at, int32_t if_older_than) {
  if (slot < 0) return;
  const wk_slot *s = &code->slots.at[slot];
  keep_buffer(code, s->buffer, at, if_older_than);
  for (size_t i = 0; i < s->items.count; i++) keep_slot(code, s->items.at[i], at, if_older_than);
}

static void keep_operands(wk_code *code, const wk_instruction *instruction, int32_t at, int32_t if_older_than) {
  if (instruction->op == &wk_op_sym_size) return; // it reads no bytes
  for (size_t i = 0; i < instruction->args.count; i++)
    keep_slot(code, instruction->args.at[i], at, if_older_than);
  keep_buffer(code, instruction->scratch, at, if_older_than);
}

static int32_t add(writer *w, wk_instruction instruction, wk_pte_instruction_type type, const wk_op *op,
                   wk_indices args) {
  instruction.type = type;
  instruction.op = op;
  instruction.args = args;
  keep_operands(w->code, &instruction, next_index(w), INT32_MAX);
  WK_PUSH(w->g->job, w->code->instructions, instruction);
  return next_index(w) - 1;
}

// ---- Calls ----

static int32_t list_operand(writer *w, const wk_node *node, wk_val list, const wk_param *param) {
  wk_pte_value_type type = param->type == WK_PARAM_FLOAT  ? WK_PTE_DOUBLE_LIST
                           : param->type == WK_PARAM_BOOL ? WK_PTE_BOOL_LIST
                           : param->type == WK_PARAM_INT  ? WK_PTE_INT_LIST
                           : param->optional_items        ? WK_PTE_OPTIONAL_TENSOR_LIST
                                                          : WK_PTE_TENSOR_LIST;
  wk_indices items = {0};
  for (int i = 0; i < list->count; i++) {
    if ((type == WK_PTE_DOUBLE_LIST || type == WK_PTE_BOOL_LIST) && !wk_is_literal(list->item[i]))
      wk_stop(w->g->job, WICK_UNSUPPORTED, "%s at %s: '%.*s' is computed at run time; a .pte needs it fixed",
              wk_node_name(node), wk_source_of(w->g->job, node->origins[0]), param->name_length, param->name);
    push(w, &items, wk_is_none(list->item[i]) ? -1 : wk_slot_of(w->code, list->item[i]));
  }
  return wk_list_slot(w->code, type, items);
}

static wk_indices define_results(writer *w, const wk_node *node) {
  wk_indices results = {0};
  for (int i = 0; i < node->out_count; i++) {
    wk_val v = node->out[i], updated = wk_updated_operand(node, i);
    bool is_view = node->op == &wk_op_view;
    w->code->slot_by_id[v->id] =
        is_view || w->reuses[v->id]
            ? wk_slot_over(w->code, v, wk_slot_of(w->code, updated ? updated : node->in[0]), is_view)
            : wk_fresh_slot(w->code, v);
    push(w, &results, w->code->slot_by_id[v->id]);
  }
  return results;
}

// The arguments are the operands, then the outs, then the value returned.
static void call_kernel(writer *w, const wk_node *node) {
  const wk_op *op = node->op == &wk_op_view ? &wk_op_et_view : node->op;
  wk_indices args = {0};
  for (int i = 0; i < node->in_count; i++) {
    const wk_param *param = &node->signature->params[i];
    if (param->type == WK_PARAM_OUT_TYPE) continue;
    wk_val v = node->in[i];
    push(w, &args, v->kind == WK_LIST ? list_operand(w, node, v, param) : wk_slot_of(w->code, v));
  }
  wk_indices results = define_results(w, node);
  int count;
  wk_returns returns = wk_schema_returns(op->schema, &count);
  bool returns_list = returns == WK_RETURNS_LIST || count > 1;
  int32_t returned = returns_list    ? wk_list_slot(w->code, WK_PTE_TENSOR_LIST, results)
                     : results.count ? results.at[0]
                                     : -1;
  if (returns == WK_RETURNS_LIST) push(w, &args, returned);
  for (size_t i = 0; returns == WK_RETURNS_TENSORS && i < results.count; i++) push(w, &args, results.at[i]);
  if (returned >= 0 && !(op->flags & WK_NO_RETURN)) push(w, &args, returned);
  add(w, serving(node, NULL), WK_PTE_KERNEL_CALL, op, args);
}

// ---- Copies ----

// Equal for slots that a write to one of them changes both.
static int64_t place_of(const writer *w, int32_t slot) {
  const wk_slot *s = &w->code->slots.at[slot];
  if (s->state) return -1 - (int64_t)s->state->offset;
  return s->buffer >= 0 ? (INT64_C(1) << 32) + s->buffer : slot;
}

// With `into_home`, the target keeps its sizes, as a state or an input must; otherwise it takes the source's.
static void copy(writer *w, transfer t, bool into_home) {
  if (w->code->slots.at[t.to].type != WK_PTE_TENSOR) {
    add(w, t.cause, WK_PTE_MOVE, NULL, INDICES(w, t.from, t.to));
  } else if (into_home) {
    int32_t non_blocking = wk_false_slot(w->code);
    add(w, t.cause, WK_PTE_KERNEL_CALL, &wk_op_copy_into, INDICES(w, t.to, t.from, non_blocking, t.to));
  } else {
    int32_t memory_format = wk_none_slot(w->code);
    add(w, t.cause, WK_PTE_KERNEL_CALL, &wk_op_clone, INDICES(w, t.from, memory_format, t.to, t.to));
  }
}

static int32_t copy_aside(writer *w, int32_t slot, wk_instruction cause) {
  int32_t aside = wk_fresh_slot(w->code, w->code->slots.at[slot].value);
  copy(w, (transfer){aside, slot, cause}, false);
  return aside;
}

static bool changes_anything(const writer *w, const transfer *t) {
  return w->code->slots.at[t->to].type != WK_PTE_NULL && place_of(w, t->to) != place_of(w, t->from);
}

static void mark_place(const writer *w, wk_map *places, int32_t slot) {
  *wk_map_slot(w->g->job, places, &(int64_t){place_of(w, slot)}, sizeof(int64_t)) = w->code;
}

static bool is_marked(const writer *w, const wk_map *places, int32_t slot) {
  return wk_map_get(places, &(int64_t){place_of(w, slot)}, sizeof(int64_t));
}

// A source that an earlier transfer would overwrite is first set aside.
static void copy_all(writer *w, transfer *transfers, int count, bool into_homes) {
  wk_map written = {0};
  for (transfer *t = transfers; t < transfers + count; t++) {
    if (!changes_anything(w, t)) continue;
    if (is_marked(w, &written, t->from)) t->from = copy_aside(w, t->from, t->cause);
    mark_place(w, &written, t->to);
  }
  for (const transfer *t = transfers; t < transfers + count; t++)
    if (changes_anything(w, t)) copy(w, *t, into_homes);
}

// Sets the results of a cond or a loop to `values`.
static void assign_results(writer *w, const wk_node *node, const wk_val *values, const char *purpose) {
  transfer *transfers = WK_ARRAY(w->g->job, transfer, node->out_count);
  for (int i = 0; i < node->out_count; i++)
    transfers[i] = (transfer){w->code->slot_by_id[node->out[i]->id], wk_slot_of(w->code, values[i]),
                              serving(node, purpose)};
  copy_all(w, transfers, node->out_count, false);
}

// ---- Delegates ----

static void call_delegate(writer *w, const wk_node *node) {
  wk_indices args = {0};
  for (int i = 0; i < node->in_count; i++) {
    wk_val v = node->in[i];
    push(w, &args, wk_slot_of(w->code, v));
    // An int may size a tensor that never leaves the delegate, and so its scratch.
    w->code->grows |= v->kind == WK_INT && wk_dim_may_grow(w->g->sym, v->i);
  }
  wk_indices results = define_results(w, node);
  for (int i = 0; i < node->out_count; i++) {
    wk_val updated = wk_updated_operand(node, i);
    if (updated && !w->reuses[node->out[i]->id])
      copy(w,
           (transfer){results.at[i], wk_slot_of(w->code, updated), serving(node, "emit: copy for an update")},
           false);
    push(w, &args, results.at[i]);
  }
  wk_instruction call = serving(node, NULL);
  call.scratch = wk_add_buffer(w->code, node->delegate->scratch_bytes);
  add(w, call, WK_PTE_DELEGATE_CALL, NULL, args);
}

// ---- Control flow ----

static void write_region(writer *w, const wk_region *region);

static int32_t jump_unless(writer *w, int32_t condition, const wk_node *node, const char *purpose) {
  return add(w, serving(node, purpose), WK_PTE_JUMP_FALSE, NULL, INDICES(w, condition));
}

static void land_here(writer *w, int32_t jump) { w->code->instructions.at[jump].target = next_index(w); }

static void write_branch(writer *w, const wk_node *node, const wk_region *branch) {
  write_region(w, branch);
  assign_results(w, node, branch->results, "emit: return from a branch");
}

static void write_cond(writer *w, const wk_node *node) {
  define_results(w, node);
  int32_t to_else = jump_unless(w, wk_slot_of(w->code, node->in[0]), node, "emit: choose a branch");
  write_branch(w, node, node->in[1]->region);
  int32_t to_end = jump_unless(w, wk_false_slot(w->code), node, "emit: skip the other branch");
  land_here(w, to_else);
  write_branch(w, node, node->in[2]->region);
  land_here(w, to_end);
}

// Each carried value has one slot, which is set on entry, so nothing is left over from a run that failed.
static void write_while(writer *w, const wk_node *node) {
  const wk_region *test = node->in[0]->region, *body = node->in[1]->region;
  const wk_val *initial = node->in[2]->item;
  int32_t *slot_by_id = w->code->slot_by_id;
  for (int i = 0; i < node->out_count; i++) {
    wk_val result = node->out[i];
    slot_by_id[result->id] = slot_by_id[test->params[i]->id] = slot_by_id[body->params[i]->id] =
        w->reuses[result->id] ? wk_slot_of(w->code, initial[i]) : wk_fresh_slot(w->code, result);
  }
  assign_results(w, node, initial, "emit: enter a loop");
  int32_t top = next_index(w);
  write_region(w, test);
  int32_t to_end = jump_unless(w, wk_slot_of(w->code, test->results[0]), node, "emit: leave a loop");
  write_region(w, body);
  assign_results(w, node, body->results, "emit: carry to the next round");
  int32_t back = jump_unless(w, wk_false_slot(w->code), node, "emit: repeat a loop");
  w->code->instructions.at[back].target = top;
  land_here(w, to_end);

  // What comes from before the loop is read again in its next round.
  for (int32_t i = top; i < back; i++) keep_operands(w->code, &w->code->instructions.at[i], back, top);
}

static void write_region(writer *w, const wk_region *region) {
  WK_EACH_NODE (node, region) {
    if (node->op == &wk_flow_cond)
      write_cond(w, node);
    else if (node->op == &wk_flow_while)
      write_while(w, node);
    else if (node->op == &wk_flow_delegate)
      call_delegate(w, node);
    else
      call_kernel(w, node);
  }
}

// ---- The method ----

// A method with any state lists all of the program's, so that whichever is opened first can fill the arena.
static void declare_states(writer *w, const wk_state_layout *layout) {
  wk_map own = {0};
  for (size_t i = 0; i < w->g->states.count; i++) {
    const wk_state *state = &w->g->states.at[i];
    const char *name = state->value->name;
    w->code->slot_by_id[state->value->id] =
        wk_state_slot(w->code, state, wk_map_get_text(&layout->by_name, name));
    *wk_map_text_slot(w->g->job, &own, name) = state->value;
  }
  for (size_t i = 0; w->g->states.count > 0 && i < layout->places.count; i++) {
    const wk_state_place *place = layout->places.at[i];
    if (!wk_map_get_text(&own, place->first.value->name)) wk_state_slot(w->code, &place->first, place);
  }
}

static void declare_inputs(writer *w) {
  for (int i = 0; i < w->g->body.param_count; i++) {
    wk_val input = w->g->body.params[i];
    int32_t slot = wk_fresh_slot(w->code, input);
    w->code->slots.at[slot].is_computed = false;
    w->code->slot_by_id[input->id] = slot;
    keep_slot(w->code, slot, BEFORE_START, INT32_MAX);
    push(w, &w->code->inputs, slot);
  }
}

static wk_instruction for_result(writer *w, wk_val result, const char *purpose) {
  wk_instruction cause = serving(NULL, purpose);
  cause.origin = wk_origin_of_result(w->g, result);
  return cause;
}

// Writes states and inputs back last of all, once any output that is in their bytes has been copied out.
static void finish(writer *w) {
  const wk_region *body = &w->g->body;
  transfer *transfers = WK_ARRAY(w->g->job, transfer, body->result_count);
  wk_map homes = {0};
  int home_count = 0;
  for (int i = 0; i < body->result_count; i++) {
    wk_val result = body->results[i], home = wk_home_of_result(w->g, i);
    int32_t slot = wk_slot_of(w->code, result);
    if (home) {
      transfers[home_count++] =
          (transfer){wk_slot_of(w->code, home), slot, for_result(w, result, "emit: write back")};
      slot = wk_slot_of(w->code, home);
      mark_place(w, &homes, slot);
    } else if (is_marked(w, &homes, slot)) {
      slot = copy_aside(w, slot, for_result(w, result, "emit: keep an output"));
    }
    if ((size_t)i >= w->g->states.count) push(w, &w->code->outputs, slot);
  }
  copy_all(w, transfers, home_count, true);
  int32_t end = next_index(w) > 0 ? next_index(w) - 1 : 0;
  for (size_t i = 0; i < w->code->outputs.count; i++)
    keep_slot(w->code, w->code->outputs.at[i], end, INT32_MAX);
}

static void plan_memory(wk_code *code) {
  wk_job *job = code->graph->job;
  for (size_t i = 0; i < code->buffers.count; i++)
    if (code->buffers.at[i].first == BEFORE_START) code->buffers.at[i].first = 0;
  void *work = wk_borrow(job, wk_plan_work_bytes(code->buffers.count));
  code->work_bytes = wk_plan(code->buffers.at, code->buffers.count, work);
  wk_give_back(job, work);
  wk_check_memory(code->graph, code->work_bytes, "its work");
}

wk_code *wk_write_code(wk_graph *g, const wk_state_layout *states, bool stock_runtime) {
  wk_code *code = WK_NEW(g->job, wk_code);
  code->graph = g;
  code->slot_by_id = WK_ARRAY(g->job, int32_t, g->value_count);
  for (uint32_t id = 0; id < g->value_count; id++) code->slot_by_id[id] = -1;
  writer w = {code, g, wk_find_reuse(g, stock_runtime)};
  declare_inputs(&w);
  declare_states(&w, states);
  write_region(&w, &g->body);
  finish(&w);
  plan_memory(code);
  return code;
}
