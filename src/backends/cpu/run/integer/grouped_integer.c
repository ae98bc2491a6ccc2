// The inner loops for rounded activations. A block's 32 products are summed exactly, and then scaled.
#include "backends/cpu/run/integer/grouped.h"

// With 4-bit weights, 16 bits hold half a block's products: 16 * 15 * 128 < 2^15.
#if IV_HAS_DOT
typedef vi32 partial;
WK_INLINE partial add_quads(partial sum, vi32 w, vi32 x) { return iv_dot(sum, w, x); }
WK_INLINE vi32 total_of(partial sum) { return sum; }
#else
typedef vi16 partial;
WK_INLINE partial add_quads(partial sum, vi32 w, vi32 x) {
#if IV_HAS_PAIRS
  sum += iv_pairs(w, x);
#ifndef WK_CPU_SIMDE
  __asm__ volatile("" : "+v"(sum)); // else gcc adds in a tree, whose branches spill
#endif
  return sum;
#else
  return sum + iv_even_unsigned(w) * iv_even_signed(x) + iv_odd_unsigned(w) * iv_odd_signed(x);
#endif
}
WK_INLINE vi32 total_of(partial sum) { return iv_dot_halves(sum, (vi16)iv_load(numbers()->ones)); }
#endif

// Without a byte multiplier, a loop's body is long enough as it is.
#if IV_HAS_PAIRS || IV_HAS_DOT
#define UNROLL_IF_FAST WK_UNROLL
#else
#define UNROLL_IF_FAST
#endif

// The float sums stay in L1, which leaves the registers to a block's products.
WK_INLINE void add_block(float *sums, vi32 products, const lane_grids *grids, const wk_cpu_staged *x) {
  vf32 exact = v_fma(-grids->zero, v_splat(x->sum), iv_to_float(products));
  v_store(sums, v_fma(exact, grids->scale * x->scale, v_load(sums)));
}

// ---- One row: the weights are read once, from memory ----

// Asks for the line that is well ahead of a block's line `index`. It may lie past the matrix's end.
WK_INLINE void fetch_line(const uint8_t *block, int64_t index) {
  enum { AHEAD = 1024, LINE = 64 };
  __builtin_prefetch((const void *)((uintptr_t)block + (uintptr_t)(AHEAD + index * LINE)));
}

// Each leaves a block's products with every vector of the panel.

WK_INLINE void nibble_products(const uint8_t *block, const vi32 *x, vi32 *products) {
  partial sums[PANEL_VECTORS] = {0};
  WK_EACH(i, QUADS / 2, fetch_line(block, i);
          WK_EACH(v, PANEL_VECTORS, vi32 packed = packed_at(block, i, v);
                  WK_EACH(high, 2, sums[v] = add_quads(sums[v], nibbles_of(packed, high), x[2 * i + high]))));
  WK_EACH(v, PANEL_VECTORS, products[v] = total_of(sums[v]));
}

// 16 bits hold two quads' products: 4 * 63 * 128 < 2^15.
WK_INLINE void six_bit_products(const uint8_t *block, const wk_cpu_staged *x, vi32 *products) {
  const wk_cpu_grouping g = {6};
  WK_EACH(v, PANEL_VECTORS, products[v] = iv_splat(0));
  WK_UNROLL
  for (int64_t q = 0; q < QUADS; q += 2) {
    partial sums[PANEL_VECTORS] = {0};
    WK_EACH(i, 2, if ((q + i) % 4 < 3) fetch_line(block, q + i - q / 4);
            vi32 quad = iv_splat_quad(x->integers + 4 * (q + i));
            WK_EACH(v, PANEL_VECTORS, sums[v] = add_quads(sums[v], levels_at(&g, block, q + i, v), quad)));
    WK_EACH(v, PANEL_VECTORS, products[v] += total_of(sums[v]));
  }
}

#if IV_HAS_DOT
WK_INLINE void byte_products(const uint8_t *block, const wk_cpu_staged *x, const int8_t *digits,
                             vi32 *products) {
  const int32_t flip = IV_UNSIGNED ? 0 : (int32_t)0x80808080;
  (void)digits;
  WK_EACH(v, PANEL_VECTORS, products[v] = iv_splat(IV_UNSIGNED ? 0 : 128 * (int32_t)x->sum));
  WK_EACH(q, QUADS, fetch_line(block, q); vi32 quad = iv_splat_quad(x->integers + 4 * q);
          WK_EACH(v, PANEL_VECTORS, products[v] = iv_dot(products[v], packed_at(block, q, v) ^ flip, quad)));
}
#else
// Whole bytes fit 16 bits too, once x is split into two digits from -8 to 8: 16 * 255 * 8 < 2^15.
WK_INLINE void byte_products(const uint8_t *block, const wk_cpu_staged *x, const int8_t *digits,
                             vi32 *products) {
  partial low[PANEL_VECTORS] = {0}, high[PANEL_VECTORS] = {0};
  (void)x;
  WK_EACH(q, QUADS, fetch_line(block, q);
          vi32 units = iv_splat_quad(digits + 4 * q), sixteens = iv_splat_quad(digits + WK_CPU_BLOCK + 4 * q);
          WK_EACH(v, PANEL_VECTORS, vi32 w = packed_at(block, q, v); low[v] = add_quads(low[v], w, units);
                  high[v] = add_quads(high[v], w, sixteens)));
  WK_EACH(v, PANEL_VECTORS,
          products[v] = total_of(low[v]) + iv_dot_halves(high[v], (vi16)iv_load(numbers()->sixteens)));
}
#endif

WK_INLINE void split_in_digits(const int8_t *restrict x, int8_t *restrict digits) {
  for (int k = 0; k < WK_CPU_BLOCK; k++) {
    digits[k] = (int8_t)(((x[k] + 8) & 15) - 8);
    digits[WK_CPU_BLOCK + k] = (int8_t)((x[k] + 8) >> 4);
  }
}

// The streams advance together. Each has its own instructions: a prefetcher would take the distance between
// them for a stride.
WK_INLINE void row(const wk_cpu_grouping *g, const wk_cpu_grouped_panels *w, int64_t apart, int64_t length,
                   const wk_cpu_staged *staged, float *sums) {
  const int64_t count = w->count, distance = apart * w->stride;
  for (int64_t first = 0; first < length; first++) {
    block_place at = place_of_block(g, 0);
    for (const wk_cpu_staged *x = staged; x < staged + w->blocks; x++, next_block(g, &at)) {
      vi32 quads[QUADS];
      int8_t digits[2 * WK_CPU_BLOCK];
      WK_EACH(q, QUADS, quads[q] = iv_splat_quad(x->integers + 4 * q));
      if (g->bits == 8) split_in_digits(x->integers, digits);
      const uint8_t *bytes = w->bytes;
      UNROLL_IF_FAST
      for (int64_t stream = 0; stream < STREAMS; stream++) {
        const int64_t i = first + stream * length, start = first * w->stride + stream * distance;
        if (first + stream * apart >= count) break;
        const uint8_t *block = bytes + start + at.block;
        const int8_t *afresh = digits;
        WK_OPAQUE(afresh); // their copies would not fit the registers
        vi32 products[PANEL_VECTORS];
        if (g->bits == 4)
          nibble_products(block, quads, products);
        else if (g->bits == 6)
          six_bit_products(block, x, products);
        else
          byte_products(block, x, afresh, products);
        fetch_line(block, g->bits); // for the grids
        WK_EACH(v, PANEL_VECTORS, lane_grids grids = grids_at(g, bytes + start + at.grids, v);
                add_block(sums + i * WK_CPU_PANEL + v * VL, products[v], &grids, x));
      }
    }
  }
}

void wk_cpu_grouped_row(const wk_cpu_grouped_panels *w, int64_t apart, int64_t length, const wk_cpu_staged *x,
                        float *sums) {
  memset(sums, 0, (size_t)(STREAMS * length) * WK_CPU_PANEL * sizeof *sums);
  // What --quantize int4 writes has a loop with every offset known.
  if (IV_HAS_PAIRS + IV_HAS_DOT && w->grouping.blocks == 1 && !w->grouping.long_grids)
    FOR_BITS(((wk_cpu_grouping){w->grouping.bits, 1}), row(&g, w, apart, length, x, sums));
  else
    FOR_BITS(w->grouping, row(&g, w, apart, length, x, sums));
}

// ---- Several rows: a piece of the panel is unpacked into L1, and the tiles pass by it ----

enum { PIECE_BLOCKS = 24 };

typedef struct {
  vi32 quads[QUADS][PANEL_VECTORS];
  lane_grids grids[PANEL_VECTORS];
} unpacked;

// A weight of more bits is taken as two of 4: its low half, and then its `high` one. That is taken about its
// middle, or the two sums would be large and cancel.
WK_INLINE void unpack(const wk_cpu_grouping *g, const uint8_t *panel, int64_t first, int64_t count, bool high,
                      unpacked *to) {
  const float middle = (float)(1 << (g->bits - 1));
  block_place at = place_of_block(g, first);
  for (const unpacked *end = to + count; to < end; to++, next_block(g, &at)) {
    const uint8_t *block = panel + at.block;
    fetch_ahead(g, block, count * (wk_cpu_block_bytes(g) + wk_cpu_grid_bytes(g)));
    for (int64_t v = 0; v < PANEL_VECTORS; v++) {
      lane_grids grids = grids_at(g, panel + at.grids, v);
      if (g->bits > 4)
        grids = high ? (lane_grids){grids.scale * 16, v_splat(middle / 16)}
                     : (lane_grids){grids.scale, grids.zero - middle};
      to->grids[v] = grids;
      WK_EACH(q, QUADS, vi32 levels = levels_at(g, block, q, v);
              to->quads[q][v] = g->bits > 4 ? nibbles_of(levels, high) : levels);
    }
  }
}

// `rows` of a tile of `height`.
WK_INLINE void tile(int rows, int64_t height, const unpacked *w, int64_t blocks, const wk_cpu_staged *x,
                    float *sums) {
  for (const unpacked *end = w + blocks; w < end; w++, x += height) {
    partial products[STAGED_ROWS][PANEL_VECTORS];
    WK_EACH(r, rows, WK_EACH(v, PANEL_VECTORS, products[r][v] = (partial){0}));
    UNROLL_IF_FAST
    for (int64_t q = 0; q < QUADS; q++)
      WK_EACH(r, rows, vi32 quad = iv_splat_quad(x[r].integers + 4 * q);
              WK_EACH(v, PANEL_VECTORS, products[r][v] = add_quads(products[r][v], w->quads[q][v], quad)));
    WK_OPAQUE(sums);
    WK_EACH(
        r, rows,
        WK_EACH(v, PANEL_VECTORS,
                add_block(sums + r * WK_CPU_PANEL + v * VL, total_of(products[r][v]), &w->grids[v], &x[r])));
  }
}

static void pass_tiles(const unpacked *piece, int64_t first, int64_t count, int64_t blocks,
                       const wk_cpu_staged *x, int64_t rows, float *sums) {
  for (; rows >= STAGED_ROWS;
       rows -= STAGED_ROWS, x += STAGED_ROWS * blocks, sums += (int64_t)STAGED_ROWS * WK_CPU_PANEL)
    tile(STAGED_ROWS, STAGED_ROWS, piece, count, x + first * STAGED_ROWS, sums);
  for (int64_t r = 0; r < rows; r++) tile(1, rows, piece, count, x + first * rows + r, sums + r * WK_CPU_PANEL);
}

void wk_cpu_grouped_rows(const wk_cpu_grouped_panels *w, const wk_cpu_staged *x, int64_t rows, float *sums) {
  unpacked piece[PIECE_BLOCKS];
  memset(sums, 0, (size_t)rows * WK_CPU_PANEL * sizeof *sums);
  for (int64_t first = 0; first < w->blocks; first += PIECE_BLOCKS)
    for (uint32_t half = 0; half < (w->grouping.bits + 3) / 4; half++) {
      int64_t count = wk_cpu_min(PIECE_BLOCKS, w->blocks - first);
      FOR_BITS(w->grouping, unpack(&g, w->bytes, first, count, half, piece));
      pass_tiles(piece, first, count, w->blocks, x, rows, sums);
    }
}
