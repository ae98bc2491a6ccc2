// An XNNPACK payload as it is being read: its values, for the rules of its nodes.
#pragma once

#include "import/pte_reader.h"

// XNNPACK's images are NHWC and the graph's NCHW. A value stays NCHW for as long as its users allow, so that
// the transposes around convolutions cancel.
typedef struct {
  wk_val value;
  bool raised; // `value` is the NCHW form of what XNNPACK has
} wk_xnn_tensor;

typedef struct {
  wk_table table;
  int grid_kind; // 0 if it is not quantised
  wk_table grid;
  int bits; // 4 if two elements share a byte
} wk_xnn_value;

typedef struct {
  wk_pte *reader;
  const wk_instruction *call;
  wk_table graph;
  wk_bytes constants; // those inside the payload
  wk_xnn_value *values; // by id
  wk_xnn_tensor *tensors; // as XNNPACK holds them
  uint32_t count;

  wk_builder *b; // of the node being read
  wk_table node;
} wk_xnn;

// The value whose id is in the node's field `slot`; its `value` is NULL if there is none.
wk_xnn_tensor wk_xnn_optional_input(wk_xnn *x, int slot);
wk_xnn_tensor wk_xnn_input(wk_xnn *x, int slot);
wk_type wk_xnn_declared_type(wk_xnn *x, int slot); // with dynamic sizes at their bounds
wk_val wk_xnn_plain(wk_xnn *x, wk_xnn_tensor t); // in XNNPACK's own order
wk_val wk_xnn_nchw(wk_xnn *x, wk_xnn_tensor t); // one of fewer dimensions is first broadcast to four
wk_xnn_tensor wk_xnn_transposed(wk_xnn *x, wk_xnn_tensor t, const int64_t *order);

void wk_xnn_require_sound(const wk_xnn *x, bool sound);
wk_bytes wk_xnn_constant_bytes(wk_xnn *x, uint32_t index);
wk_val wk_xnn_constant(wk_xnn *x, const wk_type *type, wk_bytes data);

// Between a value as XNNPACK holds it, which may be integers, and the floats that it stands for.
wk_val wk_xnn_real(wk_xnn *x, const wk_xnn_value *v, wk_val held);
wk_val wk_xnn_real_constant(wk_xnn *x, const wk_xnn_value *v, const wk_type *type,
                            wk_bytes bytes); // if quantised
wk_xnn_tensor wk_xnn_held(wk_xnn *x, const wk_xnn_value *v, wk_xnn_tensor real, wick_dtype dtype);

typedef struct wk_xnn_rule wk_xnn_rule;
struct wk_xnn_rule {
  const char *name;
  wk_xnn_tensor (*import)(wk_xnn *x, const wk_xnn_rule *rule);
  int output_slot;
  const char *op; // for rules that share a function
};
// NULL for a type of node that Wick does not know.
const wk_xnn_rule *wk_xnn_rule_for(int type);
