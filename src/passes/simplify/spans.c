// Finds the part of an attention mask that only compares each key's index with bounds, as causal masks and
// sliding windows do. Given those bounds instead, attention reads no more of a cache than it needs.
#include <math.h>

#include "base/cursor.h"
#include "graph/constant.h"
#include "ops/attention.h"
#include "passes/simplify/rules.h"

enum { DEEPEST = 8, SMALLEST_TABLE = 16 };

static bool has_keys(wk_builder *b, wk_val v, wk_dim keys) {
  return v->type.rank > 0 && wk_size(b, v, -1) == keys;
}

// The sum or the like of two terms, either of which may be NULL.
static wk_val combined(wk_builder *b, const wk_op *op, wk_val x, wk_val y) {
  if (!y) return x;
  if (!x) return op == &wk_op_sub ? WK_OP(b, neg, y) : y;
  return wk_call_op(b, op, WK_VALUES(b, x, y), 2);
}

// ---- Comparisons ----

// sign * (the key's index) + rest, where the rest is the same for all keys, and NULL for 0.
typedef struct {
  int sign;
  wk_val rest;
} linear_form;

static bool counts_up(wk_builder *b, wk_val constant, int64_t *start) {
  int64_t count = wk_numel(NULL, &constant->type), *items = wk_borrow(b->job, (size_t)count * sizeof *items),
          i = 1;
  wk_write_constant(b->job, constant, WICK_INT64, items);
  *start = items[0];
  while (i < count && (uint64_t)items[i] - (uint64_t)*start == (uint64_t)i) i++;
  wk_give_back(b->job, items);
  return i == count;
}

static bool read_key_index(wk_builder *b, wk_val v, wk_dim keys, linear_form *form) {
  const wk_node *n = wk_made_by(v, &wk_op_arange);
  int64_t start = 0;
  if (wk_numel(b->sym, &v->type) != keys) return false;
  if (n ? n->in[0]->kind != WK_INT || !wk_is_exactly(b, n->in[2], 1) : !v->constant || !counts_up(b, v, &start))
    return false;
  if (n) start = n->in[0]->i;
  *form = (linear_form){1, start == 0 ? NULL : WK_OP(b, scalar_tensor, start, WICK_INT64)};
  return true;
}

static bool read_form(wk_builder *b, wk_val v, wk_dim keys, int depth, linear_form *form) {
  const wk_node *n = v->producer;
  if (v->type.dtype != WICK_INT64 || depth == 0) return false;
  if (wk_size(b, v, -1) == 1) {
    *form = (linear_form){0, wk_is_about(b, v, 0) ? NULL : v};
    return true;
  }
  if (!has_keys(b, v, keys)) return false;
  if (read_key_index(b, v, keys, form)) return true;
  if (!n) return false;
  bool keeps_keys = n->op == &wk_op_view && wk_numel(b->sym, &v->type) == keys && has_keys(b, n->in[0], keys);
  if (n->op == &wk_op_expand || keeps_keys)
    return read_form(b, n->in[0], keys, depth - 1, form) &&
           (!form->rest || form->rest->type.rank <= v->type.rank);
  linear_form x, y;
  if ((n->op != &wk_op_add && n->op != &wk_op_sub) || !wk_is_exactly(b, n->in[2], 1) ||
      !read_form(b, n->in[0], keys, depth - 1, &x) || !read_form(b, n->in[1], keys, depth - 1, &y))
    return false;
  *form = (linear_form){n->op == &wk_op_add ? x.sign + y.sign : x.sign - y.sign,
                        combined(b, n->op, x.rest, y.rest)};
  return true;
}

// A key is seen where the comparison gives `truth`.
static bool read_bound(wk_builder *b, const wk_node *n, bool truth, wk_dim keys, wk_spans *spans) {
  bool less = n->op == &wk_op_lt || n->op == &wk_op_le, strict = n->op == &wk_op_lt || n->op == &wk_op_gt;
  linear_form x, y;
  if ((!less && !strict && n->op != &wk_op_ge) || !read_form(b, n->in[0], keys, DEEPEST, &x) ||
      !read_form(b, n->in[1], keys, DEEPEST, &y) || (x.sign - y.sign != 1 && x.sign - y.sign != -1))
    return false;
  bool key_is_left = x.sign > y.sign, is_last = less == (key_is_left == truth);
  wk_val bound =
      key_is_left ? combined(b, &wk_op_sub, y.rest, x.rest) : combined(b, &wk_op_sub, x.rest, y.rest);
  if (!bound) bound = WK_OP(b, scalar_tensor, 0, WICK_INT64);
  *(is_last ? &spans->last : &spans->first) = strict == truth ? wk_add(b, bound, is_last ? -1 : 1) : bound;
  return true;
}

// ---- Masks ----

// A part of a mask, which broadcasts to the operand of `view`, as it does to the result.
static wk_val viewed_like(wk_builder *b, wk_val part, const wk_node *view) {
  if (!part || wk_numel(b->sym, &part->type) == 1) return part ? wk_reshape(b, part, NULL, 0) : NULL;
  wk_type from = view->in[0]->type, to = view->out[0]->type;
  from.size[from.rank - 1] = to.size[to.rank - 1] = wk_size(b, part, -1);
  return wk_reshape_as(b, wk_expand(b, part, from.size, from.rank), &to);
}

static bool is_both(const wk_op *op, bool truth) {
  return truth ? op == &wk_op_logical_and || op == &wk_op_bitwise_and
               : op == &wk_op_logical_or || op == &wk_op_bitwise_or;
}

static wk_spans split(wk_builder *b, wk_val mask, bool truth, wk_dim keys, int depth);

// where(condition, 0, a score that hides), or the reverse.
static wk_spans split_choice(wk_builder *b, const wk_node *n, wk_dim keys, int depth) {
  double yes, no;
  if (!wk_is_filled_with(b, n->in[1], &yes) || !wk_is_filled_with(b, n->in[2], &no) || (yes != 0 && no != 0) ||
      !(yes + no <= WK_SWALLOWING_SCORE))
    return (wk_spans){0};
  wk_spans spans = split(b, n->in[0], yes == 0, keys, depth);
  spans.hidden = yes + no;
  return spans;
}

// Has no bounds if `n` is not understood.
static wk_spans split_node(wk_builder *b, const wk_node *n, bool truth, wk_dim keys, int depth) {
  wk_spans spans = {.hidden = -INFINITY};
  if (n->op == &wk_op_expand) return split(b, n->in[0], truth, keys, depth);
  if (n->op == &wk_op_view && has_keys(b, n->in[0], keys)) {
    spans = split(b, n->in[0], truth, keys, depth);
    return (wk_spans){viewed_like(b, spans.first, n), viewed_like(b, spans.last, n),
                      viewed_like(b, spans.rest, n), spans.hidden};
  }
  if (n->out[0]->type.dtype != WICK_BOOL)
    return n->op == &wk_op_where ? split_choice(b, n, keys, depth) : spans;
  if (read_bound(b, n, truth, keys, &spans)) return spans;
  for (int i = 0; i < n->in_count; i++)
    if (n->in[i]->kind != WK_TENSOR || n->in[i]->type.dtype != WICK_BOOL) return spans;
  if (n->op == &wk_op_logical_not || n->op == &wk_op_bitwise_not)
    return split(b, n->in[0], !truth, keys, depth);
  if (!is_both(n->op, truth)) return spans;
  wk_spans x = split(b, n->in[0], truth, keys, depth), y = split(b, n->in[1], truth, keys, depth);
  return (wk_spans){combined(b, &wk_op_maximum, x.first, y.first), combined(b, &wk_op_minimum, x.last, y.last),
                    combined(b, &wk_op_logical_and, x.rest, y.rest), -INFINITY};
}

static wk_spans split(wk_builder *b, wk_val mask, bool truth, wk_dim keys, int depth) {
  wk_spans spans = {0};
  if (mask->producer && depth > 0 && has_keys(b, mask, keys))
    spans = split_node(b, mask->producer, truth, keys, depth - 1);
  if (!spans.first && !spans.last)
    return (wk_spans){.rest = truth ? mask : WK_OP(b, logical_not, mask), .hidden = -INFINITY};
  return spans;
}

bool wk_find_spans(wk_builder *b, wk_val mask, wk_dim keys, wk_spans *spans) {
  if (keys == 0 || keys == 1) return false;
  *spans = split(b, mask, true, keys, DEEPEST);
  // Keys that two masks hide by different amounts may be all that a query has.
  return (spans->first || spans->last) && (!spans->rest || spans->hidden == -INFINITY);
}

static wk_val attend_to_spans(wk_builder *b, const wk_node *n) {
  wk_spans spans;
  if (wk_is_none(n->in[MASK]) || !wk_is_none(n->in[FIRST_KEY]) || !wk_is_none(n->in[LAST_KEY]) ||
      !wk_find_spans(b, n->in[MASK], wk_size(b, n->in[KEY], -2), &spans))
    return WK_KEEP;
  if (spans.hidden != -INFINITY && (n->in[IS_CAUSAL]->i != 0 || !wk_is_wide_float(n->in[QUERY])))
    return WK_KEEP;
  wk_val *in = wk_copy_operands(b, n);
  in[MASK] = spans.rest;
  in[FIRST_KEY] = spans.first;
  in[LAST_KEY] = spans.last;
  in[HIDDEN_SCORE] = spans.hidden == -INFINITY ? NULL : wk_float(b, spans.hidden);
  for (int i = FIRST_KEY; i <= LAST_KEY; i++)
    if (in[i] && in[i]->type.rank > 2 && wk_size(b, in[i], -3) != 1) return WK_KEEP; // one for each head
  return wk_call_again(b, n, in);
}

// ---- Rows of a stored mask ----

typedef struct {
  int64_t *first, *last; // of each row
  double shown, hidden; // the two values that the table holds; NaN until one is met
} table_spans;

static bool read_row(wk_cursor *cursor, int64_t keys, int64_t row, table_spans *t) {
  t->first[row] = 0;
  t->last[row] = -1;
  for (int64_t key = 0; key < keys; key++) {
    wk_real value;
    wk_read_real(cursor, &value, 1);
    if (value != t->shown) {
      if (isnan(t->hidden) && value <= WK_SWALLOWING_SCORE) t->hidden = value;
      if (value != t->hidden) return false;
      continue;
    }
    if (t->last[row] < 0)
      t->first[row] = key;
    else if (t->last[row] != key - 1)
      return false;
    t->last[row] = key;
  }
  return true;
}

// Whether each row of the constant shows one run of keys, and hides the others alike.
static bool read_table(wk_builder *b, wk_val table, int64_t rows, table_spans *t) {
  bool flags = table->type.dtype == WICK_BOOL, sound = true;
  *t = (table_spans){WK_ARRAY(b->job, int64_t, rows), WK_ARRAY(b->job, int64_t, rows), flags, flags ? 0 : NAN};
  wk_elements elements = wk_read_constant(b->job, table);
  wk_cursor cursor = wk_walk(&elements.tensor, &table->type);
  for (int64_t row = 0; sound && row < rows; row++) sound = read_row(&cursor, wk_size(b, table, -1), row, t);
  wk_release_constant(b->job, &elements);
  return sound && !isnan(t->hidden);
}

// Whether the node picks whole rows of its first operand, by positions that come with the data.
static bool picks_rows(wk_builder *b, const wk_node *n) {
  int rank = n->in[0]->type.rank;
  if (n->op == &wk_op_slice && (wk_is_none(n->in[2]) || !wk_dim_needs_data(b->sym, n->in[2]->i))) return false;
  if (n->op != &wk_op_index) return wk_axis(b, n->in[1]->i, rank) != rank - 1;
  for (int i = 0; i < n->in[1]->count; i++)
    if (!wk_is_none(n->in[1]->item[i]) && n->in[1]->item[i]->type.dtype != WICK_INT64) return false;
  return n->in[1]->count < rank;
}

static wk_val picked_bounds(wk_builder *b, const wk_node *n, const int64_t *bounds) {
  wk_val *in = wk_copy_operands(b, n);
  wk_type column = in[0]->type;
  column.dtype = WICK_INT64;
  column.size[column.rank - 1] = 1;
  in[0] = wk_literal_tensor(b, &column, bounds);
  return wk_call_again(b, n, in);
}

// causal[positions] becomes a comparison, which also takes the square table out of the file.
static wk_val compare_for_rows(wk_builder *b, const wk_node *n) {
  wk_val table = n->in[0];
  wick_dtype dtype = table->type.dtype;
  table_spans t;
  if (!table->constant || table->type.rank < 2 || (dtype != WICK_BOOL && dtype != WICK_FLOAT32) ||
      !picks_rows(b, n))
    return WK_KEEP;
  int64_t keys = wk_size(b, table, -1);
  if (keys < SMALLEST_TABLE || !read_table(b, table, wk_numel(NULL, &table->type) / keys, &t)) return WK_KEEP;
  wk_val index = wk_iota(b, keys);
  wk_val seen = WK_OP(b, logical_and, WK_OP(b, ge, index, picked_bounds(b, n, t.first)),
                      WK_OP(b, le, index, picked_bounds(b, n, t.last)));
  wk_type scalar = {dtype};
  return dtype == WICK_BOOL
             ? seen
             : wk_where(b, seen, wk_zeros(b, &scalar), wk_full(b, &scalar, wk_float(b, t.hidden)));
}

const wk_rule wk_span_rules[] = {
    {"attend to a span of keys", &wk_op_attention, attend_to_spans},
    {"rows of a stored mask -> comparisons", &wk_op_index, compare_for_rows},
    {"rows of a stored mask -> comparisons", &wk_op_index_select, compare_for_rows},
    {"rows of a stored mask -> comparisons", &wk_op_slice, compare_for_rows},
    {0},
};
