// torchao's operators, which give a grid to each block of a tensor.
#include "ops/quantise.h"
#include "passes/decompose/grids.h"

// A tensor as a matrix with a row for each block.
typedef struct {
  wk_type counts; // of blocks along each dimension
  wk_type split; // each dimension as a count and a block, without those of 1
  int64_t order[WK_MAX_RANK]; // of `split`: the counts, then the blocks
  wk_dim length;
} blocking;

static blocking blocking_of(wk_builder *b, wk_val x, wk_val block_size) {
  blocking k = {.counts = x->type, .length = 1};
  bool is_block[WK_MAX_RANK];
  if (block_size->count != x->type.rank)
    wk_refuse(b, "the block has %d dimensions and the tensor %d", block_size->count, x->type.rank);
  for (int d = 0; d < x->type.rank; d++) {
    wk_dim block = block_size->item[d]->i, size = x->type.size[d];
    if (!wk_dim_may_be_less(b->sym, 0, block) || !wk_dim_may_equal(b->sym, wk_dim_mod(b->sym, size, block), 0))
      wk_refuse(b, "blocks of %s do not divide dimension %d", wk_dim_text(b->sym, block).text, d);
    wk_dim parts[] = {k.counts.size[d] = block == size ? 1 : wk_dim_div(b->sym, size, block), block};
    k.length = wk_dim_mul(b->sym, k.length, block);
    for (int i = 0; i < 2; i++) {
      if (parts[i] == 1) continue;
      if (k.split.rank == WK_MAX_RANK) wk_refuse(b, "its blocks need more than %d dimensions", WK_MAX_RANK);
      is_block[k.split.rank] = i;
      k.split.size[k.split.rank++] = parts[i];
    }
  }
  for (int blocks = 0, next = 0; blocks < 2; blocks++) {
    for (int d = 0; d < k.split.rank; d++)
      if (is_block[d] == blocks) k.order[next++] = d;
  }
  return k;
}

static wk_val to_rows(wk_builder *b, const blocking *k, wk_val x) {
  x = wk_permute(b, wk_reshape_as(b, x, &k->split), k->order);
  return WK_RESHAPE(b, x, wk_numel(b->sym, &k->counts), k->length);
}

static wk_val from_rows(wk_builder *b, const blocking *k, wk_val rows, const wk_type *type) {
  wk_dim sizes[WK_MAX_RANK];
  int64_t back[WK_MAX_RANK] = {0};
  for (int d = 0; d < k->split.rank; d++) {
    sizes[d] = k->split.size[k->order[d]];
    back[k->order[d]] = d;
  }
  return wk_reshape_as(b, wk_permute(b, wk_reshape(b, rows, sizes, k->split.rank), back), type);
}

// `in` is a dtype, then a minimum and a maximum that may be None.
static wk_range range_from(wk_builder *b, const wk_val *in) {
  wick_dtype dtype = (wick_dtype)wk_static_int(b, in[0]);
  if (!wk_is_integer(dtype)) wk_refuse(b, "it quantises to %s; needs integers", wk_dtype_name(dtype));
  return (wk_range){wk_is_none(in[1]) ? wk_dtype_min(dtype) : wk_static_int(b, in[1]),
                    wk_is_none(in[2]) ? wk_dtype_max(dtype) : wk_static_int(b, in[2])};
}

enum { INPUT, BLOCK, SCALE, ZERO_POINT, DTYPE, OUT_DTYPE = DTYPE + 3 };

static wk_val flat_zero_points(wk_builder *b, const wk_val *in) {
  wk_val given = in[ZERO_POINT];
  if (wk_is_none(given)) return wk_zeros(b, &(wk_type){WICK_INT64, 1, {wk_numel(b->sym, &in[SCALE]->type)}});
  return wk_flatten(b, wk_is_float(given->type.dtype) ? given : wk_cast(b, given, WICK_INT64));
}

static wk_val flat_scales(wk_builder *b, const wk_val *in) {
  return wk_flatten(b, wk_to_compute(b, in[SCALE]));
}

static wk_val quantise(wk_builder *b, const wk_val *in) {
  blocking k = blocking_of(b, in[INPUT], in[BLOCK]);
  wk_range range = range_from(b, &in[DTYPE]);
  wk_val rows = WK_OP(b, quantise_channels, to_rows(b, &k, wk_to_compute(b, in[INPUT])), flat_scales(b, in),
                      flat_zero_points(b, in), 0, range.min, range.max, in[DTYPE]);
  return from_rows(b, &k, rows, &in[INPUT]->type);
}

// NULL unless its blocks are whole channels, or groups along a matrix's rows.
static wk_val as_weight(wk_builder *b, const wk_val *in, const blocking *k, wk_range range) {
  const wk_type *type = &in[INPUT]->type;
  if (!in[INPUT]->constant || !wk_type_is_static(b->sym, &k->counts) || type->rank < 2) return NULL;
  wk_stored_weight s = {in[INPUT], flat_scales(b, in), flat_zero_points(b, in), .min = range.min,
                        .max = range.max};
  wk_dim count = wk_numel(NULL, &k->counts);
  if (type->rank == 2 && k->counts.size[0] == type->size[0]) {
    s.group = k->length;
  } else if (count == 1) {
    s.scales = wk_expand(b, s.scales, type->size, 1);
    s.zero_points = wk_expand(b, s.zero_points, type->size, 1);
  } else {
    while (s.axis < type->rank && (k->counts.size[s.axis] != count || type->size[s.axis] != count)) s.axis++;
  }
  return s.axis < type->rank ? wk_weight_of_stored(b, &s) : NULL;
}

static wk_val dequantise(wk_builder *b, const wk_val *in) {
  wk_val x = in[INPUT];
  blocking k = blocking_of(b, x, in[BLOCK]);
  wk_range range = range_from(b, &in[DTYPE]);
  wick_dtype dtype = wk_is_none(in[OUT_DTYPE]) ? WICK_FLOAT32 : (wick_dtype)wk_static_int(b, in[OUT_DTYPE]);
  wk_val weight = as_weight(b, in, &k, range);
  if (weight) return wk_cast_weight(b, weight, dtype);
  wk_val rows = WK_OP(b, dequantise_channels, to_rows(b, &k, x), flat_scales(b, in), flat_zero_points(b, in), 0,
                      range.min, range.max, x->type.dtype);
  return wk_cast(b, from_rows(b, &k, rows, &x->type), dtype);
}

static wk_mapping_kind mapping_named(wk_builder *b, const char *name) {
  static const char *const names[] = {[WK_ASYMMETRIC] = "ASYMMETRIC",
                                      [WK_SYMMETRIC] = "SYMMETRIC",
                                      [WK_SYMMETRIC_UNCLIPPED] = "SYMMETRIC_NO_CLIPPING_ERR"};
  for (size_t i = 0; i < WK_COUNT(names); i++)
    if (strcmp(name, names[i]) == 0) return (wk_mapping_kind)i;
  wk_refuse(b, "its mapping is '%s'; needs %s, %s or %s", name, names[0], names[1], names[2]);
}

static wk_val choose(wk_builder *b, const wk_val *in) {
  enum { MAPPING = 1, BLOCK_SIZE, TARGET, EPS = TARGET + 3, SCALE_DTYPE, ZERO_POINT_DTYPE, KEEP_DIMS };
  wk_val x = in[INPUT];
  blocking k = blocking_of(b, x, in[BLOCK_SIZE]);
  wk_range range = range_from(b, &in[TARGET]);
  wk_mapping_kind mapping = mapping_named(b, in[MAPPING]->s);
  wk_val eps = wk_is_none(in[EPS]) ? wk_float(b, x->type.dtype == WICK_FLOAT16 ? 0x1p-14 : FLT_MIN) : in[EPS];
  wk_val grids = WK_OP(b, choose_row_grids, to_rows(b, &k, wk_cast(b, x, WICK_FLOAT32)), range.min, range.max,
                       eps, (int)mapping);

  wk_type shape = {0};
  for (int d = 0; d < x->type.rank; d++) {
    wk_dim block = in[BLOCK_SIZE]->item[d]->i;
    if (in[KEEP_DIMS]->i || block == 1 || block != x->type.size[d]) shape.size[shape.rank++] = k.counts.size[d];
  }
  wick_dtype dtypes[] = {x->type.dtype, mapping == WK_ASYMMETRIC ? WICK_INT32 : x->type.dtype};
  wk_val results[2];
  for (int i = 0; i < 2; i++) {
    if (!wk_is_none(in[SCALE_DTYPE + i])) dtypes[i] = (wick_dtype)wk_static_int(b, in[SCALE_DTYPE + i]);
    results[i] = wk_reshape_as(b, wk_cast(b, grids->item[i], dtypes[i]), &shape);
  }
  return wk_list(b, results, 2);
}

#define ON_BLOCKS "(Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point, "
#define RANGE ", Scalar? quant_min=None, Scalar? quant_max=None"

const wk_composite wk_affine_composites[] = {
    {"torchao::quantize_affine", ON_BLOCKS "ScalarType output_dtype" RANGE ") -> Tensor", quantise},
    {"torchao::dequantize_affine",
     ON_BLOCKS "ScalarType input_dtype" RANGE ", ScalarType? output_dtype=None) -> Tensor", dequantise},
    {"torchao::choose_qparams_affine",
     "(Tensor input, str mapping_type, SymInt[] block_size, ScalarType target_dtype" RANGE
     ", float? eps=None, ScalarType? scale_dtype=None, ScalarType? zero_point_dtype=None, bool keepdim=False)"
     " -> (Tensor, Tensor)",
     choose},
    {0},
};
