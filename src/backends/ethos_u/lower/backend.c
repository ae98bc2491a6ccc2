// The Ethos-U targets: a partition becomes TOSA in the integer profile, and Vela compiles that.
#include "backends/ethos_u/lower/npus.h"
#include "backends/ethos_u/lower/vela.h"

// ExecuTorch's defaults.
typedef struct {
  const char *prefix, *system, *memory_mode, *tosa_spec;
  unsigned tosa_flags;
} family;

static const family *family_of(const char *npu) {
  static const family families[] = {
      {"ethos-u55", "Ethos_U55_High_End_Embedded", "Shared_Sram", "TOSA-1.0+INT+int16+int4+u55",
       WK_TOSA_TRANSPOSES_MATRICES},
      {"ethos-u65", "Ethos_U65_High_End", "Dedicated_Sram_384KB", "TOSA-1.0+INT+int16+int4+u55",
       WK_TOSA_TRANSPOSES_MATRICES},
      {"ethos-u85", "Ethos_U85_SYS_DRAM_Mid", "Sram_Only", "TOSA-1.0+INT+int16+int4+cf"},
  };
  const family *f = families;
  while (strncmp(npu, f->prefix, strlen(f->prefix)) != 0) f++;
  return f;
}

// The user's own come last, since Vela takes the last of a flag that is repeated.
static ethos_u_flags flags_for(wk_job *job, const char *npu, const wick_compile_options *options) {
  const family *f = family_of(npu);
  ethos_u_flags flags = {0};
  WK_PUSH(job, flags, wk_printf(job, "--accelerator-config=%s", npu));
  WK_PUSH(job, flags, "--config=Arm/vela.ini");
  WK_PUSH(job, flags, "--output-format=raw");
  WK_PUSH(job, flags, wk_printf(job, "--system-config=%s", f->system));
  WK_PUSH(job, flags,
          wk_printf(job, "--memory-mode=%s", options->memory_mode ? options->memory_mode : f->memory_mode));
  if (options->sram_bytes)
    WK_PUSH(job, flags, wk_printf(job, "--arena-cache-size=%lld", (long long)options->sram_bytes));
  for (size_t i = 0; i < options->vela_flag_count; i++) WK_PUSH(job, flags, options->vela_flags[i]);
  return flags;
}

static uint32_t sram_of(const ethos_u_compiled *compiled) {
  return compiled->fast_bytes ? compiled->fast_bytes : compiled->scratch_bytes;
}

// To Vela a budget is only a wish.
static ethos_u_compiled compile_within(wk_job *job, const wk_tosa_program *program, ethos_u_flags *flags,
                                       const wick_compile_options *options) {
  int64_t budget = options->sram_bytes;
  ethos_u_compiled compiled = ethos_u_run_vela(job, program, flags, options);
  if (!budget || sram_of(&compiled) <= budget) return compiled;
  WK_PUSH(job, *flags, "--optimise=Size");
  compiled = ethos_u_run_vela(job, program, flags, options);
  if (sram_of(&compiled) <= budget) return compiled;
  wk_stop(job, WICK_UNSUPPORTED,
          "the NPU needs at least %u bytes of SRAM, and --sram allows %lld; use a smaller input, or on a U65 "
          "or U85 --memory-mode Dedicated_Sram",
          (unsigned)sram_of(&compiled), (long long)budget);
}

static void add_estimates(wk_job *job, const wk_tosa_program *program, const ethos_u_compiled *compiled,
                          wk_delegate *delegate) {
  uint64_t total = 0;
  for (size_t i = 0; i < program->step_of_operator.count; i++) {
    delegate->steps.at[program->step_of_operator.at[i]].estimated_cycles += compiled->cycles[i];
    total += compiled->cycles[i];
  }
  delegate->clock_hz = compiled->clock_hz;
  const char *fast = wk_printf(job, ", and %u of ethosu_fast_scratch", (unsigned)compiled->fast_bytes);
  wk_tell(job, wk_printf(job, "%s: Vela estimates %llu cycles for %zu layers. They need %u bytes of scratch%s",
                         delegate->backend, (unsigned long long)total, delegate->steps.count,
                         (unsigned)compiled->scratch_bytes, compiled->fast_bytes ? fast : ""));
}

static void add_specs(wk_job *job, const ethos_u_flags *flags, wk_delegate *delegate) {
  const char *joined = flags->at[0];
  for (size_t i = 1; i < flags->count; i++) joined = wk_printf(job, "%s %s", joined, flags->at[i]);
  const wk_compile_spec specs[] = {{"tosa_spec", family_of(delegate->backend)->tosa_spec},
                                   {"compile_flags", joined},
                                   {"output_format", "vela"},
                                   {"preserve_io_quantization", "False"},
                                   {"target", delegate->backend}};
  for (size_t i = 0; i < WK_COUNT(specs); i++) WK_PUSH(job, delegate->specs, specs[i]);
}

static void lower(const wk_lowering *lowering, const wk_partition *partition, wk_delegate *delegate) {
  wk_job *job = partition->graph->job;
  wk_tosa_program program =
      wk_tosa_lower(lowering, partition, family_of(delegate->backend)->tosa_flags, delegate);
  ethos_u_flags flags = flags_for(job, delegate->backend, lowering->options);
  ethos_u_compiled compiled = compile_within(job, &program, &flags, lowering->options);
  // Arguments bind by position, and Vela drops an input that no output depends on.
  if (compiled.inputs.count != partition->input_count || compiled.outputs.count != partition->output_count)
    wk_stop(job, WICK_UNSUPPORTED,
            "Vela kept %zu of the %zu inputs and outputs of the layers from %s on; leave out any that has no "
            "effect",
            compiled.inputs.count + compiled.outputs.count, partition->input_count + partition->output_count,
            wk_source_of(job, partition->nodes[0]->origins[0]));
  wk_flat_bytes payload = ethos_u_pack(job, &compiled);
  delegate->id = ETHOS_U_DELEGATE_ID;
  delegate->payload = payload.data;
  delegate->payload_bytes = payload.bytes;
  add_specs(job, &flags, delegate);
  add_estimates(job, &program, &compiled, delegate);
}

#define CHECKS(family, limits)                                                                 \
  static wick_status family##_supports(const wk_graph *g, const wk_node *n, wick_error *why) { \
    return wk_tosa_supports_integer(g, n, limits, why);                                        \
  }                                                                                            \
  static wk_int8_wish family##_wants_int8(const wk_graph *g, const wk_node *n) {               \
    return wk_tosa_could_be_integer(g, n, limits, NULL) == WICK_OK ? WK_IN_INT8 : WK_IN_FLOAT; \
  }
CHECKS(u55, ethos_u55_limits)
CHECKS(u85, NULL)

#define NPU(size, family)                                                                     \
  {                                                                                           \
    "ethos-" size, wk_tosa_rules, family##_supports, wk_tosa_is_worthwhile, lower,            \
        .wants_int8 = family##_wants_int8, .groups_refusals = true, .takes_npu_options = true \
  }

const wk_backend wk_ethos_u_lowerings[] = {
    NPU("u55-32", u55),  NPU("u55-64", u55),   NPU("u55-128", u55),  NPU("u55-256", u55),
    NPU("u65-256", u55), NPU("u65-512", u55),  NPU("u85-128", u85),  NPU("u85-256", u85),
    NPU("u85-512", u85), NPU("u85-1024", u85), NPU("u85-2048", u85), {0},
};
