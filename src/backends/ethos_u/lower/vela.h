// Runs Arm's compiler, Vela, on a TOSA program, and reads what it writes.
#pragma once

#include "backends/ethos_u/payload.h"
#include "backends/tosa/lower/program.h"
#include "host/file.h"

typedef WK_VEC(const char *) ethos_u_flags;

typedef struct {
  const ethos_u_port *at;
  size_t count;
} ethos_u_ports;

typedef struct {
  wk_flat_bytes commands, weights;
  uint32_t scratch_bytes, fast_bytes; // the second is 0 unless the NPU has SRAM of its own
  ethos_u_ports inputs, outputs;
  // Estimates.
  uint64_t *cycles; // for each TOSA operator
  double clock_hz;
} ethos_u_compiled;

// `flags` are those that decide the result. Stops the job if Vela is missing or fails.
ethos_u_compiled ethos_u_run_vela(wk_job *job, const wk_tosa_program *program, const ethos_u_flags *flags,
                                  const wick_compile_options *options);

// Reads the estimates from the folder that Vela wrote (estimates.c).
void ethos_u_read_estimates(wk_job *job, const char *folder, size_t operators, ethos_u_compiled *compiled);
// Maps the file that matches `pattern` there, until the job ends.
const char *ethos_u_find_output(wk_job *job, const char *folder, const char *pattern, wk_mapping *file);

// The delegate's payload (pack.c).
wk_flat_bytes ethos_u_pack(wk_job *job, const ethos_u_compiled *compiled);
