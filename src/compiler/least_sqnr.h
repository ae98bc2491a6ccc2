// --min-sqnr.
#pragma once

#include "compiler/accuracy.h"

// Exempts the layers that put the most noise into the outputs, as few as it can, until every output is good
// enough.
void wk_reach_least_sqnr(wk_float_model *model);
