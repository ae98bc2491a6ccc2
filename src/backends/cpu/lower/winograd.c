// Chooses among the ways to do a 3 by 3 convolution by their cost, and transforms filters ahead of time.
#include <math.h>

#include "backends/cpu/lower/layer.h"
#include "graph/constant.h"

enum { X, PANELS, Y = 4 };
enum { MAX_SIDE = 6 };

typedef struct {
  wk_val weight;
  int64_t groups;
  int tile;
} transforming;

static void transform_axis(int tile, const double *g, double *to) {
  static const double points[][MAX_SIDE] = {
      {0, 1, -1}, {0, 0.70710678118654752, -0.70710678118654752, 1.4142135623730950, -1.4142135623730950}};
  for (int i = 0; i <= tile; i++) {
    double p = points[tile == 4][i];
    to[i] = g[0] + p * (g[1] + p * g[2]);
  }
  to[tile + 1] = g[2];
}

static void transform_filter(int tile, const float *filter, const int64_t *strides, float *to,
                             int64_t point_stride) {
  double rows[3][MAX_SIDE], column[MAX_SIDE];
  for (int i = 0; i < 3; i++, filter += strides[0])
    transform_axis(tile, (double[]){filter[0], filter[strides[1]], filter[2 * strides[1]]}, rows[i]);
  for (int j = 0; j < tile + 2; j++) {
    transform_axis(tile, (double[]){rows[0][j], rows[1][j], rows[2][j]}, column);
    for (int i = 0; i < tile + 2; i++) to[(i * (tile + 2) + j) * point_stride] = (float)column[i];
  }
}

static void transform_filters(wk_job *job, const void *user, void *to) {
  const transforming *t = user;
  wk_elements elements = wk_read_constant(job, t->weight);
  const wk_tensor *w = &elements.tensor;
  int64_t columns = w->type.size[0] / t->groups, point_stride = w->type.size[1] * WK_CPU_PANEL;
  float *panel = to;
  for (int64_t end = columns; end <= w->type.size[0]; end += columns)
    for (int64_t first = end - columns; first < end; first += WK_CPU_PANEL) {
      for (int64_t k = 0; k < w->type.size[1]; k++)
        for (int64_t n = first; n < end && n < first + WK_CPU_PANEL; n++)
          transform_filter(t->tile, (const float *)w->data + n * w->stride[0] + k * w->stride[1], &w->stride[2],
                           panel + k * WK_CPU_PANEL + n - first, point_stride);
      panel += point_stride * (t->tile + 2) * (t->tile + 2);
    }
  wk_release_constant(job, &elements);
}

static wk_cpu_view panels_for(wk_cpu_lowerer *l, wk_val weight, int64_t groups, const wk_cpu_tiling *p) {
  int64_t columns = weight->type.size[0] / groups, channels = weight->type.size[1];
  if (!p->transformed) {
    wk_cpu_matrices plain = {
        {0, groups, 0, columns}, {0, columns, 0, 1}, {{1, channels, 0, 1}, {2, 3, 0, 1}, {3, 3, 0, 1}}};
    return wk_cpu_narrow_panels(l, weight, plain);
  }
  wk_type type = WK_CPU_FLOATS(groups, wk_dim_div_up(NULL, columns, WK_CPU_PANEL),
                               channels * (p->tile + 2) * (p->tile + 2), WK_CPU_PANEL);
  int64_t identity[] = {(intptr_t)wk_constant_identity(weight), WK_CPU_STEP_winograd, p->tile, groups};
  transforming *t = wk_duplicate(l->job, &(transforming){weight, groups, (int)p->tile}, sizeof *t);
  return wk_cpu_store(l, &type, (wk_blob){wk_type_bytes(&type), transform_filters, t}, identity,
                      sizeof identity);
}

static bool is_plain(const wk_cpu_axis *axis) {
  return axis->taps == 3 && axis->stride == 1 && axis->dilation == 1;
}

typedef struct {
  double images, height, width, channels, columns;
} measures;

// Costs are rough cycles of one core with 8 lanes, for each 16 filters of one channel: one row of a panel.
static double direct_cost(const measures *m) {
  const double to_find_taps = 1300; // of a pixel, shared by its filters
  return (10 + to_find_taps / (m->channels * m->columns)) * m->images * m->height * m->width;
}

static double winograd_cost(const measures *m, const wk_cpu_tiling *p) {
  const double from_memory = 13, to_transform = 7, tiles_in_block = 40; // for a row of a panel, at one point
  double points = (p->tile + 2) * (p->tile + 2);
  double tiles = m->images * ceil(m->height / p->tile) * ceil(m->width / p->tile);
  double images = 14 * tiles * (1 / m->channels + 1 / m->columns);
  if (!p->transformed)
    return points * (images + 1.2 * fmax(tiles, 4) + to_transform * ceil(tiles / tiles_in_block));
  // A larger file also takes memory and is slower to start, so its growth is charged for.
  return points * (images + fmax(1.1 * tiles + 2, from_memory)) + 1.5 * (points - 9) * from_memory;
}

bool wk_cpu_try_winograd(wk_cpu_lowerer *l, wk_val weight, const wk_cpu_filter *filter, const char *suffix,
                         wk_cpu_view *views) {
  const wk_dim *size = views[Y].type.size, channels = weight->type.size[1];
  if (!is_plain(&filter->down) || !is_plain(&filter->across) || channels < WK_CPU_PANEL ||
      channels > WK_CPU_MAX_WINOGRAD_CHANNELS)
    return false;
  int64_t groups = wk_dim_example(l->sym, views[X].type.size[CHANNELS]) / channels,
          columns = size[CHANNELS] / groups;
  measures m = {(double)wk_dim_example(l->sym, size[BATCH]), (double)wk_dim_example(l->sym, size[HEIGHT]),
                (double)wk_dim_example(l->sym, size[WIDTH]), (double)channels, (double)columns};
  wk_cpu_tiling best = {0};
  double least = 0.9 * direct_cost(&m); // it rounds a little worse, so it must be clearly faster
  for (uint32_t tile = 2; tile <= 4; tile += 2)
    for (uint32_t transformed = channels % WK_CPU_CACHED_WINOGRAD_GRAIN != 0;
         transformed <= !l->lowering->options->small; transformed++) {
      wk_cpu_tiling way = {*filter, tile, transformed};
      if (winograd_cost(&m, &way) >= least) continue;
      least = winograd_cost(&m, &way);
      best = way;
    }
  if (best.tile == 0) return false;
  views[PANELS] = panels_for(l, weight, groups, &best);
  const char *name = wk_printf(l->job, "winograd F(%u,3)%s%s", (unsigned)best.tile,
                               best.transformed ? "" : " in cache", suffix);
  wk_cpu_add_step(l, WK_CPU_STEP_winograd, name, views, Y, 1, &best, sizeof best);
  return true;
}
