// runner MODEL.pte ISA THREADS FOLDER INPUT.npy...: calls the model on each run of as many inputs as it takes,
// and writes FOLDER/call0_out0.npy and so on.
#include <stdio.h>
#include <stdlib.h>

#include "host/file.h"
#include "host/npy.h"

enum { MODEL = 1, ISA, THREADS, FOLDER, FIRST_INPUT };
enum { MAX_INPUTS = 1024, MAX_PATH = 4096 };

static wick_status read_input(const char *path, wk_npy *array, wick_error *err) {
  wk_mapping file;
  WK_TRY(wk_map_file(path, &file, err));
  wick_status status = wk_npy_decode(file.data, file.bytes, array, err);
  wk_unmap_file(&file);
  return status;
}

static wick_status call(wick_method *method, size_t index, char **paths, const char *folder, wick_error *err) {
  static wk_npy all_arrays[MAX_INPUTS];
  size_t count = wick_input_count(method);
  wk_npy *arrays = all_arrays + index * count;
  wick_value inputs[MAX_INPUTS];
  paths += index * count;
  for (size_t i = 0; i < count; i++) {
    WK_TRY(read_input(paths[i], &arrays[i], err));
    inputs[i] = (wick_value){.kind = WICK_KIND_TENSOR, .tensor = wk_tensor_view(&arrays[i].tensor)};
  }
  WK_TRY(wick_run(method, inputs, count, err));
  for (size_t i = 0; i < wick_output_count(method); i++) {
    char path[MAX_PATH];
    wick_value output = wick_output(method, i);
    wk_tensor tensor = wk_tensor_from(&output.tensor);
    wk_format(path, sizeof path, "%s/call%zu_out%zu.npy", folder, index, i);
    WK_TRY(wk_npy_write(path, &tensor, err));
  }
  return WICK_OK;
}

int main(int argc, char **argv) {
  if (argc < FIRST_INPUT || argc > FIRST_INPUT + MAX_INPUTS) return 2;
  wick_option options[] = {{"cpu", "isa", {.kind = WICK_KIND_STRING, .s = argv[ISA]}},
                           {"cpu", "threads", {.kind = WICK_KIND_INT, .i = strtol(argv[THREADS], NULL, 10)}}};
  wick_method_options choices = {.size = sizeof choices, .options = options, .option_count = WK_COUNT(options)};
  wick_program *program = NULL;
  wick_method *method = NULL;
  wick_error err;
  wick_status status = wick_program_open(argv[MODEL], NULL, &program, &err);
  if (status == WICK_OK) status = wick_method_open(program, "forward", &choices, &method, &err);
  size_t given = (size_t)argc - FIRST_INPUT;
  for (size_t i = 0;
       status == WICK_OK && wick_input_count(method) && (i + 1) * wick_input_count(method) <= given; i++)
    status = call(method, i, argv + FIRST_INPUT, argv[FOLDER], &err);
  if (status != WICK_OK) (void)fprintf(stderr, "%s\n", err.text);
  wick_method_close(method);
  wick_program_close(program);
  return status != WICK_OK;
}
