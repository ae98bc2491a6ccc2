#include "hardships/sweep.h"

#include <string.h>

#include "base/tensor.h"
#include "graph/map.h"

enum { MEMORY_STEP = 24 << 10 };

static trouble sweeping;
static size_t amount;

void add_to_digest(uint64_t *digest, const void *data, size_t bytes) {
  *digest = wk_hash(*digest, data, bytes);
}

void add_outputs_to_digest(uint64_t *digest, const wick_method *method) {
  for (size_t i = 0; i < wick_output_count(method); i++) {
    wick_value output = wick_output(method, i);
    wk_tensor tensor = wk_tensor_from(&output.tensor);
    add_to_digest(digest, tensor.data, wk_type_bytes(&tensor.type));
  }
}

void expect_clean_failure(wick_status status, const wick_error *error) {
  end_trouble();
  bool is_cancel = sweeping == CANCELLATION;
  bool names_cause =
      strstr(error->text, is_cancel ? "cancelled" : "memory") || strstr(error->text, "cannot start");
  if (!trouble_came() || status != (is_cancel ? WICK_CANCELLED : WICK_NO_MEMORY) || !names_cause)
    fail_msg("trouble at %zu gave the status %d: %s", amount, status, error->text);
}

void expect_holdings(holdings before) {
  holdings after = current_holdings();
  if (memcmp(&before, &after, sizeof after) != 0)
    fail_msg("at %zu, leaked %zd bytes of heap, %zd mapped, %zd descriptors and %zd threads", amount,
             after.heap_bytes - before.heap_bytes, after.mapped_bytes - before.mapped_bytes,
             after.descriptors - before.descriptors, after.threads - before.threads);
}

void sweep(trouble kind, attempt *work) {
  wick_error error;
  uint64_t want = 0;
  end_trouble();
  if (work(&want, &error) != WICK_OK) fail_msg("%s", error.text);
  sweeping = kind;
  size_t tries = 0, failures = 0;
  do {
    holdings before = current_holdings();
    uint64_t got = 0;
    error.text[0] = '\0';
    start_trouble(kind, amount = tries++ * (kind == LITTLE_MEMORY ? MEMORY_STEP : 1));
    wick_status status = work(&got, &error);
    end_trouble();
    failures += status != WICK_OK;
    if (status != WICK_OK)
      expect_clean_failure(status, &error);
    else if (got != want)
      fail_msg("trouble at %zu gave success with another result", amount);
    expect_holdings(before);
  } while (trouble_came());
  assert_true(tries > 1);
  print_message("%zu troubles, %zu of them failures\n", tries - 1, failures);
}
