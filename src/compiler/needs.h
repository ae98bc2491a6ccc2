// What a program needs of firmware. It is found by loading every method, so it is what loading will ask for.
#pragma once

#include "graph/job.h"
#include "runtime/registry.h"

typedef WK_VEC(const char *) wk_names;

typedef struct {
  wk_names kernels, backends, parts; // as C knows them
  wk_names custom_ops; // schemas
  size_t memory_bytes, small_memory_bytes; // for any build, and for a small one on a 32-bit device
  size_t input_bytes; // the most that one method's inputs take at the planned sizes
  WK_VEC(const wick_method *) methods; // loaded until the job ends
} wk_needs;

wk_needs wk_needs_of(wk_job *job, const wick_program *program, const wick_compile_options *options);
