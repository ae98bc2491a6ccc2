// Linear layers and batched matrix products.
#include "backends/cpu/run/kernels/gemm.h"

enum { X, PANELS, BIAS, RESIDUAL };

static bool accepts(const wk_cpu_call *c) {
  const wk_tensor *x = &c->in[X], *y = c->out;
  int rank = y->type.rank;
  if (rank < 2 || !wk_cpu_is_rows(y, rank) || !wk_cpu_is_rows(x, rank)) return false;
  int64_t columns = y->type.size[rank - 1];
  return wk_cpu_same_leading_sizes(x, y, rank - 1) &&
         wk_cpu_is_weights(&c->in[PANELS], rank + 1, x->type.size[rank - 1], columns) &&
         wk_cpu_same_leading_sizes(&c->in[PANELS], y, rank - 2) &&
         wk_cpu_is_absent_or_holds(&c->in[BIAS], columns) && wk_cpu_is_absent_or_like(&c->in[RESIDUAL], y) &&
         wk_cpu_is_activation(c->params);
}

static void move_to_batch(wk_cpu_product *p, int64_t index) {
  const wk_cpu_call *c = p->user;
  int dims = c->out->type.rank - 2;
  p->x += wk_cpu_leading_offset(&c->in[X], dims, index);
  p->panels = wk_cpu_weight_at(p, wk_cpu_leading_offset(&c->in[PANELS], dims, index));
  p->y += wk_cpu_leading_offset(c->out, dims, index);
  if (p->residual) p->residual += wk_cpu_leading_offset(&c->in[RESIDUAL], dims, index);
}

static wick_status run(const wk_cpu_call *c) {
  const wk_tensor *x = &c->in[X], *y = c->out;
  int dims = y->type.rank - 2;
  wk_cpu_product p = {.rows = y->type.size[dims],
                      .columns = y->type.size[dims + 1],
                      .taps = 1,
                      .run = x->type.size[dims + 1],
                      .x = x->data,
                      .x_stride = x->stride[dims],
                      .user = c,
                      .panels = c->in[PANELS].data,
                      .dtype = c->in[PANELS].type.dtype,
                      .bias = c->in[BIAS].data,
                      .residual = c->in[RESIDUAL].data,
                      .residual_stride = c->in[RESIDUAL].stride[dims],
                      .activation = *(const wk_cpu_function *)c->params,
                      .y = y->data,
                      .y_stride = y->stride[dims]};
  wk_cpu_multiply_all(c, &p, wk_cpu_leading_count(y, dims), move_to_batch);
  return WICK_OK;
}

static uint64_t flops(const wk_cpu_call *c) {
  return 2 * (uint64_t)wk_cpu_count(c->out) * (uint64_t)c->in[X].type.size[c->out->type.rank - 1];
}

const wk_cpu_kernel WK_ISA(wk_cpu_matmul) = {4, 1, WK_CPU_WORDS(wk_cpu_function), accepts, run, flops};
