// Contractions of tensors whose dimensions have labels: each pair becomes one matrix product.
#include "passes/formula.h"

// The letters in ASCII order, then the dimensions that an ellipsis stands for.
enum { LETTERS = 52, LABELS = LETTERS + WK_MAX_RANK, MAX_OPERANDS = 64 };

typedef struct {
  int count;
  int label[WK_MAX_RANK];
} labels;

typedef struct {
  wk_val x;
  labels dims;
} operand;

typedef struct {
  operand operands[MAX_OPERANDS];
  int count;
  labels result;
} contraction;

static int position(const labels *l, int label) {
  for (int d = 0; d < l->count; d++)
    if (l->label[d] == label) return d;
  return -1;
}

static void append(wk_builder *b, labels *l, int label) {
  if (l->count == WK_MAX_RANK) wk_refuse(b, "a step of the contraction has over %d dimensions", WK_MAX_RANK);
  l->label[l->count++] = label;
}

static labels joined(wk_builder *b, labels first, const labels *second) {
  for (int d = 0; d < second->count; d++) append(b, &first, second->label[d]);
  return first;
}

static void drop(labels *l, int d) {
  for (l->count--; d < l->count; d++) l->label[d] = l->label[d + 1];
}

// `order` holds each of the operand's labels once.
static wk_val arranged(wk_builder *b, const operand *o, const labels *order) {
  int64_t dims[WK_MAX_RANK] = {0};
  for (int d = 0; d < order->count; d++) dims[d] = position(&o->dims, order->label[d]);
  return wk_permute(b, o->x, dims);
}

static wk_type sizes_of(const operand *o, const labels *l) {
  wk_type type = {o->x->type.dtype, l->count};
  for (int d = 0; d < l->count; d++) type.size[d] = o->x->type.size[position(&o->dims, l->label[d])];
  return type;
}

static void take_diagonals(wk_builder *b, operand *o) {
  for (int d = 0; d < o->dims.count; d++) {
    int label = o->dims.label[d], first = position(&o->dims, label);
    if (first == d) continue;
    o->x = WK_OP(b, diagonal, o->x, 0, first, d);
    drop(&o->dims, d);
    drop(&o->dims, first);
    append(b, &o->dims, label);
    d = -1;
  }
}

static bool is_needed(const contraction *c, int label) {
  for (int i = 0; i < c->count; i++)
    if (position(&c->operands[i].dims, label) >= 0) return true;
  return position(&c->result, label) >= 0;
}

// A dimension of size 1 broadcasts against the other operand's, as if it were absent.
static void drop_broadcast(wk_builder *b, operand *o, const operand *other) {
  for (int d = o->dims.count - 1; d >= 0; d--) {
    int there = position(&other->dims, o->dims.label[d]);
    if (there < 0 || o->x->type.size[d] != 1 || other->x->type.size[there] == 1) continue;
    o->x = wk_squeeze(b, o->x, d);
    drop(&o->dims, d);
  }
}

// Sums over the labels that only this operand has.
static void sum_private(wk_builder *b, const contraction *c, operand *o, const labels *other, wk_val dtype) {
  wk_dim dims[WK_MAX_RANK];
  int count = 0;
  for (int d = o->dims.count - 1; d >= 0; d--) {
    if (position(other, o->dims.label[d]) >= 0 || is_needed(c, o->dims.label[d])) continue;
    dims[count++] = d;
    drop(&o->dims, d);
  }
  if (count) o->x = WK_OP(b, sum, o->x, wk_ints(b, dims, count), false, dtype);
}

// As [batch..., rows, columns].
static wk_val as_matrices(wk_builder *b, const operand *o, const labels *batch, const labels *rows,
                          const labels *columns) {
  labels order = joined(b, joined(b, *batch, rows), columns);
  wk_type row_sizes = sizes_of(o, rows), column_sizes = sizes_of(o, columns), type = sizes_of(o, batch);
  if (type.rank + 2 > WK_MAX_RANK) type = (wk_type){type.dtype, 1, {wk_numel(b->sym, &type)}};
  type.size[type.rank++] = wk_numel(b->sym, &row_sizes);
  type.size[type.rank++] = wk_numel(b->sym, &column_sizes);
  return wk_reshape_as(b, arranged(b, o, &order), &type);
}

// `c` holds the operands that remain after these two.
static operand contract_pair(wk_builder *b, const contraction *c, operand x, operand y) {
  drop_broadcast(b, &x, &y);
  drop_broadcast(b, &y, &x);
  sum_private(b, c, &x, &y.dims, wk_int(b, x.x->type.dtype));
  sum_private(b, c, &y, &x.dims, wk_int(b, y.x->type.dtype));
  labels batch = {0}, summed = {0}, rows = {0}, columns = {0};
  for (int d = 0; d < x.dims.count; d++) {
    int label = x.dims.label[d];
    append(b, position(&y.dims, label) < 0 ? &rows : is_needed(c, label) ? &batch : &summed, label);
  }
  for (int d = 0; d < y.dims.count; d++)
    if (position(&x.dims, y.dims.label[d]) < 0) append(b, &columns, y.dims.label[d]);
  wk_val left = as_matrices(b, &x, &batch, &rows, &summed),
         right = as_matrices(b, &y, &batch, &summed, &columns);
  wk_val product = summed.count ? WK_ATEN(b, "matmul", left, right) : wk_mul(b, left, right);
  labels from_x = joined(b, batch, &rows), all = joined(b, from_x, &columns);
  wk_type type = sizes_of(&x, &from_x), rest = sizes_of(&y, &columns);
  for (int d = 0; d < rest.rank; d++) type.size[type.rank++] = rest.size[d];
  return (operand){wk_reshape_as(b, product, &type), all};
}

static operand take_operand(wk_builder *b, contraction *c, int64_t index) {
  if (index < 0 || index >= c->count)
    wk_refuse(b, "the path names operand %lld of %d", (long long)index, c->count);
  operand taken = c->operands[index];
  for (c->count--; index < c->count; index++) c->operands[index] = c->operands[index + 1];
  return taken;
}

// A path lists pairs to contract, and each product joins the end of the list. Without one, go left to right.
static wk_val contract(wk_builder *b, contraction *c, wk_val path) {
  for (int i = 0; i < c->count; i++) take_diagonals(b, &c->operands[i]);
  bool has_path = path && path->count == 2 * (c->count - 1);
  for (int step = 0; c->count > 1; step += 2) {
    int64_t first = step ? c->count - 1 : 0, second = step ? 0 : 1;
    if (has_path) first = wk_static_int(b, path->item[step]);
    if (has_path) second = wk_static_int(b, path->item[step + 1]);
    operand x = take_operand(b, c, first), y = take_operand(b, c, second > first ? second - 1 : second);
    operand both = contract_pair(b, c, x, y);
    c->operands[c->count++] = both;
  }
  operand last = take_operand(b, c, 0);
  sum_private(b, c, &last, &c->result, wk_none(b));
  if (last.dims.count != c->result.count)
    wk_refuse(b, "the result repeats a label, or has one that no operand has");
  return arranged(b, &last, &c->result);
}

// Reads up to a comma, an arrow or the end. An ellipsis stands for `spread` dimensions, or if that is negative
// for those of `rank` that have no letter.
static labels read_term(wk_builder *b, const char **text, int spread, int rank) {
  labels before = {0}, after = {0}, *letters = &before;
  const char *at = *text;
  for (; *at && *at != ',' && *at != '-'; at++) {
    if (at[0] == '.' && at[1] == '.' && at[2] == '.' && letters == &before) {
      letters = &after;
      at += 2;
    } else if ((*at >= 'A' && *at <= 'Z') || (*at >= 'a' && *at <= 'z')) {
      append(b, letters, *at >= 'a' ? *at - 'a' + LETTERS / 2 : *at - 'A');
    } else if (*at != ' ') {
      wk_refuse(b, "the equation has a stray '%c'", *at);
    }
  }
  *text = at;
  if (spread < 0) spread = rank - before.count - after.count;
  for (; letters == &after && spread > 0; spread--) append(b, &before, LABELS - spread);
  return joined(b, before, &after);
}

static wk_val einsum(wk_builder *b, const wk_val *in) {
  const char *text = in[0]->s;
  contraction c = {.count = in[1]->count};
  if (c.count < 1 || c.count > MAX_OPERANDS)
    wk_refuse(b, "there are %d operands; needs 1 to %d", c.count, MAX_OPERANDS);
  int uses[LABELS] = {0}, spread = 0;
  for (int i = 0; i < c.count; i++) {
    wk_val x = in[1]->item[i];
    if (i > 0 && *text++ != ',') wk_refuse(b, "the equation has fewer terms than operands");
    c.operands[i] = (operand){x, read_term(b, &text, -1, x->type.rank)};
    const labels *dims = &c.operands[i].dims;
    if (dims->count != x->type.rank)
      wk_refuse(b, "term %d does not fit an operand of rank %d", i, x->type.rank);
    for (int d = 0; d < dims->count; d++) spread += uses[dims->label[d]]++ == 0 && dims->label[d] >= LETTERS;
  }
  if (text[0] == '-' && text[1] == '>') {
    text += 2;
    c.result = read_term(b, &text, spread, 0);
  } else {
    for (; spread > 0; spread--) append(b, &c.result, LABELS - spread);
    for (int label = 0; label < LETTERS; label++)
      if (uses[label] == 1) append(b, &c.result, label);
  }
  if (*text) wk_refuse(b, "the equation has more terms than operands");
  return contract(b, &c, wk_is_none(in[2]) ? NULL : in[2]);
}

static labels numbered(int first, int count) {
  labels l = {count};
  for (int d = 0; d < count; d++) l.label[d] = first + d;
  return l;
}

static wk_val tensordot(wk_builder *b, const wk_val *in) {
  wk_val x = in[0], y = in[1];
  contraction c = {{{x, numbered(0, x->type.rank)}, {y, numbered(WK_MAX_RANK, y->type.rank)}}, 2};
  labels *left = &c.operands[0].dims, *right = &c.operands[1].dims;
  if (in[2]->count != in[3]->count) wk_refuse(b, "the lists of dimensions differ in length");
  for (int i = 0; i < in[2]->count; i++)
    right->label[wk_axis(b, wk_static_int(b, in[3]->item[i]), y->type.rank)] =
        wk_axis(b, wk_static_int(b, in[2]->item[i]), x->type.rank);
  for (int d = 0; d < left->count; d++)
    if (position(right, d) < 0) append(b, &c.result, d);
  for (int d = 0; d < right->count; d++)
    if (right->label[d] >= WK_MAX_RANK) append(b, &c.result, right->label[d]);
  return contract(b, &c, NULL);
}

static wk_val inner(wk_builder *b, const wk_val *in) {
  if (in[0]->type.rank == 0 || in[1]->type.rank == 0) return wk_mul(b, in[0], in[1]);
  return tensordot(b, (wk_val[]){in[0], in[1], WK_LIST_OF(b, -1), WK_LIST_OF(b, -1)});
}

static wk_val bilinear(wk_builder *b, const wk_val *in) {
  wk_val y = WK_ATEN(b, "einsum", "...i,oij,...j->...o", WK_LIST_OF(b, in[0], in[2], in[1]));
  return wk_is_none(in[3]) ? y : wk_add(b, y, in[3]);
}

static labels labels_except(wk_builder *b, int rank, wk_val dims) {
  labels l = numbered(0, rank);
  for (int i = 0; i < dims->count; i++) {
    int d = position(&l, wk_axis(b, wk_static_int(b, dims->item[i]), rank));
    if (d >= 0) drop(&l, d);
  }
  return l;
}

// Three operands, each with a list of the dimensions that it lacks, and then those to sum.
static wk_val trilinear(wk_builder *b, const wk_val *in) {
  int rank = in[0]->type.rank + in[3]->count;
  if (rank > WK_MAX_RANK) wk_refuse(b, "the product has %d dimensions; needs at most %d", rank, WK_MAX_RANK);
  contraction c = {.count = 3, .result = labels_except(b, rank, in[6])};
  for (int i = 0; i < c.count; i++) {
    c.operands[i] = (operand){in[i], labels_except(b, rank, in[3 + i])};
    if (c.operands[i].dims.count != in[i]->type.rank) wk_refuse(b, "operand %d does not fit its expansion", i);
  }
  return contract(b, &c, NULL);
}

const wk_composite wk_einsum_composites[] = {
    {"aten::einsum", "(str equation, Tensor(a?)[] tensors, *, int[]? path=None) -> Tensor", einsum},
    {"aten::tensordot", "(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor", tensordot},
    {"aten::inner", "(Tensor self, Tensor other) -> Tensor", inner},
    {"aten::bilinear", "(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor", bilinear},
    {"aten::_trilinear",
     "(Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, int[] expand3, int[] sumdim, "
     "int unroll_dim=1) -> Tensor",
     trilinear},
    {0},
};
