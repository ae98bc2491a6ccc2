// Float32 weights that lose nothing in 16 bits, as those of a checkpoint trained in bfloat16.
#pragma once

#include "graph/graph.h"

// bfloat16 or float16 if `v` is a constant whose every element is exact in it, and large enough for that to
// matter. Else its own dtype.
wick_dtype wk_narrowest_float(wk_job *job, wk_val v);
