// Operators that only move data. One lowering serves every dtype, and keeps the grid.
#include "backends/tosa/lower/recipe.h"

static const wk_type *result_type(const tosa_call *c) { return &c->n->out[0]->type; }

// The caller gives every result its shape.
static tosa_view same(const tosa_call *c) { return tosa_in(c, 0); }

static tosa_view permute(const tosa_call *c) {
  tosa_order dims = TOSA_ROW_MAJOR;
  wk_val list = c->n->in[1];
  for (int d = 0; d < list->count; d++) dims.at[d] = tosa_dim(list->item[d], list->count);
  return tosa_permute(tosa_in(c, 0), dims.at);
}

static int64_t product(const wk_type *type, int first, int end) {
  int64_t count = 1;
  for (int d = first; d < end; d++) count *= type->size[d];
  return count;
}

// TOSA's SLICE has no step, so the dimension is cut into runs of `step`, and the first of each is kept.
static tosa_view every_nth(tosa_view x, int dim, int64_t start, int64_t count, int64_t step) {
  if (step == 1 || count == 1) return tosa_narrow(x, dim, start, count);
  wk_type placed = tosa_type_in(&x.type, x.order);
  int axis = tosa_axis(x.order, dim);
  int64_t outer = product(&placed, 0, axis), inner = product(&placed, axis + 1, placed.rank);
  tosa_view rows = TOSA_RESHAPED(tosa_view_like(x, tosa_arrange(x, x.order), TOSA_ROW_MAJOR, placed.rank),
                                 outer, placed.size[axis], inner);
  rows =
      tosa_pad(rows, (int64_t[]){0, -start, 0}, (int64_t[]){0, start + count * step - placed.size[axis], 0}, 0);
  x.tensor = tosa_narrow(TOSA_RESHAPED(rows, outer, count, step, inner), 2, 0, 1).tensor;
  x.type.size[dim] = count;
  return x;
}

static int64_t position(wk_val index, int64_t size) {
  int64_t at = wk_is_none(index) ? 0 : index->i;
  return at >= 0 ? at : at < -size ? 0 : at + size;
}

static tosa_view slice(const tosa_call *c) {
  enum { DIM = 1, START, STEP = 4 };
  const wk_val *in = c->n->in;
  tosa_view x = tosa_in(c, 0);
  int dim = tosa_dim(in[DIM], x.type.rank);
  int64_t start = position(in[START], x.type.size[dim]);
  if (c->n->op == &wk_op_select) return tosa_narrow(x, dim, start, 1);
  return every_nth(x, dim, start, result_type(c)->size[dim], c->n->op == &wk_op_slice ? in[STEP]->i : 1);
}

static tosa_view tile(const tosa_call *c) {
  return tosa_tile(tosa_to_rank(tosa_in(c, 0), result_type(c)->rank), result_type(c)->size);
}

static tosa_view cat(const tosa_call *c) {
  wk_val list = c->n->in[0];
  tosa_view *parts = WK_ARRAY(c->w->job, tosa_view, list->count);
  for (int i = 0; i < list->count; i++) parts[i] = tosa_like_result(c, list->item[i]);
  return tosa_concat(parts, list->count, tosa_dim(c->n->in[1], result_type(c)->rank));
}

static wick_status check_cat(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g, (void)is_integer;
  wick_dtype dtype = n->out[0]->type.dtype;
  for (int i = 0; i < n->in[0]->count; i++) {
    wick_dtype own = n->in[0]->item[i]->type.dtype;
    WK_REQUIRE_SUPPORT(why, own == dtype, "it joins %s to %s; needs one dtype (cast the parts first)",
                       wk_dtype_name(own), wk_dtype_name(dtype));
  }
  return WICK_OK;
}

// PyTorch lists the amounts in pairs, from the last dimension.
static void read_padding(wk_val list, int rank, int64_t *before, int64_t *after) {
  for (int i = 0; i + 1 < list->count; i += 2) {
    before[rank - 1 - i / 2] = list->item[i]->i;
    after[rank - 1 - i / 2] = list->item[i + 1]->i;
  }
}

static tosa_view constant_pad(const tosa_call *c) {
  tosa_view x = tosa_like_result(c, c->n->in[0]);
  int64_t before[TOSA_MAX_RANK] = {0}, after[TOSA_MAX_RANK] = {0};
  read_padding(c->n->in[1], x.type.rank, before, after);
  double value = tosa_real(c->n->in[2]);
  return tosa_pad(x, before, after, c->is_integer ? tosa_steps_on(c->grid, value) : value);
}

// An Ethos-U55 cannot reverse the innermost axis, so the dimension is made the middle one of three.
static tosa_view reverse(tosa_view x, int dim) {
  if (x.type.rank == 0 || x.type.size[dim] == 1) return x;
  tosa_view placed = tosa_row_major(x.w, x.tensor, &x.type);
  int64_t before = 1, size = x.type.size[dim];
  for (int i = 0; x.order.at[i] != dim; i++) before *= x.type.size[x.order.at[i]];
  tosa_tensor *in =
      tosa_arrange(TOSA_RESHAPED(placed, before, size, tosa_count(x) / before / size), TOSA_ROW_MAJOR);
  x.tensor = TOSA_WITH(x.w, TOSA_OPERATOR(x.w, TOSA_REVERSE, &in->type, in), TOSA_NUMBER_FIELD(1));
  return x;
}

static tosa_view flip(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0);
  wk_val dims = c->n->in[1];
  for (int i = 0; i < dims->count; i++) x = reverse(x, tosa_dim(dims->item[i], x.type.rank));
  return x;
}

enum { REPLICATED, REFLECTED };

static tosa_view border(const tosa_call *c, tosa_view x, int dim, int64_t width, bool is_first) {
  int64_t last = x.type.size[dim] - 1;
  if (c->detail == REFLECTED) return reverse(tosa_narrow(x, dim, is_first ? 1 : last - width, width), dim);
  wk_type type = x.type;
  type.size[dim] = width;
  return tosa_tile(tosa_narrow(x, dim, is_first ? 0 : last, 1), type.size);
}

static tosa_view pad_from_edges(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0);
  int64_t before[TOSA_MAX_RANK] = {0}, after[TOSA_MAX_RANK] = {0};
  read_padding(c->n->in[1], x.type.rank, before, after);
  for (int d = 0; d < x.type.rank; d++) {
    tosa_view parts[3];
    int count = 0;
    if (before[d] > 0) parts[count++] = border(c, x, d, before[d], true);
    parts[count++] = x;
    if (after[d] > 0) parts[count++] = border(c, x, d, after[d], false);
    x = tosa_narrow(tosa_concat(parts, count, d), d, before[d] < 0 ? -before[d] : 0, result_type(c)->size[d]);
  }
  return x;
}

static tosa_view roll(const tosa_call *c) {
  wk_val shifts = c->n->in[1], dims = c->n->in[2];
  tosa_view x = tosa_in(c, 0);
  if (dims->count == 0 || x.type.rank == 0) x = TOSA_RESHAPED(x, tosa_count(x));
  for (int i = 0; i < shifts->count; i++) {
    int dim = dims->count ? tosa_dim(dims->item[i], x.type.rank) : 0;
    int64_t size = x.type.size[dim], moved = wk_dim_mod(NULL, shifts->item[i]->i, size);
    if (moved == 0) continue;
    x = tosa_concat(
        (tosa_view[]){tosa_narrow(x, dim, size - moved, moved), tosa_narrow(x, dim, 0, size - moved)}, 2, dim);
  }
  return x;
}

static tosa_view pixel_shuffle(const tosa_call *c) {
  tosa_view x = tosa_in(c, 0);
  int rank = x.type.rank;
  int64_t factor = c->n->in[1]->i, batch = product(&x.type, 0, rank - 3);
  const int64_t *in = x.type.size + rank - 3, *out = result_type(c)->size + rank - 3;
  bool spreads = c->n->op == &wk_op_pixel_shuffle;
  x = spreads ? TOSA_RESHAPED(x, batch, out[0], factor, factor, in[1], in[2])
              : TOSA_RESHAPED(x, batch, in[0], out[1], factor, out[2], factor);
  // Moved so that the channels come out last.
  x = tosa_permute(x, spreads ? (int[]){0, 4, 2, 5, 3, 1} : (int[]){0, 2, 4, 1, 3, 5});
  return tosa_permute(TOSA_RESHAPED(x, batch, out[1], out[2], out[0]), (int[]){0, 3, 1, 2});
}

static tosa_view take_rows(const tosa_call *c, int dim, wk_val index) {
  tosa_view x = tosa_in(c, 0),
            indices = index->constant ? tosa_constant(c, index, WICK_INT32) : tosa_operand(c, index);
  if (c->is_integer && tosa_is_constant(x)) x = tosa_narrow_to(x, c->grid);
  x = tosa_swap(tosa_to_rank(x, x.type.rank ? x.type.rank : 1), 0, dim);
  int64_t count = tosa_count(indices), width = tosa_count(x) / x.type.size[0];
  tosa_tensor *rows = tosa_arrange(TOSA_RESHAPED(x, 1, x.type.size[0], width), TOSA_ROW_MAJOR);
  x.tensor = TOSA_OPERATOR(c->w, TOSA_GATHER, &((wk_type){x.type.dtype, 3, {1, count, width}}), rows,
                           tosa_arrange(TOSA_RESHAPED(indices, 1, count), TOSA_ROW_MAJOR));
  x.order = TOSA_ROW_MAJOR;
  x.type.size[0] = count;
  return tosa_swap(x, 0, dim);
}

static tosa_view embedding(const tosa_call *c) { return take_rows(c, 0, c->n->in[1]); }
static tosa_view index_select(const tosa_call *c) {
  return take_rows(c, tosa_dim(c->n->in[1], c->n->in[0]->type.rank), c->n->in[2]);
}

#define MOVES(name, lowering) \
  { &wk_op_##name, lowering, lowering, NULL, TOSA_MOVES }
#define EDGES(name, how) \
  { &wk_op_##name, pad_from_edges, pad_from_edges, NULL, TOSA_MOVES, how }

const tosa_recipe tosa_movement_recipes[] = {
    MOVES(view, same),
    MOVES(clone, same),
    MOVES(alias, same),
    MOVES(permute, permute),
    MOVES(slice, slice),
    MOVES(select, slice),
    MOVES(narrow, slice),
    MOVES(expand, tile),
    MOVES(repeat, tile),
    MOVES(constant_pad, constant_pad),
    MOVES(flip, flip),
    MOVES(roll, roll),
    MOVES(pixel_shuffle, pixel_shuffle),
    MOVES(pixel_unshuffle, pixel_shuffle),
    EDGES(reflection_pad1d, REFLECTED),
    EDGES(reflection_pad2d, REFLECTED),
    EDGES(reflection_pad3d, REFLECTED),
    EDGES(replication_pad1d, REPLICATED),
    EDGES(replication_pad2d, REPLICATED),
    EDGES(replication_pad3d, REPLICATED),
    {&wk_op_cat, cat, cat, check_cat, TOSA_MOVES},
    {&wk_op_embedding, embedding, embedding, NULL, TOSA_INDEXED},
    {&wk_op_index_select, index_select, index_select, NULL, TOSA_INDEXED},
    {0},
};
