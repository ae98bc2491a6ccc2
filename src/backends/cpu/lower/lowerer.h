// The compile side's workbench. Nodes are gathered into groups, and each group becomes a step or a few.
#pragma once

#include "backends/cpu/payload.h"
#include "emit/delegate.h"
#include "ops/all.h"

// Where a tensor's elements are. Sizes, strides and the offset may be symbolic.
typedef struct {
  uint32_t buffer;
  wk_type type;
  wk_dim offset, stride[WK_MAX_RANK];
} wk_cpu_view;
#define WK_CPU_NO_VIEW ((wk_cpu_view){.buffer = WK_CPU_ABSENT})

typedef struct wk_cpu_lowerer wk_cpu_lowerer;
typedef struct wk_cpu_family wk_cpu_family;

// Nodes that are lowered together, where the last of them stood. Only that one's results are used elsewhere.
typedef struct {
  const wk_cpu_family *family;
  WK_VEC(const wk_node *) nodes; // the main one first
  const wk_node *last;
  void *detail; // for the family, from `fuse` to `lower`
} wk_cpu_group;

// Operators that are lowered alike. Each is defined in a file of its own and listed in backend.c.
struct wk_cpu_family {
  bool (*knows)(const wk_op *op);
  wick_status (*supports)(const wk_graph *g, const wk_node *n, wick_error *why);
  void (*lower)(wk_cpu_lowerer *l, const wk_cpu_group *group);
  // Optional. Takes further nodes into a new group of one, or joins that node to another group.
  void (*fuse)(wk_cpu_lowerer *l, wk_cpu_group *group);
  bool backwards; // fuse from the last node to the first
};

extern const wk_cpu_family wk_cpu_attentions, wk_cpu_convolutions, wk_cpu_elementwise, wk_cpu_embeddings,
    wk_cpu_joins, wk_cpu_norms, wk_cpu_pools, wk_cpu_products, wk_cpu_reductions, wk_cpu_references,
    wk_cpu_resizes, wk_cpu_views, wk_cpu_comparisons, wk_cpu_gathers, wk_cpu_updates, wk_cpu_rotaries,
    wk_cpu_grouped_products, wk_cpu_int8_convolutions, wk_cpu_int8_linears, wk_cpu_int8_maps;
extern const wk_rule wk_cpu_rules[];

typedef struct {
  wk_cpu_place place;
  uint32_t source;
  wk_dim bytes;
  int32_t writer; // the last step so far that wrote it, or -1
} wk_cpu_buffer_draft;

typedef struct {
  wk_cpu_kind kind;
  const char *name;
  WK_VEC(wk_cpu_view) views; // inputs, outputs, then shown results
  size_t input_count, output_count;
  const void *params;
  size_t param_bytes;
  WK_VEC(const wk_node *) nodes;
  WK_VEC(wk_val) results;
  bool spares_original; // a copy that is made only so that it can be written
} wk_cpu_step_draft;

struct wk_cpu_lowerer {
  wk_job *job;
  wk_graph *graph;
  wk_symbols *sym;
  const wk_lowering *lowering;
  const wk_partition *partition;
  wk_size_writer sizes;

  wk_map values, nodes; // what is known of each
  wk_map stored; // from a key in the store to its buffer
  wk_map packed; // the constants that linear layers hold as panels
  wk_map packed_in_int8; // likewise, as those of payload_int8.h
  const wk_cpu_group *group; // being lowered
  WK_VEC(const wk_node *) unserved; // nodes that needed no step, until one reports them

  WK_VEC(wk_cpu_buffer_draft) buffers;
  WK_VEC(wk_cpu_step_draft) steps;
  WK_VEC(char) text;
};

// ---- Groups (groups.c) ----

// NULL, with the reason, if the backend does not take the node.
const wk_cpu_family *wk_cpu_family_of(const wk_graph *g, const wk_node *n, wick_error *why);
// Gives each node of the partition a group. `families` is in order of first choice, and ends in NULL.
void wk_cpu_form_groups(wk_cpu_lowerer *l, const wk_cpu_family *const *families);
wk_cpu_group *wk_cpu_group_of(wk_cpu_lowerer *l, const wk_node *n); // NULL until it has one
void wk_cpu_join(wk_cpu_lowerer *l, wk_cpu_group *group, const wk_node *n);

// The nodes of this partition that read `v`, once for each operand. There are fewer than `v->uses` if it is
// also used outside.
size_t wk_cpu_users(wk_cpu_lowerer *l, wk_val v, const wk_node *const **users);
// Whether the node is in this partition, the family takes it, and it has no group yet.
bool wk_cpu_is_free(wk_cpu_lowerer *l, const wk_node *n, const wk_cpu_family *family);
// The one node that uses `v`, if the family takes it and it has no group yet.
const wk_node *wk_cpu_free_user(wk_cpu_lowerer *l, wk_val v, const wk_cpu_family *family);

// Where a value is: a constant is stored dense on first use, and None is no view.
wk_cpu_view wk_cpu_view_of(wk_cpu_lowerer *l, wk_val v);
void wk_cpu_bind(wk_cpu_lowerer *l, wk_val v, wk_cpu_view view);

// ---- Steps and buffers (steps.c) ----

// Adds a step for the current group. `views` holds its inputs and then its outputs; all is copied.
void wk_cpu_add_step(wk_cpu_lowerer *l, wk_cpu_kind kind, const char *name, const wk_cpu_view *views,
                     size_t inputs, size_t outputs, const void *params, size_t param_bytes);
// For a step of one output: WK_CPU_STEP(l, norm, "layer_norm", &params, x, weight, bias, y).
#define WK_CPU_STEP(l, kind, name, params, ...)                                                               \
  wk_cpu_add_step(l, WK_CPU_STEP_##kind, name, (const wk_cpu_view[]){__VA_ARGS__}, WK_ARITY(__VA_ARGS__) - 1, \
                  1, params, sizeof *(params))
void wk_cpu_copy(wk_cpu_lowerer *l, const char *name, wk_cpu_view from, wk_cpu_view to);

// A new buffer with `order`'s first dimension outermost. A NULL order is row-major.
wk_cpu_view wk_cpu_new(wk_cpu_lowerer *l, const wk_type *type, const int *order);
// A dense view of a blob. See wk_store_add for `identity`.
wk_cpu_view wk_cpu_store(wk_cpu_lowerer *l, const wk_type *type, wk_blob blob, const void *identity,
                         size_t identity_bytes);
uint32_t wk_cpu_text(wk_cpu_lowerer *l, const char *text);

void wk_cpu_lower_groups(wk_cpu_lowerer *l);
// Hands the payload and the steps over (payload.c).
void wk_cpu_write_payload(wk_cpu_lowerer *l, const wk_cpu_view *arguments, wk_delegate *delegate);

// ---- Layout (layout.c) ----

#define WK_CPU_FLOATS(...) ((wk_type){WICK_FLOAT32, WK_ARITY(__VA_ARGS__), {__VA_ARGS__}})
wk_dim wk_cpu_product(wk_symbols *sym, const wk_type *type, int first, int end);
wk_cpu_view wk_cpu_dense_view(wk_symbols *sym, uint32_t buffer, const wk_type *type);
bool wk_cpu_is_dense(wk_symbols *sym, const wk_cpu_view *view);
// Its dimensions, the outermost in memory first.
void wk_cpu_order_of(wk_symbols *sym, const wk_cpu_view *view, int *order);

// These cost nothing at run time.
wk_cpu_view wk_cpu_permuted(wk_cpu_view view, const int *order);
wk_cpu_view wk_cpu_unpermuted(wk_cpu_view view, const int *order);
wk_cpu_view wk_cpu_sliced(wk_symbols *sym, wk_cpu_view view, int dim, wk_dim start, wk_dim count, wk_dim step);
wk_cpu_view wk_cpu_without(wk_cpu_view view, int dim);
wk_cpu_view wk_cpu_stretched(wk_symbols *sym, wk_cpu_view view, const wk_type *shape);

// These add a copy if the strides do not allow what is asked.
wk_cpu_view wk_cpu_made_dense(wk_cpu_lowerer *l, wk_cpu_view view);
wk_cpu_view wk_cpu_reshaped(wk_cpu_lowerer *l, wk_cpu_view view, const wk_type *shape);
// The same, but a copy is channels-last if the innermost dimension becomes channels, as in a channel shuffle.
wk_cpu_view wk_cpu_reshaped_image(wk_cpu_lowerer *l, wk_cpu_view view, const wk_type *shape);
// With a last stride of 1.
wk_cpu_view wk_cpu_as_rows(wk_cpu_lowerer *l, wk_cpu_view view, const wk_type *shape);
wk_cpu_view wk_cpu_as_matrix(wk_cpu_lowerer *l, wk_cpu_view view); // rows of its last dimension

// Between [batch, channels, height, width] or [batch, channels, width] and the steps' images.
wk_cpu_view wk_cpu_as_image(wk_cpu_view view); // with any strides
wk_cpu_view wk_cpu_image_of(wk_cpu_lowerer *l, wk_val v);
wk_cpu_view wk_cpu_new_image(wk_cpu_lowerer *l, wk_val v); // binds `v`, inside its concatenation if it has one

// ---- Weights (weights.c) ----

// Positions first, first + step, ... along one dimension of a constant.
typedef struct {
  int64_t dim, count, first, step;
} wk_cpu_walk;

// A constant as matrices. Depth runs through the last three walks, the last one fastest.
typedef struct {
  wk_cpu_walk group, column, depth[3];
} wk_cpu_matrices;
#define WK_CPU_ONCE ((wk_cpu_walk){0, 1, 0, 0})

wk_cpu_matrices wk_cpu_linear_matrices(wk_val constant); // of a linear layer's [columns, depth]

// [groups, ceil(columns / 16), depth, 16]
wk_cpu_view wk_cpu_panels(wk_cpu_lowerer *l, wk_val constant, wk_cpu_matrices matrices);
// The same in 16 bits if that loses nothing, for the steps that take those.
wk_cpu_view wk_cpu_narrow_panels(wk_cpu_lowerer *l, wk_val constant, wk_cpu_matrices matrices);
// Those without groups, of a linear layer's [columns, depth].
wk_cpu_view wk_cpu_linear_panels(wk_cpu_lowerer *l, wk_val constant);
// Of [..., depth, columns], by a step.
wk_cpu_view wk_cpu_packed(wk_cpu_lowerer *l, wk_cpu_view matrices);
// A dense vector: `v`, or zeros for None.
wk_cpu_view wk_cpu_bias(wk_cpu_lowerer *l, wk_val v, int64_t count);
// Notes in `map` that a layer holds the constant, and asks whether one does.
void wk_cpu_note_held(wk_cpu_lowerer *l, wk_map *map, wk_val constant);
bool wk_cpu_is_held(const wk_map *map, wk_val constant);

// wk_cpu_view_of and wk_cpu_panels of a quantised weight, which steps make from its integers (expand.c).
wk_cpu_view wk_cpu_expanded(wk_cpu_lowerer *l, wk_val weight);
wk_cpu_view wk_cpu_expanded_panels(wk_cpu_lowerer *l, wk_val weight, wk_cpu_matrices matrices);

// ---- Epilogues (epilogue.c) ----

// What follows a product and is done as it stores: y = activation(product + residual).
typedef struct {
  wk_val residual; // may be NULL
  wk_cpu_function activation;
  wk_val result;
  const char *suffix; // "+add+relu"
} wk_cpu_epilogue;

enum { WK_CPU_WITH_RESIDUAL = 1, WK_CPU_THROUGH_VIEWS = 2 }; // views that keep the last dimension
wk_cpu_epilogue wk_cpu_fuse_epilogue(wk_cpu_lowerer *l, wk_cpu_group *group, unsigned flags);
bool wk_cpu_keeps_rows(const wk_node *n); // whether it is such a view
// Whether the node is a float32 function of its first operand alone (elementwise.c).
bool wk_cpu_function_of(const wk_graph *g, const wk_node *n, wk_cpu_function *function);

// ---- Linear layers (linear.c) ----

// A dense vector, or no view if the layer has none.
wk_cpu_view wk_cpu_linear_bias(wk_cpu_lowerer *l, const wk_node *linear);
// Whether the layer needs nothing but its input and weight, and so can be done as soon as the input is there.
bool wk_cpu_is_projection(const wk_node *linear, const wk_cpu_epilogue *e);
// The family's groups that read `x` as it is or rounded, each once. A value with many readers gives none.
typedef WK_VEC(wk_cpu_group *) wk_cpu_groups;
wk_cpu_groups wk_cpu_readers_of(wk_cpu_lowerer *l, wk_val x, const wk_cpu_family *family);
// Binds `v` to new rows, in order, which are padded if that speeds the linear layers that read them.
wk_cpu_view wk_cpu_new_rows(wk_cpu_lowerer *l, wk_val v);

// ---- Where results go ----

// The part of a concatenation that `v` will be, laid out in `order`, or no view if it joins none (join.c).
wk_cpu_view wk_cpu_place_in_cat(wk_cpu_lowerer *l, wk_val v, const int *order);
// A new buffer for an elementwise result, given the operands stretched to its shape (elementwise.c).
wk_cpu_view wk_cpu_new_like_operands(wk_cpu_lowerer *l, wk_val result, const wk_cpu_view *inputs, int count);

// Lowers `n` as a reduction of its first operand over the dimensions whose bits are set (reduce.c).
void wk_cpu_reduce(wk_cpu_lowerer *l, const wk_node *n, uint32_t mode, uint32_t dims);

// ---- Parts of a tensor (view.c, gather.c and update.c) ----

// `place` is a select's dimension and index, or else a slice's dimension, start, end and step.
wick_status wk_cpu_needs_place(const wk_graph *g, wk_val x, const wk_val *place, bool selects, wick_error *why);
wk_cpu_view wk_cpu_place_in(wk_symbols *sym, wk_cpu_view x, const wk_val *place, bool selects);
// The one tensor in a list of indices, and its position. NULL if there are more or none.
wk_val wk_cpu_sole_index(wk_val list, int *dim);
// Drops the copies that updates made of tensors which nothing reads afterwards. Call it when all else is
// lowered (in_place.c).
void wk_cpu_update_in_place(wk_cpu_lowerer *l, wk_delegate *delegate);

// ---- For support checks (backend.c) ----

// That every tensor among the operands and results is float32.
wick_status wk_cpu_needs_float32(const wk_graph *g, const wk_node *n, wick_error *why);
wick_status wk_cpu_needs_rank(wk_val v, int least, int most, wick_error *why);
// That an int, or each one of a list, is a number of at most 65536.
wick_status wk_cpu_needs_small(const wk_graph *g, wk_val v, const char *what, wick_error *why);

static inline int wk_cpu_dim(wk_val dim, int rank) {
  return (int)(dim->i < 0 ? dim->i + (rank ? rank : 1) : dim->i);
}
