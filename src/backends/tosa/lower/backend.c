// The tosa target: the float profile, or the integer profile for a method that is quantised.
#include "backends/tosa/format.h"
#include "backends/tosa/lower/program.h"

static void lower_as(const char *profile, const wk_lowering *lowering, const wk_partition *partition,
                     wk_delegate *delegate) {
  wk_job *job = partition->graph->job;
  wk_tosa_program program = wk_tosa_lower(lowering, partition, 0, delegate);
  delegate->id = TOSA_DELEGATE_ID;
  delegate->payload = program.bytes.data;
  delegate->payload_bytes = program.bytes.bytes;
  WK_PUSH(job, delegate->specs, (wk_compile_spec){"tosa_spec", profile});
  WK_PUSH(job, delegate->specs, (wk_compile_spec){"output_format", "tosa"});
  WK_PUSH(job, delegate->specs, (wk_compile_spec){"preserve_io_quantization", "False"});
}

static void lower_floats(const wk_lowering *lowering, const wk_partition *partition, wk_delegate *delegate) {
  lower_as("TOSA-1.0+FP", lowering, partition, delegate);
}

static void lower_integers(const wk_lowering *lowering, const wk_partition *partition, wk_delegate *delegate) {
  lower_as("TOSA-1.0+INT", lowering, partition, delegate);
}

static wick_status supports_integers(const wk_graph *g, const wk_node *n, wick_error *why) {
  return wk_tosa_supports_integer(g, n, NULL, why);
}

static wk_int8_wish wants_int8(const wk_graph *g, const wk_node *n) {
  return wk_tosa_could_be_integer(g, n, NULL, NULL) == WICK_OK ? WK_IN_INT8 : WK_IN_FLOAT;
}

static const wk_backend integer_profile = {.name = TOSA_NAME,
                                           .rules = wk_tosa_rules,
                                           .supports = supports_integers,
                                           .is_worthwhile = wk_tosa_is_worthwhile,
                                           .lower = lower_integers};

const wk_backend wk_tosa_lowering = {.name = TOSA_NAME,
                                     .rules = wk_tosa_rules,
                                     .supports = wk_tosa_supports_float,
                                     .is_worthwhile = wk_tosa_is_worthwhile,
                                     .lower = lower_floats,
                                     .wants_int8 = wants_int8,
                                     .once_quantised = &integer_profile,
                                     .groups_refusals = true};
