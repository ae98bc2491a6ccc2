// Operators on boxes, each (x1, y1, x2, y2), for object detection.
#include <math.h>

#include "ops/batch.h"

typedef struct {
  wk_real low[2], high[2];
} box;

static wk_real entry(const wk_tensor *matrix, int64_t row, int64_t column) {
  return wk_load_real(matrix->type.dtype, matrix->data, row * matrix->stride[0] + column * matrix->stride[1]);
}

static box box_at(const wk_tensor *boxes, int64_t row, int first) {
  return (box){{entry(boxes, row, first), entry(boxes, row, first + 1)},
               {entry(boxes, row, first + 2), entry(boxes, row, first + 3)}};
}

static wick_status check_boxes(wk_call *c, const wk_type *boxes, wk_dim columns) {
  WK_TRY(wk_expect_floats(c, "the list of boxes", boxes));
  WK_TRY(wk_expect_rank(c, "the list of boxes", boxes, 2, 2));
  return wk_expect_sizes(c, "the list of boxes", boxes,
                         &(wk_type){.rank = 2, .size = {boxes->size[0], columns}});
}

// Sums and products are rounded as torchvision's are, since a threshold decides on the result.
static wk_real rounded(wick_dtype dtype, wk_real x) { return dtype == WICK_FLOAT64 ? x : (float)x; }

static wk_real area(wick_dtype dtype, const box *b) {
  return rounded(dtype, rounded(dtype, b->high[0] - b->low[0]) * rounded(dtype, b->high[1] - b->low[1]));
}

static wk_real intersection_over_union(wick_dtype dtype, const box *a, const box *b) {
  box common;
  for (int i = 0; i < 2; i++) {
    common.low[i] = a->low[i] > b->low[i] ? a->low[i] : b->low[i];
    common.high[i] = a->high[i] < b->high[i] ? a->high[i] : b->high[i];
    if (common.high[i] < common.low[i]) common.high[i] = common.low[i];
  }
  wk_real shared = area(dtype, &common);
  return rounded(dtype, shared / rounded(dtype, rounded(dtype, area(dtype, a) + area(dtype, b)) - shared));
}

// Which of the boxes, best first, overlap no better one that was itself kept.
enum { BOXES, THRESHOLD };
static wick_status survivors_shape(wk_call *c) {
  const wk_type *boxes = &c->arg[BOXES].tensor.type;
  WK_TRY(check_boxes(c, boxes, 4));
  return wk_set_result(c, 0, &(wk_type){WICK_BOOL, 1, {boxes->size[0]}});
}
static wick_status survivors_run(wk_call *c) {
  const wk_tensor *boxes = &c->arg[BOXES].tensor, *kept = &c->out[0].tensor;
  for (int64_t i = 0; i < kept->type.size[0]; i++) {
    box candidate = box_at(boxes, i, 0);
    bool survives = true;
    for (int64_t j = 0; j < i && survives; j++) {
      if (!wk_load_int(kept->type.dtype, kept->data, j * kept->stride[0])) continue;
      box better = box_at(boxes, j, 0);
      survives = !(intersection_over_union(boxes->type.dtype, &better, &candidate) > c->arg[THRESHOLD].f);
    }
    wk_store_int(kept->type.dtype, kept->data, i * kept->stride[0], survives);
  }
  return WICK_OK;
}
const wk_op wk_op_surviving_boxes = {"wick::surviving_boxes", "wick::surviving_boxes.out",
                                     "(Tensor boxes, float iou_threshold) -> Tensor", survivors_shape,
                                     survivors_run};

// Each region is an image's index and a box. Each of its bins is the mean of a grid of bilinear samples.
enum { INPUT, REGIONS, SPATIAL_SCALE, POOLED_HEIGHT, POOLED_WIDTH, SAMPLING_RATIO, ALIGNED };
// Of one bin, along each axis. Those that a ratio asks for may all lie within the image, and so cost their
// square.
enum { MAX_SAMPLES = 4096, MAX_RATIO = 64 };

typedef struct {
  wk_real start, bin;
  int64_t samples, size;
} region_axis;

static wick_status roi_align_shape(wk_call *c) {
  wk_type type = c->arg[INPUT].tensor.type;
  WK_TRY(wk_expect_floats(c, "the input", &type));
  WK_TRY(wk_expect_rank(c, "the input", &type, 4, 4));
  WK_TRY(check_boxes(c, &c->arg[REGIONS].tensor.type, 5));
  WK_REQUIRE_SUPPORT(c->err, wk_dim_may_be_at_most(c->sym, c->arg[SAMPLING_RATIO].i, MAX_RATIO),
                     "sampling_ratio is %s; the limit is %d",
                     wk_dim_text(c->sym, c->arg[SAMPLING_RATIO].i).text, MAX_RATIO);
  type.size[0] = c->arg[REGIONS].tensor.type.size[0];
  for (int d = 2; d < 4; d++) {
    wk_dim bins = c->arg[POOLED_HEIGHT + d - 2].i;
    WK_REQUIRE(c->err, wk_dim_may_be_less(c->sym, 0, bins) && wk_dim_may_be_less(c->sym, 0, type.size[d]),
               "cannot pool a size of %s into %s", wk_dim_text(c->sym, type.size[d]).text,
               wk_dim_text(c->sym, bins).text);
    type.size[d] = bins;
  }
  return wk_set_result(c, 0, &type);
}

// Axis 0 is the height.
static wick_status read_region_axis(wk_call *c, const box *b, int axis, region_axis *r) {
  wick_dtype dtype = c->arg[INPUT].tensor.type.dtype;
  wk_real scale = rounded(dtype, c->arg[SPATIAL_SCALE].f), shift = c->arg[ALIGNED].i ? 0.5 : 0;
  wk_real start = rounded(dtype, rounded(dtype, b->low[1 - axis] * scale) - shift);
  wk_real length = rounded(dtype, rounded(dtype, rounded(dtype, b->high[1 - axis] * scale) - shift) - start);
  if (!c->arg[ALIGNED].i && length < 1) length = 1;
  wk_real bin = rounded(dtype, length / (wk_real)c->arg[POOLED_HEIGHT + axis].i);
  wk_real samples = c->arg[SAMPLING_RATIO].i > 0 ? (wk_real)c->arg[SAMPLING_RATIO].i : ceil(bin);
  WK_REQUIRE_OR(WICK_RUN_FAILED, c->err, samples <= MAX_SAMPLES,
                "a bin needs %g samples a side; the limit is %d", samples, MAX_SAMPLES);
  *r = (region_axis){start, bin, samples > 0 ? (int64_t)samples : 0, c->arg[INPUT].tensor.type.size[2 + axis]};
  return WICK_OK;
}

// A sample lies `past` of the way from one pixel to the next. One further than a pixel outside counts as zero.
typedef struct {
  bool counts;
  int64_t pixel, next;
  wk_real past;
} sample;

static sample sample_at(const region_axis *r, int64_t bin, int64_t index) {
  wk_real at = r->start + ((wk_real)bin + ((wk_real)index + 0.5) / (wk_real)r->samples) * r->bin;
  if (!(at >= -1 && at <= (wk_real)r->size)) return (sample){false};
  int64_t pixel = at > 0 ? (int64_t)at : 0, last = r->size - 1;
  if (pixel >= last) return (sample){true, last, last, 0};
  return (sample){true, pixel, pixel + 1, at > 0 ? at - (wk_real)pixel : 0};
}

static wk_real bin_mean(const wk_tensor *plane, const region_axis *axes, int64_t row, int64_t column) {
  wk_real sum = 0;
  for (int64_t i = 0; i < axes[0].samples; i++) {
    sample y = sample_at(&axes[0], row, i);
    for (int64_t j = 0; y.counts && j < axes[1].samples; j++) {
      sample x = sample_at(&axes[1], column, j);
      if (!x.counts) continue;
      wk_real top = (1 - x.past) * entry(plane, y.pixel, x.pixel) + x.past * entry(plane, y.pixel, x.next);
      wk_real bottom = (1 - x.past) * entry(plane, y.next, x.pixel) + x.past * entry(plane, y.next, x.next);
      sum += (1 - y.past) * top + y.past * bottom;
    }
  }
  return sum == 0 ? 0 : sum / (wk_real)(axes[0].samples * axes[1].samples);
}

static void pool_region(const wk_tensor *out, const wk_tensor *image, const region_axis *axes) {
  for (int64_t channel = 0; channel < out->type.size[0]; channel++) {
    wk_tensor plane = wk_at(image, 0, channel);
    for (int64_t row = 0; row < out->type.size[1]; row++)
      for (int64_t column = 0; column < out->type.size[2]; column++)
        wk_store_real(out->type.dtype, out->data, wk_offset(out, (int64_t[]){channel, row, column}),
                      bin_mean(&plane, axes, row, column));
  }
}

static wick_status roi_align_run(wk_call *c) {
  const wk_tensor *input = &c->arg[INPUT].tensor, *regions = &c->arg[REGIONS].tensor;
  for (int64_t i = 0; i < regions->type.size[0]; i++) {
    wk_real index = entry(regions, i, 0);
    WK_REQUIRE_OR(WICK_RUN_FAILED, c->err,
                  index > -1 && index < (wk_real)input->type.size[0] && input->type.size[0] > 0,
                  "a region names image %g of %lld", index, (long long)input->type.size[0]);
    box b = box_at(regions, i, 1);
    region_axis axes[2];
    for (int axis = 0; axis < 2; axis++) WK_TRY(read_region_axis(c, &b, axis, &axes[axis]));
    wk_tensor out = wk_at(&c->out[0].tensor, 0, i), image = wk_at(input, 0, (int64_t)index);
    pool_region(&out, &image, axes);
  }
  return WICK_OK;
}

const wk_op wk_op_roi_align = {"torchvision::roi_align", "wick::roi_align.out",
                               "(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, "
                               "SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor",
                               roi_align_shape, roi_align_run};
