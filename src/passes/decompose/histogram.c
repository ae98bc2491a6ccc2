// Counting elements into bins.
#include "passes/decompose/numeric.h"

// The sum of the weights that fall in each of `count` bins, from those that are `inside` any.
static wk_val tally(wk_builder *b, wk_val bin, wk_val inside, wk_val weights, wk_dim count) {
  wk_val totals = wk_zeros(b, &(wk_type){weights->type.dtype, 1, {count}});
  return WK_OP(b, scatter_add, totals, 0, wk_where(b, inside, bin, 0), wk_where(b, inside, weights, 0));
}

static wk_val bincount(wk_builder *b, const wk_val *in) {
  wk_val bin = wk_cast(b, in[0], WICK_INT64);
  wk_val weights = wk_is_none(in[1]) ? wk_full(b, &bin->type, wk_int(b, 1)) : in[1];
  if (!wk_is_none(in[1]) && weights->type.dtype != WICK_FLOAT32) weights = wk_cast(b, weights, WICK_FLOAT64);
  wk_val largest = WK_OP(b, amax, WK_OP(b, constant_pad, bin, WK_LIST_OF(b, 0, 1), -1));
  wk_val count = WK_OP(b, item, WK_OP(b, clamp, wk_add(b, largest, 1), in[2]));
  return WK_OP(b, scatter_add, WK_OP(b, full, WK_LIST_OF(b, count), 0, weights->type.dtype), 0, bin, weights);
}

typedef struct {
  wk_val low, high; // 0-d tensors
} interval;

// `given` is two numbers, or NULL for the range of `x`, which then must not be empty. An empty interval is
// widened by `margin` on each side.
static interval outer_edges(wk_builder *b, wk_val x, const wk_val *given, double margin) {
  wick_dtype dtype = x->type.dtype;
  if (!given) given = WK_ATEN(b, "aminmax", x)->item;
  wk_val low = wk_tensor_of(b, given[0], dtype), high = wk_tensor_of(b, given[1], dtype);
  if (given[0]->kind == WK_TENSOR)
    WK_ATEN(b, "_assert_async.msg",
            WK_OP(b, logical_and, WK_ATEN(b, "isfinite", low), WK_ATEN(b, "isfinite", high)),
            "the histogram's range is not finite");
  wk_val widening = wk_mul(b, wk_cast(b, WK_OP(b, eq, low, high), dtype), margin);
  return (interval){wk_sub(b, low, widening), wk_add(b, high, widening)};
}

static wk_val is_within(wk_builder *b, wk_val x, interval range) {
  return WK_OP(b, logical_and, WK_OP(b, ge, x, range.low), WK_OP(b, le, x, range.high));
}

static wk_val histc(wk_builder *b, const wk_val *in) {
  wk_val x = wk_flatten(b, in[0]);
  int64_t count = wk_static_int(b, in[1]);
  bool from_data = wk_static_real(b, in[2]) == wk_static_real(b, in[3]) && x->type.size[0] != 0;
  interval range = outer_edges(b, x, from_data ? NULL : in + 2, 1);
  wk_val place = wk_div(b, wk_mul(b, wk_sub(b, x, range.low), count), wk_sub(b, range.high, range.low));
  wk_val bin = WK_OP(b, clamp, wk_cast(b, place, WICK_INT64), 0, count - 1);
  return tally(b, bin, is_within(b, x, range), wk_full(b, &x->type, wk_int(b, 1)), count);
}

enum { SELF, BINS, RANGE, WEIGHT, DENSITY };

// `bins` is the edges themselves, or how many equal bins to make.
static wk_val edges_of(wk_builder *b, wk_val column, wk_val bins, const wk_val *given_range) {
  if (bins->kind == WK_TENSOR) return bins;
  if (!given_range && column->type.size[0] == 0) given_range = WK_LIST_OF(b, 0, 1)->item;
  interval range = outer_edges(b, column, given_range, 0.5);
  return WK_ATEN(b, "linspace.Tensor_Tensor", range.low, range.high, wk_dim_add(b->sym, bins->i, 1),
                 column->type.dtype);
}

static wk_val as_density(wk_builder *b, wk_val counts, const wk_val *edges) {
  wk_val density = wk_div(b, counts, wk_sum(b, counts, wk_none(b), false));
  for (int d = 0; d < counts->type.rank; d++)
    density = wk_div(b, density, wk_along(b, WK_ATEN(b, "diff", edges[d]), d, counts->type.rank));
  return density;
}

// The counts of the rows of `points`, then the edges for each of its columns.
static wk_val histogram_of(wk_builder *b, wk_val points, const wk_val *in) {
  wk_type grid = {points->type.dtype, (int)wk_static_int(b, wk_int(b, points->type.size[1]))};
  if (grid.rank < 1 || grid.rank > WK_MAX_RANK)
    wk_refuse(b, "points have %d coordinates; needs 1 to %d", grid.rank, WK_MAX_RANK);
  if ((in[BINS]->kind == WK_LIST && in[BINS]->count != grid.rank) ||
      (!wk_is_none(in[RANGE]) && in[RANGE]->count != 2 * grid.rank))
    wk_refuse(b, "needs bins, and a range if any, for each of %d coordinates", grid.rank);
  wk_val results[1 + WK_MAX_RANK], *edges = results + 1, cell = wk_int(b, 0), inside = wk_bool(b, true);
  for (int d = 0; d < grid.rank; d++) {
    wk_val column = WK_OP(b, select, points, 1, d),
           bins = in[BINS]->kind == WK_LIST ? in[BINS]->item[d] : in[BINS];
    edges[d] = edges_of(b, column, bins, wk_is_none(in[RANGE]) ? NULL : in[RANGE]->item + (ptrdiff_t)2 * d);
    grid.size[d] = wk_dim_sub(b->sym, wk_size(b, edges[d], 0), 1);
    interval range = {WK_OP(b, select, edges[d], 0, 0), WK_OP(b, select, edges[d], 0, -1)};
    wk_val passed = WK_OP(b, bucketize, column, edges[d], NULL, wk_bool(b, true));
    cell = WK_OP(b, add, wk_sub(b, WK_OP(b, clamp, passed, 1, grid.size[d]), 1), cell, grid.size[d]);
    inside = WK_OP(b, logical_and, inside, is_within(b, column, range));
  }
  wk_val weights = wk_is_none(in[WEIGHT]) ? wk_cast(b, inside, grid.dtype) : wk_flatten(b, in[WEIGHT]);
  results[0] = wk_reshape_as(b, tally(b, cell, inside, weights, wk_numel(b->sym, &grid)), &grid);
  if (wk_static_int(b, in[DENSITY])) results[0] = as_density(b, results[0], edges);
  return wk_list(b, results, 1 + grid.rank);
}

static wk_val histogram(wk_builder *b, const wk_val *in) {
  return histogram_of(b, wk_unsqueeze(b, wk_flatten(b, in[SELF]), 1), in);
}

static wk_val histogramdd(wk_builder *b, const wk_val *in) {
  wk_type leading = in[SELF]->type;
  wk_dim coordinates = wk_size(b, in[SELF], -1);
  leading.rank -= leading.rank > 0;
  return histogram_of(b, WK_RESHAPE(b, in[SELF], wk_numel(b->sym, &leading), coordinates), in);
}
static wk_val histogramdd_counts(wk_builder *b, const wk_val *in) { return histogramdd(b, in)->item[0]; }
static wk_val histogramdd_edges(wk_builder *b, const wk_val *in) {
  wk_val results = histogramdd(b, in);
  return wk_list(b, results->item + 1, results->count - 1);
}

#define HISTOGRAM(bins) \
  "(Tensor self, " bins ", float[]? range=None, Tensor? weight=None, bool density=False) -> "

const wk_composite wk_histogram_composites[] = {
    WK_ROW("bincount", "Tensor self, Tensor? weights=None, SymInt minlength=0", bincount),
    WK_FLOAT_ROW("histc", "Tensor self, int bins=100, Scalar min=0, Scalar max=0", histc),
    {"aten::histogram.bin_ct", HISTOGRAM("int bins=100") "(Tensor, Tensor)", histogram},
    {"aten::histogram.bins_tensor", HISTOGRAM("Tensor bins") "(Tensor, Tensor)", histogram},
    {"aten::histogramdd", HISTOGRAM("int[] bins") "Tensor[]", histogramdd},
    {"aten::histogramdd.int_bins", HISTOGRAM("int bins") "Tensor[]", histogramdd},
    {"aten::histogramdd.TensorList_bins", HISTOGRAM("Tensor[] bins") "Tensor[]", histogramdd},
    {"aten::_histogramdd_bin_edges", HISTOGRAM("int[] bins") "Tensor[]", histogramdd_edges},
    {"aten::_histogramdd_from_bin_cts", HISTOGRAM("int[] bins") "Tensor", histogramdd_counts},
    {"aten::_histogramdd_from_bin_tensors", HISTOGRAM("Tensor[] bins") "Tensor", histogramdd_counts},
    {0}};
