// The compile side of a backend, and what it hands to the emitter.
#pragma once

#include "base/size_program.h"
#include "graph/int8_wish.h"
#include "graph/map.h"
#include "graph/partition.h"
#include "graph/rewrite.h"

// Bytes that are made only when they are written out, so that weights stream through the compiler.
typedef struct {
  size_t bytes;
  void (*fill)(wk_job *job, const void *user, void *to); // `to` is zeroed and aligned to 64
  const void *user;
} wk_blob;

// The named data of one program, shared by its methods.
typedef struct wk_store wk_store;
// Adds a blob and returns the key under which the run side finds it. Blobs with equal `identity` bytes are
// stored once: build it from wk_constant_identity and whatever else decides the contents, such as the layout.
const char *wk_store_add(wk_store *store, wk_blob blob, const void *identity, size_t identity_bytes);
// Says that one use of a blob reads only a few of its rows. If all do, loading leaves it out of memory.
void wk_store_note_lookup(wk_store *store, const char *key);

// One step of a delegate, as profiles, diffs and errors know it. The run side reports steps by their index.
typedef struct {
  const char *op; // such as "conv2d+relu"
  const wk_node *const *nodes; // what it does the work of, or serves; at least one, the main one first
  size_t node_count;
  const wk_val *results; // the values that the run side passes to step_result, by index
  size_t result_count;
  uint64_t estimated_cycles; // see clock_hz
} wk_step;
const char *wk_short_name(wk_job *job, const wk_node *n); // for a step: "softmax" for aten::_softmax

// An output that the delegate makes by changing an input of its type in place. The emitter sees that it starts
// with the input's contents, in the same bytes if it can, so do not read the input after writing the output.
typedef struct {
  bool in_place;
  int input;
} wk_update;

// A compile spec: text that the file keeps beside a payload.
typedef struct {
  const char *key, *value;
} wk_compile_spec;

struct wk_delegate {
  const char *backend;
  const char *id; // in the file, and so of the run side, if that is not the backend's name
  WK_VEC(wk_compile_spec) specs;
  const void *payload; // stored aligned to 64
  size_t payload_bytes;
  size_t scratch_bytes; // at the planned sizes
  WK_VEC(wk_step) steps; // together they name every node of the partition
  double clock_hz; // unless 0, the steps have estimates, for a device with this clock
  wk_update *updates; // one for each output, or NULL if none is in place
};

typedef struct {
  wk_store *store;
  const wick_compile_options *options; // never NULL, and of the current size
  // Under --dump, writes a file that is named for the method and ends in `extension`. Else it does nothing.
  void (*dump)(void *user, const wk_graph *g, const char *extension, const void *data, size_t bytes);
  void *user;
} wk_lowering;

// Define one as `const wk_backend wk_NAME_lowering`, and name it in the list of targets.
typedef struct wk_backend {
  const char *name; // as --target and its run side have it
  const wk_rule *rules; // applied before partitioning, and also before quantising; may be NULL
  // WICK_OK, or a reason that states what was found and what would be accepted.
  wick_status (*supports)(const wk_graph *g, const wk_node *n, wick_error *why);
  // Optional: refuses a whole partition, such as one that would only copy its input.
  wick_status (*is_worthwhile)(const wk_partition *partition, wick_error *why);
  void (*lower)(const wk_lowering *lowering, const wk_partition *partition, wk_delegate *delegate);
  // What --quantize int8 quantises; a node that it wants in float is first decomposed, if it wants every piece
  // in int8. NULL means wk_int8_where_it_pays, with layers that finish in float: see
  // passes/quantise/quantise.h.
  wk_int8_wisher *wants_int8;
  bool packs_halves; // it stores float32 weights in 16 bits where that is exact, so float16 needs no cast
  bool runs_on_host; // what it leaves still runs where it was meant to, so it is no news if it takes nothing
  bool groups_refusals; // one cause refuses many nodes, as when each layer brings its conversions
  bool takes_npu_options; // memory_mode, sram_bytes and vela_flags
  // Optional: decomposes, partitions and lowers in this one's place, in a method that has a quantise.
  const struct wk_backend *once_quantised;
  // In place of `lower`, for a target with no delegate, which comes last: turns what the others left into calls
  // of its own kernels, and adds to the count and the refusals.
  void (*call_kernels)(wk_graph *g, wk_why_not *why_not);
} wk_backend;

// Turns symbolic sizes into the slots of a size program over some arguments, such as a partition's inputs.
typedef struct {
  wk_graph *graph;
  const wk_val *args;
  size_t arg_count;
  WK_VEC(wk_size_row) rows;
  wk_map slots;
} wk_size_writer; // set the first three fields and leave the rest zero
uint32_t wk_size_slot(wk_size_writer *writer, wk_dim dim);
