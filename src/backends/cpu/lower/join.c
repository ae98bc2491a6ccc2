// Concatenation and constant padding, as copies into the parts of one buffer.
#include <math.h>

#include "backends/cpu/lower/lowerer.h"
#include "emit/store.h"

enum { X, DIM, PADS = 1, VALUE };

static bool knows(const wk_op *op) { return op == &wk_op_cat || op == &wk_op_constant_pad; }

static bool is_zero(double value) { return value == 0 && !signbit(value); }

static bool can_fill(wick_dtype dtype, double value) {
  return dtype == WICK_FLOAT32 || (dtype == WICK_INT8 && value >= INT8_MIN && value <= INT8_MAX) ||
         (dtype == WICK_UINT8 && value >= 0 && value <= UINT8_MAX);
}

static wick_status supports(const wk_graph *g, const wk_node *n, wick_error *why) {
  const wk_type *type = &n->out[0]->type;
  for (int i = 0; n->op == &wk_op_cat && i < n->in[X]->count; i++) {
    const wk_type *part = &n->in[X]->item[i]->type;
    WK_REQUIRE_SUPPORT(why, part->dtype == type->dtype && part->rank == type->rank,
                       "a part is %s; needs the dtype and rank of the result, %s",
                       wk_type_text(g->sym, part).text, wk_type_text(g->sym, type).text);
  }
  if (n->op == &wk_op_cat) return WICK_OK;
  double value = NAN;
  WK_REQUIRE_SUPPORT(
      why, wk_known_number(g, n->in[VALUE], &value) && (is_zero(value) || can_fill(type->dtype, value)),
      "it pads %s with %g; needs 0, or a constant that is within float32, int8 or uint8",
      wk_dtype_name(type->dtype), value);
  for (int i = 0; i < n->in[PADS]->count; i++)
    WK_REQUIRE_SUPPORT(why, wk_dim_less(g->sym, n->in[PADS]->item[i]->i, 0) == 0,
                       "it pads by %s; needs 0 or more", wk_dim_text(g->sym, n->in[PADS]->item[i]->i).text);
  return WICK_OK;
}

static wk_cpu_view new_like(wk_cpu_lowerer *l, wk_val result, wk_val like) {
  int order[WK_MAX_RANK];
  wk_cpu_view model = wk_cpu_view_of(l, like);
  wk_cpu_order_of(l->sym, &model, order);
  wk_cpu_view y = wk_cpu_new(l, &result->type, order);
  wk_cpu_bind(l, result, y);
  return y;
}

// A concatenation's result, once a part of it has been made in place.
typedef struct {
  wk_cpu_view view;
  wk_dim *starts;
  wk_map positions; // from a value's id to the start of the first part that it is
} gathering;

static gathering *start_gathering(wk_cpu_lowerer *l, const wk_node *cat, wk_cpu_view view) {
  wk_val parts = cat->in[X];
  int dim = wk_cpu_dim(cat->in[DIM], view.type.rank);
  gathering *g = wk_cpu_group_of(l, cat)->detail = WK_NEW(l->job, gathering);
  g->view = view;
  g->starts = WK_ARRAY(l->job, wk_dim, parts->count + 1);
  for (int i = 0; i < parts->count; i++) {
    void **position = wk_map_slot(l->job, &g->positions, &parts->item[i]->id, sizeof parts->id);
    if (!*position) *position = &g->starts[i];
    g->starts[i + 1] = wk_dim_add(l->sym, g->starts[i], parts->item[i]->type.size[dim]);
  }
  return g;
}

// The longest is chosen, since the others are often runs of its parts, as in DenseNet.
wk_cpu_view wk_cpu_place_in_cat(wk_cpu_lowerer *l, wk_val v, const int *order) {
  const wk_node *const *users, *cat = NULL;
  for (size_t i = 0, count = wk_cpu_users(l, v, &users); i < count; i++)
    if (users[i]->op == &wk_op_cat && wk_cpu_group_of(l, users[i])->family == &wk_cpu_joins &&
        (!cat || users[i]->in[X]->count > cat->in[X]->count))
      cat = users[i];
  if (!cat) return WK_CPU_NO_VIEW;
  const gathering *g = wk_cpu_group_of(l, cat)->detail;
  if (!g) g = start_gathering(l, cat, wk_cpu_new(l, &cat->out[0]->type, order));
  int dim = wk_cpu_dim(cat->in[DIM], v->type.rank);
  const wk_dim *start = wk_map_get(&g->positions, &v->id, sizeof v->id);
  return wk_cpu_sliced(l->sym, g->view, dim, *start, v->type.size[dim], 1);
}

static bool is_at(const wk_cpu_view *part, const wk_cpu_view *place) {
  return part->buffer == place->buffer && part->offset == place->offset &&
         memcmp(part->stride, place->stride, (size_t)part->type.rank * sizeof *part->stride) == 0;
}

// Binds the result to its parts, if they lie one after another in scratch.
static bool find_joined(wk_cpu_lowerer *l, const wk_node *n, int dim) {
  wk_val parts = n->in[X];
  wk_cpu_view whole = wk_cpu_view_of(l, parts->item[0]), place = whole;
  if (l->buffers.at[whole.buffer].place != WK_CPU_IN_SCRATCH) return false;
  for (int i = 0; i < parts->count; i++) {
    wk_cpu_view part = wk_cpu_view_of(l, parts->item[i]);
    if (!is_at(&part, &place)) return false;
    place = wk_cpu_sliced(l->sym, place, dim, part.type.size[dim], 1, 1);
  }
  whole.type.size[dim] = n->out[0]->type.size[dim];
  wk_cpu_bind(l, n->out[0], whole);
  return true;
}

static void lower_cat(wk_cpu_lowerer *l, const wk_node *n) {
  wk_val parts = n->in[X], largest = parts->item[0];
  int dim = wk_cpu_dim(n->in[DIM], n->out[0]->type.rank);
  if (find_joined(l, n, dim)) return;
  for (int i = 1; i < parts->count; i++)
    if (wk_dim_planned(l->sym, parts->item[i]->type.size[dim]) >
        wk_dim_planned(l->sym, largest->type.size[dim]))
      largest = parts->item[i];
  const gathering *g = wk_cpu_group_of(l, n)->detail;
  if (!g) g = start_gathering(l, n, new_like(l, n->out[0], largest));
  for (int i = 0; i < parts->count; i++) {
    wk_cpu_view part = wk_cpu_view_of(l, parts->item[i]);
    wk_cpu_view place = wk_cpu_sliced(l->sym, g->view, dim, g->starts[i], part.type.size[dim], 1);
    if (!is_at(&part, &place)) wk_cpu_copy(l, "cat", part, place);
  }
  wk_cpu_bind(l, n->out[0], g->view);
}

static void fill(wk_cpu_lowerer *l, wk_val number, wk_cpu_view to) {
  double value = 0;
  wk_cpu_view from = WK_CPU_NO_VIEW;
  if (wk_known_number(l->graph, number, &value) && !is_zero(value)) {
    size_t size = wk_dtype_size(to.type.dtype);
    void *bytes = wk_alloc(l->job, 1, size);
    wk_store_real(to.type.dtype, bytes, 0, value);
    from = wk_cpu_store(l, &(wk_type){to.type.dtype}, wk_blob_of_bytes(l->job, bytes, size), bytes, size);
    from = wk_cpu_stretched(l->sym, from, &to.type);
  }
  wk_cpu_copy(l, "pad", from, to);
}

static void lower_pad(wk_cpu_lowerer *l, const wk_node *n) {
  wk_cpu_view x = wk_cpu_view_of(l, n->in[X]), inside = new_like(l, n->out[0], n->in[X]);
  for (int i = 0, dim = x.type.rank - 1; i < n->in[PADS]->count; i += 2, dim--) {
    wk_dim before = n->in[PADS]->item[i]->i, after = n->in[PADS]->item[i + 1]->i, size = x.type.size[dim];
    wk_dim end = wk_dim_add(l->sym, before, size);
    if (before != 0) fill(l, n->in[VALUE], wk_cpu_sliced(l->sym, inside, dim, 0, before, 1));
    if (after != 0) fill(l, n->in[VALUE], wk_cpu_sliced(l->sym, inside, dim, end, after, 1));
    inside = wk_cpu_sliced(l->sym, inside, dim, before, size, 1);
  }
  wk_cpu_copy(l, "pad", x, inside);
}

static void lower(wk_cpu_lowerer *l, const wk_cpu_group *group) {
  (group->last->op == &wk_op_cat ? lower_cat : lower_pad)(l, group->last);
}

const wk_cpu_family wk_cpu_joins = {knows, supports, lower};
