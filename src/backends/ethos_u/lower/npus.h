// The Ethos-U targets, and what each family of NPU cannot do.
#pragma once

#include "backends/tosa/lower/program.h"

// A backend for each NPU, named as Vela names it. It ends in {0}.
extern const wk_backend wk_ethos_u_lowerings[];

// The U65 has the U55's limits. The U85 has none beyond TOSA's own.
wk_tosa_limits ethos_u55_limits;
