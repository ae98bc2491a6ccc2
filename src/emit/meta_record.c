// A method's part of "wick.meta": what its inputs must be, and what a replan needs.
#include "base/records.h"
#include "emit/tables.h"
#include "graph/values.h"

static const char *name_of_input(const wk_graph *g, int64_t index) {
  const char *name = g->body.params[index]->name;
  return name ? name : wk_printf(g->job, "input%lld", (long long)index);
}

// A slot of the size program in the model's own terms: "(x.shape[0] + 1) // 2".
static const char *in_words(const wk_size_writer *sizes, int64_t slot, bool nested, int depth_left) {
  static const char *const signs[WK_DIM_OP_COUNT] = {
      [WK_DIM_ADD] = "+",   [WK_DIM_SUB] = "-",   [WK_DIM_MUL] = "*",  [WK_DIM_DIV] = "//",  [WK_DIM_MOD] = "%",
      [WK_DIM_MIN] = "min", [WK_DIM_MAX] = "max", [WK_DIM_LESS] = "<", [WK_DIM_EQUAL] = "=="};
  const wk_graph *g = sizes->graph;
  wk_size_row row = sizes->rows.at[slot];
  if (row.op == WK_SIZE_NUMBER) return wk_printf(g->job, "%lld", (long long)row.a);
  if (row.op == WK_SIZE_INT_ARG) return name_of_input(g, row.a);
  if (row.op == WK_SIZE_OF_ARG)
    return wk_printf(g->job, "%s.shape[%lld]", name_of_input(g, row.a), (long long)row.b);
  if (depth_left == 0) return "...";
  bool is_call = row.op == WK_DIM_MIN || row.op == WK_DIM_MAX;
  const char *a = in_words(sizes, row.a, !is_call, depth_left - 1),
             *b = in_words(sizes, row.b, !is_call, depth_left - 1);
  if (is_call) return wk_printf(g->job, "%s(%s, %s)", signs[row.op], a, b);
  return wk_printf(g->job, "%s%s %s %s%s", nested ? "(" : "", a, signs[row.op], b, nested ? ")" : "");
}

static wk_ref put_dim(wk_flat_writer *w, wk_size_writer *sizes, wk_dim dim, int input, int axis) {
  enum { DEEPEST_RULE = 6 };
  wk_range range = wk_dim_range(sizes->graph->sym, dim);
  // A fixed size takes no row, so that a method with only such needs no size program.
  if (!wk_dim_is_symbolic(sizes->graph->sym, dim))
    return WK_TABLE(w, WK_SCALAR_FIELD(WK_DIM_LEAST, int64_t, dim), WK_SCALAR_FIELD(WK_DIM_MOST, int64_t, dim));
  uint32_t slot = wk_size_slot(sizes, dim);
  wk_size_row row = sizes->rows.at[slot];
  bool reads_itself =
      (row.op == WK_SIZE_OF_ARG || row.op == WK_SIZE_INT_ARG) && row.a == input && row.b == axis;
  const char *rule = reads_itself ? NULL : in_words(sizes, slot, false, DEEPEST_RULE);
  return WK_TABLE(w, WK_SCALAR_FIELD(WK_DIM_LEAST, int64_t, range.min),
                  WK_SCALAR_FIELD(WK_DIM_MOST, int64_t, range.max),
                  WK_SCALAR_FIELD(WK_DIM_SLOT, uint32_t, slot), WK_STRING_FIELD(WK_DIM_RULE, rule));
}

static wk_ref put_input(wk_flat_writer *w, wk_size_writer *sizes, int index) {
  wk_val input = sizes->args[index];
  bool frozen = wk_is_literal(input);
  const wk_dim *dims;
  int count = frozen || input->kind == WK_BOOL ? 0 : wk_dims_of(input, &dims);
  wk_ref tables[WK_MAX_RANK];
  for (int axis = 0; axis < count; axis++) tables[axis] = put_dim(w, sizes, dims[axis], index, axis);
  return WK_TABLE(w, WK_STRING_FIELD(WK_INPUT_NAME, name_of_input(sizes->graph, index)),
                  WK_SCALAR_FIELD(WK_INPUT_FROZEN, uint8_t, frozen),
                  WK_REFS_FIELD(WK_INPUT_DIMS, tables, count));
}

static wk_ref put_buffers(wk_flat_writer *w, const wk_code *code) {
  WK_VEC(int64_t) numbers = {0};
  for (size_t i = 0; i < code->buffers.count; i++) {
    WK_PUSH(w->job, numbers, (int64_t)code->buffers.at[i].bytes);
    WK_PUSH(w->job, numbers, code->buffers.at[i].first);
    WK_PUSH(w->job, numbers, code->buffers.at[i].last);
  }
  return wk_put_vector(w, numbers.at, numbers.count, sizeof(int64_t));
}

static wick_kind result_kind(const wk_slot *slot) {
  if (!slot->is_computed) return 0;
  return slot->type == WK_PTE_INT    ? WICK_KIND_INT
         : slot->type == WK_PTE_BOOL ? WICK_KIND_BOOL
                                     : WICK_KIND_FLOAT;
}

wk_ref wk_put_method_meta(wk_flat_writer *w, const wk_code *code) {
  wk_graph *g = code->graph;
  wk_size_writer sizes = {g, g->body.params, (size_t)g->body.param_count};
  wk_refs inputs = {0}, guards = {0};
  for (int i = 0; i < g->body.param_count; i++) WK_PUSH(g->job, inputs, put_input(w, &sizes, i));
  for (size_t i = 0; i < g->guards.count; i++)
    WK_PUSH(g->job, guards,
            WK_TABLE(w, WK_SCALAR_FIELD(WK_GUARD_SLOT, uint32_t, wk_size_slot(&sizes, g->guards.at[i].holds)),
                     WK_STRING_FIELD(WK_GUARD_TEXT, g->guards.at[i].text)));

  int32_t *value_buffers = WK_ARRAY(g->job, int32_t, code->slots.count);
  uint8_t *result_kinds = WK_ARRAY(g->job, uint8_t, code->slots.count);
  for (size_t i = 0; i < code->slots.count; i++) {
    value_buffers[i] = code->slots.at[i].buffer;
    result_kinds[i] = (uint8_t)result_kind(&code->slots.at[i]);
  }
  int32_t *scratch_buffers = WK_ARRAY(g->job, int32_t, code->instructions.count);
  for (size_t i = 0; i < code->instructions.count; i++) scratch_buffers[i] = code->instructions.at[i].scratch;

  wk_ref output_names = wk_put_strings(w, g->output_names.at, g->output_names.count);
  wk_ref argument_names = wk_put_strings(w, g->argument_names.at, g->argument_names.count);
  wk_ref rows = wk_put_vector(w, sizes.rows.at, 3 * sizes.rows.count, sizeof(int64_t));
  wk_ref buffers = put_buffers(w, code);
  return WK_TABLE(w, WK_REFS_FIELD(WK_METHOD_INPUTS, inputs.at, inputs.count),
                  WK_REF_FIELD(WK_METHOD_OUTPUT_NAMES, output_names),
                  WK_VECTOR_FIELD(WK_METHOD_WRITTEN_INPUTS, g->written_inputs.at, g->written_inputs.count),
                  WK_REF_FIELD(WK_METHOD_SIZES, rows), WK_REFS_FIELD(WK_METHOD_GUARDS, guards.at, guards.count),
                  WK_REF_FIELD(WK_METHOD_BUFFERS, buffers),
                  WK_VECTOR_FIELD(WK_METHOD_VALUE_BUFFERS, value_buffers, code->slots.count),
                  WK_VECTOR_FIELD(WK_METHOD_SCRATCH_BUFFERS, scratch_buffers, code->instructions.count),
                  WK_SCALAR_FIELD(WK_METHOD_GROWS, uint8_t, code->grows),
                  WK_VECTOR_FIELD(WK_METHOD_RESULT_KINDS, result_kinds, code->slots.count),
                  WK_REF_FIELD(WK_METHOD_ARGUMENT_NAMES, argument_names),
                  WK_STRING_FIELD(WK_METHOD_TUPLE_FIELDS, g->tuple_fields));
}
