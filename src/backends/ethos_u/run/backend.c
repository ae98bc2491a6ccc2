// The run side of Ethos-U: it hands a command stream to Arm's core driver. Freestanding.
#include <string.h>

#include "backends/ethos_u/run/driver.h"
#include "backends/ethos_u/run/stream.h"
#include "base/tensor.h"

typedef struct {
  ethos_u_stream stream;
  uint8_t *scratch;
} npu_call;

// A stock file plans no scratch, so it is taken here. A method's delegates share it where it is large enough.
static wick_status init(wick_context *context, const void *payload, size_t bytes, void **delegate) {
  npu_call *call = *delegate = context->allocate(context, sizeof *call);
  if (!call) return WICK_NO_MEMORY;
  WK_TRY(ethos_u_read_stream(context, payload, bytes, &call->stream));
  const npu_call *largest = *context->shared;
  bool fits = largest && largest->stream.scratch_bytes >= call->stream.scratch_bytes;
  call->scratch = fits ? largest->scratch : context->allocate(context, call->stream.scratch_bytes);
  if (!call->scratch) return WICK_NO_MEMORY;
  if (!fits) *context->shared = call;
  return WICK_OK;
}

// Vela may pad the rows of a port, so that they are longer than the tensor's.
static wick_status copy_port(const npu_call *call, const ethos_u_port *port, const wick_value *arg,
                             bool is_input, wick_error *err) {
  WK_REQUIRE_FILE(err, arg->kind == WICK_KIND_TENSOR, "an argument of the NPU is not a tensor");
  wk_tensor t = wk_tensor_from(&arg->tensor);
  size_t bytes = wk_type_bytes(&t.type), pitch = (size_t)port->sizes[ETHOS_U_RANK - 1] * port->element_bytes;
  size_t rows = ethos_u_port_bytes(port) / pitch, row_bytes = bytes / rows;
  WK_REQUIRE_FILE(err,
                  bytes % rows == 0 && row_bytes <= pitch && wk_dtype_size(t.type.dtype) == port->element_bytes,
                  "an argument is %s, and the NPU has %zu rows of %zu bytes", wk_type_text(NULL, &t.type).text,
                  rows, pitch);
  for (size_t row = 0; row < rows; row++) {
    uint8_t *own = (uint8_t *)t.data + row * row_bytes, *npus = call->scratch + port->offset + row * pitch;
    memcpy(is_input ? npus : own, is_input ? own : npus, row_bytes);
  }
  return WICK_OK;
}

static wick_status invoke(const npu_call *call, wick_error *err) {
  const ethos_u_stream *s = &call->stream;
  bool has_fast = ETHOS_U_HAS_FAST_SCRATCH;
  uint64_t bases[ETHOS_U_REGIONS] = {(uintptr_t)s->weights, (uintptr_t)call->scratch,
                                     has_fast ? (uintptr_t)ethosu_fast_scratch : 0};
  size_t sizes[ETHOS_U_REGIONS] = {s->weight_bytes, s->scratch_bytes, has_fast ? ethosu_fast_scratch_size : 0};
  struct ethosu_driver *driver = ethosu_reserve_driver();
  WK_REQUIRE_OR(WICK_RUN_FAILED, err, driver, "the Ethos-U driver has no NPU to give; call ethosu_init first");
  int result =
      ethosu_invoke_v3(driver, s->commands, (int)s->command_bytes, bases, sizes, ETHOS_U_REGIONS, NULL);
  ethosu_release_driver(driver);
  WK_REQUIRE_OR(
      WICK_RUN_FAILED, err, result == 0,
      "the Ethos-U driver failed with %d; check that the file was compiled for this NPU and memory mode",
      result);
  return WICK_OK;
}

static wick_status execute(wick_context *context, void *delegate, wick_value *args, size_t count) {
  const npu_call *call = delegate;
  const ethos_u_stream *s = &call->stream;
  wick_error *err = context->error;
  WK_REQUIRE_SUPPORT(
      err, ethosu_reserve_driver && ethosu_invoke_v3 && ethosu_release_driver,
      "this program has no Ethos-U driver. To check the model's numbers on a host, compile it with "
      "--target tosa");
  WK_REQUIRE_FILE(err, count == s->input_count + s->output_count, "the call has %zu arguments, and the NPU %zu",
                  count, s->input_count + s->output_count);
  for (size_t i = 0; i < s->input_count; i++) WK_TRY(copy_port(call, &s->inputs[i], &args[i], true, err));
  WK_TRY(invoke(call, err));
  for (size_t i = 0; i < s->output_count; i++)
    WK_TRY(copy_port(call, &s->outputs[i], &args[s->input_count + i], false, err));
  return WICK_OK;
}

const wick_backend wick_backend_ethos_u = {sizeof(wick_backend), ETHOS_U_DELEGATE_ID, .init = init,
                                           .execute = execute};
