// The tables that simplify.c applies, and the matchers that they share.
#pragma once

#include "passes/formula.h"

extern const wk_rule wk_shape_rules[], wk_identity_rules[], wk_weight_rules[];
extern const wk_rule wk_activation_rules[], wk_norm_rules[], wk_attention_rules[], wk_head_rules[];
extern const wk_rule wk_quantised_rules[], wk_rotary_rules[], wk_span_rules[];

// Replaces each node by an earlier one that computes the same. Returns whether there was any.
bool wk_merge_duplicates(wk_graph *g);

// Returns whether any node now computes one row of its result instead of all.
bool wk_narrow_to_rows(wk_graph *g);

// An attention mask in parts, any of which may be NULL: the first and last key that each query sees, and a
// bool mask for the rest. `hidden` is what it adds to the score of a key that it hides.
typedef struct {
  wk_val first, last, rest;
  double hidden;
} wk_spans;
bool wk_find_spans(wk_builder *b, wk_val mask, wk_dim keys, wk_spans *spans); // whether it has any bound

// Whether `v` is a known number within rounding of `expected`.
bool wk_is_about(const wk_builder *b, wk_val v, double expected);
// Whether `v` is a constant whose elements are all `*number`.
bool wk_is_uniform(wk_builder *b, wk_val v, double *number);
// Likewise, or if it is a known number, or a node that fills or expands one.
bool wk_is_filled_with(wk_builder *b, wk_val v, double *number);
// The add node that makes `v`, if its alpha is 1.
wk_node *wk_plain_sum(const wk_builder *b, wk_val v);
// If `n` is `other op number`, or for add and mul `number op other`, returns `other`.
wk_val wk_beside_number(const wk_builder *b, const wk_node *n, double *number);
// Strips multiplications and divisions by numbers off `v`, gathering them in `*scale`.
wk_val wk_unscaled(wk_builder *b, wk_val v, double *scale);
bool wk_same_type(wk_val x, wk_val y);
// Regrouping a formula changes its rounding, which only these dtypes can afford.
bool wk_is_wide_float(wk_val v);
// Whether `v` is a constant of `like`'s dtype, with finite elements, that varies only along `like`'s `axis`.
bool wk_is_per_channel(wk_builder *b, wk_val v, wk_val like, int axis);
