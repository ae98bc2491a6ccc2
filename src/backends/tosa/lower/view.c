// Views, and the reshapes and transposes that turn one into a tensor.
#include "backends/tosa/lower/view.h"

wk_type tosa_type_in(const wk_type *type, tosa_order order) {
  wk_type placed = {type->dtype, type->rank ? type->rank : 1, {1}};
  for (int i = 0; i < type->rank; i++) placed.size[i] = type->size[order.at[i]];
  return placed;
}

int tosa_axis(tosa_order order, int dim) {
  int axis = 0;
  while (order.at[axis] != dim) axis++;
  return axis;
}

tosa_view tosa_view_like(tosa_view like, tosa_tensor *tensor, tosa_order order, int rank) {
  like.tensor = tensor;
  like.order = order;
  like.type = (wk_type){tensor->type.dtype, rank};
  for (int i = 0; i < rank; i++) like.type.size[order.at[i]] = tensor->type.size[i];
  return like;
}

tosa_view tosa_row_major(tosa_writer *w, tosa_tensor *tensor, const wk_type *type) {
  tosa_view x = {w, tensor, *type, TOSA_ROW_MAJOR};
  x.type.dtype = tensor->type.dtype;
  return x;
}

tosa_view tosa_number(tosa_writer *w, wick_dtype dtype, double value) {
  return tosa_row_major(w, tosa_scalar(w, dtype, value), &(wk_type){dtype});
}

// Whether the elements of `x` already lie as `order` would have them: dimensions of 1 may go anywhere.
static bool lies_in(tosa_view x, tosa_order order) {
  for (int i = 0, j = 0; i < x.type.rank; i++) {
    if (x.type.size[order.at[i]] == 1) continue;
    while (x.type.size[x.order.at[j]] == 1) j++;
    if (x.order.at[j++] != order.at[i]) return false;
  }
  return true;
}

// Returns an equal copy of the same tensor, if one has been made.
static tosa_tensor *made_once(tosa_tensor *copy) {
  tosa_tensor *source = copy->in[0];
  for (tosa_tensor *known = source->copies; known; known = known->next_copy) {
    if (known->op == copy->op && wk_same_sizes(&known->type, &copy->type) &&
        (!copy->fields || memcmp(known->fields->at, copy->fields->at, sizeof copy->fields->at) == 0))
      return known;
  }
  copy->next_copy = source->copies;
  return source->copies = copy;
}

static tosa_tensor *reshaped(tosa_writer *w, tosa_tensor *tensor, const wk_type *type) {
  if (wk_same_sizes(&tensor->type, type)) return tensor;
  if (tensor->op == TOSA_RESHAPE) return reshaped(w, tensor->in[0], type);
  if (tensor->op != TOSA_CONST)
    return made_once(TOSA_OPERATOR(w, TOSA_RESHAPE, type, tensor, tosa_shape(w, type->size, type->rank)));
  tosa_tensor *constant = tosa_operator(w, TOSA_CONST, type, NULL, 0);
  constant->data = tensor->data;
  return constant;
}

// A constant's elements, in the logical order of its dimensions.
static wk_tensor elements_of(tosa_view x) {
  wk_type placed = tosa_type_in(&x.type, x.order);
  wk_tensor dense = wk_dense(&placed, (void *)x.tensor->data), logical = {x.type, {0}, dense.data};
  for (int i = 0; i < x.type.rank; i++) logical.stride[x.order.at[i]] = dense.stride[i];
  return logical;
}

static tosa_tensor *copy_of_elements(tosa_writer *w, const wk_tensor *elements, tosa_order order) {
  wk_tensor from = {tosa_type_in(&elements->type, order), {0}, elements->data};
  for (int i = 0; i < elements->type.rank; i++) from.stride[i] = elements->stride[order.at[i]];
  void *data;
  tosa_tensor *constant = tosa_new_constant(w, &from.type, &data);
  wk_tensor to = wk_dense(&from.type, data);
  wk_copy(&to, &from);
  return constant;
}

static tosa_tensor *transposed(tosa_writer *w, tosa_tensor *tensor, const wk_type *own, tosa_field axes) {
  wk_type type = *own;
  for (int i = 0; i < axes.count; i++) type.size[i] = own->size[axes.at[i]];
  return made_once(TOSA_WITH(w, TOSA_OPERATOR(w, TOSA_TRANSPOSE, &type, reshaped(w, tensor, own)), axes));
}

// If `x` comes to lie in `order` when its outer dimensions move behind the rest, how many elements those have.
static int64_t rows_that_rotate(tosa_view x, tosa_order order) {
  int64_t rows = 1;
  for (int moved = 1; moved < x.type.rank; moved++) {
    int outermost = x.order.at[0];
    rows *= x.type.size[outermost];
    memmove(x.order.at, x.order.at + 1, (size_t)(x.type.rank - 1) * sizeof(int));
    x.order.at[x.type.rank - 1] = outermost;
    if (lies_in(x, order)) return rows;
  }
  return 0;
}

tosa_tensor *tosa_arrange(tosa_view x, tosa_order order) {
  wk_type wanted = tosa_type_in(&x.type, order), own = tosa_type_in(&x.type, x.order);
  if (lies_in(x, order)) return reshaped(x.w, x.tensor, &wanted);
  if (tosa_is_constant(x)) {
    wk_tensor elements = elements_of(x);
    return copy_of_elements(x.w, &elements, order);
  }
  int64_t rows = x.w->flags & WK_TOSA_TRANSPOSES_MATRICES ? rows_that_rotate(x, order) : 0;
  if (rows && rows <= UINT16_MAX && tosa_count(x) / rows <= UINT16_MAX) { // the most that an NPU's side can be
    wk_type matrix = {x.type.dtype, 2, {rows, tosa_count(x) / rows}};
    return reshaped(x.w, transposed(x.w, x.tensor, &matrix, (tosa_field){TOSA_INTS, 2, {1, 0}}), &wanted);
  }
  tosa_field axes = {TOSA_INTS, x.type.rank};
  for (int i = 0; i < x.type.rank; i++) axes.at[i] = tosa_axis(x.order, order.at[i]);
  return transposed(x.w, x.tensor, &own, axes);
}

// What it costs to have the operands in `order`. Between equals, prefer one that reshapes nothing.
static int64_t cost_of(const tosa_view *operands, int count, tosa_order order) {
  int64_t cost = 0;
  for (const tosa_view *x = operands; x < operands + count; x++) {
    if (tosa_is_constant(*x)) continue;
    wk_type wanted = tosa_type_in(&x->type, order);
    bool is_transposed_already = false;
    for (const tosa_tensor *copy = x->tensor->copies; copy; copy = copy->next_copy)
      is_transposed_already |= copy->op == TOSA_TRANSPOSE && wk_same_sizes(&copy->type, &wanted);
    if (!lies_in(*x, order) && !is_transposed_already) cost += 2 * (int64_t)count * tosa_count(*x);
    cost += !wk_same_sizes(&x->tensor->type, &wanted);
  }
  return cost;
}

tosa_order tosa_shared_order(const tosa_view *operands, int count) {
  tosa_order best = operands[0].order;
  int64_t least = cost_of(operands, count, best);
  for (int i = 1; i < count && least > 0; i++) {
    int64_t cost = cost_of(operands, count, operands[i].order);
    // A tie goes to the order that an earlier operator asked for, since a later one may ask for it too.
    if (cost > least || (cost == least && lies_in(operands[i], TOSA_ROW_MAJOR))) continue;
    least = cost;
    best = operands[i].order;
  }
  return best;
}

tosa_view tosa_permute(tosa_view x, const int *dims) {
  tosa_view y = x;
  for (int d = 0; d < x.type.rank; d++) {
    y.type.size[d] = x.type.size[dims[d]];
    y.order.at[tosa_axis(x.order, dims[d])] = d;
  }
  return y;
}

tosa_view tosa_swap(tosa_view x, int a, int b) {
  tosa_order dims = TOSA_ROW_MAJOR;
  dims.at[a] = b;
  dims.at[b] = a;
  return tosa_permute(x, dims.at);
}

// Sets the strides of `type` as a view of `x`, or returns false if it is none. Dimensions of 1 get no stride.
static bool find_strides(tosa_view x, const wk_type *type, int64_t *strides) {
  wk_tensor old = elements_of(x);
  int from = x.type.rank;
  int64_t left = 1, stride = 1; // of the run of old dimensions that is being divided
  for (int d = type->rank; d-- > 0;) {
    while (left % type->size[d] != 0) {
      if (old.type.size[--from] == 1) continue;
      if (left == 1) stride = old.stride[from];
      if (old.stride[from] != stride * left) return false;
      left *= old.type.size[from];
    }
    strides[d] = type->size[d] == 1 ? 0 : stride;
    stride *= type->size[d];
    left /= type->size[d];
  }
  return true;
}

tosa_view tosa_reshape(tosa_view x, const int64_t *sizes, int rank) {
  wk_type type = {x.type.dtype, rank};
  for (int d = 0; d < rank; d++) type.size[d] = sizes[d];
  if (wk_same_sizes(&type, &x.type)) return x;
  int64_t strides[TOSA_MAX_RANK] = {0};
  tosa_order order = TOSA_ROW_MAJOR;
  if (!find_strides(x, &type, strides)) {
    x.tensor = tosa_arrange(x, order);
    memset(strides, 0, sizeof strides);
  }
  // Sort by falling stride. A dimension of 1 goes with the one after it, so a batch stays in front.
  for (int d = rank; d-- > 0;)
    if (strides[d] == 0 && d + 1 < rank) strides[d] = d == 0 ? INT64_MAX : strides[d + 1];
  for (int d = 1; d < rank; d++) {
    int i = d;
    for (; i > 0 && strides[order.at[i - 1]] < strides[d]; i--) order.at[i] = order.at[i - 1];
    order.at[i] = d;
  }
  x.type = type;
  x.order = order;
  return x;
}

tosa_view tosa_to_rank(tosa_view x, int rank) {
  int64_t sizes[TOSA_MAX_RANK];
  for (int d = 0, added = rank - x.type.rank; d < rank; d++) sizes[d] = d < added ? 1 : x.type.size[d - added];
  return tosa_reshape(x, sizes, rank);
}

tosa_view tosa_slice(tosa_view x, const int64_t *start, const int64_t *sizes) {
  wk_type type = x.type;
  int64_t first[TOSA_MAX_RANK];
  for (int d = 0; d < type.rank; d++) {
    type.size[d] = sizes[d];
    first[d] = start[x.order.at[d]];
  }
  if (wk_same_sizes(&type, &x.type)) return x;
  if (tosa_is_constant(x)) {
    wk_tensor part = elements_of(x);
    for (int d = 0; d < type.rank; d++) part = wk_narrow(&part, d, start[d], sizes[d]);
    return tosa_view_like(x, copy_of_elements(x.w, &part, x.order), x.order, type.rank);
  }
  type = tosa_type_in(&type, x.order);
  tosa_tensor *part = TOSA_OPERATOR(x.w, TOSA_SLICE, &type, tosa_arrange(x, x.order),
                                    tosa_shape(x.w, first, type.rank), tosa_shape(x.w, type.size, type.rank));
  return tosa_view_like(x, part, x.order, type.rank);
}

tosa_view tosa_narrow(tosa_view x, int dim, int64_t start, int64_t size) {
  int64_t starts[TOSA_MAX_RANK] = {0};
  wk_type type = x.type;
  starts[dim] = start;
  type.size[dim] = size;
  return tosa_slice(x, starts, type.size);
}
