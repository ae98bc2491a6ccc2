// The operators that see how a tensor lies in memory, which only the export's record knows.
#include "passes/functionalise/conversion.h"

// A dense tensor's elements in the order of its memory.
static wk_val storage_of(wk_builder *b, wk_val x, const wk_layout *layout) {
  int64_t order[WK_MAX_RANK] = {0}; // outermost first
  for (int d = 0; d < x->type.rank; d++) {
    int at = d;
    for (; at > 0 &&
           wk_dim_example(b->sym, layout->stride[order[at - 1]]) < wk_dim_example(b->sym, layout->stride[d]);
         at--) {
      order[at] = order[at - 1];
    }
    order[at] = d;
  }
  int64_t dense_stride = 1;
  bool is_dense = layout->offset == 0;
  for (int d = x->type.rank - 1; d >= 0; d--) {
    int64_t size = wk_dim_example(b->sym, x->type.size[order[d]]);
    is_dense &= size == 1 || wk_dim_example(b->sym, layout->stride[order[d]]) == dense_stride;
    dense_stride = wk_dim_mul(NULL, dense_stride, size);
  }
  if (!is_dense && dense_stride != 0)
    wk_refuse(b, "its operand is a part of some larger memory, which the export does not hold");
  return wk_flatten(b, wk_permute(b, x, order));
}

static bool is_named(const wk_node *node, const char *name) {
  return node->signature && strcmp(node->signature->name, name) == 0;
}

bool wk_addresses_memory(const wk_node *node) {
  return is_named(node, "aten::as_strided") || is_named(node, "aten::as_strided_scatter");
}

// `in[0]` is the value of the first operand's root, and the last argument an offset.
static wk_val call_on_memory(wk_conversion *c, wk_builder *b, const wk_node *node, wk_val *in) {
  wk_val self = node->in[0], *offset = &in[node->signature->param_count - 1];
  in[0] = storage_of(b, in[0], wk_variable_of(c, self)->root->exported->layout);
  if (!*offset || wk_is_none(*offset)) *offset = wk_int(b, self->layout->offset);
  wk_val result = wk_call_signature(b, node->signature, in, node->signature->param_count);
  if (is_named(node, "aten::as_strided")) return result;
  return WK_OP(b, as_strided, result, wk_ints(b, self->type.size, self->type.rank),
               wk_ints(b, self->layout->stride, self->type.rank), self->layout->offset);
}

static void note_use(void *is_used, wk_val v) { ((bool *)is_used)[v->id] = true; }

static void note_results(bool *is_used, const wk_region *region) {
  for (int i = 0; i < region->result_count; i++) note_use(is_used, region->results[i]);
}

// The export checks that each offset that depends on data is at least 0, which is no use of it.
static void note_uses(void *is_used, wk_node *node) {
  if (is_named(node, "_operator.ge") && node->in[1] && node->in[1]->kind == WK_INT && node->in[1]->i == 0)
    return;
  for (int i = 0; i < node->in_count; i++) {
    wk_val v = node->in[i];
    if (!v) continue;
    if (v->kind == WK_REGION) note_results(is_used, v->region);
    note_use(is_used, v);
    for (int j = 0; j < v->count; j++) note_use(is_used, v->item[j]);
  }
}

static bool is_used(wk_conversion *c, wk_val exported) {
  const wk_graph *source = c->method->graph;
  if (!c->is_used) {
    c->is_used = WK_ARRAY(source->job, bool, source->value_count);
    note_results(c->is_used, &source->body);
    wk_each_node(&source->body, note_uses, c->is_used);
  }
  return c->is_used[exported->id];
}

static wk_val unrecorded_layout(wk_builder *b, const wk_val *in) {
  (void)in;
  wk_refuse(b, "it asks how a tensor lies in memory, which the export does not record here");
}

const wk_composite wk_layout_composites[] = {
    {"aten::sym_storage_offset", "(Tensor self) -> Scalar", unrecorded_layout},
    {"aten::sym_stride.int", "(Tensor self, int dim) -> Scalar", unrecorded_layout},
    {0}};

// The answer to sym_storage_offset or sym_stride. NULL for any other node.
static wk_val recorded_layout(wk_conversion *c, wk_builder *b, const wk_node *node) {
  const wk_composite *composite = node->signature->composite;
  if (!composite || composite->expand != unrecorded_layout || node->out_count != 1) return NULL;
  wk_val self = node->in[0], dim = node->in_count > 1 ? node->in[1] : NULL;
  wk_dim answer = dim ? self->layout->stride[wk_axis(b, dim->i, self->type.rank)] : self->layout->offset;
  if (!wk_dim_needs_data(b->sym, answer)) return wk_int(b, answer);
  return is_used(c, node->out[0]) ? NULL : wk_int(b, 0);
}

wk_val wk_call_exported(wk_conversion *c, wk_builder *b, const wk_node *node, wk_val *in) {
  bool has_layout = node->in_count > 0 && node->in[0] && node->in[0]->layout;
  if (has_layout && wk_addresses_memory(node)) return call_on_memory(c, b, node, in);
  wk_val recorded = has_layout ? recorded_layout(c, b, node) : NULL;
  return recorded ? recorded : wk_call_signature(b, node->signature, in, node->signature->param_count);
}
