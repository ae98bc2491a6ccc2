// A program, which any number of models may share.
#include "runtime/program.h"
#include "native/binding.h"

static const char PROGRAM[] = "program";

static void close_program(PyObject *capsule) {
  wick_program **program = PyCapsule_GetPointer(capsule, PROGRAM);
  wick_program_close(*program);
  free((void *)program);
}

const wick_program *wk_py_program(wk_job *job, PyObject *capsule) {
  return *(wick_program **)wk_py_in_capsule(job, capsule, PROGRAM);
}

// A stock file's methods that could not be compiled come last.
const char *wk_py_method_name(const wick_program *program, size_t index) {
  size_t own = wick_program_method_count(program);
  if (index < own) return wick_program_method_name(program, index);
  for (size_t i = 0; program->fallback && i < wick_program_method_count(program->fallback); i++) {
    const char *name = wick_program_method_name(program->fallback, i);
    bool is_compiled = false;
    for (size_t k = 0; k < own; k++) is_compiled |= strcmp(name, wick_program_method_name(program, k)) == 0;
    if (!is_compiled && index-- == own) return name;
  }
  return NULL;
}

typedef struct {
  const char *path;
  int as_is;
  wick_compile_options options;
  wick_program **program;
} opening;

static void open_program(wk_job *job, void *user) {
  const opening *o = user;
  wick_program_options plain = {.size = sizeof plain,
                                .weights_path = o->options.source_weights_path,
                                .skip_weight_checksums = o->options.skip_weight_checksums,
                                .load_by_copy = o->options.load_by_copy};
  wick_error *err = wk_job_error(job);
  wk_check(job, o->as_is ? wick_program_open(o->path, &plain, o->program, err)
                         : wick_compile_and_open(o->path, &o->options, o->program, err));
}

PyObject *wk_py_open_program(wk_job *job, PyObject *args) {
  opening o = {
      .options = {.size = sizeof o.options, .on_note = wk_py_warn, .is_cancelled = wk_py_is_interrupted}};
  PyObject *weights, *capsule;
  int skips_checksums, copies;
  wk_py_parse(job, args, "yOzppp", &o.path, &weights, &o.options.target, &o.as_is, &skips_checksums, &copies);
  o.options.source_weights_path = wk_py_text(job, weights);
  o.options.skip_weight_checksums = skips_checksums;
  o.options.load_by_copy = copies;
  o.program = wk_py_new_capsule(job, PROGRAM, sizeof(wick_program *), close_program, &capsule);
  wk_py_without_gil(job, open_program, &o);
  return capsule;
}

PyObject *wk_py_program_files(wk_job *job, PyObject *args) {
  PyObject *capsule;
  wk_py_parse(job, args, "O", &capsule);
  const wick_program *program = wk_py_program(job, capsule);
  if (program->fallback) program = program->fallback; // opening that gives both again
  wk_bytes pte = program->pte.file, ptd = program->ptd.file;
  return wk_py_build(job, "(y#y#)", pte.data, (Py_ssize_t)pte.bytes, ptd.data, (Py_ssize_t)ptd.bytes);
}
