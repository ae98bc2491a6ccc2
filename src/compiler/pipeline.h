// The compiler, from imported methods to a program.
#pragma once

#include "compiler/sources.h"
#include "emit/emit.h"

// `weights` may be NULL.
void wk_compile(const wk_imports *imports, const wk_sink *program, const wk_sink *weights);

// The last stages alone, on simplified graphs, which it uses up: for a model that the compiler itself will run.
wick_program *wk_build_for_cpu(wk_graph *const *graphs, size_t count);
