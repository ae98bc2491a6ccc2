// A program as C source, for firmware.
#pragma once

#include "graph/job.h"

// Compiles all of a model, or fails. The program lasts until the job ends.
const wick_program *wk_compile_in_memory(wk_job *job, const char *model_path,
                                         const wick_compile_options *options);
// Refuses a name that C would not take.
void wk_check_c_name(wk_job *job, const char *name);
// Writes NAME.h and NAME.c in `folder`, and returns the memory that a small 32-bit build needs.
size_t wk_emit_c(wk_job *job, const wick_program *program, const char *folder, const char *name,
                 const wick_compile_options *options);
