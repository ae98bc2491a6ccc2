// The compiler's public calls.
#include "compiler/output.h"
#include "compiler/pipeline.h"
#include "host/program.h"
#include "import/identify.h"

typedef struct {
  const char *model_path, *output_path;
  wick_compile_options options;
  wick_program *program;
  wick_program *stock; // the model, if it is a .pte
} request;

static void refuse_overwrite(wk_job *job, const char *output, const char *input) {
  if (output && input && wk_is_same_file(output, input))
    wk_stop(job, WICK_BAD_INPUT, "the output %s would overwrite an input", output);
}

static void check_output(wk_job *job, const request *r, const char *output) {
  refuse_overwrite(job, output, r->model_path);
  refuse_overwrite(job, output, r->options.source_weights_path);
  for (size_t i = 0; i < r->options.method_count; i++)
    refuse_overwrite(job, output, r->options.methods[i].path);
}

static void compile_to_files(wk_job *job, void *user) {
  const request *r = user;
  const char *weights_path = r->options.weights_path;
  wk_report_to(job, &r->options);
  check_output(job, r, r->output_path);
  check_output(job, r, weights_path);
  if (weights_path && strcmp(weights_path, r->output_path) == 0) {
    wk_stop(job, WICK_BAD_INPUT, "the program and its weights cannot both be written to %s", weights_path);
  }
  wk_sink program = wk_file_sink(job, r->output_path);
  wk_sink weights = weights_path ? wk_file_sink(job, weights_path) : (wk_sink){0};
  wk_compile(wk_import_sources(job, r->model_path, &r->options, false), &program,
             weights_path ? &weights : NULL);
  if (weights_path)
    wk_commit_file_sinks(job, &weights, &program);
  else
    wk_commit_file_sink(job, &program);
}

wick_status wick_compile(const char *model_path, const char *output_path, const wick_compile_options *options,
                         wick_error *error) {
  request r = {model_path, output_path};
  WK_REQUIRE(error, model_path && output_path, "wick_compile needs a model path and an output path");
  WK_TRY(wk_copy_sized(&r.options, sizeof r.options, options, error));
  return wk_run_job(compile_to_files, &r, error);
}

static void compile_to_memory(wk_job *job, void *user) {
  request *r = user;
  wk_report_to(job, &r->options);
  const wk_imports *imports = wk_import_sources(job, r->model_path, &r->options, r->stock != NULL);
  if (imports->methods.count + imports->pure.count > 0) {
    wk_sink program = wk_memory_sink(job);
    wk_compile(imports, &program, NULL);
    r->program = wk_program_from_sink(job, &program);
  }
  if (!imports->skipped) return;
  // What cannot be imported may still run as it is, and otherwise says why when it is opened.
  *(r->program ? &r->program->fallback : &r->program) = r->stock;
  r->stock = NULL;
}

wick_status wick_compile_and_open(const char *model_path, const wick_compile_options *options,
                                  wick_program **program, wick_error *error) {
  request r = {model_path};
  WK_REQUIRE(error, model_path && program,
             "wick_compile_and_open needs a model path and a place for the program");
  *program = NULL;
  WK_TRY(wk_copy_sized(&r.options, sizeof r.options, options, error));
  wk_mapping file;
  wk_file_kind kind;
  WK_TRY(wk_map_file(model_path, &file, error));
  wick_status status = wk_identify(model_path, &file, &kind, error);
  wk_unmap_file(&file);
  WK_TRY(status);
  if (kind != WK_FILE_ZIP) {
    wick_program_options opening = wk_source_options(&r.options);
    WK_TRY(wick_program_open(model_path, &opening, &r.stock, error));
  }
  if (r.stock && r.stock->meta.data) { // Wick wrote it
    if (r.options.quantize) wick_program_close(r.stock);
    WK_REQUIRE(error, !r.options.quantize, "%s is compiled already; --quantize needs the .pt2", model_path);
    *program = r.stock;
    return WICK_OK;
  }
  status = wk_run_job(compile_to_memory, &r, error);
  wick_program_close(r.stock);
  *program = r.program;
  return status;
}
