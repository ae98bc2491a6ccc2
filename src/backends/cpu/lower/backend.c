// The cpu backend's compile side: what it takes, and the order in which operators get to fuse.
#include "backends/cpu/lower/lowerer.h"

enum { MAX_SMALL = 1 << 16 };

static const wk_cpu_family *const families[] = {&wk_cpu_grouped_products,
                                                &wk_cpu_int8_convolutions,
                                                &wk_cpu_int8_linears,
                                                &wk_cpu_convolutions,
                                                &wk_cpu_products,
                                                &wk_cpu_int8_maps,
                                                &wk_cpu_attentions,
                                                &wk_cpu_norms,
                                                &wk_cpu_pools,
                                                &wk_cpu_reductions,
                                                &wk_cpu_resizes,
                                                &wk_cpu_embeddings,
                                                &wk_cpu_joins,
                                                &wk_cpu_elementwise,
                                                &wk_cpu_gathers,
                                                &wk_cpu_comparisons,
                                                &wk_cpu_views,
                                                &wk_cpu_updates,
                                                &wk_cpu_rotaries,
                                                &wk_cpu_references,
                                                NULL};

static wick_status value_needs_float32(wk_val v, const char *what, wick_error *why) {
  for (int i = 0; i < v->count; i++) WK_TRY(value_needs_float32(v->item[i], what, why));
  WK_REQUIRE_SUPPORT(why, v->kind != WK_TENSOR || v->type.dtype == WICK_FLOAT32, "%s is %s; needs float32",
                     what, wk_dtype_name(v->type.dtype));
  return WICK_OK;
}

wick_status wk_cpu_needs_float32(const wk_graph *g, const wk_node *n, wick_error *why) {
  (void)g;
  for (int i = 0; i < n->in_count; i++) WK_TRY(value_needs_float32(n->in[i], "an operand", why));
  return value_needs_float32(n->out[0], "the result", why);
}

wick_status wk_cpu_needs_rank(wk_val v, int least, int most, wick_error *why) {
  WK_REQUIRE_SUPPORT(why, v->type.rank >= least && v->type.rank <= most,
                     "an operand has %d dimensions; needs %d to %d", v->type.rank, least, most);
  return WICK_OK;
}

wick_status wk_cpu_needs_small(const wk_graph *g, wk_val v, const char *what, wick_error *why) {
  for (int i = 0; i < v->count; i++) WK_TRY(wk_cpu_needs_small(g, v->item[i], what, why));
  WK_REQUIRE_SUPPORT(why, v->kind != WK_INT || (v->i >= -MAX_SMALL && v->i <= MAX_SMALL),
                     "%s is %s; needs a fixed number up to %d", what, wk_dim_text(g->sym, v->i).text,
                     MAX_SMALL);
  return WICK_OK;
}

// Ints that are known only at run time become slots. Floats have no such place.
static wick_status check_scalar(wk_val v, wick_error *why) {
  for (int i = 0; i < v->count; i++) WK_TRY(check_scalar(v->item[i], why));
  WK_REQUIRE_SUPPORT(why, v->kind != WK_FLOAT || wk_is_literal(v),
                     "a float argument is computed at run time; needs a constant");
  return WICK_OK;
}

const wk_cpu_family *wk_cpu_family_of(const wk_graph *g, const wk_node *n, wick_error *why) {
  bool known = false;
  for (const wk_cpu_family *const *family = families; *family; family++) {
    if (!(*family)->knows(n->op) || (*family)->supports(g, n, known ? NULL : why) != WICK_OK) {
      known |= (*family)->knows(n->op);
      continue;
    }
    for (int i = 0; i < n->in_count; i++)
      if (check_scalar(n->in[i], why) != WICK_OK) return NULL;
    return *family;
  }
  return NULL;
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  return wk_cpu_family_of(g, n, why) ? WICK_OK : WICK_UNSUPPORTED;
}

static wick_status is_worthwhile(const wk_partition *partition, wick_error *why) {
  for (size_t i = 0; i < partition->node_count; i++) {
    const wk_node *n = partition->nodes[i];
    if (n->op != &wk_op_view && wk_cpu_family_of(partition->graph, n, NULL) != &wk_cpu_references)
      return WICK_OK;
  }
  return wk_fail(why, WICK_UNSUPPORTED,
                 "none of the %zu operators in its partition has a tuned kernel; needs one",
                 partition->node_count);
}

static wk_cpu_view view_of_input(wk_cpu_lowerer *l, size_t index) {
  wk_val v = l->partition->inputs[index];
  if (v->kind != WK_TENSOR) return WK_CPU_NO_VIEW;
  wk_cpu_view view = wk_cpu_new(l, &v->type, NULL);
  l->buffers.at[view.buffer].place = WK_CPU_IN_ARGUMENT;
  l->buffers.at[view.buffer].source = (uint32_t)index;
  wk_cpu_bind(l, v, view);
  return view;
}

// A result that is exactly one buffer is written straight to the caller's tensor.
static wk_cpu_view view_of_output(wk_cpu_lowerer *l, size_t index) {
  wk_val v = l->partition->outputs[index];
  wk_cpu_view view = wk_cpu_view_of(l, v), dense = wk_cpu_dense_view(l->sym, view.buffer, &v->type);
  const wk_cpu_buffer_draft *buffer = &l->buffers.at[view.buffer];
  wk_dim bytes = wk_dim_mul(l->sym, wk_numel(l->sym, &v->type), (wk_dim)wk_dtype_size(v->type.dtype));
  if (buffer->place != WK_CPU_IN_SCRATCH || buffer->bytes != bytes || view.offset != 0 ||
      !wk_cpu_is_dense(l->sym, &view)) {
    wk_cpu_group serving = {.last = v->producer};
    WK_PUSH(l->job, serving.nodes, v->producer);
    l->group = &serving;
    dense = wk_cpu_new(l, &v->type, NULL);
    wk_cpu_copy(l, "copy", view, dense);
    l->group = NULL;
  }
  l->buffers.at[dense.buffer].place = WK_CPU_IN_ARGUMENT;
  l->buffers.at[dense.buffer].source = (uint32_t)(l->partition->input_count + index);
  return dense;
}

static void lower(const wk_lowering *lowering, const wk_partition *partition, wk_delegate *delegate) {
  wk_graph *g = partition->graph;
  wk_cpu_lowerer l = {g->job, g, g->sym, lowering, partition, {g, partition->inputs, partition->input_count}};
  wk_cpu_view *arguments = WK_ARRAY(l.job, wk_cpu_view, partition->input_count + partition->output_count);
  wk_cpu_text(&l, "");
  wk_cpu_form_groups(&l, families);
  for (size_t i = 0; i < partition->input_count; i++) arguments[i] = view_of_input(&l, i);
  wk_cpu_lower_groups(&l);
  for (size_t i = 0; i < partition->output_count; i++)
    arguments[partition->input_count + i] = view_of_output(&l, i);
  wk_cpu_update_in_place(&l, delegate);
  wk_cpu_write_payload(&l, arguments, delegate);
}

const wk_backend wk_cpu_lowering = {
    "cpu", wk_cpu_rules, supports, is_worthwhile, lower, .packs_halves = true, .runs_on_host = true};
