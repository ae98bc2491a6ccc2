// This instruction set's kernels, by wk_cpu_kind.
#include "backends/cpu/run/integer/ivec.h"

#define FLOAT_KERNEL(name) [WK_CPU_STEP_##name] = &WK_ISA(wk_cpu_##name),
#define INTEGER_KERNEL(name) [WK_CPU_STEP_##name] = &WK_SET(wk_cpu_##name),
const wk_cpu_kernel *const WK_SET(wk_cpu_kernels)[WK_CPU_STEP_COUNT] = {
    &wk_cpu_reference, WK_CPU_EACH_KIND(FLOAT_KERNEL) WK_CPU_EACH_INTEGER_KIND(INTEGER_KERNEL)};
