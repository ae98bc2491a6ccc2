// Maximum, average and adaptive pooling, with channels across the lanes.
#include "backends/cpu/run/kernels/pool.h"

WK_INLINE vf32 gather(bool maximum, const wk_tensor *x, const float *image, wk_cpu_window down,
                      wk_cpu_window across, int64_t lanes) {
  vf32 result = v_splat(maximum ? -INFINITY : 0);
  for (int64_t i = 0; i < down.count; i++) {
    const float *row = image + (down.first + i * down.step) * x->stride[HEIGHT];
    for (int64_t j = 0; j < across.count; j++) {
      vf32 value = v_load_up_to(row + (across.first + j * across.step) * x->stride[WIDTH], lanes);
      result = maximum ? v_max(result, value) : result + value;
    }
  }
  return result;
}

static void pool_pixel(const wk_cpu_pooling *p, const wk_tensor *x, const float *image, wk_cpu_window down,
                       wk_cpu_window across, float *y) {
  int64_t channels = x->type.size[CHANNELS];
  if (p->mode == WK_CPU_POOL_MAX) {
    WK_EACH_VECTOR(channels, v_store_up_to(y + i, gather(true, x, image + i, down, across, lanes), lanes));
    return;
  }
  float divisor = wk_cpu_divisor_of(p, down, across);
  WK_EACH_VECTOR(channels,
                 v_store_up_to(y + i, gather(false, x, image + i, down, across, lanes) / divisor, lanes));
}

static void pool_rows(const void *user, int64_t begin, int64_t end, float *workspace) {
  const wk_cpu_call *c = user;
  const wk_cpu_pooling *p = c->params;
  const wk_tensor *x = c->in, *y = c->out;
  int64_t height = y->type.size[HEIGHT], width = y->type.size[WIDTH];
  (void)workspace;
  for (int64_t line = begin; line < end; line++) {
    wk_cpu_window down = wk_cpu_window_of(p, &p->down, line % height, x->type.size[HEIGHT], height);
    const float *image = wk_cpu_image_row(x, line / height, 0);
    float *row = wk_cpu_image_row(y, line / height, line % height);
    for (int64_t column = 0; column < width; column++)
      pool_pixel(p, x, image, down, wk_cpu_window_of(p, &p->across, column, x->type.size[WIDTH], width),
                 row + column * y->stride[WIDTH]);
  }
}

static bool accepts(const wk_cpu_call *c) {
  return wk_cpu_are_images(c->in, c->out) && wk_cpu_is_pooling(c->params, c->in, c->out);
}

static wick_status run(const wk_cpu_call *c) {
  wk_cpu_parallel(c, wk_cpu_leading_count(c->out, 2), wk_cpu_pool_reads(c->params, c->in, c->out) / VL,
                  pool_rows, c);
  return WICK_OK;
}

const wk_cpu_kernel WK_ISA(wk_cpu_pool) = {1, 1, WK_CPU_WORDS(wk_cpu_pooling), accepts, run};
