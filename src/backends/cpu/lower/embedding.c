// Embedding tables. One that a linear layer also uses is read from that layer's panels, and so is stored once.
#include "backends/cpu/lower/grouped_weights.h"
#include "backends/cpu/lower/int8.h"
#include "graph/constant.h"
#include "graph/narrow.h"

enum { TABLE, INDICES };

static bool knows(const wk_op *op) { return op == &wk_op_embedding; }

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  const wk_type *table = &n->in[TABLE]->type;
  WK_REQUIRE_SUPPORT(why, table->dtype == WICK_FLOAT32 && table->rank == 2,
                     "the table is %s; needs a float32 matrix", wk_type_text(g->sym, table).text);
  return WICK_OK;
}

typedef struct {
  wk_val table;
  wick_dtype dtype;
} narrowing;

static void write_narrowed(wk_job *job, const void *user, void *to) {
  const narrowing *n = user;
  wk_write_constant(job, n->table, n->dtype, to);
}

static wk_cpu_view table_of(wk_cpu_lowerer *l, wk_val weight) {
  if (!weight->constant) return wk_cpu_as_matrix(l, wk_cpu_view_of(l, weight));
  if (wk_cpu_is_held(&l->packed, weight)) return wk_cpu_linear_panels(l, weight);
  wk_type type = weight->type;
  type.dtype = wk_narrowest_float(l->job, weight);
  if (type.dtype == WICK_FLOAT32) return wk_cpu_view_of(l, weight);
  const intptr_t key[] = {(intptr_t)wk_constant_identity(weight), (intptr_t)write_narrowed};
  narrowing *n = wk_duplicate(l->job, &(narrowing){weight, type.dtype}, sizeof *n);
  return wk_cpu_store(l, &type, (wk_blob){wk_type_bytes(&type), write_narrowed, n}, key, sizeof key);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  const wk_node *n = group->last;
  wk_val weight = n->in[TABLE];
  wk_cpu_view indices = wk_cpu_view_of(l, n->in[INDICES]);
  indices = wk_cpu_reshaped(l, indices, &WK_CPU_FLOATS(wk_numel(l->sym, &indices.type)));
  wk_cpu_view y = wk_cpu_new(l, &n->out[0]->type, NULL), rows = wk_cpu_as_matrix(l, y);
  wk_cpu_grouped_table p = {wk_size_slot(&l->sizes, weight->type.size[0])};
  wk_cpu_view table;
  if (wk_cpu_needs_groups(weight, false, NULL) == WICK_OK) {
    table = wk_cpu_in_groups(l, weight, &p.grouping);
    WK_CPU_STEP(l, grouped_embedding, wk_printf(l->job, "embedding w%u", p.grouping.bits), &p, table, indices,
                rows);
  } else if (wk_cpu_needs_int8_weight(weight, 0, 0, NULL) == WICK_OK) {
    table = wk_cpu_int8_table(l, weight);
    WK_CPU_STEP(l, int8_embedding, "int8 embedding", &p.rows, table, indices, rows);
  } else {
    table = table_of(l, weight);
    WK_CPU_STEP(l, embedding, "embedding", &p.rows, table, indices, rows);
  }
  const wk_cpu_buffer_draft *stored = &l->buffers.at[table.buffer];
  if (stored->place == WK_CPU_IN_DATA) wk_store_note_lookup(l->lowering->store, l->text.at + stored->source);
  wk_cpu_bind(l, n->out[0], y);
}

const wk_cpu_family wk_cpu_embeddings = {knows, supports, lower};
