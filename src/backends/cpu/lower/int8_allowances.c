// Works out which rows of x may pass each run of a panel's lines in 16 bits. See wk_cpu_allowance.
#include "backends/cpu/lower/int8.h"

static int32_t greater(int32_t a, int32_t b) { return a > b ? a : b; }

static wk_cpu_allowance allowance_of(const int8_t *lines, int64_t count) {
  int32_t most_squares = 1, most_load = 1;
  for (int64_t pair = 0; pair < WK_CPU_LINE; pair += 2) {
    int32_t squares = 0;
    for (const int8_t *w = lines + pair; w < lines + count * WK_CPU_LINE; w += WK_CPU_LINE) {
      int32_t positive = greater(w[0], 0) + greater(w[1], 0), negative = positive - w[0] - w[1];
      most_load = greater(most_load, greater(positive, negative));
      squares += w[0] * w[0] + w[1] * w[1];
    }
    most_squares = greater(most_squares, squares);
  }
  // Cauchy and Schwarz: the square of a sum of products is at most the product of the sums of squares.
  int32_t energy = INT16_MAX * INT16_MAX / (WK_CPU_ENERGY_UNIT * most_squares), byte = INT16_MAX / most_load;
  return (wk_cpu_allowance){(uint8_t)(energy < UINT8_MAX ? energy : UINT8_MAX - 1),
                            (uint8_t)(byte < UINT8_MAX ? byte : UINT8_MAX)};
}

void wk_cpu_write_allowances(int8_t *lines, int64_t quads) {
  wk_cpu_allowance *to = (wk_cpu_allowance *)(lines + wk_cpu_allowances_at(quads));
  for (int64_t done = 0; done < quads; done += WK_CPU_RUN)
    *to++ = allowance_of(lines + done * WK_CPU_LINE, quads - done < WK_CPU_RUN ? quads - done : WK_CPU_RUN);
}
