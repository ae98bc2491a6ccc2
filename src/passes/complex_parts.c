// Taking complex tensors apart, putting them together, and moving their parts in their place.
#include "ops/move.h"
#include "passes/complex.h"
#include "passes/decompose/arrange.h"

static wk_parts split_pairs(wk_builder *b, wk_val pairs) {
  int last = pairs->type.rank - 1;
  return (wk_parts){WK_OP(b, select, pairs, last, 0), WK_OP(b, select, pairs, last, 1)};
}

wk_parts wk_parts_of(wk_builder *b, wk_val z) {
  const wk_node *joined = wk_made_by(z, &wk_op_complex);
  if (joined)
    return (wk_parts){wk_expand_as(b, joined->in[0], &z->type), wk_expand_as(b, joined->in[1], &z->type)};
  const wk_node *widened = wk_made_by(z, &wk_op_cast);
  if (widened && !wk_is_complex(widened->in[0]->type.dtype))
    z = wk_cast(b, widened->in[0], wk_part_dtype(z->type.dtype));
  if (!wk_is_complex(z->type.dtype)) return (wk_parts){z, wk_zeros(b, &z->type)};
  return split_pairs(b, WK_OP(b, view_as_real, z));
}

wk_val wk_from_parts(wk_builder *b, wk_parts parts) { return WK_OP(b, complex, parts.re, parts.im); }

static wk_val real(wk_builder *b, const wk_val *in) {
  return wk_is_complex(in[0]->type.dtype) ? wk_parts_of(b, in[0]).re : in[0];
}

static wk_val imaginary(wk_builder *b, const wk_val *in) { return wk_parts_of(b, in[0]).im; }

static wk_val negated(wk_builder *b, const wk_val *in) { return WK_OP(b, neg, in[0]); }

static wk_val view_as_complex(wk_builder *b, const wk_val *in) {
  if (wk_size(b, in[0], -1) != 2) wk_refuse(b, "needs a last dimension of size 2");
  return wk_from_parts(b, split_pairs(b, in[0]));
}

static wk_val polar(wk_builder *b, const wk_val *in) {
  return WK_OP(b, complex, wk_mul(b, in[0], WK_OP(b, cos, in[1])), wk_mul(b, in[0], WK_OP(b, sin, in[1])));
}

#define VIEW "(Tensor(a) self) -> Tensor"

const wk_composite wk_complex_composites[] = {
    {"aten::real", VIEW, real},
    {"aten::imag", VIEW, imaginary},
    {"aten::view_as_complex", VIEW, view_as_complex},
    {"aten::polar", "(Tensor abs, Tensor angle) -> Tensor", polar},
    // Conjugates are never lazy here, and a real number is its own.
    {"aten::conj", VIEW, wk_first_argument},
    {"aten::_conj", VIEW, wk_first_argument},
    {"aten::conj_physical", "(Tensor self) -> Tensor", wk_first_argument},
    {"aten::_conj_physical", "(Tensor self) -> Tensor", wk_first_argument},
    {"aten::resolve_conj", "(Tensor(a?) self) -> Tensor", wk_first_argument},
    {"aten::resolve_neg", "(Tensor(a?) self) -> Tensor", wk_first_argument},
    {"aten::_neg_view", VIEW, negated},
    {0}};

// What stands for argument `i` in the calls on the real and on the imaginary parts.
static wk_parts argument_parts(wk_builder *b, const wk_node *n, int i) {
  wk_val v = n->in[i];
  wk_param_type type = n->signature->params[i].type;
  if (type == WK_PARAM_SCALAR) return (wk_parts){v, wk_int(b, 0)};
  if (type == WK_PARAM_OUT_TYPE) v = wk_int(b, wk_part_dtype((wick_dtype)v->i));
  if (n->op == &wk_op_cat && v->kind == WK_LIST) {
    wk_val *re = wk_new_values(b, v->count), *im = wk_new_values(b, v->count);
    for (int k = 0; k < v->count; k++) {
      wk_parts parts = wk_parts_of(b, v->item[k]);
      re[k] = parts.re;
      im[k] = parts.im;
    }
    return (wk_parts){wk_list(b, re, v->count), wk_list(b, im, v->count)};
  }
  return v->kind == WK_TENSOR && (i == 0 || wk_is_complex(v->type.dtype)) ? wk_parts_of(b, v)
                                                                          : (wk_parts){v, v};
}

// A size that the data decides would be a new one for each part, so such a node stays whole.
static wk_val move_parts(wk_builder *b, const wk_node *n) {
  if (!wk_is_complex(n->out[0]->type.dtype)) return WK_KEEP;
  wk_val *re = wk_new_values(b, n->in_count), *im = wk_new_values(b, n->in_count);
  for (int i = 0; i < n->in_count; i++) {
    wk_parts parts = argument_parts(b, n, i);
    re[i] = parts.re;
    im[i] = parts.im;
  }
  wk_parts moved = {wk_call_again(b, n, re), wk_call_again(b, n, im)};
  return wk_same_sizes(&moved.re->type, &n->out[0]->type) ? wk_from_parts(b, moved) : WK_KEEP;
}

static wk_val interleave_parts(wk_builder *b, const wk_node *n) {
  if (!wk_made_by(n->in[0], &wk_op_complex)) return WK_KEEP;
  wk_parts z = wk_parts_of(b, n->in[0]);
  return WK_ATEN(b, "stack", WK_LIST_OF(b, z.re, z.im), -1);
}

static wk_val select_stacked_part(wk_builder *b, const wk_node *n) {
  const wk_node *stack = wk_made_by(n->in[0], &wk_op_cat);
  int64_t dim = n->in[1]->i, which = n->in[2]->i;
  if (!stack || stack->in[1]->i != dim || stack->in[0]->count != 2 || (which != 0 && which != 1))
    return WK_KEEP;
  wk_val const *parts = stack->in[0]->item;
  if (wk_size(b, parts[0], dim) != 1 || wk_size(b, parts[1], dim) != 1) return WK_KEEP;
  return wk_reshape_as(b, parts[which], &n->out[0]->type);
}

#define ON_PARTS(op) \
  { "complex " #op " on each part", &wk_op_##op, move_parts }

const wk_rule wk_complex_rules[] = {
    ON_PARTS(view),
    ON_PARTS(permute),
    ON_PARTS(slice),
    ON_PARTS(select),
    ON_PARTS(expand),
    ON_PARTS(diagonal),
    ON_PARTS(unfold),
    ON_PARTS(as_strided),
    ON_PARTS(cat),
    ON_PARTS(clone),
    ON_PARTS(flip),
    ON_PARTS(constant_pad),
    ON_PARTS(embedding),
    ON_PARTS(index_select),
    ON_PARTS(gather),
    ON_PARTS(index),
    ON_PARTS(index_put),
    ON_PARTS(scatter),
    ON_PARTS(slice_scatter),
    ON_PARTS(select_scatter),
    ON_PARTS(cast),
    ON_PARTS(full),
    ON_PARTS(scalar_tensor),
    {"view_as_real(complex(re, im)) -> stack", &wk_op_view_as_real, interleave_parts},
    {"stack(re, im)[i] -> the part", &wk_op_select, select_stacked_part},
    {0}};
