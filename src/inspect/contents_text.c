// What a file holds, as text.
#include "base/records.h"
#include "inspect/inspect.h"
#include "inspect/table.h"

enum { SHOWN_BUFFERS = 10 };

static void print_memory_line(wk_report memory, FILE *out) {
  fprintf(out, "%s to work in", wk_cell(memory, "work_bytes", WK_AS_BYTES));
  if (wk_int_of(memory, "grows")) fputs(" (more for larger inputs)", out);
  if (wk_int_of(memory, "state_bytes"))
    fprintf(out, ", %s of state", wk_cell(memory, "state_bytes", WK_AS_BYTES));
  fputc('\n', out);
}

static void print_memory(wk_report memory, FILE *out) {
  static const wk_column columns[] = {{"size", "bytes", WK_AS_BYTES},
                                      {"offset", "offset", WK_AS_COUNT},
                                      {"first use", "first", WK_AS_COUNT},
                                      {"last use", "last", WK_AS_COUNT},
                                      {0}};
  fputs("\nMemory: ", out);
  print_memory_line(memory, out);
  wk_report in_order = wk_member(memory, "buffers"),
            buffers = wk_add_array(wk_report_new(memory.job), "buffers");
  for (size_t i = 0; i < wk_item_count(in_order); i++) wk_add_report(buffers, NULL, wk_item(in_order, i));
  wk_sort_falling(buffers, "bytes");
  if (wk_item_count(buffers)) wk_print_table(buffers, columns, SHOWN_BUFFERS, out);
}

static void print_method(wk_report method, FILE *out) {
  static const wk_column inputs[] = {{"input", "name"}, {"type", "type"}, {0}};
  static const wk_column outputs[] = {{"output", "name"}, {"type", "type"}, {0}};
  static const wk_column instructions[] = {{"id", "id"},
                                           {"op", "op"},
                                           {"handles", "handles", WK_AS_LIST},
                                           {"module", "module"},
                                           {"source", "source", WK_AS_SOURCE},
                                           {0}};
  fprintf(out, "\nMethod %s\n", wk_cell(method, "name", WK_AS_TEXT));
  wk_print_table(wk_member(method, "inputs"), inputs, SIZE_MAX, out);
  fputc('\n', out);
  wk_print_table(wk_member(method, "outputs"), outputs, SIZE_MAX, out);
  print_memory(wk_member(method, "memory"), out);
  fputs("\nInstructions\n", out);
  wk_print_table(wk_member(method, "instructions"), instructions, SIZE_MAX, out);
}

static void print_backend(wk_report backend, FILE *out) {
  static const wk_column columns[] = {{"option", "key"},      {"type", "type"},    {"default", "default"},
                                      {"accepts", "accepts"}, {"meaning", "help"}, {0}};
  wk_report options = wk_member(backend, "options");
  fprintf(out, "\nBackend %s%s\n", wk_cell(backend, "name", WK_AS_TEXT),
          !wk_int_of(backend, "available") ? " is not in this build"
          : wk_item_count(options)         ? ""
                                           : " has no options");
  if (wk_item_count(options)) wk_print_table(options, columns, SIZE_MAX, out);
}

void wk_print_inspection(wk_report inspection, FILE *out) {
  fputs(wk_cell(inspection, "file_bytes", WK_AS_BYTES), out);
  if (*wk_text_of(inspection, "target"))
    fprintf(out, ", for the target %s, with %s of debug records\n", wk_cell(inspection, "target", WK_AS_TEXT),
            wk_cell(inspection, "debug_bytes", WK_AS_BYTES));
  else
    fputs(", not written by Wick, so it has no names or source lines\n", out);
  wk_print_quantisation(wk_member(inspection, "quantization"), 0, out);
  wk_report backends = wk_member(inspection, "backends"), methods = wk_member(inspection, "methods");
  for (size_t i = 0; i < wk_item_count(backends); i++) print_backend(wk_item(backends, i), out);
  for (size_t i = 0; i < wk_item_count(methods); i++) print_method(wk_item(methods, i), out);
}

void wk_print_instructions(wk_report selection, FILE *out) {
  static const wk_column columns[] = {{"handle", "handle", WK_AS_COUNT},
                                      {"node", "node"},
                                      {"op", "op"},
                                      {"module", "module"},
                                      {"source", "source"},
                                      {"text", "text"},
                                      {0}};
  wk_report methods = wk_member(selection, "methods");
  for (size_t m = 0; m < wk_item_count(methods); m++) {
    wk_report method = wk_item(methods, m), instructions = wk_member(method, "instructions");
    fprintf(out, "%sMethod %s\n", m ? "\n" : "", wk_cell(method, "name", WK_AS_TEXT));
    if (wk_item_count(wk_member(method, "nodes")))
      wk_print_table(wk_member(method, "nodes"), columns, SIZE_MAX, out);
    if (wk_item_count(instructions) == 0) fputs("\nThe compiler left no instruction for it.\n", out);
    for (size_t i = 0; i < wk_item_count(instructions); i++) {
      wk_report instruction = wk_item(instructions, i), trace = wk_member(instruction, "trace");
      fprintf(out, "\nInstruction %s: %s\n", wk_text_of(instruction, "id"),
              wk_cell(instruction, "op", WK_AS_TEXT));
      for (size_t f = 0; f < wk_item_count(trace); f++)
        fprintf(out, "  %s\n", wk_printable(trace.job, wk_report_text(wk_item(trace, f))));
    }
  }
}

static void print_placement(const wk_trail *trail, FILE *out) {
  size_t calls = 0, others = 0;
  for (size_t i = 0; i < trail->rows.count; i++) {
    const wk_row *row = &trail->rows.at[i];
    if (row->step < 0) ++*(*row->backend ? &calls : &others);
  }
  uint32_t delegated = wk_flat_u32(trail->debug, WK_TRAIL_DELEGATED);
  if (calls)
    fprintf(out, "%u operator%s in %zu delegate%s, ", delegated, wk_plural(delegated), calls, wk_plural(calls));
  else if (delegated)
    fprintf(out, "%u operator%s on the target's kernels, ", delegated, wk_plural(delegated));
  fprintf(out, "%zu instruction%s outside %s", others, wk_plural(others),
          calls == 1 ? "it"
          : calls    ? "them"
                     : "any delegate");
  fputs(wk_flat_tables(trail->debug, WK_TRAIL_REJECTED).count ? " (`wick explain` says why)\n" : "\n", out);
}

void wk_print_summary(const wk_records *records, FILE *out) {
  for (const wk_trail *trail = records->methods; trail < records->methods + records->method_count; trail++) {
    wk_report method = wk_report_new(records->job);
    wk_add_memory(method, trail);
    const char *name = wk_printable(records->job, trail->name);
    fprintf(out, "  %s: ", name);
    print_placement(trail, out);
    fprintf(out, "  %*s  ", (int)strlen(name), "");
    print_memory_line(wk_member(method, "memory"), out);
  }
}
