// Damaged copies: one of Wick's files is refused, and a stock file at least neither crashes nor hangs.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checksums_format.h"
#include "base/crc.h"
#include "support/made_program.h"
#include "support/sample.h"

enum { COPIES = 1000, PAGE = 512, HANG_SECONDS = 600 };

typedef struct {
  uint8_t *data;
  size_t bytes;
} copy;

static size_t random_below(size_t limit) {
  static uint64_t seed = 1;
  seed = seed * 6364136223846793005U + 1442695040888963407U;
  return (size_t)(seed >> 33) % limit;
}

static copy copy_of(wk_mapping file) {
  return (copy){file.data ? memcpy(malloc(file.bytes), file.data, file.bytes) : NULL, file.bytes};
}

static void damage(copy *file) {
  if (file->bytes == 0) return;
  size_t at = random_below(file->bytes), page = at / PAGE * PAGE, left = file->bytes - at;
  size_t page_bytes = file->bytes - page < PAGE ? file->bytes - page : PAGE, burst = 1 + random_below(16);
  switch (random_below(12)) {
    case 0: file->bytes = at; break;
    case 1: memset(file->data + page, 0, page_bytes); break;
    case 2: memset(file->data + page, 0xff, page_bytes); break;
    case 3: memmove(file->data + at, file->data + at + 1, --file->bytes - at); break; // a link lost a byte
    case 4:
    case 5:
      for (size_t i = 0; i < burst && i < left; i++) file->data[at + i] = (uint8_t)random_below(256);
      break;
    default: file->data[at] ^= (uint8_t)(1 << random_below(8));
  }
}

static void damage_some_places(copy *file) {
  do damage(file);
  while (random_below(4) == 0);
}

static wk_text saved(copy file) {
  wk_text path = {"/tmp/wick-XXXXXX"};
  int descriptor = mkstemp(path.text);
  assert_int_equal(write(descriptor, file.data, file.bytes), file.bytes);
  assert_int_equal(close(descriptor), 0);
  return path;
}

typedef enum { AS_IT_IS, COMPILED, BY_COPY, IN_MEMORY, WAYS } way;

static wick_status open_in_memory(copy pte, copy ptd, wick_program **program, wick_error *error) {
  static _Alignas(64) char room[1024];
  WK_TRY(wick_program_load(pte.data, pte.bytes, NULL, &(wick_memory){room, sizeof room}, program, error));
  return ptd.data ? wick_program_add_weights(*program, ptd.data, ptd.bytes, error) : WICK_OK;
}

static wick_status open_copies(copy pte, copy ptd, way how, wick_program **program, wick_error *error) {
  if (how == IN_MEMORY) return open_in_memory(pte, ptd, program, error);
  wk_text path = saved(pte), weights = ptd.data ? saved(ptd) : (wk_text){""};
  wick_program_options options = {sizeof options, ptd.data ? weights.text : NULL,
                                  .load_by_copy = how == BY_COPY};
  wick_compile_options compiling = {.size = sizeof compiling, .source_weights_path = options.weights_path};
  wick_status status = how == COMPILED ? wick_compile_and_open(path.text, &compiling, program, error)
                                       : wick_program_open(path.text, &options, program, error);
  unlink(path.text);
  unlink(weights.text);
  return status;
}

// Frees the copies.
static wick_status try_copies(const sample *s, copy pte, copy ptd, way how, wick_error *error) {
  wick_program *program = NULL;
  wk_tensor result = {0};
  wick_status status = open_copies(pte, ptd, how, &program, error);
  if (status == WICK_OK) status = run_sample(s, program, NULL, &result, error);
  wick_program_close(program);
  free(result.data);
  free(pte.data);
  free(ptd.data);
  return status;
}

static bool is_whole(copy file, wk_mapping original) {
  return file.bytes == original.bytes && (!file.data || memcmp(file.data, original.data, file.bytes) == 0);
}

static void every_damaged_copy_of_wicks_is_refused(void **state) {
  (void)state;
  static const char *const names[] = {"cpu-1-text", "cpu-1-images", "cpu-1-int8",       "cpu-1-int4",
                                      "portable",   "cortex-m",     "portable-weights", "cpu-1-weights"};
  for (size_t n = 0; n < WK_COUNT(names); n++) {
    sample s = open_sample(names[n]);
    wick_error error;
    for (way how = 0; how < WAYS; how++)
      expect_ok(try_copies(&s, copy_of(s.program), copy_of(s.weights), how, &error), &error);
    for (size_t i = 0; i < COPIES / WK_COUNT(names); i++) {
      copy pte = copy_of(s.program), ptd = copy_of(s.weights);
      while (is_whole(pte, s.program) && is_whole(ptd, s.weights))
        damage_some_places(ptd.data && random_below(2) ? &ptd : &pte);
      if (try_copies(&s, pte, ptd, (way)(i % WAYS), &error) != WICK_BAD_FILE)
        fail_msg("copy %d of %s was not refused as damaged", (int)i, names[n]);
    }
    close_sample(&s);
  }
}

static void no_damaged_copy_of_a_stock_file_crashes_or_hangs(void **state) {
  (void)state;
  static const struct {
    const char *name;
    way how;
    int copies;
  } cases[] = {{"stock", AS_IT_IS, COPIES * 4 / 10},
               {"stock", COMPILED, COPIES * 2 / 10},
               {"stock-xnnpack", COMPILED, COPIES * 4 / 10}};
  alarm(HANG_SECONDS);
  for (size_t n = 0; n < WK_COUNT(cases); n++) {
    sample s = open_sample(cases[n].name);
    int ran = 0;
    for (int i = 0; i < cases[n].copies; i++) {
      copy pte = copy_of(s.program);
      damage_some_places(&pte);
      wick_error error = {""};
      bool runs = try_copies(&s, pte, (copy){0}, cases[n].how, &error) == WICK_OK;
      assert_true(runs || *error.text);
      ran += runs;
    }
    assert_in_range(ran, 1, cases[n].copies - 1);
    close_sample(&s);
  }
  alarm(0);
}

static void every_byte_is_covered(void **state) {
  (void)state;
  sample s = open_sample("cpu-1-weights");
  copy files[] = {copy_of(s.program), copy_of(s.weights)};
  wick_program *program;
  for (const copy *file = files; file < files + 2; file++)
    for (size_t at = 0; at < file->bytes; at++) {
      file->data[at] ^= (uint8_t)(1 << at % 8);
      assert_int_equal(open_in_memory(files[0], files[1], &program, NULL), WICK_BAD_FILE);
      file->data[at] ^= (uint8_t)(1 << at % 8);
    }
  wick_error error;
  expect_ok(try_copies(&s, files[0], files[1], IN_MEMORY, &error), &error);
  close_sample(&s);
}

static void erase_keys(copy file) {
  for (uint8_t *at; (at = memmem(file.data, file.bytes, "wick.", strlen("wick."))) != NULL;) *at = 'W';
}

// ExecuTorch's reader would take each of these for a sound file.
static void damage_cannot_pass_for_a_stock_file(void **state) {
  (void)state;
  enum { FIRST_MARK = 1, LAST_MARK = 2, KEYS = 4, ALL = 7 };
  sample s = open_sample("portable");
  for (int lost = 1; lost < ALL; lost++) {
    copy pte = copy_of(s.program);
    if (lost & FIRST_MARK) memset(pte.data + WK_SUMS_MARK_AT, 0, WK_SUMS_HEADER_END - WK_SUMS_MARK_AT);
    if (lost & LAST_MARK) memset(pte.data + pte.bytes - WK_SUMS_MARK_BYTES, 0xff, WK_SUMS_MARK_BYTES);
    if (lost & KEYS) erase_keys(pte);
    wick_error error;
    expect_failure(try_copies(&s, pte, (copy){0}, COMPILED, &error), WICK_BAD_FILE, &error, "damaged");
  }
  close_sample(&s);
}

static void the_checksum_is_crc32c(void **state) {
  (void)state;
  static uint8_t data[70001];
  assert_int_equal(wk_crc32c(0, "123456789", 9), 0xe3069283);
  uint32_t by_bytes = 0;
  for (size_t bytes = 1; bytes < sizeof data; bytes++) {
    data[bytes] = (uint8_t)random_below(256);
    by_bytes = wk_crc32c(by_bytes, &data[bytes], 1);
    if (bytes < 40 || bytes % 1021 == 0) assert_int_equal(wk_crc32c(0, data + 1, bytes), by_bytes);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_damaged_copy_of_wicks_is_refused),
      cmocka_unit_test(no_damaged_copy_of_a_stock_file_crashes_or_hangs),
      cmocka_unit_test(every_byte_is_covered),
      cmocka_unit_test(damage_cannot_pass_for_a_stock_file),
      cmocka_unit_test(the_checksum_is_crc32c),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
