// What --quantize did and what it cost, from the record that the compiler left.
#include "base/records.h"
#include "inspect/inspect.h"
#include "inspect/table.h"

enum { SHOWN_ROWS = 20 };

static const wk_trail *trail_at(const wk_records *records, uint32_t index) {
  if (index >= records->method_count)
    wk_stop(records->job, WICK_BAD_FILE, "the file's debug records are damaged");
  return &records->methods[index];
}

static void add_output(wk_report outputs, const wk_records *records, wk_table record) {
  wk_report output = wk_add_object(outputs, NULL);
  wk_add_text(output, "method", trail_at(records, wk_flat_u32(record, WK_ACCURACY_METHOD))->name);
  wk_add_int(output, "output", wk_flat_u32(record, WK_ACCURACY_OUTPUT));
  wk_add_int(output, "samples", wk_flat_i64(record, WK_ACCURACY_SAMPLES));
  if (wk_flat_u8(record, WK_ACCURACY_IS_REAL))
    wk_add_real(output, "sqnr_db", (double)wk_flat_i64(record, WK_ACCURACY_TENTHS_OF_DB) / 10);
  else
    wk_add_null(output, "sqnr_db");
  wk_add_real(
      output, "top1_agreement",
      (double)wk_flat_i64(record, WK_ACCURACY_SAME_CHOICES) / (double)wk_flat_i64(record, WK_ACCURACY_CHOICES));
}

static void add_float_layer(wk_report layers, const wk_records *records, wk_table record) {
  const wk_trail *trail = trail_at(records, wk_flat_u32(record, WK_FLOAT_LAYER_METHOD));
  const wk_export_node *node = wk_node_at(trail, wk_flat_u32(record, WK_FLOAT_LAYER_ORIGIN));
  if (!node) return;
  wk_report layer = wk_add_object(layers, NULL);
  wk_add_text(layer, "method", trail->name);
  wk_add_int(layer, "handle", node->handle);
  wk_add_text(layer, "op", node->op);
  wk_add_text(layer, "module", node->module);
  wk_add_text(layer, "source", node->source);
  wk_add_text(layer, "reason", wk_flat_string(record, WK_FLOAT_LAYER_REASON));
}

wk_report wk_report_quantisation(const wk_records *records) {
  wk_table record = records->quantisation;
  if (!record.at) return (wk_report){records->job};
  wk_report report = wk_report_new(records->job);
  wk_add_text(report, "scheme", wk_flat_string(record, WK_QUANTISATION_SCHEME));
  wk_add_int(report, "float_bytes", wk_flat_i64(record, WK_QUANTISATION_FLOAT_BYTES));
  wk_add_int(report, "layers", wk_flat_u32(record, WK_QUANTISATION_LAYERS));
  wk_add_int(report, "quantized_layers", wk_flat_u32(record, WK_QUANTISATION_QUANTISED_LAYERS));
  wk_report outputs = wk_add_array(report, "outputs"), layers = wk_add_array(report, "float_layers");
  wk_vector items = wk_flat_tables(record, WK_QUANTISATION_OUTPUTS);
  for (size_t i = 0; i < items.count; i++) add_output(outputs, records, wk_table_at(items, i));
  items = wk_flat_tables(record, WK_QUANTISATION_FLOAT_LAYERS);
  for (size_t i = 0; i < items.count; i++) add_float_layer(layers, records, wk_table_at(items, i));
  wk_check_records(records);
  return report;
}

void wk_print_quantisation(wk_report report, double stored_bytes, FILE *out) {
  static const wk_column accuracy[] = {{"method", "method"},
                                       {"output", "output", WK_AS_COUNT},
                                       {"samples", "samples", WK_AS_COUNT},
                                       {"SQNR dB", "sqnr_db", WK_AS_TENTHS},
                                       {"top-1 agreement", "top1_agreement", WK_AS_PERCENT},
                                       {0}};
  static const wk_column kept[] = {
      {"module", "module"}, {"op", "op"}, {"source", "source", WK_AS_SOURCE}, {"because of", "reason"}, {0}};
  if (!report.json) return;
  double float_bytes = wk_real_of(report, "float_bytes");
  fprintf(out, "\nQuantised to %s: %s of %s layers", wk_cell(report, "scheme", WK_AS_TEXT),
          wk_text_of(report, "quantized_layers"), wk_text_of(report, "layers"));
  if (stored_bytes > 0 && float_bytes > 0)
    fprintf(out, ". The size is %.1f%% of the float weights' %s", 100 * stored_bytes / float_bytes,
            wk_bytes_text(report.job, float_bytes));
  wk_report outputs = wk_member(report, "outputs"), layers = wk_member(report, "float_layers");
  fputs(wk_item_count(outputs) ? "\nAgainst float, on the samples:\n"
                               : "\nAccuracy was not measured: add --calibrate DIR for that\n",
        out);
  if (wk_item_count(outputs)) wk_print_table(outputs, accuracy, SHOWN_ROWS, out);
  if (wk_item_count(layers) == 0) return;
  fputs("Kept in float:\n", out);
  wk_print_table(layers, kept, SHOWN_ROWS, out);
}
