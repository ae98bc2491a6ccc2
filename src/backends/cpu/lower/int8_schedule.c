// Sorts a panel's lines by the cheapest way to multiply them that cannot saturate. See wk_cpu_way.
#include <stdlib.h>

#include "backends/cpu/lower/int8.h"

enum { PAIRS = WK_CPU_LINE / 2, NUMBER_BITS = 8 };

// For each pair of a line's weights: what the positive ones come to, and what the negative ones do.
typedef struct {
  int16_t of[2 * PAIRS];
} load;

// Returns the greatest. The first weight of a quad meets the one at `partner`.
static int weigh(const int8_t *line, int partner, load *to) {
  static const int others[][2] = {[1] = {2, 3}, [2] = {1, 3}, [3] = {1, 2}};
  int greatest = 0;
  for (int i = 0; i < PAIRS; i++) {
    const int8_t *quad = line + i / 2 * 4;
    int a = (int)quad[i % 2 ? others[partner][0] : 0], b = (int)quad[i % 2 ? others[partner][1] : partner];
    int positive = (a > 0 ? a : 0) + (b > 0 ? b : 0), negative = positive - a - b;
    to->of[2 * i] = (int16_t)positive;
    to->of[2 * i + 1] = (int16_t)negative;
    greatest = positive > greatest ? positive : greatest;
    greatest = negative > greatest ? negative : greatest;
  }
  return greatest;
}

static bool fit_together(const load *a, const load *b) {
  int16_t room = 0;
  for (int i = 0; i < 2 * PAIRS; i++) room |= (int16_t)(WK_CPU_PAIR_LOAD - a->of[i] - b->of[i]);
  return room >= 0;
}

static int heaviest_first(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }

static void schedule_stretch(const int8_t *lines, int count, uint8_t *schedule) {
  load loads[WK_CPU_STRETCH], unused;
  int ranked[WK_CPU_STRETCH], light = 0;
  wk_cpu_way ways[WK_CPU_STRETCH];
  for (int i = 0; i < count; i++) {
    const int8_t *line = lines + i * WK_CPU_LINE;
    int greatest = weigh(line, 1, &loads[i]);
    ways[i] = greatest <= WK_CPU_PAIR_LOAD                  ? WK_CPU_NEIGHBOURS
              : weigh(line, 2, &unused) <= WK_CPU_PAIR_LOAD ? WK_CPU_ALTERNATES
              : weigh(line, 3, &unused) <= WK_CPU_PAIR_LOAD ? WK_CPU_ENDS
                                                            : WK_CPU_WIDENED;
    if (ways[i] == WK_CPU_NEIGHBOURS) ranked[light++] = greatest << NUMBER_BITS | i;
  }
  // The lines that are hardest to match choose first.
  qsort(ranked, (size_t)light, sizeof *ranked, heaviest_first);
  uint8_t *next = schedule + WK_CPU_WAY_COUNTS;
  for (int i = 0; i < light; i++)
    for (int j = i + 1; j < light && ways[(uint8_t)ranked[i]] != WK_CPU_TWINS; j++) {
      uint8_t a = (uint8_t)ranked[i], b = (uint8_t)ranked[j];
      if (ways[b] == WK_CPU_TWINS || !fit_together(&loads[a], &loads[b])) continue;
      ways[a] = ways[b] = WK_CPU_TWINS;
      *next++ = a;
      *next++ = b;
    }
  for (wk_cpu_way way = WK_CPU_NEIGHBOURS; way <= WK_CPU_WIDENED; way++)
    for (int i = 0; i < count; i++)
      if (ways[i] == way) *next++ = (uint8_t)i;
  for (int i = 0; i < count; i++)
    if (ways[i] != WK_CPU_WIDENED) schedule[ways[i]]++;
}

void wk_cpu_schedule(int8_t *lines, int64_t quads) {
  uint8_t *schedule = (uint8_t *)lines + quads * WK_CPU_LINE;
  int64_t length = wk_cpu_stretch(quads);
  for (int64_t done = 0; done < quads; done += length, schedule += WK_CPU_WAY_COUNTS + length)
    schedule_stretch(lines + done * WK_CPU_LINE, (int)(quads - done < length ? quads - done : length),
                     schedule);
}
