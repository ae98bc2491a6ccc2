// How each of Wick's operators becomes TOSA. A file for each family has a table of recipes.
#pragma once

#include "backends/tosa/lower/grid.h"
#include "ops/all.h"

// The node that is being lowered.
typedef struct {
  tosa_writer *w;
  wk_graph *g;
  const wk_node *n;
  const wk_map *views; // by value id
  bool is_integer; // it is a quantised layer
  wk_grid grid; // of such a layer's result
  int detail; // from its recipe
} tosa_call;

// A tensor operand. In a quantised layer it is int8 on a grid, or a float constant. Otherwise a constant of
// floats, or of numbers that meet floats, is float32.
tosa_view tosa_operand(const tosa_call *c, wk_val v);
tosa_view tosa_constant(const tosa_call *c, wk_val constant, wick_dtype dtype);
static inline tosa_view tosa_in(const tosa_call *c, int index) { return tosa_operand(c, c->n->in[index]); }
// In a quantised layer, the operand on the result's grid. Else the operand itself.
tosa_view tosa_like_result(const tosa_call *c, wk_val v);
double tosa_real(wk_val literal);
int tosa_dim(wk_val literal, int rank); // in its positive form
// A list of one int for each axis, or one for all.
static inline int64_t tosa_item(wk_val list, int axis) { return list->item[list->count > 1 ? axis : 0]->i; }

// Returns the node's result in any shape with its elements. In a quantised layer it is on any grid, as int8 or
// int32. It is called only on nodes that passed the checks.
typedef tosa_view tosa_lowering(const tosa_call *c);

enum {
  TOSA_MOVES = 1, // only moves data: it also takes bools, and int8 that is on no grid
  TOSA_BOOLS = 2, // its operands and result may be bools
  TOSA_INDEXED = 4, // its last tensor operand holds indices
  TOSA_WEIGHTED = 8, // operand 1 is a weight, which the integer profile needs quantised, and operand 2 a bias
};

typedef struct {
  const wk_op *op;
  tosa_lowering *in_float, *in_integers; // NULL where the profile has no such operator
  // Optional. What all operators need has been checked: dtypes, fixed sizes, ranks and literal arguments.
  wick_status (*check)(const wk_graph *g, const wk_node *n, bool is_integer, wick_error *why);
  unsigned flags;
  int detail;
} tosa_recipe;

// Each ends in {0}.
extern const tosa_recipe tosa_activation_recipes[], tosa_binary_recipes[], tosa_convolution_recipes[],
    tosa_movement_recipes[], tosa_norm_recipes[], tosa_pool_recipes[], tosa_product_recipes[],
    tosa_reduction_recipes[], tosa_resize_recipes[], tosa_softmax_recipes[];
const tosa_recipe *tosa_recipe_for(const wk_node *n); // NULL if there is none

// ---- Shared between families ----

// Where a 2-d window lies. `padding` is top, bottom, left, right.
typedef struct {
  int64_t kernel[2], stride[2], dilation[2], padding[4];
} tosa_window;
wick_status tosa_check_window(const tosa_window *window, wick_error *why);
// TOSA wants the last window to end with the padded image. This sets the padding at the ends so, for `out`
// places, and returns the image less what no window reaches.
tosa_view tosa_fit_window(tosa_view image, tosa_window *window, const int64_t *out);
tosa_field tosa_ints(const int64_t *values, int count);
// One of the three convolutions, on [batch, channel, height, width]. The weight and bias are in TOSA's layout.
tosa_view tosa_convolve(tosa_op op, tosa_view image, tosa_tensor *weight, tosa_tensor *bias, tosa_window window,
                        const int64_t *out);
// The sum of each window of an int8 image, as int32 on its scale.
tosa_view tosa_window_sums(tosa_view image, tosa_window window, const int64_t *out);

// As torch.matmul, for ranks of 2 and more. int8 gives int32, on the product of the scales.
tosa_view tosa_matmul(tosa_view a, tosa_view b);
tosa_view tosa_as_int8(tosa_view x); // puts a float constant on a grid of its own
int64_t tosa_reduced_count(const wk_type *type, unsigned dims);
tosa_view tosa_mean(tosa_view x, unsigned dims); // of floats
// For int32 above 0: about unit / x, or unit / sqrt(x), within 0.4%. The first needs x of at least 128.
#define TOSA_RECIPROCAL_UNIT (255 * 0x1p30)
#define TOSA_RSQRT_UNIT (255 * 0x1p14 * 1.4142135623730951)
tosa_view tosa_integer_reciprocal(tosa_view x);
tosa_view tosa_integer_rsqrt(tosa_view x);
