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
WK_INLINE vi32 total_of(partial sum) { return iv_dot_halves(sum, (vi16){0} + 1); }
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

WK_INLINE vi32 nibble_products(const uint8_t *block, int64_t vector, const vi32 *x) {
  partial sum = {0};
  WK_EACH(
      i, QUADS / 2, vi32 packed = packed_at(block, i, vector);
      sum = add_quads(add_quads(sum, nibbles_of(packed, 0), x[2 * i]), nibbles_of(packed, 1), x[2 * i + 1]));
  return total_of(sum);
}

#if IV_HAS_DOT
WK_INLINE vi32 byte_products(const uint8_t *block, int64_t vector, const wk_cpu_staged *x,
                             const int8_t *digits) {
  const int32_t flip = IV_UNSIGNED ? 0 : (int32_t)0x80808080;
  vi32 sum = iv_splat(IV_UNSIGNED ? 0 : 128 * (int32_t)x->sum);
  (void)digits;
  WK_EACH(q, QUADS, sum = iv_dot(sum, packed_at(block, q, vector) ^ flip, iv_splat_quad(x->integers + 4 * q)));
  return sum;
}
#else
// Whole bytes fit 16 bits too, once x is split into two digits from -8 to 8: 16 * 255 * 8 < 2^15.
WK_INLINE vi32 byte_products(const uint8_t *block, int64_t vector, const wk_cpu_staged *x,
                             const int8_t *digits) {
  partial low = {0}, high = {0};
  (void)x;
  WK_EACH(q, QUADS, vi32 w = packed_at(block, q, vector);
          low = add_quads(low, w, iv_splat_quad(digits + 4 * q));
          high = add_quads(high, w, iv_splat_quad(digits + WK_CPU_BLOCK + 4 * q)));
  return total_of(low) + iv_dot_halves(high, (vi16){0} + 16);
}
#endif

WK_INLINE void split_in_digits(const int8_t *restrict x, int8_t *restrict digits) {
  for (int k = 0; k < WK_CPU_BLOCK; k++) {
    digits[k] = (int8_t)(((x[k] + 8) & 15) - 8);
    digits[WK_CPU_BLOCK + k] = (int8_t)((x[k] + 8) >> 4);
  }
}

// Several distant panels advance together, since one stream does not fill the memory's pipe. Each has its own
// instructions: a prefetcher would take the distance between them for a stride.
WK_INLINE void row(const wk_cpu_grouping *g, const wk_cpu_grouped_panels *w, const wk_cpu_staged *staged,
                   float *sums) {
  enum { AHEAD = 1024 };
  const int64_t streams = g->bits == 4 ? 3 : 2;
  const int64_t count = w->count, apart = wk_cpu_div_up(count, streams), distance = apart * w->stride;
  for (int64_t first = 0; first < apart; first++) {
    block_place at = place_of_block(g, 0);
    for (const wk_cpu_staged *x = staged; x < staged + w->blocks; x++, next_block(g, &at)) {
      vi32 quads[QUADS];
      int8_t digits[2 * WK_CPU_BLOCK];
      WK_EACH(q, QUADS, quads[q] = iv_splat_quad(x->integers + 4 * q));
      if (g->bits == 8) split_in_digits(x->integers, digits);
      const uint8_t *bytes = w->bytes;
      UNROLL_IF_FAST
      for (int64_t stream = 0; stream < streams; stream++) {
        const int64_t i = first + stream * apart, start = first * w->stride + stream * distance;
        if (i >= count) break;
        const uint8_t *block = bytes + start + at.block;
        const int8_t *afresh = digits;
        WK_OPAQUE(afresh); // their copies would not fit the registers
        fetch_ahead(g, block, AHEAD);
        WK_EACH(v, PANEL_VECTORS,
                vi32 products =
                    g->bits == 4 ? nibble_products(block, v, quads) : byte_products(block, v, x, afresh);
                lane_grids grids = grids_at(g, bytes + start + at.grids, v);
                add_block(sums + i * WK_CPU_PANEL + v * VL, products, &grids, x));
      }
    }
  }
}

void wk_cpu_grouped_row(const wk_cpu_grouped_panels *w, const wk_cpu_staged *x, float *sums) {
  memset(sums, 0, (size_t)w->count * WK_CPU_PANEL * sizeof *sums);
  FOR_BITS(w->grouping, row(&g, w, x, sums));
}

// ---- Several rows: a piece of the panel is unpacked into L1, and the tiles pass by it ----

enum { PIECE_BLOCKS = 24 };

typedef struct {
  vi32 quads[QUADS][PANEL_VECTORS];
  lane_grids grids[PANEL_VECTORS];
} unpacked;

// A weight of 8 bits is taken as two of 4: its low half, and then its `high` one.
WK_INLINE void unpack(const wk_cpu_grouping *g, const uint8_t *panel, int64_t first, int64_t count, bool high,
                      unpacked *to) {
  block_place at = place_of_block(g, first);
  for (const unpacked *end = to + count; to < end; to++, next_block(g, &at)) {
    const uint8_t *block = panel + at.block;
    fetch_ahead(g, block, count * (wk_cpu_block_bytes(g) + wk_cpu_grid_bytes(g)));
    for (int64_t v = 0; v < PANEL_VECTORS; v++) {
      lane_grids grids = grids_at(g, panel + at.grids, v);
      if (g->bits == 8)
        grids = high ? (lane_grids){grids.scale * 16, v_splat(8)} : (lane_grids){grids.scale, grids.zero - 128};
      to->grids[v] = grids;
      WK_EACH(q, QUADS,
              to->quads[q][v] = g->bits == 8 ? nibbles_of(packed_at(block, q, v), high)
                                             : nibbles_of(packed_at(block, q / 2, v), q % 2));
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
    for (uint32_t half = 0; half < w->grouping.bits / 4; half++) {
      int64_t count = wk_cpu_min(PIECE_BLOCKS, w->blocks - first);
      FOR_BITS(w->grouping, unpack(&g, w->bytes, first, count, half, piece));
      pass_tiles(piece, first, count, w->blocks, x, rows, sums);
    }
}
