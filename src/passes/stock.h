// Rewrites calls of ExecuTorch's own kernels into the forms that ExecuTorch 1.6 accepts and computes rightly.
// Its kernels share their names with Wick's, but take fewer dtypes and arguments, and a few are wrong.
#pragma once

#include "passes/formula.h"

extern const wk_rule wk_stock_dtype_rules[]; // try these first: the others count on operands of one dtype
extern const wk_rule wk_stock_rules[];
extern const wk_rule wk_stock_scalar_rules[], wk_stock_grid_rules[];
