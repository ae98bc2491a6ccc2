// A stock kernel call as a call of the operator that PyTorch exports under the same name.
#include "import/pte_reader.h"
#include "ops/cortex_m/move.h"

static bool same_name(const wk_param *a, const wk_param *b) {
  return a->name_length == b->name_length && memcmp(a->name, b->name, (size_t)a->name_length) == 0;
}

// ExecuTorch plans memory for these, and writes nothing to it. Wick's kernels do without.
static bool is_scratch(const wk_signature *signature, const wk_param *param) {
  int start = param->name_length - (int)strlen("scratch");
  return strncmp(signature->name, "cortex_m::", strlen("cortex_m::")) == 0 && start >= 0 &&
         strncmp(param->name + start, "scratch", strlen("scratch")) == 0;
}

// What `signature` lacks, such as a memory format, says only how to store the result.
static wk_val call_by_name(wk_pte *r, wk_builder *b, const wk_instruction *instruction,
                           const wk_signature *signature, wk_slot *const *results) {
  wk_val *in = WK_ARRAY(r->job, wk_val, signature->param_count);
  wk_slot *const *arg = instruction->args;
  wk_param param;
  for (const char *cursor = instruction->kernel->op->schema; wk_next_param(&cursor, &param);) {
    if (param.type == WK_PARAM_OUT_TYPE) continue;
    for (int i = 0; i < signature->param_count; i++)
      if (same_name(&signature->params[i], &param))
        in[i] = is_scratch(signature, &param) ? wk_literal_tensor(b, &(wk_type){WICK_UINT8, 1, {0}}, "")
                                              : wk_pte_read(r, b, *arg);
    arg++;
  }
  for (int i = 0; i < signature->param_count; i++)
    if (signature->params[i].type == WK_PARAM_OUT_TYPE) in[i] = wk_int(b, results[0]->tensor->dtype);
  return wk_call_signature(b, signature, in, signature->param_count);
}

// Its paddings go by the order of memory, which the graph does not keep.
static wk_val pad_for_cortex_m(wk_pte *r, wk_builder *b, wk_slot *const *args) {
  enum { INPUT, BEFORE, AFTER, VALUE, RANK = 4 };
  wk_tensor stored = {0};
  wk_view_held(args[INPUT]->tensor, &stored);
  wk_val before = wk_pte_read(r, b, args[BEFORE]), after = wk_pte_read(r, b, args[AFTER]), sides[2 * RANK];
  if (stored.type.rank > RANK || before->count != RANK || after->count != RANK)
    wk_refuse(b, "needs at most %d dimensions, and as many paddings", RANK);
  for (int d = stored.type.rank - 1, i = 0; d >= 0; d--) {
    sides[i++] = before->item[wk_cortex_m_pad_index(&stored, true, d)];
    sides[i++] = after->item[wk_cortex_m_pad_index(&stored, true, d)];
  }
  return WK_OP(b, constant_pad, wk_pte_read(r, b, args[INPUT]), wk_list(b, sides, 2 * stored.type.rank),
               wk_pte_read(r, b, args[VALUE]));
}

// A target that is not a buffer may not have been written yet, as with a scan's carried value.
static wk_val assigned(wk_pte *r, wk_builder *b, const wk_slot *target, const wk_slot *source) {
  wk_val value = wk_pte_read(r, b, source);
  wk_type type = wk_pte_planned_type(target);
  if (*wk_pte_value(r, target) || wk_pte_is_state(r, target))
    type = wk_pte_read(r, b, target)->type;
  else if (target->tensor->dynamic)
    return value;
  return wk_expand(b, value, type.size, type.rank);
}

static wk_val call(wk_pte *r, wk_builder *b, const wk_instruction *instruction, wk_slot *const *results) {
  const wk_op *op = instruction->kernel->op;
  wk_slot *const *args = instruction->args;
  if (op == &wk_op_copy_into) return assigned(r, b, args[0], args[1]);
  if (op == &wk_op_cortex_m_pad) return pad_for_cortex_m(r, b, args);
  if (op == &wk_op_clone_dim_order) return wk_pte_read(r, b, args[0]);
  bool reads_memory = op == &wk_op_as_strided || op == &wk_op_et_view;
  if (reads_memory && args[0]->tensor->order) wk_refuse(b, "it views a tensor that is not row-major");
  if (op == &wk_op_et_view) op = &wk_op_view;
  if (op == &wk_op_index_put_) op = &wk_op_index_put;
  const wk_signature *signature = op->name ? wk_find_signature(r->graph->library, op->name) : NULL;
  if (!signature || op->flags & WK_WRITES_SELF) wk_refuse(b, "the compiler has no such operator");
  return call_by_name(r, b, instruction, signature, results);
}

// For a custom operator, which has no shape rule.
static void record_results(wk_pte *r, wk_node *source, wk_slot *const *results, uint32_t count) {
  source->out = WK_ARRAY(r->job, wk_val, count);
  for (; source->out_count < (int)count; source->out_count++) {
    const wk_slot *slot = results[source->out_count];
    wk_val recorded = source->out[source->out_count] = wk_value_new(r->graph, WK_TENSOR);
    recorded->type = wk_pte_planned_type(slot);
    for (int d = 0; slot->tensor->dynamic && d < recorded->type.rank; d++)
      recorded->type.size[d] = wk_dim_unknown(r->graph->sym, 0, recorded->type.size[d]);
  }
}

void wk_pte_import_kernel(wk_pte *r, const wk_instruction *instruction) {
  const wk_op *op = instruction->kernel->op;
  uint32_t count;
  wk_slot *const *results = wk_call_results(instruction, &count);
  wk_node *source = wk_pte_source(r, op->kernel);
  if (op->flags & WK_CUSTOM) record_results(r, source, results, count);
  wk_builder *b = wk_pte_open(r, source);
  wk_val made = call(r, b, instruction, results);
  made = made->kind == WK_LIST ? wk_list(b, made->item, made->count) : wk_list(b, &made, count > 0);
  if (made->count != (int)count)
    wk_refuse(b, "it gives %d results where the program has %u", made->count, count);
  for (int i = 0; i < made->count; i++) {
    wk_val *result = &made->item[i];
    if (op->flags & WK_ALIASES) // its place may be its base's, which it leaves as it was
      wk_pte_set(r, wk_pte_value(r, results[i]), *result);
    else
      *result = (op->flags & WK_WRITES_SELF ? wk_pte_overwrite : wk_pte_write)(r, b, results[i], *result);
    if ((*result)->equals || !(*result)->producer) continue;
    (*result)->equals = source->origins[0];
    (*result)->equals_result = i;
  }
  wk_close(b, made);
}
