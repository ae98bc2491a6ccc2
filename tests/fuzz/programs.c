// The targets that end in a run: a .pte as it is, and a .pt2 or a stock .pte through the compiler.
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "base/cursor.h"
#include "fuzz.h"
#include "host/program.h"
#include "inspect/inspect.h"
#include "runtime/method.h"

enum { MOST_METHODS = 3, MOST_INPUTS = 32, MOST_INPUT_BYTES = 1 << 17, LOOP_LIMIT = 12, FIXED_BYTES = 1 << 17 };

static void *copy_of(wk_bytes bytes) {
  void *copy = NULL;
  if (posix_memalign(&copy, WK_DATA_ALIGNMENT, bytes.bytes) != 0) return NULL;
  return memcpy(copy, bytes.data, bytes.bytes);
}

wick_program *fuzz_load(wk_bytes pte) {
  wick_program *program = NULL;
  void *copy = copy_of(pte);
  if (copy) (void)wk_program_adopt(copy, pte.bytes, &program, &(wick_error){0});
  return program;
}

// ---- Running ----

typedef enum { PLANNED, LEAST, LARGER, SIZINGS } sizing;

static int64_t size_for(const wick_port *port, int dim, int64_t planned, sizing how) {
  if (how == PLANNED || !port->min_sizes) return planned;
  if (how == LEAST) return port->min_sizes[dim];
  return planned < port->max_sizes[dim] ? planned + 1 : planned;
}

// Its elements are 0 and 1, which are valid as indices and masks too. Too large a tensor has no data.
static wick_value make_input(const wick_port *port, sizing how, int64_t *sizes) {
  wick_value input = port->value;
  if (input.kind == WICK_KIND_INT) input.i = size_for(port, 0, input.i, how);
  if (input.kind != WICK_KIND_TENSOR) return input;
  wick_tensor *t = &input.tensor;
  for (int d = 0; d < t->rank; d++) sizes[d] = size_for(port, d, t->sizes[d], how);
  *t = (wick_tensor){t->dtype, t->rank, sizes};
  size_t bytes, element = wk_dtype_size(t->dtype);
  if (!wk_measure(t->dtype, t->rank, sizes, &bytes) || bytes > MOST_INPUT_BYTES) return input;
  t->data = calloc(1, bytes ? bytes : 1);
  for (size_t i = 0; i < bytes / element; i += 3) wk_store_real(t->dtype, t->data, (int64_t)i, 1);
  return input;
}

static volatile size_t sum; // of what is read, so that no read is optimised away

// Reads a value's first and last bytes, as its user would.
static void read_value(const wick_value *value) {
  if (value->kind == WICK_KIND_STRING) sum += strlen(value->s);
  if (value->kind != WICK_KIND_TENSOR) return;
  wk_tensor t = wk_tensor_from(&value->tensor);
  if (wk_numel(NULL, &t.type) == 0) return;
  int64_t last = 0;
  for (int d = 0; d < t.type.rank; d++) last += (t.type.size[d] - 1) * t.stride[d];
  sum += *(const uint8_t *)t.data + ((const uint8_t *)wk_element(&t, last))[wk_dtype_size(t.type.dtype) - 1];
}

static bool has_varying_input(const wick_method *method) {
  for (size_t i = 0; i < wick_input_count(method); i++) {
    const wick_port *port = wick_input_port(method, i);
    int count = port->value.kind == WICK_KIND_TENSOR ? port->value.tensor.rank : 1;
    if (port->min_sizes && memcmp(port->min_sizes, port->max_sizes, (size_t)count * sizeof(int64_t)) != 0)
      return true;
  }
  return false;
}

static void call(wick_method *method, sizing how) {
  wick_value inputs[MOST_INPUTS];
  int64_t sizes[MOST_INPUTS][WK_MAX_RANK];
  size_t count = wick_input_count(method) < MOST_INPUTS ? wick_input_count(method) : MOST_INPUTS;
  for (size_t i = 0; i < count; i++) inputs[i] = make_input(wick_input_port(method, i), how, sizes[i]);
  (void)wick_run(method, inputs, count, &(wick_error){0});
  for (size_t i = 0; i < wick_output_count(method); i++) {
    wick_value output = wick_output(method, i);
    read_value(&output);
  }
  for (size_t i = 0; i < count; i++)
    if (inputs[i].kind == WICK_KIND_TENSOR) free(inputs[i].tensor.data);
}

static void begins(wk_tracer *tracer, int32_t instruction, int32_t step) {
  (void)tracer, (void)instruction, (void)step;
}

static void ends(wk_tracer *tracer, int32_t instruction, int32_t step, uint64_t flops, uint64_t bytes) {
  (void)tracer, (void)instruction, (void)step, (void)flops, (void)bytes;
}

static void result(wk_tracer *tracer, int32_t instruction, int32_t step, int32_t index,
                   const wick_value *value) {
  (void)tracer, (void)instruction, (void)step, (void)index;
  read_value(value);
}

// Under a tracer, as for a diff; then at other sizes if it takes them.
static void exercise(wick_method *method) {
  wk_method_set_tracer(method, &(wk_tracer){begins, ends, result});
  call(method, PLANNED);
  wk_method_set_tracer(method, NULL);
  for (sizing how = LEAST; how < SIZINGS && has_varying_input(method); how++) call(method, how);
  wick_reset(method);
}

// In `memory` as firmware would, or with none on the heap.
static void run_methods(const wick_program *program, const char *isa, wick_memory *memory) {
  static wick_registry *registry;
  if (!registry) FUZZ_REQUIRE(wick_registry_open(&registry, NULL) == WICK_OK);
  const wick_option settings[] = {{"cpu", "threads", {WICK_KIND_INT, .i = 1}},
                                  {"cpu", "isa", {WICK_KIND_STRING, .s = isa}}};
  wick_method_options options = {sizeof options, registry, settings, WK_COUNT(settings),
                                 .loop_limit = LOOP_LIMIT};
  for (size_t i = 0; i < wick_program_method_count(program) && i < MOST_METHODS; i++) {
    const char *name = wick_program_method_name(program, i);
    wick_method *method;
    wick_error err;
    wick_status status = memory ? wick_method_load(program, name, &options, memory, &method, &err)
                                : wick_method_open(program, name, &options, &method, &err);
    if (status != WICK_OK) continue;
    exercise(method);
    wick_method_close(method);
  }
}

// ---- A .pte ----

static void report(wk_job *job, void *program) {
  static FILE *nowhere;
  if (!nowhere) nowhere = fopen("/dev/null", "w");
  const wk_records *records = wk_read_records(job, program);
  wk_print_summary(records, nowhere);
  wk_report inspection = wk_inspect(records, NULL);
  wk_print_inspection(inspection, nowhere);
  wk_print_instructions(wk_select_instructions(inspection, "0", 0), nowhere);
  wk_print_explanation(wk_explain(records, NULL), nowhere);
  wk_print_quantisation(wk_report_quantisation(records), 0, nowhere);
}

// The part "weights" is its .ptd.
void fuzz_pte(wk_bytes input) {
  static _Alignas(WK_DATA_ALIGNMENT) char fixed[FIXED_BYTES];
  wick_program *program = fuzz_load(fuzz_part_named(input, "")), *checked;
  if (!program) return;
  wick_error err;
  // The checksums have a reader too.
  (void)wick_program_load(program->pte.file.data, program->pte.file.bytes, NULL,
                          &(wick_memory){fixed, sizeof fixed}, &checked, &err);
  wk_bytes weights = fuzz_part_named(input, "weights");
  void *ptd = weights.data ? copy_of(weights) : NULL;
  if (ptd) (void)wk_program_add_weights(program, (wk_bytes){ptd, weights.bytes}, NULL, &err);
  run_methods(program, "auto", NULL);
  run_methods(program, "generic", &(wick_memory){fixed, sizeof fixed});
  (void)wk_run_job(report, program, &err);
  wick_program_close(program);
  free(ptd);
}

void fuzz_payload(wk_bytes input) {
  wick_program *program = fuzz_load(input);
  if (!program) return;
  run_methods(program, "generic", NULL);
  run_methods(program, "auto", NULL);
  wick_program_close(program);
}

// ---- Through the compiler ----

static void compile_and_run(const char *path, wick_compile_options options) {
  wick_program *program;
  options.size = sizeof options;
  if (wick_compile_and_open(path, &options, &program, &(wick_error){0}) != WICK_OK) return;
  run_methods(program, "auto", NULL);
  wick_program_close(program);
}

void fuzz_stock(wk_bytes input) {
  char *weights = (char *)fuzz_write("model.ptd", fuzz_part_named(input, "weights"));
  if (weights) weights = strdup(weights);
  compile_and_run(fuzz_write("model.pte", fuzz_part_named(input, "")),
                  (wick_compile_options){.source_weights_path = weights});
  free(weights);
}

static const char *write_zip(const fuzz_part *parts, size_t count) {
  const char *path = fuzz_path("model.pt2");
  zipFile zip = zipOpen64(path, APPEND_STATUS_CREATE);
  for (const fuzz_part *part = parts; part < parts + count; part++) {
    FUZZ_REQUIRE(zipOpenNewFileInZip(zip, part->name, NULL, NULL, 0, NULL, 0, NULL, 0, 0) == ZIP_OK);
    FUZZ_REQUIRE(zipWriteInFileInZip(zip, part->contents.data, (unsigned)part->contents.bytes) == ZIP_OK);
  }
  FUZZ_REQUIRE(zipClose(zip, NULL) == ZIP_OK);
  return path;
}

// An input of one part is the archive itself. Else the first part names the target, and the others are zipped,
// so that their CRCs hold.
void fuzz_pt2(wk_bytes input) {
  fuzz_part parts[FUZZ_MAX_PARTS];
  size_t count = fuzz_split(input, parts);
  wk_text target = {"cpu"};
  if (count > 1)
    wk_format(target.text, sizeof target.text, "%.*s", (int)parts->contents.bytes,
              (const char *)parts->contents.data);
  compile_and_run(count > 1 ? write_zip(parts + 1, count - 1) : fuzz_write("model.pt2", input),
                  (wick_compile_options){.target = target.text});
}
