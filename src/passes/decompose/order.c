// Sorting and searching, and the statistics that come from a sorted row.
#include <string.h>

#include "ops/rows.h"
#include "passes/decompose/numeric.h"

static wk_val sort(wk_builder *b, const wk_val *in) { return WK_OP(b, sort, in[0], in[3], in[1], in[2]); }
static wk_val argsort(wk_builder *b, const wk_val *in) { return sort(b, in)->item[1]; }
static wk_val msort(wk_builder *b, const wk_val *in) {
  return WK_OP(b, sort, in[0], wk_bool(b, false), 0)->item[0];
}

// ---- One element of each sorted row ----

// The rows along a dimension, moved last and sorted.
typedef struct {
  wk_val values, indices;
  wk_dim length;
  wk_type reduced; // the sizes of the operator's results
} sorted_rows;

// A `dim` of None makes one row of everything.
static sorted_rows sort_rows(wk_builder *b, wk_val x, wk_val dim, wk_val keepdim) {
  bool is_whole = wk_is_none(dim) || x->type.rank == 0;
  int64_t axis = is_whole ? 0 : wk_axis(b, wk_static_int(b, dim), x->type.rank);
  wk_val rows = is_whole ? wk_flatten(b, x) : wk_move_dim(b, x, axis, -1);
  wk_val sorted = WK_OP(b, sort, rows, wk_bool(b, false), -1);
  wk_dim_set set = is_whole ? ~(wk_dim_set)0 : (wk_dim_set)1 << axis;
  return (sorted_rows){sorted->item[0], sorted->item[1], wk_size(b, rows, -1),
                       wk_reduced_type(&x->type, set, wk_static_int(b, keepdim))};
}

// The value and index at `position`: an int, or a tensor with one for each row.
static wk_val pick(wk_builder *b, const sorted_rows *rows, wk_val position) {
  wk_val picked[] = {rows->values, rows->indices};
  for (int i = 0; i < 2; i++) {
    picked[i] = position->kind == WK_TENSOR ? WK_OP(b, gather, picked[i], -1, position)
                                            : WK_OP(b, select, picked[i], -1, position);
    picked[i] = wk_reshape_as(b, picked[i], &rows->reduced);
  }
  return wk_list(b, picked, 2);
}

// How many elements of each row are not NaN.
static wk_val count_numbers(wk_builder *b, wk_val rows) {
  return wk_sum(b, WK_OP(b, eq, rows, rows), WK_LIST_OF(b, -1), true);
}

static wk_val kthvalue(wk_builder *b, const wk_val *in) {
  sorted_rows rows = sort_rows(b, in[0], in[2], in[3]);
  WK_ATEN(b, "_assert_scalar", WK_OP(b, scalar_ge, in[1], 1), "k must be at least 1");
  return pick(b, &rows, wk_int(b, wk_dim_sub(b->sym, in[1]->i, 1)));
}

static const bool skips_nan = true, spreads_nan = false;

// The lower of two middles. NaN sorts last, so the count of numbers is where the first NaN is.
static wk_val median_along(wk_builder *b, const wk_val *in) {
  sorted_rows rows = sort_rows(b, in[0], in[1], in[2]);
  wk_val middle = wk_int(b, wk_dim_div(b->sym, wk_dim_sub(b->sym, rows.length, 1), 2));
  if (!wk_is_float(in[0]->type.dtype)) return pick(b, &rows, middle);
  wk_val numbers = count_numbers(b, rows.values);
  if (*(const bool *)b->detail) return pick(b, &rows, WK_OP(b, div_mode, wk_sub(b, numbers, 1), 2, "trunc"));
  return pick(b, &rows, wk_where(b, WK_OP(b, lt, numbers, rows.length), numbers, middle));
}

static wk_val median(wk_builder *b, const wk_val *in) {
  if (wk_numel(b->sym, &in[0]->type) == 0) return wk_tensor_of(b, wk_float(b, NAN), in[0]->type.dtype);
  return median_along(b, WK_VALUES(b, in[0], wk_none(b), wk_bool(b, false)))->item[0];
}

// The smallest of the commonest values, and its last index. A run's length so far peaks at the run's end.
static wk_val mode(wk_builder *b, const wk_val *in) {
  sorted_rows rows = sort_rows(b, in[0], in[1], in[2]);
  wk_val position = wk_iota(b, rows.length);
  wk_val changes = WK_OP(b, ne, rows.values, wk_previous(b, rows.values, rows.values->type.rank - 1));
  wk_val run_starts = WK_OP(b, cummax, wk_where(b, changes, position, 0), -1)->item[0];
  return pick(b, &rows, WK_OP(b, argmax, wk_sub(b, position, run_starts), -1, wk_bool(b, true)));
}

static wk_val value_at(wk_builder *b, wk_val rows, wk_val rank) {
  return WK_OP(b, gather, rows, -1, wk_cast(b, rank, WICK_INT64));
}

static wk_val interpolated(wk_builder *b, wk_val rows, wk_val rank, const char *how) {
  wk_val below = WK_OP(b, floor, rank), above = WK_OP(b, ceil, rank);
  if (strcmp(how, "lower") == 0) return value_at(b, rows, below);
  if (strcmp(how, "higher") == 0) return value_at(b, rows, above);
  if (strcmp(how, "nearest") == 0) return value_at(b, rows, WK_OP(b, round, rank));
  bool is_linear = strcmp(how, "linear") == 0;
  if (!is_linear && strcmp(how, "midpoint") != 0) wk_refuse(b, "interpolation '%s' is unknown", how);
  return WK_ATEN(b, "lerp.Tensor", value_at(b, rows, below), value_at(b, rows, above),
                 is_linear ? wk_sub(b, rank, below) : wk_float(b, 0.5));
}

static wk_val quantile(wk_builder *b, const wk_val *in) {
  sorted_rows rows = sort_rows(b, in[0], in[2], in[3]);
  wk_val q = wk_tensor_of(b, in[1], in[0]->type.dtype), numbers = count_numbers(b, rows.values);
  if (in[1]->kind == WK_TENSOR)
    WK_ATEN(b, "_assert_async.msg", WK_ATEN(b, "all", WK_OP(b, eq, q, WK_OP(b, clamp, q, 0, 1))),
            "quantiles must be from 0 to 1");
  wk_val rank =
      wk_mul(b, wk_flatten(b, q), wk_at_least(b, wk_cast(b, wk_sub(b, numbers, 1), q->type.dtype), 0));
  if (!*(const bool *)b->detail)
    rank = wk_where(b, WK_OP(b, lt, numbers, rows.length), wk_dim_sub(b->sym, rows.length, 1), rank);
  wk_val result = wk_move_dim(b, interpolated(b, rows.values, rank, in[4]->s), -1, 0);
  wk_val sizes[WK_MAX_RANK + 1] = {wk_int(b, wk_numel(b->sym, &q->type))};
  for (int d = 0; d < rows.reduced.rank; d++) sizes[d + 1] = wk_int(b, rows.reduced.size[d]);
  int skipped = q->type.rank == 0;
  return WK_OP(b, view, result, wk_list(b, sizes + skipped, rows.reduced.rank + 1 - skipped));
}

// ---- Searching ----

static wk_val searchsorted(wk_builder *b, const wk_val *in) {
  wk_val boundaries = wk_is_none(in[5]) ? in[0] : WK_OP(b, gather, in[0], -1, in[5]);
  wk_val right = wk_is_none(in[4]) ? in[3] : wk_bool(b, strcmp(in[4]->s, "right") == 0);
  const wk_op *search = boundaries->type.rank == 1 ? &wk_op_bucketize : &wk_op_bucketize_rows;
  return wk_call_op(b, search, WK_VALUES(b, in[1], boundaries, in[2], right), 4);
}

// An element is there if a search from each side ends in a different place, short of any NaN.
static wk_val is_in(wk_builder *b, const wk_val *in) {
  wick_dtype dtype = wk_common_dtype(in[0], in[1]);
  wk_val x = wk_cast(b, in[0], dtype), set = WK_ATEN(b, "msort", wk_flatten(b, wk_cast(b, in[1], dtype)));
  wk_val numbers = wk_squeeze(b, count_numbers(b, set), 0);
  if (wk_is_float(dtype)) set = wk_where(b, WK_OP(b, isnan, set), INFINITY, set);
  wk_val end = WK_OP(b, minimum, WK_OP(b, bucketize, x, set, NULL, wk_bool(b, true)), numbers);
  return wk_call_op(b, wk_static_int(b, in[3]) ? &wk_op_ge : &wk_op_lt,
                    WK_VALUES(b, WK_OP(b, bucketize, x, set), end), 2);
}

// ---- Distinct elements ----

static wk_val as_matrix(wk_builder *b, wk_val x, int axis) {
  wk_type row = wk_reduced_type(&x->type, (wk_dim_set)1 << axis, false);
  return WK_RESHAPE(b, wk_move_dim(b, x, axis, 0), x->type.size[axis], wk_numel(b->sym, &row));
}

// Whether each row differs from the one before it, as the first does.
static wk_val starts_run(wk_builder *b, wk_val rows) {
  wk_val position = wk_iota(b, rows->type.size[0]), earlier = wk_previous(b, rows, 0);
  return WK_OP(b, logical_or, WK_OP(b, eq, position, 0),
               WK_OP(b, any, WK_OP(b, ne, rows, earlier), WK_LIST_OF(b, 1)));
}

// The first slice of each run of equal ones, the run of each slice, and the runs' lengths.
static wk_val runs_along(wk_builder *b, wk_val x, int axis, bool sorts) {
  wk_val order = sorts ? WK_OP(b, order_rows, as_matrix(b, x, axis)) : NULL;
  if (sorts) x = WK_OP(b, index_select, x, axis, order);
  wk_val starts = starts_run(b, as_matrix(b, x, axis));
  wk_val firsts = wk_squeeze(b, WK_OP(b, nonzero, starts), 1), run = wk_sub(b, WK_OP(b, cumsum, starts, 0), 1);
  wk_val lengths =
      WK_OP(b, scatter_add, wk_zeros(b, &firsts->type), 0, run, wk_full(b, &run->type, wk_int(b, 1)));
  if (sorts) run = WK_OP(b, scatter, run, 0, order, run);
  return WK_LIST_OF(b, WK_OP(b, index_select, x, axis, firsts), run, lengths);
}

enum { WANTS_INVERSE = 1, WANTS_COUNTS, ALONG };

// Over the whole tensor, a result that was not asked for is empty. Along a dimension all are given.
static wk_val unique(wk_builder *b, const wk_val *in) {
  bool sorts = *(const bool *)b->detail;
  wk_val x = in[0], nothing = wk_absent_result(b, WICK_INT64);
  if (!wk_is_none(in[ALONG]) && x->type.rank > 0)
    return runs_along(b, x, wk_axis(b, wk_static_int(b, in[ALONG]), x->type.rank), sorts);
  const wk_val *runs = runs_along(b, wk_flatten(b, x), 0, sorts)->item;
  return WK_LIST_OF(b, runs[0],
                    wk_static_int(b, in[WANTS_INVERSE]) ? wk_reshape_as(b, runs[1], &x->type) : nothing,
                    wk_static_int(b, in[WANTS_COUNTS]) ? runs[2] : nothing);
}

static wk_val unique_without_counts(wk_builder *b, const wk_val *in) {
  return wk_list(b, unique(b, in)->item, 2);
}

#define SORT "Tensor self, int dim=-1, bool descending=False, bool? stable=False"
#define MEDIAN "(Tensor self, int dim, bool keepdim=False" WK_GIVES_TWO
#define QUANTILE(q) "Tensor self, " q " q, int? dim=None, bool keepdim=False, *, str interpolation='linear'"
#define SEARCH                                                                                               \
  "Tensor sorted_sequence, Tensor self, *, bool out_int32=False, bool right=False, str? side=None, Tensor? " \
  "sorter=None"
#define IS_IN ", *, bool assume_unique=False, bool invert=False"
#define UNIQUE \
  "(Tensor self, bool return_inverse=False, bool return_counts=False, int? dim=None, bool sorted=True"

const wk_composite wk_order_composites[] = {
    {"aten::sort", "(" SORT WK_GIVES_TWO, sort},
    WK_ROW("argsort", SORT, argsort),
    WK_ROW("argsort.stable", SORT, argsort),
    WK_ROW("msort", WK_SELF, msort),
    {"aten::kthvalue", "(Tensor self, SymInt k, int dim=-1, bool keepdim=False" WK_GIVES_TWO, kthvalue},
    WK_ROW("median", WK_SELF, median, &spreads_nan),
    WK_ROW("nanmedian", WK_SELF, median, &skips_nan),
    {"aten::median.dim", MEDIAN, median_along, &spreads_nan},
    {"aten::nanmedian.dim", MEDIAN, median_along, &skips_nan},
    {"aten::mode", "(Tensor self, int dim=-1, bool keepdim=False" WK_GIVES_TWO, mode},
    WK_ROW("quantile", QUANTILE("Tensor"), quantile, &spreads_nan),
    WK_ROW("quantile.scalar", QUANTILE("float"), quantile, &spreads_nan),
    WK_ROW("nanquantile", QUANTILE("Tensor"), quantile, &skips_nan),
    WK_ROW("nanquantile.scalar", QUANTILE("float"), quantile, &skips_nan),
    WK_ROW("searchsorted.Tensor", SEARCH, searchsorted),
    WK_ROW("searchsorted.Scalar", SEARCH, searchsorted),
    WK_ROW("isin.Tensor_Tensor", "Tensor elements, Tensor test_elements" IS_IN, is_in),
    WK_ROW("isin.Tensor_Scalar", "Tensor elements, Tensor test_element" IS_IN, is_in),
    WK_ROW("isin.Scalar_Tensor", "Tensor element, Tensor test_elements" IS_IN, is_in),
    {"aten::_unique", UNIQUE WK_GIVES_TWO, unique_without_counts, &(const bool){true}},
    {"aten::_unique2", UNIQUE WK_GIVES_THREE, unique, &(const bool){true}},
    {"aten::unique_dim", UNIQUE WK_GIVES_THREE, unique, &(const bool){true}},
    {"aten::unique_consecutive", UNIQUE WK_GIVES_THREE, unique, &(const bool){false}},
    {"aten::unique_dim_consecutive", UNIQUE WK_GIVES_THREE, unique, &(const bool){false}},
    {0}};
