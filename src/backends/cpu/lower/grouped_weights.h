// Weights in groups, as payload_grouped.h lays them out.
#pragma once

#include "backends/cpu/lower/lowerer.h"
#include "backends/cpu/payload_grouped.h"

// That it is a quantised weight [columns, depth] whose groups are whole blocks or whole columns. With 8 bits,
// whole columns pass only if `or_int8`.
wick_status wk_cpu_needs_groups(wk_val weight, bool or_int8, wick_error *why);
// Each takes such a weight.
wk_cpu_view wk_cpu_in_groups(wk_cpu_lowerer *l, wk_val weight, wk_cpu_grouping *grouping);
wk_cpu_view wk_cpu_column_sums(wk_cpu_lowerer *l, wk_val weight);
