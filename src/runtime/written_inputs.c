// Inputs that the model changes in place. The plan's leading outputs are their new values.
#include "runtime/loader.h"

// The input that the plan's next output goes back to, or the count of inputs if it is the model's own.
// A stock file does not say: there it is an input that is written in place, met for the first time.
static uint32_t written_input_of(const wk_loader *loader, const wk_slot *output) {
  const wick_method *method = loader->method;
  wk_vector written = wk_flat_words(loader->meta, WK_METHOD_WRITTEN_INPUTS);
  if (loader->meta.at)
    return method->written_count < written.count ? wk_u32_at(written, method->written_count)
                                                 : method->input_count;
  if (output->kind != WK_TENSOR || !output->tensor->overwritten) return method->input_count;
  uint32_t i = 0;
  while (i < method->input_count && (method->inputs[i].slot != output || method->inputs[i].written)) i++;
  return i;
}

static wick_status load(wk_loader *loader) {
  wick_method *method = loader->method;
  WK_TAKE(method->written_inputs, method->output_count, loader);
  for (; method->output_count > 0; method->outputs++, method->output_count--) {
    const wk_slot *value = method->outputs->slot;
    uint32_t input = written_input_of(loader, value);
    if (input >= method->input_count) break;
    WK_REQUIRE_FILE(loader->err, method->inputs[input].slot->kind == WK_TENSOR && value->kind == WK_TENSOR,
                    "an input that the model writes is not a tensor");
    method->inputs[input].written = true;
    method->written_inputs[method->written_count++] = (wk_written_input){input, value};
  }
  return WICK_OK;
}

static wick_status copy_back(wick_method *method, const wick_value *inputs, wick_error *err) {
  for (uint32_t i = 0; i < method->written_count; i++) {
    const wk_written_input *written = &method->written_inputs[i];
    WK_REQUIRE_FILE(err, wk_is_backed(written->value->tensor), "nothing computes output %u", (unsigned)i);
    wick_value from = wk_slot_value(written->value);
    const wick_tensor *to = &inputs[written->input].tensor;
    bool same = from.tensor.dtype == to->dtype && from.tensor.rank == to->rank;
    for (int d = 0; same && d < to->rank; d++) same = from.tensor.sizes[d] == to->sizes[d];
    WK_REQUIRE_FILE(err, same, "the model changes the type of input %s",
                    method->inputs[written->input].port.name);
    wk_copy_tensor(to, &from.tensor);
  }
  return WICK_OK;
}

const wick_part wick_written_inputs = {WK_WRITTEN_INPUTS, load, {NULL, copy_back}};
