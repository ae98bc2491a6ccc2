// An operator is one object: its names, schema, shape rule and reference kernel.
//
// Define one as `const wk_op wk_op_NAME = {...}`, or through a macro called `WK_..._OP(NAME, ...)`, at the
// start of a line. The build finds those lines, declares the objects in "ops/all.h" and lists them in
// wk_all_ops. Firmware links one by its public name, wick_kernel_NAME, for which "ops/names.h" makes wk_op_NAME
// short. That name is kept for ever.
#pragma once

#include "base/tensor.h"
#include "ops/names.h"

typedef enum { WK_NONE, WK_TENSOR, WK_INT, WK_FLOAT, WK_BOOL, WK_STRING, WK_LIST, WK_REGION } wk_kind;

// An argument or a result. It has the kind that the schema asks for, or WK_NONE if that is optional: a `float`
// is always WK_FLOAT, and a `Scalar` is WK_INT, WK_FLOAT or WK_BOOL. Arguments are the call's own copies, so a
// shape rule may normalise them (wrap a dim, say) for its kernel.
typedef struct {
  wk_kind kind;
  bool unknown; // in the compiler: a float whose value is known only at run time
  union {
    wk_tensor tensor; // has any strides; `data` is NULL in the compiler
    wk_dim i; // an int, or a bool as 0 or 1; may be symbolic in the compiler
    double f;
    const char *s;
    struct {
      int count;
      wk_dim *ints; // int[] and bool[]
      double *floats;
      wk_tensor *tensors; // in a `Tensor?[]`, None has rank -1
    } list;
  };
} wk_arg;

typedef struct wick_kernel wk_op;

typedef struct {
  const wk_op *op;
  wk_arg *arg; // one for each parameter of the schema
  wk_arg *out; // the shape rule sets kinds and types; then the caller gives each tensor strides and data
  int out_count; // fixed by the schema; for `-> Tensor[]` it is the file's, and the shape rule checks it
  wk_symbols *sym; // NULL on the device, where a shape rule may also read its arguments' data
  uint64_t *random; // the method's generator state; NULL in the compiler
  wick_error *err;
} wk_call;

enum {
  WK_EFFECT = 1, // asserts or draws random numbers: never dropped, merged or folded
  WK_IN_PLACE = 2, // the kernel is right when result 0 is stored over argument 0, if their types are equal
  WK_WRITES_SELF = 4, // in a file it has no out argument: result 0 is argument 0, as for aten::copy_
  WK_NO_RETURN = 8, // in a file no return value follows the out, as for executorch_prim::et_view
  WK_ALIASES = 16, // result 0 is argument 0's own bytes, so there is nothing to run
  WK_CUSTOM = 32, // the application's: it has no shape rule, so its results are what the export records
};

struct wick_kernel {
  const char *name; // as PyTorch exports it, without ".default": "aten::add.Tensor", "_operator.add"
  const char *kernel; // as a .pte names it: "aten::add.out". It starts with "wick::" if ExecuTorch lacks it
  const char *schema; // the kernel's parameters without its outs; see ops/schema.h
  // Checks everything that the kernel relies on, since a file may hold anything, and sets the results' types.
  // A scalar result gets its value here.
  wick_status (*shape)(wk_call *c);
  // Fills the results, which may be empty or have any dense dimension order. NULL if there is nothing to do.
  wick_status (*run)(wk_call *c);
  unsigned flags;
  const void *detail; // for operators that share a shape rule or kernel
  // Optional, called after the shape rule: the result as a strided view of argument 0, or false if it is none.
  // The compiler uses it to transpose and slice mapped weights without copying them.
  bool (*view)(const wk_call *c, wk_tensor *result);
};

extern const wk_op *const wk_all_ops[];
extern const size_t wk_all_op_count;

static inline wick_status wk_set_result(wk_call *c, int index, const wk_type *type) {
  c->out[index].kind = WK_TENSOR;
  c->out[index].tensor.type = *type;
  return WICK_OK;
}

// A Scalar argument as a real number. For kernels: in a shape rule it may be symbolic or unknown.
static inline wk_real wk_scalar_real(const wk_arg *scalar) {
  return scalar->kind == WK_FLOAT ? scalar->f : (wk_real)scalar->i;
}

// PyTorch's result_type over the tensors and scalars among `args`: dimensioned tensors outrank 0-d ones, and
// those outrank numbers, within a category. Other kinds are skipped.
wick_dtype wk_result_dtype(const wk_arg *args, int count);
