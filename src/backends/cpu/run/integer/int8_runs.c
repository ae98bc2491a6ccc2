// The integer product on x86 without VNNI, for modest activations: see wk_cpu_allowance. A run of lines stays
// in registers while all of a block's rows pass by it in 16 bits. The few rows past its allowance are then put
// right.
#include "backends/cpu/run/integer/int8_product.h"

#if IV_HAS_PAIRS

enum {
  VECTORS = WK_CPU_PANEL / VL,
  QUAD = 4,
  RUN_BYTES = WK_CPU_RUN * QUAD,
  RUNS_IN_CHUNK = CHUNK / RUN_BYTES
};

// What each row of a block needs of one run's allowance.
typedef struct {
  uint8_t energies[BLOCK_ROWS], bytes[BLOCK_ROWS];
} needs;
_Static_assert(BLOCK_ROWS == 64 && RUN_BYTES == 16, "a set of rows is 64 bits, and a run's part of x 128");

enum {
  LEAST_ROWS = 16,
  MOST_RUNS = 1024,
  ROWS_PER_REPAIR = 16, // with more repairs, the schedule is faster
  IDLE_BLOCKS = 8, // that go unsurveyed after a survey that served no panel
};

struct wk_cpu_survey {
  needs needs[MOST_RUNS];
  uint64_t excessive[MOST_RUNS]; // the rows that pass each allowance of the panel in hand
  int32_t zero;
  int idle; // blocks since a panel was summed by runs; past 1, the rows in hand are not measured
};
_Static_assert(sizeof(wk_cpu_survey) <= SPARE_BYTES, "it is what a workspace has to spare");

// ---- Surveying ----

#define X86(name, a, b) ((vi32)IV_X86(name)((iv_x86)(a), (iv_x86)(b)))

// For each two bytes, at least their squares over WK_CPU_ENERGY_UNIT / 128; or else INT16_MAX.
WK_INLINE vi32 half_squares(vi32 sizes) {
  return X86(maddubs_epi16, sizes,
             X86(min_epu8, X86(avg_epu8, sizes, iv_splat(0)), (vu8){0} + (uint8_t)INT8_MAX));
}

// Joins the four quads of each run of four rows, and leaves a quad for each row.
#define JOIN_QUADS(join, v)                                                            \
  (v[0] = X86(join, X86(unpacklo_epi32, v[0], v[1]), X86(unpackhi_epi32, v[0], v[1])), \
   v[2] = X86(join, X86(unpacklo_epi32, v[2], v[3]), X86(unpackhi_epi32, v[2], v[3])), \
   X86(join, X86(unpacklo_epi64, v[0], v[2]), X86(unpackhi_epi64, v[0], v[2])))

// From four such vectors of numbers up to 255, a byte for each of 16 rows in each run.
WK_INLINE void store_needs(const vi32 *fours, uint8_t *to) {
  vi32 bytes = X86(packus_epi16, X86(packs_epi32, fours[0], fours[1]), X86(packs_epi32, fours[2], fours[3]));
  WK_EACH(run, RUNS_IN_CHUNK, memcpy(to + run * sizeof(needs), (uint8_t *)&bytes + run * RUN_BYTES, RUN_BYTES));
}

// Of 16 rows from `first` on. With a zero point of 0, products that fit together also fit alone.
WK_INLINE void survey_rows(bool centres, const wk_cpu_int8_block *b, wk_cpu_survey *s, int64_t first) {
  const vi32 zero = (vi32)((vu8){0} + (uint8_t)s->zero);
  const uint8_t *x[16];
  WK_EACH(i, 16, x[i] = b->x + wk_cpu_min(first + i, b->rows - 1) * b->x_stride);
  needs *to = s->needs;
  for (int64_t quad = 0; quad < b->quads; quad += VL, to += RUNS_IN_CHUNK) {
    const vi32 within = v_first_lanes(b->quads - quad);
    vi32 energies[4], bytes[4] = {0};
    WK_UNROLL
    for (int64_t four = 0; four < 4; four++) {
      vi32 raw[4], squares[4];
      WK_EACH(i, 4, vi32 size = iv_load(x[4 * four + i] + quad * QUAD); raw[i] = size & within;
              if (centres) size = X86(subs_epu8, size, zero) | X86(subs_epu8, zero, size);
              squares[i] = half_squares(size & within));
      vi32 halves = JOIN_QUADS(adds_epi16, squares);
      energies[four] = X86(adds_epi16, X86(max_epi16, halves, halves << 16), (vi16){0} + 127) >> 23;
      if (!centres) continue;
      vi32 most = JOIN_QUADS(max_epu8, raw);
      most = X86(max_epu8, most, most >> 16);
      bytes[four] = X86(max_epu8, most, most >> 8) & UINT8_MAX;
    }
    store_needs(energies, to->energies + first);
    store_needs(bytes, to->bytes + first);
  }
}

wk_cpu_survey *wk_cpu_int8_survey(const wk_cpu_int8_block *b, int32_t zero) {
  wk_cpu_survey *s = b->spare;
  if (b->rows < LEAST_ROWS || b->quads < WK_CPU_RUN || wk_cpu_runs(b->quads) > MOST_RUNS) return NULL;
  s->idle = b->survey ? (s->idle + 1) % IDLE_BLOCKS : 0;
  s->zero = zero;
  for (int64_t first = 0; first < b->rows && s->idle <= 1; first += 16) {
    if (zero != 0)
      survey_rows(true, b, s, first);
    else
      survey_rows(false, b, s, first);
  }
  return s;
}

// A bit for each row.
WK_INLINE uint64_t rows_past(const needs *n, wk_cpu_allowance allowance) {
  uint64_t rows = 0;
  WK_EACH(i, BLOCK_ROWS / CHUNK,
          vi32 over = X86(subs_epu8, iv_load(n->energies + i * CHUNK), (vu8){0} + allowance.energy) |
                      X86(subs_epu8, iv_load(n->bytes + i * CHUNK), (vu8){0} + allowance.byte);
          rows |= iv_zero_bytes(over) << i * CHUNK);
  return ~rows;
}

// Finds the excessive rows of each run, unless they are too many.
static bool suits(const wk_cpu_int8_block *b, const uint8_t *lines) {
  const wk_cpu_allowance *allowances = (const wk_cpu_allowance *)(lines + wk_cpu_allowances_at(b->quads));
  const uint64_t all = UINT64_MAX >> (BLOCK_ROWS - b->rows);
  const int64_t runs = wk_cpu_runs(b->quads);
  wk_cpu_survey *s = b->survey;
  int64_t repairs_left = runs * b->rows / ROWS_PER_REPAIR;
  for (int64_t run = 0; run < runs && repairs_left >= 0; run++) {
    s->excessive[run] = rows_past(&s->needs[run], allowances[run]) & all;
    repairs_left -= __builtin_popcountll(s->excessive[run]);
  }
  return repairs_left >= 0;
}

// ---- Summing ----

// One run of one panel, and the block's rows.
typedef struct {
  const uint8_t *lines, *x;
  int64_t x_stride, rows;
  int32_t *sums;
  int32_t zero;
} pass;

typedef struct {
  vi32 weights[WK_CPU_RUN][VECTORS];
  vu16 start[VECTORS]; // takes away what the zero point adds
} run;

// Gives the sum over x - its zero point, if the row is within the allowance: 16 bits may wrap on the way.
WK_INLINE void narrow_sum(int lines, const run *r, const uint8_t *x, vu16 *pairs) {
  WK_EACH(j, VECTORS, pairs[j] = r->start[j]);
  WK_EACH(i, lines, vi32 quad = iv_splat_quad(x + i * QUAD);
          WK_EACH(j, VECTORS, pairs[j] += (vu16)iv_pairs(quad, r->weights[i][j]); SETTLE(pairs[j])));
}

WK_INLINE void add_row(int lines, bool is_first, const run *r, const uint8_t *x, int32_t *sums) {
  vu16 pairs[VECTORS];
  narrow_sum(lines, r, x, pairs);
  WK_EACH(
      j, VECTORS,
      iv_store(sums + j * VL, iv_add_pairs(is_first ? iv_splat(0) : iv_load(sums + j * VL), (vi16)pairs[j])));
}

WK_INLINE void repair_row(int lines, const run *r, const uint8_t *x, int32_t zero, int32_t *sums) {
  vu16 pairs[VECTORS];
  vi32 right[VECTORS];
  narrow_sum(lines, r, x, pairs);
  WK_EACH(j, VECTORS, right[j] = iv_load(sums + j * VL) - iv_add_pairs(iv_splat(0), (vi16)pairs[j]));
  WK_EACH(i, lines, vi32 quad = iv_splat_quad(x + i * QUAD);
          vi16 even = iv_even_unsigned(quad) - (int16_t)zero, odd = iv_odd_unsigned(quad) - (int16_t)zero;
          WK_EACH(j, VECTORS, vi32 w = r->weights[i][j]; SETTLE(w);
                  right[j] += iv_dot_halves(even, iv_even_signed(w)) + iv_dot_halves(odd, iv_odd_signed(w))));
  WK_EACH(j, VECTORS, iv_store(sums + j * VL, right[j]));
}

WK_INLINE void add_run(int lines, bool is_first, bool centres, const pass *p, uint64_t excessive) {
  run r = {0};
  WK_EACH(i, lines,
          WK_EACH(j, VECTORS, r.weights[i][j] = iv_load(p->lines + i * WK_CPU_LINE + j * VL * QUAD);
                  SETTLE(r.weights[i][j]);
                  if (centres) r.start[j] += (vu16)iv_pairs(iv_splat(0x01010101), r.weights[i][j])));
  WK_EACH(j, VECTORS, r.start[j] *= (uint16_t)-p->zero);
  const uint8_t *x = p->x;
  int32_t *sums = p->sums, *const end = sums + p->rows / 2 * 2 * BLOCK_COLUMNS;
  for (; sums != end; x += 2 * p->x_stride, sums += 2 * BLOCK_COLUMNS) {
    WK_OPAQUE(x);
    WK_EACH(i, 2, add_row(lines, is_first, &r, x + i * p->x_stride, sums + i * BLOCK_COLUMNS));
  }
  if (p->rows % 2) add_row(lines, is_first, &r, x, sums);
  for (; excessive; excessive &= excessive - 1) {
    int64_t row = __builtin_ctzll(excessive);
    repair_row(lines, &r, p->x + row * p->x_stride, centres ? p->zero : 0, p->sums + row * BLOCK_COLUMNS);
  }
}

WK_INLINE void sum_panel(bool centres, pass p, int64_t quads, const uint64_t *excessive) {
  enum { AHEAD = 2048 };
  for (int64_t left = quads; left > 0; left -= WK_CPU_RUN, excessive++) {
    WK_EACH(i, WK_CPU_RUN + 1, wk_cpu_fetch_to_l2((uintptr_t)p.lines + (uintptr_t)(AHEAD + i * WK_CPU_LINE)));
    if (left == quads)
      add_run(WK_CPU_RUN, true, centres, &p, *excessive);
    else if (left >= WK_CPU_RUN)
      add_run(WK_CPU_RUN, false, centres, &p, *excessive);
    else
      WK_EACH(fewer, WK_CPU_RUN - 1,
              if (left == fewer + 1) add_run((int)fewer + 1, false, centres, &p, *excessive));
    p.lines += WK_CPU_RUN * WK_CPU_LINE;
    p.x += RUN_BYTES;
  }
}

bool wk_cpu_int8_sum_by_runs(const wk_cpu_int8_block *b, int64_t panel) {
  wk_cpu_survey *s = b->survey;
  pass p = {b->lines + panel * b->panel_bytes, b->x,   b->x_stride, b->rows,
            b->sums + panel * WK_CPU_PANEL,    s->zero};
  if (s->idle > 1 || !suits(b, p.lines)) return false;
  s->idle = 0;
  if (s->zero == 0) {
    sum_panel(false, p, b->quads, s->excessive);
    return true;
  }
  sum_panel(true, p, b->quads, s->excessive);
  memset(b->totals + panel * WK_CPU_PANEL, 0, WK_CPU_PANEL * sizeof *b->totals);
  return true;
}

#endif
