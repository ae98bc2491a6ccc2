#include "backends/ethos_u/lower/vela.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "host/npy.h"
#include "host/output_file.h"
#include "host/process.h"
#include "import/archive.h"

static void remove_folder(void *path) { wk_remove_temporary_folder(path); }
static void unmap(void *file) { wk_unmap_file(file); }
static void close_folder(void *folder) { closedir(folder); }

static _Noreturn void refuse_output(wk_job *job, const char *what) {
  wk_stop(job, WICK_UNSUPPORTED,
          "Vela wrote no usable %s; Wick needs version 5.2 or later: pip install -U ethos-u-vela", what);
}

const char *ethos_u_find_output(wk_job *job, const char *folder, const char *pattern, wk_mapping *file) {
  DIR *listing = opendir(folder);
  if (listing) wk_defer(job, close_folder, listing);
  for (const struct dirent *entry; listing && (entry = readdir(listing));) {
    if (fnmatch(pattern, entry->d_name, 0) != 0) continue;
    const char *path = wk_printf(job, "%s/%s", folder, entry->d_name);
    wk_check(job, wk_map_file(path, file, wk_job_error(job)));
    wk_defer(job, unmap, wk_duplicate(job, file, sizeof *file));
    return path;
  }
  refuse_output(job, pattern);
}

static wk_tensor read_array(wk_archive *npz, const char *name, wick_dtype dtype) {
  const wk_entry *entry = wk_archive_read(npz, wk_printf(npz->job, "%s.npy", name));
  wk_npy array;
  if (!entry || wk_npy_decode(entry->data, entry->bytes, &array, NULL) != WICK_OK)
    refuse_output(npz->job, name);
  wk_defer(npz->job, free, array.tensor.data);
  if (array.tensor.type.dtype != dtype && wk_type_bytes(&array.tensor.type) > 0) refuse_output(npz->job, name);
  return array.tensor;
}

static wk_flat_bytes read_bytes(wk_archive *npz, const char *name) {
  wk_tensor bytes = read_array(npz, name, WICK_UINT8);
  return (wk_flat_bytes){bytes.data, wk_type_bytes(&bytes.type)};
}

static uint32_t number_at(wk_archive *npz, const char *name, const wk_tensor *numbers, size_t index) {
  int64_t number =
      (int64_t)index < wk_numel(NULL, &numbers->type) ? ((const int64_t *)numbers->data)[index] : -1;
  if (number < 0 || number > INT32_MAX) refuse_output(npz->job, name);
  return (uint32_t)number;
}

static uint32_t read_number(wk_archive *npz, const char *name) {
  wk_tensor number = read_array(npz, name, WICK_INT64);
  return number_at(npz, name, &number, 0);
}

static ethos_u_ports read_ports(wk_archive *npz, const char *side) {
  enum { SHAPE, ELEMENT, OFFSET, REGION, COLUMNS };
  static const char *const names[] = {"shape", "elem_size", "offset", "region"};
  wk_tensor columns[COLUMNS];
  for (int i = 0; i < COLUMNS; i++)
    columns[i] = read_array(npz, wk_printf(npz->job, "%s_%s", side, names[i]), WICK_INT64);
  size_t count = (size_t)wk_numel(NULL, &columns[OFFSET].type);
  ethos_u_port *ports = WK_ARRAY(npz->job, ethos_u_port, count);
  for (size_t i = 0; i < count; i++) {
    for (size_t d = 0; d < ETHOS_U_RANK; d++)
      ports[i].sizes[d] = number_at(npz, side, &columns[SHAPE], i * ETHOS_U_RANK + d);
    ports[i].element_bytes = number_at(npz, side, &columns[ELEMENT], i);
    ports[i].offset = number_at(npz, side, &columns[OFFSET], i);
    ports[i].region = number_at(npz, side, &columns[REGION], i);
  }
  return (ethos_u_ports){ports, count};
}

static ethos_u_compiled read_results(wk_job *job, const char *folder) {
  wk_mapping file;
  wk_archive *npz = wk_archive_open(job, ethos_u_find_output(job, folder, "*_vela.npz", &file), &file);
  ethos_u_compiled compiled = {read_bytes(npz, "cmd_data")};
  compiled.weights = read_bytes(npz, "weight_data");
  compiled.scratch_bytes = read_number(npz, "scratch_size");
  if (read_number(npz, "scratch_fast_region") == ETHOS_U_FAST_REGION)
    compiled.fast_bytes = read_number(npz, "scratch_fast_size");
  compiled.inputs = read_ports(npz, "input");
  compiled.outputs = read_ports(npz, "output");
  return compiled;
}

static void write_program(wk_job *job, const wk_tosa_program *program, const char *path) {
  wk_output_file file;
  wk_check(job, wk_output_open(path, &file, wk_job_error(job)));
  (void)fwrite(program->bytes.data, 1, program->bytes.bytes, file.stream); // the commit notices a failure
  wk_check(job, wk_output_commit(&file, wk_job_error(job)));
}

ethos_u_compiled ethos_u_run_vela(wk_job *job, const wk_tosa_program *program, const ethos_u_flags *flags,
                                  const wick_compile_options *options) {
  wick_error *err = wk_job_error(job);
  char *folder;
  wk_check(job, wk_temporary_folder(&folder, err));
  wk_defer(job, remove_folder, folder);
  const char *source = wk_printf(job, "%s/graph.tosa", folder);
  write_program(job, program, source);

  const char *const last[] = {"--enable-debug-db", "--verbose-performance",
                              wk_printf(job, "--output-dir=%s", folder), source, NULL};
  ethos_u_flags words = {0};
  WK_PUSH(job, words, "vela");
  for (size_t i = 0; i < flags->count; i++) WK_PUSH(job, words, flags->at[i]);
  for (size_t i = 0; i < WK_COUNT(last); i++) WK_PUSH(job, words, last[i]);
  wick_status status = wk_run_program(words.at, wk_printf(job, "%s/printed.txt", folder), options->is_cancelled,
                                      options->user, err);
  if (status == WICK_NOT_FOUND)
    wk_append(err, "; an Ethos-U target needs Arm's Vela: pip install ethos-u-vela");
  if (status == WICK_RUN_FAILED)
    wk_append(err,
              "\nCheck --memory-mode, --sram and --vela-flag, and that Vela is 5.2 or later. If it names an "
              "operator, --dump DIR shows the graph, and --keep-float leaves that layer to the CPU");
  wk_check(job, status);

  ethos_u_compiled compiled = read_results(job, folder);
  ethos_u_read_estimates(job, folder, program->step_of_operator.count, &compiled);
  return compiled;
}
