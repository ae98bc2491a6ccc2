// TOSA tensors, each with the operator that makes it, and the FlatBuffer that they are written to.
// Making a tensor writes nothing. Writing one first writes what it needs, so calls may nest in any order.
#pragma once

#include "backends/tosa/format.h"
#include "backends/tosa/lower/program.h"

// One field of an operator's attribute table. A list of them is in the order of the slots.
typedef struct {
  enum { TOSA_NUMBER, TOSA_FLAG, TOSA_INTS, TOSA_BYTES } form;
  int count;
  int32_t at[TOSA_MAX_RANK];
} tosa_field;
#define TOSA_NUMBER_FIELD(number) ((tosa_field){TOSA_NUMBER, 1, {(int32_t)(number)}})
#define TOSA_FLAG_FIELD(flag) ((tosa_field){TOSA_FLAG, 1, {flag}})

typedef struct tosa_tensor tosa_tensor;
struct tosa_tensor {
  tosa_op op;
  wk_type type; // of rank 1 at least
  const void *data; // of a CONST or a CONST_SHAPE, dense
  tosa_tensor **in;
  int in_count;
  const tosa_field *fields;
  int field_count;
  const char *name; // chosen when it is written, unless it has one
  bool is_written, is_output;
  tosa_tensor *copies, *next_copy; // its reshapes and transposes, so that each is made once
};

typedef struct {
  wk_job *job;
  wk_flat_writer flat;
  wk_refs operators, tensors, shapes, inputs, outputs;
  wk_map constants; // by type and first bytes
  WK_VEC(void *) borrowed; // constants' bytes, until the step ends
  wk_ref location; // of the running step
  size_t step;
  unsigned flags; // of wk_tosa_lower
  wk_tosa_program *program;
} tosa_writer;

tosa_tensor *tosa_operator(tosa_writer *w, tosa_op op, const wk_type *type, tosa_tensor *const *in, int count);
tosa_tensor *tosa_with_fields(tosa_writer *w, tosa_tensor *tensor, const tosa_field *fields, size_t count);
#define TOSA_OPERATOR(w, op, type, ...) \
  tosa_operator(w, op, type, (tosa_tensor *const[]){__VA_ARGS__}, WK_ARITY(__VA_ARGS__))
#define TOSA_WITH(w, tensor, ...)                                \
  tosa_with_fields(w, tensor, (const tosa_field[]){__VA_ARGS__}, \
                   sizeof((const tosa_field[]){__VA_ARGS__}) / sizeof(tosa_field))

// A constant, whose bytes the caller fills in through `*data`. They last until the step ends.
tosa_tensor *tosa_new_constant(tosa_writer *w, const wk_type *type, void **data);
tosa_tensor *tosa_scalar(tosa_writer *w, wick_dtype dtype, double value); // of shape [1]
tosa_tensor *tosa_shape(tosa_writer *w, const int64_t *sizes, int count);
tosa_tensor *tosa_input(tosa_writer *w, const wk_type *type);

// A step's operators carry its `location`, and may use only the constants that it makes.
void tosa_begin_step(tosa_writer *w, const char *location);
void tosa_write(tosa_writer *w, tosa_tensor *tensor);
void tosa_end_step(tosa_writer *w);

void tosa_finish(tosa_writer *w, tosa_tensor *const *outputs, size_t count);
