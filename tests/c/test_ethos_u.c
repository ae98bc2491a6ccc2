// The Ethos-U backend's hand-off, against a mock of Arm's driver.
#include <stdlib.h>
#include <string.h>

#include "backends/ethos_u/payload.h"
#include "backends/ethos_u/run/driver.h"
#include "base/error.h"
#include "support/check.h"
#include "wick/backend.h"

extern const wick_backend wick_backend_ethos_u;

enum { SCRATCH = 48, FIRST_AT = 16, SECOND_AT = 32, OUTPUT_AT = 16, PITCH = 4, BLOCKS_BYTES = 512 };

static unsigned char fast[8];
unsigned char *ethosu_fast_scratch = fast;
size_t ethosu_fast_scratch_size = sizeof fast;

struct ethosu_driver {
  int reserved, released, result;
  bool is_missing;
  uint64_t bases[ETHOS_U_REGIONS];
  size_t sizes[ETHOS_U_REGIONS];
};
static struct ethosu_driver npu;

struct ethosu_driver *ethosu_reserve_driver(void) {
  npu.reserved += !npu.is_missing;
  return npu.is_missing ? NULL : &npu;
}

void ethosu_release_driver(struct ethosu_driver *driver) { driver->released++; }

// output = first - second + weight, over the first input, in rows that are padded.
int ethosu_invoke_v3(struct ethosu_driver *driver, const void *commands, int command_bytes, uint64_t *bases,
                     const size_t *sizes, int regions, void *user) {
  assert_true(driver->reserved == driver->released + 1 && regions == ETHOS_U_REGIONS && !user);
  assert_true((uintptr_t)commands % ETHOS_U_ALIGNMENT == 0 && command_bytes >= 4);
  assert_true(bases[0] % ETHOS_U_ALIGNMENT == 0 && bases[1] % ETHOS_U_ALIGNMENT == 0);
  memcpy(driver->bases, bases, sizeof driver->bases);
  memcpy(driver->sizes, sizes, sizeof driver->sizes);
  if (sizes[0] < 1 || sizes[1] < SCRATCH) return -1;
  const int8_t *weights = (const int8_t *)(uintptr_t)bases[0];
  int8_t *scratch = (int8_t *)(uintptr_t)bases[1], result[2 * PITCH] = {0};
  for (int i = 0; i < 6; i++)
    result[i / 3 * PITCH + i % 3] = (int8_t)(scratch[FIRST_AT + i] - scratch[SECOND_AT + i] + weights[0]);
  memcpy(scratch + OUTPUT_AT, result, sizeof result);
  return driver->result;
}

typedef struct {
  wick_context context;
  wick_error error;
  void *shared, *allocations[4];
  size_t allocation_count, bytes;
  _Alignas(64) uint8_t payload[BLOCKS_BYTES];
  int8_t outputs[6];
} bench;

static void *allocate(wick_context *context, size_t bytes) {
  bench *b = (bench *)context;
  void *memory = NULL;
  if (bytes > 1 << 20 || posix_memalign(&memory, 64, bytes) != 0) return NULL;
  return b->allocations[b->allocation_count++] = memset(memory, 0, bytes);
}

static wick_status named_data(wick_context *context, const char *key, const void **data, size_t *bytes) {
  static _Alignas(64) const int8_t weights[] = {20};
  *data = weights;
  *bytes = sizeof weights;
  return strlen(key) == 64 ? WICK_OK : wk_fail(context->error, WICK_NOT_FOUND, "no such data");
}

static void add_block(bench *b, const char *name, const void *data, size_t bytes, bool is_external) {
  ethos_u_block_header header = {.bytes = (uint32_t)bytes, .is_external = is_external};
  memcpy(header.name, name, strlen(name));
  memcpy(b->payload + b->bytes, &header, sizeof header);
  memcpy(b->payload + b->bytes + sizeof header, data, bytes);
  b->bytes += sizeof header + (bytes + 15) / 16 * 16;
}

static void prepare(bench *b, bool has_external_weights) {
  static const uint32_t inputs[] = {2, 1, 1, 1, 1, 2, 3, 1, FIRST_AT, 1, 1, 1, 1, 1, 2, 3, 1, SECOND_AT, 1};
  static const uint32_t outputs[] = {1, 1, 1, 1, 1, 2, PITCH, 1, OUTPUT_AT, 1};
  char key[64];
  memset(key, 'k', sizeof key);
  *b = (bench){{sizeof b->context, &b->error, &b->shared, allocate, named_data}};
  npu = (struct ethosu_driver){0};
  add_block(b, "vela_bin_stream", "", 0, false);
  add_block(b, "cmd_data", "COP1....", 8, false);
  add_block(b, "weight_data", has_external_weights ? key : "\x0a", has_external_weights ? sizeof key : 1,
            has_external_weights);
  add_block(b, "scratch_size", &(uint32_t){SCRATCH}, sizeof(uint32_t), false);
  add_block(b, "inputs", inputs, sizeof inputs, false);
  add_block(b, "outputs", outputs, sizeof outputs, false);
  add_block(b, "vela_end_stream", "", 0, false);
}

static wick_status run(bench *b, int loads) {
  static const int64_t sizes[] = {2, 3};
  int8_t first[] = {1, 2, 3, 4, 5, 6}, second[] = {0, 0, 1, 1, 2, -2};
  wick_value args[] = {{.tensor = {WICK_INT8, 2, sizes, first}},
                       {.tensor = {WICK_INT8, 2, sizes, second}},
                       {.tensor = {WICK_INT8, 2, sizes, b->outputs}}};
  void *delegate = NULL;
  wick_status status = WICK_OK;
  while (status == WICK_OK && loads-- > 0)
    status = wick_backend_ethos_u.init(&b->context, b->payload, b->bytes, &delegate);
  if (status == WICK_OK) status = wick_backend_ethos_u.execute(&b->context, delegate, args, WK_COUNT(args));
  for (size_t i = 0; i < b->allocation_count; i++) free(b->allocations[i]);
  assert_int_equal(npu.reserved, npu.released);
  return status;
}

static void it_hands_over_three_regions_and_strips_padding(void **state) {
  (void)state;
  bench b;
  prepare(&b, false);
  assert_int_equal(run(&b, 2), WICK_OK);
  assert_memory_equal(b.outputs, ((int8_t[]){11, 12, 12, 13, 13, 18}), sizeof b.outputs);
  assert_memory_equal(npu.sizes, ((size_t[]){1, SCRATCH, sizeof fast}), sizeof npu.sizes);
  assert_true(npu.bases[ETHOS_U_FAST_REGION] == (uintptr_t)fast);
  assert_int_equal(b.allocation_count, 3); // two delegates share one scratch
}

static void weights_may_be_named_data(void **state) {
  (void)state;
  bench b;
  prepare(&b, true);
  assert_int_equal(run(&b, 1), WICK_OK);
  assert_int_equal(b.outputs[0], 21);
}

static void the_drivers_failures_are_told(void **state) {
  (void)state;
  bench b;
  prepare(&b, false);
  npu.result = -7;
  assert_int_equal(run(&b, 1), WICK_RUN_FAILED);
  assert_non_null(strstr(b.error.text, "failed with -7"));
  prepare(&b, false);
  npu.is_missing = true;
  assert_int_equal(run(&b, 1), WICK_RUN_FAILED);
  assert_non_null(strstr(b.error.text, "ethosu_init"));
}

static void a_damaged_payload_is_refused_or_stays_in_bounds(void **state) {
  (void)state;
  bench b;
  prepare(&b, false);
  size_t whole = b.bytes, refusals = 0;
  for (size_t bit = 0; bit < 8 * whole; bit++) {
    prepare(&b, false);
    b.payload[bit / 8] ^= (uint8_t)(1 << bit % 8);
    refusals += run(&b, 1) != WICK_OK;
  }
  assert_true(refusals > 4 * whole);
  for (size_t bytes = 0; bytes < whole; bytes++) {
    prepare(&b, false);
    b.bytes = bytes;
    assert_int_equal(run(&b, 1), WICK_BAD_FILE);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(it_hands_over_three_regions_and_strips_padding),
      cmocka_unit_test(weights_may_be_named_data),
      cmocka_unit_test(the_drivers_failures_are_told),
      cmocka_unit_test(a_damaged_payload_is_refused_or_stays_in_bounds),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
