// Nearest and bilinear resizing. RESIZE reads output `o` from the input at (o * step + offset) / unit.
#include "ops/resize.h"

#include <math.h>
#include <stdlib.h>

#include "backends/tosa/lower/recipe.h"

enum { INPUT, ALIGN_CORNERS = 2, SCALES, MODE = SCALES + 2 };
enum { LARGEST_UNIT = 2048, LARGEST_SIZE = 16383, STEEPEST_SHRINK = 16 };

typedef struct {
  int64_t unit, step, offset;
} sampling;

// ExecuTorch's two kernels list their factors last, and Wick's own has an argument for each.
static wk_resize_axis axis_of(const wk_node *n, int dim) {
  bool is_nearest = n->op == &wk_op_upsample_nearest2d;
  wk_resize_axis axis = {is_nearest ? WK_RESIZE_NEAREST : WK_RESIZE_LINEAR,
                         n->in[INPUT]->type.size[dim],
                         n->out[0]->type.size[dim],
                         0,
                         !is_nearest && n->in[ALIGN_CORNERS]->i,
                         WICK_FLOAT32};
  wk_val factor = n->in[n->op == &wk_op_resize ? SCALES + dim - 2 : n->in_count - 1];
  if (n->op == &wk_op_resize) axis.mode = (wk_resize_mode)n->in[MODE]->i;
  if (!wk_is_none(factor)) axis.factor = tosa_real(factor->kind == WK_LIST ? factor->item[dim - 2] : factor);
  return axis;
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

static sampling in_lowest_terms(sampling s) {
  int64_t divisor = common_divisor(common_divisor(s.unit, s.step), llabs(s.offset));
  return (sampling){s.unit / divisor, s.step / divisor, s.offset / divisor};
}

static int64_t border_of(const wk_resize_axis *axis, sampling s) {
  return (axis->to - 1) * s.step + s.offset - (axis->from - 1) * s.unit;
}

// Whether TOSA allows the sampling, and it reads the very pixels that PyTorch does.
static bool fits(const wk_resize_axis *axis, sampling s) {
  int64_t far = STEEPEST_SHRINK * s.unit, border = border_of(axis, s);
  if (s.unit > LARGEST_UNIT || s.step <= 0 || s.step >= far || s.unit > TOSA_MAX_SCALE * s.step) return false;
  if (s.offset < -s.unit || s.offset >= far || border < -far || border >= s.unit) return false;
  for (int64_t o = 0; o < axis->to; o++) {
    double at = (double)(o * s.step + s.offset) / (double)s.unit, last = (double)(axis->from - 1);
    if (axis->mode != WK_RESIZE_LINEAR) at = floor(at + 0.5);
    if (fabs(fmin(fmax(at, 0), last) - fmin(wk_taps_of(axis, o).centre, last)) > 1e-6 * (last + 1))
      return false;
  }
  return true;
}

// Tries pixels' centres, their starts and the image's corners. The unit is 0 if none fits.
static sampling sampling_of(const wk_resize_axis *axis) {
  int64_t from = axis->from, to = axis->to;
  sampling ways[] = {{2 * to, 2 * from, from - to}, {2 * to, 2 * from, -to}, {to - 1, from - 1, 0}, {1, 1, 0}};
  for (size_t i = 0; i < WK_COUNT(ways); i++)
    if (ways[i].unit > 0 && fits(axis, in_lowest_terms(ways[i]))) return in_lowest_terms(ways[i]);
  return (sampling){0};
}

static tosa_view resize(const tosa_call *c) {
  tosa_writer *w = c->w;
  tosa_view x = tosa_in(c, INPUT);
  wk_resize_axis rows = axis_of(c->n, 2), columns = axis_of(c->n, 3);
  sampling down = sampling_of(&rows), across = sampling_of(&columns);
  bool blends = rows.mode == WK_RESIZE_LINEAR;
  wk_type type = tosa_type_in(&c->n->out[0]->type, TOSA_CHANNELS_LAST);
  type.dtype = c->is_integer && blends ? WICK_INT32 : x.type.dtype;
  tosa_tensor *resized =
      TOSA_OPERATOR(w, TOSA_RESIZE, &type, tosa_arrange(x, TOSA_CHANNELS_LAST),
                    tosa_shape(w, ((int64_t[]){down.unit, down.step, across.unit, across.step}), 4),
                    tosa_shape(w, ((int64_t[]){down.offset, across.offset}), 2),
                    tosa_shape(w, ((int64_t[]){border_of(&rows, down), border_of(&columns, across)}), 2));
  TOSA_WITH(w, resized, TOSA_NUMBER_FIELD(blends ? TOSA_BILINEAR : TOSA_NEAREST));
  tosa_view y = tosa_view_like(x, resized, TOSA_CHANNELS_LAST, 4);
  if (type.dtype != WICK_INT32) return y;
  // The blend is of the stored integers, times both units. Divided by those, it is on the input's grid again.
  y = tosa_narrow_to(tosa_on_grid(y, 1 / (double)(down.unit * across.unit), 0), (wk_grid){.scale = 1});
  return tosa_on_grid(y, x.scale, x.zero_point);
}

static wick_status check_resize(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why) {
  (void)g, (void)is_integer;
  for (int dim = 2; dim < 4; dim++) {
    wk_resize_axis axis = axis_of(n, dim);
    WK_REQUIRE_SUPPORT(why, axis.mode <= WK_RESIZE_LINEAR,
                       "it is cubic or antialiased; TOSA has nearest and bilinear (use one of those)");
    WK_REQUIRE_SUPPORT(why, axis.from <= LARGEST_SIZE && axis.to <= LARGEST_SIZE && sampling_of(&axis).unit,
                       "it resizes %lld to %lld; needs sizes up to %d, and a ratio between 1/%d and %d with a "
                       "numerator up to %d, that samples where PyTorch does (resize by a whole factor)",
                       (long long)axis.from, (long long)axis.to, LARGEST_SIZE, STEEPEST_SHRINK, TOSA_MAX_SCALE,
                       LARGEST_UNIT / 2);
  }
  return WICK_OK;
}

const tosa_recipe tosa_resize_recipes[] = {
    {&wk_op_resize, resize, resize, check_resize},
    {&wk_op_upsample_nearest2d, resize, resize, check_resize},
    {&wk_op_upsample_bilinear2d, resize, resize, check_resize},
    {0},
};
