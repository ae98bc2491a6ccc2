// Finds the chains whose wide middle image need never be whole: a 1 by 1 convolution or a stem, then a
// depthwise convolution or a max pool, then perhaps a 1 by 1 convolution.
#include "backends/cpu/lower/layer.h"

enum { FIRST, MIDDLE, LAST };
// With the last layer, threads can share the work only by rows, and each repeats the rows at its edges.
enum { LEAST_ROWS_PER_REPEAT = 10 };

static bool is_staged(const wk_cpu_layer *first) { return wk_cpu_has_few_channels(first->node); }

static bool fits(wk_cpu_lowerer *l, const wk_cpu_layer *first, const wk_cpu_layer *middle) {
  const wk_type *x = &first->x->type, *wide = &first->node->out[0]->type, *y = &middle->node->out[0]->type;
  if (wide->rank != 4 || wk_dim_may_grow(l->sym, wide->size[3]) ||
      middle->filter.down.taps > WK_CPU_MAX_DEPTHWISE_TAPS)
    return false;
  const wk_cpu_filter *f = &first->filter;
  int64_t width = wk_dim_planned(l->sym, wide->size[3]);
  double pixels = (double)wk_cpu_reach(&middle->filter.down, 1) * (double)width +
                  (double)wk_dim_planned(l->sym, y->size[3]);
  if (pixels * (double)(wide->size[1] + WK_CPU_PANEL) > WK_CPU_BAND_FLOATS) return false;
  return !is_staged(first) ||
         (x->size[1] * f->down.taps * f->across.taps <= WK_CPU_STAGED_DEPTH &&
          (double)x->size[1] * f->down.taps * (double)wk_cpu_reach(&f->across, width) <= WK_CPU_STAGED_FLOATS);
}

static bool find_middle(wk_cpu_lowerer *l, wk_val v, wk_cpu_layer *middle) {
  const wk_node *pool = wk_cpu_free_user(l, v, &wk_cpu_pools), *pad = wk_cpu_free_user(l, v, &wk_cpu_joins);
  if (pool && pool->op == &wk_op_max_pool) {
    *middle = (wk_cpu_layer){pool,
                             NULL,
                             v,
                             {wk_cpu_pool_axis(pool, 1), wk_cpu_pool_axis(pool, 0)},
                             {.result = pool->out[0], .suffix = ""}};
    return true;
  }
  const wk_node *n = wk_cpu_free_user(l, pad ? pad->out[0] : v, &wk_cpu_convolutions);
  if (!n || !wk_cpu_is_depthwise(n)) return false;
  *middle = wk_cpu_layer_of(l, n);
  return middle->x == v;
}

void wk_cpu_fuse_band(wk_cpu_lowerer *l, wk_cpu_group *group, wk_cpu_layer *layers) {
  wk_cpu_layer middle;
  if ((!wk_cpu_is_pointwise(layers->node) && !is_staged(layers)) || layers->epilogue.residual ||
      wk_dim_is_symbolic(l->sym, layers->x->type.size[1]) ||
      !find_middle(l, layers->epilogue.result, &middle) || !fits(l, layers, &middle))
    return;
  if (middle.node->op == &wk_op_max_pool)
    wk_cpu_join(l, group, middle.node);
  else
    wk_cpu_take_layer(l, group, &middle);
  layers[MIDDLE] = middle;

  const wk_node *last = wk_cpu_free_user(l, middle.epilogue.result, &wk_cpu_convolutions);
  const wk_dim *wide = middle.x->type.size;
  int64_t repeated = wk_cpu_reach(&middle.filter.down, 0);
  if (!last || last->in[0] != middle.epilogue.result || !wk_cpu_is_pointwise(last) ||
      wk_dim_example(l->sym, wide[2]) < LEAST_ROWS_PER_REPEAT * repeated)
    return;
  layers[LAST] = wk_cpu_layer_of(l, last);
  wk_cpu_take_layer(l, group, &layers[LAST]);
}

void wk_cpu_lower_band(wk_cpu_lowerer *l, const wk_cpu_layer *layers) {
  enum { RESIDUAL = 1 + 2 * WK_CPU_BAND_LAYERS, Y };
  const wk_dim *wide = layers[MIDDLE].x->type.size;
  wk_cpu_chain p = {layers[FIRST].filter, layers[MIDDLE].filter, layers[LAST].filter.activation};
  p.height = wk_size_slot(&l->sizes, wide[2]);
  p.width = wk_size_slot(&l->sizes, wide[3]);
  p.staged = is_staged(layers);
  wk_cpu_view views[Y + 1];
  views[0] = p.staged ? wk_cpu_as_image(wk_cpu_view_of(l, layers->x)) : wk_cpu_image_of(l, layers->x);
  const char *name = "";
  for (int i = 0; i < WK_CPU_BAND_LAYERS; i++) {
    const wk_node *n = layers[i].node;
    bool has_weights = n && n->op == &wk_op_convolution;
    views[1 + 2 * i] = has_weights ? wk_cpu_layer_panels(l, n) : WK_CPU_NO_VIEW;
    views[2 + 2 * i] = has_weights ? wk_cpu_layer_bias(l, n) : WK_CPU_NO_VIEW;
    if (n)
      name = wk_printf(l->job, "%s%s%s", name, i ? " > " : "",
                       has_weights ? wk_cpu_layer_name(l->job, &layers[i]) : "max_pool");
  }
  const wk_cpu_epilogue *e = &layers[layers[LAST].node ? LAST : MIDDLE].epilogue;
  views[RESIDUAL] = wk_cpu_image_of(l, e->residual);
  views[Y] = wk_cpu_new_image(l, e->result);
  wk_cpu_add_step(l, WK_CPU_STEP_band, name, views, Y, 1, &p, sizeof p);
}
