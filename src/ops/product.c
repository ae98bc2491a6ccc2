// Matrix products.
#include "ops/batch.h"
#include "ops/tile.h"

// out = alpha * a b + beta * bias, where the bias has out's sizes or is NULL
typedef struct {
  wk_tensor out, a, b;
  const wk_tensor *bias;
  const wk_arg *alpha, *beta; // both NULL for 1
} product;

// A beta of zero leaves the bias unread, so that its NaNs do not spread.
static void scale_and_add(wk_tile *tile, int i, int j, const product *p, int64_t bias_offset) {
  wick_dtype dtype = p->bias->type.dtype;
  if (tile->integral) {
    tile->whole[i][j] *= (uint64_t)wk_scalar_int(p->alpha);
    tile->whole[i][j] +=
        (uint64_t)wk_scalar_int(p->beta) * (uint64_t)wk_load_int(dtype, p->bias->data, bias_offset);
    return;
  }
  wk_real beta = wk_scalar_real(p->beta);
  tile->real[i][j] *= wk_scalar_real(p->alpha);
  if (beta != 0) tile->real[i][j] += beta * wk_load_real(dtype, p->bias->data, bias_offset);
}

static void store_tile(wk_tile *tile, const product *p, int64_t row, int64_t column) {
  for (int i = 0; i < tile->rows; i++) {
    for (int j = 0; j < tile->columns; j++) {
      int64_t offset = (row + i) * p->out.stride[0] + (column + j) * p->out.stride[1];
      int64_t bias_offset = p->bias ? (row + i) * p->bias->stride[0] + (column + j) * p->bias->stride[1] : 0;
      bool scaled = p->bias && p->alpha;
      if (scaled) scale_and_add(tile, i, j, p, bias_offset);
      wk_tile_store(tile, i, j, &p->out, offset, scaled ? NULL : p->bias, bias_offset);
    }
  }
}

static void multiply(const product *p) {
  int64_t rows = p->out.type.size[0], columns = p->out.type.size[1];
  wk_tile tile;
  for (int64_t column = 0; column < columns; column += WK_TILE_COLUMNS) {
    for (int64_t row = 0; row < rows; row += WK_TILE_ROWS) {
      wk_tile_start(&tile, p->a.type.dtype, rows - row, columns - column);
      wk_tile_add_matrices(&tile, &p->a, row, &p->b, column);
      store_tile(&tile, p, row, column);
    }
  }
}

static wick_status multiply_batches(const wk_tensor *out, const wk_tensor *a, const wk_tensor *b, product p) {
  if (wk_is_empty(out)) return WICK_OK;
  for (wk_batch at = wk_batch_of(&out->type, out->type.rank - 2); at.more; wk_batch_next(&at)) {
    p.out = wk_batch_item(&at, out, 2);
    p.a = wk_batch_item(&at, a, 2);
    p.b = wk_batch_item(&at, b, 2);
    multiply(&p);
  }
  return WICK_OK;
}

static wick_status check_factors(wk_call *c, const wk_type *a, const wk_type *b, wk_dim b_depth) {
  WK_TRY(wk_expect_numbers(c, "the first factor", a));
  WK_TRY(wk_expect_dtype(c, "the second factor", b, a->dtype));
  WK_REQUIRE(c->err, wk_dim_may_equal(c->sym, a->size[a->rank - 1], b_depth), "cannot multiply %s by %s",
             wk_type_text(c->sym, a).text, wk_type_text(c->sym, b).text);
  return WICK_OK;
}

// The factors have exactly `rank` dimensions, or any number from 2 if that is 0.
static wick_status set_product_type(wk_call *c, const wk_type *a, const wk_type *b, int rank) {
  WK_TRY(wk_expect_rank(c, "the first factor", a, rank ? rank : 2, rank ? rank : WK_MAX_RANK));
  WK_TRY(wk_expect_rank(c, "the second factor", b, rank ? rank : 2, rank ? rank : WK_MAX_RANK));
  WK_TRY(check_factors(c, a, b, b->size[b->rank - 2]));
  wk_type type = *a, other = *b;
  type.rank -= 2;
  other.rank -= 2;
  if (rank) WK_TRY(wk_expect_sizes(c, "the second factor's batch", &other, &type));
  WK_TRY(wk_broadcast(c->sym, &type, &other, c->err));
  type.size[type.rank++] = a->size[a->rank - 2];
  type.size[type.rank++] = b->size[b->rank - 1];
  return wk_set_result(c, 0, &type);
}

static wick_status matmul_shape(wk_call *c) {
  return set_product_type(c, &c->arg[0].tensor.type, &c->arg[1].tensor.type, *(const int *)c->op->detail);
}
static wick_status matmul_run(wk_call *c) {
  return multiply_batches(&c->out[0].tensor, &c->arg[0].tensor, &c->arg[1].tensor, (product){.bias = NULL});
}
static const int any_rank = 0, matrices = 2, stacks = 3;
const wk_op wk_op_matmul = {"aten::matmul", "wick::matmul.out", "(Tensor self, Tensor other) -> Tensor",
                            matmul_shape,   matmul_run,         .detail = &any_rank};
const wk_op wk_op_mm = {"aten::mm",   "aten::mm.out", "(Tensor self, Tensor mat2) -> Tensor",
                        matmul_shape, matmul_run,     .detail = &matrices};
const wk_op wk_op_bmm = {"aten::bmm",  "aten::bmm.out", "(Tensor self, Tensor mat2) -> Tensor",
                         matmul_shape, matmul_run,      .detail = &stacks};

enum { ADDEND, MAT1, MAT2, BETA, ALPHA };
static wick_status addmm_shape(wk_call *c) {
  const wk_type *addend = &c->arg[ADDEND].tensor.type;
  WK_TRY(set_product_type(c, &c->arg[MAT1].tensor.type, &c->arg[MAT2].tensor.type, 2));
  wk_type wide = c->out[0].tensor.type;
  WK_TRY(wk_expect_dtype(c, "the addend", addend, wide.dtype));
  WK_TRY(wk_broadcast(c->sym, &wide, addend, c->err));
  return wk_expect_sizes(c, "the addend", &wide, &c->out[0].tensor.type);
}
static wick_status addmm_run(wk_call *c) {
  wk_tensor bias = wk_stretch(&c->arg[ADDEND].tensor, &c->out[0].tensor.type);
  product p = {.bias = &bias, .alpha = &c->arg[ALPHA], .beta = &c->arg[BETA]};
  return multiply_batches(&c->out[0].tensor, &c->arg[MAT1].tensor, &c->arg[MAT2].tensor, p);
}
const wk_op wk_op_addmm = {
    "aten::addmm", "aten::addmm.out",
    "(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor", addmm_shape,
    addmm_run};

// input [..., in], weight [out, in], bias [out]
enum { INPUT, WEIGHT, BIAS };
static wick_status linear_shape(wk_call *c) {
  wk_type type = c->arg[INPUT].tensor.type;
  const wk_type *weight = &c->arg[WEIGHT].tensor.type;
  WK_TRY(wk_expect_rank(c, "the input", &type, 1, WK_MAX_RANK));
  WK_TRY(wk_expect_rank(c, "the weight", weight, 2, 2));
  WK_TRY(check_factors(c, &type, weight, weight->size[1]));
  WK_TRY(wk_expect_vector(c, "the bias", &c->arg[BIAS], weight->size[0]));
  type.size[type.rank - 1] = weight->size[0];
  return wk_set_result(c, 0, &type);
}
static wk_tensor at_least_matrix(const wk_tensor *t) {
  return t->type.rank > 1 ? *t : wk_stretch(t, &(wk_type){.rank = 2, .size = {1, t->type.size[0]}});
}
static wick_status linear_run(wk_call *c) {
  wk_tensor out = at_least_matrix(&c->out[0].tensor), input = at_least_matrix(&c->arg[INPUT].tensor);
  wk_tensor weight = wk_swap_dims(&c->arg[WEIGHT].tensor, 0, 1), bias;
  product p = {.bias = NULL};
  if (c->arg[BIAS].kind == WK_TENSOR) {
    const wk_dim *last = &out.type.size[out.type.rank - 2];
    bias = wk_stretch(&c->arg[BIAS].tensor, &(wk_type){.rank = 2, .size = {last[0], last[1]}});
    p.bias = &bias;
  }
  return multiply_batches(&out, &input, &weight, p);
}
const wk_op wk_op_linear = {"aten::linear", "wick::linear.out",
                            "(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", linear_shape,
                            linear_run};
