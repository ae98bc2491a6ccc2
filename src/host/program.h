// Programs on a host. runtime/program.h reaches inside one: its bytes are `program->pte.file`, its tables
// wk_program_root, its records wk_record_root(program->meta or ->debug), and its named data
// wk_program_named_data.
#pragma once

#include "runtime/program.h"

// Opens a program that was just made in memory, and so skips its checksums. `bytes` come from aligned_alloc(64,
// ...), and are freed when the program closes, or at once if this fails.
wick_status wk_program_adopt(void *bytes, size_t size, wick_program **program, wick_error *err);

// How a compile opens a model that is itself a .pte.
static inline wick_program_options wk_source_options(const wick_compile_options *options) {
  return (wick_program_options){sizeof(wick_program_options), options->source_weights_path,
                                options->skip_weight_checksums, options->load_by_copy};
}
