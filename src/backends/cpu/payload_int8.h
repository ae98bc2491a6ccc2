// The int8 steps of the cpu delegate's payload.
//
// "Bytes" are int8 or uint8 on a grid, and "reals" are either those or float32. A byte q is read as
// float(q - zero_point) * scale, and x is written as clamp(round_to_even(x * (1 / scale)) + zero_point).
// Sums are exact. All else is in float32, one rounding for each operator, in the order written here.
#pragma once

#include "backends/cpu/payload.h"

typedef struct {
  float scale;
  int32_t zero_point, min, max;
} wk_cpu_grid; // all zeros for float32

// y = activation(float(sum) * (x's scale * the column's scale) + bias + residual), where the sum is over
// (x - its zero point) * weight. The residual and y are reals.
typedef struct {
  wk_cpu_function activation;
  wk_cpu_grid residual, y;
} wk_cpu_ending;

// ---- Weights ----
// A matrix is uint8 [ceil(N / 16), wk_cpu_int8_panel_bytes(K)]. Each panel of 16 columns has a head, then a
// line [16][4] of int8 for each "quad" of four along the depth, padded with zeros, and then its schedules
// and its allowances.

enum { WK_CPU_LINE = 64, WK_CPU_INT8_DEPTH = 1 << 16 }; // so many times 255 * 128 is within int32

typedef struct {
  float scales[WK_CPU_PANEL];
  int32_t totals[WK_CPU_PANEL]; // of each column's weights
} wk_cpu_int8_head;

// Without VNNI, x86 multiplies bytes fastest two at a time, into 16 bits that saturate. They cannot if the
// positive weights that meet there come to at most 128, and the negative ones too. A schedule sorts one stretch
// of lines by the cheapest way that is safe for all 16 columns. Other machines never read it.
// It is a byte for how many lines go each way but the last, and then the lines' numbers, way after way.
typedef enum {
  WK_CPU_TWINS, // two lines at a time share their 16 bits
  WK_CPU_NEIGHBOURS, // a quad's first weight meets its second, and the third the fourth
  WK_CPU_ALTERNATES, // the first meets the third
  WK_CPU_ENDS, // the first meets the fourth
  WK_CPU_WIDENED, // none meet
} wk_cpu_way;
enum { WK_CPU_PAIR_LOAD = 128, WK_CPU_STRETCH = 255, WK_CPU_WAY_COUNTS = WK_CPU_WIDENED };

// Most activations are far from their extremes. A "run" of four lines can share its 16 bits, which take the
// first two bytes of each quad or the last two, for a row of x that is within the run's allowance.
typedef struct {
  uint8_t energy; // bounds the sum of (x - its zero point)^2 over those 8 bytes, in units; under 255
  uint8_t byte; // bounds x as uint8, so that two products do not saturate
} wk_cpu_allowance;
enum { WK_CPU_RUN = 4, WK_CPU_ENERGY_UNIT = 258 };

static inline int64_t wk_cpu_quads(int64_t depth) { return (depth + 3) / 4; }
static inline int64_t wk_cpu_stretches(int64_t quads) { return (quads + WK_CPU_STRETCH - 1) / WK_CPU_STRETCH; }
// The lines of every stretch but the last, which has the rest.
static inline int64_t wk_cpu_stretch(int64_t quads) {
  return (quads + wk_cpu_stretches(quads) - 1) / wk_cpu_stretches(quads);
}
static inline int64_t wk_cpu_runs(int64_t quads) { return (quads + WK_CPU_RUN - 1) / WK_CPU_RUN; }
// In bytes from the first line.
static inline int64_t wk_cpu_allowances_at(int64_t quads) {
  return quads * WK_CPU_LINE + quads + WK_CPU_WAY_COUNTS * wk_cpu_stretches(quads);
}
static inline int64_t wk_cpu_int8_panel_bytes(int64_t depth) {
  int64_t quads = wk_cpu_quads(depth);
  int64_t end = wk_cpu_allowances_at(quads) + wk_cpu_runs(quads) * (int64_t)sizeof(wk_cpu_allowance);
  return (int64_t)sizeof(wk_cpu_int8_head) + (end + WK_CPU_LINE - 1) / WK_CPU_LINE * WK_CPU_LINE;
}

// ---- Steps ----

// int8_linear: (x [M, K], then weights, bias? and residual? for each layer) -> y [M, N] for each layer.
// Float32 x is rounded as round_dynamically does it. The words are these, and then an ending for each layer.
typedef struct {
  wk_cpu_grid x;
  uint32_t by_rows, symmetric; // for float32 x
} wk_cpu_int8_input;
enum { WK_CPU_INT8_LAYERS = 8 };

// int8_convolution: (image of bytes, weights [groups, panels, bytes], bias?, residual? like y) -> image y.
// The depth runs through the taps down, the taps across and a group's channels.

// int8_depthwise: (image of bytes, int8 weights [taps, channels], scales [channels], bias?) -> image y.
typedef struct {
  wk_cpu_axis down, across;
  wk_cpu_grid x;
  wk_cpu_ending ending;
} wk_cpu_int8_filter;

// A depthwise step takes a strip of outputs at a time, and sums in float32, which is exact for so few taps.
enum { WK_CPU_STRIP = 28, WK_CPU_STRIP_PIXELS = 3072, WK_CPU_EXACT_TAPS = 512 };
static inline int wk_cpu_fits_int8_depthwise(const wk_cpu_axis *down, const wk_cpu_axis *across) {
  return down->taps <= WK_CPU_MAX_DEPTHWISE_TAPS && down->taps * across->taps <= WK_CPU_EXACT_TAPS &&
         down->taps * wk_cpu_reach(across, WK_CPU_STRIP) <= WK_CPU_STRIP_PIXELS;
}

// int8_pool: (image of bytes) -> image of reals. A maximum keeps its dtype and grid. A mean is
// sum * (scale / divisor), where the exact sums of the window's rows are added in float32.
typedef struct {
  wk_cpu_pooling pooling;
  wk_cpu_grid x, y;
} wk_cpu_int8_pooling;

// int8_map: (a, b?) -> y, reals of one shape with any strides. y = activation(a), or activation(a OP b).
typedef struct {
  wk_cpu_function binary; // WK_CPU_ADD or WK_CPU_MUL, if there is a b
  wk_cpu_function activation;
  wk_cpu_grid a, b, y;
} wk_cpu_mapping;

// int8_embedding: (table, indices [n]) -> float32 y [n, C]. The table is int8 [rows, 4 + C], each row with its
// float32 scale first, or the weights that it shares with a linear layer. One word: the slot of its rows.
