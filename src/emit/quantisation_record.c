#include "emit/quantisation_record.h"

#include <math.h>

#include "base/records.h"

// In tenths, so that the last bits of a logarithm do not reach the file.
static wk_ref put_output(wk_flat_writer *w, const wk_output_accuracy *a) {
  return WK_TABLE(w, WK_SCALAR_FIELD(WK_ACCURACY_METHOD, uint32_t, a->method),
                  WK_SCALAR_FIELD(WK_ACCURACY_OUTPUT, uint32_t, a->output),
                  WK_SCALAR_FIELD(WK_ACCURACY_SAMPLES, uint64_t, a->samples),
                  WK_SCALAR_FIELD(WK_ACCURACY_IS_REAL, uint8_t, a->is_real),
                  WK_SCALAR_FIELD(WK_ACCURACY_TENTHS_OF_DB, int64_t, floor(10 * a->sqnr_db)),
                  WK_SCALAR_FIELD(WK_ACCURACY_CHOICES, uint64_t, a->choices),
                  WK_SCALAR_FIELD(WK_ACCURACY_SAME_CHOICES, uint64_t, a->same_choices));
}

static wk_ref put_float_layer(wk_flat_writer *w, const wk_float_layer *layer) {
  return WK_TABLE(w, WK_SCALAR_FIELD(WK_FLOAT_LAYER_METHOD, uint32_t, layer->method),
                  WK_SCALAR_FIELD(WK_FLOAT_LAYER_ORIGIN, uint32_t, layer->origin->index),
                  WK_STRING_FIELD(WK_FLOAT_LAYER_REASON, layer->reason));
}

wk_ref wk_put_quantisation(wk_flat_writer *w, const wk_quantisation_report *report) {
  wk_refs outputs = {0}, layers = {0};
  for (size_t i = 0; i < report->outputs.count; i++)
    WK_PUSH(w->job, outputs, put_output(w, &report->outputs.at[i]));
  for (size_t i = 0; i < report->float_layers.count; i++)
    WK_PUSH(w->job, layers, put_float_layer(w, &report->float_layers.at[i]));
  return WK_TABLE(w, WK_STRING_FIELD(WK_QUANTISATION_SCHEME, report->scheme),
                  WK_SCALAR_FIELD(WK_QUANTISATION_FLOAT_BYTES, uint64_t, report->float_bytes),
                  WK_SCALAR_FIELD(WK_QUANTISATION_LAYERS, uint32_t, report->layers),
                  WK_SCALAR_FIELD(WK_QUANTISATION_QUANTISED_LAYERS, uint32_t, report->quantised_layers),
                  WK_REFS_FIELD(WK_QUANTISATION_OUTPUTS, outputs.at, outputs.count),
                  WK_REFS_FIELD(WK_QUANTISATION_FLOAT_LAYERS, layers.at, layers.count));
}
