// A .pte and its .ptd, in place: their tables, segments and named data.
#pragma once

#include "base/flat.h"
#include "base/pte_format.h"
#include "base/tensor.h"
#include "runtime/allocator.h"
#include "runtime/checksums.h"

typedef struct {
  const uint8_t *data;
  size_t bytes;
} wk_bytes;

// What the two formats have in common.
typedef struct {
  wk_bytes file; // no data if there is no such file
  size_t table_bytes, segment_base;
  int segments_slot, named_slot;
  wk_checksums sums; // once they are checked
} wk_container;

typedef struct wk_file_tensor wk_file_tensor;

struct wick_program {
  wk_container pte, ptd;
  // With a .ptd: checks that it describes a weight as the program does.
  wick_status (*check_weight)(const wick_program *program, const wk_file_tensor *tensor, uint32_t *hint,
                              wick_error *err);
  wk_bytes meta, debug; // Wick's records: see base/records.h. No data if the file lacks one
  wick_program *fallback; // owned: the stock program that this was compiled from, if that has more methods
  wk_allocator allocator;
};

// The program owns `allocator` once this succeeds. With no `search`, the checksums are not looked at.
wick_status wk_program_start_checked(wk_bytes pte, wk_damage_search *search, bool skip_weights,
                                     wk_allocator allocator, wick_program **program, wick_error *err);
wick_status wk_program_add_weights(wick_program *program, wk_bytes ptd, wk_damage_search *search,
                                   wick_error *err);
// With no checksums: for bytes that were checked or made a moment ago, and for tests of what lies behind them.
wick_status wk_program_start(wk_bytes pte, wk_allocator allocator, wick_program **program, wick_error *err);

// These start `flat` and return a root table, which is absent for a record that the file lacks.
wk_table wk_program_root(const wick_program *program, wk_flat *flat);
wk_table wk_record_root(wk_bytes record, wk_flat *flat);

// Looks in the .pte, then the .ptd. The search starts after `*hint`, the place of the last key found, since
// keys are mostly asked for in the order that they were written. `hint` may be NULL.
wick_status wk_program_named_data(const wick_program *program, const char *key, uint32_t *hint, wk_bytes *data,
                                  wick_error *err);
// The bytes of one of a plan's delegates.
wick_status wk_program_payload(const wick_program *program, wk_table delegate, wk_bytes *payload,
                               wick_error *err);

// Where a plan puts something in the method's memory.
typedef struct {
  uint32_t arena; // 0 if it is not planned
  size_t offset; // saturated
} wk_place;
wk_place wk_read_place(wk_table allocation);

// A tensor as a plan describes it.
struct wk_file_tensor {
  wk_type type; // if it is dynamic, the planned sizes
  size_t bytes;
  const uint8_t *order; // its dimensions, outermost first; NULL if it is row-major
  bool dynamic;
  wk_place place;
  const uint8_t *data; // a constant's elements, or a planned tensor's first ones (perhaps unaligned), or NULL
  const char *name; // "" if it has none
};
// Checks all but its place.
wick_status wk_read_file_tensor(const wick_program *program, wk_table table, uint32_t *hint,
                                wk_file_tensor *tensor, wick_error *err);
// Reads and checks just the type, size and order, from fields at other slots than a plan's.
wick_status wk_read_layout(wick_dtype dtype, wk_vector sizes, wk_vector order, wk_file_tensor *tensor,
                           wick_error *err);

// The bytes of a dense tensor. False if a size is negative, or if its strides or bytes would overflow.
bool wk_measure(wick_dtype dtype, int rank, const int64_t *sizes, size_t *bytes);
// For sizes that measure. `order` is as in wk_file_tensor.
void wk_ordered_strides(int rank, const int64_t *sizes, const uint8_t *order, int64_t *strides);

// ---- For damage.c, file_tensor.c and weights_file.c ----
// Checks the file's bytes against its checksums, if it has any.
wick_status wk_container_check(wk_container *container, wk_damage_search *search, wick_error *err);
// Checks a file whose header, if it has one, starts with `magic` and has the segments' base at `base_at`.
wick_status wk_container_start(wk_container *container, const char *magic, uint32_t base_at, wick_error *err);
wick_status wk_container_segment(const wk_container *container, uint32_t index, wk_bytes *segment,
                                 wick_error *err);
// The entry of `key`, or an absent table.
wk_table wk_container_find(const wk_container *container, wk_flat *flat, const char *key, uint32_t *hint);
