#include "ops/fft.h"

#include "ops/arithmetic.h"

enum { LARGEST_RADIX = 31, EXACT_EVERY = 32 };

wk_complex wk_unit_root(int64_t k, int64_t n) {
  static const wk_complex on_axes[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
  k %= n;
  if (4 * k % n == 0) return on_axes[4 * k / n];
  double angle = -2 * WK_PI * (double)k / (double)n;
  return (wk_complex){cos(angle), sin(angle)};
}

// Root k of n from the one before it. Now and then it starts afresh, so that rounding does not pile up.
static wk_complex next_root(wk_complex previous, wk_complex step, int64_t k, int64_t n) {
  return k % EXACT_EVERY ? wk_complex_mul(previous, step) : wk_unit_root(k, n);
}

bool wk_plan_fft(int64_t length, wk_fft_plan *plan) {
  *plan = (wk_fft_plan){length};
  for (; length % 4 == 0; length /= 4) plan->radix[plan->stages++] = 4;
  for (int radix = 2; radix <= LARGEST_RADIX; radix++)
    for (; length % radix == 0; length /= radix) plan->radix[plan->stages++] = (uint8_t)radix;
  return length == 1;
}

int64_t wk_fft_place(const wk_fft_plan *plan, int64_t i) {
  int64_t place = 0;
  for (int stage = plan->stages - 1; stage >= 0; stage--) {
    place = place * plan->radix[stage] + i % plan->radix[stage];
    i /= plan->radix[stage];
  }
  return place;
}

// The transform of `radix` terms, written to every `span`-th place from `first`.
static void butterfly(const wk_complex *t, const wk_complex *roots, int radix, const wk_line *line,
                      int64_t first, int64_t span) {
  if (radix == 4) {
    wk_complex even = wk_complex_add(t[0], t[2]), odd = wk_complex_add(t[1], t[3]);
    wk_complex gap = wk_complex_sub(t[0], t[2]), turned = {t[1].im - t[3].im, t[3].re - t[1].re};
    wk_line_set(line, first, wk_complex_add(even, odd));
    wk_line_set(line, first + span, wk_complex_add(gap, turned));
    wk_line_set(line, first + 2 * span, wk_complex_sub(even, odd));
    wk_line_set(line, first + 3 * span, wk_complex_sub(gap, turned));
    return;
  }
  for (int q = 0; q < radix; q++) {
    wk_complex sum = t[0];
    for (int j = 1, power = q; j < radix; j++, power += power + q < radix ? q : q - radix)
      sum = wk_complex_add(sum, wk_complex_mul(t[j], roots[power]));
    wk_line_set(line, first + q * span, sum);
  }
}

// Merges each `radix` neighbouring transforms of length `span` into one.
static void merge_stage(const wk_line *line, int64_t length, int radix, int64_t span) {
  wk_complex roots[LARGEST_RADIX] = {0}, twiddles[LARGEST_RADIX] = {0}, terms[LARGEST_RADIX] = {0};
  wk_complex step = wk_unit_root(1, span * radix), root = {1, 0};
  for (int j = 0; j < radix; j++) roots[j] = wk_unit_root(j, radix);
  for (int64_t k = 0; k < span; k++) {
    twiddles[1] = root = next_root(root, step, k, span * radix);
    for (int j = 2; j < radix; j++) twiddles[j] = wk_complex_mul(twiddles[j - 1], root);
    for (int64_t first = k; first < length; first += span * radix) {
      terms[0] = wk_line_get(line, first);
      for (int j = 1; j < radix; j++)
        terms[j] = wk_complex_mul(wk_line_get(line, first + j * span), twiddles[j]);
      butterfly(terms, roots, radix, line, first, span);
    }
  }
}

void wk_fft_scrambled(const wk_fft_plan *plan, const wk_line *line) {
  int64_t span = 1;
  for (int stage = 0; stage < plan->stages; span *= plan->radix[stage++])
    merge_stage(line, plan->length, plan->radix[stage], span);
}

// Scrambles by turning each cycle of the permutation once, from its least member.
void wk_fft_in_order(const wk_fft_plan *plan, const wk_line *line) {
  for (int64_t start = 0; start < plan->length; start++) {
    int64_t at = wk_fft_place(plan, start);
    while (at > start) at = wk_fft_place(plan, at);
    if (at < start) continue;
    wk_complex carried = wk_line_get(line, start);
    do {
      at = wk_fft_place(plan, at);
      wk_complex displaced = wk_line_get(line, at);
      wk_line_set(line, at, carried);
      carried = displaced;
    } while (at != start);
  }
  wk_fft_scrambled(plan, line);
}

void wk_fft_unpack_real(int64_t half, const wk_line *line) {
  wk_complex sum = wk_line_get(line, 0), step = wk_unit_root(1, 2 * half), root = {1, 0};
  wk_line_set(line, 0, (wk_complex){sum.re + sum.im, 0});
  wk_line_set(line, half, (wk_complex){sum.re - sum.im, 0});
  for (int64_t k = 1; 2 * k <= half; k++) {
    root = next_root(root, step, k, 2 * half);
    wk_complex low = wk_line_get(line, k), high = wk_line_get(line, half - k);
    wk_complex even = {(low.re + high.re) / 2, (low.im - high.im) / 2};
    wk_complex odd = wk_complex_mul(root, (wk_complex){(low.im + high.im) / 2, (high.re - low.re) / 2});
    wk_line_set(line, half - k, wk_conjugate(wk_complex_sub(even, odd)));
    wk_line_set(line, k, wk_complex_add(even, odd));
  }
}
