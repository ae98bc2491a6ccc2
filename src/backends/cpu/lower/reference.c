// The integer and bool arithmetic around a model's floats, such as positions and masks. Leaving it outside
// would cut the delegate in pieces, so it stays inside, as steps that call the operators' own reference
// kernels.
#include "backends/cpu/lower/lowerer.h"

static bool knows(const wk_op *op) {
  (void)op;
  return true;
}

static bool is_built_in(const wk_op *op) {
  for (size_t i = 0; i < wk_all_op_count; i++)
    if (wk_all_ops[i] == op) return op->run && !(op->flags & (WK_EFFECT | WK_WRITES_SELF | WK_ALIASES));
  return false;
}

// What makes, picks, converts or compares elements is taken in any dtype, and so is a rounding, for its layer
// to absorb.
static bool is_glue(const wk_op *op) {
  static const wk_op *const glue[] = {&wk_op_arange,
                                      &wk_op_full,
                                      &wk_op_scalar_tensor,
                                      &wk_op_cast,
                                      &wk_op_quantise,
                                      &wk_op_dequantise,
                                      &wk_op_index,
                                      &wk_op_gather,
                                      &wk_op_index_select,
                                      &wk_op_eq,
                                      &wk_op_ne,
                                      &wk_op_lt,
                                      &wk_op_le,
                                      &wk_op_gt,
                                      &wk_op_ge,
                                      &wk_op_round_dynamically};
  for (size_t i = 0; i < WK_COUNT(glue); i++)
    if (glue[i] == op) return true;
  return false;
}

static bool has_floats(const wk_val *values, int count) {
  for (int i = 0; i < count; i++) {
    wk_val v = values[i];
    if ((v->kind == WK_TENSOR && wk_dtype_category(v->type.dtype) > wk_dtype_category(WICK_INT64)) ||
        (v->kind == WK_LIST &&
         (has_floats(v->item, v->count) || (v->count > 0 && v->item[0]->kind == WK_FLOAT))))
      return true;
  }
  return false;
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  int results = 0, items = 0;
  WK_REQUIRE_SUPPORT(
      why,
      is_built_in(n->op) && wk_schema_returns(n->op->schema, &results) == WK_RETURNS_TENSORS &&
          (is_glue(n->op) || (!has_floats(n->in, n->in_count) && !has_floats(n->out, n->out_count))),
      "there is no tuned kernel for %s", n->op->name);
  for (int i = 0; i < n->in_count; i++) items += n->in[i]->count;
  WK_REQUIRE_SUPPORT(why,
                     n->in_count <= WK_CPU_REFERENCE_ARGS && results <= WK_CPU_REFERENCE_RESULTS &&
                         items <= WK_CPU_REFERENCE_ITEMS,
                     "it has %d arguments, %d items in lists and %d results; needs at most %d, %d and %d",
                     n->in_count, items, results, WK_CPU_REFERENCE_ARGS, WK_CPU_REFERENCE_ITEMS,
                     WK_CPU_REFERENCE_RESULTS);
  for (int i = 0; i < n->out_count; i++)
    for (int d = 0; d < n->out[i]->type.rank; d++)
      WK_REQUIRE_SUPPORT(why, !wk_dim_needs_data(g->sym, n->out[i]->type.size[d]),
                         "its size %s depends on data; needs sizes that follow from the inputs' shapes",
                         wk_dim_text(g->sym, n->out[i]->type.size[d]).text);
  return WICK_OK;
}

typedef struct {
  WK_VEC(uint32_t) words;
  WK_VEC(wk_cpu_view) views;
} encoding;

static void encode(wk_cpu_lowerer *l, encoding *e, wk_val v) {
  WK_PUSH(l->job, e->words, (uint32_t)v->kind);
  if (v->kind == WK_TENSOR) {
    WK_PUSH(l->job, e->views, wk_cpu_view_of(l, v));
  } else if (v->kind == WK_INT || v->kind == WK_BOOL) {
    WK_PUSH(l->job, e->words, wk_size_slot(&l->sizes, v->i));
  } else if (v->kind == WK_FLOAT) {
    uint64_t bits;
    memcpy(&bits, &v->f, sizeof bits);
    WK_PUSH(l->job, e->words, (uint32_t)bits);
    WK_PUSH(l->job, e->words, (uint32_t)(bits >> 32));
  } else if (v->kind == WK_STRING) {
    WK_PUSH(l->job, e->words, wk_cpu_text(l, v->s));
  } else if (v->kind == WK_LIST) {
    WK_PUSH(l->job, e->words, (uint32_t)v->count);
    for (int i = 0; i < v->count; i++) encode(l, e, v->item[i]);
  }
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  encoding e = {0};
  WK_PUSH(l->job, e.words, wk_cpu_text(l, n->op->kernel));
  for (int i = 0; i < n->in_count; i++) encode(l, &e, n->in[i]);
  size_t inputs = e.views.count;
  for (int i = 0; i < n->out_count; i++) {
    WK_PUSH(l->job, e.views, wk_cpu_new(l, &n->out[i]->type, NULL));
    wk_cpu_bind(l, n->out[i], e.views.at[inputs + (size_t)i]);
  }
  wk_cpu_add_step(l, WK_CPU_STEP_reference, wk_printf(l->job, "reference %s", wk_short_name(l->job, n)),
                  e.views.at, inputs, (size_t)n->out_count, e.words.at, e.words.count * sizeof *e.words.at);
}

const wk_cpu_family wk_cpu_references = {knows, supports, lower};
