// The rotary embedding.
#include "backends/cpu/run/kernels/vec.h"

enum { X, COSINES, SINES, Y, OPERANDS };

typedef uint64_t pairs __attribute__((vector_size(VL * 4)));

static void turn_neighbours(const float *x, const float *cosines, const float *sines, float *y, int64_t width) {
  WK_EACH_VECTOR(width, {
    vf32 v = v_load_up_to(x + i, lanes);
    vf32 turned = (vf32)(((pairs)v << 32 | (pairs)v >> 32) ^ UINT64_C(0x80000000));
    v_store_up_to(y + i, v_fma(v, v_load_up_to(cosines + i, lanes), turned * v_load_up_to(sines + i, lanes)),
                  lanes);
  });
}

static void turn_halves(const float *x, const float *cosines, const float *sines, float *y, int64_t half) {
  WK_EACH_VECTOR(half, {
    int64_t j = half + i;
    vf32 p = v_load_up_to(x + i, lanes), q = v_load_up_to(x + j, lanes);
    v_store_up_to(y + i, v_fma(p, v_load_up_to(cosines + i, lanes), -q * v_load_up_to(sines + i, lanes)),
                  lanes);
    v_store_up_to(y + j, v_fma(q, v_load_up_to(cosines + j, lanes), p * v_load_up_to(sines + j, lanes)), lanes);
  });
}

static void turn_rows(const void *call, int64_t begin, int64_t end, float *workspace) {
  const wk_cpu_call *c = call;
  const wk_tensor *t[OPERANDS] = {&c->in[X], &c->in[COSINES], &c->in[SINES], c->out};
  int64_t width = t[COSINES]->type.size[3], rest = t[Y]->type.size[3] - width;
  bool interleaved = *(const uint32_t *)c->params;
  (void)workspace;
  for (int64_t outer = begin; outer < end; outer++) {
    float *first[OPERANDS], *row[OPERANDS];
    WK_EACH(i, OPERANDS, first[i] = (float *)t[i]->data + wk_cpu_leading_offset(t[i], 2, outer));
    for (int64_t inner = 0; inner < t[Y]->type.size[2]; inner++) {
      WK_EACH(i, OPERANDS, row[i] = first[i] + inner * t[i]->stride[2]);
      if (interleaved)
        turn_neighbours(row[X], row[COSINES], row[SINES], row[Y], width);
      else
        turn_halves(row[X], row[COSINES], row[SINES], row[Y], width / 2);
      if (rest > 0) memmove(row[Y] + width, row[X] + width, (size_t)rest * sizeof(float));
    }
  }
}

static bool accepts(const wk_cpu_call *c) {
  const wk_tensor *cosines = &c->in[COSINES], *sines = &c->in[SINES];
  return wk_cpu_is_rows(&c->in[X], 4) && wk_cpu_is_absent_or_like(c->out, &c->in[X]) &&
         wk_cpu_is_rows(cosines, 4) && wk_cpu_is_rows(sines, 4) &&
         wk_same_sizes(&cosines->type, &sines->type) && wk_cpu_same_leading_sizes(cosines, c->out, 3) &&
         cosines->type.size[3] % 2 == 0 && cosines->type.size[3] <= c->out->type.size[3];
}

static uint64_t flops(const wk_cpu_call *c) { return 3 * (uint64_t)wk_cpu_count(&c->in[COSINES]); }

static wick_status run(const wk_cpu_call *c) {
  wk_cpu_parallel(c, wk_cpu_leading_count(c->out, 2), 4 * (double)wk_cpu_count(c->out) / VL, turn_rows, c);
  return WICK_OK;
}

const wk_cpu_kernel WK_ISA(wk_cpu_rotary) = {3, 1, 1, accepts, run, flops};
