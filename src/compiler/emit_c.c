#include "compiler/emit_c.h"

#include "compiler/needs.h"
#include "compiler/output.h"
#include "compiler/pipeline.h"
#include "runtime/method.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static void close_program(void *program) { wick_program_close(program); }

const wick_program *wk_compile_in_memory(wk_job *job, const char *model_path,
                                         const wick_compile_options *options) {
  options = wk_duplicate(job, options, sizeof *options);
  wk_report_to(job, options);
  wk_sink sink = wk_memory_sink(job);
  wk_compile(wk_import_sources(job, model_path, options, false), &sink, NULL);
  wick_program *program = wk_program_from_sink(job, &sink);
  wk_defer(job, close_program, program);
  return program;
}

void wk_check_c_name(wk_job *job, const char *name) {
  if (strspn(name, LOWER UPPER) == 0 || name[strspn(name, LOWER UPPER "0123456789_")] != '\0')
    wk_stop(job, WICK_BAD_INPUT, "--c-name takes letters, digits and _, with a letter first, not \"%s\"", name);
  if (strcmp(name, "wick") == 0)
    wk_stop(job, WICK_BAD_INPUT, "--c-name cannot be wick, which the runtime's own names start with");
}

static const char *in_capitals(wk_job *job, const char *name) {
  char *capitals = wk_printf(job, "%s", name);
  for (char *at = capitals; *at; at++)
    if (*at >= 'a' && *at <= 'z') *at = UPPER[*at - 'a'];
  return capitals;
}

// As a string literal, which is also safe in a comment: it can neither end one nor continue a line.
static void print_text(FILE *out, const char *text) {
  fputc('"', out);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++)
    fprintf(out, *at < ' ' || *at > '~' || strchr("\"\\?*", *at) ? "\\%03o" : "%c", *at);
  fputc('"', out);
}

static void print_port(FILE *out, const char *role, const wick_port *port) {
  fprintf(out, "//   %s ", role);
  print_text(out, port->name);
  fprintf(
      out, ": %s\n",
      port->value.kind == WICK_KIND_TENSOR ? wk_value_text(&port->value).text : wk_kind_name(port->value.kind));
}

static void print_methods(FILE *out, const wick_program *program, const wk_needs *needs) {
  for (size_t m = 0; m < needs->methods.count; m++) {
    const wick_method *method = needs->methods.at[m];
    fputs("// Method ", out);
    print_text(out, wick_program_method_name(program, m));
    fputc('\n', out);
    for (size_t i = 0; i < wick_input_count(method); i++) print_port(out, "input", wick_input_port(method, i));
    for (size_t i = 0; i < wick_output_count(method); i++)
      print_port(out, "output", wick_output_port(method, i));
  }
  for (size_t i = 0; i < needs->custom_ops.count; i++) {
    fputs("// Add to the registry a kernel for ", out);
    print_text(out, needs->custom_ops.at[i]);
    fputc('\n', out);
  }
}

// Prints `form` with the name for each @, and the name in capitals for each $.
static void print_form(wk_job *job, FILE *out, const char *name, const char *form) {
  for (; *form; form++) {
    if (*form == '@' || *form == '$')
      fputs(*form == '@' ? name : in_capitals(job, name), out);
    else
      fputc(*form, out);
  }
}

#define BANNER "// Written by wick compile --emit-c.\n"
#define REGISTRY_LOAD \
  "wick_status @_registry_load(wick_memory *memory, wick_registry **registry, wick_error *error)"
#define LOAD \
  "wick_status @_load(const char *name, wick_memory *memory, wick_method **method, wick_error *error)"

static void print_header(wk_job *job, FILE *out, const char *name, const wick_program *program,
                         const wk_needs *needs) {
  fputs(BANNER "//\n", out);
  print_methods(out, program, needs);
  print_form(
      job, out, name,
      wk_printf(job,
                "#ifndef $_WICK_H\n#define $_WICK_H\n\n"
                "#include \"wick/wick.h\"\n\n"
                "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n"
                "// Enough for the program, its registry, and each of its methods once.\n"
                "#if defined(WICK_SMALL) && UINTPTR_MAX == UINT32_MAX\n"
                "#define $_MEMORY_BYTES %zu\n#else\n#define $_MEMORY_BYTES %zu\n#endif\n"
                "// What a method's inputs take together, at the planned sizes. They are not in that memory.\n"
                "#define $_INPUT_BYTES %zu\n\n"
                "#define $_PTE_BYTES %zu\nextern const unsigned char @_pte[$_PTE_BYTES];\n\n"
                "// A registry of only what the model uses.\n" REGISTRY_LOAD ";\n"
                "// Loads the program, that registry, and one method. A NULL name means \"forward\".\n" LOAD
                ";\n\n"
                "#ifdef __cplusplus\n}\n#endif\n#endif\n",
                needs->small_memory_bytes, needs->memory_bytes, needs->input_bytes, program->pte.file.bytes));
}

static void print_each(FILE *out, const char *before, const wk_names *names, const char *after) {
  for (size_t i = 0; i < names->count; i++) fprintf(out, "%s%s%s", before, names->at[i], after);
}

static void print_source(wk_job *job, FILE *out, const char *name, wk_bytes pte, const wk_needs *needs) {
  enum { BYTES_IN_LINE = 24 };
  print_form(job, out, name, BANNER "#include \"@.h\"\n\n#include \"wick/backend.h\"\n\n");
  print_each(out, "extern const wick_kernel ", &needs->kernels, ";\n");
  print_each(out, "extern const wick_backend ", &needs->backends, ";\n");
  print_form(job, out, name, "\n" REGISTRY_LOAD " {\n  static const wick_kernel *const kernels[] = {\n");
  print_each(out, "      &", &needs->kernels, ",\n");
  fputs("      NULL,\n  };\n  wick_status status = wick_registry_load(kernels, memory, registry, error);\n",
        out);
  print_each(out, "  if (status == WICK_OK) wick_registry_add_part(*registry, &", &needs->parts, ");\n");
  print_each(out, "  if (status == WICK_OK) status = wick_registry_add_backend(*registry, &", &needs->backends,
             ", error);\n");
  print_form(job, out, name,
             "  return status;\n}\n\n" LOAD
             " {\n"
             "  wick_program *program;\n  wick_registry *registry;\n"
             "  wick_status status = wick_program_load(@_pte, sizeof @_pte, NULL, memory, &program, error);\n"
             "  if (status == WICK_OK) status = @_registry_load(memory, &registry, error);\n"
             "  if (status != WICK_OK) return status;\n"
             "  wick_method_options options = {.size = sizeof options, .registry = registry};\n"
             "  return wick_method_load(program, name, &options, memory, method, error);\n}\n\n"
             "_Alignas(64) const unsigned char @_pte[$_PTE_BYTES] = {");
  for (size_t i = 0; i < pte.bytes; i++) fprintf(out, "%s%u,", i % BYTES_IN_LINE ? "" : "\n", pte.data[i]);
  fputs("\n};\n", out);
}

size_t wk_emit_c(wk_job *job, const wick_program *program, const char *folder, const char *name,
                 const wick_compile_options *options) {
  wk_report_to(job, wk_duplicate(job, options, sizeof *options));
  wk_needs needs = wk_needs_of(job, program, options);
  wk_sink header = wk_file_sink(job, wk_printf(job, "%s/%s.h", folder, name));
  wk_sink source = wk_file_sink(job, wk_printf(job, "%s/%s.c", folder, name));
  print_header(job, wk_stream_of(&header), name, program, &needs);
  print_source(job, wk_stream_of(&source), name, program->pte.file, &needs);
  wk_stop_if_cancelled(job);
  wk_commit_file_sinks(job, &source, &header);
  return needs.small_memory_bytes;
}
