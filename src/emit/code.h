// One method as a .pte has it: numbered values, here called slots, and one list of instructions with jumps.
#pragma once

#include "base/pte_format.h"
#include "emit/delegate.h"
#include "plan/plan.h"

typedef WK_VEC(int32_t) wk_indices;

// Where a state lives in every method of the program.
typedef struct {
  wk_state first; // as the first method that has it knows it
  uint64_t offset;
} wk_state_place;

typedef struct {
  WK_VEC(wk_state_place *) places;
  wk_map by_name;
  uint64_t bytes;
} wk_state_layout;

typedef struct {
  wk_pte_value_type type;
  wk_val value; // gives a tensor's type or a literal's contents
  wk_indices items; // of a list: slots, or -1 for None
  bool is_computed; // a scalar that an instruction writes
  int32_t buffer; // a tensor's work buffer, or -1
  const wk_state_place *state; // or the state whose bytes it has
  bool is_view; // et_view points it at its base
  wk_val initial; // on the slot that stands for a state itself
} wk_slot;

typedef struct {
  wk_pte_instruction_type type;
  const wk_op *op; // of a kernel call
  wk_indices args; // of a move: from, to. Of a jump: the condition
  int32_t target; // of a jump
  int32_t scratch; // a delegate call's work buffer, or -1
  const wk_node *node; // what it does or serves; NULL at the method's end, where `origin` stands in
  const wk_origin *origin;
  const char *purpose; // why the emitter added it; NULL for a node's own instruction
} wk_instruction;

typedef struct {
  wk_graph *graph;
  WK_VEC(wk_slot) slots;
  WK_VEC(wk_instruction) instructions;
  WK_VEC(wk_buffer) buffers;
  wk_indices inputs, outputs;
  uint64_t work_bytes;
  bool grows;

  int32_t *slot_by_id; // by value id; -1 until it has one
  wk_map pool; // literals and lists
} wk_code;

// Adds the method's states to the layout.
void wk_lay_out_states(wk_state_layout *layout, const wk_graph *g);
// Turns a graph into instructions and plans its memory.
wk_code *wk_write_code(wk_graph *g, const wk_state_layout *states, bool stock_runtime);

// ---- Slots ----
// Stops the job if `bytes` are more than an arena may have.
void wk_check_memory(const wk_graph *g, uint64_t bytes, const char *what);
uint64_t wk_planned_bytes(const wk_graph *g, const wk_type *type);
int32_t wk_add_buffer(wk_code *code, uint64_t bytes);
// A slot of the same kind and type as `v`, which nothing else shares. A tensor gets a new buffer.
int32_t wk_fresh_slot(wk_code *code, wk_val v);
// A slot for the tensor `v` in the bytes of the slot `base`.
int32_t wk_slot_over(wk_code *code, wk_val v, int32_t base, bool is_view);
int32_t wk_state_slot(wk_code *code, const wk_state *state, const wk_state_place *place);
// The slot that `v` already has, or a shared one for a literal or a constant.
int32_t wk_slot_of(wk_code *code, wk_val v);
int32_t wk_list_slot(wk_code *code, wk_pte_value_type type, wk_indices items);
int32_t wk_false_slot(wk_code *code);
int32_t wk_none_slot(wk_code *code);
