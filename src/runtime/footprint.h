// The most that the runtime's objects take in a small build for a 32-bit device, so that a host can size its
// memory. That build checks each.
#pragma once

#include "runtime/method.h"

enum {
  WK_SMALL_RANK = 8,
  WK_SMALL_POINTER = 4,
  WK_SMALL_HELD = 40,
  WK_SMALL_INSTRUCTION = 28,
  WK_SMALL_TENSOR = 16 + 16 * WK_SMALL_RANK,
  WK_SMALL_ARG = 8 + WK_SMALL_TENSOR,
};

#if defined(WICK_SMALL) && UINTPTR_MAX == UINT32_MAX
_Static_assert(WK_MAX_RANK == WK_SMALL_RANK && sizeof(wk_held) <= WK_SMALL_HELD &&
                   sizeof(wk_instruction) <= WK_SMALL_INSTRUCTION && sizeof(wk_tensor) <= WK_SMALL_TENSOR &&
                   sizeof(wk_arg) <= WK_SMALL_ARG,
               "--emit-c would give too little memory");
#endif
