// Recognises rotary embeddings. Each turns pairs (p, q) of the last dimension into (p c - q s, q c + p s),
// where a pair is either neighbours or one element from each half.
#include "passes/simplify/rules.h"

enum { X, COSINES, SINES, INTERLEAVED };

// The first or the second element of every pair.
typedef struct {
  wk_val whole; // for neighbours, it may have the pairs as a last dimension of 2
  bool interleaved;
  int which;
} half;

static bool read_half(wk_builder *b, wk_val v, half *h) {
  const wk_node *n = v->producer;
  // unbind gives a slice of one element, and then drops that dimension.
  const wk_node *inner = n && n->op == &wk_op_view ? wk_made_by(n->in[0], &wk_op_slice) : NULL;
  if (inner && wk_size(b, inner->out[0], -1) == 1 && inner->out[0]->type.rank == v->type.rank + 1 &&
      memcmp(inner->out[0]->type.size, v->type.size, (size_t)v->type.rank * sizeof(wk_dim)) == 0)
    n = inner;
  if (!n || (n->op != &wk_op_slice && n->op != &wk_op_select) || !wk_is_last_axis(b, n->in[1], n->in[0]))
    return false;
  wk_dim width = wk_size(b, n->in[0], -1), start = wk_is_none(n->in[2]) ? 0 : n->in[2]->i;
  wk_dim step = n->op == &wk_op_slice ? n->in[4]->i : 1;
  bool in_pairs = n->in[0]->type.rank > v->type.rank;
  if (wk_dim_is_symbolic(b->sym, width) || width == 0 || (step != 1 && step != 2) ||
      width != (in_pairs ? 2 : wk_dim_mul(b->sym, 2, wk_size(b, v, -1))))
    return false;
  *h = (half){n->in[0], in_pairs || step == 2, start != 0};
  wk_also_replaces(b, n);
  return start == 0 || start == (h->interleaved ? 1 : width / 2);
}

static bool read_pair(wk_builder *b, wk_val p, wk_val q, bool interleaved, wk_val *whole) {
  half first, second;
  if (p->type.rank == 0 || wk_dim_is_symbolic(b->sym, wk_size(b, p, -1))) return false;
  if (!read_half(b, p, &first) || !read_half(b, q, &second) || first.whole != second.whole) return false;
  wk_type type = p->type;
  type.size[type.rank - 1] *= 2;
  if (first.which != 0 || second.which != 1 || first.interleaved != interleaved ||
      second.interleaved != interleaved || !wk_same_type(p, q))
    return false;
  const wk_node *split = wk_made_by(first.whole, &wk_op_view);
  bool was_whole = split && first.whole->type.rank > type.rank && wk_same_sizes(&split->in[0]->type, &type);
  *whole = was_whole ? split->in[0] : wk_reshape_as(b, first.whole, &type);
  return true;
}

// The two halves that `cat` joins: end to end, or stacked as neighbours.
static bool read_join(wk_builder *b, const wk_node *cat, wk_val *halves, bool *interleaved) {
  if (!cat || cat->in[0]->count != 2 || !wk_is_last_axis(b, cat->in[1], cat->out[0])) return false;
  const wk_val *parts = cat->in[0]->item;
  int rank = parts[0]->type.rank;
  *interleaved = wk_size(b, parts[0], -1) == 1 && wk_made_by(parts[0], &wk_op_view);
  for (int i = 0; i < 2; i++) {
    halves[i] = parts[i];
    if (!*interleaved) continue;
    if (!wk_made_by(parts[i], &wk_op_view)) return false;
    halves[i] = parts[i]->producer->in[0];
    if (halves[i]->type.rank != rank - 1 ||
        memcmp(halves[i]->type.size, parts[i]->type.size, (size_t)(rank - 1) * sizeof(wk_dim)) != 0)
      return false;
  }
  wk_also_replaces(b, cat);
  return wk_same_type(parts[0], parts[1]) && halves[0]->type.rank > 0 && wk_is_wide_float(halves[0]);
}

// The other factor, if `v` is a product of `x` with a table that has its width and broadcasts to it.
static wk_val table_beside(wk_builder *b, wk_val v, wk_val x) {
  const wk_node *n = wk_sole_use_of(v, &wk_op_mul);
  if (!n || (n->in[0] != x && n->in[1] != x) || !wk_same_type(v, x)) return NULL;
  wk_val table = n->in[n->in[0] == x];
  wk_also_replaces(b, n);
  return table->type.dtype == x->type.dtype && table->type.rank > 0 &&
                 wk_size(b, table, -1) == wk_size(b, x, -1)
             ? table
             : NULL;
}

// x, if `v` has (-q, p) for each of its pairs (p, q).
static wk_val under_quarter_turn(wk_builder *b, wk_val v, bool *interleaved) {
  wk_val halves[2], x, joined = wk_made_by(v, &wk_op_view) ? v->producer->in[0] : v;
  if (!read_join(b, wk_made_by(joined, &wk_op_cat), halves, interleaved)) return NULL;
  const wk_node *negation = wk_made_by(halves[0], &wk_op_neg);
  if (!negation || !read_pair(b, halves[1], negation->in[0], *interleaved, &x)) return NULL;
  wk_also_replaces(b, negation);
  return wk_same_type(x, v) ? x : NULL;
}

// x cos + turned(x) sin
static wk_val recognise_sum(wk_builder *b, const wk_node *n) {
  if (!wk_plain_sum(b, n->out[0])) return WK_KEEP;
  for (int side = 0; side < 2; side++) {
    const wk_node *product = wk_sole_use_of(n->in[side], &wk_op_mul);
    for (int i = 0; product && i < 2; i++) {
      bool interleaved;
      wk_val x = under_quarter_turn(b, product->in[i], &interleaved);
      wk_val cosines = x ? table_beside(b, n->in[1 - side], x) : NULL;
      wk_val sines = cosines ? table_beside(b, n->in[side], product->in[i]) : NULL;
      if (sines) return WK_OP(b, rotary, x, cosines, sines, interleaved);
    }
  }
  return WK_KEEP;
}

// A table with an entry for each pair, as one with an entry for each element.
static wk_val doubled(wk_builder *b, wk_val table, bool interleaved) {
  wk_type type = table->type;
  type.size[type.rank - 1] *= 2;
  if (interleaved) table = wk_unsqueeze(b, table, -1);
  return wk_reshape_as(b, WK_OP(b, cat, WK_LIST_OF(b, table, table), -1), &type);
}

// join(p cos - q sin, q cos + p sin)
static wk_val recognise_halves(wk_builder *b, const wk_node *n) {
  wk_val halves[2], x;
  bool interleaved;
  if (!read_join(b, n, halves, &interleaved)) return WK_KEEP;
  const wk_node *first = wk_sole_use_of(halves[0], &wk_op_sub), *second = wk_plain_sum(b, halves[1]);
  if (!first || !second || !wk_is_exactly(b, first->in[2], 1)) return WK_KEEP;
  const wk_node *with_p = wk_made_by(first->in[0], &wk_op_mul), *with_q = wk_made_by(first->in[1], &wk_op_mul);
  for (int choice = 0; with_p && with_q && choice < 8; choice++) {
    wk_val p = with_p->in[choice & 1], q = with_q->in[choice >> 1 & 1];
    if (!read_pair(b, p, q, interleaved, &x)) continue;
    wk_val cosines = table_beside(b, first->in[0], p), sines = table_beside(b, first->in[1], q);
    if (!cosines || !sines || table_beside(b, second->in[choice >> 2], q) != cosines ||
        table_beside(b, second->in[1 - (choice >> 2)], p) != sines)
      continue;
    wk_also_replaces(b, first);
    wk_also_replaces(b, second);
    wk_val y =
        WK_OP(b, rotary, x, doubled(b, cosines, interleaved), doubled(b, sines, interleaved), interleaved);
    return wk_reshape_as(b, y, &n->out[0]->type);
  }
  return WK_KEEP;
}

// The operand of a slice that takes its last dimension in order from `start`.
static wk_val sliced_from(wk_builder *b, wk_val v, wk_dim start) {
  const wk_node *n = wk_made_by(v, &wk_op_slice);
  if (!n || !wk_is_last_axis(b, n->in[1], v) || (wk_is_none(n->in[2]) ? 0 : n->in[2]->i) != start ||
      n->in[4]->i != 1)
    return NULL;
  wk_also_replaces(b, n);
  return n->in[0];
}

// cat(rotary(the front of x), the rest of x)
static wk_val recognise_partial(wk_builder *b, const wk_node *n) {
  const wk_node *turn = n->in[0]->count == 2 ? wk_sole_use_of(n->in[0]->item[0], &wk_op_rotary) : NULL;
  wk_val x = turn && wk_is_last_axis(b, n->in[1], n->out[0]) ? sliced_from(b, turn->in[X], 0) : NULL;
  if (!x || !wk_same_type(x, n->out[0]) || sliced_from(b, n->in[0]->item[1], wk_size(b, turn->in[X], -1)) != x)
    return WK_KEEP;
  wk_also_replaces(b, turn);
  return WK_OP(b, rotary, x, turn->in[COSINES], turn->in[SINES], turn->in[INTERLEAVED]);
}

const wk_rule wk_rotary_rules[] = {
    {"recognise a rotary embedding", &wk_op_add, recognise_sum},
    {"recognise a rotary embedding", &wk_op_cat, recognise_halves},
    {"recognise a partial rotary embedding", &wk_op_cat, recognise_partial},
    {0},
};
