#pragma once

#include "base/tensor.h"

// Which of cortex_m::pad's four paddings is for `dim`. They go by the order of `t`'s memory, and a tensor whose
// sizes leave that open counts as channels-last. Without strides it is row-major.
int wk_cortex_m_pad_index(const wk_tensor *t, bool has_strides, int dim);
