// --keep-float.
#pragma once

#include "passes/quantise/quantise.h"

// Exempts what the modules that the patterns name do, their submodules included. Refuses a pattern that names
// none.
void wk_exempt_modules(wk_graph *const *graphs, wk_quantisation *plans, size_t count,
                       const wick_compile_options *options);
